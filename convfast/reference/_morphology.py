"""Openings and closings, and their differences from the input."""

from __future__ import annotations

import functools
import math
from typing import Any

from ._lists import as_lists, element, flipped, shape_of, tabulate
from ._pools import is_footprint, max_pool, min_pool, sides_of
from ._windows import axes_of, margins, paddings_of, per_axis


def _opened(
    closes: bool,
    subtracts: bool,
    x: Any,
    window: Any,
    *,
    stride: Any = 1,
    padding: Any = "same",
    dilation: Any = 1,
    ceil: bool = False,
    axes: Any = None,
    **options: Any,
) -> Any:
    """An opening or closing, or its difference from x. The second pass's padding restores the shape of x."""
    x, window = as_lists(x), as_lists(window)
    shape, along = shape_of(x), axes_of(axes, len(shape_of(x)))
    sides = sides_of(window, len(along))
    reaches = [(side - 1) * spacing for side, spacing in zip(sides, per_axis(dilation, len(along)))]
    pads = [margins(pad, reach + 1) for pad, reach in zip(paddings_of(padding, len(along)), reaches)]
    passes = [(min_pool, window), (max_pool, flipped(window) if is_footprint(window) else window)]
    if closes:
        passes, pads = passes[::-1], [pad[::-1] for pad in pads]
    result = x
    for pool, cells in passes:
        result = pool(result, cells, stride=1, padding=pads, dilation=dilation, axes=along, **options)
        pads = [(reach - before, reach - after) for (before, after), reach in zip(pads, reaches)]
    steps = [1] * len(shape)
    for axis, step in zip(along, sides if stride is None else per_axis(stride, len(along))):
        steps[axis] = step

    def output(index: tuple[int, ...]) -> Any:
        cell = [position * step for position, step in zip(index, steps)]
        value, own = element(result, cell), element(x, cell)
        return value if not subtracts else value - own if closes else own - value

    return tabulate([math.ceil(size / step) for size, step in zip(shape, steps)], output)


opening, top_hat, closing, black_hat = (
    functools.partial(_opened, closes, subtracts) for closes in (False, True) for subtracts in (False, True)
)
