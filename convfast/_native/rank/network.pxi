# Selection by networks: each lane has a column of windows, which share most of their sorting.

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
    cdef Py_ssize_t last = max(block.columns - lanes, 0) * sizeof(cell)
    cdef const char* source = block.source + block.layers[0]
    cdef const char* rows[8]
    cdef char* target
    cdef Regs[cell] medians
    cdef int row, count = min(block.columns, lanes)
    while True:
        rows[0], target = opaque(source + x), block.target + x
        unroll()
        for row in range(7):
            rows[row + 1] = opaque(rows[row] + block.source_pitch)
        median_pair(rows, step, &medians[0], &medians[1], SIDE)
        median_pair(rows + 2, step, &medians[2], &medians[3], SIDE)
        unroll()
        for row in range(4):
            store_first(<cell*>target, medians[row], count)
            target = <char*>opaque(target + block.target_pitch)
        if x == last:
            break
        x = min(x + VECTOR_BYTES, last)


cdef inline void omit_nan_in_threes(const cell* kind, Region block) noexcept nogil:
    """A 3×3 median so small that each window can be sorted in full, with its NaNs last."""
    cdef Py_ssize_t lanes = VECTOR_BYTES // sizeof(cell), x = 0
    cdef Vec[cell] zero = splat(<cell>0), one = splat(<cell>1), half = splat(<cell>0.5), value, count, low, high, mean
    cdef Regs[cell] rows, counts, window
    cdef const char* source
    cdef int row, i
    while x < block.columns:
        x = max(min(x, block.columns - lanes), 0)
        source = block.source + block.layers[0] + x * sizeof(cell)
        unroll()
        for row in range(6):
            counts[row] = zero
            unroll()
            for i in range(3):
                value = held(load(<const cell*>(source + row * block.source_pitch) + i * block.lag))
                rows[3 * row + i] = smaller(value, splat(highest(kind)))
                counts[row] = if_equal(value, value, add(counts[row], one), counts[row])
            sort(&rows, 3 * row, 3)
        unroll()
        for row in range(4):
            unroll()
            for i in range(9):  # first the two rows that a pair of windows shares
                window[i] = rows[3 * (row | 1) + i if i < 6 else 3 * (row + 2 * (row & 1)) + i - 6]
            merge(&window, 0, 3, 3, 4)
            merge(&window, 0, 6, 3, 8)
            count = add(add(counts[row], counts[row + 1]), counts[row + 2])
            low = high = if_less(zero, count, window[0], splat(<cell>NAN))
            unroll()
            for i in range(1, 5):
                low = if_less(splat(<cell>(2 * i)), count, window[i], low)
                high = if_less(splat(<cell>(2 * i - 1)), count, window[i], high)
            mean = multiply(add(low, high), half)
            mean = if_equal(subtract(mean, mean), zero, mean, add(multiply(low, half), multiply(high, half)))
            store_first(<cell*>(block.target + row * block.target_pitch) + x, mean, min(block.columns, lanes))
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


cdef inline bint run_unless_nan(const cell* kind, const Selection* selection, const Region* block, NetworkSpace* space,
                                bint* met_nan) noexcept nogil:
    """As `run_in_place`, but False if a NaN is in the way. Until one is met, they are looked for afterwards."""
    if not (met_nan[0] and holds_nan(kind, selection, block)):
        run_in_place(kind, selection, block, space)
        if met_nan[0] or not holds_nan(kind, selection, block):
            return True
    met_nan[0] = True
    if cell is float or cell is double:
        if selection.compiled_side == 3 and selection.omits_nan and selection.rule == MEDIAN:
            omit_nan_in_threes(kind, block[0])
            return True
    return False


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
            done = (plain and not meets_border(selection, &block)
                    and run_unless_nan(kind, selection, &block, &space, &met_nan))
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
