"""OpenCV's median, and how `morphologyEx` combines erosions and dilations."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from convfast.compat._cv2_arguments import refusal
from convfast.compat._routines import Placement, Routine, pooling

ERODE, DILATE, OPEN, CLOSE, GRADIENT, TOPHAT, BLACKHAT, HITMISS = range(8)

Extreme = Callable[[str, np.ndarray, np.ndarray, np.ndarray | None], np.ndarray]  # "min" or "max", image, kernel, dst


def median(x: np.ndarray, side: int, out: np.ndarray, is_invalid: bool) -> Routine:
    if is_invalid:
        raise refusal(f"ksize={side} must be odd and positive")
    return pooling(x, side, out.dtype, 0.5, [Placement(axis, "same", "edge") for axis in (0, 1)]).run


def _subtract(a: np.ndarray, b: np.ndarray, out: np.ndarray) -> None:
    """Integers saturate."""
    if out.dtype.kind == "b":
        np.greater(a, b, out=out)
    elif out.dtype.kind == "u":
        np.subtract(a, np.minimum(a, b), out=out)
    elif out.dtype.kind == "i":
        np.clip(np.subtract(a, b, dtype=np.int32), -(2**15), 2**15 - 1, out=out, casting="unsafe")
    else:
        with np.errstate(invalid="ignore", over="ignore"):
            np.subtract(a, b, out=out)


def _hit_or_miss(extreme: Extreme, x: np.ndarray, kernel: np.ndarray, out: np.ndarray) -> None:
    """The kernel is 1 where a pixel must be set, and -1 where it must not."""
    if x.dtype != np.uint8 or x.shape[2:] not in ((), (1,)):
        raise refusal(f"MORPH_HITMISS takes one channel of uint8, not {x.dtype} of shape {x.shape}")
    result = np.full(x.shape, 255, np.uint8) if kernel.any() else x
    for image, cells in ((x, kernel == 1), (~x, kernel == -1)):
        if cells.any():
            result &= extreme("min", image, cells, None)
    out[...] = result


def combination(op: int, extreme: Extreme, x: np.ndarray, kernel: np.ndarray, out: np.ndarray) -> None:
    """Fill `out`."""
    first, second = ("min", "max") if op in (ERODE, OPEN, TOPHAT) else ("max", "min")
    if op in (ERODE, DILATE):
        extreme(first, x, kernel, out)
    elif op in (OPEN, CLOSE):
        extreme(second, extreme(first, x, kernel, None), kernel, out)
    elif op == GRADIENT:
        _subtract(extreme(first, x, kernel, None), extreme(second, x, kernel, None), out)
    elif op in (TOPHAT, BLACKHAT):
        filtered = extreme(second, extreme(first, x, kernel, None), kernel, None)
        minuend, subtrahend = (x, filtered) if op == TOPHAT else (filtered, x)
        _subtract(minuend, subtrahend, out)
    elif op == HITMISS:
        _hit_or_miss(extreme, x, kernel, out)
    else:
        raise refusal(f"unknown morphological operation {op}; use one of the MORPH_ constants from 0 to 7")
