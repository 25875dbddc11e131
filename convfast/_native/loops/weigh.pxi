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


cdef inline void add_columns(Regs[summed]* sums, const char* source, const summed* weights, const Run* run,
                             Py_ssize_t pitch, int HEIGHT, int SHARED, int APART) noexcept nogil:
    """SHARED sums, `pitch` bytes from each other, share loads; APART such groups lie side by side."""
    cdef Regs[summed] weight
    cdef Vec[summed] values
    cdef Py_ssize_t _column
    cdef int i, j, tap
    for _column in range(run.count):
        for i in range(SHARED + HEIGHT - 1):
            if i < HEIGHT:
                weight[i] = splat(<summed>weights[i])
            for j in range(APART):
                values = load(<const summed*>(source + i * pitch + j * VECTOR_BYTES))
                for tap in range(HEIGHT):
                    if 0 <= i - tap < SHARED:
                        sums[0][(i - tap) * APART + j] = muladd(values, weight[tap], sums[0][(i - tap) * APART + j])
        source += run.step
        weights += HEIGHT


cdef inline void weigh_tile(const summed* source, summed* target, Py_ssize_t pitch, Py_ssize_t target_pitch,
                            const Operands* kernel, int last, int SHARED, int APART, bint ALONG) noexcept nogil:
    """One tile of sums. Only `last` lanes of the rightmost vector are stored."""
    cdef Regs[summed] sums
    cdef summed[4 * VECTOR_BYTES] banked_sums
    cdef summed* bank = banked_sums
    cdef const summed* weights = <const summed*>kernel.values
    cdef const Run* run = <const Run*>kernel.taps
    cdef const Run* end = run + kernel.count
    cdef int i, j, lanes = VECTOR_BYTES // sizeof(summed)
    cdef bint banked = False
    for i in range(SHARED * APART):
        sums[i] = splat(<summed>0)
    while run != end:
        for i in range(1, MAX_HEIGHT + 1):
            if run.height == i:
                add_columns(&sums, at(source, run.offset), weights, run, pitch, i, SHARED, APART)
        if run.height == 0:
            for i in range(SHARED * APART):
                store(bank + i * lanes, add(sums[i], load(bank + i * lanes)) if banked else sums[i])
                sums[i] = splat(<summed>0)
            banked = True
        weights += run.count * run.height
        run += 1
    if banked:
        for i in range(SHARED * APART):
            sums[i] = add(sums[i], load(bank + i * lanes))
    for i in range(SHARED):
        for j in range(APART):
            store_first(<summed*>at(target, i * target_pitch + j * VECTOR_BYTES), sums[i * APART + j],
                        last if (i == SHARED - 1 if ALONG else j == APART - 1) else lanes)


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
