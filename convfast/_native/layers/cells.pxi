# Boxes of cells on four axes, and tables of their offsets.

cdef inline Size volume(const Size* counts) noexcept nogil:
    return counts[0] * counts[1] * counts[2] * counts[3]


cdef inline Size dot(const Size* indices, const Size* steps) noexcept nogil:
    return indices[0] * steps[0] + indices[1] * steps[1] + indices[2] * steps[2] + indices[3] * steps[3]


cdef inline void dense_steps(const Size* counts, Size step, Size* steps) noexcept nogil:
    cdef int axis
    for axis in range(3, -1, -1):
        steps[axis] = step
        step *= counts[axis]


cdef Size list_cells(const Size* counts, const Size* steps, Size* offsets) noexcept nogil:
    """The offsets of a box's cells, in order. Returns how many."""
    cdef Size listed = 1, copy, index, step
    cdef int axis
    offsets[0] = 0
    for axis in range(3, -1, -1):
        step = steps[axis]
        if listed == 1:
            list_run(counts[axis], step, offsets)
        else:
            for copy in range(1, counts[axis]):
                for index in range(listed):
                    offsets[copy * listed + index] = offsets[index] + copy * step
        listed *= counts[axis]
    return listed


cdef void list_run(Size count, Size step, Size* offsets) noexcept nogil:
    cdef Size index
    for index in range(count):
        offsets[index] = index * step
