"""Dask arrays: the same call on each chunk with its halo, cropped to the chunk's own outputs.

Chunks start at multiples of the stride, so a chunk's windows fall where the whole array's do. At the array's
ends there is no halo, and the call supplies the border as usual.
"""

from __future__ import annotations

import copy
import dataclasses
import functools
import itertools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import dask.array as da
import numpy as np

from convfast._engine.core.outline import Axis
from convfast._engine.frontend.kinds import Call


class _Cuts(NamedTuple):
    """How one axis is chunked."""

    edges: list[int]
    depth: int
    stride: int
    outputs: list[int]  # where each chunk's outputs start, and the last ends
    wraps: bool


def _cuts(chunks: Sequence[int], axes: Sequence[Axis]) -> _Cuts:
    """`axes` has this axis's geometry for each kernel. Chunks smaller than the halo are merged."""
    size, stride, outputs = axes[0].size, axes[0].stride, axes[0].outputs
    reach = max(max(axis.before, axis.after, axis.span - stride - axis.before) for axis in axes)
    depth = -(-(reach + stride - 1) // stride) * stride if reach else 0
    least = max(depth + 1, *(axis.span for axis in axes))
    edges = [0]
    for end in itertools.accumulate(chunks):
        edge = end // stride * stride
        if edge - edges[-1] >= least and size - edge >= least and edge // stride < outputs:
            edges.append(edge)
    several = len(edges) > 1
    starts = [edge // stride for edge in edges]
    return _Cuts([*edges, size], depth * several, stride, [*starts, outputs], several and axes[0].border == "wrap")


def _chunk(block: np.ndarray, call: Call, cuts: Sequence[_Cuts], block_id: tuple[int, ...] = ()) -> np.ndarray:
    """The outputs that belong to one chunk, which comes with its halo."""
    kept = []
    for axis, (cut, index) in enumerate(zip(cuts, block_id[-block.ndim :])):
        skipped = cut.depth if index else 0
        is_last = index == len(cut.edges) - 2
        if cut.wraps and (index == 0 or is_last):
            # Move the far end's halo to this chunk's other side, where the call's own wrapping finds it.
            block = np.roll(block, cut.depth if is_last else -cut.depth, axis)
            skipped *= 2
        elif cut.depth and not is_last:
            # End in step with the array, or a window that the whole call never has could come up empty.
            block = block[(slice(None),) * axis + (slice(block.shape[axis] - -cut.edges[-1] % cut.stride),)]
        first = skipped // cut.stride
        kept.append(slice(first, first + cut.outputs[index + 1] - cut.outputs[index]))
    return call(block)[(..., *kept)]


def _evened(chunks: tuple[int, ...]) -> tuple[int, ...]:
    """With a long last chunk cut to the size of the others, if they are equal, as Zarr needs."""
    if len(set(chunks[:-1])) != 1 or chunks[-1] <= chunks[0]:
        return chunks
    count, rest = divmod(sum(chunks), chunks[0])
    return chunks[:1] * count + (rest,) * bool(rest)


def check_chunks(array: Any, name: str) -> None:
    if any(map(math.isnan, array.shape)):
        raise ValueError(f"{name} is a Dask array with unknown chunk sizes; call {name}.compute_chunk_sizes() first")


def adapt(call: Call, x: Any) -> Any:
    if call.out is not None:
        raise ValueError("out cannot be used with a Dask array, whose result is lazy; use dask.array.store on it")
    check_chunks(x, "x")
    shape, dtype, windows, coupled, _ = call.outline(np.broadcast_to(np.empty((), x.dtype), x.shape))
    stacked = len(shape) - x.ndim
    cuts = [
        _Cuts([0, x.shape[axis]], 0, 1, [0, shape[stacked + axis]], False) if axis in coupled else _cuts(chunks, axes)
        for axis, (chunks, axes) in enumerate(zip(x.chunks, zip(*windows)))
    ]
    extended = da.overlap.overlap(
        x.rechunk([tuple(np.diff(cut.edges).tolist()) for cut in cuts]),
        {axis: cut.depth for axis, cut in enumerate(cuts)},
        {axis: "periodic" if cut.wraps else "none" for axis, cut in enumerate(cuts)},
        allow_rechunk=False,
    )
    meta = np.empty((0,) * len(shape), dtype)
    result = da.map_blocks(
        # Dask already runs a task on each core. The call is copied, as a kernel may change before it runs.
        functools.partial(_chunk, call=copy.deepcopy(dataclasses.replace(call, workers=call.workers or 1)), cuts=cuts),
        extended,
        token="convfast",
        chunks=[shape[:1]] * stacked + [tuple(np.diff(cut.outputs).tolist()) for cut in cuts],
        new_axis=[0] if stacked else None,
        meta=np.ma.array(meta) if np.ma.isMaskedArray(x._meta) else meta,
    )
    evened = tuple(map(_evened, result.chunks))
    return result if evened == result.chunks else result.rechunk(evened)
