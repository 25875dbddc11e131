"""The job that samples a spline, a few rows of a stretch of columns at a time.

A line is the last axis, or the last two if the last holds a few channels. Each row of outputs takes a line of the input
for every combination of the other axes' taps.
"""

cimport cython
cimport numpy as cnp
from libc.math cimport floor
from libc.string cimport memset

from convfast._engine.compiler.builder cimport copying
from convfast._engine.compiler.program cimport Action, Extent, apply_box
from convfast._engine.core.geometry cimport MAX_AXES
from convfast._engine.core.layout cimport Arena, Operand, operand_of
from convfast._engine.runtime.plan cimport miniature, run_job
from convfast._native.jobs cimport Job
from convfast._native.loop cimport F8, TRUNCATE, Loops, Operands, Plane, Terms, Truncation, is_float
from convfast._native.sizes cimport Size, divide_up, even_part, round_up

from convfast._engine.core import costs
from convfast._engine.runtime import targets
from convfast._engine.runtime.plan import warn_of_lost_nan

cnp.import_array()

include "splines.pxi"

cdef Size LINE_TERMS = costs.RESAMPLED_LINE_TERMS, CHANNELS = costs.RESAMPLED_CHANNELS, ROWS = costs.RESAMPLED_ROWS
cdef double TERM_NANOSECONDS = costs.RESAMPLED_TERM_NANOSECONDS
cdef Truncation HALF_AWAY = Truncation(4, 0.5, False, 0, 0, 0)  # adds a half, away from 0, wherever that could matter

cdef enum:
    KEPT_LINES = 16

# One thread's work on a tile.
cdef struct Stretch:
    Size first, columns
    Size low, high  # of the cells that they read
    bint has_fill  # whether any output is the fill itself
    Size* cells  # of the line, for each term of each output
    Terms terms
    double* sums
    double* line  # after a cell that holds the fill
    double[MAX_AXES] outer_weights
    double* picked  # those cells of the lines that were used last, since the next rows use them too
    const char* origins[KEPT_LINES]


@cython.final
@cython.no_gc
cdef class Resampling(Job):
    cdef Arena arena
    cdef Samples[MAX_AXES] axes
    cdef Samples channels
    cdef int lane, taps, channel_taps
    cdef Size rows, tile_rows, tile_columns, pitch
    cdef Operand source, destination
    cdef const char* x
    cdef char* out
    cdef Action read, write
    cdef const Loops* loops
    cdef double fill

    cdef void list_terms(self, Stretch* stretch, double* weights) noexcept nogil:
        """Of one line, for each element of the stretch."""
        cdef const Size* along = self.axes[self.lane].cells + stretch.first * self.taps
        cdef const double* along_weights = self.axes[self.lane].weights + stretch.first * self.taps
        cdef Size channels = self.channels.outputs, term = 0, column, channel, place, own, other
        cdef Size* cells = stretch.cells
        cdef int tap, channel_tap
        stretch.low, stretch.high, stretch.has_fill = self.axes[self.lane].size, 0, False
        for own in along[:stretch.columns * self.taps]:
            if own >= 0:
                stretch.low, stretch.high = min(own, stretch.low), max(own + 1, stretch.high)
        for tap in range(self.taps):
            for channel_tap in range(self.channel_taps):
                place = term * self.pitch
                for column in range(stretch.columns):
                    own = along[column * self.taps + tap]
                    for channel in range(channels):
                        other = self.channels.cells[channel * self.channel_taps + channel_tap]
                        stretch.has_fill |= min(own, other) == NO_CELL
                        cells[place] = -1 if min(own, other) < 0 else (own - stretch.low) * self.channels.size + other
                        weights[place + term * self.pitch] = along_weights[column * self.taps + tap]
                        weights[place + (term + 1) * self.pitch] = self.channels.weights[
                            channel * self.channel_taps + channel_tap]
                        place += 1
                term += 1
                memset(cells + place, 0, (term * self.pitch - place) * sizeof(Size))  # the rest of the last vector
        stretch.terms = Terms(term, self.pitch, weights, self.channel_taps > 1, &stretch.outer_weights[0], self.lane)

    cdef void pick_line(self, Stretch* stretch, const char* source, double* picked) noexcept nogil:
        """A NULL source is the fill."""
        cdef Plane plane = Plane(1, stretch.terms.count * self.pitch, 0, 0, 0, 0)
        cdef Operands operands
        cdef Extent[2] box
        box[0] = Extent(stretch.high - stretch.low, self.source.strides[self.lane], 8 * self.channels.size)
        box[1] = Extent(self.channels.size, self.source.strides[self.lane + self.has_channels()], 8)
        if source == NULL:
            for cell in range(box[0].count * box[1].count):
                stretch.line[cell] = self.fill
        elif box[0].count > 0:
            apply_box(&self.read, source + stretch.low * box[0].source, <char*>stretch.line, box,
                      1 + self.has_channels(), -1)
        operands.taps = stretch.cells
        self.loops.pick(stretch.line, picked, &plane, &operands)

    cdef bint add_lines(self, Stretch* stretch, const Size* position, int axis, const char* source,
                        Size slot) noexcept nogil:
        """From `axis` on. False if the row is the fill itself."""
        cdef Plane plane = Plane(1, stretch.columns * self.channels.outputs, 0, 0, 0, 0)
        cdef double* picked = stretch.picked + slot * stretch.terms.count * self.pitch
        cdef const char* line
        cdef Operands operands
        cdef Size entry, cell
        if axis < self.lane:
            for entry in range(position[axis] * self.taps, (position[axis] + 1) * self.taps):
                cell, stretch.outer_weights[axis] = self.axes[axis].cells[entry], self.axes[axis].weights[entry]
                line = <const char*>NULL if cell < 0 or source == NULL else source + cell * self.source.strides[axis]
                if cell == NO_CELL or not self.add_lines(stretch, position, axis + 1, line,
                                                         (4 * slot + (cell & 3)) % KEPT_LINES):
                    return False
            return True
        if stretch.origins[slot] != source:
            self.pick_line(stretch, source, picked)
            stretch.origins[slot] = source
        operands.values = &stretch.terms
        self.loops.add_terms(picked, stretch.sums, &plane, &operands)
        return True

    cdef inline bint has_channels(self) noexcept nogil:
        return self.axes[self.lane + 1].cells != NULL

    cdef int run_row(self, Stretch* stretch, Size row) noexcept nogil:
        cdef Size[MAX_AXES] position
        cdef Size length = stretch.columns * self.channels.outputs, i
        cdef const Size* strides = self.destination.strides
        cdef char* target = self.out + stretch.first * strides[self.lane]
        cdef double* sums = stretch.sums
        cdef Plane plane = Plane(1, length, 0, 0, 0, 0)
        cdef Operands operands
        cdef Extent[2] box
        cdef int axis
        for axis in range(self.lane - 1, -1, -1):
            position[axis], row = row % self.axes[axis].outputs, row // self.axes[axis].outputs
            target += position[axis] * strides[axis]
        memset(sums, 0, 8 * self.pitch)
        cdef bint is_fill = not self.add_lines(stretch, position, 0, self.x, 0)
        for i in range(length if is_fill or stretch.has_fill else 0):
            sums[i] = self.fill if is_fill or self.is_fill(stretch, i) else sums[i]
        memset(&operands, 0, sizeof(operands))
        if not is_float(self.destination.type):
            operands.operation, operands.truncation = TRUNCATE, &HALF_AWAY
            self.loops.pointwise[F8](sums, sums, &plane, &operands)
        box[0] = Extent(stretch.columns, 8 * self.channels.outputs, strides[self.lane])
        box[1] = Extent(self.channels.outputs, 8, strides[self.lane + self.has_channels()])
        return apply_box(&self.write, <const char*>sums, target, box, 1 + self.has_channels(), -1)

    cdef inline bint is_fill(self, const Stretch* stretch, Size element) noexcept nogil:
        cdef Size column = stretch.first + element // self.channels.outputs, channel = element % self.channels.outputs
        return stretch.cells[element] < 0 and NO_CELL == min(self.axes[self.lane].cells[column * self.taps],
                                                             self.channels.cells[channel * self.channel_taps])

    cdef int run_tile(self, Size tile, char* scratch) noexcept nogil:
        cdef Size across = divide_up(self.axes[self.lane].outputs, self.tile_columns), row
        cdef Size entries = self.taps * self.channel_taps * self.pitch, top = tile // across * self.tile_rows
        cdef double* weights = <double*>scratch + entries
        cdef Stretch stretch
        cdef int flags = 0
        stretch.first = tile % across * self.tile_columns
        stretch.columns = min(self.tile_columns, self.axes[self.lane].outputs - stretch.first)
        stretch.cells, stretch.picked = <Size*>scratch, weights + 2 * entries
        stretch.sums = stretch.picked + KEPT_LINES * entries
        for row in range(KEPT_LINES):
            stretch.origins[row] = scratch  # which is no line's
        stretch.line = stretch.sums + self.pitch + 8
        (stretch.line - 1)[0] = self.fill
        self.list_terms(&stretch, weights)
        for row in range(top, min(top + self.tile_rows, self.rows)):
            flags |= self.run_row(&stretch, row)
        return flags

    cdef int cut(self) except -1:
        cdef Size terms = self.taps * self.channel_taps, columns = self.axes[self.lane].outputs
        cdef double lines = <double>self.taps ** self.lane
        self.rows = 1
        for axis in self.axes[:self.lane]:
            self.rows *= axis.outputs
        self.tile_columns = even_part(columns, 5 if miniature else max(LINE_TERMS // terms // self.channels.outputs, 1))
        self.tile_rows = even_part(self.rows, 2 if miniature else max(<Size>(ROWS / lines), 1))
        self.pitch = round_up(self.tile_columns * self.channels.outputs, 8)
        self.tiles = divide_up(columns, self.tile_columns) * divide_up(self.rows, self.tile_rows)
        self.nanoseconds = TERM_NANOSECONDS * self.rows * columns * self.channels.outputs * lines * terms
        self.scratch_bytes = 8 * (((3 + KEPT_LINES) * terms + 1) * self.pitch + 9
                                  + self.axes[self.lane].size * self.channels.size)
        return 0


def resample(cnp.ndarray x not None, cnp.ndarray out not None, shifts, scales, bint on_grid, Size margin, int order,
             mode, double fill):
    """Fill `out` from a spline of order 0 to 3 with the coefficients x. Both are real, apart and not empty."""
    cdef Resampling job = Resampling.__new__(Resampling)
    cdef const Loops* loops = <const Loops*><size_t>targets.compiled().TABLE
    cdef int ndim = cnp.PyArray_NDIM(x), taps = order + 1
    cdef Samples* samples
    job.arena, job.taps, job.fill, job.loops = Arena.__new__(Arena), taps, fill, loops
    for axis in range(ndim):
        samples = job.axes + axis
        samples.size, samples.outputs = cnp.PyArray_DIM(x, axis), cnp.PyArray_DIM(out, axis)
        samples.cells = <Size*>job.arena.take(samples.outputs * taps * sizeof(Size))
        samples.weights = <double*>job.arena.take(samples.outputs * taps * 8)
        sample_axis(samples, shifts[axis], scales[axis], on_grid, margin, order, MODES[mode])
    job.lane = ndim - 1 - (ndim > 1 and max(samples.size, samples.outputs) <= CHANNELS)
    if job.has_channels():
        job.channels, job.channel_taps = samples[0], taps
    else:
        job.channels, job.channel_taps = Samples(1, 1, <Size*>job.arena.take(8), <double*>job.arena.take(8)), 1
        job.channels.cells[0], job.channels.weights[0] = 0, 1
    job.source = operand_of(0, x.descr, <Size*>cnp.PyArray_STRIDES(x))
    job.destination = operand_of(0, out.descr, <Size*>cnp.PyArray_STRIDES(out))
    job.x, job.out = <char*>cnp.PyArray_DATA(x), <char*>cnp.PyArray_DATA(out)
    job.read = copying(loops, job.source.type, job.source.swapped, F8, False)
    job.write = copying(loops, F8, False, job.destination.type, job.destination.swapped)
    job.cut()
    if run_job(job, None):
        warn_of_lost_nan(out)
