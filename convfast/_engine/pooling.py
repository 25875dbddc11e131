"""Checks the arguments of a pool, and makes its plan."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from convfast._engine import factors
from convfast._engine.arrays import (
    FLOAT32_MAX,
    FLOAT64,
    as_array,
    check_numeric,
    natural_float,
    number,
    result_type,
    summing_types,
)
from convfast._engine.calls import Layout, Plan
from convfast._engine.ends import call_ends
from convfast._engine.reductions import Reduction, pool_stages
from convfast._engine.window import (
    POOL_BORDERS,
    Axis,
    Border,
    Padding,
    PerAxis,
    Window,
    choice,
    filtered_axes,
    integer,
    is_sequence,
    make_window,
    result_shape,
)

_LONGEST_MEAN = 1 << 16


def _footprint(window: Any) -> np.ndarray | None:
    if not isinstance(window, np.ndarray) and not (is_sequence(window) and any(map(is_sequence, window))):
        return None
    cells = as_array(window, "window")
    if cells.ndim < (1 if cells.dtype.kind == "b" else 2):
        return None
    if cells.dtype.kind not in "biuf" or not ((cells == 0) | (cells == 1)).all():
        raise ValueError(f"window of shape {cells.shape} is a footprint, so it may hold only booleans, or 0s and 1s")
    if not cells.any():
        raise ValueError(f"window of shape {cells.shape} is a footprint with no cell set")
    return cells != 0


def pool_window(
    shape: Sequence[int],
    window: Any,
    stride: PerAxis | None,
    padding: Padding,
    border: Border,
    dilation: PerAxis,
    ceil: bool,
    axes: PerAxis | None,
) -> tuple[Window, np.ndarray | None]:
    """The geometry, and the footprint with the array's dimensions, or None for a full box."""
    cells = _footprint(window)
    sides = window if cells is None else cells.shape
    along = filtered_axes(shape, axes, len(sides) if is_sequence(sides) else None, "window")
    sides = [integer("window", side, 1) for side in (sides if is_sequence(sides) else [sides] * len(along))]
    if not isinstance(ceil, (int, np.bool_)):
        raise TypeError(f"ceil={ceil!r} must be True or False")
    steps = sides if stride is None else stride
    geometry = make_window(shape, along, sides, padding, border, steps, dilation, ceil, POOL_BORDERS, "window")
    return geometry, None if cells is None or cells.all() else factors.spread(cells, along, len(shape)).weights


def _counted_taps(axis: Axis) -> tuple[np.ndarray, np.ndarray]:
    """Each distinct range of taps, as starts and ends, that counts for some output."""
    end = axis.size + (0 if axis.border == "ignore" else axis.after)
    # Past these, windows repeat a range, or one of them has already fallen between the data's elements.
    enough = min(axis.outputs, 2 * (axis.size + 1) if axis.dilation > axis.size else axis.span // axis.stride + 2)
    outputs = np.concatenate([np.arange(enough), np.arange(axis.outputs - enough, axis.outputs)])
    first = outputs * axis.stride - axis.before
    starts = np.clip(-(first // axis.dilation), 0, axis.taps) * (axis.border == "ignore")
    ends = np.clip(-((first - end) // axis.dilation), starts, axis.taps)
    changes = np.diff(starts, prepend=-1) | np.diff(ends, prepend=-1) != 0
    return starts[changes], ends[changes]


def _has_empty_window(window: Window, cells: np.ndarray | None) -> bool:
    counts = cells
    for index, axis in enumerate(window):
        if not axis.drops_cells:
            counts = counts if counts is None else counts.sum(index, keepdims=True)
        elif counts is not None:
            starts, ends = _counted_taps(axis)
            running = np.insert(counts.cumsum(index), 0, 0, index)
            counts = running.take(ends, index) - running.take(starts, index)
        elif axis.border == "ignore":
            last = (axis.outputs - 1) * axis.stride - axis.before
            if axis.before >= axis.span or last >= axis.size:
                return True
            if axis.dilation > axis.size and np.equal(*_counted_taps(axis)).any():
                return True
    return counts is not None and not counts.all()


def _extreme_types(source: np.dtype, dtype: Any, out: np.ndarray | None) -> tuple[np.dtype, np.dtype]:
    """The result's type and the one to compare in. Rounding keeps order, so converting first changes nothing."""
    if source.kind == "c":
        raise TypeError(f"x is {source}, and complex numbers have no order; take abs(x) or x.real first")
    result = result_type(source, dtype, out)
    if source.kind in "biu" and result.itemsize == source.itemsize and result.kind in "biu":
        same_sign = (result.kind == "i") == (source.kind == "i")
        if same_sign or source.itemsize == 8:
            return result, np.dtype(f"{source.kind.replace('b', 'u')}{source.itemsize}")
    return result, FLOAT64 if natural_float(result) == FLOAT64 else natural_float(source)


def _check_reach(window: Window) -> None:
    for index, axis in enumerate(window):
        if axis.border != "ignore" and axis.taps > max(_LONGEST_MEAN, 16 * axis.size):
            raise ValueError(
                f"window={axis.taps} is too long for a mean with border={axis.border!r} over the {axis.size} elements "
                f"of axis {index}; the limit is {_LONGEST_MEAN}, or 16 times the axis if that is more"
            )


def _check_fill(fill: Any, x: np.ndarray, work: np.dtype) -> None:
    if isinstance(fill, complex) and x.dtype.kind != "c":
        raise TypeError(f"fill={fill!r} is complex, but x is real")
    if work.kind in "iu":
        low, high = (0, 1) if x.dtype.kind == "b" else (np.iinfo(work).min, np.iinfo(work).max)
        if not low <= fill <= high or fill != int(fill):
            raise ValueError(f"fill={fill!r} is not a value of {x.dtype}; choose one that is, or pass a float dtype")


def plan_pool(
    x: np.ndarray,
    mask: np.ndarray | None,
    out: np.ndarray | None,
    operation: str,
    window: Any,
    stride: PerAxis | None,
    padding: Padding,
    border: Border,
    fill: Any,
    dilation: PerAxis,
    ceil: bool,
    axes: PerAxis | None,
    nan: str,
    dtype: Any,
) -> Plan:
    check_numeric(x.dtype, "x")
    omit = choice("nan", nan, ("propagate", "omit")) == "omit"
    geometry, cells = pool_window(x.shape, window, stride, padding, border, dilation, ceil, axes)
    if operation == "mean":
        _check_reach(geometry)
        result, work = summing_types(x.dtype, False, dtype, out)
    else:
        result, work = _extreme_types(x.dtype, dtype, out)

    fill = (math.nan if omit else 0) if fill is None else number(fill, "fill")
    counted = geometry
    if omit and fill != fill and work.kind != "f":  # integers have no NaN, but omitting a cell is ignoring it
        counted = tuple(axis._replace(border="ignore") if axis.border == "constant" else axis for axis in geometry)
    if any(axis.border == "constant" and (axis.before or axis.after) for axis in counted):
        _check_fill(fill, x, work)
        work = FLOAT64 if FLOAT32_MAX < abs(fill) < math.inf else work
    else:
        fill = 0
    if _has_empty_window(counted, cells):
        raise ValueError(
            f"with padding={padding!r}, dilation={dilation!r} and ceil={ceil}, a window holds no cell of x, "
            f"of shape {x.shape}, only ignored padding; use less padding or another border"
        )

    shape = result_shape(geometry)
    source, destination, plan = call_ends(x, mask, out, shape, result)
    reduction = Reduction(operation, work, cells, fill, omit)
    temporaries: list[Layout] = []
    stages = pool_stages(reduction, counted, source, destination, temporaries) if math.prod(shape) else []
    meets_nan = x.dtype.kind in "fc" or not abs(fill) < math.inf
    return plan._replace(stages=stages, temporaries=temporaries, windows=[geometry], meets_nan=meets_nan)
