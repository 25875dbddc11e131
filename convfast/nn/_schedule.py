"""Cuts a layer into tiles, by rough costs in cycles. Nothing here depends on the number of threads."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from convfast._engine.core.contract import FEW_TAPS, TERMS_PER_SUM, accumulator_terms, round_off_units
from convfast._engine.core.outline import Window
from convfast._engine.runtime import targets
from convfast.nn._layouts import Convolution, overlap
from convfast.nn._panels import Panels

# For one vector.
MULTIPLY_ADD, COMPARISON, COPY, TALLY, TRANSFORM = 0.5, 3, 5, 25, 100
_PANEL_COSTS = (0, 1.45, 2.15, 3.15, 4.1)  # by their number of vectors
TILE_CYCLES = 800  # to start a tile
LONGEST_TILE = 4e7  # keeps Ctrl-C quick
PLANE_PRODUCTS = 1 << 20
MOST_CELLS = 2048  # in a block
CACHE_BYTES = 400_000  # of a block's cells and sums, which leaves room for the weights in the second-level cache
WINOGRAD_BYTES = 3 << 20  # of a block's transformed cells, which may stream from further out
TRANSFORMED_BYTES = 16 << 20  # of weights, if they are all transformed ahead
CACHED_BYTES = 4 << 20  # of those, that may still be in a cache after the rest of a network has run


def divide_up(amount: int, step: int) -> int:
    return -(-amount // step)


def even_part(extent: int, most: int) -> int:
    """The size of the fewest equal parts of at most `most`."""
    return divide_up(extent, divide_up(extent, max(most, 1)))


def choose_panels(layer: Convolution, work: np.dtype, widest: int = 4, lanewise: bool | None = None) -> Panels:
    module = targets.compiled("layers")
    lanes = module.BYTES // work.itemsize
    options = [
        Panels(layer, work, vectors, across_groups)
        for across_groups in ([False, True] if lanewise is None else [lanewise])
        for vectors in range(1, min(module.REGISTERS // 8, widest) + 1)
    ]

    def cost(panels: Panels) -> float:
        # Narrow panels load more for each product, and small groups are staged a part of a vector at a time.
        full, last = divmod(divide_up(layer.groups if panels.lanewise else layer.outputs, lanes), panels.vectors)
        vectors = full * _PANEL_COSTS[panels.vectors] + _PANEL_COSTS[last] + (last and panels.vectors - last) / 20
        if panels.lanewise:
            return 1.5 * vectors * layer.outputs
        return vectors * layer.groups * (1 + lanes / layer.inputs / layer.taps / 4)

    return min(options, key=cost)


def blocks_of(extents: Sequence[int], axes: Window, most: int) -> Iterator[list[int]]:
    """Shapes of blocks, from one cell up to `most`. Rows are kept long, but not at the cost of a large halo."""
    cells, previous = 1, None
    while True:
        block, left = [1] * 4, min(cells, most)
        for index in (3, 2, 1, 0):
            stacked = math.prod(min(outer.taps, extent, 4) for outer, extent in zip(axes[:index], extents))
            block[index] = even_part(extents[index], max(left // stacked, min(left, 128 if index == 3 else 4)))
            left //= block[index]
        if block != previous:
            yield (previous := block)
        if cells >= most or block == list(extents):
            return
        cells = max(cells * 4 // 3, cells + 1)


def count_blocks(extents: Sequence[int], block: Sequence[int]) -> int:
    return math.prod(map(divide_up, extents, block))


def with_idle_time(cycles: float, tiles: int) -> float:
    """The last tiles leave threads idle, the more so if they are few or odd. Tiny jobs are never shared."""
    return cycles * (1 + (0.4 + tiles % 2) / tiles * (cycles > 1.2e5))


def splits(axes: Window, block: Sequence[int]) -> list[bool]:
    """Along which axes it takes fewer cells to stage each tap's apart."""
    return [side * axis.taps < (side - 1) * axis.stride + axis.span for axis, side in zip(axes, block)]


def staged_cells(axes: Window, block: Sequence[int]) -> int:
    return math.prod(min(side * axis.taps, (side - 1) * axis.stride + axis.span) for axis, side in zip(axes, block))


def _vectors(nbytes: float) -> float:
    return nbytes / targets.compiled("layers").BYTES


def _channel_chunk(panels: Panels, terms: int) -> int:
    """Channels that make about so many terms: whole cache lines of them, where that is near."""
    channels, wanted = panels.layer.inputs, max(terms // panels.layer.taps, 1)
    return channels if wanted >= channels else wanted // 16 * 16 or even_part(channels, wanted)


class Schedule(NamedTuple):
    """One way to cut a pass into tiles, and what it would cost."""

    cost: float
    cycles: float
    panels: Panels
    block: list[int]
    chunk: int
    winograd: bool = False
    prepared: bool = False  # whether the weights are packed, or transformed, ahead of the tiles


def _cheapest(options: Iterator[Schedule]) -> Schedule:
    return min(options, key=lambda option: option.cost)


def direct(panels: Panels, kept: bool, term_cycles: float = MULTIPLY_ADD) -> Schedule:
    """`kept` says that prepared weights serve many calls, and so cost nothing."""
    layer = panels.layer
    extents, terms = [axis.outputs for axis in layer.axes], layer.inputs * layer.taps
    sums = panels.groups * panels.per_group
    cell_cycles = panels.vectors * (terms * term_cycles + COPY)
    cached_terms = targets.compiled("layers").MOST_CACHED_WEIGHT_BYTES // panels.nbytes
    chunk = _channel_chunk(panels, min(cached_terms, TERMS_PER_SUM))

    def options() -> Iterator[Schedule]:
        for block in blocks_of(extents, layer.axes, min(int(LONGEST_TILE / cell_cycles) + 1, MOST_CELLS)):
            staged = staged_cells(layer.axes, block) * layer.inputs * panels.channel_bytes
            blocks = count_blocks(extents, block)
            if math.prod(block) > 1 and staged + math.prod(block) * panels.nbytes > CACHE_BYTES + terms * panels.nbytes:
                return
            fetching = terms * panels.vectors * (1 if kept else COPY)
            cycles = sums * (layer.cells * cell_cycles + blocks * (fetching + TILE_CYCLES))
            staging = _vectors(staged) * COPY * (1 + staged / CACHE_BYTES)
            # Two threads that share a block both stage it.
            cycles += (blocks * panels.groups + blocks * panels.groups % 2) * staging
            yield Schedule(with_idle_time(cycles, blocks * sums), cycles, panels, block, chunk, prepared=kept)

    return _cheapest(options())


def line_cycles(layer: Convolution, lanes: int, planar: bool) -> float:
    """For a line of a depthwise layer, which is a channel's plane if `planar`, and else a row with all its channels."""
    _, _, height, width = (axis.outputs for axis in layer.axes)
    vectors = height * divide_up(width, lanes) if planar else width * divide_up(layer.groups, lanes)
    return vectors * (layer.taps * MULTIPLY_ADD + COPY * (1 + layer.axes[2].stride * layer.axes[3].stride) / 2)


def depthwise(panels: Panels, planar: bool) -> Schedule:
    """Its chunk is the number of lines in a tile."""
    layer, (samples, depth, height, _) = panels.layer, panels.layer.axes
    line, lines = line_cycles(layer, panels.width, planar), layer.groups if planar else height.outputs
    cycles = samples.size * depth.size * lines * line
    return Schedule(cycles, cycles, panels, [1] * 4, even_part(lines, int(10 * TILE_CYCLES / line)))


def suits_planes(layer: Convolution) -> bool:
    """The filters plan anew for new weights, which takes a large plane to repay."""
    return layer.inputs == 1 and layer.groups * layer.outputs <= 4 and layer.cells * layer.taps >= PLANE_PRODUCTS


def suits_winograd(layer: Convolution) -> bool:
    """With few taps, the tolerance is too tight for its round-off."""
    square = all(axis.taps == 3 and axis.stride == axis.dilation == 1 for axis in layer.axes[2:])
    return square and layer.axes[1].taps <= 7 and FEW_TAPS < layer.inputs * layer.taps <= 9 * 4096


def winograd(layer: Convolution, work: np.dtype, kept: bool) -> Schedule:
    extents = [divide_up(axis.outputs, side) for axis, side in zip(layer.axes, (1, 1, 4, 4))]
    tiles, depth = math.prod(extents), layer.axes[1].taps
    cell_bytes = layer.inputs * work.itemsize

    def options(prepared: bool) -> Iterator[Schedule]:
        panels = choose_panels(layer, work, 4 if prepared else 2, lanewise=False)
        sums, kernels = panels.groups * panels.per_group, layer.inputs * depth * panels.vectors
        transformed = 36 * sums * layer.inputs * depth * panels.nbytes
        if prepared and transformed > TRANSFORMED_BYTES:
            return
        chunk = even_part(layer.inputs, 64 // depth)
        transforming = kernels * (TRANSFORM + TALLY + (0 if kept else 9 * COPY))
        for block in blocks_of(extents, layer.axes, 64):
            outputs = [block[0], block[1], 4 * block[2], 4 * block[3]]
            staged, blocks = staged_cells(layer.axes, outputs), count_blocks(extents, block)
            sources = staged // ((outputs[2] + 2) * (outputs[3] + 2)) * block[2] * block[3]
            if math.prod(block) > 1 and 36 * sources * cell_bytes > WINOGRAD_BYTES:
                return
            footprint = (36 * sources + staged) * cell_bytes + 52 * math.prod(block) * panels.nbytes
            moving: float = tiles * sums * panels.vectors * (TRANSFORM + 16 * COPY)
            moving += (
                (blocks + blocks % 2) * layer.groups * _vectors(cell_bytes) * (staged * COPY + sources * TRANSFORM)
            )
            cycles = moving * (1 + min(footprint / CACHE_BYTES, 2) / 2) + tiles * sums * kernels * 36 * MULTIPLY_ADD
            cycles += blocks * sums * (4 * TILE_CYCLES + (36 * kernels if prepared else transforming))
            if prepared and not kept:
                cycles += sums * (transforming + 36 * COPY * kernels) + 40_000
            elif prepared and transformed > CACHED_BYTES:
                cycles += transformed / 8
            elif kept and not prepared and transformed / 4 > CACHED_BYTES:
                cycles += blocks * transformed / 32  # no products hide the wait for the packed weights
            yield Schedule(with_idle_time(cycles, blocks * sums), cycles, panels, outputs, chunk, True, prepared)

    return _cheapest(option for prepared in (False, True) for option in options(prepared))


def spread(panels: Panels, narrow: int = 0) -> Schedule:
    """For a layer whose inputs are the gradient's channels, and whose blocks divide the axes' sizes.

    If its lanes hold a whole row of taps, `narrow` is the number of channels of each.
    """
    layer = panels.layer
    extents, sums = [axis.size for axis in layer.axes], panels.groups * panels.per_group
    taps = layer.taps // layer.axes[3].taps if narrow else layer.taps
    cell_bytes = narrow * panels.work.itemsize or panels.nbytes
    # Each pass over the taps has a cost for each, so a large kernel takes many channels, and a run of taps, at a time.
    large = taps > targets.compiled("layers").MOST_PACKED_TAPS
    chunk = even_part(layer.inputs, 32 if large else min(CACHE_BYTES // 2 // (taps * panels.nbytes), 128))
    passes = taps * divide_up(layer.inputs, chunk)
    link_cycles = panels.vectors * (layer.inputs * MULTIPLY_ADD + passes // taps * COPY)  # from an output to a cell
    products = layer.cells * taps * link_cycles

    def reached(block: Sequence[int]) -> list[int]:
        return [min(divide_up(n + axis.span - 1, axis.stride), axis.outputs) for axis, n in zip(layer.axes, block)]

    def too_long(block: Sequence[int]) -> bool:
        links = [
            min(min(axis.outputs, divide_up(side, axis.stride)) * axis.taps, side * overlap(axis))
            for axis, side in zip(layer.axes, block)
        ]
        if narrow:  # a tile has every panel, of every output that reaches it along a row
            links[3] = reached(block)[3] * panels.per_group
        return math.prod(links) * link_cycles > LONGEST_TILE

    # A block much smaller than a window stages that window's outputs over and over, but Ctrl-C comes first.
    least = [min(axis.size, axis.taps) for axis in layer.axes]
    while too_long(least) and max(least) > 1:
        least[least.index(max(least))] //= 2

    def options() -> Iterator[Schedule]:
        for shape in blocks_of(extents, layer.axes, 2 * MOST_CELLS):
            block = list(map(max, shape, least))
            blocks = count_blocks(extents, block)
            staged = math.prod(reached(block)) * layer.inputs * panels.channel_bytes
            # The staged gradient is only read, and in order, so not all of it need stay in the cache.
            too_large = staged / 2 + math.prod(block) * cell_bytes > CACHE_BYTES + taps * chunk * panels.nbytes
            if math.prod(shape) > 1 and (too_large or too_long(block)):
                return
            starting = TILE_CYCLES + passes * 200 + taps * layer.inputs * panels.vectors * 2 * COPY
            cycles = sums * (products + blocks * starting + math.prod(extents) * _vectors(cell_bytes) * COPY)
            cycles += blocks * panels.groups * _vectors(staged) * COPY
            yield Schedule(
                with_idle_time(cycles, blocks * (panels.groups if narrow else sums)), cycles, panels, block, chunk
            )

    return _cheapest(options())


class Gathering(NamedTuple):
    """How the weights' gradient is summed: in rounds of `blocks_at_once` blocks, each cut into shares."""

    schedule: Schedule
    band: int
    shares: int
    blocks: int
    blocks_at_once: int


def gather(layer: Convolution, work: np.dtype) -> Gathering:
    panels = choose_panels(layer, work)
    extents, weights = [axis.outputs for axis in layer.axes], layer.groups * layer.inputs * layer.outputs * layer.taps
    # A sum's roundings: one for each term of an accumulator, each bank of a share, each of 16 shares, and the result.
    terms = accumulator_terms(work.itemsize, layer.cells)
    banks = min(int(round_off_units(work.itemsize, layer.cells)) - terms - 17, 1024)

    def options(chunk: int, band: int) -> Iterator[Gathering]:
        rows = chunk * layer.taps * band
        units = panels.groups * divide_up(layer.inputs, chunk) * divide_up(panels.per_group, band)
        cell_cycles = panels.vectors * (rows * MULTIPLY_ADD + band * COPY)
        most = min(CACHE_BYTES // 2 // (chunk * panels.channel_bytes + panels.nbytes), int(LONGEST_TILE / cell_cycles))
        *_, block = blocks_of(extents, layer.axes, max(min(most, MOST_CELLS // 2), 1))
        blocks, cells = count_blocks(extents, block), math.prod(block)
        staging = _vectors(staged_cells(layer.axes, block) * chunk * panels.channel_bytes) * COPY
        block_cycles = layer.cells / blocks * cell_cycles + staging + TILE_CYCLES + rows * panels.vectors
        longest = max(min(banks // divide_up(cells, min(terms, 128)), int(LONGEST_TILE / block_cycles)), 1)
        for shares in (1, 2, 4, 8, 16)[: blocks.bit_length()]:
            rounds = divide_up(blocks, shares * longest)
            at_once = divide_up(blocks, rounds)
            cycles = units * (at_once * block_cycles + shares * rows * panels.vectors * COPY)
            adding = 0 if shares * rounds == 1 else 20_000 + shares * weights * (2 if rounds == 1 else 8)
            cost = rounds * (with_idle_time(cycles, units * shares) + adding)
            yield Gathering(Schedule(cost, cycles, panels, block, chunk), band, shares, blocks, at_once)

    chunks = {_channel_chunk(panels, rows) for rows in (64, 160, 320, 640)}
    bands = {even_part(panels.per_group, most) for most in (1, 2, 4, 8)}
    pairs = [
        (chunk, band)
        for chunk in sorted(chunks)
        for band in sorted(bands)
        if band == 1 or chunk * layer.taps * band * panels.nbytes <= CACHE_BYTES
    ]
    return min((option for pair in pairs for option in options(*pair)), key=lambda option: option.schedule.cost)
