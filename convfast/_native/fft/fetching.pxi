# While a tile is transformed, its part of the result and the next tile's input are brought into the cache.

cdef Size LARGEST_FETCHING_BYTES = 400 << 10  # of a tile; beyond, they would push each other out again


cdef void aim_fetch(Fetch* fetch, Tile* tile, bint inputs) noexcept nogil:
    """At the tile in hand."""
    cdef FftTiling* tiling = tile.tiling
    cdef FftAxis* each
    cdef Size itemsize = 8 if tiling.is_double else 4, stride, count, leaves
    cdef int axis
    fetch.line, fetch.rows, fetch.pitch = tile.task.source if inputs else tile.task.result, 1, 0
    for axis in range(tiling.ndim):
        each = &tiling.axes[axis]
        stride = each.source_stride if inputs else each.result_stride
        fetch.line += tile.first[axis] * stride * (each.stride if inputs else 1)
        if axis < tiling.rank:
            count = tile.reach[axis] + each.span - 1 if inputs else (tile.reach[axis] - 1) // each.stride + 1
            count = min(count, each.length)
            if axis < tiling.rank - 1:
                fetch.rows, fetch.pitch = count, stride
            else:
                fetch.row_bytes = count * stride if 0 < stride <= itemsize * tile.parts else 0
    if not fetch.row_bytes or tiling.rank > 2 or tile.cells * tile.parts * itemsize > LARGEST_FETCHING_BYTES:
        fetch.rows = 0
    leaves = max(tile.half * itemsize * itemsize // (VECTOR_BYTES * VECTOR_BYTES), 1)
    fetch.row_end = fetch.line + fetch.row_bytes + 63
    fetch.lines_at_once = divide_up(fetch.rows * (fetch.row_bytes // 64 + 1), leaves)


cdef inline void fetch_some(Fetch* fetch) noexcept nogil:
    """One leaf's share."""
    cdef size_t line = fetch.line, end
    cdef Size left = 64 * fetch.lines_at_once
    while fetch.rows and left > 0:
        end = min(line + left, fetch.row_end)
        left -= end - line
        while line < end:
            prefetch_far(<const void*>line)
            line += 64
        if line >= fetch.row_end:
            fetch.row_end, fetch.rows = fetch.row_end + fetch.pitch, fetch.rows - 1
            line = fetch.row_end - fetch.row_bytes - 63
    fetch.line = line
