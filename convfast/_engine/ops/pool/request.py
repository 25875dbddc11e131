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
from convfast._engine.ops.pool.pooling import Morphology, Pooling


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


class PoolSetup(NamedTuple):
    """A checked request: the arguments of `Pooling`."""

    request: PoolRequest
    geometry: Geometry
    dtype: np.dtype
    work: np.dtype
    fill: Any
    takes_footprint: bool

    def unmixed(self) -> PoolSetup:
        """The same, but in float64 between int64 and uint64, where only a maximum or minimum can saturate."""
        return self._replace(work=FLOAT64) if {self.work.kind, self.dtype.kind} == {"i", "u"} else self


class PoolRequest(NamedTuple):
    """The options of a pool. Its stencil is the window: an int, one for each axis, or a footprint."""

    operation: str  # "max", "min", "mean", "sum", "var", "std" or "quantile"
    stride: PerAxis | None = 1
    padding: Padding = "same"
    border: Border = "ignore"
    fill: Any = None
    dilation: PerAxis = 1
    ceil: bool = False
    axes: PerAxis | None = None
    nan: str = "propagate"
    dtype: Any = None
    ddof: Any = 0
    double: bool = False  # a mean is summed in float64, and alike at every position, so that flat data stays flat

    def geometry(self, shape: Sequence[int], window: Any) -> Geometry:
        """For arrays of as many dimensions, and windows of the same form."""
        cells = as_footprint(window)
        sides = window if cells is None else cells.shape
        axes = filtered_axes(shape, self.axes, len(sides) if is_sequence(sides) else None, "window")
        ceil = flag("ceil", self.ceil)
        return Geometry(len(shape), axes, self.padding, self.border, self.stride, self.dilation, ceil, POOL_BORDERS)

    def _types(self, source: np.dtype, out: np.ndarray | None) -> tuple[np.dtype, np.dtype]:
        """The result's type and the one to compute in."""
        if self.operation in ("mean", "sum"):
            return summing_types(source, False, self.dtype, out)
        if self.operation in ("var", "std"):
            if source.kind == "c":
                raise TypeError(f"x is {source}; the variance of complex data is that of x.real plus that of x.imag")
            return summing_types(source, False, self.dtype, out)[0], FLOAT64
        return _extreme_types(source, self.dtype, out)

    def setup(self, x: np.ndarray, window: Any, out: np.ndarray | None) -> PoolSetup:
        check_numeric(x.dtype, "x")
        omit = choice("nan", self.nan, ("propagate", "omit")) == "omit"
        geometry = self.geometry(x.shape, window)
        result, work = self._types(x.dtype, out)
        ddof = number(self.ddof, "ddof")
        if isinstance(ddof, complex) or not 0 <= ddof < math.inf:
            raise ValueError(f"ddof={self.ddof!r} must be 0 or more")

        fill = (math.nan if omit else 0) if self.fill is None else number(self.fill, "fill")
        if omit and fill != fill and work.kind != "f":  # integers have no NaN, but omitting a cell is ignoring it
            geometry.ignore_constant_borders()
        if geometry.uses_fill:
            _check_fill(fill, x, work)
            work = FLOAT64 if FLOAT32_MAX < abs(fill) < math.inf else work
        else:
            fill = 0
        return PoolSetup(self, geometry, result, work, fill, as_footprint(window) is not None)

    def plan(self, x: np.ndarray, window: Any, out: np.ndarray | None) -> Pooling:
        return Pooling(*self.setup(x, window, out))


class MorphologyRequest(NamedTuple):
    """An opening or a closing. Its stencil is the window."""

    first: str  # "min" opens, and "max" closes
    subtracts: bool  # whether the result is the difference from the input
    options: tuple[Any, ...]  # those of a `PoolRequest`, after its operation

    def plan(self, x: np.ndarray, window: Any, out: np.ndarray | None) -> Pooling:
        pool = PoolRequest(self.first, *self.options)
        setup = pool._replace(stride=1, ceil=False).setup(x, window, out)
        return Morphology(
            pool.geometry(x.shape, window), self.subtracts, *(setup.unmixed() if self.subtracts else setup)
        )
