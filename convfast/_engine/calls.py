"""The one way from a public function to its result: find or make the plan, then run its stages."""

from __future__ import annotations

import sys
import threading
import warnings
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from convfast._engine import threads
from convfast._engine.arrays import as_array, may_overlap
from convfast._engine.window import Window
from convfast._native.dispatch import allocate, dispatcher
from convfast._native.jobs import Job
from convfast._native.signature import signature

_KEPT_PLANS = 512
_KEPT_BYTES = 32 << 20


class Stage(Protocol):
    """One pass over the data. Its job returns 1 if it wrote 0 for a NaN."""

    @property
    def nbytes(self) -> int: ...

    def job(self, arrays: tuple[np.ndarray | None, ...], /) -> Job: ...


class Layout(NamedTuple):
    shape: tuple[int, ...]
    dtype: np.dtype
    strides: tuple[int, ...]


class Plan(NamedTuple):
    """All that a call needs besides its data. Calls with the same layouts and options share one."""

    stages: Sequence[Stage]
    result: Layout
    mask: Layout | None = None  # of the result, when the input is masked
    temporaries: Sequence[Layout] = ()
    windows: Sequence[Window] = ()
    explanation: str = ""
    meets_nan: bool = True  # whether a result can be NaN
    is_plain: bool = False  # it has no temporaries, and nothing to warn of


Planner = Callable[..., Plan]  # takes x, its mask and out, of which it may use only the layouts, then the options

_plans: dict[bytes | None, Plan] = {}
_plan_bytes = 0
_remembering = threading.RLock()


def _remember(key: bytes, plan: Plan) -> None:
    global _plan_bytes
    size = len(key) + sum(stage.nbytes for stage in plan.stages)
    # Never waits: after a fork, the lock's owner may be gone.
    if size <= _KEPT_BYTES and _remembering.acquire(blocking=False):
        try:
            if len(_plans) >= _KEPT_PLANS or _plan_bytes + size > _KEPT_BYTES:
                forget_plans()
            _plans[key] = plan
            _plan_bytes += size
        finally:
            _remembering.release()


def forget_plans() -> None:
    global _plan_bytes
    _plans.clear()
    _plan_bytes = 0


def is_masked(value: Any) -> bool:
    masked = sys.modules.get("numpy.ma")  # not imported just to learn that nobody uses it
    return masked is not None and isinstance(value, getattr(masked, "MaskedArray", ()))


def is_lazy(value: Any) -> bool:
    lazy = sys.modules.get("dask.array")
    return lazy is not None and isinstance(value, getattr(lazy, "Array", ()))


def split_mask(x: Any) -> tuple[np.ndarray, np.ndarray | None]:
    if is_masked(x):
        return as_array(x.data, "x"), np.broadcast_to(x.mask, x.shape) if x.dtype.names is None else None
    return as_array(x, "x"), None


def _writable(out: Any) -> np.ndarray:
    if not isinstance(out, np.ndarray):
        raise TypeError(f"out must be a NumPy array, not {type(out).__name__}")
    if not out.flags.writeable:
        raise ValueError("out is read-only; pass a writable array")
    return np.asarray(out)


def _call(planner: Planner, x: Any, out: Any, workers: int | None, options: tuple[Any, ...]) -> Any:
    """Run `planner(x, mask, out, *options)` on x. The planner must be a module-level function."""
    mask = result = None
    if workers is not None:
        threads.checked(workers)
    if type(x) is not np.ndarray:
        if is_lazy(x):
            from convfast._engine.lazy import map_windows

            return map_windows(planner, x, out, workers, options)
        x, mask = split_mask(x)
    if out is not None:
        result = _writable(out)
        if may_overlap(x, result):
            x = x.copy("K")
        if mask is not None and may_overlap(mask, result):
            mask = mask.copy("K")

    key = signature(planner, (x, mask, result), options)
    plan = _plans.get(key)
    if plan is None:
        plan = planner(x, mask, result, *options)
        if key is not None:
            holds_nan = plan.result.dtype.kind in "fc" or not plan.meets_nan
            _remember(key, plan._replace(is_plain=holds_nan and not plan.temporaries))

    result = allocate(plan.result) if result is None else result
    result_mask = None if plan.mask is None else allocate(plan.mask)
    arrays = (x, result, mask, result_mask, *map(allocate, plan.temporaries))
    lost_nan = 0
    for stage in plan.stages:
        lost_nan |= threads.run(stage.job(arrays), workers)

    if is_masked(out):
        out.mask = False if result_mask is None else result_mask
    elif out is None and result_mask is not None:
        return np.ma.MaskedArray(result, result_mask)
    if lost_nan and not (is_masked(out) and mask is not None):
        warnings.warn(f"the result holds NaN, which was stored as 0 in {result.dtype}", RuntimeWarning, stacklevel=3)
    return result if out is None else out


call = dispatcher(_plans, _call, threads.run, 2 * threads.SHARE_NANOSECONDS)
