"""Makes an FFT's answers as local as a direct sum's.

An FFT errs everywhere by a few units of round-off of the tile's largest value. That is within tolerance only for
outputs whose own window holds a value above some threshold. The rest do not depend on those large values, so they
are found again with them removed, and so on down. Windows of zeros or with a NaN need no arithmetic, and outputs
too few to be worth an FFT are left for direct sums.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence

import numpy as np

from convfast._engine import targets
from convfast._engine.blocking import Blocking
from convfast._engine.calls import call
from convfast._engine.pooling import plan_pool
from convfast._engine.transforms import Transform
from convfast._engine.window import Axis

ROUND_OFF_UNITS = 32  # an empirical bound; the tests hold it against spikes, steps and tones
RUN_BOXES = 8  # the most that are joined into one direct sum
_ZERO, _FAINT, _BRIGHT, _INFINITE, _NAN = range(5)  # as the `grade` loop gives them
_SAFE_RANGE = (1e-10, 1e10)  # values and gains beyond are scaled, so that the transforms stay finite and normal


def _flat(array: np.ndarray) -> np.ndarray:
    return array.reshape(-1).view(array.real.dtype)


def _error(dtype: np.dtype) -> float:
    return ROUND_OFF_UNITS * float(np.finfo(dtype).eps) / 2


def _scale(array: np.ndarray, exponent: int) -> None:
    np.ldexp(_flat(array), exponent, out=_flat(array))


def _safe_exponent(size: float) -> int:
    return 0 if _SAFE_RANGE[0] < size < _SAFE_RANGE[1] else math.frexp(size)[1]


class Guarded:
    """Correlates tiles with one kernel. `axes` and `weights` are in the blocking's order."""

    def __init__(
        self, blocking: Blocking, axes: Sequence[Axis], weights: np.ndarray, dtype: np.dtype, direct_nanoseconds: float
    ) -> None:
        """`direct_nanoseconds` is the cost of one output by a direct sum."""
        self.blocking, self.axes = blocking, axes
        self.gain = float(np.abs(weights).sum())
        self.exponent = _safe_exponent(self.gain)
        self.weights = weights * 2.0 ** -(self.exponent // 2) * 2.0 ** -(self.exponent - self.exponent // 2)
        self.transform = Transform(blocking, axes, self.weights, dtype)
        self.double_type = np.result_type(dtype, np.float64)
        # Direct sums are made in boxes of about a register tile.
        self.box = tuple(min(size, side) for size, side in zip(blocking.outputs[::-1], self._box_sides()))[::-1]
        self.no_boxes = np.zeros([-(-size // side) for size, side in zip(blocking.outputs, self.box)], bool)
        box_nanoseconds = 1.3 * direct_nanoseconds * math.prod(self.box) + 300
        self.few_boxes = blocking.tile_nanoseconds / box_nanoseconds
        self.runs_at_once = int(2e7 / RUN_BOXES / box_nanoseconds) + 1  # so that an interrupt never waits long
        taps, strides, dilations = zip(*((axis.taps, axis.stride, axis.dilation) for axis in axes))
        self.pooling = ("max", taps, strides, "valid", "ignore", None, dilations, False, None, "propagate", None)

    def _box_sides(self) -> list[int]:
        filtered = sum(not axis.is_batch for axis in self.axes)
        sides = [192] if filtered == 1 else [32, 4]
        return sides + [axis.size if axis.is_batch and axis.size <= 4 else 1 for axis in self.axes[::-1][len(sides) :]]

    @functools.cached_property
    def _double_transform(self) -> Transform:
        return Transform(self.blocking, self.axes, self.weights, self.double_type)

    def boxes(self, outputs: np.ndarray) -> np.ndarray:
        """Which boxes hold any of these outputs."""
        options = ("max", self.box, None, "valid", "ignore", None, 1, True, None, "propagate", None)
        return call(plan_pool, outputs, None, 1, options)

    def highest(self, cells: np.ndarray) -> np.ndarray:
        """The maximum under each output's window, for an array of a tile's shape."""
        pooled = call(plan_pool, cells, None, 1, self.pooling)
        return np.ascontiguousarray(pooled[tuple(map(slice, self.blocking.outputs))])

    def _graded(self, tile: np.ndarray, threshold: float) -> tuple[np.ndarray, np.ndarray]:
        """The grade of each real number in the tile, and the highest in each output's window."""
        grades = np.empty(_flat(tile).size, np.uint8)
        targets.compiled().grade(_flat(tile), threshold, grades)
        cells = np.maximum(grades[::2], grades[1::2]) if tile.dtype.kind == "c" else grades
        return grades, self.highest(cells.reshape(tile.shape))

    def _correlate(self, tile: np.ndarray, largest: float, double: bool, result: np.ndarray, whole: bool) -> None:
        exponent = _safe_exponent(largest)
        sums = result
        if double or exponent:
            tile = tile.astype(self.double_type if double else tile.dtype)
            sums = np.empty(result.shape, tile.dtype)
        if exponent:
            _scale(tile, -exponent)
        (self._double_transform if double else self.transform)(tile, sums)
        if exponent + self.exponent:
            _scale(sums, exponent + self.exponent)
        if whole:
            np.rint(sums, out=sums)
        if sums is not result:
            result[...] = sums

    def __call__(self, tile: np.ndarray, result: np.ndarray, tolerance: float, integers: bool) -> np.ndarray | None:
        """Fill `result`, spoiling `tile`. Returns the boxes that are left for direct sums, if any.

        An infinite `tolerance` keeps only NaN and infinity in their windows. `integers` says that the sums are whole.
        """
        loops, single = targets.compiled(), tile.real.dtype.itemsize == 4
        largest, non_finite = loops.survey(_flat(tile), math.inf)
        double = whole = False
        if integers:
            double = single and _error(tile.dtype) * largest * self.gain >= 0.5
            whole = _error(self.double_type if double else tile.dtype) * largest * self.gain < 0.5
            if not whole and largest * self.gain < 2.0**53:
                result[...] = 0
                return ~self.no_boxes
        threshold = 0.0 if whole else largest * _error(self.double_type if double else tile.dtype) / tolerance
        if not threshold and not non_finite and (whole or largest):
            self._correlate(tile, largest, double, result, whole)
            return None

        grades, highest = self._graded(tile, min(threshold, largest))
        if non_finite:
            loops.replace_graded(_flat(tile), grades, _INFINITE, _NAN, 0)
        elif highest.min() == _BRIGHT:
            self._correlate(tile, largest, double, result, whole)
            return None
        direct = self._peel(tile, result, grades, highest, largest, threshold, tolerance, double, whole)
        marks = highest.repeat(2) if tile.dtype.kind == "c" else highest.reshape(-1)
        loops.replace_graded(_flat(result), marks, _ZERO, _ZERO, 0)
        if non_finite:
            loops.replace_graded(_flat(result), marks, _NAN, _NAN, math.nan)
            direct |= self.boxes(highest == _INFINITE)
        return direct

    def _peel(
        self,
        tile: np.ndarray,
        result: np.ndarray,
        grades: np.ndarray,
        highest: np.ndarray,
        largest: float,
        threshold: float,
        tolerance: float,
        double: bool,
        whole: bool,
    ) -> np.ndarray:
        """Settle the outputs whose windows are finite, brightest first. Returns the boxes left for direct sums."""
        loops, started = targets.compiled(), False
        wanted, direct = np.ones(result.shape, bool), self.no_boxes
        while True:
            faint, bright = (highest == _FAINT) & wanted, (highest == _BRIGHT) & wanted
            faint_boxes, bright_boxes = self.boxes(faint), self.boxes(bright)
            last = np.count_nonzero(faint_boxes) <= self.few_boxes
            following = 0.0 if last else loops.survey(_flat(tile), threshold)[0]
            if following > threshold / 30 and not double and tile.real.dtype.itemsize == 4:
                # The values run on down, and one float64 transform reaches further than many in float32.
                double, threshold = True, largest * _error(self.double_type) / tolerance
                grades, highest = self._graded(tile, threshold)
                continue
            if np.count_nonzero(bright_boxes) <= self.few_boxes:
                direct = direct | bright_boxes
            else:
                sums = np.empty_like(result) if started else result
                self._correlate(tile, largest, double, sums, whole)
                if started:
                    np.copyto(result, sums, where=bright)
                started = True
            if last:
                if not started:
                    result[...] = 0
                return direct | faint_boxes
            loops.replace_graded(_flat(tile), grades, _BRIGHT, _BRIGHT, 0)
            wanted, largest, double = faint, following, whole and double
            threshold = min(largest * _error(tile.dtype) / tolerance, largest)
            grades, highest = self._graded(tile, threshold)
