# A tile's shape and buffers, and the pieces that its stages are cut into. These never depend on the thread count.

cdef Size PIECE_CELLS = 1 << 15
cdef Size GAPLESS_BYTES = 8 << 10
cdef Size PLANE_GAP = 320  # keeps the two parts of a number in different sets of the cache

# One piece of a stage. Returns flags.
ctypedef int (*Stage)(void* cells, Tile* tile, Size piece, char* scratch) noexcept nogil


cdef inline Size address(Tile* tile, Size cell) noexcept nogil:
    return cell if cell < tile.half else cell - tile.half + tile.plane


cdef inline (Size, Size) piece_range(Tile* tile, Size piece) noexcept nogil:
    """Its first cell and their number, both multiples of 64. They are adjacent in memory."""
    cdef Size start = piece % tile.slab_pieces * tile.piece_cells
    return piece // tile.slab_pieces * tile.slab_cells + start, min(tile.piece_cells, tile.slab_cells - start)


cdef inline int visit(Tile* tile, Stage stage, void* cells) noexcept nogil:
    """Run a stage that goes over each cell once."""
    return share(tile, stage, cells, tile.pieces, tile.visit_nanoseconds)


cdef void measure_tile(Tile* tile, Size itemsize) noexcept nogil:
    cdef FftAxis* axes = tile.tiling.axes
    cdef int axis, cut = 0
    cdef Size gap, unit
    tile.cells = tile.taps = tile.kernel_cells = 1
    for axis in range(tile.tiling.rank - 1, -1, -1):
        tile.strides[axis] = tile.cells
        tile.kernel_cells += (axes[axis].span - 1) * tile.cells
        tile.cells, tile.taps = tile.cells * axes[axis].length, tile.taps * axes[axis].taps
    tile.kernel_cells = round_up(tile.kernel_cells, 64)
    tile.group_step = GROUP if tile.tiling.rank == 1 else tile.strides[tile.tiling.rank - 2]
    tile.parts = 1 + tile.tiling.is_complex
    gap = PLANE_GAP if tile.cells * tile.parts * itemsize > GAPLESS_BYTES else 0
    tile.half = tile.cells * tile.parts // 2
    tile.plane, tile.extent = tile.half + gap, 2 * (tile.half + gap)
    tile.visit_nanoseconds = 0.04 * tile.cells * tile.parts * itemsize

    while tile.strides[cut] > PIECE_CELLS:
        cut += 1
    unit = tile.strides[cut] * (64 if cut == tile.tiling.rank - 1 else 4 if cut == tile.tiling.rank - 2 else 1)
    tile.cut_axis, tile.piece_cells = cut, round_up(PIECE_CELLS, unit)
    tile.slab_cells = tile.strides[cut - 1] if cut else tile.half if gap else tile.cells
    tile.slab_pieces = divide_up(tile.slab_cells, tile.piece_cells)
    tile.pieces = tile.cells // tile.slab_cells * tile.slab_pieces


cdef inline void* take(size_t* free_memory, Size size) noexcept nogil:
    free_memory[0] += round_up(size, 64)
    return <void*>(free_memory[0] - round_up(size, 64))


cdef Size lay_out(Tile* tile, FftTask* task, size_t start) noexcept nogil:
    """Set up a tile whose buffers begin at `start`. Returns their size; those that seldom serve go untouched."""
    cdef Size itemsize = 8 if task.tiling.is_double else 4, buffer_bytes
    cdef size_t end = start
    cdef int mark
    tile.task, tile.tiling = task, &task.tiling
    measure_tile(tile, itemsize)
    lay_out_grids(tile)
    tile.scratch = <char*>take(&end, task.box_scratch_bytes)
    tile.surveys = <Survey*>take(&end, tile.pieces * sizeof(Survey))
    tile.boxes = <uint8_t*>take(&end, tile.cells // 64)
    for mark in range(MARKS + 1):
        tile.marks[mark] = <uint64_t*>take(&end, tile.cells // 8 + 8)
    tile.block_sums = take(&end, (max(tile.blocks.size, 2 * tile.part_grid.size) + 8 * GROUP) * itemsize)
    tile.bounds = take(&end, (tile.blocks.size + 8 * GROUP) * itemsize)
    tile.kernel_parts = <Part*>take(&end, tile.part_grid.size * sizeof(Part))

    buffer_bytes = tile.extent * itemsize
    tile.spectra[PLAIN] = tile.spectra[PRECISE] = take(&end, buffer_bytes * (1 + task.shares_tiles))
    take(&end, buffer_bytes * (task.missing == RESCALED))
    tile.values = take(&end, buffer_bytes)
    tile.doubles = take(&end, 8 * tile.extent)
    if not task.shares_tiles:  # otherwise memory matters more than a transform now and then
        tile.spectra[PRECISE] = take(&end, 2 * buffer_bytes)
    tile.transforms[0].cells = tile.transforms[1].cells = 0
    tile.weights = NULL
    tile.is_ready = True
    return end - start


cdef void place_tile(Tile* tile, Size number) noexcept nogil:
    """Take up a tile. Neighbours share a kernel if they can, and otherwise channels, which share cache lines."""
    cdef FftTiling* tiling = tile.tiling
    cdef FftAxis* each
    cdef Size along
    cdef int turn, axis
    for turn in range(2):
        for axis in range(tiling.ndim - 1, -1, -1):
            each = &tiling.axes[axis]
            if turn == (axis >= tiling.rank and (each.kernel_stride != 0 or each.outputs > 4)):
                along = divide_up(each.outputs, each.tile_outputs)
                tile.first[axis], number = number % along * each.tile_outputs, number // along
    for axis in range(tiling.rank):
        each = &tiling.axes[axis]
        tile.reach[axis] = (min(each.tile_outputs, each.outputs - tile.first[axis]) - 1) * each.stride + 1


cdef void piece_corners(Tile* tile, Size piece, Size* low, Size* high) noexcept nogil:
    cdef Size start, count
    cdef int axis
    start, count = piece_range(tile, piece)
    for axis in range(tile.tiling.rank):
        if axis > tile.cut_axis:
            low[axis], high[axis] = 0, tile.tiling.axes[axis].length
        else:
            low[axis], start = start // tile.strides[axis], start % tile.strides[axis]
            high[axis] = low[axis] + (count // tile.strides[axis] if axis == tile.cut_axis else 1)


cdef Size find_box(FftBox* box, real* cells, Tile* tile, const Size* low, const Size* high, bint inputs) noexcept nogil:
    """The outputs between two corners in the tile, or else the inputs that any output reads. Returns their number."""
    cdef FftAxis* each
    cdef Size cell = 0, size = 1, first, end, step
    cdef int axis
    for axis in range(tile.tiling.ndim):
        each, first, end, step = &tile.tiling.axes[axis], 0, 1, 0
        if axis < tile.tiling.rank:
            first, step = low[axis], tile.strides[axis]
            end = min(high[axis], tile.reach[axis] + (each.span - 1 if inputs else 0))
            if not inputs and each.stride > 1:
                first, end, step = divide_up(first, each.stride), divide_up(end, each.stride), step * each.stride
            if end <= first:
                return 0
        box.first[each.index] = tile.first[axis] * (each.stride if inputs else 1) + first
        box.count[each.index], box.strides[each.index] = end - first, step * sizeof(real)
        cell, size = cell + first * step, size * (end - first)
    box.real_part = <char*>(cells + address(tile, cell))
    box.imaginary_part = box.real_part + tile.plane * sizeof(real)
    return size


cdef void clear_piece(real* cells, Tile* tile, Size piece) noexcept nogil:
    cdef Size start, count
    cdef int part
    start, count = piece_range(tile, piece)
    for part in range(tile.parts):
        memset(cells + address(tile, start) + part * tile.plane, 0, count * sizeof(real))


cdef int read_piece(real* cells, Tile* tile, Size piece, char* scratch) noexcept nogil:
    """Stage the input, and survey it while it is in the cache."""
    cdef Size[MOST_TILE_AXES] low, high
    cdef FftBox box
    piece_corners(tile, piece, low, high)
    cdef Size size = find_box(&box, cells, tile, low, high, True)
    if size < piece_range(tile, piece)[1]:
        clear_piece(cells, tile, piece)
    if size:
        tile.task.read(tile.task.context, &box, scratch)
    return survey_piece(cells, tile, piece, scratch)


cdef int write_piece(real* cells, Tile* tile, Size piece, char* scratch) noexcept nogil:
    cdef Size[MOST_TILE_AXES] low, high
    cdef FftBox box
    piece_corners(tile, piece, low, high)
    return tile.task.write(tile.task.context, &box, scratch) if find_box(&box, cells, tile, low, high, False) else 0
