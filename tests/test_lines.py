"""The loops for lines of taps and for mirrored kernels, on arrays large enough to choose them."""

import numpy as np
import pytest
from hypothesis import given, settings

import convfast as cf

from .support import (
    BORDERS,
    PADDINGS,
    assert_close,
    assert_matches_numpy,
    assert_matches_reference,
    generators,
    pick,
    random_array,
    tolerance,
    windows,
)

pytestmark = pytest.mark.usefixtures("target", "tiles")
fewer = settings(max_examples=settings().max_examples // 3)


def random_case(rng, dtype, longest):
    """An array, two sides and options. It may be a crop, have channels or a batch, and start anywhere in a vector."""
    sides = [int(rng.integers(3, pick(rng, [4, 8, longest]))) for _ in range(2)]
    height, width = sides[0] + int(rng.integers(0, 22)), sides[1] + pick(rng, [1, 17, 70, 300])
    width = pick(rng, [width, -(-width // 64) * 64])
    before, after = pick(rng, [((), ()), ((), ()), ((), (3,)), ((), (4,)), ((2,), ())])
    x, skipped = random_array(rng, (*before, height, width, *after), dtype), pick(rng, [0, 0, 1])
    if x.dtype.kind == "f" and rng.random() < 0.3:
        x.flat[rng.integers(x.size, size=2)] = np.nan, np.inf
    options = {"padding": pick(rng, [*PADDINGS, "same"]), "border": pick(rng, BORDERS), "fill": pick(rng, [0, 7, 0.5])}
    options["axes"] = (len(before), len(before) + 1)
    return x[(slice(None),) * (len(before) + 1) + (slice(skipped, None),)], sides, options


def in_turn(x, sides, reduce, *, axes, fill, **options):
    """`reduce(windows, index)` along each axis. The second pass meets what the first makes of the fill."""
    for index, (axis, side) in enumerate(zip(axes, sides)):
        x, fill = reduce(windows(x, [side], axes=axis, fill=fill, **options), index), reduce(np.full(side, fill), index)
    return x


@fewer
@given(generators)
def test_separable_kernels(rng):
    x, sides, options = random_case(rng, pick(rng, ["f4", "f4", "f8", "u1", "u2", "i2"]), 45)
    vectors = [rng.normal(size=side) for side in sides]
    result = cf.correlate(x, cf.kernels.Separable(*vectors), dtype=pick(rng, [None, None, "f8"]), **options)
    with np.errstate(invalid="ignore"):
        expected = in_turn(x.astype(np.longdouble), sides, lambda cells, index: cells @ vectors[index], **options)
    products = in_turn(np.abs(x.astype(float)), sides, lambda cells, index: cells @ np.abs(vectors[index]), **options)
    assert_close(result, expected, tolerance(result.dtype, np.prod(sides)) * products)


@fewer
@given(generators)
def test_boxes(rng):
    x, sides, options = random_case(rng, pick(rng, ["f4", "f8", "u1", "u1", "i1", "u2", "i2", "i8"]), 60)
    options["fill"] = int(options["fill"])
    for name, extreme in (("max", np.max), ("min", np.min)):
        expected = in_turn(x, sides, lambda cells, _, extreme=extreme: extreme(cells, -1), **options)
        np.testing.assert_array_equal(getattr(cf, f"{name}_filter")(x, sides, **options), expected)
    if x.dtype.kind == "f":
        expected = in_turn(x, sides, lambda cells, _: np.fmax.reduce(cells, -1), **options)
        np.testing.assert_array_equal(cf.max_filter(x, sides, nan="omit", **options), expected)
    sums, sizes = (in_turn(each, sides, lambda cells, _: cells.sum(-1), **options) for each in (x * 1.0, abs(x * 1.0)))
    result, cells = cf.mean_filter(x, sides, **options), np.prod(sides)
    if x.dtype == np.float32:
        sums = in_turn(x.astype(float), sides, lambda cells, _: cells.sum(-1), **options)
    assert_close(result, sums / cells, tolerance(result.dtype, cells) * sizes / cells)


@pytest.mark.parametrize(
    "sides", [(1, 2), (2, 2), (2, 3), (3, 3), (4, 4), (5, 5), (6, 7), (10, 10), (15, 17), (16, 16)]
)
def test_means_of_bytes_round_to_even(sides):
    """At every sum that the window can have."""
    cells = sides[0] * sides[1]
    totals = np.arange(255 * cells + 1)
    blocks = (totals[:, None] + np.arange(cells)) // cells
    x = blocks.reshape(-1, *sides).transpose(1, 0, 2).reshape(sides[0], -1).astype("u1", order="C")
    expected = (totals / cells).round()
    np.testing.assert_array_equal(cf.avg_pool(x, sides, dtype="u1")[0], expected)
    sliding = cf.mean_filter(np.tile(x[:, : 900 * sides[1]], (5, 1)), sides, padding="valid", dtype="u1")
    np.testing.assert_array_equal(sliding[-1, :: sides[1]], expected[:900])


@fewer
@given(generators)
def test_mirrored_kernels(rng):
    x, (_, width), options = random_case(rng, pick(rng, ["f4", "f8", "u1"]), 12)
    kernel = rng.normal(size=(rng.integers(7, 12), width))
    kernel += kernel[:, ::-1]
    x = np.concatenate([x] * 3, options["axes"][0])
    if x.ndim == 2 and rng.random() < 0.3:
        x, kernel = x.T, kernel.T
    assert_matches_numpy(cf.correlate(x, kernel, **options), x, kernel, **options)


@pytest.mark.parametrize("options", [{}, {"nan": "omit"}, {"dilation": (1, 2), "border": "reflect"}])
def test_a_mirrored_kernel_against_the_reference(options, rng):
    x, kernel = rng.normal(size=(9, 11)), np.exp(-np.hypot(*np.mgrid[-3:4, -2:3])) - 0.1
    x[0, 0] = np.nan
    assert_matches_reference(cf.correlate(x, kernel, **options), x, kernel, **options)


def test_a_mirrored_kernel_is_exact_on_whole_numbers(rng):
    x, kernel = random_array(rng, (30, 70), "u1"), rng.integers(-40, 40, (9, 5))
    kernel[:, 3:] = kernel[:, 1::-1]
    expected = (windows(x, kernel.shape) * kernel).sum((2, 3))
    np.testing.assert_array_equal(cf.correlate(x, kernel), expected)
    np.testing.assert_array_equal(cf.correlate(x, kernel, dtype="i2"), expected.clip(-(2**15), 2**15 - 1))
