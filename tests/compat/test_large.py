"""The engine's switches for the drop-ins, across tiles, threads, vector targets and long kernels."""

import cv2
import numpy as np
import pytest
from scipy import ndimage as host_ndimage
from scipy import signal as host_signal

from convfast import compat
from tests.compat.support import Pair

ndimage, signal = Pair(compat.ndimage, host_ndimage), Pair(compat.signal, host_signal)
opencv = Pair(compat.cv2, cv2)


@pytest.mark.usefixtures("target", "tiles")
def test_truncation_wrapping_and_skipped_zeros(rng):
    x = rng.integers(0, 256, (37, 150, 3), "u1")
    ndimage.agree("gaussian_filter", x, (1.5, 2, 0), (1, 0, 0))
    ndimage.agree("uniform_filter", x, 31, axes=(1, 0))
    ndimage.agree("sobel", x, 1, np.int16)
    ndimage.agree("sobel", x, 0)
    wide = rng.integers(-(2**63), 2**63, (37, 150))
    signal.agree("convolve2d", wide, wide[:4, :5], "same", "symm")
    ndimage.agree("laplace", np.where(x > 250, np.nan, x))


@pytest.mark.parametrize("spoiled", [False, True])
def test_a_large_kernel_with_zeros(spoiled, rng):
    x = rng.random((150, 160))
    x[70, 70] = np.nan if spoiled else 0
    ndimage.agree("convolve", x, rng.random((41, 41)) * (np.hypot(*np.ogrid[-20:21, -20:21]) <= 20))


@pytest.mark.parametrize("dtype", ["u1", "i2", "i4", "u8", "i8", "?"])
def test_long_integer_kernels_are_exact(dtype, rng):
    a, v = (rng.integers(0, 30_000, size).astype(dtype) for size in (30_000, 3000))
    Pair(compat.numpy, np).agree("convolve", a, v)


@pytest.mark.parametrize("dtype", ["u1", "f4"])
def test_delta_with_long_kernels(dtype, rng):
    x, kernel, line = rng.integers(0, 100, (300, 400)).astype(dtype), rng.random((45, 45)) / 1000, rng.random(701) / 350
    opencv.agree("filter2D", x, -1, kernel, delta=50, slack=1)
    opencv.agree("sepFilter2D", x, -1, line, line, delta=50, slack=1)


def test_a_long_kernel_that_is_not_finite(rng):
    a, v = rng.random(20_000), rng.random(3000)
    v[1000] = np.inf
    Pair(compat.numpy, np).agree("correlate", a, v, "full")


@pytest.mark.usefixtures("target")
@pytest.mark.parametrize("dtype", ["f4", "f8", "c8", "i2"])
def test_kernels_that_are_used_once(dtype, rng):
    x = (rng.random((300, 3, 200)) * 100).astype(dtype)
    signal.agree("fftconvolve", x, x[:, :1, :37], "same", axes=2)
    signal.agree("fftconvolve", x.T, x.T[:20, :2], "valid", axes=(0, 1))
    Pair(compat.numpy, np).agree("correlate", x.ravel()[:20_003], x.ravel()[:20_000])


def test_a_long_dot_product_keeps_its_accuracy():
    for dtype, tolerance in (("f4", 1e-6), ("f8", 1e-13)):
        tenths = np.full(2_000_001, 0.1, dtype)
        total = compat.numpy.correlate(tenths, np.ones_like(tenths))
        np.testing.assert_allclose(total, float(tenths[0]) * len(tenths), rtol=tolerance)
