"""Openings and closings, and what they remove. Erosion and dilation are `min_filter` and `max_filter`."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from convfast._engine.core.validate import Border, Padding, PerAxis
from convfast._engine.frontend.call import call
from convfast._engine.ops.pool.request import MorphologyRequest

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, DTypeLike


def opening(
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
    """Remove bright details that the window does not fit into: `min_filter`, then `max_filter` with it reflected.

    Each element becomes the largest minimum of the windows that cover it. The result has the type of x.
    padding: where a window may lie; "valid" keeps it inside x. The result has the shape of x whatever this is.
    stride: gives `[::stride]` of that result, so `ceil` has nothing to add.
    See `max_pool` for the other options, which apply to both passes.

    >>> opening([0, 9, 0, 5, 6, 7, 0], 3)
    array([0, 0, 0, 5, 5, 5, 0])
    """
    options = (stride, padding, border, fill, dilation, ceil, axes, nan, dtype)
    return call(MorphologyRequest, ("min", False, options), x, window, out, workers)


def closing(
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
    """Fill dark details: `max_filter` with the window reflected, then `min_filter`. See `opening` for the options.

    >>> closing([5, 5, 0, 6, 6], 3)
    array([5, 5, 5, 6, 6])
    """
    options = (stride, padding, border, fill, dilation, ceil, axes, nan, dtype)
    return call(MorphologyRequest, ("max", False, options), x, window, out, workers)


def top_hat(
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
    """x less its `opening`: the bright details alone. An integer difference saturates.

    >>> top_hat([0, 9, 0, 5, 6, 7, 0], 3)
    array([0, 9, 0, 0, 1, 2, 0])
    """
    options = (stride, padding, border, fill, dilation, ceil, axes, nan, dtype)
    return call(MorphologyRequest, ("min", True, options), x, window, out, workers)


def black_hat(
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
    """The `closing` of x, less x: the dark details alone. An integer difference saturates.

    >>> black_hat([5, 5, 0, 6, 6], 3)
    array([0, 0, 5, 0, 0])
    """
    options = (stride, padding, border, fill, dilation, ceil, axes, nan, dtype)
    return call(MorphologyRequest, ("max", True, options), x, window, out, workers)
