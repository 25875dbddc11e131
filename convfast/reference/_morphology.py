"""Openings and closings, and their differences from the input."""

from __future__ import annotations

import functools
import math
from typing import Any

from ._lists import _at, _build, _nested, _reversed, _shape
from ._pools import _is_footprint, _sides, max_pool, min_pool
from ._windows import _axes, _each, _pad, _paddings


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
    x, window = _nested(x), _nested(window)
    shape, along = _shape(x), _axes(axes, len(_shape(x)))
    sides = _sides(window, len(along))
    reaches = [(side - 1) * spacing for side, spacing in zip(sides, _each(dilation, len(along)))]
    pads = [_pad(pad, reach + 1) for pad, reach in zip(_paddings(padding, len(along)), reaches)]
    passes = [(min_pool, window), (max_pool, _reversed(window) if _is_footprint(window) else window)]
    if closes:
        passes, pads = passes[::-1], [pad[::-1] for pad in pads]
    result = x
    for pool, cells in passes:
        result = pool(result, cells, stride=1, padding=pads, dilation=dilation, axes=along, **options)
        pads = [(reach - before, reach - after) for (before, after), reach in zip(pads, reaches)]
    steps = [1] * len(shape)
    for axis, step in zip(along, sides if stride is None else _each(stride, len(along))):
        steps[axis] = step

    def output(index: tuple[int, ...]) -> Any:
        cell = [position * step for position, step in zip(index, steps)]
        value, own = _at(result, cell), _at(x, cell)
        return value if not subtracts else value - own if closes else own - value

    return _build([math.ceil(size / step) for size, step in zip(shape, steps)], output)


opening, top_hat, closing, black_hat = (
    functools.partial(_opened, closes, subtracts) for closes in (False, True) for subtracts in (False, True)
)
