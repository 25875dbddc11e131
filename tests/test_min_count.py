"""`min_count` in every pool, against the reference and pandas."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from numpy.testing import assert_allclose, assert_array_equal

import convfast as cf
from convfast import reference

from .support import generators, pick
from .test_pooling_random import random_pool

NAMES = ["max_pool", "min_filter", "avg_pool", "sum_pool", "std_filter", "median_pool", "closing", "top_hat"]


@pytest.mark.usefixtures("target", "tiles")
@given(generators)
def test_against_the_reference(rng):
    name = pick(rng, NAMES)
    complex_types = ["c8"] if name in ("avg_pool", "sum_pool") else []
    x, window, options = random_pool(rng, ["?", "u1", "i2", "f4", "f8", "f8", *complex_types], work=2000)
    x[np.isinf(np.ma.getdata(x))] = 1
    cells = window.sum() if isinstance(window, np.ndarray) else np.prod(window)
    options["min_count"] = int(rng.integers(1, cells + 1))
    if name in ("closing", "top_hat"):
        options["padding"] = pick(rng, ["same", "causal", "full"])
    if options["min_count"] == 1:
        x = x.astype(np.result_type(x, "f4"))
    try:
        expected = np.array(getattr(reference, name)(x, window, **options), complex)
    except ValueError:
        with pytest.raises(ValueError, match="holds no cell"):
            getattr(cf, name)(x, window, **options)
        return
    result = getattr(cf, name)(x, window, **options)
    assert_allclose(np.ma.getdata(result), expected, 1e-5, 1e-5 * cells * (1 if x.dtype.kind in "fc" else 2**15))
    if np.ma.isMaskedArray(x):
        assert_array_equal(result.mask, np.isnan(expected))


@pytest.mark.usefixtures("target")
@pytest.mark.parametrize("window", [20, 777, 30_001])
@pytest.mark.parametrize("name", ["mean", "sum", "max", "min", "median", "var"])
def test_it_is_pandas_min_periods(name, window, rng):
    x, function = rng.random(150_000), getattr(cf, f"{name}_filter")
    x[rng.random(x.size) < 0.01] = x[60_000 : 60_000 + 2 * window] = np.nan
    rolling, extra = pd.Series(x).rolling(window, window // 2), {"ddof": 1} if name == "var" else {}
    result = function(x, window, padding="causal", nan="omit", min_count=window // 2, **extra)
    assert_allclose(result, getattr(rolling, name)(), 1e-9)


def test_integers_give_floats():
    x = np.array([1, 5, 2], "u1")
    assert cf.max_filter(x, 3, min_count=1).dtype == "u1"
    assert_array_equal(cf.max_filter(x, 3, min_count=3), np.array([np.nan, 5, np.nan], "f4"), strict=True)
    with pytest.warns(RuntimeWarning, match="stored as 0"):
        assert cf.median_filter(x, 3, min_count=3, dtype="u1").tolist() == [0, 2, 0]


@pytest.mark.parametrize(
    ("value", "error", "message"),
    [(0, ValueError, "at least 1"), (2.0, TypeError, "an integer"), (4, ValueError, "more than the window's 3 cells")],
)
def test_bad_values(value, error, message):
    with pytest.raises(error, match=f"min_count.*{message}"):
        cf.mean_filter(np.ones((5, 5)), [[1, 0], [1, 1]], min_count=value)
