"""The labels of an axis whose length changes: those of its windows' centres."""

from __future__ import annotations

from typing import Any

import numpy as np

from convfast._engine.core.outline import Axis


def _is_cut_into_blocks(axis: Axis) -> bool:
    return (
        not (axis.before or axis.after) and axis.span == axis.taps and (axis.stride == axis.taps or axis.outputs == 1)
    )


def _positions(axis: Axis) -> np.ndarray:
    """Halfway between each window's first and last taps, of which a partial window's overhang is none."""
    starts = np.arange(axis.outputs) * axis.stride - axis.before
    last_taps = np.minimum((axis.size + axis.after - 1 - starts) // axis.dilation, axis.taps - 1)
    return starts + last_taps * axis.dilation / 2


def middle_cells(axis: Axis) -> np.ndarray:
    """The cell nearest each centre, for labels that have no arithmetic."""
    return _positions(axis).astype(np.intp).clip(0, axis.size - 1)


def central_slice(axis: Axis) -> slice | None:
    """The cells whose labels are the centres as they stand, if there are such."""
    first, last_start = axis.span // 2 - axis.before, (axis.outputs - 1) * axis.stride
    is_whole = last_start + axis.span <= axis.before + axis.size + axis.after
    if axis.span % 2 and is_whole and 0 <= first < axis.size - last_start and not _is_cut_into_blocks(axis):
        return slice(first, first + last_start + 1, axis.stride)
    return None


def _means(blocks: Any) -> Any:
    """Along the second axis. Dates can be subtracted, but not added."""
    if blocks.dtype.kind in "iuf":
        return blocks.sum(1, None if blocks.dtype.kind == "f" else float) / blocks.shape[1]
    return blocks[:, 0] + (blocks - blocks[:, :1]).sum(1) / blocks.shape[1]


def centres(labels: Any, axis: Axis) -> Any:
    """Along the first axis of a NumPy or Dask array.

    Blocks take the mean of their labels, as in xarray's `coarsen`. Other windows take the label of their middle, and
    in the padding the spacing at the axis's end goes on.
    """
    if cells := central_slice(axis):
        return labels[cells]
    is_date = labels.dtype.kind == "O" and hasattr(labels[(0,) * labels.ndim], "timetuple")  # as cftime's are
    if labels.dtype.kind not in "iufmM" and not is_date:
        return labels[middle_cells(axis)]
    if _is_cut_into_blocks(axis):
        count = axis.size // axis.taps
        blocks = [labels[: count * axis.taps].reshape(count, axis.taps, *labels.shape[1:])] if count else []
        blocks += [labels[None, count * axis.taps :]] if count < axis.outputs else []
        return _means(blocks[0]) if len(blocks) == 1 else np.concatenate([_means(each) for each in blocks])
    labels = labels.astype(float) if labels.dtype.kind in "iu" else labels
    positions, cells_before = _positions(axis), middle_cells(axis)
    steps_from = np.minimum(cells_before, max(axis.size - 2, 0))
    steps = labels[np.minimum(steps_from + 1, axis.size - 1)] - labels[steps_from]
    shares = (positions - cells_before).reshape(-1, *[1] * (labels.ndim - 1))
    return (labels[cells_before] + steps * shares).astype(labels.dtype)
