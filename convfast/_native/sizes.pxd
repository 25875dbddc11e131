# Arithmetic on counts and strides, for the loops and the engine alike.

ctypedef Py_ssize_t Size


cdef inline Size distance(Size stride) noexcept nogil:
    return max(stride, -stride)


cdef inline Size divide_up(Size amount, Size step) noexcept nogil:
    return (amount + step - 1) // step


cdef inline Size round_up(Size amount, Size step) noexcept nogil:
    return divide_up(amount, step) * step


cdef inline Size even_part(Size amount, Size most) noexcept nogil:
    """The size of the first of the fewest equal parts of at most `most`."""
    return divide_up(amount, divide_up(amount, most))
