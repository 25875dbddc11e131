"""Medians and quantiles over windows."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from convfast._engine.core.validate import Border, Padding, PerAxis
from convfast._engine.frontend.call import call
from convfast._engine.ops.rank.request import RankRequest

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, DTypeLike


def median_filter(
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
    """The median of the window at every position, in the type of x. See `max_pool` for the options.

    An even number of cells gives the mean of the middle two, which an integer type rounds to even.

    >>> median_filter([1.0, 2.0, 90.0, 4.0, 5.0], 3)
    array([1.5, 2. , 4. , 5. , 4.5])
    """
    options = (stride, padding, border, fill, dilation, ceil, axes, nan, dtype)
    return call(RankRequest, (0.5, options), x, window, out, workers)


def median_pool(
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
    """The median of each window, in the type of x. See `max_pool` for the options.

    >>> median_pool([1, 90, 2, 4, 6, 5], 3)
    array([2, 5])
    """
    options = (stride, padding, border, fill, dilation, ceil, axes, nan, dtype)
    return call(RankRequest, (0.5, options), x, window, out, workers)


def quantile_filter(
    x: ArrayLike,
    window: PerAxis | np.ndarray,
    q: float,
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
    """NumPy's linear quantile `q`, from 0 to 1, of the window at every position. Otherwise as `median_filter`.

    >>> quantile_filter([0.0, 4.0, 8.0, 2.0], 3, 0.25, padding="valid")
    array([2., 3.])
    """
    options = (stride, padding, border, fill, dilation, ceil, axes, nan, dtype)
    return call(RankRequest, (q, options), x, window, out, workers)
