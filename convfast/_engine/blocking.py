"""How overlap-save cuts up a result, and what that costs.

Only the innermost filtered axes need be transformed. Along the others, each frequency is correlated
directly, which for all but the longest kernels is cheaper than another FFT there and back.
"""

from __future__ import annotations

import itertools
import math
from typing import NamedTuple

import numpy as np

from convfast._engine.tiling import CYCLE_NANOSECONDS, lanes, round_up
from convfast._engine.window import Axis, Window

_TILE_BYTES = 2 << 20  # for each of a tile's buffers, unless the kernel needs more
_MOST_SUMMED_TAPS = 576  # more would round off beyond what the guard allows for
_TILE_OVERHEAD_NANOSECONDS = 60_000


class Blocking(NamedTuple):
    """All tuples but `order` are in buffer order: batch axes, then summed axes, then transformed ones."""

    order: tuple[int, ...]  # the array's axis for each
    outputs: tuple[int, ...]  # of a tile
    staged: tuple[int, ...]
    lengths: tuple[int, ...]  # of the transforms, along the last axes
    segments: int  # overlapping transforms side by side along the last axis
    tile_nanoseconds: float
    nanoseconds: float


def _fft_nanoseconds(length: int, batch: int, itemsize: int) -> float:
    """For one real element, there and back."""
    result = (
        (0.75 + 0.115 * math.log2(length)) * (1.15 if length & (length - 1) else 1) * (1.55 if itemsize == 8 else 1)
    )
    if batch * itemsize < 16:  # NumPy vectorises across transforms, so a lone one is slower
        return result * (2.4 if itemsize == 4 else 1.7)
    return result * (1.5 if length > 100_000 else 1.2 if length > 20_000 else 1)


def _lengths(axis: Axis) -> list[int]:
    """Lengths with small factors, from just over the kernel's to the first that covers the axis."""
    needed = (axis.outputs - 1) * axis.stride + axis.span
    longest = min(needed, max(24 * axis.span, 2048))
    smooth = [factor << power for power in range(longest.bit_length()) for factor in (4, 5, 6)]
    last = next(length for length in smooth if length >= longest and length % 2 == 0)
    return [length for length in smooth if min(1.2 * axis.span, needed) <= length <= last and length % 2 == 0]


def _balanced(outputs: int, most: int) -> int:
    return -(-outputs // -(-outputs // max(most, 1)))


def _sized(
    axes: list[Axis], order: tuple[int, ...], lengths: tuple[int, ...], itemsize: int, parts: int, budget: float
) -> Blocking:
    free = len(axes) - len(lengths)
    outputs = [1] * free + [
        min((n - axis.span) // axis.stride + 1, axis.outputs) for n, axis in zip(lengths, axes[free:])
    ]
    room = budget / math.prod(lengths)
    summed = [index for index in range(free) if not axes[index].is_batch]
    for index in (index for index in range(free) if axes[index].is_batch and axes[index].size <= 4):
        outputs[index] = axes[index].size  # channels are interleaved, so they are read together
        room /= outputs[index]
    for left, index in zip(range(len(summed), 0, -1), summed):
        axis = axes[index]
        extent = max(int(room ** (1 / left)), 2 * axis.span)
        outputs[index] = _balanced(axis.outputs, (extent - axis.span) // axis.stride + 1)
        room /= (outputs[index] - 1) * axis.stride + axis.span
    staged = [(count - 1) * axis.stride + axis.span for count, axis in zip(outputs, axes[:free])] + list(lengths)

    segments, last = 1, axes[-1]
    if not summed and len(lengths) == 1 and outputs[-1] < last.outputs:
        hop = lengths[0] - last.span + 1
        most = max(int(room) // 4 * 4, 16 // itemsize) if room >= 1 else 1
        outputs[-1] = _balanced(last.outputs, (most * hop - 1) // last.stride + 1)
        segments = -(-((outputs[-1] - 1) * last.stride + 1) // hop)
        staged[-1], room = (segments - 1) * hop + lengths[0], room / segments
    for index in reversed(range(free)):
        if axes[index].is_batch and outputs[index] == 1:
            outputs[index] = staged[index] = _balanced(axes[index].size, int(room))
            room /= outputs[index]

    elements = math.prod(staged[:free]) * math.prod(lengths) * segments
    kept = math.prod((outputs[i] - 1) * axes[i].stride + 1 for i in range(free)) / math.prod(staged[:free])
    transforms = sum(_fft_nanoseconds(length, elements // length, itemsize) for length in lengths)
    products = math.prod(axes[index].taps for index in summed) * 1.1 * CYCLE_NANOSECONDS / lanes(itemsize)
    each = 0.1 * itemsize + transforms * (1 + kept) / 2 * (0.85 if len(lengths) > 1 else 1) + products * kept
    tile = _TILE_OVERHEAD_NANOSECONDS + elements * parts * each * (
        1 + min(0.08 * elements * parts * itemsize / 2**20, 0.4)
    )
    tiles = math.prod(-(-axis.outputs // count) for axis, count in zip(axes, outputs))
    # An odd tile leaves a core idle, on the least machine that has more than one.
    return Blocking(order, tuple(outputs), tuple(staged), lengths, segments, tile, tile * round_up(tiles, 2))


def best_blocking(window: Window, strides: tuple[int, ...], work: np.dtype, parts: int) -> Blocking:
    """The cheapest way found. `parts` is 2 for complex data."""
    order = tuple(
        sorted(range(len(window)), key=lambda i: (not window[i].is_batch, window[i].taps > 1, -abs(strides[i])))
    )
    axes = [window[index] for index in order]
    size = math.prod(axis.outputs * axis.stride + axis.span for axis in axes if not axis.is_batch)
    size *= math.prod(axis.size for axis in axes if axis.is_batch)
    most = _TILE_BYTES / work.itemsize / parts
    budgets = {most, most / 4, min(most, size * 0.7)}
    options: list[Blocking] = []
    for count in range(1, max(sum(axis.taps > 1 for axis in axes), 1) + 1):
        summed = math.prod(axis.taps for axis in axes[:-count])
        if summed > _MOST_SUMMED_TAPS or (options and summed * axes[-count].taps < 48):
            continue
        choices = [_lengths(axis)[:: max(count - 1, 1)] for axis in axes[-count:]]
        fitting = [each for each in itertools.product(*choices) if math.prod(each) <= most]
        for lengths in fitting or [tuple(each[min(2, len(each) - 1)] for each in choices)]:
            options += [_sized(axes, order, lengths, work.itemsize, parts, budget) for budget in sorted(budgets)]
    return min(options, key=lambda blocking: blocking.nanoseconds)
