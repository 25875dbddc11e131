"""Routines: calls of the engine whose options are settled, and ways to combine them.

A drop-in hands its options to a translator, which checks them and returns a routine. Like a plan, a routine does not
depend on sizes or weights, and is remembered.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from convfast._engine.ops.correlate.request import Conventions, FilterRequest, KernelForm
from convfast._engine.ops.pool.request import PoolRequest
from convfast._engine.ops.rank.request import RankRequest
from convfast._engine.runtime.plan import Derived, Plan

Routine: TypeAlias = Callable[[np.ndarray, Any, np.ndarray], Any]  # from x and a stencil, it fills out


class Placement(NamedTuple):
    """How a window lies along one axis."""

    axis: int
    padding: str | tuple[int, int]
    border: str


def like(x: np.ndarray, dtype: Any) -> np.ndarray:
    """The shape of x with another type, at no cost."""
    return np.broadcast_to(np.zeros((), dtype), x.shape)


def filtering(
    x: np.ndarray, result: Any, placements: Sequence[Placement], fill: Any = 0, flip: bool = False, **conventions: Any
) -> Plan:
    """A correlation with real weights, which may be infinite. The kernel has an axis for each placement."""
    axes, padding, border = zip(*placements)
    rules = Conventions(any_weights=True, **conventions)
    request = FilterRequest(flip, padding, border, fill, axes=axes, dtype=result, conventions=rules)
    return request.plan_for(x, {"kernel": KernelForm(len(axes))}, None)


def pooling(
    x: np.ndarray, window: Any, result: Any, operation: str | float, placements: Sequence[Placement], fill: Any = 0
) -> Plan:
    """A sliding "mean", summed in float64; or, leaving NaNs out, a "max", a "min" or the cell nearest a quantile."""
    axes, padding, border = zip(*placements)
    if not isinstance(operation, str):
        options = (1, padding, border, fill, 1, False, axes, "omit", result)
        return RankRequest(operation, options, picks=True).plan(x, window, None)
    is_mean = operation == "mean"
    nan = "propagate" if is_mean else "omit"
    request = PoolRequest(operation, 1, padding, border, fill, axes=axes, nan=nan, dtype=result, double=is_mean)
    return request.plan(x, window, None)


def deriving(plan: Plan, derive: Callable[[Any], Any]) -> Routine:
    """Runs a plan with the stencil that `derive` makes of the given one. A repeated call skips that."""
    return Derived(plan, lambda stencil: (plan, derive(stencil))).run


def copying(x: np.ndarray, stencil: Any, out: np.ndarray) -> None:
    np.copyto(out, x, "unsafe")


def through(dtype: Any, routine: Routine, store: Routine = copying) -> Routine:
    """Runs a routine into a temporary of another type, and `store` from there."""

    def indirect(x: np.ndarray, stencil: Any, out: np.ndarray) -> None:
        temporary = np.empty(out.shape, dtype)
        routine(x, stencil, temporary)
        store(temporary, None, out)

    return indirect


def integer_range(dtype: np.dtype) -> tuple[int, int]:
    return (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)


def peak(x: np.ndarray) -> int:
    """The largest size among some integers."""
    return max(-int(x.min()), int(x.max()))
