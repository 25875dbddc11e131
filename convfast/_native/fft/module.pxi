# Correlation by overlap-save, with the answers of direct sums. It is compiled once per vector target.
#
#   job         runs each tile on one thread, or each stage of a tile on all of them
#   rounds      takes a tile from the input to the result, in as many attempts as its data needs
#   guard       decides which outputs an attempt gets right (survey, marks, bounds)
#   boxes       tracks the others, and has them summed directly (clipped)
#   kernel      stages the kernel, and keeps its spectrum
#   precision   a transform's round-off, and the precise transform
#   transforms  the circular correlation itself (passes, roots, butterflies)
#   tile        its buffers, and how a stage is cut into pieces (state, fetching)
#
# Sizes are in cells unless they say otherwise. Parameters in capitals are constants at every call, and one that is
# called `kind` is there only for its type.

from cpython.exc cimport PyErr_CheckSignals
from libc.float cimport DBL_EPSILON, DBL_MIN, FLT_EPSILON, FLT_MAX, FLT_MIN
from libc.math cimport INFINITY, M_PI_2, NAN, cos, fabs, floor, frexp, ldexp, sin, sqrt
from libc.stdint cimport uint8_t, uint64_t
from libc.stdlib cimport calloc, free, malloc
from libc.string cimport memchr, memset
from libcpp.atomic cimport atomic

from convfast._native.fourier cimport *
from convfast._native.jobs cimport Job, Scratch, borrow_scratch, return_scratch
from convfast._native.simd cimport *
from convfast._native.sizes cimport Size, divide_up, round_up

ctypedef fused real:
    float
    double


cdef inline int binary_exponent(double value) noexcept nogil:
    """Of the least power of two above the value."""
    cdef int exponent
    frexp(value, &exponent)
    return exponent


cdef inline int lanes(const real* kind) noexcept nogil:
    return VECTOR_BYTES // sizeof(real)


cdef inline Vec[real] magnitude(const real* cells) noexcept nogil:
    return absolute(load(cells))


include "butterflies.pxi"
include "state.pxi"
include "tile.pxi"
include "fetching.pxi"
include "roots.pxi"
include "passes.pxi"
include "transforms.pxi"
include "survey.pxi"
include "marks.pxi"
include "bounds.pxi"
include "precision.pxi"
include "kernel.pxi"
include "clipped.pxi"
include "boxes.pxi"
include "guard.pxi"
include "rounds.pxi"
include "job.pxi"
