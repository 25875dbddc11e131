"""MATLAB's and Octave's `conv2`, `filter2` and `xcorr2`, for NumPy arrays.

A 1-D array is a row and every result is 2-D. It is single precision if an input is, and otherwise double.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from convfast._engine.core.validate import as_array, check_numeric, choice
from convfast.compat._convolution import Rules, convolved, reversed_conjugate

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

__all__ = ["conv2", "filter2", "xcorr2"]


def _matrix(value: Any, name: str) -> np.ndarray:
    array = as_array(value, name)
    check_numeric(array.dtype, name)
    if array.ndim > 2:
        raise ValueError(f"{name} has shape {array.shape}, but must be a vector or a 2-D matrix")
    return np.atleast_2d(array)


def _result_type(*arrays: np.ndarray) -> np.dtype:
    single = any(array.dtype.char in "fF" for array in arrays)
    is_complex = any(array.dtype.kind == "c" for array in arrays)
    return np.dtype(("dD", "fF")[single][is_complex])


def _convolved(data: np.ndarray, kernel: np.ndarray, shape: str, dtype: np.dtype) -> np.ndarray:
    choice("shape", shape, ("full", "same", "valid"))
    if data.size == 0 or kernel.size == 0:
        return np.empty((0, 0), dtype)
    if shape == "valid" and (kernel.shape[0] > data.shape[0] or kernel.shape[1] > data.shape[1]):
        return np.empty([max(size - taps + 1, 0) for size, taps in zip(data.shape, kernel.shape)], dtype)
    if shape == "full" and kernel.size > data.size and np.isfinite(data).all():
        return convolved(kernel, data, shape, Rules(dtype=dtype))
    padding = "same_after" if shape == "same" else shape
    return convolved(data, kernel, padding, Rules(padded=False, skip_zeros=True, dtype=dtype))


def conv2(*arrays: ArrayLike | str, shape: str = "full") -> np.ndarray:
    """`conv2(A, B)` convolves two matrices; `conv2(u, v, A)` convolves A's columns with u and its rows with v.

    `shape`, which may also follow the arrays, is "full", "same" or "valid".

    >>> conv2([[1, 2], [3, 4]], [[1, 1]], "same")
    array([[3., 2.],
           [7., 4.]])
    """
    if arrays and isinstance(arrays[-1], str):
        shape = arrays[-1]
        arrays = arrays[:-1]
    if len(arrays) == 2:
        data, kernel = map(_matrix, arrays, "AB")
        return _convolved(data, kernel, shape, _result_type(data, kernel))
    if len(arrays) != 3:
        raise TypeError(f"conv2 takes the arrays (A, B) or (u, v, A), but was given {len(arrays)}")
    down, across, data = map(_matrix, arrays, "uvA")
    if min(down.shape) > 1 or min(across.shape) > 1:
        raise ValueError(f"u and v must be vectors, not of shapes {down.shape} and {across.shape}")
    dtype = _result_type(down, across, data)
    return _convolved(_convolved(data, down.reshape(-1, 1), shape, dtype), across.reshape(1, -1), shape, dtype)


def filter2(H: ArrayLike, X: ArrayLike, shape: str = "same") -> np.ndarray:
    """Correlates X with the filter H, which comes first and is not conjugated."""
    kernel, data = _matrix(H, "H"), _matrix(X, "X")
    return _convolved(data, kernel[::-1, ::-1], shape, _result_type(data, kernel))


def xcorr2(A: ArrayLike, B: ArrayLike | str | None = None, scale: str = "none") -> np.ndarray:
    """The full correlation of A with the conjugate of B, or with its own.

    `scale` is Octave's: "none", "biased" (by the size of the largest overlap), "unbiased" (by that of each overlap)
    or "coeff" (by the norms of B and of the part of A under it).
    """
    if isinstance(B, str):
        scale = B
    choice("scale", scale, ("none", "biased", "unbiased", "coeff"))
    data = _matrix(A, "A")
    kernel = data if B is None or isinstance(B, str) else _matrix(B, "B")
    dtype = _result_type(data, kernel)
    result = _convolved(data, reversed_conjugate(kernel), "full", dtype)
    if scale == "biased":
        result /= np.minimum(data.shape, kernel.shape).prod()
    elif scale == "unbiased":
        result /= conv2(np.ones(data.shape), np.ones(kernel.shape))
    elif scale == "coeff":
        data_power, kernel_power = (np.abs(each.astype(np.result_type(each, float))) ** 2 for each in (data, kernel))
        with np.errstate(invalid="ignore", divide="ignore"):
            result /= np.sqrt(conv2(data_power, np.ones(kernel.shape)) * kernel_power.sum())
    return result
