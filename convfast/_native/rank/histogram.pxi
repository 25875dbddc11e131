# Selection by histograms, for boxes of bytes with no mask, in a time independent of the box (Perreault and Hébert).
#
# Each column of a block keeps, for each level, the number of its cells at or below that level; a window's numbers are
# the sums of its columns'. The cell of rank r is then the number of levels that have at most r. One pass covers a band
# of levels, one in each lane, and only the bands in which some answer lies get a pass.

cdef enum:
    BAND = 32
    BAND_VECTORS = 2 * BAND // VECTOR_BYTES
    NO_LEVEL = 256 + BAND  # of a missing cell
    STEPS = 256 + BAND + NO_LEVEL

cdef struct HistogramSpace:
    Copy copy
    uint16_t* levels  # of each cell, times BAND, after one row of missing cells
    int16_t* steps  # for each level less the band's first, what a cell adds to each lane
    int16_t* columns
    int16_t* limits  # for each output, the lower rank plus 1; then the upper
    int16_t* passed  # for each output and rank, the lanes of one band that are under the limit
    int32_t* counts
    uint8_t* found  # for each output and rank


cdef inline void count_band(const Selection* selection, const Region* block, const HistogramSpace* space, int first,
                            int RANKS) noexcept nogil:
    """Fill `passed` for the levels from `first`."""
    cdef Py_ssize_t lanes = VECTOR_BYTES // 2, pitch = space.copy.pitch, halo = selection.width - 1, row, x
    cdef Py_ssize_t outputs = block.rows * block.columns, output = 0
    cdef const int16_t* steps = space.steps + (255 - first) * BAND
    cdef const uint16_t* entering = space.levels
    cdef const uint16_t* leaving
    cdef const int16_t* limits = space.limits
    cdef int16_t* columns = space.columns
    cdef int16_t* passed = space.passed
    cdef Regs[int16_t] window
    cdef Vec[int16_t] column
    cdef int i, rank, total
    for x in range(pitch):
        for i in range(BAND_VECTORS):
            window[i] = splat(<int16_t>0)
        for row in range(1, selection.height):
            for i in range(BAND_VECTORS):
                window[i] = add(window[i], load(steps + entering[row * pitch + x] + i * lanes))
        for i in range(BAND_VECTORS):
            store(columns + x * BAND + i * lanes, window[i])
    for row in range(block.rows):
        leaving = space.levels + row * pitch
        entering = leaving + selection.height * pitch
        for i in range(BAND_VECTORS):
            window[i] = splat(<int16_t>0)
        for x in range(pitch):
            for i in range(BAND_VECTORS):
                column = subtract(add(load(<const int16_t*>columns + x * BAND + i * lanes),
                                      load(steps + entering[x] + i * lanes)), load(steps + leaving[x] + i * lanes))
                store(columns + x * BAND + i * lanes, column)
                window[i] = add(window[i], column)
            if x >= halo:
                for rank in range(RANKS):
                    total = 0
                    for i in range(BAND_VECTORS):
                        total += count_less(window[i], splat(limits[rank * outputs + output]))
                    passed[rank * outputs + output] = total
                for i in range(BAND_VECTORS):
                    window[i] = subtract(window[i], load(<const int16_t*>columns + (x - halo) * BAND + i * lanes))
                output += 1


cdef Py_ssize_t lay_out_histogram(const Selection* selection, const Region* block, char* start,
                                  HistogramSpace* space) noexcept nogil:
    """Returns the bytes used."""
    cdef Workspace workspace = Workspace(start, 0)
    cdef Py_ssize_t pitch = row_length(selection, block), cells = pitch * cell_rows(selection, block.rows)
    cdef Py_ssize_t outputs = block.rows * block.columns
    space.copy = Copy(claim(&workspace, cells), <uint8_t*>claim(&workspace, cells), pitch, cells)
    space.levels = <uint16_t*>claim(&workspace, (pitch + cells) * 2)
    space.steps = <int16_t*>claim(&workspace, STEPS * BAND * 2)
    space.columns = <int16_t*>claim(&workspace, pitch * BAND * 2)
    space.limits, space.passed = <int16_t*>claim(&workspace, 4 * outputs), <int16_t*>claim(&workspace, 4 * outputs)
    space.counts, space.found = <int32_t*>claim(&workspace, 4 * outputs), <uint8_t*>claim(&workspace, 2 * outputs)
    return workspace.used


cdef int typical_level(HistogramSpace space) noexcept nogil:
    """Fill `levels` and `steps`, and return the mean of the cells that count."""
    cdef const uint8_t* values = <const uint8_t*>space.copy.values
    cdef uint32_t total = 0, count = 0
    cdef Py_ssize_t i
    cdef int level, lane_index
    for level in range(STEPS):
        for lane_index in range(BAND):
            space.steps[level * BAND + lane_index] = level - 255 <= lane_index
    for i in range(space.copy.pitch):
        space.levels[i] = NO_LEVEL * BAND
    for i in range(space.copy.layer_pitch):
        level = values[i]
        space.levels[space.copy.pitch + i] = (NO_LEVEL if space.copy.missing[i] else level) * BAND
        total += 0 if space.copy.missing[i] else level
        count += not space.copy.missing[i]
    return total // max(count, 1)


cdef void count_cells(const Selection* selection, Region block, int32_t* counts) noexcept nogil:
    cdef int first = clamp(block.first_element, 0, row_length(selection, &block)), width = selection.width, rows, x
    cdef int end = clamp(block.end_element, 0, row_length(selection, &block))
    cdef Py_ssize_t row
    for row in range(block.rows):
        rows = max(min(row + selection.height, block.end_row) - max(row, block.first_row), 0)
        for x in range(<int>block.columns):
            counts[x] = rows * (min(x + width, end) - max(x, first))
        counts += block.columns


cdef inline void set_limits(Rule rule, double quantile, const int32_t* counts, int16_t* limits,
                            Py_ssize_t outputs) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(outputs):
        limits[i] = lower_rank(rule, quantile, max(counts[i], 1)) + 1
        limits[outputs + i] = upper_rank(rule, quantile, max(counts[i], 1)) + 1


cdef void select_by_histogram(const Selection* selection, const Region* block, char* workspace) noexcept nogil:
    cdef HistogramSpace space
    lay_out_histogram(selection, block, workspace, &space)
    cdef bint gaps = gather(<const uint8_t*>NULL, selection, block, &space.copy)
    cdef bint lower_bands = True, higher_bands = True
    cdef Py_ssize_t outputs = block.rows * block.columns, i
    cdef Py_ssize_t answers = 2 * outputs if gaps or interpolates(selection) else outputs
    cdef int first = clamp(typical_level(space) - BAND // 2, 0, 256 - BAND), start = first, end = first
    cdef int16_t least, most
    cdef const int16_t* passed = space.passed
    cdef int32_t* counts = space.counts
    cdef uint8_t* found = space.found
    count_cells(selection, block[0], counts)
    if selection.rule == MEDIAN:
        set_limits(MEDIAN, 0, counts, space.limits, outputs)
    else:
        set_limits(selection.rule, selection.quantile, counts, space.limits, outputs)
    memset(found, 0, answers)
    while lower_bands or higher_bands:
        if answers > outputs:
            count_band(selection, block, &space, first, 2)
        else:
            count_band(selection, block, &space, first, 1)
        least, most = BAND, 0
        for i in range(answers):
            least, most = min(least, passed[i]), max(most, passed[i])
            found[i] += passed[i]
        if first <= start:
            start, lower_bands = first, least == 0 and first > 0
        if first >= end:
            end, higher_bands = first + BAND, most == BAND and first + BAND < 255
        first = start - BAND if lower_bands else end
    for i in range(answers):
        found[i] += start
    deliver(selection, block, found, found + answers - outputs, counts if gaps else NULL, block.columns)
