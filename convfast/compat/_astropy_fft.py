"""What `astropy.convolution.convolve_fft` computes: a circular convolution of the padded array, and its rescaling."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from convfast._engine.frontend.call import call
from convfast._engine.ops.correlate.request import Conventions, FilterRequest

_CONVENTIONS = Conventions(double=True, fft_round_off=True)
SMALLEST_SUM = 0.01  # of a kernel that may be normalised
_SMALLEST_WEIGHT = 10 * np.finfo(float).eps  # where less of the kernel is on valid cells, the result is 0
_LARGEST_SIZE = 10**9 // 16  # a gigabyte of complex128


class Circle(NamedTuple):
    """The padded array, around which the kernel wraps."""

    shape: tuple[int, ...]
    fill: Any
    is_roomy: bool  # the kernel never reaches around it


def _next_smooth(length: int) -> int:
    """As `scipy.fft.next_fast_len`: the first with no prime factor above 11."""
    while pow(2 * 3 * 5 * 7 * 11, length.bit_length(), length):
        length += 1
    return length


def circle_for(
    shape: tuple[int, ...],
    taps: tuple[int, ...],
    boundary: str | None,
    fill: Any,
    fft_pad: bool | None,
    psf_pad: bool | None,
    dealias: bool,
    warn: Callable[[str], None],
) -> Circle:
    if boundary is None:
        warn("The convolve_fft version of boundary=None is equivalent to the convolve boundary='fill'.")
        psf_pad = psf_pad is None or psf_pad
    elif boundary == "fill":
        if psf_pad is False:
            warn("psf_pad was set to False, which overrides the boundary='fill' setting.")
        psf_pad = psf_pad is not False
    elif boundary == "wrap":
        for name, is_on in (("psf_pad", psf_pad), ("fft_pad", fft_pad), ("dealias", dealias)):
            if is_on:
                raise ValueError(f"With boundary='wrap', {name} cannot be enabled.")
        fill = 0
    elif boundary == "extend":
        raise NotImplementedError("The 'extend' option is not implemented for fft-based convolution")
    lengths = [size + length if psf_pad else max(size, length) for size, length in zip(shape, taps)]
    if dealias:
        lengths = [length + (length + 1) // 2 for length in lengths]
    if fft_pad or (fft_pad is None and boundary in (None, "fill")):
        lengths = [_next_smooth(length) for length in lengths]
    return Circle(tuple(lengths), fill, bool(psf_pad))


def check_size(shape: tuple[int, ...]) -> None:
    if math.prod(shape) > _LARGEST_SIZE:
        size = f"{math.prod(shape) * 16e-9:.1f}G"
        raise ValueError(f"Size Error: Arrays will be {size}.  Use allow_huge=True to override this exception.")


def normalised(kernel: np.ndarray, normalize: Any, tolerance: float, interpolate: bool) -> tuple[np.ndarray, Any]:
    """The weights to use, and the factor that then scales the result."""
    kernel = np.where(np.isfinite(kernel), kernel, 0).astype(np.result_type(kernel, float), copy=False)
    if normalize and normalize is not True:
        scale = np.real_if_close(normalize(kernel.astype(complex)), 1)
        return kernel / scale, scale
    total = kernel.sum()
    if normalize:
        if total.real < SMALLEST_SUM:
            raise ValueError(
                "The kernel can't be normalized, because its sum is close to zero. The sum of the given kernel is < "
                f"{SMALLEST_SUM}. For a zero-sum kernel, set normalize_kernel=False or pass a custom normalization "
                "function to normalize_kernel."
            )
        return kernel / total, 1
    if abs(total) >= tolerance:
        return kernel / total, total
    if interpolate:
        raise ValueError("Cannot interpolate NaNs with an unnormalizable kernel")
    return kernel, 1


def _convolved(x: np.ndarray, weights: np.ndarray, circle: Circle, fill: Any) -> np.ndarray:
    """The real part."""
    inside, border = tuple(map(slice, x.shape)), "constant" if circle.is_roomy else "wrap"
    if not circle.is_roomy and circle.shape != x.shape:
        padded = np.full(circle.shape, fill, np.result_type(x, float, fill))
        padded[inside] = x
        x = padded
    dtype = complex if "c" in (x.dtype.kind, weights.dtype.kind) else float
    request = FilterRequest(True, "same_after", border, fill, dtype=dtype, conventions=_CONVENTIONS)
    return call(FilterRequest, request, x, weights)[inside].real


def convolved_around(
    x: np.ndarray,
    missing: np.ndarray | None,
    weights: np.ndarray,
    scale: Any,
    circle: Circle,
    least_weight: float | None,
) -> np.ndarray:
    """Of an array that is finite. With a `least_weight`, it is divided by the weight on cells that are not missing."""
    is_filled = bool(np.isfinite(circle.fill))
    result = _convolved(x, weights if scale == 1 else weights * scale, circle, circle.fill if is_filled else 0)
    if least_weight is None:
        return result
    if missing is None and is_filled:
        present = np.array(weights.sum().real)
    else:
        present = _convolved(np.ones(x.shape, bool) if missing is None else ~missing, weights, circle, int(is_filled))
    with np.errstate(divide="ignore", invalid="ignore"):
        result /= present
    result[present < (least_weight if least_weight > 0 else _SMALLEST_WEIGHT)] = np.nan if least_weight > 0 else 0
    return result
