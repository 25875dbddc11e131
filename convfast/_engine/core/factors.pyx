"""A kernel's weights as a product of factors, and the other forms that they can take."""

cimport cython
cimport numpy as cnp
from libc.math cimport INFINITY, fabs, frexp, hypot, ldexp
from libc.string cimport memset

from convfast._engine.core.geometry cimport MAX_AXES, common_divisor, distance, distinct_taps, overrun, period_of
from convfast._native.loop cimport size_of

import itertools

from convfast._engine.core import contract

cnp.import_array()

cdef enum:
    COPIED_WEIGHTS = 1024  # more than any key of the cache holds, so a kept schedule never reads the caller's array

cdef double FEW_TAPS = contract.FEW_TAPS
cdef Size TERMS_PER_SUM = contract.TERMS_PER_SUM
# The contract's rules, by whether the sums are in float64, have many taps, and are part of a ratio.
cdef double[2][2] TOLERANCES
cdef Size[2][2][2] TERMS
for is_double, many, ratio in itertools.product(range(2), repeat=3):
    TOLERANCES[is_double][many] = contract.tolerance(4 << is_double, contract.FEW_TAPS + many)
    TERMS[is_double][many][ratio] = contract.accumulator_terms(4 << is_double, contract.FEW_TAPS + many, ratio)


cdef double tolerance(int work, double taps) noexcept nogil:
    return TOLERANCES[size_of(work) > 4][taps > FEW_TAPS]


cdef Size terms_per_sum(int work, double taps, bint in_ratio) noexcept nogil:
    return TERMS[size_of(work) != 4][taps > FEW_TAPS][in_ratio != 0]


cdef double round_off(Term term, int work, bint in_ratio) noexcept nogil:
    """The worst error of direct sums, as a share of the tolerance. `contract.py` derives it."""
    cdef double taps = 1, units = 1, terms, banks
    for factor in term.factors[:term.count]:
        taps *= factor.taps
    cdef Size most = terms_per_sum(work, taps, in_ratio)
    for factor in term.factors[:term.count]:
        terms = factor.taps * (1 + (factor.imaginary != NULL))
        banks = <Size>(terms / (most - 5))  # a column of six taps is never split between two
        units += min(terms, most) + min(banks, TERMS_PER_SUM) + banks / TERMS_PER_SUM + 1
    units = 2 * units + 3 if in_ratio else 1.4143 * units if is_complex(term) else units
    return units * unit_round_off(size_of(work)) / tolerance(work, taps)


cdef Number total(Term term) noexcept nogil:
    cdef Number result = Number(1, 0, 0)
    for factor in term.factors[:term.count]:
        result = product(result, Number(factor.traits.total * factor.scale, factor.imaginary_total * factor.scale, 0))
    return result


cdef double magnitude(Term term) noexcept nogil:
    """The sum of the weights' sizes; with a kernel for each item, over all of them."""
    cdef double result = 1
    for factor in term.factors[:term.count]:
        result *= factor.traits.magnitude * factor.scale
    return result


cdef bint is_whole(Term term) noexcept nogil:
    for factor in term.factors[:term.count]:
        if not factor.traits.is_whole or factor.scale != 1:
            return False
    return True


cdef bint is_complex(Term term) noexcept nogil:
    for factor in term.factors[:term.count]:
        if factor.imaginary != NULL:
            return True
    return False


cdef bint has_one_sign(Term term) noexcept nogil:
    for factor in term.factors[:term.count]:
        if factor.imaginary != NULL or factor.traits.lowest < 0 < factor.traits.highest:
            return False
    return True


cdef bint is_odd_along(const Factor* factor, int side) noexcept nogil:
    """Whether its weights change sign about the middle of a side, as an odd derivative's do, and are not whole."""
    cdef Size[MAX_AXES] position
    cdef Size index = factor.first, last = factor.sides[side].length - 1
    if (factor.traits.lowest != -factor.traits.highest or factor.traits.is_whole or factor.imaginary != NULL
            or factor.item_ndim or last % 2):
        return False
    memset(position, 0, factor.ndim * sizeof(Size))
    while factor.real[index] == -factor.real[index + (last - 2 * position[side]) * factor.sides[side].step]:
        if not advance(factor.sides, factor.ndim, position, &index):
            return True
    return False


cdef uint64_t item_axes(Term term) noexcept nogil:
    """A bit for each axis of the array along which the weights change from item to item."""
    cdef uint64_t axes = 0
    for side in term.factors.sides[term.factors.ndim:term.factors.ndim + term.factors.item_ndim]:
        axes |= <uint64_t>1 << side.axis
    return axes


cdef inline double size_of_weight(Number weight) noexcept nogil:
    return hypot(weight.real, weight.imaginary) if weight.imaginary else fabs(weight.real)


cdef inline void put_weight(Factor* factor, Size index, Number weight) noexcept nogil:
    (<double*>factor.real)[index] = weight.real
    if factor.imaginary != NULL:
        (<double*>factor.imaginary)[index] = weight.imaginary


cdef double folded_sum(const double* weights, Size step, Size count) noexcept nogil:
    """Pairwise, since there may be millions."""
    cdef double result = 0
    if count > 32:
        return folded_sum(weights, step, count // 2) + folded_sum(weights + count // 2 * step, step, count - count // 2)
    for index in range(count):
        result += weights[index * step]
    return result


cdef bint make_primitive(Factor* line, double largest) noexcept nogil:
    """Scale a real line to whole numbers with no common divisor, if it is small integers times a power of two."""
    cdef int exponent
    cdef Size divisor = 0
    cdef double scaled
    frexp(largest, &exponent)
    cdef double scale = ldexp(1, 40 - exponent)
    for weight in line.real[:line.taps]:
        scaled = weight * scale
        if not fabs(scaled) < 2.0**41 or scaled != <Size>scaled or (scaled == 0) != (weight == 0):
            return False
        divisor = common_divisor(<Size>scaled, divisor)
    for index in range(line.taps):
        (<double*>line.real)[index] = line.real[index] * scale / divisor
    return True


cdef FactorMaker maker_of(Arena arena, const Loops* loops):
    cdef FactorMaker maker = FactorMaker.__new__(FactorMaker)
    maker.arena, maker.loops = arena, loops
    return maker


@cython.final
@cython.no_gc
@cython.freelist(2)
cdef class FactorMaker:
    """Makes factors, in the memory of an arena."""

    cdef Factor read(self, weights, bint flip) except *:
        """From an array or a list of floats. Side `i` is its axis `i`, which the caller lays along the array's."""
        cdef char kind = (<cnp.ndarray>weights).descr.kind if cnp.PyArray_Check(weights) else c"f"
        if (cnp.PyArray_Check(weights) and cnp.PyArray_NDIM(weights) == 1 and cnp.PyArray_STRIDE(weights, 0) == -8
                and cnp.PyArray_SIZE(weights) > COPIED_WEIGHTS):  # a reversed line needs no copy
            weights, flip = weights[::-1], not flip
        cdef cnp.ndarray array = cnp.PyArray_FROM_OTF(weights, cnp.NPY_CDOUBLE if kind == c"c" else cnp.NPY_DOUBLE,
                                                      cnp.NPY_ARRAY_IN_ARRAY | cnp.NPY_ARRAY_FORCECAST)
        cdef const double* data = <const double*>cnp.PyArray_DATA(array)
        cdef Side[MAX_AXES] sides
        cdef Factor factor
        cdef Size index
        for index in range(cnp.PyArray_NDIM(array)):
            sides[index] = Side(index, cnp.PyArray_DIM(array, index), 0)
        if kind == c"c" or cnp.PyArray_SIZE(array) <= COPIED_WEIGHTS:
            factor = self.blank(sides, cnp.PyArray_NDIM(array), kind == c"c")
            for index in range(factor.stored):
                put_weight(&factor, index, Number(data[2 * index], data[2 * index + 1], 0) if kind == c"c"
                           else Number(data[index], 0, 0))
        else:
            factor = packed(self.arena, sides, cnp.PyArray_NDIM(array))
            factor.real = data
            self.arena.hold(array)
        self.survey(&factor)
        if (kind == c"i" or kind == c"u") and not factor.traits.magnitude < 2.0**51:
            array = cnp.PyArray_FROM_OTF(weights, cnp.NPY_INT64, cnp.NPY_ARRAY_IN_ARRAY | cnp.NPY_ARRAY_FORCECAST)
            factor.integers = <int64_t*>self.arena.copy(cnp.PyArray_DATA(array), 8 * factor.stored)
            factor.traits.is_whole = True
        if flip:
            for index in range(factor.ndim):
                factor.first += (factor.sides[index].length - 1) * factor.sides[index].step
                factor.sides[index].step *= -1
        return factor

    cdef Factor blank(self, const Side* sides, int ndim, bint is_complex) except *:
        """With room for weights in C order, which the caller fills and surveys."""
        cdef Factor factor = packed(self.arena, sides, ndim)
        factor.real = <double*>self.arena.take(8 * factor.stored)
        if is_complex:
            factor.imaginary = <double*>self.arena.take(8 * factor.stored)
        return factor

    cdef void survey(self, Factor* factor) noexcept:
        """Find its traits."""
        cdef Traits other
        cdef double size
        self.loops.survey(factor.real, factor.stored, &factor.traits)
        if factor.imaginary != NULL:
            self.loops.survey(factor.imaginary, factor.stored, &other)
            factor.imaginary_total = other.total
            factor.traits.is_whole &= other.is_whole
            factor.traits.magnitude, factor.traits.faintest, factor.traits.has_zeros = 0, INFINITY, False
            for index in range(factor.stored):
                size = size_of_weight(weight_at(factor, index))
                factor.traits.magnitude += size
                factor.traits.faintest = min(size or INFINITY, factor.traits.faintest)
                factor.traits.has_zeros |= size == 0

    cdef Term term(self, const Factor* factors, int count) except *:
        """With copies of these factors, which share their weights."""
        return Term(<Factor*>self.arena.copy(factors, count * sizeof(Factor)), count)

    cdef Term dense(self, Term term) except *:
        """Multiplied out to one factor."""
        cdef Side[MAX_AXES] sides
        cdef Size[MAX_AXES] position
        cdef Size done = 1, index, row, tap
        cdef int ndim = 0
        cdef Factor result
        cdef Number outer
        if term.count == 1:
            return term
        for factor in term.factors[:term.count]:
            for side in factor.sides[:factor.ndim]:
                sides[ndim], position[ndim], ndim = side, 0, ndim + 1
        result = self.blank(sides, ndim, is_complex(term))
        put_weight(&result, 0, Number(1, 0, 0))
        for factor in term.factors[:term.count]:
            index = factor.first
            for row in range(done - 1, -1, -1):  # from the end, since each product grows in place
                outer = product(weight_at(&result, row), Number(factor.scale, 0, 0))
                for tap in range(factor.taps):
                    put_weight(&result, row * factor.taps + tap, product(outer, weight_at(&factor, index)))
                    advance(factor.sides, factor.ndim, position, &index)
            done *= factor.taps
        self.survey(&result)
        return self.term(&result, 1)

    cdef Term normalised_sizes(self, Term term) except *:
        """The weights' sizes, scaled to sum to 1."""
        cdef Factor* factor
        cdef double* sizes
        term = self.term(term.factors, term.count)
        for index in range(term.count):
            factor = term.factors + index
            sizes = <double*>self.arena.take(8 * factor.stored)
            for tap in range(factor.stored):
                sizes[tap] = size_of_weight(weight_at(factor, tap)) / (factor.traits.magnitude or 1)
            factor.real, factor.imaginary, factor.integers = sizes, <double*>NULL, <int64_t*>NULL
            factor.scale, factor.imaginary_total = 1, 0
            self.survey(factor)
        return term

    cdef Term folded(self, Term term, Axis* window) except *:
        """Add up the taps that always read the same value, which bounds a kernel's cost by the array's size.

        The term and the window are shortened in place.
        """
        cdef Factor* factor
        cdef Axis* axis
        cdef Axis whole
        cdef Size first, period, cut
        for index in range(term.count):
            factor = term.factors + index
            for side in range(factor.ndim if factor.integers == NULL and not factor.item_ndim else 0):
                axis = window + factor.sides[side].axis
                whole = axis[0]
                first = distinct_taps(axis)
                if axis.taps == whole.taps:
                    continue
                period = axis.taps if period_of(axis) else 1
                cut = (whole.taps // 2 // period - 1) * period
                cut = max(cut if period_of(axis) else min(cut, first, whole.taps - first - axis.taps), 0)
                if whole.taps - 2 * cut <= 4 * axis.taps + 1 and is_odd_along(factor, side):
                    axis.taps, axis.dilation = whole.taps - 2 * cut, whole.dilation
                    axis.before = axis.before if period_of(axis) else whole.before - cut * whole.dilation
                    axis.after = overrun(axis)
                    factor[0] = fold_odd_side(self, factor, side, cut, period)
                else:
                    factor[0] = fold_side(self, factor, side, first, axis.taps, period_of(axis) != 0)
        return term

    cdef Term separated(self, Term term, double allowed) except *:
        """A factor as one line for each axis, if their product matches every tap to `allowed` times its size.

        They are the lines through the largest weight. Those of whole weights are whole, and match exactly.
        """
        cdef const Factor* factor = term.factors
        cdef Size[MAX_AXES] pivot
        cdef Size index = factor.first, centre, tap
        cdef double largest = -1, size
        cdef Number corner = Number(1, 0, 0)
        if is_plainly_dense(factor):
            return term
        cdef Factor* lines = <Factor*>self.arena.take(factor.ndim * sizeof(Factor))
        cdef int side
        for tap in range(factor.stored):
            size = size_of_weight(weight_at(factor, tap))
            if size > largest:
                largest, centre = size, tap
        for side in range(factor.ndim - 1, -1, -1):
            tap = centre // distance(factor.sides[side].step) % factor.sides[side].length
            pivot[side] = tap if factor.sides[side].step > 0 else factor.sides[side].length - 1 - tap
            lines[side] = self.blank(factor.sides + side, 1, factor.imaginary != NULL)
            for tap in range(lines[side].taps):
                index = centre + (tap - pivot[side]) * factor.sides[side].step
                put_weight(lines + side, tap, weight_at(factor, index))
            if side == 0:
                divide_line(lines, corner)
            elif factor.imaginary != NULL or not make_primitive(lines + side, largest):
                if factor.traits.is_whole:
                    return term
                divide_line(lines + side, weight_at(factor, centre))
            corner = product(corner, weight_at(lines + side, pivot[side]))
        if not is_product(factor, lines, 0 if factor.traits.is_whole else allowed):
            return term
        for side in range(factor.ndim):
            self.survey(lines + side)
        lines.scale = factor.scale
        return Term(lines, factor.ndim)


cdef Factor packed(Arena arena, const Side* sides, int ndim) except *:
    """With these sides' axes and lengths, the steps of C order, and no weights."""
    cdef Factor factor
    memset(&factor, 0, sizeof(Factor))
    factor.sides, factor.ndim, factor.taps, factor.scale = <Side*>arena.copy(sides, ndim * sizeof(Side)), ndim, 1, 1
    for side in range(ndim - 1, -1, -1):
        factor.sides[side].step = factor.taps
        factor.taps *= sides[side].length
    factor.stored = factor.taps
    return factor


cdef void divide_line(Factor* line, Number divisor) noexcept nogil:
    cdef double size = size_of_weight(divisor)
    cdef Number turn = Number(divisor.real / size, -divisor.imaginary / size, 0), weight
    for tap in range(line.taps):
        weight = product(weight_at(line, tap), turn)
        put_weight(line, tap, Number(weight.real / size, weight.imaginary / size, 0))


cdef bint is_plainly_dense(const Factor* factor) noexcept nogil:
    """Whether the four real weights at its middle already show that it is no product of lines."""
    cdef Size middle = factor.first, down = 0, along = 0
    for side in factor.sides[:factor.ndim]:
        middle += side.length // 2 * side.step
        if side.length > 1:
            down, along = along, side.step
    cdef double one = factor.real[middle] * factor.real[middle - down - along]
    cdef double other = factor.real[middle - down] * factor.real[middle - along]
    return factor.imaginary == NULL and fabs(one - other) > 1e-3 * fabs(one) + 1e-290


cdef bint is_product(const Factor* factor, const Factor* lines, double allowed) noexcept nogil:
    """Whether the lines' product matches each of the factor's weights."""
    cdef Size[MAX_AXES] position
    cdef Size index = factor.first, tap
    cdef int last = factor.ndim - 1, side
    cdef Number outer, weight, match
    memset(position, 0, factor.ndim * sizeof(Size))
    while True:
        outer = Number(1, 0, 0)
        for side in range(last):
            outer = product(outer, weight_at(lines + side, position[side]))
        for tap in range(lines[last].taps):
            weight = weight_at(factor, index + tap * factor.sides[last].step)
            match = product(outer, weight_at(lines + last, tap))
            match = Number(match.real - weight.real, match.imaginary - weight.imaginary, 0)
            if not size_of_weight(match) <= allowed * size_of_weight(weight):
                return False
        if not advance(factor.sides, last, position, &index):
            return True


cdef Factor fold_side(FactorMaker maker, const Factor* factor, int side, Size first, Size taps, bint repeats) except *:
    """Keep `taps` taps from `first` on. The others join the nearest or, if the border `repeats`, their counterparts."""
    cdef Side[MAX_AXES] sides
    cdef Size[MAX_AXES] position
    cdef Size length = factor.sides[side].length, step = factor.sides[side].step, index = factor.first, start, count
    cdef Number weight = Number(0, 0, 0)
    for other in range(factor.ndim):
        sides[other], position[other] = factor.sides[other], 0
    sides[side].length = taps
    cdef Factor result = maker.blank(sides, factor.ndim, factor.imaginary != NULL)
    for tap in range(result.taps):
        if repeats:
            start, count = 0, (length - position[side] - 1) // taps + 1
        else:
            start = first if position[side] else 0
            count = (length - position[side] if position[side] == taps - 1 else first + 1) - start
        weight.real = folded_sum(factor.real + index + start * step, step * taps if repeats else step, count)
        if factor.imaginary != NULL:
            weight.imaginary = folded_sum(factor.imaginary + index + start * step, step * taps if repeats else step,
                                          count)
        put_weight(&result, tap, weight)
        advance(sides, factor.ndim, position, &index)
    result.scale = factor.scale
    maker.survey(&result)
    return result


cdef Factor fold_odd_side(FactorMaker maker, const Factor* factor, int side, Size cut, Size period) except *:
    """Fold `cut` taps from each end onto the next `period`, so that the weights still cancel exactly."""
    cdef Side[MAX_AXES] sides
    cdef Size[MAX_AXES] position
    cdef Size step = factor.sides[side].step, index = factor.first, near
    for other in range(factor.ndim):
        sides[other], position[other] = factor.sides[other], 0
    sides[side].length -= 2 * cut
    cdef Factor result = maker.blank(sides, factor.ndim, False)
    for tap in range(result.taps):
        near = min(position[side], sides[side].length - 1 - position[side])  # its counterpart in the first half
        line = factor.real + index + (near - position[side]) * step
        weight = folded_sum(line, period * step, cut // period + 1) if near < period else line[cut * step]
        (<double*>result.real)[tap] = weight if near == position[side] else -weight
        advance(sides, factor.ndim, position, &index)
    result.scale = factor.scale
    maker.survey(&result)
    return result
