# Which outputs a transform gets right, and so which transform is worth running.
#
# Its round-off is spread over the tile, so it is within tolerance only where an output's sum(|k| |x|) is above a
# threshold. Before the transform, `bounds.pxi` shows that for most boxes, and the cost of summing the others directly
# decides the precision. Afterwards, a sum that is itself above the threshold clears its own output. Where sums cancel
# and many doubts are still left, one more transform gives sum(|k| |x|) itself.

cdef enum Evidence:
    ASSUMED  # only a withheld value leaves a doubt
    BOUNDS
    MARKS_ONLY
    SUMS

# Bounds are tried at two levels. One suits the dark parts and the edges of an image, in thresholds; the other suits
# noise, as a share of its typical value.
cdef double IMAGE_LEVEL = 20, NOISE_LEVEL = 0.3, LOWEST_LEVEL = 5
cdef double SMALL_WASTE = 0.2  # of the direct sums' time, which a transform may cost without any evidence in its favour
cdef double GUESS_MARGIN = 2  # since a guess blurs the darkest outputs with their neighbours


cdef inline uint64_t group_marks(Tile* tile, Mark mark, Size cell, uint64_t unmarked) noexcept nogil:
    return tile.marks[mark][cell >> 6] >> (cell & 63) if tile.is_marked[mark] else unmarked


cdef inline uint64_t small_sums(const real* sums, Tile* tile, double limit) noexcept nogil:
    cdef uint64_t bits = bits_below(sums, <real>limit, GROUP)
    return bits & bits_below(sums + tile.plane, <real>limit, GROUP) if tile.parts == 2 else bits


cdef inline bint cannot_cancel(Tile* tile) noexcept nogil:
    return has_one_sign(tile, &tile.kernel) and has_one_sign(tile, &tile.data)


cdef uint64_t clear_group(real* sums, Tile* tile) noexcept nogil:
    """Set small sums to 0 where that is their value. Returns the rest, which must not pass for a divisor of 0."""
    cdef Vec[real] size, stand_in, threshold = splat(<real>tile.threshold)
    cdef uint64_t zeros = small_sums(<const real*>sums, tile, tile.quantum)
    for _ in range(GROUP // lanes(sums)):
        size = magnitude(<const real*>sums)
        stand_in = if_less(size, splat(<real>tile.quantum), splat(<real>0), threshold)
        store(sums, if_less(size, threshold, stand_in, load(<const real*>sums)))
        sums += lanes(sums)
    return ~zeros


cdef uint64_t box_doubts(real* cells, Tile* tile, Size cell, Size rows, Size width, Evidence evidence) noexcept nogil:
    """Not 0 if any output of the box at this cell is in doubt."""
    cdef bint is_line = tile.tiling.rank == 1
    cdef uint64_t wanted, doubts = 0
    cdef bint has_gaps = tile.is_marked[POISONED] or tile.is_marked[WITHHELD]
    cdef int k
    for k in range(rows):
        wanted = (1 << (max(min(width - k * GROUP, GROUP), 0) if is_line else width)) - 1
        if has_gaps:
            wanted &= ~group_marks(tile, POISONED, cell, 0)
            doubts |= wanted & group_marks(tile, WITHHELD, cell, 0)
        wanted &= 0 if evidence == ASSUMED else group_marks(tile, OCCUPIED, cell, ALL_BITS)
        if wanted and evidence == SUMS:
            wanted &= small_sums(<const real*>cells + address(tile, cell), tile, tile.threshold)
            if wanted and (tile.quantum or tile.is_divisor):
                wanted &= clear_group(cells + address(tile, cell), tile)
        doubts, cell = doubts | wanted, cell + tile.group_step
        if doubts and not tile.is_divisor:
            break
    return doubts


cdef inline bint are_large(const real* sums, Size step, real threshold) noexcept nogil:
    """Whether all of a box's are, by their real parts."""
    cdef Vec[real] least = splat(threshold)
    cdef int k, L = lanes(sums)
    unroll()
    for k in range(32):
        if k * L < 4 * GROUP:
            least = smaller(magnitude(sums + k % 4 * step + k // 4 * L), least)
    return not less_bits(least, splat(threshold))


cdef int review_piece(real* cells, Tile* tile, Size piece, char* scratch) noexcept nogil:
    """Clear the doubtful boxes that the evidence allows. With BOUNDS, a block needs a bound of `number`."""
    cdef Stretch stretch
    if not find_stretch(&stretch, tile, piece, DOUBTFUL):
        return 0
    cdef int last = tile.tiling.rank - 1, shift = 0, axis
    cdef Evidence evidence = <Evidence>tile.mode
    cdef Size side = box_side(tile, last), step = tile.group_step, reach = tile.reach[last]
    cdef Size rows = 4 if last == 0 else min(tile.reach[last - 1] - stretch.low[last - 1], 4)
    cdef Size row_cell = 0, column, width, box
    cdef const real* bounds = <const real*>tile.bounds
    cdef const real* sums
    cdef real limit = tile.threshold if evidence == SUMS else tile.number
    cdef bint is_cleared = True, withholds = tile.is_marked[WITHHELD]
    cdef uint8_t* states = stretch.states
    for axis in range(last):
        row_cell += stretch.low[axis] * tile.strides[axis]
        if evidence == BOUNDS:
            bounds += stretch.low[axis] // tile.blocks.sides[axis] * tile.blocks.strides[axis]
    while <Size>1 << shift < tile.blocks.sides[last]:
        shift += 1
    for box in range(stretch.count):
        if states[box] != DOUBTFUL:
            continue
        column = stretch.low[last] + box * side
        width = min(reach - column, side)
        if evidence == BOUNDS:
            if bits_below(bounds + (column >> shift), limit, GROUP) & ((2 << ((width - 1) >> shift)) - 1):
                continue
        elif evidence != ASSUMED:
            sums = <const real*>cells + address(tile, row_cell + column)
            is_cleared = evidence == SUMS and are_large(sums, step, limit)
        if is_cleared and not withholds:
            states[box] = SURE
        elif not box_doubts(cells, tile, row_cell + column, rows, width, ASSUMED if is_cleared else evidence):
            states[box] = SURE
    return 0


cdef double review(real* cells, Tile* tile, Evidence evidence) noexcept nogil:
    """Returns the time that direct sums would take for the boxes still in doubt."""
    if evidence == ASSUMED and not tile.is_marked[WITHHELD]:
        change_boxes(tile, DOUBTFUL, SURE)
        return 0
    tile.mode = evidence
    share_boxes(tile, <Stage>review_piece[real], cells, MOST_BOXES_IN_RUN, tile.visit_nanoseconds / 4)
    return direct_nanoseconds(tile, DOUBTFUL)


cdef inline bint sums_are_whole(Tile* tile) noexcept nogil:
    return not tile.kernel.fractions and not tile.data.fractions


cdef void set_threshold(Tile* tile, Precision precision) noexcept nogil:
    cdef double error = round_off(tile, precision)
    # The precise sums are rounded twice.
    tile.rounds_to_whole = sums_are_whole(tile) and error < (0.35 if precision == PLAIN else 0.2)
    tile.threshold = error * (1.1 / tile.tolerance + 1) if tile.is_guarded or error == INFINITY else 0
    if tile.rounds_to_whole:
        tile.threshold = 0
    elif sums_are_whole(tile) and tile.task.promise == AS_DIRECT_SUMS:
        tile.threshold = max(tile.threshold, error + (2.0**53 if tile.tiling.is_double else 2.0**24))
    elif sums_are_whole(tile) and tile.task.promise == WHOLE_AND_LOCAL and precision == PLAIN:
        tile.threshold = INFINITY
    if tile.threshold and not tile.tiling.is_double:
        tile.threshold = max(tile.threshold, FLT_MIN)


cdef void mark_occupied(real* cells, Tile* tile) noexcept nogil:
    if not tile.is_marked[OCCUPIED] and tile.data.lowest <= 0 <= tile.data.highest:
        if visit(tile, <Stage>mark_occupied_piece[real], cells):
            spread(tile, OCCUPIED)


cdef double guess_doubts(real* cells, Tile* tile, Precision precision, double level) noexcept nogil:
    """Where terms do not cancel, the sums will speak for themselves. A guess then does, and is closer than a bound."""
    cdef double nanoseconds = direct_nanoseconds(tile, DOUBTFUL), faint = 0, empty = 1
    cdef real limit
    if precision == PLAIN or PRECISE_COST * tile.tiling.tile_nanoseconds > SMALL_WASTE * nanoseconds:
        if not level < largest(&tile.data):
            return nanoseconds
        find_bounds(cells, tile, level, True)
        limit = GUESS_MARGIN * tile.kernel.gain / fabs(tile.kernel.total)
        faint, empty = count_faint(<const real*>tile.bounds, tile, limit)
    if faint or empty:
        mark_occupied(cells, tile)
    return min(faint * tile.box_rows * boxes_across(tile) * box_nanoseconds(tile), nanoseconds)


cdef double bound_doubts(real* cells, Tile* tile, double level) noexcept nogil:
    """Clear the boxes whose bounds, or marks, allow it. `level` is the value that would just meet the threshold."""
    cdef bint one_sign = has_one_sign(tile, &tile.data)
    cdef double typical = min(norm_of(tile, &tile.data) / sqrt(tile.cells), largest(&tile.data))
    cdef double left = direct_nanoseconds(tile, DOUBTFUL), multiple
    cdef double smallest = DBL_MIN if real is double else FLT_MIN  # level whose reciprocal is finite
    cdef int turn
    for turn in range(2):
        multiple = IMAGE_LEVEL if (turn == 0) == one_sign else max(LOWEST_LEVEL, NOISE_LEVEL * typical / level)
        if left > turn * tile.visit_nanoseconds and smallest < multiple * level < 2 * largest(&tile.data):
            find_bounds(cells, tile, multiple * level, False)
            tile.number = 1.01 / multiple
            left = review(cells, tile, BOUNDS)
            if one_sign and left > 3 * PRECISE_COST * tile.tiling.tile_nanoseconds:
                break
    if left:
        mark_occupied(cells, tile)
    return review(cells, tile, MARKS_ONLY) if left and (tile.is_marked[OCCUPIED] or tile.is_marked[POISONED]) else left


cdef double forecast(real* cells, Tile* tile, Precision precision, bint may_guess) noexcept nogil:
    """The time for summing directly what a transform would leave. The boxes that it is sure of are cleared."""
    cdef bint one_sign = has_one_sign(tile, &tile.data)
    change_boxes(tile, SURE, DOUBTFUL)
    set_threshold(tile, precision)
    cdef double level = tile.threshold / tile.kernel.gain if tile.threshold else 0
    if level <= (min(fabs(tile.data.lowest), fabs(tile.data.highest)) if one_sign else 0):
        return review(cells, tile, ASSUMED)
    if may_guess and one_sign and fabs(tile.kernel.total) > tile.kernel.gain / 2 and not tile.is_marked[WITHHELD]:
        return guess_doubts(cells, tile, precision, level)
    return bound_doubts(cells, tile, level)


cdef Precision choose_precision(real* cells, Tile* tile, bint may_be_plain, bint may_guess) noexcept nogil:
    """The cheapest way to the doubtful boxes. Those that it is sure to get right are cleared."""
    cdef double plain = tile.tiling.tile_nanoseconds, precise = PRECISE_COST * plain
    cdef double at_stake = direct_nanoseconds(tile, DOUBTFUL), hopeless = review(cells, tile, ASSUMED), left
    at_stake = at_stake - hopeless if tile.is_guarded else INFINITY
    if may_be_plain and plain < at_stake:
        left = max(forecast(cells, tile, PLAIN, may_guess) - hopeless, 0)
        if tile.threshold <= largest(&tile.data) * tile.kernel.gain and plain + left < min(precise, at_stake):
            return PLAIN
    if precise < at_stake:
        left = max(forecast(cells, tile, PRECISE, may_guess) - hopeless, 0)
        if tile.threshold < INFINITY and (precise + left < at_stake or precise < SMALL_WASTE * at_stake):
            return PRECISE
    if not tile.task.direct_nanoseconds:  # the numbers are near the ends of float64's range, and take their chance
        change_boxes(tile, DOUBTFUL, SURE)
        return PLAIN if tile.tiling.is_double else PRECISE
    change_boxes(tile, SURE, DOUBTFUL)
    set_threshold(tile, PRECISE)
    return NO_TRANSFORM


cdef void find_quantum(real* cells, Tile* tile, Precision precision) noexcept nogil:
    """Zero taps make sums of 0 in windows that are not empty. If terms cannot cancel, no other sum is that small."""
    cdef Survey found
    if tile.kernel.nonzeros < tile.taps and cannot_cancel(tile):
        survey(tile, <Stage>survey_piece[real], cells, tile.cells, THOROUGH, &found)
        if found.least * tile.kernel.least > 2.1 * round_off(tile, precision):
            tile.quantum = min(found.least * tile.kernel.least / 2, tile.threshold)
