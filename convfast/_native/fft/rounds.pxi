# One tile, from the input to the result.
#
# A round reads the tile, transforms it, and writes the boxes that it got right. If many are left, the next round is
# precise; after that, each goes without the largest values, which those boxes do not hold. Direct sums do the rest.

cdef double CEILING_THRESHOLDS = 64  # so that the ranges of successive rounds overlap
cdef double MAGNITUDES_COST = 1.6  # in plain transforms, since the kernel's is made too


cdef bint read_tile(real* cells, Tile* tile) noexcept nogil:
    """Stage the values that are below the tile's ceiling. Returns whether it met a NaN."""
    cdef Depth depth = QUICK if tile.kernel.fractions else THOROUGH
    cdef int flags = 0, mark
    survey(tile, <Stage>read_piece[real], cells, tile.cells, depth, &tile.data)
    if tile.is_divisor or tile.data.energy != tile.data.energy or largest(&tile.data) >= tile.ceiling:
        tile.number = tile.ceiling
        flags = survey(tile, <Stage>sift_piece[real], cells, tile.cells, depth, &tile.data)
    for mark in range(MARKS):
        tile.is_marked[mark] = False
        if flags >> mark & 1:
            spread(tile, mark)
    return flags & HAS_NAN


cdef int magnitudes_piece(real* cells, Tile* tile, Size piece, char* scratch) noexcept nogil:
    """Of a complex number, its larger part's."""
    cdef Size start, count, plane = tile.plane * (tile.parts - 1)
    cdef Vec[real] size
    start, count = piece_range(tile, piece)
    cells += address(tile, start)
    for _ in range(count // lanes(cells)):
        size = larger(magnitude(<const real*>cells), magnitude(<const real*>cells + plane))
        store(cells + plane, splat(<real>0))
        store(cells, size)
        cells += lanes(cells)
    return 0


cdef void review_magnitudes(real* cells, Tile* tile) noexcept nogil:
    """Clear the boxes whose sums of magnitudes are above the threshold, in a spare buffer."""
    cdef real* spectrum = <real*>tile.spectra[PLAIN]
    cdef bint is_occupied = tile.is_marked[OCCUPIED]
    cdef double threshold = tile.threshold, error = round_off(tile, PLAIN)
    if error == INFINITY:
        return
    spend(tile, MAGNITUDES_COST * tile.tiling.tile_nanoseconds)
    stage_kernel(spectrum, tile)
    visit(tile, <Stage>magnitudes_piece[real], spectrum)
    run_transform(spectrum, tile, <const real*>NULL, 1)
    read_tile(cells, tile)
    visit(tile, <Stage>magnitudes_piece[real], cells)
    run_transform(cells, tile, <const real*>spectrum, 1)
    tile.is_marked[OCCUPIED], tile.threshold = is_occupied, threshold + error
    review(cells, tile, SUMS)
    tile.threshold = threshold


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
    cdef double left = review(cells, tile, SUMS) if has_doubts else 0
    if tile.rounds_to_whole or tile.is_marked[POISONED] or tile.is_marked[OCCUPIED]:
        visit(tile, <Stage>correct_piece[real], cells)
    if left > MAGNITUDES_COST * tile.tiling.tile_nanoseconds and not cannot_cancel(tile):
        review_magnitudes(<real*>tile.doubles, tile)
    return precision


cdef void run_rounds(real* cells, Tile* tile) noexcept nogil:
    cdef double precise = PRECISE_COST * tile.tiling.tile_nanoseconds, before = INFINITY, left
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
            before = left
            tile.ceiling = min(largest(&tile.data) / 1024, CEILING_THRESHOLDS * tile.threshold / tile.kernel.gain)
            if not <real>tile.ceiling > 0:
                return
        read_tile(cells, tile)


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
    cdef bint is_guarded = tile.is_guarded or tile.task.reads_divisor or tile.task.writes_divisor
    tile.is_guarded, tile.tolerance = True, tile.tolerance / 2
    tile.is_divisor = True
    read_tile(cells - tile.extent, tile)
    cdef Precision precision = find_sums(cells - tile.extent, tile, True, False)
    if precision == NO_TRANSFORM:
        return
    if tile.task.writes_divisor:
        visit(tile, <Stage>write_piece[real], cells - tile.extent)
    change_boxes(tile, DOUBTFUL, FOR_DIRECT_SUMS)
    change_boxes(tile, SURE, DOUBTFUL)
    tile.is_guarded, tile.is_divisor = is_guarded, False
    read_tile(cells, tile)
    if find_sums(cells, tile, is_guarded or precision == PLAIN, False) != NO_TRANSFORM:
        if not tile.task.writes_divisor:
            visit(tile, <Stage>rescale_piece[real], cells)
        tile.flags |= visit(tile, <Stage>write_piece[real], cells)


cdef void correlate_tile(real* cells, Tile* tile) noexcept nogil:
    tile.is_guarded, tile.tolerance = tile.task.promise == AS_DIRECT_SUMS, tile.task.tolerance
    tile.ceiling, tile.is_divisor = INFINITY, False
    take_kernel(cells, tile)
    open_boxes(tile)
    if tile.task.reads_divisor or tile.task.writes_divisor or (read_tile(cells, tile) and can_rescale(tile)):
        run_rescaled(cells, tile)
    else:
        run_rounds(cells, tile)
    sum_remaining_boxes(cells, tile)
