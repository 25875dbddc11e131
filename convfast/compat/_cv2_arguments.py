"""OpenCV's conventions for images, sizes, anchors, borders and errors."""

from __future__ import annotations

import numbers
import operator
from collections.abc import Collection
from typing import Any

import numpy as np

from convfast.compat._hosts import LeftToHost, as_data, host_class
from convfast.compat._routines import Placement

BORDERS = {0: "constant", 1: "edge", 2: "symmetric", 3: "wrap", 4: "reflect"}
CENTRE = (-1, -1)  # the default anchor
ISOLATED = 16  # an array has no parent image, so the flag changes nothing
_DEPTHS = {depth: np.dtype(code) for depth, code in {0: "u1", 2: "u2", 3: "i2", 4: "i4", 5: "f4", 6: "f8"}.items()}
_DEPTH_BITS = 31  # the higher bits of a type count its channels

FILTERED: frozenset[np.dtype] = frozenset(map(np.dtype, ("u1", "u2", "i2", "f4", "f8")))


def refusal(message: str) -> Exception:
    return host_class("cv2", "error")(message)


def matrix(value: Any, name: str) -> np.ndarray:
    """A 1-D array is a row, a tuple is a column, and a number is a column of four that ends in zeros."""
    if type(value) is np.ndarray and value.ndim > 1 and value.dtype.char not in "OgG":
        return value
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
    is_usual = type(src) is np.ndarray and dst is None and type(ddepth) is int and src.dtype in accepted and src.size
    is_usual = is_usual and (src.ndim == 2 or (src.ndim == 3 and src.shape[2] > 1))
    if is_usual and (ddepth in _DEPTHS or (ddepth < 0 and src.dtype in FILTERED)):
        return src, np.empty(src.shape, _DEPTHS.get(ddepth, src.dtype))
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
        dtype = _DEPTHS[ddepth & _DEPTH_BITS]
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
    if not isinstance(value, (float, int)) and value is not None and not isinstance(value, numbers.Real):
        raise refusal(f"{name}={value!r} must be a number")
    return default if value is None else float(value)


def rows_and_columns(pair: Any, name: str, default: int) -> tuple[int, int]:
    """From OpenCV's order, which is (x, y) or (width, height)."""
    if pair is None:
        return default, default
    try:
        across, down = pair
        return operator.index(down), operator.index(across)
    except (TypeError, ValueError):
        raise refusal(f"{name}={pair!r} must be a pair of integers") from None


def as_vector(value: Any, name: str) -> np.ndarray:
    """From a matrix of one row or column."""
    array = value if type(value) is np.ndarray and value.ndim == 1 else matrix(value, name)
    if not 0 < array.size == max(array.shape) or array.dtype.kind not in "biuf":
        raise refusal(f"{name} must be one real row or column, not {array.dtype} of shape {array.shape}")
    return array.ravel()


def box_sides(ksize: Any) -> tuple[int, int]:
    sides = rows_and_columns(ksize, "ksize", 0)
    if sides[0] < 1 or sides[1] < 1:
        raise refusal(f"ksize={ksize} must be positive")
    return sides


def shape_if_special(shape: tuple[int, ...], anchor: Any, border_type: Any) -> tuple[int, ...] | None:
    """A kernel's shape, if its routine can serve no other: it is anchored, may wrap, or is no plain matrix."""
    is_usual = (anchor is CENTRE or anchor is None) and type(border_type) is int and border_type & 7 != 3
    return None if is_usual and len(shape) == 2 and shape[0] * shape[1] > 1 else shape


def placements(shape: tuple[int, ...] | None, anchor: Any, border_type: Any, may_wrap: bool = False) -> list[Placement]:
    """Down and across. With no shape, the kernel is centred."""
    border = BORDERS.get(integer(border_type, "borderType", 4) & ~ISOLATED)
    if border is None or (border == "wrap" and not may_wrap):
        raise refusal(
            f"borderType={border_type} is unsupported here; "
            "use BORDER_CONSTANT, BORDER_REPLICATE, BORDER_REFLECT or BORDER_REFLECT_101"
        )
    if shape is None:
        return [Placement(axis, "same", border) for axis in (0, 1)]
    point = rows_and_columns(anchor, "anchor", -1)
    if not all(at < taps for at, taps in zip(point, shape)):
        raise refusal(f"anchor={anchor} lies outside a kernel of width {shape[1]} and height {shape[0]}")
    anchors = [taps // 2 if at < 0 else at for taps, at in zip(shape, point)]
    return [Placement(axis, (at, shape[axis] - 1 - at), border) for axis, at in enumerate(anchors)]
