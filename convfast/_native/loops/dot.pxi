# Weighted sums with the taps across the lanes, for outputs that are too few or too far apart to fill a vector.

cdef enum:
    DOT_OUTPUTS = 128  # summed together, so that a stretch of the kernel is read once for all of them
    DOT_VECTORS = 64  # taps per lane before a sum moves on to float64


cdef inline void dot_outputs(const real* source, Py_ssize_t step, const real* weights, Py_ssize_t taps,
                             double* totals, int OUTPUTS) noexcept nogil:
    """There are always eight sums, to hide their latency: a lone output takes them in turn."""
    cdef Py_ssize_t lanes = VECTOR_BYTES // sizeof(real), tap = 0
    cdef Regs[real] sums
    cdef Vec[real] weight
    cdef int i
    for i in range(8):
        sums[i] = splat(<real>0)
    if OUTPUTS == 1:
        while tap + 8 * lanes <= taps:
            for i in range(8):
                sums[i] = muladd(load(source + tap + i * lanes), load(weights + tap + i * lanes), sums[i])
            tap += 8 * lanes
        for i in range(7, 0, -1):
            sums[i // 2] = add(sums[i // 2], sums[i])
    while tap + lanes <= taps:
        weight = load(weights + tap)
        for i in range(OUTPUTS):
            sums[i] = muladd(load(<const real*>at(source + tap, i * step)), weight, sums[i])
        tap += lanes
    if tap < taps:
        weight = load_first(weights + tap, taps - tap)
        for i in range(OUTPUTS):
            sums[i] = muladd(load_first(<const real*>at(source + tap, i * step), taps - tap), weight, sums[i])
    for i in range(OUTPUTS):
        totals[i] += lane_sum(sums[i])


cdef inline real lane_sum(Vec[real] values) noexcept nogil:
    cdef real[VECTOR_BYTES] parts
    cdef int i, half = VECTOR_BYTES // sizeof(real) // 2
    store(<real*>parts, values)
    while half:
        for i in range(half):
            parts[i] += parts[i + half]
        half //= 2
    return parts[0]


cdef void dot_row(const real* source, real* target, Py_ssize_t step, Py_ssize_t count,
                  const Operands* kernel) noexcept nogil:
    cdef double[DOT_OUTPUTS] totals, bank
    cdef const real* weights = <const real*>kernel.values
    cdef const Columns* runs = <const Columns*>kernel.taps
    cdef const real* line
    cdef Py_ssize_t run, done, taps, x, stretches = 0
    for x in range(count):
        totals[x] = bank[x] = 0
    for run in range(kernel.count):
        done = 0
        while done < runs[run].count:
            taps = min(runs[run].count - done, <Py_ssize_t>(DOT_VECTORS * VECTOR_BYTES // sizeof(real)))
            line = <const real*>at(source + done, runs[run].offset)
            x = 0
            while x + 8 <= count:
                dot_outputs(<const real*>at(line, x * step), step, weights, taps, totals + x, 8)
                x += 8
            while x < count:
                dot_outputs(<const real*>at(line, x * step), step, weights, taps, totals + x, 1)
                x += 1
            done, weights, stretches = done + taps, weights + taps, stretches + 1
            if stretches % 256 == 0:
                for x in range(count):
                    bank[x], totals[x] = bank[x] + totals[x], 0
    for x in range(count):
        target[x] = bank[x] + totals[x]


cdef int weigh_dot(const real* source, real* target, const Plane* plane, const Operands* kernel) noexcept nogil:
    """Each entry is `count` adjacent taps. Outputs are `source_step` bytes apart. The target must be scratch."""
    cdef Py_ssize_t row, x
    for row in range(plane.rows):
        x = 0
        while x < plane.length:
            dot_row(<const real*>at(source, row * plane.source_pitch + x * plane.source_step),
                    <real*>at(target + x, row * plane.target_pitch), plane.source_step,
                    min(plane.length - x, <Py_ssize_t>DOT_OUTPUTS), kernel)
            x += DOT_OUTPUTS
    return 0


loops.weigh_dot[F4], loops.weigh_dot[F8] = <Loop>weigh_dot[float], <Loop>weigh_dot[double]
