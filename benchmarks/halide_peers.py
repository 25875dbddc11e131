"""Halide pipelines for float32 images, scheduled by hand. Each takes any shape, and is compiled once.

Threads take strips of rows. A strip keeps a few padded rows in a circular buffer, and sums them in blocks of registers.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import halide as hl
import numpy as np

Filter = Callable[[np.ndarray], np.ndarray]

STRIP_ROWS, BLOCK_ROWS = 32, 4
LANES = hl.get_jit_target_from_environment().natural_vector_size(hl.Float(32))


class Pipeline:
    def __init__(self, border: str) -> None:
        self.image, self.padded, self.result = hl.ImageParam(hl.Float(32), 2), hl.Func(), hl.Func()
        self.x, self.y, self.strip = hl.Var(), hl.Var(), hl.Var()
        outside = hl.BoundaryConditions
        whole = (
            outside.repeat_edge(self.image) if border == "edge" else outside.constant_exterior(self.image, hl.f32(0))
        )
        self.padded[self.x, self.y] = whole[self.x, self.y]

    def in_blocks(self, vectors: int, rows: int = BLOCK_ROWS) -> None:
        across, down = hl.Var(), hl.Var()
        self.result.split(self.y, self.strip, self.y, STRIP_ROWS).parallel(self.strip)
        self.result.tile(self.x, self.y, across, down, vectors * LANES, rows)
        self.result.vectorize(across, LANES).unroll(across).unroll(down)

    def buffer_rows(self, taps: int) -> None:
        self.padded.store_at(self.result, self.strip).compute_at(self.result, self.y).vectorize(self.x, LANES)
        self.padded.fold_storage(self.y, 1 << (taps + BLOCK_ROWS - 2).bit_length())

    def compiled(self, *constants: tuple[Any, np.ndarray]) -> Filter:
        run = self.result.compile_to_callable([self.image, *(parameter for parameter, _ in constants)])
        values = [value for _, value in constants]

        def call(image: np.ndarray) -> np.ndarray:
            out = np.empty_like(image)
            run(image, *values, out)
            return out

        return call


def _sum(terms: Sequence[Any]) -> Any:
    return sum(terms[1:], terms[0])


def dense(kernel: np.ndarray, vectors: int) -> Filter:
    """With zeros outside. The weights are an argument, as ours are."""
    line, (height, width) = Pipeline("constant"), kernel.shape
    x, y, weights = line.x, line.y, hl.ImageParam(hl.Float(32), 2)
    weights.dim(0).set_bounds(0, width).dim(1).set_bounds(0, height).set_stride(width)

    def column(at: Any) -> list[Any]:
        return [weights[at, row] * line.padded[x + at - width // 2, y + row - height // 2] for row in range(height)]

    if kernel.size <= 9:
        line.result[x, y] = _sum([term for at in range(width) for term in column(at)])
    else:  # unrolled, it would not fit the registers
        sums, columns = hl.Func(), hl.RDom([(0, width)])
        sums[x, y] = hl.f32(0)
        sums[x, y] = _sum([sums[x, y], *column(columns.x)])
        line.result[x, y] = sums[x, y]
        sums.compute_at(line.result, x).vectorize(x, LANES).unroll(x).unroll(y)
        sums.update().reorder(x, y, columns.x).vectorize(x, LANES).unroll(x).unroll(y)
    line.in_blocks(vectors)
    line.buffer_rows(height)
    return line.compiled((weights, kernel))


def _along(weights: Sequence[float], cell: Callable[[int], Any], folds: bool) -> Any:
    radius = len(weights) // 2
    if min(weights) == max(weights):
        return _sum([cell(at) for at in range(-radius, radius + 1)]) * hl.f32(weights[0])
    if folds:
        pairs = [cell(-at) + cell(at) if at else cell(0) for at in range(radius + 1)]
        return _sum([pair * hl.f32(weight) for pair, weight in zip(pairs, weights[radius:])])
    return _sum([cell(at - radius) * hl.f32(weight) for at, weight in enumerate(weights)])


def separable(weights: Sequence[float], is_buffered: bool, vectors: int = 2, rows: int = BLOCK_ROWS) -> Filter:
    """With symmetric weights, which are compiled in, and the edge repeated."""
    line, first = Pipeline("edge"), hl.Func()
    x, y = line.x, line.y
    first[x, y] = _along(weights, lambda at: line.padded[x, y + at], not is_buffered)
    line.result[x, y] = _along(weights, lambda at: first[x + at, y], not is_buffered)
    line.in_blocks(vectors, rows)
    first.compute_at(line.result, y)
    if is_buffered:
        lane = hl.Var()
        first.split(x, x, lane, LANES).reorder(lane, y, x).unroll(y).vectorize(lane).align_storage(x, LANES)
        line.buffer_rows(len(weights))
        line.padded.align_storage(x, LANES)
    else:
        first.reorder(y, x).unroll(y).vectorize(x, LANES)
    return line.compiled()
