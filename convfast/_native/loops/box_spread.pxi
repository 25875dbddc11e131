# Variance over a box of two dimensions, in a time that does not depend on the box.
#
# Windows slide down the columns, and then, with rows and columns swapped, along the rows. Each is a suffix of one block
# of cells and a prefix of the next, as in `reduce.pxi`. A block's last cell is in all its windows, so sums about that
# cell lose no more than the window's length in precision.

cdef enum:
    DOUBLES = VECTOR_BYTES // 8


cdef inline void add_cell(Regs[double]* sums, const char* cell, Vec[double] origin, bint GROUPS) noexcept nogil:
    cdef Vec[double] distance = subtract(load_at(cell, 0), origin)
    sums[0][0], sums[0][1] = add(sums[0][0], distance), muladd(distance, distance, sums[0][1])
    if GROUPS:
        sums[0][2] = add(sums[0][2], load_at(cell, VECTOR_BYTES))


cdef inline void slide_moments(const char* cells, Py_ssize_t step, BoxSide side, Py_ssize_t outputs, double* results,
                               Py_ssize_t result_step, Vec[double] size, double ddof, bint GROUPS) noexcept nogil:
    """Each output has three vectors in `results`. The first two become its mean and its sum of squares.

    If the cells are GROUPS, each is such a pair for `size` cells, and the first vector becomes the variance.
    """
    cdef Py_ssize_t start = 0, end, output, last, count, counted = 0
    cdef Vec[double] zero = splat(0.0), origin, total, shift, squares, per_cell = zero, per_degree = zero, degrees
    cdef Regs[double] sums
    cdef double* result
    cdef int i
    while start < outputs:
        end = start + side.taps
        origin = load_at(cells, min(max(end - 1, side.first), side.end - 1) * step)
        sums[0] = sums[1] = sums[2] = zero
        for output in range(end - 1, start - 1, -1):
            if side.first <= output < side.end:
                add_cell(&sums, cells + output * step, origin, GROUPS)
            if output < outputs:
                for i in range(2 + GROUPS):
                    store(results + (result_step * output + i) * DOUBLES, sums[i])
        sums[0] = sums[1] = sums[2] = zero
        for output in range(start, min(end, outputs)):
            last, result = output + side.taps - 1, results + result_step * output * DOUBLES
            if output > start and side.first <= last < side.end:
                add_cell(&sums, cells + last * step, origin, GROUPS)
            count = min(last + 1, side.end) - max(output, side.first)
            if count != counted:
                counted, per_cell = count, splat(1.0 / count)
                degrees = subtract(multiply(size, splat(<double>count)), splat(ddof))
                per_degree = if_less(zero, degrees, divide(splat(1.0), degrees), splat(<double>NAN))
            total = add(load_at(result, 0), sums[0])
            shift = multiply(total, per_cell)
            squares = larger(zero, subtract(add(load_at(result, VECTOR_BYTES), sums[1]), multiply(shift, total)))
            if GROUPS:
                squares = muladd(squares, size, add(load_at(result, 2 * VECTOR_BYTES), sums[2]))
                store(result, multiply(squares, per_degree))
            else:
                store(result, add(origin, shift))
                store(result + DOUBLES, squares)
        start = end


cdef inline void turn(const double* results, Regs[double]* turned) noexcept nogil:
    """One vector from each of a square's worth of outputs, transposed."""
    cdef int i
    for i in range(DOUBLES):
        turned[0][i] = load(results + 3 * i * DOUBLES)
    transpose(turned)


cdef int box_spread(const double* source, char* target, const Plane* shape, const Operands* given) noexcept nogil:
    """`values` are two BoxSides, `lag` the channels and `divisor` the ddof. `taps` is a workspace."""
    cdef Plane plane = shape[0]
    cdef Operands operands = given[0]
    cdef BoxSide down = (<const BoxSide*>operands.values)[0], along = (<const BoxSide*>operands.values)[1]
    cdef Py_ssize_t channels = operands.lag, length = plane.length + (along.taps - 1) * channels, x, row, band, channel
    cdef Py_ssize_t bands = (plane.rows - 1) // DOUBLES + 1, band_pitch = 2 * DOUBLES * (length + DOUBLES)
    cdef double* columns = <double*>operands.taps  # for each band of rows and each element: means, sums of squares
    cdef double* results = columns + bands * band_pitch
    cdef double[DOUBLES] sizes
    cdef Regs[double] turned
    cdef char* out
    cdef int i, half
    for square in range((length - 1) // DOUBLES + 1):
        x = square * DOUBLES
        slide_moments(at(source + x, 0), plane.source_pitch, down, plane.rows, results, 3, splat(1.0), 0, False)
        for band in range(bands):
            for half in range(2):
                turn(results + (3 * band * DOUBLES + half) * DOUBLES, &turned)
                for i in range(DOUBLES):
                    store(columns + band * band_pitch + (2 * (x + i) + half) * DOUBLES, turned[i])
    for band in range(bands):
        for i in range(DOUBLES):
            row = min(band * DOUBLES + i, plane.rows - 1)
            sizes[i] = min(row + down.taps, down.end) - max(row, down.first)
        for channel in range(channels):
            slide_moments(at(columns + band * band_pitch + 2 * channel * DOUBLES, 0), 2 * channels * VECTOR_BYTES,
                          along, plane.length // channels, results + 3 * channel * DOUBLES, 3 * channels,
                          load(<const double*>sizes), operands.divisor, True)
        for square in range((plane.length - 1) // DOUBLES + 1):
            x = square * DOUBLES
            turn(results + 3 * x * DOUBLES, &turned)
            for i in range(DOUBLES):
                if band * DOUBLES + i < plane.rows:
                    out = target + (band * DOUBLES + i) * plane.target_pitch
                    store_spread(out, x, turned[i], min(plane.length - x, DOUBLES), &operands)
    return 0


loops.box_spread = <Loop>box_spread
