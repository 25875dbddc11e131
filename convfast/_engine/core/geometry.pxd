from convfast._native.sizes cimport Size, distance, divide_up, round_up  # no-cython-lint: others take them from here

cdef enum:
    MAX_AXES = 64  # NumPy's own limit

cdef enum:  # borders
    EDGE, SYMMETRIC, REFLECT, WRAP, CONSTANT, IGNORE

# See `outline.Axis`. A window is one of these for each axis of the array.
cdef struct Axis:
    Size size, taps, stride, dilation, before, after, outputs
    int border

# How one axis is filtered, whatever its size and the number of taps.
cdef struct AxisRule:
    int axis, border, padding
    Size before, after, stride, dilation  # a stride of 0 is the number of taps


cdef class Geometry:
    cdef readonly tuple axes
    cdef int ndim, count
    cdef AxisRule[MAX_AXES] rules
    cdef bint ceil
    cdef list paddings
    cdef int place(self, const Size* shape, const Size* taps, Axis* window, name) except -1


cdef Size bounded(value) except? -1
cdef Size distinct_taps(Axis* axis) noexcept
cdef tuple window_record(const Axis* window, int ndim)


cdef inline Size common_divisor(Size a, Size b) noexcept nogil:
    while b:
        a, b = b, a % b
    return distance(a)


cdef inline Axis batch_axis(Size size) noexcept nogil:
    return Axis(size, 1, 1, 1, 0, 0, size, CONSTANT)


cdef inline bint is_batch(const Axis* axis) noexcept nogil:
    return axis.taps == axis.stride == 1 and axis.before == 0 and axis.outputs == axis.size


cdef inline Size span_of(const Axis* axis) noexcept nogil:
    return (axis.taps - 1) * axis.dilation + 1


cdef inline Size overrun(const Axis* axis) noexcept nogil:
    """How far the last window reaches past the data."""
    return max((axis.outputs - 1) * axis.stride + span_of(axis) - axis.before - axis.size, 0)


cdef inline Size counted_end(const Axis* axis) noexcept nogil:
    return axis.size if axis.border == IGNORE else axis.size + axis.after


cdef inline void drop_overhang(Axis* axis) noexcept nogil:
    """Shorten a box by the taps that lie past the padding in every window."""
    axis.taps = min(axis.taps, (axis.before + axis.size + axis.after - 1) // axis.dilation + 1)


cdef inline bint drops_cells(const Axis* axis) noexcept nogil:
    """Whether some window has cells that do not count."""
    return overrun(axis) > axis.after or (axis.border == IGNORE and (axis.before or overrun(axis)))


cdef inline Size period_of(const Axis* axis) noexcept nogil:
    """After how many elements the border repeats the data, or 0 if it does not."""
    if axis.border == REFLECT:
        return max(2 * axis.size - 2, 1)
    return axis.size if axis.border == WRAP else 2 * axis.size if axis.border == SYMMETRIC else 0


cdef inline double window_taps(const Axis* window, int ndim) noexcept nogil:
    cdef double taps = 1
    cdef int index
    for index in range(ndim):
        taps *= window[index].taps
    return taps


cdef inline double window_outputs(const Axis* window, int ndim) noexcept nogil:
    cdef double outputs = 1
    cdef int index
    for index in range(ndim):
        outputs *= window[index].outputs
    return outputs
