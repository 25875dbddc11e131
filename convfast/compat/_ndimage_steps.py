"""The arithmetic conventions of `scipy.ndimage`, as steps.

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
from convfast.compat._steps import (
    Reach,
    Step,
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


def _used_fill(fill: Any, reaches: Sequence[Reach]) -> Any:
    return fill if any(reach.border == "constant" for reach in reaches) else 0


def _in_turn(
    translate: Callable[..., Step], pieces_of: Callable[[Any], Sequence[Any]], reaches: Sequence[Reach], *options: Any
) -> Step:
    """A call of its own for each reach, with its piece of the stencil unless that is None."""

    def step(x: np.ndarray, stencil: Any, out: np.ndarray) -> None:
        source = x
        for piece, reach in zip(pieces_of(stencil), reaches):
            if piece is not None:
                source = run(translate, source, piece, out, (reach,), *options)
        if source is not out:
            copying(x, None, out)

    return step


def weighted(
    x: np.ndarray,
    weights: Any,
    out: np.ndarray,
    reaches: Sequence[Reach],
    fill: Any,
    flip: bool = False,
    skip_zeros: bool = False,
    in_order: bool = True,
    derive: Callable[[Any], Any] | None = None,
) -> Step:
    """Real weights, which `derive` may make from the stencil. As vectors, they all see x surrounded by the fill."""
    result = UINT8 if out.dtype.kind == "b" else out.dtype
    fill = _used_fill(fill, reaches)
    plan = filtering(x, result, reaches, fill, flip, skip_zeros=skip_zeros, in_order=in_order, rounding="cast")
    step: Step = plan.run if derive is None else deriving(plan, derive)
    return through(UINT8, step) if out.dtype.kind == "b" else step


def complex_weighted(reaches: Sequence[Reach], fill: complex, flip: bool, skip_zeros: bool) -> Step:
    """As up to four real correlations, each rounded on its own. A correlation conjugates the weights."""
    real_rules, imaginary_rules = ((tuple(reaches), part, flip, skip_zeros) for part in (fill.real, fill.imag))

    def step(x: np.ndarray, weights: np.ndarray, out: np.ndarray) -> None:
        x, weights = x.copy() if np.may_share_memory(x, out) else x, weights if flip else weights.conj()
        run(weighted, x.real, weights.real, out.real, *real_rules)
        run(weighted, x.real, weights.imag, out.imag, *real_rules)
        if x.dtype.kind == "c":
            spare = np.empty(x.shape, x.real.dtype)
            out.real -= run(weighted, x.imag, weights.imag, spare, *imaginary_rules)
            out.imag += run(weighted, x.imag, weights.real, spare, *imaginary_rules)

    return step


def separable(
    x: np.ndarray,
    out: np.ndarray,
    vectors_of: Callable[[Any], tuple[Any, ...]],
    reaches: Sequence[Reach],
    fill: Any,
    pads_once: bool = False,
    in_order: bool = True,
) -> Step:
    """A pass for each vector that is not None. Each is padded with the fill anew, unless x `pads_once`."""
    if not reaches:
        return copying
    if pads_once or _used_fill(fill, reaches[1:]) == 0:
        return weighted(x, None, out, reaches, fill, in_order=in_order, derive=vectors_of)
    if out.dtype.kind == "b":
        return through(UINT8, separable(x, like(out, UINT8), vectors_of, reaches, fill, pads_once, in_order))
    return _in_turn(weighted, vectors_of, reaches, fill, False, False, in_order)


def _sides(size: Any, count: int) -> list[int | None]:
    """None along an axis that is left alone."""
    return [side if side > 1 else None for side in (size if isinstance(size, tuple) else [size] * count)]


def _exact_mean(x: np.ndarray, size: int, out: np.ndarray, reaches: Sequence[Reach], fill: int) -> Step:
    """For integers beyond float64, along one axis: with x = q * size + r, the mean is sum(q) + sum(r) / size."""

    def step(x: np.ndarray, size: int, out: np.ndarray) -> None:
        whole, rest = (
            run(weighted, part, np.ones(size), np.empty(x.shape, INT64), reaches, outside)
            for part, outside in zip(np.divmod(x, size), divmod(fill, size))
        )
        whole += rest // size
        if x.dtype.kind == "i":
            whole += (whole < 0) & (rest % size != 0)
        copying(whole, None, out)

    return step


def mean(x: np.ndarray, size: Any, out: np.ndarray, reaches: Sequence[Reach], fill: Any, is_long: bool) -> Step:
    """Over a box, whose size is an int or a tuple, and `is_long` if a pool might refuse it."""
    if not reaches:
        return copying

    def sides_of(size: Any) -> list[int | None]:
        return _sides(size, len(reaches))

    def vectors_of(size: Any) -> tuple[Any, ...]:
        return tuple(side and np.full(side, 1 / side) for side in sides_of(size))

    fill = _used_fill(fill, reaches)
    if out.dtype.kind in "fc":
        if len({reach.border for reach in reaches}) > 1:  # SciPy's result is then that of its 1-D filters, to the bit
            return _in_turn(mean, sides_of, reaches, fill, is_long)
        if is_long:  # a correlation adds up the taps that read the same cell
            return deriving(filtering(x, out.dtype, reaches, fill, double=True), vectors_of)
        return pooling(x, size, out.dtype, "mean", reaches, fill).run
    usual = separable(x, out, vectors_of, reaches, fill, _holds(out.dtype, fill), in_order=False)
    if x.dtype.kind not in "iu" or min(x.itemsize, out.itemsize) < 8 or not _holds(INT64, fill):
        return usual
    exact = _in_turn(_exact_mean, sides_of, reaches, int(fill))
    return lambda x, size, out: (usual if peak(x) * int(np.max(size)) < _EXACT_SUM else exact)(x, size, out)


def _extreme_pass(
    x: np.ndarray, window: Any, out: np.ndarray, reaches: Sequence[Reach], operation: str, fill: float
) -> Step:
    source = x.dtype.newbyteorder("=")
    if out.dtype.kind == "f" or (out.dtype == source and _holds(source, fill)):
        return pooling(x, window, out.dtype, operation, reaches, fill).run
    middle = source if source.kind != "f" and _holds(source, fill) else FLOAT64
    return through(middle, pooling(x, window, middle, operation, reaches, fill).run, _c_cast)


def extreme(x: np.ndarray, window: Any, out: np.ndarray, reaches: Sequence[Reach], operation: str, fill: float) -> Step:
    """The "max" or "min" over a box, or over a footprint."""
    if not reaches:
        return copying
    fill, source, result = _used_fill(fill, reaches), x.dtype.newbyteorder("="), out.dtype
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
        return _extreme_pass(x, window, out, reaches, operation, fill)
    return _in_turn(_extreme_pass, lambda size: _sides(size, len(reaches)), reaches, operation, fill)


def can_fuse(x: np.ndarray, out: np.ndarray) -> bool:
    """Whether `fused` serves these types."""
    return x.dtype.kind != "c" and out.dtype.kind == "f"


def fused(
    x: np.ndarray, out: np.ndarray, bank_of: Callable[[Any], Any], reaches: Sequence[Reach], fill: Any, squares: bool
) -> Step:
    """As `summed`, in one sweep. Each term is a tuple of vectors."""
    total = "norm" if squares else "sum"
    return deriving(filtering(x, out.dtype, reaches, _used_fill(fill, reaches), in_order=True, total=total), bank_of)


def summed(terms: Sequence[Step], squares: bool = False) -> Step:
    """The sum of the terms, or the root of the sum of their squares, all in the result's type."""
    if not terms:
        return copying

    def step(x: np.ndarray, stencil: Any, out: np.ndarray) -> None:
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

    return step
