from convfast._engine.compiler.program cimport Action, Program
from convfast._engine.core.factors cimport Factor
from convfast._engine.core.geometry cimport Axis, Size
from convfast._engine.core.layout cimport Number, Operand
from convfast._engine.runtime.plan cimport Schedule, Stage
from convfast._native.fourier cimport FftTask

cdef bint eager  # see `set_eager`

# How boxes pass between the arrays and a tile.
cdef struct Copying:
    int ndim
    int* order  # the array's axis for each of the loops' axes
    Axis* axes  # in that order
    Operand source, destination
    int parts  # of a tile
    Action read, write, fill, hide, keep, mark, shift
    double[3] outside  # the fill's two parts and a zero, each in the working type


cdef class FftStage(Stage):
    cdef FftTask task
    cdef Copying copying
    cdef Program direct
    cdef object correlate
    cdef double nanoseconds

    cdef int bind(self, Schedule schedule, const Axis* window, const Factor* kernel, Operand source, Number fill,
                  Operand destination, double offset, Program direct) except -1
    cdef str describe(self)


cdef FftStage tiled_fft(Schedule schedule, const Axis* window, const Factor* items, const Operand* source, int work,
                        bint is_complex, bint pads_with_zeros, bint omits)
cdef double least_fft_nanoseconds(Schedule schedule, const Axis* window, int work) noexcept
