"""What the layers of `convfast.nn` share."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from typing import Any

from ._lists import as_lists, indices_in, shape_of
from ._windows import FILLED, IGNORED, per_axis, reads_along


def per_layer_axis(value: Any, count: int) -> list[Any]:
    """In a layer, a sequence of one value stands for every axis."""
    values = per_axis(value, count)
    return values * count if len(values) == 1 else values


class Layer:
    """A layer's windows on x. Cells and outputs are named by `(sample, channel, position)`, whatever the layout."""

    def __init__(
        self, x: Any, sides: Sequence[int], stride: Any, padding: Any, dilation: Any, ceil: bool, channels_last: bool
    ) -> None:
        count, self.x, self.channels_last = len(sides), as_lists(x), channels_last
        shape = shape_of(self.x)
        self.batched = len(shape) == count + 2
        self.samples, *rest = shape if self.batched else [1, *shape]
        self.channels, self.sizes = (rest[-1], rest[:-1]) if channels_last else (rest[0], rest[1:])
        self.sides, self.reads = sides, []
        for size, taps, step, pad, spacing in zip(
            self.sizes,
            sides,
            per_layer_axis(stride, count),
            per_layer_axis(padding, count),
            per_layer_axis(dilation, count),
        ):
            pad = pad.lower() if isinstance(pad, str) else pad
            if pad == "same":  # TensorFlow's: just enough for ceil(size / step) outputs, with the odd one after
                total = max((math.ceil(size / step) - 1) * step + (taps - 1) * spacing + 1 - size, 0)
                pad = total // 2, total - total // 2
            self.reads.append(reads_along(size, taps, pad, "constant", step, spacing, ceil))
        self.outputs = [len(read) for read in self.reads]

    def window(self, output: Sequence[int]) -> dict[tuple[int, ...], Any]:
        """Each tap's position, or None for padding. What overhangs the padding is left out."""
        cells = {}
        for tap in indices_in(self.sides):
            position = tuple(read[i][j] for read, i, j in zip(self.reads, output, tap))
            if IGNORED not in position:
                cells[tap] = None if FILLED in position else position
        return cells

    def places(self, channels: int) -> list[tuple[int, int, tuple[int, ...]]]:
        return list(itertools.product(range(self.samples), range(channels), indices_in(self.outputs)))

    def index(self, sample: int, channel: int, position: Sequence[int]) -> tuple[int, ...]:
        inner = (*position, channel) if self.channels_last else (channel, *position)
        return (sample, *inner) if self.batched else inner
