cimport numpy as cnp
from libc.stdint cimport uint64_t

from convfast._engine.core.geometry cimport Axis, Geometry, Size
from convfast._engine.core.layout cimport MAX_ARRAYS, Arena, Operand
from convfast._native.jobs cimport Job
from convfast._native.loop cimport Loops

cdef bint miniature  # see `set_miniature`


cdef class Stage:
    cdef Job job(self, tuple arrays)
    cdef int run(self, tuple arrays, workers) except -1


cdef class Schedule:
    cdef Plan plan
    cdef Arena arena
    cdef const Loops* loops
    cdef int ndim, result_ndim, temporaries
    cdef cnp.dtype dtype
    cdef Size* shape
    cdef Size[MAX_ARRAYS] temporary_bytes
    cdef Operand source, destination
    cdef uint64_t coupled_axes
    cdef list stages
    cdef list windows, reasons  # None, unless the schedule is made for its outline

    cdef Axis* new_window(self, const Axis* like) except NULL
    cdef int read_source(self, cnp.ndarray x, cnp.ndarray mask) except -1
    cdef bint lay_out_result(self, const Axis* window, Size stacked, cnp.dtype dtype, cnp.ndarray out) except -1
    cdef int add_temporary(self, Size nbytes) except -1


cdef class Plan:
    cdef readonly cnp.dtype dtype
    cdef readonly Geometry geometry
    cdef const Loops* loops

    cdef int bind(self, Schedule schedule, cnp.ndarray x, stencil, cnp.ndarray out) except -1
    cdef tuple execute(self, cnp.ndarray x, cnp.ndarray mask, stencil, cnp.ndarray out, workers)
    cpdef run(self, cnp.ndarray x, stencil, cnp.ndarray out=*, workers=*)


cpdef int run_job(Job job, workers) except -1
