"""Recipes for the pools."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from convfast._engine import signals
from convfast._engine.arrays import FLOAT32, UINT8, UINT16
from convfast._engine.calls import Layout, Stage
from convfast._engine.ends import Ends
from convfast._engine.program import Builder, build_program
from convfast._engine.sliding import DIRECT_TAPS, Division, Reducer, byte_division
from convfast._engine.splitting import split
from convfast._engine.steps import View
from convfast._engine.tiling import Tiling
from convfast._engine.window import Window


class Reduction(NamedTuple):
    operation: str  # "max", "min" or "mean"
    work: np.dtype
    cells: np.ndarray | None  # a footprint, or None for a box
    fill: Any
    omit: bool

    def over_window(self, reducer: Reducer, division: Division | None = None) -> View:
        if self.cells is None:
            return reducer.box([index for index, axis in enumerate(reducer.tiling.axes) if not axis.is_batch], division)
        return reducer.footprint(reducer.tiling.arranged(self.cells), division)

    def extreme(self, builder: Builder, source: Ends, destination: Ends) -> None:
        if self.work.kind == "f":
            operation = "nan" + self.operation if self.omit else self.operation
            neutral = math.nan if self.omit else -math.inf if self.operation == "max" else math.inf
            (view,) = signals.read(builder, source, self.fill, neutral)
        else:
            operation, limits = self.operation, np.iinfo(self.work)
            neutral = limits.min if operation == "max" else 1 if source.data.dtype.kind == "b" else limits.max
            (view,) = signals.read(builder, source, int(self.fill), neutral, hidden=neutral)
        result, kind = self.over_window(Reducer(builder, operation, view)), destination.data.dtype.kind
        if {kind, self.work.kind} == {"i", "u"}:  # between int64 and uint64, saturate
            result = builder.copy(result)
            limit = builder.copy(builder.constant(0 if kind == "u" else 2**63 - 1))
            result = Reducer(builder, "max" if kind == "u" else "min", result).combine([result, limit])
        signals.write(builder, [result], destination)

    def narrow_types(self, window: Window, source: Ends) -> tuple[np.dtype, np.dtype]:
        """What to read the input as, and to hold partial sums in. Small integers skip a pass, or fill more lanes."""
        dtype, taps = source.data.dtype, math.prod(axis.taps for axis in window)
        plain = self.operation == "mean" and self.cells is None and not self.omit and source.mask is None
        if not plain or self.work != FLOAT32 or dtype not in (UINT8, UINT16) or self.fill not in range(256):
            return self.work, self.work
        if taps <= 16 and all(axis.stride >= axis.taps for axis in window):
            return dtype, self.work
        return (UINT16, UINT16) if dtype == UINT8 and taps <= 257 else (self.work, self.work)

    def mean(self, builder: Builder, source: Ends, destination: Ends) -> None:
        axes = builder.tiling.axes
        count = math.prod(axis.taps for axis in axes) if self.cells is None else int(self.cells.sum())
        whole = source.data.dtype.kind in "biu" and abs(self.fill) < 2**16 and self.fill % 1 == 0
        scale = 1.0 if whole else 0.5 ** (count - 1).bit_length()
        read_as, partial = self.narrow_types(tuple(axes), source)
        signal = signals.read(builder, source, self.fill, math.nan if self.omit else 0, dtype=read_as)
        drops_cells = any(axis.drops_cells for axis in axes)
        if self.omit or (drops_cells and self.cells is not None):
            if self.omit:
                signal, present = signals.without_nan(builder, signal)
            else:
                present = builder.read(builder.constant(1), 1, 0)
            counts, *sums = (self.over_window(Reducer(builder, "sum", view, scale)) for view in (present, *signal))
            signals.write(builder, [builder.pointwise("ratio", part, counts) for part in sums], destination)
            return
        # A reciprocal is exact for a power of two; and an odd count of small integers is never near a tie.
        rounds_alike = whole and count % 2 == 1 and count < 32 and destination.data.dtype.itemsize <= 2
        rounds_alike &= destination.data.dtype.kind in "iu" and source.data.dtype.itemsize <= 2
        by_reciprocal = count & (count - 1) == 0 or rounds_alike
        division = Division(scale, counted=True) if drops_cells else Division(scale * count, False, by_reciprocal)
        if partial == UINT16 and destination.data.dtype == UINT8 and not drops_cells:
            division = division._replace(to_bytes=byte_division(count))
        means = [self.over_window(Reducer(builder, "sum", part, scale, partial), division) for part in signal]
        signals.write(builder, means, destination)


def _stages(
    reduction: Reduction, window: Window, source: Ends, destination: Ends, temporaries: list[Layout], whole: int = -1
) -> list[Stage]:
    is_mean, is_box = reduction.operation == "mean", reduction.cells is None
    if is_box:
        # In a window longer than the array, overhang never matters, and a repeated cell only to a mean that counts it.
        window = tuple(axis._replace(taps=min(axis.taps, axis.padded_taps)) for axis in window)
        window = tuple(axis if is_mean and axis.border != "ignore" else axis.distinct_taps()[1] for axis in window)
    filtered = [axis for axis in window if axis.taps > 1]
    cycles: float = 5 + sum(min(axis.taps, 8) + 1 for axis in filtered) + 4 * is_mean
    if reduction.cells is not None:
        cycles += 3 * max(reduction.cells.shape)
    copies = len(source.data.parts()) + (is_mean and reduction.omit)
    blocks = copies * (2 + any(axis.taps > DIRECT_TAPS for axis in filtered) + 2 * (not is_box))
    cycles *= copies * math.prod(min(axis.stride, axis.taps) for axis in window) ** 0.7
    size = reduction.narrow_types(window, source)[1].itemsize
    tiling = Tiling(window, source.operands() + destination.operands(), size, blocks, cycles, whole)

    if is_box and copies == 1 and tiling.is_mostly_halo:
        halves = split(window, tiling, source, destination, reduction.work, temporaries)
        if halves is not None:
            first = _stages(reduction, halves.inner, source, halves.middle, temporaries)
            return first + _stages(reduction, halves.outer, halves.middle, destination, temporaries, halves.whole)
    recipe = reduction.mean if is_mean else reduction.extreme
    return [
        build_program(lambda builder: recipe(builder, source, destination), tiling, reduction.work, source.is_plain)
    ]


def pool_stages(
    reduction: Reduction, window: Window, source: Ends, destination: Ends, temporaries: list[Layout]
) -> list[Stage]:
    if reduction.work.kind == "f" or source.mask is None or destination.mask is None:
        return _stages(reduction, window, source, destination, temporaries)
    # Integers have no NaN to carry the mask, so it is pooled apart: masked if any cell is, or if all are.
    masking = Reduction("min" if reduction.omit else "max", UINT8, reduction.cells, 0, False)
    values = _stages(reduction, window, source, Ends(destination.data), temporaries)
    return values + _stages(masking, window, Ends(source.mask), Ends(destination.mask), temporaries)
