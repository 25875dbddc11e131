"""A search for the inputs whose round-off adds up, which on random ones it never does.

Beside one term of 1, a term of just under half a unit is lost, and one of just over counts double. A large term that
moves through the window is at some point the first into each accumulator, whatever the order of the sum.
"""

import math

import numpy as np
import pytest

import convfast as cf
from convfast.kernels import Separable

from .support import tolerance

pytestmark = pytest.mark.usefixtures("target")
FEW = [(255,), (15, 17), (2, 127), (127, 2), (3, 85), (85, 3), (4, 63), (3, 5, 17)]
MANY = [(256,), (3000,), (40, 300), (300, 2)]


def slight(dtype, side):
    """Just under (-1) or over (1) half a unit in the last place of 1."""
    return float(np.finfo(dtype).eps) / 2 * (1 + side / 64)


def spikes(sides, dtype, side):
    """An array in which each window holds one 1, in every place in turn, among slight values."""
    x = np.full([2 * length - 1 for length in sides], slight(dtype, side), dtype)
    x[tuple(length - 1 for length in sides)] = 1
    return x


def spiked_weights(sides, dtype, side):
    """Kernels of slight weights with a 1 near where a sum may start."""
    for corner in (0, 1, -1):
        kernel = np.full(sides, slight(dtype, side))
        kernel[tuple(corner % length for length in sides)] = 1
        yield kernel


def assert_within_tolerance(actual, exact, taps):
    """For products of one phase, so that the exact sum's size is that of guarantee 1."""
    assert (abs(actual - exact) / abs(exact)).max() <= tolerance(actual.dtype, taps)


def sums_over_spikes(kernel, x):
    """Exactly: the slight value under every weight, and the rest of the 1 under one."""
    low = x.flat[0].item()
    return low * kernel.sum() + (x.flat[x.size // 2].item() - low) * np.flip(kernel)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("side", [-1, 1])
def test_a_spike_in_the_kernel(dtype, side):
    for sides in FEW + MANY:
        for kernel in spiked_weights(sides, dtype, side):
            for outputs, stride in (1, 1), (70, 1), (70, 2), (70, 9):
                x = np.ones([length + (outputs if length == sides[-1] else 4) for length in sides], dtype)
                result = cf.correlate(x, kernel, padding="valid", stride=stride, method="direct")
                assert_within_tolerance(result, np.float64(math.fsum(kernel.flat)), kernel.size)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("side", [-1, 1])
@pytest.mark.parametrize("phase", [1, 1 + 1j])
def test_a_spike_in_the_data(dtype, side, phase, rng):
    """Under a box, a separable kernel, one that is nearly so, and one that is not."""
    for sides in FEW + MANY[:2]:
        x = spikes(sides, dtype, side) * (1 if phase == 1 else 1 - 1j)
        vectors = [1 + rng.random(length) / 200 for length in sides]
        apart = Separable(*vectors[:-1], vectors[-1] * phase)
        near = np.asarray(apart) * (1 + tolerance(dtype, 1) / 17 * rng.choice([-1, 1], sides))
        for kernel in np.full(sides, phase), apart, near, (1 + rng.random(sides) / 200) * phase:
            result = cf.correlate(x, kernel, padding="valid", method="direct")
            assert_within_tolerance(result, sums_over_spikes(np.asarray(kernel), x), math.prod(sides))


@pytest.mark.parametrize("sides", FEW)
def test_the_two_sums_of_omit_err_in_opposite_directions(sides):
    """A heavy weight on a missing cell puts the 1 at the foot of a binade, once the weights are scaled to sum to 1."""
    longest = sides.index(max(sides))
    for dense in spiked_weights(sides, "f4", -1):
        corner = np.unravel_index(dense.argmax(), sides)
        gap = tuple(length // 2 if axis == longest else corner[axis] for axis, length in enumerate(sides))
        vectors = [np.where(np.arange(length) == tap, 1, slight("f4", -1)) for length, tap in zip(sides, corner)]
        dense[gap] = vectors[longest][gap[longest]] = 0.99
        x = np.full([length + (axis == longest) * 300 + 4 for axis, length in enumerate(sides)], 1.04, "f4")
        x[corner], x[gap] = 1, np.nan
        window = x[tuple(map(slice, sides))].astype(float)
        for kernel in dense, Separable(*vectors):
            weights = np.asarray(kernel)
            exact = weights.sum() * np.nansum(weights * window) / weights[~np.isnan(window)].sum()
            result = cf.correlate(x, kernel, padding="valid", nan="omit", method="direct")
            assert_within_tolerance(result.flat[:1], exact, dense.size)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("side", [-1, 1])
def test_means(dtype, side):
    for sides in FEW + MANY:
        x = spikes(sides, dtype, side)
        footprints = [np.tri(*sides, dtype=bool), ~np.eye(*sides, dtype=bool)] if len(sides) == 2 else []
        for window in sides, *footprints:
            cells = np.ones(sides) if window is sides else window
            for nan in "propagate", "omit":
                result = cf.avg_pool(x, window, stride=1, nan=nan)
                assert_within_tolerance(result, sums_over_spikes(cells, x) / cells.sum(), x.size // 2 ** len(sides))


@pytest.mark.parametrize("side", [720, 1750])
def test_a_footprint_with_runs_of_many_lengths(side):
    cells = np.tri(side, dtype=bool)
    x = np.full((side, side), slight("f4", -1), "f4")
    x[:, 1:], x[0, 0] = 0, 1
    assert_within_tolerance(cf.avg_pool(x, cells), x[cells].mean(dtype=float), cells.size)


@pytest.mark.parametrize(("dtype", "rows"), [("f4", 257), ("f4", 513), ("f4", 2000), ("f8", 10_000)])
def test_very_many_banks(dtype, rows):
    """Here it is the sum of each bank that is lost."""
    kernel = np.full((255, rows), slight(dtype, -1) / 256)
    kernel[0, 0], kernel[1, 1] = 1, 0
    x = np.ones((255, rows + 1, 2), dtype)  # with channels, so that it is no dot product
    result = cf.correlate(x, kernel, padding="valid", axes=(0, 1), method="direct")
    assert_within_tolerance(result, np.float64(math.fsum(kernel.flat)), kernel.size)


@pytest.mark.parametrize("taps", [65_000, 65_537, 65_800, 131_100, 140_000])
def test_no_bank_is_lost_when_it_is_carried(taps, rng):
    x, kernel = rng.integers(0, 9, taps + 299), rng.integers(0, 9, taps)
    for dtype in "f4", "f8":
        result = cf.correlate(x.astype(dtype), kernel, padding="valid", method="direct")
        assert result[::13].tolist() == [x[start : start + taps] @ kernel for start in range(0, 300, 13)]
