# One tile, from the input to the result.
#
# A round reads the tile, transforms it, and writes the boxes that it got right. If many are left, the next round is
# precise; after that, each goes without the largest values, which those boxes do not hold. Direct sums do the rest.

cdef double CEILING_THRESHOLDS = 64  # so that the ranges of successive rounds overlap


cdef bint read_tile(real* cells, Tile* tile, Sifting sifting, double ceiling) noexcept nogil:
    """Stage the values that are below the ceiling. Returns whether it met a NaN."""
    cdef Depth depth = QUICK if tile.kernel.fractions else THOROUGH
    cdef int flags = 0, mark
    survey(tile, <Stage>read_piece[real], cells, tile.cells, depth, &tile.data)
    if sifting == PRESENCE or tile.data.energy != tile.data.energy or largest(&tile.data) >= ceiling:
        tile.mode, tile.number = sifting, ceiling
        flags = survey(tile, <Stage>sift_piece[real], cells, tile.cells, depth, &tile.data)
    for mark in range(MARKS):
        tile.is_marked[mark] = False
        if flags >> mark & 1:
            spread(tile, mark)
    return flags & HAS_NAN


cdef Precision find_sums(real* cells, Tile* tile, bint may_be_plain, bint may_guess) noexcept nogil:
    """Turn the values into their sums, if that is worth it, and clear the boxes where they are right."""
    cdef Precision precision = choose_precision(cells, tile, may_be_plain, may_guess)
    cdef bint has_doubts = tile.threshold and direct_nanoseconds(tile, DOUBTFUL)
    if precision == NO_TRANSFORM:
        return precision
    tile.quantum = 0
    if has_doubts:
        find_quantum(cells, tile, precision)
    if largest(&tile.data):
        spend(tile, tile.tiling.tile_nanoseconds * (1 if precision == PLAIN else PRECISE_COST))
        correlate_cells(cells, tile, precision)
    if has_doubts:
        review(cells, tile, SUMS)
    if tile.rounds_to_whole or tile.is_marked[POISONED] or tile.is_marked[OCCUPIED]:
        visit(tile, <Stage>correct_piece[real], cells)
    return precision


cdef void run_rounds(real* cells, Tile* tile) noexcept nogil:
    cdef double precise = PRECISE_COST * tile.tiling.tile_nanoseconds, ceiling = INFINITY, before = INFINITY, left
    cdef bint may_be_plain = True, is_blank = True
    cdef Precision precision
    while not tile.stopped:
        precision = find_sums(cells, tile, may_be_plain, True)
        if precision != NO_TRANSFORM and is_blank:
            tile.flags |= visit(tile, <Stage>write_piece[real], cells)
            is_blank = False
        elif precision != NO_TRANSFORM:
            write_sure_boxes(cells, tile)
        change_boxes(tile, SURE, STORED)
        left = direct_nanoseconds(tile, DOUBTFUL)
        if left < 1.3 * precise or not tile.is_guarded:
            return
        may_be_plain = precision != PLAIN or not tile.threshold
        if may_be_plain:
            if left > before - precise or left < 3 * precise:
                return
            before, ceiling = left, largest(&tile.data) / 1024
            ceiling = min(ceiling, CEILING_THRESHOLDS * tile.threshold / tile.kernel.gain)
            if not <real>ceiling > 0:
                return
        read_tile(cells, tile, VALUES, ceiling)


cdef int rescale_piece(real* cells, Tile* tile, Size piece, char* scratch) noexcept nogil:
    cdef Size start, count, i
    cdef Vec[real] present, factor, total = splat(<real>tile.kernel_total)
    cdef int part
    start, count = piece_range(tile, piece)
    cells += address(tile, start)
    for _ in range(count // lanes(cells)):
        present = load(<const real*>cells - tile.extent)
        factor = if_equal(present, splat(<real>0), splat(<real>NAN), divide(total, present))
        for part in range(tile.parts):
            i = part * tile.plane
            store(cells + i, multiply(load(<const real*>cells + i), factor))
        cells += lanes(cells)
    return 0


cdef void run_rescaled(real* cells, Tile* tile) noexcept nogil:
    """A small divisor magnifies round-off, so it is guarded whatever the promise."""
    cdef bint is_guarded = tile.is_guarded
    tile.is_guarded, tile.tolerance = True, tile.tolerance / 2
    read_tile(cells - tile.extent, tile, PRESENCE, INFINITY)
    cdef Precision precision = find_sums(cells - tile.extent, tile, True, False)
    if precision == NO_TRANSFORM:
        return
    change_boxes(tile, DOUBTFUL, FOR_DIRECT_SUMS)
    change_boxes(tile, SURE, DOUBTFUL)
    tile.is_guarded = is_guarded
    read_tile(cells, tile, VALUES, INFINITY)
    if find_sums(cells, tile, is_guarded or precision == PLAIN, False) != NO_TRANSFORM:
        visit(tile, <Stage>rescale_piece[real], cells)
        tile.flags |= visit(tile, <Stage>write_piece[real], cells)


cdef void correlate_tile(real* cells, Tile* tile) noexcept nogil:
    tile.is_guarded, tile.tolerance = tile.task.promise == AS_DIRECT_SUMS, tile.task.tolerance
    take_kernel(cells, tile)
    open_boxes(tile)
    if read_tile(cells, tile, VALUES, INFINITY) and can_rescale(tile):
        run_rescaled(cells, tile)
    else:
        run_rounds(cells, tile)
    sum_remaining_boxes(cells, tile)
