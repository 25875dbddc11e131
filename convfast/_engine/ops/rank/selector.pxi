# Which method selects from a window, and the tables that its loops read.

cdef double NETWORK_NANOSECONDS = costs.NETWORK_NANOSECONDS, COMPILED_SHARE = costs.COMPILED_SHARE
cdef double NETWORK_PLANNING = costs.NETWORK_PLANNING, HISTOGRAM_NANOSECONDS = costs.HISTOGRAM_NANOSECONDS
cdef double SORT_NANOSECONDS = costs.SORT_NANOSECONDS, FLIP_NANOSECONDS = costs.FLIP_NANOSECONDS
cdef double FIND_NANOSECONDS = costs.FIND_NANOSECONDS, SLOT_NANOSECONDS = costs.SLOT_NANOSECONDS
cdef Size NETWORK_BLOCK_BYTES = costs.NETWORK_BLOCK_BYTES

# All that a Selection depends on, but for the footprint. It has no padding, so that its bytes can be a key.
cdef struct Choice:
    Grid grid
    Size method, rule, omits_nan
    double quantile
    Size block_rows, block_columns, slot_bytes, itemsize
    Size misses_cells, has_edges


cdef bint is_compiled(const Choice* choice, Size cells) noexcept:
    cdef Size side = choice.grid.width
    return (side in (3, 5) and choice.grid.height == side and cells == side * side == choice.grid.layers * cells
            and choice.grid.row_stride == 1 and lower_rank(<Rule>choice.rule, choice.quantile, cells) == cells // 2
            and upper_rank(<Rule>choice.rule, choice.quantile, cells) == cells // 2)


cdef double try_network(Choice* choice, const Bounds& window, double outputs) except -1:
    """Each of these three shapes the blocks, and returns the nanoseconds for one output."""
    cdef Grid grid = choice.grid
    cdef Size cells = size_of_set(window), fresh = size_of_set(combined(window, window, step_down(grid), ONLY_SECOND))
    cdef Size sharing = divide_up(cells, fresh), lanes = choice.slot_bytes // choice.itemsize
    if cells >= 1 << TALLY_BITS or (grid.height + 128 * grid.row_stride) * grid.layers * grid.pitch >= 1 << 30:
        return INFINITY
    cdef bint is_box = cells == grid.layers * grid.height * grid.width
    cdef double per_slot = NETWORK_NANOSECONDS * (fresh + 1) * log2(cells) ** 2 * min(sharing, 24) ** 0.4
    choice.method, choice.block_columns = BY_NETWORK, NETWORK_BLOCK_BYTES // choice.itemsize
    cdef double tallest = max(sharing, min(1.5 * sharing, 16)) if is_box else 0.6 * sharing  # that still gains
    choice.block_rows = 1 if sharing == 1 else 8 if is_box else 4
    while choice.block_rows < min(tallest, 128 if fresh < 4 else 32):
        choice.block_rows *= 2
    if is_compiled(choice, cells):
        choice.block_rows, per_slot = COMPILED_ROWS, per_slot * COMPILED_SHARE * (2 if choice.itemsize > 2 else 1)
    per_slot += SLOT_NANOSECONDS
    return per_slot * (grid.column_stride / <double>lanes + NETWORK_PLANNING * choice.block_rows / outputs)


cdef double try_histogram(Choice* choice, const Bounds& window) except -1:
    cdef Grid grid = choice.grid
    cdef Size cells = size_of_set(window)
    if choice.itemsize > 1 or grid.layers > 1 or cells != grid.height * grid.width or cells >= 2**15 - 1:
        return INFINITY
    choice.method = BY_HISTOGRAM
    choice.block_rows, choice.block_columns = max(grid.height * 5 // 4, 32), max(grid.width * 5 // 2, 128)
    return HISTOGRAM_NANOSECONDS * sqrt(128.0 / choice.slot_bytes)


cdef double try_sorting(Choice* choice, const Bounds& window) except -1:
    cdef Grid grid = choice.grid
    cdef Size rows = 2 * grid.height + 16, columns = 2 * grid.width + 16
    if grid.height <= grid.row_stride:
        rows, columns = 1, 8 * grid.width + 256 // grid.height
    rows, columns = divide_up(rows, grid.row_stride), divide_up(columns, grid.column_stride)
    if grid.width <= grid.column_stride:  # nothing is shared, and a short sort is the quickest
        columns = divide_up(256, size_of_set(window))
    choice.method, choice.block_rows, choice.block_columns = BY_SORTING, rows, columns
    cdef double cells = (<double>grid.layers * ((rows - 1) * grid.row_stride + grid.height)
                         * ((columns - 1) * grid.column_stride + grid.width))
    cdef Size flips = size_of_set(combined(window, window, grid.column_stride, ONLY_SECOND))
    return FIND_NANOSECONDS + FLIP_NANOSECONDS * flips + SORT_NANOSECONDS * cells / (rows * columns)


cdef bint is_own_transpose(Grid grid, const uint8_t* footprint) noexcept:
    cdef Size pitch = grid.layers * grid.width, row, layer, column
    if grid.height != grid.width:
        return False
    for row in range(0 if footprint == NULL else grid.height):
        for layer in range(grid.layers):
            for column in range(row):
                if (footprint[row * pitch + layer * grid.width + column]
                        != footprint[column * pitch + layer * grid.width + row]):
                    return False
    return True


cdef Selection* selection_for(Arena arena, Choice choice, const Bounds& window) except NULL:
    cdef Selection* selection = <Selection*>memset(arena.take(sizeof(Selection)), 0, sizeof(Selection))
    cdef Grid grid = choice.grid
    selection.rule, selection.quantile, selection.omits_nan = <Rule>choice.rule, choice.quantile, choice.omits_nan
    selection.method, selection.layers = <Method>choice.method, grid.layers
    selection.height, selection.width = grid.height, grid.width
    selection.row_stride, selection.column_stride = grid.row_stride, grid.column_stride
    selection.block_rows, selection.block_columns = choice.block_rows, choice.block_columns
    selection.window = segments_of(arena, grid, window)
    selection.down = move_by(arena, grid, window, step_down(grid))
    selection.along = move_by(arena, grid, window, grid.column_stride)
    if choice.method != BY_NETWORK:
        return selection

    cdef int cells = selection.window.count, rows = choice.block_rows
    cdef int first = lower_rank(selection.rule, choice.quantile, cells)
    cdef int last = upper_rank(selection.rule, choice.quantile, cells)
    cdef int margin = 3 + <int>(sqrt(cells) / 8)  # what one NaN in a hundred cells hardly ever exceeds
    selection.column = segments_of(arena, grid, stacked(grid, window, 0, rows, IN_EITHER))
    selection.exact = selection.band = network_for(arena, grid, window, rows, first, last, choice.slot_bytes)
    if choice.misses_cells:
        selection.band = network_for(arena, grid, window, rows, max(first - margin, 0), min(last + margin, cells - 1),
                                     choice.slot_bytes)
    if rows == COMPILED_ROWS and is_compiled(&choice, cells):
        selection.compiled_side = grid.width
    if choice.has_edges:
        choice.block_rows, choice.has_edges = grid.height // 2, False
        selection.edge = selection_for(arena, choice, window)
    return selection


@cython.final
cdef class Selector:
    """A Selection with its memory. It is remembered apart from any schedule, since it suits arrays of every size."""

    cdef Arena arena
    cdef const Selection* selection


cdef Selector selector_for(Choice choice, const uint8_t* footprint):
    cdef Size stored = 0 if footprint == NULL else choice.grid.layers * choice.grid.height * choice.grid.width
    cdef bytes key = b"selector" + (<char*>&choice)[:sizeof(Choice)] + (<char*>footprint)[:stored]
    cdef Selector selector = recall(key)
    if selector is None:
        selector = Selector.__new__(Selector)
        selector.arena = Arena.__new__(Arena)
        selector.selection = selection_for(selector.arena, choice, bounds_of(choice.grid, footprint))
        keep(key, selector, selector.arena.nbytes)
    return selector
