"""The convolutions that NumPy, `scipy.signal` and MATLAB return, in the type that the two arrays promote to."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from convfast._engine.core.dtypes import INT64
from convfast._engine.ops.correlate.correlation import NonFiniteWeights
from convfast._engine.ops.correlate.request import Conventions, FilterRequest
from convfast._engine.runtime.cache import for_forms
from convfast.compat._routines import peak

# From these many taps on, it pays to find the data's range and sum in float64 where that is exact.
_INT64_TAPS, _INT16_TAPS = 32, 1000
_SCANNED_PRODUCTS = 200_000


class Rules(NamedTuple):
    """How a host convolves."""

    flip: bool = True
    method: str = "auto"
    border: str = "constant"
    fill: Any = 0
    padded: bool = True  # if not, nothing lies outside, so not even an infinite weight has a product there
    skip_zeros: bool = False
    axes: tuple[int, ...] | None = None  # along the others, the two arrays broadcast
    dtype: Any = None
    fft_round_off: bool = False  # the caller asked for an FFT, and so accepts its round-off


def reversed_conjugate(array: np.ndarray) -> np.ndarray:
    flipped = array[(slice(None, None, -1),) * array.ndim]
    return flipped.conj() if array.dtype.kind == "c" else flipped


def _translate(
    x: np.ndarray, kernel: np.ndarray, padding: str, rules: Rules
) -> Callable[[np.ndarray, np.ndarray], np.ndarray]:
    result = np.promote_types(x.dtype, kernel.dtype) if rules.dtype is None else rules.dtype
    conventions = Conventions(skip_zeros=rules.skip_zeros, any_weights=rules.padded, fft_round_off=rules.fft_round_off)
    request = FilterRequest(rules.flip, padding, rules.border, rules.fill, axes=rules.axes, method=rules.method)
    if result.kind in "fc":
        return request._replace(dtype=result, conventions=conventions).plan(x, kernel, None).run
    wide = INT64 if result.kind == "b" else result
    wrapping = request._replace(dtype=wide, conventions=Conventions(rounding="cast")).plan(x, kernel, None)
    in_floats = request._replace(dtype=INT64).plan(x, kernel, None)
    most_taps = _INT16_TAPS if wide.itemsize <= 2 else _INT64_TAPS

    def whole_sums(x: np.ndarray, kernel: np.ndarray) -> np.ndarray:
        plan = wrapping
        if kernel.size > most_taps and x.size * kernel.size > _SCANNED_PRODUCTS:
            is_exact = np.abs(kernel, dtype=float).sum() * max(peak(x), abs(rules.fill)) < 2**53
            plan = in_floats if is_exact else wrapping
        return plan.run(x, kernel).astype(result, copy=False)

    return whole_sums


def _by_parts(function: Any, array: np.ndarray) -> np.ndarray:
    result = np.empty(array.shape, np.result_type(array, np.float64))
    result.real = function(array.real)
    if array.dtype.kind == "c":
        result.imag = function(array.imag)
    return result


def _unpadded(x: np.ndarray, kernel: np.ndarray, padding: str, rules: Rules) -> np.ndarray:
    """For a kernel with non-finite weights, which must not meet the engine's padding of zeros.

    Those weights are first replaced by their signs. Their true products are then added by a convolution in which they
    are the data, and the signs of x are the kernel.
    """
    dtype = np.promote_types(x.dtype, kernel.dtype) if rules.dtype is None else rules.dtype
    kernel, rules = kernel if rules.flip else np.flip(kernel, rules.axes), rules._replace(flip=True, dtype=dtype)
    tame = _by_parts(lambda part: np.nan_to_num(part, nan=1, posinf=1, neginf=-1), kernel)
    wild = _by_parts(lambda part: np.where(np.isfinite(part), 0, part), kernel)
    signs = _by_parts(lambda part: np.sign(np.nan_to_num(part.astype(float), nan=1)), x)
    result, full = convolved(x, tame, padding, rules), convolved(wild, signs, "full", rules._replace(skip_zeros=False))
    starts = [(whole - part + (padding == "same_after")) // 2 for whole, part in zip(full.shape, result.shape)]
    with np.errstate(invalid="ignore"):
        result += full[tuple(slice(start, start + size) for start, size in zip(starts, result.shape))]
    return result


def convolved(x: np.ndarray, kernel: np.ndarray, padding: str, rules: Rules) -> np.ndarray:
    """In C order. Neither array is empty, and the engine's `padding` leaves an output."""
    try:
        result = for_forms(_translate, (x, kernel), (padding, rules))(x, kernel)
    except NonFiniteWeights:
        result = _unpadded(x, kernel, padding, rules)
    return result if result.ndim == 1 else np.ascontiguousarray(result)
