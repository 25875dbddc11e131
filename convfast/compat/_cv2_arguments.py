"""OpenCV's conventions for images, sizes, anchors, borders and errors."""

from __future__ import annotations

import numbers
import operator
from collections.abc import Collection
from typing import Any

import numpy as np

from convfast.compat._hosts import LeftToHost, as_data, host_class
from convfast.compat._steps import Reach, anchored

BORDERS = {0: "constant", 1: "edge", 2: "symmetric", 3: "wrap", 4: "reflect"}
ISOLATED = 16  # an array has no parent image, so the flag changes nothing
_DEPTHS = {0: "u1", 2: "u2", 3: "i2", 4: "i4", 5: "f4", 6: "f8"}
_DEPTH_BITS = 31  # the higher bits of a type count its channels

FILTERED: frozenset[np.dtype] = frozenset(map(np.dtype, ("u1", "u2", "i2", "f4", "f8")))


def refusal(message: str) -> Exception:
    return host_class("cv2", "error")(message)


def matrix(value: Any, name: str) -> np.ndarray:
    """A 1-D array is a row, a tuple is a column, and a number is a column of four that ends in zeros."""
    if value is None:
        return np.empty((0, 0))
    if isinstance(value, tuple):
        return np.array(value, float).reshape(-1, 1)
    if isinstance(value, numbers.Real):
        return np.array([[value], [0], [0], [0]], float)
    if type(value).__module__.partition(".")[0] == "cv2" and not isinstance(value, np.ndarray):
        raise LeftToHost(f"a {type(value).__name__}")
    if not isinstance(value, np.ndarray):
        raise refusal(f"{name} is not a numpy array, but a {type(value).__name__}; convert it with numpy.asarray")
    array = as_data(value)
    return array if array.ndim > 1 else array.reshape(1, -1)


def images(src: Any, ddepth: Any, dst: Any, accepted: Collection[np.dtype] = FILTERED) -> tuple[np.ndarray, np.ndarray]:
    """The source, and the array for the result: `dst` if it has the right shape and type, or else a new one."""
    x = matrix(src, "src")
    if x.size == 0 or x.ndim > 3:
        raise refusal(
            f"src must be an image that is not empty, of shape H×W or H×W×C, not {getattr(src, 'shape', src)}"
        )
    dtype = x.dtype if x.dtype.isnative else x.dtype.newbyteorder()
    if dtype not in accepted:
        raise refusal(f"src has the unsupported type {dtype}; use one of {', '.join(sorted(map(str, accepted)))}")
    if x.ndim == 3 and x.shape[2] == 1:
        x = x[:, :, 0]
    if integer(ddepth, "ddepth") >= 0:
        if ddepth & _DEPTH_BITS not in _DEPTHS:
            raise refusal(f"ddepth={ddepth} is unsupported; use -1, CV_8U, CV_16U, CV_16S, CV_32S, CV_32F or CV_64F")
        dtype = np.dtype(_DEPTHS[ddepth & _DEPTH_BITS])
    elif dtype == np.int64:  # OpenCV reads it as 32-bit
        dtype = np.dtype(np.int32)
    if dst is not None:
        out = matrix(dst, "dst")
        if not out.flags.writeable:
            raise refusal("dst is read-only; pass a writable array")
        if out.dtype == dtype and out.shape in (x.shape, (*x.shape, 1)) and isinstance(dst, np.ndarray):
            return x.reshape(out.shape), dst if dst.ndim > 1 else out
    return x, np.empty(x.shape, dtype)


def integer(value: Any, name: str, default: int = 0) -> int:
    try:
        return default if value is None else operator.index(value)
    except TypeError:
        raise refusal(f"{name}={value!r} must be an integer") from None


def real(value: Any, name: str, default: float = 0.0) -> float:
    if value is not None and not isinstance(value, numbers.Real):
        raise refusal(f"{name}={value!r} must be a number")
    return default if value is None else float(value)


def rows_and_columns(pair: Any, name: str, default: int) -> tuple[int, int]:
    """From OpenCV's order, which is (x, y) or (width, height)."""
    if pair is None:
        return default, default
    try:
        across, down = map(operator.index, pair)
    except (TypeError, ValueError):
        raise refusal(f"{name}={pair!r} must be a pair of integers") from None
    return down, across


def reaches(shape: tuple[int, ...], anchor: Any, border_type: Any, may_wrap: bool = False) -> list[Reach]:
    border = BORDERS.get(integer(border_type, "borderType", 4) & ~ISOLATED)
    if border is None or (border == "wrap" and not may_wrap):
        raise refusal(
            f"borderType={border_type} is unsupported here; "
            "use BORDER_CONSTANT, BORDER_REPLICATE, BORDER_REFLECT or BORDER_REFLECT_101"
        )
    point = rows_and_columns(anchor, "anchor", -1)
    if not all(at < taps for at, taps in zip(point, shape)):
        raise refusal(f"anchor={anchor} lies outside a kernel of width {shape[1]} and height {shape[0]}")
    return [
        anchored(axis, taps, taps // 2 if at < 0 else at, border) for axis, (taps, at) in enumerate(zip(shape, point))
    ]
