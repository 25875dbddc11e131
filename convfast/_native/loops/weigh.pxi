# Weighted sums on a tile of registers.
#
# A kernel arrives as columns of up to MAX_HEIGHT taps. The taps of a column lie one register apart in
# the tile, so each load feeds several sums: down the rows, or along a row for a long flat kernel.

ctypedef fused summed:
    float
    double
    int64_t

cdef enum:
    MAX_HEIGHT = 6
    # Sixteen sums and their weights fit in 32 registers, and eight in 16: enough to hide the multiply-add latency.
    TILE_ROWS = 4
    TILE_VECTORS = VECTOR_REGISTERS >> 3

COLUMN_HEIGHT = MAX_HEIGHT


cdef inline void add_products(Regs[summed]* sums, Regs[summed]* weight, Vec[summed] values, int I, int J,
                              int HEIGHT, int SHARED, int APART) noexcept nogil:
    cdef int tap
    unroll()
    for tap in range(6):
        if tap < HEIGHT and 0 <= I - tap < SHARED:
            sums[0][(I - tap) * APART + J] = muladd(values, weight[0][tap], sums[0][(I - tap) * APART + J])


cdef inline void add_columns(Regs[summed]* sums, const char* source, const summed* weights, const Run* run,
                             Py_ssize_t pitch, int HEIGHT, int SHARED, int APART) noexcept nogil:
    """SHARED sums, `pitch` bytes from each other, share loads; APART such groups lie side by side."""
    cdef Regs[summed] weight
    cdef Vec[summed] values
    cdef Py_ssize_t _column
    cdef int i, j
    for _column in range(run.count):
        unroll()
        for i in range(20):
            if i < HEIGHT:
                weight[i] = splat(<summed>weights[i])
            unroll()
            for j in range(8):
                if i < SHARED + HEIGHT - 1 and j < APART:
                    values = load(<const summed*>(source + i * pitch + j * VECTOR_BYTES))
                    if HEIGHT > 1 and SHARED > 1:
                        values = held(values)
                    add_products(sums, &weight, values, i, j, HEIGHT, SHARED, APART)
        source += run.step
        weights += HEIGHT


cdef inline void weigh_tile(const summed* source, summed* target, Py_ssize_t pitch, Py_ssize_t target_pitch,
                            const Operands* kernel, int last, int SHARED, int APART, bint ALONG) noexcept nogil:
    """One tile of sums. Only `last` lanes of the rightmost vector are stored."""
    cdef Regs[summed] sums
    cdef const summed* weights = <const summed*>kernel.values
    cdef const Run* run = <const Run*>kernel.taps
    cdef const Run* end = run + kernel.count
    cdef summed* out
    cdef int i, count, lanes = VECTOR_BYTES // sizeof(summed)
    cdef bint banked = False
    while True:
        unroll()
        for i in range(16):
            sums[i] = splat(<summed>0)
        while run != end and run.height:
            if run.height == 1:
                add_columns(&sums, at(source, run.offset), weights, run, pitch, 1, SHARED, APART)
            elif run.height == 2:
                add_columns(&sums, at(source, run.offset), weights, run, pitch, 2, SHARED, APART)
            elif run.height == 3:
                add_columns(&sums, at(source, run.offset), weights, run, pitch, 3, SHARED, APART)
            elif run.height == 4:
                add_columns(&sums, at(source, run.offset), weights, run, pitch, 4, SHARED, APART)
            elif run.height == 5:
                add_columns(&sums, at(source, run.offset), weights, run, pitch, 5, SHARED, APART)
            else:
                add_columns(&sums, at(source, run.offset), weights, run, pitch, MAX_HEIGHT, SHARED, APART)
            weights += run.count * run.height
            run += 1
        unroll()
        for i in range(16):
            if i < SHARED * APART:
                out = <summed*>at(target, i // APART * target_pitch + i % APART * VECTOR_BYTES)
                count = last if (i == SHARED - 1 if ALONG else i % APART == APART - 1) else lanes
                store_first(out, add(sums[i], load_first(out, count)) if banked else sums[i], count)
        if run == end:
            return
        run, banked = run + 1, True


cdef inline Py_ssize_t weigh_span(const summed* source, summed* target, const Plane* plane, const Operands* kernel,
                                  Py_ssize_t x, int ROWS, int VECTORS, bint ALONG) noexcept nogil:
    """Tiles of ROWS by VECTORS from column `x`, while each vector has an element to give. Returns the next column."""
    cdef Py_ssize_t lanes = VECTOR_BYTES // sizeof(summed), last
    while x + (VECTORS - 1) * lanes < plane.length:
        last = min(plane.length - x - (VECTORS - 1) * lanes, lanes)
        if ALONG:
            weigh_tile(source + x, target + x, VECTOR_BYTES, VECTOR_BYTES, kernel, last, VECTORS, 1, True)
        else:
            weigh_tile(source + x, target + x, plane.source_pitch, plane.target_pitch, kernel, last,
                       ROWS, VECTORS, False)
        x += VECTORS * lanes
    return x


cdef void weigh_rows(const summed* source, summed* target, Plane plane, const Operands* kernel) noexcept nogil:
    cdef Py_ssize_t x, row = 0
    cdef const summed* top
    cdef summed* out
    while row < plane.rows:
        if plane.rows >= TILE_ROWS:
            row = min(row, plane.rows - TILE_ROWS)
        top, out = <const summed*>at(source, row * plane.source_pitch), <summed*>at(target, row * plane.target_pitch)
        if plane.rows >= TILE_ROWS:
            x = weigh_span(top, out, &plane, kernel, 0, TILE_ROWS, TILE_VECTORS, False)
            if TILE_VECTORS > 2:
                x = weigh_span(top, out, &plane, kernel, x, TILE_ROWS, 2, False)
            weigh_span(top, out, &plane, kernel, x, TILE_ROWS, 1, False)
            row += TILE_ROWS
        else:
            x = weigh_span(top, out, &plane, kernel, 0, 1, 8, False)
            weigh_span(top, out, &plane, kernel, x, 1, 1, False)
            row += 1


cdef int weigh_down(const summed* source, summed* target, const Plane* plane, const Operands* kernel) noexcept nogil:
    """The taps of a column are `kernel.lag` rows apart, so rows that far apart share loads."""
    cdef Plane phase = plane[0]
    cdef Py_ssize_t first
    phase.source_pitch *= kernel.lag
    phase.target_pitch *= kernel.lag
    for first in range(min(kernel.lag, plane.rows)):
        phase.rows = (plane.rows - first - 1) // kernel.lag + 1
        weigh_rows(<const summed*>at(source, first * plane.source_pitch),
                   <summed*>at(target, first * plane.target_pitch), phase, kernel)
    return 0


cdef int weigh_along(const real* source, real* target, const Plane* shape, const Operands* kernel) noexcept nogil:
    """The taps of a column are one vector apart in the same row."""
    cdef Plane plane = shape[0]
    cdef Py_ssize_t x, _row
    for _row in range(plane.rows):
        x = weigh_span(source, target, &plane, kernel, 0, 1, 8 + 4 * (VECTOR_REGISTERS == 32), True)
        x = weigh_span(source, target, &plane, kernel, x, 1, 4, True)
        weigh_span(source, target, &plane, kernel, x, 1, 1, True)
        source = <const real*>at(source, plane.source_pitch)
        target = <real*>at(target, plane.target_pitch)
    return 0


LOOPS["weigh_down", "f4"] = <size_t>weigh_down[float]
LOOPS["weigh_down", "f8"] = <size_t>weigh_down[double]
LOOPS["weigh_down", "i8"] = <size_t>weigh_down[int64_t]
LOOPS["weigh_along", "f4"] = <size_t>weigh_along[float]
LOOPS["weigh_along", "f8"] = <size_t>weigh_along[double]
