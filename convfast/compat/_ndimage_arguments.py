"""The conventions of `scipy.ndimage` for outputs, axes, borders, windows and origins, checked as SciPy checks them."""

from __future__ import annotations

import math
import numbers
import operator
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from convfast._engine.core.contract import LONGEST_MEAN
from convfast._engine.core.validate import warn
from convfast.compat._routines import Placement

if TYPE_CHECKING:
    from numpy.typing import DTypeLike

    Output: TypeAlias = np.ndarray | DTypeLike | None
    Modes: TypeAlias = str | Sequence[str]
    Integers: TypeAlias = int | Sequence[int]

_BORDERS = {
    "reflect": "symmetric",
    "grid-mirror": "symmetric",
    "mirror": "reflect",
    "nearest": "edge",
    "wrap": "wrap",
    "grid-wrap": "wrap",
    "constant": "constant",
    "grid-constant": "constant",
}


def destination(x: np.ndarray, output: Any, promote: bool = False) -> np.ndarray:
    """The array for the result. With `promote` the result is complex, and a real type for it is widened."""
    if output is None:
        dtype = np.promote_types(x.dtype, np.complex64) if promote else x.dtype
        return np.empty(x.shape, dtype if dtype.isnative else dtype.newbyteorder())
    if isinstance(output, (type, np.dtype, str)):
        dtype = np.dtype(output)
        if promote and dtype.kind != "c" and not isinstance(output, str):
            warn(f"promoting specified output dtype to complex, from {dtype}", UserWarning)
            dtype = np.promote_types(dtype, np.complex64)
        if isinstance(output, str) and dtype.kind not in "iufc":
            raise RuntimeError(f"output must have numeric dtype, not {dtype}")
        return np.empty(x.shape, dtype)
    out = np.asarray(output)
    if out.shape != x.shape:
        raise RuntimeError(f"output shape not correct: it is {out.shape}, but the input's is {x.shape}")
    return out


def checked_fill(x: np.ndarray, out: np.ndarray, cval: Any, complex_weights: bool = False) -> Any:
    """Checks the three types against each other, and returns `cval` as a Python number."""
    for name, dtype in (("input", x.dtype), ("output", out.dtype)):
        if dtype.kind not in "biufc" or dtype.char == "e" or dtype.itemsize > (16 if dtype.kind == "c" else 8):
            raise RuntimeError(f"array type not supported: the {name} is {dtype}; use float32 or float64")
    if (complex_weights or x.dtype.kind == "c") and out.dtype.kind != "c":
        raise RuntimeError(f"output must have complex dtype, not {out.dtype}")
    if x.dtype.kind == "c":
        return complex(cval)
    if np.iscomplexobj(cval):
        error = ValueError if complex_weights else TypeError
        raise error(f"Cannot provide a complex-valued cval when the input is real. It is {cval}.")
    return int(cval) if isinstance(cval, numbers.Integral) and abs(int(cval)) < 2**64 else float(cval)


def is_many(value: Any) -> bool:
    return not isinstance(value, str) and np.iterable(value)


def per_axis(name: str, value: Any, count: int) -> list[Any]:
    values = list(value) if is_many(value) else [value] * count
    if len(values) != count:
        raise RuntimeError(f"sequence argument must have length equal to input rank: {name}={value!r} needs {count}")
    return values


def chosen_axes(axes: Any, ndim: int) -> list[int]:
    if axes is None:
        return list(range(ndim))
    listed = list(axes) if is_many(axes) else [axes]
    if not is_many(axes) and not np.isscalar(axes):
        raise ValueError(f"axes must be an integer, iterable of integers, or None, not {axes!r}")
    given = list(map(operator.index, listed))
    for axis in given:
        if not -ndim <= axis < ndim:
            raise ValueError(f"specified axis: {axis} is out of range for {ndim} dimensions")
    chosen = [axis % ndim for axis in given]
    if len(set(chosen)) < len(chosen):
        raise ValueError(f"axes must be unique, not {axes!r}")
    return chosen


def placed(axis: int, mode: Any, taps: int | None = None, origin: Any = 0, flip: bool = False) -> Placement:
    if not isinstance(mode, str) or mode not in _BORDERS:
        raise RuntimeError(f"boundary mode not supported: {mode!r}; use one of {', '.join(_BORDERS)}")
    if taps is None:
        return Placement(axis, "same_after" if flip else "same", _BORDERS[mode])
    before = taps // 2 + operator.index(origin)
    if not 0 <= before < taps:
        raise ValueError(
            f"invalid origin {origin}: for {taps} taps it must be from {-(taps // 2)} to {(taps - 1) // 2}"
        )
    return Placement(axis, (taps - 1 - before, before) if flip else (before, taps - 1 - before), _BORDERS[mode])


def window_placements(
    name: str, window: np.ndarray, sides: Any, ndim: int, axes: Any, mode: Any, origin: Any, flip: bool = False
) -> list[Placement]:
    """For a window whose axes lie along `axes` in ascending order, whatever order those were given in."""
    chosen, shape = chosen_axes(axes, ndim), window.shape
    if len(shape) != len(chosen) or 0 in shape:
        used = sum(length > 0 for length in shape)
        raise RuntimeError(f"{name}.ndim ({used}) must match len(axes) ({len(chosen)}); {name} has shape {shape}")
    origins = dict(zip(chosen if len(chosen) < ndim else range(ndim), per_axis("origin", origin, len(chosen))))
    if is_many(mode):
        raise RuntimeError(f"A sequence of modes is not supported for non-separable {name}; give one, not {mode!r}")
    lengths = sides or [None] * len(chosen)
    return [placed(axis, mode, taps, origins[axis], flip) for axis, taps in zip(sorted(chosen), lengths)]


def as_window(size: Any, footprint: Any) -> Any:
    """A footprint of booleans that is no full box, or else the box's size: an int or a tuple, of 1 or more."""
    if footprint is None and type(size) is int and size > 0:
        return size
    if footprint is not None:
        if size is not None:
            warn("ignoring size because footprint is set", UserWarning)
        footprint = np.asarray(footprint, bool)
        count = np.count_nonzero(footprint)
        if count == 0:
            raise ValueError("All-zero footprint is not supported. Set at least one cell.")
        return footprint if count < footprint.size else footprint.shape
    if size is None:
        raise RuntimeError("no footprint provided; give a size or a footprint")
    return tuple([int(side) if side > 1 else 1 for side in size]) if is_many(size) else int(size) if size > 1 else 1


def as_length(size: Any) -> int:
    """The size of a 1-D window."""
    if size < 1:
        raise RuntimeError(f"incorrect filter size: {size}; it must be at least 1")
    return operator.index(size)


def count_axes(axes: Any, ndim: int) -> int:
    return ndim if axes is None else len(chosen_axes(axes, ndim))


def reflected_origin(origin: Any, sides: Any, count: int) -> Any:
    """That of the same window turned about the cell that it serves."""
    if type(origin) is int and type(sides) is tuple and len(sides) == count and math.prod(sides) % 2:
        return -origin
    pairs = zip(per_axis("origin", origin, count), per_axis("size", sides, count))
    return tuple([-shift - 1 + side % 2 for shift, side in pairs])


def is_long(size: int | tuple[int, ...]) -> bool:
    return (size if isinstance(size, int) else max(size, default=1)) > LONGEST_MEAN


def sides_if_special(window: Any, origin: Any) -> Any:
    """The sides of a window whose routine cannot serve any others, or else None."""
    is_centred = type(origin) is int and origin == 0
    if type(window) is np.ndarray:
        return None if is_centred and window.size else window.shape
    if type(window) is int:
        return None if is_centred and window <= LONGEST_MEAN else window
    return None if is_centred and not is_long(window) else window
