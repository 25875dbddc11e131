# Sums in which each output has its own cells and weights. Every operation is rounded on its own, in order.

cdef inline void add_terms_at(const double* cells, double* sums, Py_ssize_t x, const Terms* terms,
                              int OUTER) noexcept nogil:
    """With OUTER weights, or if that is negative, any number."""
    cdef Vec[double] total = load(<const double*>sums + x), values
    cdef const double* weights = terms.weights + x
    cdef Py_ssize_t term, axis
    for term in range(terms.count):
        values = load(cells + term * terms.pitch + x)
        for axis in range(terms.outer_count if OUTER < 0 else OUTER):
            values = multiply(values, splat(<double>terms.outer_weights[axis]))
        values = multiply(values, load(weights + 2 * term * terms.pitch))
        if terms.has_two_weights:
            values = multiply(values, load(weights + (2 * term + 1) * terms.pitch))
        total = add(total, unfused(values))
    store(sums + x, total)


cdef int add_terms(const double* cells, double* sums, const Plane* plane, const Operands* operands) noexcept nogil:
    """The `values` are Terms. The cells lie as its weights do. All are in whole vectors, and so are the sums."""
    cdef Terms terms = (<const Terms*>operands.values)[0]
    cdef Py_ssize_t x = 0, length = plane.length
    while x < length:
        if terms.outer_count == 1:
            add_terms_at(cells, sums, x, &terms, 1)
        else:
            add_terms_at(cells, sums, x, &terms, -1)
        x += VECTOR_BYTES // 8
    return 0


cdef int pick(const double* source, double* target, const Plane* plane, const Operands* operands) noexcept nogil:
    """The `taps` are indices into the source, one for each element of a row."""
    cdef const Py_ssize_t* indices = operands.taps
    cdef Py_ssize_t x
    for x in range(plane.length):
        target[x] = source[indices[x]]
    return 0


loops.add_terms, loops.pick = <Loop>add_terms, <Loop>pick
