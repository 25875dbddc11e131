# The multiply-add loop that layers and their gradients share, on a tile of registers, and what follows it.

cdef enum:
    CACHED_WEIGHT_BYTES = 40960  # stay in the first-level cache while the rows go by
    # Registers that hold sums; the rest hold weights and one value.
    SUM_REGISTERS = 3 * VECTOR_REGISTERS >> 2

MOST_CACHED_WEIGHT_BYTES = CACHED_WEIGHT_BYTES

# sums[places[i]] = start + the sum over k of source[rows[i] + terms[k]] * weights[k]. Sums, start and each weight
# are a panel wide; a source is one number, or in a lanewise layer a panel too.
cdef struct Product:
    const char* source
    const Size* rows
    const Size* places
    Size row_count
    const Size* terms
    Size term_count
    const char* weights
    const char* start  # NULL to add to the sums that are there
    char* sums
    Queue* queue
    Size length  # of the part of a panel that is computed


cdef inline Vec[real] clamped(Vec[real] values, Vec[real] floor, Vec[real] ceiling) noexcept nogil:
    """A NaN stays."""
    return smaller(ceiling, larger(floor, values))


cdef inline void multiply_tile(const real* weights, Size pitch, const Product* product, const real* limits, Size first,
                               int ROWS, int VECTORS, bint LANEWISE) noexcept nogil:
    cdef Regs[real] sums, weight
    cdef Vec[real] value
    cdef const char* rows[8]
    cdef const Size* term = product.terms
    cdef const Size* end = term + product.term_count
    cdef const Size* places = product.places + first
    cdef const char* start = product.start
    cdef char* target = product.sums
    # Full tiles always fetch, which halves their variants. With nothing queued, they fetch a line that is in use.
    cdef bint FETCH = ROWS > 4
    cdef bint fetches = FETCH and product.queue.head < product.queue.tail
    cdef const Size* line = &product.queue.lines[product.queue.head] if fetches else &product.queue.idle[0]
    if fetches:
        product.queue.head += product.term_count
    cdef const real* earlier
    cdef real* out
    cdef Size offset
    cdef int i, j
    unroll()
    for i in range(24):
        if i == ROWS * VECTORS:
            break
        sums[i] = splat(<real>0)
        if i < ROWS:
            rows[i] = product.source + product.rows[first + i]
    while term != end:
        offset = term[0]
        if FETCH:
            prefetch(<const void*>line[0])
            line += 1
        unroll()
        for j in range(4):
            if j < VECTORS:
                weight[j] = held(load_at(weights, j * VECTOR_BYTES))
        unroll()
        for i in range(8):
            if i < ROWS:
                if not LANEWISE:
                    value = splat(<real>(<const real*>(rows[i] + offset))[0])
                unroll()
                for j in range(4):
                    if j < VECTORS:
                        if LANEWISE:
                            value = load_at(<const real*>rows[i], offset + j * VECTOR_BYTES)
                        sums[i * VECTORS + j] = muladd(value, weight[j], sums[i * VECTORS + j])
        weights = <const real*>(<const char*>weights + pitch)
        term += 1
    cdef Vec[real] floor = splat(<real>limits[0]), ceiling = splat(<real>limits[1])
    unroll()
    for i in range(8):
        if i < ROWS:
            out = <real*>(target + places[i])
            earlier = <const real*>start if start != NULL else out
            unroll()
            for j in range(4):
                if j < VECTORS:
                    value = add(sums[i * VECTORS + j], load_at(earlier, j * VECTOR_BYTES))
                    store_at(out, j * VECTOR_BYTES, clamped(value, floor, ceiling))


cdef inline void multiply_rows(const real* weights, Size pitch, const Product* product, const real* limits,
                               int VECTORS, bint LANEWISE) noexcept nogil:
    cdef int ROWS = min(SUM_REGISTERS // VECTORS, 8)  # the addresses of more rows would not stay in registers
    cdef Size row = 0, count = product.row_count
    # One or two rows alone cannot hide the multiply-add latency, so they share the last full tile's.
    while count - row >= ROWS and not 0 < count - row - ROWS <= 2:
        multiply_tile(weights, pitch, product, limits, row, ROWS, VECTORS, LANEWISE)
        row += ROWS
    while count - row >= 4 and count - row != 5:
        multiply_tile(weights, pitch, product, limits, row, 4, VECTORS, LANEWISE)
        row += 4
    if count - row >= 3:
        multiply_tile(weights, pitch, product, limits, row, 3, VECTORS, LANEWISE)
        row += 3
    if count - row == 2:
        multiply_tile(weights, pitch, product, limits, row, 2, VECTORS, LANEWISE)
    elif count - row == 1:
        multiply_tile(weights, pitch, product, limits, row, 1, VECTORS, LANEWISE)


cdef void multiply_shared(const real* weights, Size pitch, const Product* product, const real* limits) noexcept nogil:
    cdef Size vectors = product.length // VECTOR_BYTES
    if vectors == 1:
        multiply_rows(weights, pitch, product, limits, 1, False)
    elif vectors == 2 or VECTOR_REGISTERS < 32:
        multiply_rows(weights, pitch, product, limits, 2, False)
    elif vectors == 3:
        multiply_rows(weights, pitch, product, limits, 3, False)
    else:
        multiply_rows(weights, pitch, product, limits, 4, False)


cdef void multiply_lanewise(const real* weights, Size pitch, Product product, const real* limits) noexcept nogil:
    """Two vectors at a time: each product needs its own load, so more would gain nothing."""
    while product.length > VECTOR_BYTES:
        multiply_rows(weights, pitch, &product, limits, 2, True)
        weights += 2 * VECTOR_BYTES // sizeof(real)
        product.source += 2 * VECTOR_BYTES
        product.sums += 2 * VECTOR_BYTES
        product.start += 2 * VECTOR_BYTES * (product.start != NULL)
        product.length -= 2 * VECTOR_BYTES
    if product.length:
        multiply_rows(weights, pitch, &product, limits, 1, True)


cdef void add_products(const real* weights, Size panel_bytes, Product product, bint lanewise, Size most, real floor,
                       real ceiling) noexcept nogil:
    """Any number of terms, in even parts of at most `most`. The finished sums are clamped."""
    cdef real[2] limits = [-INFINITY, INFINITY]
    cdef Size left = product.term_count
    if left > most or left * panel_bytes > CACHED_WEIGHT_BYTES:
        product.term_count = even_part(left, min(most, CACHED_WEIGHT_BYTES // panel_bytes))
    while left:
        product.term_count = min(product.term_count, left)
        if product.term_count == left:
            limits[0], limits[1] = floor, ceiling
        if lanewise:
            multiply_lanewise(weights, panel_bytes, product, <real*>limits)
        else:
            multiply_shared(weights, panel_bytes, &product, <real*>limits)
        left -= product.term_count
        weights += product.term_count * panel_bytes // sizeof(real)
        product.terms += product.term_count
        product.start = NULL


cdef void clamp(real* sums, Size length, real floor, real ceiling) noexcept nogil:
    cdef Size index
    for index in range(divide_up(length, VECTOR_BYTES)):
        store_at(sums, index * VECTOR_BYTES, clamped(load_at(sums, index * VECTOR_BYTES), splat(floor), splat(ceiling)))


cdef inline bint is_finite(Vec[real] values) noexcept nogil:
    cdef size_t index
    cdef bint finite = True
    values = multiply(values, splat(<real>0))
    for index in range(VECTOR_BYTES // sizeof(real)):
        finite &= lane(values, index) == 0
    return finite


cdef bint all_finite(const real* sums, Size length) noexcept nogil:
    cdef Vec[real] zero = splat(<real>0), total = zero
    cdef Size index
    for index in range(length // VECTOR_BYTES):
        total = muladd(load_at(sums, index * VECTOR_BYTES), zero, total)
    return is_finite(total)
