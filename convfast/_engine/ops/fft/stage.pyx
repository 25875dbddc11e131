"""The stage that correlates by overlap-save."""

cimport cython
cimport numpy as cnp
from libc.math cimport INFINITY, NAN, ceil, ilogb
from libc.string cimport memset

from convfast._engine.compiler.builder cimport copying, put_number
from convfast._engine.compiler.program cimport Extent, apply_box, copy_padded
from convfast._engine.core.geometry cimport *
from convfast._engine.core.layout cimport MAX_ARRAYS, NO_MASK, real_number
from convfast._engine.runtime.plan cimport miniature, run_job
from convfast._native.fourier cimport *
from convfast._native.loop cimport F4, F8, Operands, Plane, size_of

from convfast._engine.core import costs
from convfast._engine.runtime import targets, threads

cnp.import_array()

include "tiling.pxi"
include "copying.pxi"

cdef double LONGEST_LONE_TILE = costs.FFT_LONE_TILE_NANOSECONDS
cdef double SHORTEST_SHARED_TILE = costs.FFT_SHARED_TILE_NANOSECONDS


def set_eager(bint on):
    """For tests: take direct sums to be so slow that any kernel goes by FFT."""
    global eager
    eager = on


cdef double least_fft_nanoseconds(Schedule schedule, const Axis* window, int work) noexcept:
    """Less than any tiling takes, for ruling the FFT out at once."""
    return SETUP_NANOSECONDS + window_outputs(window, schedule.ndim) * size_of(work) * BYTE_NANOSECONDS


cdef FftStage tiled_fft(Schedule schedule, const Axis* window, const Factor* items, const Operand* source, int work,
                        bint is_complex, bint pads_with_zeros, bint omits):
    """A stage with its tiles and its time, not yet bound; or None if no axis, or too many, are filtered.

    Of `items`, only the sides along which the kernel changes are read.
    """
    cdef FftStage stage = FftStage.__new__(FftStage)
    cdef FftTiling* tiling = &stage.task.tiling
    cdef Size[MAX_AXES] item_steps
    cdef Size[MOST_TILE_AXES] covering
    memset(item_steps, 0, schedule.ndim * sizeof(Size))
    for side in items.sides[items.ndim:items.ndim + items.item_ndim]:
        item_steps[side.axis] = side.step
    tiling.is_complex, tiling.is_double = is_complex, work == F8
    if not order_axes(tiling, window, schedule.ndim, source.strides, item_steps):
        return None
    for axis in range(tiling.rank):
        # What wraps around the first axis of a real tile changes sign, which matters to a count of valid cells.
        may_wrap = pads_with_zeros and not (omits and axis == 0)
        covering[axis] = covering_length(window + tiling.axes[axis].index, may_wrap)
    stage.nanoseconds = SETUP_NANOSECONDS + choose_tiles(tiling, covering, schedule.loops.vector_bytes)
    return stage


@cython.final
@cython.no_gc
cdef class FftStage(Stage):
    """Overlap-save, with a program of direct sums for the outputs that a transform cannot give."""

    cdef int bind(self, Schedule schedule, const Axis* window, const Factor* kernel, Operand source, Number fill,
                  Operand destination, double offset, Program direct) except -1:
        """All but the task's promise, and what goes with that."""
        cdef FftTask* task = &self.task
        cdef Copying* own = &self.copying
        cdef int work = F8 if task.tiling.is_double else F4, ndim = schedule.ndim
        cdef FftAxis* each
        own.ndim, own.source, own.destination, own.parts = ndim, source, destination, 1 + task.tiling.is_complex
        own.order, own.axes = <int*>schedule.arena.take(ndim * sizeof(int)), schedule.new_window(NULL)
        for axis in range(ndim):  # the tile's axes go last
            each = &task.tiling.axes[(axis + task.tiling.rank) % ndim]
            own.order[axis], own.axes[axis] = each.index, window[each.index]
            each.source_stride, each.result_stride = source.strides[each.index], destination.strides[each.index]
            task.source -= window[each.index].before * each.source_stride
            for side in kernel.sides[:kernel.ndim]:
                if side.axis == each.index and side.length > 1:
                    each.kernel_stride = 8 * side.step
        own.read = copying(schedule.loops, source.type, source.swapped, work, False)
        own.write = copying(schedule.loops, work, False, destination.type, destination.swapped)
        own.fill = copying(schedule.loops, work, False, work, False)
        own.hide, own.keep = touching_up(HIDE, work, 0), touching_up(KEEP, work, 0)
        own.mark, own.shift = touching_up(MARK, work, 0), touching_up(SHIFT, work, offset)
        put_number(<char*>&own.outside[0], work, fill)
        put_number(<char*>&own.outside[1], work, real_number(fill.imaginary))

        task.real_weights, task.weight_scale = <const char*>(kernel.real + kernel.first), kernel.scale
        if kernel.imaginary != NULL:
            task.imaginary_weights = <const char*>(kernel.imaginary + kernel.first)
        task.read, task.write, task.sum_directly, task.run_job = read_box, write_box, sum_box, run_on_threads
        task.box_scratch_bytes, self.direct = direct.scratch_bytes, direct
        task.direct_nanoseconds = 1e4 if eager else direct.nanoseconds / window_outputs(window, ndim)
        self.correlate = targets.compiled("fft").correlate
        schedule.arena.nbytes += sizeof(FftTask)
        return 0

    cdef str describe(self):
        cdef FftTiling* tiling = &self.task.tiling
        shape = "×".join([str(tiling.axes[axis].length) for axis in range(tiling.rank)])
        return f"fft: overlap-save on {tiling.tiles} tile{'s' * (tiling.tiles > 1)} of {shape}"

    cdef int run(self, tuple arrays, workers) except -1:
        cdef FftTask task = self.task
        cdef Context context
        cdef double each = task.tiling.tile_nanoseconds
        context.copying, context.direct, context.workers = &self.copying, <void*>self.direct, <void*>workers
        for slot in range(len(arrays)):
            context.arrays[slot] = <char*>NULL if arrays[slot] is None else <char*>cnp.PyArray_DATA(arrays[slot])
        task.context = &context
        task.source += <size_t>context.arrays[self.copying.source.slot] + self.copying.source.offset
        task.result = <size_t>context.arrays[self.copying.destination.slot] + self.copying.destination.offset
        if each > LONGEST_LONE_TILE or miniature:
            task.shares_tiles = task.tiling.tiles % 2 or not miniature
        elif each > SHORTEST_SHARED_TILE:
            task.shares_tiles = leaves_threads_idle(task.tiling.tiles, threads.allowance(workers))
        return self.correlate(<size_t>&task)


cdef inline bint leaves_threads_idle(Size tiles, Size workers) noexcept:
    """If each took whole tiles, and made the kernel's spectrum for itself."""
    return workers > 1 and (divide_up(tiles, workers) + KERNEL_SHARE) * workers > 1.25 * (tiles + KERNEL_SHARE)
