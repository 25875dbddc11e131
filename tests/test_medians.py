"""Medians and quantiles of arrays large enough for every method and path, against NumPy."""

import math

import numpy as np
import pytest
from hypothesis import given, settings

import convfast as cf

from .support import BORDERS, LAYOUTS, generators, laid_out, pick, random_array, windows


def by_numpy(x, footprint, q, border, nan, **options):
    """In float64. Sorting puts the cells that do not count, as NaN, last."""
    outside = {"border": "constant", "fill": np.nan} if border == "ignore" else {"border": border}
    cells = np.sort(windows(x.astype(float), footprint.shape, **outside, **options)[..., footprint])
    position = q * np.maximum((cells == cells).sum(-1, keepdims=True) - 1, 0)
    low, high = (np.take_along_axis(cells, end(position).astype(int), -1) for end in (np.floor, np.ceil))
    part, gap = position % 1, high - low  # NumPy interpolates from the nearer cell, which cancels least
    result = ((low + high) / 2 if q == 0.5 else np.where(part < 0.5, low + gap * part, high - gap * (1 - part)))[..., 0]
    if nan == "propagate":
        spoilt = windows(np.isnan(x), footprint.shape, border="constant" if border == "ignore" else border, **options)
        result[spoilt[..., footprint].any(-1)] = np.nan
    return result


def random_picture(rng, shape, dtype):
    """Noise, a few tied levels, a ramp, or values over many decades."""
    kind = pick(rng, ["noise", "noise", "ties", "ramp", "decades"])
    if kind == "ties":
        return rng.integers(0, pick(rng, [1, 2, 5]), shape).astype(dtype)
    if kind == "ramp":
        return (sum(np.indices(shape)) % 120 + rng.integers(0, 4, shape)).astype(dtype)
    x = random_array(rng, shape, dtype)
    return (
        x**15
        if kind == "decades" and x.dtype.kind == "f"
        else x >> 20
        if x.dtype.kind in "iu" and x.itemsize == 8
        else x
    )


def check(rng, shape, footprint, axes, types):
    x = random_picture(rng, shape, pick(rng, types))
    if x.dtype.kind == "f":
        x[rng.random(shape) < pick(rng, [0, 0, 0.0003, 0.01, 0.4])] = np.nan
    q = pick(rng, [0.5, 0.5, 0.5, 0.25, 1])
    options = {"axes": axes, "border": pick(rng, [*BORDERS, *["ignore"] * 5]), "nan": pick(rng, ["propagate", "omit"])}
    options.update(pick(rng, [{}, {}, {}, {}, {"stride": 2}, {"dilation": 2}, {"padding": "causal"}]))
    if not footprint.all():
        options.pop("padding", None)
    result = cf.quantile_filter(laid_out(x, pick(rng, ["C"] * 6 + LAYOUTS)), footprint, q, fill=0, **options)
    expected = by_numpy(x, footprint, q, **options)
    if x.dtype.kind == "f":
        np.testing.assert_allclose(result, expected, 2 * np.finfo(x.dtype).eps, 1e-15)
    else:
        np.testing.assert_array_equal(result, np.rint(expected))


TYPES = ["u1", "u1", "i2", "u2", "i8", "u8", "f4", "f4", "f8"]
fewer = settings(max_examples=max(settings.default.max_examples // 5, 1))


@pytest.mark.usefixtures("target")
@given(generators)
def test_small_windows(rng):
    side, channels = pick(rng, [2, 3, 3, 3, 4, 5, 5, 7]), pick(rng, [(), (), (), (2,), (3,)])
    footprint = pick(rng, [np.ones((side, side), bool)] * 3 + [np.ones((3, side), bool), cf.kernels.disk(side // 2)])
    least = 2 if side == 2 else 1  # dilated, a window of two has no cell on an axis of one
    shape = (rng.integers(least, 70), rng.integers(least, 5000 // side**2 // math.prod(channels) + 2), *channels)
    check(rng, shape, footprint, (0, 1), TYPES)


@pytest.mark.usefixtures("target")
@fewer
@given(generators)
def test_large_windows(rng):
    sides = rng.integers(9, 40, 2)
    footprint = pick(rng, [np.ones(sides, bool), cf.kernels.disk(sides[0] // 2)])
    check(rng, (rng.integers(1, 45), rng.integers(1, 150)), footprint, (0, 1), TYPES)


@pytest.mark.usefixtures("target")
@fewer
@given(generators)
def test_large_boxes_of_bytes(rng):
    check(rng, (rng.integers(1, 60), rng.integers(1, 170)), np.ones(rng.integers(20, 36, 2), bool), (0, 1), ["u1"])


@pytest.mark.usefixtures("target")
@fewer
@given(generators)
def test_volumes(rng):
    footprint = pick(rng, [np.ones((3, 3, 3), bool), np.ones((5, 4, 4), bool), cf.kernels.ball(2)])
    check(rng, (rng.integers(1, 8), rng.integers(1, 40), rng.integers(1, 150)), footprint, (0, 1, 2), TYPES)


@pytest.mark.usefixtures("target")
@fewer
@given(generators)
def test_running_medians(rng):
    length = int(2 ** rng.uniform(1, 10.5))
    shape = pick(rng, [(2500,), (500, 3), (60, 40)])
    check(rng, shape, np.ones(length, bool), (0,), TYPES)


@pytest.mark.usefixtures("target")
@pytest.mark.parametrize("side", [3, 5, 9])
@pytest.mark.parametrize("dtype", ["u1", "f4"])
def test_wide_images_are_read_in_place(rng, side, dtype):
    x, footprint = random_array(rng, (37, 1300), dtype), np.ones((side, side), bool)
    for border in ("ignore", "symmetric"):
        expected = by_numpy(x, footprint, 0.5, border, "omit")
        expected = expected.astype(dtype) if dtype == "f4" else np.rint(expected)
        np.testing.assert_array_equal(cf.median_filter(x, side, border=border), expected)


@pytest.mark.usefixtures("target")
@pytest.mark.parametrize("channels", [(), (3,)])
def test_threes_with_few_and_many_nans(rng, channels):
    x = rng.normal(size=(40, 300, *channels)).astype("f4")
    x[rng.random(x.shape) < np.linspace(0, 1, 300).reshape(-1, *[1] * len(channels))] = np.nan
    expected = by_numpy(x, np.ones((3, 3), bool), 0.5, "edge", "omit", axes=(0, 1)).astype("f4")
    np.testing.assert_array_equal(cf.median_filter(x, 3, border="edge", nan="omit", axes=(0, 1)), expected)


def test_a_quantile_is_numpys(rng):
    x = rng.normal(size=(30, 40))
    for q in (0.1, 1 / 3, 0.9):
        expected = np.quantile(windows(x, (4, 5), "valid"), q, (-2, -1))
        np.testing.assert_allclose(cf.quantile_filter(x, (4, 5), q, padding="valid"), expected, 0, 1e-15)


@pytest.mark.parametrize("dtype", ["u1", "i2", "i8", "u8", "f4", "f8"])
def test_the_mean_of_the_middle_two_cannot_overflow(dtype):
    limits = np.finfo(dtype) if dtype[0] == "f" else np.iinfo(dtype)
    x = np.array([limits.max, limits.max, limits.min, limits.min, limits.min, limits.max], dtype)
    middle = 0 if dtype[0] != "u" else limits.max // 2 + 1
    assert cf.median_pool(x, 2).tolist() == [limits.max, limits.min, middle]
    assert cf.quantile_filter(x, 2, 0.25, stride=2, padding="valid").tolist()[:2] == [limits.max, limits.min]


def test_infinities_are_ordinary_cells():
    x = np.array([np.inf, 1, np.inf, -np.inf, 2, np.nan])
    np.testing.assert_array_equal(cf.median_filter(x, 3, nan="omit"), [np.inf, np.inf, 1, 2, -np.inf, 2])


def test_a_float_dtype_keeps_the_halves():
    x = np.array([1, 2, 2, 3], np.uint8)
    assert cf.median_pool(x, 2).tolist() == [2, 2]
    assert cf.median_pool(x, 2, dtype=np.float32).tolist() == [1.5, 2.5]


def test_the_thread_count_changes_nothing(rng):
    x = rng.integers(-1, 2, (300, 700)) * 0.0  # zeros of both signs tie, yet differ in their bits
    for side in (3, 9, 41):
        assert cf.median_filter(x, side, workers=1).tobytes() == cf.median_filter(x, side, workers=3).tobytes()


def test_an_absurd_window_is_answered_or_refused(rng):
    x = rng.normal(size=(20, 31))
    np.testing.assert_array_equal(cf.median_filter(x, 10**9), np.full(x.shape, np.median(x)))
    with pytest.raises(ValueError, match="too large for a median"):
        cf.median_filter(x, 10**9, border="wrap")


@pytest.mark.parametrize("q", [-0.1, 50, math.nan, 1j])
def test_q_must_be_a_fraction(q):
    with pytest.raises(ValueError, match="must be from 0 to 1"):
        cf.quantile_filter([1, 2, 3], 3, q)


def test_complex_numbers_have_no_median():
    with pytest.raises(TypeError, match="no order"):
        cf.median_filter([1j, 2], 2)
