"""nan="omit" with weights of both signs, faint weights and wide kernels."""

import numpy as np
import pytest
from hypothesis import given
from numpy.testing import assert_allclose, assert_array_equal

import convfast as cf
from convfast import reference
from convfast.kernels import Separable

from .support import assert_close, assert_matches_reference, generators, pick, random_array, random_geometry
from .test_filters_random import random_kernel


@pytest.mark.parametrize("module", [cf, reference])
def test_by_hand(module):
    x, options = [2, np.nan, 8, np.nan, np.nan, np.nan], {"padding": "valid", "nan": "omit"}
    assert_allclose(module.correlate(x, [-1, 3, 2], **options), [-2 + 3 * 6 + 16, 4 * 8, 4 * 8, np.nan])
    assert_allclose(module.correlate(x, [-1, 0, 1], **options), [6, np.nan, 0, np.nan])


@pytest.mark.usefixtures("target", "tiles")
@given(generators)
def test_any_kernel_against_the_reference(rng):
    shape, sides, options = random_geometry(rng, work=3000)
    x = random_array(rng, shape, pick(rng, ["f4", "f8", "c8", "c16"]))
    x[rng.random(shape) < pick(rng, [0.02, 0.5, 0.95])] = np.nan
    kernel = random_kernel(rng, sides, pick(rng, ["f8", "f8", "c16"]))
    if rng.random() < 0.3:
        kernel = np.asarray(kernel) * (rng.random(sides) < 0.6)
    options.update(nan="omit", fill=pick(rng, [None, 2]))
    assert_matches_reference(cf.correlate(x, kernel, **options), x, kernel, **options)


@pytest.mark.parametrize("method", ["auto", "fft"])
def test_a_large_kernel_of_both_signs(method, rng):
    x, kernel = rng.normal(size=(300, 300)), rng.normal(size=(41, 41))
    x[100:150, 100:150] = x[rng.random(x.shape) < 0.05] = np.nan
    expected = cf.correlate(x, kernel, nan="omit", method="direct")
    assert_close(cf.correlate(x, kernel, nan="omit", method=method), expected, 1e-12 * np.abs(kernel).sum())


def test_it_is_the_plain_result_away_from_gaps(target, rng):
    x, kernel = rng.integers(-99, 99, (40, 50)).astype("f4"), cf.kernels.get("sobel_x")
    x[10:14, 20:25], x[30, 30] = np.nan, np.inf
    plain, result = (cf.correlate(x, kernel, border="edge", nan=nan) for nan in ("propagate", "omit"))
    assert_array_equal(result[np.isfinite(plain)], plain[np.isfinite(plain)])
    assert np.isfinite(result[9:15, 19:26]).sum() == 6 * 7 - 2 * 3
    assert not np.isfinite(result[29:32, 29:32]).any()


def test_flat_ground_with_holes_has_no_slope(rng):
    x = np.where(rng.random((60, 60)) < 0.2, np.nan, 1234.5)
    assert np.abs(cf.gaussian_filter(x, 2, order=(0, 1), nan="omit")).max() < 1e-10


def test_a_gap_does_not_amplify():
    x, taps = np.sin(np.arange(900) / 20), np.sinc(np.arange(-50, 51) / 10) * np.hamming(101) / 10
    x[400:432] = np.nan
    assert np.abs(cf.convolve(x, taps, nan="omit")).max() < 1.1


@pytest.mark.parametrize("value", [5, 1e-17, 1e30])
@pytest.mark.parametrize("form", [Separable, np.outer])
@pytest.mark.parametrize("reach", [6, 12])
def test_faint_weights_count(form, value, reach):
    x, bell = np.full((60, 60), np.nan, "f4"), np.exp(-(np.linspace(-reach, reach, 25) ** 2) / 2)
    x[30, 30], bell = value, bell / bell.sum()
    assert_allclose(cf.correlate(x, form(bell, bell), nan="omit")[18:43, 18:43], value, rtol=1e-4)


@pytest.mark.parametrize("dtype", ["f4", "c16"])
@pytest.mark.parametrize("signs", ["one", "both", "complex"])
@pytest.mark.parametrize(("shape", "taps", "fill"), [((500, 600), 451, None), ((70, 80, 90), 61, 2.0)])
def test_wide_kernels_go_an_axis_at_a_time(shape, taps, fill, signs, dtype, rng):
    x = random_array(rng, shape, dtype)
    x[rng.random(shape) < 0.3] = np.nan
    vectors = [random_array(rng, taps, "c16" if signs == "complex" else "f8") / taps for _ in shape]
    kernel, options = (
        Separable(*(map(np.abs, vectors) if signs == "one" else vectors)),
        {"nan": "omit", "fill": fill, "method": "direct"},
    )
    assert "in turn" in cf.explain(x, kernel, **options)
    result, weights = cf.correlate(x, kernel, **options), np.asarray(kernel)
    padded = np.pad(x, taps // 2, constant_values=fill or np.nan)
    for corner in [np.zeros(x.ndim, int), *rng.integers(shape, size=(4, x.ndim))]:
        cells = padded[tuple(slice(start, start + taps) for start in corner)].astype(complex)
        valid = ~np.isnan(cells)
        cells[~valid] = np.average(cells[valid], weights=np.abs(weights[valid]))
        bound = (1e-6 if dtype == "f4" else 1e-13) * np.abs(weights).sum()
        assert_close(np.array([result[tuple(corner)]]), [(cells * weights).sum()], bound)


@pytest.mark.parametrize("border", ["constant", "wrap"])
@pytest.mark.parametrize("order", [0, (1, 0, 0)])
def test_a_large_volume_goes_in_pieces(order, border, rng):
    """The cells at one end, with their halo, are few enough to go whole."""
    x = rng.random((170, 200, 190), "f4")
    x[x < 0.2] = np.nan
    assert "in turn" in cf.explain(x, Separable(*[np.hanning(61)] * 3), nan="omit", method="direct")
    result = cf.gaussian_filter(x, (7, 7, 7), order=order, border=border, nan="omit")
    padded = np.pad(x, 28, "wrap") if border == "wrap" else np.pad(x, 28, constant_values=np.nan)
    expected = cf.gaussian_filter(padded[:, :, -70:], (7, 7, 7), order=order, padding="valid", nan="omit")
    assert_close(result[:, :, -14:], expected, 1e-5)
