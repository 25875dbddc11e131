"""The FFT path gives the answers of direct sums."""

import math

import numpy as np
import pytest
from hypothesis import given

import convfast as cf
from convfast._engine.ops.fft.stage import set_eager

from .support import (
    LAYOUTS,
    assert_close,
    assert_matches_reference,
    generators,
    laid_out,
    pick,
    random_array,
    random_geometry,
    tolerance,
)


@pytest.fixture
def always_fft(fresh_plans):
    """Makes "auto" take the guarded FFT whatever it costs, and leave to direct sums only what no transform can give."""
    set_eager(True)
    yield
    set_eager(False)


def uses_fft(x, kernel, **options):
    return cf.explain(x, kernel, **options).startswith("fft")


def direct(x, kernel, **options):
    """In float64, where even the largest tolerance is far beyond a direct sum's round-off."""
    return cf.correlate(x.astype(np.result_type(x, float)), kernel, method="direct", **options)


def assert_matches_direct(result, x, kernel, **options):
    """Guarantees 1 and 2, for arrays too large for the reference."""
    expected, products = direct(x, kernel, **options), direct(np.abs(x), np.abs(kernel), **options)
    assert_close(result, expected, tolerance(result.dtype, kernel.size) * products + np.finfo(result.dtype).tiny)
    np.testing.assert_array_equal(result[np.isinf(expected)], expected[np.isinf(expected)])


@pytest.mark.usefixtures("target", "tiles", "always_fft")
@given(generators)
def test_guarded_fft_on_every_geometry(rng):
    shape, sides, options = random_geometry(rng)
    x = random_array(rng, shape, pick(rng, ["f4", "f8", "f4", "f8", "c8", "c16", "u1", "i4"]))
    if x.dtype.kind in "fc":
        x = pick(rng, [x, x, np.abs(x).astype(x.dtype)])
        x *= pick(rng, [1, 1, 10.0 ** rng.integers(-12, 12, shape), rng.random(shape) < 0.1]) * np.ones(1, x.dtype)
        x.flat[rng.integers(x.size, size=2)] = pick(rng, [1, 1, np.nan, np.inf, 1e25])
    x = laid_out(x, pick(rng, LAYOUTS))
    kernel = random_array(rng, sides, pick(rng, ["f8", "f8", "c16"]))
    kernel = pick(rng, [kernel, np.abs(kernel), np.abs(kernel) * (np.abs(kernel) >= np.median(np.abs(kernel)))])
    options["fill"] = pick(rng, [None, None, 0, -2.5])
    options["nan"] = pick(rng, ["propagate", "propagate", "omit"])
    if rng.random() < 0.2:
        x = np.ma.array(x, mask=rng.random(shape) < pick(rng, [0.02, 0.1, 0.9]))
    result = cf.correlate(x, kernel, **options)
    assert_matches_reference(np.ma.getdata(result), x, kernel, **options)
    if np.ma.isMaskedArray(x):
        np.testing.assert_array_equal(result.mask, np.isnan(result.data))
    if all(side > 1 and shape[axis] > 1 for side, axis in zip(sides, options["axes"])) and max(options["dilation"]) < 2:
        assert uses_fft(np.ma.getdata(x), kernel, **options)


@pytest.mark.usefixtures("target")
@pytest.mark.parametrize("dtype", ["f4", "f8", "c8"])
def test_every_radix(dtype, rng):
    """A lone tile is as long as the data needs, so these lengths meet each kind of pass along each axis."""
    lengths = [odd << twos for odd in (1, 3, 5, 9, 15, 25, 27, 45) for twos in range(4, 9) if odd << twos < 1500]
    shapes = [(length * 32,) for length in lengths] + [(length, 16) for length in lengths]
    for shape in shapes + [shape[::-1] for shape in shapes if len(shape) == 2]:
        x, kernel = random_array(rng, shape, dtype), rng.normal(size=[size - 3 for size in shape])
        result = cf.correlate(x, kernel, padding="valid", method="fft")
        bound = tolerance(dtype, 1) * np.linalg.norm(x) * np.linalg.norm(kernel)
        assert_close(result, direct(x, kernel, padding="valid"), bound)


def stars(rng, shape):
    return np.where(rng.random(shape) < 2e-4, 10 ** rng.uniform(0, 6, shape), 0)


def with_values(value, where):
    def make(rng, shape):
        x = rng.random(shape) + 0.5
        x[where(rng, shape)] = value
        return x

    return make


def stretches(rng, shape):
    loudness = np.repeat([1, 0, 1e-3, 0.5, 1e-9, 0, 1e-5, 1], -(-shape[-1] // 8))[: shape[-1]]
    return rng.normal(size=shape) * loudness


def positions(shape):
    return np.indices(shape).sum(0)


AWKWARD = {
    "noise": lambda rng, shape: rng.normal(size=shape),
    "spike": with_values(1e20, lambda rng, shape: tuple(size // 3 for size in shape)),
    "no-data region": with_values(-3e38, lambda rng, shape: positions(shape) < sum(shape) // 3),
    "scattered NaN": with_values(np.nan, lambda rng, shape: rng.random(shape) < 1e-4),
    "infinities": with_values(-np.inf, lambda rng, shape: rng.random(shape) < 1e-4),
    "stars on a zero sky": stars,
    "stars on a faint sky": lambda rng, shape: stars(rng, shape) + 1e-3,
    "silent and quiet stretches": stretches,
    "steady decay": lambda rng, shape: 10.0 ** (-30 * positions(shape) / sum(shape)),
    "flat steps": lambda rng, shape: 0.3 ** (8 * positions(shape) // sum(shape)),
    "tone over a floor": lambda rng, shape: np.where(positions(shape) % 3000 < 2000, np.cos(positions(shape)), 0.0036),
}


def radii(sides):
    return np.sqrt(sum(np.square(each / (side - 1) * 2 - 1) for each, side in zip(np.indices(sides), sides)))


KERNELS = {
    "flat": lambda rng, sides: rng.random(sides) + 0.01,
    "zero-sum": lambda rng, sides: (weights := rng.random(sides)) - weights.mean(),
    "long tails": lambda rng, sides: np.exp(-22 * radii(sides) ** 2) * rng.uniform(0.9, 1.1, sides),
    "ring": lambda rng, sides: rng.uniform(1, 2, sides) * (abs(radii(sides) - 0.7) < 0.25),
}


@pytest.mark.usefixtures("always_fft")
@pytest.mark.parametrize("name", AWKWARD)
@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize(("shape", "sides"), [((60_000,), (1001,)), ((200, 330), (33, 30)), ((24, 40, 50), (9, 9, 13))])
def test_awkward_inputs_keep_the_bound(name, dtype, shape, sides, rng):
    x = AWKWARD[name](rng, shape).astype(dtype)
    for make, border in zip(KERNELS.values(), ["reflect", "constant", "wrap", "constant"]):
        kernel = make(rng, sides)
        kernel /= 4 * np.abs(kernel).sum()
        assert uses_fft(x, kernel, border=border)
        result = cf.correlate(x, kernel, border=border, workers=3)
        assert_matches_direct(result, x, kernel, border=border)
        np.testing.assert_array_equal(result, cf.correlate(x, kernel, border=border, workers=1))


@pytest.mark.usefixtures("target")
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_the_wings_of_a_star(dtype, rng):
    sky = np.full((300, 400), 1e-3, dtype)
    sky[50::100, 50::100] = 1e5
    psf = KERNELS["long tails"](rng, (61, 61))
    assert uses_fft(sky, psf)
    assert_matches_direct(cf.correlate(sky, psf), sky, psf)


def test_probabilities_keep_their_tails():
    def binomial(trials):
        logs = [-math.lgamma(wins + 1) - math.lgamma(trials - wins + 1) for wins in range(trials + 1)]
        return np.exp(np.array(logs) + math.lgamma(trials + 1) - trials * math.log(2))

    assert uses_fft(binomial(3000), binomial(3000), padding="full")
    twice = cf.convolve(binomial(3000), binomial(3000), padding="full")
    np.testing.assert_allclose(twice, binomial(6000), rtol=1e-9, atol=1e-290)
    assert twice.min() >= 0


@pytest.mark.parametrize("dtype", ["f4", "f8", "c16"])
@pytest.mark.parametrize("shape", [(300_001,), (330, 410), (3, 70_000)])
def test_two_arrays_of_one_size(dtype, shape, rng):
    """One tile, which threads share. Its ends have few products, so they need the precise transform."""
    x, kernel = random_array(rng, shape, dtype), random_array(rng, shape, dtype)
    result = cf.convolve(x, kernel, padding="full", workers=3)
    np.testing.assert_array_equal(result, cf.convolve(x, kernel, padding="full", workers=1))
    for _ in range(60):
        output = [pick(rng, [1, -1]) * int((2 * size - 1) ** rng.random() - 1) % (2 * size - 1) for size in shape]
        overlap = tuple(slice(max(index - size + 1, 0), index + 1) for index, size in zip(output, shape))
        products = x[overlap].astype("c16") * np.flip(kernel[overlap])
        assert abs(result[tuple(output)] - products.sum()) <= tolerance(dtype, x.size) * np.abs(products).sum()


def test_a_tile_that_needs_long_direct_sums_is_done_again_by_all_threads(rng):
    x, kernel = rng.random(600_000), rng.random(20_001)
    x[100_000:250_000:5000] = np.inf
    result, reached = cf.correlate(x, kernel), cf.max_filter(x, len(kernel)) == np.inf
    np.testing.assert_array_equal(result == np.inf, reached)
    np.testing.assert_allclose(result[~reached], cf.correlate(np.minimum(x, 1), kernel)[~reached], rtol=2e-12)


@pytest.mark.usefixtures("target")
@pytest.mark.parametrize("method", ["auto", "fft"])
@pytest.mark.parametrize(
    ("shape", "sides", "axes"),
    [
        ((7, 3000), (7, 900), (1,)),
        ((3000, 2), (900, 2), (0,)),
        ((3000, 20), (900, 1), (0,)),
        ((1, 3000), (4, 900), (1,)),
        ((2, 3, 90, 100), (1, 3, 40, 45), (2, 3)),
    ],
)
def test_a_kernel_for_each_row(method, shape, sides, axes, rng):
    x, kernel = rng.normal(size=shape), rng.normal(size=sides)
    kernel *= 10.0 ** rng.integers(-9, 9, [1 if axis in axes else side for axis, side in enumerate(sides)])
    assert uses_fft(x, kernel, axes=axes, method=method)
    assert_matches_direct(cf.correlate(x, kernel, axes=axes, method=method), x, kernel, axes=axes)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_a_wide_gaussian_is_a_transform_along_each_axis(dtype, rng):
    x = (stars(rng, (1100, 1200)) + rng.random((1100, 1200)) * (positions((1100, 1200)) < 900)).astype(dtype)
    line = np.exp(-(np.linspace(-4, 4, 601) ** 2) / 2)
    kernel = cf.kernels.Separable(line, line / 7)
    assert cf.explain(x, kernel).endswith("fft, then fft")
    expected = direct(x, kernel, fill=0.5)
    assert_close(cf.correlate(x, kernel, fill=0.5), expected, tolerance(dtype, 601) * expected)


@pytest.mark.parametrize("method", ["auto", "fft"])
@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("name", KERNELS)
def test_omit(method, dtype, name, rng):
    x = (rng.random((200, 260)) * 10.0 ** rng.integers(-3, 3, (200, 1))).astype(dtype)
    x[rng.random(x.shape) < 0.1] = x[60:130, 80:170] = np.nan
    kernel = KERNELS[name](rng, (41, 41))
    assert uses_fft(x, kernel, nan="omit", method=method)
    result = cf.correlate(x, kernel, nan="omit", method=method)
    if method == "auto":
        assert_matches_direct(result, x, kernel, nan="omit")
    else:
        bound = tolerance(dtype, kernel.size) * np.abs(kernel).sum() * np.nanmax(x)
        assert_close(result, direct(x, kernel, nan="omit"), bound)


@pytest.mark.usefixtures("target")
@pytest.mark.parametrize("method", ["auto", "fft"])
@pytest.mark.parametrize(
    ("dtype", "top"), [("u1", 2), ("u1", 256), ("f4", 400), ("i4", 2**30), ("i8", 2**37), ("f8", 2**37)]
)
def test_whole_numbers_stay_exact(method, dtype, top, rng):
    x, kernel = rng.integers(0, top, 30_000).astype(dtype), rng.integers(-20, 21, 3001)
    assert uses_fft(x, kernel, method=method)
    np.testing.assert_array_equal(cf.correlate(x, kernel, method=method), np.correlate(x.astype("i8"), kernel, "same"))


@pytest.mark.parametrize(("dtype", "huge"), [("f4", 1e15), ("f8", 1e30)])
def test_whole_numbers_stay_exact_beside_huge_ones(dtype, huge, rng):
    x, kernel = rng.integers(0, 100, 60_000), rng.integers(-20, 21, 3001)
    result = cf.correlate(np.r_[huge, x].astype(dtype), kernel, padding="valid")
    np.testing.assert_array_equal(result[1:], np.correlate(x, kernel))


@pytest.mark.parametrize("method", ["auto", "fft"])
@pytest.mark.parametrize(("dtype", "power"), [("f4", 25), ("f4", 36), ("f8", 200), ("f8", 304)])
def test_numbers_near_the_ends_of_their_range(method, dtype, power, rng):
    x, kernel = rng.normal(size=(90, 170)).astype(dtype), rng.normal(size=(35, 38)) / 1000
    for scale in (10.0**power, 10.0**-power):
        for weights in (kernel, kernel / scale):
            scaled = x * np.array(scale, dtype)
            assert_matches_direct(cf.correlate(scaled, weights, method=method), scaled, weights)


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_a_forced_fft_keeps_bad_values_in_their_windows(bad, rng):
    x, kernel = rng.normal(size=(90, 70)).astype("f4"), rng.normal(size=(5, 8))
    x[rng.random(x.shape) < 0.003] = bad
    result = cf.correlate(x, kernel, dilation=(3, 1), method="fft")
    assert_close(result, direct(x, kernel, dilation=(3, 1)), 1e-5 * np.abs(kernel).sum() * 5)


def test_a_nan_that_no_window_holds_raises_no_warning(rng):
    x = rng.random(20_000) * 100
    x[1::2] = np.nan
    options = {"padding": "valid", "stride": 2, "dilation": 2}
    result = cf.correlate(x, np.full(2000, 1 / 2000), method="fft", dtype="u1", **options)
    assert abs(result - direct(x, np.full(2000, 1 / 2000), **options)).max() < 0.501


PATTERNS = {
    "flat": lambda rng, phase: np.ones(phase.shape),
    "nearly flat": lambda rng, phase: 1 - rng.random(phase.shape) / 50,
    "signs": lambda rng, phase: np.sign(rng.normal(size=phase.shape)),
    "tone": lambda rng, phase: np.cos(phase),
    "square wave": lambda rng, phase: np.sign(np.cos(phase)),
    "comb": lambda rng, phase: np.cos(phase) >= 0.9,
    "step": lambda rng, phase: positions(phase.shape) <= rng.integers(sum(phase.shape)),
    "spike": lambda rng, phase: np.arange(phase.size).reshape(phase.shape) == rng.integers(phase.size),
}


@pytest.mark.usefixtures("target")
@pytest.mark.parametrize("shape", [(512,), (4096,), (23_040,), (65_536,), (96, 80), (160, 240), (30, 48, 80)])
def test_the_guard_allows_for_the_round_off(shape, rng):
    """A search for inputs that break the bound of `round_off`. Equal terms round alike, so regular ones are hardest."""

    def pattern(sides, frequencies):
        phase = sum(index * each for index, each in zip(np.ogrid[tuple(map(slice, sides))], frequencies))
        return pick(rng, list(PATTERNS.values()))(rng, phase) * rng.uniform(1, 2)

    for _ in range(50):
        frequencies = [pick(rng, [0, np.pi, 3 * rng.random(), 2 * np.pi * rng.integers(30) / size]) for size in shape]
        x = pattern(shape, frequencies).astype("f4")
        kernel = pattern([int(size * rng.uniform(0.3, 0.9)) for size in shape], frequencies)
        single, double = (cf.correlate(x, kernel, padding="valid", method="fft", dtype=each) for each in ("f4", "f8"))
        typical = (np.abs(x).max() + np.sqrt(np.mean(np.square(x)))) / 2
        size = min(typical * np.abs(kernel).sum(), np.linalg.norm(x) * np.linalg.norm(kernel.ravel()))
        assert np.abs(single - double).max() <= 0.8 * x.size.bit_length() * 2.0**-23 * size


def test_explain_names_the_algorithm(rng):
    image, offsets = np.zeros((800, 800), "f4"), np.arange(-30, 31)
    bell = np.exp(-(offsets**2) / 200)
    kernels = {
        "direct": rng.random((5, 5)),
        "separable": np.outer(bell[20:-20], bell[20:-20]),
        "box": np.full((61, 61), 0.1),
        "fft": np.outer(bell, bell) - np.outer(bell**2, bell**2),
    }
    assert {cf.explain(image, kernel).partition(":")[0]: name for name, kernel in kernels.items()} == {
        name: name for name in kernels
    }
    assert cf.explain(image, kernels["fft"], stride=12).startswith("direct")
    assert cf.explain(np.zeros(10**6), rng.random(10**6), padding=20).startswith("direct")
