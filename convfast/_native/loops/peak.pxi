# The yardstick that benchmarks hold the loops against.

def multiply_adds(Py_ssize_t rounds, float factor):
    """Run independent float32 multiply-adds on registers alone. Returns how many, and a value that needs them all."""
    cdef Regs[float] sums
    cdef Vec[float] weight = splat(factor)
    cdef Py_ssize_t _round
    cdef int i
    with nogil:
        for i in range(12):
            sums[i] = splat(<float>i)
        for _round in range(rounds):
            for i in range(12):
                sums[i] = muladd(sums[i], weight, weight)
        for i in range(1, 12):
            sums[0] = add(sums[0], sums[i])
    return rounds * 12 * (VECTOR_BYTES // 4), lane(sums[0], 0)
