# Element-by-element steps around the sums: for missing data, and for other libraries' conventions.

cdef inline Vec[double] summed_term(Vec[double] a, Vec[double] b, const Operands* operands) noexcept nogil:
    """PLUS and the operations after it, with every result rounded on its own."""
    if operands.operation != PLUS:
        b = unfused(multiply(b, b))
        b = as_single(b) if operands.to_single else b
    if operands.count > 1:
        b = as_single(add(a, b)) if operands.to_single else add(a, b)
    return square_root(b) if operands.operation == ROOT_OF_PLUS_SQUARE else b


cdef inline void pointwise_plane(const real* source, real* target, Plane plane, Operands operands,
                                 int OPERATION) noexcept nogil:
    cdef Py_ssize_t lanes = VECTOR_BYTES // sizeof(real), x, _row
    cdef Vec[real] zero = splat(<real>0), one = splat(<real>1), scale = splat(<real>operands.scale), a, b, c
    cdef Truncation rule
    if OPERATION == TRUNCATE:
        rule = operands.truncation[0]
    for _row in range(plane.rows):
        x = 0
        while x < plane.length:
            a = load(source + x)
            if OPERATION == PRESENT:
                a = if_equal(a, a, one, zero)
            elif OPERATION == ABSENT:
                a = if_equal(a, a, zero, one)
            elif OPERATION == COMPLEMENT:
                a = subtract(one, a)
            elif OPERATION == ZERO_NAN:
                a = if_equal(a, a, a, zero)
            elif OPERATION == SPREAD_NAN:
                a = if_equal(a, a, load(<const real*>at(source + x, operands.taps[1])), a)
            elif OPERATION == OFFSET:
                a = add(a, scale)
            elif OPERATION == RATIO:
                b = load(<const real*>at(source + x, operands.taps[1]))
                a = if_equal(b, zero, splat(<real>NAN), multiply(quotient(a, b), scale))
            elif OPERATION == IMPUTE:
                b = multiply(load(<const real*>at(source + x, operands.taps[1])), scale)
                c = load(<const real*>at(source + x, operands.taps[2]))
                a = muladd(b, if_equal(b, zero, if_equal(c, c, zero, c), c), a)
            elif OPERATION == TRUNCATE:
                a = truncated(a, &rule)
            elif real is double:
                a = summed_term(a, load(<const real*>at(source + x, operands.taps[operands.count - 1])), &operands)
            store_first(target + x, a, min(plane.length - x, lanes))
            x += lanes
        source = <const real*>at(source, plane.source_pitch)
        target = <real*>at(target, plane.target_pitch)


cdef int pointwise(const real* source, real* target, const Plane* plane, const Operands* operands) noexcept nogil:
    if operands.operation == PRESENT:
        pointwise_plane(source, target, plane[0], operands[0], PRESENT)
    elif operands.operation == ABSENT:
        pointwise_plane(source, target, plane[0], operands[0], ABSENT)
    elif operands.operation == COMPLEMENT:
        pointwise_plane(source, target, plane[0], operands[0], COMPLEMENT)
    elif operands.operation == ZERO_NAN:
        pointwise_plane(source, target, plane[0], operands[0], ZERO_NAN)
    elif operands.operation == SPREAD_NAN:
        pointwise_plane(source, target, plane[0], operands[0], SPREAD_NAN)
    elif operands.operation == OFFSET:
        pointwise_plane(source, target, plane[0], operands[0], OFFSET)
    elif operands.operation == RATIO:
        pointwise_plane(source, target, plane[0], operands[0], RATIO)
    elif operands.operation == IMPUTE:
        pointwise_plane(source, target, plane[0], operands[0], IMPUTE)
    elif operands.operation == TRUNCATE:
        pointwise_plane(source, target, plane[0], operands[0], TRUNCATE)
    else:
        pointwise_plane(source, target, plane[0], operands[0], PLUS)
    return 0


cdef int hide(const uint8_t* mask, number* target, const Plane* plane, const Operands* operands) noexcept nogil:
    """Overwrite the target with `values[0]` where the mask is set."""
    cdef number hidden = (<const number*>operands.values)[0]
    cdef Py_ssize_t x, _row, length = plane.length
    for _row in range(plane.rows):
        for x in range(length):
            target[x] = hidden if mask[x] else target[x]
        mask = <const uint8_t*>at(mask, plane.source_pitch)
        target = <number*>at(target, plane.target_pitch)
    return 0


cdef int difference(const number* source, number* target, const Plane* plane, const Operands* operands) noexcept nogil:
    """The first tap less the second. Integers saturate."""
    cdef Py_ssize_t lanes = VECTOR_BYTES // sizeof(number), length = plane.length, other = operands.taps[1], x, _row
    cdef bint has_sign = <number>-1 < <number>1
    cdef uint64_t top = <uint64_t>-1 >> (65 - 8 * sizeof(number))
    cdef Vec[number] a, b
    for _row in range(plane.rows):
        x = 0
        while x < length:
            a, b = load(source + x), load(<const number*>at(source + x, other))
            if not (number is float or number is double):
                if has_sign:
                    b = larger(b, subtract(larger(a, splat(<number>-1)), splat(<number>top)))
                    b = smaller(b, subtract(smaller(a, splat(<number>-1)), splat(<number>~top)))
                else:
                    b = smaller(a, b)
            store_first(target + x, subtract(a, b), min(length - x, lanes))
            x += lanes
        source = <const number*>at(source, plane.source_pitch)
        target = <number*>at(target, plane.target_pitch)
    return 0


cdef void export_pointwise(const number* kind):
    loops.difference[type_of(kind)] = <Loop>difference[number]
    loops.hide[type_of(kind)] = <Loop>hide[number]
    if number is float or number is double:
        loops.pointwise[type_of(kind)] = <Loop>pointwise[number]
