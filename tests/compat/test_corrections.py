"""Where a host is wrong, the drop-in gives the right value. Each test has a row in docs/migration.md."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from convfast.compat import cv2, ndimage, signal


def test_a_nan_stays_in_its_window(rng):
    x = rng.random(5000)
    x[100] = np.nan
    assert_array_equal(np.flatnonzero(np.isnan(ndimage.uniform_filter(x, 3))), [99, 100, 101])
    assert_array_equal(np.flatnonzero(np.isnan(signal.convolve(x, rng.random(2000)))), np.arange(100, 2100))
    image = rng.random((60, 60), "f4")
    image[30, 30] = np.nan
    assert np.isnan(cv2.blur(image, (7, 7))).sum() == 7 * 7
    assert np.isnan(cv2.filter2D(image, -1, rng.random((15, 15)))).sum() == 15 * 15


def test_round_off_stays_in_its_window(rng):
    x = np.ones(5000)
    x[0] = 1e20
    assert_array_equal(ndimage.uniform_filter1d(x, 3)[2:], 1)
    kernel = rng.random(2000)
    assert_allclose(signal.convolve(x, kernel, "valid")[1:], kernel.sum(), rtol=1e-12)


def test_tiny_weights_count():
    x = np.array([1.0, 2, 4])
    for function in (ndimage.correlate, ndimage.correlate1d):
        assert_allclose(function(x, [1e-20, 0, 3e-20]), [7e-20, 13e-20, 14e-20], rtol=1e-14)


@pytest.mark.parametrize(("dtype", "base"), [("i8", 2**60), ("i8", -(2**60)), ("u8", 2**63)])
def test_64_bit_integers_keep_every_bit(dtype, base):
    def shifted(*values):
        return np.array([base + value for value in values], dtype)

    x = shifted(1, 2, 6, 7)
    assert_array_equal(ndimage.correlate1d(x, [-1, 1]), [0, 1, 4, 1])
    assert_array_equal(ndimage.correlate(x, [1, 0, 0]), shifted(1, 1, 2, 6))
    assert_array_equal(ndimage.sobel(x), [1, 5, 5, 1])
    assert_array_equal(ndimage.maximum_filter(x, 3), shifted(2, 6, 7, 7))
    assert_array_equal(ndimage.minimum_filter(x, footprint=[1, 0, 1]), shifted(1, 1, 2, 6))
    assert_array_equal(ndimage.uniform_filter(x, 3), shifted(1, 3, 5, 6) if base > 0 else shifted(2, 3, 5, 7))


def test_a_flat_image_stays_flat():
    levels = np.broadcast_to(np.arange(256, dtype="u1")[:, None, None], (256, 6, 6))
    for sigma in (0.8, 1, 2, 3.3):
        assert_array_equal(ndimage.gaussian_filter(levels, (0, sigma, sigma)), levels)
    assert_array_equal(ndimage.correlate(levels, np.full((1, 3, 3), 1 / 9)), levels)
    for level in (2**31 - 1, 10**12):
        assert_array_equal(ndimage.gaussian_filter(np.full((6, 6), level), 1), level)
    for level in (10**15 + 1, 2**52 + 1):
        assert_array_equal(ndimage.correlate1d(np.full(9, level), [0.25, 0.5, 0.25]), level)


@pytest.mark.parametrize("mode", ["constant", ["constant", "grid-constant"]])
def test_cval_surrounds_the_image_in_a_gaussian_derivative(mode, rng):
    x = rng.random((9, 9))
    padded = np.pad(x, 4, constant_values=5)
    for function, options in [
        (ndimage.gaussian_filter, {"order": (1, 0)}),
        (ndimage.gaussian_laplace, {}),
        (ndimage.gaussian_gradient_magnitude, {}),
    ]:
        expected = function(padded, 1, **options)[4:-4, 4:-4]
        assert_allclose(function(x, 1, mode=mode, cval=5, **options), expected, atol=1e-13)


def test_a_long_reflection(rng):
    x, kernel = rng.random((2, 3)), rng.random((25, 31))
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(x, [(12, 12), (15, 15)], "symmetric"), kernel.shape)
    assert_allclose(ndimage.correlate(x, kernel), (windows * kernel).sum((2, 3)))


@pytest.mark.parametrize(
    ("name", "args"), [("laplace", ()), ("gaussian_laplace", (1,)), ("gaussian_gradient_magnitude", (1,))]
)
def test_in_place(name, args, rng):
    x, function = rng.random((8, 9)), getattr(ndimage, name)
    expected = function(x, *args)
    assert function(x, *args, output=x) is x
    assert_allclose(x, expected, atol=1e-14)


def test_a_maximum_leaves_nans_out():
    x = np.array([1, np.nan, 0, 3, np.nan, np.nan, np.nan])
    assert_array_equal(ndimage.maximum_filter(x, 3), [1, 1, 3, 3, 3, np.nan, np.nan])
    assert_array_equal(ndimage.minimum_filter(x, footprint=[1, 0, 1]), [1, 0, 3, 0, 3, np.nan, np.nan])
    assert_array_equal(cv2.erode(x[None], None), [[1, 0, 0, 0, 3, np.nan, np.nan]])
    assert_array_equal(cv2.dilate(x[None], np.uint8([[0, 1, 1]])), [[1, 0, 3, 3, np.nan, np.nan, np.nan]])


def test_an_infinite_cval_is_the_integer_limit():
    x = np.uint8([5, 7, 9])
    assert_array_equal(ndimage.minimum_filter(x, footprint=[1, 0, 1], mode="constant", cval=np.inf), [7, 5, 7])


def test_scharr_saturates_after_scaling():
    x = np.tile(np.int16([0, 0, 8000, 8000]), (3, 1))
    assert_array_equal(cv2.Scharr(x, -1, 1, 0, scale=0.125)[1], [0, 16000, 16000, 0])


def test_the_mean_of_two_white_pixels_is_white():
    assert_array_equal(cv2.blur(np.full((4, 200), 255, "u1"), (2, 1)), 255)
