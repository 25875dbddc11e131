"""What programs do with a result comes out as it does on the host."""

import subprocess
import sys

import astropy.convolution
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage, signal, stats
from skimage import data, feature, filters, measure, util

from convfast import compat
from tests.compat.support import x86_only
from tests.faults.isolation import linux_only, unsanitized

PHOTO = data.camera()[100:300, 150:350].T
SQUARE = np.pad(np.ones((40, 40)), 20)


def stars_beside_bad_pixels():
    frame = np.zeros((60, 60))
    frame[10::20, 10::20], frame[12::20, 13::20] = 5, np.nan
    return feature.peak_local_max(frame, 5, threshold_abs=1)


@x86_only
@pytest.mark.parametrize(
    "program",
    [
        lambda: filters.gaussian(PHOTO),
        lambda: filters.sobel(PHOTO),
        lambda: feature.canny(PHOTO),
        lambda: feature.canny(SQUARE),
        lambda: feature.blob_log(SQUARE, max_sigma=15),
        lambda: filters.meijering(np.ones((40, 40))),
        lambda: util.img_as_ubyte(filters.gaussian(SQUARE, 3)),
        lambda: [region.perimeter for region in measure.regionprops(measure.label(PHOTO > 140))],
        stars_beside_bad_pixels,
    ],
)
def test_scikit_image_is_unchanged(program):
    expected = program()
    with compat.patch():
        assert_array_equal(program(), expected)


@pytest.mark.parametrize("size", [3, 9, 31, 150])
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_a_mean_of_flat_data_is_flat(size, dtype):
    for level in (0.2, 1, 1e9 / 7):
        x = np.full((200, 300), level, dtype)
        for mean in (compat.ndimage.uniform_filter(x, size), compat.cv2.blur(x, (size, size))):
            assert np.ptp(mean) == 0
            assert_allclose(mean[0, 0], x[0, 0], rtol=0 if level == 1 or dtype == "f4" else 1e-15)


def test_a_local_variance_of_float32_is_not_negative(rng):
    x = rng.normal(1000, 0.5, (200, 200)).astype("f4")
    for mean in (lambda x: compat.ndimage.uniform_filter(x, 15), lambda x: compat.cv2.blur(x, (15, 15))):
        assert (mean(x * x) - mean(x) ** 2).min() >= 0


def test_the_tails_of_a_distribution_keep_their_digits():
    p = stats.binom.pmf(np.arange(4001), 4000, 0.4)
    assert_allclose(compat.numpy.convolve(p, p), np.convolve(p, p), rtol=1e-11, atol=1e-290)
    bell = np.exp(-(np.hypot(*np.mgrid[-20:21, -20:21]) ** 1.7))
    assert_allclose(compat.signal.convolve2d(bell, bell), signal.convolve2d(bell, bell), rtol=1e-11)
    assert_allclose(compat.astropy.convolve(bell, bell), astropy.convolution.convolve(bell, bell), rtol=1e-11)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_whole_numbers_in_floats_stay_whole(dtype, rng):
    x, kernel = (rng.integers(0, 3, shape).astype(dtype) for shape in ((200, 200), (45, 45)))
    assert_array_equal(compat.matlab.conv2(x, kernel, "same"), signal.convolve2d(x, kernel, "same"))
    assert_array_equal(compat.numpy.convolve(x.ravel(), kernel.ravel()), np.convolve(x.ravel(), kernel.ravel()))


def test_astropy_fills_a_wide_hole_in_float32():
    x = np.full((70, 70), 3, "f4")
    x[20:50, 20:50] = np.nan
    kernel = astropy.convolution.Gaussian2DKernel(1, x_size=33, y_size=33)
    assert_array_equal(compat.astropy.convolve(x, kernel, boundary="extend"), 3)


@pytest.mark.parametrize("dtype", ["f8", "u1"])
def test_a_mean_far_longer_than_the_array(dtype, rng):
    x = (rng.random(500) * 200).astype(dtype)
    for mode in ("reflect", "nearest", "constant", "wrap"):
        assert_allclose(*(each.uniform_filter1d(x, 200_001, mode=mode) for each in (compat.ndimage, ndimage)))


@linux_only
@unsanitized
@pytest.mark.parametrize(("shape", "dtype"), [((16,) * 5, "c16"), ((16,) * 6, "u1"), ((160,) * 3, "i4")])
def test_a_gaussian_in_many_dimensions_needs_little_memory(shape, dtype):
    code = f"""
import numpy as np
from convfast.compat import ndimage
x = np.ones({shape}, {dtype!r})
peak = lambda: int(next(line for line in open("/proc/self/status") if "VmHWM" in line).split()[1]) << 10
before = peak()
y = ndimage.gaussian_filter(x, 3 if x.ndim > 3 else 12)
print((peak() - before) / x.nbytes)
assert np.allclose(y, 1)
"""
    assert float(subprocess.check_output([sys.executable, "-c", code])) < 3


def test_numpy_correlate_keeps_a_subclass():
    masked = np.ma.array([1.0, 2, 3], mask=[0, 1, 0])
    for arguments in ((masked, [1, 1]), ([1, 1], masked)):
        for name in ("correlate", "convolve"):
            assert type(getattr(compat.numpy, name)(*arguments)) is type(getattr(np, name)(*arguments))


def test_a_narrow_gaussian_raises_no_underflow():
    with np.errstate(all="raise"):
        for side in (31, 201):
            assert_allclose(compat.cv2.GaussianBlur(np.ones((8, 8), "f4"), (side, side), 0.3), 1, 1e-6)
