# What a correlation computes from a tile by direct sums.
#
# Without missing cells that is one sum, k * x. Under nan="omit", each missing cell takes the mean of the valid ones,
# weighted by |k|. With x zeroed where it is missing, that gives k * x + (k * missing) (|k| * x) / (|k| * present); and
# if the weights have one sign, sum(k) (|k| * x) / (|k| * present).

cdef enum:  # the sums
    SIZES_BY_DATA, SIZES_BY_PRESENT, WEIGHTS_BY_DATA, WEIGHTS_BY_MISSING, SUMS


cdef inline bint needs_sum(const Arithmetic* arithmetic, int which) noexcept:
    return which == WEIGHTS_BY_DATA if not arithmetic.omit else which < WEIGHTS_BY_DATA or not arithmetic.has_one_sign


cdef int parts_of_sum(const Arithmetic* arithmetic, int which) noexcept:
    """After the earlier stages."""
    cdef int data = arithmetic.data_parts if which in (SIZES_BY_DATA, WEIGHTS_BY_DATA) else 1
    return needs_sum(arithmetic, which) * max(data, arithmetic.early_parts if which >= WEIGHTS_BY_DATA else 1)


cdef Number fill_of_sum(const Arithmetic* arithmetic, int which) noexcept:
    """What the earlier stages would have made of a constant border."""
    cdef Number fill = arithmetic.fill
    cdef bint is_missing = arithmetic.omit and (fill.real != fill.real or fill.imaginary != fill.imaginary)
    if which in (SIZES_BY_PRESENT, WEIGHTS_BY_MISSING):
        fill = real_number(is_missing == (which == WEIGHTS_BY_MISSING))
    elif is_missing:
        fill = real_number(0)
    if which < WEIGHTS_BY_DATA or not (fill.real or fill.imaginary):
        return fill
    if arithmetic.work in (I2, I8):  # which wrap around
        return Number(0, 0, fill.bits * real_number(arithmetic.early_total.real).bits)
    return product(fill, arithmetic.early_total)


cdef Operand low_bytes(Operand operand, int element) noexcept:
    """Integers as those of a type that is no wider, which is how C casts them."""
    cdef int probe = 1
    if operand.swapped == ((<char*>&probe)[0] == 1):  # the high bytes come first
        operand.offset += size_of(operand.type) - size_of(element)
    operand.type = element
    return operand


cdef bint has_side(Term term, int axis) noexcept:
    for factor in term.factors[:term.count]:
        if factor.sides.axis == axis:
            return True
    return False


cdef int loop_rank(Builder builder, const Factor* factor) noexcept:
    """Factors of one tap go first, and then the outermost."""
    cdef int rank = MAX_AXES, axis
    for side in factor.sides[:factor.ndim]:
        axis = builder.tiling.loop_axis(side.axis)
        rank = min(axis, rank) if axis >= 0 else rank
    return rank % MAX_AXES + MAX_AXES * (factor.taps > 1)


cdef int in_loop_order(Builder builder, Term term, Factor* passes) noexcept:
    """Returns how many passes. Early ones are scaled, by exact powers of two, so that they cannot overflow."""
    cdef int count = 0, place, axis
    cdef Factor* last = passes + term.count - 1
    cdef double scale
    for index in range(term.count):
        place = index
        while place and loop_rank(builder, passes + place - 1) > loop_rank(builder, term.factors + index):
            passes[place], place = passes[place - 1], place - 1
        passes[place] = term.factors[index]
    for index in range(term.count - 1):
        early, axis = passes + index, builder.tiling.loop_axis(passes[index].sides.axis)
        if is_float(builder.type):
            has_stride = axis >= 0 and builder.tiling.cuts[axis].stride > 1
            is_idle = early.taps == 1 and early.imaginary == NULL and not has_stride
            scale = early.real[0] if is_idle else power_above(early.traits.magnitude)
            last.scale *= scale * early.scale
            if is_idle:
                continue
            early.scale = 1 / scale
        passes[count], count = early[0], count + 1
    passes[count] = last[0]
    return count + 1


cdef View sliding_sum(Builder builder, const Factor* factor, View view, bint in_ratio) except *:
    """A pass of equal weights."""
    cdef double scale = power_above(factor.taps)
    cdef const Side* sides = builder.arranged(factor)
    cdef uint64_t axes = 0
    cdef Taps sums
    for axis in range(builder.ndim):
        axes |= <uint64_t>(sides[axis].axis >= 0) << axis
    reducer = reducer_of(builder, SUM, view, 1 / scale, builder.type)
    reducer.most_terms = terms_per_sum(builder.type, window_taps(builder.tiling.axes, builder.ndim), in_ratio)
    view = reducer.box(axes, NULL)
    sums.push_back(view if builder.has_rows(view, builder.type) else builder.copy(view, builder.type))
    return reducer_of(builder, SUM, sums[0], factor.real[0] * factor.scale * scale, builder.type).combine(sums)


cdef View divided_into_bytes(Builder builder, View sums, Division division) except *:
    """Of 16-bit sums that the last step made. A line along the rows does that on its way out."""
    cdef View target = builder.block(sums.spans, U1)
    cdef Draft* draft = &builder.drafts.back()
    if draft.step.action.loop != builder.loops.line_along[U2]:
        draft = builder.draft_on_taps(builder.loops.combine[U2], &sums, 1, target)
        draft.step.action.operands.operation = SUM
    draft.step.target, draft.step.action.operands.target_type = target, AS_UINT8
    draft.step.action.operands.division = division
    return target


cdef inline int stored_type(const Filter* job) noexcept:
    """A cast to uint64 goes through int64, since float64 cannot hold a small negative number once it has wrapped."""
    return I8 if job.destination.type == U8 and job.arithmetic.rounding == CAST else job.destination.type


cdef const Truncation* truncation_for(Builder builder, const Filter* job, const Factor* factor, int source,
                                      bint is_last) except? NULL:
    """What follows a pass over elements of the `source` type, or NULL."""
    cdef int result = stored_type(job) if is_last else job.destination.type
    cdef Truncation rule
    if job.arithmetic.rounding != CAST or not is_float(builder.type):
        return NULL
    if job.arithmetic.slack:
        rule.slack, rule.most = 1, job.arithmetic.slack
    else:  # a flat window's round-off, which would turn 216 into 215
        rule.slack, rule.most = 4e-14, 2.0**-10
    rule.span = ldexp(1, 8 * size_of(result))
    rule.lowest, rule.per_span = -rule.span / 2 if is_signed(result) else 0, 1 / rule.span
    is_mean = factor.traits.lowest >= 0 and factor.traits.magnitude < 1 + 1e-12
    is_inside = source == result and rule.lowest <= job.arithmetic.fill.real <= rule.lowest + rule.span - 1
    rule.wraps = not (is_mean and is_inside and size_of(result) <= 4)
    return <Truncation*>builder.arena.copy(&rule, sizeof(rule))


cdef Parts one_pass(Builder builder, const Filter* job, const Factor* factor, Parts data, int source,
                    bint is_last) except *:
    """`source` is the type that the data had before it was staged, or was rounded to by the pass before."""
    cdef const Arithmetic* arithmetic = &job.arithmetic
    cdef const Truncation* truncation = truncation_for(builder, job, factor, source, is_last)
    cdef bint ties_up = is_last and arithmetic.rounding == TIES_UP and not arithmetic.pauses
    cdef bint skip_zeros = arithmetic.skip_zeros and factor.traits.has_zeros
    cdef Weighted[2] products
    cdef Parts result
    cdef View view
    cdef int count, axis = line_axis(builder, factor, arithmetic)
    result.count = 2 if factor.imaginary != NULL else data.count
    for index in range(result.count):
        if arithmetic.in_order:
            view = sum_in_order(builder, factor, part_at(&data, index)[0], arithmetic.skip_zeros,
                                job.destination.type == F4, truncation, is_last)
        elif is_box(factor, job.window, arithmetic):
            view = sliding_sum(builder, factor, part_at(&data, index)[0], arithmetic.omit)
        elif not is_last and builder.can_descend(part_at(&data, index)[0], axis, builder.type, WEIGH):
            view = builder.descended(part_at(&data, index)[0], axis, builder.type, weighted_line(builder, factor))
        elif axis == builder.lane_axis and runs_along(builder, factor, part_at(&data, index)[0]):
            view = sum_along(builder, factor, part_at(&data, index)[0], ties_up)
        elif job.term.count == 1 and runs_mirrored(builder, job, factor):
            view = mirrored_sum(builder, factor, part_at(&data, index)[0], ties_up)
        else:
            count = 0
            if index < data.count:
                products[0].view, products[0].weights = part_at(&data, index)[0], factor.real
                products[0].scale, count = factor.scale, 1
            if factor.imaginary != NULL and 1 - index < data.count:
                products[count].view, products[count].weights = part_at(&data, 1 - index)[0], factor.imaginary
                products[count].scale, count = factor.scale if index else -factor.scale, count + 1
            view = weighted_sum(builder, factor, products, count, skip_zeros, ties_up, arithmetic.omit)
        if truncation != NULL and not arithmetic.in_order:
            view = builder.pointwise(TRUNCATE, &view, 1)
            builder.drafts.back().step.action.operands.truncation = truncation
        part_at(&result, index)[0] = view
    return result


cdef Parts correlated(Builder builder, const Filter* job, Term term, Parts data, int source) except *:
    cdef Factor[MAX_AXES] passes
    cdef const Factor* factors = term.factors
    cdef int count = term.count
    if count > 1 and not keeps_order(&job.arithmetic):
        factors, count = passes, in_loop_order(builder, term, passes)
    for index in range(count):
        data = one_pass(builder, job, factors + index, data, job.destination.type if index else source,
                        index == count - 1)
    return data


cdef Parts imputed(Builder builder, const Arithmetic* arithmetic, Parts* sums) except *:
    """The result under nan="omit"."""
    cdef Parts mean = sums[SIZES_BY_DATA], missing = sums[WEIGHTS_BY_MISSING], result = sums[WEIGHTS_BY_DATA]
    cdef View[3] taps
    for index in range(mean.count):
        taps[0], taps[1] = part_at(&mean, index)[0], sums[SIZES_BY_PRESENT].real
        part_at(&mean, index)[0] = builder.pointwise(RATIO, taps, 2, arithmetic.gain if arithmetic.has_one_sign else 1)
    if arithmetic.has_one_sign:
        return mean
    for one in range(missing.count):  # a complex product, term by term
        for other in range(mean.count):
            part = part_at(&result, one ^ other)
            taps[0], taps[1], taps[2] = part[0], part_at(&missing, one)[0], part_at(&mean, other)[0]
            part[0] = builder.pointwise(IMPUTE, taps, 3, -1 if one and other else 1)
    return result


@cython.final
@cython.no_gc
cdef class CorrelationRecipe(Recipe):
    """Filters that share a window, and so the staging of their source."""

    cdef FactorMaker maker
    cdef Operand source
    cdef const Filter* filters
    cdef int count

    cdef int emit(self, Builder builder) except -1:
        cdef Parts[SUMS] inputs, sums
        cdef const Filter* job
        cdef Term sizes
        self.read(builder, inputs)
        if self.filters.arithmetic.total != STACKED:
            return self.add_up(builder, inputs[WEIGHTS_BY_DATA])
        for index in range(self.count):
            job = self.filters + index
            if job.arithmetic.omit:
                sizes = self.maker.normalised_sizes(job.term)
            for which in range(SUMS):
                if needs_sum(&job.arithmetic, which):
                    term = sizes if which < WEIGHTS_BY_DATA else job.term
                    sums[which] = correlated(builder, job, term, inputs[which], self.source.type)
            self.write(builder, job, sums)
        return 0

    cdef int add_up(self, Builder builder, Parts data) except -1:
        """One result from all the filters. Each reads the middle of the window along the axes where it has no taps."""
        cdef const Filter* job
        cdef View[2] taps
        cdef Parts result = data
        cdef int operation
        for index in range(self.count):
            job, result.real = self.filters + index, data.real
            for axis in range(builder.ndim):
                if not has_side(job.term, builder.tiling.cuts[axis].array_axis):
                    result.real = builder.shifted(result.real, axis, builder.tiling.axes[axis].before)
                    result.real = builder.sampled(result.real, axis)
            taps[min(index, 1)] = correlated(builder, job, job.term, result, self.source.type).real
            operation = PLUS if job.arithmetic.total == SUMMED else PLUS_SQUARE + (index == self.count - 1)
            if index or operation != PLUS:
                taps[0] = builder.pointwise(operation, taps, min(index, 1) + 1)
                builder.drafts.back().step.action.operands.to_single = job.destination.type == F4
        return builder.write(taps[0], self.filters.destination)

    cdef int read(self, Builder builder, Parts* inputs) except -1:
        """What each sum is made from."""
        cdef const Arithmetic* arithmetic = &self.filters.arithmetic
        cdef Operand source = self.source
        cdef Number zero = real_number(0)
        cdef int work = builder.type
        cdef View[2] taps
        if arithmetic.rounding == CAST and not is_float(work) and size_of(source.type) > size_of(work):
            source = low_bytes(source, work)
        if arithmetic.resumes:
            for which in range(SUMS):
                source.parts = parts_of_sum(arithmetic, which)
                if source.parts:
                    inputs[which] = builder.read_parts(source, fill_of_sum(arithmetic, which), zero, zero, work)
                    source.offset += source.parts * source.part_stride
            builder.reads_integers = False
            return 0
        cdef Parts data = builder.read_parts(source, arithmetic.fill, zero, real_number(NAN), work)
        if arithmetic.omit:
            taps[0] = builder.drop_missing(&data)
            inputs[SIZES_BY_PRESENT].count, inputs[SIZES_BY_PRESENT].real = 1, taps[0]
            for job in self.filters[:self.count]:
                if not job.arithmetic.has_one_sign:
                    inputs[WEIGHTS_BY_MISSING].count = 1
                    inputs[WEIGHTS_BY_MISSING].real = builder.pointwise(COMPLEMENT, taps, 1)
                    break
        inputs[SIZES_BY_DATA] = inputs[WEIGHTS_BY_DATA] = data
        return 0

    cdef int write(self, Builder builder, const Filter* job, Parts* sums) except -1:
        cdef const Arithmetic* arithmetic = &job.arithmetic
        cdef Operand destination = job.destination, narrow
        if arithmetic.pauses and arithmetic.omit:
            for which in range(SUMS):
                if needs_sum(arithmetic, which):
                    destination.parts = sums[which].count
                    builder.write_parts(sums[which], destination)
                    destination.offset += destination.parts * destination.part_stride
            return 0
        cdef Parts result = imputed(builder, arithmetic, sums) if arithmetic.omit else sums[WEIGHTS_BY_DATA]
        if arithmetic.shift:
            result.real = divided_into_bytes(builder, result.real,
                                             byte_division(1 << arithmetic.shift, arithmetic.rounding == TIES_UP))
        elif arithmetic.rounding == CAST and not is_float(builder.type):
            narrow.offset, narrow.type, narrow.swapped = result.real.offset, builder.type, False
            if size_of(destination.type) < size_of(builder.type):
                result.real.offset, result.real.type = low_bytes(narrow, destination.type).offset, destination.type
            else:
                destination.type = builder.type
        else:
            destination.type = stored_type(job)
        if arithmetic.offset and not arithmetic.pauses:
            result.real = builder.pointwise(OFFSET, &result.real, 1, arithmetic.offset)
        return builder.write_parts(result, destination)
