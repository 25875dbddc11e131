# The kernel as a tile. Each thread keeps the spectra of the last one that it met, and makes them when first wanted.

cdef inline void copy_taps(
    real* target, Size step, const char* source, Size stride, Size taps, double scale
) noexcept nogil:
    cdef Size i
    for i in range(taps):
        target[i * step] = <real>(scale * (<const double*>(source + i * stride))[0])


cdef char* row_of_weights(Tile* tile, Size cell) noexcept nogil:
    """Those that belong in the tile's row at this cell, or NULL if none do."""
    cdef const char* weights = tile.weights
    cdef FftAxis* each
    cdef Size position
    cdef int axis
    for axis in range(tile.tiling.rank - 1):
        each, position, cell = &tile.tiling.axes[axis], cell // tile.strides[axis], cell % tile.strides[axis]
        if position >= each.span or position % each.dilation:
            return NULL
        weights += position // each.dilation * each.kernel_stride
    return <char*>weights


cdef int stage_kernel_piece(real* cells, Tile* tile, Size piece, char* scratch) noexcept nogil:
    """Conjugated, since the product conjugates it again. Then survey it."""
    cdef FftTask* task = tile.task
    cdef FftAxis* along = &tile.tiling.axes[tile.tiling.rank - 1]
    cdef Size cell, count, end, column, first, taps, stride = along.kernel_stride, step = along.dilation
    cdef const char* source
    cdef real* target
    cdef double scale
    cdef int part
    clear_piece(cells, tile, piece)
    cell, count = piece_range(tile, piece)
    end, column = min(cell + count, tile.kernel_cells), cell % along.length
    first = divide_up(column, step)
    taps = min(divide_up(column + count, step), along.taps) - first
    while cell < end and taps > 0:
        source, target = row_of_weights(tile, cell), cells + address(tile, cell) + first * step - column
        for part in range(0 if source == NULL else 1 + (task.imaginary_weights != NULL)):
            scale = -task.weight_scale if part else task.weight_scale
            if step == 1 and stride == 8:
                copy_taps(target, 1, source + first * stride, 8, taps, scale)
            elif step == 1 and stride == -8:
                copy_taps(target, 1, source + first * stride, -8, taps, scale)
            else:
                copy_taps(target, step, source + first * stride, stride, taps, scale)
            if task.imaginary_weights != NULL:
                source, target = task.imaginary_weights + (source - task.real_weights), target + tile.plane
        cell += along.length
    return survey_piece(cells, tile, piece, scratch)


cdef double sum_of_weights(Tile* tile) noexcept nogil:
    """Compensated, since it scales every output."""
    cdef FftAxis* along = &tile.tiling.axes[tile.tiling.rank - 1]
    cdef double total = 0, lost = 0, term
    cdef const char* source
    cdef Size row, i
    for row in range(min(divide_up(tile.kernel_cells, along.length), tile.cells // along.length)):
        source = row_of_weights(tile, row * along.length)
        for i in range(0 if source == NULL else along.taps):
            term = (<const double*>(source + i * along.kernel_stride))[0] - lost
            total, lost = total + term, (total + term - total) - term
    return total * tile.task.weight_scale


cdef inline bint can_rescale(Tile* tile) noexcept nogil:
    """Whether the sums that lack missing cells need only be divided by the weight that is present."""
    if tile.task.missing != RESCALED or tile.task.imaginary_weights != NULL:
        return False
    return tile.kernel.lowest >= 0 or tile.kernel.highest <= 0


cdef void take_kernel(real* kind, Tile* tile) noexcept nogil:
    """Get to know the tile's kernel, unless it is the last one's."""
    cdef const char* weights = tile.task.real_weights
    cdef real* cells = <real*>tile.spectra[PLAIN]
    cdef int axis
    for axis in range(tile.tiling.rank, tile.tiling.ndim):
        weights += tile.first[axis] * tile.tiling.axes[axis].kernel_stride
    if weights == tile.weights:
        return
    tile.weights, tile.is_staged = weights, True
    tile.has_spectrum[0] = tile.has_spectrum[1] = False
    survey(tile, <Stage>stage_kernel_piece[real], cells, tile.kernel_cells, THOROUGH, &tile.kernel)
    if can_rescale(tile):
        tile.kernel_total = sum_of_weights(tile)
    if tile.task.promise == AS_DIRECT_SUMS or can_rescale(tile):
        find_parts(cells, tile)


cdef int fill_lanes_piece(real* cells, Tile* tile, Size piece, char* scratch) noexcept nogil:
    """Copy the first of each row along it."""
    cdef Size width = tile.tiling.axes[tile.tiling.rank - 1].length, start, count, row, i
    cdef real* target
    cdef Vec[real] weight
    cdef int part
    start, count = piece_range(tile, piece)
    for part in range(tile.parts):
        for row in range(count // width):
            target = cells + address(tile, start) + part * tile.plane + row * width
            weight = splat(target[0])
            for i in range(width // lanes(cells)):
                store(target + i * lanes(cells), weight)
    return 0


cdef void transform_kernel(real* cells, Tile* tile, bint is_staged, int terms) noexcept nogil:
    cdef Survey unused
    if not is_staged:
        survey(tile, <Stage>stage_kernel_piece[real], cells, 0, QUICK, &unused)
    if tile.tiling.transformed < tile.tiling.rank:
        visit(tile, <Stage>fill_lanes_piece[real], cells)
    if terms == 2:
        convert(cells, tile, TO_PRECISE, weight_step(tile))
    run_transform(cells, tile, <const real*>NULL, terms)


cdef void find_spectrum(real* kind, Tile* tile, Precision precision) noexcept nogil:
    cdef bint in_one_place = tile.spectra[0] == tile.spectra[1]
    if precision == PLAIN:
        transform_kernel(<real*>tile.spectra[PLAIN], tile, tile.is_staged, 1)
    elif real is float:
        transform_kernel(<double*>tile.spectra[PRECISE], tile, False, 1)
    else:
        transform_kernel(<double*>tile.spectra[PRECISE], tile, tile.is_staged and in_one_place, 2)
    if in_one_place:
        tile.is_staged = tile.has_spectrum[0] = tile.has_spectrum[1] = False
    tile.has_spectrum[precision] = True
