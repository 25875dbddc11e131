"""The arithmetic conventions of `scipy.ndimage`, as steps.

It filters one axis at a time, and stores each pass in the result's type with a C cast: towards zero, wrapping around.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from convfast._engine.arrays import FLOAT64, INT64, UINT8
from convfast.compat import _steps
from convfast.compat._steps import Kernel, Reach, Step, chain, copying, filtering, integer_range, pooling, through
from convfast.kernels import Separable

_EXACT_SUM = 2**40  # sums up to here leave float64 enough bits to truncate their mean rightly


def _c_cast(x: np.ndarray, out: np.ndarray) -> None:
    with np.errstate(invalid="ignore"):
        if x.dtype.kind == "f":
            x = np.where(x >= 2.0**63, x - 2.0**64, x).astype(np.int64)
        copying(x.astype(np.uint8) if out.dtype.kind == "b" else x, out)


def _like(x: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """The shape of x with another type, at no cost."""
    return np.broadcast_to(np.zeros((), dtype), x.shape)


def _is_whole(values: Any) -> bool:
    return bool(np.all((np.abs(values) < 2.0**63) & (values == np.trunc(values))))


def _holds(dtype: np.dtype, value: float) -> bool:
    if dtype.kind in "fc":
        return True
    low, high = integer_range(dtype)
    return low <= value <= high and value == int(value)


def _used_fill(fill: Any, reaches: Sequence[Reach]) -> Any:
    return fill if any(border == "constant" and (before or after) for _, before, after, border in reaches) else 0


def _one_border(reaches: Sequence[Reach]) -> bool:
    """With a mode for each axis, SciPy's filters equal a sequence of 1-D ones to the last bit, so they run that way."""
    return len({border for *_, border in reaches}) == 1


def _wraps_in_uint64(x: np.ndarray, result: np.dtype, kernel: Kernel, fill: float) -> bool:
    """The engine's cast wraps every integer type but this one, whose range float64 cannot span."""
    if result.kind != "u" or result.itemsize < 8:
        return False
    return x.dtype.kind in "if" or fill < 0 or any((piece < 0).any() for piece in _steps.pieces(kernel))


def _is_exact(x: np.ndarray, kernel: Kernel, fill: float) -> bool:
    return x.dtype.kind in "biu" and _is_whole(float(fill)) and all(map(_is_whole, _steps.pieces(kernel)))


def weighted(
    x: np.ndarray, result: np.dtype, kernel: Kernel, reaches: Sequence[Reach], fill: Any, skip_zeros: bool = False
) -> Step:
    fill = _used_fill(fill, reaches)
    if result.kind in "fc":
        return filtering(kernel, reaches, fill, skip_zeros=skip_zeros)
    if result.kind == "b":
        return through(UINT8, weighted(x, UINT8, kernel, reaches, fill, skip_zeros))
    if _is_exact(x, kernel, fill):
        return _steps.wrapping(x, result, kernel, reaches, int(fill))
    truncating = filtering(kernel, reaches, fill, skip_zeros=skip_zeros, truncate=True)
    if _wraps_in_uint64(x, result, kernel, fill):
        # In int64 a negative value has the same bits. Data that may lie above its range is cast from floats.
        signed, floats = through(INT64, truncating), through(FLOAT64, truncating, _c_cast)
        return lambda x, out: (signed if float(x.max()) < _EXACT_SUM else floats)(x, out)
    return truncating


def separable(
    x: np.ndarray,
    result: np.dtype,
    vectors: Sequence[np.ndarray],
    reaches: Sequence[Reach],
    fill: Any,
    gains: Sequence[float] | None = None,
) -> Step:
    """A pass for each vector in turn. Each multiplies the fill of those after it by its gain, or else leaves it."""
    if not vectors:
        return copying
    if result.kind == "b":
        return through(UINT8, separable(x, UINT8, vectors, reaches, fill, gains))
    kernel, later_fill = Separable(*vectors), _used_fill(fill, reaches[1:])
    # In the engine's single sweep, the fill goes through the early passes like any other value.
    same_fill = later_fill == 0 or (gains is not None and _holds(result, fill))
    if (
        same_fill
        and _one_border(reaches)
        and (not _wraps_in_uint64(x, result, kernel, fill) or _is_exact(x, kernel, fill))
    ):
        return weighted(x, result, kernel, reaches, fill)
    steps = []
    for index, (vector, reach) in enumerate(zip(vectors, reaches)):
        steps.append(weighted(_like(x, result) if index else x, result, vector, [reach], fill))
        fill = fill * gains[index] if gains else fill
    return chain(steps)


def _exact_mean(reach: Reach, fill: int) -> Step:
    """For integers beyond float64: with x = q * size + r, the mean is sum(q) + sum(r) / size."""
    size = reach[1] + 1 + reach[2]
    sums = [filtering(np.ones(size), [reach], part, "direct", exact=True) for part in divmod(fill, size)]

    def step(x: np.ndarray, out: np.ndarray) -> None:
        whole, rest = np.empty(x.shape, np.int64), np.empty(x.shape, np.int64)
        for total, part, target in zip(sums, np.divmod(x, size), (whole, rest)):
            total(part, target)
        whole += rest // size
        if x.dtype.kind == "i":
            whole += (whole < 0) & (rest % size != 0)
        copying(whole, out)

    return step


def mean(x: np.ndarray, result: np.dtype, reaches: Sequence[Reach], fill: Any) -> Step:
    if not reaches:
        return copying
    if result.kind in "fc":
        sweeps = [reaches] if _one_border(reaches) else [[reach] for reach in reaches]
        return chain([pooling("mean", sweep, fill) for sweep in sweeps])
    sizes = [before + 1 + after for _, before, after, _ in reaches]
    usual = separable(x, result, [np.full(size, 1 / size) for size in sizes], reaches, fill, [1] * len(sizes))
    fill = _used_fill(fill, reaches)
    if x.dtype.kind not in "iu" or min(x.itemsize, result.itemsize) < 8 or not _is_whole(float(fill)):
        return usual
    exact = chain([_exact_mean(reach, int(fill)) for reach in reaches])
    return lambda x, out: (usual if _steps.peak(x) * max(sizes) < _EXACT_SUM else exact)(x, out)


def _extreme_pass(
    source: np.dtype, result: np.dtype, operation: str, reaches: Sequence[Reach], fill: float, footprint: Any = None
) -> Step:
    step = pooling(operation, reaches, fill, footprint)
    if result.kind == "f" or (result == source and _holds(source, fill)):
        return step
    return through(source if source.kind != "f" and _holds(source, fill) else FLOAT64, step, _c_cast)


def extreme(
    x: np.ndarray, result: np.dtype, operation: str, reaches: Sequence[Reach], fill: float, footprint: Any = None
) -> Step:
    """The "max" or "min" over a box, or over a footprint."""
    if not reaches:
        return copying
    fill, source = _used_fill(fill, reaches), x.dtype.newbyteorder("=")
    if source.kind != "f" and not _holds(source, fill):
        low, high = integer_range(source)
        never_wins = not fill >= low if operation == "max" else not fill <= high
        if never_wins and (footprint is None or not math.isfinite(fill)):
            fill = low if operation == "max" else high
        elif result.kind != "f" or footprint is not None:
            # A footprint's fill is cast to the input's type first. So can a box's be, if that keeps its order.
            if not math.isfinite(fill) or fill in (float(low), float(high)):
                fill = high if fill > 0 else low
            elif footprint is not None or (low < fill < high and result == source):
                fill = _steps.wrapped(int(fill), UINT8 if source.kind == "b" else source)
    if footprint is not None or result.kind == "f" or (result == source and _holds(source, fill)):
        return _extreme_pass(source, result, operation, reaches, fill, footprint)
    sources = [source] + [result] * (len(reaches) - 1)
    return chain([_extreme_pass(each, result, operation, [reach], fill) for each, reach in zip(sources, reaches)])


def summed(terms: Sequence[Step], squares: bool = False) -> Step:
    """The sum of the terms, or the root of the sum of their squares, all in the result's type."""
    if not terms:
        return copying

    def step(x: np.ndarray, out: np.ndarray) -> None:
        if np.may_share_memory(x, out):
            x = x.copy()
        spare = np.empty(out.shape, out.dtype)
        for index, term in enumerate(terms):
            part = spare if index else out
            term(x, part)
            if squares:
                part *= part
            if index:
                out += part
        if squares:
            np.sqrt(out, out=out, casting="unsafe")

    return step


def laplacian(x: np.ndarray, result: np.dtype, reaches: Sequence[Reach], fill: Any) -> Step:
    second = np.array([1.0, -2.0, 1.0])
    adds_alike = result.kind in "fc" or (result.kind != "b" and _is_exact(x, second, fill))
    if not (adds_alike and 1 < len(reaches) <= 3):
        return summed([weighted(x, result, second, [reach], fill) for reach in reaches])
    cross = np.zeros((3,) * len(reaches))
    for axis in range(cross.ndim):
        cross[(1,) * axis + (slice(None),) + (1,) * (cross.ndim - 1 - axis)] += second
    return weighted(x, result, cross, reaches, fill, skip_zeros=True)
