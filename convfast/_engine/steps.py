"""Views of a tile's data, and the records that `convfast._native.tiles` reads."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from convfast._engine import targets

SCRATCH, ABSOLUTE = -1, -2  # in place of an array's slot


class View(NamedTuple):
    """A box of elements that moves and shrinks with the tile.

    For a tile of `n` outputs, it has `(n - 1) * scale + reach` elements along an axis whose span is `(scale, reach)`.
    """

    slot: int
    block: int  # which block of scratch, if the slot is SCRATCH
    offset: int
    dtype: np.dtype
    strides: tuple[int, ...]
    spans: tuple[tuple[int, int], ...]

    def _with_span(self, axis: int, scale: int, reach: int) -> tuple[tuple[int, int], ...]:
        return (*self.spans[:axis], (scale, reach), *self.spans[axis + 1 :])

    def shifted(self, axis: int, count: int) -> View:
        """Without its first `count` elements along an axis."""
        slot, block, offset, dtype, strides, spans = self
        spans = self._with_span(axis, spans[axis][0], spans[axis][1] - count)
        return View(slot, block, offset + count * strides[axis], dtype, strides, spans)

    def sampled(self, axis: int, halo: bool = False) -> View:
        """One element per output along an axis, which applies its stride. `halo` keeps those that lie beyond."""
        slot, block, offset, dtype, strides, spans = self
        scale, reach = spans[axis]
        strides = (*strides[:axis], strides[axis] * scale, *strides[axis + 1 :])
        return View(slot, block, offset, dtype, strides, self._with_span(axis, 1, halo * (reach - 1) // scale + 1))


class Action(NamedTuple):
    """A loop's address and its operands; see `loop.pxd` and `boxes.pxi`."""

    loop: int
    operation: int = 0
    count: int = 0  # type: ignore[assignment]
    lag: int = 1
    taps: np.ndarray | None = None
    values: np.ndarray | None = None
    scale: float = 1.0
    halvings: int = 0
    pairwise: bool = False
    divisor: float = 0.0
    by_reciprocal: bool = False
    source_type: int = 0
    target_type: int = 0
    gather: int = 0
    scatter: int = 0
    source_size: int = 0
    target_size: int = 0
    source_swapped: bool = False
    target_swapped: bool = False


class Step(NamedTuple):
    kind: int
    row_axis: int
    action: Action
    fill: Action | None
    source: tuple[int, int]  # slot and offset
    target: tuple[int, int]
    spans: list[tuple[int, ...]]  # scale, reach, and the source's and the target's strides


def type_code(dtype: np.dtype) -> str:
    return "u1" if dtype.kind == "b" else f"{dtype.kind}{dtype.itemsize}"


def loop(name: str, dtype: np.dtype) -> int:
    return targets.compiled().LOOPS[name, type_code(dtype)]


def copying(source: np.dtype, target: np.dtype) -> Action:
    """The action that copies between any layouts and byte orders, where one type is a working type."""
    loops = targets.compiled().LOOPS
    size, target_size = source.itemsize, target.itemsize
    if size == target_size and (source.kind == "f") == (target.kind == "f"):
        return Action(loops["move" if source.isnative == target.isnative else "swap", size], target_size=size)
    return Action(
        loops["convert", type_code(source), type_code(target)],
        gather=loops["move" if source.isnative else "swap", size],
        scatter=loops["move" if target.isnative else "swap", target_size],
        source_size=size,
        target_size=target_size,
        source_swapped=not source.isnative,
        target_swapped=not target.isnative,
    )
