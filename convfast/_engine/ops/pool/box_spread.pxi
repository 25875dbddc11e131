# The variance over a box of two dimensions, which has a loop of its own that is several times as fast.

cdef Size LONGEST_SLIDING_SPREAD = contract.LONGEST_SLIDING_SPREAD
cdef double BOX_SPREAD_CYCLES = costs.BOX_SPREAD_CYCLES


cdef void spread_tile(const Step* step, const Tile* tile, const char* source, char* target,
                      char* scratch) noexcept nogil:
    cdef Action action = step.action
    cdef Extent[MAX_AXES] box
    cdef BoxSide[2] sides
    cdef int axis
    for axis in range(tile.ndim):
        box[axis] = Extent(tile.count[axis], step.source.spans[axis].stride, step.target.spans[axis].stride)
    for side in range(2):
        axis = tile.lane_axis - 1 + side
        first, end = counted_elements(tile, axis)
        sides[side] = BoxSide(tile.axes[axis].taps, first, end)
    action.loop, action.operands.values, action.operands.taps = <Loop>action.operands.values, sides, <Size*>scratch
    action.operands.lag = channels_of(tile)
    apply_box(&action, source, target, box, tile.ndim, tile.lane_axis - 1)


@cython.final
@cython.no_gc
cdef class BoxSpreadRecipe(Recipe):
    """Stages the input, and runs `box_spread` on each plane."""

    cdef Reduction reduction
    cdef Operand source, destination

    cdef int emit(self, Builder builder) except -1:
        cdef const Cut* cuts = builder.tiling.cuts + builder.lane_axis - 1
        cdef Size lanes = builder.tiling.lanes, rows = round_up(cuts[0].tile, lanes)
        cdef Size length = cuts[1].extent * builder.tiling.channels + lanes
        cdef Number nan = real_number(NAN)
        cdef View cells = builder.read_parts(self.source, self.reduction.fill, nan, nan, F8).real
        cdef Span* spans = builder.spans_like(NULL)
        for axis in range(builder.ndim):
            spans[axis] = Span(1, 1, 0)
        cdef View result = builder.block(spans, F8)
        cdef Draft* draft = builder.draft(<Loop>spread_tile, &cells, 1, result)
        cdef Operands* operands = &draft.step.action.operands
        draft.step.kind, draft.is_movable, draft.narrow_types = WHOLE_TILE, True, 1 << AS_FLOAT32
        operands.operation, operands.divisor = self.reduction.operation, self.reduction.ddof
        operands.values = <void*>builder.loops.box_spread
        builder.workspace_bytes = round_up(8 * (2 * rows * length + 3 * lanes * max(rows, length)), 64)
        return builder.write_parts(Parts(1, result, result), self.destination)


cdef bint add_box_spread(Schedule schedule, Reduction reduction, const Axis* window, Operand source,
                         Operand destination) except -1:
    """False if the loop does not suit the reduction, or the box is not along the rows and the columns."""
    if reduction.operation < MOMENTS or reduction.cells != NULL or reduction.omit or reduction.min_count > 1:
        return False
    cdef Demand demand = Demand(8, 3, BOX_SPREAD_CYCLES, 0.5, 0.5, -1, 0, True, False)
    cdef Tiling tiling = tiling_for(schedule, window, &source, &destination, demand)
    cdef int row_axis = tiling.lane_axis - 1
    cdef double longest = LONGEST_SLIDING_SPREAD * (1 if destination.type == F8 else 1000)
    if row_axis < 0 or 2 * tiling.axes[row_axis].outputs < tiling.lanes:
        return False
    if window_taps(window, schedule.ndim) > contract.FEW_TAPS:
        longest *= sqrt(contract.MANY_TAPS_ALLOWANCE)
    for index in range(tiling.ndim):
        axis = tiling.axes[index]
        if axis.stride > 1 or axis.dilation > 1 or axis.taps > longest or (index < row_axis and not is_batch(&axis)):
            return False
    cdef BoxSpreadRecipe recipe = BoxSpreadRecipe.__new__(BoxSpreadRecipe)
    recipe.reduction, recipe.source, recipe.destination = reduction, source, destination
    schedule.stages.append(build_program(recipe, tiling, F8, False))
    return True
