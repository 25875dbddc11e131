"""Stands in for `astropy.convolution.convolve`. Other names, such as the kernels, are astropy's own.

Messages keep the sentences that astropy's tests, and its users' warning filters, match.
"""

from __future__ import annotations

import math
import sys
from typing import Any

import numpy as np

from convfast._engine.core.validate import is_instance, warn
from convfast._engine.frontend.call import call
from convfast._engine.ops.correlate.request import Conventions, FilterRequest
from convfast.compat._hosts import Host, as_data, host_class

__all__ = ["convolve"]

_host = Host("astropy.convolution")

_BOUNDARIES = {None: "constant", "fill": "constant", "wrap": "wrap", "extend": "edge"}
_CONVENTIONS = Conventions(double=True, any_weights=True)
_SMALLEST_SUM = 0.01  # of a kernel that may be normalised


def __getattr__(name: str) -> Any:
    return host_class("astropy.convolution.utils", name) if name == "KernelSizeError" else _host.attribute(name)


def _is_kernel(value: Any) -> bool:
    return is_instance(value, "astropy.convolution.core", "Kernel")


def _warn(message: str) -> None:
    warn(message, host_class("astropy.utils.exceptions", "AstropyUserWarning", UserWarning))


def _size_error(message: str) -> Exception:
    return __getattr__("KernelSizeError")(message)


def _real_array(value: Any, mask: Any = None) -> np.ndarray:
    """The numbers in an array, a kernel or a quantity, with NaN for those that are masked."""
    if type(value) is not np.ndarray:
        value = value.array if _is_kernel(value) else value.value if hasattr(value, "unit") else value
    try:
        array = as_data(value)
        if array.dtype.kind not in "biuf":
            array = array.astype(float)
        own = np.asarray(getattr(value, "_mask", False))  # NumPy's masked arrays and astropy's both have it
        if mask is not None or (own.ndim and own.any()):
            array = array.astype(array.dtype if array.dtype.kind == "f" else float)
            array[own] = np.nan
            array[mask is not None and np.asarray(mask) != 0] = np.nan
    except (TypeError, ValueError) as error:
        raise TypeError(f"input should be a Numpy array or something convertible into a float array: {error}") from None
    return array


def _holds_nan(array: np.ndarray) -> bool:
    return array.dtype.kind == "f" and math.isnan(array.min())


def _check_shapes(shape: tuple[int, ...], taps: tuple[int, ...], boundary: str | None) -> None:
    if any(length % 2 == 0 for length in taps):
        raise _size_error(f"Kernel size must be odd in all axes. This one has shape {taps}.")
    if not shape:
        raise ValueError("cannot convolve 0-dimensional arrays")
    if len(shape) > 3:
        raise NotImplementedError(f"convolve only supports 1, 2, and 3-dimensional arrays at this time, not {shape}")
    if len(shape) != len(taps):
        raise ValueError(f"array and kernel have differing number of dimensions. Their shapes are {shape} and {taps}.")
    if 0 in shape:
        raise ValueError(f"cannot convolve empty array of shape {shape}")
    if boundary is None and any(length > size for length, size in zip(taps, shape)):
        raise _size_error(
            f"for boundary=None all kernel axes must be smaller than array's, but {taps} exceeds {shape}; "
            "use 'fill', 'extend' or 'wrap'"
        )


def _check_sum(total: float, tolerance: float, interpolate: bool) -> None:
    if not (total < _SMALLEST_SUM or abs(total) <= tolerance):
        return
    if interpolate:
        raise ValueError(
            "Setting nan_treatment='interpolate' requires the kernel to be normalized, but the input kernel has a sum "
            "close to zero. For a zero-sum kernel and data with NaNs, set nan_treatment='fill'. "
            f"Its sum is {total:.3g}."
        )
    raise ValueError(
        f"The kernel can't be normalized, because its sum is close to zero. It is {total:.3g}, and must be at least "
        f"{_SMALLEST_SUM}; set normalize_kernel=False to use it as it is."
    )


def _interpolate_into(out: np.ndarray, x: np.ndarray, weights: np.ndarray, request: FilterRequest, gain: float) -> None:
    """For weights that may add up to 0 over the valid cells around a valid one, which then keeps its value."""
    valid, is_outside_valid = ~np.isnan(x), not math.isnan(request.fill)
    sums = request._replace(fill=request.fill if is_outside_valid else 0, dtype=float)
    top = call(FilterRequest, sums, np.where(valid, x, 0), weights)
    bottom = call(FilterRequest, sums._replace(fill=int(is_outside_valid), method="direct"), valid, weights)
    with np.errstate(all="ignore"):
        out[...] = gain * np.where(bottom == 0, x[_centre(x.shape, out.shape)], top / bottom)


def _centre(shape: tuple[int, ...], inner: tuple[int, ...]) -> tuple[slice, ...]:
    return tuple(slice((size - length) // 2, (size + length) // 2) for size, length in zip(shape, inner))


def _convolve_into(
    out: np.ndarray,
    x: np.ndarray,
    weights: np.ndarray,
    boundary: str | None,
    fill: float,
    interpolate: bool,
    normalize: bool,
    tolerance: float,
) -> None:
    total = float(np.add.reduce(weights, None, float))
    if normalize or interpolate:
        _check_sum(total, tolerance, interpolate)
    if boundary is None:  # a frame of zeros, which astropy rescales with the rest
        out.fill(math.nan if normalize != interpolate and math.isnan(0 / total if normalize else 0 * total) else 0)
        out = out[_centre(x.shape, tuple(size - length + 1 for size, length in zip(x.shape, weights.shape)))]
    padding, border = "valid" if boundary is None else "same", _BOUNDARIES[boundary]
    if interpolate and not (weights.min() >= 0 and weights.flat[weights.size // 2] > 0 and math.isfinite(total)):
        request = FilterRequest(True, padding, border, fill, conventions=_CONVENTIONS)
        _interpolate_into(out, x, weights, request, 1 if normalize else total)
        return
    if normalize and total != 1:
        with np.errstate(invalid="ignore"):
            weights = np.divide(weights, total, dtype=float)
    nan = "omit" if interpolate else "propagate"
    call(FilterRequest, FilterRequest(True, padding, border, fill, nan=nan, conventions=_CONVENTIONS), x, weights, out)


def _as_kernel(result: np.ndarray, array: Any, kernel: Any) -> Any:
    for name in ("Kernel1D", "Kernel2D"):
        if is_instance(array, "astropy.convolution.core", name):
            wrapped = _host.attribute(name)(array=result)
            wrapped._is_bool = False
            wrapped._separable = array.separable and (kernel.separable if _is_kernel(kernel) else True)
            return wrapped
    raise TypeError(f"Only 1D and 2D Kernels are supported. The array is a {type(array).__name__}.")


@_host.drop_in
def convolve(
    array: Any,
    kernel: Any,
    boundary: str | None = "fill",
    fill_value: float = 0.0,
    nan_treatment: str = "interpolate",
    normalize_kernel: bool = True,
    mask: Any = None,
    preserve_nan: bool = False,
    normalization_zero_tol: float = 1e-8,
) -> Any:
    """Convolves, and interpolates over NaNs and masked values, as `astropy.convolution.convolve`.

    >>> convolve([1, np.nan, 3], [1, 1, 1], boundary="extend")
    array([1., 2., 3.])
    """
    if is_instance(array, "astropy.nddata", "NDData"):
        unpacking = sys.modules["astropy.nddata"].support_nddata(data="array")(convolve)
        rest = (nan_treatment, normalize_kernel, mask, preserve_nan, normalization_zero_tol)
        return unpacking(array, kernel, boundary, fill_value, *rest)
    if boundary not in tuple(_BOUNDARIES):
        raise ValueError(f"Invalid boundary option: must be one of {list(_BOUNDARIES)}, not {boundary!r}")
    if nan_treatment not in ("interpolate", "fill"):
        raise ValueError(f"nan_treatment must be one of 'interpolate','fill', not {nan_treatment!r}")
    if is_instance(kernel, "numpy.ma", "MaskedArray") and kernel.mask.any():
        raise ValueError(
            "The kernel is a masked array with masked values. "
            "Use kernel.filled(fill_value) to fill masked values before passing to convolve."
        )
    x, weights = _real_array(array, mask), _real_array(kernel)
    is_kernel = _is_kernel(array)
    if is_kernel and _is_kernel(kernel):
        _warn(
            "Both array and kernel are Kernel instances, hardwiring the following parameters: "
            "boundary='fill', fill_value=0, normalize_Kernel=True, nan_treatment='interpolate'"
        )
        boundary, fill_value, normalize_kernel, nan_treatment = "fill", 0, True, "interpolate"
    _check_shapes(x.shape, weights.shape, boundary)

    has_nan = _holds_nan(x)
    missing = np.isnan(x) if has_nan and (preserve_nan or nan_treatment == "fill") else None
    dtype = x.dtype if x.dtype.kind == "f" and hasattr(array, "dtype") else float
    if missing is not None and nan_treatment == "fill":
        x = np.where(missing, fill_value, x)
    fill = float(fill_value) if boundary == "fill" else 0.0
    interpolate = nan_treatment == "interpolate" and (has_nan or math.isnan(fill))
    result = np.empty(x.shape, dtype)
    _convolve_into(result, x, weights, boundary, fill, interpolate, bool(normalize_kernel), normalization_zero_tol)

    if preserve_nan and missing is not None:
        result[missing] = np.nan
    if interpolate and not preserve_nan and _holds_nan(result):
        _warn(
            "nan_treatment='interpolate', however, NaN values detected post convolution. A contiguous region of NaN "
            "values, larger than the kernel size, are present in the input array. "
            "Increase the kernel size to avoid this."
        )
    if is_kernel:
        return _as_kernel(result, array, kernel)
    unit = getattr(array, "unit", None)
    return result if unit is None else result << unit
