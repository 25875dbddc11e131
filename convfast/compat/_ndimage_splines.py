"""`zoom` and `shift` of `scipy.ndimage`. Every call that is unusual, or wrong, is left to SciPy."""

from __future__ import annotations

import numbers
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from convfast._engine.ops.resample.resampling import MODES, resample
from convfast.compat._hosts import NDIMAGE, LeftToHost, as_scipy_data, installed

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from convfast.compat._ndimage_arguments import Output

_MARGIN = 12  # that SciPy adds before its prefilter, where that has no rule for the border
_MOST_AXES = 6  # a window then has 4,096 cells
_MOST_SHRINKING = 8  # beyond this, converting whole rows can cost more than SciPy's picking of cells
_FARTHEST = 1e15  # shift


def _per_axis(values: Any, x: np.ndarray) -> list[Any]:
    listed = list(values) if isinstance(values, (tuple, list)) or np.ndim(values) else [values] * x.ndim
    are_real = all(isinstance(each, numbers.Real) for each in listed)
    if not (len(listed) == x.ndim and are_real and all(abs(each) < _FARTHEST for each in listed)):
        raise LeftToHost(f"{values!r} for {x.ndim} axes")
    return listed


def _result(x: np.ndarray, shape: tuple[int, ...], output: Any, order: Any, mode: Any, cval: Any) -> np.ndarray:
    if not (type(order) is int and 0 <= order <= 3 and type(mode) is str and mode in MODES):
        raise LeftToHost(f"order={order!r} with mode={mode!r}")
    if not (0 < x.ndim <= _MOST_AXES and x.size and min(shape) > 0 and isinstance(cval, numbers.Real)):
        raise LeftToHost(f"shapes {x.shape} and {shape} with cval={cval!r}")
    if output is None or isinstance(output, (type, np.dtype)):
        out = np.empty(shape, x.dtype.newbyteorder("=") if output is None else output)
    elif type(output) is np.ndarray and output.shape == shape and output.flags.writeable:
        out = output
    else:
        raise LeftToHost("such an output")
    copies_booleans = x.dtype == out.dtype == bool and order == 0 and cval in (0, 1)
    if x.dtype.char not in "?bBhHiIlLqQfd" or not (out.dtype.char in "bBhHiIlLqQfd" or copies_booleans):
        raise LeftToHost(f"{x.dtype} into {out.dtype}")
    if out is output and np.may_share_memory(x, out):
        raise LeftToHost("an output that overlaps the input")
    return out


def _coefficients(x: np.ndarray, order: int, mode: str, cval: float, prefilter: bool) -> tuple[np.ndarray, int]:
    """Of the spline, and the margin that they have. They come from a recursive filter, which stays SciPy's."""
    if order < 2 or not prefilter:
        return x, 0
    if installed(NDIMAGE.name) is None:
        raise LeftToHost("a spline's prefilter")
    margin = _MARGIN * (mode in ("nearest", "grid-constant"))
    if margin:
        x = np.pad(x, margin, "edge") if mode == "nearest" else np.pad(x, margin, constant_values=cval)
    return NDIMAGE.attribute("spline_filter")(x, order, np.float64, mode), margin


@NDIMAGE.drop_in
def zoom(
    input: ArrayLike, zoom: float | Sequence[float], output: Output = None, order: int = 3, mode: str = "constant",
    cval: float = 0.0, prefilter: bool = True, *, grid_mode: bool = False,
) -> np.ndarray:  # fmt: skip
    """Samples a spline through the input on a finer or a coarser grid.

    >>> zoom([0.0, 3.0], 2, order=1)
    array([0., 1., 2., 3.])
    """
    x = as_scipy_data(input)
    factors, ends = _per_axis(zoom, x), 0 if grid_mode else 1
    if all(factor == 1 for factor in factors) or (grid_mode and mode in ("constant", "wrap")):
        raise LeftToHost(f"zoom={zoom!r} with mode={mode!r}")
    shape = tuple([round(size * factor) for size, factor in zip(x.shape, factors)])
    if min(factors[-2:]) * _MOST_SHRINKING < 1:
        raise LeftToHost(f"zoom={zoom!r}")
    out = _result(x, shape, output, order, mode, cval)
    scales = [(size - ends) / (outputs - ends) if outputs > ends else 1.0 for size, outputs in zip(x.shape, shape)]
    x, margin = _coefficients(x, order, mode, cval, prefilter)
    resample(x, out, [0] * x.ndim, scales, grid_mode, margin, order, mode, cval)
    return out


@NDIMAGE.drop_in
def shift(
    input: ArrayLike, shift: float | Sequence[float], output: Output = None, order: int = 3, mode: str = "constant",
    cval: float = 0.0, prefilter: bool = True,
) -> np.ndarray:  # fmt: skip
    """Samples a spline through the input on a grid that is moved."""
    x = as_scipy_data(input)
    shifts, out = [-each for each in _per_axis(shift, x)], _result(x, x.shape, output, order, mode, cval)
    x, margin = _coefficients(x, order, mode, cval, prefilter)
    resample(x, out, shifts, [1] * x.ndim, False, margin, order, mode, cval)
    return out
