# Makes one step of a staging and the pass after it, which `descending.pxi` runs.

cdef Size DESCENT_ROW_BYTES = costs.DESCENT_ROW_BYTES


cdef inline int line_type(int element, Operands line) noexcept:
    """Sums wrap around, so unsigned ones serve."""
    return U2 if element == I2 and line.operation == WEIGH else element


cdef bint widens_in_lines(int source, int element) noexcept:
    if element == F4:
        return source in (U1, U2, I2)
    return source == F4 if element == F8 else source == U1 and element in (U2, I2)


cdef bint has_border(Tiling tiling, int border) noexcept:
    for axis in tiling.axes[:tiling.ndim]:
        if axis.border == border and (axis.before > 0 or overrun(&axis)):
            return True
    return False


cdef Number outside_value(Tiling tiling, const Draft* staging) noexcept:
    if has_border(tiling, CONSTANT):
        return staging.fill
    return staging.ignored if has_border(tiling, IGNORE) else real_number(0)


cdef bint holds(int element, double value) noexcept:
    """Of the types that are widened."""
    cdef double span = 1 << 8 * size_of(element) if element != F4 else 0
    if element == F4:
        return <float>value == value or value != value
    return 0 <= value + is_signed(element) * span / 2 < span and value == <int>value


cdef const Draft* staging_of(Builder builder, View view) noexcept:
    """The step that staged a view, if that is all of its block and has not been changed since; or else NULL."""
    for index in range(<int>builder.drafts.size() - 1 if view.slot == SCRATCH else -1, -1, -1):
        draft = &builder.drafts[index]
        if draft.step.target.slot == SCRATCH and draft.step.target.block == view.block:
            return draft if draft.step.kind == STAGE and draft.step.target.spans == view.spans else <Draft*>NULL
    return NULL


cdef bint is_descendible(Builder builder, const Draft* staging, int axis, int element, int operation) noexcept:
    cdef Tiling tiling = builder.tiling
    if staging == NULL or not tiling.demand.descends or not 0 <= axis < tiling.lane_axis:
        return False
    cdef View source = staging.step.source
    cdef const Axis* down = tiling.axes + axis
    cdef bint is_extreme = operation < WEIGH and operation != SUM
    if (source.slot < 0 or not builder.has_rows(source, source.type) or down.stride > 1 or down.dilation > 1
            or down.taps < 3 or has_border(tiling, CONSTANT) and has_border(tiling, IGNORE)):
        return False
    for index in range(tiling.ndim):
        if tiling.cuts[index].spacing > 1 or tiling.cuts[index].segments > 1 or (
                overrun(tiling.axes + index) > tiling.axes[index].after):
            return False
    if not miniature and tiling.cuts[tiling.lane_axis].extent * tiling.channels * size_of(element) < DESCENT_ROW_BYTES:
        return False
    return source.type == element or (not is_extreme and widens_in_lines(source.type, element)
                                      and holds(source.type, outside_value(tiling, staging).real))


cdef View add_descent(Builder builder, Draft staging, int axis, int element, Operands line) except *:
    cdef Tiling tiling = builder.tiling
    cdef View source = staging.step.source
    cdef Action* margins = <Action*>builder.arena.take(sizeof(Action) + 16)
    cdef char* values = <char*>(margins + 1)
    cdef Size* rows = <Size*>memset(builder.arena.take(8 * (line.count + LINE_ROWS)), 0, 8 * (line.count + LINE_ROWS))
    cdef Plane one = Plane(1, 1, 0, 0, 0, 0)
    cdef Span* spans = builder.spans_like(staging.step.target.spans)
    spans[axis].reach = LINE_ROWS  # it writes rows in fours
    cdef View target = builder.block(spans, element)
    (<Span*>target.spans)[axis].reach = 1
    cdef Step* step = &builder.draft(builder.loops.line_down[line_type(element, line)], &source, 1, target).step
    line.source_type, line.taps = OWN_TYPE if source.type == element else narrow_type(source.type), rows
    margins[0] = copying(builder.loops, element, False, element, False)
    margins.operands.values = values
    put_number(values + 8, source.type, outside_value(tiling, &staging))
    step.action.loop(values + 8, values, &one, &line)
    step.kind, step.row_axis, step.fill, step.action.operands = DESCEND, axis, margins, line
    step.action.gather, step.action.source_size = builder.loops.move[source.type], size_of(source.type)
    cdef Py_ssize_t fill_bytes = fill_row_bytes(tiling.cuts, tiling.lane_axis, tiling.channels)
    cdef Py_ssize_t table_bytes = 8 * (tiling.cuts[axis].extent + LINE_ROWS)
    builder.workspace_bytes = max(builder.workspace_bytes, round_up(fill_bytes + table_bytes, 64))
    builder.readable.spans = NULL
    return target


cdef void drop_unread_stagings(Builder builder) noexcept:
    cdef bint is_needed
    for index in range(<int>builder.drafts.size() - 1, -1, -1):
        step = &builder.drafts[index].step
        is_needed = step.kind != STAGE or step.target.slot != SCRATCH
        for later in range(index + 1, 0 if is_needed else <int>builder.drafts.size()):
            for view in builder.drafts[later].reads[:builder.drafts[later].read_count]:
                is_needed |= view.slot == SCRATCH and view.block == step.target.block
        if not is_needed:
            builder.drafts.erase(builder.drafts.begin() + index)
