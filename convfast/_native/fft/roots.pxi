# The passes of a transform along one axis, and their tables of roots of unity.

cdef enum:
    LARGEST_RADIX = VECTOR_REGISTERS // 2
    LONGEST_PLAIN_LEAF = 4096  # along a longer axis, each leaf makes its roots from two short tables

cdef Size KEPT_BYTES = 32 << 20  # past this, only small tables outlive their call
cdef Size SMALL_TABLE_BYTES = 64 << 10
cdef Size ROOTS_IN_PIECE = 4096

# By precision, twist, being the last axis, the length's odd factor and power of two, and the step's power of two.
cdef atomic[size_t] kept_tables[8 * 8 * 32 * 64]
cdef atomic[Size] kept_bytes


cdef int next_radix(Size length, Size step_bytes) noexcept nogil:
    """Odd factors go first, each with as many twos as fit in the registers.

    Legs that are a multiple of 4 kB apart share a set of the cache, which has room for only eight.
    """
    cdef int twos = 0, wide = 0
    cdef Size odd = length
    while odd % 2 == 0:
        odd, twos = odd // 2, twos + 1
    if odd > 5:
        return 5 if odd % 5 == 0 else 3
    if odd == 5 and twos % 3:
        wide = 10
    elif odd == 3 and twos % 3 == 2:
        wide = 12
    elif odd == 1 and (twos == 4 or twos == 8):
        wide = 16
    if 0 < wide <= LARGEST_RADIX and length // wide * step_bytes % 4096:
        return wide
    if odd > 1:
        return 6 if odd == 3 and twos % 3 else odd
    return length if twos < 3 else 4 if twos == 4 else 8


cdef Size frequency(Size block, Size blocks) noexcept nogil:
    """Of one of the blocks that passes leave: its number with the digits reversed."""
    cdef Size result = 0
    cdef int digit
    while blocks > 1:
        if blocks % 2 == 0:
            result, block, blocks = 2 * result + block % 2, block // 2, blocks // 2
        else:
            digit = 3 if blocks % 3 == 0 else 5
            result, block, blocks = digit * result + block % digit, block // digit, blocks // digit
    return result


cdef void set_root(real* cosine, real* sine, Size quarters, Size divisor) noexcept nogil:
    """Of an angle of `quarters / divisor` right angles, reduced in integers so that no accuracy is lost."""
    cdef Size whole = <Size>floor(<double>quarters / divisor + 0.5)
    cdef double angle = M_PI_2 * (quarters - whole * divisor) / divisor, c = cos(angle), s = sin(angle)
    if whole & 1:
        c, s = -s, c
    cosine[0], sine[0] = -c if whole & 2 else c, -s if whole & 2 else s


cdef void set_block_roots(real* roots, Size quarters, Size divisor, int radix, Size step) noexcept nogil:
    cdef int k
    for k in range(1, radix):
        set_root(roots + (2 * k - 2) * step, roots + (2 * k - 1) * step, k * quarters, divisor)


cdef int fill_roots(real* roots, Tile* tile, Size piece, char* scratch) noexcept nogil:
    cdef const RootTable* table = tile.table
    cdef Size L = lanes(roots), blocks, block, quarters
    cdef int index, radix
    for index in range(table.passes):
        blocks, radix = table.steps[index].period, table.steps[index].radix
        for block in range(blocks * piece // table.pieces, blocks * (piece + 1) // table.pieces):
            quarters = table.twisted - 4 * frequency(block, blocks)
            set_block_roots(roots + 2 * (blocks - 1 + block * (radix - 1)), quarters, blocks * radix, radix, 1)
    roots += table.leaf_start
    blocks = L + table.leaf_period if table.factored else L * table.leaf_period
    for block in range(blocks * piece // table.pieces, blocks * (piece + 1) // table.pieces):
        if table.factored and block >= L:
            quarters = -4 * frequency((block - L) * L, table.vectors)
            set_block_roots(roots + 2 * (L - 1) * block, quarters, table.length, L, 1)
        else:
            quarters = table.twisted - 4 * frequency(block % table.vectors, table.vectors)
            set_block_roots(roots + 2 * (L - 1) * L * (block // L) + block % L, quarters, table.length, L, L)
    return 0


cdef void* roots_of(real* kind, Tile* tile, RootTable* table) noexcept nogil:
    """The table, from an earlier call if one kept it. NULL if the tile has stopped."""
    cdef Size L = lanes(kind), odd = table.length, key = 0, numbers, size
    cdef size_t found, absent = 0
    cdef char* memory
    while odd % 2 == 0:
        odd, key = odd // 2, key + 1
    key += 64 * (odd // 2 + 32 * (4 * (real is double) + 2 * table.twisted + (table.leaf_period > 0)))
    key = 8 * key + min(max(binary_exponent(table.step_bytes & -table.step_bytes) - 6, 0), 7)
    found = kept_tables[key].load()
    if found:
        return <void*>found
    numbers = table.leaf_start + 2 * (L - 1) * (L + table.leaf_period if table.factored else L * table.leaf_period)
    size = numbers * sizeof(real)
    memory = <char*>malloc(size + 128)
    if memory == NULL:
        tile.stopped = OUT_OF_MEMORY
        return NULL
    found = round_up(<Size>memory + sizeof(void*), 64)
    table.pieces, tile.table = divide_up(numbers, 2 * ROOTS_IN_PIECE), table
    share(tile, <Stage>fill_roots[real], <void*>found, table.pieces, 10.0 * numbers)
    if not tile.stopped and (size <= SMALL_TABLE_BYTES or kept_bytes.load() + size <= KEPT_BYTES):
        if kept_tables[key].compare_exchange_strong(absent, found):
            kept_bytes.fetch_add(size)
            return <void*>found
    free_later(tile, memory)
    return <void*>(0 if tile.stopped else found)


cdef void plan_transform(real* kind, Tile* tile, Transform* transform) noexcept nogil:
    """List the passes over a tile. A real tile's halves are the two parts of a complex one, modulo z**n - i."""
    cdef FftTiling* tiling = tile.tiling
    cdef Size L = lanes(kind), blocks, size
    cdef int axis, index
    cdef bint last
    cdef RootTable table
    cdef Pass* step
    cdef const real* roots
    transform.cells = size = tile.cells if tiling.is_complex else tile.cells // 2
    transform.plane, transform.passes, transform.leaf_roots, transform.scale = tile.plane, 0, NULL, 1
    for axis in range(tiling.transformed):
        last, table.twisted = axis == tiling.rank - 1, axis == 0 and not tiling.is_complex
        table.length = tiling.axes[axis].length // (2 if table.twisted else 1)
        table.vectors = table.length // L if last else table.length
        table.step_bytes = (L if last else tile.strides[axis]) * sizeof(real)
        table.steps, table.passes, blocks = &transform.steps[transform.passes], 0, 1
        while blocks < table.vectors:
            step = &transform.steps[transform.passes + table.passes]
            step.radix = next_radix(table.vectors // blocks, table.step_bytes)
            step.period, step.twisted = blocks, table.twisted
            step.gap = size = size // step.radix
            blocks, table.passes = blocks * step.radix, table.passes + 1
        table.leaf_start = round_up(2 * table.vectors, 16)
        table.leaf_period = table.vectors // min(table.vectors & -table.vectors, L) if last else 0
        table.factored = last and table.length > LONGEST_PLAIN_LEAF and table.vectors % L == 0
        roots = <const real*>roots_of(kind, tile, &table)
        if roots == NULL:
            return
        for index in range(transform.passes, transform.passes + table.passes):
            transform.steps[index].roots = roots + 2 * (transform.steps[index].period - 1)
        transform.passes += table.passes
        transform.scale /= table.length
        if last:
            transform.leaf_roots, transform.leaf_period = roots + table.leaf_start, table.leaf_period
            transform.factored = table.factored
