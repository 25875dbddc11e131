"""Correlation by overlap-save: a stage whose tiles are Python calls on the thread pool."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from convfast._engine import linear, signals
from convfast._engine.arrays import Operand, packed_strides
from convfast._engine.blocking import Blocking
from convfast._engine.ends import Ends
from convfast._engine.factors import Factor, tolerance
from convfast._engine.guard import RUN_BOXES, Guarded
from convfast._engine.linear import Arithmetic
from convfast._engine.program import Builder, build_program
from convfast._engine.tiling import Tiling
from convfast._engine.transforms import borrowed
from convfast._engine.window import Axis, Window
from convfast._native.jobs import Job, PythonJob
from convfast._native.tiles import Program

Arrays = tuple[np.ndarray | None, ...]

_LEAST_PRESENT = 1 / 32  # of the kernel's weight; under nan="omit", a smaller divisor would magnify round-off too much


class _Boxes:
    """A program that is run on one box of its outputs at a time."""

    def __init__(self, tiling: Tiling, program: Program) -> None:
        self.tiling, self.program = tiling, program

    @classmethod
    def copying(
        cls, window: Window, source: Ends, destination: Ends, work: np.dtype, fill: complex = 0, offset: float = 0
    ) -> _Boxes:
        def recipe(builder: Builder) -> None:
            signals.write(builder, signals.read(builder, source, fill), destination, offset)

        tiling = Tiling(window, source.operands(), work.itemsize, 2, 4, join=False)
        return cls(tiling, build_program(recipe, tiling, work, source.is_plain))

    def run(self, arrays: Arrays, boxes: ArrayLike, shift: int = 0) -> int:
        """`boxes` lists a first output and a count of them, each by the array's axes."""
        return self.program.job(arrays, np.asarray(boxes, np.intp).take(self.tiling.order, 2), shift).lead()


class OverlapSave:
    def __init__(
        self,
        blocking: Blocking,
        kernel: Factor,
        window: Window,
        source: Ends,
        destination: Ends,
        arithmetic: Arithmetic,
        local: bool,
        integers: bool,
        direct_nanoseconds: float,
    ) -> None:
        """`local` asks for the accuracy of direct sums, which take `direct_nanoseconds` an output.

        `integers` says that the data and the weights are whole numbers.
        """
        self.blocking, self.kernel, self.window = blocking, kernel, window
        self.source, self.destination, self.arithmetic, self.integers = source, destination, arithmetic, integers
        self.tolerance = tolerance(arithmetic.work, math.prod(axis.taps for axis in window))
        self.local, work = local, arithmetic.work
        self.slot = 1 + max(operand.slot for operand in source.operands() + destination.operands())
        is_complex = "c" in (source.data.dtype.kind, kernel.weights.dtype.kind)
        self.dtype = np.result_type(arithmetic.work, np.complex64) if is_complex else arithmetic.work

        self.unordered = np.argsort(blocking.order).tolist()
        self.outputs = self._by_array_axis(blocking.outputs)
        self.staged = self._by_array_axis(blocking.staged)
        self.grid = [-(-axis.outputs // count) for axis, count in zip(window, self.outputs)]
        self.tile_buffer, self.result_buffer = self._buffer(blocking.staged), self._buffer(blocking.outputs)
        padded = tuple(
            Axis(axis.size, 1, 1, 1, axis.before, axis.after, axis.border, (axis.outputs - 1) * axis.stride + axis.span)
            for axis in window
        )
        self.reading = _Boxes.copying(padded, source, Ends(self.tile_buffer), work, arithmetic.fill)
        whole = tuple(Axis.batch(axis.outputs) for axis in window)
        self.writing = _Boxes.copying(whole, Ends(self.result_buffer), destination, work, offset=arithmetic.offset)

        axes, weights = [window[index] for index in blocking.order], kernel.weights.transpose(blocking.order)
        self.guarded = Guarded(blocking, axes, weights, self.dtype, direct_nanoseconds)
        self.nbytes = 4 * (self.guarded.transform.spectrum.nbytes + weights.nbytes)  # with what is made on demand

    def _by_array_axis(self, values: Sequence[int]) -> list[int]:
        return [values[index] for index in self.unordered]

    def _buffer(self, shape: tuple[int, ...]) -> Operand:
        strides = packed_strides(shape, self.dtype.itemsize, tuple(range(len(shape), 0, -1)))
        return Operand(self.slot, self.dtype, tuple(self._by_array_axis(strides)))

    @functools.cached_property
    def _direct(self) -> _Boxes:
        jobs = [([[self.kernel]], self.destination)]
        tiling = linear.direct_tiling(self.window, self.source, jobs, self.arithmetic, join=False)
        return _Boxes(tiling, linear.direct_program(tiling, self.source, jobs, self.arithmetic))

    def job(self, arrays: Arrays) -> Job:
        tile = functools.partial(self._tile, arrays[: self.slot])
        return PythonJob(tile, math.prod(self.grid), self.blocking.nanoseconds)

    def _tile(self, arrays: Arrays, job: Job, number: int) -> int:
        first: list[int] = []
        for tiles, size in zip(self.grid[::-1], self.outputs[::-1]):
            number, index = divmod(number, tiles)
            first.insert(0, index * size)
        count = [min(size, axis.outputs - start) for size, axis, start in zip(self.outputs, self.window, first)]
        corner = [start * axis.stride for start, axis in zip(first, self.window)]
        needed = [(size - 1) * axis.stride + axis.span for size, axis in zip(count, self.window)]
        blocking, order = self.blocking, self.blocking.order

        with (
            np.errstate(all="ignore"),
            borrowed(blocking.staged, self.dtype) as tile,
            borrowed(blocking.outputs, self.dtype) as result,
        ):
            for axis, index in enumerate(order):
                tile[(slice(None),) * axis + (slice(needed[index], None),)] = 0
            self.reading.run((*arrays, tile), [(corner, needed)], _offset(self.tile_buffer, corner))
            allowed = self.tolerance if self.local else math.inf
            valid = tuple(slice(count[index]) for index in order)
            if self.arithmetic.omit:
                direct = self._renormalised(tile, result, allowed, valid)
            else:
                direct = self.guarded(tile, result, allowed, self.integers)
            flags = self.writing.run((*arrays, result), [(first, count)], _offset(self.result_buffer, first))
        if direct is not None and direct.any():
            boxes = self._runs(direct, first, count)
            for start in range(0, len(boxes), self.guarded.runs_at_once):
                if not job.cancelled:
                    flags |= self._direct.run(arrays, boxes[start : start + self.guarded.runs_at_once])
        return flags

    def _renormalised(
        self, tile: np.ndarray, result: np.ndarray, allowed: float, valid: tuple[slice, ...]
    ) -> np.ndarray | None:
        """nan="omit": sum(k) * sum(k * x) / sum(k * present). Returns the boxes left for direct sums."""
        missing, gain = np.isnan(tile), self.guarded.gain
        empty = ~self.guarded.highest(~missing)
        with borrowed(tile.shape, tile.dtype) as present, borrowed(result.shape, tile.dtype) as divisor:
            np.logical_not(missing, out=present, casting="unsafe")
            self.guarded(present, divisor, math.inf, False)
            slight = np.abs(divisor) < _LEAST_PRESENT * gain
            np.copyto(divisor, gain, where=slight)
            least = float(np.abs(divisor[valid]).min()) / gain
            np.copyto(tile, 0, where=missing)
            direct = self.guarded(tile, result, 0.75 * least * allowed, False)
            result *= np.divide(self.kernel.weights.sum().item(), divisor, out=divisor)
        np.copyto(result, math.nan, where=empty)
        return self.guarded.boxes(slight & ~empty) | (False if direct is None else direct)

    def _runs(self, boxes: np.ndarray, first: list[int], count: list[int]) -> np.ndarray:
        """The marked boxes of a tile, joined along its rows, as first outputs and counts."""
        starts, ends = boxes.copy(), boxes.copy()
        starts[..., 1:] &= ~boxes[..., :-1]
        ends[..., :-1] &= ~boxes[..., 1:]
        starts[..., ::RUN_BOXES] = boxes[..., ::RUN_BOXES]
        ends[..., RUN_BOXES - 1 :: RUN_BOXES] = boxes[..., RUN_BOXES - 1 :: RUN_BOXES]
        low = (_positions(starts) * self.guarded.box)[:, self.unordered]
        high = np.minimum(((_positions(ends) + 1) * self.guarded.box)[:, self.unordered], count)
        return np.stack([low + first, high - low], 1)[(high > low).all(1)]


def _positions(marks: np.ndarray) -> np.ndarray:
    """`numpy.argwhere`, several times faster."""
    return np.transpose(np.unravel_index(np.flatnonzero(marks), marks.shape))


def _offset(buffer: Operand, position: Sequence[int]) -> int:
    return sum(index * stride for index, stride in zip(position, buffer.strides))
