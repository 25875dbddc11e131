# Weighted sums of a plane of taps whose left half mirrors its right, as a point-spread function's does.
#
# Each column is added to its mirror image before it is multiplied, which halves the multiplications. That doubles the
# loads, so the tile is tall, and each feeds many rows.

cdef enum:
    MIRRORED_ROWS = VECTOR_REGISTERS >> 2


cdef inline void mirrored_tile(const real* source, char* target, Py_ssize_t x, Py_ssize_t rows, const Plane* plane,
                               const Operands* kernel) noexcept nogil:
    cdef Py_ssize_t lanes = VECTOR_BYTES // sizeof(real), column, left = plane.length - x
    cdef Regs[real] sums, one_row
    cdef real[MIRRORED_ROWS * VECTOR_BYTES] finished
    cdef int i
    unroll()
    for i in range(16):
        sums[i] = splat(<real>0)
    for column in range((kernel.width + 1) // 2):
        add_column(&sums, <const char*>(source + x + column * kernel.lag), NULL, plane.source_pitch,
                   (kernel.width - 1 - 2 * column) * kernel.lag * sizeof(real),
                   <const real*>kernel.weights + column * kernel.count, kernel.count, lanes, OWN_TYPE, True,
                   MIRRORED_ROWS, 2)
    unroll()
    for i in range(16):
        if i < 2 * MIRRORED_ROWS:
            store(&finished[0] + i * lanes, sums[i])
    for i in range(2 * min(rows, MIRRORED_ROWS)):
        if i % 2 * lanes < left:
            one_row[0] = load(<const real*>&finished[0] + i * lanes)
            deliver(target + i // 2 * plane.target_pitch, x + i % 2 * lanes, &one_row, min(left - i % 2 * lanes, lanes),
                    kernel, one_row[0], SUM, 1)


cdef int weigh_mirrored(const real* source, char* target, const Plane* shape, const Operands* given) noexcept nogil:
    """`count` rows of `width` taps, `lag` elements apart. The weights are the left half's columns, and half the middle.

    It reads whole tiles, so the source must be scratch with room for a tile's rows.
    """
    cdef Plane plane = shape[0]
    cdef Operands kernel = given[0]
    cdef Py_ssize_t lanes = VECTOR_BYTES // sizeof(real), row = 0, x
    while row < plane.rows:
        row, x = max(min(row, plane.rows - MIRRORED_ROWS), 0), 0
        kernel.ahead = given.ahead + row * kernel.ahead_pitch if given.ahead else NULL
        while x < plane.length:
            fetch_ahead(&kernel, x, MIRRORED_ROWS, 2 * lanes)
            mirrored_tile(<const real*>at(source, row * plane.source_pitch), target + row * plane.target_pitch, x,
                          plane.rows - row, &plane, &kernel)
            x += 2 * lanes
        row += MIRRORED_ROWS
    return 0


loops.weigh_mirrored[F4], loops.weigh_mirrored[F8] = <Loop>weigh_mirrored[float], <Loop>weigh_mirrored[double]
