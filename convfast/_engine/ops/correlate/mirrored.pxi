# The pass of a kernel whose left half mirrors its right.

cdef Size MIRRORED_SIDE = costs.MIRRORED_SIDE
cdef double MIRRORED_CYCLES = costs.MIRRORED_CYCLES


cdef int mirrored_side(const Factor* factor, int axis, const Axis* window, const Arithmetic* arithmetic) noexcept:
    """Of a plane of real weights that `weigh_mirrored` could take, the side along an axis of the array; or else -1."""
    if (factor.ndim != 2 or factor.item_ndim or factor.imaginary != NULL or not is_float(arithmetic.work)
            or not factor.traits.highest < INFINITY or arithmetic.in_order
            or (arithmetic.skip_zeros and factor.traits.has_zeros)):
        return -1
    cdef int index = factor.sides[1].axis == axis
    cdef Side across = factor.sides[index], down = factor.sides[1 - index]
    cdef double units = (down.length * divide_up(across.length, 2) + 3) * (1 + arithmetic.omit) + 3  # in one sum
    if (across.axis != axis or across.length < 3 or down.length < MIRRORED_SIDE
            or window[down.axis].stride * window[down.axis].dilation * window[axis].stride > 1
            or units * unit_round_off(size_of(arithmetic.work)) > tolerance(arithmetic.work, factor.taps)):
        return -1
    for row in range(down.length):
        weights = factor.real + factor.first + row * down.step
        for column in range(across.length // 2):
            if weights[column * across.step] != weights[(across.length - 1 - column) * across.step]:
                return -1
    return index


cdef bint runs_mirrored(Builder builder, const Filter* job, const Factor* factor) noexcept:
    cdef Tiling tiling = builder.tiling
    cdef int side = mirrored_side(factor, tiling.cuts[tiling.lane_axis].array_axis, job.window, &job.arithmetic)
    cdef int row_axis = -1 if side < 0 else tiling.loop_axis(factor.sides[1 - side].axis)
    return row_axis >= 0 and tiling.cuts[row_axis].tile >= 8 and tiling.cuts[tiling.lane_axis].segments == 1


cdef View mirrored_sum(Builder builder, const Factor* factor, View view, bint ties_up) except *:
    cdef int lane = builder.lane_axis, side = builder.tiling.loop_axis(factor.sides[1].axis) == lane
    cdef Side across = factor.sides[side], down = factor.sides[1 - side]
    cdef Size size = size_of(builder.type), columns = divide_up(across.length, 2)
    cdef char* weights = <char*>builder.arena.take(columns * down.length * size)
    cdef Operands plane = line_of(WEIGH, down.length, weights)
    for column in range(columns):
        scale = factor.scale / (1 + (2 * column + 1 == across.length))  # the middle is its own mirror image
        for row in range(down.length):
            put_number(weights + (column * down.length + row) * size, builder.type,
                       real_number(factor.real[factor.first + row * down.step + column * across.step] * scale))
    plane.width, plane.ties_up = across.length, ties_up
    plane.lag = view.spans[lane].stride // size * builder.tiling.cuts[lane].dilation
    view = finished_by(builder, view, builder.arranged(factor))
    cdef Draft* draft = builder.draft(builder.loops.weigh_mirrored[builder.type], &view, 1,
                                      builder.block(view.spans, builder.type))
    draft.step.action.operands, draft.step.row_axis = plane, builder.tiling.loop_axis(down.axis)
    draft.is_movable, draft.narrow_types = True, narrow_results(builder, factor)
    builder.readable.spans = NULL  # it reads past the last row
    return draft.step.target
