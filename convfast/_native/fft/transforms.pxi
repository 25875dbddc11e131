# A tile's circular correlation with the kernel. The passes go depth first, so each block is multiplied and on its way
# back while it is still in the cache. The spectrum stays in scrambled order, since nobody else reads it.

cdef Size FLAT_BYTES = 16 << 10  # a block this small takes each pass whole
cdef Size SHARED_BLOCKS = 8  # the fewest that threads share
cdef Size LARGEST_SHARED_BLOCK = 1 << 18  # cells
cdef Size BUTTERFLIES_IN_PIECE = 2048


cdef void multiply_spectra(real* cells, Tile* tile, Size first, Size end) noexcept nogil:
    """By the kernel's conjugate. Split in two, the high parts' product is kept apart from the other three."""
    cdef const real* spectrum = <const real*>tile.spectrum
    cdef Size plane = tile.plane, low = tile.extent
    cdef Regs[real] re, im
    cdef Vec[real] cosine, sine, low_cosine, low_sine, zero = splat(<real>0)
    while first < end:
        re[0], im[0] = load(<const real*>cells + first), load(<const real*>cells + first + plane)
        cosine, sine = load(spectrum + first), subtract(zero, load(spectrum + first + plane))
        if tile.terms == 2:
            low_cosine, low_sine = load(spectrum + low + first), subtract(zero, load(spectrum + low + first + plane))
            re[1], im[1] = load(<const real*>cells + low + first), load(<const real*>cells + low + first + plane)
            re[2], im[2] = re[0], im[0]
            rotate(&re, &im, 1, add(cosine, low_cosine), add(sine, low_sine))
            rotate(&re, &im, 2, low_cosine, low_sine)
            store(cells + low + first, add(re[1], re[2]))
            store(cells + low + first + plane, add(im[1], im[2]))
        rotate(&re, &im, 0, cosine, sine)
        store(cells + first, re[0])
        store(cells + first + plane, im[0])
        first += lanes(cells)


cdef void rescale(real* cells, Size plane, Size first, Size end, real scale) noexcept nogil:
    while first < end:
        store(cells + first, multiply(load(<const real*>cells + first), splat(scale)))
        store(cells + first + plane, multiply(load(<const real*>cells + first + plane), splat(scale)))
        first += lanes(cells)


cdef void finish_blocks(real* cells, Tile* tile, Size first, Size end) noexcept nogil:
    """What comes between the passes forward and those back."""
    cdef Transform* transform = tile.transform
    cdef const real* spectrum = <const real*>tile.spectrum
    cdef bint has_leaves = transform.leaf_roots != NULL
    cdef real scale = transform.scale if spectrum == NULL else 1
    cdef int term
    if has_leaves and spectrum != NULL and tile.terms == 1:
        leaves(cells, tile, first, end, spectrum, scale, THERE_AND_BACK)
        return
    for term in range(tile.terms):
        if has_leaves:
            leaves(cells + term * tile.extent, tile, first, end, spectrum, scale, FORWARD)
        elif spectrum == NULL:
            rescale(cells + term * tile.extent, tile.plane, first, end, scale)
    if spectrum != NULL:
        multiply_spectra(cells, tile, first, end)
        for term in range(tile.terms * has_leaves):
            leaves(cells + term * tile.extent, tile, first, end, spectrum, scale, BACK)


cdef inline void sweep_terms(
    real* cells, Tile* tile, const Pass* step, Size block, Size blocks, Size width, bint back
) noexcept nogil:
    cdef int term
    for term in range(tile.terms):
        sweep(cells + term * tile.extent, tile.plane, step, block, blocks, width, back)


cdef inline bint divides(const real* kind, Transform* transform, int depth) noexcept nogil:
    """Whether this pass leaves blocks that are whole leaves."""
    return depth < transform.passes and transform.steps[depth].gap % (lanes(kind) * lanes(kind)) == 0


cdef void descend(real* cells, Tile* tile, int depth, Size block, Size size) noexcept nogil:
    """Take one block, of `size` cells, through the passes from `depth` on, and back unless it is the kernel's."""
    cdef const Pass* steps = tile.transform.steps
    cdef real* start = cells + block * size
    cdef Size blocks = 1, child
    cdef int end = tile.transform.passes, index
    cdef bint is_large = 2 * size * tile.terms * <Size>sizeof(real) > FLAT_BYTES
    cdef bint deeper = is_large and divides(<const real*>cells, tile.transform, depth)
    if deeper:
        end = depth + 1
    for index in range(depth, end):
        sweep_terms(start, tile, &steps[index], block * blocks, blocks, steps[index].gap, False)
        blocks *= steps[index].radix
    if deeper:
        for child in range(block * blocks, (block + 1) * blocks):
            descend(cells, tile, end, child, steps[depth].gap)
    else:
        finish_blocks(cells, tile, block * size, (block + 1) * size)
    if tile.spectrum != NULL:
        for index in range(end - 1, depth - 1, -1):
            blocks //= steps[index].radix
            sweep_terms(start, tile, &steps[index], block * blocks, blocks, steps[index].gap, True)


cdef int descend_piece(real* cells, Tile* tile, Size piece, char* scratch) noexcept nogil:
    cdef Size size = tile.transform.steps[tile.depth - 1].gap if tile.depth else tile.transform.cells
    descend(cells, tile, tile.depth, piece, size)
    return 0


cdef int sweep_piece(real* cells, Tile* tile, Size piece, char* scratch) noexcept nogil:
    cdef const Pass* step = &tile.transform.steps[tile.depth]
    cdef Size across = divide_up(step.gap, BUTTERFLIES_IN_PIECE)
    cdef Size block = piece // across, first = piece % across * BUTTERFLIES_IN_PIECE
    cells += block * step.radix * step.gap + first
    sweep_terms(cells, tile, step, block, 1, min(step.gap - first, BUTTERFLIES_IN_PIECE), tile.back)
    return 0


cdef void share_pass(real* cells, Tile* tile, int depth, bint back) noexcept nogil:
    cdef const Pass* step = &tile.transform.steps[depth]
    cdef Size pieces = tile.transform.cells // (step.radix * step.gap) * divide_up(step.gap, BUTTERFLIES_IN_PIECE)
    tile.depth, tile.back = depth, back
    share(tile, <Stage>sweep_piece[real], cells, pieces, tile.visit_nanoseconds * tile.terms)


cdef void run_transform(real* cells, Tile* tile, const real* spectrum, int terms) noexcept nogil:
    """Correlate with the kernel that has this spectrum; or, given none, become one."""
    cdef Transform* transform = &tile.transforms[1 if real is double else 0]
    cdef Size blocks = 1
    cdef int depth = 0
    if transform.cells == 0:
        plan_transform(cells, tile, transform)
    if tile.stopped:
        transform.cells = 0
        return
    tile.transform, tile.spectrum, tile.terms = transform, spectrum, terms
    while tile.is_shared and divides(<const real*>cells, transform, depth):
        if blocks >= SHARED_BLOCKS and transform.cells <= blocks * LARGEST_SHARED_BLOCK:
            break
        share_pass(cells, tile, depth, False)
        blocks, depth = blocks * transform.steps[depth].radix, depth + 1
    tile.depth = depth
    share(tile, <Stage>descend_piece[real], cells, blocks, 6 * tile.visit_nanoseconds * terms)
    while depth and spectrum != NULL:
        depth -= 1
        share_pass(cells, tile, depth, True)
