# Cutting a region into blocks, and copying a block into the workspace.

# Hands out the parts of a workspace. With a start of NULL, it just adds up their sizes.
cdef struct Workspace:
    char* start
    Py_ssize_t used

# A copy of a block's cells, in which each row's are adjacent. Pitches are in elements.
cdef struct Copy:
    void* values
    uint8_t* missing
    Py_ssize_t pitch
    Py_ssize_t layer_pitch


cdef inline void* claim(Workspace* workspace, Py_ssize_t size) noexcept nogil:
    """The next `size` bytes, and room for a vector that starts within them."""
    cdef size_t address = <size_t>workspace.start + workspace.used
    workspace.used += (size + 127) & ~63
    return <void*>address


cdef inline Py_ssize_t clamp(Py_ssize_t value, Py_ssize_t low, Py_ssize_t high) noexcept nogil:
    return min(max(value, low), high)


cdef inline Py_ssize_t cell_rows(const Selection* selection, Py_ssize_t rows) noexcept nogil:
    return (rows - 1) * selection.row_stride + selection.height


cdef inline Py_ssize_t row_length(const Selection* selection, const Region* region) noexcept nogil:
    return (region.columns - 1) * selection.column_stride + (selection.width - 1) * region.lag + 1


cdef inline Region part(const Selection* selection, const Region* region, Py_ssize_t row, Py_ssize_t rows,
                        Py_ssize_t column, Py_ssize_t columns) noexcept nogil:
    cdef Region result = region[0]
    result.rows, result.columns = rows, columns
    result.target += row * region.target_pitch + column * region.target_step
    row, column = row * selection.row_stride, column * selection.column_stride
    result.source += row * region.source_pitch + column * region.source_step
    result.first_row, result.end_row = region.first_row - row, region.end_row - row
    result.first_element, result.end_element = region.first_element - column, region.end_element - column
    return result


cdef Region phase(const Region* region, Py_ssize_t first) noexcept nogil:
    """Every `lag`-th column, from column `first`: one channel, or what a dilated window can reach."""
    cdef Region result = region[0]
    cdef Py_ssize_t lag = region.lag
    result.lag, result.columns = 1, divide_up(region.columns - first, lag)
    result.source, result.source_step = region.source + first * region.source_step, lag * region.source_step
    result.target, result.target_step = region.target + first * region.target_step, lag * region.target_step
    result.first_element = divide_up(max(region.first_element, 0) - first, lag)
    result.end_element = divide_up(max(region.end_element, 0) - first, lag)
    return result


cdef inline Region transposed(Region region) noexcept nogil:
    region.rows, region.columns = region.columns, region.rows
    region.source_pitch, region.source_step = region.source_step, region.source_pitch
    region.target_pitch, region.target_step = region.target_step, region.target_pitch
    region.first_row, region.first_element = region.first_element, region.first_row
    region.end_row, region.end_element = region.end_element, region.end_row
    return region


cdef inline bint lacks_layers(const Selection* selection, const Region* region) noexcept nogil:
    cdef int layer
    for layer in range(selection.layers):
        if region.layers[layer] == IGNORED_LAYER:
            return True
    return False


cdef inline bint meets_border(const Selection* selection, const Region* block) noexcept nogil:
    return (block.first_row > 0 or block.end_row < cell_rows(selection, block.rows) or block.first_element > 0
            or block.end_element < row_length(selection, block) or lacks_layers(selection, block))


cdef void place(const Cells* cells, Py_ssize_t layer_pitch, Py_ssize_t pitch, Py_ssize_t step,
                const Py_ssize_t* layers, Py_ssize_t* offsets) noexcept nogil:
    """Write each cell's offset. `layers`, unless it is NULL, takes the place of `layer_pitch`."""
    cdef Py_ssize_t i, start
    cdef Segment segment
    cdef int j
    for i in range(cells.segment_count):
        segment = cells.segments[i]
        start = (layers[segment.layer] if layers else segment.layer * layer_pitch) + segment.row * pitch
        for j in range(segment.length):
            offsets[j] = start + (segment.column + j) * step
        offsets += segment.length


cdef inline void copy_line(const cell* _, const char* source, Py_ssize_t source_step, char* target,
                           Py_ssize_t target_step, Py_ssize_t length) noexcept nogil:
    cdef Py_ssize_t x
    if source_step == target_step == sizeof(cell):
        memcpy(target, source, length * sizeof(cell))
    else:
        for x in range(length):
            memcpy(target + x * target_step, source + x * source_step, sizeof(cell))


cdef bint gather(const cell* kind, const Selection* selection, const Region* block, const Copy* copy) noexcept nogil:
    """Returns whether any cell is ignored or masked. The rest of each row's pitch is not marked as missing."""
    cdef Py_ssize_t length = row_length(selection, block), rows = cell_rows(selection, block.rows), layer, row, x, at
    cdef Py_ssize_t first = clamp(block.first_element, 0, length), end = clamp(block.end_element, first, length)
    cdef bint found = meets_border(selection, block)
    cdef const char* line
    cdef cell masked
    memset(copy.missing, 0, selection.layers * copy.layer_pitch)
    for layer in range(selection.layers):
        for row in range(rows):
            at = layer * copy.layer_pitch + row * copy.pitch
            if block.layers[layer] == IGNORED_LAYER or not block.first_row <= row < block.end_row:
                memset(copy.missing + at, 1, length)
                continue
            if first:
                memset(copy.missing + at, 1, first)
            if end < length:
                memset(copy.missing + at + end, 1, length - end)
            line = block.source + block.layers[layer] + row * block.source_pitch
            copy_line(kind, line + first * block.source_step, block.source_step,
                      <char*>(<cell*>copy.values + at + first), sizeof(cell), end - first)
            for x in range(first, end if block.mask else 0):
                memcpy(&masked, line + block.mask + x * block.source_step, sizeof(cell))
                copy.missing[at + x] = masked != 0
                found |= masked != 0
    return found
