"""Bytes in 16-bit lanes, twice as many as float32's, for kernels whose sums are exact there."""

from __future__ import annotations

import numpy as np

from convfast._engine.arrays import INT16, UINT8
from convfast._engine.ends import Ends
from convfast._engine.factors import Factor, Term, magnitude, total
from convfast._engine.linear import Arithmetic
from convfast._engine.steps import type_code

_MOST_TAPS = 100
_MOST_SHIFT = 8


def _whole(factor: Factor) -> tuple[Factor, int] | None:
    """The factor times the least power of two that makes it whole, and that power's exponent."""
    scaled = factor.weights * 2**_MOST_SHIFT
    if not np.array_equal(scaled, scaled.round()) or not np.abs(scaled).max() <= 2**16:
        return None
    bits = int(np.bitwise_or.reduce(scaled.astype(np.int64), axis=None)) | 2**_MOST_SHIFT
    spare = (bits & -bits).bit_length() - 1
    return Factor(factor.axes, scaled / 2**spare), _MOST_SHIFT - spare


def narrow(term: Term, arithmetic: Arithmetic, source: Ends, destination: Ends) -> tuple[Term, Arithmetic] | None:
    """The same filter with whole weights in int16, if there is one."""
    data, result = source.data.dtype, destination.data.dtype
    if data.itemsize > 1 or source.mask is not None or arithmetic.fill not in range(128 if data.kind == "i" else 256):
        return None
    if arithmetic != Arithmetic(arithmetic.work, arithmetic.fill) or arithmetic.work.kind != "f":
        return None
    if any(weights.dtype.kind != "f" or weights.size > _MOST_TAPS for _, weights in term):
        return None
    found = [each for each in map(_whole, term) if each]
    whole, shift = [factor for factor, _ in found], sum(exponent for _, exponent in found)
    if len(found) < len(term) or shift > _MOST_SHIFT:
        return None
    gain, size = total(whole), magnitude(whole)
    if shift:  # a weighted mean, whose sums are unsigned
        fits = data == result == UINT8 and size == gain <= 2**shift
    else:  # sums may wrap on the way, but must end within int16
        largest = 255 * (size + abs(gain)) / 2 + 128 * (data.kind == "i") * (size - abs(gain)) / 2
        fits = largest < 2**15 and type_code(result) in ("i1", "u1", "i2", "f4", "f8")
    return (whole, Arithmetic(INT16, int(arithmetic.fill), shift=shift)) if fits and size else None
