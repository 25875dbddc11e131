"""One pass of weighted sums: chooses the loop, and packs the weights in the order that it reads them."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from convfast._engine import targets
from convfast._engine.program import Builder
from convfast._engine.steps import Action, View, loop

MAX_TERMS = 256  # in one accumulator; a plain float32 sum of 10,000 terms errs by 1.4e-4


class _Columns:
    """A table of runs (see `loop.pxd`), and their weights."""

    def __init__(self, skip_zeros: bool) -> None:
        self.skip_zeros = skip_zeros
        self.runs: list[tuple[int, int, int, int, int]] = []  # a Run, then the view that its offset is from
        self.weights: list[np.ndarray] = []
        self.terms = 0

    def add(self, owner: int, matrix: np.ndarray, offset: int, down: int, across: int, tallest: int) -> None:
        """Taps `down` and `across` bytes apart, of which up to `tallest` in a column may share loads."""
        rows, count = matrix.shape
        if self.skip_zeros and not matrix.all():
            edges = np.diff(matrix.T != 0, prepend=False, append=False).nonzero()
            for column, top, bottom in zip(edges[0][::2].tolist(), edges[1][::2].tolist(), edges[1][1::2].tolist()):
                stretch = matrix[top:bottom, column : column + 1]
                self.add(owner, stretch, offset + top * down + column * across, down, across, tallest)
        elif matrix.size:
            pieces = -(-rows // tallest)
            height, taller = divmod(rows, pieces)
            top = 0
            for size, repeats in ((height + 1, taller), (height, pieces - taller)):
                group = matrix[top : top + size * repeats].reshape(repeats, size, count)
                if count == 1:
                    self._add_run(owner, group[:, :, 0], offset + top * down, size * down)
                else:
                    for index, piece in enumerate(group):
                        self._add_run(owner, piece.T, offset + (top + index * size) * down, across)
                top += size * repeats

    def _add_run(self, owner: int, columns: np.ndarray, offset: int, step: int) -> None:
        left, height = columns.shape
        self.weights.append(columns.ravel())
        while left:
            if self.terms + height > MAX_TERMS:
                self.runs.append((0, 0, 0, 0, 0))
                self.terms = 0
            count = min(left, (MAX_TERMS - self.terms) // height)
            self.runs.append((offset, step, count, height, owner))
            self.terms += count * height
            offset, left = offset + count * step, left - count


def _uses_dot(builder: Builder, weights: np.ndarray) -> bool:
    tiling, lane = builder.tiling, builder.lane_axis
    lattice, taps = tiling.lattices[lane], weights.shape[lane]
    if builder.dtype.kind != "f" or tiling.channels > 1 or lattice.dilation > 1 or taps < tiling.lanes:
        return False
    rows = math.prod(tiling.tile[:lane])
    few = tiling.tile[lane] < tiling.lanes * (8 if rows < 4 else 0.4)
    return lattice.stride >= 8 or (few and taps >= 16 * tiling.lanes) or tiling.tile[lane] * 4 <= tiling.lanes


def _phases(builder: Builder, pairs: Sequence[tuple[View, np.ndarray]]) -> list[tuple[View, np.ndarray]]:
    """Apply a stride along the rows: each phase of the input becomes a block, with the taps that read it."""
    lane = builder.lane_axis
    lattice = builder.tiling.lattices[lane]
    copies: dict[View, View] = {}
    result = []
    for view, weights in pairs:
        for first in range(min(lattice.stride, weights.shape[lane])):
            phase = view.shifted(lane, first * lattice.dilation).sampled(lane, halo=True)
            if phase not in copies:
                copies[phase] = builder.copy(phase)
            result.append((copies[phase], weights[(slice(None),) * lane + (slice(first, None, lattice.stride),)]))
    return result


def weigh(builder: Builder, pairs: Sequence[tuple[View, np.ndarray]], axes: Sequence[int], skip_zeros: bool) -> View:
    """The sum of each view's correlation with its real weights, which finishes `axes`. Everything is in loop order."""
    tiling, lane = builder.tiling, builder.lane_axis
    shape = pairs[0][1].shape
    dot = lane in axes and not skip_zeros and _uses_dot(builder, pairs[0][1])
    if lane in axes and tiling.lattices[lane].stride > 1 and not dot:
        pairs = _phases(builder, pairs)
    steps = [stride * lattice.dilation for stride, lattice in zip(pairs[0][0].strides, tiling.lattices)]

    row_axis = max(range(lane), key=lambda axis: (shape[axis] > 1, min(tiling.tile[axis], 4), axis), default=-1)
    rows = tiling.tile[row_axis] if row_axis >= 0 else 1
    period, lag = tiling.lattices[row_axis][:2] if row_axis >= 0 and shape[row_axis] > 1 else (1, 1)
    tallest = targets.compiled().COLUMN_HEIGHT
    shares_rows = row_axis >= 0 and shape[row_axis] > period and rows >= 4 * lag
    fold, misfit = divmod(targets.compiled().BYTES, steps[lane])  # taps in a vector's length
    along = builder.dtype.kind == "f" and not (shares_rows or misfit) and pairs[0][1].shape[lane] > fold

    if builder.reads_integers and shares_rows:  # a zero can meet no NaN, and a whole column of them is worth skipping
        skip_zeros |= all((taps.all(row_axis) == taps.any(row_axis)).all() for _, taps in pairs)
    columns = _Columns(skip_zeros)
    plane = [lane] if dot or along or row_axis < 0 else [row_axis, lane]
    outer = [axis for axis in range(len(shape)) if axis not in plane]
    for owner, (_, weights) in enumerate(pairs):
        weights = weights.transpose(outer + plane)
        for index in np.ndindex(weights.shape[: len(outer)]):
            taps, offset = weights[index], sum(steps[axis] * position for axis, position in zip(outer, index))
            if dot:
                columns.runs.append((offset, 0, len(taps), 1, owner))
                columns.weights.append(taps)
            elif along:
                # Folded into rows one vector long, the first `extra` columns are one tap taller.
                full, extra = divmod(len(taps), fold)
                folded = np.concatenate([taps, np.zeros(fold - extra)]).reshape(full + 1, fold)
                for start, part in ((0, folded[:, :extra]), (extra, folded[:full, extra:])):
                    columns.add(owner, part, offset + start * steps[lane], fold * steps[lane], steps[lane], tallest)
            elif shares_rows:
                for first in range(period):
                    start = offset + first * steps[row_axis]
                    columns.add(owner, taps[first::period], start, period * steps[row_axis], steps[lane], tallest)
            else:
                columns.add(owner, np.atleast_2d(taps), offset, steps[row_axis], steps[lane], 1)

    table = np.array(columns.runs, np.intp).reshape(-1, 5)
    action = Action(
        loop("weigh_dot" if dot else "weigh_along" if along else "weigh_down", builder.dtype),
        count=len(table),
        lag=lag if shares_rows else 1,
        taps=table[:, :4].copy(),
        values=np.concatenate(columns.weights or [np.zeros(0)], dtype=builder.dtype, casting="unsafe"),
    )
    views = [view for view, _ in pairs]
    for axis in axes:
        views[0] = views[0].sampled(axis)
    return builder.apply(
        action,
        views,
        views[0].spans,
        row_axis=row_axis if shares_rows or dot else -1,
        owners=table[:, 4],
        movable=not dot,
        narrows=bool(table[:, 3].all()) and not dot and np.abs(action.values).sum() < 1e20,  # type: ignore[arg-type]
    )
