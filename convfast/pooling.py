"""Maximum, minimum and mean over windows: pools, and their sliding forms."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from convfast._engine.core.validate import Border, Padding, PerAxis, integer, is_sequence, per_axis
from convfast._engine.frontend.call import call
from convfast._engine.frontend.keywords import teaching
from convfast._engine.ops.pool.request import PoolRequest, as_footprint

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, DTypeLike


@teaching
def max_pool(
    x: ArrayLike,
    window: PerAxis | np.ndarray,
    *,
    stride: PerAxis | None = None,
    padding: Padding = "valid",
    border: Border = "ignore",
    fill: float | None = None,
    dilation: PerAxis = 1,
    ceil: bool = False,
    axes: PerAxis | None = None,
    nan: str = "propagate",
    min_count: int = 1,
    dtype: DTypeLike | None = None,
    out: np.ndarray | None = None,
    workers: int | None = None,
) -> np.ndarray:
    """The maximum of each window, in the type of x.

    window: an int, one int per axis, or a footprint (a boolean array, or 0s and 1s in two or more dimensions).
    stride: None is the window's shape.
    border: "ignore" leaves outside cells out; the borders of `correlate` work too.
    ceil: add a last, partial window if it starts before the data ends.
    nan: "propagate" gives NaN if any cell is; "omit", only if all are.
    min_count: a window with fewer valid cells gives NaN. Above 1, integers therefore give floats.
    The other options are those of `correlate`.

    >>> max_pool([1, 5, 2, 4, 3], 2, ceil=True)
    array([5, 4, 3])
    """
    options = ("max", stride, padding, border, fill, dilation, ceil, axes, nan, dtype, min_count)
    return call(PoolRequest, options, x, window, out, workers)


@teaching
def min_pool(
    x: ArrayLike,
    window: PerAxis | np.ndarray,
    *,
    stride: PerAxis | None = None,
    padding: Padding = "valid",
    border: Border = "ignore",
    fill: float | None = None,
    dilation: PerAxis = 1,
    ceil: bool = False,
    axes: PerAxis | None = None,
    nan: str = "propagate",
    min_count: int = 1,
    dtype: DTypeLike | None = None,
    out: np.ndarray | None = None,
    workers: int | None = None,
) -> np.ndarray:
    """The minimum of each window, in the type of x. See `max_pool` for the options.

    >>> min_pool([1, 5, 2, 4, 3], 2)
    array([1, 2])
    """
    options = ("min", stride, padding, border, fill, dilation, ceil, axes, nan, dtype, min_count)
    return call(PoolRequest, options, x, window, out, workers)


@teaching
def avg_pool(
    x: ArrayLike,
    window: PerAxis | np.ndarray,
    *,
    stride: PerAxis | None = None,
    padding: Padding = "valid",
    border: Border = "ignore",
    fill: float | None = None,
    dilation: PerAxis = 1,
    ceil: bool = False,
    axes: PerAxis | None = None,
    nan: str = "propagate",
    min_count: int = 1,
    dtype: DTypeLike | None = None,
    out: np.ndarray | None = None,
    workers: int | None = None,
) -> np.ndarray:
    """The mean of each window. Ignored cells are not counted; a `fill` is. See `max_pool` for the options.

    >>> avg_pool([1, 5, 2, 4, 8], 2, ceil=True)
    array([3., 3., 8.])
    """
    options = ("mean", stride, padding, border, fill, dilation, ceil, axes, nan, dtype, min_count)
    return call(PoolRequest, options, x, window, out, workers)


@teaching
def max_filter(
    x: ArrayLike,
    window: PerAxis | np.ndarray,
    *,
    stride: PerAxis | None = 1,
    padding: Padding = "same",
    border: Border = "ignore",
    fill: float | None = None,
    dilation: PerAxis = 1,
    ceil: bool = False,
    axes: PerAxis | None = None,
    nan: str = "propagate",
    min_count: int = 1,
    dtype: DTypeLike | None = None,
    out: np.ndarray | None = None,
    workers: int | None = None,
) -> np.ndarray:
    """`max_pool` at every position: a grey dilation.

    >>> max_filter([1, 5, 2, 4, 3], 3)
    array([5, 5, 5, 4, 4])
    """
    options = ("max", stride, padding, border, fill, dilation, ceil, axes, nan, dtype, min_count)
    return call(PoolRequest, options, x, window, out, workers)


@teaching
def min_filter(
    x: ArrayLike,
    window: PerAxis | np.ndarray,
    *,
    stride: PerAxis | None = 1,
    padding: Padding = "same",
    border: Border = "ignore",
    fill: float | None = None,
    dilation: PerAxis = 1,
    ceil: bool = False,
    axes: PerAxis | None = None,
    nan: str = "propagate",
    min_count: int = 1,
    dtype: DTypeLike | None = None,
    out: np.ndarray | None = None,
    workers: int | None = None,
) -> np.ndarray:
    """`min_pool` at every position: a grey erosion.

    >>> min_filter([1, 5, 2, 4, 3], 3)
    array([1, 1, 2, 2, 3])
    """
    options = ("min", stride, padding, border, fill, dilation, ceil, axes, nan, dtype, min_count)
    return call(PoolRequest, options, x, window, out, workers)


@teaching
def mean_filter(
    x: ArrayLike,
    window: PerAxis | np.ndarray,
    *,
    stride: PerAxis | None = 1,
    padding: Padding = "same",
    border: Border = "ignore",
    fill: float | None = None,
    dilation: PerAxis = 1,
    ceil: bool = False,
    axes: PerAxis | None = None,
    nan: str = "propagate",
    min_count: int = 1,
    dtype: DTypeLike | None = None,
    out: np.ndarray | None = None,
    workers: int | None = None,
) -> np.ndarray:
    """`avg_pool` at every position: a box blur.

    >>> mean_filter([1, 5, 3, 4, 2], 3)
    array([3., 3., 4., 3., 3.])
    """
    options = ("mean", stride, padding, border, fill, dilation, ceil, axes, nan, dtype, min_count)
    return call(PoolRequest, options, x, window, out, workers)


@teaching
def output_shape(
    shape: int | Sequence[int],
    window: PerAxis | np.ndarray,
    *,
    padding: Padding = "valid",
    stride: PerAxis | None = 1,
    dilation: PerAxis = 1,
    ceil: bool = False,
    axes: PerAxis | None = None,
) -> tuple[int, ...]:
    """The shape that a pool gives for an array of `shape`. For a filter, `window` is the kernel's shape.

    >>> output_shape((7, 7, 3), 3, padding=1, stride=2, axes=(0, 1))
    (4, 4, 3)
    """
    sizes = [integer("shape", size, 0) for size in (shape if is_sequence(shape) else [shape])]  # type: ignore[union-attr]
    request = PoolRequest("max", stride, padding, dilation=dilation, ceil=ceil, axes=axes)
    geometry, cells = request.geometry(sizes, window), as_footprint(window)
    given = per_axis("window", window if cells is None else cells.shape, len(geometry.axes))
    sides = [integer("window", side, 1) for side in given]
    return tuple(axis.outputs for axis in geometry.window(sizes, sides, "window"))
