"""Convolutions that take less time than their plan would, which is made anew for every kernel.

Polynomial products, dot products and a kernel for each row all bring many kernels, each used once.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from convfast._engine import targets, threads
from convfast._native.jobs import Job, PythonJob

_ROW_NANOSECONDS = 4  # to start on one row of a window
_TAP_NANOSECONDS = 0.15
_TINY_NANOSECONDS = 6000  # any more, and a repeated call would miss its plan
_PLAN_NANOSECONDS = 200_000
_FEW_OUTPUTS = 8  # a plan reads the kernel about as often as this
_TILE_NANOSECONDS = 300_000

_WORK_TYPES: dict[str, np.dtype] = {result: np.dtype(work) for result, work in zip("efdFD", "dfdDD")}
_WRAPPING = np.dtype("u8")


def _nanoseconds(outputs: int, rows: int, columns: int) -> float:
    return outputs * rows * (_ROW_NANOSECONDS + _TAP_NANOSECONDS * columns)


def is_small(out: np.ndarray, kernel: np.ndarray) -> bool:
    if kernel.ndim == 1 and out.size <= _FEW_OUTPUTS:
        return True
    columns = kernel.shape[-1]
    return kernel.ndim <= 2 and _nanoseconds(out.size, kernel.size // columns, columns) <= _TINY_NANOSECONDS


def _packed(array: np.ndarray, dtype: np.dtype) -> np.ndarray:
    array = np.ascontiguousarray(array, dtype)
    return array if array.flags.aligned else array.copy()


def convolve_small(out: np.ndarray, x: np.ndarray, kernel: np.ndarray, starts: Sequence[int]) -> None:
    """In one or two dimensions, or for a stack of 2-D items."""
    work = _WORK_TYPES.get(out.dtype.char, _WRAPPING)
    result = out if out.dtype == work and out.flags.c_contiguous else np.empty(out.shape, work)
    if kernel.ndim == 1:
        taps, above = kernel[::-1], 0
    else:
        taps, above = kernel[..., ::-1, ::-1], kernel.shape[-2] - 1 - starts[-2]
    before = kernel.shape[-1] - 1 - starts[-1]
    targets.compiled("small").correlate(_packed(x, work), _packed(taps, work), result, above, before)
    if result is not out:
        with np.errstate(over="ignore"):
            np.copyto(out, result, "unsafe")


def convolve_batch(out: np.ndarray, x: np.ndarray, kernel: np.ndarray, starts: Sequence[int], axes: list[int]) -> bool:
    """Along `axes`, with a kernel for each position on the others. False, with nothing done, if plans are quicker."""
    others = [axis for axis in range(out.ndim) if axis not in axes]
    batch = [out.shape[axis] for axis in others]
    items = int(np.prod(batch))
    plans = int(np.prod([kernel.shape[axis] for axis in others]))
    each = _nanoseconds(out.size // items, kernel.shape[axes[0]] if len(axes) > 1 else 1, kernel.shape[axes[-1]])
    if len(axes) > 2 or each * items > _PLAN_NANOSECONDS * plans:
        return False

    def stacked(array: np.ndarray) -> np.ndarray:
        sides = [array.shape[axis] for axis in axes]
        return np.broadcast_to(array.transpose(others + axes), batch + sides).reshape(items, -1, sides[-1])

    xs, kernels, arranged = stacked(x), stacked(kernel), out.transpose(others + axes)
    result = arranged if arranged.flags.c_contiguous else np.empty(arranged.shape, out.dtype)
    results, firsts = result.reshape(items, -1, result.shape[-1]), [0, *(starts[axis] for axis in axes)]
    count = max(int(_TILE_NANOSECONDS // each), 1)

    def tile(job: Job, index: int) -> int:
        part = slice(index * count, (index + 1) * count)
        convolve_small(results[part], xs[part], kernels[part], firsts)
        return 0

    threads.run(PythonJob(tile, -(-items // count), each * items), None)
    if result is not arranged:
        arranged[...] = result
    return True
