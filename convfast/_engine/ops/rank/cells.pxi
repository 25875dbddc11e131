# Sets of cells, as the bounds of their segments, so that a large box is quick to work with.

# Cells are numbered by row, then layer, then column.
cdef struct Grid:
    Size layers, height, width
    Size row_stride, column_stride
    Size pitch  # wider than a window and the next, so that no segment runs on into another row

ctypedef vector[Size] Bounds  # the first cell of a segment, the one past its last, and so on
ctypedef vector[int] Ints

cdef enum:  # bit `a + 2 * b` says whether a cell is kept, by whether it is in the first set and in the second
    ONLY_FIRST = 0b0010
    ONLY_SECOND = 0b0100
    IN_BOTH = 0b1000
    IN_EITHER = 0b1110


cdef Bounds bounds_of(Grid grid, const uint8_t* footprint) except *:
    """The footprint is contiguous, by row, layer and column. NULL is a box."""
    cdef Bounds bounds
    cdef Size line, column
    cdef bint inside
    for line in range(grid.height * grid.layers):
        inside = footprint == NULL
        if inside:
            bounds.push_back(line * grid.pitch)
        for column in range(0 if footprint == NULL else grid.width):
            if inside != (footprint[line * grid.width + column] != 0):
                inside = not inside
                bounds.push_back(line * grid.pitch + column)
        if inside:
            bounds.push_back(line * grid.pitch + grid.width)
    return bounds


cdef Bounds combined(const Bounds& a, const Bounds& b, Size shift, int rule) except *:
    """With `shift` added to each cell of b."""
    cdef Bounds result
    cdef size_t i = 0, j = 0
    cdef Size cell
    result.reserve(a.size() + b.size())
    while i < a.size() or j < b.size():
        cell = a[i] if j == b.size() or i < a.size() and a[i] < b[j] + shift else b[j] + shift
        i += i < a.size() and a[i] == cell
        j += j < b.size() and b[j] + shift == cell
        if (rule >> (i % 2 + 2 * (j % 2)) ^ result.size()) & 1:
            result.push_back(cell)
    return result


cdef inline Size step_down(Grid grid) noexcept:
    return grid.row_stride * grid.layers * grid.pitch


cdef Bounds stacked(Grid grid, const Bounds& window, Size first, Size rows, int rule) except *:
    """The windows of some rows of outputs, combined."""
    cdef Bounds result
    for row in range(first, first + rows):
        result = combined(result, window, row * step_down(grid), IN_EITHER if row == first else rule)
    return result


cdef Size size_of_set(const Bounds& bounds) noexcept:
    cdef Size count = 0
    for i in range(bounds.size() // 2):
        count += bounds[2 * i + 1] - bounds[2 * i]
    return count


cdef Ints listed(const Bounds& bounds) except *:
    cdef Ints cells
    for i in range(bounds.size() // 2):
        for cell in range(bounds[2 * i], bounds[2 * i + 1]):
            cells.push_back(cell)
    return cells


cdef Cells segments_of(Arena arena, Grid grid, const Bounds& bounds) except *:
    cdef Size count = bounds.size() // 2, start, line
    cdef Segment* segments = <Segment*>arena.take(count * sizeof(Segment))
    for i in range(count):
        start, line = bounds[2 * i], bounds[2 * i] // grid.pitch
        segments[i] = Segment(line % grid.layers, line // grid.layers, start % grid.pitch, bounds[2 * i + 1] - start)
    return Cells(segments, count, size_of_set(bounds))


cdef Move move_by(Arena arena, Grid grid, const Bounds& window, Size shift) except *:
    return Move(segments_of(arena, grid, combined(window, window, shift, ONLY_SECOND)),
                segments_of(arena, grid, combined(window, window, shift, ONLY_FIRST)))
