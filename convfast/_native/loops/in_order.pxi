# Weighted sums in float64 that round after every operation and keep the order of the taps, as a plain C loop would.
#
# Vectors run across outputs, so the order costs little. Taps down the rows share their loads between rows, and
# neighbours along the rows share theirs as in `line_along`.

ctypedef fused rounded:
    double
    float
    uint8_t
    uint16_t


cdef enum:  # how taps share loads
    UNSHARED, BETWEEN_ROWS, BETWEEN_NEIGHBOURS


cdef inline void add_tap(Regs[double]* sums, const char* first, const char* second, Py_ssize_t pitch, double weight,
                         int OPERATION, int ROWS, int VECTORS) noexcept nogil:
    cdef int i
    unroll()
    for i in range(8):
        place = i // VECTORS * pitch + i % VECTORS * VECTOR_BYTES
        if i < ROWS * VECTORS:
            add_term(sums, i, load(<const double*>(first + place)), load(<const double*>(second + place)),
                     splat(weight), OPERATION)


cdef inline void add_three_neighbours(Regs[double]* sums, const char* first, const char* second, Py_ssize_t pitch,
                                      int step, const double* weights, int OPERATION, int ROWS,
                                      int VECTORS) noexcept nogil:
    """Three taps from `first` on, whose partners are those up to `second`."""
    cdef int i, place, tap
    second = first if OPERATION == SINGLY else second - 16 * step
    unroll()
    for i in range(24):
        place, tap = i // 3, i % 3
        if place < ROWS * VECTORS:
            add_term(sums, place,
                     neighbour(<const double*>(first + place // VECTORS * pitch), step, tap, place % VECTORS),
                     neighbour(<const double*>(second + place // VECTORS * pitch), step, 2 - tap, place % VECTORS),
                     splat(<double>weights[tap]), OPERATION)


cdef inline void add_shared_tap(Regs[double]* sums, const char* start, const SharedTap* tap, Py_ssize_t rows,
                                int VECTORS) noexcept nogil:
    cdef Regs[double] values
    cdef int i
    unroll()
    for i in range(8):
        if i < VECTORS:
            values[i] = held(load(<const double*>(start + tap.offset + i * VECTOR_BYTES)))
        if i < LINE_ROWS * VECTORS and rows >> i // VECTORS & 1:
            add_term(sums, i, values[i % VECTORS], values[i % VECTORS], splat(<double>tap.weights[i // VECTORS]),
                     SINGLY)


cdef inline void add_shared_taps(Regs[double]* sums, const char* start, const SharedTap* tap,
                                 int VECTORS) noexcept nogil:
    while tap.rows:
        add_shared_tap(sums, start, tap, tap.rows, VECTORS)
        tap += 1
        while tap.rows == 15:
            add_shared_tap(sums, start, tap, 15, VECTORS)
            tap += 1


cdef inline void add_taps(Regs[double]* sums, const char* start, Py_ssize_t pitch, const Operands* kernel,
                          int OPERATION, int SHARING, int ROWS, int VECTORS) noexcept nogil:
    cdef const double* weights = <const double*>kernel.values
    cdef const Py_ssize_t* taps = kernel.taps
    cdef Py_ssize_t tap = 0 if OPERATION == SINGLY else 1, step = 8 * kernel.lag
    cdef const char* first
    cdef const char* second
    if SHARING == BETWEEN_ROWS and OPERATION == SINGLY:
        add_shared_taps(sums, start, <const SharedTap*>kernel.weights, VECTORS)
        return
    if SHARING == BETWEEN_ROWS:
        add_pairs_down(sums, start + taps[1], NULL, pitch, kernel.count - 1, weights, VECTOR_BYTES, OPERATION, OWN_TYPE,
                       False, VECTORS)
        return
    if OPERATION != SINGLY:
        add_tap(sums, start + taps[0], start + taps[0], pitch, weights[0], SINGLY, ROWS, VECTORS)
    while tap < kernel.count:
        first = opaque(start + taps[tap if OPERATION == SINGLY else 2 * tap - 1])
        second = first if OPERATION == SINGLY else opaque(start + taps[2 * tap])
        if SHARING == BETWEEN_NEIGHBOURS and tap + 3 <= kernel.count and (
                OPERATION != SINGLY or taps[tap + 1] - taps[tap] == step == taps[tap + 2] - taps[tap + 1]):
            add_three_neighbours(sums, first, second, pitch, kernel.lag, weights + tap, OPERATION, ROWS, VECTORS)
            tap += 3
        else:
            add_tap(sums, first, second, pitch, weights[tap], OPERATION, ROWS, VECTORS)
            tap += 1


cdef inline void store_sums(rounded* target, Py_ssize_t pitch, Regs[double]* sums, int last, int ROWS,
                            int VECTORS) noexcept nogil:
    cdef int i, lanes = VECTOR_BYTES // 8
    unroll()
    for i in range(8):
        if i < ROWS * VECTORS:
            store_as(<rounded*>at(target + i % VECTORS * lanes, i // VECTORS * pitch), sums[0][i],
                     last if i % VECTORS == VECTORS - 1 else lanes)


cdef inline Py_ssize_t ordered_span(const char* source, char* target, Py_ssize_t x, const Plane* plane,
                                    const Operands* kernel, int OPERATION, int SHARING, int ROWS,
                                    int VECTORS) noexcept nogil:
    """From column `x`, while each of VECTORS vectors has an output to give. Returns the next column."""
    cdef Py_ssize_t lanes = VECTOR_BYTES // 8, size = stored_size(8, kernel.target_type)
    cdef Truncation rule
    cdef Regs[double] sums
    cdef int i, last
    if kernel.truncation != NULL:
        rule = kernel.truncation[0]
    while x + (VECTORS - 1) * lanes < plane.length:
        fetch_ahead(kernel, x, ROWS, VECTORS * lanes)
        unroll()
        for i in range(8):
            sums[i] = splat(<double>kernel.scale)
        add_taps(&sums, opaque(source + 8 * x), plane.source_pitch, kernel, OPERATION, SHARING, ROWS, VECTORS)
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
        out = opaque(target + x * size)
        if kernel.target_type == OWN_TYPE:
            store_sums(<double*>out, plane.target_pitch, &sums, last, ROWS, VECTORS)
        elif kernel.target_type == AS_FLOAT32:
            store_sums(<float*>out, plane.target_pitch, &sums, last, ROWS, VECTORS)
        elif kernel.target_type == AS_UINT8:
            store_sums(<uint8_t*>out, plane.target_pitch, &sums, last, ROWS, VECTORS)
        else:  # they are within the type's range, so a signed one has these bits too
            store_sums(<uint16_t*>out, plane.target_pitch, &sums, last, ROWS, VECTORS)
        x += VECTORS * lanes
    return x


cdef inline void ordered_rows(const char* source, char* target, Plane plane, Operands kernel,
                              int OPERATION) noexcept nogil:
    cdef Py_ssize_t x = 0, row = 0, half
    cdef bint is_down = kernel.weights != NULL if OPERATION == SINGLY else (
        kernel.count > 2 and kernel.taps[3] - kernel.taps[1] == plane.source_pitch)
    cdef bint is_along = SHIFTS_LANES and kernel.lag > 0 and not is_down
    cdef const char* ahead = kernel.ahead
    cdef const char* top
    cdef char* out
    while row < plane.rows:
        if plane.rows >= 4:
            row = min(row, plane.rows - 4)
        kernel.ahead = ahead + row * kernel.ahead_pitch if ahead else NULL
        top, out = source + row * plane.source_pitch, target + row * plane.target_pitch
        if plane.rows < 4:
            x = ordered_span(top, out, 0, &plane, &kernel, OPERATION, UNSHARED, 1, 8)
            ordered_span(top, out, x, &plane, &kernel, OPERATION, UNSHARED, 1, 1)
            row += 1
            continue
        for half in range(2 * is_along):
            x = ordered_span(top + 2 * half * plane.source_pitch, out + 2 * half * plane.target_pitch, 0, &plane,
                             &kernel, OPERATION, BETWEEN_NEIGHBOURS, 2, 4)
            kernel.ahead += 2 * kernel.ahead_pitch * (ahead != NULL)
        if is_down:
            x = ordered_span(top, out, 0, &plane, &kernel, OPERATION, BETWEEN_ROWS, 4, 2)
        else:
            x = ordered_span(top, out, x * is_along, &plane, &kernel, OPERATION, UNSHARED, 4, 2)
        ordered_span(top, out, x, &plane, &kernel, OPERATION, UNSHARED, 4, 1)
        row += 4


cdef int weigh_in_order(const char* source, char* target, const Plane* plane, const Operands* kernel) noexcept nogil:
    """Starts from `scale`, and adds `count` products: the first tap's, then those of single taps or of pairs.

    If `lag` is not 0, neighbours along the rows are so many elements apart, at most half a vector. Pairs are then such.
    """
    if kernel.operation == SINGLY:
        ordered_rows(source, target, plane[0], kernel[0], SINGLY)
    elif kernel.operation == PAIRS_ADDED:
        ordered_rows(source, target, plane[0], kernel[0], PAIRS_ADDED)
    else:
        ordered_rows(source, target, plane[0], kernel[0], PAIRS_SUBTRACTED)
    return 0


loops.weigh_in_order = <Loop>weigh_in_order
