"""Sums and spread over windows."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from convfast._engine.core.validate import Border, Padding, PerAxis
from convfast._engine.frontend.call import call
from convfast._engine.ops.pool.request import PoolRequest

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, DTypeLike


def sum_filter(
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
    dtype: DTypeLike | None = None,
    out: np.ndarray | None = None,
    workers: int | None = None,
) -> np.ndarray:
    """The sum of the window at every position, in the type that its mean has. See `max_pool` for the options.

    >>> sum_filter([1, 5, 3, 4], 3)
    array([ 6.,  9., 12.,  7.])
    """
    options = ("sum", stride, padding, border, fill, dilation, ceil, axes, nan, dtype)
    return call(PoolRequest, options, x, window, out, workers)


def sum_pool(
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
    dtype: DTypeLike | None = None,
    out: np.ndarray | None = None,
    workers: int | None = None,
) -> np.ndarray:
    """The sum of each window, in the type that its mean has. See `max_pool` for the options.

    >>> sum_pool([1, 5, 3, 4], 2)
    array([6., 7.])
    """
    options = ("sum", stride, padding, border, fill, dilation, ceil, axes, nan, dtype)
    return call(PoolRequest, options, x, window, out, workers)


def var_filter(
    x: ArrayLike,
    window: PerAxis | np.ndarray,
    *,
    ddof: float = 0,
    stride: PerAxis | None = 1,
    padding: Padding = "same",
    border: Border = "ignore",
    fill: float | None = None,
    dilation: PerAxis = 1,
    ceil: bool = False,
    axes: PerAxis | None = None,
    nan: str = "propagate",
    dtype: DTypeLike | None = None,
    out: np.ndarray | None = None,
    workers: int | None = None,
) -> np.ndarray:
    """The variance of the window at every position, in the type that its mean has.

    ddof: the sum of squares is divided by the number of cells less this. If that is not positive, the result is NaN.
    See `max_pool` for the other options.

    >>> var_filter([1, 1, 1, 4, 4], 3)
    array([0., 0., 2., 2., 0.])
    """
    options = ("var", stride, padding, border, fill, dilation, ceil, axes, nan, dtype, ddof)
    return call(PoolRequest, options, x, window, out, workers)


def std_filter(
    x: ArrayLike,
    window: PerAxis | np.ndarray,
    *,
    ddof: float = 0,
    stride: PerAxis | None = 1,
    padding: Padding = "same",
    border: Border = "ignore",
    fill: float | None = None,
    dilation: PerAxis = 1,
    ceil: bool = False,
    axes: PerAxis | None = None,
    nan: str = "propagate",
    dtype: DTypeLike | None = None,
    out: np.ndarray | None = None,
    workers: int | None = None,
) -> np.ndarray:
    """The standard deviation of the window at every position: the square root of `var_filter`.

    >>> std_filter([1e9, 1e9, 1e9 + 1], 2)
    array([0. , 0. , 0.5])
    """
    options = ("std", stride, padding, border, fill, dilation, ceil, axes, nan, dtype, ddof)
    return call(PoolRequest, options, x, window, out, workers)
