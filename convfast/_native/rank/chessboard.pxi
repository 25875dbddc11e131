# Networks on blocks that have missing cells.
#
# A network sorts a fixed number of cells, so a missing cell is replaced by the lowest or the highest value, as on
# a chessboard. A window then holds about as many of each, and its median stays within a few ranks of the middle.
# A tally of both kinds says which rank each lane needs. A block that needs more than the network gives is sorted.

cdef enum:  # a tally's fields
    AS_LOWEST = 1
    AS_HIGHEST = 1 << TALLY_BITS
    SPOILT = 1 << 2 * TALLY_BITS  # by a NaN that is not omitted


cdef void substitute(cell* values, const uint8_t* missing, int32_t* tallies, int count, int bit,
                     int32_t nan_tally) noexcept nogil:
    cdef cell value, stand_in
    cdef int32_t tally
    cdef int i
    for i in range(count):
        value = values[i]
        stand_in = highest(<const cell*>values) if i & bit else lowest(<const cell*>values)
        tally = AS_HIGHEST if i & bit else AS_LOWEST
        tallies[i] = tally if missing[i] else tally + nan_tally if is_nan(value) else 0
        values[i] = stand_in if (missing[i] != 0) | is_nan(value) else value


cdef void add_tallies(const Selection* selection, const Region* block, const NetworkSpace* space,
                      Py_ssize_t pitch) noexcept nogil:
    """Put each window's total in `counts`, and 0 in the rest of each row."""
    cdef Py_ssize_t lanes = VECTOR_BYTES // 4, moved = selection.down.entering.count, x = 0, row, i
    cdef Py_ssize_t row_pitch = selection.row_stride * space.copy.pitch, rows = block.rows
    cdef Py_ssize_t* offsets = space.offsets
    cdef int32_t* counts = space.counts
    cdef const int32_t* corner
    cdef Vec[int32_t] total
    place(&selection.window, space.copy.layer_pitch, space.copy.pitch, block.lag, NULL, offsets)
    while x < block.columns:
        total = splat(<int32_t>0)
        for i in range(selection.window.count):
            total = add(total, load(<const int32_t*>space.tallies + x + offsets[i]))
        store(counts + x, total)
        x += lanes
    place(&selection.down.entering, space.copy.layer_pitch, space.copy.pitch, block.lag, NULL, offsets)
    place(&selection.down.leaving, space.copy.layer_pitch, space.copy.pitch, block.lag, NULL, offsets + moved)
    x = 0
    while x < block.columns:
        corner, total = space.tallies + x, load(<const int32_t*>counts + x)
        for row in range(1, rows):
            for i in range(moved):
                total = add(total, subtract(load(corner + offsets[i]), load(corner + offsets[moved + i])))
            store(counts + row * pitch + x, total)
            corner += row_pitch
        x += lanes
    for row in range(rows if block.columns < pitch else 0):
        memset(counts + row * pitch + block.columns, 0, 4 * (pitch - block.columns))


cdef inline (int, int) find_ranks(const Selection* selection, Rule rule, int32_t* counts, cell* lower, cell* upper,
                                  Py_ssize_t length) noexcept nogil:
    """Turn totals into counts, and find how far each wanted rank is into the band. Returns the extremes of that."""
    cdef int cells = selection.window.count, usual = selection.exact.first, start = selection.band.first
    cdef int least = cells, most = -cells, below, count, low, high
    cdef double quantile = selection.quantile
    cdef Py_ssize_t x
    for x in range(length):
        below = counts[x] & AS_HIGHEST - 1
        count = max(cells - below - (counts[x] >> TALLY_BITS), 0)  # 0 in a spoilt window too
        below = (below if count else usual) - start
        low = below + lower_rank(rule, quantile, max(count, 1))
        high = below + upper_rank(rule, quantile, max(count, 1))
        counts[x], lower[x], upper[x] = count, <cell>low, <cell>high
        least, most = min(least, low), max(most, high)
    return least + start, most + start


cdef void pick_ranks(const Selection* selection, const Network* network, int first, int last, Py_ssize_t rows,
                     cell* lows, cell* highs, Py_ssize_t pitch, const char* slots) noexcept nogil:
    """Replace the ranks in one slot's worth of lanes, from `first` to `last`, by the cells of those ranks."""
    cdef Py_ssize_t lanes = VECTOR_BYTES // sizeof(cell), row, at
    cdef Vec[cell] lower, upper, low, high, values, ranks, start = splat(<cell>(first - selection.band.first))
    cdef const uint32_t* results = network.results + first - network.first
    cdef int half, i
    for row in range(rows):
        for half in range(2):
            at, ranks = row * pitch + half * lanes, start
            low = lower = load(<const cell*>lows + at)
            high = upper = load(<const cell*>highs + at)
            for i in range(last - first + 1):
                values = load(<const cell*>(slots + results[i]) + half * lanes)
                low, high = if_equal(lower, ranks, values, low), if_equal(upper, ranks, values, high)
                ranks = add(ranks, splat(<cell>1))
            store(lows + at, low)
            store(highs + at, high)
        results += network.last - network.first + 1


cdef bint run_on_copy(const cell* kind, const Selection* selection, const Region* block,
                      NetworkSpace* space) noexcept nogil:
    """For any block. Returns False, and does nothing, if some window needs a rank outside the band."""
    cdef Py_ssize_t lanes = SLOT_BYTES // sizeof(cell), pitch = round_up(block.columns, lanes), x = 0
    cdef cell* values = <cell*>space.copy.values
    cdef cell* lows = <cell*>space.low
    cdef cell* highs = <cell*>space.high
    cdef const Network* network
    cdef const Py_ssize_t* inputs
    cdef int first, last
    shape_copy(selection, block, sizeof(cell), &space.copy)
    gather(kind, selection, block, &space.copy)
    substitute(values, space.copy.missing, space.tallies, round_up(selection.layers * space.copy.layer_pitch, 64),
               block.lag & -block.lag, 0 if selection.omits_nan else SPOILT)
    add_tallies(selection, block, space, pitch)
    if selection.rule == MEDIAN:
        first, last = find_ranks(selection, MEDIAN, space.counts, lows, highs, block.rows * pitch)
    else:
        first, last = find_ranks(selection, selection.rule, space.counts, lows, highs, block.rows * pitch)
    if first < selection.band.first or last > selection.band.last:
        return False
    network = &selection.band if first < selection.exact.first or last > selection.exact.last else &selection.exact
    inputs = inputs_of(selection, network, block, &space.copy, sizeof(cell), space)
    while x < block.columns:
        run_network(network.instructions, <const cell*>values + x, inputs, space.slots)
        pick_ranks(selection, network, first, last, block.rows, lows + x, highs + x, pitch, space.slots)
        x += lanes
    deliver(selection, block, lows, <const cell*>highs, space.counts, pitch)
    return True
