# The step that runs a line of taps down the rows of the input itself. The result's margins are then copies of its own
# columns, since a pass along one axis commutes with the border of another.

cdef void list_rows(const Tile* tile, const Step* step, bint is_outside, Size outside, Size* rows) noexcept nogil:
    """The offset of each row that the tile reads. A row of the fill lies at `outside`."""
    cdef const Axis* axis = tile.axes + step.row_axis
    cdef Size total = tile.count[step.row_axis] + axis.taps - 1, pitch = step.source.spans[step.row_axis].stride
    cdef Size start = tile.first[step.row_axis] - axis.before, done = 0, offset, move, i
    cdef Stretch run
    while done < total:
        run = stretch_at(axis, start + done)
        offset, move = run.index * pitch, run.direction * pitch
        if is_outside or run.origin != FROM_DATA:
            offset, move = outside, 0
        for i in range(done, min(done + run.length, total)):
            rows[i], offset = offset, offset + move
        done += min(run.length, total)
    for i in range(LINE_ROWS - 1):
        rows[total + i] = rows[total - 1]


cdef void descend_planes(const Tile* tile, const Step* step, int index, bint is_outside, const char* source,
                         char* target, Size columns, char* scratch) noexcept nogil:
    """Every plane of some columns, from axis `index` on. The scratch starts with a row of the fill."""
    cdef Operands operands
    cdef Plane plane
    cdef Stretch run
    cdef Size place
    index += index == step.row_axis
    if index < tile.lane_axis:
        for place in range(extent_of(step.target.spans + index, tile.count[index])):
            run = stretch_at(tile.axes + index,
                             tile.first[index] * tile.axes[index].stride - tile.axes[index].before + place)
            descend_planes(tile, step, index + 1, is_outside or run.origin != FROM_DATA,
                           source + run.index * step.source.spans[index].stride,
                           target + place * step.target.spans[index].stride, columns, scratch)
        return
    operands = step.action.operands
    operands.taps = <Size*>(scratch + fill_row_bytes(tile.cuts, tile.lane_axis, channels_of(tile)))
    list_rows(tile, step, is_outside, scratch - source, <Size*>operands.taps)
    plane.rows, plane.length = tile.count[step.row_axis], columns * channels_of(tile)
    plane.source_pitch = step.source.spans[step.row_axis].stride
    plane.target_pitch = step.target.spans[step.row_axis].stride
    step.action.loop(source, target, &plane, &operands)


cdef bint meets_fill(const Tile* tile, int index) noexcept nogil:
    cdef const Axis* axis = tile.axes + index
    cdef Size start = tile.first[index] * axis.stride - axis.before
    cdef Size end = start + (tile.count[index] - 1) * axis.stride + span_of(axis)
    return axis.border >= CONSTANT and (start < 0 or end > axis.size)


cdef void descend(Tile* tile, const Step* step, const char* source, char* target, char* scratch) noexcept nogil:
    """`step.fill` moves the result's type. Its values are what the line makes of the fill, then the fill as input."""
    cdef int lane = tile.lane_axis, index
    cdef const Axis* axis = tile.axes + lane
    cdef const char* values = <const char*>step.fill.operands.values
    cdef Size source_step = step.source.spans[lane].stride, target_step = step.target.spans[lane].stride
    cdef Size start = tile.first[lane] * axis.stride - axis.before, position = start, count, last, column
    cdef Size end = start + extent_of(step.target.spans + lane, tile.count[lane])
    cdef Size low = max(start, 0), high = min(end, axis.size)
    cdef Plane row = Plane(1, (end - start) * channels_of(tile), 0, 0, 0, step.action.source_size)
    cdef Stretch run
    for index in range(lane):
        if meets_fill(tile, index):
            step.action.gather(values + 8, scratch, &row, NULL)
            break
    target -= start * target_step
    if low < high:
        descend_planes(tile, step, 0, False, source + low * source_step, target + low * target_step, high - low,
                       scratch)
    while position < end:
        if position == low < high:
            position = high
            continue
        run = stretch_at(axis, position)
        count = min(run.length, end - position)
        last = run.index + run.direction * (count - 1)
        if run.origin != FROM_DATA or low <= min(run.index, last) <= max(run.index, last) < high:
            for index in range(tile.ndim):
                pitch = step.target.spans[index].stride
                tile.box[index] = Extent(extent_of(step.target.spans + index, tile.count[index]),
                                         pitch if run.origin == FROM_DATA else 0, pitch)
            tile.box[lane] = Extent(count, run.direction * target_step, target_step)
            apply_box(step.fill, values if run.origin != FROM_DATA else <const char*>target + run.index * target_step,
                      target + position * target_step, tile.box, tile.ndim, -1)
        else:  # they belong to another tile
            for column in range(1 if run.direction == 1 else count):
                descend_planes(tile, step, 0, False, source + (run.index + run.direction * column) * source_step,
                               target + (position + column) * target_step, count if run.direction == 1 else 1, scratch)
        position += count
