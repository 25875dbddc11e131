# Variance, from the moments of groups of cells (after Chan, Golub and LeVeque).
#
# A block of moments is three planes, `lag` bytes apart: each group's mean, its count, and its sum of squares about that
# mean. Groups are merged about the mean of the largest, so nothing large is ever squared, and equal cells give 0.

cdef inline Vec[double] load_at(const void* address, Py_ssize_t offset) noexcept nogil:
    return load(<const double*>at(address, offset))


cdef inline void store_moments(double* target, Py_ssize_t lag, Vec[double] mean, Vec[double] count,
                               Vec[double] squares) noexcept nogil:
    store(target, mean)
    store(<double*>at(target, lag), count)
    store(<double*>at(target, 2 * lag), squares)


cdef int cell_moments(const double* source, double* target, const Plane* shape, const Operands* given) noexcept nogil:
    """Each cell as a group. A second tap has the counts. Otherwise they are 1, or 0 for a NaN under NANMAX."""
    cdef Plane plane = shape[0]
    cdef Py_ssize_t lag = given.lag, counts = given.taps[1] if given.count > 1 else 0, x, _row
    cdef Vec[double] zero = splat(0.0), one = splat(1.0), nan_count = zero if given.operation == NANMAX else one
    cdef Vec[double] value, count
    for _row in range(plane.rows):
        x = 0
        while x < plane.length:
            value = load(source + x)
            count = load_at(source + x, counts) if counts else if_equal(value, value, one, nan_count)
            store_moments(target + x, lag, if_equal(count, zero, zero, value), count, zero)
            x += VECTOR_BYTES // 8
        source, target = <const double*>at(source, plane.source_pitch), <double*>at(target, plane.target_pitch)
    return 0


cdef inline void merge_groups(const double* source, char* row, Py_ssize_t x, int lanes,
                              const Operands* operands) noexcept nogil:
    cdef Py_ssize_t lag = operands.lag, tap
    cdef const char* group = at(source, operands.taps[0])
    cdef Vec[double] zero = splat(0.0), origin = load_at(group, 0), most = load_at(group, lag)
    cdef Vec[double] count = zero, total = zero, between = zero, within = zero, size, distance, weighted, shift
    for tap in range(1, operands.count):
        group = at(source, operands.taps[tap])
        size = held(load_at(group, lag))
        origin, most = if_less(most, size, load_at(group, 0), origin), larger(most, size)
    for tap in range(operands.count):
        group = at(source, operands.taps[tap])
        size, distance = held(load_at(group, lag)), subtract(load_at(group, 0), origin)
        weighted = multiply(size, distance)
        count, total, between = add(count, size), add(total, weighted), muladd(weighted, distance, between)
        within = add(within, load_at(group, 2 * lag))
    shift = divide(total, larger(count, splat(1.0)))
    within = add(within, larger(zero, subtract(between, multiply(shift, total))))
    if operands.operation == MOMENTS:
        store_moments(<double*>row + x, lag, add(origin, shift), count, within)
        return
    size = subtract(count, splat(operands.divisor))
    within = if_less(zero, smaller(size, count), divide(within, size), splat(<double>NAN))
    if operands.operation == DEVIATION:
        within = square_root(within)
    if operands.target_type == AS_FLOAT32:
        store_as(<float*>row + x, within, lanes)
    else:
        store_first(<double*>row + x, within, lanes)


cdef int merge_moments(const double* source, char* target, const Plane* shape, const Operands* given) noexcept nogil:
    """Merge the taps' groups. For VARIANCE and DEVIATION, `divisor` is taken off each count."""
    cdef Plane plane = shape[0]
    cdef Operands operands = given[0]
    cdef Py_ssize_t lanes = VECTOR_BYTES // 8, x, _row
    for _row in range(plane.rows):
        x = 0
        while x < plane.length:
            merge_groups(source + x, target, x, min(plane.length - x, lanes), &operands)
            x += lanes
        source, target = <const double*>at(source, plane.source_pitch), target + plane.target_pitch
    return 0


loops.cell_moments, loops.merge_moments = <Loop>cell_moments, <Loop>merge_moments
