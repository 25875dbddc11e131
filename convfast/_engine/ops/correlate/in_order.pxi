# One pass of weighted sums that adds its products in the order of `scipy.ndimage`, and so gives its bits.

cdef double SHARED_TAP_VECTORS = costs.SHARED_TAP_VECTORS


cdef bint is_mirrored(const Factor* line, double sign) noexcept:
    """Whether each weight is its opposite number's times `sign`.

    SciPy asks only that they differ by at most DBL_EPSILON, which is true of any weights that are small enough.
    """
    cdef double left, right
    for tap in range(line.taps // 2):
        left, right = line.real[tap], sign * line.real[line.taps - 1 - tap]
        if not fabs(left - right) <= DBL_EPSILON * min(1e3 * line.traits.magnitude, 1):
            return False
    return line.taps % 2 == 1


cdef const SharedTap* shared_taps(Builder builder, const Size* offsets, const double* weights, Size count,
                                  Size pitch) except? NULL:
    """Each row of outputs meets its taps in the order of their addresses. NULL if that is not theirs."""
    cdef Size[LINE_ROWS] done = [0, 0, 0, 0]
    cdef vector[SharedTap] taps
    cdef SharedTap tap
    for index in range(1, count):
        if offsets[index] <= offsets[index - 1]:
            return NULL
    taps.reserve(2 * count)
    while taps.empty() or tap.rows:
        tap.offset, tap.rows = PY_SSIZE_T_MAX, 0
        for row in range(LINE_ROWS):
            if done[row] < count:
                tap.offset = min(offsets[done[row]] + row * pitch, tap.offset)
        for row in range(LINE_ROWS):
            if done[row] < count and offsets[done[row]] + row * pitch == tap.offset:
                tap.rows, tap.weights[row], done[row] = tap.rows | 1 << row, weights[done[row]], done[row] + 1
        taps.push_back(tap)
    if <Size>taps.size() > 1.5 * count:  # too few loads are shared
        return NULL
    return <SharedTap*>builder.arena.copy(taps.data(), taps.size() * sizeof(SharedTap))


cdef View sum_in_order(Builder builder, const Factor* factor, View view, bint skip_zeros, bint to_single,
                       const Truncation* truncation, bint is_last) except *:
    """A line starts from its centre if it is mirrored, or else from its last tap. With `skip_zeros`, the order is
    simply that of the weights, and NaNs are skipped too.
    """
    cdef Side[MAX_AXES] cells
    cdef Size[MAX_AXES] position
    cdef Size* offsets = <Size*>builder.arena.take(factor.taps * sizeof(Size))
    cdef double* weights = <double*>builder.arena.take(8 * factor.taps)
    cdef Size index = factor.first, offset = 0, count = 0, step, half = factor.taps // 2
    cdef int operation = SINGLY, axis
    for side in range(factor.ndim):
        axis, position[side] = builder.tiling.loop_axis(factor.sides[side].axis), 0
        step = 0 if axis < 0 else view.spans[axis].stride * builder.tiling.cuts[axis].dilation
        cells[side] = Side(axis, factor.sides[side].length, step)
    if skip_zeros:
        for _ in range(factor.taps):
            if fabs(factor.real[index]) > 0:
                offsets[count], weights[count], count = offset, factor.real[index], count + 1
            advance_both(factor.sides, cells, factor.ndim, position, &index, &offset)
        if count == 0:
            return builder.copy(finished_by(builder, builder.constant(real_number(0)), builder.arranged(factor)), F8)
    else:
        step = cells[0].step
        operation = PAIRS_ADDED if is_mirrored(factor, 1) else PAIRS_SUBTRACTED if is_mirrored(factor, -1) else SINGLY
        count = factor.taps if operation == SINGLY else half + 1
        for term in range(count):
            tap = term - 1 if term else factor.taps - 1 if operation == SINGLY else half
            weights[term] = factor.real[factor.first + tap * factor.sides.step]
            if operation == SINGLY or term == 0:
                offsets[term] = tap * step
            else:
                offsets[2 * term - 1], offsets[2 * term] = tap * step, (factor.taps - 1 - tap) * step
        if operation != SINGLY and truncation == NULL and not is_last and builder.can_descend(view, cells[0].axis, F8,
                                                                                              operation):
            line = line_of(operation, factor.taps, weights)
            line.to_single = to_single
            return builder.descended(view, cells[0].axis, F8, line)

    view = finished_by(builder, view, builder.arranged(factor))
    cdef View target = builder.block(view.spans, F8)
    cdef Draft* draft = builder.draft(builder.loops.weigh_in_order, &view, 1, target)
    cdef Operands* operands = &draft.step.action.operands
    operands.operation, operands.count, operands.taps, operands.values = operation, count, offsets, weights
    operands.scale, operands.to_single = 0.0 if skip_zeros else -0.0, to_single  # adding -0 changes nothing at all
    step = view.spans[builder.lane_axis].stride * builder.tiling.cuts[builder.lane_axis].dilation
    is_along = 0 < 2 * step <= builder.loops.vector_bytes and (operation == SINGLY or cells[0].step == step)
    operands.lag = step // 8 * is_along
    axis = rows_axis(builder, builder.arranged(factor))
    if axis >= 0 and builder.tiling.cuts[axis].tile >= LINE_ROWS:
        draft.step.row_axis = axis
        vectors = window_outputs(builder.tiling.axes, builder.ndim) / builder.tiling.lanes
        if operation == SINGLY and count < 10**5 and (miniature or vectors >= SHARED_TAP_VECTORS):
            operands.weights = shared_taps(builder, offsets, weights, count, view.spans[axis].stride)
    operands.truncation, draft.is_movable, draft.narrow_types = truncation, True, 1 << AS_FLOAT32
    if truncation != NULL and builder.reads_integers and factor.traits.magnitude < 1e9:
        draft.narrow_types = SMALL_INTEGERS
    return target


cdef inline void advance_both(const Side* sides, const Side* others, int ndim, Size* position, Size* index,
                              Size* other_index) noexcept:
    advance(sides, ndim, position, index)
    other_index[0] = 0
    for side in range(ndim):
        other_index[0] += position[side] * others[side].step
