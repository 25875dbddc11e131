"""Maximum, minimum or sum over a box or a footprint, as steps whose number barely grows with the window."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from convfast._engine import targets
from convfast._engine.arrays import UINT8
from convfast._engine.program import Builder
from convfast._engine.steps import Action, View, loop, type_code
from convfast._engine.weighing import MAX_TERMS

DIRECT_TAPS = 6  # up to here, reading each tap beats a pass that shares work
_ONE_PASS_CELLS = 6
_RADIX = 4


class Division(NamedTuple):
    """What makes a sum a mean."""

    divisor: float
    counted: bool = False  # the divisor is also multiplied by the number of cells that count in each window
    by_reciprocal: bool = False
    to_bytes: np.ndarray | None = None  # from `byte_division`: the mean of bytes is then found in 16-bit lanes


def byte_division(count: int) -> np.ndarray | None:
    """Constants with which `combine` rounds any sum of `count` bytes to their mean, if it can."""
    shift = count.bit_length() - 1
    multiplier = -(-(1 << 16 + shift) // count)
    excess, largest = multiplier * count - (1 << 16 + shift), 255 * count + count // 2
    exact = count % 2 == 1 and 1 < count < 256 and largest * excess < 1 << 16 + shift  # an odd count has no ties
    return np.array([count // 2, multiplier, 1 << 16 - shift], np.uint16) if exact else None


class Reducer:
    """Reduces one view. A sum is multiplied by `scale` as the view is read, so that it cannot overflow.

    Partial results are of type `dtype`, if that is not the builder's. A float32 sum may read small integers.
    """

    def __init__(
        self, builder: Builder, operation: str, source: View, scale: float = 1.0, dtype: np.dtype | None = None
    ) -> None:
        self.builder, self.tiling, self.source, self.scale = builder, builder.tiling, source, scale
        self.operation = targets.compiled().REDUCTIONS[operation]
        self.sums, self.dtype = operation == "sum", dtype or builder.dtype

    def _scale(self, view: View) -> float:
        return self.scale if view[:2] == self.source[:2] else 1.0

    def _action(self, name: str, view: View, dtype: np.dtype) -> Action:
        narrow = 0 if view.dtype == dtype else targets.compiled().NARROW_TYPES[type_code(view.dtype)]
        scale, size = self._scale(view), dtype.itemsize
        return Action(loop(name, dtype), self.operation, scale=scale, source_type=narrow, source_size=size)

    def _alike(self, taps: Sequence[View]) -> Sequence[View]:
        """The same reduction as views that one step can take: not too many, and of one layout and scale."""
        groups: dict[object, list[View]] = defaultdict(list)
        for tap in taps:
            groups[tap.slot, tap.dtype, tap.strides, self._scale(tap)].append(tap)
        if len(groups) > 1:
            return self._alike([self.combine(group) for group in groups.values()])
        if len(taps) > MAX_TERMS:
            return self._alike([self.combine(taps[at : at + MAX_TERMS]) for at in range(0, len(taps), MAX_TERMS)])
        return taps

    def combine(self, taps: Sequence[View]) -> View:
        """Reduce a list of views into a block."""
        taps = self._alike(taps)
        return self.builder.apply(self._action("combine", taps[0], self.dtype), taps, dtype=self.dtype)

    def _concluded(self, taps: Sequence[View], strided: bool, pairwise: bool, division: Division | None) -> View:
        """The last step, which also applies the rows' stride if `strided`, and then divides."""
        builder, lane = self.builder, self.builder.lane_axis
        stride = self.tiling.lattices[lane].stride if strided else 1
        if stride > 1 and not self._halves():
            apart = self._settled(taps).sampled(lane)
            return self._concluded([builder.copy(apart, self.dtype)], False, False, division) if division else apart
        if stride == 1 and division is None:
            return self._settled(taps)
        first, *rest = self._alike(taps)
        spans = tuple(map(min, zip(*(tap.spans for tap in (first, *rest)))))
        first = first._replace(spans=spans).sampled(lane) if strided else first._replace(spans=spans)
        in_bytes = division is not None and division.to_bytes is not None
        action = self._action("combine", first, self.dtype if in_bytes else builder.dtype)
        action = action._replace(halvings=stride // 2, pairwise=pairwise)
        if division and in_bytes:
            action = action._replace(values=division.to_bytes, target_type=targets.compiled().NARROW_TYPES["u1"])
            return builder.apply(action, [first, *rest], first.spans, dtype=UINT8)
        if division:
            action = action._replace(divisor=division.divisor, by_reciprocal=division.by_reciprocal)
        kind = "average" if division and division.counted else "apply"
        return builder.apply(action, [first, *rest], first.spans, narrows=self.sums, kind=kind)

    def _halves(self) -> bool:
        """Whether `combine` can apply the rows' stride in registers."""
        return self.tiling.channels == 1 and self.tiling.lattices[self.builder.lane_axis].stride in (2, 4)

    def _slide(self, view: View, axis: int, lag: int, count: int) -> View:
        along = axis == self.builder.lane_axis
        view = view if view.dtype == self.dtype else self.combine([view])
        action = self._action("slide_along" if along else "slide_down", view, self.dtype)
        action = action._replace(count=count, lag=lag * self.tiling.channels if along else lag)
        spans = view.shifted(axis, (count - 1) * lag).spans
        return self.builder.apply(
            action, [view], spans, row_axis=-1 if along else axis, movable=False, dtype=self.dtype
        )

    def _run(self, view: View, axis: int, lag: int, count: int, direct: int = DIRECT_TAPS) -> list[View]:
        """A few views that together reduce to `count` taps, `lag` elements apart."""
        if count <= direct:
            return [view.shifted(axis, tap * lag) for tap in range(count)]
        if axis == self.builder.lane_axis and lag * self.tiling.channels < self.tiling.lanes:
            size = _RADIX  # taps within one vector cannot slide, so first group them until they are a vector apart
            grouped = self.combine(self._run(view, axis, lag, size))
        else:
            size = min(count, MAX_TERMS) if self.sums else count
            grouped = self._slide(view, axis, lag, size)
        groups, rest = divmod(count, size)
        taps = self._run(grouped, axis, lag * size, groups, DIRECT_TAPS + 1)
        if rest and self.sums:
            taps += self._run(view.shifted(axis, (count - rest) * lag), axis, lag, rest)
        elif rest:  # reading a cell twice changes no maximum
            taps.append(grouped.shifted(axis, (count - size) * lag))
        return taps

    def _settled(self, taps: Sequence[View]) -> View:
        shared = len(taps) == 1 and self._scale(taps[0]) == 1 and self.builder.has_rows(taps[0], self.dtype)
        return taps[0] if shared else self.combine(taps)

    def _finished(self, view: View, axis: int) -> View:
        """The view with this axis's stride applied, unless that would break up its rows."""
        if axis != self.builder.lane_axis:
            return view.sampled(axis)
        return view._replace(spans=(*view.spans[:axis], (view.spans[axis][0], 1), *view.spans[axis + 1 :]))

    def box(self, axes: Sequence[int], division: Division | None = None) -> View:
        """Over all the taps of `axes`. If the rows have a stride, the result's elements may not be adjacent."""
        taps, lane, pairwise = [self.source], self.builder.lane_axis, False
        for axis in axes:
            count, (stride, lag) = self.tiling.axes[axis].taps, self.tiling.lattices[axis][:2]
            direct = DIRECT_TAPS
            if axis != lane and (stride > 1 or self.tiling.lattices[axis].segments > 1):
                direct = min(DIRECT_TAPS * max(stride, lag), MAX_TERMS)  # windows hardly overlap
            if axis == lane and self._halves() and (count, lag) == (stride, 1):
                pairwise, count = True, 1
            if len(taps) > 1 and count > 1 and len(taps) * count > _ONE_PASS_CELLS:
                taps = [self.combine(taps)]
            taps = [self._finished(each, axis) for tap in taps for each in self._run(tap, axis, lag, count, direct)]
        return self._concluded(taps, lane in axes, pairwise, division)

    def footprint(self, cells: np.ndarray, division: Division | None = None) -> View:
        """Over the true cells, in loop order, as a union of runs. Each length of run is built from the one before."""
        axis = next((axis for axis, size in enumerate(cells.shape) if size > 1), 0)
        lags = [lattice.dilation for lattice in self.tiling.lattices]
        edges = np.argwhere(np.diff(np.moveaxis(cells, axis, -1), prepend=False, append=False)).tolist()
        corners: dict[int, list[list[int]]] = defaultdict(list)
        few = cells.sum() <= 2 * DIRECT_TAPS
        for (*line, start), (*_, end) in zip(edges[::2], edges[1::2]):
            if few:
                corners[1] += [[*line[:axis], cell, *line[axis:]] for cell in range(start, end)]
            else:
                corners[end - start].append([*line[:axis], start, *line[axis:]])

        runs, done = self._settled([self.source]), 1
        single = runs
        total: list[View] = []
        for length in sorted(corners):
            if length > done and not self.sums and length <= 2 * done:
                runs = self.combine([runs, runs.shifted(axis, (length - done) * lags[axis])])
            elif length > done:
                rest = single.shifted(axis, done * lags[axis])
                runs = self.combine([runs, *self._run(rest, axis, lags[axis], length - done)])
            done = length
            for corner in corners[length]:
                tap = runs
                for index, cell in enumerate(corner):
                    tap = self._finished(tap.shifted(index, cell * lags[index]), index)
                total.append(tap)
            if len({tap.block for tap in total}) > 2:  # frees the blocks for the longer runs
                total = [self.combine(total)]
        return self._concluded(total, True, False, division)
