# The terms of float64 sums that round after every operation: single taps, or pairs that are first added or subtracted.

cdef inline void add_term(Regs[double]* sums, int PLACE, Vec[double] first, Vec[double] second, Vec[double] weight,
                          int OPERATION) noexcept nogil:
    if OPERATION != SINGLY and FUSED and PLACE % 2 == 0:  # the same bits, from a unit that has less to do
        first = muladd(second, held(splat(1.0 if OPERATION == PAIRS_ADDED else -1.0)), first)
    elif OPERATION != SINGLY:
        first = add(first, second) if OPERATION == PAIRS_ADDED else subtract(first, second)
    sums[0][PLACE] = add(sums[0][PLACE], unfused(multiply(first, weight)))
    if OPERATION != SINGLY:  # or GCC puts off the additions, and runs out of registers
        sums[0][PLACE] = held(sums[0][PLACE])


cdef inline Vec[double] row_cells(const char* start, const Py_ssize_t* rows, Py_ssize_t pitch, Py_ssize_t row,
                                  int VECTOR, int count, int TYPE, bint IS_LISTED) noexcept nogil:
    return held(fetch(start + (rows[row] if IS_LISTED else row * pitch), VECTOR, count, splat(1.0), WEIGH, TYPE))


cdef inline void close_in(Regs[double]* sums, Regs[double]* above, Regs[double]* below, const char* start,
                          const Py_ssize_t* rows, Py_ssize_t pitch, Py_ssize_t upper, Py_ssize_t lower, double weight,
                          int count, int OPERATION, int TYPE, bint IS_LISTED, int VECTORS) noexcept nogil:
    """One pair, which for the first row of sums lies in the rows `upper` and `lower`. It takes only two new loads."""
    cdef int i
    unroll()
    for i in range(8):
        if i < VECTORS:
            below[0][i] = row_cells(start, rows, pitch, lower, i, count, TYPE, IS_LISTED)
        elif 3 * VECTORS <= i < 4 * VECTORS:
            above[0][i] = row_cells(start, rows, pitch, upper + 3, i % VECTORS, count, TYPE, IS_LISTED)
        if i < 4 * VECTORS:
            add_term(sums, i, above[0][i], below[0][i], splat(weight), OPERATION)
    unroll()
    for i in range(6):
        if i < 3 * VECTORS:
            above[0][i], below[0][4 * VECTORS - 1 - i] = above[0][i + VECTORS], below[0][3 * VECTORS - 1 - i]


cdef inline void add_pairs_down(Regs[double]* sums, const char* start, const Py_ssize_t* rows, Py_ssize_t pitch,
                                Py_ssize_t half, const double* weights, int count, int OPERATION, int TYPE,
                                bint IS_LISTED, int VECTORS) noexcept nogil:
    """For four rows of sums: the middle tap, and then `half` pairs from the outermost inwards.

    Each row of the input IS_LISTED in `rows`, or else they are `pitch` apart.
    """
    cdef Regs[double] above, below
    cdef Py_ssize_t pair = 0
    cdef int i, row, vector
    unroll()
    for i in range(8):
        row, vector = i // VECTORS, i % VECTORS
        if row < 4:
            sums[0][i] = row_cells(start, rows, pitch, half + row, vector, count, TYPE, IS_LISTED)
            sums[0][i] = unfused(multiply(sums[0][i], splat(<double>weights[0])))
        if row < 3:
            above[i] = row_cells(start, rows, pitch, row, vector, count, TYPE, IS_LISTED)
            below[i + VECTORS] = row_cells(start, rows, pitch, 2 * half + row + 1, vector, count, TYPE, IS_LISTED)
    while pair + 4 <= half:  # after which every row is back in its register
        unroll()
        for i in range(4):
            close_in(sums, &above, &below, start, rows, pitch, pair + i, 2 * half - pair - i, weights[1 + pair + i],
                     count, OPERATION, TYPE, IS_LISTED, VECTORS)
        pair += 4
    for pair in range(pair, half):
        close_in(sums, &above, &below, start, rows, pitch, pair, 2 * half - pair, weights[1 + pair], count, OPERATION,
                 TYPE, IS_LISTED, VECTORS)
