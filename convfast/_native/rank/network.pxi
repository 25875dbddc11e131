# Selection by networks: each lane has a column of windows, which share most of their sorting.
#
# A network sorts a fixed number of cells, so a missing cell is replaced by the lowest or the highest value, as on
# a chessboard. A window then holds about as many of each, and its median stays within a few ranks of the middle.
# A tally of both kinds says which rank each lane needs. A block that needs more than the network gives is sorted.

cdef enum:  # a tally's fields
    AS_LOWEST = 1
    AS_HIGHEST = 1 << TALLY_BITS
    SPOILT = 1 << 2 * TALLY_BITS  # by a NaN that is not omitted

# The offset of each of a network's loads, kept for as long as the blocks have one layout.
cdef struct Inputs:
    Py_ssize_t* offsets
    const Network* network  # NULL until they are known
    Py_ssize_t pitch  # of a copy, or 0 for the source

cdef struct NetworkSpace:
    char* slots
    Inputs inputs
    Py_ssize_t* offsets  # for a moment's use
    Copy copy
    int32_t* tallies  # laid out as the copy is
    # For each output, in rows of whole slots:
    int32_t* counts
    void* low
    void* high


cdef inline cell highest(const cell* _) noexcept nogil:
    if cell is float or cell is double:
        return INFINITY
    else:
        return <cell>(<uint64_t>-1 >> (64 - 8 * sizeof(cell) + (cell is int16_t or cell is int64_t)))


cdef inline cell lowest(const cell* kind) noexcept nogil:
    if cell is float or cell is double:
        return -INFINITY
    else:
        return ~highest(kind)


cdef inline void shape_copy(const Selection* selection, const Region* block, int size, Copy* copy) noexcept nogil:
    """Every step to a neighbouring cell then flips one bit of the index, which makes the chessboard."""
    cdef Py_ssize_t bit = block.lag & -block.lag
    copy.pitch = round_up(round_up(block.columns, SLOT_BYTES // size) + (selection.width - 1) * block.lag, bit) | bit
    copy.layer_pitch = copy.pitch * cell_rows(selection, selection.block_rows) | bit


cdef Py_ssize_t lay_out_network(const Selection* selection, const Region* block, int size, char* start,
                                NetworkSpace* space) noexcept nogil:
    """For blocks of up to this one's width. Returns the bytes used."""
    cdef Workspace workspace = Workspace(start, 0)
    cdef Py_ssize_t outputs = selection.block_rows * round_up(block.columns, SLOT_BYTES // size), cells
    shape_copy(selection, block, size, &space.copy)
    cells = selection.layers * space.copy.layer_pitch + 64
    space.slots = <char*>claim(&workspace, max(selection.exact.slots, selection.band.slots) * SLOT_BYTES)
    space.inputs = Inputs(<Py_ssize_t*>claim(&workspace, 8 * max(selection.exact.loads, selection.band.loads)), NULL, 0)
    space.offsets = <Py_ssize_t*>claim(&workspace, 8 * max(selection.column.count, 2 * selection.window.count))
    space.low, space.high = claim(&workspace, outputs * size), claim(&workspace, outputs * size)
    space.copy.values, space.copy.missing = claim(&workspace, cells * size), <uint8_t*>claim(&workspace, cells)
    space.tallies, space.counts = <int32_t*>claim(&workspace, 4 * cells), <int32_t*>claim(&workspace, 4 * outputs)
    return workspace.used


cdef const Py_ssize_t* inputs_of(const Selection* selection, const Network* network, const Region* block,
                                 const Copy* copy, int size, NetworkSpace* space) noexcept nogil:
    """Within the copy, or if that is NULL, within the source."""
    cdef Py_ssize_t pitch = copy.pitch if copy else 0, i
    if space.inputs.network != network or space.inputs.pitch != pitch:
        space.inputs.network, space.inputs.pitch = network, pitch
        if copy:
            place(&selection.column, copy.layer_pitch * size, pitch * size, block.lag * size, NULL, space.offsets)
        else:
            place(&selection.column, 0, block.source_pitch, block.lag * size, block.layers, space.offsets)
        for i in range(network.loads):
            space.inputs.offsets[i] = space.offsets[network.inputs[i]]
    return space.inputs.offsets


cdef bint holds_nan(const cell* _, const Selection* selection, const Region* block) noexcept nogil:
    """It may also say so of infinities, and of values whose sum overflows."""
    cdef Py_ssize_t lanes = VECTOR_BYTES // sizeof(cell), last = row_length(selection, block) - lanes, layer, row, x
    cdef Vec[cell] total = splat(<cell>0), row_total
    cdef const cell* line
    cdef cell result = 0
    if cell is float or cell is double:
        for layer in range(selection.layers):
            for row in range(cell_rows(selection, block.rows)):
                line = <const cell*>(block.source + block.layers[layer] + row * block.source_pitch)
                row_total, x = load_first(line + max(last, 0), min(last, 0) + lanes), 0
                while x < last:
                    row_total = add(row_total, load(line + x))
                    x += lanes
                total = add(total, row_total)
        for x in range(lanes):
            result += lane(total, x)
    return is_nan(result)


cdef inline void run_compiled(const cell* _, Region block, int SIDE) noexcept nogil:
    """The two pairs of rows share some rows of cells, which the compiler sorts once."""
    cdef Py_ssize_t lanes = VECTOR_BYTES // sizeof(cell), x = 0, step = block.lag * sizeof(cell)
    cdef const char* source
    cdef Regs[cell] medians
    cdef int row
    while x < block.columns:
        x = max(min(x, block.columns - lanes), 0)
        source = block.source + block.layers[0] + x * sizeof(cell)
        median_pair(source, block.source_pitch, step, &medians[0], &medians[1], SIDE)
        median_pair(source + 2 * block.source_pitch, block.source_pitch, step, &medians[2], &medians[3], SIDE)
        unroll()
        for row in range(4):
            store_first(<cell*>(block.target + row * block.target_pitch) + x, medians[row], min(block.columns, lanes))
        x += lanes


cdef void run_in_place(const cell* kind, const Selection* selection, const Region* block,
                       NetworkSpace* space) noexcept nogil:
    """For a block of full height, in which no cell is missing."""
    cdef Py_ssize_t lanes = VECTOR_BYTES // sizeof(cell), x = 0, row, half, pitch = round_up(block.columns, 2 * lanes)
    cdef int ranks = selection.exact.last - selection.exact.first + 1, rank
    cdef const Py_ssize_t* inputs
    cdef const cell* result
    cdef cell* target
    if not (cell is int64_t or cell is uint64_t):
        if selection.compiled_side == 3:
            run_compiled(kind, block[0], 3)
            return
        if selection.compiled_side == 5:
            run_compiled(kind, block[0], 5)
            return
    inputs = inputs_of(selection, &selection.exact, block, NULL, sizeof(cell), space)
    while x < block.columns:
        x = max(min(x, block.columns - 2 * lanes), 0)
        run_network(selection.exact.instructions, <const cell*>block.source + x, inputs, space.slots)
        for row in range(block.rows):
            for rank in range(ranks):
                result = <const cell*>(space.slots + selection.exact.results[row * ranks + rank])
                target = (<cell*>(block.target + row * block.target_pitch) if ranks == 1
                          else <cell*>(space.high if rank else space.low) + row * pitch)
                for half in range(2):
                    store_first(target + x + half * lanes, load(result + half * lanes),
                                clamp(block.columns - half * lanes, 0, lanes))
        x += 2 * lanes
    if ranks == 2:
        deliver(selection, block, <cell*>space.low, <const cell*>space.high, NULL, pitch)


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


cdef void prepare(const cell* kind, const Selection* selection, const Region* region, char* workspace,
                  NetworkSpace* space) noexcept nogil:
    cdef Region widest = region[0]
    cdef int half
    widest.columns = min(region.columns, selection.block_columns)
    lay_out_network(selection, &widest, sizeof(cell), workspace, space)
    for half in range(2):
        store(<cell*>(space.slots + HIGHEST_SLOT * SLOT_BYTES + half * VECTOR_BYTES), splat(highest(kind)))


cdef void cover(const cell* kind, const Selection* selection, Region region, char* workspace) noexcept nogil:
    """Block by block. The last of a row or a column may overlap the one before, so as to be large enough."""
    cdef Py_ssize_t lanes = SLOT_BYTES // sizeof(cell), rows = min(region.rows, selection.block_rows), row = 0, x, width
    cdef bint plain = (rows == selection.block_rows and (region.columns >= lanes or region.has_slack)
                       and not region.mask and region.source_step == region.target_step == sizeof(cell))
    cdef bint met_nan = False, done
    cdef NetworkSpace space
    cdef Region block
    if region.rows <= 0 or region.columns <= 0:
        return
    prepare(kind, selection, &region, workspace, &space)
    while row < region.rows:
        row, x = min(row, region.rows - rows), 0
        while x < region.columns:
            x = max(min(x, region.columns - lanes), 0)
            width = min(region.columns - x, selection.block_columns)
            block = part(selection, &region, row, rows, x, width)
            # Until a NaN is met, they are looked for afterwards, when the block is in the cache.
            done = plain and not (meets_border(selection, &block) or met_nan and holds_nan(kind, selection, &block))
            if done:
                run_in_place(kind, selection, &block, &space)
                if not met_nan and holds_nan(kind, selection, &block):
                    met_nan, done = True, False
            if not done and not run_on_copy(kind, selection, &block, &space):
                select_in_blocks(kind, selection, &block, workspace)
                prepare(kind, selection, &region, workspace, &space)
            x += width
        row += rows


cdef void select_by_networks(const cell* kind, const Selection* selection, const Region* region,
                             char* workspace) noexcept nogil:
    """Set apart the outputs that an ignored border reaches. A narrow side is turned, so that it fills the lanes."""
    cdef Py_ssize_t lanes = SLOT_BYTES // sizeof(cell), rows = region.rows, columns = region.columns, first
    cdef Py_ssize_t left = clamp(region.first_element, 0, columns), top, bottom
    cdef Py_ssize_t right = clamp(row_length(selection, region) - region.end_element, 0, columns - left)
    cdef Py_ssize_t inner = columns - left - right
    cdef Region side
    cdef int end
    if lacks_layers(selection, region) or inner < lanes:
        cover(kind, selection, region[0], workspace)
    elif selection.edge and 4 * rows >= lanes * min(region.lag, 4):
        top = clamp(region.first_row, 0, rows)
        bottom = clamp(cell_rows(selection, rows) - region.end_row, 0, rows - top)
        cover(kind, selection.edge, part(selection, region, 0, top, left, inner), workspace)
        cover(kind, selection, part(selection, region, top, rows - top - bottom, left, inner), workspace)
        cover(kind, selection.edge, part(selection, region, rows - bottom, bottom, left, inner), workspace)
        for end in range(2):
            side = part(selection, region, 0, rows, columns - right if end else 0, right if end else left)
            for first in range(min(side.lag, side.columns)):
                cover(kind, selection.edge, transposed(phase(&side, first)), workspace)
    else:
        left = min(round_up(left, lanes), columns)
        right = min(round_up(right, lanes), columns - left)
        cover(kind, selection, part(selection, region, 0, rows, left, columns - left - right), workspace)
        cover(kind, selection, part(selection, region, 0, rows, 0, left), workspace)
        cover(kind, selection, part(selection, region, 0, rows, columns - right, right), workspace)
