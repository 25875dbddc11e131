"""The schedule: in which order the loops meet the axes, and how the result is cut into tiles.

Nothing here depends on the number of threads, so neither does any result.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from convfast._engine import targets
from convfast._engine.arrays import Operand
from convfast._engine.threads import SHARE_NANOSECONDS
from convfast._engine.window import Axis, Window

CYCLE_NANOSECONDS = 0.25
_L2_BYTES = 512 << 10
_TILE_BYTES = 10 << 20  # for each thread, unless a few windows need more
_TILE_NANOSECONDS = 10e6  # so that an interrupt never waits long
_ROW_OVERHEAD_BYTES = 512  # starting a row costs about as much as moving this many
_TILE_OVERHEAD_BYTES = 8192
_SHORTEST_ROW = 4


class Lattice(NamedTuple):
    """How a tile's input lies along one axis of scratch.

    It is one stretch of every `spacing`-th element or, where that would be mostly gaps, one stretch per tap.
    `stride` and `dilation` are what is left for the loops to apply; `n` outputs use `(n - 1) * stride + reach`.
    """

    stride: int
    dilation: int
    reach: int
    spacing: int
    segments: int

    def extent(self, outputs: int) -> int:
        return (outputs - 1) * self.stride + self.reach


def _lattice(axis: Axis, tile: int) -> Lattice:
    common = math.gcd(axis.stride, axis.dilation) if axis.taps > 1 else axis.stride
    stride, dilation = axis.stride // common, max(axis.dilation // common, 1)
    whole = Lattice(stride, dilation, (axis.taps - 1) * dilation + 1, common, 1)
    if 2 * axis.taps * tile < whole.extent(tile):
        return Lattice(1, tile, (axis.taps - 1) * tile + 1, axis.stride, axis.taps)
    return whole


def lanes(itemsize: int) -> int:
    return targets.compiled().BYTES // itemsize


def round_up(value: int, multiple: int) -> int:
    return -(-value // multiple) * multiple


class Tiling:
    """A window's axes in loop order, with a tile size for each.

    Rows run along `lane_axis`. If that is not the last axis, the last holds `channels` interleaved channels.
    """

    def __init__(
        self,
        window: Window,
        operands: Sequence[Operand],
        itemsize: int,
        blocks: int,
        cycles: float,
        whole: int = -1,
        join: bool = True,
        halo_share: float = 1.0,
    ) -> None:
        """`operands[0]` sets the order. A tile needs `blocks` copies of its input, and `cycles` per output vector.

        `halo_share` of those cycles are spent on the halo too, as staging and early passes are.
        Tiles span all of axis `whole`, which lets a pass along it overwrite its own input.
        Unless `join` is off, neighbouring batch axes become one.
        """
        self.itemsize, self.blocks, self.cycles, self.whole = itemsize, blocks, cycles, whole
        self._halo_share = halo_share
        self.lanes = lanes(itemsize)
        self.order, self.axes = self._ordered(window, operands, join)
        last = self.axes[-1]
        interleaved = len(self.axes) > 1 and self._interleaves(self.axes[-2], last)
        self.lane_axis = len(self.axes) - 1 - interleaved
        self.channels = last.size if interleaved else 1
        outputs = math.prod(axis.outputs for axis in self.axes)
        row = self.axes[self.lane_axis].outputs * self.channels
        self._output_nanoseconds = cycles * CYCLE_NANOSECONDS * round_up(row, self.lanes) / row / self.lanes
        self._serial_nanoseconds = outputs * self._output_nanoseconds
        window_bytes = math.prod(_lattice(axis, 1).extent(1) for axis in self.axes) * self.channels * itemsize
        self._most_bytes = max(_TILE_BYTES, 4 * window_bytes * blocks)
        self.tile = self._best_tile(self.order.index(whole) if whole in self.order else -1)
        self.lattices = [_lattice(axis, tile) for axis, tile in zip(self.axes, self.tile)]
        self.extents = [lattice.extent(tile) for lattice, tile in zip(self.lattices, self.tile)]
        overlap = math.prod(self.extents) / math.prod(
            tile * lattice.stride for tile, lattice in zip(self.tile, self.lattices)
        )
        self.footprint = math.prod(self.extents) * blocks * itemsize
        self.is_mostly_halo = overlap > 2.5 and self.footprint > _L2_BYTES
        self.nanoseconds = self._serial_nanoseconds + outputs * (overlap - 1) * 3 * CYCLE_NANOSECONDS / self.lanes

    def _interleaves(self, outer: Axis, last: Axis) -> bool:
        return last.is_batch and last.size < self.lanes * (1 if outer.stride > 1 else 4)

    def _ordered(self, window: Window, operands: Sequence[Operand], join: bool) -> tuple[list[int], list[Axis]]:
        """Outermost in memory first. Returns the array's axes, and their geometry."""
        strides = operands[0].strides
        kept = [index for index, axis in enumerate(window) if not (axis.is_batch and axis.size == 1)] or [0]
        kept.sort(key=lambda index: -abs(strides[index]) if strides[index] and window[index].size > 1 else -math.inf)
        order, axes = kept[:1], [window[kept[0]]]
        for index in kept[1:]:
            axis, outer = window[index], order[-1]
            adjacent = all(each.strides[outer] == each.strides[index] * axis.size for each in operands)
            if join and adjacent and axis.is_batch and axes[-1].is_batch:
                order[-1], axes[-1] = index, Axis.batch(axes[-1].size * axis.size)
            else:
                order.append(index)
                axes.append(axis)
        # Rows that cannot fill a vector cost more than transposing while staging does.
        row = [axes[-1], axes[-2]] if len(axes) > 1 and self._interleaves(axes[-2], axes[-1]) else [axes[-1]]
        length = math.prod(max(axis.outputs * axis.stride, axis.taps) for axis in row)
        longest = max(range(len(axes)), key=lambda index: (min(axes[index].outputs, 256), index))
        if length <= _SHORTEST_ROW and axes[longest].outputs > 4 * _SHORTEST_ROW:
            order.append(order.pop(longest))
            axes.append(axes.pop(longest))
        return order, axes

    def _score(self, tile: list[int]) -> tuple[float, bool]:
        """The relative cost of an output, and whether the tile is too large to grow further."""
        extents = [_lattice(axis, size).extent(size) for axis, size in zip(self.axes, tile)]
        rows = math.prod(extents[: self.lane_axis])
        row_bytes = round_up(extents[self.lane_axis] * self.channels * self.itemsize, 64)
        outputs, footprint = math.prod(tile), rows * row_bytes * self.blocks
        cost = (rows * (row_bytes + _ROW_OVERHEAD_BYTES) + _TILE_OVERHEAD_BYTES) / outputs
        cost *= self._halo_share * (1 + 0.25 * min(math.log2(max(footprint / _L2_BYTES, 1)), 3))
        cost += (1 - self._halo_share) * self.itemsize * math.prod(axis.stride for axis in self.axes)
        nanoseconds = outputs * self._output_nanoseconds
        if self._serial_nanoseconds > 2 * SHARE_NANOSECONDS:  # threads idle while the last tile finishes
            cost *= 1 + 2 * nanoseconds / self._serial_nanoseconds
        return cost, footprint > self._most_bytes or nanoseconds > _TILE_NANOSECONDS

    def _best_tile(self, whole: int) -> list[int]:
        """Start from one register tile, keep doubling the side that gains most, and take the best seen."""
        limits = [axis.outputs for axis in self.axes]
        if self._serial_nanoseconds < 3000 and not self._score(limits)[1]:
            return limits
        side = targets.compiled().TILE_SIDE
        units = [side if axis.taps > 1 or index == self.lane_axis - 1 else 1 for index, axis in enumerate(self.axes)]
        units[self.lane_axis] = side * self.lanes // math.gcd(self.channels, side * self.lanes)
        fixed = [index for index in range(len(limits)) if index == whole or index > self.lane_axis]
        tile = [limit if index in fixed else min(units[index], limit) for index, limit in enumerate(limits)]
        if self._score(tile)[1]:
            units = [1] * len(limits)
            tile = [limit if index in fixed else 1 for index, limit in enumerate(limits)]
        best, lowest = tile, self._score(tile)[0]
        while True:
            options = []
            for index, limit in enumerate(limits):
                if tile[index] < limit:
                    pieces = -(-limit // tile[index]) // 2  # of equal size, so that the last is no sliver
                    size = min(round_up(-(-limit // max(pieces, 1)), units[index]), limit)
                    grown = [*tile[:index], size, *tile[index + 1 :]]
                    cost, too_large = self._score(grown)
                    if not too_large:
                        options.append((cost, -index, grown))
            if not options:
                return best
            cost, _, tile = min(options)
            if cost < lowest:
                best, lowest = tile, cost
            elif cost > 1.25 * lowest:
                return best

    def arrange(self, values: Sequence[int]) -> tuple[int, ...]:
        """From one value per array axis to one per loop axis."""
        return tuple(values[index] for index in self.order)

    def arranged(self, weights: np.ndarray) -> np.ndarray:
        """A kernel or footprint, which has the array's dimensions, with its axes in loop order."""
        rest = [axis for axis in range(weights.ndim) if axis not in self.order]
        return weights.transpose(self.order + rest).reshape(self.arrange(weights.shape))
