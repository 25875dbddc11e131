"""The search for a window that holds only ignored cells, where no closed form settles it."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from convfast._engine.core.outline import Axis, Window


def _counted_taps(axis: Axis) -> tuple[np.ndarray, np.ndarray]:
    """Each distinct range of taps, as starts and ends, that counts for some output."""
    end = axis.size + (0 if axis.border == "ignore" else axis.after)
    # Past these, windows repeat a range, or one of them has already fallen between the data's elements.
    enough = min(axis.outputs, 2 * (axis.size + 1) if axis.dilation > axis.size else axis.span // axis.stride + 2)
    outputs = np.concatenate([np.arange(enough), np.arange(axis.outputs - enough, axis.outputs)])
    first = outputs * axis.stride - axis.before
    starts = np.clip(-(first // axis.dilation), 0, axis.taps) * (axis.border == "ignore")
    ends = np.clip(-((first - end) // axis.dilation), starts, axis.taps)
    changes = np.diff(starts, prepend=-1) | np.diff(ends, prepend=-1) != 0
    return starts[changes], ends[changes]


def has_empty_window(window: Window, dropping: Sequence[bool], cells: np.ndarray | None, axes: Sequence[int]) -> bool:
    """`dropping` marks the axes that have cells which do not count. `cells` is a footprint along `axes`, or None."""
    if cells is None:
        return any(np.equal(*_counted_taps(axis)).any() for axis, drops in zip(window, dropping) if drops)
    counts = cells
    for side, index in enumerate(axes):
        if dropping[index]:
            starts, ends = _counted_taps(window[index])
            running = np.insert(counts.cumsum(side), 0, 0, side)
            counts = running.take(ends, side) - running.take(starts, side)
        else:
            counts = counts.sum(side, keepdims=True)
    return not counts.all()
