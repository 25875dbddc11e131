# Openings, closings and their differences from the input: two extremes in turn, on one slab of the array at a time.

cdef double SLAB_BYTES = costs.SLAB_BYTES, SMALL_SLAB_BYTES = costs.SMALL_SLAB_BYTES


cdef const Factor* reflected(Schedule schedule, const Factor* cells) except? NULL:
    if cells == NULL:
        return NULL
    cdef Factor* result = <Factor*>schedule.arena.copy(cells, sizeof(Factor))
    result.sides = <Side*>schedule.arena.copy(cells.sides, cells.ndim * sizeof(Side))
    for index in range(cells.ndim):
        result.first += (cells.sides[index].length - 1) * cells.sides[index].step
        result.sides[index].step *= -1
    return result


cdef Size crop(Axis* axis, Size first, Size outputs) noexcept:
    """Keep some outputs, and only the data that they read. Returns where that data starts."""
    cdef Size start = first * axis.stride - axis.before, kept = max(start, 0)
    axis.size = min(start + (outputs - 1) * axis.stride + span_of(axis), axis.size) - kept
    axis.before, axis.outputs = kept - start, outputs
    axis.after = overrun(axis)
    return kept


cdef const Size* strides_of_outputs(Schedule schedule, const Size* strides, const Axis* window) except NULL:
    cdef Size* result = <Size*>schedule.arena.take(schedule.ndim * sizeof(Size))
    for axis in range(schedule.ndim):
        result[axis] = strides[axis] * window[axis].stride
    return result


cdef Operand slab_buffer(Schedule schedule, const Axis* window, int axis, Size length, int work) except *:
    """A temporary for a window's outputs, `length` along one axis. Integers get a mask if the source has one."""
    cdef Size[MAX_AXES] shape
    cdef int ndim = schedule.ndim
    cdef Size* strides = <Size*>schedule.arena.take(2 * ndim * sizeof(Size))
    cdef bint has_mask = schedule.source.mask_slot != NO_MASK and not is_float(work)
    for index in range(ndim):
        shape[index] = min(length, window[index].outputs) if index == axis else window[index].outputs
    cdef Size nbytes = pack_strides(strides, shape, ndim, size_of(work), schedule.source.strides)
    cdef Size mask_bytes = pack_strides(strides + ndim, shape, ndim, 1, schedule.source.strides) if has_mask else 0
    cdef int slot = schedule.add_temporary(nbytes + mask_bytes)
    return Operand(slot, 0, strides, work, False, schedule.source.is_bool and work == U1, 1, 0,
                   slot if has_mask else NO_MASK, nbytes, strides + ndim)


cdef int slab_axis(Schedule schedule, const Axis* window) noexcept:
    """The outermost that is long enough to cut, and does not wrap around; or -1."""
    cdef const Size* strides = schedule.source.strides
    cdef int chosen = -1
    for axis in range(schedule.ndim):
        if (window[axis].border != WRAP and window[axis].outputs >= 2 * thinnest_slab(window + axis)
                and (chosen < 0 or abs(strides[axis]) > abs(strides[chosen]))):
            chosen = axis
    return chosen


cdef inline Size thinnest_slab(const Axis* axis) noexcept:
    """In outputs. It holds all that a border reflects, and little of its first pass is repeated."""
    return (2 if miniature else 8) * (span_of(axis) - 1) + 1


@cython.final
@cython.no_gc
cdef class DifferenceRecipe(Recipe):
    """One operand less another, masked where either is."""

    cdef Operand[2] operands
    cdef Operand destination

    cdef int emit(self, Builder builder) except -1:
        cdef Number zero = real_number(0), hidden = real_number(NAN) if is_float(builder.type) else zero
        cdef Operand destination = self.destination
        cdef Taps taps
        if not is_float(builder.type) and destination.mask_slot != NO_MASK:
            for index in range(2):
                taps.push_back(builder.read(mask_of(self.operands[index]), zero, zero, U1))
            builder.write(reducer_of(builder, MAX, taps[0], 1, U1).combine(taps), mask_of(destination))
            destination.mask_slot = NO_MASK
            taps.clear()
        for index in range(2):
            taps.push_back(builder.read_parts(self.operands[index], zero, zero, hidden, builder.type).real)
        cdef View result = builder.block(taps[0].spans, builder.type)
        builder.draft_on_taps(builder.loops.difference[builder.type], taps.data(), 2, result)
        return builder.write_parts(Parts(1, result, result), destination)


cdef int add_difference(Schedule schedule, const Axis* like, Operand minuend, Operand subtrahend, Operand destination,
                        int work) except -1:
    """All three have an element for each of a window's outputs."""
    cdef DifferenceRecipe recipe = DifferenceRecipe.__new__(DifferenceRecipe)
    cdef Axis* window = schedule.new_window(NULL)
    for axis in range(schedule.ndim):
        window[axis] = batch_axis(like[axis].outputs)
    recipe.operands[0], recipe.operands[1], recipe.destination = minuend, subtrahend, destination
    cdef Demand demand = Demand(size_of(work), 8, 8, 1, 1, -1, 0, False, False)
    cdef Tiling tiling = tiling_for(schedule, window, &minuend, &destination, demand)
    schedule.stages.append(build_program(recipe, tiling, work, False))
    return 0


@cython.final
cdef class Morphology(Pooling):
    """The request's extreme, and then the other one over the reflected window. If it `subtracts`, it is a hat.

    Its geometry has no stride. That of `strided` is applied by the second extreme.
    """

    cdef Geometry strided
    cdef bint subtracts

    def __init__(self, Geometry strided not None, bint subtracts, *arguments):
        """The other arguments are a pool's."""
        super().__init__(*arguments)
        self.strided, self.subtracts = strided, subtracts

    cdef int bind(self, Schedule schedule, cnp.ndarray x, stencil, cnp.ndarray out) except -1:
        cdef Axis* first = schedule.new_window(NULL)
        cdef Size[MAX_AXES] taps
        cdef const Factor* cells = self.read_window(schedule, stencil, taps)
        cdef bint closes = self.reduction.operation == MAX
        self.geometry.place(<Size*>cnp.PyArray_DIMS(x), taps, first, "window")
        cdef Axis* second = schedule.new_window(first)
        cdef Axis* both = schedule.new_window(first)
        cdef Axis* axis
        for index in range(self.strided.count):
            rule = self.strided.rules[index]
            axis, reach = first + rule.axis, span_of(first + rule.axis) - 1
            if max(axis.before, axis.after) > reach:
                raise ValueError(f"padding={self.request.padding!r} is more than the window reaches along axis "
                                 f"{rule.axis}, which is {reach}; it only says where a window may lie")
            if closes:
                axis.before, axis.after = axis.after, axis.before
            stride = min(rule.stride or axis.taps, axis.size)
            second[rule.axis] = Axis(axis.outputs, axis.taps, stride, axis.dilation, reach - axis.before,
                                     reach - axis.after, divide_up(axis.size, stride), axis.border)
            both[rule.axis] = Axis(axis.size, 2 * axis.taps - 1, stride, axis.dilation, reach, reach,
                                   second[rule.axis].outputs, axis.border)
        cells = reflected(schedule, cells) if closes else cells
        self.check_cells(first, cells, x)
        self.check_cells(second, reflected(schedule, cells), x)
        if schedule.windows is not None:
            schedule.windows.append(window_record(both, schedule.ndim))
        if schedule.lay_out_result(second, 0, self.dtype, out):
            self.add_slabs(schedule, first, second, cells)
        return 0

    cdef int add_slabs(self, Schedule schedule, const Axis* first, const Axis* second, const Factor* cells) except -1:
        cdef Reduction one = self.reduction, other = self.reduction
        cdef int axis = slab_axis(schedule, second), work = one.work
        cdef double nbytes = window_outputs(first, schedule.ndim) * size_of(work)
        cdef double wanted = nbytes if miniature else max(nbytes / SLAB_BYTES, min(nbytes / SMALL_SLAB_BYTES, 2))
        cdef Size slabs = 1 if axis < 0 else <Size>min(wanted + 1, second[axis].outputs // thinnest_slab(second + axis))
        axis = max(axis, 0)
        cdef Size outputs = second[axis].outputs, thickest = divide_up(outputs, slabs), start = 0, count, skipped = 0
        cdef Operand source = schedule.source, sampled = source, filtered, destination
        cdef Size with_halo = thickest * second[axis].stride + span_of(second + axis)
        cdef Operand middle = slab_buffer(schedule, first, axis, with_halo, work)
        one.cells, other.cells = cells, reflected(schedule, cells)
        other.operation = MAX if one.operation == MIN else MIN
        if self.subtracts:
            filtered = slab_buffer(schedule, second, axis, thickest, work)
            sampled.strides = strides_of_outputs(schedule, source.strides, second)
            if source.mask_slot != NO_MASK:
                sampled.mask_strides = strides_of_outputs(schedule, source.mask_strides, second)
        for slab in range(slabs):
            count = (outputs - start) // (slabs - slab)
            inner, outer = schedule.new_window(first), schedule.new_window(second)
            if slabs > 1:
                skipped = crop(outer + axis, start, count)
                skipped = crop(inner + axis, skipped, outer[axis].size)
            destination = moved(schedule.destination, axis, start)
            add_masked_reduction(schedule, one, inner, moved(source, axis, skipped), middle)
            add_masked_reduction(schedule, other, outer, middle, filtered if self.subtracts else destination)
            if self.subtracts and one.operation == MIN:
                add_difference(schedule, outer, moved(sampled, axis, start), filtered, destination, work)
            elif self.subtracts:
                add_difference(schedule, outer, filtered, moved(sampled, axis, start), destination, work)
            start += count
        return 0
