from cpython.pythread cimport PyThread_type_lock
from libcpp.atomic cimport atomic

cdef enum:
    MAX_STRIPES = 16


cdef class Scratch:
    cdef void* memory
    cdef char* start  # aligned to 64; its first byte is 0 when it is borrowed
    cdef Py_ssize_t size


cdef Scratch borrow_scratch(Py_ssize_t size)
cdef void return_scratch(Scratch scratch)


cdef class Job:
    # A subclass sets these three, and overrides the two methods.
    cdef readonly Py_ssize_t tiles
    cdef readonly double nanoseconds  # rough time for all the tiles on one thread
    cdef Py_ssize_t scratch_bytes  # each thread gets this much, aligned to 64

    cdef int run_tile(self, Py_ssize_t tile, char* scratch) noexcept nogil
    cdef void release(self) noexcept

    cdef readonly bint cancelled
    cdef Py_ssize_t batch, stripes
    cdef int core  # that the caller was on
    cdef atomic[Py_ssize_t] claimed[MAX_STRIPES]
    cdef atomic[int] joined, working, closed, woken, flags
    cdef PyThread_type_lock idle

    cpdef int run(self, int helpers=*, post=*) except -1
    cdef bint work(self, Py_ssize_t stripe, char* scratch, double seconds) noexcept nogil
    cdef bint wait(self, double seconds) noexcept nogil
