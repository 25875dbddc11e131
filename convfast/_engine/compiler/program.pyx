"""Programs, and the job that runs one on every tile of a result.

A program is a short list of steps, each of which applies one loop to a box of elements. The first steps stage the
tile's input, with its halo and borders, into scratch; the last ones write the result.
"""

cimport cython
cimport numpy as cnp

from convfast._engine.core.geometry cimport (CONSTANT, IGNORE, MAX_AXES, REFLECT, SYMMETRIC, WRAP, counted_end,
                                             divide_up, span_of)
from convfast._engine.core.layout cimport MAX_ARRAYS
from convfast._native.jobs cimport Job
from convfast._native.loop cimport LINE_ROWS, Plane

cnp.import_array()

include "boxes.pxi"
include "borders.pxi"
include "descending.pxi"
include "steps.pxi"


cdef int run_parts(Program program, Tile* tile, int index, bint in_place, char** arrays, char* scratch) noexcept nogil:
    """Run a tile, splitting off, axis by axis from `index`, the outputs that must be staged."""
    cdef Size[4] edges
    cdef int turn, part, flags = 0
    if not in_place:
        return run_steps(tile, program.staged, program.staged_count, &program.staged.source, arrays, scratch)
    if index > program.lane_axis:
        return run_steps(tile, program.in_place, program.in_place_count, &program.staged.source, arrays, scratch)
    edges[0], edges[3] = tile.first[index], tile.first[index] + tile.count[index]
    edges[1] = min(max(edges[0], tile.cuts[index].inner_first), edges[3])
    edges[2] = max(min(edges[3], tile.cuts[index].inner_end), edges[1])
    for turn in range(3):
        part = (turn + 1) % 3  # the middle first: it streams in the rows that the margins only peck at
        tile.first[index], tile.count[index] = edges[part], edges[part + 1] - edges[part]
        if tile.count[index]:
            flags |= run_parts(program, tile, index + 1, part == 1, arrays, scratch)
    tile.first[index], tile.count[index] = edges[0], edges[3] - edges[0]
    return flags


cdef inline void open_tile(Program program, Tile* tile) noexcept nogil:
    tile.axes, tile.cuts, tile.ndim, tile.lane_axis = program.axes, program.cuts, program.ndim, program.lane_axis
    tile.ahead = 0


cdef int run_tiles(Program program, Tile* tile, int index, const Size* first, const Size* count, char** arrays,
                   char* scratch) noexcept nogil:
    """Cut a box into tiles, axis by axis from `index`."""
    cdef Size done = 0
    cdef int flags = 0
    if index == tile.ndim:
        return run_parts(program, tile, 0, program.in_place_count, arrays, scratch)
    cdef const Cut* cut = tile.cuts + index
    while done < count[cut.array_axis]:
        tile.first[index] = first[cut.array_axis] + done
        tile.count[index] = min(cut.tile, count[cut.array_axis] - done)
        flags |= run_tiles(program, tile, index + 1, first, count, arrays, scratch)
        done += cut.tile
    return flags


@cython.final
cdef class Program(Stage):
    """Steps over a grid of tiles.

    The `staged` steps work for any outputs. Those `in_place`, if there are any, serve the inner outputs of every axis
    straight from the input. If it `streams`, each tile prefetches the next.
    """

    cdef Job job(self, tuple arrays):
        cdef ProgramJob job = ProgramJob.__new__(ProgramJob)
        job.program, job.owners, job.tiles = self, arrays, 1
        job.scratch_bytes, job.nanoseconds = self.scratch_bytes, self.nanoseconds
        for axis in range(self.ndim):
            if self.cuts[axis].tile < self.axes[axis].outputs:
                job.tiles *= divide_up(self.axes[axis].outputs, self.cuts[axis].tile)
        for slot in range(len(arrays)):
            job.arrays[slot] = <char*>(NULL if arrays[slot] is None else cnp.PyArray_DATA(arrays[slot]))
        return job

    cdef int run_box(self, const Size* first, const Size* count, char** arrays, char* scratch) noexcept nogil:
        """Compute one box of the outputs, given by the array's axes. The program's batch axes must not be joined."""
        cdef Tile tile
        open_tile(self, &tile)
        return run_tiles(self, &tile, 0, first, count, arrays, scratch)


@cython.final
@cython.no_gc
cdef class ProgramJob(Job):
    """One run of a program."""

    cdef Program program
    cdef tuple owners
    cdef char* arrays[MAX_ARRAYS]

    cdef int run_tile(self, Size number, char* scratch) noexcept nogil:
        cdef Tile tile
        cdef Size across
        cdef int axis
        open_tile(self.program, &tile)
        for axis in range(tile.ndim - 1, -1, -1):
            across = divide_up(tile.axes[axis].outputs, tile.cuts[axis].tile) if number else 1
            tile.first[axis] = number % across * tile.cuts[axis].tile
            tile.count[axis] = min(tile.cuts[axis].tile, tile.axes[axis].outputs - tile.first[axis])
            number //= across
        if self.program.streams:
            tile.ahead = next_input(&tile, &self.program.staged.source)
        return run_parts(self.program, &tile, 0, self.program.in_place_count, self.arrays, scratch)
