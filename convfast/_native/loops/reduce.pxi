# Maximum, minimum and sum over a window, with the operation as a parameter.
#
# `combine` takes a short list of taps directly. `slide` takes a long run in constant time per element, from
# the suffixes and prefixes of blocks (van Herk, Gil and Werman). Neither subtracts, so a NaN or a spike
# reaches only its own windows.

cdef enum:
    MAX
    MIN
    SUM
    NANMAX
    NANMIN

cdef enum:
    CHAINS = 4  # vectors reduced side by side, to hide the operation's latency

REDUCTIONS = {"max": MAX, "min": MIN, "sum": SUM, "nanmax": NANMAX, "nanmin": NANMIN}


cdef inline Vec[number] fetch(const number* source, Vec[number] scale, int OPERATION) noexcept nogil:
    """Sums of floats are scaled on the way in, so that they cannot overflow."""
    if number is float or number is double:
        if OPERATION == SUM:
            return multiply(load(source), scale)
    return load(source)


cdef inline Vec[number] merge(Vec[number] a, Vec[number] b, int OPERATION) noexcept nogil:
    if OPERATION == SUM:
        return add(a, b)
    cdef Vec[number] best = larger(b, a) if OPERATION == MAX or OPERATION == NANMAX else smaller(b, a)
    if number is float or number is double:  # `best` is `a` where either is NaN
        return if_equal(b, b, best, b) if OPERATION == MAX or OPERATION == MIN else if_equal(a, a, best, b)
    else:
        return best


cdef inline Py_ssize_t combine_span(const number* source, number* target, Py_ssize_t x, Py_ssize_t length,
                                    const Operands* window, int OPERATION, int VECTORS) noexcept nogil:
    cdef Py_ssize_t lanes = VECTOR_BYTES // sizeof(number), tap
    cdef Vec[number] scale = splat(<number>window.scale)
    cdef Regs[number] best
    cdef const number* values
    cdef int i
    while x + (VECTORS - 1) * lanes < length:
        values = <const number*>at(source + x, window.taps[0])
        for i in range(VECTORS):
            best[i] = fetch(values + i * lanes, scale, OPERATION)
        for tap in range(1, window.count):
            values = <const number*>at(source + x, window.taps[tap])
            for i in range(VECTORS):
                best[i] = merge(best[i], fetch(values + i * lanes, scale, OPERATION), OPERATION)
        for i in range(VECTORS):
            store_first(target + x, best[i], min(length - x, lanes) if i == VECTORS - 1 else lanes)
            x += lanes
    return x


cdef inline void combine_plane(const number* source, number* target, Plane plane, Operands window,
                               int OPERATION) noexcept nogil:
    cdef Py_ssize_t x, _row
    for _row in range(plane.rows):
        x = combine_span(source, target, 0, plane.length, &window, OPERATION, CHAINS)
        x = combine_span(source, target, x, plane.length, &window, OPERATION, 2)
        combine_span(source, target, x, plane.length, &window, OPERATION, 1)
        source = <const number*>at(source, plane.source_pitch)
        target = <number*>at(target, plane.target_pitch)


cdef inline Py_ssize_t slide_span(const number* source, number* target, Py_ssize_t x, const Plane* plane,
                                  const Operands* window, int OPERATION, int VECTORS) noexcept nogil:
    """Row r of the target is the suffix of one block of rows from r, merged with a prefix of the next block."""
    cdef Py_ssize_t lanes = VECTOR_BYTES // sizeof(number), size = window.count, first, row, last
    cdef Vec[number] scale = splat(<number>window.scale), values
    cdef Regs[number] best
    cdef const number* line
    cdef number* out
    cdef int i
    while x + (VECTORS - 1) * lanes < plane.length:
        last = min(plane.length - x - (VECTORS - 1) * lanes, lanes)
        first = 0
        while first < plane.rows:
            for row in range(first + size - 1, first - 1, -1):
                line = <const number*>at(source + x, row * plane.source_pitch)
                for i in range(VECTORS):
                    values = fetch(line + i * lanes, scale, OPERATION)
                    best[i] = values if row == first + size - 1 else merge(best[i], values, OPERATION)
                if row < plane.rows:
                    out = <number*>at(target + x, row * plane.target_pitch)
                    for i in range(VECTORS):
                        store_first(out + i * lanes, best[i], last if i == VECTORS - 1 else lanes)
            for row in range(first + 1, min(first + size, plane.rows)):
                line = <const number*>at(source + x, (row + size - 1) * plane.source_pitch)
                out = <number*>at(target + x, row * plane.target_pitch)
                for i in range(VECTORS):
                    values = fetch(line + i * lanes, scale, OPERATION)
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
        combine_plane(source, target, plane, window, OPERATION)
    else:
        x = slide_span(source, target, 0, &plane, &window, OPERATION, CHAINS)
        slide_span(source, target, x, &plane, &window, OPERATION, 1)


cdef int combine(const number* source, number* target, const Plane* plane, const Operands* window) noexcept nogil:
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
    LOOPS["combine", code(kind)] = <size_t>combine[number]
    LOOPS["slide_down", code(kind)] = <size_t>slide_down[number]
    LOOPS["slide_along", code(kind)] = <size_t>slide_along[number]
