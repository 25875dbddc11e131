"""The options of a pool, and their checks."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from convfast._engine.core.dtypes import FLOAT32_MAX, FLOAT64, natural_float, result_type, summing_types
from convfast._engine.core.geometry import POOL_BORDERS, Geometry
from convfast._engine.core.validate import (
    Border,
    Padding,
    PerAxis,
    as_array,
    check_numeric,
    choice,
    filtered_axes,
    flag,
    is_sequence,
    number,
)
from convfast._engine.ops.pool.pooling import Pooling


def as_footprint(window: Any) -> np.ndarray | None:
    """The window as an array, if it has the form of a footprint."""
    if not isinstance(window, np.ndarray) and not (is_sequence(window) and any(map(is_sequence, window))):
        return None
    cells = as_array(window, "window")
    if cells.ndim < (1 if cells.dtype.kind == "b" else 2):
        return None
    if cells.dtype.kind not in "biuf":
        raise ValueError(f"window of shape {cells.shape} is a footprint, so it may hold only booleans, or 0s and 1s")
    return cells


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


def _check_fill(fill: Any, x: np.ndarray, work: np.dtype) -> None:
    if isinstance(fill, complex) and x.dtype.kind != "c":
        raise TypeError(f"fill={fill!r} is complex, but x is real")
    if work.kind in "iu":
        low, high = (0, 1) if x.dtype.kind == "b" else (np.iinfo(work).min, np.iinfo(work).max)
        if not low <= fill <= high or fill != int(fill):
            raise ValueError(f"fill={fill!r} is not a value of {x.dtype}; choose one that is, or pass a float dtype")


class PoolRequest(NamedTuple):
    """The options of a pool. Its stencil is the window: an int, one for each axis, or a footprint."""

    operation: str  # "max", "min" or "mean"
    stride: PerAxis | None = 1
    padding: Padding = "same"
    border: Border = "ignore"
    fill: Any = None
    dilation: PerAxis = 1
    ceil: bool = False
    axes: PerAxis | None = None
    nan: str = "propagate"
    dtype: Any = None
    double: bool = False  # a mean is summed in float64, and alike at every position, so that flat data stays flat

    def geometry(self, shape: Sequence[int], window: Any) -> Geometry:
        """For arrays of as many dimensions, and windows of the same form."""
        cells = as_footprint(window)
        sides = window if cells is None else cells.shape
        axes = filtered_axes(shape, self.axes, len(sides) if is_sequence(sides) else None, "window")
        ceil = flag("ceil", self.ceil)
        return Geometry(len(shape), axes, self.padding, self.border, self.stride, self.dilation, ceil, POOL_BORDERS)

    def plan(self, x: np.ndarray, window: Any, out: np.ndarray | None) -> Pooling:
        check_numeric(x.dtype, "x")
        omit = choice("nan", self.nan, ("propagate", "omit")) == "omit"
        geometry = self.geometry(x.shape, window)
        if self.operation == "mean":
            result, work = summing_types(x.dtype, False, self.dtype, out)
        else:
            result, work = _extreme_types(x.dtype, self.dtype, out)

        fill = (math.nan if omit else 0) if self.fill is None else number(self.fill, "fill")
        if omit and fill != fill and work.kind != "f":  # integers have no NaN, but omitting a cell is ignoring it
            geometry.ignore_constant_borders()
        if geometry.uses_fill:
            _check_fill(fill, x, work)
            work = FLOAT64 if FLOAT32_MAX < abs(fill) < math.inf else work
        else:
            fill = 0
        return Pooling(self, geometry, result, work, fill, as_footprint(window) is not None)
