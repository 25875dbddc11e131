# The kinds of step, each run on one tile.

cdef enum:
    APPLY
    STAGE  # the source is read through the borders
    AVERAGE  # the operands get each window's count of cells, through the first row of scratch

STEP_KINDS = {"apply": APPLY, "stage": STAGE, "average": AVERAGE}

# How a step covers one axis: for `n` outputs, it visits (n - 1) * scale + reach elements.
cdef struct Span:
    Py_ssize_t scale
    Py_ssize_t reach
    Py_ssize_t source
    Py_ssize_t target

cdef struct Place:
    int array
    Py_ssize_t offset

cdef struct Step:
    int kind
    int row_axis
    Action action
    Action fill  # for STAGE: operands.values holds the fill, then the value of an ignored cell
    Place source
    Place target
    Span* spans

cdef struct Tile:
    const Axis* axes
    int ndim
    int lane_axis
    Py_ssize_t ahead  # bytes from its outputs' place in the input to what the next tile reads afresh, or 0
    Py_ssize_t[MAX_AXES] first
    Py_ssize_t[MAX_AXES] count
    Extent[MAX_AXES] box


cdef void stage(Tile* tile, const Step* step, int index, const char* source, char* target, int origin) noexcept nogil:
    cdef Extent[MAX_AXES] constant
    cdef const Axis* axis = tile.axes + index
    cdef const Span* span = step.spans + index
    cdef Py_ssize_t segment, done, total, count, start
    cdef Stretch run
    if index == tile.ndim:
        if origin == FROM_DATA:
            apply_box(&step.action, source, target, tile.box, tile.ndim, -1)
        else:
            for index in range(tile.ndim):
                constant[index] = Extent(tile.box[index].count, 0, tile.box[index].target)
            source = <const char*>step.fill.operands.values + (origin == FROM_NOTHING) * step.fill.target_size
            apply_box(&step.fill, source, target, constant, tile.ndim, -1)
        return
    total = (tile.count[index] - 1) * span.scale + span.reach - (axis.segments - 1) * axis.segment_pitch
    for segment in range(axis.segments):
        start = tile.first[index] * axis.stride - axis.before + segment * axis.dilation
        done = 0
        while done < total:
            run = stretch_at(axis, start + done * axis.spacing)
            count = min(total - done, run.length if axis.spacing == 1 else (run.length - 1) // axis.spacing + 1)
            tile.box[index] = Extent(count, run.direction * axis.spacing * span.source, span.target)
            stage(tile, step, index + 1, source + run.index * span.source,
                  target + (segment * axis.segment_pitch + done) * span.target, max(origin, run.origin))
            done += count


cdef void write_counts(const Tile* tile, cython.floating* line) noexcept nogil:
    """One count for each element of a row, whose channels may be interleaved."""
    cdef const Axis* axis = tile.axes + tile.lane_axis
    cdef Py_ssize_t channels = tile.count[tile.ndim - 1] if tile.lane_axis < tile.ndim - 1 else 1
    cdef Py_ssize_t first = tile.first[tile.lane_axis], x = 0, end, i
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
    cdef Py_ssize_t start = 0, end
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


cdef inline char* address(Place place, char** arrays, char* scratch) noexcept nogil:
    if place.array == ABSOLUTE:
        return <char*>place.offset
    return (scratch if place.array == SCRATCH else arrays[place.array]) + place.offset


cdef Py_ssize_t next_input(const Tile* tile, const Step* staging) noexcept nogil:
    """The next tile lies to the right or, at the end of a row, starts the one below. Its top halo is in cache."""
    cdef int lanes = tile.lane_axis
    cdef Py_ssize_t step = staging.spans[lanes].source, pitch = staging.spans[0].source
    cdef Py_ssize_t below = ((tile.axes.taps - 1) * tile.axes.dilation - tile.axes.before) * pitch
    if lanes == 0 or tile.first[lanes] + tile.count[lanes] < tile.axes[lanes].outputs:
        return below + tile.count[lanes] * step
    return below + tile.count[0] * pitch - tile.first[lanes] * step


cdef int run_steps(Tile* tile, const Step* steps, Py_ssize_t count, const Step* staging, char** arrays,
                   char* scratch) noexcept nogil:
    cdef const Step* step
    cdef const Span* span
    cdef const char* source
    cdef char* target
    cdef Action action
    cdef Py_ssize_t i
    cdef int axis, flags = 0
    for i in range(count):
        step = steps + i
        source, target = address(step.source, arrays, scratch), address(step.target, arrays, scratch)
        if step.kind == STAGE:
            stage(tile, step, 0, source, target, FROM_DATA)
            continue
        for axis in range(tile.ndim):
            span = step.spans + axis
            tile.box[axis] = Extent((tile.count[axis] - 1) * span.scale + span.reach, span.source, span.target)
            if step.target.array != SCRATCH:
                target += tile.first[axis] * span.target
            if step.source.array >= 0:
                # A span that keeps the stride has the array's own step; one that applies it has a multiple.
                source += tile.first[axis] * span.scale * span.source
        if step.kind == APPLY and not (tile.ahead and i == count - 1):
            flags |= apply_box(&step.action, source, target, tile.box, tile.ndim, step.row_axis)
            continue
        action = step.action
        if step.kind == AVERAGE:
            action.operands.values = scratch
            if action.source_size == 4:
                write_counts(tile, <float*>scratch)
            else:
                write_counts(tile, <double*>scratch)
            average(tile, action, 0, source, target)
        else:
            action.operands.ahead = address(staging.source, arrays, scratch) + tile.ahead
            for axis in range(tile.lane_axis + 1):
                action.operands.ahead += tile.first[axis] * staging.spans[axis].source
            action.operands.ahead_pitch = staging.spans[0].source
            action.operands.ahead_step = staging.spans[tile.ndim - 1].source
            flags |= apply_box(&action, source, target, tile.box, tile.ndim, step.row_axis)
    return flags
