# One pass over a kernel's weights, which finds their traits.

cdef enum:
    SURVEYED_VECTORS = 256  # in one partial sum, so that a million equal weights still add up well


cdef void survey(const double* weights, Py_ssize_t count, Traits* traits) noexcept nogil:
    cdef Py_ssize_t lanes = VECTOR_BYTES // 8, x = 0, end
    cdef Vec[double] zero = splat(<double>0), infinity = splat(<double>INFINITY), values, sizes, total, magnitude
    cdef Vec[double] lowest = infinity, highest = subtract(zero, infinity), faintest = infinity, least = infinity
    cdef Vec[double] fraction = zero
    cdef double[VECTOR_BYTES] tail
    cdef int i
    traits[0] = Traits(0, 0, INFINITY, -INFINITY, INFINITY, False, True)
    while x < count:
        total, magnitude, end = zero, zero, min(x + SURVEYED_VECTORS * lanes, count)
        while x < end:
            values = load_first(weights + x, min(end - x, lanes))
            sizes = larger(subtract(zero, values), values)
            total, magnitude = add(total, values), add(magnitude, sizes)
            if end - x < lanes:  # the zeros that filled the vector are no weights
                for i in range(lanes):
                    tail[i] = weights[min(x + i, end - 1)]
                values = load(<const double*>tail)
                sizes = larger(subtract(zero, values), values)
            lowest, highest, least = smaller(values, lowest), larger(values, highest), smaller(sizes, least)
            faintest = smaller(if_equal(sizes, zero, infinity, sizes), faintest)
            fraction = if_equal(nearest(sizes), sizes, fraction, infinity)
            x += lanes
        traits.total += lane_sum(total)
        traits.magnitude += lane_sum(magnitude)
    for i in range(lanes):
        traits.lowest, traits.highest = min(lane(lowest, i), traits.lowest), max(lane(highest, i), traits.highest)
        traits.faintest = min(lane(faintest, i), traits.faintest)
        traits.has_zeros |= lane(least, i) == 0
        traits.is_whole &= lane(fraction, i) == 0
    traits.is_whole &= -2.0**51 < traits.lowest and traits.highest < 2.0**51  # as far as `nearest` is right


loops.survey = survey
