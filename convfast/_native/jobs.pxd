from libcpp.atomic cimport atomic

cdef extern from * nogil:
    """
    #if defined(__x86_64__) || defined(_M_X64)  // MinGW's fesetenv leaves out the vector unit
    #include <xmmintrin.h>
    typedef unsigned FloatMode;
    #define read_float_mode(mode) (*(mode) = _mm_getcsr())
    #define set_float_mode(mode) _mm_setcsr(*(mode))
    #else
    #include <fenv.h>
    typedef fenv_t FloatMode;
    #define read_float_mode fegetenv
    #define set_float_mode fesetenv
    #endif
    """
    ctypedef struct FloatMode:  # a thread's way of rounding, and whether it flushes subnormal numbers to zero
        pass
    void read_float_mode(FloatMode*)
    void set_float_mode(const FloatMode*)

cdef enum:
    MAX_STRIPES = 16


cdef double now() noexcept nogil  # in seconds


cdef class Scratch:
    cdef void* memory
    cdef char* start  # aligned to 64; its first byte is 0 when it is borrowed
    cdef Py_ssize_t size


cdef Scratch borrow_scratch(Py_ssize_t size)
cdef void return_scratch(Scratch scratch)


cdef class Job:
    # A subclass sets these three, and overrides the method.
    cdef readonly Py_ssize_t tiles
    cdef readonly double nanoseconds  # rough time for all the tiles on one thread
    cdef Py_ssize_t scratch_bytes  # each thread gets this much, aligned to 64

    cdef int run_tile(self, Py_ssize_t tile, char* scratch) noexcept nogil

    cdef Py_ssize_t batch, stripes
    cdef FloatMode float_mode  # the caller's, which the helpers adopt
    cdef atomic[Py_ssize_t] claimed[MAX_STRIPES]
    cdef atomic[int] closed, flags

    cpdef int run(self, int helpers=*) except -1
    cdef bint work(self, Py_ssize_t stripe, char* scratch, double seconds) noexcept nogil
