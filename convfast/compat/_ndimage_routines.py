"""The arithmetic conventions of `scipy.ndimage`, as routines.

It filters one axis at a time in float64, and stores each pass in the result's type. For integers that is a C cast:
towards zero, wrapping around.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from convfast._engine.core.dtypes import FLOAT64, INT64, UINT8
from convfast._engine.frontend.call import run
from convfast._engine.ops.pool.request import PoolRequest
from convfast._engine.ops.rank.request import RankRequest
from convfast.compat._routines import (
    Placement,
    Routine,
    copying,
    deriving,
    filtering,
    integer_range,
    like,
    peak,
    pooling,
    through,
)

_EXACT_SUM = 2**40  # sums up to here leave float64 enough bits to truncate their mean rightly


def _c_cast(x: np.ndarray, stencil: None, out: np.ndarray) -> None:
    with np.errstate(invalid="ignore"):
        if x.dtype.kind == "f":
            x = np.where(x >= 2.0**63, x - 2.0**64, x).astype(np.int64)
        copying(x.astype(np.uint8) if out.dtype.kind == "b" else x, None, out)


def _holds(dtype: np.dtype, value: float) -> bool:
    if dtype.kind in "fc":
        return True
    low, high = integer_range(dtype)
    return low <= value <= high and value == int(value)


def _used_fill(fill: Any, placements: Sequence[Placement]) -> Any:
    return fill if any(placement.border == "constant" for placement in placements) else 0


def _in_turn(
    translate: Callable[..., Routine],
    pieces_of: Callable[[Any], Sequence[Any]],
    placements: Sequence[Placement],
    *options: Any,
) -> Routine:
    """A call of its own for each placement, with its piece of the stencil unless that is None."""

    def routine(x: np.ndarray, stencil: Any, out: np.ndarray) -> None:
        source = x
        for piece, placement in zip(pieces_of(stencil), placements):
            if piece is not None:
                source = run(translate, source, piece, out, (placement,), *options)
        if source is not out:
            copying(x, None, out)

    return routine


def weighted(
    x: np.ndarray,
    weights: Any,
    out: np.ndarray,
    placements: Sequence[Placement],
    fill: Any,
    flip: bool = False,
    skip_zeros: bool = False,
    in_order: bool = True,
    derive: Callable[[Any], Any] | None = None,
) -> Routine:
    """Real weights, which `derive` may make from the stencil. As vectors, they all see x surrounded by the fill."""
    result = UINT8 if out.dtype.kind == "b" else out.dtype
    fill = _used_fill(fill, placements)
    plan = filtering(x, result, placements, fill, flip, skip_zeros=skip_zeros, in_order=in_order, rounding="cast")
    routine: Routine = plan.run if derive is None else deriving(plan, derive)
    return through(UINT8, routine) if out.dtype.kind == "b" else routine


def complex_weighted(placements: Sequence[Placement], fill: complex, flip: bool, skip_zeros: bool) -> Routine:
    """As up to four real correlations, each rounded on its own. A correlation conjugates the weights."""
    real_rules, imaginary_rules = ((tuple(placements), part, flip, skip_zeros) for part in (fill.real, fill.imag))

    def routine(x: np.ndarray, weights: np.ndarray, out: np.ndarray) -> None:
        x, weights = x.copy() if np.may_share_memory(x, out) else x, weights if flip else weights.conj()
        run(weighted, x.real, weights.real, out.real, *real_rules)
        run(weighted, x.real, weights.imag, out.imag, *real_rules)
        if x.dtype.kind == "c":
            spare = np.empty(x.shape, x.real.dtype)
            out.real -= run(weighted, x.imag, weights.imag, spare, *imaginary_rules)
            out.imag += run(weighted, x.imag, weights.real, spare, *imaginary_rules)

    return routine


def separable(
    x: np.ndarray,
    out: np.ndarray,
    vectors_of: Callable[[Any], tuple[Any, ...]],
    placements: Sequence[Placement],
    fill: Any,
    pads_once: bool = False,
    in_order: bool = True,
) -> Routine:
    """A pass for each vector that is not None. Each is padded with the fill anew, unless x `pads_once`."""
    if not placements:
        return copying
    if pads_once or _used_fill(fill, placements[1:]) == 0:
        return weighted(x, None, out, placements, fill, in_order=in_order, derive=vectors_of)
    if out.dtype.kind == "b":
        return through(UINT8, separable(x, like(out, UINT8), vectors_of, placements, fill, pads_once, in_order))
    return _in_turn(weighted, vectors_of, placements, fill, False, False, in_order)


def _sides(size: Any, count: int) -> list[int | None]:
    """None along an axis that is left alone."""
    return [side if side > 1 else None for side in (size if isinstance(size, tuple) else [size] * count)]


def _exact_mean(x: np.ndarray, size: int, out: np.ndarray, placements: Sequence[Placement], fill: int) -> Routine:
    """For integers beyond float64, along one axis: with x = q * size + r, the mean is sum(q) + sum(r) / size."""

    def routine(x: np.ndarray, size: int, out: np.ndarray) -> None:
        whole, rest = (
            run(weighted, part, np.ones(size), np.empty(x.shape, INT64), placements, outside)
            for part, outside in zip(np.divmod(x, size), divmod(fill, size))
        )
        whole += rest // size
        if x.dtype.kind == "i":
            whole += (whole < 0) & (rest % size != 0)
        copying(whole, None, out)

    return routine


def mean(
    x: np.ndarray, size: Any, out: np.ndarray, placements: Sequence[Placement], fill: Any, is_long: bool
) -> Routine:
    """Over a box, whose size is an int or a tuple, and `is_long` if a pool might refuse it."""
    if not placements:
        return copying

    def sides_of(size: Any) -> list[int | None]:
        return _sides(size, len(placements))

    def vectors_of(size: Any) -> tuple[Any, ...]:
        return tuple(side and np.full(side, 1 / side) for side in sides_of(size))

    fill = _used_fill(fill, placements)
    if out.dtype.kind in "fc":
        if len({each.border for each in placements}) > 1:  # SciPy's bits are then those of its 1-D filters
            return _in_turn(mean, sides_of, placements, fill, is_long)
        if is_long:  # a correlation adds up the taps that read the same cell
            return deriving(filtering(x, out.dtype, placements, fill, double=True), vectors_of)
        return pooling(x, size, out.dtype, "mean", placements, fill).run
    usual = separable(x, out, vectors_of, placements, fill, _holds(out.dtype, fill), in_order=False)
    if x.dtype.kind not in "iu" or min(x.itemsize, out.itemsize) < 8 or not _holds(INT64, fill):
        return usual
    exact = _in_turn(_exact_mean, sides_of, placements, int(fill))
    return lambda x, size, out: (usual if peak(x) * int(np.max(size)) < _EXACT_SUM else exact)(x, size, out)


def _extreme_pass(
    x: np.ndarray, window: Any, out: np.ndarray, placements: Sequence[Placement], operation: str | float, fill: float
) -> Routine:
    source = x.dtype.newbyteorder("=")
    if out.dtype.kind == "f" or (out.dtype == source and _holds(source, fill)):
        return pooling(x, window, out.dtype, operation, placements, fill).run
    middle = source if source.kind != "f" and _holds(source, fill) else FLOAT64
    return through(middle, pooling(x, window, middle, operation, placements, fill).run, _c_cast)


def extreme(
    x: np.ndarray, window: Any, out: np.ndarray, placements: Sequence[Placement], operation: str, fill: float
) -> Routine:
    """The "max" or "min" over a box, or over a footprint."""
    if not placements:
        return copying
    fill, source, result = _used_fill(fill, placements), x.dtype.newbyteorder("="), out.dtype
    is_box = not isinstance(window, np.ndarray)
    if source.kind != "f" and not _holds(source, fill):
        low, high = integer_range(source)
        never_wins = not fill >= low if operation == "max" else not fill <= high
        if never_wins and (is_box or not math.isfinite(fill)):
            fill = low if operation == "max" else high
        elif result.kind != "f" or not is_box:
            # A footprint's fill is cast to the input's type first. So can a box's be, if that keeps its order.
            if not math.isfinite(fill) or fill in (float(low), float(high)):
                fill = high if fill > 0 else low
            elif not is_box or (low < fill < high and result == source):
                low, high = integer_range(UINT8 if source.kind == "b" else source)
                fill = (int(fill) - low) % (high - low + 1) + low
    if not is_box or result.kind == "f" or (result == source and _holds(source, fill)):
        return _extreme_pass(x, window, out, placements, operation, fill)
    return _in_turn(_extreme_pass, lambda size: _sides(size, len(placements)), placements, operation, fill)


def can_fuse(x: np.ndarray, out: np.ndarray) -> bool:
    """Whether `fused` serves these types."""
    return x.dtype.kind != "c" and out.dtype.kind == "f"


def fused(
    x: np.ndarray,
    out: np.ndarray,
    bank_of: Callable[[Any], Any],
    placements: Sequence[Placement],
    fill: Any,
    squares: bool,
) -> Routine:
    """As `summed`, in one sweep. Each term is a tuple of vectors."""
    total = "norm" if squares else "sum"
    return deriving(
        filtering(x, out.dtype, placements, _used_fill(fill, placements), in_order=True, total=total), bank_of
    )


def ranked(
    x: np.ndarray, window: Any, out: np.ndarray, placements: Sequence[Placement], quantile: float, fill: float
) -> Routine:
    """The cell nearest a quantile. The fill is first cast to the input's type, or along a vector to int64."""
    if not placements:
        return copying
    fill, source = _used_fill(fill, placements), x.dtype.newbyteorder("=")
    if source.kind == "f":
        with np.errstate(over="ignore"):
            fill = float(source.type(fill))
    elif not _holds(source, fill):
        low, high = integer_range(UINT8 if source.kind == "b" else source)
        fill = int(fill) if math.isfinite(fill) else high if fill > 0 else low
        if x.ndim > 1 or not _holds(INT64, fill):
            fill = (fill - low) % (high - low + 1) + low
    return _extreme_pass(x, window, out, placements, quantile, fill)


def statistic(
    x: np.ndarray, window: Any, out: np.ndarray, placements: Sequence[Placement], operation: str, nan: str, fill: float
) -> Routine:
    """A pool's operation or the "median", in float64."""
    axes, padding, border = zip(*placements)
    options: Any = (1, padding, border, fill, 1, False, axes, nan, FLOAT64)
    request = RankRequest(0.5, options) if operation == "median" else PoolRequest(operation, *options)
    routine = request.plan(x, window, None).run
    return routine if out.dtype == FLOAT64 else through(FLOAT64, routine, copying if out.dtype.kind == "f" else _c_cast)


def summed(terms: Sequence[Routine], squares: bool = False) -> Routine:
    """The sum of the terms, or the root of the sum of their squares, all in the result's type."""
    if not terms:
        return copying

    def routine(x: np.ndarray, stencil: Any, out: np.ndarray) -> None:
        if np.may_share_memory(x, out):
            x = x.copy()
        spare = np.empty(out.shape, out.dtype)
        for index, term in enumerate(terms):
            part = spare if index else out
            term(x, stencil, part)
            if squares:
                part *= part
            if index:
                out += part
        if squares:
            np.sqrt(out, out=out, casting="unsafe")

    return routine
