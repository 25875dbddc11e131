# Chooses how each kernel is applied, and adds the stages.

cdef Size LONG_FACTOR_TAPS = costs.LONG_FACTOR_TAPS, SHARED_KERNELS = costs.SHARED_KERNELS
cdef double FFT_GUARD_FACTOR = costs.FFT_GUARD_FACTOR, UNPROGRAMMED_TAPS = costs.FFT_UNPROGRAMMED_TAPS
cdef double PROGRAM_SHARE = costs.FFT_PROGRAM_SHARE, DESCENT_SHARE = costs.DESCENT_SHARE

cdef Size ALIASED_BYTES = costs.ALIASED_BYTES, L2_BYTES = costs.L2_BYTES

cdef enum:  # methods
    AUTO, DIRECT, FFT

WHY_NOT_FFT = {
    AUTO: "no FFT keeps the guarantees for less",
    DIRECT: "method='direct' rules out an FFT",
    FFT: "no FFT can give these answers",
}
WHY_FFT = {AUTO: "direct sums would take longer", FFT: "method='fft' asks for it"}


cdef inline bint has_few_sums(const Arithmetic* arithmetic) noexcept:
    """Whether the stages of a filter pass on no more than an FFT can: its sums, and perhaps one real divisor."""
    return not arithmetic.omit or (arithmetic.has_one_sign and arithmetic.data_parts == 1)


cdef bint allows_fft(const Filter* job) noexcept:
    """Whether its sums are plain ones in floats."""
    cdef const Arithmetic* arithmetic = &job.arithmetic
    if arithmetic.in_order or arithmetic.rounding != TIES_EVEN or not is_float(arithmetic.work):
        return False
    cdef bint is_cut = arithmetic.pauses or arithmetic.resumes
    return magnitude(job.term) < INFINITY and (has_few_sums(arithmetic) or not is_cut)


cdef str describe(const Filter* job):
    """The form of its direct sums, which the first word names."""
    cdef bint has_box = False, are_flat = True
    cdef list lengths = []
    for index in range(job.term.count):
        if job.term.factors[index].taps > 1:
            lengths.append(job.term.factors[index].taps)
            has_box |= is_box(job.term.factors + index, job.window, &job.arithmetic)
            are_flat &= is_flat(job.term.factors + index)
    if has_box and are_flat:
        return "box: equal weights, summed in constant time"
    if len(lengths) > 1:
        return f"separable: one pass along each axis, of {' + '.join(map(str, lengths))} taps"
    return f"direct: one sum of {max(lengths, default=1)} taps for each output"


cdef bint share_staging(const Filter* one, const Filter* other, int ndim) noexcept:
    for index in range(ndim):
        if memcmp(one.window + index, other.window + index, 7 * sizeof(Size)):
            return False
    return one.arithmetic.work == other.arithmetic.work and item_axes(one.term) == item_axes(other.term)


@cython.final
@cython.no_gc
@cython.freelist(2)
cdef class Chooser:
    """Adds the stages of filters to a schedule."""

    cdef Schedule schedule
    cdef FactorMaker maker
    cdef int method
    cdef Promise promise  # of an FFT that is chosen for its speed
    cdef double halves_tolerance  # for each stage of a filter that is cut into several, or else 0

    cdef int add(self, Operand source, Filter* filters, int count, int untiled_axis) except -1:
        """Filters that are summed directly over the same window share a stage. The list is spoilt."""
        cdef Filter* job
        cdef Tiling tiling = None
        cdef int waiting = 0, first = 0, end
        for index in range(count):
            job = filters + index
            # Adding up weights would change the order of a sum, or under `omit` the sizes of those that cancel.
            if not job.arithmetic.in_order and (job.arithmetic.has_one_sign or not job.arithmetic.omit):
                job.term = self.maker.folded(job.term, job.window)
            direct = in_16_bits(self.maker, job[0], &source)
            direct.term = cheapest_form(self.schedule, self.maker, direct, &source)
            tiling = self.tiling(source, &direct, 1, untiled_axis, True)
            if untiled_axis < 0 and self.add_fft(source, job, &direct, tiling):
                continue
            if not self.add_halves(source, &direct, tiling, False):
                filters[waiting], waiting = direct, waiting + 1
                if self.schedule.reasons is not None:
                    self.schedule.reasons.append(f"{describe(&direct)}; {WHY_NOT_FFT[self.method]}")
        while first < waiting:
            end = first + 1
            for index in range(end, waiting):
                if end - first < SHARED_KERNELS and share_staging(filters + first, filters + index, self.schedule.ndim):
                    filters[end], filters[index] = filters[index], filters[end]
                    end += 1
            if count > 1:
                tiling = self.tiling(source, filters + first, end - first, untiled_axis, True)
            self.schedule.stages.append(self.direct_program(source, filters + first, end - first, tiling))
            first = end
        return 0

    cdef int add_total(self, Operand source, Filter* filters, int count) except -1:
        """One stage for filters whose results are added up. They come to share the widest of their windows."""
        for index in range(1, count):
            for axis in range(self.schedule.ndim):
                if filters[index].window[axis].taps > filters.window[axis].taps:
                    filters.window[axis] = filters[index].window[axis]
        self.schedule.stages.append(self.direct_program(source, filters, count,
                                                        self.tiling(source, filters, count, -1, True)))
        return 0

    cdef Tiling tiling(self, Operand source, const Filter* filters, int count, int untiled_axis, bint joins):
        """For direct sums."""
        cdef const Arithmetic* arithmetic = &filters.arithmetic
        cdef int parts = source.parts + (arithmetic.omit and not arithmetic.resumes), passes = 0
        cdef double cycles = 0
        for job in filters[:count]:
            cycles += cycles_of(self.schedule, job.term, job.window, &source, &job.arithmetic)
            passes = max(min(job.term.count - 1, 2), passes)
        cdef int blocks = parts * (1 + passes + arithmetic.omit) + (
            filters.destination.type != arithmetic.work or filters.destination.parts > 1) + 2 * (
            arithmetic.total != STACKED)
        cdef double staging = min(10 / cycles, 1), halo_share = 1 if passes else staging  # a first pass only stages it
        cdef bint descends = passes and parts == 1 and not (arithmetic.in_order and not is_float(source.type))
        for axis in range(self.schedule.ndim):  # rows that are a power of two apart share a few sets of the cache
            step = distance(source.strides[axis])
            descends &= min(step & -step, ALIASED_BYTES) * filters.window[axis].taps <= L2_BYTES
        cdef double first_share = min(staging, DESCENT_SHARE) if descends else staging if parts == 1 else halo_share
        cdef Demand demand = Demand(size_of(arithmetic.work), blocks, cycles, halo_share, first_share, untiled_axis,
                                    item_axes(filters.term), joins, descends)
        return tiling_for(self.schedule, filters.window, &source, &filters.destination, demand)

    cdef Program direct_program(self, Operand source, const Filter* filters, int count, Tiling tiling):
        cdef CorrelationRecipe recipe = CorrelationRecipe.__new__(CorrelationRecipe)
        recipe.maker, recipe.source, recipe.filters, recipe.count = self.maker, source, filters, count
        return build_program(recipe, tiling, filters.arithmetic.work, is_plain(&source))

    cdef bint add_fft(self, Operand source, const Filter* job, const Filter* direct, Tiling tiling) except -1:
        """Add the filter as transforms, if that is asked for or beats the `direct` form with this tiling."""
        cdef Schedule schedule = self.schedule
        cdef const Arithmetic* arithmetic = &job.arithmetic
        cdef Promise promise = WHOLE_AND_LOCAL if self.method == FFT else self.promise
        cdef double taps = window_taps(job.window, schedule.ndim)
        cdef double allowed = self.halves_tolerance or tolerance(arithmetic.work, taps)
        cdef double rival = INFINITY if self.method == FFT or eager else tiling.nanoseconds
        if promise == AS_DIRECT_SUMS:  # few taps have a tolerance that a plain transform seldom meets
            rival = rival / FFT_GUARD_FACTOR if allowed > tolerance(arithmetic.work, FEW_TAPS) or eager else 0
        else:  # only direct sums would then have the weights to arrange
            rival += SEARCH_NANOSECONDS * job.term.factors.stored
        if (self.method == DIRECT or rival < least_fft_nanoseconds(schedule, job.window, arithmetic.work)
                or not allows_fft(job)):
            return False
        if arithmetic.omit and not arithmetic.has_one_sign and direct.term.count > 1 and self.method != FFT:
            return False  # its windows with gaps would be summed directly, and without an axis at a time
        cdef Number fill = arithmetic.fill
        cdef Program sums = None
        cdef bint has_divisor = arithmetic.omit and (arithmetic.pauses or arithmetic.resumes)
        if arithmetic.resumes and has_divisor:
            fill = fill_of_sum(arithmetic, SIZES_BY_DATA)
            fill.imaginary = fill_of_sum(arithmetic, SIZES_BY_PRESENT).real
        elif arithmetic.resumes:
            fill = fill_of_sum(arithmetic, WEIGHTS_BY_DATA)
        cdef bint has_two_parts = not has_divisor and (source.parts == 2 or fill.imaginary != 0 or is_complex(job.term))
        cdef FftStage stage = tiled_fft(schedule, job.window, job.term.factors, &source, arithmetic.work, has_two_parts,
                                        fill.real == fill.imaginary == 0, arithmetic.omit)
        if stage is None or stage.nanoseconds + (job.term.count > 1) * SEARCH_NANOSECONDS * taps > rival:
            return False
        if self.add_halves(source, direct, tiling, True):
            return True
        stage.task.promise, stage.task.tolerance, stage.task.gain = promise, allowed, arithmetic.gain
        stage.task.missing = RESCALED if arithmetic.omit else SUMMED_DIRECTLY if arithmetic.skip_zeros else PROPAGATED
        stage.task.reads_divisor = has_divisor and arithmetic.resumes
        stage.task.writes_divisor = has_divisor and arithmetic.pauses
        stage.task.may_clip &= stage.task.missing == PROPAGATED
        if promise != LOCAL or stage.task.missing != PROPAGATED:
            outputs = window_outputs(job.window, schedule.ndim)
            stage.task.direct_nanoseconds = 1e4 if eager else tiling.nanoseconds / outputs
        is_dear = taps >= min(UNPROGRAMMED_TAPS, PROGRAM_SHARE * stage.nanoseconds)
        if stage.task.direct_nanoseconds and not (stage.task.may_clip and is_dear):
            sums = self.direct_program(source, direct, 1, self.tiling(source, direct, 1, -1, False))
        kernel = self.maker.dense(self.maker.normalised_sizes(job.term) if has_divisor else job.term)
        stage.bind(schedule, job.window, kernel.factors, source, fill, job.destination,
                   0 if arithmetic.pauses else arithmetic.offset, sums)
        schedule.stages.append(stage)
        if schedule.reasons is not None:
            schedule.reasons.append(f"{stage.describe()}; {WHY_FFT[self.method]}")
        return True

    cdef bint add_halves(self, Operand source, const Filter* job, Tiling tiling, bint only_apart) except -1:
        """Give one factor a stage of its own, if fusing it is wasteful, or if each half could be an FFT.

        That needs the middle to be apart from the result.
        """
        cdef const Arithmetic* arithmetic = &job.arithmetic
        cdef Term term = job.term
        cdef Filter first = job[0], second = job[0]
        cdef Filter half
        cdef Operand inputs
        cdef Split halves
        cdef Size longest = 0
        cdef int last = term.count - 1, parts = 0
        cdef bint rounds_each = arithmetic.in_order or arithmetic.rounding == CAST
        for factor in term.factors[:term.count]:
            longest = max(factor.taps, longest)
        cdef bint is_long = self.method != DIRECT and longest > LONG_FACTOR_TAPS and not rounds_each
        is_long &= has_few_sums(arithmetic) and not is_whole(term)  # the second half would not know its sums were exact
        if not (is_long or (tiling.is_mostly_halo and not only_apart)):
            return False
        if term.count < 2 or not (rounds_each or is_float(arithmetic.work)):
            return False
        cdef int axis = term.factors[last].sides.axis if rounds_each else tiling.longest_outer_axis()
        if axis < 0:
            return False
        first.term = self.maker.term(term.factors, term.count)
        for index in range(last):
            if first.term.factors[index].sides.axis == axis:
                first.term.factors[index], first.term.factors[last] = term.factors[last], term.factors[index]
        first.term.count, second.term = last, Term(first.term.factors + last, 1)
        if not rounds_each:  # so that the first half cannot overflow
            scale = power_above(magnitude(first.term))
            first.term.factors.scale /= scale
            second.term.factors.scale *= scale
        first.arithmetic.pauses = second.arithmetic.resumes = True
        second.arithmetic.early_parts, second.arithmetic.early_total = 1 + is_complex(first.term), total(first.term)
        for which in range(SUMS):
            parts += parts_of_sum(&second.arithmetic, which)
        if not tiling.split(job.window, axis, job.destination, job.destination.type if rounds_each else arithmetic.work,
                            parts, is_long, &halves, not only_apart):
            return False
        if only_apart and halves.untiled_axis >= 0:
            return False

        cdef list reasons = self.schedule.reasons
        cdef int method = self.method
        cdef double allowed = self.halves_tolerance
        self.method = DIRECT if is_whole(term) else method
        self.halves_tolerance = allowed or 0.75 / term.count * tolerance(  # the factors may be off by the rest
            arithmetic.work, window_taps(job.window, self.schedule.ndim))
        for number in range(halves.pieces):
            self.schedule.reasons = None if reasons is None else []
            inputs, second.destination = source, job.destination
            piece = tiling.piece(halves, number, &inputs, &second.destination)
            first.window, first.destination, second.window = piece.inner, piece.middle, piece.outer
            for is_second in range(2):
                half = second if is_second else first
                half.term = self.maker.term(half.term.factors, half.term.count)  # `add` spoils it
                self.add(piece.middle if is_second else inputs, &half, 1, piece.untiled_axis if is_second else -1)
        if reasons is not None:
            steps = ", then ".join([reason.partition(":")[0] for reason in self.schedule.reasons])
            reasons.append(f"{describe(job)}; too long to fuse, so taken in turn: {steps}")
        self.schedule.reasons, self.method, self.halves_tolerance = reasons, method, allowed
        return True
