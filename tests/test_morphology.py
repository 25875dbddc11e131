"""The laws of openings and closings, and arrays of several slabs."""

import numpy as np
import pytest
from scipy import ndimage

import convfast as cf

from .support import random_array

HOOK = np.array([[1, 1, 1, 0], [0, 1, 1, 1], [0, 0, 0, 1]], bool)


@pytest.mark.parametrize("window", [4, (2, 5), HOOK, cf.kernels.disk(3)])
@pytest.mark.parametrize("dtype", ["?", "u1", "f4"])
def test_an_opening_only_removes_and_a_closing_only_adds(rng, window, dtype):
    x = random_array(rng, (30, 41), dtype)
    opened, closed = cf.opening(x, window), cf.closing(x, window)
    assert (opened <= x).all() and (x <= closed).all() and (opened < closed).any()
    np.testing.assert_array_equal(cf.opening(opened, window), opened)
    np.testing.assert_array_equal(cf.closing(closed, window), closed)
    np.testing.assert_array_equal(cf.top_hat(x, window), x ^ opened if dtype == "?" else x - opened)
    np.testing.assert_array_equal(cf.black_hat(x, window), x ^ closed if dtype == "?" else closed - x)


@pytest.mark.parametrize(("border", "mode"), [("symmetric", "reflect"), ("wrap", "wrap"), ("constant", "constant")])
def test_slabs_join_up(rng, border, mode):
    x = rng.normal(size=(1100, 1000))
    opened = ndimage.grey_opening(x, footprint=HOOK, mode=mode)
    np.testing.assert_array_equal(cf.top_hat(x, HOOK, border=border, stride=3), (x - opened)[::3, ::3])
    np.testing.assert_array_equal(cf.closing(x.T, 4, border=border), ndimage.grey_closing(x.T, 4, mode=mode))


def test_a_difference_saturates():
    assert cf.top_hat(np.array([-128, 127, -128], np.int8), 3).tolist() == [0, 127, 0]
    assert cf.black_hat(np.array([9, 9], np.uint8), 3, border="constant").tolist() == [0, 0]
    assert cf.top_hat(np.array([-128, 127, -128], np.int8), 3, dtype=np.int16).tolist() == [0, 255, 0]


def test_padding_past_the_window_is_refused():
    with pytest.raises(ValueError, match="more than the window reaches"):
        cf.opening([1, 2, 3], 3, padding=3)


@pytest.mark.parametrize("border", ["ignore", "wrap", "reflect"])
@pytest.mark.parametrize("name", ["opening", "black_hat", "median_filter", "sum_filter", "std_filter"])
def test_chunks_give_what_the_whole_array_does(rng, name, border):
    da = pytest.importorskip("dask.array")
    x, function = random_array(rng, (45, 52), "u1"), getattr(cf, name)
    for stride in (1, 2):
        lazy = function(da.from_array(x, 13), HOOK, border=border, stride=stride)
        np.testing.assert_array_equal(lazy.compute(), function(x, HOOK, border=border, stride=stride))
