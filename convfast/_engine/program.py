"""Turns a recipe, which says what to compute from views, into a program for one tiling.

A recipe calls the builder's methods, each of which adds a step and returns a view of its result. Scratch blocks
get their addresses last, so that a block whose last reader has run is used again.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from convfast._engine import targets
from convfast._engine.arrays import FLOAT32, Operand
from convfast._engine.steps import ABSOLUTE, SCRATCH, Action, Step, View, copying, loop, type_code
from convfast._engine.tiling import Tiling, round_up
from convfast._native import tiles

_SPARE_SCRATCH_BYTES = 1 << 30  # allowed beyond a few copies of the input
_STREAMED_BYTES = 12 << 20
_IN_PLACE_CYCLES = 32  # for a vector of input; beside more work than this, staging is cheap and aligns the rows
_IN_PLACE_ROW_BYTES = 1024  # on shorter rows, staging costs less than splitting off the margins


class _Draft(NamedTuple):
    kind: str
    action: Action
    reads: Sequence[View]
    target: View
    row_axis: int = -1
    owners: np.ndarray | None = None  # for each entry of `action.taps`, the view that its offset is from
    fill: Action | None = None
    movable: bool = False  # whether it could write straight to an array
    narrows: bool = False  # and to one of small integers


class Builder:
    def __init__(self, tiling: Tiling, dtype: np.dtype, in_place: bool) -> None:
        self.tiling, self.dtype, self.in_place = tiling, dtype, in_place
        self.lane_axis = tiling.lane_axis
        self.drafts: list[_Draft] = []
        self.constants: list[np.ndarray] = []
        self.readable: View | None = None  # an input that could have been read in place
        self.reads_integers = True  # and nothing else, so that no sum can be NaN
        self._block_bytes: list[int] = []
        self._input_spans = tuple((lattice.stride, lattice.reach) for lattice in tiling.lattices)

    def _block(self, spans: tuple[tuple[int, int], ...], dtype: np.dtype) -> View:
        """Blocks share their strides, so that one table of taps can reach into several."""
        tiling, lane = self.tiling, self.lane_axis
        length, stride = tiling.extents[lane], tiling.lattices[lane].stride
        if spans[lane][0] != stride:
            length = length // stride + 1
        pitch = round_up(length * tiling.channels * dtype.itemsize, 64)
        strides = [dtype.itemsize * tiling.channels, dtype.itemsize][: len(spans) - lane]
        for axis in reversed(range(lane)):
            pitch += 64 * (pitch % 512 == 0)  # or the rows would compete for a few cache sets
            strides.insert(0, pitch)
            pitch *= tiling.extents[axis] if axis else (tiling.tile[0] - 1) * spans[0][0] + spans[0][1]
        self._block_bytes.append(pitch + 64)
        return View(SCRATCH, len(self._block_bytes) - 1, 0, dtype, tuple(strides), spans)

    def _view(self, operand: Operand, spans: tuple[tuple[int, int], ...]) -> View:
        return View(operand.slot, 0, operand.offset, operand.dtype, self.tiling.arrange(operand.strides), spans)

    def has_rows(self, view: View, dtype: np.dtype | None = None) -> bool:
        """Whether its rows are adjacent elements of the working type, or of `dtype`, as the arithmetic needs."""
        size = view.dtype.itemsize
        adjacent = view.strides[self.lane_axis :] in ((size,), (size * self.tiling.channels, size))
        return adjacent and view.dtype.isnative and type_code(view.dtype) == type_code(dtype or self.dtype)

    def constant(self, value: Any, spans: tuple[tuple[int, int], ...] | None = None) -> View:
        self.constants.append(np.array([value], self.dtype))
        address, ndim = self.constants[-1].ctypes.data, len(self._input_spans)
        return View(ABSOLUTE, 0, address, self.dtype, (0,) * ndim, spans or ((1, 1),) * ndim)

    def read(self, source: Operand | View, fill: Any, ignored: Any = 0, dtype: np.dtype | None = None) -> View:
        """The tile's input with its halo. Outside cells are `fill` in a constant border, or else `ignored`."""
        view = self._view(source, self._input_spans) if isinstance(source, Operand) else source
        dtype = dtype or self.dtype
        self.reads_integers &= view.dtype.kind in "biu" and abs(fill) < 1e6 and not math.isnan(ignored)
        if isinstance(source, Operand) and self.has_rows(view, dtype):
            self.readable = view
        if self.in_place and isinstance(source, Operand) and self.has_rows(view, dtype):
            shift = sum(axis.before * stride for axis, stride in zip(self.tiling.axes, view.strides))
            return view._replace(offset=view.offset - shift, dtype=dtype)
        outside = copying(dtype, dtype)._replace(values=np.array([fill, ignored], dtype))
        target = self._block(self._input_spans, dtype)
        self.drafts.append(_Draft("stage", copying(view.dtype, dtype), [view], target, fill=outside))
        return target

    def apply(
        self,
        action: Action,
        reads: Sequence[View],
        spans: tuple[tuple[int, int], ...] | None = None,
        *,
        row_axis: int = -1,
        owners: np.ndarray | None = None,
        movable: bool = True,
        narrows: bool = False,
        kind: str = "apply",
        dtype: np.dtype | None = None,
    ) -> View:
        """Run a loop on views of equal strides. By default each view is one tap, and the result is what all cover."""
        if owners is None and action.count == 0:
            action, owners = (
                action._replace(taps=np.zeros(len(reads), np.intp), count=len(reads)),
                np.arange(len(reads)),
            )
        target = self._block(spans or tuple(map(min, zip(*(view.spans for view in reads)))), dtype or self.dtype)
        self.drafts.append(_Draft(kind, action, reads, target, row_axis, owners, movable=movable, narrows=narrows))
        return target

    def copy(self, view: View, dtype: np.dtype | None = None) -> View:
        target = self._block(view.spans, dtype or self.dtype)
        self.drafts.append(_Draft("apply", copying(view.dtype, target.dtype), [view], target))
        return target

    def pointwise(
        self, operation: str, *views: View, scale: float = 1.0, values: Sequence[float] | None = None
    ) -> View:
        action = Action(
            loop("pointwise", self.dtype),
            targets.compiled().POINTWISE[operation],
            scale=scale,
            values=None if values is None else np.array(values, self.dtype),
        )
        alike = all(self.has_rows(view) and view[::4] == views[0][::4] for view in views)  # in slot and strides
        reads = views if alike else [self.copy(view) for view in views]
        return self.apply(action, reads)

    def hide(self, view: View, mask: View, value: Any) -> None:
        """Overwrite a whole block with `value` where a block of bytes is not 0."""
        action = Action(loop("hide", self.dtype), values=np.array([value], self.dtype))
        self.drafts.append(_Draft("apply", action, [mask, view], view))
        self.reads_integers = False

    def write(self, view: View, destination: Operand) -> None:
        """Store a view that has one element per output. Nothing may read it afterwards."""
        target, last = self._view(destination, view.spans), self.drafts[-1] if self.drafts else None
        movable = last is not None and last.movable and last.target == view and self.has_rows(target, target.dtype)
        narrow = targets.compiled().NARROW_TYPES.get(type_code(target.dtype))
        if last and movable and self.has_rows(target, view.dtype):
            self.drafts[-1] = last._replace(target=target)
        elif last and movable and last.narrows and narrow and self.reads_integers and self.dtype == FLOAT32:
            self.drafts[-1] = last._replace(target=target, action=last.action._replace(target_type=narrow))
        else:
            self.drafts.append(_Draft("apply", copying(view.dtype, target.dtype), [view], target))

    def _addresses(self) -> tuple[dict[int, int], int]:
        """Where each block lies, and the bytes of scratch needed."""
        last_use = {
            view.block: index
            for index, draft in enumerate(self.drafts)
            for view in (*draft.reads, draft.target)
            if view.slot == SCRATCH
        }
        tiling = self.tiling
        row_bytes = round_up(tiling.extents[self.lane_axis] * tiling.channels * self.dtype.itemsize, 64)
        end = row_bytes if any(draft.kind == "average" for draft in self.drafts) else 0
        addresses: dict[int, int] = {}
        places: list[list[int]] = []  # address, size, and the last step that uses it
        for index, draft in enumerate(self.drafts):
            block = draft.target.block
            if draft.target.slot == SCRATCH and block not in addresses:
                size = self._block_bytes[block]
                place = next((place for place in places if place[2] < index and place[1] >= size), None)
                if place is None:
                    places.append(place := [end, size, 0])
                    end += size
                addresses[block], place[2] = place[0], last_use[block]
        return addresses, end + row_bytes + 256  # loops read whole vectors, and `slide_along` whole folds

    def finish(self) -> tuple[list[Step], int]:
        addresses, scratch_bytes = self._addresses()

        def place(view: View) -> tuple[int, int]:
            return view.slot, view.offset + (addresses[view.block] if view.slot == SCRATCH else 0)

        steps = []
        for kind, action, reads, target, row_axis, owners, fill, *_ in self.drafts:
            if owners is not None and action.taps is not None:
                starts = np.array([place(view)[1] for view in reads], np.intp)
                action.taps.reshape(len(owners), action.taps.size // max(len(owners), 1) or 1)[:, 0] += (
                    starts[owners] - starts[0]
                )
            spans = [(*span, *strides) for span, *strides in zip(target.spans, reads[0].strides, target.strides)]
            steps.append(Step(tiles.STEP_KINDS[kind], row_axis, action, fill, place(reads[0]), place(target), spans))
        return steps, scratch_bytes


def _inner_outputs(tiling: Tiling, source: View) -> list[tuple[int, int]] | None:
    """On each axis, the range of outputs to compute in place; or None if that would not repay the splitting."""
    if tiling.whole >= 0 or tiling.cycles > _IN_PLACE_CYCLES * math.prod(axis.stride for axis in tiling.axes):
        return None
    if any(lattice.spacing > 1 or lattice.segments > 1 for lattice in tiling.lattices):
        return None
    size, lane = source.dtype.itemsize, tiling.lane_axis
    unit = -(-tiling.lanes // tiling.channels)
    ranges = [
        [-(-axis.before // axis.stride), min((axis.size + axis.before - axis.span) // axis.stride + 1, axis.outputs)]
        for axis in tiling.axes
    ]
    # A loop may read a few vectors past its last element, and `slide_along` a fold of at most the span.
    row = tiling.axes[lane]
    overread = unit * min(row.stride, 4) + row.span
    pitches = [math.prod(axis.size for axis in tiling.axes[index + 1 :]) for index in range(len(tiling.axes))]
    if source.strides == tuple(pitch * size for pitch in pitches):  # then only the array's end is in danger
        last = max(range(max(lane, 1)), key=lambda index: tiling.axes[index].outputs)
        ranges[last][1] -= -(-overread * tiling.channels // (pitches[last] * tiling.axes[last].stride))
    else:
        ranges[lane][1] -= -(-overread // row.stride)
    for index, (axis, (first, end)) in enumerate(zip(tiling.axes, ranges)):
        if (first, end) != (0, axis.outputs):
            multiple = unit if index == lane else targets.compiled().TILE_SIDE
            first = round_up(first, multiple)
            ranges[index] = [first, end := first + (end - first) // multiple * multiple]
            if (end - first) * (axis.stride * tiling.channels * size if index == lane else 64) < _IN_PLACE_ROW_BYTES:
                return None
    return [(first, end) for first, end in ranges]


def _streams(tiling: Tiling, source: View) -> bool:
    """Whether to prefetch: the input is a signal or an image with adjacent elements, and too large for the cache."""
    size = math.prod(axis.size for axis in tiling.axes) * source.dtype.itemsize
    adjacent = source.strides[-1] == source.dtype.itemsize and all(axis.stride == 1 for axis in tiling.axes)
    return size >= _STREAMED_BYTES and adjacent and tiling.lane_axis <= 1


def build_program(
    recipe: Callable[[Builder], None], tiling: Tiling, dtype: np.dtype, in_place: bool = True
) -> tiles.Program:
    """`in_place` says that the recipe reads one operand and never changes it, so that it need not always be staged."""
    builders = [Builder(tiling, dtype, in_place=False)]
    recipe(builders[0])
    inner = _inner_outputs(tiling, builders[0].readable) if in_place and builders[0].readable else None
    if inner:
        builders.append(Builder(tiling, dtype, in_place=True))
        recipe(builders[1])
    variants, sizes = zip(*(builder.finish() for builder in builders))
    limit = _SPARE_SCRATCH_BYTES + 8 * dtype.itemsize * math.prod(axis.size for axis in tiling.axes)
    if max(sizes) > limit:
        raise ValueError(
            f"a window or kernel of shape {tuple(axis.taps for axis in tiling.axes if axis.taps > 1)} needs "
            f"{max(sizes) >> 20} MiB of scratch memory; the limit for this array is {limit >> 20} MiB"
        )
    axes = [
        (*axis[:6], tiles.BORDERS[axis.border], axis.outputs, tile, each.segments, each.dilation, each.spacing, *ends)
        for axis, tile, each, ends in zip(tiling.axes, tiling.tile, tiling.lattices, inner or itertools.repeat((0, 0)))
    ]
    steps = [step for variant in variants for step in variant]
    constants = [constant for builder in builders for constant in builder.constants]
    streams = _streams(tiling, builders[0].drafts[0].reads[0])
    return tiles.Program(
        axes, tiling.lane_axis, steps, len(variants[0]), max(sizes), tiling.nanoseconds, constants, streams
    )
