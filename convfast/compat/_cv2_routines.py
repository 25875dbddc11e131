"""Translates the arguments of OpenCV's filters into routines, with the kernels that OpenCV would use.

A routine serves kernels of any size, unless `shape_if_special` says otherwise.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from convfast._engine.runtime.plan import Derived
from convfast.compat._cv2_arguments import ISOLATED, integer, placements, real, refusal, rows_and_columns
from convfast.compat._routines import Placement, Routine, deriving, filtering, pooling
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
        half = [math.exp(exponent * (step * step)) for step in range(radius, 0, -1)]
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
    plan = filtering(x, out.dtype, around, rounding=rounding)
    in_double = filtering(x, out.dtype, around, rounding=rounding, double=True) if unit > 256 else plan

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
        lines = along if is_round else taps(rows, down if down > 0 else across, ksize), along
        # The sums must be exact. Beside 16 bits of data, float32 has room only for weights in sixteenths.
        if unit > 256 and any(weight * 16 % 1 for line in lines for weight in line.tolist()):
            return in_double, lines
        return plan, lines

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


def median(x: np.ndarray, side: int, out: np.ndarray, is_invalid: bool) -> Routine:
    if is_invalid:
        raise refusal(f"ksize={side} must be odd and positive")
    return pooling(x, side, out.dtype, 0.5, [Placement(axis, "same", "edge") for axis in (0, 1)]).run
