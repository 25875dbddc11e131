"""Known values, types and destinations of the filters."""

import numpy as np
import pytest

import convfast as cf
from convfast import reference
from convfast.kernels import Separable

from .support import BORDERS, assert_matches_reference


@pytest.mark.parametrize("module", [cf, reference])
def test_worked_examples(module):
    np.testing.assert_array_equal(
        module.convolve([[1, 4, 1], [2, 5, 3]], [[1, 1], [1, -1]], padding="full"),
        [[1, 5, 5, 1], [3, 10, 5, 2], [2, 3, -2, -3]],
    )
    for padding, expected in {"same": [10, 21, 32], "same_after": [21, 32, 3], (2, 0): [0, 10, 21, 32]}.items():
        np.testing.assert_array_equal(module.correlate([1, 2, 3], [1, 10], padding=padding), expected)
    np.testing.assert_array_equal(module.correlate([1j, 2], [1j], padding="causal"), [-1, 2j])
    np.testing.assert_array_equal(module.correlate([2, np.nan, 6], [1, 1, 1], nan="omit"), [6, 12, 18])


@pytest.mark.parametrize("module", [cf, reference])
@pytest.mark.parametrize("border", BORDERS)
def test_borders_are_those_of_numpy_pad(module, border):
    for x in ([1, 2, 3, 4], [5]):
        np.testing.assert_array_equal(module.correlate(x, [1], padding=11, border=border), np.pad(x, 11, border))


@pytest.mark.parametrize(
    ("given", "result"),
    [("?", "f4"), ("i1", "f4"), ("u2", "f4"), ("f2", "f4"), (">f4", "f4"), ("i4", "f8"), ("u8", "f8"), (">c8", "c8")],
)
def test_result_types(given, result):
    x = np.ones(5, given)
    assert cf.correlate(x, np.ones(2)).dtype == cf.avg_pool(x, 2).dtype == np.dtype(result)
    assert cf.correlate(x, [1j]).dtype == np.result_type(result, "c8")


def test_a_float64_result_is_computed_in_float64():
    assert cf.correlate(np.float32([1, 1]), [1, 1e-12], padding="valid", dtype="f8") == 1 + 1e-12


@pytest.mark.usefixtures("target")
@pytest.mark.parametrize("source", ["f4", "f8"])
@pytest.mark.parametrize("dtype", ["i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8"])
def test_integer_results_round_to_even_and_saturate(source, dtype):
    x, (low, high) = (
        [0.5, 1.5, 2.5, -1.5, 2.51, 1e30, -1e30, np.inf, -np.inf],
        (np.iinfo(dtype).min, np.iinfo(dtype).max),
    )
    expected = [0, 2, 2, max(-2, low), 3, high, low, high, low]
    assert cf.correlate(np.array(x * 9, source), [1], dtype=dtype).tolist() == expected * 9
    for _ in range(2):  # the second call has a remembered plan
        with pytest.warns(RuntimeWarning, match="NaN") as caught:
            assert cf.correlate(np.array([7] * 40 + [np.nan], source), [1], dtype=dtype).tolist() == [7] * 40 + [0]
        assert caught[0].filename == __file__


@pytest.mark.usefixtures("target")
def test_float16_both_ways():
    halves = np.arange(2**16, dtype="u2").view("f2")
    with np.errstate(all="ignore"):
        np.testing.assert_array_equal(cf.correlate(halves, [1]), halves.astype("f4"))
        between = halves.astype("f4") * np.float32([[1], [1 + 2**-11], [1 + 2**-12], [0.75], [3]])
        np.testing.assert_array_equal(cf.correlate(between, [[1]], dtype="f2"), between.astype("f2"))


@pytest.mark.usefixtures("target")
@pytest.mark.parametrize(("weight", "size"), [(1e-20, 1), (1e-50, 1e30), (1e45, 1e-30), (1, 8e37 / 25)])
def test_tiny_and_huge_weights(weight, size, rng):
    x = (rng.random((9, 40)) * size).astype("f4")
    for kernel in (rng.random((5, 5)) * weight, Separable(rng.random(5) * 1e30 * weight, rng.random(5) * 1e-30)):
        assert_matches_reference(cf.correlate(x, kernel), x, kernel)


def test_a_zero_tap_is_in_the_window_and_a_gap_is_not():
    x = [0, 0, np.nan, 0, 0]
    np.testing.assert_array_equal(np.isnan(cf.correlate(x, [1, 0, 1])), [0, 1, 1, 1, 0])
    np.testing.assert_array_equal(np.isnan(cf.correlate(x, [1, 1], dilation=2)), [0, 1, 0, 1, 0])


def test_out_may_overlap_x(rng):
    x, kernel = rng.random((200, 300)), rng.random((5, 5))
    expected = cf.correlate(x[1:], kernel)
    np.testing.assert_array_equal(cf.correlate(x[1:], kernel, out=x[:-1]), expected)
    for view in (x, x[::-1, ::-1]):
        expected = cf.correlate(view, kernel, out=np.empty_like(x))  # which also makes the plan
        np.testing.assert_array_equal(cf.correlate(view, kernel, out=x), expected)


def test_out_may_be_another_mapping_of_the_same_file(tmp_path, rng):
    x, kernel, path = rng.random((300, 400)), rng.random((5, 5)), tmp_path / "image.npy"
    np.save(path, x)
    out = np.load(path, "r+")
    assert cf.correlate(np.load(path, "r"), kernel, out=out) is out
    np.testing.assert_array_equal(out, cf.correlate(x, kernel))


def test_a_changed_kernel_is_seen():
    kernel, apart = np.ones(3), Separable([1.0])
    assert cf.correlate([1, 1, 1], kernel)[1] + cf.correlate([1], apart)[0] == 4
    kernel[0] = apart.vectors[0][0] = 5
    assert cf.correlate([1, 1, 1], kernel)[1] + cf.correlate([1], apart)[0] == 12


def test_an_empty_batch_and_the_memory_order():
    assert cf.correlate(np.ones((0, 5, 5)), np.ones((3, 3)), axes=(1, 2), padding="valid").shape == (0, 3, 3)
    assert cf.max_pool(np.ones((4, 0)), 2, axes=0).shape == (2, 0)
    assert cf.correlate(np.ones((5, 6), order="F"), np.ones((3, 3))).flags.f_contiguous
    assert cf.correlate(np.broadcast_to(np.arange(6.0), (5, 6)), np.ones((3, 3))).flags.c_contiguous


def test_masked_integers_into_integers():
    result = cf.correlate(np.ma.array([1, 2, 3, 4, 5], mask=[0, 0, 0, 0, 1]), [1, 1], padding="valid", dtype="i2")
    assert result.tolist() == [3, 5, 7, None]


def test_a_bank_takes_a_mapping_an_array_or_a_generator():
    expected = [[3, 6], [1, 2]]
    for kernels in ({"sum": [1, 1], "rise": [-1, 1]}, np.array([[1, 1], [-1, 1]]), ([sign, 1] for sign in (1, -1))):
        np.testing.assert_array_equal(cf.filter_bank([1, 2, 4], kernels, padding="valid"), expected)


@pytest.mark.parametrize(("sigma", "order"), [(0.5, 0), (3, 0), ((0, 2), 0), (2, (1, 0)), ((2, 2.5), (2, 3)), (40, 0)])
def test_gaussian_agrees_with_scipy(sigma, order, rng):
    x, truncate = rng.random((37, 45)), 10 if order else 4  # SciPy's derivatives are right only with their whole tails
    expected = pytest.importorskip("scipy.ndimage").gaussian_filter(x, sigma, order, truncate=truncate)
    np.testing.assert_allclose(cf.gaussian_filter(x, sigma, order=order, truncate=truncate), expected, atol=1e-13)


def test_a_very_wide_gaussian_goes_by_fft_an_axis_at_a_time(rng):
    x, kernel = rng.random((1500, 1400), "f4"), Separable(*[np.hanning(1301) / 650] * 2)
    assert cf.explain(x, kernel).endswith("in turn: fft, then fft")
    np.testing.assert_allclose(
        cf.correlate(x, kernel, fill=2), cf.correlate(x, kernel, fill=2, method="direct"), atol=1e-5
    )
