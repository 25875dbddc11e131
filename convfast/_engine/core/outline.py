"""A call's geometry as plain records, for Python code that cuts up or labels a result."""

from __future__ import annotations

from typing import NamedTuple, TypeAlias

import numpy as np


class Axis(NamedTuple):
    """Output `i` reads positions `i * stride + j * dilation - before`, for each tap `j`.

    Positions from `size + after` on are a partial window's overhang, and never count.
    """

    size: int
    taps: int = 1
    stride: int = 1
    dilation: int = 1
    before: int = 0
    after: int = 0
    border: str = "constant"
    outputs: int = 0

    @classmethod
    def batch(cls, size: int) -> Axis:
        """An axis that is not filtered."""
        return cls(size, outputs=size)

    @property
    def span(self) -> int:
        """From the first tap to the last."""
        return (self.taps - 1) * self.dilation + 1


Window: TypeAlias = tuple[Axis, ...]  # one for each axis of the array


class Outline(NamedTuple):
    """What a call would give, found without any data."""

    shape: tuple[int, ...]  # a bank's has one more axis than x, in front
    dtype: np.dtype
    windows: list[Window]  # one for each kernel
    coupled: tuple[int, ...] = ()  # axes that are not filtered, but whose items are not all treated alike and apart
    reasons: tuple[str, ...] = ()  # for each kernel's algorithm
