"""Steps: calls of the engine whose options are settled, and ways to combine them.

A drop-in allocates its result as the host does, then hands its arguments to a translator, which checks them and
returns a step. Steps are remembered, so a repeated call skips the translation.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np

from convfast._engine.arrays import INT64
from convfast._engine.calls import call
from convfast._engine.filtering import Conventions, plan_filter
from convfast._engine.pooling import plan_pool
from convfast._native.signature import signature
from convfast.kernels import Separable

Step: TypeAlias = Callable[[np.ndarray, np.ndarray], Any]  # reads its first array and fills its second
Kernel: TypeAlias = np.ndarray | Separable
Reach: TypeAlias = tuple[int, int, int, str]  # an axis, the padding before and after it, and its border

_KEPT_STEPS = 256
_KEPT_KEY_BYTES = 1 << 15
_MANY_TAPS = 256
_INT64_TAPS = 32  # with more, finding the data's range and summing in float64 beats multiplying in int64
_SCAN_PRODUCTS = 50_000

_steps: dict[bytes | None, Step] = {}


def run(translate: Callable[..., Step], x: np.ndarray, out: np.ndarray, *options: Any) -> np.ndarray:
    """Fill `out` by the step `translate(x, out, *options)`.

    The translator is a module-level function. It may use only the layouts of x and out, and must copy what it keeps.
    """
    key = signature(translate, (x, out), options)
    step = _steps.get(key)
    if step is None:
        step = translate(x, out, *options)
        if key is not None and len(key) <= _KEPT_KEY_BYTES:
            if len(_steps) >= _KEPT_STEPS:
                _steps.clear()
            _steps[key] = step
    if out.size:
        step(x, out)
    return out


def anchored(axis: int, taps: int, anchor: int, border: str) -> Reach:
    """For a result as long as the data, where tap `anchor` lies over the output."""
    return axis, anchor, taps - 1 - anchor, border


def pieces(kernel: Kernel) -> Sequence[np.ndarray]:
    return kernel.vectors if isinstance(kernel, Separable) else [kernel]


def _geometry(reaches: Sequence[Reach]) -> tuple[Any, ...]:
    axes, before, after, borders = zip(*reaches)
    return axes, tuple(zip(before, after)), borders


def filtering(
    kernel: Kernel, reaches: Sequence[Reach], fill: Any = 0, method: str = "auto", nan: str = "propagate", **rules: Any
) -> Step:
    """A correlation, with one reach for each axis of the kernel. The `rules` are the engine's `Conventions`."""
    if isinstance(kernel, np.ndarray):
        # The engine factorises a kernel best when it has no idle axes.
        busy = [index for index, reach in enumerate(reaches) if kernel.shape[index] > 1 or any(reach[1:3])] or [0]
        kernel, reaches = kernel.reshape([kernel.shape[index] for index in busy]).copy(), [reaches[i] for i in busy]
        if rules.get("skip_zeros") and kernel.all():
            del rules["skip_zeros"]
    axes, padding, borders = _geometry(reaches)
    conventions = Conventions(any_weights=True, **rules)
    options = (kernel, False, padding, borders, fill, 1, 1, axes, nan, None, method, conventions)
    if conventions.skip_zeros and np.count_nonzero(kernel) >= _MANY_TAPS and np.isfinite(fill):
        # Skipping zeros rules out the faster algorithms, and only matters to data that is not finite.
        unskipped = (*options[:-1], conventions._replace(skip_zeros=False))
        return lambda x, out: call(plan_filter, x, out, None, unskipped if np.isfinite(x).all() else options)
    return lambda x, out: call(plan_filter, x, out, None, options)


def pooling(operation: str, reaches: Sequence[Reach], fill: Any = 0, footprint: np.ndarray | None = None) -> Step:
    """A sliding "max", "min" or "mean" over the box that the reaches span, or over a footprint in it."""
    axes, padding, borders = _geometry(reaches)
    window = tuple(before + 1 + after for before, after in padding) if footprint is None else footprint != 0
    options = (operation, window, 1, padding, borders, fill, 1, False, axes, "propagate", None)
    return lambda x, out: call(plan_pool, x, out, None, options)


def copying(x: np.ndarray, out: np.ndarray) -> None:
    np.copyto(out, x, "unsafe")


def through(dtype: Any, step: Step, store: Step = copying) -> Step:
    """Runs a step into a temporary of another type, and `store` from there."""

    def indirect(x: np.ndarray, out: np.ndarray) -> None:
        temporary = np.empty(out.shape, dtype)
        step(x, temporary)
        store(temporary, out)

    return indirect


def chain(steps: Sequence[Step]) -> Step:
    """Each step reads the result of the one before."""

    def in_turn(x: np.ndarray, out: np.ndarray) -> None:
        for step in steps[:-1]:
            source, x = x, np.empty(out.shape, out.dtype)
            step(source, x)
        steps[-1](x, out)

    return in_turn if len(steps) > 1 else steps[0]


def integer_range(dtype: np.dtype) -> tuple[int, int]:
    return (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)


def peak(x: np.ndarray) -> int:
    return max(-int(x.min()), int(x.max()))


def wrapped(value: int, dtype: np.dtype) -> int:
    low, high = integer_range(dtype)
    return (value - low) % (high - low + 1) + low


def wrapping(
    x: np.ndarray, result: np.dtype, kernel: Kernel, reaches: Sequence[Reach], fill: int = 0, method: str = "auto"
) -> Step:
    """Exact sums of integers with whole weights, which wrap around in an integer result, as they do in C."""
    gain = math.prod(max(float(np.abs(piece, dtype=float).sum()), 1) for piece in pieces(kernel))
    in_floats = filtering(kernel, reaches, fill, method)
    exact = filtering(kernel, reaches, wrapped(fill, INT64), "direct", exact=True)

    def for_values_up_to(largest: int) -> Step:
        bound = gain * max(largest, abs(fill), 1)
        step = in_floats if bound < 2**53 else exact
        wide = np.dtype(f"i{max(2 if bound < 2**15 else 4 if bound < 2**31 else 8, result.itemsize)}")
        if wide.itemsize > result.itemsize or not result.isnative:
            return through(wide, step)
        return step if wide == result else lambda x, out: step(x, out.view(wide))

    taps = sum(piece.size for piece in pieces(kernel))
    if x.itemsize > 2 and (result.itemsize < 8 or taps > _INT64_TAPS) and x.size * taps > _SCAN_PRODUCTS:
        return lambda x, out: for_values_up_to(peak(x))(x, out)
    return for_values_up_to(max(map(abs, integer_range(x.dtype))))
