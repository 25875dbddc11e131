# Cells that an FFT would smear over the tile, and the outputs whose windows hold them, as one bit for each.

cdef enum:
    HAS_NAN = 1 << MARKS  # beside a flag for each mark

cdef enum Sifting:
    VALUES
    PRESENCE  # 1 for each value, and 0 for each NaN

cdef uint64_t ALL_BITS = ~<uint64_t>0
cdef Size WORDS_IN_PIECE = 1 << 14


cdef inline uint64_t bits_below(const real* cells, real limit, int COUNT) noexcept nogil:
    """Which of the cells are below a limit in magnitude."""
    cdef uint64_t bits = 0
    cdef int k
    unroll()
    for k in range(32):
        if k * lanes(cells) < COUNT:
            bits |= <uint64_t>less_bits(magnitude(cells + k * lanes(cells)), splat(limit)) << k * lanes(cells)
    return bits


cdef inline uint64_t bits_above(const real* cells, real limit) noexcept nogil:
    cdef uint64_t bits = 0
    cdef int k
    for k in range(64 // lanes(cells)):
        bits |= <uint64_t>less_bits(splat(limit), magnitude(cells + k * lanes(cells))) << k * lanes(cells)
    return bits


cdef void set_cells(real* cells, Tile* tile, uint64_t bits, real value, real imaginary) noexcept nogil:
    """Those of 64 cells whose bits are set."""
    cdef int k, part
    for part in range(tile.parts):
        for k in range(64 // lanes(cells)):
            store(cells, if_bit(<unsigned>(bits >> k * lanes(cells)), splat(value), load(<const real*>cells)))
            cells += lanes(cells)
        cells, value = cells + tile.plane - 64, imaginary


cdef int sift_piece(real* cells, Tile* tile, Size piece, char* scratch) noexcept nogil:
    """Mark and remove each NaN, and each value that is not below `number`. Then survey the rest."""
    cdef FftTask* task = tile.task
    cdef bint withholds_nan = task.missing != PROPAGATED and not can_rescale(tile)
    cdef uint64_t missing, removed, poisoned, withheld
    cdef Size start, count, word
    cdef int flags = 0, part
    start, count = piece_range(tile, piece)
    cdef real* source = cells + address(tile, start)
    for word in range(start // 64, (start + count) // 64):
        missing = removed = 0
        for part in range(tile.parts):
            removed |= ~bits_below(<const real*>source + part * tile.plane, <real>tile.number, 64)
            missing |= ~bits_above(<const real*>source + part * tile.plane, -1) if removed else 0
        if removed:
            set_cells(source, tile, removed, 0, 0)
        if tile.mode == PRESENCE:
            set_cells(source, tile, ~missing, 1, 0)
            removed = missing
        withheld = removed & ~missing if task.promise == AS_DIRECT_SUMS else 0
        poisoned = removed & ~withheld & (ALL_BITS if task.missing == PROPAGATED else ~missing)
        withheld |= missing if withholds_nan else 0
        tile.marks[POISONED][word], tile.marks[WITHHELD][word] = poisoned, withheld
        flags |= (poisoned != 0) << POISONED | (withheld != 0) << WITHHELD | (HAS_NAN if missing else 0)
        source += 64
    return flags | survey_piece(cells, tile, piece, scratch)


cdef int mark_occupied_piece(real* cells, Tile* tile, Size piece, char* scratch) noexcept nogil:
    cdef Size start, count, word
    cdef uint64_t bits
    cdef int flags = 0
    start, count = piece_range(tile, piece)
    cdef const real* source = cells + address(tile, start)
    for word in range(start // 64, (start + count) // 64):
        bits = bits_above(source, 0) | (bits_above(source + tile.plane, 0) if tile.parts == 2 else 0)
        tile.marks[OCCUPIED][word], source, flags = bits, source + 64, flags | (bits != ALL_BITS)
    return flags


cdef int spread_piece(void* marks, Tile* tile, Size piece, char* scratch) noexcept nogil:
    """Each bit, or the one `amount` further on, into the spare marks."""
    cdef const uint64_t* source = <const uint64_t*>marks
    cdef uint64_t* target = tile.marks[MARKS]
    cdef Size words = tile.cells // 64, lag = tile.amount // 64, i
    cdef Size first = piece * WORDS_IN_PIECE, end = min(first + WORDS_IN_PIECE, words)
    cdef Size middle = max(min(end, words - lag), first)
    cdef int shift = tile.amount % 64
    for i in range(first, middle):
        target[i] = source[i] | source[i + lag] >> shift | source[i + lag + 1] << 1 << (63 - shift)
    for i in range(middle, end):
        target[i] = source[i]
    return 0


cdef void spread(Tile* tile, int mark) noexcept nogil:
    """From the marked cells to the outputs whose windows hold any, by doubling."""
    cdef Size words = tile.cells // 64, covered, step
    cdef int axis
    tile.marks[mark][words] = tile.marks[MARKS][words] = 0
    for axis in range(tile.tiling.rank):
        covered = 1
        while covered < tile.tiling.axes[axis].taps:
            step = min(covered, tile.tiling.axes[axis].taps - covered)
            tile.amount, covered = step * tile.tiling.axes[axis].dilation * tile.strides[axis], covered + step
            share(tile, spread_piece, tile.marks[mark], divide_up(words, WORDS_IN_PIECE), 0.3 * words)
            tile.marks[mark], tile.marks[MARKS] = tile.marks[MARKS], tile.marks[mark]
    tile.is_marked[mark] = True


cdef int correct_piece(real* cells, Tile* tile, Size piece, char* scratch) noexcept nogil:
    """Set the sums that are known without arithmetic, and round those that are known to be whole."""
    cdef Size start, count, word, i
    cdef int part
    start, count = piece_range(tile, piece)
    cells += address(tile, start)
    for part in range(tile.parts * tile.rounds_to_whole):
        for i in range(count // lanes(cells)):
            i = part * tile.plane + i * lanes(cells)
            store(cells + i, nearest_whole(<const real*>cells + i))
    for word in range(start // 64, (start + count) // 64):
        if tile.is_marked[OCCUPIED] and tile.marks[OCCUPIED][word] != ALL_BITS:
            set_cells(cells, tile, ~tile.marks[OCCUPIED][word], 0, 0)
        if tile.is_marked[POISONED] and tile.marks[POISONED][word]:
            set_cells(cells, tile, tile.marks[POISONED][word], NAN, NAN)
        cells += 64
    return 0
