# Weighted sums on a tile of registers.
#
# A kernel arrives as columns of up to MAX_HEIGHT taps. The taps of a column lie one register apart in
# the tile, so each load feeds several sums: down the rows or, for a long flat kernel, ALONG them.

ctypedef fused summed:
    float
    double
    uint16_t  # unsigned, since sums may wrap; the bits are those of the signed types
    uint64_t

cdef enum:
    MAX_HEIGHT = 6
    # Sixteen sums and their weights fit in 32 registers, and nine in 16: enough to hide the multiply-add latency.
    TILE_ROWS = 2 + (VECTOR_REGISTERS >> 4)
    TILE_VECTORS = 2 + (VECTOR_REGISTERS >> 4)
    LINE_VECTORS = 4 + (VECTOR_REGISTERS >> 2)


cdef inline void add_products(Regs[summed]* sums, Regs[summed]* weight, Vec[summed] values, int ROW, int VECTOR,
                              int HEIGHT, int ROWS, int VECTORS, bint ALONG) noexcept nogil:
    cdef int tap, row, vector
    if HEIGHT > 1:
        values = held(values)
    unroll()
    for tap in range(6):
        row, vector = ROW - (0 if ALONG else tap), VECTOR - (tap if ALONG else 0)
        if tap < HEIGHT and 0 <= row < ROWS and 0 <= vector < VECTORS:
            sums[0][row * VECTORS + vector] = muladd(values, weight[0][tap], sums[0][row * VECTORS + vector])


cdef inline void add_columns(Regs[summed]* sums, const char* source, const summed* weights, const Columns* run,
                             Py_ssize_t pitch, int HEIGHT, int ROWS, int VECTORS, bint ALONG) noexcept nogil:
    cdef Regs[summed] weight
    cdef Py_ssize_t _column
    cdef int i, j, row, vector
    for _column in range(run.count):
        unroll()
        for i in range(17):  # in the direction that shares loads, so that few weights are live at once
            if i < HEIGHT:
                weight[i] = splat(<summed>weights[i])
            unroll()
            for j in range(8):
                row, vector = j if ALONG else i, i if ALONG else j
                if i < (VECTORS if ALONG else ROWS) + HEIGHT - 1 and j < (ROWS if ALONG else VECTORS):
                    add_products(sums, &weight, load(<const summed*>(source + row * pitch + vector * VECTOR_BYTES)),
                                 row, vector, HEIGHT, ROWS, VECTORS, ALONG)
        source += run.step
        weights += HEIGHT


cdef inline void store_narrow(char* target, Py_ssize_t x, Py_ssize_t pitch, Regs[float]* sums, int last, int ROWS,
                              int VECTORS, int TYPE) noexcept nogil:
    cdef int i, lanes = VECTOR_BYTES // 4
    unroll()
    for i in range(16):
        if i < ROWS * VECTORS:
            store_typed(target + i // VECTORS * pitch, x + i % VECTORS * lanes, sums[0][i],
                        last if i % VECTORS == VECTORS - 1 else lanes, TYPE)


cdef void carry_bank(summed* bank, summed* carried, Py_ssize_t pitch, int rows, int length, int carry) noexcept nogil:
    cdef int _row, x
    for _row in range(rows):
        for x in range(length):
            carried[x] = bank[x] if carry == CARRY_FIRST else carried[x] + bank[x]
            bank[x] = carried[x] if carry == CARRY_BACK else 0
        bank, carried = <summed*>at(bank, pitch), carried + length


cdef inline void weigh_tile(const summed* source, summed* target, Py_ssize_t x, const Plane* plane,
                            const Operands* kernel, int last, int ROWS, int VECTORS, bint ALONG) noexcept nogil:
    """One tile of sums. Only `last` lanes of the rightmost vectors are stored."""
    cdef Regs[summed] sums
    cdef summed[8 * VECTOR_BYTES] carried
    cdef const summed* weights = <const summed*>kernel.values
    cdef const Columns* run = <const Columns*>kernel.taps
    cdef const Columns* end = run + kernel.count
    cdef const char* start
    cdef summed* out
    cdef Py_ssize_t pitch = plane.source_pitch
    cdef int i, lanes = VECTOR_BYTES // sizeof(summed)
    cdef bint banked = False
    while True:
        unroll()
        for i in range(16):
            sums[i] = splat(<summed>0)
        while run != end and run.height:
            start = at(source + x, run.offset)
            if run.height == 1:
                add_columns(&sums, start, weights, run, pitch, 1, ROWS, VECTORS, ALONG)
            elif run.height == 2:
                add_columns(&sums, start, weights, run, pitch, 2, ROWS, VECTORS, ALONG)
            elif run.height == 3:
                add_columns(&sums, start, weights, run, pitch, 3, ROWS, VECTORS, ALONG)
            elif run.height == 4:
                add_columns(&sums, start, weights, run, pitch, 4, ROWS, VECTORS, ALONG)
            elif run.height == 5:
                add_columns(&sums, start, weights, run, pitch, 5, ROWS, VECTORS, ALONG)
            else:
                add_columns(&sums, start, weights, run, pitch, MAX_HEIGHT, ROWS, VECTORS, ALONG)
            weights += run.count * run.height
            run += 1
        if banked:
            unroll()
            for i in range(16):
                if i < ROWS * VECTORS:
                    out = <summed*>at(target + x, i // VECTORS * plane.target_pitch + i % VECTORS * VECTOR_BYTES)
                    sums[i] = add(sums[i], load_first(out, last if i % VECTORS == VECTORS - 1 else lanes))
        if summed is float or summed is double:
            if kernel.ties_up and run == end:
                unroll()
                for i in range(16):
                    if i < ROWS * VECTORS:
                        sums[i] = floored(add(sums[i], splat(<summed>0.5)))
        if summed is float:
            if kernel.target_type == AS_UINT8:
                store_narrow(<char*>target, x, plane.target_pitch, &sums, last, ROWS, VECTORS, AS_UINT8)
            elif kernel.target_type == AS_UINT16:
                store_narrow(<char*>target, x, plane.target_pitch, &sums, last, ROWS, VECTORS, AS_UINT16)
            elif kernel.target_type == AS_INT16:
                store_narrow(<char*>target, x, plane.target_pitch, &sums, last, ROWS, VECTORS, AS_INT16)
            if kernel.target_type != OWN_TYPE:  # then there is only one bank
                return
        unroll()
        for i in range(16):
            if i < ROWS * VECTORS:
                out = <summed*>at(target + x, i // VECTORS * plane.target_pitch + i % VECTORS * VECTOR_BYTES)
                store_first(out, sums[i], last if i % VECTORS == VECTORS - 1 else lanes)
        if run == end:
            return
        if run.count != NO_CARRY:
            carry_bank(target + x, &carried[0], plane.target_pitch, ROWS, (VECTORS - 1) * lanes + last, run.count)
        run, banked = run + 1, True


cdef inline Py_ssize_t weigh_span(const summed* source, summed* target, const Plane* plane, const Operands* kernel,
                                  Py_ssize_t x, int ROWS, int VECTORS, bint ALONG) noexcept nogil:
    """Tiles from column `x` on, as far as they are worth it. Returns the next column."""
    cdef Py_ssize_t lanes = VECTOR_BYTES // sizeof(summed), left
    while x < plane.length:
        left = (plane.length - x - 1) // lanes + 1
        if left < VECTORS:
            # A tile of fewer than eight sums waits on latency, so stepping back to repeat some work is cheaper.
            if (ROWS > 1 and left <= 2) or x < (VECTORS - left) * lanes:
                break
            x -= (VECTORS - left) * lanes
        fetch_ahead(kernel, x, ROWS, VECTORS * lanes)
        weigh_tile(source, target, x, plane, kernel, min(plane.length - x - (VECTORS - 1) * lanes, lanes),
                   ROWS, VECTORS, ALONG)
        x += VECTORS * lanes
    return x


cdef inline void weigh_rows(const summed* source, summed* target, Plane plane, Operands kernel,
                            bint ALONG) noexcept nogil:
    cdef Py_ssize_t x, row = 0
    cdef const summed* top
    cdef summed* out
    cdef const char* ahead = kernel.ahead
    while row < plane.rows:
        if plane.rows >= TILE_ROWS:
            row = min(row, plane.rows - TILE_ROWS)
        kernel.ahead = ahead + row * kernel.ahead_pitch if ahead else NULL
        top, out = <const summed*>at(source, row * plane.source_pitch), <summed*>at(target, row * plane.target_pitch)
        if plane.rows >= TILE_ROWS:
            x = weigh_span(top, out, &plane, &kernel, 0, TILE_ROWS, TILE_VECTORS, ALONG)
            x = weigh_span(top, out, &plane, &kernel, x, TILE_ROWS, 2, ALONG)
            weigh_span(top, out, &plane, &kernel, x, TILE_ROWS, 1, ALONG)
            row += TILE_ROWS
        else:
            x = weigh_span(top, out, &plane, &kernel, 0, 1, LINE_VECTORS if ALONG else 8, ALONG)
            x = weigh_span(top, out, &plane, &kernel, x, 1, 4, ALONG)
            weigh_span(top, out, &plane, &kernel, x, 1, 1, ALONG)
            row += 1


cdef int weigh_down(const summed* source, summed* target, const Plane* plane, const Operands* kernel) noexcept nogil:
    """The taps of a column are `kernel.lag` rows apart, so rows that far apart share loads."""
    cdef Py_ssize_t first
    for first in range(min(kernel.lag, plane.rows)):
        weigh_rows(<const summed*>at(source, first * plane.source_pitch),
                   <summed*>at(target, first * plane.target_pitch), phase(plane[0], first, kernel.lag),
                   kernel[0], False)
    return 0


cdef int weigh_along(const real* source, real* target, const Plane* plane, const Operands* kernel) noexcept nogil:
    """The taps of a column are one vector apart in the same row."""
    weigh_rows(source, target, plane[0], kernel[0], True)
    return 0


loops.tile_side, loops.column_height = TILE_ROWS, MAX_HEIGHT
loops.weigh_down[F4], loops.weigh_down[F8] = <Loop>weigh_down[float], <Loop>weigh_down[double]
loops.weigh_down[I2], loops.weigh_down[I8] = <Loop>weigh_down[uint16_t], <Loop>weigh_down[uint64_t]
loops.weigh_along[F4], loops.weigh_along[F8] = <Loop>weigh_along[float], <Loop>weigh_along[double]
