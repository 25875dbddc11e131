# Maximum, minimum and sum over a window, with the operation as a parameter.
#
# `combine` takes a short list of taps directly. `slide` takes a long run in constant time per element, from
# the suffixes and prefixes of blocks (van Herk, Gil and Werman). Neither subtracts, so a NaN or a spike
# reaches only its own windows.

cdef enum:
    CHAINS = 4  # vectors reduced side by side, to hide the operation's latency


cdef inline Py_ssize_t stored_size(Py_ssize_t own, int TYPE) noexcept nogil:
    return own if TYPE == OWN_TYPE else 1 if TYPE == AS_UINT8 else 4 if TYPE == AS_FLOAT32 else 2


cdef inline Vec[number] fetch(const char* start, int VECTOR, int count, Vec[number] scale, int OPERATION,
                              int TYPE) noexcept nogil:
    """`count` lanes. Sums of floats are scaled on the way in, so that they cannot overflow."""
    cdef int x = VECTOR * (VECTOR_BYTES // sizeof(number))
    cdef Vec[number] values
    if TYPE == OWN_TYPE:
        values = load_first(<const number*>start + x, count)
    elif number is double:
        load_as(&values, <const float*>start + x, count)
    elif number is uint16_t:
        load_as(&values, <const uint8_t*>start + x, count)
    elif number is float:
        if TYPE == AS_UINT8:
            load_as(&values, <const uint8_t*>start + x, count)
        elif TYPE == AS_UINT16:
            load_as(&values, <const uint16_t*>start + x, count)
        else:
            load_as(&values, <const int16_t*>start + x, count)
    if number is float or number is double:
        if OPERATION == SUM:
            return multiply(values, scale)
    return values


cdef inline Vec[number] merge(Vec[number] a, Vec[number] b, int OPERATION) noexcept nogil:
    if OPERATION == SUM:
        return add(a, b)
    cdef Vec[number] best = larger(b, a) if OPERATION == MAX or OPERATION == NANMAX else smaller(b, a)
    if number is float or number is double:  # `best` is `a` where either is NaN
        return if_equal(b, b, best, b) if OPERATION == MAX or OPERATION == MIN else if_equal(a, a, best, b)
    else:
        return best


cdef inline Vec[real] quotient(Vec[real] total, Vec[real] divisor) noexcept nogil:
    """Rounding may not carry the mean of the largest floats over into infinity."""
    cdef real top = FLT_MAX if real is float else DBL_MAX
    return larger(smaller(splat(-top), total), smaller(larger(splat(top), total), divide(total, divisor)))


cdef inline Vec[uint16_t] whole_quotient(Vec[uint16_t] total, const Division* rule) noexcept nogil:
    total = multiply_high(total, splat(<uint16_t>rule.high))
    return multiply_high(total, splat(<uint16_t>rule.low)) if rule.low else total


cdef inline Vec[uint16_t] rounded_quotient(Vec[uint16_t] total, const Division* rule) noexcept nogil:
    cdef Vec[uint16_t] odd = splat(<uint16_t>0)
    if rule.ties_to_even:
        odd = multiply_high(multiply(whole_quotient(total, rule), splat(<uint16_t>0x8000)), splat(<uint16_t>2))
    return whole_quotient(add(add(total, splat(<uint16_t>rule.bias)), odd), rule)


cdef inline Vec[number] halved(Vec[number] a, Vec[number] b, bint pairwise, int OPERATION) noexcept nogil:
    return merge(evens(a, b), odds(a, b), OPERATION) if pairwise else evens(a, b)


cdef inline Vec[number] divisor_of(const Operands* window, const number* _) noexcept nogil:
    return splat(<number>(1 / window.divisor if window.by_reciprocal else window.divisor))


cdef inline void deliver(char* row, Py_ssize_t x, Regs[number]* results, int last, const Operands* window,
                         Vec[number] factor, int OPERATION, int VECTORS) noexcept nogil:
    """Finish a mean, and store. Only `last` lanes of the last vector count."""
    cdef int i, lanes = VECTOR_BYTES // sizeof(number)
    if number is float or number is double:
        if OPERATION == SUM and window.by_reciprocal:
            for i in range(VECTORS):
                results[0][i] = multiply(results[0][i], factor)
        elif OPERATION == SUM and window.values != NULL:
            for i in range(VECTORS):
                results[0][i] = quotient(results[0][i],
                                         multiply(load(<const number*>window.values + x + i * lanes), factor))
        elif OPERATION == SUM and window.divisor:
            for i in range(VECTORS):
                results[0][i] = quotient(results[0][i], factor)
        elif OPERATION == SUM and window.ties_up:
            for i in range(VECTORS):
                results[0][i] = floored(add(results[0][i], splat(<number>0.5)))
    if number is uint16_t:
        if OPERATION == SUM and window.target_type == AS_UINT8:
            for i in range(VECTORS):
                store_within(<uint8_t*>row + x + i * lanes, rounded_quotient(results[0][i], &window.division),
                             last if i == VECTORS - 1 else lanes)
            return
    if number is float:
        if OPERATION == SUM and window.target_type != OWN_TYPE:
            unroll()
            for i in range(4):
                if i < VECTORS:
                    store_typed(row, x + i * lanes, results[0][i], last if i == VECTORS - 1 else lanes,
                                window.target_type)
            return
    for i in range(VECTORS):
        store_first(<number*>row + x + i * lanes, results[0][i], last if i == VECTORS - 1 else lanes)


cdef inline Py_ssize_t combine_span(const char* source, char* target, Py_ssize_t x, Py_ssize_t length,
                                    const Operands* window, Vec[number] scale, Vec[number] factor,
                                    int OPERATION, int TYPE, int VECTORS, int HALVINGS) noexcept nogil:
    """From column `x`, while each of VECTORS vectors has an output to give. Returns the next column."""
    cdef Py_ssize_t lanes = VECTOR_BYTES // sizeof(number), tap
    cdef Regs[number] best
    cdef Py_ssize_t size = stored_size(sizeof(number), TYPE)
    cdef const char* start
    cdef const char* row
    cdef int i
    while x + (VECTORS - 1) * lanes < length:
        fetch_ahead(window, x, 1, VECTORS * lanes)
        start = source + (x << HALVINGS) * size
        row = opaque(start + window.taps[0])
        unroll()
        for i in range(8):
            if i < VECTORS << HALVINGS:
                best[i] = fetch(row, i, lanes, scale, OPERATION, TYPE)
        for tap in range(1, window.count):
            row = opaque(start + window.taps[tap])
            unroll()
            for i in range(8):
                if i < VECTORS << HALVINGS:
                    best[i] = merge(best[i], fetch(row, i, lanes, scale, OPERATION, TYPE), OPERATION)
        unroll()
        for i in range(4):
            if HALVINGS > 0 and 2 * i < VECTORS << HALVINGS:
                best[i] = halved(best[2 * i], best[2 * i + 1], window.pairwise, OPERATION)
        if HALVINGS > 1:
            best[0] = halved(best[0], best[1], window.pairwise, OPERATION)
        deliver(target, x, &best, min(length - x - (VECTORS - 1) * lanes, lanes), window, factor, OPERATION, VECTORS)
        x += VECTORS * lanes
    return x


cdef inline void combine_plane(const number* source, number* target, Plane plane, Operands window,
                               int OPERATION, int TYPE) noexcept nogil:
    cdef Vec[number] scale = splat(<number>window.scale)
    cdef Vec[number] factor = divisor_of(&window, source)
    cdef Py_ssize_t x, row, length = plane.length
    cdef const char* line
    cdef char* out
    for row in range(plane.rows):
        line, out = at(source, row * plane.source_pitch), <char*>at(target, row * plane.target_pitch)
        if row and window.ahead:
            window.ahead += window.ahead_pitch
        if window.halvings == 0:
            x = combine_span(line, out, 0, length, &window, scale, factor, OPERATION, TYPE, CHAINS, 0)
            x = combine_span(line, out, x, length, &window, scale, factor, OPERATION, TYPE, 2, 0)
            combine_span(line, out, x, length, &window, scale, factor, OPERATION, TYPE, 1, 0)
        elif window.halvings == 1:
            x = combine_span(line, out, 0, length, &window, scale, factor, OPERATION, TYPE, TILE_VECTORS, 1)
            x = combine_span(line, out, x, length, &window, scale, factor, OPERATION, TYPE, 2, 1)
            combine_span(line, out, x, length, &window, scale, factor, OPERATION, TYPE, 1, 1)
        else:
            combine_span(line, out, 0, length, &window, scale, factor, OPERATION, TYPE, 1, 2)


cdef inline Py_ssize_t slide_span(const char* source, number* target, Py_ssize_t x, const Plane* plane,
                                  const Operands* window, int OPERATION, int TYPE, bint IS_LISTED,
                                  int VECTORS) noexcept nogil:
    """Row r of the target is the suffix of one block of rows from r, merged with a prefix of the next block.

    Where each row IS_LISTED in `taps`, nothing past its end is read.
    """
    cdef Py_ssize_t lanes = VECTOR_BYTES // sizeof(number), size = window.count, first, row, last
    cdef Vec[number] scale = splat(<number>window.scale), values
    cdef Regs[number] best
    cdef const char* start
    cdef const char* line
    cdef number* out
    cdef int i
    while x + (VECTORS - 1) * lanes + (lanes - 1) * (IS_LISTED and VECTORS > 1) < plane.length:
        last = lanes if IS_LISTED and VECTORS > 1 else min(plane.length - x - (VECTORS - 1) * lanes, lanes)
        first, start = 0, source + x * stored_size(sizeof(number), TYPE)
        while first < plane.rows:
            for row in range(first + size - 1, first - 1, -1):
                line = start + (window.taps[row] if IS_LISTED else row * plane.source_pitch)
                for i in range(VECTORS):
                    values = fetch(line, i, last if IS_LISTED else lanes, scale, OPERATION, TYPE)
                    best[i] = values if row == first + size - 1 else merge(best[i], values, OPERATION)
                if row < plane.rows:
                    out = <number*>at(target + x, row * plane.target_pitch)
                    for i in range(VECTORS):
                        store_first(out + i * lanes, best[i], last if i == VECTORS - 1 else lanes)
            for row in range(first + 1, min(first + size, plane.rows)):
                line = start + (window.taps[row + size - 1] if IS_LISTED else (row + size - 1) * plane.source_pitch)
                out = <number*>at(target + x, row * plane.target_pitch)
                for i in range(VECTORS):
                    values = fetch(line, i, last if IS_LISTED else lanes, scale, OPERATION, TYPE)
                    best[i] = values if row == first + 1 else merge(best[i], values, OPERATION)
                    store_first(out + i * lanes, merge(load(out + i * lanes), best[i], OPERATION),
                                last if i == VECTORS - 1 else lanes)
            first += size
        x += VECTORS * lanes
    return x


cdef inline void reduce_plane(const number* source, number* target, Plane plane, Operands window,
                              int OPERATION) noexcept nogil:
    cdef Py_ssize_t x
    if window.taps != NULL:
        combine_plane(source, target, plane, window, OPERATION, OWN_TYPE)
    else:
        x = slide_span(<const char*>source, target, 0, &plane, &window, OPERATION, OWN_TYPE, False, CHAINS)
        slide_span(<const char*>source, target, x, &plane, &window, OPERATION, OWN_TYPE, False, 1)


cdef int combine(const number* source, number* target, const Plane* plane, const Operands* window) noexcept nogil:
    if number is float or number is uint16_t:
        if window.source_type == AS_UINT8:
            combine_plane(source, target, plane[0], window[0], SUM, AS_UINT8)
        elif number is float and window.source_type == AS_UINT16:
            combine_plane(source, target, plane[0], window[0], SUM, AS_UINT16)
        if window.source_type != OWN_TYPE:
            return 0
    if window.operation == MAX:
        reduce_plane(source, target, plane[0], window[0], MAX)
    elif window.operation == MIN:
        reduce_plane(source, target, plane[0], window[0], MIN)
    elif number is uint16_t:
        reduce_plane(source, target, plane[0], window[0], SUM)
    elif number is float or number is double:
        if window.operation == SUM:
            reduce_plane(source, target, plane[0], window[0], SUM)
        elif window.operation == NANMAX:
            reduce_plane(source, target, plane[0], window[0], NANMAX)
        else:
            reduce_plane(source, target, plane[0], window[0], NANMIN)
    return 0


cdef int slide_down(const number* source, number* target, const Plane* plane, const Operands* window) noexcept nogil:
    """A window of `count` taps, `lag` rows apart. The target must be scratch: it is read back in whole vectors."""
    cdef Plane rows
    cdef Py_ssize_t first
    for first in range(min(window.lag, plane.rows)):
        rows = phase(plane[0], first, window.lag)
        combine(<const number*>at(source, first * plane.source_pitch),
                <number*>at(target, first * plane.target_pitch), &rows, window)
    return 0


cdef int slide_along(const number* source, number* target, const Plane* plane, const Operands* window) noexcept nogil:
    """The same along each row, folded into rows of `lag` elements. It runs up to `lag` elements past the row's end."""
    cdef Py_ssize_t row, size = sizeof(number), lag = window.lag
    cdef Plane folded = Plane((plane.length - 1) // lag + 1, min(lag, plane.length), lag * size, lag * size, size, size)
    for row in range(plane.rows):
        combine(<const number*>at(source, row * plane.source_pitch),
                <number*>at(target, row * plane.target_pitch), &folded, window)
    return 0


cdef void export_reductions(const number* kind):
    cdef int own = type_of(kind)
    loops.combine[own] = <Loop>combine[number]
    loops.slide_down[own], loops.slide_along[own] = <Loop>slide_down[number], <Loop>slide_along[number]
