import doctest
import math

import numpy as np
import pytest
from scipy import ndimage
from skimage import filters, morphology

import convfast as cf
from convfast import kernels


@pytest.mark.parametrize("module", [kernels._named, kernels._sampled])
def test_examples_in_docstrings(module):
    failed, tried = doctest.testmod(module)
    assert tried and not failed


@pytest.mark.parametrize(
    ("name", "weights"),
    [
        ("identity", [[0, 0, 0], [0, 1, 0], [0, 0, 0]]),
        ("blur", np.array([[1, 2, 1], [2, 4, 2], [1, 2, 1]]) / 16),
        ("laplacian", [[0, 1, 0], [1, -4, 1], [0, 1, 0]]),
        ("upper_sobel", [[1, 2, 1], [0, 0, 0], [-1, -2, -1]]),
        ("vertical_edge", [[1, 0, -1]] * 3),
        ("horizontal_edge", [[1, 1, 1], [0, 0, 0], [-1, -1, -1]]),
    ],
)
def test_fixed_weights(name, weights):
    np.testing.assert_array_equal(kernels.get(name), np.array(weights, float), strict=True)


@pytest.mark.parametrize(("family", "gain"), [("sobel", 8), ("prewitt", 6), ("scharr", 32)])
def test_derivatives_are_positive_to_the_right_and_downward(family, gain):
    y, x = np.mgrid[:3, :3]
    assert cf.correlate(x + 10 * y, kernels.get(f"{family}_x"), padding="valid") == gain
    assert cf.correlate(x + 10 * y, kernels.get(f"{family}_y"), padding="valid") == 10 * gain


def test_every_name_gives_a_fresh_kernel_that_keeps_or_removes_the_mean():
    for name in kernels.names():
        kernels.get(name)[:] = 7
        assert round(kernels.get(name).sum(), 12) in (0, 1)


@pytest.mark.parametrize("spelling", ["Left Sobel", "left-sobel", " LEFTSOBEL ", "left\N{NO-BREAK SPACE}sobel"])
def test_spelling_is_free(spelling):
    np.testing.assert_array_equal(kernels.get(spelling), kernels.get("left_sobel"))


@pytest.mark.parametrize(("name", "advice"), [("sharpn", "mean sharpen"), ("sobel", "sobel_x or"), ("", "identity")])
def test_unknown_names_get_suggestions(name, advice):
    with pytest.raises(ValueError, match=advice):
        kernels.get(name)


def test_compass_is_positive_on_the_named_side():
    compass = kernels.compass()
    assert len(compass) == 8
    for name, kernel in compass.items():
        row, column = 1 - ("top" in name) + ("bottom" in name), 1 - ("left" in name) + ("right" in name)
        assert kernel[row, column] == 1
        assert sorted(kernel.flat) == [-1] * 3 + [0] * 3 + [1] * 3
        np.testing.assert_array_equal(kernel, -kernel[::-1, ::-1])


@pytest.mark.parametrize(("sigma", "order"), [(1.3, 0), ((0.7, 2), (0, 1)), (1.5, 2), ((0, 1), 0)])
def test_gaussian_agrees_with_scipy(rng, sigma, order):
    x, truncate = rng.random((30, 31)), 10 if order else 4  # SciPy's derivatives are right only with their whole tails
    result = cf.correlate(x, kernels.gaussian(sigma, order=order, truncate=truncate), border="symmetric")
    np.testing.assert_allclose(result, ndimage.gaussian_filter(x, sigma, order, truncate=truncate), atol=1e-13)


def test_blurs_sum_to_one_in_any_number_of_dimensions():
    assert kernels.gaussian(1, ndim=3, truncate=2).shape == (5, 5, 5)
    assert kernels.box((2, 3, 4), ndim=3).shape == (2, 3, 4)
    for kernel in kernels.gaussian(2.5, ndim=3), kernels.box(7, ndim=1), kernels.box((3, 5)):
        assert kernel.sum() == pytest.approx(1, abs=1e-14)


@pytest.mark.parametrize("angle", [0.1, 0.5, math.pi / 4, 2, -1])
def test_motion_blur_is_a_centred_line_along_its_angle(angle):
    kernel = kernels.motion_blur(31, angle)
    assert kernel.sum() == pytest.approx(1)
    np.testing.assert_allclose(kernel, kernel[::-1, ::-1])
    y, x = (index - side // 2 for index, side in zip(np.indices(kernel.shape), kernel.shape))
    assert (kernel * (x * math.cos(angle) + y * math.sin(angle)) ** 2).sum() == pytest.approx(31**2 / 12, rel=0.03)
    assert (kernel * (y * math.cos(angle) - x * math.sin(angle)) ** 2).sum() < 0.3


def test_motion_blur_along_an_axis_is_a_box():
    np.testing.assert_array_equal(kernels.motion_blur(9, math.pi), kernels.box((1, 9)))
    np.testing.assert_array_equal(kernels.motion_blur(9, math.pi / 2), kernels.box((9, 1)))
    np.testing.assert_array_equal(kernels.motion_blur(1, 0), [[1]])


@pytest.mark.parametrize("radius", [0, 1, 5, 13])
def test_disk_agrees_with_scikit_image(radius):
    np.testing.assert_array_equal(kernels.disk(radius), morphology.disk(radius, bool), strict=True)


@pytest.mark.parametrize("sigma", [1, 2.5, 6])
def test_laplacian_of_gaussian_is_scipys_but_sums_to_zero(sigma):
    kernel = kernels.laplacian_of_gaussian(sigma)
    expected = ndimage.gaussian_laplace(np.pad([[1.0]], len(kernel) // 2), sigma, mode="constant")
    np.testing.assert_allclose(kernel, expected, atol=-8e-3 * kernel.min())  # SciPy's misses its tails
    assert abs(kernel.sum()) < 1e-15


@pytest.mark.parametrize(("low", "high"), [(0, 1), (1, 1.6), (2, 7)])
def test_difference_of_gaussians_agrees_with_scipy(low, high):
    kernel = kernels.difference_of_gaussians(low, high)
    radius = len(kernel) // 2
    narrow, wide = (
        ndimage.gaussian_filter(np.pad([[1.0]], radius), sigma, mode="constant", radius=radius) for sigma in (low, high)
    )
    np.testing.assert_allclose(kernel, narrow - wide, atol=1e-15)


@pytest.mark.parametrize(("theta", "sigma"), [(0, None), (0.7, None), (2, 3.5)])
def test_gabor_agrees_with_scikit_image(theta, sigma):
    kernel, theirs = kernels.gabor(0.1, theta, sigma=sigma), filters.gabor_kernel(0.1, theta, 1, sigma, sigma)
    margin = (len(kernel) - len(theirs)) // 2
    np.testing.assert_allclose(kernel[margin:, margin:][: len(theirs), : len(theirs)], theirs, atol=1e-15)


@pytest.mark.parametrize("dtype", ["uint8", "float64"])
@pytest.mark.parametrize(
    "kernel",
    [
        kernels.gaussian(2),
        kernels.gaussian(12, order=(0, 1)),
        kernels.box(15),
        kernels.gabor(0.1, 0.7),
        kernels.laplacian_of_gaussian(3),
        kernels.difference_of_gaussians(2, 3.2),
    ],
)
def test_structure_is_found_unasked(kernel, dtype):
    assert cf.explain(np.zeros((600, 600), dtype), kernel).startswith(("separable", "box", "fft"))


@pytest.mark.parametrize(
    ("make", "error", "message"),
    [
        (lambda: kernels.get(3), TypeError, "string"),
        (lambda: kernels.gaussian(-1), ValueError, "sigma"),
        (lambda: kernels.gaussian(math.nan), ValueError, "sigma"),
        (lambda: kernels.gaussian("2"), TypeError, "sigma"),
        (lambda: kernels.gaussian((1, 2, 3)), ValueError, "ndim=2"),
        (lambda: kernels.gaussian(1, ndim=10**12), ValueError, "ndim"),
        (lambda: kernels.gaussian(1e5), ValueError, "too large"),
        (lambda: kernels.gaussian(1e299, truncate=1e299), ValueError, "too large"),
        (lambda: kernels.gaussian(3, ndim=9), ValueError, "too large"),
        (lambda: kernels.box(0), ValueError, "size"),
        (lambda: kernels.box(2.5), TypeError, "size"),
        (lambda: kernels.box(10**6), ValueError, "too large"),
        (lambda: kernels.disk(1e200), ValueError, "too large"),
        (lambda: kernels.motion_blur(0, 0), ValueError, "length"),
        (lambda: kernels.motion_blur(1e9, 1), ValueError, "too large"),
        (lambda: kernels.motion_blur(5, math.inf), ValueError, "angle"),
        (lambda: kernels.gaussian(0.1, ndim=9, order=50), ValueError, "order=50 is too large"),
        (lambda: kernels.laplacian_of_gaussian(0), ValueError, "greater than 0"),
        (lambda: kernels.laplacian_of_gaussian(1e9), ValueError, "too large"),
        (lambda: kernels.difference_of_gaussians(2, 1), ValueError, "greater than low"),
        (lambda: kernels.gabor(0, 0), ValueError, "frequency"),
        (lambda: kernels.gabor(1e-9, 0), ValueError, "too large"),
    ],
)
def test_bad_arguments_are_named(make, error, message):
    with pytest.raises(error, match=message):
        make()


def test_a_ball_is_a_stack_of_disks():
    ball = kernels.ball(2.5)
    assert ball.dtype == bool and ball.shape == (5, 5, 5) and ball.sum() == 81
    np.testing.assert_array_equal(ball[2], kernels.disk(2.5))
    with pytest.raises(ValueError, match="too large"):
        kernels.ball(300)
