from libc.stdint cimport uint64_t

from convfast._engine.compiler.program cimport Cut
from convfast._engine.core.geometry cimport Axis, Size
from convfast._engine.core.layout cimport Operand
from convfast._engine.runtime.plan cimport Schedule

# What a recipe asks of its tiles.
cdef struct Demand:
    int itemsize
    int blocks  # copies of a tile's input that it needs
    double cycles  # for each vector of outputs
    double halo_share  # of those cycles that are spent on the halo too, as staging and early passes are
    double first_halo_share  # and on that of the outermost axis, which the first pass finishes
    int untiled_axis  # that each tile spans, which lets a pass along it overwrite its own input; or -1
    uint64_t item_axes  # a bit for each axis along which a tile has one output
    bint joins  # whether neighbouring batch axes may become one
    bint descends  # whether the first pass could read the input itself, if that lies in rows

# A stage cut in two: first the `inner` window into `middle`, then from there the `outer` one, which has only one axis.
cdef struct Split:
    Axis* inner
    Axis* outer
    Operand middle
    int untiled_axis  # that axis if the second half overwrites its own input, or else -1
    # Where the middle would be too large, the halves take turns on one piece of the result at a time.
    Size pieces
    Size* sides  # of the middle


cdef class Tiling:
    cdef Schedule schedule
    cdef Demand demand
    cdef Axis* axes
    cdef Cut* cuts
    cdef int ndim, lane_axis
    cdef Size lanes, channels
    cdef double output_nanoseconds, serial_nanoseconds, most_bytes
    cdef double nanoseconds, footprint
    cdef bint is_mostly_halo

    cdef int loop_axis(self, int array_axis) noexcept
    cdef int longest_outer_axis(self) noexcept
    cdef bint split(self, const Axis* window, int axis, Operand destination, int middle_type, int parts, bint apart,
                    Split* halves, bint in_pieces=*) except -1
    cdef Split piece(self, Split whole, Size number, Operand* source, Operand* destination) except *


cdef Tiling tiling_for(Schedule schedule, const Axis* window, const Operand* source, const Operand* destination,
                       Demand demand)
