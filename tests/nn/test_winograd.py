"""Winograd's algorithm keeps the guarantees that the direct sum does."""

import numpy as np
import pytest
from hypothesis import given, settings

from convfast import nn
from tests.nn.support import Oracle, check_backward, check_forward, rearranged, to_keras, to_last
from tests.support import assert_close, generators, pick


@settings(max_examples=max(settings.default.max_examples // 8, 1))
@given(rng=generators)
def test_random_layers(target, blocks, winograd, rng):
    depth, groups, dtype = pick(rng, [[], [], [1], [2], [3]]), pick(rng, [1, 1, 2]), pick(rng, ["f4", "f4", "f8"])
    inputs, outputs = int(rng.integers(29, 40 if depth else 80)), int(rng.integers(1, 20 if depth else 70))
    sizes = [*(int(rng.integers(3, 6)) for _ in depth), *rng.integers(3, 12, 2)]
    x = rng.normal(size=(rng.integers(1, 3), groups * inputs, *sizes)).astype(dtype)
    x *= np.exp(rng.normal(0, pick(rng, [0, 1, 6]), sizes)).astype(dtype) * (rng.random(sizes) < pick(rng, [0.2, 1]))
    x.flat[rng.integers(x.size)] = pick(rng, [0, 0, np.nan, -np.inf, 1e30])
    weight = rng.normal(size=(groups * outputs, inputs, *depth, 3, 3)).astype(dtype)
    options = {"padding": rng.integers(0, 3, (len(sizes), 2)), "groups": groups}
    if depth:
        options.update(stride=(pick(rng, [1, 2, 4]), 1, 1))
    expected, bound = Oracle(x, weight, **options).forward()
    winograd.clear()
    options["padding"] = options["padding"].tolist()
    y = getattr(nn, f"conv{len(sizes)}d")(rearranged(rng, x), rearranged(rng, weight), **options)
    assert_close(y, expected, bound)
    layer = getattr(nn, f"Conv{len(sizes)}d")(to_keras(weight), **options, channels_last=True)
    assert_close(layer(rearranged(rng, to_last(x))), to_last(expected), to_last(bound))
    assert winograd


@pytest.fixture
def layer(rng):
    return rng.normal(size=(2, 32, 14, 13)).astype("f4"), rng.normal(size=(40, 32, 3, 3)).astype("f4")


@pytest.mark.parametrize("value", [np.nan, np.inf, -3e38, 1e6, 1e3])
def test_an_outlier_disturbs_only_its_windows(target, winograd, layer, value):
    x, weight = layer
    x[0, 3, 4, 5] = x[1, 31, 13, 0] = value
    check_forward(x, weight / 1000, padding=1)
    check_backward(x, np.ones((2, 40, 14, 13), "f4"), weight.swapaxes(0, 1) / 1000, padding=1)
    assert len(winograd) == 2


def test_a_window_of_zeros_gives_exactly_the_bias(target, winograd, layer):
    x, weight = layer
    x[:, :, 2:7, 5:8] = 0
    bias = np.arange(40, dtype="f4") / 7
    y = nn.conv2d(x, weight, bias, padding=1)
    assert (y[:, :, 3:6, 6] == bias[:, None]).all()
    assert winograd


def test_large_values_do_not_overflow_in_the_transforms(target, winograd, layer):
    x, weight = layer
    y = check_forward(np.sign(x) * np.float32(8e37), weight / np.abs(weight).sum((1, 2, 3), keepdims=True))
    assert np.isfinite(y).all()
    assert winograd


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("contrast", [1, 1.98, 3.97, 7.95, 15.9, 1000])
def test_round_off_that_adds_up_over_channels(winograd, rng, dtype, contrast):
    """The worst case: equal channels, single taps, and one window in each tile just bright enough for the guard."""
    plane = contrast * rng.choice([-1, 1], (64, 64)) * rng.uniform(0.995, 1, (64, 64))
    for tile in np.ndindex(8, 8):
        top, left = 8 * np.array(tile) + np.array(tile) % 4
        plane[top : top + 3, left : left + 3] /= contrast
    taps = np.eye(9)[np.arange(36) % 9].reshape(36, 1, 3, 3) * rng.uniform(1, 2, (36, 1, 1, 1))
    x, weight = plane.astype(dtype)[None, None], taps.astype(dtype)
    expected, bound = Oracle(x, weight).forward()
    assert_close(nn.conv2d(x.repeat(64, 1), weight.repeat(64, 1)), 64 * expected, 64 * 10 * bound)
    assert winograd


# Its signs make the transforms as large as can be beside a corner's window.
HOSTILE = [[1, -1, -1, 1, -1, -1], [-1, 1, -1, 1, 1, 1], [1, -1, 1, 1, -1, -1]]
HOSTILE += [[1, -1, -1, -1, 1, 1], [1, -1, -1, 1, 1, -1], [-1, -1, 1, -1, 1, -1]]


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("channels", [32, 64, 200])
def test_a_search_finds_no_input_past_the_bound(target, winograd, rng, dtype, channels):
    """Breeds the tiles with the most error, under one large weight followed by many that its sums can swallow."""
    weight = np.zeros((18, channels, 9))
    for output, kernels in enumerate(weight):
        kernels[:, output % 9] = np.finfo(dtype).eps * (0.42 if output < 9 else 0.26)
        kernels[0, output % 9] = 1
    weight = (0.9 * weight).reshape(18, channels, 3, 3).astype(dtype)
    layer, tiles = nn.Conv2d(weight), rng.choice([-1.0, 1.0], (64, 1, 6, 6))
    tiles[:16] = HOSTILE
    tiles[:16, :, :3, :3] *= 0.5625
    for _ in range(12):
        x = tiles.astype(dtype)
        exact, bound = Oracle(x, weight.sum(1, np.longdouble, keepdims=True).astype(float)).forward()
        bound *= 10 if dtype == "f8" else 1e9  # from float64's tolerance for one channel
        errors = (np.abs(layer(x.repeat(channels, 1)) - exact) / bound).max((1, 2, 3))
        assert errors.max() <= 1
        tiles = tiles[np.argsort(-errors)[:16]].repeat(4, 0)
        changed = rng.random(tiles.shape) < np.tile([0, 0.05, 0.1, 0.5], 16)[:, None, None, None]
        tiles *= np.where(changed, rng.choice([-1, 1, 1, 1], tiles.shape) * rng.uniform(0.7, 1.3, tiles.shape), 1)
    assert winograd


def test_the_guard_trusts_ordinary_data(target, winograd, rng):
    """A corner that is not summed again shows it by its larger round-off."""
    x, weight = rng.normal(size=(1, 64, 24, 24)).astype("f4"), rng.normal(size=(16, 64, 3, 3)).astype("f4")
    exact, _ = Oracle(x, weight).forward()
    direct_error, errors = np.abs(nn.conv2d(x, weight, method="direct") - exact), np.abs(nn.conv2d(x, weight) - exact)
    corners = (0, slice(None), slice(0, None, 4), slice(0, None, 4))
    assert (errors[corners].mean(0) > 1.5 * direct_error.mean()).mean() > 0.8


def test_relu_follows_the_second_sum(winograd, layer):
    x, weight = layer
    x[0, 0, 5, 5] = np.nan
    np.testing.assert_array_equal(nn.conv2d(x, weight, activation="relu"), np.maximum(nn.conv2d(x, weight), 0))


def test_integers_and_the_direct_method_are_exact(winograd, rng):
    x, weight = rng.integers(0, 256, (1, 32, 12, 12), "u1"), rng.integers(-9, 10, (32, 32, 3, 3)).astype("f4")
    expected, _ = Oracle(x, weight).forward()
    np.testing.assert_array_equal(nn.conv2d(x, weight), expected)
    np.testing.assert_array_equal(nn.conv2d(x.astype("f4"), weight, method="direct"), expected)
    assert not winograd
