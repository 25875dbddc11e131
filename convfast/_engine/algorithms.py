"""Chooses how each kernel is applied: directly, as a few separable terms, or by FFT."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from convfast._engine import factors, linear
from convfast._engine.calls import Layout, Stage
from convfast._engine.ends import Ends
from convfast._engine.factors import Factor, Term
from convfast._engine.linear import Arithmetic
from convfast._engine.narrowing import narrow
from convfast._engine.splitting import split
from convfast._engine.tiling import CYCLE_NANOSECONDS, Tiling, lanes
from convfast._engine.window import Window

_FEWEST_FFT_TAPS = 256  # a smaller kernel is owed more accuracy than the guard can give cheaply
_MOST_DENSE_TAPS = 1 << 24  # that a Separable is multiplied out to
_FFT_FLOOR_NANOSECONDS = 0.55  # for each byte of an output; no blocking does better
_GUARD_COST = 1.25  # on photographs, whose dark parts need some direct sums
_LONG_FACTOR = 600
_SHARED_KERNELS = 16  # in one program, so that its tiles stay quick
_WHY_NOT_FFT = {
    "auto": "no FFT keeps the guarantees for less",
    "direct": "method='direct' rules out an FFT",
    "fft": "no FFT can give these answers",
}


def _name(terms: Sequence[Term], work: np.dtype) -> str:
    lines = [weights for _, weights in terms[0] if weights.size > 1]
    if len(terms) > 1:
        return f"low-rank: a sum of {len(terms)} separable terms"
    if any(linear.is_box(line, work) for line in lines) and all(map(factors.is_uniform, lines)):
        return "box: equal weights, summed in constant time"
    if len(lines) > 1:
        return f"separable: one pass along each axis, of {' + '.join(str(line.size) for line in lines)} taps"
    return f"direct: one sum of {math.prod(line.size for line in lines)} taps for each output"


def _is_whole(term: Term, source: Ends, arithmetic: Arithmetic) -> bool:
    fill = complex(arithmetic.fill)
    whole_data = source.data.dtype.kind in "biu" and not arithmetic.omit
    return whole_data and factors.is_integral([*term, Factor((), np.nan_to_num([fill]))])


def _suits_fft(term: Term, arithmetic: Arithmetic) -> bool:
    if arithmetic.work.kind != "f" or arithmetic.truncate is not None or not 0 < factors.magnitude(term) < math.inf:
        return False
    if arithmetic.skip_zeros and not all(weights.all() for _, weights in term):
        return False
    # The divisor of a kernel that mostly cancels is too slight to take from an FFT.
    return not arithmetic.omit or abs(factors.total(term)) > 0.25 * factors.magnitude(term)


class Schedule:
    """The stages of one call, and the reason for each kernel's algorithm."""

    def __init__(self, method: str) -> None:
        self.method = method
        self.stages: list[Stage] = []
        self.temporaries: list[Layout] = []
        self.reasons: list[str] = []

    def add_filters(
        self, source: Ends, filters: Sequence[tuple[Term, Window, Ends]], arithmetic: Arithmetic, whole: int = -1
    ) -> None:
        """Kernels that are summed directly over the same window share a stage."""
        shared = defaultdict(list)
        for term, window, destination in filters:
            term, window = factors.fold(term, window)
            scaled, narrowed = narrow(term, arithmetic, source, destination) or (term, arithmetic)
            terms = self._cheapest_terms(scaled, window, source, narrowed)
            tiling = linear.direct_tiling(window, source, [(terms, destination)], narrowed, whole)
            name = _name(terms, narrowed.work)
            if whole < 0 and self._add_fft(term, window, source, destination, arithmetic, tiling, name):
                continue
            if not self._add_split(terms, window, source, destination, narrowed, tiling):
                shared[window, narrowed].append((terms, destination, tiling))
                self.reasons.append(f"{name}; {_WHY_NOT_FFT[self.method]}")
        for (window, narrowed), members in shared.items():
            for start in range(0, len(members), _SHARED_KERNELS):
                jobs = [member[:2] for member in members[start : start + _SHARED_KERNELS]]
                tiling = members[start][2] if len(jobs) == 1 else linear.direct_tiling(window, source, jobs, narrowed)
                self.stages.append(linear.direct_program(tiling, source, jobs, narrowed))

    def _cheapest_terms(self, term: Term, window: Window, source: Ends, arithmetic: Arithmetic) -> list[Term]:
        taps = math.prod(axis.taps for axis in window)
        options = [[term]]
        if len(term) > 1:
            # In a pass of its own, a derivative gives exactly 0 on flat data; multiplied out, it would leave round-off.
            cancels = source.data.dtype.kind in "fc" and any(weights.sum() == 0 for _, weights in term)
            if arithmetic.truncate is None and taps < _FEWEST_FFT_TAPS and not cancels:
                options.append([[factors.dense(term)]])
        elif arithmetic.truncate is None and not (arithmetic.skip_zeros and not term[0].weights.all()):
            found = factors.separate(term, factors.tolerance(arithmetic.work, taps) / 5, arithmetic.omit)
            options += [found] if found else []
        inner, parts = linear.innermost(window, source), len(source.data.parts())
        return min(options, key=lambda terms: linear.cycles(terms, window, inner, arithmetic.work, parts))

    def _add_fft(
        self,
        term: Term,
        window: Window,
        source: Ends,
        destination: Ends,
        arithmetic: Arithmetic,
        tiling: Tiling,
        rival: str,
    ) -> bool:
        forced, work = self.method == "fft", arithmetic.work
        outputs, taps = math.prod(axis.outputs for axis in window), math.prod(axis.taps for axis in window)
        promising = taps >= _FEWEST_FFT_TAPS and tiling.nanoseconds > _FFT_FLOOR_NANOSECONDS * work.itemsize * outputs
        if not (forced or (self.method == "auto" and promising)):
            return False
        if math.prod(axis.span for axis in window) > _MOST_DENSE_TAPS and (len(term) > 1 or taps < _MOST_DENSE_TAPS):
            return False
        from convfast._engine.blocking import best_blocking  # here, to keep numpy.fft out of `import convfast`
        from convfast._engine.spectral import OverlapSave

        kernel_parts = 2 if any(weights.dtype.kind == "c" for _, weights in term) else 1
        parts = max(len(source.data.parts()), kernel_parts)
        blocking = best_blocking(window, source.data.strides, work, parts)
        nanoseconds = blocking.nanoseconds * _GUARD_COST * (1 + arithmetic.omit)
        if (not forced and nanoseconds >= tiling.nanoseconds) or not _suits_fft(term, arithmetic):
            return False
        kernel, whole = factors.dense(term), _is_whole(term, source, arithmetic)
        inner, signal_parts = linear.innermost(window, source), len(source.data.parts()) + arithmetic.omit
        each = linear.cycles([[kernel]], window, inner, work, signal_parts) * CYCLE_NANOSECONDS / lanes(work.itemsize)
        self.stages.append(
            OverlapSave(blocking, kernel, window, source, destination, arithmetic, not forced, whole, each)
        )
        why = "as method='fft' asks" if forced else "guarded to keep errors local"
        self.reasons.append(
            f"fft: overlap-save with transforms of {' × '.join(map(str, blocking.lengths))}, {why}; "
            f"estimated at {nanoseconds / tiling.nanoseconds:.2g} times the cost of {rival.partition(':')[0]} sums"
        )
        return True

    def _add_split(
        self, terms: list[Term], window: Window, source: Ends, destination: Ends, arithmetic: Arithmetic, tiling: Tiling
    ) -> bool:
        term = terms[0]
        is_real = source.data.dtype.kind != "c" and all(weights.dtype.kind != "c" for _, weights in term)
        if len(terms) > 1 or len(term) < 2 or not is_real or arithmetic.omit or arithmetic.truncate is not None:
            return False
        long = self.method != "direct" and max(weights.size for _, weights in term) > _LONG_FACTOR
        if arithmetic.work.kind != "f" or not (long or tiling.is_mostly_halo):
            return False
        halves = split(window, tiling, source, destination, arithmetic.work, self.temporaries, apart=long)
        if halves is None:
            return False
        first = [factor for factor in term if halves.axis not in factor.axes]
        ((axes, last),) = (factor for factor in term if halves.axis in factor.axes)
        scale = linear.power_above(factors.magnitude(first))  # so that the first half cannot overflow
        first[0] = Factor(first[0].axes, first[0].weights / scale)
        passes = Schedule("direct" if _is_whole(term, source, arithmetic) else self.method)
        passes.stages, passes.temporaries = self.stages, self.temporaries
        passes.add_filters(source, [(first, halves.inner, halves.middle)], arithmetic._replace(offset=0))
        outside = arithmetic._replace(fill=arithmetic.fill * factors.total(first))
        second = [Factor(axes, last * scale)]
        passes.add_filters(halves.middle, [(second, halves.outer, destination)], outside, halves.whole)
        steps = ", then ".join(reason.partition(":")[0] for reason in passes.reasons)
        self.reasons.append(f"{_name(terms, arithmetic.work)}; too long to fuse, so taken in turn: {steps}")
        return True
