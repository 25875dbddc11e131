"""What the variance promises beyond the random cases."""

import numpy as np
import pytest

import convfast as cf

from .support import tolerance, windows

WINDOWS = [3, 8, 31, cf.kernels.disk(9)]


@pytest.mark.usefixtures("target")
@pytest.mark.parametrize("window", WINDOWS)
@pytest.mark.parametrize("level", [np.float32(0.1), np.float64(1e9 + 0.1), np.uint16(65535)])
def test_flat_windows_give_exactly_zero_beside_a_hot_pixel(level, window):
    x = np.full((70, 90), level)
    x[40, 50] = level // 3 if x.dtype.kind == "u" else level * 1e9
    reached = cf.max_filter(x != level, window)
    np.testing.assert_array_equal(cf.var_filter(x, window) > 0, reached)
    assert not cf.std_filter(x, window)[~reached].any()


@pytest.mark.usefixtures("target")
@pytest.mark.parametrize("window", WINDOWS)
@pytest.mark.parametrize(("dtype", "level", "noise"), [("f4", 1000, 0.1), ("f8", 1e9, 0.1), ("f4", 0, 1e-30)])
def test_small_spread_is_found(rng, dtype, level, noise, window):
    x = rng.normal(level, noise, (50, 60)).astype(dtype)
    cells = np.ones((window, window), bool) if np.isscalar(window) else window
    expected = windows(x.astype(float) - level, cells.shape, border="edge")[..., cells].std(-1)
    result = cf.std_filter(x, window, border="edge")
    np.testing.assert_allclose(result, expected, tolerance(dtype, cells.sum()), 2 * np.spacing(float(level)))


def test_too_few_cells_give_nan():
    np.testing.assert_array_equal(cf.var_filter([1, 3, 7], 2, ddof=1), [np.nan, 2, 8])


def test_bad_arguments_are_named():
    with pytest.raises(ValueError, match="ddof=-1 must be 0 or more"):
        cf.std_filter([1, 2], 2, ddof=-1)
    with pytest.raises(TypeError, match="variance of complex data"):
        cf.var_filter([1j, 2], 2)
