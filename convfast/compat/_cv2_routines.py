"""Translates the arguments of OpenCV's filters into routines, with the kernels that OpenCV would use.

A routine serves kernels of any size, unless `shape_if_special` says otherwise.
"""

from __future__ import annotations

import math
import sys
from typing import Any

import numpy as np

from convfast._engine.runtime.plan import Derived
from convfast.compat._cv2_arguments import ISOLATED, integer, placements, real, refusal, rows_and_columns
from convfast.compat._routines import Routine, copying, deriving, filtering, integer_range, pooling
from convfast.kernels._gaussians import sampled_bell

_LARGEST_APERTURE = 31
_TRANSFORM_TAPS = 50  # from here on OpenCV may use the DFT, which accepts BORDER_WRAP
_LISTED_TAPS = 64  # up to here, Python's floats make a Gaussian sooner than NumPy does
# The halves, in 256ths, of the Gaussians that OpenCV uses for small sizes when no sigma is given.
_SMALL_GAUSSIANS = {3: [64], 5: [16, 64], 7: [8, 28, 56], 9: [4, 13, 30, 51]}


def dense(
    x: np.ndarray, kernel: np.ndarray, out: np.ndarray, anchor: Any, delta: Any, border: Any, shape: Any
) -> Routine:
    if kernel.size == 0 or kernel.shape[2:] not in ((), (1,)) or kernel.dtype.kind not in "biuf":
        raise refusal(f"kernel must be a real 2-D array that is not empty, not {kernel.dtype} of shape {kernel.shape}")
    around = placements(shape, anchor, border, kernel.size >= _TRANSFORM_TAPS)
    plan = filtering(x, out.dtype, around, offset=real(delta, "delta"), skip_zeros=True)
    return plan.run if kernel.ndim == 2 else deriving(plan, lambda kernel: kernel[:, :, 0])


def separable(
    x: np.ndarray, vectors: Any, out: np.ndarray, anchor: Any, delta: Any, border: Any, shape: Any
) -> Routine:
    return filtering(x, out.dtype, placements(shape, anchor, border), offset=real(delta, "delta")).run


def _gaussian_taps(size: int, sigma: float, unit: int) -> Any:
    """With a `unit`, in OpenCV's fixed point, where each weight's rounding error is carried to the next."""
    radius, width = size // 2, sigma if sigma > 0 else 0.15 * size + 0.35
    half: list[Any]
    if sigma <= 0 and size in _SMALL_GAUSSIANS:
        half, total = _SMALL_GAUSSIANS[size], 256.0
    elif size > _LISTED_TAPS:
        half, total = sampled_bell(width, radius)[:radius].tolist(), 1.0
    else:
        exponent = -0.5 / (width * width or 1e-300)
        half = [math.exp(exponent * (routine * routine)) for routine in range(radius, 0, -1)]
        total = 2 * sum(half) + 1
    if unit:
        weights, carried, scale = [], 0.0, unit / total
        for weight in half:
            carried += weight * scale
            whole = round(carried)
            carried -= whole
            weights.append(whole / unit)
    else:
        weights = [weight / total for weight in half]
    return np.array([*weights, 1 - 2 * sum(weights), *weights[::-1]])


def gaussian(x: np.ndarray, given: Any, out: np.ndarray, border: Any) -> Routine:
    """The stencil is ksize, sigmaX and sigmaY."""
    is_fixed = x.dtype.kind == "u"
    unit, sigmas = 256**x.itemsize * is_fixed, 6 if x.dtype == np.uint8 else 8
    around = placements(None, None, border, may_wrap=is_fixed)
    rounding = "ties_up" if is_fixed else "ties_even"
    plan = filtering(x, out.dtype, around, rounding=rounding, double=unit > 256)  # so that the sums are exact

    def taps(size: int, sigma: float, ksize: Any) -> np.ndarray:
        if size <= 0 < sigma < math.inf:
            size = round(sigma * sigmas + 1) | 1
        if size <= 0 or size % 2 == 0:
            raise refusal(f"ksize={ksize} must be positive and odd, or 0 with a positive sigma")
        return _gaussian_taps(size, sigma, unit)

    def vectors(given: Any) -> Any:
        ksize, across, down = given[0], real(given[1], "sigmaX"), real(given[2], "sigmaY")
        rows, columns = rows_and_columns(ksize, "ksize", 0)
        along = taps(columns, across, ksize)
        is_round = rows == columns and (down == across or not down > 0)
        return plan, (along if is_round else taps(rows, down if down > 0 else across, ksize), along)

    return Derived(plan, vectors).run


def box(x: np.ndarray, sides: Any, out: np.ndarray, anchor: Any, normalize: Any, border: Any, shape: Any) -> Routine:
    around = placements(shape, anchor, border, may_wrap=x.dtype.kind == "f")
    if normalize is not None and not normalize:
        return deriving(filtering(x, out.dtype, around, double=True), lambda sides: tuple(map(np.ones, sides)))
    mean = pooling(x, sides, out.dtype, "mean", around)
    if border != ISOLATED:
        return mean.run

    def isolated(x: np.ndarray, sides: tuple[int, int], out: np.ndarray) -> None:
        """With this flag on a constant border, a single row or column is not averaged with zeros."""
        kept = [
            placement._replace(padding="valid") if size == 1 else placement for size, placement in zip(x.shape, around)
        ]
        window = tuple(1 if size == 1 else side for size, side in zip(x.shape, sides))
        (mean if kept == around else pooling(x, window, out.dtype, "mean", kept)).run(x, window, out)

    return isolated


def _sobel_taps(order: int, size: int) -> np.ndarray:
    """The coefficients of (z - 1)**order * (z + 1)**(size - 1 - order)."""
    if size % 2 == 0 or size > _LARGEST_APERTURE:
        raise refusal(f"ksize={size} must be odd and not larger than {_LARGEST_APERTURE}")
    if order >= size:
        raise refusal(f"ksize={size} must be larger than the order of the derivative, {order}")
    binomial = [math.comb(size - 1 - order, index) for index in range(size - order)]
    return np.diff(np.pad(np.array(binomial, float), order), order) * (-1) ** order


def _fixed(routine: Routine, kernel: Any) -> Routine:
    return lambda x, stencil, out: routine(x, kernel, out)


def derivative(
    x: np.ndarray, stencil: None, out: np.ndarray, dx: Any, dy: Any, ksize: Any, scale: Any, delta: Any, border: Any
) -> Routine:
    """Sobel's, or Scharr's for a size that is not positive."""
    orders, size = (integer(dy, "dy"), integer(dx, "dx")), integer(ksize, "ksize", 3)
    if min(orders) < 0 or sum(orders) == 0 or (size <= 0 and sum(orders) > 1):
        raise refusal(
            f"dx={dx} and dy={dy} must not be negative, and must add up to {'1' if size <= 0 else '1 or more'}"
        )
    if size <= 0:
        down, across = (np.array([-1.0, 0, 1] if order else [3.0, 10, 3]) for order in orders)
    else:
        down, across = (_sobel_taps(order, 3 if size == 1 and order else size) for order in orders)
    return _fixed(separable(x, None, out, None, delta, border, None), (down * real(scale, "scale", 1), across))


def laplacian(
    x: np.ndarray, stencil: None, out: np.ndarray, ksize: Any, scale: Any, delta: Any, border: Any
) -> Routine:
    size = integer(ksize, "ksize", 1)
    smooth = np.array([0, 1, 0]) if size == 1 else _sobel_taps(0, size)
    half = np.outer(smooth, _sobel_taps(2, len(smooth))) * real(scale, "scale", 1)
    plan = filtering(x, out.dtype, placements(None, None, border), offset=real(delta, "delta"), skip_zeros=size <= 3)
    return _fixed(plan.run, half + half.T)


def _border_values(value: Any, dtype: np.dtype) -> list[float] | None:
    """One for each of four channels, or None for the default."""
    given = [real(each, "borderValue") for each in (value if np.iterable(value) else [value, 0, 0, 0])]
    given += [sys.float_info.max] * (4 - len(given))  # OpenCV's mark for a value that was not given
    if value is None or given == [sys.float_info.max] * 4:
        return None
    if len(given) > 4:
        raise refusal(f"borderValue={value} must have at most four values")
    if dtype.kind == "f":
        return given
    low, high = integer_range(dtype)
    return [round(min(max(low, each), high)) for each in given]


def morphology(
    x: np.ndarray,
    kernel: np.ndarray,
    out: np.ndarray,
    operation: str,
    anchor: Any,
    iterations: Any,
    border: Any,
    value: Any,
    shape: Any,
) -> Routine:
    if kernel.shape[2:] not in ((), (1,)):
        raise refusal(f"kernel must be 2-D, not of shape {kernel.shape}")
    count = integer(iterations, "iterations", 1)
    sides = shape if kernel.size else (3, 3)
    around = placements(sides, anchor, border)
    if count == 0 or (sides and math.prod(sides) == 1):
        return copying
    if not kernel.size:  # the default kernel is centred, whatever the anchor
        around = placements(sides, None, border)
    count = max(count, 1)
    # Repeating a box makes a larger one. Only a routine that knows its kernel's shape repeats.
    pads: list[Any] = [placement.padding for placement in around]
    grown = around
    if sides:
        grown = [placement._replace(padding=(pad[0] * count, pad[1] * count)) for placement, pad in zip(around, pads)]
    values = _border_values(value, x.dtype) if around[0].border == "constant" else [0] * 4

    def with_fill(x: np.ndarray, fill: float | None) -> Routine:
        """By default it is a value that never wins. Among floats that is NaN, wherever the window holds a pixel."""
        top = float(np.finfo(x.dtype).max) if x.dtype.kind == "f" else 0
        limit = ((-top, top) if top else integer_range(x.dtype))[operation == "min"]
        fills = (math.nan if top else limit, limit) if fill is None else (fill, fill)
        whole = pooling(x, (1, 1), out.dtype, operation, grown, fills[0])
        anchored, loose = (pooling(x, np.ones((1, 1), bool), out.dtype, operation, around, each) for each in fills)

        def choose(kernel: np.ndarray) -> tuple[Any, Any]:
            rows, columns = kernel.shape[:2] if kernel.size else (3, 3)
            if (count > 1 or not kernel.size) and kernel.all():
                return whole, ((rows - 1) * count + 1, (columns - 1) * count + 1)
            cells = kernel.astype(bool) if kernel.ndim == 2 else kernel[:, :, 0] != 0
            if cells.item((pads[0][0], pads[1][0]) if sides else (rows // 2, columns // 2)):
                return anchored, cells
            cells[0, 0] |= not cells.any()  # OpenCV then takes the first cell
            return loose, cells

        once = Derived(whole, choose).run

        def repeated(x: np.ndarray, kernel: np.ndarray, out: np.ndarray) -> None:
            for _ in range(1 if kernel.all() else count):
                x = once(x, kernel, out)

        return once if count == 1 else repeated

    if values is None or x.ndim == 2 or len(set(values)) == 1:
        return with_fill(x, None if values is None else values[0])
    routines = [with_fill(x[:, :, 0], fill) for fill in values]

    def by_channel(x: np.ndarray, kernel: np.ndarray, out: np.ndarray) -> None:
        x = x.copy() if np.may_share_memory(x, out) else x
        for channel in range(x.shape[2]):
            routines[channel % 4](x[:, :, channel], kernel, out[:, :, channel])

    return by_channel
