# What a pool computes from a tile, and what that costs.

cdef double MOST_CELLS_IN_SINGLE = contract.MOST_CELLS_IN_SINGLE, DESCENT_SHARE = costs.DESCENT_SHARE
cdef Size TERMS_PER_SUM = contract.TERMS_PER_SUM
cdef double SCAN_CYCLES = costs.SCAN_CYCLES, SCAN_HALO_SHARE = costs.SCAN_HALO_SHARE

cdef (int, int) narrow_types(const Reduction* reduction, const Axis* window, int ndim, const Operand* source) noexcept:
    """What to read the input as, and to hold partial sums in. Small integers skip a pass, or fill more lanes."""
    cdef double taps = window_taps(window, ndim), fill = reduction.fill.real
    cdef bint overlaps = False
    if (reduction.operation != SUM or reduction.cells != NULL or reduction.omit or reduction.work != F4
            or not is_plain(source) or source.swapped or source.is_bool or source.type not in (U1, U2)
            or not (0 <= fill < 256 and fill == floor(fill)) or reduction.min_count > 1):
        return reduction.work, reduction.work
    for axis in window[:ndim]:
        overlaps |= axis.stride < axis.taps
    if taps <= 16 and not overlaps:
        return source.type, U2 if source.type == U1 and reduction.gives_bytes else F4
    return (U2, U2) if source.type == U1 and taps <= 257 else (F4, F4)


cdef Number extreme_value(int element, bint is_highest) noexcept:
    """Of a type."""
    if is_float(element):
        return real_number(INFINITY if is_highest else -INFINITY)
    cdef uint64_t highest = <uint64_t>-1 >> (64 - 8 * size_of(element) + is_signed(element))
    return Number(0, 0, highest if is_highest else ~highest if is_signed(element) else 0)


cdef inline bint counts_repeats(const Reduction* reduction) noexcept:
    """Whether it matters how often a border repeats a cell."""
    return counts_cells(reduction.operation) or reduction.min_count > 1


cdef bint meets_dropped_cells(Builder builder) noexcept:
    """Steps that read in place serve only windows that lie inside the data."""
    for axis in builder.tiling.axes[:0 if builder.in_place else builder.ndim]:
        if drops_cells(&axis):
            return True
    return False


cdef View over_window(const Reduction* reduction, Reducer reducer, const MeanDivisor* divisor) except *:
    cdef Builder builder = reducer.builder
    cdef uint64_t axes = 0
    reducer.slides = reduction.slides and reducer.operation != MOMENTS
    if reduction.cells != NULL:
        return reducer.footprint(reduction.cells, divisor)
    for axis in range(builder.ndim):
        axes |= <uint64_t>(not is_batch(builder.tiling.axes + axis)) << axis
    return reducer.box(axes, divisor)


cdef View by_count(Builder builder, int operation, View values, View counts, double min_count, double scale) except *:
    """A RATIO or ENOUGH, where the counts are multiplied by `scale`."""
    values = builder.pointwise(operation, [values, counts], 2)
    builder.drafts.back().step.action.operands.too_few = (min_count - 1) * scale
    return values


cdef View where_enough(Builder builder, const Reduction* reduction, Operand source, View result) except *:
    """The result, but NaN where its window has too few valid cells. Only the source's real part is counted."""
    cdef Number nan = real_number(NAN)
    if reduction.min_count <= 1 or not (reduction.omit or meets_dropped_cells(builder)):
        return result
    cdef View cells = builder.read_parts(source, reduction.fill, nan, nan, builder.type).real
    cdef Reducer counter = reducer_of(builder, SUM, builder.pointwise(PRESENT, &cells, 1), 1, builder.type)
    return by_count(builder, ENOUGH, result, over_window(reduction, counter, NULL), reduction.min_count, 1)


@cython.final
@cython.no_gc
cdef class PoolRecipe(Recipe):
    """A maximum, minimum, sum, mean or spread, from the source to the destination."""

    cdef Reduction reduction
    cdef Operand source, destination
    cdef bint is_one_scan

    cdef int emit(self, Builder builder) except -1:
        if self.reduction.operation >= MOMENTS:
            return self.spread(builder)
        if self.is_one_scan and (self.reduction.omit or not meets_dropped_cells(builder)):
            return self.rolling(builder)
        if self.reduction.operation == SUM:
            return self.mean(builder) if self.reduction.averages else self.total(builder)
        return self.extreme(builder)

    cdef int write_where_enough(self, Builder builder, Parts parts) except -1:
        for index in range(parts.count):
            part_at(&parts, index)[0] = where_enough(builder, &self.reduction, self.source, part_at(&parts, index)[0])
        return builder.write_parts(parts, self.destination)

    cdef int extreme(self, Builder builder) except -1:
        cdef const Reduction* reduction = &self.reduction
        cdef int operation = reduction.operation, work = builder.type, result = self.destination.type
        cdef Number neutral = extreme_value(work, operation == MIN), hidden = real_number(NAN)
        cdef Taps taps
        if not is_float(work):
            hidden = neutral = real_number(operation == MIN) if self.source.is_bool else neutral
        elif reduction.omit:
            operation, neutral = NANMAX if operation == MAX else NANMIN, hidden
        cdef Parts parts = builder.read_parts(self.source, reduction.fill, neutral, hidden, work)
        parts.real = over_window(reduction, reducer_of(builder, operation, parts.real, 1, work), NULL)
        if not is_float(work) and not is_float(result) and is_signed(work) != is_signed(result):  # both of 64 bits
            taps.push_back(builder.copy(parts.real, work))
            taps.push_back(builder.copy(builder.constant(extreme_value(result, result == I8)), work))
            parts.real = reducer_of(builder, MIN if result == I8 else MAX, taps[0], 1, work).combine(taps)
        return self.write_where_enough(builder, parts)

    cdef int mean(self, Builder builder) except -1:
        cdef const Reduction* reduction = &self.reduction
        cdef const Axis* axes = builder.tiling.axes
        cdef double count = cell_count(reduction, builder.tiling)
        cdef double fill = reduction.fill.real
        cdef bint is_integer = not is_float(self.source.type) and fabs(fill) < 2**16 and fill == floor(fill)
        cdef double scale = 1 if is_integer else 1 / power_above(count - 1)  # so that no sum can overflow
        cdef bint is_counted = False
        for axis in range(builder.ndim):
            is_counted |= drops_cells(axes + axis)
        read_as, partial = narrow_types(reduction, axes, builder.ndim, &self.source)
        cdef Parts parts = builder.read_parts(self.source, reduction.fill, real_number(NAN if reduction.omit else 0),
                                              real_number(NAN), read_as)
        # A divisor's counts are worked out one by one, which is slow over a long margin.
        if reduction.omit or (is_counted and (reduction.cells != NULL or self.is_one_scan)):
            if reduction.omit:
                present = builder.drop_missing(&parts)
            else:
                present = builder.staged(builder.constant(real_number(1)), real_number(1), real_number(0), partial)
                builder.reads_integers = False
            counts = over_window(reduction, reducer_of(builder, SUM, present, scale, partial), NULL)
            for index in range(parts.count):
                part = part_at(&parts, index)
                part[0] = over_window(reduction, reducer_of(builder, SUM, part[0], scale, partial), NULL)
                part[0] = by_count(builder, RATIO, part[0], counts, reduction.min_count, scale)
            return builder.write_parts(parts, self.destination)

        cdef MeanDivisor divisor = MeanDivisor(scale if is_counted else scale * count, is_counted, False,
                                               byte_division(0, False))
        # A reciprocal is exact for a power of two; and an odd count of small integers is never near a tie.
        divisor.by_reciprocal = not is_counted and (power_above(count - 1) == count or (
            is_integer and count < 32 and <int>count % 2 == 1 and not is_float(self.destination.type)
            and size_of(self.destination.type) <= 2 and size_of(self.source.type) <= 2))
        if partial == U2 and self.destination.type == U1 and not is_counted:
            divisor.to_bytes = byte_division(<Size>count, False)
        for index in range(parts.count):
            part = part_at(&parts, index)
            part[0] = over_window(reduction, reducer_of(builder, SUM, part[0], scale, partial), &divisor)
        return self.write_where_enough(builder, parts)

    cdef int rolling(self, Builder builder) except -1:
        """A sum or a mean in one step, which under `omit` counts the cells as it goes."""
        cdef const Reduction* reduction = &self.reduction
        cdef Size taps = builder.tiling.axes[builder.lane_axis].taps
        cdef Number nan = real_number(NAN)
        cdef View view = builder.read_parts(self.source, reduction.fill, nan, nan, builder.type).real
        cdef double scale = 1 / power_above(taps - 1) if reduction.averages else 1
        view = scan(reducer_of(builder, NANSUM if reduction.omit else SUM, view, scale, builder.type), view, taps)
        cdef Operands* operands = &builder.drafts.back().step.action.operands
        operands.divisor, operands.too_few = reduction.averages * taps * scale, reduction.min_count - 1
        return builder.write_parts(Parts(1, view, view), self.destination)

    cdef int total(self, Builder builder) except -1:
        cdef const Reduction* reduction = &self.reduction
        cdef MeanDivisor one = MeanDivisor(1, False, True, byte_division(0, False))  # the last step widens the sums
        read_as, partial = narrow_types(reduction, builder.tiling.axes, builder.ndim, &self.source)
        cdef Parts parts = builder.read_parts(self.source, reduction.fill, real_number(NAN if reduction.omit else 0),
                                              real_number(NAN), read_as)
        if reduction.omit:
            counts = over_window(reduction, reducer_of(builder, SUM, builder.drop_missing(&parts), 1, partial), NULL)
        for index in range(parts.count):
            part = part_at(&parts, index)
            part[0] = over_window(reduction, reducer_of(builder, SUM, part[0], 1, partial), &one)
            if reduction.omit:
                part[0] = by_count(builder, ENOUGH, part[0], counts, reduction.min_count, 1)
        if reduction.omit:
            return builder.write_parts(parts, self.destination)
        return self.write_where_enough(builder, parts)

    cdef int spread(self, Builder builder) except -1:
        """A variance or a standard deviation."""
        cdef const Reduction* reduction = &self.reduction
        cdef Number nan = real_number(NAN), one = real_number(1)
        cdef Taps taps = only(builder.read_parts(self.source, reduction.fill, nan, nan, F8).real)
        for axis in builder.tiling.axes[:builder.ndim]:
            if drops_cells(&axis) and not reduction.omit and taps.size() == 1:
                taps.push_back(builder.staged(builder.constant(one), one, real_number(0), F8))
        cdef Reducer reducer = reducer_of(builder, MOMENTS, taps[0], 1, F8)
        reducer.source = partial_block(reducer, taps[0].spans)
        cdef Draft* draft = builder.draft_on_taps(builder.loops.cell_moments, taps.data(), taps.size(), reducer.source)
        draft.step.action.operands.operation = NANMAX if reduction.omit else MAX
        draft.step.action.operands.lag = reducer.plane_bytes
        if cell_count(reduction, builder.tiling) == 1:  # there must be a last merge
            taps.assign(1, reducer.source)
            reducer.source = reducer.combine(taps)
        cdef View result = over_window(reduction, reducer, NULL)
        draft = &builder.drafts.back()
        draft.step.action.operands.operation, draft.step.action.operands.divisor = reduction.operation, reduction.ddof
        draft.narrow_types = 1 << AS_FLOAT32
        return self.write_where_enough(builder, Parts(1, result, result))


cdef inline double cell_count(const Reduction* reduction, Tiling tiling) noexcept:
    return window_taps(tiling.axes, tiling.ndim) if reduction.cells == NULL else reduction.cells.traits.total


cdef bint is_one_scan(const Reduction* reduction, Tiling tiling, const Operand* source) noexcept:
    """Whether it is a real sum over neighbours along the rows, and nothing else."""
    cdef const Axis* along = tiling.axes + tiling.lane_axis
    for index in range(tiling.ndim):
        if index != tiling.lane_axis and not is_batch(tiling.axes + index):
            return False
    return (reduction.operation == SUM and reduction.slides and reduction.cells == NULL and source.parts == 1
            and along.stride == along.dilation == tiling.channels == 1 and along.outputs >= along.taps // 2
            and can_scan(reduction.work, along.taps, tiling.lanes))


cdef Demand pool_demand(const Reduction* reduction, const Axis* window, int ndim, const Operand* source) noexcept:
    cdef bint is_mean = reduction.operation == SUM, is_long = False
    cdef int copies = source.parts + ((is_mean and reduction.omit) or reduction.min_count > 1)
    cdef double cycles = 5 + 4 * is_mean, inputs = 1, longest = 0
    for axis in window[:ndim]:
        cycles += min(axis.taps, 8) + 1 if axis.taps > 1 else 0
        inputs, longest = inputs * min(axis.stride, axis.taps), max(axis.taps, longest)
    if reduction.cells != NULL:
        cycles += 3 * longest
    is_long = longest > DIRECT_TAPS
    cdef bint descends = (reduction.cells == NULL and copies == 1 and inputs == 1 and is_plain(source)
                          and fits_a_line(reduction.operation, <Size>longest, reduction.slides, TERMS_PER_SUM))
    if reduction.operation >= MOMENTS:
        copies += 3
    return Demand(size_of(narrow_types(reduction, window, ndim, source)[1]),
                  copies * (2 + is_long + 2 * (reduction.cells != NULL)),
                  cycles * copies * (pow(inputs, 0.7) if inputs > 1 else 1), 1, DESCENT_SHARE if descends else 1,
                  -1, 0, True, descends)


cdef int add_reduction(Schedule schedule, Reduction reduction, const Axis* given, Operand source, Operand destination,
                       int untiled_axis) except -1:
    """One stage, or one for each axis whose window is too long to fuse."""
    cdef Axis* window = schedule.new_window(given)
    cdef Axis* axis
    cdef Split halves
    cdef Operand inputs, outputs
    reduction.gives_bytes = destination.type == U1
    if reduction.min_count > 2**24:  # float32 cannot count so far
        reduction.work = F8
    if (counts_cells(reduction.operation) and reduction.work == F4 and reduction.cells != NULL
            and reduction.cells.traits.total > MOST_CELLS_IN_SINGLE):
        reduction.work = F8
    for index in range(schedule.ndim if reduction.cells == NULL else 0):
        # In a window longer than the array, overhang never matters, and a repeated cell only to a mean that counts it.
        axis = window + index
        drop_overhang(axis)
        if not counts_repeats(&reduction) or axis.border == IGNORE:
            distinct_taps(axis)
    if add_box_spread(schedule, reduction, window, source, destination):
        return 0
    cdef Demand demand = pool_demand(&reduction, window, schedule.ndim, &source)
    demand.untiled_axis = untiled_axis
    cdef Tiling tiling = tiling_for(schedule, window, &source, &destination, demand)

    cdef int longest = tiling.longest_outer_axis() if tiling.is_mostly_halo and reduction.cells == NULL else -1
    cdef bint is_separable = source.mask_slot == NO_MASK and not (reduction.operation == SUM and reduction.omit)
    is_separable &= reduction.operation < MOMENTS and reduction.min_count <= 1
    if longest >= 0 and is_separable and tiling.split(window, longest, destination, reduction.work, source.parts, False,
                                                      &halves, True):
        for number in range(halves.pieces):
            inputs, outputs = source, destination
            piece = tiling.piece(halves, number, &inputs, &outputs)
            add_reduction(schedule, reduction, piece.inner, inputs, piece.middle, -1)
            add_reduction(schedule, reduction, piece.outer, piece.middle, outputs, piece.untiled_axis)
        return 0
    cdef PoolRecipe recipe = PoolRecipe.__new__(PoolRecipe)
    recipe.reduction, recipe.source, recipe.destination = reduction, source, destination
    if is_one_scan(&reduction, tiling, &source) and narrow_types(&reduction, window, schedule.ndim, &source)[1] != U2:
        demand.blocks, demand.cycles = 2, SCAN_CYCLES
        demand.halo_share = demand.first_halo_share = SCAN_HALO_SHARE
        recipe.is_one_scan, tiling = True, tiling_for(schedule, window, &source, &destination, demand)
    schedule.stages.append(build_program(recipe, tiling, reduction.work, is_plain(&source)))
    return 0


cdef int add_mask_stage(Schedule schedule, const Axis* window, const Factor* cells, bint omit, Operand source,
                        Operand destination) except -1:
    """Integers have no NaN to carry a mask, so it is pooled apart: masked if any cell is, or if all are."""
    cdef Reduction reduction = Reduction(MIN if omit else MAX, U1, cells, real_number(0), False, True, False, 0, 1,
                                         False)
    return add_reduction(schedule, reduction, window, mask_of(source), mask_of(destination), -1)


cdef int add_masked_reduction(Schedule schedule, Reduction reduction, const Axis* window, Operand source,
                              Operand destination) except -1:
    """As `add_reduction`, for operands that may have masks."""
    if not is_float(reduction.work) and source.mask_slot != NO_MASK:
        add_mask_stage(schedule, window, reduction.cells, reduction.omit, source, destination)
        destination.mask_slot = NO_MASK
    return add_reduction(schedule, reduction, window, source, destination, -1)
