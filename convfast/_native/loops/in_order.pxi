# Weighted sums in float64 that round after every operation and keep the order of the taps, as a plain C loop would.
#
# Vectors run across outputs, so the order costs only the loads that `weigh` shares between rows.

ctypedef fused rounded:
    double
    float
    uint8_t
    uint16_t


cdef inline Vec[double] next_term(const char* first, const char* second, Vec[double] weight,
                                  int OPERATION) noexcept nogil:
    cdef Vec[double] values = load(<const double*>first)
    if OPERATION == PAIRS_ADDED:
        values = add(values, load(<const double*>second))
    elif OPERATION == PAIRS_SUBTRACTED:
        values = subtract(values, load(<const double*>second))
    return unfused(multiply(values, weight))


cdef inline void store_sums(rounded* target, Py_ssize_t pitch, Regs[double]* sums, int last, int ROWS,
                            int VECTORS) noexcept nogil:
    cdef int i, lanes = VECTOR_BYTES // 8
    unroll()
    for i in range(8):
        if i < ROWS * VECTORS:
            store_as(<rounded*>at(target + i % VECTORS * lanes, i // VECTORS * pitch), sums[0][i],
                     last if i % VECTORS == VECTORS - 1 else lanes)


cdef inline Py_ssize_t ordered_span(const char* source, char* target, Py_ssize_t x, const Plane* plane,
                                    const Operands* kernel, int ROWS, int VECTORS, int OPERATION) noexcept nogil:
    """From column `x`, while each of VECTORS vectors has an output to give. Returns the next column."""
    cdef Py_ssize_t lanes = VECTOR_BYTES // 8, pitch = plane.source_pitch, tap, place
    cdef const double* weights = <const double*>kernel.values
    cdef const char* first
    cdef const char* second
    cdef Truncation rule
    cdef Regs[double] sums
    cdef Vec[double] weight
    cdef int i, last
    if kernel.truncation != NULL:
        rule = kernel.truncation[0]
    while x + (VECTORS - 1) * lanes < plane.length:
        fetch_ahead(kernel, x, ROWS, VECTORS * lanes)
        first, weight = opaque(source + 8 * x + kernel.taps[0]), splat(<double>weights[0])
        unroll()
        for i in range(8):
            if i < ROWS * VECTORS:
                place = i // VECTORS * pitch + i % VECTORS * VECTOR_BYTES
                sums[i] = add(splat(<double>kernel.scale), next_term(first + place, NULL, weight, SINGLY))
        for tap in range(1, kernel.count):
            first = opaque(source + 8 * x + kernel.taps[tap if OPERATION == SINGLY else 2 * tap - 1])
            second = first if OPERATION == SINGLY else opaque(source + 8 * x + kernel.taps[2 * tap])
            weight = splat(<double>weights[tap])
            unroll()
            for i in range(8):
                if i < ROWS * VECTORS:
                    place = i // VECTORS * pitch + i % VECTORS * VECTOR_BYTES
                    sums[i] = add(sums[i], next_term(first + place, second + place, weight, OPERATION))
        last = min(plane.length - x - (VECTORS - 1) * lanes, lanes)
        if kernel.truncation != NULL:
            unroll()
            for i in range(8):
                if i < ROWS * VECTORS:
                    sums[i] = truncated(sums[i], &rule)
        elif kernel.to_single and kernel.target_type == OWN_TYPE:
            unroll()
            for i in range(8):
                if i < ROWS * VECTORS:
                    sums[i] = as_single(sums[i])
        if kernel.target_type == OWN_TYPE:
            store_sums(<double*>target + x, plane.target_pitch, &sums, last, ROWS, VECTORS)
        elif kernel.target_type == AS_FLOAT32:
            store_sums(<float*>target + x, plane.target_pitch, &sums, last, ROWS, VECTORS)
        elif kernel.target_type == AS_UINT8:
            store_sums(<uint8_t*>target + x, plane.target_pitch, &sums, last, ROWS, VECTORS)
        else:  # they are within the type's range, so a signed one has these bits too
            store_sums(<uint16_t*>target + x, plane.target_pitch, &sums, last, ROWS, VECTORS)
        x += VECTORS * lanes
    return x


cdef inline void ordered_rows(const char* source, char* target, Plane plane, Operands kernel,
                              int OPERATION) noexcept nogil:
    cdef Py_ssize_t x, row = 0
    cdef const char* ahead = kernel.ahead
    cdef const char* top
    cdef char* out
    while row < plane.rows:
        if plane.rows >= 4:
            row = min(row, plane.rows - 4)
        kernel.ahead = ahead + row * kernel.ahead_pitch if ahead else NULL
        top, out = source + row * plane.source_pitch, target + row * plane.target_pitch
        if plane.rows >= 4:
            x = ordered_span(top, out, 0, &plane, &kernel, 4, 2, OPERATION)
            ordered_span(top, out, x, &plane, &kernel, 4, 1, OPERATION)
            row += 4
        else:
            x = ordered_span(top, out, 0, &plane, &kernel, 1, 8, OPERATION)
            ordered_span(top, out, x, &plane, &kernel, 1, 1, OPERATION)
            row += 1


cdef int weigh_in_order(const char* source, char* target, const Plane* plane, const Operands* kernel) noexcept nogil:
    """Starts from `scale`, and adds `count` products: the first tap's, then those of single taps or of pairs."""
    if kernel.operation == SINGLY:
        ordered_rows(source, target, plane[0], kernel[0], SINGLY)
    elif kernel.operation == PAIRS_ADDED:
        ordered_rows(source, target, plane[0], kernel[0], PAIRS_ADDED)
    else:
        ordered_rows(source, target, plane[0], kernel[0], PAIRS_SUBTRACTED)
    return 0


loops.weigh_in_order = <Loop>weigh_in_order
