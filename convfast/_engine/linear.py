"""Correlation by direct sums, as a recipe over a sum of terms; and what it costs."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from convfast._engine import signals
from convfast._engine.arrays import UINT8, UINT16
from convfast._engine.ends import Ends
from convfast._engine.factors import Factor, Term, is_uniform, total
from convfast._engine.program import Builder, build_program
from convfast._engine.signals import Signal
from convfast._engine.sliding import Reducer
from convfast._engine.steps import Action, View, loop
from convfast._engine.tiling import Tiling, lanes
from convfast._engine.weighing import weigh
from convfast._engine.window import Window
from convfast._native.tiles import Program

BOX_TAPS = 28  # from this many equal weights on, a sliding sum is faster
_STAGING_CYCLES = 3.0
_PASS_CYCLES = 2.0
_TRUNCATION_SLACK = 2e-14


class Arithmetic(NamedTuple):
    """How sums are made, apart from their weights."""

    work: np.dtype
    fill: Any = 0
    omit: bool = False
    skip_zeros: bool = False
    truncate: np.dtype | None = None  # the integer type that each pass's result is cast to, as in C
    offset: float = 0
    shift: int = 0  # the sums are 16-bit, and are divided by this power of two to give bytes


def power_above(size: float) -> float:
    """Dividing by it is exact, and leaves less than 1."""
    return 2.0 ** min(max(math.frexp(size)[1], -1000), 1000)


def is_box(weights: np.ndarray, work: np.dtype) -> bool:
    line = max(weights.shape) == weights.size >= BOX_TAPS
    return line and work.kind == weights.dtype.kind == "f" and is_uniform(weights)


def cycles(terms: Sequence[Term], window: Window, inner: int, work: np.dtype, parts: int) -> float:
    """Cycles per vector of outputs, for a signal of `parts` parts whose rows run along axis `inner`."""
    inputs = math.prod(min(axis.stride, axis.taps) for axis in window)  # read for each output
    result = _STAGING_CYCLES * parts * inputs
    for term in terms:
        waiting, width = inputs, parts
        for axes, weights in sorted(term, key=lambda factor: inner in factor.axes):
            waiting //= math.prod(min(window[axis].stride, window[axis].taps) for axis in axes)
            # Two multiply-adds a cycle, or one if each needs its own unaligned load.
            flat = weights.shape[inner] == weights.size
            each = max(min(lanes(work.itemsize) / weights.size, 1), 0.55) if flat else 0.55
            each = each if work.kind == "f" else max(each, 0.9 if work.itemsize == 2 else 2)  # no fused multiply-add
            sums = 0.6 * BOX_TAPS if is_box(weights, work) else each * weights.size
            is_complex = weights.dtype.kind == "c"
            result += (sums * (1 + is_complex) + _PASS_CYCLES) * width * waiting
            width = max(width, 1 + is_complex)
    return result


class _Passes:
    def __init__(self, builder: Builder, arithmetic: Arithmetic) -> None:
        self.builder, self.arithmetic, self.order = builder, arithmetic, builder.tiling.order

    def _in_loop_order(self, term: Term) -> Term:
        """Outermost axis first. Early passes are scaled, by exact powers of two, so that they cannot overflow."""
        result = []
        for axes, weights in term:
            kept = tuple(sorted(self.order.index(axis) for axis in axes if axis in self.order))
            result.append(Factor(kept, self.builder.tiling.arranged(weights)))
        if self.arithmetic.truncate is not None:
            return result
        lattices = self.builder.tiling.lattices
        result.sort(key=lambda factor: (factor.weights.size > 1, factor.axes))
        *early, (last_axes, last) = result
        result = []
        for axes, weights in early:
            if weights.size == 1 and all(lattices[axis].stride == 1 for axis in axes):
                last = last * weights
                continue
            if self.builder.dtype.kind == "f":
                scale = power_above(np.abs(weights).sum())
                weights, last = weights / scale, last * scale
            result.append(Factor(axes, weights))
        return [*result, Factor(last_axes, last)]

    def _real_pass(self, pairs: list[tuple[View, np.ndarray]], axes: tuple[int, ...]) -> View:
        view, weights = pairs[0]
        if len(pairs) > 1 or not is_box(weights, self.builder.dtype) or self.arithmetic.skip_zeros:
            return weigh(self.builder, pairs, axes, self.arithmetic.skip_zeros)
        scale = 2.0 ** weights.size.bit_length()
        sums = Reducer(self.builder, "sum", view, 1 / scale).box(axes)
        sums = sums if self.builder.has_rows(sums) else self.builder.copy(sums)
        return Reducer(self.builder, "sum", sums, weights.flat[0] * scale).combine([sums])

    def _pass(self, pairs: Sequence[tuple[Signal, np.ndarray]], axes: tuple[int, ...]) -> Signal:
        real, imaginary = [], []
        for (first, *second), weights in pairs:
            real += [(first, weights.real)]
            imaginary += [(part, weights.real) for part in second]
            if weights.dtype.kind == "c":
                real += [(part, -weights.imag) for part in second]
                imaginary += [(first, weights.imag)]
        signal = [self._real_pass(part, axes) for part in (real, imaginary) if part]
        if self.arithmetic.truncate is None:
            return signal
        limits = np.iinfo(self.arithmetic.truncate)
        rule = (_TRUNCATION_SLACK, *((limits.min, 2.0**limits.bits) if limits.bits < 64 else (-(2.0**80), 2.0**81)))
        return [self.builder.pointwise("truncate", part, values=rule) for part in signal]

    def correlate(self, signal: Signal, terms: Sequence[Term]) -> Signal:
        """The last passes of all the terms are one sum."""
        pairs = []
        for term in terms:
            *early, last = self._in_loop_order(term)
            partial = signal
            for axes, weights in early:
                partial = self._pass([(partial, weights)], axes)
            pairs.append((partial, last.weights))
        return self._pass(pairs, last.axes)

    def renormalised(self, signal: Signal, present: View, term: Term) -> Signal:
        """sum(k) * sum(k * x) / sum(k * present)."""
        gain = total(term)
        unit = [Factor(axes, weights / np.abs(weights).sum()) for axes, weights in term]
        divisor = self.correlate([present], [unit])
        if len(divisor) == 1:
            sums = self.correlate(signal, [unit])
            return [self.builder.pointwise("ratio", part, divisor[0], scale=gain) for part in sums]
        real, imaginary = self.correlate(signal, [[Factor(unit[0].axes, unit[0].weights * gain), *unit[1:]]])
        return [
            self.builder.pointwise("project", real, imaginary, *divisor),
            self.builder.pointwise("project", imaginary, real, *divisor, scale=-1),
        ]


def _shifted_down(builder: Builder, sums: View, shift: int) -> View:
    return builder.apply(Action(loop("shift_down", UINT16), lag=shift), [sums], dtype=UINT8)


def direct_tiling(
    window: Window,
    source: Ends,
    jobs: Sequence[tuple[Sequence[Term], Ends]],
    arithmetic: Arithmetic,
    whole: int = -1,
    join: bool = True,
) -> Tiling:
    parts = len(source.data.parts()) + arithmetic.omit
    inner = innermost(window, source)
    cost = sum(cycles(terms, window, inner, arithmetic.work, parts) for terms, _ in jobs)
    passes = max(len(terms) * min(len(terms[0]) - 1, 2) for terms, _ in jobs)
    blocks = parts * (1 + passes + arithmetic.omit) + (jobs[0][1].data.dtype != arithmetic.work)
    operands = source.operands() + jobs[0][1].operands()
    halo_share = 1.0 if passes else min(10 / cost, 1.0)  # a single pass only stages its halo
    return Tiling(window, operands, arithmetic.work.itemsize, blocks, cost, whole, join, halo_share)


def innermost(window: Window, source: Ends) -> int:
    """The filtered axis whose elements are closest in memory."""
    return min(
        range(len(window)), key=lambda i: (window[i].is_batch and window[i].size < 16, abs(source.data.strides[i]))
    )


def direct_program(
    tiling: Tiling, source: Ends, jobs: Sequence[tuple[Sequence[Term], Ends]], arithmetic: Arithmetic
) -> Program:
    """Each job is a kernel's terms and their destination. They share the window, and the staging of the source."""

    def recipe(builder: Builder) -> None:
        passes = _Passes(builder, arithmetic)
        signal = signals.read(builder, source, arithmetic.fill)
        if arithmetic.omit:
            signal, present = signals.without_nan(builder, signal)
        for terms, destination in jobs:
            if arithmetic.omit:
                result = passes.renormalised(signal, present, terms[0])
            else:
                result = passes.correlate(signal, terms)
            if arithmetic.shift:
                result = [_shifted_down(builder, result[0], arithmetic.shift)]
            signals.write(builder, result, destination, arithmetic.offset)

    return build_program(recipe, tiling, arithmetic.work, source.is_plain)
