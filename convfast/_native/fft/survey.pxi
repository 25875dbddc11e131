# The range and size of a tile's values, or of the kernel's. The two parts of a complex number count separately.

cdef enum Depth:
    QUICK
    THOROUGH

cdef enum Merging:
    SUM
    MOST
    LEAST


cdef inline Vec[real] merge(const real* kind, Vec[real] a, Vec[real] b, Merging HOW) noexcept nogil:
    return add(a, b) if HOW == SUM else larger(a, b) if HOW == MOST else smaller(a, b)


cdef inline double merge_lanes(const real* kind, Vec[real] values, Merging HOW) noexcept nogil:
    cdef int halving
    unroll()
    for halving in range(4):
        if 1 << halving < lanes(kind):
            values = merge(kind, evens(values, values), odds(values, values), HOW)
    return lane(values, 0)


cdef inline Vec[real] nearest_whole(const real* cells) noexcept nogil:
    """Unlike `nearest`, for values of any size."""
    cdef Vec[real] values = load(cells), limit = splat(<real>(2.0**52 if real is double else 2.0**23))
    cdef Vec[real] zero = splat(<real>0), shift = if_less(values, zero, subtract(zero, limit), limit)
    return if_less(magnitude(cells), limit, subtract(add(values, shift), shift), values)


cdef inline void survey_cells(const real* cells, Tile* tile, Size count, Survey* found, Depth DEPTH) noexcept nogil:
    cdef Regs[real] highest, lowest, energy
    cdef Vec[real] values, size, zero = splat(<real>0), total = zero, gain = zero, nonzeros = zero, fraction = zero
    cdef Vec[real] least = splat(<real>INFINITY)
    cdef const real* source
    cdef int k, part
    unroll()
    for k in range(4):
        highest[k], lowest[k], energy[k] = splat(<real>-INFINITY), least, zero
    for part in range(tile.parts):
        source = cells + part * tile.plane
        for _ in range(count // (4 * lanes(cells))):
            unroll()
            for k in range(4):
                values = held(load(source))
                highest[k], lowest[k] = larger(values, highest[k]), smaller(values, lowest[k])
                energy[k] = muladd(values, values, energy[k])
                if DEPTH == THOROUGH:
                    size = magnitude(source)
                    total, gain = add(total, values), add(gain, size)
                    least = smaller(if_equal(size, zero, splat(<real>INFINITY), size), least)
                    nonzeros = add(nonzeros, if_equal(size, zero, zero, splat(<real>1)))
                    fraction = if_equal(values, nearest_whole(source), fraction, splat(<real>1))
                source += lanes(cells)
    found.highest = merge_lanes(cells, larger(larger(highest[0], highest[1]), larger(highest[2], highest[3])), MOST)
    found.lowest = merge_lanes(cells, smaller(smaller(lowest[0], lowest[1]), smaller(lowest[2], lowest[3])), LEAST)
    found.energy = merge_lanes(cells, add(add(energy[0], energy[1]), add(energy[2], energy[3])), SUM)
    found.total = found.gain = found.least = found.nonzeros = found.fractions = 0
    if DEPTH == THOROUGH:
        found.total, found.gain = merge_lanes(cells, total, SUM), merge_lanes(cells, gain, SUM)
        found.least, found.nonzeros = merge_lanes(cells, least, LEAST), merge_lanes(cells, nonzeros, SUM)
        found.fractions = merge_lanes(cells, fraction, MOST)


cdef int survey_piece(real* cells, Tile* tile, Size piece, char* scratch) noexcept nogil:
    """Of the tile's first `amount` cells."""
    cdef Size start, count
    start, count = piece_range(tile, piece)
    count, cells = max(min(count, tile.amount - start), 0), cells + address(tile, start)
    if tile.depth == THOROUGH:
        survey_cells(<const real*>cells, tile, count, &tile.surveys[piece], THOROUGH)
    else:
        survey_cells(<const real*>cells, tile, count, &tile.surveys[piece], QUICK)
    return 0


cdef int survey(Tile* tile, Stage stage, void* cells, Size count, Depth depth, Survey* found) noexcept nogil:
    """Run a stage that ends in `survey_piece`, and gather what it found. Returns its flags."""
    cdef const Survey* each
    cdef Size piece
    tile.amount, tile.depth = count, depth
    cdef int flags = visit(tile, stage, cells)
    found[0] = tile.surveys[0]
    for piece in range(1, tile.pieces):
        each = &tile.surveys[piece]
        found.highest, found.lowest = max(found.highest, each.highest), min(found.lowest, each.lowest)
        found.least, found.fractions = min(found.least, each.least), max(found.fractions, each.fractions)
        found.energy += each.energy
        found.total += each.total
        found.gain += each.gain
        found.nonzeros += each.nonzeros
    return flags


cdef inline double largest(const Survey* found) noexcept nogil:
    return max(found.highest, -found.lowest)


cdef inline bint has_one_sign(Tile* tile, const Survey* found) noexcept nogil:
    return tile.parts == 1 and (found.lowest >= 0 or found.highest <= 0)
