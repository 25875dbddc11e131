"""Stands in for the convolutions and correlations of `scipy.signal`. Other names are SciPy's own."""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from convfast.compat._convolution import Rules, convolved, reversed_conjugate
from convfast.compat._hosts import Host, as_scipy_data

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

__all__ = ["convolve", "convolve2d", "correlate", "correlate2d", "fftconvolve", "oaconvolve"]

_host = Host("scipy.signal")
__getattr__ = _host.attribute

_METHODS = {"auto": "auto", "direct": "direct", "fft": "auto"}  # "auto" uses the FFT wherever that is faster
_PLAIN = Rules()
_BOUNDARIES = {
    "fill": "constant",
    "pad": "constant",
    "wrap": "wrap",
    "circular": "wrap",
    "symm": "symmetric",
    "symmetric": "symmetric",
}


def _operands(in1: Any, in2: Any) -> tuple[np.ndarray, np.ndarray]:
    first, second = as_scipy_data(in1), as_scipy_data(in2)
    if first.dtype.kind not in "biufc" or second.dtype.kind not in "biufc":
        raise ValueError(f"Unsupported type: in1 is {first.dtype} and in2 is {second.dtype}; both must hold numbers")
    if first.ndim != second.ndim:
        raise ValueError(
            f"in1 and in2 should have the same dimensionality, not shapes {first.shape} and {second.shape}"
        )
    return first, second


def _second_is_data(mode: str, first: Sequence[int], second: Sequence[int]) -> bool:
    """Checks the mode. In "valid", the larger of the two shapes is the data's."""
    if mode not in ("full", "same", "valid"):
        raise ValueError(f"mode={mode!r} is unknown; acceptable mode flags are 'valid', 'same', or 'full'")
    if mode != "valid" or all(map(operator.ge, first, second)):
        return False
    if not all(map(operator.le, first, second)):
        raise ValueError(
            "For 'valid' mode, one must be at least as large as the other in every dimension, "
            f"but the shapes are {tuple(first)} and {tuple(second)}"
        )
    return True


def _convolved(first: np.ndarray, second: np.ndarray, mode: str, method: str) -> np.ndarray:
    if first.ndim == 0:
        return first * second
    if _second_is_data(mode, first.shape, second.shape):
        first, second = second, first
    if method not in _METHODS:
        raise ValueError(f"method={method!r} is unknown; acceptable method flags are 'auto', 'direct', or 'fft'")
    if first.size == 0 or second.size == 0:
        raise ValueError(f"in1 and in2 cannot be empty, but have shapes {first.shape} and {second.shape}")
    if mode == "full" and second.size > first.size:
        first, second = second, first
    rules = Rules(method=_METHODS[method], padded=first.ndim > 1, fft_round_off=method == "fft")
    return convolved(first, second, mode, rules)


@_host.drop_in
def convolve(in1: ArrayLike, in2: ArrayLike, mode: str = "full", method: str = "auto") -> np.ndarray:
    """The convolution of two N-D arrays, as `scipy.signal.convolve`.

    >>> convolve([1, 2, 3], [1, 10], "same")
    array([ 1, 12, 23])
    """
    return _convolved(*_operands(in1, in2), mode, method)


@_host.drop_in
def correlate(in1: ArrayLike, in2: ArrayLike, mode: str = "full", method: str = "auto") -> np.ndarray:
    """The correlation of `in1` with the conjugate of `in2`, as `scipy.signal.correlate`."""
    first, second = _operands(in1, in2)
    return _convolved(first, reversed_conjugate(second), mode, method)


def _fill_value(fillvalue: Any, dtype: np.dtype) -> Any:
    size = 1 if type(fillvalue) is int else np.size(fillvalue)
    if size == 0:
        raise ValueError("`fillvalue` cannot be an empty array.")
    if size > 1:
        raise ValueError("`fillvalue` must be scalar or an array with one element.")
    try:
        return np.array(fillvalue, dtype).item()
    except (TypeError, ValueError, OverflowError):
        raise ValueError(f"could not cast `fillvalue` directly to the output type: {fillvalue!r} to {dtype}") from None


def _convolved_2d(in1: Any, in2: Any, mode: str, boundary: str, fillvalue: Any, correlation: bool) -> np.ndarray:
    first, second = as_scipy_data(in1), as_scipy_data(in2)
    if first.ndim != 2 or second.ndim != 2:
        name = "correlate2d" if correlation else "convolve2d"
        raise ValueError(f"{name} inputs must both be 2-D arrays, not of shapes {first.shape} and {second.shape}")
    swapped = _second_is_data(mode, first.shape, second.shape)
    if swapped:
        first, second = second, first
    if boundary not in _BOUNDARIES:
        raise ValueError(f"boundary={boundary!r} is unknown; acceptable boundary flags are {', '.join(_BOUNDARIES)}")
    border, dtype = _BOUNDARIES[boundary], np.promote_types(first.dtype, second.dtype)
    if dtype.kind not in "iufc" or dtype == np.float16:
        raise ValueError(f"convolve2d not available for this type, {dtype}; convert an input to float32")
    is_zero_fill = border == "constant" and type(fillvalue) is int and fillvalue == 0
    rules = _PLAIN
    if not is_zero_fill:
        rules = Rules(border=border, fill=_fill_value(fillvalue, dtype) if border == "constant" else 0)
    if first.size == 0 or second.size == 0:
        sides = {"full": np.add(first.shape, second.shape) - 1, "valid": np.subtract(first.shape, second.shape) + 1}
        return np.zeros(np.maximum(sides.get(mode, first.shape), 0), dtype)
    if correlation and swapped:  # SciPy reverses this result without conjugating it
        first, second = first[::-1, ::-1], second.conj()
    elif correlation:
        second = reversed_conjugate(second)
    if mode == "full" and second.size > first.size and is_zero_fill and np.isfinite(second).all():
        first, second, rules = second, first, Rules(padded=False)
    return convolved(first, second, "same_after" if correlation and mode == "same" else mode, rules)


@_host.drop_in
def convolve2d(
    in1: ArrayLike, in2: ArrayLike, mode: str = "full", boundary: str = "fill", fillvalue: Any = 0
) -> np.ndarray:
    """The convolution of two 2-D arrays, as `scipy.signal.convolve2d`."""
    return _convolved_2d(in1, in2, mode, boundary, fillvalue, False)


@_host.drop_in
def correlate2d(
    in1: ArrayLike, in2: ArrayLike, mode: str = "full", boundary: str = "fill", fillvalue: Any = 0
) -> np.ndarray:
    """The correlation of two 2-D arrays, as `scipy.signal.correlate2d`."""
    return _convolved_2d(in1, in2, mode, boundary, fillvalue, True)


def _convolved_axes(axes: Any, first: Sequence[int], second: Sequence[int]) -> list[int]:
    """Those of `axes` along which both shapes are longer than 1. Along the others, the arrays broadcast."""
    ndim = len(first)
    chosen: Sequence[int] = range(ndim)
    if axes is not None:
        try:
            chosen = [operator.index(axis) for axis in (axes if np.iterable(axes) else [axes])]
        except TypeError:
            raise ValueError(f"axes must be a scalar or iterable of integers, not {axes!r}") from None
        if not chosen:
            raise ValueError("when provided, axes cannot be empty")
        if not all(-ndim <= axis < ndim for axis in chosen):
            raise ValueError(f"axes exceeds dimensionality of input: {axes!r} for {ndim} dimensions")
        chosen = [axis % ndim for axis in chosen]
        if len(set(chosen)) < len(chosen):
            raise ValueError(f"all axes must be unique, not {axes!r}")
    both = [axis for axis in range(ndim) if first[axis] > 1 and second[axis] > 1]
    if any(first[axis] != second[axis] for axis in both if axis not in chosen):
        raise ValueError(f"incompatible shapes for in1 and in2: {first} and {second}")
    return [axis for axis in both if axis in chosen]


def _transform_type(dtype: np.dtype) -> np.dtype:
    return np.promote_types(dtype, np.float32 if dtype.kind in "fc" else np.float64)


def _broadcast_convolution(in1: Any, in2: Any, mode: str, axes: Any) -> np.ndarray:
    first, second = _operands(in1, in2)
    if first.ndim == 0:
        return first * second
    if first.size == 0 or second.size == 0:
        return np.array([])
    axes = _convolved_axes(axes, first.shape, second.shape)
    if _second_is_data(mode, [first.shape[axis] for axis in axes], [second.shape[axis] for axis in axes]):
        first, second = second, first
    for axis in range(first.ndim if mode == "same" else 0):  # it has the shape of in1, even where that would broadcast
        if first.shape[axis] == 1 < second.shape[axis]:
            second = second.take([(second.shape[axis] - 1) // 2], axis)
    if not axes:
        return first * second
    if mode == "full" and math.prod([second.shape[axis] / first.shape[axis] for axis in axes]) > 1:
        first, second = second, first
    dtype = np.promote_types(_transform_type(first.dtype), _transform_type(second.dtype))
    return convolved(first, second, mode, Rules(padded=False, axes=tuple(axes), dtype=dtype, fft_round_off=True))


@_host.drop_in
def fftconvolve(in1: ArrayLike, in2: ArrayLike, mode: str = "full", axes: Any = None) -> np.ndarray:
    """The convolution along `axes`, in floats, as `scipy.signal.fftconvolve`, by whichever method is fastest."""
    return _broadcast_convolution(in1, in2, mode, axes)


@_host.drop_in
def oaconvolve(in1: ArrayLike, in2: ArrayLike, mode: str = "full", axes: Any = None) -> np.ndarray:
    """As `scipy.signal.oaconvolve`, which gives the same result as `fftconvolve`."""
    return _broadcast_convolution(in1, in2, mode, axes)
