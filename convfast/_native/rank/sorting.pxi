# Selection by sorting: a block's cells are sorted once, so that each has a position of its own. A window is then a set
# of bits, one for each position. It snakes through the block, and flips the bits of the cells that enter and leave.
# The answer is the set bit of the wanted rank, which lies near the last one.
#
# Missing cells have the last positions, and among them the NaNs that spoil a window come last.

cdef uint8_t NTH_BIT[256][8]  # the place of each set bit in a byte


cdef void list_bits() noexcept:
    cdef int byte, bit
    for byte in range(256):
        for bit in range(8):
            if byte >> bit & 1:
                NTH_BIT[byte][count_bits(byte & (1 << bit) - 1)] = bit


list_bits()

cdef struct SortingSpace:
    Copy copy
    uint64_t* keys
    uint64_t* items
    Sorter sorter
    uint32_t* positions  # of each cell
    uint64_t* bits
    Py_ssize_t* along[2]  # the offsets of the cells that enter, and of those that leave
    Py_ssize_t* down[2]
    uint32_t* lower  # positions, for each output
    uint32_t* upper
    int32_t* counts
    void* low
    void* high
    uint32_t first_missing
    uint32_t first_spoiling

# A window on its way.
cdef struct Slider:
    uint64_t* bits
    uint32_t pivot  # the first position in the word that held the last answer
    Py_ssize_t below  # how many of its cells come before the pivot
    int missing
    int spoiling


cdef inline int nth_bit(uint64_t word, uint64_t n) noexcept nogil:
    cdef uint64_t ones = 0x0101010101010101, sums = word - (word >> 1 & 0x55 * ones), passed
    sums = (sums & 0x33 * ones) + (sums >> 2 & 0x33 * ones)
    sums = ((sums + (sums >> 4)) & 0x0f * ones) * ones  # in each byte, the bits set up to its end
    passed = count_bits(((n * ones | 0x80 * ones) - sums) & 0x80 * ones) * 8
    return passed + NTH_BIT[word >> passed & 255][n - (sums << 8 >> passed & 255)]


cdef inline void flip(Slider* slider, const SortingSpace* space, uint32_t position, int SIGN, int GAPS) noexcept nogil:
    """GAPS is 1 if the block has missing cells, and 2 if some of those spoil a window."""
    slider.bits[position >> 6] ^= <uint64_t>1 << (position & 63)
    slider.below += SIGN * (position < slider.pivot)
    if GAPS > 0:
        slider.missing += SIGN * (position >= space.first_missing)
    if GAPS > 1:
        slider.spoiling += SIGN * (position >= space.first_spoiling)


cdef inline void shift_window(Slider* slider, const SortingSpace* space, const uint32_t* corner,
                              const Py_ssize_t* entering, const Py_ssize_t* leaving, Py_ssize_t count,
                              int GAPS) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(count):
        flip(slider, space, corner[entering[i]], 1, GAPS)
        flip(slider, space, corner[leaving[i]], -1, GAPS)


cdef inline uint32_t position_of(Slider* slider, Py_ssize_t rank) noexcept nogil:
    cdef uint64_t word = slider.bits[slider.pivot >> 6]
    while rank < slider.below:
        slider.pivot -= 64
        word = slider.bits[slider.pivot >> 6]
        slider.below -= count_bits(word)
    while rank >= slider.below + count_bits(word):
        slider.below += count_bits(word)
        slider.pivot += 64
        word = slider.bits[slider.pivot >> 6]
    return slider.pivot + nth_bit(word, rank - slider.below)


cdef inline uint32_t next_position(const uint64_t* bits, uint32_t position) noexcept nogil:
    cdef uint64_t word = bits[position >> 6] & <uint64_t>-2 << (position & 63)
    position &= ~63
    while word == 0:
        position += 64
        word = bits[position >> 6]
    return position + count_bits((word - 1) & ~word)


cdef inline void slide(const Selection* selection, const Region* block, SortingSpace space, int GAPS) noexcept nogil:
    """Find the positions of each output's two cells."""
    cdef Slider slider = Slider(space.bits, 0, 0, 0, 0)
    cdef const uint32_t* corner = space.positions
    cdef Py_ssize_t i, j, row, left, output = 0, forward = 1, step = selection.column_stride
    cdef Py_ssize_t along = selection.along.entering.count, columns = block.columns
    cdef int cells = selection.window.count, count = cells, ranked = -1, lower = 0, upper = 0
    cdef uint32_t position
    cdef Segment segment
    for i in range(selection.window.segment_count):
        segment = selection.window.segments[i]
        line = corner + segment.layer * space.copy.layer_pitch + segment.row * space.copy.pitch
        for j in range(segment.column, segment.column + segment.length):
            flip(&slider, &space, line[j], 1, GAPS)
    for row in range(block.rows):
        if row:
            shift_window(&slider, &space, corner, space.down[0], space.down[1], selection.down.entering.count, GAPS)
            corner += selection.row_stride * space.copy.pitch
            output, forward = output + columns, -forward
        left = columns
        while True:
            if GAPS:
                space.counts[output] = count = 0 if slider.spoiling else cells - slider.missing
            if count != ranked and count:
                lower = lower_rank(selection.rule, selection.quantile, count)
                upper = upper_rank(selection.rule, selection.quantile, count)
                ranked = count
            space.lower[output] = position = position_of(&slider, lower) if count else 0
            space.upper[output] = next_position(slider.bits, position) if upper > lower and count else position
            left -= 1
            if left == 0:
                break
            if forward > 0:
                shift_window(&slider, &space, corner, space.along[0], space.along[1], along, GAPS)
            else:
                shift_window(&slider, &space, corner - step, space.along[1], space.along[0], along, GAPS)
            corner += forward * step
            output += forward


cdef void slide_window(const Selection* selection, const Region* block, const SortingSpace* space,
                       Py_ssize_t cells) noexcept nogil:
    cdef Py_ssize_t i
    cdef uint32_t* positions = space.positions
    cdef const uint64_t* items = space.items
    for i in range(cells):
        positions[<uint32_t>items[i]] = i
    memset(space.bits, 0, (cells + 63) // 64 * 8)
    place(&selection.along.entering, space.copy.layer_pitch, space.copy.pitch, 1, NULL, space.along[0])
    place(&selection.along.leaving, space.copy.layer_pitch, space.copy.pitch, 1, NULL, space.along[1])
    if block.rows > 1:
        place(&selection.down.entering, space.copy.layer_pitch, space.copy.pitch, 1, NULL, space.down[0])
        place(&selection.down.leaving, space.copy.layer_pitch, space.copy.pitch, 1, NULL, space.down[1])
    if space.first_missing == cells:
        slide(selection, block, space[0], 0)
    elif space.first_spoiling == cells:
        slide(selection, block, space[0], 1)
    else:
        slide(selection, block, space[0], 2)


cdef inline uint64_t key_of(cell value) noexcept nogil:
    if cell is float or cell is double:
        return float_key(value)
    else:
        return <uint64_t><int64_t>value ^ (0 if cell is uint64_t else <uint64_t>1 << 63)


cdef Py_ssize_t lay_out_sorting(const Selection* selection, const Region* block, int size, char* start,
                                SortingSpace* space) noexcept nogil:
    """Returns the bytes used."""
    cdef Workspace workspace = Workspace(start, 0)
    cdef Py_ssize_t cells, outputs = block.rows * block.columns
    cdef int i
    space.copy.pitch = row_length(selection, block)
    space.copy.layer_pitch = space.copy.pitch * cell_rows(selection, block.rows)
    cells = selection.layers * space.copy.layer_pitch
    space.copy.values, space.copy.missing = claim(&workspace, cells * size), <uint8_t*>claim(&workspace, cells)
    space.keys, space.items = <uint64_t*>claim(&workspace, cells * 8), <uint64_t*>claim(&workspace, cells * 8)
    space.sorter.keys, space.sorter.spare = space.keys, <uint64_t*>claim(&workspace, cells * 8)
    space.sorter.starts = <uint32_t*>claim(&workspace, 8 << DIGIT_BITS)
    space.bits = <uint64_t*>claim(&workspace, cells // 8 + 8)
    for i in range(2):
        space.along[i] = <Py_ssize_t*>claim(&workspace, 8 * selection.along.entering.count)
        space.down[i] = <Py_ssize_t*>claim(&workspace, 8 * selection.down.entering.count * (block.rows > 1))
    space.counts, space.high = <int32_t*>claim(&workspace, outputs * 4), claim(&workspace, outputs * size)
    # Once the cells are sorted, the keys and the spare items are free.
    space.positions, space.low = <uint32_t*>space.sorter.spare, space.sorter.spare
    space.lower, space.upper = <uint32_t*>space.keys, <uint32_t*>space.keys + outputs
    return workspace.used


cdef void set_missing_apart(const cell* values, bint omits_nan, Py_ssize_t cells, SortingSpace* space) noexcept nogil:
    """List the cells that count first, and those that spoil a window last."""
    cdef const uint8_t* missing = space.copy.missing
    cdef Py_ssize_t present = 0, end = cells, i
    for i in range(0 if omits_nan else cells):
        if is_nan(values[i]) and not missing[i]:
            end -= 1
            space.items[end] = i
    space.first_spoiling = end
    for i in range(cells):
        if not (missing[i] or is_nan(values[i])):
            space.items[present] = i
            present += 1
        elif missing[i] or omits_nan:
            end -= 1
            space.items[end] = i
    space.first_missing = present


cdef void select_by_sorting(const cell* kind, const Selection* selection, const Region* block,
                            char* workspace) noexcept nogil:
    cdef SortingSpace space
    lay_out_sorting(selection, block, sizeof(cell), workspace, &space)
    cdef Py_ssize_t cells = selection.layers * space.copy.layer_pitch, outputs = block.rows * block.columns, i
    cdef const cell* values = <const cell*>space.copy.values
    cdef cell* low = <cell*>space.low
    cdef cell* high = low
    cdef uint64_t* keys = space.keys
    cdef uint64_t* items = space.items
    cdef int gaps = gather(kind, selection, block, &space.copy)
    for i in range(cells):
        keys[i], items[i] = key_of(values[i]), i
        gaps |= is_nan(values[i])
    space.first_missing = space.first_spoiling = cells
    if gaps:
        set_missing_apart(values, selection.omits_nan, cells, &space)
    sort_items(&space.sorter, items, space.first_missing, cell is float or cell is double)
    slide_window(selection, block, &space, cells)
    for i in range(outputs):
        low[i] = values[<uint32_t>items[space.lower[i]]]
    if gaps or interpolates(selection):
        high = <cell*>space.high
        for i in range(outputs):
            high[i] = values[<uint32_t>items[space.upper[i]]]
    deliver(selection, block, low, high, space.counts if gaps else NULL, block.columns)
