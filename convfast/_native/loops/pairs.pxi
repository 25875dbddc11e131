# The terms of float64 sums that round after every operation: single taps, or pairs that are first added or subtracted.

cdef inline void add_term(Regs[double]* sums, int PLACE, Vec[double] first, Vec[double] second, Vec[double] weight,
                          int OPERATION) noexcept nogil:
    if OPERATION != SINGLY and FUSED and PLACE % 4 == 0:  # the same bits, from a unit that has less to do
        first = muladd(second, held(splat(1.0 if OPERATION == PAIRS_ADDED else -1.0)), first)
    elif OPERATION != SINGLY:
        first = add(first, second) if OPERATION == PAIRS_ADDED else subtract(first, second)
    sums[0][PLACE] = add(sums[0][PLACE], unfused(multiply(first, weight)))


cdef inline void add_pairs_down(Regs[double]* sums, const char* first, const Py_ssize_t* upper, const char* second,
                                const Py_ssize_t* lower, const double* weights, int count, int PAIRS, int OPERATION,
                                int TYPE, int VECTORS) noexcept nogil:
    """Up to four pairs, which close in on each other a row at a time, for four rows of sums.

    The first pair of the first row lies at `first + upper[0]` and `second + lower[0]`.
    """
    cdef Regs[double] above, below
    cdef Vec[double] weight
    cdef int vector, i, tap, row
    unroll()
    for vector in range(2):
        unroll()
        for i in range(16):
            tap, row = i // 4, i % 4
            if vector >= VECTORS or tap >= PAIRS:
                continue
            weight = splat(<double>weights[tap])
            if tap == 0 or row == 3:
                above[tap + row] = held(fetch(first + upper[tap + row], vector, count, weight, WEIGH, TYPE))
            if tap == 0 or row == 0:
                below[3 - tap + row] = held(fetch(second + lower[row - tap], vector, count, weight, WEIGH, TYPE))
            add_term(sums, row * VECTORS + vector, above[tap + row], below[3 - tap + row], weight, OPERATION)
