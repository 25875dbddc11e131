# Loops for the FFT path, called from Python on one tile's buffers.

cdef enum:
    SPECTRUM_ROWS = VECTOR_REGISTERS >> 2  # two sums each
    SPECTRUM_TERMS = 24  # in one accumulator; equal terms round alike, and the guard allows for only so much


cdef inline void weigh_spectrum_tile(real* rows, Py_ssize_t pitch, const real* weights, const Py_ssize_t* taps,
                                     Py_ssize_t count, int ROWS) noexcept nogil:
    cdef Regs[real] sums, totals
    cdef Vec[real] values, real_part, imaginary_part
    cdef Py_ssize_t tap, first = 0, lanes = VECTOR_BYTES // sizeof(real)
    cdef const real* source
    cdef int i
    unroll()
    for i in range(8):
        totals[i] = splat(<real>0)
    while first < count:
        unroll()
        for i in range(16):
            sums[i] = splat(<real>0)
        for tap in range(first, min(first + SPECTRUM_TERMS, count)):
            source = rows + taps[tap] * pitch
            real_part, imaginary_part = load(weights + 2 * tap * lanes), load(weights + (2 * tap + 1) * lanes)
            unroll()
            for i in range(8):
                if i < ROWS:
                    values = held(load(source + i * pitch))
                    sums[2 * i] = muladd(values, real_part, sums[2 * i])
                    sums[2 * i + 1] = muladd(values, imaginary_part, sums[2 * i + 1])
        unroll()
        for i in range(8):
            if i < ROWS:
                totals[i] = add(totals[i], add(sums[2 * i], swap_pairs(sums[2 * i + 1])))
        first += SPECTRUM_TERMS
    unroll()
    for i in range(8):
        if i < ROWS:
            store(rows + i * pitch, totals[i])
            prefetch(rows + (taps[count - 1] + 2 * ROWS + i) * pitch)


def weigh_spectra(real[:, ::1] spectra, const real[:, :, ::1] weights, const Py_ssize_t[::1] taps,
                  const Py_ssize_t[::1] starts, Py_ssize_t rows):
    """Correlate complex rows down the columns, in place, with other weights for each frequency.

    Row r, for `rows` rows from each start, becomes the sum over t of row `r + taps[t]` times its weights.
    `weights[v, t]` covers vector v of a row: the real parts, each twice, then the imaginary parts as (i, -i).
    """
    cdef Py_ssize_t pitch = spectra.shape[1], lanes = VECTOR_BYTES // sizeof(real), count = taps.shape[0]
    cdef Py_ssize_t vector, start, row, end
    cdef const Py_ssize_t* offsets = &taps[0]
    with nogil:
        for vector in range(weights.shape[0]):
            for start in range(starts.shape[0]):
                row, end = starts[start], starts[start] + rows
                while row + SPECTRUM_ROWS <= end:
                    weigh_spectrum_tile(&spectra[row, vector * lanes], pitch, &weights[vector, 0, 0], offsets, count,
                                        SPECTRUM_ROWS)
                    row += SPECTRUM_ROWS
                while row < end:
                    weigh_spectrum_tile(&spectra[row, vector * lanes], pitch, &weights[vector, 0, 0], offsets, count, 1)
                    row += 1


def survey(const real[::1] values, real limit):
    """The largest magnitude that is under `limit`, and whether any value is not (as a NaN never is)."""
    cdef Py_ssize_t lanes = VECTOR_BYTES // sizeof(real), x = 0, count = values.shape[0]
    cdef Vec[real] zero = splat(<real>0), bound = splat(limit), size, largest = zero, others = zero
    cdef real top = 0
    cdef bint found = False
    with nogil:
        while x < count:
            size = load_first(&values[x], min(count - x, lanes))
            size = larger(subtract(zero, size), size)
            largest = larger(largest, if_less(size, bound, size, zero))
            others = larger(others, if_less(size, bound, zero, bound))
            x += lanes
    for x in range(lanes):
        top, found = max(top, lane(largest, x)), found or lane(others, x) != 0
    return top, found


def grade(const real[::1] values, real threshold, uint8_t[::1] grades):
    """0 for zero, 1 for a magnitude under `threshold`, 2 for any other finite one, 3 for infinity, 4 for NaN."""
    cdef Py_ssize_t lanes = VECTOR_BYTES // sizeof(real), x = 0, count = values.shape[0]
    cdef Vec[real] zero = splat(<real>0), size, level
    with nogil:
        while x < count:
            size = load_first(&values[x], min(count - x, lanes))
            size = larger(subtract(zero, size), size)
            level = if_equal(size, splat(<real>INFINITY), splat(<real>3), splat(<real>4))
            level = if_less(size, splat(<real>INFINITY), splat(<real>2), level)
            level = if_equal(size, zero, zero, if_less(size, splat(threshold), splat(<real>1), level))
            store_as(&grades[x], level, min(count - x, lanes))
            x += lanes


def replace_graded(real[::1] values, const uint8_t[::1] grades, uint8_t lowest, uint8_t highest, real value):
    """Set the values whose grades are in a range."""
    cdef Py_ssize_t x, count = values.shape[0]
    cdef real* data = &values[0]
    cdef const uint8_t* levels = &grades[0]
    with nogil:
        for x in range(count):
            data[x] = value if <uint8_t>(levels[x] - lowest) <= <uint8_t>(highest - lowest) else data[x]
