# Maximum, minimum or sum over a box or a footprint, as steps whose number barely grows with the window.

cdef Size DIRECT_TAPS = costs.DIRECT_TAPS, GROUPED_TAPS = costs.GROUPED_TAPS, ALONG_TAPS = costs.ALONG_TAPS
cdef Size SCANNED_VECTORS = costs.SCANNED_VECTORS, LONGEST_SCAN = contract.LONGEST_SCAN
cdef Size SHARED_RUNS = costs.SHARED_RUNS, ORDERED_TAPS = costs.ORDERED_TAPS
cdef double STEP_CYCLES = costs.STEP_CYCLES

# Cells of a footprint that follow each other along one axis.
cdef struct CellRun:
    Size length
    Size* corner  # the first one's position


cdef inline bint counts_cells(int operation) noexcept:
    """Whether it matters how often a cell is read."""
    return operation == SUM or operation >= MOMENTS


cdef inline Taps only(View view) except *:
    cdef Taps taps
    taps.reserve(8)
    taps.push_back(view)
    return taps


cdef Division byte_division(Size count, bint ties_up) noexcept:
    """What rounds any sum of `count` bytes to their mean. Its `high` is 0 if nothing does."""
    cdef bint ties_to_even = count % 2 == 0 and not ties_up
    cdef Size unit, multiplier
    cdef int shift
    for shift in range(8 if 1 < count <= 256 else 0):
        unit = <Size>1 << (16 + shift)
        multiplier = divide_up(unit, count)
        if multiplier < 1 << 16 and (255 * count + count // 2) * (multiplier * count - unit) < unit:
            return Division(count // 2 - ties_to_even, multiplier, 1 << (16 - shift) if shift else 0, ties_to_even)
    return Division(0, 0, 0, False)


cdef Reducer reducer_of(Builder builder, int operation, View source, double scale, int element):
    """Partial results are of type `element`. A sum is multiplied by `scale` as the source is read."""
    cdef Reducer reducer = Reducer.__new__(Reducer)
    reducer.builder, reducer.operation, reducer.source = builder, operation, source
    reducer.scale, reducer.type, reducer.slides, reducer.plane_bytes = scale, element, True, 0
    reducer.most_terms = terms_per_sum(element, window_taps(builder.tiling.axes, builder.ndim), False)
    if not miniature:
        vectors = window_outputs(builder.tiling.axes, builder.ndim) / builder.tiling.lanes + 8
        reducer.free_taps = <Size>(STEP_CYCLES / vectors)
    return reducer


cdef inline double scale_of(Reducer reducer, View view) noexcept:
    return reducer.scale if view.slot == reducer.source.slot and view.block == reducer.source.block else 1


cdef Operands* set_operation(Reducer reducer, Draft* draft, int element) noexcept:
    """Finish the draft of a reduction in this type. A float32 sum may read small integers."""
    cdef Operands* operands = &draft.step.action.operands
    operands.operation, operands.scale = reducer.operation, scale_of(reducer, draft.step.source)
    if draft.step.source.type != element:
        operands.source_type = AS_UINT8 if draft.step.source.type == U1 else AS_UINT16
    draft.step.action.source_size = size_of(element)
    return operands


cdef inline bint fits_a_line(int operation, Size taps, bint slides, Size most_terms) noexcept:
    return operation < MOMENTS and (operation != SUM or taps <= (most_terms if slides else ORDERED_TAPS))


cdef Operands reducing_line(Reducer reducer, Size taps, double scale, bint may_share) except *:
    """A sum takes its terms in the same order for every output, unless it `may_share` them."""
    cdef Size size = size_of(reducer.type)
    cdef Operands line = line_of(reducer.operation, taps, NULL)
    line.scale = scale
    if reducer.operation == SUM and not may_share:
        line.operation, line.weights = WEIGH, reducer.builder.arena.take(taps * size)
        for tap in range(taps):
            put_number(<char*>line.weights + tap * size, reducer.type, real_number(scale))
    return line


cdef Draft* draft_reduction(Reducer reducer, Taps& taps, View target, int element, bint keeps_lanes) except NULL:
    """Of alike views, in this type. Where it `keeps_lanes`, neighbours along the rows are taken as a line."""
    cdef Builder builder = reducer.builder
    cdef Size step = taps[taps.size() > 1].offset - taps[0].offset
    cdef bint is_line = keeps_lanes and taps[0].type == element == reducer.type and reducer.operation < WEIGH
    for index in range(<Size>taps.size() if is_line else 0):
        is_line &= taps[index].block == taps[0].block and taps[index].offset == taps[0].offset + index * step
    if is_line and builder.can_run_along(taps[0], taps.size(), step):
        builder.run_along(taps[0], target, step,
                          reducing_line(reducer, taps.size(), scale_of(reducer, taps[0]), False))
        return &builder.drafts.back()
    cdef Loop loop = builder.loops.merge_moments if reducer.operation == MOMENTS else builder.loops.combine[element]
    set_operation(reducer, builder.draft_on_taps(loop, taps.data(), taps.size(), target), element)
    return &builder.drafts.back()


cdef View partial_block(Reducer reducer, const Span* spans) except *:
    """Moments take three planes, each the size of the first block, which is the largest."""
    cdef View view = reducer.builder.block(spans, reducer.type)
    cdef Block* block = &reducer.builder.blocks[view.block]
    if reducer.operation == MOMENTS:
        reducer.plane_bytes = reducer.plane_bytes or block.nbytes
        block.nbytes = 3 * reducer.plane_bytes
    return view


cdef int make_alike(Reducer reducer, Taps& taps) except -1:
    """Leave views for the same reduction that one step can take: not too many, and of one layout and scale."""
    cdef Taps group, combined
    cdef Size index, kept, count = taps.size()
    cdef View first
    while count:
        first, kept = taps[0], 0
        for index in range(count):  # those like the first move to the front, in order
            if (kept < reducer.most_terms and scale_of(reducer, taps[index]) == scale_of(reducer, first)
                    and reducer.builder.are_alike(taps[index], first)):
                if kept < index:
                    rotate(taps.begin() + kept, taps.begin() + index, taps.begin() + index + 1)
                kept += 1
        if kept == count and combined.empty():
            return 0
        group.assign(taps.begin(), taps.begin() + kept)
        combined.push_back(reducer.combine(group))
        taps.erase(taps.begin(), taps.begin() + kept)
        count -= kept
    taps.swap(combined)
    return make_alike(reducer, taps)


cdef View settled(Reducer reducer, Taps& taps) except *:
    """As one view of the partial results' type."""
    if taps.size() == 1 and scale_of(reducer, taps[0]) == 1 and reducer.builder.has_rows(taps[0], reducer.type):
        return taps[0]
    return reducer.combine(taps)


cdef View continued(Reducer reducer, Taps& taps) except *:
    """Where the first view is a running result. It is taken last, so that a sum rounds it only once more."""
    rotate(taps.begin(), taps.begin() + 1, taps.end())
    return reducer.combine(taps)


cdef bint can_halve(Reducer reducer) noexcept:
    """Whether `combine` can apply the rows' stride in registers."""
    cdef Tiling tiling = reducer.builder.tiling
    return reducer.operation != MOMENTS and tiling.channels == 1 and tiling.cuts[tiling.lane_axis].stride in (2, 4)


cdef View concluded(Reducer reducer, Taps& taps, bint is_strided, bint pairwise, const MeanDivisor* divisor) except *:
    """The last step, which also applies the rows' stride if it `is_strided`, and then divides."""
    cdef Builder builder = reducer.builder
    cdef Size stride = builder.tiling.cuts[builder.lane_axis].stride if is_strided else 1
    cdef View apart
    if stride > 1 and not can_halve(reducer):
        apart = builder.sampled(settled(reducer, taps), builder.lane_axis)
        if divisor == NULL:
            return apart
        taps.assign(1, builder.copy(apart, reducer.type))
        return concluded(reducer, taps, False, False, divisor)
    if stride == 1 and divisor == NULL:
        return settled(reducer, taps)
    make_alike(reducer, taps)
    taps[0].spans = builder.common_spans(taps.data(), taps.size())
    if is_strided:
        taps[0] = builder.sampled(taps[0], builder.lane_axis)
    cdef bint in_bytes = divisor != NULL and divisor.to_bytes.high
    cdef int element = reducer.type if in_bytes else builder.type
    cdef View target = builder.block(taps[0].spans, U1 if in_bytes else element)
    cdef Draft* draft = draft_reduction(reducer, taps, target, element, stride == 1)
    cdef Operands* operands = &draft.step.action.operands
    operands.halvings, operands.pairwise = stride // 2, pairwise
    if in_bytes:
        operands.division, operands.target_type = divisor.to_bytes, AS_UINT8
    elif divisor != NULL:
        operands.divisor, operands.by_reciprocal = divisor.divisor, divisor.by_reciprocal
        draft.step.kind = AVERAGE if divisor.is_counted else APPLY
    if reducer.operation == SUM and element == F4 and builder.reads_integers:
        draft.narrow_types = SMALL_INTEGERS
    return target


cdef View slide(Reducer reducer, View view, int axis, Size lag, Size count) except *:
    """Over `count` taps, `lag` elements apart, in constant time."""
    cdef Builder builder = reducer.builder
    cdef bint along = axis == builder.lane_axis
    if view.type != reducer.type:
        alone = only(view)
        view = reducer.combine(alone)
    cdef View target = builder.block(builder.shifted(view, axis, (count - 1) * lag).spans, reducer.type)
    cdef Loop loop = builder.loops.slide_along[reducer.type] if along else builder.loops.slide_down[reducer.type]
    cdef Draft* draft = builder.draft(loop, &view, 1, target)
    cdef Operands* operands = set_operation(reducer, draft, reducer.type)
    operands.count, operands.lag = count, lag * builder.tiling.channels if along else lag
    draft.step.row_axis = -1 if along else axis
    return target


cdef inline bint can_scan(int element, Size count, Size lanes) noexcept:
    return is_float(element) and lanes < count <= LONGEST_SCAN


cdef View scan(Reducer reducer, View view, Size count) except *:
    """A sum of `count` neighbours along the rows, in one step."""
    cdef Builder builder = reducer.builder
    cdef View target = builder.block(builder.shifted(view, builder.lane_axis, count - 1).spans, reducer.type)
    cdef Draft* draft = builder.draft(builder.loops.scan_along[reducer.type], &view, 1, target)
    draft.is_movable, set_operation(reducer, draft, reducer.type).count = True, count
    return target


cdef int add_run(Reducer reducer, Taps* taps, View view, int axis, Size lag, Size count, Size direct) except -1:
    """Add a few views that together reduce to `count` taps, `lag` elements apart. Up to `direct` are just those."""
    cdef Builder builder = reducer.builder
    cdef Size size = GROUPED_TAPS
    cdef Taps group
    cdef View grouped
    if count <= max(direct, reducer.free_taps):
        grouped = builder.shifted(view, axis, (count - 1) * lag)  # they will be reduced over what the last one covers
        for tap in range(count):
            grouped.offset = view.offset + tap * lag * view.spans[axis].stride
            taps.push_back(grouped)
        return 0
    if (reducer.operation == SUM and reducer.slides and view.type == reducer.type
            and axis == builder.lane_axis and lag == builder.tiling.channels == 1
            and can_scan(view.type, count, SCANNED_VECTORS * builder.tiling.lanes)):
        taps.push_back(scan(reducer, view, count))
        return 0
    if not reducer.slides or (axis == builder.lane_axis and lag * builder.tiling.channels < builder.tiling.lanes):
        # Taps within one vector cannot slide, so first group them until they are a vector apart.
        add_run(reducer, &group, view, axis, lag, size, size)
        grouped = reducer.combine(group)
    else:
        size = min(count, reducer.most_terms) if reducer.operation == SUM else count
        grouped = slide(reducer, view, axis, lag, size)
    cdef Size rest = count % size
    add_run(reducer, taps, grouped, axis, lag * size, count // size, DIRECT_TAPS + 1)
    if rest and counts_cells(reducer.operation):
        add_run(reducer, taps, builder.shifted(view, axis, (count - rest) * lag), axis, lag, rest, DIRECT_TAPS)
    elif rest:  # reading a cell twice changes no maximum
        taps.push_back(builder.shifted(grouped, axis, (count - size) * lag))
    return 0


cdef int finish(Builder builder, View* views, Size count, int axis) except -1:
    """Leave one element for each output along an axis. Along the rows, the stride is left for the last step."""
    cdef const Span* given = NULL
    cdef const Span* finished = NULL
    for index in range(count):
        if views[index].spans != given and axis != builder.lane_axis:
            given, finished = views[index].spans, builder.sampled(views[index], axis).spans
        elif views[index].spans != given:
            spans = builder.spans_like(views[index].spans)
            spans[axis].reach, given, finished = 1, views[index].spans, spans
        views[index].spans = finished
    return 0


cdef vector[CellRun] cell_runs(Reducer reducer, const Factor* cells, Side* sides, int axis) except *:
    """The runs along an axis, whose side is spoilt. If there are few cells, each is its own."""
    cdef vector[CellRun] runs
    cdef Size[MAX_AXES] position
    cdef Size length = sides[axis].length, index = cells.first, cell
    cdef bint are_few = cells.traits.total <= max(2 * DIRECT_TAPS, 2 * reducer.free_taps), is_set, was_set
    cdef bint goes_on = True
    cdef Builder builder = reducer.builder
    runs.reserve(64)
    sides[axis].length = 1
    memset(position, 0, builder.ndim * sizeof(Size))
    while goes_on:
        was_set = False
        for cell in range(length):
            is_set = cells.real[index + cell * sides[axis].step] != 0
            if is_set and was_set and not are_few:
                runs.back().length = runs.back().length + 1
            elif is_set:
                runs.push_back(CellRun(1, <Size*>builder.arena.copy(position, builder.ndim * sizeof(Size))))
                runs.back().corner[axis] = cell
            was_set = is_set
        goes_on = advance(sides, builder.ndim, position, &index)
    return runs


cdef bint spans_three_blocks(Taps& taps) noexcept:
    cdef int changes = 0
    for index in range(1, <Size>taps.size()):
        changes += taps[index].block != taps[index - 1].block
    return changes > 1


@cython.final
@cython.no_gc
@cython.freelist(4)
cdef class Reducer:
    """Reduces one view, by MAX, MIN, SUM, NANMAX, NANMIN or MOMENTS. Axes are the loops'."""

    cdef View combine(self, Taps& taps) except *:
        """Reduce a list of views, which is spoilt, into a block."""
        cdef Builder builder = self.builder
        make_alike(self, taps)
        cdef View target = partial_block(self, builder.common_spans(taps.data(), taps.size()))
        cdef Draft* draft = draft_reduction(self, taps, target, self.type, True)
        if self.operation == MOMENTS:
            draft.step.action.operands.lag = self.plane_bytes
        return target

    cdef View box(self, uint64_t axes, const MeanDivisor* divisor) except *:
        """Over all the taps of the axes whose bits are set. With a stride, the result's rows may have gaps."""
        cdef Builder builder = self.builder
        cdef Taps taps = only(self.source), following
        cdef const Cut* cut
        cdef Size count, direct
        cdef bint pairwise = False
        for axis in range(builder.ndim):
            if not axes >> axis & 1:
                continue
            cut, count, direct = builder.tiling.cuts + axis, builder.tiling.axes[axis].taps, DIRECT_TAPS
            if (axes >> axis > 1 and taps.size() == 1
                    and fits_a_line(self.operation, count, self.slides, self.most_terms)
                    and builder.can_descend(taps[0], axis, self.type, self.operation)):
                line = reducing_line(self, count, scale_of(self, taps[0]), self.slides and count > DIRECT_TAPS)
                taps[0] = builder.descended(taps[0], axis, self.type, line)
                continue
            if axis == builder.lane_axis:
                direct = ALONG_TAPS
            if axis != builder.lane_axis and (cut.stride > 1 or cut.segments > 1):  # windows hardly overlap
                direct = min(DIRECT_TAPS * max(cut.stride, cut.dilation), self.most_terms)
            if axis == builder.lane_axis and can_halve(self) and count == cut.stride and cut.dilation == 1:
                pairwise, count = True, 1
            if taps.size() > 1 and count > 1 and <Size>taps.size() * count > DIRECT_TAPS:
                taps.assign(1, self.combine(taps))
            following.clear()
            following.reserve(taps.size() * min(count, 64))
            for tap in taps:
                add_run(self, &following, tap, axis, cut.dilation, count, direct)
            taps.swap(following)
            finish(builder, taps.data(), taps.size(), axis)
        return concluded(self, taps, axes >> builder.lane_axis & 1, pairwise, divisor)

    cdef View footprint(self, const Factor* cells, const MeanDivisor* divisor) except *:
        """Over the cells that are set, as a union of runs. Each length of run is built from a shorter one."""
        cdef Builder builder = self.builder
        cdef const Cut* cuts = builder.tiling.cuts
        cdef Side* sides = builder.arranged(cells)
        cdef int axis = 0
        while axis < builder.ndim - 1 and sides[axis].length == 1:
            axis += 1
        cdef Size done = 1, length = 1, longer, sharers, lag = cuts[axis].dilation
        cdef bint overlaps, is_direct
        cdef vector[CellRun] runs = cell_runs(self, cells, sides, axis)
        cdef Taps taps, pieces = only(self.source)
        cdef View single = settled(self, pieces), merged = single, tap
        taps.reserve(runs.size() + 1)
        while length:
            sharers, longer = 0, 0
            for run in runs:
                sharers += run.length == length
                if run.length > length:
                    longer = min(run.length, longer or run.length)
            # A maximum over a run is also that of two shorter ones that overlap, which for a few runs saves a pass.
            overlaps = not counts_cells(self.operation) and done < length <= 2 * done
            is_direct = overlaps and sharers < SHARED_RUNS and longer <= 2 * done
            if length > done and not is_direct:
                pieces.assign(1, merged)
                if overlaps:
                    pieces.push_back(builder.shifted(merged, axis, (length - done) * lag))
                else:
                    add_run(self, &pieces, builder.shifted(single, axis, done * lag), axis, lag, length - done,
                            DIRECT_TAPS)
                merged, done = continued(self, pieces), length
            tap = merged
            for index in range(builder.ndim):
                finish(builder, &tap, 1, index)
            for run in runs:
                if run.length == length:
                    tap.offset = merged.offset
                    for index in range(builder.ndim):
                        tap.offset += run.corner[index] * cuts[index].dilation * merged.spans[index].stride
                    taps.push_back(tap)
                    if is_direct:
                        tap.offset += (length - done) * lag * merged.spans[axis].stride
                        taps.push_back(tap)
            if spans_three_blocks(taps):  # this frees them for the longer runs
                taps.assign(1, continued(self, taps))
            length = longer
        return concluded(self, taps, True, False, divisor)
