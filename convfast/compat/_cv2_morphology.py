"""OpenCV's erosion and dilation as routines, and how `morphologyEx` combines them."""

from __future__ import annotations

import math
import sys
from collections.abc import Callable
from typing import Any

import numpy as np

from convfast._engine.runtime.plan import Derived
from convfast.compat._cv2_arguments import integer, placements, real, refusal
from convfast.compat._routines import Routine, copying, integer_range, pooling

MORPH_ERODE, MORPH_DILATE, MORPH_OPEN, MORPH_CLOSE = range(4)
MORPH_GRADIENT, MORPH_TOPHAT, MORPH_BLACKHAT, MORPH_HITMISS = range(4, 8)

Extreme = Callable[[str, np.ndarray, np.ndarray, np.ndarray | None], np.ndarray]  # "min" or "max", image, kernel, dst


def _border_values(value: Any, dtype: np.dtype) -> list[float] | None:
    """One for each of four channels, or None for the default."""
    given = [real(each, "borderValue") for each in (value if np.iterable(value) else [value, 0, 0, 0])]
    given += [sys.float_info.max] * (4 - len(given))  # OpenCV's mark for a value that was not given
    if value is None or given == [sys.float_info.max] * 4:
        return None
    if len(given) > 4:
        raise refusal(f"borderValue={value} must have at most four values")
    if dtype.kind == "f":
        return given
    low, high = integer_range(dtype)
    return [round(min(max(low, each), high)) for each in given]


def extreme_routine(
    x: np.ndarray,
    kernel: np.ndarray,
    out: np.ndarray,
    operation: str,
    anchor: Any,
    iterations: Any,
    border: Any,
    value: Any,
    shape: Any,
) -> Routine:
    if kernel.shape[2:] not in ((), (1,)):
        raise refusal(f"kernel must be 2-D, not of shape {kernel.shape}")
    count = integer(iterations, "iterations", 1)
    sides = shape if kernel.size else (3, 3)
    around = placements(sides, anchor, border)
    if count == 0 or (sides and math.prod(sides) == 1):
        return copying
    if not kernel.size:  # the default kernel is centred, whatever the anchor
        around = placements(sides, None, border)
    count = max(count, 1)
    # Repeating a box makes a larger one. Only a routine that knows its kernel's shape repeats.
    pads: list[Any] = [placement.padding for placement in around]
    grown = around
    if sides:
        grown = [placement._replace(padding=(pad[0] * count, pad[1] * count)) for placement, pad in zip(around, pads)]
    values = _border_values(value, x.dtype) if around[0].border == "constant" else [0] * 4

    def with_fill(x: np.ndarray, fill: float | None) -> Routine:
        """By default it is a value that never wins. Among floats that is NaN, wherever the window holds a pixel."""
        top = float(np.finfo(x.dtype).max) if x.dtype.kind == "f" else 0
        limit = ((-top, top) if top else integer_range(x.dtype))[operation == "min"]
        fills = (math.nan if top else limit, limit) if fill is None else (fill, fill)
        whole = pooling(x, (1, 1), out.dtype, operation, grown, fills[0])
        anchored, loose = (pooling(x, np.ones((1, 1), bool), out.dtype, operation, around, each) for each in fills)

        def choose(kernel: np.ndarray) -> tuple[Any, Any]:
            rows, columns = kernel.shape[:2] if kernel.size else (3, 3)
            if (count > 1 or not kernel.size) and kernel.all():
                return whole, ((rows - 1) * count + 1, (columns - 1) * count + 1)
            cells = kernel.astype(bool) if kernel.ndim == 2 else kernel[:, :, 0] != 0
            if cells.item((pads[0][0], pads[1][0]) if sides else (rows // 2, columns // 2)):
                return anchored, cells
            cells[0, 0] |= not cells.any()  # OpenCV then takes the first cell
            return loose, cells

        once = Derived(whole, choose).run

        def repeated(x: np.ndarray, kernel: np.ndarray, out: np.ndarray) -> None:
            for _ in range(1 if kernel.all() else count):
                x = once(x, kernel, out)

        return once if count == 1 else repeated

    if values is None or x.ndim == 2 or len(set(values)) == 1:
        return with_fill(x, None if values is None else values[0])
    routines = [with_fill(x[:, :, 0], fill) for fill in values]

    def by_channel(x: np.ndarray, kernel: np.ndarray, out: np.ndarray) -> None:
        x = x.copy() if np.may_share_memory(x, out) else x
        for channel in range(x.shape[2]):
            routines[channel % 4](x[:, :, channel], kernel, out[:, :, channel])

    return by_channel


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
    first, second = ("min", "max") if op in (MORPH_ERODE, MORPH_OPEN, MORPH_TOPHAT) else ("max", "min")
    if op in (MORPH_ERODE, MORPH_DILATE):
        extreme(first, x, kernel, out)
    elif op in (MORPH_OPEN, MORPH_CLOSE):
        extreme(second, extreme(first, x, kernel, None), kernel, out)
    elif op == MORPH_GRADIENT:
        _subtract(extreme(first, x, kernel, None), extreme(second, x, kernel, None), out)
    elif op in (MORPH_TOPHAT, MORPH_BLACKHAT):
        filtered = extreme(second, extreme(first, x, kernel, None), kernel, None)
        minuend, subtrahend = (x, filtered) if op == MORPH_TOPHAT else (filtered, x)
        _subtract(minuend, subtrahend, out)
    elif op == MORPH_HITMISS:
        _hit_or_miss(extreme, x, kernel, out)
    else:
        raise refusal(f"unknown morphological operation {op}; use one of the MORPH_ constants from 0 to 7")
