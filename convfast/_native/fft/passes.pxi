# The two loops of a transform: a pass over whole vectors, and the leaf that finishes within them.
#
# A block is a polynomial modulo z**n - c. A pass cuts it into `radix` blocks, one for each root of c, so all of its
# butterflies share their roots. The way back is the same DFT with the real and imaginary parts swapped.

cdef enum Direction:
    FORWARD
    BACK
    THERE_AND_BACK  # with the product between, which only a leaf does


cdef inline void twist(Regs[real]* re, Regs[real]* im, const real* roots, int R, bint BACK) noexcept nogil:
    cdef int k
    unroll()
    for k in range(1, 16):
        if k < R:
            rotate(re, im, register_of(k, R) if BACK else k, splat(roots[2 * k - 2]), splat(roots[2 * k - 1]))


cdef inline void butterfly(real* first, Size plane, Size gap, const real* roots, int R, bint BACK) noexcept nogil:
    """Its legs are `gap` apart, and their imaginary parts `plane` further on. NULL roots are all 1."""
    cdef Regs[real] re, im, kept_re, kept_im
    cdef const real* source = first
    cdef real* target = first
    cdef int k, index
    unroll()
    for k in range(16):
        if k < R:
            kept_re[k], kept_im[k] = held(load(source)), held(load(source + plane))
            source = <const real*>opaque(<const char*>(source + gap))
    unroll()
    for k in range(16):
        if k < R:
            re[k] = kept_im[place_of(k, R)] if BACK else kept_re[k]
            im[k] = kept_re[place_of(k, R)] if BACK else kept_im[k]
    if not BACK and roots != NULL:
        twist(&re, &im, roots, R, BACK)
    dft(&re, &im, R)
    if BACK and roots != NULL:
        twist(&re, &im, roots, R, BACK)
    unroll()
    for k in range(16):
        if k < R:
            index = k if BACK else place_of(k, R)
            kept_re[index] = im[register_of(k, R)] if BACK else re[register_of(k, R)]
            kept_im[index] = re[register_of(k, R)] if BACK else im[register_of(k, R)]
    unroll()
    for k in range(16):
        if k < R:
            store(target, kept_re[k])
            store(target + plane, kept_im[k])
            target = <real*>opaque(<const char*>(target + gap))


cdef inline void sweep_blocks(
    real* cells, Size plane, const Pass* step, Size block, Size blocks, Size width, int R, bint BACK
) noexcept nogil:
    cdef Size gap = step.gap, i
    cdef const real* roots
    block = block % step.period if block >= step.period else block
    for _ in range(blocks):
        roots = <const real*>step.roots + 2 * (R - 1) * block if block or step.twisted else NULL
        i = 0
        while i < width:
            butterfly(cells + i, plane, gap, roots, R, BACK)
            i += lanes(cells)
        cells += R * gap
        block = block + 1 if block + 1 < step.period else 0


cdef inline void sweep_radix(
    real* cells, Size plane, const Pass* step, Size block, Size blocks, Size width, bint BACK
) noexcept nogil:
    if step.radix == 8:
        sweep_blocks(cells, plane, step, block, blocks, width, 8, BACK)
    elif step.radix == 4:
        sweep_blocks(cells, plane, step, block, blocks, width, 4, BACK)
    elif step.radix == 2:
        sweep_blocks(cells, plane, step, block, blocks, width, 2, BACK)
    elif step.radix == 3:
        sweep_blocks(cells, plane, step, block, blocks, width, 3, BACK)
    elif step.radix == 5:
        sweep_blocks(cells, plane, step, block, blocks, width, 5, BACK)
    elif step.radix == 6:
        sweep_blocks(cells, plane, step, block, blocks, width, 6, BACK)
    elif LARGEST_RADIX > 8 and step.radix == 10:
        sweep_blocks(cells, plane, step, block, blocks, width, 10, BACK)
    elif LARGEST_RADIX > 8 and step.radix == 12:
        sweep_blocks(cells, plane, step, block, blocks, width, 12, BACK)
    elif LARGEST_RADIX > 8:
        sweep_blocks(cells, plane, step, block, blocks, width, 16, BACK)


cdef void sweep(
    real* cells, Size plane, const Pass* step, Size block, Size blocks, Size width, bint back
) noexcept nogil:
    """One pass over the first `width` butterflies of `blocks` blocks. The first, numbered `block`, is at `cells`."""
    if back:
        sweep_radix(cells, plane, step, block, blocks, width, True)
    else:
        sweep_radix(cells, plane, step, block, blocks, width, False)


cdef inline void load_square(Regs[real]* rows, const real* cells) noexcept nogil:
    cdef int k
    unroll()
    for k in range(16):
        if k < lanes(cells):
            rows[0][k] = held(load(cells + k * lanes(cells)))


cdef inline void store_square(real* cells, Regs[real]* rows) noexcept nogil:
    cdef int k
    unroll()
    for k in range(16):
        if k < lanes(cells):
            store(cells + k * lanes(cells), rows[0][k])


cdef inline void twist_lanes(Regs[real]* re, Regs[real]* im, const real* roots) noexcept nogil:
    cdef int L = lanes(roots), k
    unroll()
    for k in range(1, 16):
        if k < L:
            rotate(re, im, k, held(load(roots + (2 * k - 2) * L)), held(load(roots + (2 * k - 1) * L)))


cdef inline void leaf(
    real* cells, Size plane, const real* roots, const real* spectrum, real scale, Direction WAY
) noexcept nogil:
    """Transposes a square of vectors, each of them a block, so that the last pass too has one in each lane."""
    cdef Regs[real] re, im, back_re, back_im
    cdef Vec[real] r, i, cosine, sine
    cdef int L = lanes(cells), k, index
    load_square(&re, <const real*>cells)
    if WAY != BACK:
        transpose(&re)
    load_square(&im, <const real*>cells + plane)
    if WAY != BACK:
        transpose(&im)
        twist_lanes(&re, &im, roots)
        dft(&re, &im, L)
    if WAY == FORWARD:
        unroll()
        for k in range(16):
            if k < L:
                store(cells + k * L, multiply(re[k], splat(scale)))
                store(cells + plane + k * L, multiply(im[k], splat(scale)))
        return
    unroll()
    for k in range(16):
        if k < L:
            r, i = re[k], im[k]
            if WAY == THERE_AND_BACK:
                cosine, sine = held(load(spectrum + k * L)), held(load(spectrum + plane + k * L))
                r, i = muladd(r, cosine, multiply(i, sine)), subtract(multiply(i, cosine), multiply(r, sine))
            index = reversed_bits(k, L)
            back_re[index], back_im[index] = i, r
    dft(&back_re, &back_im, L)
    unroll()
    for k in range(16):
        if k < L:
            im[k], re[k] = back_re[reversed_bits(k, L)], back_im[reversed_bits(k, L)]
    twist_lanes(&im, &re, <const real*>opaque(<const char*>roots))
    transpose(&re)
    store_square(cells, &re)
    transpose(&im)
    store_square(cells + plane, &im)


cdef void leaves(
    real* cells, Tile* tile, Size first, Size end, const real* spectrum, real scale, Direction way
) noexcept nogil:
    """The leaves of the cells from `first` to `end`. Going only forward, they multiply by `scale`."""
    cdef Transform* transform = tile.transform
    cdef Size L = lanes(cells), plane = transform.plane, square = first // (L * L) % transform.leaf_period, k
    cdef const real* table = <const real*>transform.leaf_roots
    cdef const real* shared
    cdef const real* roots
    cdef Regs[real] made, re, im
    while first < end:
        if transform.factored:
            roots, shared = <const real*>&made, table + 2 * (L - 1) * (L + square)
            for k in range(L - 1):
                re[0], im[0] = load(table + 2 * k * L), load(table + (2 * k + 1) * L)
                rotate(&re, &im, 0, splat(shared[2 * k]), splat(shared[2 * k + 1]))
                made[2 * k], made[2 * k + 1] = re[0], im[0]
        else:
            roots = table + 2 * (L - 1) * L * square
        if tile.fetches[0].rows and spectrum != NULL:
            fetch_some(&tile.fetches[0])
        if tile.fetches[1].rows and spectrum != NULL:
            fetch_some(&tile.fetches[1])
        if way == THERE_AND_BACK:
            leaf(cells + first, plane, roots, spectrum + first, scale, THERE_AND_BACK)
        elif way == FORWARD:
            leaf(cells + first, plane, roots, spectrum, scale, FORWARD)
        else:
            leaf(cells + first, plane, roots, spectrum, scale, BACK)
        first += L * L
        square = square + 1 if square + 1 < transform.leaf_period else 0
