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


def random_pool(rng, types):
    shape, window, options = random_geometry(rng, [*BORDERS, "ignore", "ignore", "ignore"], work=10_000)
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
