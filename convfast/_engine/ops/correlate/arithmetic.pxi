# How a kernel's sums are made, apart from where its windows lie: in which type, in which form, and at what cost.

cdef double STAGING_CYCLES = costs.STAGING_CYCLES, PASS_CYCLES = costs.PASS_CYCLES
cdef double CYCLE_NANOSECONDS = costs.CYCLE_NANOSECONDS, SEARCH_NANOSECONDS = costs.SEARCH_NANOSECONDS
cdef Size BOX_TAPS = costs.BOX_TAPS, BOX_OUTPUTS = costs.BOX_OUTPUTS, SEPARATED_TAPS = costs.SEPARATED_TAPS
cdef Size NARROW_TAPS = costs.NARROW_TAPS, FEW_TAPS = contract.FEW_TAPS

cdef enum:  # roundings
    TIES_EVEN, TIES_UP, CAST

cdef enum:  # what becomes of a bank's results
    STACKED, SUMMED, NORM

cdef enum:
    MOST_SHIFT = 8

cdef struct Arithmetic:
    int work
    Number fill
    bint omit, skip_zeros, in_order
    int rounding, total
    double offset
    double slack  # if not 0, any sum that is this close to an integer is that integer, but for round-off
    int shift  # the sums are 16-bit, and are divided by this power of two to give bytes
    # Under `omit`: the weights have one sign, so a ratio of two sums times their total gives the result.
    bint has_one_sign
    double gain
    # A filter may be cut into stages, between which a temporary holds its sums. All but the first `resume` from
    # there, and all but the last `pause`.
    bint resumes, pauses
    int data_parts  # 2 if the data or the fill is complex
    int early_parts  # 2 if the weights of an earlier stage were
    Number early_total  # of those weights

# One kernel's part of a stage.
cdef struct Filter:
    Term term
    Axis* window
    Operand destination
    Arithmetic arithmetic


cdef inline bint keeps_order(const Arithmetic* arithmetic) noexcept:
    """Whether the factors must be applied as they are given, with a rounding after each."""
    return arithmetic.in_order or (arithmetic.rounding == CAST and is_float(arithmetic.work))


cdef inline bint is_line(const Factor* factor) noexcept:
    for side in factor.sides[:factor.ndim]:
        if side.length == factor.taps:
            return True
    return False


cdef inline bint is_flat(const Factor* factor) noexcept:
    return factor.traits.lowest == factor.traits.highest and factor.imaginary == NULL and (
        factor.traits.magnitude < INFINITY)


cdef inline bint is_odd(const Factor* factor) noexcept:
    """Whether it is odd along a side, and flat data would leave round-off unless its halves were summed apart."""
    cdef int exponent
    for side in range(factor.ndim):
        if is_odd_along(factor, side):
            return factor.taps > 3 or frexp(factor.traits.highest, &exponent) != 0.5
    return False


cdef bint is_box(const Factor* factor, const Axis* window, const Arithmetic* arithmetic) noexcept:
    """Whether it is applied as a sliding sum, which repays only outputs that share their terms."""
    if (factor.taps < BOX_TAPS or not is_flat(factor) or not is_float(arithmetic.work) or arithmetic.in_order
            or arithmetic.rounding == TIES_UP or factor.item_ndim
            or (arithmetic.skip_zeros and factor.traits.has_zeros)):
        return False
    for side in factor.sides[:factor.ndim]:
        if side.length == factor.taps:
            return window[side.axis].outputs >= BOX_OUTPUTS
    return False


cdef int innermost(const Axis* window, int ndim, const Operand* source) noexcept:
    """The axis that rows will run along."""
    cdef double gap, least = INFINITY
    cdef int best = 0
    for index in range(ndim):
        gap = distance(source.strides[index]) + 1e30 * (is_batch(window + index) and window[index].size < 16)
        if gap < least:
            best, least = index, gap
    return best


cdef double cycles_of(Schedule schedule, Term term, const Axis* window, const Operand* source,
                      const Arithmetic* arithmetic) noexcept:
    """For one vector of outputs. Of a factor whose highest weight is NaN, only the sides and the traits are read."""
    cdef int inner = innermost(window, schedule.ndim, source), work = arithmetic.work
    cdef double width = source.parts + (arithmetic.omit and not arithmetic.resumes), inputs = 1, each, applied
    cdef Size along
    for axis in window[:schedule.ndim]:
        inputs *= min(axis.stride, axis.taps)  # read for each output
    cdef double result = STAGING_CYCLES * width * inputs
    if arithmetic.omit and not arithmetic.has_one_sign and not arithmetic.resumes:
        width *= 2
    for is_last in range(2):  # the factor that runs along the rows comes last
        for index in range(term.count):
            factor, along, applied = term.factors + index, 0, 1
            for side in factor.sides[:factor.ndim]:
                along = side.length if side.axis == inner else along
                applied *= min(window[side.axis].stride, window[side.axis].taps)
            if (along > 0) != is_last:
                continue
            # Two multiply-adds a cycle, or one if each needs its own unaligned load.
            each = 0.55
            if max(along, 1) == factor.taps:
                each = max(min(schedule.loops.vector_bytes // size_of(work) / <double>factor.taps, 1), each)
            if mirrored_side(factor, inner, window, arithmetic) >= 0:
                each = MIRRORED_CYCLES
            if arithmetic.in_order or not is_float(work):  # no fused multiply-add
                each = max(each, 2 if work == I8 else 0.9)
            each = 0.6 * BOX_TAPS if is_box(factor, window, arithmetic) else each * factor.taps
            inputs /= applied
            result += (each * (1 + (factor.imaginary != NULL)) + PASS_CYCLES) * width * inputs
            width = max(width, 1 + (factor.imaginary != NULL))
    return result


cdef Term derivative_apart(FactorMaker maker, const Filter* job) except *:
    """A sampled odd derivative as the lines that it was multiplied out from: only a line gives 0 on flat data."""
    cdef const Factor* given = job.term.factors
    if (job.term.count > 1 or not is_odd(given) or is_line(given) or job.arithmetic.skip_zeros
            or keeps_order(&job.arithmetic)):
        return job.term
    if given.taps == 9 and given.traits.highest < 1 and fmod(given.traits.highest, 2.0**-8) == 0:
        return job.term  # a stencil such as Sobel's over 8, which is much faster in one pass
    return maker.separated(job.term, 4 * given.ndim * DBL_EPSILON)


cdef Term cheapest_form(Schedule schedule, FactorMaker maker, Filter job, const Operand* source) except *:
    """The kernel as one factor, or as one for each axis."""
    cdef Factor[MAX_AXES] factors
    cdef Side[MAX_AXES] sides
    cdef Term term = job.term
    cdef const Factor* given = term.factors
    cdef const Arithmetic* arithmetic = &job.arithmetic
    cdef double taps = window_taps(job.window, schedule.ndim), saved
    if keeps_order(arithmetic) or given.item_ndim:
        return term
    if term.count > 1:
        for index in range(term.count):
            # In a pass of its own, a derivative gives exactly 0 on flat data; multiplied out, it would leave round-off.
            cancels = fabs(given[index].traits.total) < 1e-12 * given[index].traits.magnitude
            if given[index].integers != NULL or (cancels and (is_float(source.type) or not is_whole(term))):
                return term
            sides[index] = given[index].sides[0]
        if taps > FEW_TAPS or (not is_float(arithmetic.work) and not magnitude(term) < 2.0**51):
            return term
        factors[0] = given[0]
        factors[0].sides, factors[0].ndim, factors[0].taps = sides, term.count, <Size>taps
        factors[0].traits.highest = NAN
        saved = (cycles_of(schedule, term, job.window, source, arithmetic)
                 - cycles_of(schedule, Term(&factors[0], 1), job.window, source, arithmetic))
        return maker.dense(term) if saved > 0 else term

    if (given.taps < SEPARATED_TAPS or is_line(given) or not 0 < magnitude(term) < INFINITY or given.integers != NULL
            or (arithmetic.skip_zeros and given.traits.has_zeros)):
        return term
    for index in range(given.ndim):
        factors[index] = given[0]
        factors[index].sides, factors[index].ndim = given.sides + index, 1
        factors[index].taps = given.sides[index].length
    saved = (cycles_of(schedule, term, job.window, source, arithmetic)
             - cycles_of(schedule, Term(&factors[0], given.ndim), job.window, source, arithmetic))
    saved *= CYCLE_NANOSECONDS * window_outputs(job.window, schedule.ndim) * size_of(arithmetic.work)
    if saved <= SEARCH_NANOSECONDS * taps * schedule.loops.vector_bytes * (not miniature):
        return term
    # The factors may be off by what the passes' own round-off leaves of the tolerance.
    cdef double left = 1 - round_off(Term(&factors[0], given.ndim), arithmetic.work, arithmetic.omit)
    if left < 0:
        return term
    return maker.separated(term, tolerance(arithmetic.work, taps) * min(left, 0.25) / (1 + arithmetic.omit))


cdef int make_whole(FactorMaker maker, Factor* factor) except -2:
    """Multiply a factor by the least power of two that makes it small whole numbers. Returns the exponent, or -1."""
    cdef long long bits = 1 << MOST_SHIFT
    cdef int shift = MOST_SHIFT
    cdef double scaled
    if factor.imaginary != NULL or factor.stored > NARROW_TAPS or factor.scale != 1:
        return -1
    for weight in factor.real[:factor.stored]:
        scaled = weight * (1 << MOST_SHIFT)
        if not fabs(scaled) <= 2**16 or scaled != <long long>scaled:
            return -1
        bits |= <long long>scaled
    while not bits & 1:
        bits, shift = bits >> 1, shift - 1
    cdef double* weights = <double*>maker.arena.take(8 * factor.stored)
    for index in range(factor.stored):
        weights[index] = factor.real[index] * (1 << shift)
    factor.real = weights
    maker.survey(factor)
    return shift


cdef Filter in_16_bits(FactorMaker maker, Filter job, const Operand* source) except *:
    """Bytes fill twice as many 16-bit lanes as float32 ones. The filter that uses them, if its sums are exact there."""
    cdef Arithmetic* arithmetic = &job.arithmetic
    cdef int result = job.destination.type, shift = 0, exponent
    cdef double fill = arithmetic.fill.real
    if (size_of(source.type) > 1 or not is_plain(source) or not is_plain(&job.destination) or arithmetic.omit
            or arithmetic.offset or arithmetic.in_order or arithmetic.rounding == CAST or arithmetic.pauses
            or not (0 <= fill < (128 if source.type == I1 else 256) and fill == floor(fill))
            or job.term.factors.item_ndim):
        return job
    cdef Term term = maker.term(job.term.factors, job.term.count)
    for index in range(term.count):
        exponent = make_whole(maker, term.factors + index)
        shift += exponent
        if exponent < 0 or shift > MOST_SHIFT:
            return job
    cdef double gain = total(term).real, size = magnitude(term)
    if shift:  # a weighted mean, whose sums are unsigned
        fits = source.type == result == U1 and size == gain <= 1 << shift
    else:  # sums may wrap on the way, but must end within int16
        fits = (255 * (size + fabs(gain)) / 2 + 128 * (source.type == I1) * (size - fabs(gain)) / 2 < 2**15
                and result in (I1, U1, I2, F4, F8))
    if fits and size:
        job.term, arithmetic.work, arithmetic.shift = term, I2, shift
    return job


cdef Size longest_mean(Term term) noexcept:
    """The most taps in a factor, if all are plain means; or else 0."""
    cdef Size longest = 0
    for factor in term.factors[:term.count]:
        if not is_flat(&factor) or factor.real[0] != 1.0 / factor.taps:
            return 0
        longest = max(factor.taps, longest)
    return longest


cdef void cast_integers(Arithmetic* arithmetic, Term term, double largest, int result) noexcept:
    """Make sums of integers up to `largest` exact where they can be, and quicker, before they are cast."""
    cdef Size taps = 0 if arithmetic.in_order else longest_mean(term)
    if is_whole(term):
        arithmetic.in_order = arithmetic.skip_zeros = False
        if size_of(result) > 2 and is_signed(result) and largest * magnitude(term) < 2.0**31:
            arithmetic.rounding = TIES_EVEN  # there is nothing to round or to wrap
        else:
            arithmetic.work = I2 if size_of(result) <= 2 else I8
    elif taps:  # a mean is a multiple of 1 / taps
        arithmetic.slack = 0.25 / taps
        largest = max(largest, ldexp(1, 8 * size_of(result)))
        if (taps + 2) * unit_round_off(4) * largest < arithmetic.slack:
            arithmetic.work = F4


cdef Arithmetic arithmetic_for(Arithmetic arithmetic, Term term, const Operand* source, int result) noexcept:
    """A plan's arithmetic, adjusted to these weights."""
    cdef double size = magnitude(term), faintest = 1, fill = arithmetic.fill.real
    cdef bint has_zeros = False
    for factor in term.factors[:term.count]:
        faintest *= factor.traits.faintest / factor.traits.magnitude
        has_zeros |= factor.traits.has_zeros
    arithmetic.data_parts = 2 if source.parts == 2 or arithmetic.fill.imaginary else 1
    # A zero tap can change a sum only if it meets a value that is not finite.
    arithmetic.skip_zeros &= arithmetic.in_order or (has_zeros and (is_float(source.type) or not fabs(fill) < INFINITY))
    if arithmetic.omit:
        arithmetic.has_one_sign = has_one_sign(term) and not term.factors.item_ndim
        arithmetic.gain = total(term).real
    # Under `omit` the faintest weight may be the only one that counts, so its products must not underflow.
    if (size and not 1e-30 < size < 1e30) or (arithmetic.omit and faintest < 1e-20):
        arithmetic.work = F8
    elif (source.type <= I2 and (is_float(result) or size_of(result) <= 2) and is_whole(term) and fill == floor(fill)
          and not (arithmetic.in_order or arithmetic.omit or arithmetic.offset or arithmetic.fill.imaginary)
          and size * max(ldexp(1, 8 * size_of(source.type)), fabs(fill)) < 2**24):
        arithmetic.work = F4  # which is then exact
    elif arithmetic.work == F4 and round_off(term, F4, arithmetic.omit) > 1:
        arithmetic.work = F8
    if is_float(result):
        arithmetic.rounding = TIES_EVEN
    elif arithmetic.rounding == CAST:
        arithmetic.work = F8
        if not is_float(source.type) and fill == floor(fill) and fabs(fill) <= 2.0**64:
            cast_integers(&arithmetic, term, max(ldexp(1, 8 * size_of(source.type)), fabs(fill)), result)
    return arithmetic
