"""The rank filters of `scipy.ndimage`, and `generic_filter` with NumPy's own statistics."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from convfast._engine.frontend.call import run
from convfast.compat import _ndimage_translators as translate
from convfast.compat._hosts import NDIMAGE, LeftToHost, as_scipy_data
from convfast.compat._ndimage_arguments import as_window, count_axes, destination, sides_if_special

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from convfast.compat._ndimage_arguments import Integers, Modes, Output

_STATISTICS: dict[Any, tuple[str, str]] = {
    getattr(np, prefix + name): (name, nan)
    for name in ("mean", "median", "std", "var", "sum", "min", "max")
    for prefix, nan in (("", "propagate"), ("nan", "omit"))
} | {np.amin: ("min", "propagate"), np.amax: ("max", "propagate")}


def _window(size: Any, footprint: Any) -> Any:
    """As `as_window`, but an empty window is an error, and a footprint stays one."""
    if footprint is None:
        if not (size is None or (type(size) is int and size > 0)):
            least = min(map(operator.index, size if np.iterable(size) else [size]), default=1)
            if least < 1:
                raise (ValueError if least else RuntimeError)(f"size={size!r} must be positive on every axis")
        return as_window(size, None)
    cells = np.asarray(footprint, bool)
    if not np.count_nonzero(cells):
        raise RuntimeError(f"rank not within filter footprint size: the footprint of shape {cells.shape} is empty")
    as_window(size, cells)  # for its warning
    return cells


def _cells(x: np.ndarray, window: Any, axes: Any) -> int:
    if type(window) is int:
        return window ** count_axes(axes, x.ndim)
    return math.prod(window) if type(window) is tuple else int(np.count_nonzero(window))


def _by_rank(
    x: np.ndarray, window: Any, rank: int | None, output: Any, mode: Any, cval: Any, origin: Any, axes: Any
) -> np.ndarray:
    """A rank of None is the middle."""
    quantile = 0.5
    if rank is not None:
        cells = _cells(x, window, axes)
        if not -cells <= rank < cells:
            raise RuntimeError(f"rank not within filter footprint size: it is {rank}, of {cells} cells")
        quantile = rank % cells / max(cells - 1, 1)
    out, sides = destination(x, output), sides_if_special(window, origin)
    if quantile in (0, 1) and axes is None:
        return run(translate.box, x, window, out, "max" if quantile else "min", mode, cval, origin, axes, sides)
    return run(translate.ranked, x, window, out, quantile, mode, cval, origin, axes, sides)


@NDIMAGE.drop_in
def median_filter(
    input: ArrayLike, size: Integers | None = None, footprint: ArrayLike | None = None,
    output: Output = None, mode: Modes = "reflect", cval: float = 0.0, origin: Integers = 0, *,
    axes: Integers | None = None,
) -> np.ndarray:  # fmt: skip
    """The middle cell of each window, or the upper of the middle two.

    >>> median_filter([1, 90, 2, 3], 3)
    array([1, 2, 3, 3])
    """
    x, window = as_scipy_data(input), _window(size, footprint)
    return _by_rank(x, window, None, output, mode, cval, origin, axes)


@NDIMAGE.drop_in
def rank_filter(
    input: ArrayLike, rank: int, size: Integers | None = None, footprint: ArrayLike | None = None,
    output: Output = None, mode: Modes = "reflect", cval: float = 0.0, origin: Integers = 0, *,
    axes: Integers | None = None,
) -> np.ndarray:  # fmt: skip
    """The cell of this rank in each window. A negative rank counts from the largest."""
    x, window = as_scipy_data(input), _window(size, footprint)
    return _by_rank(x, window, operator.index(rank), output, mode, cval, origin, axes)


@NDIMAGE.drop_in
def percentile_filter(
    input: ArrayLike, percentile: float, size: Integers | None = None, footprint: ArrayLike | None = None,
    output: Output = None, mode: Modes = "reflect", cval: float = 0.0, origin: Integers = 0, *,
    axes: Integers | None = None,
) -> np.ndarray:  # fmt: skip
    """The cell at this percentile of each window. A negative one counts from 100."""
    x, window = as_scipy_data(input), _window(size, footprint)
    if not -100 <= percentile <= 100:
        raise RuntimeError(f"invalid percentile {percentile}: it must be from -100 to 100")
    cells, share = _cells(x, window, axes), percentile + 100.0 if percentile < 0 else percentile
    rank = cells - 1 if share == 100 else int(float(cells) * share / 100.0)
    return _by_rank(x, window, rank, output, mode, cval, origin, axes)


@NDIMAGE.keyed_drop_in  # SciPy lists what it supports in such a table
def generic_filter(
    input: ArrayLike, function: Callable[..., Any], size: Integers | None = None, footprint: ArrayLike | None = None,
    output: Output = None, mode: str = "reflect", cval: float = 0.0, origin: Integers = 0,
    extra_arguments: Any = (), extra_keywords: Any = None, *, axes: Integers | None = None,
) -> np.ndarray:  # fmt: skip
    """NumPy's mean, median, std, var, sum, min or max of each window, or a nan form. SciPy runs other functions."""
    statistic = next((found for known, found in _STATISTICS.items() if known is function), None)
    if statistic is None or len(extra_arguments) or extra_keywords:
        raise LeftToHost(f"the function {function!r}")
    x = as_scipy_data(input)
    if count_axes(axes, x.ndim) == 0 or (footprint is not None and not np.any(footprint)):
        raise LeftToHost("an empty window")
    window, out = _window(size, footprint), destination(x, output)
    if function is np.nansum:  # of nothing, that is 0
        x, cval = np.where(np.isnan(x), 0, x) if x.dtype.kind == "f" else x, 0.0 if cval != cval else cval
    return run(translate.ranked, x, window, out, statistic, mode, cval, origin, axes, sides_if_special(window, origin))
