# A cheap lower bound on each output's sum(|k| |x|), for whole blocks of outputs at once.
#
# For any level t, let a cell's deficit be d = max(1 - |x| / t, 0), so that |x| >= t (1 - d). By Cauchy and Schwarz, a
# part of the kernel then adds at least t (sum|k| - sqrt(sum k² sum d²)). A part is two blocks along each axis, so it
# stays within three for a whole block of outputs. Unlike the least |x|, this survives noise's values near zero.

cdef enum Measure:
    FULLNESS  # 1 - d², so that cells outside the tile count as zeros
    MAGNITUDE
    SQUARE

cdef enum:
    SUMS_IN_PIECE = 32  # vectors of them

cdef double NEGLIGIBLE_PART = 0.1  # of the mean part's gain
cdef double FULLNESS_ROUND_OFF = 1e-3


cdef void lay_out_grids(Tile* tile) noexcept nogil:
    cdef Grid* blocks = &tile.blocks
    cdef Grid* parts = &tile.part_grid
    cdef FftAxis* each
    cdef Size side
    cdef int axis
    blocks.size = parts.size = 1
    for axis in range(tile.tiling.rank - 1, -1, -1):
        each = &tile.tiling.axes[axis]
        side = 1 if each.span == 1 else 16 if tile.tiling.transformed == 1 else 4 if each.span < 32 else 8
        side = 4 * GROUP if tile.tiling.rank == 1 else side
        while side * (256 if tile.tiling.rank == 1 else 64 if tile.tiling.transformed == 1 else 16) <= each.span:
            side *= 2
        blocks.sides[axis], parts.sides[axis] = side, 1 if each.span == 1 else 2 * side
        parts.shape[axis] = divide_up(each.span, parts.sides[axis])
        blocks.shape[axis] = divide_up((each.tile_outputs - 1) * each.stride + 1, side)
        blocks.shape[axis] += 0 if each.span == 1 else 2 * parts.shape[axis]
        blocks.strides[axis], parts.strides[axis] = blocks.size, parts.size
        blocks.size, parts.size = blocks.size * blocks.shape[axis], parts.size * parts.shape[axis]


cdef inline void add_fours(
    Regs[real]* sums, const real* cells, Tile* tile, Size cell, Size vectors, Size fold, Measure MEASURE, bint COMPLEX
) noexcept nogil:
    """Add each `fold` adjacent vectors into one of the sums, from four rows at once if there are rows."""
    cdef Vec[real] size, scale = splat(<real>tile.number)
    cdef Regs[real] terms
    cdef const real* source
    cdef bint has_rows = tile.tiling.rank > 1
    cdef Size L = lanes(cells), plane = tile.plane, half = tile.half, done = 0, end = fold, index = 0
    cdef Size step = tile.strides[tile.tiling.rank - 2] if has_rows else L, advance = 1 if has_rows else 4
    cdef int k
    while done < vectors:
        source = cells + (cell if cell < half else cell - half + plane)
        unroll()
        for k in range(4):
            size = magnitude(source + k * step)
            size = multiply(larger(size, magnitude(source + k * step + plane)) if COMPLEX else size, scale)
            if MEASURE == FULLNESS:
                size = smaller(size, splat(<real>1))
                terms[k] = multiply(size, subtract(splat(<real>2), size))
            else:
                terms[k] = multiply(size, size) if MEASURE == SQUARE else size
        sums[0][index] = add(sums[0][index], add(add(add(terms[0], terms[1]), terms[2]), terms[3]))
        done, cell = done + advance, cell + advance * L
        if done == end:
            index, end = index + 1, end + fold


cdef inline void add_measure(
    Regs[real]* sums, const real* cells, Tile* tile, Size cell, Size vectors, Size fold, bint COMPLEX
) noexcept nogil:
    if tile.mode == FULLNESS:
        add_fours(sums, cells, tile, cell, vectors, fold, FULLNESS, COMPLEX)
    elif tile.mode == MAGNITUDE:
        add_fours(sums, cells, tile, cell, vectors, fold, MAGNITUDE, COMPLEX)
    else:
        add_fours(sums, cells, tile, cell, vectors, fold, SQUARE, COMPLEX)


cdef inline Size blocks_in_piece(const real* kind, Size side) noexcept nogil:
    return SUMS_IN_PIECE * max(lanes(kind) // side, 1) if side <= 256 else lanes(kind)


cdef int sum_blocks_piece(real* cells, Tile* tile, Size piece, char* scratch) noexcept nogil:
    """A measure of the cells times `number`, summed over some blocks in one row of the grid, into `other`."""
    cdef const Grid* grid = tile.grid
    cdef FftAxis* axes = tile.tiling.axes
    cdef int L = lanes(cells), last = tile.tiling.rank - 1, axis, k, held_sums
    cdef Size side = grid.sides[last], step = blocks_in_piece(<const real*>cells, side)
    cdef Size across = divide_up(grid.shape[last], step), row = piece // across, first = piece % across * step
    cdef Size count = min(step, grid.shape[last] - first), cell = first * side, merged = min(side, L), low
    cdef Size vectors = divide_up(min(count * side, axes[last].length - cell), L), fold = side // merged
    cdef real* target = <real*>tile.other + row * grid.shape[last] + first
    cdef Size[MOST_TILE_AXES] rows, index
    cdef Regs[real] sums
    for axis in range(last - 1, -1, -1):
        low, row = row % grid.shape[axis] * grid.sides[axis], row // grid.shape[axis]
        rows[axis], index[axis] = min(grid.sides[axis], axes[axis].length - low), 0
        cell, vectors = cell + low * tile.strides[axis], vectors if rows[axis] > 0 else 0
    held_sums = divide_up(count, L) * merged
    for k in range(held_sums):
        sums[k] = splat(<real>0)
    while vectors > 0:
        if tile.parts == 2:
            add_measure(&sums, <const real*>cells, tile, cell, vectors, fold, True)
        else:
            add_measure(&sums, <const real*>cells, tile, cell, vectors, fold, False)
        axis = last - 1
        while axis >= 0 and index[axis] + box_side(tile, axis) == rows[axis]:
            cell, index[axis], axis = cell - index[axis] * tile.strides[axis], 0, axis - 1
        if axis < 0:
            break
        cell, index[axis] = cell + box_side(tile, axis) * tile.strides[axis], index[axis] + box_side(tile, axis)
    while merged > 1:
        merged, held_sums = merged // 2, held_sums // 2
        for k in range(held_sums):
            sums[k] = add(evens(sums[2 * k], sums[2 * k + 1]), odds(sums[2 * k], sums[2 * k + 1]))
    for k in range(held_sums):
        store_first(target + k * L, sums[k], count - k * L)
    return 0


cdef void sum_blocks(
    real* cells, Tile* tile, const Grid* grid, Measure measure, double scale, real* sums
) noexcept nogil:
    cdef int last = tile.tiling.rank - 1
    cdef Size across = divide_up(grid.shape[last], blocks_in_piece(<const real*>cells, grid.sides[last]))
    tile.grid, tile.mode, tile.number, tile.other = grid, measure, scale, sums
    share(tile, <Stage>sum_blocks_piece[real], cells, grid.size // grid.shape[last] * across, tile.visit_nanoseconds)


cdef void find_parts(real* weights, Tile* tile) noexcept nogil:
    cdef const Grid* grid = &tile.part_grid
    cdef real* gains = <real*>tile.block_sums
    cdef Part* part
    cdef Size index
    cdef int axis
    sum_blocks(weights, tile, grid, MAGNITUDE, 1 / tile.kernel.gain, gains)
    sum_blocks(weights, tile, grid, SQUARE, 1 / tile.kernel.gain, gains + grid.size)
    tile.part_count = 0
    for index in range(grid.size):
        if NEGLIGIBLE_PART < gains[index] * grid.size < INFINITY:
            part, tile.part_count = &tile.kernel_parts[tile.part_count], tile.part_count + 1
            part.gain, part.norm, part.offset = gains[index], sqrt(gains[grid.size + index]), 0
            for axis in range(tile.tiling.rank):
                part.offset += index // grid.strides[axis] % grid.shape[axis] * 2 * tile.blocks.strides[axis]


cdef void find_bounds(real* cells, Tile* tile, double level, bint is_guess) noexcept nogil:
    """Each block's bound, as a share of `level` times the kernel's gain. A guess takes each part as flat instead."""
    cdef const Grid* grid = &tile.blocks
    cdef real* sums = <real*>tile.block_sums
    cdef const real* source
    cdef const Part* part
    cdef Size L = lanes(cells), end = grid.size, wanted = 1, step, i, index
    cdef double volume = 1
    cdef real slope, start
    cdef Vec[real] zero = splat(<real>0), term
    cdef Regs[real] totals
    cdef int axis, k
    sum_blocks(cells, tile, grid, MAGNITUDE if is_guess else FULLNESS, 1 / level, sums)
    memset(sums + end, 0, 8 * GROUP * sizeof(real))
    for axis in range(tile.tiling.rank):
        step = grid.strides[axis]
        wanted += (tile.reach[axis] - 1) // grid.sides[axis] * step
        if grid.sides[axis] > 1:
            volume, end = volume * 3 * grid.sides[axis], end - 2 * step
            for i in range(divide_up(end, L)):
                source = sums + i * L
                store(sums + i * L, add(add(load(source), load(source + step)), load(source + 2 * step)))
    for i in range(0 if is_guess else divide_up(end, L)):
        term = subtract(splat(<real>(volume * (1 + FULLNESS_ROUND_OFF))), load(<const real*>sums + i * L))
        store(sums + i * L, square_root(larger(term, zero)))
    volume = 1 / volume
    for i in range(divide_up(wanted, 4 * L)):
        totals[0] = totals[1] = totals[2] = totals[3] = zero
        for index in range(tile.part_count):
            part = &tile.kernel_parts[index]
            source = sums + 4 * L * i + part.offset
            slope, start = part.gain * volume if is_guess else -part.norm, 0 if is_guess else part.gain
            unroll()
            for k in range(4):
                term = muladd(load(source + k * L), splat(slope), splat(start))
                totals[k] = add(totals[k], larger(term, zero))
        unroll()
        for k in range(4):
            store(<real*>tile.bounds + (4 * i + k) * L, totals[k])


cdef (double, double) count_faint(const real* bounds, Tile* tile, real limit) noexcept nogil:
    """The shares of the outputs' blocks whose guess is below a limit but not 0, and of those where it is 0."""
    cdef const Grid* grid = &tile.blocks
    cdef int last = tile.tiling.rank - 1, axis, L = lanes(bounds)
    cdef Size[MOST_TILE_AXES] shape, index
    cdef Size below = 0, empty = 0, blocks = 1, i
    cdef uint64_t wanted
    for axis in range(last + 1):
        shape[axis], index[axis] = divide_up(tile.reach[axis], grid.sides[axis]), 0
        blocks *= shape[axis]
    axis = 0
    while axis >= 0:
        for i in range(divide_up(shape[last], L)):
            wanted = (1 << min(shape[last] - i * L, L)) - 1
            below += count_bits(less_bits(load(bounds + i * L), splat(limit)) & wanted)
            empty += count_bits(~less_bits(splat(<real>0), load(bounds + i * L)) & wanted)
        axis = last - 1
        while axis >= 0 and index[axis] + 1 == shape[axis]:
            bounds, index[axis], axis = bounds - index[axis] * grid.strides[axis], 0, axis - 1
        if axis >= 0:
            bounds, index[axis] = bounds + grid.strides[axis], index[axis] + 1
    return <double>(below - empty) / blocks, <double>empty / blocks
