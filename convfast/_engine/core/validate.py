"""Checks of single arguments, with errors that give the remedy."""

from __future__ import annotations

import numbers
import operator
import sys
import warnings
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

PerAxis: TypeAlias = int | Sequence[int]
Padding: TypeAlias = str | int | Sequence[str | int | Sequence[int]]
Border: TypeAlias = str | Sequence[str]


def warn(message: str, category: type[Warning]) -> None:
    """Warn at the line outside convfast that made the call."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__name__", "").partition(".")[0] == "convfast":
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


def is_instance(value: Any, module: str, name: str) -> bool:
    """Without importing the module: if nobody has, there is no such object."""
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def as_array(value: Any, name: str) -> np.ndarray:
    """`numpy.asarray`, with advice for what it would mangle or refuse."""
    if isinstance(value, np.ndarray):
        return np.asarray(value)
    if hasattr(value, "nnz"):
        raise TypeError(f"{name} is a sparse {type(value).__name__}; make it dense first, with toarray() or todense()")
    if hasattr(value, "__cuda_array_interface__"):
        raise TypeError(f"{name} is a GPU array; copy it to the CPU first, with get() or cpu()")
    try:
        return np.asarray(value)
    except ValueError as error:
        raise ValueError(f"{name} is not a rectangular array of numbers: {error}") from None


def check_numeric(dtype: np.dtype, name: str) -> None:
    """Refuses any type that the loops cannot read."""
    if dtype.kind in "fc" and dtype.itemsize > (8 if dtype.kind == "f" else 16):
        wide = "float64" if dtype.kind == "f" else "complex128"
        raise TypeError(f"{name} is long double ({dtype}), which is not supported; convert it with astype({wide!r})")
    if dtype.kind not in "biufc":
        raise TypeError(f"{name} has dtype {dtype}; convert it to numbers first, for instance with astype('float64')")


def number(value: Any, name: str) -> Any:
    """A Python int, float or complex."""
    if isinstance(value, (np.generic, np.ndarray)) and value.ndim == 0:
        value = value.item()
    if not isinstance(value, numbers.Complex):
        raise TypeError(f"{name}={value!r} must be a number")
    if isinstance(value, numbers.Integral) and abs(int(value)) < 2**64:
        return int(value)
    try:
        return complex(value) if value.imag else float(value.real)
    except OverflowError:
        raise ValueError(f"{name}={value!r} is beyond the range of float64") from None


def is_sequence(value: Any) -> bool:
    return isinstance(value, (tuple, list, range)) or (isinstance(value, np.ndarray) and value.ndim > 0)


def choice(name: str, value: Any, accepted: Any) -> str:
    """The value, which must be one of the accepted names."""
    if not isinstance(value, str) or value not in accepted:
        error = ValueError if isinstance(value, str) else TypeError
        raise error(f"{name}={value!r} is not one of {', '.join(map(repr, accepted))}")
    return value


def flag(name: str, value: Any) -> bool:
    """The value, which must be a truth value."""
    if not isinstance(value, (int, np.bool_)):
        raise TypeError(f"{name}={value!r} must be True or False")
    return bool(value)


def integer(name: str, value: Any, minimum: int) -> int:
    """The value as a Python int, which must be at least `minimum`."""
    if isinstance(value, (bool, np.bool_)) or not hasattr(value, "__index__") or is_sequence(value):
        raise TypeError(f"{name} must be an integer, not {value!r}")
    if value < minimum:
        raise ValueError(f"{name} must be at least {minimum}, not {value}")
    return operator.index(value)


def per_axis(name: str, value: Any, count: int) -> list[Any]:
    """One value for each of `count` filtered axes, from one for all or a sequence."""
    if not is_sequence(value):
        return [value] * count
    if len(value) != count:
        raise ValueError(f"{name}={value!r} has {len(value)} values; give one, or one per filtered axis ({count})")
    return list(value)


def filtered_axes(shape: Sequence[int], axes: Any, count: int | None, name: str) -> tuple[int, ...]:
    """The axes of the array that `name` runs along. `count` is how many it has, or None for a scalar."""
    ndim = len(shape)
    if ndim == 0:
        raise ValueError("x is a scalar; it needs at least one dimension")
    if axes is None:
        if count == ndim or (count is None and ndim <= 2):
            return tuple(range(ndim))
        if count is not None and count > ndim:
            raise ValueError(f"{name} has {count} dimensions, but x of shape {tuple(shape)} has only {ndim}")
        hint = "axes=(0, 1) for an H×W×C image, or axes=(1, 2) for a stack of images (N×H×W)"
        if count == 1:
            hint = f"axes=0 or axes=-1 for one axis; a 2-D {name} takes {hint}"
        elif count is None:
            hint += f", or axes={tuple(range(ndim))} for every axis"
        has = "is a scalar" if count is None else f"has {count} dimension{'s' * (count != 1)}"
        raise ValueError(f"{name} {has} and x has shape {tuple(shape)}, so say which axes to filter: {hint}")
    given = [integer("axes", axis, -(2**63)) for axis in (axes if is_sequence(axes) else [axes])]
    if not all(-ndim <= axis < ndim for axis in given):
        raise np.exceptions.AxisError(f"axes={axes!r} is out of range for x of shape {tuple(shape)}")
    chosen = tuple(axis % ndim for axis in given)
    if not chosen or len(set(chosen)) < len(chosen):
        raise ValueError(f"axes={axes!r} must name at least one axis, and each only once")
    if count is not None and len(chosen) != count:
        raise ValueError(f"axes={axes!r} names {len(chosen)} axes, but {name} has {count} dimensions")
    return chosen
