"""Chooses how each kernel is applied."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Sequence

from convfast._engine import factors, linear
from convfast._engine.calls import Layout, Stage
from convfast._engine.ends import Ends
from convfast._engine.factors import Term
from convfast._engine.linear import Arithmetic
from convfast._engine.window import Window


class Schedule:
    def __init__(self, method: str) -> None:
        self.method = method
        self.stages: list[Stage] = []
        self.temporaries: list[Layout] = []
        self.reasons: list[str] = []

    def add_filters(self, source: Ends, filters: Sequence[tuple[Term, Window, Ends]], arithmetic: Arithmetic) -> None:
        groups = defaultdict(list)
        for term, window, destination in filters:
            term, window = factors.fold(term, window)
            inner = linear.innermost(window, source)
            taps = math.prod(axis.taps for axis in window)
            options = [[term]]
            if len(term) > 1 and taps < 10_000 and arithmetic.truncate is None:
                options.append([[factors.dense(term)]])
            elif len(term) == 1 and not arithmetic.skip_zeros and arithmetic.truncate is None:
                found = factors.separate(term, factors.tolerance(arithmetic.work, taps) / 5, arithmetic.omit)
                options += [found] if found else []
            best = min(options, key=lambda terms: linear.cycles(terms, window, inner, arithmetic.work, 1))
            self.reasons.append("direct: one pass" if len(best[0]) == 1 else "separable: a pass per axis")
            groups[window].append((best, destination))
        for window, jobs in groups.items():
            tiling = linear.direct_tiling(window, source, jobs, arithmetic)
            self.stages.append(linear.direct_program(tiling, source, jobs, arithmetic))
