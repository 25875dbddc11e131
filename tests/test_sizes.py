"""Sizes below, at and above every vector, register tile, cache tile and thread share."""

import numpy as np
import pytest

import convfast as cf
from convfast import reference

from .support import assert_matches_numpy, assert_matches_reference, random_array, windows

pytestmark = pytest.mark.usefixtures("target")

WIDTHS = sorted({edge + step for edge in (2, 4, 8, 16, 32, 48, 64, 128, 192, 256) for step in (-1, 0, 1)})


def inside_sentinels(shape, dtype):
    """An output with a frame around it, and a check that the frame is as it was."""
    whole = np.full([size + 2 for size in shape[:-1]] + [shape[-1] + 140], 77, dtype)
    out = whole[(*[slice(1, -1)] * (len(shape) - 1), slice(70, -70))]

    def check():
        out[...] = 77
        assert (whole == 77).all()

    return out, check


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("sides", [(3, 3), (1, 19), (7, 2)])
def test_register_tiles(dtype, sides, rng):
    kernel = rng.normal(size=sides)
    for width, height in zip(WIDTHS, [1, 3, 4, 5, 9] * 9):
        x = random_array(rng, (height, width), dtype)
        out, check = inside_sentinels(x.shape, dtype)
        cf.correlate(x, kernel, out=out)
        (assert_matches_reference if x.size < 100 else assert_matches_numpy)(out, x, kernel)
        check()


@pytest.mark.parametrize("dtype", ["u1", "i1", "u2", "i2", "i4"])
def test_rounded_stores(dtype, rng):
    for width in WIDTHS:
        x, limits = random_array(rng, (5, width), "u1"), np.iinfo(dtype)
        binomial = np.outer([1, 4, 6, 4, 1], [1, 4, 6, 4, 1]) / 256
        whole, large = rng.integers(-3, 4, (3, 3)), rng.integers(-900, 900, (2, 3)) / 4
        for kernel in (whole, large, binomial, np.array([[0.5, 0.5]]), rng.integers(0, 8, (3, 3)) / 64):
            out, check = inside_sentinels(x.shape, dtype)
            expected = (windows(x, kernel.shape) * kernel).sum((2, 3)).round().clip(limits.min, limits.max)
            np.testing.assert_array_equal(cf.correlate(x, kernel, out=out), expected)
            check()


@pytest.mark.parametrize("dtype", ["u1", "i2", "f4", "i8"])
@pytest.mark.parametrize(("side", "stride"), [(2, 2), (3, 2), (4, 4), (3, 1), (9, 1), (70, 3)])
def test_reduction_tails(dtype, side, stride, rng):
    for width in WIDTHS:
        x = random_array(rng, (3, width * stride), dtype)
        expected = windows(x, (2, side), border="wrap", stride=stride).max((2, 3))
        out, check = inside_sentinels(expected.shape, dtype)
        cf.max_filter(x, (2, side), border="wrap", stride=stride, out=out)
        np.testing.assert_array_equal(out, expected)
        check()


@pytest.mark.parametrize("taps", [15, 16, 17, 96, 97, 255, 256, 257, 513, 10_000])
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_long_direct_sums_do_not_drift(taps, dtype, rng):
    x, kernel = np.full(taps + 300, 0.1, dtype), 0.7 + 1e-3 * rng.random(taps)
    assert_matches_numpy(cf.correlate(x, kernel, padding="valid", method="direct"), x, kernel, padding="valid")


@pytest.mark.parametrize(
    ("shape", "sides", "options"),
    [
        ((301, 1027), (3, 3), {}),
        ((129, 4099), (2, 5), {"border": "reflect"}),
        ((515, 513), (5, 5), {"stride": 2, "padding": "valid"}),
        ((300_001,), (9,), {"border": "wrap"}),
        ((200_003,), (40,), {"stride": 16}),
        ((257, 511, 3), (3, 4), {"axes": (0, 1), "border": "edge"}),
        ((33, 65, 129), (3, 2, 3), {"border": "symmetric"}),
        ((999, 14, 15), (3, 3), {"axes": (1, 2)}),
        ((50_001, 3), (3, 3), {}),
        ((260, 700), (3, 3), {"dilation": 50}),
    ],
)
def test_many_tiles_on_any_number_of_threads(shape, sides, options, rng):
    x, kernel = random_array(rng, shape, "f4"), rng.normal(size=sides)
    result = cf.correlate(x, kernel, workers=1, **options)
    assert_matches_numpy(result, x, kernel, **options)
    for workers in (2, 3, 7):
        np.testing.assert_array_equal(cf.correlate(x, kernel, workers=workers, **options), result)
    pooling = {"border": "constant", **options}
    view = windows(x, sides, **pooling).reshape(*result.shape, -1)
    np.testing.assert_array_equal(cf.min_filter(x, sides, **pooling), view.min(-1))
    np.testing.assert_allclose(cf.mean_filter(x, sides, **pooling), view.mean(-1, dtype="f8"), atol=1e-5)


@pytest.mark.parametrize("border", ["constant", "edge", "symmetric", "reflect", "wrap"])
def test_kernels_far_longer_than_the_array(border, rng):
    for size in (1, 2, 5):
        x, kernel = rng.normal(size=size), rng.normal(size=1000)
        for options in ({}, {"padding": "causal", "dilation": 3}, {"padding": (990, 30), "stride": 2}):
            result = cf.correlate(x, kernel, border=border, fill=2, **options)
            expected = reference.correlate(x, kernel, border=border, fill=2, **options)
            np.testing.assert_allclose(result, expected, atol=1e-10)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_a_few_lags_of_two_long_signals(dtype, rng):
    a, b = (random_array(rng, 300_000, dtype) for _ in range(2))
    expected = np.correlate(np.pad(a.astype("f8"), 40), b.astype("f8"))
    np.testing.assert_allclose(cf.correlate(a, b, padding=40), expected, atol=1e-2 if dtype == "f4" else 1e-10)


@pytest.mark.parametrize("dtype", ["f4", "u1"])
@pytest.mark.parametrize("padding", ["same", "full"])
def test_windows_too_long_to_fuse(dtype, padding, rng):
    """They are taken an axis at a time, through the result or a temporary."""
    x, options = random_array(rng, (70, 90, 80), dtype), {"padding": padding, "border": "constant", "fill": 3}
    vectors = [rng.random(side) for side in (61, 71, 51)]
    assert "in turn" in cf.explain(x, cf.kernels.Separable(*vectors), **options)
    expected, largest, mean = x.astype("f8"), x, x.astype("f8")
    for axis, vector in enumerate(vectors):
        gain = np.prod([each.sum() for each in vectors[:axis]])
        expected = windows(expected, [len(vector)], axes=axis, **{**options, "fill": 3 * gain}) @ vector
        largest = windows(largest, [len(vector)], axes=axis, **options).max(-1)
        mean = windows(mean, [len(vector)], axes=axis, **options).mean(-1)
    result = cf.correlate(x, cf.kernels.Separable(*vectors), **options)
    np.testing.assert_allclose(result, expected, atol=1e-5 * np.abs(expected).max())
    np.testing.assert_array_equal(cf.max_filter(x, (61, 71, 51), **options), largest)
    np.testing.assert_allclose(cf.mean_filter(x, (61, 71, 51), **options), mean, atol=1e-5 * x.max())
