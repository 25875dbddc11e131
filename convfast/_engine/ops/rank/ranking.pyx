"""The plan of a median, or of another rank of each window.

It takes the method that the model of time favours, and makes a program of one step around that method's loops, which
are in `_native/rank`. They skip ignored cells by themselves, so the default border needs no staging.
"""

cimport cython
from libc.math cimport INFINITY, NAN, log2, sqrt
from libc.stdint cimport uint8_t, uint32_t
from libc.string cimport memset
from libcpp.algorithm cimport lower_bound
from libcpp.map cimport map
from libcpp.vector cimport vector

from convfast._engine.compiler.builder cimport Builder, Draft, Parts, Recipe, build_program
from convfast._engine.compiler.program cimport (SCRATCH, WHOLE_TILE, Cut, Span, Step, Tile, View, channels_of,
                                                counted_elements, extent_of)
from convfast._engine.compiler.tiling cimport Demand, Tiling, tiling_for
from convfast._engine.core.factors cimport Factor, Side, advance
from convfast._engine.core.geometry cimport (IGNORE, MAX_AXES, Axis, Size, distinct_taps, divide_up,
                                             drop_overhang, drops_cells, overrun, round_up, window_outputs, window_taps)
from convfast._engine.core.layout cimport NO_MASK, Arena, Number, Operand, is_plain, mask_of, real_number
from convfast._engine.ops.pool.pooling cimport Pooling, Reduction, where_enough, add_mask_stage
from convfast._engine.runtime.cache cimport keep, recall
from convfast._engine.runtime.plan cimport Schedule, miniature
from convfast._native.loop cimport I8, U8, Loop, is_float, size_of
from convfast._native.selection cimport *

from convfast._engine.core import contract, costs
from convfast._engine.runtime import targets

include "cells.pxi"
include "networks.pxi"
include "selector.pxi"
include "tiles.pxi"

cdef double CYCLE_NANOSECONDS = costs.CYCLE_NANOSECONDS
cdef Size LARGEST_RANK_WINDOW = contract.LARGEST_RANK_WINDOW

# A method, with the window as it sees it.
cdef struct Candidate:
    Choice choice
    Orientation orientation
    const uint8_t* footprint  # by row, layer and column; NULL for a box
    double nanoseconds  # for each output


cdef int longest_axis(Tiling tiling, int end, int other) noexcept:
    """Of those before `end`, but for the `other`. It is the innermost of equals, or -1."""
    cdef int longest = -1
    for index in range(min(end, tiling.lane_axis + 1)):
        if index != other and (longest < 0 or tiling.axes[index].taps >= tiling.axes[longest].taps):
            longest = index
    return longest


cdef Grid grid_of(Tiling tiling, Orientation orientation) noexcept:
    cdef int row = orientation.row_axis, column = orientation.column_axis
    cdef Size height = 1 if row < 0 else tiling.axes[row].taps, width = tiling.axes[column].taps
    return Grid(<Size>window_taps(tiling.axes, tiling.ndim) // (height * width), height, width,
                1 if row < 0 else tiling.cuts[row].stride, tiling.cuts[column].stride,
                width + tiling.cuts[column].stride + 1)


cdef const uint8_t* oriented(Tiling tiling, const Factor* cells, Orientation orientation) except NULL:
    cdef uint8_t* footprint = <uint8_t*>tiling.schedule.arena.take(cells.taps)
    cdef Side[MAX_AXES] sides
    cdef Size[MAX_AXES] position
    cdef Size index = cells.first
    cdef int count = 0, role, axis
    for role in range(3):
        for axis in range(tiling.ndim):
            for side in cells.sides[:cells.ndim]:
                if tiling.cuts[axis].array_axis == side.axis and role == (
                        0 if axis == orientation.row_axis else 2 if axis == orientation.column_axis else 1):
                    sides[count], position[count], count = side, 0, count + 1
    for cell in range(cells.taps):
        footprint[cell] = cells.real[index] != 0
        advance(sides, count, position, &index)
    return footprint


cdef Candidate candidate_for(Tiling tiling, const Factor* cells, Choice choice, Method method) except *:
    """Sorting slides along the window's longest side. The others have the lanes along their rows."""
    cdef int column = longest_axis(tiling, tiling.ndim, -1) if method == BY_SORTING else tiling.lane_axis
    cdef Orientation orientation = Orientation(longest_axis(tiling, tiling.ndim, column), column)
    cdef const uint8_t* footprint = <const uint8_t*>NULL if cells == NULL else oriented(tiling, cells, orientation)
    cdef double nanoseconds, outputs = INFINITY if miniature else window_outputs(tiling.axes, tiling.ndim)
    choice.grid = grid_of(tiling, orientation)
    cdef Bounds window = bounds_of(choice.grid, footprint)
    if method == BY_NETWORK:
        nanoseconds = try_network(&choice, window, outputs)
    else:
        nanoseconds = try_sorting(&choice, window) if method == BY_SORTING else try_histogram(&choice, window)
    return Candidate(choice, orientation, footprint, nanoseconds)


cdef void fit(Candidate* candidate, Tiling tiling) noexcept:
    """Make the tiles a whole number of a network's blocks tall, and its blocks no taller than the tiles."""
    cdef Choice* choice = &candidate.choice
    cdef int row = candidate.orientation.row_axis, column = candidate.orientation.column_axis
    cdef Size lanes = choice.slot_bytes // choice.itemsize, rows
    cdef Cut* cut = tiling.cuts + max(row, 0)
    choice.grid = grid_of(tiling, candidate.orientation)
    if choice.method != BY_NETWORK:
        return
    # Turning a side pays where it would leave most of a slot's lanes with nothing to do.
    choice.has_edges = (choice.grid.row_stride == choice.grid.column_stride == 1 and drops_cells(tiling.axes + column)
                        and choice.grid.width > 1 and (lanes >= 8 * choice.grid.width or choice.grid.width <= 5)
                        and is_own_transpose(choice.grid, candidate.footprint))
    if row >= 0 and cut.segments == 1 and not miniature:
        rows = max(cut.tile, choice.has_edges * lanes // 2 * cut.dilation)
        rows = min(round_up(rows, choice.block_rows * cut.dilation), tiling.axes[row].outputs)
        cut.tile, cut.extent = rows, cut.extent + (rows - cut.tile) * cut.stride
    choice.block_rows = min(choice.block_rows, 1 if row < 0 else divide_up(cut.tile, cut.dilation))
    choice.block_columns = max(choice.block_columns, round_up(tiling.cuts[column].dilation * tiling.channels, lanes))
    choice.grid.column_stride = 1


cdef bint needs_staging(Tiling tiling) noexcept:
    """Whether any tile has gaps to close up, or a border whose cells count."""
    for index in range(tiling.ndim):
        axis, cut = tiling.axes[index], tiling.cuts[index]
        if max(cut.segments, cut.spacing) > 1 or (
                axis.border != IGNORE and (axis.before or min(axis.after, overrun(&axis)))):
            return True
    return False


@cython.final
@cython.no_gc
cdef class RankRecipe(Recipe):
    """One step, with staging before it and storing after it only where they are needed."""

    cdef const Selectors* selectors
    cdef Selecting selecting
    cdef Operand source, destination
    cdef Reduction reduction

    cdef int read(self, Builder builder, View* views) except -1:
        """The cells, and then perhaps a mask of those that do not count. Returns how many views that is."""
        cdef Tiling tiling = builder.tiling
        cdef Number zero = real_number(0), one = real_number(1)
        cdef Operand source = self.source
        cdef bint hides_border = False
        for index in range(builder.ndim):
            hides_border |= tiling.cuts[index].segments > 1 and drops_cells(tiling.axes + index)
        builder.in_place |= is_plain(&source) and not needs_staging(tiling)
        if not is_float(builder.type):
            source.mask_slot = NO_MASK
        views[0] = builder.read_parts(source, self.reduction.fill, zero, real_number(NAN), builder.type).real
        if source.mask_slot != self.source.mask_slot:
            views[1] = builder.read(mask_of(self.source), zero, one, I8 if builder.type == U8 else builder.type)
        elif hides_border:
            views[1] = builder.staged(builder.constant(zero), zero, one, builder.type)
        else:
            return 1
        return 2

    cdef int emit(self, Builder builder) except -1:
        cdef Selecting selecting = self.selecting
        cdef const Cut* cuts = builder.tiling.cuts
        cdef Span* spans = builder.spans_like(NULL)
        cdef int lane = builder.lane_axis, row = selecting.orientation.row_axis
        cdef View[2] views
        cdef bint in_place = builder.in_place
        cdef int count = self.read(builder, views)
        cdef Region largest
        for axis in range(builder.ndim):
            spans[axis] = Span(1, 1, 0)
        largest.rows, largest.columns = 1 if row < 0 else cuts[row].tile, cuts[selecting.orientation.column_axis].tile
        largest.lag = 1
        if selecting.selection.method == BY_NETWORK:
            spans[lane].scale = cuts[lane].stride
            largest.columns = extent_of(spans + lane, largest.columns) * builder.tiling.channels
            largest.lag = cuts[lane].dilation * builder.tiling.channels
        selecting.layer_bytes = round_up(selecting.selection.layers * sizeof(Size), 64)
        builder.workspace_bytes = selecting.layer_bytes + self.selectors.workspace_bytes(
            selecting.selection, &largest, size_of(builder.type))
        cdef View target = builder.block(spans, builder.type)
        cdef Draft* draft = builder.draft_on_taps(<Loop>select_tile, views, count, target)
        draft.step.kind = WHOLE_TILE
        draft.step.action.operands.values = builder.arena.copy(&selecting, sizeof(Selecting))
        builder.in_place = in_place  # a count cannot skip ignored cells by itself
        target = where_enough(builder, &self.reduction, self.source, builder.sampled(target, lane))
        return builder.write_parts(Parts(1, target, target), self.destination)


@cython.final
cdef class Ranking(Pooling):
    """A quantile of each window. If it `picks`, that is the nearest cell, and never lies between two."""

    cdef const Selectors* selectors
    cdef double quantile
    cdef Rule rule

    def __init__(self, double quantile, bint picks, *arguments):
        """The other arguments are a pool's."""
        super().__init__(*arguments)
        self.selectors = <const Selectors*><size_t>targets.compiled("rank").TABLE
        self.quantile, self.rule = quantile, NEAREST if picks else MEDIAN if quantile == 0.5 else LINEAR

    cdef int add_stages(self, Schedule schedule, const Axis* given, const Factor* cells) except -1:
        cdef const Selectors* selectors = self.selectors
        cdef Axis* window = schedule.new_window(given)
        cdef Operand source = schedule.source, destination = schedule.destination
        cdef int work = self.reduction.work
        cdef bint is_dense = True
        cdef Choice choice
        memset(&choice, 0, sizeof(Choice))
        for index in range(schedule.ndim):
            if cells == NULL:
                drop_overhang(window + index)
            if cells == NULL and window[index].border == IGNORE:
                distinct_taps(window + index)
            choice.misses_cells |= drops_cells(window + index)
            is_dense &= window[index].stride == window[index].dilation == 1
        if window_taps(window, schedule.ndim) > LARGEST_RANK_WINDOW:
            sides = tuple([given[axis].taps for axis in self.geometry.axes])
            raise ValueError(f"a window of shape {sides} is too large for a median or a quantile, which takes at most "
                             f"{LARGEST_RANK_WINDOW} cells")
        choice.rule, choice.quantile, choice.omits_nan = self.rule, self.quantile, self.reduction.omit
        choice.misses_cells |= is_float(work) or source.mask_slot != NO_MASK
        choice.slot_bytes, choice.itemsize = selectors.slot_bytes, size_of(work)
        if not is_float(work) and source.mask_slot != NO_MASK:
            add_mask_stage(schedule, given, cells, self.reduction.omit, source, destination)
            destination.mask_slot = NO_MASK

        # The first tiling gives the order of the axes, on which the method's cost depends.
        cdef Demand demand = Demand(size_of(work), 2, 1, 0.5, 0.5, -1, 0, True, False)
        cdef Tiling tiling = tiling_for(schedule, window, &source, &destination, demand)
        cdef Candidate best = candidate_for(tiling, cells, choice, BY_SORTING), other
        other = candidate_for(tiling, cells, choice, BY_NETWORK)
        best = other if other.nanoseconds < best.nanoseconds else best
        if is_dense and source.mask_slot == NO_MASK:
            other = candidate_for(tiling, cells, choice, BY_HISTOGRAM)
            best = other if other.nanoseconds < best.nanoseconds else best
        demand.cycles = best.nanoseconds * tiling.lanes / CYCLE_NANOSECONDS
        tiling = tiling_for(schedule, window, &source, &destination, demand)
        fit(&best, tiling)

        cdef Selector selector = selector_for(best.choice, best.footprint)
        cdef RankRecipe recipe = RankRecipe.__new__(RankRecipe)
        schedule.arena.hold(selector.arena)
        recipe.selectors, recipe.source, recipe.destination = selectors, source, destination
        recipe.reduction = self.reduction
        recipe.reduction.cells = cells
        recipe.selecting = Selecting(selector.selection, selectors.select[work], best.orientation, 0)
        schedule.stages.append(build_program(recipe, tiling, work, is_plain(&source) and needs_staging(tiling)))
        return 0
