"""Translates the arguments of OpenCV's filters into steps, with the kernels that OpenCV would use."""

from __future__ import annotations

import math
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from convfast.compat._cv2_arguments import ISOLATED, integer, reaches, real, refusal, rows_and_columns
from convfast.compat._steps import Step, chain, copying, filtering, integer_range, pooling
from convfast.kernels._separable import Separable, gaussian_vector

_LARGEST_APERTURE = 31
_TRANSFORM_TAPS = 50  # from here on OpenCV may use the DFT, which accepts BORDER_WRAP
# The halves, in 256ths, of the Gaussians that OpenCV uses for small sizes when no sigma is given.
_SMALL_GAUSSIANS = {3: [64], 5: [16, 64], 7: [8, 28, 56], 9: [4, 13, 30, 51]}


def dense(x: np.ndarray, out: np.ndarray, kernel: np.ndarray, anchor: Any, delta: Any, border: Any) -> Step:
    if kernel.size == 0 or kernel.shape[2:] not in ((), (1,)) or kernel.dtype.kind not in "biuf":
        raise refusal(f"kernel must be a real 2-D array that is not empty, not {kernel.dtype} of shape {kernel.shape}")
    kernel = kernel.reshape(kernel.shape[:2])
    around = reaches(kernel.shape, anchor, border, kernel.size >= _TRANSFORM_TAPS)
    return filtering(kernel, around, offset=real(delta, "delta"), skip_zeros=True)


def separable(
    x: np.ndarray, out: np.ndarray, across: np.ndarray, down: np.ndarray, anchor: Any, delta: Any, border: Any
) -> Step:
    for name, vector in (("kernelX", across), ("kernelY", down)):
        if not 0 < vector.size == max(vector.shape) or vector.dtype.kind not in "biuf":
            raise refusal(f"{name} must be one real row or column, not {vector.dtype} of shape {vector.shape}")
    kernel = Separable(down.ravel(), across.ravel())
    return filtering(kernel, reaches(kernel.shape, anchor, border), offset=real(delta, "delta"))


def _gaussian_taps(size: int, sigma: float, dtype: np.dtype) -> np.ndarray:
    if sigma <= 0 and size in _SMALL_GAUSSIANS:
        half = np.array(_SMALL_GAUSSIANS[size]) / 256
    else:
        half = gaussian_vector(sigma if sigma > 0 else 0.15 * size + 0.35, radius=size // 2)[: size // 2]
    if dtype.kind == "u":  # OpenCV's fixed point, in which each weight's rounding error is carried to the next
        unit = 256.0**dtype.itemsize
        half = np.diff(np.rint(np.cumsum(half) * unit), prepend=0) / unit
    return np.concatenate([half, [1 - 2 * half.sum()], half[::-1]])


def gaussian(x: np.ndarray, out: np.ndarray, ksize: Any, sigma_x: Any, sigma_y: Any, border: Any) -> Step:
    across, down = real(sigma_x, "sigmaX"), real(sigma_y, "sigmaY")
    vectors = []
    for size, sigma in zip(rows_and_columns(ksize, "ksize", 0), (down if down > 0 else across, across)):
        if size <= 0 < sigma < math.inf:
            size = round(sigma * (6 if x.dtype == np.uint8 else 8) + 1) | 1
        if size <= 0 or size % 2 == 0:
            raise refusal(f"ksize={ksize} must be positive and odd, or 0 with a positive sigma")
        vectors.append(_gaussian_taps(size, sigma, x.dtype))
    kernel = Separable(*vectors)
    return filtering(kernel, reaches(kernel.shape, None, border, may_wrap=x.dtype.kind == "u"))


def box(x: np.ndarray, out: np.ndarray, ksize: Any, anchor: Any, normalize: Any, border: Any) -> Step:
    shape = rows_and_columns(ksize, "ksize", 0)
    if min(shape) < 1:
        raise refusal(f"ksize={ksize} must be positive")
    around = reaches(shape, anchor, border, may_wrap=x.dtype.kind == "f")
    if normalize is not None and not normalize:
        return filtering(Separable(*map(np.ones, shape)), around)
    if border == ISOLATED:  # with this flag on a constant border, a single row or column is not averaged with zeros
        around = [(axis, 0, 0, "constant") if x.shape[axis] == 1 else around[axis] for axis in (0, 1)]
    return pooling("mean", around)


def _sobel_taps(order: int, size: int) -> np.ndarray:
    """The coefficients of (z - 1)**order * (z + 1)**(size - 1 - order)."""
    if size % 2 == 0 or size > _LARGEST_APERTURE:
        raise refusal(f"ksize={size} must be odd and not larger than {_LARGEST_APERTURE}")
    if order >= size:
        raise refusal(f"ksize={size} must be larger than the order of the derivative, {order}")
    binomial = [math.comb(size - 1 - order, index) for index in range(size - order)]
    return np.diff(np.pad(np.array(binomial, float), order), order) * (-1) ** order


def derivative(
    x: np.ndarray, out: np.ndarray, dx: Any, dy: Any, ksize: Any, scale: Any, delta: Any, border: Any
) -> Step:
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
    return separable(x, out, across, down * real(scale, "scale", 1), None, delta, border)


def laplacian(x: np.ndarray, out: np.ndarray, ksize: Any, scale: Any, delta: Any, border: Any) -> Step:
    size = integer(ksize, "ksize", 1)
    smooth = np.array([0, 1, 0]) if size == 1 else _sobel_taps(0, size)
    half = np.outer(smooth, _sobel_taps(2, len(smooth))) * real(scale, "scale", 1)
    return filtering(
        half + half.T, reaches(half.shape, None, border), offset=real(delta, "delta"), skip_zeros=size <= 3
    )


def _border_values(value: Any, operation: str, dtype: np.dtype) -> list[float]:
    """One for each of four channels. By default it is the value that never wins."""
    top = float(np.finfo(dtype).max) if dtype.kind == "f" else 0
    low, high = (-top, top) if dtype.kind == "f" else integer_range(dtype)
    given = [real(each, "borderValue") for each in (value if np.iterable(value) else [value, 0, 0, 0])]
    given += [sys.float_info.max] * (4 - len(given))  # OpenCV's mark for a value that was not given
    if value is None or given == [sys.float_info.max] * 4:
        return [low if operation == "max" else high] * 4
    if len(given) > 4:
        raise refusal(f"borderValue={value} must have at most four values")
    return given if dtype.kind == "f" else [round(min(max(low, each), high)) for each in given]


def _by_channel(steps: Sequence[Step]) -> Step:
    def step(x: np.ndarray, out: np.ndarray) -> None:
        x = x.copy() if np.may_share_memory(x, out) else x
        for channel, each in enumerate(steps):
            each(x[:, :, channel], out[:, :, channel])

    return step


def morphology(
    x: np.ndarray,
    out: np.ndarray,
    operation: str,
    kernel: np.ndarray,
    anchor: Any,
    iterations: Any,
    border: Any,
    value: Any,
) -> Step:
    if kernel.shape[2:] not in ((), (1,)):
        raise refusal(f"kernel must be 2-D, not of shape {kernel.shape}")
    count = integer(iterations, "iterations", 1)
    cells = kernel.reshape(kernel.shape[:2]) != 0 if kernel.size else np.ones((3, 3), bool)
    around = reaches(cells.shape, anchor, border)
    if count == 0 or cells.size == 1:
        return copying
    if not kernel.size:  # the default kernel is centred, whatever the anchor
        around = reaches(cells.shape, None, border)
    if not cells.any():  # OpenCV takes its first cell
        cells[0, 0] = True
    count = max(count, 1)
    if cells.all():  # repeating a box makes a larger one
        around, count = [(axis, before * count, after * count, name) for axis, before, after, name in around], 1
    values = _border_values(value, operation, x.dtype) if around[0][3] == "constant" else [0] * 4
    fills = [values[channel % 4] for channel in range(math.prod(x.shape[2:]))]
    steps = {fill: pooling(operation, around, fill, None if cells.all() else cells) for fill in fills}
    step = steps[fills[0]] if len(steps) == 1 else _by_channel([steps[fill] for fill in fills])
    return chain([step] * count)
