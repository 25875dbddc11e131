"""Taking one axis in a pass of its own, where fusing it would make tiles mostly halo."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from convfast._engine.arrays import TEMPORARY, Operand, packed_strides
from convfast._engine.calls import Layout
from convfast._engine.ends import Ends
from convfast._engine.tiling import Tiling
from convfast._engine.window import Axis, Window, result_shape

_SMALL_TEMPORARY_BYTES = 16 << 20
_LONGEST_LINE = 20_000  # that a tile may hold whole
_MAX_TEMPORARIES = 3


class Split(NamedTuple):
    """First the `inner` window into `middle`, then the `outer` one, which has only `axis`, from there."""

    axis: int
    inner: Window
    middle: Ends
    outer: Window
    whole: int  # the axis again if the second pass overwrites its own input, or else -1


def split(
    window: Window,
    tiling: Tiling,
    source: Ends,
    destination: Ends,
    work: np.dtype,
    temporaries: list[Layout],
    apart: bool = False,
) -> Split | None:
    """The result itself holds the middle, if it can and `apart` is not asked for. Otherwise a temporary is added,
    but only one that is small or no larger than fused tiles would be."""
    long_axes = [index for index in tiling.order if window[index].taps > 1]
    if len(long_axes) < 2 or source.mask is not None:
        return None
    index = max(long_axes[:-1], key=lambda index: window[index].span)
    axis, shape = window[index], result_shape(window)
    inner = (*window[:index], Axis.batch(axis.size), *window[index + 1 :])
    outer = tuple(axis if each == index else Axis.batch(size) for each, size in enumerate(shape))
    middle_shape = result_shape(inner)
    allowed = max(_SMALL_TEMPORARY_BYTES, tiling.footprint)
    affordable = math.prod(middle_shape) * work.itemsize <= allowed and len(temporaries) < _MAX_TEMPORARIES
    reusable = destination.data.dtype == work and middle_shape == shape and axis.size <= _LONGEST_LINE
    if reusable and not (apart and affordable):
        return Split(index, inner, destination, outer, index)
    if not affordable:
        return None
    temporaries.append(Layout(middle_shape, work, packed_strides(middle_shape, work.itemsize, source.data.strides)))
    middle = Operand(TEMPORARY + len(temporaries) - 1, work, temporaries[-1].strides)
    return Split(index, inner, Ends(middle), outer, -1)
