"""Checks the arguments of a filter, and makes its plan."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from convfast._engine import factors
from convfast._engine.algorithms import Schedule
from convfast._engine.arrays import FLOAT32_MAX, FLOAT64, INT64, check_numeric, number, summing_types
from convfast._engine.calls import Plan
from convfast._engine.ends import call_ends
from convfast._engine.linear import Arithmetic
from convfast._engine.window import Border, Padding, PerAxis, choice, filtered_axes, make_window, result_shape


class Conventions(NamedTuple):
    """Departures from convfast's own rules, for code that stands in for another library."""

    double: bool = False  # compute in float64, whatever the types
    exact: bool = False  # integers and integer weights, summed in wrapping int64; the result must be 64-bit
    skip_zeros: bool = False  # a zero tap is no part of the window
    any_weights: bool = False  # NaN and infinity are allowed in the kernel
    # Cast to the integer result as C does (towards zero, wrapping around), after each axis of a Separable in turn.
    truncate: bool = False
    offset: float = 0  # added to each real sum before it is rounded


_OWN = Conventions()


def _plan(
    x: np.ndarray,
    mask: np.ndarray | None,
    out: np.ndarray | None,
    kernels: dict[str, Any],
    stacked: bool,
    flip: bool,
    padding: Padding,
    border: Border,
    fill: Any,
    stride: PerAxis,
    dilation: PerAxis,
    axes: PerAxis | None,
    nan: str,
    dtype: Any,
    method: str,
    conventions: Conventions = _OWN,
) -> Plan:
    check_numeric(x.dtype, "x")
    omit = choice("nan", nan, ("propagate", "omit")) == "omit"
    choice("method", method, ("auto", "direct", "fft"))
    fill = (math.nan if omit else 0) if fill is None else number(fill, "fill")

    terms, windows = [], []
    for name, kernel in kernels.items():
        pieces = factors.read_kernel(kernel, name, flip, not conventions.any_weights, conventions.exact)
        shape = [length for piece in pieces for length in piece.shape]
        along = filtered_axes(x.shape, axes, len(shape), name)
        windows.append(make_window(x.shape, along, shape, padding, border, stride, dilation, name=name))
        groups = [along] if len(pieces) == 1 else [(axis,) for axis in along]
        terms.append([factors.spread(piece, group, x.ndim) for piece, group in zip(pieces, groups)])
        if omit and any(_sums_to_zero(piece, kernel) for piece in pieces):
            raise ValueError(
                f"{name} sums to 0, so nan='omit' cannot rescale it; use nan='propagate', or fill the NaNs"
            )
        if result_shape(windows[-1]) != result_shape(windows[0]):
            raise ValueError(
                f"{name} gives a result of shape {result_shape(windows[-1])}, but kernels[0] gives "
                f"{result_shape(windows[0])}; use padding='same', or kernels of one shape"
            )

    is_complex = any(weights.dtype.kind == "c" for term in terms for _, weights in term)
    if isinstance(fill, complex) and not is_complex and x.dtype.kind != "c":
        raise TypeError(f"fill={fill!r} is complex, but x and the kernel are real; make x complex")
    result, work = summing_types(x.dtype, is_complex, dtype, out)
    sizes = [factors.magnitude(term) for term in terms]
    moderate = all(size == 0 or 1e-30 < size < 1e30 for size in sizes) and not FLOAT32_MAX < abs(fill) < math.inf
    if conventions.exact:
        work = INT64
    elif conventions.double or conventions.truncate or not moderate:
        work = FLOAT64
    truncate = result if conventions.truncate and result.kind in "iu" else None
    # A zero tap can change a sum only if it meets a value that is not finite.
    skip_zeros = conventions.skip_zeros and (x.dtype.kind in "fc" or not abs(fill) < math.inf)
    arithmetic = Arithmetic(work, fill, omit, skip_zeros, truncate, conventions.offset)

    shape = [len(terms)] * stacked + list(result_shape(windows[0]))
    source, destination, plan = call_ends(x, mask, out, tuple(shape), result)
    schedule = Schedule(method)
    if math.prod(shape):
        destinations = [destination.item(index) for index in range(len(terms))] if stacked else [destination]
        schedule.add_filters(source, list(zip(terms, windows, destinations)), arithmetic)
    return plan._replace(
        stages=schedule.stages,
        temporaries=schedule.temporaries,
        windows=windows,
        meets_nan=x.dtype.kind in "fc" or omit or not sum(sizes) * (abs(fill) + 1) < 1e30,
        explanation="\n".join(schedule.reasons) or "direct: the result is empty",
    )


def _sums_to_zero(weights: np.ndarray, given: Any) -> bool:
    """To the rounding of the type that the kernel was given in."""
    dtype = np.result_type(*getattr(given, "vectors", None) or [np.asarray(given)])
    epsilon = min(np.finfo(dtype if dtype.kind in "fc" else FLOAT64).eps, 1e-4)
    return bool(abs(weights.sum()) <= 16 * epsilon * np.abs(weights).sum())


def plan_filter(x: np.ndarray, mask: np.ndarray | None, out: np.ndarray | None, kernel: Any, *options: Any) -> Plan:
    """The options are flip, padding, border, fill, stride, dilation, axes, nan, dtype, method [, Conventions]."""
    with np.errstate(all="ignore"):
        return _plan(x, mask, out, {"kernel": kernel}, False, *options)


def plan_bank(x: np.ndarray, mask: np.ndarray | None, out: np.ndarray | None, kernels: Any, *options: Any) -> Plan:
    if len(kernels) == 0:
        raise ValueError("kernels is empty; give at least one kernel")
    named = {f"kernels[{index}]": kernel for index, kernel in enumerate(kernels)}
    with np.errstate(all="ignore"):
        return _plan(x, mask, out, named, True, False, *options)
