"""The options of a median or a quantile, and their checks."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from convfast._engine.core.dtypes import FLOAT64
from convfast._engine.core.validate import number
from convfast._engine.ops.pool.request import PoolRequest
from convfast._engine.runtime.plan import Plan

# The loops are built for fewer types than a maximum's are.
_WIDENED = {np.dtype("i1"): np.dtype("i2"), np.dtype("i4"): FLOAT64, np.dtype("u4"): FLOAT64}


class RankRequest(NamedTuple):
    """A quantile of each window. Its stencil is the window."""

    q: Any
    options: tuple[Any, ...]  # those of a `PoolRequest`, after its operation
    picks: bool = False  # the nearest cell, where NumPy would interpolate

    def plan(self, x: np.ndarray, window: Any, out: np.ndarray | None) -> Plan:
        from convfast._engine.ops.rank.ranking import Ranking  # here, to keep the package's import quick

        q = number(self.q, "q")
        if isinstance(q, complex) or not 0 <= q <= 1:
            raise ValueError(f"q={self.q!r} must be from 0 to 1; divide a percentile by 100")
        setup = PoolRequest("quantile", *self.options).setup(x, window, out).unmixed()
        return Ranking(q, self.picks, *setup._replace(work=_WIDENED.get(setup.work, setup.work)))
