"""Stands in for `astropy.convolution.convolve` and `convolve_fft`. Other names, such as kernels, are astropy's own.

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
from convfast.compat._astropy_fft import SMALLEST_SUM, check_size, circle_for, convolved_around, normalised
from convfast.compat._hosts import Host, LeftToHost, as_data, host_class

__all__ = ["convolve", "convolve_fft"]

_host = Host("astropy.convolution")

_BOUNDARIES = {None: "constant", "fill": "constant", "wrap": "wrap", "extend": "edge"}
_CONVENTIONS = Conventions(double=True, any_weights=True)


def __getattr__(name: str) -> Any:
    return host_class("astropy.convolution.utils", name) if name == "KernelSizeError" else _host.attribute(name)


def _is_kernel(value: Any) -> bool:
    return is_instance(value, "astropy.convolution.core", "Kernel")


def _warn(message: str) -> None:
    warn(message, host_class("astropy.utils.exceptions", "AstropyUserWarning", UserWarning))


def _size_error(message: str) -> Exception:
    return __getattr__("KernelSizeError")(message)


def _numbers(value: Any, mask: Any = None, kinds: str = "biuf") -> np.ndarray:
    """The numbers in an array, a kernel or a quantity, with NaN for those that are masked."""
    if type(value) is not np.ndarray:
        value = value.array if _is_kernel(value) else value.value if hasattr(value, "unit") else value
    try:
        array = as_data(value)
        if array.dtype.kind not in kinds:
            array = array.astype(float)
        own = np.asarray(getattr(value, "_mask", False))  # NumPy's masked arrays and astropy's both have it
        if mask is not None or (own.ndim and own.any()):
            array = array.astype(array.dtype if array.dtype.kind in "fc" else float)
            array[own] = np.nan
            array[mask is not None and np.asarray(mask) != 0] = np.nan
    except (TypeError, ValueError) as error:
        raise TypeError(f"input should be a Numpy array or something convertible into a float array: {error}") from None
    return array


def _holds_nan(array: np.ndarray) -> bool:
    return array.dtype.kind == "f" and math.isnan(array.min())


def _check_options(kernel: Any, nan_treatment: str) -> None:
    if nan_treatment not in ("interpolate", "fill"):
        raise ValueError(f"nan_treatment must be one of 'interpolate','fill', not {nan_treatment!r}")
    if is_instance(kernel, "numpy.ma", "MaskedArray") and kernel.mask.any():
        raise ValueError(
            "The kernel is a masked array with masked values. "
            "Use kernel.filled(fill_value) to fill masked values before passing to convolve."
        )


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
    if not (total < SMALLEST_SUM or abs(total) <= tolerance):
        return
    if interpolate:
        raise ValueError(
            "Setting nan_treatment='interpolate' requires the kernel to be normalized, but the input kernel has a sum "
            "close to zero. For a zero-sum kernel and data with NaNs, set nan_treatment='fill'. "
            f"Its sum is {total:.3g}."
        )
    raise ValueError(
        f"The kernel can't be normalized, because its sum is close to zero. It is {total:.3g}, and must be at least "
        f"{SMALLEST_SUM}; set normalize_kernel=False to use it as it is."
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
    _check_options(kernel, nan_treatment)
    x, weights = _numbers(array, mask), _numbers(kernel)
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


@_host.drop_in
def convolve_fft(
    array: Any,
    kernel: Any,
    boundary: str | None = "fill",
    fill_value: Any = 0.0,
    nan_treatment: str = "interpolate",
    normalize_kernel: Any = True,
    normalization_zero_tol: float = 1e-8,
    preserve_nan: bool = False,
    mask: Any = None,
    crop: bool = True,
    return_fft: bool = False,
    fft_pad: bool | None = None,
    psf_pad: bool | None = None,
    min_wt: float = 0.0,
    allow_huge: bool = False,
    fftn: Any = np.fft.fftn,
    ifftn: Any = np.fft.ifftn,
    complex_dtype: Any = complex,
    dealias: bool = False,
) -> Any:
    """As `astropy.convolution.convolve_fft`, by whichever method is fastest.

    >>> convolve_fft([1, np.nan, 3], [1, 1, 1], boundary="wrap")
    array([2., 2., 2.])
    """
    if is_instance(array, "astropy.nddata", "NDData"):
        options = {name: value for name, value in locals().items() if name not in ("array", "kernel")}
        return sys.modules["astropy.nddata"].support_nddata(data="array")(convolve_fft)(array, kernel, **options)
    if return_fft or not crop or (fftn, ifftn) != (np.fft.fftn, np.fft.ifftn) or np.dtype(complex_dtype) != complex:
        raise LeftToHost("a call that shows or replaces its transforms")
    _check_options(kernel, nan_treatment)
    if _is_kernel(kernel) and _is_kernel(array):
        raise TypeError("Can't convolve two kernels with convolve_fft.  Use convolve instead.")
    x, weights = _numbers(array, mask, "biufc"), _numbers(kernel, None, "biufc")
    if x.ndim != weights.ndim:
        raise ValueError(f"Image and kernel must have same number of dimensions, not {x.ndim} and {weights.ndim}")
    interpolate = nan_treatment == "interpolate"
    weights, scale = normalised(weights, normalize_kernel, normalization_zero_tol, interpolate)
    circle = circle_for(x.shape, weights.shape, boundary, fill_value, fft_pad, psf_pad, dealias, _warn)
    if not allow_huge:
        check_size(circle.shape)

    finite = np.isfinite(x)
    missing = None if finite.all() else ~finite
    if missing is not None:
        if not (interpolate or np.isfinite(fill_value)):
            raise ValueError(f"Encountered NaNs in convolve.  This is disallowed. fill_value is {fill_value}.")
        x = np.where(missing, 0 if interpolate else np.float64(0) + fill_value, x)
    result = np.ascontiguousarray(convolved_around(x, missing, weights, scale, circle, min_wt if interpolate else None))
    if preserve_nan and missing is not None:
        result[missing] = np.nan
    unit = getattr(array, "unit", None)
    return result if unit is None else result << unit
