# Winograd's F(4×4, 3×3): a tile of 4×4 outputs from 36 products, where the definition takes 144.
#
# Along each axis, data and weights become the values of polynomials at 0, ±NEAR, ±FAR and infinity. These points lose
# far less to round-off than the usual ±1 and ±2, and the constants of the data's transform are exact in float32.

cdef enum:
    POINTS = 36

cdef extern from *:
    const double NEAR "0.625"
    const double FAR "1.5"


cdef inline Vec[real] plus(Vec[real] base, double factor, Vec[real] values) noexcept nogil:
    return muladd(values, splat(<real>factor), base)


cdef inline void transform_data(Regs[real]* line) noexcept nogil:
    """Six values in, six out."""
    cdef double near = NEAR * NEAR, far = FAR * FAR
    cdef Vec[real] near_even = plus(line[0][4], -far, line[0][2]), near_odd = plus(line[0][3], -far, line[0][1])
    cdef Vec[real] far_even = plus(line[0][4], -near, line[0][2]), far_odd = plus(line[0][3], -near, line[0][1])
    line[0][0] = plus(plus(line[0][4], -near - far, line[0][2]), near * far, line[0][0])
    line[0][5] = plus(plus(line[0][5], -near - far, line[0][3]), near * far, line[0][1])
    line[0][1], line[0][2] = plus(near_even, NEAR, near_odd), plus(near_even, -NEAR, near_odd)
    line[0][3], line[0][4] = plus(far_even, FAR, far_odd), plus(far_even, -FAR, far_odd)


cdef inline void transform_taps(Regs[real]* line) noexcept nogil:
    """Three in, six out. The usual divisors are left to `transform_sums`, as weights may outnumber sums."""
    cdef Vec[real] middle = line[0][1]
    cdef Vec[real] near = plus(line[0][0], NEAR * NEAR, line[0][2]), far = plus(line[0][0], FAR * FAR, line[0][2])
    line[0][5] = line[0][2]
    line[0][1], line[0][2] = plus(near, NEAR, middle), plus(near, -NEAR, middle)
    line[0][3], line[0][4] = plus(far, FAR, middle), plus(far, -FAR, middle)


cdef inline void transform_sums(Regs[real]* line) noexcept nogil:
    """Six in, four out."""
    cdef double gap = FAR * FAR - NEAR * NEAR, near = -0.5 / (NEAR * NEAR * gap), far = 0.5 / (FAR * FAR * gap)
    cdef Vec[real] near_even = multiply(add(line[0][1], line[0][2]), splat(<real>near))
    cdef Vec[real] near_odd = multiply(subtract(line[0][1], line[0][2]), splat(<real>(near * NEAR)))
    cdef Vec[real] far_even = add(line[0][3], line[0][4]), far_odd = subtract(line[0][3], line[0][4])
    line[0][0] = plus(plus(near_even, far, far_even), 1 / (NEAR * NEAR * FAR * FAR), line[0][0])
    line[0][1] = plus(near_odd, far * FAR, far_odd)
    line[0][2] = plus(multiply(near_even, splat(<real>(NEAR * NEAR))), far * FAR * FAR, far_even)
    line[0][3] = plus(plus(line[0][5], NEAR * NEAR, near_odd), far * FAR * FAR * FAR, far_odd)


cdef inline void transform_square(const real* source, Size source_row, Size source_step, real* target, Size target_row,
                                  Size target_step, int READS, int WRITES, Vec[real]* total) noexcept nogil:
    """One vector of a square of side READS becomes one of side WRITES. `total` is the bias, and gains the results."""
    cdef Regs[real] line, top, bottom
    cdef Vec[real] bias
    cdef int i, j
    unroll()
    for j in range(6):
        if j < READS:
            unroll()
            for i in range(6):
                if i < READS:
                    line[i] = load_at(source, i * source_row)
            transform_line(&line, READS, WRITES)
            unroll()
            for i in range(3):
                top[i * 6 + j] = line[i]
                bottom[i * 6 + j] = line[min(i + 3, WRITES - 1)]
            source = <const real*>(<const char*>source + source_step)
    if WRITES == 4:
        bias = total[0]
    unroll()
    for i in range(6):
        if i < WRITES:
            unroll()
            for j in range(6):
                if j < READS:
                    line[j] = top[i * 6 + j] if i < 3 else bottom[(i - 3) * 6 + j]
            transform_line(&line, READS, WRITES)
            unroll()
            for j in range(6):
                if j < WRITES:
                    store_at(target, j * target_step, add(line[j], bias) if WRITES == 4 else line[j])
            if WRITES == 4:
                total[0] = add(total[0], add(add(line[0], line[1]), add(line[2], line[3])))
            target = <real*>(<char*>target + target_row)


cdef inline void transform_line(Regs[real]* line, int READS, int WRITES) noexcept nogil:
    if READS == 3:
        transform_taps(line)
    elif WRITES == 6:
        transform_data(line)
    else:
        transform_sums(line)


cdef void transform_tiles(const real* staged, const Size* corners, Size count, Size row, Size cell, Size length,
                          char* points, Size point_pitch) noexcept nogil:
    """From staged cells of `length` bytes to 36 matrices, each with one such cell for every tile."""
    cdef Size tile, index
    for tile in range(count):
        for index in range(length // VECTOR_BYTES):
            transform_square(<const real*>(<const char*>staged + corners[tile] + index * VECTOR_BYTES), row, cell,
                             <real*>(points + tile * cell + index * VECTOR_BYTES), 6 * point_pitch, point_pitch,
                             6, 6, <Vec[real]*>NULL)


cdef void transform_kernels(const real* packed, Size count, Size panel_bytes, char* points,
                            Size point_pitch) noexcept nogil:
    """From packed 3×3 kernels to 36 matrices, each with a panel for every kernel."""
    cdef Size kernel, index
    for kernel in range(count):
        for index in range(panel_bytes // VECTOR_BYTES):
            transform_square(<const real*>(<const char*>packed + 9 * kernel * panel_bytes + index * VECTOR_BYTES),
                             3 * panel_bytes, panel_bytes,
                             <real*>(points + kernel * panel_bytes + index * VECTOR_BYTES), 6 * point_pitch,
                             point_pitch, 3, 6, <Vec[real]*>NULL)


cdef bint transform_results(const real* points, Size point_pitch, Size count, Size panel_bytes, Size length,
                            const char* bias, char* sums, const Size* corners, Size row) noexcept nogil:
    """From 36 matrices to each tile's outputs. True only if all are finite."""
    cdef Size tile, index
    cdef Vec[real] total, zero = splat(<real>0), poison = zero
    for tile in range(count):
        for index in range(length // VECTOR_BYTES):
            total = load_at(<const real*>bias, index * VECTOR_BYTES)
            transform_square(<const real*>(<const char*>points + tile * panel_bytes + index * VECTOR_BYTES),
                             6 * point_pitch, point_pitch, <real*>(sums + corners[tile] + index * VECTOR_BYTES),
                             row, panel_bytes, 6, 4, &total)
            poison = muladd(total, zero, poison)
    return is_finite(poison)
