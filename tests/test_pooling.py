"""Pooling's known values, and the cases that other libraries get wrong."""

import numpy as np
import pytest

import convfast as cf
from convfast import reference

pytestmark = pytest.mark.usefixtures("target")


@pytest.mark.parametrize("side", [3, 21, 301])
@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
def test_a_non_finite_value_spoils_only_its_window(side, value):
    x, expected = np.ones((700, 800), "f4"), np.ones((700, 800))
    x[350, 400] = expected[350 - side // 2 : 351 + side // 2, 400 - side // 2 : 401 + side // 2] = value
    np.testing.assert_array_equal(cf.mean_filter(x, side), expected)


@pytest.mark.parametrize("side", [3, 9, 41])
@pytest.mark.parametrize("nan", ["propagate", "omit"])
def test_a_sliding_max_with_nan_is_the_same_in_either_direction(side, nan, rng):
    x = np.where(rng.random(500) < 0.02, np.nan, rng.normal(size=500))
    result = cf.max_filter(x, side, nan=nan)
    np.testing.assert_array_equal(result, cf.max_filter(x[::-1].copy(), side, nan=nan)[::-1])
    np.testing.assert_array_equal(result, reference.max_pool(x, side, stride=1, padding="same", nan=nan))


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("side", [5, 101])
def test_a_mean_forgets_what_has_left_its_window(dtype, side, rng):
    x = np.concatenate([rng.random(300), [1e17], np.zeros(300), np.full(300, 0.25)]).astype(dtype)
    result = cf.mean_filter(x, side)
    assert (result >= 0).all()
    assert (result[360:540] == 0).all()
    assert (result[660:] == 0.25).all()


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("side", [2, 3, 7, 11, 100])
@pytest.mark.parametrize("nan", ["propagate", "omit"])
def test_the_mean_of_the_largest_floats_is_finite(dtype, side, nan):
    for largest in (np.finfo(dtype).max, np.finfo(dtype).min):
        for border in ("ignore", "edge"):
            result = cf.mean_filter(np.full((120, 130), largest), side, nan=nan, border=border)
            np.testing.assert_allclose(result, largest, rtol=1e-5)


def test_extremes_keep_every_bit():
    top = 2**63 - 1
    assert cf.max_pool(np.array([top - 1, top, -top, 0]), 2).tolist() == [top, 0]
    assert cf.min_filter(np.array([2**64 - 1, 2**64 - 2], "u8"), 2).tolist() == [2**64 - 1, 2**64 - 2]
    assert cf.max_pool(np.array([top, 1, -5, -7]), 2, dtype="u8").tolist() == [top, 0]
    assert cf.max_pool(np.array([2**64 - 1, 1, 5, top - 1], "u8"), 2, dtype="i8").tolist() == [top, top - 1]
    assert cf.max_pool(np.array([300, 1, -5, -7], "i2"), 2, dtype="u1").tolist() == [255, 0]
    assert cf.max_pool(np.array([200, 1], "u1"), 2, dtype="i1").tolist() == [127]
    assert cf.min_filter([True, True, False], 3).tolist() == [True, False, False]


@pytest.mark.parametrize("pool", [cf.avg_pool, cf.min_pool, cf.max_pool])
def test_partial_blocks_are_not_biased(pool):
    assert pool([8] * 5, 2, ceil=True).tolist() == [8, 8, 8]
    assert pool([8] * 5, 2, ceil=True, border="constant", fill=0).tolist() == [8, 8, 8]


def test_a_fill_counts_as_data():
    assert cf.mean_filter([3, 3], 3, border="constant", fill=0).tolist() == [2, 2]
    assert cf.max_filter(np.uint8([3, 3]), 3, border="constant", fill=9.5, dtype="f4").tolist() == [9.5, 9.5]


@pytest.mark.parametrize(
    "options",
    [
        {"window": 2, "padding": 2},
        {"window": 2, "dilation": 5, "padding": 3, "stride": 1},
        {"window": np.array([True, False]), "padding": 1},
    ],
)
def test_a_window_of_only_padding_is_an_error(options):
    with pytest.raises(ValueError, match="holds no cell"):
        cf.max_pool([1.0, 2.0, 3.0], **options)


@pytest.mark.parametrize("radius", [1, 3, 12])
def test_disks(radius, rng):
    x, disk = rng.integers(0, 1000, (30, 33)), cf.kernels.disk(radius)
    options = {"stride": 1, "padding": "same"}
    np.testing.assert_array_equal(cf.min_filter(x, disk), reference.min_pool(x, disk, **options))
    np.testing.assert_allclose(cf.mean_filter(x, disk), reference.avg_pool(x, disk, **options), rtol=1e-13)


def test_a_footprints_holes_hide_a_nan():
    np.testing.assert_array_equal(cf.max_filter([[1, np.nan, 2]], [[1, 0, 1]]), [[np.nan, 2, np.nan]])


def test_every_mean_of_bytes_rounds_right():
    """The ramp's windows take every sum near the top, where a division by multiplying errs first."""
    for count in range(2, 260):
        x = np.repeat(np.uint8([0, 1, 253, 254, 255]), count)
        expected = np.convolve(x.astype(int), np.ones(count, int), "valid") / count
        np.testing.assert_array_equal(cf.mean_filter(x, count, padding="valid", dtype="u1"), expected.round())
