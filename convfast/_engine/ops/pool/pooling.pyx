"""The plan of a pool: it checks each window, and adds the stages that reduce over it."""

cimport cython
from libc.math cimport INFINITY, NAN, fabs, floor, ldexp, pow, sqrt
from libc.string cimport memset
from libcpp.algorithm cimport rotate

from convfast._engine.compiler.builder cimport Block, Draft, Parts, Recipe, build_program, line_of, part_at, put_number
from convfast._engine.compiler.program cimport (APPLY, AVERAGE, WHOLE_TILE, Action, Cut, Extent, Span, Step, Tile,
                                                apply_box, channels_of, counted_elements)
from convfast._engine.compiler.tiling cimport Demand, Split, Tiling, tiling_for
from convfast._engine.core.factors cimport Side, FactorMaker, advance, maker_of, power_above, terms_per_sum
from convfast._engine.core.geometry cimport (IGNORE, MAX_AXES, WRAP, Geometry, batch_axis, bounded, distinct_taps,
                                             divide_up, drop_overhang, drops_cells, is_batch, overrun, round_up,
                                             span_of, window_outputs, window_record, window_taps)
from convfast._engine.core.layout cimport (NO_MASK, element_type, is_plain, mask_of, moved, pack_strides, read_number,
                                           real_number)
from convfast._engine.runtime.plan cimport miniature
from convfast._native.loop cimport *

import numpy as np

from convfast._engine.core import contract, costs
from convfast._engine.core.validate import as_array, integer, per_axis
from convfast._engine.ops.pool.empty_windows import has_empty_window

cnp.import_array()

include "sliding.pxi"
include "box_spread.pxi"
include "recipes.pxi"

cdef Size LONGEST_MEAN = contract.LONGEST_MEAN, LONGEST_MEAN_AXES = contract.LONGEST_MEAN_AXES
cdef dict OPERATIONS = {"max": MAX, "min": MIN, "mean": SUM, "sum": SUM, "var": VARIANCE, "std": DEVIATION}


cdef int read_sides(window, int count, Size* taps) except -1:
    if type(window) is not int and (type(window) is not tuple or len(window) != count):
        window = tuple(per_axis("window", window, count))
    for index in range(count):
        side = window if type(window) is int else (<tuple>window)[index]
        taps[index] = bounded(side if type(side) is int and side > 0 else integer("window", side, 1))
    return 0


cdef const Factor* read_footprint(Schedule schedule, Geometry geometry, window, Size* taps) except? NULL:
    """NULL if it is a full box."""
    cdef FactorMaker maker = maker_of(schedule.arena, schedule.loops)
    cdef Factor cells = maker.read(window, False)
    if cells.stored and not (cells.traits.is_whole and cells.traits.lowest >= 0 and cells.traits.highest <= 1):
        raise ValueError(f"window of shape {window.shape} is a footprint, so it may hold only booleans, or 0s and 1s")
    if not cells.traits.total:
        raise ValueError(f"window of shape {window.shape} is a footprint with no cell set")
    for index in range(cells.ndim):
        taps[index], cells.sides[index].axis = cells.sides[index].length, geometry.rules[index].axis
    return maker.term(&cells, 1).factors if cells.traits.has_zeros else <Factor*>NULL


cdef bint always_holds_a_cell(const Axis* window, int ndim, const Factor* cells) noexcept:
    """True in the usual cases, and otherwise it takes a search."""
    cdef const Axis* axis
    cdef Size index, tap, end
    if cells == NULL:
        for index in range(ndim):
            axis = window + index
            if axis.border == IGNORE and (axis.before >= span_of(axis) or axis.dilation > axis.size
                                          or (axis.outputs - 1) * axis.stride - axis.before >= axis.size):
                return False
        return True
    index = cells.first
    for side in cells.sides[:cells.ndim]:  # find the tap that is inside for every output
        axis = window + side.axis
        tap = divide_up(axis.before, axis.dilation) if axis.border == IGNORE else 0
        end = axis.before + axis.size + (0 if axis.border == IGNORE else axis.after)
        if tap >= axis.taps or (axis.outputs - 1) * axis.stride + tap * axis.dilation >= end:
            return False
        index += tap * side.step
    return cells.real[index] != 0


cdef as_booleans(const Factor* cells):
    cdef cnp.ndarray result = np.empty([side.length for side in cells.sides[:cells.ndim]], bool)
    cdef Size[MAX_AXES] position
    cdef Size index = cells.first
    memset(position, 0, cells.ndim * sizeof(Size))
    for cell in range(cells.taps):
        (<char*>cnp.PyArray_DATA(result))[cell] = cells.real[index] != 0
        advance(cells.sides, cells.ndim, position, &index)
    return result


cdef int check_mean_reach(const Axis* window, int ndim) except -1:
    for index in range(ndim):
        if window[index].border != IGNORE and window[index].taps > max(LONGEST_MEAN,
                                                                       LONGEST_MEAN_AXES * window[index].size):
            axis = window_record(window, ndim)[index]
            raise ValueError(
                f"window={axis.taps} is too long for a mean with border={axis.border!r} over the {axis.size} elements "
                f"of axis {index}; the limit is {LONGEST_MEAN}, or {LONGEST_MEAN_AXES} times the axis if that is more")
    return 0


cdef class Pooling(Plan):
    """A reduction over windows. Another kind of reduction overrides `add_stages`."""

    def __init__(self, request, geometry, dtype, cnp.dtype work not None, fill, bint takes_footprint):
        """`work` is the type to compute in."""
        super().__init__(geometry, dtype)
        self.request, self.takes_footprint, self.double = request, takes_footprint, request.double
        self.reduction = Reduction(OPERATIONS.get(request.operation, MAX), element_type(work), NULL, read_number(fill),
                                   request.nan == "omit", True, request.operation == "mean", request.ddof,
                                   min(request.min_count, 2**1000), False)

    cdef const Factor* read_window(self, Schedule schedule, stencil, Size* taps) except? NULL:
        """Fill in the taps. Returns the footprint, or NULL for a box."""
        cdef const Factor* cells = NULL
        cdef double count = 1
        if self.takes_footprint:
            stencil = stencil if cnp.PyArray_CheckExact(stencil) else as_array(stencil, "window")
            if cnp.PyArray_NDIM(stencil) != self.geometry.count:
                raise ValueError(f"window has shape {stencil.shape}, but {self.geometry.count} axes are filtered")
            cells = read_footprint(schedule, self.geometry, stencil, taps)
        else:
            read_sides(stencil, self.geometry.count, taps)
        for side in taps[:self.geometry.count]:
            count *= side
        count = count if cells == NULL else cells.traits.total
        if self.reduction.min_count > count:
            raise ValueError(f"min_count={self.request.min_count} is more than the window's {count:.0f} cells")
        return cells

    cdef int check_cells(self, const Axis* window, const Factor* cells, x) except -1:
        """That every window holds a cell."""
        cdef int ndim = self.geometry.ndim
        cdef bint drops = False
        for index in range(ndim):
            drops |= drops_cells(window + index)
        if drops and not always_holds_a_cell(window, ndim, cells) and has_empty_window(
                window_record(window, ndim), [drops_cells(window + index) for index in range(ndim)],
                None if cells == NULL else as_booleans(cells), self.geometry.axes):
            raise ValueError(
                f"with padding={self.request.padding!r}, dilation={self.request.dilation!r} and "
                f"ceil={self.request.ceil}, a window holds no cell of x, of shape {x.shape}, only ignored "
                "padding; use less padding or another border")
        return 0

    cdef int bind(self, Schedule schedule, cnp.ndarray x, stencil, cnp.ndarray out) except -1:
        cdef Axis* window = schedule.new_window(NULL)
        cdef Size[MAX_AXES] taps
        cdef const Factor* cells = self.read_window(schedule, stencil, taps)
        self.geometry.place(<Size*>cnp.PyArray_DIMS(x), taps, window, "window")
        self.check_cells(window, cells, x)
        if counts_repeats(&self.reduction):
            check_mean_reach(window, schedule.ndim)
        if schedule.windows is not None:
            schedule.windows.append(window_record(window, schedule.ndim))
        if schedule.lay_out_result(window, 0, self.dtype, out):
            self.add_stages(schedule, window, cells)
        return 0

    cdef int add_stages(self, Schedule schedule, const Axis* window, const Factor* cells) except -1:
        """From the schedule's source to its destination, over a footprint's cells, or with NULL over a box."""
        cdef Reduction reduction = self.reduction
        cdef Operand source = schedule.source, values = schedule.destination
        reduction.cells = cells
        if self.double:
            # Sums of small integers are exact in float32, and far enough from a tie to round alike.
            if is_float(source.type) or is_float(values.type) or (
                    window_taps(window, schedule.ndim) * ldexp(1, 8 * size_of(source.type)) > 2**23):
                reduction.work = F8
            reduction.slides = source.type != F8
        return add_masked_reduction(schedule, reduction, window, source, values)


include "morphology.pxi"
