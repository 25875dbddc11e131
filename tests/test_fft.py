"""The FFT path gives the answers of direct sums."""

import numpy as np
import pytest
from hypothesis import given

import convfast as cf
from convfast._engine import algorithms, blocking, guard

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
def always_fft(monkeypatch, fresh_plans):
    """Makes "auto" take the guarded FFT whatever it costs, on small tiles, and hold it to the tolerance of few taps."""
    monkeypatch.setattr(algorithms, "_FEWEST_FFT_TAPS", 0)
    monkeypatch.setattr(algorithms, "_FFT_FLOOR_NANOSECONDS", 0)
    monkeypatch.setattr(blocking, "_TILE_BYTES", 4096)
    monkeypatch.setattr(blocking, "_TILE_OVERHEAD_NANOSECONDS", 0)
    best = blocking.best_blocking
    monkeypatch.setattr(blocking, "best_blocking", lambda *given: best(*given)._replace(nanoseconds=0))


@pytest.mark.usefixtures("target", "always_fft")
@given(generators)
def test_guarded_fft_on_every_geometry(rng):
    shape, sides, options = random_geometry(rng)
    x = random_array(rng, shape, pick(rng, ["f4", "f8", "f4", "f8", "c8", "c16", "u1", "i4"]))
    if x.dtype.kind in "fc":
        x *= pick(rng, [1, 1, 10.0 ** rng.integers(-12, 12, shape), rng.random(shape) < 0.1]) * np.ones(1, x.dtype)
        x.flat[rng.integers(x.size, size=2)] = pick(rng, [1, 1, np.nan, np.inf, 1e25])
    x = laid_out(x, pick(rng, LAYOUTS))
    kernel = random_array(rng, sides, pick(rng, ["f8", "f8", "c16"]))
    if rng.random() < 0.3:
        kernel, options["nan"] = np.abs(kernel), "omit"
        x = np.ma.array(x, mask=rng.random(shape) < pick(rng, [0.1, 0.9])) if rng.random() < 0.5 else x
    assert cf.explain(x, kernel, **options).startswith("fft")
    assert_matches_reference(np.ma.getdata(cf.correlate(x, kernel, **options)), x, kernel, **options)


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
    "spike": with_values(1e20, lambda rng, shape: tuple(size // 3 for size in shape)),
    "no-data region": with_values(-3e38, lambda rng, shape: positions(shape) < sum(shape) // 3),
    "scattered NaN": with_values(np.nan, lambda rng, shape: rng.random(shape) < 1e-4),
    "infinities": with_values(-np.inf, lambda rng, shape: rng.random(shape) < 1e-4),
    "stars on a zero sky": stars,
    "silent and quiet stretches": stretches,
    "steady decay": lambda rng, shape: 10.0 ** (-30 * positions(shape) / sum(shape)),
    "step to just above the threshold": lambda rng, shape: np.where(positions(shape) < sum(shape) * 0.9, 1, 0.0192),
    "tone over a floor": lambda rng, shape: np.where(positions(shape) % 3000 < 2000, np.cos(positions(shape)), 0.0036),
}


@pytest.mark.parametrize("name", AWKWARD)
@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize(
    ("shape", "sides"), [((120_000,), (2001,)), ((300, 420), (45, 40)), ((40, 50, 70), (13, 13, 13))]
)
def test_awkward_inputs_keep_the_local_bound(name, dtype, shape, sides, rng):
    x, kernel = AWKWARD[name](rng, shape).astype(dtype), rng.random(sides) + 0.01
    kernel /= 4 * kernel.sum()
    assert cf.explain(x, kernel, border="reflect").startswith("fft")
    result = cf.correlate(x, kernel, border="reflect")
    expected = cf.correlate(x, kernel, border="reflect", method="direct", dtype="f8")
    largest = cf.max_filter(np.abs(x), sides, border="reflect").astype(float)
    assert_close(result, expected, tolerance(dtype, kernel.size) * np.abs(kernel).sum() * largest)
    np.testing.assert_array_equal(result[np.isinf(expected)], expected[np.isinf(expected)])
    np.testing.assert_array_equal(result, cf.correlate(x, kernel, border="reflect", workers=1))


@pytest.mark.parametrize("method", ["auto", "direct", "fft"])
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_omit_by_every_method(method, dtype, rng):
    x, kernel = (rng.random((200, 260)) * 10.0 ** rng.integers(-3, 3, (200, 1))).astype(dtype), rng.random((41, 41))
    x[rng.random(x.shape) < 0.1] = x[60:130, 80:170] = np.nan
    present = ~np.isnan(x)
    sums, weights = (cf.correlate(each, kernel, method="direct", dtype="f8") for each in (np.nan_to_num(x), present))
    with np.errstate(invalid="ignore"):
        expected = kernel.sum() * sums / weights
    largest = np.nanmax(x) if method == "fft" else cf.max_filter(np.nan_to_num(x), kernel.shape)
    bound = tolerance(dtype, kernel.size) * kernel.sum() * largest
    assert_close(cf.correlate(x, kernel, nan="omit", method=method), expected, bound)


@pytest.mark.parametrize("method", ["auto", "fft"])
@pytest.mark.parametrize(("dtype", "top"), [("u1", 2), ("u1", 256), ("i4", 2**30), ("i8", 2**37)])
def test_integers_stay_exact(method, dtype, top, rng):
    x, kernel = rng.integers(0, top, 30_000).astype(dtype), rng.integers(-20, 21, 3001)
    assert cf.explain(x, kernel, method=method).startswith("fft")
    np.testing.assert_array_equal(cf.correlate(x, kernel, method=method), np.correlate(x.astype("i8"), kernel, "same"))


@pytest.mark.parametrize("scale", [1e-25, 1, 1e25])
def test_forced_fft_holds_against_the_largest_value(scale, rng):
    x, kernel = (rng.normal(size=(90, 70)) * scale).astype("f4"), rng.normal(size=(5, 8)) / scale
    expected = cf.correlate(x, kernel, method="direct", dtype="f8")
    assert_close(cf.correlate(x, kernel, method="fft"), expected, 1e-5 * np.abs(kernel).sum() * np.abs(x).max())


@pytest.mark.parametrize(
    ("shape", "sides"), [((100_000,), (3001,)), ((300, 1500), (129, 65)), ((30, 50, 200), (15, 15, 15))]
)
def test_the_guard_allows_for_the_fft_round_off(shape, sides, rng):
    """The threshold rests on this bound. Equal terms round alike, so flat data and kernels are the hardest."""
    along, taps = np.indices(shape)[-1], np.indices(sides).sum(0)
    steps = along % 700 < 600
    for x in (along >= 0, steps, np.sign(rng.normal(size=shape)) * steps, np.cos(0.7 * along), along % 150 == 0):
        for kernel in (0.1 + 1e-9 * rng.random(sides), taps == 0, np.cos(0.7 * taps), (-1.0) ** taps):
            single, double = (cf.correlate(x.astype("f4"), kernel, method="fft", dtype=each) for each in ("f4", "f8"))
            assert np.abs(single - double).max() < guard.ROUND_OFF_UNITS * 2.0**-24 * np.abs(kernel).sum()


def test_explain_names_the_algorithm(rng):
    image, offsets = np.zeros((800, 800), "f4"), np.arange(-30, 31)
    bell = np.exp(-(offsets**2) / 200)
    kernels = {
        "direct": rng.random((5, 5)),
        "separable": np.outer(bell, bell),
        "low-rank": np.outer(bell, bell) - np.outer(bell**2, bell**2),
        "box": np.full((61, 61), 0.1),
        "fft": rng.random((61, 61)),
    }
    assert {cf.explain(image, kernel).partition(":")[0]: name for name, kernel in kernels.items()} == {
        name: name for name in kernels
    }
    assert cf.explain(image, kernels["fft"], stride=8).startswith("direct")
    assert cf.explain(np.zeros(10**6), rng.random(10**6), padding=40).startswith("direct")
