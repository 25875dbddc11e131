"""The plan of a correlation: it reads each kernel, places its windows, and has its stages chosen."""

cimport cython
cimport numpy as cnp
from cpython.pyport cimport PY_SSIZE_T_MAX
from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY, NAN, fabs, floor, fmod, frexp, ldexp
from libc.stdint cimport int64_t, uint16_t, uint64_t
from libc.string cimport memcmp
from libcpp.vector cimport vector

from convfast._engine.compiler.builder cimport (
    Builder, Draft, Parts, Recipe, build_program, line_of, part_at, put_number,
)
from convfast._engine.compiler.program cimport Cut, Program, View
from convfast._engine.compiler.tiling cimport Demand, Split, Tiling, tiling_for
from convfast._engine.core.factors cimport *
from convfast._engine.core.geometry cimport *
from convfast._engine.core.layout cimport *
from convfast._engine.ops.fft.stage cimport FftStage, eager, least_fft_nanoseconds, tiled_fft
from convfast._engine.ops.pool.pooling cimport Taps, byte_division, reducer_of
from convfast._engine.runtime.plan cimport Plan, Schedule, miniature
from convfast._native.fourier cimport (AS_DIRECT_SUMS, LOCAL, PROPAGATED, RESCALED, SUMMED_DIRECTLY, WHOLE_AND_LOCAL,
                                       Promise)
from convfast._native.loop cimport *

import numpy as np

from convfast._engine.core import contract, costs

cnp.import_array()

ctypedef fused summed:
    float
    double
    uint16_t
    uint64_t

include "arithmetic.pxi"
include "weighing.pxi"
include "lines.pxi"
include "mirrored.pxi"
include "in_order.pxi"
include "recipe.pxi"
include "choosing.pxi"


class NonFiniteWeights(ValueError):
    """A kernel holds NaN or infinity."""


cdef int check_weights(weights, const Factor* factor, name, bint may_be_infinite) except -1:
    if factor.stored == 0:
        raise ValueError(f"{name} has shape {np.shape(weights)}; it needs at least one dimension, and none empty")
    if not (may_be_infinite or factor.traits.magnitude < INFINITY):
        for index in np.argwhere(~np.isfinite(weights))[:1].tolist():
            raise NonFiniteWeights(f"{name} holds {np.asarray(weights)[tuple(index)]} at {tuple(index)}; "
                                   "every weight must be finite, not NaN or infinity")
    return 0


cdef int broadcast(Schedule schedule, Geometry geometry, Factor* factor, Size* shape, name) except -1:
    """Sort the sides of a kernel that has the array's dimensions into taps and items. The shape may grow to fit."""
    cdef Side[MAX_AXES] given
    cdef Size* strides = <Size*>schedule.source.strides
    cdef Size* mask_strides = <Size*>schedule.source.mask_strides
    for index in range(factor.ndim):
        given[index] = factor.sides[index]
    factor.ndim, factor.taps = geometry.count, 1
    for index in range(geometry.count):
        factor.sides[index] = given[geometry.rules[index].axis]
        factor.taps, given[geometry.rules[index].axis].length = factor.taps * factor.sides[index].length, 1
    for side in given[:geometry.ndim]:
        if side.length == 1:
            continue
        if shape[side.axis] == 1:
            shape[side.axis], strides[side.axis] = side.length, 0
            if mask_strides != NULL:
                mask_strides[side.axis] = 0
        elif shape[side.axis] != side.length:
            raise ValueError(f"{name} has the dimensions of x, so it broadcasts along axis {side.axis}, which is not "
                             f"filtered; but it has {side.length} items there, and x has {shape[side.axis]}")
        if side.step < 0:  # items are not reversed with the taps
            factor.first, side.step = factor.first + (side.length - 1) * side.step, -side.step
        factor.sides[factor.ndim + factor.item_ndim] = side
        factor.item_ndim += 1
        schedule.coupled_axes |= <uint64_t>1 << side.axis
    return 0


@cython.final
cdef class Correlation(Plan):
    """Its stencil is a kernel (an array, or a tuple of vectors), or a list of kernels, whose results are stacked."""

    cdef Arithmetic arithmetic
    cdef int method
    cdef Promise promise
    cdef bint flip, any_weights

    def __init__(self, request, geometry, dtype, cnp.dtype work not None, fill):
        """`work` is the least precise type that it may compute in."""
        super().__init__(geometry, dtype)
        conventions = request.conventions
        self.flip, self.any_weights = request.flip, conventions.any_weights
        self.method = ("auto", "direct", "fft").index(request.method)
        self.promise = LOCAL if conventions.fft_round_off else AS_DIRECT_SUMS
        self.arithmetic.work, self.arithmetic.fill = element_type(work), read_number(fill)
        self.arithmetic.omit, self.arithmetic.offset = request.nan == "omit", conventions.offset
        self.arithmetic.skip_zeros, self.arithmetic.in_order = conventions.skip_zeros, conventions.in_order
        self.arithmetic.rounding = ("ties_even", "ties_up", "cast").index(conventions.rounding)
        self.arithmetic.total = (None, "sum", "norm").index(conventions.total)

    cdef Term read_kernel(self, Schedule schedule, FactorMaker maker, kernel, name, Size* shape, Size* taps) except *:
        """Also gives the taps along each filtered axis."""
        cdef Geometry geometry = self.geometry
        cdef Factor[MAX_AXES] factors
        cdef int count = 0
        if type(kernel) is not tuple:
            factors[0], count = maker.read(kernel, self.flip), 1
            check_weights(kernel, factors, name, self.any_weights)
            if geometry.count < factors[0].ndim == geometry.ndim:
                broadcast(schedule, geometry, factors, shape, name)
            if factors[0].ndim == geometry.count:
                for index in range(geometry.count):
                    side = factors[0].sides + index
                    side.axis, taps[index] = geometry.rules[index].axis, side.length
                return maker.term(factors, 1)
        elif len(<tuple>kernel) == geometry.count:
            for index in range(geometry.count):
                weights, taps[index] = (<tuple>kernel)[index], 1
                if weights is not None or (count == 0 and index == geometry.count - 1):
                    factors[count] = maker.read([1.0] if weights is None else weights, self.flip)
                    check_weights(weights, factors + count, name, self.any_weights)
                    factors[count].sides.axis, taps[index] = geometry.rules[index].axis, factors[count].taps
                    count += 1
            return maker.term(factors, count)
        raise ValueError(f"axes={geometry.axes} names {geometry.count} axes, but {name} has "
                         f"{len(kernel) if type(kernel) is tuple else factors[0].ndim} dimensions")

    cdef int bind(self, Schedule schedule, cnp.ndarray x, stencil, cnp.ndarray out) except -1:
        cdef bint is_bank = type(stencil) is list, is_stacked = is_bank and self.arithmetic.total == STACKED
        cdef int count = len(<list>stencil) if is_bank else 1
        cdef Filter* filters = <Filter*>schedule.arena.take(count * sizeof(Filter))
        cdef Size[MAX_AXES] shape, taps
        cdef Chooser chooser = Chooser.__new__(Chooser)
        chooser.schedule, chooser.method, chooser.promise = schedule, self.method, self.promise
        chooser.maker = maker_of(schedule.arena, schedule.loops)
        for axis in range(schedule.ndim):
            shape[axis] = cnp.PyArray_DIM(x, axis)
        for index in range(count):
            job, name = filters + index, f"kernels[{index}]" if is_bank else "kernel"
            kernel = (<list>stencil)[index] if is_bank else stencil
            job.term = self.read_kernel(schedule, chooser.maker, kernel, name, shape, taps)
            job.window = schedule.new_window(NULL)
            self.geometry.place(shape, taps, job.window, name)
            check_same_outputs(job.window, filters.window, schedule.ndim, name)
            if schedule.windows is not None:
                schedule.windows.append(window_record(job.window, schedule.ndim))
        if not schedule.lay_out_result(filters.window, count * is_stacked, self.dtype, out):
            return 0
        for index in range(count):
            job = filters + index
            job.destination = item_of(schedule.destination, index) if is_stacked else schedule.destination
            job.arithmetic = arithmetic_for(self.arithmetic, job.term, &schedule.source, job.destination.type)
            job.term = derivative_apart(chooser.maker, job)
        if self.arithmetic.total != STACKED:
            return chooser.add_total(schedule.source, filters, count)
        return chooser.add(schedule.source, filters, count, -1)


cdef int check_same_outputs(const Axis* window, const Axis* first, int ndim, name) except -1:
    for index in range(ndim):
        if window[index].outputs != first[index].outputs:
            raise ValueError(
                f"{name} gives a result of shape {tuple([axis.outputs for axis in window[:ndim]])}, but kernels[0] "
                f"gives {tuple([axis.outputs for axis in first[:ndim]])}; use padding='same', or kernels of one shape")
    return 0
