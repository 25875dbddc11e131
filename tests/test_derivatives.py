"""A Gaussian's derivatives are exact on polynomials, and odd ones are exactly 0 on flat data."""

import math
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given

import convfast as cf
from convfast import kernels

from .support import BORDERS, LAYOUTS, assert_matches_reference, generators, laid_out, pick, random_geometry

SIGMAS = [1e-200, 0.05, 0.3, 0.5, 0.8, 1.1, 2, 9]


@pytest.mark.parametrize("order", [1, 2, 3, 4, 5, 9, 17, 100])
@pytest.mark.parametrize("truncate", [0, 1, 4, 12])
def test_only_the_moment_of_its_own_order_is_left(order, truncate):
    for sigma in SIGMAS:
        with np.errstate(all="raise"):
            kernel = kernels.gaussian(sigma, ndim=1, order=order, truncate=truncate)
        radius = max(int(truncate * sigma + 0.5), (order + 1) // 2)
        assert len(kernel) == 2 * radius + 1
        np.testing.assert_array_equal(kernel, kernel[::-1] * (-1) ** order)
        for power in {order % 2, max(order - 2, 0), order}:
            terms = [Fraction(weight) * (tap - radius) ** power for tap, weight in enumerate(kernel)]
            assert abs(sum(terms) - math.factorial(order) * (power == order)) <= sum(map(abs, terms)) / 10**14


@pytest.mark.parametrize("sigma", SIGMAS)
def test_derivatives_of_a_surface(sigma):
    y, x = np.mgrid[-40:41, -40:41]
    surface = 100 + 3 * y - 2 * x + 5 * x * y + x**2 / 2 + 2 * y**2
    for order, expected in {(1, 0): 3, (0, 1): -2, (1, 1): 5, (0, 2): 1, (2, 0): 4, (0, 3): 0}.items():
        kernel = kernels.gaussian(sigma, order=order)
        for result in cf.gaussian_filter(surface, sigma, order=order), cf.correlate(surface, kernel):
            assert result[40, 40] == pytest.approx(expected, abs=1e-11)
    laplacian = kernels.laplacian_of_gaussian(max(sigma, 1e-100))
    assert cf.correlate(surface, laplacian)[40, 40] == pytest.approx(5, abs=1e-11)


def test_a_narrow_gaussian_gives_central_differences():
    for order, weights in {1: [-0.5, 0, 0.5], 2: [1, -2, 1], 3: [-0.5, 1, 0, -1, 0.5], 4: [1, -4, 6, -4, 1]}.items():
        np.testing.assert_allclose(kernels.gaussian(0.01, ndim=1, order=order), weights, atol=1e-15)
    np.testing.assert_allclose(kernels.laplacian_of_gaussian(0.01), kernels.get("laplacian"), atol=1e-15)


@pytest.mark.parametrize("order", [1, 2, 3, 6])
@pytest.mark.parametrize("sigma", [2, 7.5])
def test_a_well_sampled_derivative_is_the_continuous_one(order, sigma):
    kernel = kernels.gaussian(sigma, ndim=1, order=order, truncate=10)
    position = (np.arange(len(kernel)) - len(kernel) // 2) / sigma
    hermite = np.polynomial.hermite_e.hermeval(position, [0] * order + [1])
    expected = hermite * np.exp(-(position**2) / 2) / math.sqrt(2 * math.pi) / sigma ** (order + 1)
    np.testing.assert_allclose(kernel, expected, atol=1e-12 * abs(expected).max())


@pytest.mark.usefixtures("target", "tiles")
@given(generators)
def test_an_odd_derivative_of_flat_data_is_exactly_zero(rng):
    ndim = pick(rng, [1, 2, 2, 3])
    shape = rng.integers(1, pick(rng, [8, 2000 ** (1 / ndim)]), ndim)
    x = laid_out(np.full(shape, rng.uniform(1, 250), pick(rng, ["f4", "f8", "u1", "i4", "c8"])), pick(rng, LAYOUTS))
    order = rng.integers(0, 3, ndim)
    order[rng.integers(ndim)] = pick(rng, [1, 1, 3, 5])
    sigma = 10 ** rng.uniform(-1.2, pick(rng, [0.5, 0.5, 2.5]), ndim)
    options = {"border": pick(rng, BORDERS[1:]), "stride": pick(rng, [1, 1, 2, 9]), "dilation": pick(rng, [1, 1, 3])}
    assert not cf.gaussian_filter(x, sigma, order=order, **options).any()
    if sigma.max() < 4:
        kernel = kernels.gaussian(sigma, ndim=ndim, order=order)
        assert not cf.correlate(x, kernel, method="direct", **options).any()


def test_a_wide_derivative_of_a_flat_signal_is_exactly_zero():
    assert not cf.gaussian_filter(np.full(50_000, 0.7, "f4"), 200, order=1).any()


@pytest.mark.usefixtures("target", "tiles")
@given(generators)
def test_odd_kernels_on_every_geometry(rng):
    shape, sides, options = random_geometry(rng)
    vectors = [rng.normal(size=side) for side in sides]
    axis = rng.integers(len(sides))
    vectors[axis] = vectors[axis] - vectors[axis][::-1] if sides[axis] > 1 else vectors[axis]
    x = rng.normal(size=shape).astype(pick(rng, ["f4", "f8"]))
    x.flat[rng.integers(x.size)] = pick(rng, [1, 1, np.nan])
    kernel = pick(rng, [np.asarray, lambda given: given])(kernels.Separable(*vectors))
    assert_matches_reference(cf.correlate(x, kernel, **options), x, kernel, **options)
