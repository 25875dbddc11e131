"""Recipes for the pools."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from convfast._engine import signals
from convfast._engine.arrays import UINT8, UINT16
from convfast._engine.calls import Layout, Stage
from convfast._engine.ends import Ends
from convfast._engine.program import Builder, build_program
from convfast._engine.sliding import Reducer
from convfast._engine.splitting import WASTEFUL_OVERLAP, split
from convfast._engine.steps import View
from convfast._engine.tiling import Tiling
from convfast._engine.window import Window


class Reduction(NamedTuple):
    operation: str  # "max", "min" or "mean"
    work: np.dtype
    cells: np.ndarray | None  # a footprint, or None for a box
    fill: Any
    omit: bool

    def over_window(self, builder: Builder, operation: str, view: View, scale: float = 1.0) -> View:
        tiling, reducer = builder.tiling, Reducer(builder, operation, view, scale)
        if self.cells is None:
            return reducer.box([index for index, axis in enumerate(tiling.axes) if not axis.is_batch])
        return reducer.footprint(tiling.arranged(self.cells))

    def extreme(self, builder: Builder, source: Ends, destination: Ends) -> None:
        if self.work.kind == "f":
            operation = "nan" + self.operation if self.omit else self.operation
            neutral = math.nan if self.omit else -math.inf if self.operation == "max" else math.inf
            (view,) = signals.read(builder, source, self.fill, neutral)
        else:
            operation, limits = self.operation, np.iinfo(self.work)
            neutral = limits.min if operation == "max" else 1 if source.data.dtype.kind == "b" else limits.max
            (view,) = signals.read(builder, source, int(self.fill), neutral, hidden=neutral)
        result, kind = self.over_window(builder, operation, view), destination.data.dtype.kind
        if {kind, self.work.kind} == {"i", "u"}:  # between int64 and uint64, saturate
            result = builder.copy(result)
            limit = builder.copy(builder.constant(0 if kind == "u" else 2**63 - 1))
            result = Reducer(builder, "max" if kind == "u" else "min", result).combine([result, limit])
        signals.write(builder, [result], destination)

    def sums_bytes(self, window: Window, source: Ends) -> bool:
        """Whether a mean's sums fit in 16-bit lanes, which are twice as many as float32's."""
        plain = self.operation == "mean" and self.cells is None and not self.omit and source.mask is None
        small = source.data.dtype.kind in "bu" and source.data.dtype.itemsize == 1 and self.fill in range(256)
        return plain and small and math.prod(axis.taps for axis in window) <= 257

    def mean(self, builder: Builder, source: Ends, destination: Ends) -> None:
        axes = builder.tiling.axes
        count = math.prod(axis.taps for axis in axes) if self.cells is None else int(self.cells.sum())
        bounded = source.data.dtype.kind in "biu" and abs(self.fill) < 1e20
        scale = 1.0 if bounded else 0.5 ** (count - 1).bit_length()
        signal = signals.read(builder, source, self.fill, math.nan if self.omit else 0)
        present = None
        if self.omit:
            signal, present = signals.without_nan(builder, signal)
        elif self.cells is not None and any(axis.drops_cells for axis in axes):
            present = builder.read(builder.constant(1), 1, 0)
        sums = [self.over_window(builder, "sum", part, scale) for part in signal]
        if builder.dtype != self.work:
            sums = [builder.retyped(sums[0], self.work)]
        if present is not None:
            counts = self.over_window(builder, "sum", present, scale)
            means = [builder.pointwise("ratio", part, counts) for part in sums]
        elif self.cells is None and any(axis.drops_cells for axis in axes):
            means = [builder.pointwise("mean", part, scale=scale) for part in sums]
        else:
            means = [builder.pointwise("divide", part, scale=scale * count) for part in sums]
        signals.write(builder, means, destination)


def _stages(
    reduction: Reduction, window: Window, source: Ends, destination: Ends, temporaries: list[Layout], whole: int = -1
) -> list[Stage]:
    is_mean, is_box = reduction.operation == "mean", reduction.cells is None
    if is_box:  # in a window longer than the array, a repeated cell matters only to a mean that counts it
        window = tuple(axis if is_mean and axis.border != "ignore" else axis.distinct_taps()[1] for axis in window)
    filtered = [axis for axis in window if axis.taps > 1]
    cycles: float = 2 + sum(min(axis.taps, 8) + 1 for axis in filtered) + 4 * is_mean
    if reduction.cells is not None:
        cycles += 3 * max(reduction.cells.shape)
    copies = len(source.data.parts()) + (is_mean and reduction.omit)
    blocks = copies * (2 + any(axis.taps > 7 for axis in filtered) + 2 * (not is_box))
    cycles *= copies * math.prod(min(axis.stride, axis.taps) for axis in window) ** 0.7
    first_type = UINT16 if reduction.sums_bytes(window, source) else reduction.work
    tiling = Tiling(window, source.operands() + destination.operands(), first_type.itemsize, blocks, cycles, whole)

    if is_box and copies == 1 and tiling.overlap > WASTEFUL_OVERLAP:
        halves = split(window, tiling, source, destination, reduction.work, temporaries)
        if halves is not None:
            first = _stages(reduction, halves.inner, source, halves.middle, temporaries)
            return first + _stages(reduction, halves.outer, halves.middle, destination, temporaries, halves.whole)
    recipe = reduction.mean if is_mean else reduction.extreme
    return [build_program(lambda builder: recipe(builder, source, destination), tiling, first_type, source.untouched)]


def pool_stages(
    reduction: Reduction, window: Window, source: Ends, destination: Ends, temporaries: list[Layout]
) -> list[Stage]:
    if reduction.work.kind == "f" or source.mask is None or destination.mask is None:
        return _stages(reduction, window, source, destination, temporaries)
    # Integers have no NaN to carry the mask, so it is pooled apart: masked if any cell is, or if all are.
    masking = Reduction("min" if reduction.omit else "max", UINT8, reduction.cells, 0, False)
    values = _stages(reduction, window, source, Ends(destination.data), temporaries)
    return values + _stages(masking, window, Ends(source.mask), Ends(destination.mask), temporaries)
