"""Requests as calls that adapters can make."""

from __future__ import annotations

import dataclasses
from typing import Any, Protocol

import numpy as np

from convfast._engine.core.outline import Outline
from convfast._engine.frontend.kinds import Call, is_masked
from convfast._engine.runtime.cache import for_forms
from convfast._engine.runtime.plan import Plan, warn_of_lost_nan


class Request(Protocol):
    """An operation's options, as a named tuple."""

    def plan(self, x: np.ndarray, stencil: Any, out: np.ndarray | None, /) -> Plan:
        """Check the options. Of the arguments, only the types and numbers of dimensions may go into the plan."""


def make_plan(x: np.ndarray, stencil: Any, out: np.ndarray | None, request: Request) -> Plan:
    return request.plan(x, stencil, out)


@dataclasses.dataclass(frozen=True)
class RequestCall(Call):
    """A request with its stencil."""

    request: Request
    stencil: Any

    def _plan(self, x: np.ndarray) -> tuple[Plan, np.ndarray | None]:
        """Also gives `out` as a plain array."""
        if self.out is not None and not isinstance(self.out, np.ndarray):
            raise TypeError(f"out must be a NumPy array, not {type(self.out).__name__}")
        out = None if self.out is None else np.asarray(self.out)
        return for_forms(make_plan, (x, self.stencil, out), (self.request,)), out

    def _finished(self, result: np.ndarray, mask: np.ndarray | bool) -> np.ndarray:
        if is_masked(self.out):
            self.out.mask = mask
        return result if self.out is None else self.out

    def on_plain(self, x: np.ndarray) -> np.ndarray:
        plan, out = self._plan(x)
        return self._finished(plan.run(x, self.stencil, out, self.workers), False)

    def on_masked(self, x: np.ndarray, mask: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        plan, out = self._plan(x)
        result, result_mask, lost_nan = plan.run_masked(x, mask, self.stencil, out, self.workers)
        if lost_nan and out is not None and not is_masked(self.out):
            warn_of_lost_nan(result)
        return self._finished(result, result_mask), result_mask

    def outline(self, x: np.ndarray) -> Outline:
        plan, out = self._plan(x)
        return plan.outline(x, self.stencil, out)
