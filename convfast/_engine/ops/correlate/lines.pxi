# Passes of weighted sums whose taps are one short line, which have loops of their own.

cdef Size LINE_TAPS = costs.LINE_TAPS


cdef int line_axis(Builder builder, const Factor* factor, const Arithmetic* arithmetic) noexcept:
    """The loop axis of a factor that is a line of plain, real weights for one accumulator; or else -1."""
    cdef double taps = window_taps(builder.tiling.axes, builder.ndim)
    if (factor.ndim > 1 or factor.item_ndim or factor.imaginary != NULL or factor.integers != NULL or builder.type == I8
            or arithmetic.in_order or (arithmetic.skip_zeros and factor.traits.has_zeros)
            or factor.taps > terms_per_sum(builder.type, taps, arithmetic.omit)
            or (is_float(builder.type) and is_odd(factor))):
        return -1
    return builder.tiling.loop_axis(factor.sides.axis)


cdef Operands weighted_line(Builder builder, const Factor* factor) except *:
    cdef Size size = size_of(builder.type)
    cdef char* weights = <char*>builder.arena.take(factor.taps * size)
    cdef Operands line = line_of(WEIGH, factor.taps, weights)
    for tap in range(factor.taps):
        put_number(weights + tap * size, builder.type,
                   real_number(factor.real[factor.first + tap * factor.sides.step] * factor.scale))
    return line


cdef bint runs_along(Builder builder, const Factor* factor, View view) noexcept:
    cdef const Cut* cut = builder.tiling.cuts + builder.lane_axis
    cdef Size step = view.spans[builder.lane_axis].stride * cut.dilation
    cdef bint folds = is_float(builder.type) and step > 0 and builder.loops.vector_bytes % step == 0
    return (cut.stride == 1 and builder.can_run_along(view, factor.taps, step)
            and not (folds and factor.taps >= LINE_TAPS) and not uses_dot(builder, factor.taps))


cdef View sum_along(Builder builder, const Factor* factor, View view, bint ties_up) except *:
    cdef int lane = builder.lane_axis
    cdef Operands line = weighted_line(builder, factor)
    line.ties_up, view = ties_up, builder.sampled(view, lane)
    view = builder.run_along(view, builder.block(view.spans, builder.type),
                             view.spans[lane].stride * builder.tiling.cuts[lane].dilation, line)
    builder.drafts.back().narrow_types = narrow_results(builder, factor)
    return view
