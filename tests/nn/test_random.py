"""Random layers against the reference, a NumPy oracle, finite differences and PyTorch."""

import numpy as np
import pytest
from hypothesis import given, settings

from convfast import nn
from convfast.nn import _schedule
from tests.nn.support import Oracle, both, random_conv, random_pool, rearranged, to_keras, to_last
from tests.support import assert_close, generators, pick

some = settings(max_examples=max(settings.default.max_examples // 3, 1))


def assert_near(actual, expected):
    tolerance = 2e-5 if actual.dtype == np.float32 else 1e-12
    expected = np.asarray(expected, float)
    assert_close(actual, expected, tolerance * (1 + np.abs(expected[np.isfinite(expected)]).max(initial=0)))


@given(rng=generators)
def test_convolution_matches_the_reference(rng):
    x, weight, options = random_conv(rng, 2000)
    dimensions, bias = x.ndim - 2, pick(rng, [None, rng.normal(size=len(weight))])
    if rng.random() < 0.4:
        options["padding"] = pick(rng, ["same", "same", "causal"])
    if rng.random() < 0.5:
        x, weight, options["channels_last"] = to_last(x), to_keras(weight), True
    x = x[0] if rng.random() < 0.2 else x
    activation = pick(rng, [None, "relu"])
    y, expected = (each(x, weight, bias, **options, activation=activation) for each in both("conv{}d", dimensions))
    assert y.dtype == x.dtype
    assert y.flags.c_contiguous
    assert_near(y, expected)
    grad = rng.normal(size=y.shape).astype(y.dtype)
    for ours, theirs in zip(*(each(grad, x, weight, **options) for each in both("conv{}d_backward", dimensions))):
        assert ours.dtype == x.dtype
        assert_near(ours, theirs)


@some
@given(rng=generators)
def test_every_layout_keeps_the_guarantees(target, blocks, rng):
    x, weight, options = random_conv(rng, 400_000)
    x *= np.exp(rng.normal(0, 4, x.shape[2:])).astype(x.dtype) * (rng.random(x.shape[2:]) < 0.7)
    if rng.random() < 0.3:
        x.flat[rng.integers(x.size)] = pick(rng, [np.nan, np.inf])
    oracle, last, name = Oracle(x, weight, **options), bool(rng.integers(2)), f"{x.ndim - 2}d"
    data, taps = (to_last, to_keras) if last else (np.asarray, np.asarray)
    x, weight = rearranged(rng, data(x)), rearranged(rng, taps(weight))
    expected, bound = oracle.forward()
    options["channels_last"] = last
    assert_close(getattr(nn, f"conv{name}")(x, weight, **options), data(expected), data(bound))
    assert_close(getattr(nn, f"Conv{name}")(weight, **options)(x), data(expected), data(bound))

    grad = rng.normal(size=expected.shape).astype(oracle.dtype)
    if rng.random() < 0.3:
        grad.flat[rng.integers(grad.size)] = np.nan
    results = getattr(nn, f"conv{name}_backward")(rearranged(rng, data(grad)), x, weight, **options)
    for actual, arranged, pair in zip(results, (data, taps, np.asarray), oracle.backward(grad)):
        assert_close(actual, *map(arranged, pair))


@some
@given(rng=generators)
def test_few_depthwise_channels_run_as_filters(monkeypatch, rng):
    monkeypatch.setattr(_schedule, "PLANE_PRODUCTS", 0)
    x, weight, options = random_conv(rng, 100_000)
    options["groups"], dimensions, last = pick(rng, [1, 2]), x.ndim - 2, bool(rng.integers(2))
    x = rng.normal(size=(2, options["groups"], *x.shape[2:])).astype(x.dtype)
    weight = rng.normal(size=(pick(rng, [2, 4]), 1, *weight.shape[2:])).astype(x.dtype)
    bias, (expected, _) = rng.normal(size=len(weight)), Oracle(x, weight, **options).forward()
    expected = np.maximum(expected + bias.reshape(-1, *[1] * dimensions), 0)
    if last:
        x, weight, expected = to_last(x), to_keras(weight), to_last(expected)
    conv = getattr(nn, f"conv{dimensions}d")
    assert_near(conv(x, weight, bias, **options, channels_last=last, activation="relu"), expected)
    with pytest.raises(ValueError, match="weight holds NaN"):
        conv(x, weight * np.nan, **options, channels_last=last)


@some
@given(rng=generators)
def test_pools_match_the_reference(target, blocks, rng):
    dimensions, shape, options = random_pool(rng, 4000)
    x = rng.integers(-3, 4, shape).astype(pick(rng, ["f4", "f8"]))  # with many ties
    x[rng.random(shape) < 0.05] = pick(rng, [0, np.nan, -np.inf])
    kind = pick(rng, ["max", "avg"])
    if kind == "avg":
        options["count_include_pad"] = bool(rng.integers(2))
    if rng.random() < 0.2:
        options["padding"], options["ceil_mode"] = "same", False
    if rng.random() < 0.5:
        x, options["channels_last"] = to_last(x), True
    x = rearranged(rng, x[0] if rng.random() < 0.2 else x)
    y, expected = (each(x, **options) for each in both(kind + "_pool{}d", dimensions))
    assert_near(y, expected)
    grad = rearranged(rng, rng.normal(size=y.shape).astype(y.dtype))
    grad[rng.random(y.shape) < 0.02] = np.nan
    assert_near(*(each(grad, x, **options) for each in both(kind + "_pool{}d_backward", dimensions)))


def slope(loss, array, direction, step=1e-6):
    return (loss(array + step * direction) - loss(array - step * direction)) / (2 * step)


@some
@given(rng=generators)
def test_gradients_match_finite_differences(rng):
    """Through a convolution, its ReLU and a pool, along a random direction for each argument."""
    x, weight, options = random_conv(rng, 20_000, "f8")
    arguments, name = [x, weight, rng.normal(size=len(weight))], f"{x.ndim - 2}d"
    conv, pool = getattr(nn, f"conv{name}"), f"{pick(rng, ['max', 'avg'])}_pool{name}"
    y = conv(*arguments, **options, activation="relu")
    mix = rng.normal(size=getattr(nn, pool)(y, 3, 2, 1).shape)
    grad = getattr(nn, f"{pool}_backward")(mix, y, 3, 2, 1) * (y > 0)
    for index, gradient in enumerate(getattr(nn, f"conv{name}_backward")(grad, x, weight, **options)):

        def loss(value, index=index):
            changed = [*arguments[:index], value, *arguments[index + 1 :]]
            return (getattr(nn, pool)(conv(*changed, **options, activation="relu"), 3, 2, 1) * mix).sum()

        direction = rng.normal(size=gradient.shape)
        assert slope(loss, arguments[index], direction) == pytest.approx((gradient * direction).sum(), 1e-5, 1e-5)


@pytest.fixture(scope="module")
def torch():
    torch = pytest.importorskip("torch")
    torch.set_num_threads(1)  # its threads spin, which is very slow on a busy machine
    return torch


@some
@given(rng=generators)
def test_convolution_matches_pytorch(torch, rng):
    x, weight, options = random_conv(rng, 20_000_000)
    options["padding"] = [max(pair) for pair in options["padding"]]
    arrays, name = (x, weight, rng.normal(size=len(weight)).astype(x.dtype)), f"conv{x.ndim - 2}d"
    tensors = [torch.tensor(array, dtype=torch.float64, requires_grad=True) for array in arrays]
    y, expected = getattr(nn, name)(*arrays, **options), getattr(torch.nn.functional, name)(*tensors, **options)
    assert_near(y, expected.detach())
    grad = rng.normal(size=y.shape).astype(y.dtype)
    expected.backward(torch.tensor(grad).double())
    for ours, tensor in zip(getattr(nn, f"{name}_backward")(grad, x, weight, **options), tensors):
        assert_near(ours, tensor.grad)


@given(rng=generators)
def test_pools_match_pytorch(torch, rng):
    dimensions, shape, options = random_pool(rng, 1_000_000)
    x, name = rng.integers(0, 5, shape).astype("f4"), f"{pick(rng, ['max', 'avg'])}_pool{dimensions}d"
    if name.startswith("avg"):
        options["count_include_pad"] = bool(rng.integers(2))
    tensor = torch.tensor(x, requires_grad=True)
    given_options = {key: value for key, value in options.items() if value is not None}
    y, expected = getattr(nn, name)(x, **options), getattr(torch.nn.functional, name)(tensor, **given_options)
    assert_near(y, expected.detach())
    grad = rng.normal(size=y.shape).astype("f4")
    expected.backward(torch.tensor(grad))
    assert_near(getattr(nn, f"{name}_backward")(grad, x, **options), tensor.grad)
