"""What the layers of `convfast.nn` share."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from typing import Any

from ._lists import _indices, _nested, _shape
from ._windows import _FILLED, _IGNORED, _each, _reads


def _every(value: Any, count: int) -> list[Any]:
    """In a layer, a sequence of one value stands for every axis."""
    values = _each(value, count)
    return values * count if len(values) == 1 else values


class _Layer:
    """A layer's windows on x. Cells and outputs are named by `(sample, channel, position)`, whatever the layout."""

    def __init__(
        self, x: Any, sides: Sequence[int], stride: Any, padding: Any, dilation: Any, ceil: bool, channels_last: bool
    ) -> None:
        count, self.x, self.channels_last = len(sides), _nested(x), channels_last
        shape = _shape(self.x)
        self.batched = len(shape) == count + 2
        self.samples, *rest = shape if self.batched else [1, *shape]
        self.channels, self.sizes = (rest[-1], rest[:-1]) if channels_last else (rest[0], rest[1:])
        self.sides, self.reads = sides, []
        for size, taps, step, pad, spacing in zip(
            self.sizes, sides, _every(stride, count), _every(padding, count), _every(dilation, count)
        ):
            pad = pad.lower() if isinstance(pad, str) else pad
            if pad == "same":  # TensorFlow's: just enough for ceil(size / step) outputs, with the odd one after
                total = max((math.ceil(size / step) - 1) * step + (taps - 1) * spacing + 1 - size, 0)
                pad = total // 2, total - total // 2
            self.reads.append(_reads(size, taps, pad, "constant", step, spacing, ceil))
        self.outputs = [len(read) for read in self.reads]

    def window(self, output: Sequence[int]) -> dict[tuple[int, ...], Any]:
        """Each tap's position, or None for padding. What overhangs the padding is left out."""
        cells = {}
        for tap in _indices(self.sides):
            position = tuple(read[i][j] for read, i, j in zip(self.reads, output, tap))
            if _IGNORED not in position:
                cells[tap] = None if _FILLED in position else position
        return cells

    def places(self, channels: int) -> list[tuple[int, int, tuple[int, ...]]]:
        return list(itertools.product(range(self.samples), range(channels), _indices(self.outputs)))

    def index(self, sample: int, channel: int, position: Sequence[int]) -> tuple[int, ...]:
        inner = (*position, channel) if self.channels_last else (channel, *position)
        return (sample, *inner) if self.batched else inner
