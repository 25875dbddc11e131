"""Turns a recipe into a program for one tiling.

A recipe calls the builder's methods, each of which adds a step and returns a view of its result. Blocks of scratch get
their addresses last, so that a block whose last reader has run is used again.
"""

cimport cython
from libc.math cimport fabs
from libc.stdint cimport uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memset

from convfast._engine.compiler.program cimport (
    ABSOLUTE, AVERAGE, DESCEND, SCRATCH, STAGE, Cut, extent_of, fill_row_bytes,
)
from convfast._engine.core.geometry cimport CONSTANT, IGNORE, MAX_AXES, Axis, divide_up, overrun, round_up, span_of
from convfast._engine.core.layout cimport NO_MASK, element_type, mask_of, operand_of, part_of, real_number
from convfast._engine.runtime.plan cimport miniature
from convfast._native.loop cimport *

from convfast._engine.core import contract, costs
from convfast._engine.runtime import targets

cdef double IN_PLACE_CYCLES = costs.IN_PLACE_CYCLES, IN_PLACE_ROW_BYTES = costs.IN_PLACE_ROW_BYTES
cdef double STREAMED_BYTES = costs.STREAMED_BYTES
cdef double SPARE_SCRATCH_BYTES = contract.SPARE_SCRATCH_BYTES, SCRATCH_COPIES = contract.SCRATCH_COPIES


cdef Action copying(const Loops* loops, int source, bint source_swapped, int target, bint target_swapped) except *:
    """The action that copies between any layouts and byte orders, where one type is a working type."""
    cdef Action action
    memset(&action, 0, sizeof(Action))
    action.source_size, action.target_size = size_of(source), size_of(target)
    if size_of(source) == size_of(target) and is_float(source) == is_float(target):
        action.loop = loops.move[source] if source_swapped == target_swapped else loops.swap[source]
        return action
    action.loop = loops.convert[source][target]
    if action.loop == NULL:
        raise TypeError(f"there is no loop from element type {source} to {target}")
    action.gather = loops.swap[source] if source_swapped else loops.move[source]
    action.scatter = loops.swap[target] if target_swapped else loops.move[target]
    action.source_swapped, action.target_swapped = source_swapped, target_swapped
    return action


def conversion(source, target):
    """The addresses of a loop that gathers elements of one dtype, and of one that converts them to a native other."""
    cdef const Loops* loops = <const Loops*><size_t>targets.compiled().TABLE
    cdef Operand given = operand_of(0, source, NULL)
    cdef Action action = copying(loops, given.type, given.swapped, element_type(target), False)
    if action.gather == NULL:
        return <size_t>action.loop, <size_t>loops.move[given.type]
    return <size_t>action.gather, <size_t>action.loop


cdef void put_number(char* place, int element, Number value) noexcept:
    if element == F4:
        (<float*>place)[0] = value.real
    elif element == F8:
        (<double*>place)[0] = value.real
    elif size_of(element) == 1:
        (<uint8_t*>place)[0] = value.bits
    elif size_of(element) == 2:
        (<uint16_t*>place)[0] = value.bits
    elif size_of(element) == 4:
        (<uint32_t*>place)[0] = value.bits
    else:
        (<uint64_t*>place)[0] = value.bits


cdef View input_view(Builder builder, int slot, Size offset, int element, bint swapped, const Size* strides) except *:
    """A tile's input with its halo. NULL strides are those of a constant."""
    cdef Span* spans = builder.spans_like(NULL)
    cdef const Cut* cut
    for axis in range(builder.ndim):
        cut = builder.tiling.cuts + axis
        spans[axis] = Span(cut.stride, cut.reach, 0 if strides == NULL else strides[cut.array_axis])
    return View(slot, 0, element, swapped, offset, spans)


cdef View nan_in_either(Builder builder, Parts parts) except *:
    return parts.real if parts.count == 1 else builder.pointwise(SPREAD_NAN, [parts.real, parts.imaginary], 2)


cdef class Recipe:
    """What to compute from a tile."""

    cdef int emit(self, Builder builder) except -1:
        """Add the steps. It may be called more than once, and must always add the same."""
        raise NotImplementedError


@cython.final
@cython.no_gc
cdef class Builder:
    """Collects one list of steps, whose arithmetic is in elements of `type`.

    While it `reads_integers` and nothing else, no sum can be NaN.
    """

    cdef Span* spans_like(self, const Span* spans) except NULL:
        """A copy to change, or with NULL blank ones."""
        cdef Span* result = <Span*>self.arena.take(self.ndim * sizeof(Span))
        for axis in range(0 if spans == NULL else self.ndim):
            result[axis] = spans[axis]
        return result

    cdef View shifted(self, View view, int axis, Size count) except *:
        """Without its first `count` elements along an axis."""
        if count:
            spans = self.spans_like(view.spans)
            spans[axis].reach -= count
            view.offset, view.spans = view.offset + count * spans[axis].stride, spans
        return view

    cdef View sampled(self, View view, int axis, bint keeps_halo=False) except *:
        """One element for each output along an axis, which applies its stride, and perhaps those that lie beyond."""
        cdef Span span = view.spans[axis]
        if span.scale > 1 or (span.reach > 1 and not keeps_halo):
            spans = self.spans_like(view.spans)
            spans[axis] = Span(1, (span.reach - 1) // span.scale + 1 if keeps_halo else 1, span.stride * span.scale)
            view.spans = spans
        return view

    cdef const Span* common_spans(self, const View* views, Size count) except NULL:
        """What all the views cover, with the first one's strides."""
        cdef Span* spans = self.spans_like(views.spans)
        for index in range(1, count):
            view = views + index
            for axis in range(0 if view.spans == views[index - 1].spans else self.ndim):
                if (view.spans[axis].scale < spans[axis].scale
                        or view.spans[axis].scale == spans[axis].scale and view.spans[axis].reach < spans[axis].reach):
                    spans[axis].scale, spans[axis].reach = view.spans[axis].scale, view.spans[axis].reach
        return spans

    cdef bint has_rows(self, View view, int element) noexcept:
        """Whether its rows are adjacent, native elements of this type, as the arithmetic needs."""
        cdef Size size = size_of(element)
        return (view.type == element and not view.swapped and view.spans[self.ndim - 1].stride == size
                and view.spans[self.lane_axis].stride == size * self.tiling.channels)

    cdef bint are_alike(self, View one, View other) noexcept:
        """Whether one table of taps can reach into both."""
        for axis in range(0 if one.spans == other.spans else self.ndim):
            if one.spans[axis].stride != other.spans[axis].stride:
                return False
        return one.slot == other.slot and one.type == other.type

    cdef Side* arranged(self, const Factor* factor) except NULL:
        """A side for each loop axis. Those that the factor lacks have the axis -1, and its item sides a length of 1."""
        cdef Side* sides = <Side*>self.arena.take(self.ndim * sizeof(Side))
        for axis in range(self.ndim):
            sides[axis] = Side(-1, 1, 0)
        for index in range(factor.ndim + factor.item_ndim):
            axis = self.tiling.loop_axis(factor.sides[index].axis)
            if axis >= 0:
                sides[axis] = factor.sides[index] if index < factor.ndim else Side(-1, 1, factor.sides[index].step)
        return sides

    cdef View block(self, const Span* spans, int element) except *:
        """New scratch for these spans. Blocks share their strides, so that they are alike."""
        cdef const Cut* cuts = self.tiling.cuts
        cdef Span* own = self.spans_like(spans)
        cdef int lane = self.lane_axis
        cdef Size length = cuts[lane].extent, size = size_of(element), pitch
        if own[lane].scale != cuts[lane].stride:
            length = length // cuts[lane].stride + 1
        pitch = round_up(length * self.tiling.channels * size, 64)
        own[self.ndim - 1].stride, own[lane].stride = size, size * self.tiling.channels
        for axis in range(lane - 1, -1, -1):
            pitch += 64 * (pitch % 512 == 0)  # or the rows would compete for a few cache sets
            own[axis].stride = pitch
            pitch *= max(cuts[axis].extent if axis else 0, extent_of(own + axis, cuts[axis].tile))
        self.blocks.push_back(Block(pitch + 64, -1, 0))
        return View(SCRATCH, self.blocks.size() - 1, element, False, 0, own)

    cdef View constant(self, Number value) except *:
        """The same value in every cell of the tile's input, in no memory of its own."""
        cdef char* place = <char*>self.arena.take(8)
        put_number(place, self.type, value)
        return input_view(self, ABSOLUTE, <Size>place, self.type, False, NULL)

    cdef View read(self, Operand source, Number fill, Number ignored, int element) except *:
        """The tile's input with its halo. Outside cells are `fill` in a constant border, or else `ignored`."""
        cdef View view = input_view(self, source.slot, source.offset, source.type, source.swapped, source.strides)
        self.reads_integers &= not is_float(source.type) and fabs(fill.real) < 1e6 and ignored.real == ignored.real
        if self.has_rows(view, element):
            self.readable = view
            if self.in_place:
                for axis in range(self.ndim):
                    view.offset -= self.tiling.axes[axis].before * view.spans[axis].stride
                return view
        return self.staged(view, fill, ignored, element)

    cdef View staged(self, View view, Number fill, Number ignored, int element) except *:
        """As `read`, but always a copy, and also of a constant."""
        cdef Action* outside = <Action*>self.arena.take(sizeof(Action) + 16)
        cdef char* values = <char*>(outside + 1)
        outside[0] = copying(self.loops, element, False, element, False)
        outside.operands.values = values
        put_number(values, element, fill)
        put_number(values + size_of(element), element, ignored)
        cdef View target = self.copy(view, element)
        self.drafts.back().step.kind, self.drafts.back().step.fill = STAGE, outside
        self.drafts.back().fill, self.drafts.back().ignored = fill, ignored
        return target

    cdef Draft* draft(self, Loop loop, const View* reads, Size count, View target) except NULL:
        """Add a step that runs a loop from alike views to the target. It is the caller's to finish, until the next."""
        if loop == NULL:
            raise TypeError(f"this operation has no loop for element type {target.type}")
        self.drafts.resize(self.drafts.size() + 1)  # which zeroes it
        cdef Draft* draft = &self.drafts.back()
        draft.reads, draft.read_count = <View*>self.arena.copy(reads, count * sizeof(View)), count
        draft.step.source, draft.step.target, draft.step.row_axis = reads[0], target, -1
        draft.step.action.loop, draft.step.action.operands.lag, draft.step.action.operands.scale = loop, 1, 1
        return draft

    cdef Draft* draft_on_taps(self, Loop loop, const View* taps, Size count, View target) except NULL:
        """The same, where each view is one tap."""
        cdef Draft* draft = self.draft(loop, taps, count, target)
        draft.step.action.operands.taps = <Size*>memset(self.arena.take(count * sizeof(Size)), 0, count * sizeof(Size))
        draft.step.action.operands.count, draft.tap_pitch, draft.is_movable = count, 1, True
        return draft

    cdef bint can_descend(self, View view, int axis, int element, int operation) noexcept:
        """Whether a view is the staged input, and a line along an axis could read the input itself, as `element`."""
        return is_descendible(self, staging_of(self, view), axis, element, operation)

    cdef View descended(self, View view, int axis, int element, Operands line) except *:
        """Add that step, which finishes the axis. The staging is dropped in the end, unless something else reads it."""
        return add_descent(self, staging_of(self, view)[0], axis, element, line)

    cdef bint can_run_along(self, View view, Size taps, Size step) noexcept:
        """Whether `line_along` suits taps that are `step` bytes apart."""
        cdef double rows = 1
        for axis in range(self.lane_axis):
            rows = max(self.tiling.cuts[axis].tile, rows)
        return (taps >= 3 and 0 < 2 * step <= self.loops.vector_bytes and rows >= LINE_ROWS
                and step % size_of(view.type) == 0 and self.has_rows(view, view.type))

    cdef View run_along(self, View view, View target, Size step, Operands line) except *:
        """Add that step. The view is of its first tap."""
        cdef Draft* draft = self.draft(self.loops.line_along[line_type(view.type, line)], &view, 1, target)
        line.lag = step // size_of(view.type)
        draft.step.action.operands, draft.step.action.source_size, draft.is_movable = line, size_of(view.type), True
        return target

    cdef View copy(self, View view, int element) except *:
        cdef View target = self.block(view.spans, element)
        cdef Action action = copying(self.loops, view.type, view.swapped, element, False)
        self.draft(action.loop, &view, 1, target).step.action = action
        return target

    cdef View pointwise(self, int operation, const View* views, int count, double scale=1) except *:
        cdef View[3] taps
        cdef bint are_alike = True
        for view in views[:count]:
            are_alike &= self.has_rows(view, self.type) and self.are_alike(view, views[0])
        for index in range(count):
            taps[index] = views[index] if are_alike else self.copy(views[index], self.type)
        cdef View target = self.block(self.common_spans(taps, count), self.type)
        cdef Draft* draft = self.draft_on_taps(self.loops.pointwise[self.type], taps, count, target)
        draft.step.action.operands.operation, draft.step.action.operands.scale = operation, scale
        return target

    cdef int hide(self, View view, View mask, Number value) except -1:
        """Overwrite a whole block with `value` where a block of bytes is not 0."""
        cdef char* place = <char*>self.arena.take(8)
        put_number(place, view.type, value)
        self.draft(self.loops.hide[view.type], &mask, 1, view).step.action.operands.values = place
        self.reads_integers = False
        return 0

    cdef int write(self, View view, Operand destination) except -1:
        """Store one element for each output, from the start of a view. Nothing may read the view afterwards."""
        cdef Span* spans = self.spans_like(NULL)
        for axis in range(self.ndim):
            spans[axis] = Span(1, 1, destination.strides[self.tiling.cuts[axis].array_axis])
        cdef View target = View(destination.slot, 0, destination.type, destination.swapped, destination.offset, spans)
        cdef Draft* last = <Draft*>NULL if self.drafts.empty() else &self.drafts.back()
        cdef int narrow = narrow_type(target.type)
        if (last != NULL and last.is_movable and last.step.target.block == view.block
                and last.step.target.offset == view.offset and self.are_alike(last.step.target, view)
                and self.has_rows(target, target.type)):
            if target.type == view.type or last.narrow_types >> narrow & 1:
                last.step.target = target
                if target.type != view.type:
                    last.step.action.operands.target_type = narrow
                return 0
        cdef Action action = copying(self.loops, view.type, view.swapped, target.type, target.swapped)
        self.draft(action.loop, &view, 1, target).step.action = action
        return 0

    cdef Parts read_parts(self, Operand source, Number fill, Number ignored, Number hidden, int element) except *:
        """As `read`, for real or complex data. Masked elements become `hidden`."""
        cdef Parts parts
        cdef Number imaginary_fill = real_number(fill.imaginary)
        parts.count = 2 if source.parts == 2 or fill.imaginary else 1
        parts.real = self.read(part_of(source, 0), fill, ignored, element)
        if source.parts == 2:
            parts.imaginary = self.read(part_of(source, 1), imaginary_fill, ignored, element)
        elif fill.imaginary:
            parts.imaginary = self.staged(self.constant(real_number(0)), imaginary_fill, ignored, element)
            self.reads_integers = False
        if source.mask_slot != NO_MASK:
            mask = self.read(mask_of(source), real_number(0), real_number(0), U1)
            for index in range(parts.count):
                self.hide(part_at(&parts, index)[0], mask, hidden)
        return parts

    cdef View drop_missing(self, Parts* parts) except *:
        """Make each element that is NaN in either part 0. Returns a view that is 0 there, and 1 elsewhere."""
        cdef View either = nan_in_either(self, parts[0]), present = self.pointwise(PRESENT, &either, 1), absent
        if parts.count == 1:
            parts.real = self.pointwise(ZERO_NAN, &either, 1)
        else:
            absent = self.copy(self.pointwise(ABSENT, &either, 1), U1)
            self.hide(parts.real, absent, real_number(0))
            self.hide(parts.imaginary, absent, real_number(0))
        return present

    cdef int write_parts(self, Parts parts, Operand destination) except -1:
        """As `write`, for real or complex data. A destination with a mask is masked where the data is NaN."""
        cdef View either
        if destination.mask_slot != NO_MASK:
            either = nan_in_either(self, parts)
            self.write(self.pointwise(ABSENT, &either, 1), mask_of(destination))
        for index in range(destination.parts):
            self.write(part_at(&parts, index)[0] if index < parts.count else self.constant(real_number(0)),
                       part_of(destination, index))
        return 0


include "descent.pxi"
include "finishing.pxi"
