"""Stands in for `numpy.convolve` and `numpy.correlate`. Other names are NumPy's own."""

from __future__ import annotations

import operator
from typing import TYPE_CHECKING, Any

import numpy as np

from convfast.compat._convolution import Rules, convolved
from convfast.compat._hosts import Host, LeftToHost, as_data

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

__all__ = ["convolve", "correlate"]

_host = Host("numpy")
__getattr__ = _host.attribute

_MODES = ("valid", "same", "full")
_CONVOLVING, _CORRELATING = Rules(padded=False), Rules(flip=False, padded=False)
_PLAIN_DISPATCH = np.ndarray.__array_function__


def _vector(value: Any, name: str, scalars: bool) -> np.ndarray:
    if type(value) is np.ndarray and value.ndim == 1 and value.dtype.char in "dflDF" and len(value):
        return value
    if type(value) is not np.ndarray and getattr(type(value), "__array_function__", _PLAIN_DISPATCH) != _PLAIN_DISPATCH:
        raise LeftToHost(f"a {type(value).__name__}")
    array = as_data(value)
    if array.dtype.kind not in "biufc":
        raise LeftToHost(f"data of type {array.dtype}")
    if array.size == 0:
        raise ValueError(f"{name} cannot be empty")
    if array.ndim == 1:
        return array
    if array.ndim == 0 and scalars:
        return array.reshape(1)
    raise ValueError(
        f"{name} has shape {array.shape}, but must be 1-D: object too {'deep' if array.ndim else 'shallow'}"
    )


def _mode_name(mode: Any) -> str:
    accepted = "'valid', 'same', or 'full'"
    if isinstance(mode, bytes):
        mode = mode.decode()
    if isinstance(mode, str):
        if mode not in _MODES:
            raise ValueError(f"mode must be one of {accepted}, not {mode!r}")
        return mode
    if isinstance(mode, bool) or not hasattr(mode, "__index__"):
        raise TypeError(f"mode={mode!r} is not understood; use {accepted}")
    if not 0 <= mode <= 2:
        raise ValueError(f"an integer mode must be 0, 1, or 2, not {mode}")
    return _MODES[operator.index(mode)]


@_host.keyed_drop_in
def convolve(a: ArrayLike, v: ArrayLike, mode: str = "full") -> np.ndarray:
    """The convolution of two 1-D sequences, as `numpy.convolve`.

    >>> convolve([1, 2, 3], [1, 10])
    array([ 1, 12, 23, 30])
    """
    first, second = _vector(a, "a", True), _vector(v, "v", True)
    if len(second) > len(first):
        first, second = second, first
    return convolved(first, second, mode if type(mode) is str and mode in _MODES else _mode_name(mode), _CONVOLVING)


@_host.keyed_drop_in
def correlate(a: ArrayLike, v: ArrayLike, mode: str = "valid") -> np.ndarray:
    """The correlation of `a` with the conjugate of `v`, as `numpy.correlate`."""
    first, second = _vector(a, "first array argument", False), _vector(v, "second array argument", False)
    padding = mode if type(mode) is str and mode in _MODES else _mode_name(mode)
    second = second.conj() if second.dtype.kind == "c" else second
    if len(second) > len(first):
        result = convolved(second[::-1], first, "same_after" if padding == "same" else padding, _CONVOLVING)
    else:
        result = convolved(first, second, padding, _CORRELATING)
    if type(a) is np.ndarray and type(v) is np.ndarray:
        return result
    kinds = [each if isinstance(each, np.ndarray) else result for each in (a, v)]
    return result.view(type(max(kinds, key=lambda each: each.__array_priority__)))
