from libc.math cimport INFINITY, frexp, ldexp
from libc.stdint cimport int64_t, uint64_t

from convfast._engine.core.geometry cimport Axis, Size
from convfast._engine.core.layout cimport Arena, Number
from convfast._native.loop cimport Loops, Traits

cdef struct Side:
    int axis  # of the array
    Size length
    Size step  # from one weight's index to the next one's

# Weights along some axes of the array. A tap's weight is `scale * real[first + sum(tap * side.step)]`.
cdef struct Factor:
    Side* sides
    int ndim
    int item_ndim  # further sides, along which the array's items each have their own weights
    Size taps, first, stored
    const double* real
    const double* imaginary  # or NULL
    const int64_t* integers  # the same weights if float64 may not hold them, or NULL
    double scale
    Traits traits  # of `real`, unscaled; but the magnitude, the zeros and wholeness are of both parts
    double imaginary_total

# A kernel: the product of its factors, which is applied one factor at a time.
cdef struct Term:
    Factor* factors
    int count


cdef class FactorMaker:
    cdef Arena arena
    cdef const Loops* loops
    cdef Factor read(self, weights, bint flip) except *
    cdef Factor blank(self, const Side* sides, int ndim, bint is_complex) except *
    cdef void survey(self, Factor* factor) noexcept
    cdef Term term(self, const Factor* factors, int count) except *
    cdef Term dense(self, Term term) except *
    cdef Term normalised_sizes(self, Term term) except *
    cdef Term folded(self, Term term, Axis* window) except *
    cdef Term separated(self, Term term, double allowed) except *


cdef FactorMaker maker_of(Arena arena, const Loops* loops)
cdef double tolerance(int work, double taps) noexcept nogil
cdef Size terms_per_sum(int work, double taps, bint in_ratio) noexcept nogil
cdef double round_off(Term term, int work, bint in_ratio) noexcept nogil
cdef Number total(Term term) noexcept nogil
cdef double magnitude(Term term) noexcept nogil
cdef bint is_whole(Term term) noexcept nogil
cdef bint is_complex(Term term) noexcept nogil
cdef bint has_one_sign(Term term) noexcept nogil
cdef bint is_odd_along(const Factor* factor, int side) noexcept nogil
cdef uint64_t item_axes(Term term) noexcept nogil


cdef inline double unit_round_off(Size itemsize) noexcept nogil:
    return 2.0**-24 if itemsize <= 4 else 2.0**-53


cdef inline double power_above(double size) noexcept nogil:
    """The least power of two that is greater. Dividing by it is exact."""
    cdef int exponent = 0
    if size < INFINITY:
        frexp(size, &exponent)
    return ldexp(1, min(max(exponent, -1000), 1000))


cdef inline Number product(Number a, Number b) noexcept nogil:
    """A real factor leaves the other's imaginary part 0, even if it is NaN."""
    if a.imaginary == 0 and b.imaginary == 0:
        return Number(a.real * b.real, 0, 0)
    return Number(a.real * b.real - a.imaginary * b.imaginary, a.real * b.imaginary + a.imaginary * b.real, 0)


cdef inline Number weight_at(const Factor* factor, Size index) noexcept nogil:
    """Unscaled."""
    return Number(factor.real[index], 0 if factor.imaginary == NULL else factor.imaginary[index], 0)


cdef inline bint advance(const Side* sides, int ndim, Size* position, Size* index) noexcept nogil:
    """Move a position and its index on to the next in C order. After the last, both return to the first: False."""
    cdef int side
    for side in range(ndim - 1, -1, -1):
        position[side] += 1
        index[0] += sides[side].step
        if position[side] < sides[side].length:
            return True
        index[0] -= sides[side].length * sides[side].step
        position[side] = 0
    return False
