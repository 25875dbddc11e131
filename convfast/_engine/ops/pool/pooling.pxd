cimport numpy as cnp
from libc.stdint cimport uint64_t
from libcpp.vector cimport vector

from convfast._engine.compiler.builder cimport Builder
from convfast._engine.compiler.program cimport View
from convfast._engine.core.factors cimport Factor
from convfast._engine.core.geometry cimport Axis, Size
from convfast._engine.core.layout cimport Number, Operand
from convfast._engine.runtime.plan cimport Plan, Schedule
from convfast._native.loop cimport Division

ctypedef vector[View] Taps

# What makes a sum a mean.
cdef struct MeanDivisor:
    double divisor
    bint is_counted  # it is also multiplied by the number of cells that count in each window
    bint by_reciprocal
    Division to_bytes  # unless its `high` is 0, the mean of bytes is found in 16-bit lanes

# What a pool computes, apart from where its windows lie.
cdef struct Reduction:
    int operation  # MAX, MIN, SUM, VARIANCE or DEVIATION
    int work
    const Factor* cells  # a footprint, or NULL for a box
    Number fill
    bint omit
    bint slides  # whether long sums may be, which associates their terms differently from output to output
    bint averages  # whether a SUM becomes a mean
    double ddof
    double min_count  # fewer valid cells give NaN; above 1, the work is in floats
    bint gives_bytes


cdef class Reducer:
    cdef Builder builder
    cdef View source
    cdef int operation, type
    cdef double scale
    cdef bint slides
    cdef Size most_terms, plane_bytes
    cdef Size free_taps  # so many cost less, in this small a job, than a step that would share their work

    cdef View combine(self, Taps& taps) except *
    cdef View box(self, uint64_t axes, const MeanDivisor* divisor) except *
    cdef View footprint(self, const Factor* cells, const MeanDivisor* divisor) except *


cdef class Pooling(Plan):
    cdef object request
    cdef Reduction reduction
    cdef bint takes_footprint, double

    cdef const Factor* read_window(self, Schedule schedule, stencil, Size* taps) except? NULL
    cdef int check_cells(self, const Axis* window, const Factor* cells, x) except -1
    cdef int add_stages(self, Schedule schedule, const Axis* window, const Factor* cells) except -1


cdef int add_mask_stage(Schedule schedule, const Axis* window, const Factor* cells, bint omit, Operand source,
                        Operand destination) except -1
cdef View where_enough(Builder builder, const Reduction* reduction, Operand source, View result) except *
cdef Division byte_division(Size count, bint ties_up) noexcept
cdef Reducer reducer_of(Builder builder, int operation, View source, double scale, int element)
