# Copies of adjacent elements that change type: into the type that the loops work in, and out of it.

ctypedef fused stored:
    int8_t
    uint8_t
    int16_t
    uint16_t
    int32_t
    uint32_t
    int64_t
    uint64_t
    float

ctypedef fused working:
    int16_t
    int64_t
    float
    double


cdef int widen(const stored* source, working* target, const Plane* shape, const Operands* _) noexcept nogil:
    cdef Plane plane = shape[0]
    cdef Py_ssize_t lanes = VECTOR_BYTES // sizeof(working), last = max(plane.length - lanes, 0), x, _row
    cdef int count = min(plane.length, lanes)
    cdef Vec[working] values
    for _row in range(plane.rows):
        x = 0
        while x < last:
            load_as(&values, source + x, lanes)
            store(target + x, values)
            x += lanes
        load_as(&values, source + last, count)
        store_first(target + last, values, count)
        source = <const stored*>at(source, plane.source_pitch)
        target = <working*>at(target, plane.target_pitch)
    return 0


cdef inline Vec[real] truncated(Vec[real] values, const Truncation* rule) noexcept nogil:
    cdef Vec[real] slack = multiply(values, splat(<real>rule.slack))
    values = towards_zero(add(values, larger(smaller(slack, splat(<real>rule.most)), splat(<real>-rule.most))))
    if not rule.wraps:
        return values
    cdef Vec[real] turns = floored(multiply(subtract(values, splat(<real>rule.lowest)), splat(<real>rule.per_span)))
    return muladd(turns, splat(<real>-rule.span), values)


cdef inline bint holds_nan(Vec[real] values) noexcept nogil:
    cdef size_t i
    cdef bint found = False
    for i in range(VECTOR_BYTES // sizeof(real)):
        found |= lane(values, i) != lane(values, i)
    return found


cdef inline Vec[real] store_saturated(stored* target, Vec[real] values, int count, bint MAYBE_NAN) noexcept nogil:
    """Round to a narrower type; NaN gives 0. The result is NaN where the value was, and never +infinity."""
    cdef bint signed_type = <stored>-1 < <stored>1
    cdef double top = <double>(<uint64_t>-1 >> (64 - 8 * sizeof(stored) + signed_type))
    cdef Vec[real] capped = smaller(splat(<real>top), values)
    if stored is float:
        store_as(target, values, count)
        return splat(<real>0)
    else:
        values = if_equal(capped, capped, capped, splat(<real>0)) if signed_type and MAYBE_NAN else capped
        store_rounded(target, larger(values, splat(<real>(-top - 1 if signed_type else 0))), count)
        return capped


cdef inline void store_typed(char* row, Py_ssize_t x, Vec[float] values, int count, int target_type) noexcept nogil:
    """For results that cannot be NaN."""
    if target_type == AS_UINT8:
        store_saturated(<uint8_t*>row + x, values, count, False)
    elif target_type == AS_UINT16:
        store_saturated(<uint16_t*>row + x, values, count, False)
    else:
        store_saturated(<int16_t*>row + x, values, count, False)


cdef int narrow(const real* source, stored* target, const Plane* shape, const Operands* _) noexcept nogil:
    cdef Plane plane = shape[0]
    cdef Py_ssize_t lanes = VECTOR_BYTES // sizeof(real), last = max(plane.length - lanes, 0), x, _row
    cdef int count = min(plane.length, lanes)
    cdef Vec[real] total = splat(<real>0)
    for _row in range(plane.rows):
        x = 0
        while x < last:
            total = add(total, store_saturated(target + x, load(source + x), lanes, True))
            x += lanes
        total = add(total, store_saturated(target + last, load_first(source + last, count), count, True))
        source = <const real*>at(source, plane.source_pitch)
        target = <stored*>at(target, plane.target_pitch)
    return holds_nan(total)


ctypedef fused byte:
    int8_t
    uint8_t


cdef int saturate(const int16_t* source, byte* target, const Plane* shape, const Operands* _) noexcept nogil:
    cdef Plane plane = shape[0]
    cdef Py_ssize_t lanes = VECTOR_BYTES // 2, x, _row
    cdef Vec[int16_t] low = splat(<int16_t>(-128 if byte is int8_t else 0)), high = add(low, splat(<int16_t>255))
    for _row in range(plane.rows):
        x = 0
        while x < plane.length:
            store_as(target + x, smaller(high, larger(low, load(source + x))), min(plane.length - x, lanes))
            x += lanes
        source = <const int16_t*>at(source, plane.source_pitch)
        target = <byte*>at(target, plane.target_pitch)
    return 0


ctypedef fused wide:
    int64_t
    uint64_t


cdef int narrow_wide(const double* source, wide* target, const Plane* plane, const Operands* _) noexcept nogil:
    """`narrow` for 64-bit integers, whose limits are not float64 values."""
    cdef wide top = <wide>(<uint64_t>-1 >> (wide is int64_t)), result
    cdef Py_ssize_t row, x
    cdef double value, shift
    cdef bint saw_nan = False
    for row in range(plane.rows):
        for x in range(plane.length):
            memcpy(&value, at(source + x, row * plane.source_pitch), 8)
            shift = 0 if not -2.0**52 < value < 2.0**52 else 2.0**52 if value > 0 else -2.0**52
            value = (value + shift) - shift
            saw_nan |= value != value
            result = 0 if value != value else top if value >= <double>top else ~top if value <= ~top else <wide>value
            memcpy(<char*>at(target + x, row * plane.target_pitch), &result, 8)
    return saw_nan


cdef int from_half(const uint16_t* source, real* target, const Plane* plane, const Operands* _) noexcept nogil:
    cdef Py_ssize_t row, x
    cdef uint16_t half
    cdef uint32_t bits, tiny
    cdef float value
    for row in range(plane.rows):
        for x in range(plane.length):
            memcpy(&half, at(source + x, row * plane.source_pitch), 2)
            bits = <uint32_t>(half & 0x7fff) << 13
            value = <float>(half & 0x3ff) * <float>2.0**-24
            memcpy(&tiny, &value, 4)
            bits = tiny if bits < 0x800000 else bits | 0x7f800000 if bits >= 0xf800000 else bits + (112 << 23)
            bits |= <uint32_t>(half & 0x8000) << 16
            memcpy(&value, &bits, 4)
            (<real*>at(target, row * plane.target_pitch))[x] = value
    return 0


cdef int to_half(const real* source, uint16_t* target, const Plane* plane, const Operands* _) noexcept nogil:
    cdef Py_ssize_t row, x
    cdef uint16_t half
    cdef uint64_t bits, size, tiny
    cdef double value
    for row in range(plane.rows):
        for x in range(plane.length):
            value = (<const real*>at(source, row * plane.source_pitch))[x]
            memcpy(&bits, &value, 8)
            size = bits << 1 >> 1
            value = abs(value) + 2.0**28  # leaves a subnormal's ten bits, rounded, at the bottom
            memcpy(&tiny, &value, 8)
            if size >> 52 < 1023 - 14:
                half = tiny & 0x7ff
            elif value != value:
                half = 0x7e00
            else:
                size += (<uint64_t>1 << 41) - 1 + (size >> 42 & 1)  # ties to even
                half = min((size >> 42) - ((1023 - 15) << 10), <uint64_t>0x7c00)
            half |= bits >> 63 << 15
            memcpy(<char*>at(target + x, row * plane.target_pitch), &half, 2)
    return 0


cdef void export_conversions(const number* kind):
    cdef int own = type_of(kind)
    if number is not double:
        loops.convert[own][F8] = <Loop>widen[number, double]
        if number is int64_t or number is uint64_t:
            loops.convert[F8][own] = <Loop>narrow_wide[number]
        else:
            loops.convert[F8][own] = <Loop>narrow[double, number]
            if number is not float:
                loops.convert[own][I8] = <Loop>widen[number, int64_t]
    if number is int8_t or number is uint8_t:
        loops.convert[own][I2] = loops.convert[own][U2] = <Loop>widen[number, int16_t]
        loops.convert[I2][own] = <Loop>saturate[number]
    if number is int8_t or number is uint8_t or number is int16_t or number is uint16_t:
        loops.convert[own][F4] = <Loop>widen[number, float]
        loops.convert[F4][own] = <Loop>narrow[float, number]
    if number is float or number is double:
        loops.convert[F2][own], loops.convert[own][F2] = <Loop>from_half[number], <Loop>to_half[number]
