# From a recipe's drafts to a program: addresses in scratch, and the outputs whose input is read in place.

cdef Size place_blocks(Builder builder) except -1:
    """Give each block an address. Returns the bytes of scratch that they need."""
    cdef Tiling tiling = builder.tiling
    cdef Size row_bytes = round_up(tiling.cuts[tiling.lane_axis].extent * tiling.channels * size_of(builder.type), 64)
    cdef Block* places = <Block*>builder.arena.take(builder.blocks.size() * sizeof(Block))
    cdef Block* block
    cdef Draft* draft
    cdef Size end = builder.workspace_bytes
    cdef int index, place, count = 0
    for index in range(<int>builder.drafts.size()):
        draft = &builder.drafts[index]
        end = max(row_bytes, end) if draft.step.kind == AVERAGE else end
        for view in draft.reads[:draft.read_count]:
            if view.slot == SCRATCH:
                builder.blocks[view.block].last_use = index
        if draft.step.target.slot == SCRATCH:
            builder.blocks[draft.step.target.block].last_use = index
    for index in range(<int>builder.drafts.size()):
        draft = &builder.drafts[index]
        block = &builder.blocks[draft.step.target.block] if draft.step.target.slot == SCRATCH else <Block*>NULL
        if block != NULL and block.address < 0:
            place = 0
            while place < count and (places[place].last_use >= index or places[place].nbytes < block.nbytes):
                place += 1
            if place == count:
                places[place], end, count = Block(block.nbytes, end, 0), end + block.nbytes, count + 1
            block.address, places[place].last_use = places[place].address, block.last_use
    return end + row_bytes + 256  # loops read whole vectors, and `slide_along` whole folds


cdef inline Size placed(Builder builder, const View* view) noexcept:
    return view.offset + (builder.blocks[view.block].address if view.slot == SCRATCH else 0)


cdef const Step* finished_steps(Builder builder) except NULL:
    cdef Step* steps = <Step*>builder.arena.take(builder.drafts.size() * sizeof(Step))
    cdef Draft* draft
    cdef Size* taps
    cdef Size entry
    for index in range(<int>builder.drafts.size()):
        draft, steps[index] = &builder.drafts[index], builder.drafts[index].step
        steps[index].source.offset = placed(builder, &draft.step.source)
        steps[index].target.offset = placed(builder, &draft.step.target)
        taps = <Size*>draft.step.action.operands.taps
        for entry in range(draft.step.action.operands.count if draft.tap_pitch else 0):
            owner = draft.reads + (entry if draft.owners == NULL else draft.owners[entry])
            taps[entry * draft.tap_pitch] += placed(builder, owner) - steps[index].source.offset
    return steps


cdef bint find_inner_outputs(Builder builder) noexcept:
    """Set each cut's range of outputs to compute in place. False if that would not repay splitting off the rest."""
    cdef Tiling tiling = builder.tiling
    cdef View source = builder.readable
    cdef const Axis* axis
    cdef Cut* cut
    cdef Size[MAX_AXES] pitches
    cdef Size size = size_of(source.type), unit = divide_up(tiling.lanes, tiling.channels), pitch = 1, multiple, room
    cdef double strides = 1
    cdef int lane = tiling.lane_axis, index, last = 0
    cdef bint is_packed = True
    for index in range(tiling.ndim - 1, -1, -1):
        axis, cut = tiling.axes + index, tiling.cuts + index
        if cut.spacing > 1 or cut.segments > 1:
            return False
        room = axis.size + axis.before - span_of(axis)
        cut.inner_first = divide_up(axis.before, axis.stride)
        cut.inner_end = 0 if room < 0 else min(room // axis.stride + 1, axis.outputs)
        is_packed &= source.spans[index].stride == pitch * size
        pitches[index], pitch, strides = pitch, pitch * axis.size, strides * axis.stride
    if tiling.demand.untiled_axis >= 0 or tiling.demand.cycles > IN_PLACE_CYCLES * strides:
        return False
    # A loop may read a few vectors past its last element, and `slide_along` a fold of its lag.
    cdef Size fold = 1024
    for index in range(<int>builder.drafts.size()):
        fold = max(builder.drafts[index].step.action.operands.lag, fold)
    cdef Size overread = unit * (1 + min(tiling.axes[lane].stride, 4)) + min(span_of(tiling.axes + lane), fold)
    if is_packed:  # then only the array's end is in danger
        for index in range(lane):
            last = index if tiling.axes[index].outputs > tiling.axes[last].outputs else last
        tiling.cuts[last].inner_end -= divide_up(overread * tiling.channels, pitches[last] * tiling.axes[last].stride)
    else:
        tiling.cuts[lane].inner_end -= divide_up(overread, tiling.axes[lane].stride)
    for index in range(tiling.ndim):
        axis, cut = tiling.axes + index, tiling.cuts + index
        if cut.inner_first or cut.inner_end != axis.outputs:
            multiple = unit if index == lane else tiling.schedule.loops.tile_side
            cut.inner_first = round_up(cut.inner_first, multiple)
            room = max(cut.inner_end - cut.inner_first, 0) // multiple * multiple
            cut.inner_end = cut.inner_first + room
            if room * (axis.stride * tiling.channels * size if index == lane else 64) < (
                    1 if miniature else IN_PLACE_ROW_BYTES):
                return False
    return True


cdef Builder drafted(Recipe recipe, Tiling tiling, int work, bint in_place):
    cdef Builder builder = Builder.__new__(Builder)
    builder.tiling, builder.arena, builder.loops = tiling, tiling.schedule.arena, tiling.schedule.loops
    builder.type, builder.ndim, builder.lane_axis = work, tiling.ndim, tiling.lane_axis
    builder.in_place, builder.reads_integers = in_place, True
    builder.drafts.reserve(3)
    builder.blocks.reserve(8)
    recipe.emit(builder)
    drop_unread_stagings(builder)
    return builder


cdef Program build_program(Recipe recipe, Tiling tiling, int work, bint may_read_in_place):
    """`may_read_in_place` says that the recipe reads one operand and never changes it."""
    cdef Program program = Program.__new__(Program)
    cdef double elements = 1, limit
    cdef bint has_stride = False
    for axis in tiling.axes[:tiling.ndim]:
        elements, has_stride = elements * axis.size, has_stride or axis.stride > 1
    limit = SPARE_SCRATCH_BYTES + SCRATCH_COPIES * size_of(work) * elements
    cdef Builder builder = None if tiling.footprint > 64 * limit else drafted(recipe, tiling, work, False)
    cdef double needed = tiling.footprint if builder is None else place_blocks(builder)
    if needed > limit:
        shape = tuple([axis.taps for axis in tiling.axes[:tiling.ndim] if axis.taps > 1])
        raise ValueError(f"a window or kernel of shape {shape} needs {needed / 2**20:.0f} MiB of scratch memory; "
                         f"the limit for this array is {limit / 2**20:.0f} MiB")
    program.arena, program.axes, program.cuts = builder.arena, tiling.axes, tiling.cuts
    program.ndim, program.lane_axis, program.nanoseconds = tiling.ndim, tiling.lane_axis, tiling.nanoseconds
    program.staged, program.staged_count = finished_steps(builder), builder.drafts.size()
    program.scratch_bytes = <Size>needed
    # Prefetch a signal or an image that has adjacent elements, and is too large for the cache.
    cdef const View* source = &program.staged.source
    program.streams = (elements * size_of(source.type) >= STREAMED_BYTES and tiling.lane_axis <= 1 and not has_stride
                       and source.spans[tiling.ndim - 1].stride == size_of(source.type))
    if may_read_in_place and builder.readable.spans != NULL and find_inner_outputs(builder):
        builder = drafted(recipe, tiling, work, True)
        program.scratch_bytes = max(place_blocks(builder), program.scratch_bytes)
        program.in_place, program.in_place_count = finished_steps(builder), builder.drafts.size()
    return program
