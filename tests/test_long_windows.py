"""Sums over long runs, and boxes so wide that they are taken an axis at a time, in pieces."""

import numpy as np
import pytest
from hypothesis import given
from numpy.testing import assert_array_equal

import convfast as cf

from .support import BORDERS, LAYOUTS, PADDINGS, assert_close, generators, laid_out, pick, tolerance, windows


@pytest.mark.usefixtures("target", "tiles")
@given(generators)
def test_rolling_means_are_locally_accurate(rng):
    window, dtype = int(2 ** rng.uniform(1, 9)), pick(rng, ["f4", "f8", "i2"])
    x = (100 * rng.normal(size=(pick(rng, [1, 3]), window + rng.integers(500)))).astype(dtype)
    if dtype != "i2":
        x.flat[rng.integers(x.size, size=4)] = [np.nan, np.nan, 1e30, pick(rng, [np.inf, 0])]
    border, padding = pick(rng, [*BORDERS[1:], "ignore", "ignore"]), pick(rng, PADDINGS)
    nan, least = pick(rng, ["omit", "propagate"]), pick(rng, [1, window // 2, window])
    options = {"padding": padding, "border": border, "axes": 1}
    result = cf.mean_filter(laid_out(x, pick(rng, LAYOUTS)), window, nan=nan, min_count=least, **options)

    options["border"] = border.replace("ignore", "constant")
    cells = windows(x.astype(np.longdouble), [window], fill=np.nan, **options)
    counts = (cells == cells).sum(-1)
    expected = np.where(counts >= least, np.nansum(cells, -1) / np.maximum(counts, 1), np.nan)
    if nan == "propagate":
        expected[windows(np.isnan(x), [window], **options).any(-1)] = np.nan
    assert_close(result, expected, tolerance(result.dtype, window) * np.fmax.reduce(np.abs(cells), -1))


@pytest.mark.parametrize("nan", ["propagate", "omit"])
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_a_very_long_mean_of_flat_data(dtype, nan, target):
    for value in 0.1, np.finfo(dtype).max:
        x = np.full(1_500_000, value, dtype)
        assert_close(cf.mean_filter(x, 400_001, nan=nan), x, tolerance(dtype, 400_001) * value)


@pytest.mark.parametrize("border", ["ignore", "wrap", "symmetric"])
@pytest.mark.parametrize(("shape", "sides"), [((190, 180, 200), (61, 51, 41)), ((2300, 2500), (901, 801))])
def test_a_box_in_pieces(shape, sides, border, rng):
    """Neither the result nor a small temporary can hold what lies between the stages."""
    x = expected = rng.random(shape, "f4")
    options = {"border": border, "padding": 9}
    for axis, side in enumerate(sides):
        expected = cf.max_filter(expected, side, axes=axis, **options)
    assert_array_equal(cf.max_filter(x, sides, **options), expected)
