# The kinds of step, each run on one tile.

cdef void stage(Tile* tile, const Step* step, int index, const char* source, char* target, int origin) noexcept nogil:
    """Copy the tile's input, one combination of straight runs at a time, from axis `index` on."""
    cdef Extent[MAX_AXES] constant
    cdef Size segment, done, total, count, start
    cdef Stretch run
    if index == tile.ndim:
        if origin == FROM_DATA:
            apply_box(&step.action, source, target, tile.box, tile.ndim, -1)
        else:
            for index in range(tile.ndim):
                constant[index] = Extent(tile.box[index].count, 0, tile.box[index].target)
            source = <const char*>step.fill.operands.values + (origin == FROM_NOTHING) * step.fill.target_size
            apply_box(step.fill, source, target, constant, tile.ndim, -1)
        return
    cdef const Axis* axis = tile.axes + index
    cdef const Cut* cut = tile.cuts + index
    cdef Size source_stride = step.source.spans[index].stride, target_stride = step.target.spans[index].stride
    total = extent_of(step.target.spans + index, tile.count[index]) - (cut.segments - 1) * cut.dilation
    for segment in range(cut.segments):
        start = tile.first[index] * axis.stride - axis.before + segment * axis.dilation
        done = 0
        while done < total:
            run = stretch_at(axis, start + done * cut.spacing)
            count = min(total - done, run.length if cut.spacing == 1 else (run.length - 1) // cut.spacing + 1)
            tile.box[index] = Extent(count, run.direction * cut.spacing * source_stride, target_stride)
            stage(tile, step, index + 1, source + run.index * source_stride,
                  target + (segment * cut.dilation + done) * target_stride, max(origin, run.origin))
            done += count


cdef void copy_padded(const Action* action, const Action* fill, const Axis* axes, int ndim, const Size* first,
                      const Extent* box, const char* source, char* target) noexcept nogil:
    """Stage any box of the padded input, outside a program. It starts at the cells `first`, not at outputs."""
    cdef Tile tile
    cdef Step step
    cdef Axis[MAX_AXES] cells
    cdef Cut[MAX_AXES] cuts
    cdef Span[MAX_AXES] sources, targets
    cdef int axis
    for axis in range(ndim):
        cells[axis], tile.first[axis], tile.count[axis] = axes[axis], first[axis], box[axis].count
        cells[axis].stride = cuts[axis].spacing = cuts[axis].segments = cuts[axis].dilation = 1
        sources[axis], targets[axis] = Span(1, 1, box[axis].source), Span(1, 1, box[axis].target)
    tile.axes, tile.cuts, tile.ndim = &cells[0], &cuts[0], ndim
    step.action, step.fill, step.source.spans, step.target.spans = action[0], fill, &sources[0], &targets[0]
    stage(&tile, &step, 0, source, target, FROM_DATA)


cdef void write_counts(const Tile* tile, cython.floating* line) noexcept nogil:
    """One count for each element of a row, whose channels may be interleaved."""
    cdef const Axis* axis = tile.axes + tile.lane_axis
    cdef Size channels = channels_of(tile)
    cdef Size first = tile.first[tile.lane_axis], x = 0, end, i
    cdef cython.floating cells
    while x < tile.count[tile.lane_axis]:
        end = min(next_count_change(axis, first + x) - first, tile.count[tile.lane_axis])
        cells = cells_counted(axis, first + x)
        for i in range(x * channels, end * channels):
            line[i] = cells
        x = end


cdef void average(Tile* tile, Action action, int index, const char* source, char* target) noexcept nogil:
    """Cut the box into parts whose rows all have the same counts."""
    cdef const Axis* axis = tile.axes + index
    cdef Size start = 0, end
    cdef double divisor = action.operands.divisor
    if index == tile.lane_axis:
        apply_box(&action, source, target, tile.box, tile.ndim, index - 1)
        return
    while start < tile.count[index]:
        end = min(next_count_change(axis, tile.first[index] + start) - tile.first[index], tile.count[index])
        tile.box[index].count = end - start
        action.operands.divisor = divisor * cells_counted(axis, tile.first[index] + start)
        average(tile, action, index + 1, source + start * tile.box[index].source,
                target + start * tile.box[index].target)
        start = end


cdef inline char* address(const View* view, char** arrays, char* scratch) noexcept nogil:
    if view.slot == ABSOLUTE:
        return <char*>view.offset
    return (scratch if view.slot == SCRATCH else arrays[view.slot]) + view.offset


cdef Size next_input(const Tile* tile, const View* source) noexcept nogil:
    """The next tile lies to the right or, at the end of a row, starts the one below. Its top halo is in cache."""
    cdef int lanes = tile.lane_axis
    cdef Size step = source.spans[lanes].stride, pitch = source.spans.stride
    cdef Size below = (span_of(tile.axes) - 1 - tile.axes.before) * pitch
    if lanes == 0 or tile.first[lanes] + tile.count[lanes] < tile.axes[lanes].outputs:
        return below + tile.count[lanes] * step
    return below + tile.count[0] * pitch - tile.first[lanes] * step


cdef int run_steps(Tile* tile, const Step* steps, int count, const View* streamed, char** arrays,
                   char* scratch) noexcept nogil:
    """The last step prefetches from the `streamed` input, if the tile looks ahead."""
    cdef const Step* step
    cdef const Span* span
    cdef const char* source
    cdef char* target
    cdef Action action
    cdef int i, axis, flags = 0
    for i in range(count):
        step = steps + i
        source, target = address(&step.source, arrays, scratch), address(&step.target, arrays, scratch)
        if step.kind == STAGE:
            stage(tile, step, 0, source, target, FROM_DATA)
            continue
        if step.kind == DESCEND:
            descend(tile, step, source, target, scratch)
            continue
        if step.kind == WHOLE_TILE:
            for axis in range(tile.ndim):
                if step.source.slot >= 0:
                    source += tile.first[axis] * tile.axes[axis].stride * step.source.spans[axis].stride
                if step.target.slot != SCRATCH:
                    target += tile.first[axis] * step.target.spans[axis].stride
            (<TileLoop>step.action.loop)(step, tile, source, target, scratch)
            continue
        for axis in range(tile.ndim):
            span = step.target.spans + axis
            tile.box[axis] = Extent(extent_of(span, tile.count[axis]), step.source.spans[axis].stride, span.stride)
            if step.target.slot != SCRATCH:
                target += tile.first[axis] * span.stride
            if step.source.slot >= 0:
                # A span that keeps the stride has the array's own step; one that applies it has a multiple.
                source += tile.first[axis] * span.scale * tile.box[axis].source
        action = step.action
        for axis in range(tile.ndim if step.item_strides != NULL else 0):
            action.operands.values = <const char*>action.operands.values + tile.first[axis] * step.item_strides[axis]
        if step.kind == AVERAGE:
            action.operands.values = scratch
            if action.source_size == 8:
                write_counts(tile, <double*>scratch)
            else:
                write_counts(tile, <float*>scratch)
            average(tile, action, 0, source, target)
            continue
        if tile.ahead and i == count - 1:
            action.operands.ahead = address(streamed, arrays, scratch) + tile.ahead
            for axis in range(tile.lane_axis + 1):
                action.operands.ahead += tile.first[axis] * streamed.spans[axis].stride
            action.operands.ahead_pitch = streamed.spans.stride
            action.operands.ahead_step = streamed.spans[tile.ndim - 1].stride
        flags |= apply_box(&action, source, target, tile.box, tile.ndim, step.row_axis)
    return flags
