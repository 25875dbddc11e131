# Sums of long runs of neighbours along a row, in two sweeps whatever their length.
#
# Outputs are taken in chunks shorter than the window, so each is a suffix of the chunk's own cells, plus the cells that
# all its windows share, plus a prefix of those beyond. No value is subtracted, so a spike reaches only its own windows.
# Counts are exact, and so do slide by subtraction.

cdef enum:
    BANKED_VECTORS = 256  # a running sum is moved into a float64 this often, which bounds its round-off


cdef inline Vec[real] term_of(Vec[real] cells, Vec[real] scale, bint OMITS) noexcept nogil:
    return multiply(if_equal(cells, cells, cells, splat(<real>0)) if OMITS else cells, scale)


cdef inline Vec[real] presence(Vec[real] cells) noexcept nogil:
    return if_equal(cells, cells, splat(<real>1), splat(<real>0))


cdef inline double total_of(const real* cells, Py_ssize_t length, Vec[real] scale, bint OMITS,
                            bint COUNTS) noexcept nogil:
    """Of the terms, or if it COUNTS, of the cells that are not NaN."""
    cdef Py_ssize_t lanes = VECTOR_BYTES // sizeof(real), x = 0, end
    cdef Vec[real] sums, values
    cdef double total = 0
    while x < length:
        sums, end = splat(<real>0), min(x + BANKED_VECTORS * lanes, length)
        while x < end:
            values = load(cells + x)
            if x + lanes > end:
                values = if_bit((1 << (end - x)) - 1, values, splat(<real>(NAN if COUNTS else 0)))
            sums, x = add(sums, presence(values) if COUNTS else term_of(values, scale, OMITS)), x + lanes
        total += lane(sums_from_last(sums), 0)
    return total


cdef inline void write_suffixes(const real* cells, real* target, Py_ssize_t length, Vec[real] scale,
                                bint OMITS) noexcept nogil:
    """The sums from each cell to the end of the last vector."""
    cdef Py_ssize_t lanes = VECTOR_BYTES // sizeof(real), x = (length - 1) // lanes * lanes, end
    cdef Vec[real] carry, own
    cdef double banked = 0
    while x >= 0:
        carry, end = splat(<real>0), max(x - (BANKED_VECTORS - 1) * lanes, 0)
        while x >= end:
            own = sums_from_last(term_of(load(cells + x), scale, OMITS))
            store_first(target + x, add(add(own, carry), splat(<real>banked)), min(length - x, lanes))
            carry, x = add(carry, splat(lane(own, 0))), x - lanes
        banked += lane(carry, 0)


cdef inline void scan_row(const real* cells, real* target, Py_ssize_t length, const Operands* window,
                          bint OMITS) noexcept nogil:
    cdef Py_ssize_t lanes = VECTOR_BYTES // sizeof(real), reach = window.count - 1, x = 0, chunk_end, end, whole
    cdef Vec[real] scale = splat(<real>window.scale), too_few = splat(<real>window.too_few), carry, own, entering
    cdef Vec[real] sums, leaving, counts, counted
    cdef bint averages = window.divisor != 0
    cdef double banked
    counted = splat(<real>(total_of(cells, reach, scale, True, True) if OMITS else 0))
    while x < length:
        whole = min(reach, length - x + lanes - 1) // lanes * lanes
        chunk_end = min(x + whole, length)
        write_suffixes(cells + x, target + x, chunk_end - x, scale, OMITS)
        banked = total_of(cells + x + whole, reach - whole, scale, OMITS, False)
        while x < chunk_end:
            carry, end = splat(<real>0), min(x + BANKED_VECTORS * lanes, chunk_end)
            while x < end:
                entering = load(cells + x + reach)
                own = sums_from_first(term_of(entering, scale, OMITS))
                sums = add(add(add(own, carry), splat(<real>banked)), load_first(target + x, min(end - x, lanes)))
                carry = add(carry, splat(lane(own, lanes - 1)))
                if OMITS:
                    leaving = presence(load(cells + x))
                    own = sums_from_first(subtract(presence(entering), leaving))
                    counts, counted = add(add(own, leaving), counted), add(counted, splat(lane(own, lanes - 1)))
                    if averages:
                        sums = quotient(sums, multiply(counts, scale))
                    sums = if_less(too_few, counts, sums, splat(<real>NAN))
                elif averages:
                    sums = quotient(sums, splat(<real>window.divisor))
                store_first(target + x, sums, min(end - x, lanes))
                x += lanes
            banked += lane(carry, 0)


cdef int scan_along(const real* source, real* target, const Plane* plane, const Operands* operands) noexcept nogil:
    """A SUM or NANSUM of `count` taps, over a vector's worth. A `divisor` makes it a mean; NANSUM finds its own."""
    cdef Operands window = operands[0]
    cdef Py_ssize_t _row
    for _row in range(plane.rows):
        if window.operation == NANSUM:
            scan_row(source, target, plane.length, &window, True)
        else:
            scan_row(source, target, plane.length, &window, False)
        source, target = <const real*>at(source, plane.source_pitch), <real*>at(target, plane.target_pitch)
    return 0


cdef void export_scans(const real* kind):
    loops.scan_along[type_of(kind)] = <Loop>scan_along[real]
