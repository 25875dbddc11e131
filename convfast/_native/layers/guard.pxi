# A bound on Winograd's round-off for each output, from the sizes of its own data and weights. An output whose bound is
# over the tolerance is doubtful, and is summed again directly.
#
# A tile's outputs are A (sum over channels c of U[c] * V[c]) A', where U = G g G' and V = B d B'. A rounding changes a
# value by at most one unit of its size. So, to first order and in units, point p of that sum errs by at most
#
#     sum over c of   roundings[c] * (|G| |g| |G'|)[c, p] * |V[c, p]|
#                     + DATA_ROUNDINGS * (|G| |g| |G'|)[c, p] * (|B| |d| |B'|)[c, p]
#
# where roundings[c] counts those in the transforms of the weights and the sums, and every addition that channel c's
# product goes through. Taking the largest |V| and |d| of any channel leaves two sums of the weights alone, the tallies.
# |A| then carries the points' errors to the outputs. No bound that ignores the data or the weights would do: at a
# corner, the transforms can amplify one rounding 175 times, and float32's tolerance is 1,677 units.

cdef enum:
    TALLIES = 18  # for each tap: the sum of the weights' sizes, and then the same with each times its roundings
    # Of a set of tiles, one in each lane: the largest |V|, the largest |B| |d| |B'|, and each window's largest |d|.
    SIZES = POINTS + POINTS + 16

# The most that a value meets along two axes of transforms.pxi, whose multiply-adds round once if fused and else twice.
# The sums' constants are rounded too, and so is an unfused product of U and V.
cdef int DATA_ROUNDINGS = 2 * (2 if FUSED else 4), TAP_ROUNDINGS = 2 * (2 if FUSED else 3)
cdef int SUM_ROUNDINGS = 2 * 5 if FUSED else 2 * 6 + 1

# Variables, since unrolling the loops over them would cost the compiler seconds and gain nothing.
cdef int SIDE = 6, TILE_OUTPUTS = 16

# The sizes of a transform's coefficients.
cdef struct Gains:
    int writes
    double rows[6][6]


cdef Gains gains_of(int writes) noexcept:
    cdef Gains gains
    cdef Regs[double] line
    cdef int i, j
    gains.writes = writes
    for j in range(SIDE):
        for i in range(6):
            line[i] = splat(<double>(i == j))
        transform_line(&line, 6, writes)
        for i in range(writes):
            gains.rows[i][j] = abs(lane(line[i], 0))
    return gains


cdef Gains DATA_GAINS = gains_of(6), SUM_GAINS = gains_of(4)


cdef void amplify(const real* source, real* target, const Gains* gains, int lines) noexcept nogil:
    """Along each line of six vectors. The result is transposed, so a second call does the other axis."""
    cdef Vec[real] total
    cdef int line, i, j
    for line in range(lines):
        for i in range(gains.writes):
            total = splat(<real>0)
            for j in range(6):
                total = muladd(load_at(source, (6 * line + j) * VECTOR_BYTES), splat(<real>gains.rows[i][j]), total)
            store_at(target, (i * lines + line) * VECTOR_BYTES, total)


cdef void find_peaks(const real* cells, Size count, Size cell, Size length, real* peaks) noexcept nogil:
    """The largest size in each cell, NaN aside. Writes whole vectors."""
    cdef Regs[real] tops
    cdef Size first, index, offset, left
    cdef int i, lanes = VECTOR_BYTES // sizeof(real)
    for first in range(divide_up(count, lanes)):
        left = count - first * lanes
        unroll()
        for i in range(16):
            tops[i] = splat(<real>0)
        for index in range(length // VECTOR_BYTES):
            offset = first * lanes * cell + index * VECTOR_BYTES
            unroll()
            for i in range(16):
                if i < lanes and likely(i < left):
                    tops[i] = larger(absolute(load_at(cells, offset + i * cell)), tops[i])
        transpose(&tops)
        unroll()
        for i in range(1, 16):
            if i < lanes:
                tops[0] = larger(tops[i], tops[0])
        store(peaks + first * lanes, tops[0])


# Where each tile's 6×6 peaks lie, in elements. Taps along the depth make further planes.
cdef struct Peaks:
    const char* values
    const Size* corners
    Size row
    Size column
    Size planes
    Size plane


cdef void gather_peaks(real* target, const Peaks* peaks, Size first, Size count) noexcept nogil:
    """Those of some tiles, into a lane for each."""
    cdef Size lanes = VECTOR_BYTES // sizeof(real), tile, plane, i, j
    cdef const real* row
    memset(target, 0, POINTS * VECTOR_BYTES)
    for plane in range(peaks.planes):
        for tile in range(count):
            for i in range(SIDE):
                row = <const real*>peaks.values + peaks.corners[first + tile] + plane * peaks.plane + i * peaks.row
                for j in range(6):
                    target[(6 * i + j) * lanes + tile] = max(target[(6 * i + j) * lanes + tile], row[j * peaks.column])


cdef void measure_tiles(real* sizes, const Peaks* points, const Peaks* cells, Size tiles) noexcept nogil:
    cdef real[POINTS * 16] peaks, half
    cdef Vec[real] top
    cdef Size lanes = VECTOR_BYTES // sizeof(real), part, output, tap
    for part in range(divide_up(tiles, lanes)):
        gather_peaks(sizes, points, part * lanes, min(tiles - part * lanes, lanes))
        gather_peaks(<real*>peaks, cells, part * lanes, min(tiles - part * lanes, lanes))
        amplify(<real*>peaks, <real*>half, &DATA_GAINS, SIDE)
        amplify(<real*>half, sizes + POINTS * lanes, &DATA_GAINS, SIDE)
        for output in range(TILE_OUTPUTS):
            top = splat(<real>0)
            for tap in range(9):
                top = larger(load(<real*>peaks + ((output // 4 + tap // 3) * 6 + output % 4 + tap % 3) * lanes), top)
            store(sizes + (2 * POINTS + output) * lanes, top)
        sizes += SIZES * lanes


cdef void tally_kernels(const real* packed, Size count, Size panel_bytes, real* tallies) noexcept nogil:
    """Of one accumulator's terms. Adding up the partial sums counts each term once for each addition that it meets."""
    cdef Regs[real] sizes, rounded
    cdef Size index, kernel, offset
    cdef int tap
    for index in range(panel_bytes // VECTOR_BYTES):
        unroll()
        for tap in range(9):
            sizes[tap] = rounded[tap] = splat(<real>0)
        for kernel in range(count):
            unroll()
            for tap in range(9):
                offset = (9 * kernel + tap) * panel_bytes + index * VECTOR_BYTES
                sizes[tap] = add(sizes[tap], absolute(load_at(packed, offset)))
                rounded[tap] = add(rounded[tap], sizes[tap])
        unroll()
        for tap in range(9):
            store_at(tallies, tap * panel_bytes + index * VECTOR_BYTES, sizes[tap])
            store_at(tallies, (9 + tap) * panel_bytes + index * VECTOR_BYTES, rounded[tap])


cdef void add_tallies(const real* chunk, Size panel_bytes, Size banks, real* totals) noexcept nogil:
    """The chunk's sums will be rounded `banks` more times, as they and those of later chunks are added up."""
    cdef Vec[real] sizes, roundings = splat(<real>(banks + TAP_ROUNDINGS + SUM_ROUNDINGS))
    cdef Size index, plain, rounded
    for index in range(9 * panel_bytes // VECTOR_BYTES):
        plain, rounded = index * VECTOR_BYTES, index * VECTOR_BYTES + 9 * panel_bytes
        sizes = load_at(chunk, plain)
        store_at(totals, plain, add(load_at(totals, plain), sizes))
        store_at(totals, rounded, add(load_at(totals, rounded), muladd(sizes, roundings, load_at(chunk, rounded))))


cdef void weigh_points(real* tallies, Size panel_bytes, double units, real* shares) noexcept nogil:
    """Both tallies at each point, as shares of the tolerance, for whichever of a panel's outputs has the most."""
    cdef real[2 * POINTS * 4 * 16] points
    cdef Vec[real] total
    cdef Size index, row, offset
    for index in range(panel_bytes // VECTOR_BYTES):
        total = splat(<real>0)
        for row in range(9):
            total = add(total, load_at(tallies, row * panel_bytes + index * VECTOR_BYTES))
        total = multiply(total, splat(<real>units))
        for row in range(TALLIES):
            offset = row * panel_bytes + index * VECTOR_BYTES
            store_at(tallies, offset, divide(load_at(tallies, offset), total))
    transform_kernels(tallies, 2, panel_bytes, <char*>points, 2 * panel_bytes)
    find_peaks(<real*>points, 2 * SIDE * SIDE, panel_bytes, panel_bytes, shares)


# G has no negative coefficient at 0, NEAR, FAR and infinity, and the other two points have the same sizes.
cdef int[6] UNSIGNED_POINTS = [0, 1, 1, 3, 3, 5]


cdef bint find_doubtful(const real* sizes, Size tiles, real* tallies, Size panel_bytes, double units,
                        unsigned* doubtful) noexcept nogil:
    """Gives each tile a bit for each of its doubtful outputs. Returns whether there are any."""
    cdef real[POINTS * 16] errors, half
    cdef real[2 * POINTS + 16] shares
    cdef Size lanes = VECTOR_BYTES // sizeof(real), part, index, point
    cdef Vec[real] bits, error, window
    cdef unsigned found = 0
    weigh_points(tallies, panel_bytes, units, <real*>shares)
    for part in range(divide_up(tiles, lanes)):
        for index in range(SIDE * SIDE):
            point = 6 * UNSIGNED_POINTS[index // 6] + UNSIGNED_POINTS[index % 6]
            error = multiply(load(sizes + (POINTS + index) * lanes), splat(<real>(DATA_ROUNDINGS * shares[2 * point])))
            error = muladd(load(sizes + index * lanes), splat(shares[2 * point + 1]), error)
            store(<real*>errors + index * lanes, error)
        amplify(<real*>errors, <real*>half, &SUM_GAINS, SIDE)
        amplify(<real*>half, <real*>errors, &SUM_GAINS, SIDE - 2)
        bits = splat(<real>0)
        for index in range(TILE_OUTPUTS):
            window = load(sizes + (2 * POINTS + index) * lanes)
            error = larger(window, load(<real*>errors + index * lanes))  # a NaN stays
            bits = if_equal(error, window, bits, add(bits, splat(<real>(1 << index))))
        for index in range(min(tiles - part * lanes, lanes)):
            doubtful[part * lanes + index] = <unsigned>lane(bits, index)
            found |= doubtful[part * lanes + index]
        sizes += SIZES * lanes
    return found != 0
