"""Random pools against the reference, on every target."""

import numpy as np
import pytest
from hypothesis import given

import convfast as cf
from convfast import reference

from .support import (
    BORDERS,
    LAYOUTS,
    REAL_TYPES,
    assert_close,
    generators,
    laid_out,
    pick,
    random_array,
    random_geometry,
    tolerance,
)

pytestmark = pytest.mark.usefixtures("target", "tiles")


def random_pool(rng, types, work=10_000):
    shape, window, options = random_geometry(rng, [*BORDERS, "ignore", "ignore", "ignore"], work)
    if rng.random() < 0.35:
        window = rng.random(window) < pick(rng, [0.4, 0.95])
        window.flat[rng.integers(window.size)] = True
    x = random_array(rng, shape, pick(rng, types))
    if x.dtype.kind in "fc" and rng.random() < 0.5:
        x[rng.random(shape) < pick(rng, [0.02, 0.7])] = pick(rng, [np.nan, np.nan, np.inf, -np.inf])
    x = laid_out(x, pick(rng, LAYOUTS))
    if rng.random() < 0.2:
        x = np.ma.array(x, mask=rng.random(shape) < pick(rng, [0.02, 0.7]))
    options.update(ceil=bool(rng.random() < 0.4), nan=pick(rng, ["propagate", "omit"]))
    options["fill"] = pick(rng, [1, None if x.dtype.kind in "fc" else 0])
    return x, window, options


def both(name, x, window, options):
    """The result and the reference's; or None, having checked that both refuse."""
    try:
        expected = np.array(getattr(reference, name)(x, window, **options), object)
    except ValueError:
        with pytest.raises(ValueError, match="holds no cell"):
            getattr(cf, name)(x, window, **options)
        return None
    result = getattr(cf, name)(x, window, **options)
    assert result.shape == cf.output_shape(
        x.shape, window, **{key: options[key] for key in ("padding", "stride", "dilation", "ceil", "axes")}
    )
    if np.ma.isMaskedArray(x) and not np.isinf(x.data).any():
        np.testing.assert_array_equal(result.mask, expected != expected)
    return np.ma.getdata(result), expected


@pytest.mark.parametrize("name", ["max_pool", "min_pool"])
@given(rng=generators)
def test_extremes_are_exact(name, rng):
    x, window, options = random_pool(rng, [*REAL_TYPES, "f4", "f8", "u1"])
    if results := both(name, x, window, options):
        result, expected = results
        assert result.dtype == x.dtype.newbyteorder("=")
        known = (expected == expected) | (result.dtype.kind == "f")
        np.testing.assert_array_equal(result[known], expected[known].astype(result.dtype))


@given(generators)
def test_means_are_locally_accurate(rng):
    x, window, options = random_pool(rng, [*REAL_TYPES, "c8", "c16", *["f4", "f8"] * 3])
    if results := both("avg_pool", x, window, options):
        result, expected = results
        sizes = np.nan_to_num(np.abs(np.ma.getdata(x).astype(complex)), posinf=0)
        largest = reference.max_pool(sizes, window, **{**options, "nan": "propagate"})
        assert_close(result, expected.astype(complex), tolerance(result.dtype, 1) * np.array(largest))


@given(generators)
def test_integer_means_round_to_even(rng):
    """Blocks, short windows and 8-bit sums each have a path of their own."""
    side, ndim = pick(rng, [2, 2, 3, 4, 5, 17]), pick(rng, [1, 2, 2, 3])
    shape = [*rng.integers(1, 3, ndim - 1) * side + pick(rng, [0, 1]), int(rng.integers(side, 160))]
    x = random_array(
        rng, shape if side < 17 else shape[-2:], pick(rng, ["u1", "i1", "u1", "i2", "u2"][: 4 if side == 17 else 5])
    )
    options = {"axes": tuple(range(x.ndim)), "stride": pick(rng, [side, side, 1, 2]), "ceil": pick(rng, [False, True])}
    options.update(pick(rng, [{}, {}, {"padding": 1}, {"padding": 1, "border": "edge"}]))
    expected = np.array(reference.avg_pool(x, side, **options))
    np.testing.assert_array_equal(cf.avg_pool(x, side, dtype=x.dtype, **options), np.rint(expected))
    np.testing.assert_array_equal(cf.avg_pool(x, side, **options), expected.astype("f4"))
    np.testing.assert_array_equal(cf.max_pool(x, side, **options), reference.max_pool(x, side, **options))


def assert_rounds_to(result, expected, slack=0):
    """For a result in the input's type. `slack` is in units of the last place of 1, for floats."""
    if result.dtype.kind == "f":
        expected = expected.astype(float)
        assert_close(result, expected, np.finfo(result.dtype).eps * (np.abs(expected) / 1.99 + slack))
        np.testing.assert_array_equal(np.isnan(result), np.isnan(expected))
    else:
        known = expected == expected
        assert result[known].tolist() == [round(value) for value in expected[known]]


@given(generators)
def test_medians_are_exact(rng):
    x, window, options = random_pool(rng, [*REAL_TYPES, "f4", "f8", "u1"])
    if results := both("median_pool", x, window, options):
        assert results[0].dtype == x.dtype.newbyteorder("=")
        assert_rounds_to(*results)


@given(generators)
def test_quantiles_interpolate(rng):
    x, window, options = random_pool(rng, ["?", "i1", "u1", "i2", "u2", "i4", "f4", "f8"])
    q = pick(rng, [0, 0.125, 0.75, 1, *[rng.random()] * (x.dtype.kind == "f")])
    if results := both("quantile_filter", x, window, {**options, "q": q}):
        assert_rounds_to(*results, slack=8)


@given(generators)
def test_sums_are_locally_accurate(rng):
    x, window, options = random_pool(rng, [*REAL_TYPES, "c8", "c16", "u1", "u1", "f4", "f8"])
    if results := both("sum_pool", x, window, options):
        result, expected = results
        assert result.dtype == cf.avg_pool(x, window, **options).dtype
        sizes = np.nan_to_num(np.abs(np.ma.getdata(x).astype(complex)), posinf=0)
        largest = reference.sum_pool(sizes, window, **{**options, "nan": "propagate"})
        assert_close(result, expected.astype(complex), tolerance(result.dtype, 1) * np.array(largest))


@given(generators)
def test_spread_is_accurate_far_from_zero(rng):
    x, window, options = random_pool(rng, [*REAL_TYPES, *["f4", "f8"] * 3], work=2000)
    if x.dtype.kind == "f" and x.itemsize > 2:
        x = x / 10 + pick(rng, [0, 1000 if x.itemsize == 4 else 1e9])
    ddof = pick(rng, [0, 0, 1, 2.5])
    if results := both("std_filter", x, window, {**options, "ddof": ddof}):
        result, expected = results[0], results[1].astype(float)
        sizes = np.nan_to_num(np.abs(np.ma.getdata(x).astype(float)), posinf=0)
        largest = np.array(reference.max_pool(sizes, window, **{**options, "nan": "propagate"}))
        assert_close(result, expected, tolerance(result.dtype, 1) * expected + 4 * np.finfo(float).eps * largest)
        variance = np.ma.getdata(cf.var_filter(x, window, ddof=ddof, **options))
        np.testing.assert_allclose(np.sqrt(variance), result, 2 * np.finfo(result.dtype).eps)


@given(generators)
def test_morphology_is_exact(rng):
    x, window, options = random_pool(rng, [*REAL_TYPES, "f4", "u1", "?"], work=2000)
    options["padding"] = [padding if isinstance(padding, str) else "same" for padding in options["padding"]]
    options["dilation"] = [min(dilation, 3) for dilation in options["dilation"]]
    name = pick(rng, ["opening", "closing", "top_hat", "black_hat"])
    spans = (np.array(window.shape if isinstance(window, np.ndarray) else window) - 1) * options["dilation"] + 1
    if (spans > np.take(x.shape, options["axes"])).any():
        options["padding"] = "same"
    try:
        expected = np.array(getattr(reference, name)(x, window, **options), object)
    except ValueError:
        with pytest.raises(ValueError, match="holds no cell"):
            getattr(cf, name)(x, window, **options)
        return
    result, known = getattr(cf, name)(x, window, **options), expected == expected
    assert result.dtype == x.dtype.newbyteorder("=")
    if np.ma.isMaskedArray(x):
        np.testing.assert_array_equal(result.mask, ~known)
    if x.dtype.kind == "f":
        assert_rounds_to(np.ma.getdata(result), expected)
    else:
        low, high = (0, 1) if x.dtype.kind == "b" else (np.iinfo(result.dtype).min, np.iinfo(result.dtype).max)
        assert np.ma.getdata(result)[known].tolist() == [min(max(value, low), high) for value in expected[known]]
