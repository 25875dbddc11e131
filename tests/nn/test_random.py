"""Random layers against the reference, a NumPy oracle, finite differences and PyTorch."""

import numpy as np
import pytest
from hypothesis import given

from convfast import nn
from convfast.nn import _schedule
from tests.nn.support import (
    Oracle,
    assert_near,
    both,
    random_conv,
    random_pool,
    random_transposed,
    rearranged,
    some,
    to_keras,
    to_last,
)
from tests.support import assert_close, generators, pick


@given(rng=generators)
def test_convolution_matches_the_reference(rng):
    x, weight, options = random_conv(rng, 2000)
    dimensions, bias = x.ndim - 2, pick(rng, [None, rng.normal(size=len(weight))])
    if rng.random() < 0.4:
        options["padding"] = pick(rng, ["same", "SAME", "causal"])
    if rng.random() < 0.5:
        x, weight, options["channels_last"] = to_last(x), to_keras(weight), True
    x = x[0] if rng.random() < 0.2 else x
    activation = pick(rng, [None, "relu", "relu6"])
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
    name, dimensions, shape, options = random_pool(rng, 4000)
    x = rng.integers(-3, 4, shape).astype(pick(rng, ["f4", "f8"]))  # with many ties
    x[rng.random(shape) < pick(rng, [0.05, 0.05, 0.9])] = pick(rng, [0, np.nan, -np.inf])
    if rng.random() < 0.2:
        options["padding"], options["ceil_mode"] = "same", False
    if rng.random() < 0.5:
        x, options["channels_last"] = to_last(x), True
    x = rearranged(rng, x[0] if rng.random() < 0.2 else x)
    y, expected = (each(x, **options) for each in both(name, dimensions))
    assert_near(y, expected)
    grad = rearranged(rng, rng.normal(size=y.shape).astype(y.dtype))
    grad[rng.random(y.shape) < 0.02] = np.nan
    backward, expected = both(name + "_backward", dimensions)
    assert_near(dx := backward(grad, x, **options), expected(grad, x, **options))
    if name.startswith("max"):
        (_, indices), (_, expected) = (each(x, **options, return_indices=True) for each in both(name, dimensions))
        assert indices.dtype == np.int64
        assert indices.tolist() == expected
        np.testing.assert_array_equal(backward(grad, 0 * np.sign(x), **options, indices=rearranged(rng, indices)), dx)


@some
@given(rng=generators)
def test_transposed_convolution_matches_the_reference(target, blocks, rng):
    x, weight, options = random_transposed(rng, 3000)
    dimensions, bias = x.ndim - 2, pick(rng, [None, rng.normal(size=weight.shape[1] * options["groups"])])
    if rng.random() < 0.3:
        options.update(padding=pick(rng, ["same", "SAME", "VALID"]), output_padding=0, dilation=1, stride=(2,))
    if rng.random() < 0.5:
        x, weight, options["channels_last"] = to_last(x), to_keras(weight), True
    x, weight = rearranged(rng, x[0] if rng.random() < 0.2 else x), rearranged(rng, weight)
    forward = {**options, "activation": pick(rng, [None, "relu", "relu6"])}
    y, expected = (each(x, weight, bias, **forward) for each in both("conv_transpose{}d", dimensions))
    assert y.dtype == x.dtype.newbyteorder("=")
    assert_near(y, expected)
    assert_near(getattr(nn, f"ConvTranspose{dimensions}d")(weight, bias, **forward)(x), expected)
    grad = rng.normal(size=y.shape).astype(y.dtype)
    for pair in zip(*(each(grad, x, weight, **options) for each in both("conv_transpose{}d_backward", dimensions))):
        assert_near(*pair)


@some
@given(rng=generators)
def test_depthwise_layers(target, blocks, rng):
    """With enough channels and cells for the lanes to run along either."""
    channels, sides = int(rng.integers(5, 40)), rng.integers(1, pick(rng, [4, 8]), 2)
    options = {
        "stride": [pick(rng, [1, 1, 2, 2, 3, 4]), pick(rng, [1, 1, 2, 2, 3])],
        "dilation": [pick(rng, [1, 1, 1, 2, 3]) for _ in sides],
        "padding": rng.integers(0, pick(rng, [2, 4, 20]), (2, 2)).tolist(),
        "groups": channels,
    }
    sizes = sides * options["dilation"] + rng.integers(4, 40, 2)
    x = rng.normal(size=(2, channels, *sizes)).astype(pick(rng, ["f4", "f4", "f8"]))
    x.flat[rng.integers(x.size, size=20)] = pick(rng, [0, np.nan])
    weight, bias = (rng.normal(0, 3, shape).astype(x.dtype) for shape in ((channels, 1, *sides), channels))
    oracle = Oracle(x, weight, **options)
    sums, bound = oracle.forward()
    grad = rng.normal(size=sums.shape).astype(x.dtype)
    expected, bound = (sums + bias[:, None, None]).clip(0, 6), bound + 20 * np.finfo(x.dtype).eps
    for data, taps in ((np.asarray, np.asarray), (to_last, to_keras)):
        arrays, last = (data(x).copy(), taps(weight).copy()), data is to_last
        y = nn.conv2d(*arrays, bias, **options, channels_last=last, activation="relu6")
        assert_close(y, data(expected), data(bound))
        dx = nn.conv2d_backward(data(grad).copy(), *arrays, **options, channels_last=last)[0]
        assert_close(dx, *map(data, oracle.backward(grad)[0]))


def slope(loss, array, direction, step=1e-7):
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


@some
@given(rng=generators)
def test_convolution_matches_pytorch(torch, rng):
    transposed = bool(rng.integers(2))
    x, weight, options = (random_transposed if transposed else random_conv)(rng, 20_000_000)
    options["padding"] = list(map(min if transposed else max, options["padding"]))
    bias = rng.normal(size=weight.shape[1] * options["groups"] if transposed else len(weight))
    arrays, name = (x, weight, bias.astype(x.dtype)), f"conv{'_transpose' * transposed}{x.ndim - 2}d"
    tensors = [torch.tensor(array, dtype=torch.float64, requires_grad=True) for array in arrays]
    y, expected = getattr(nn, name)(*arrays, **options), getattr(torch.nn.functional, name)(*tensors, **options)
    assert_near(y, expected.detach())
    grad = rng.normal(size=y.shape).astype(y.dtype)
    expected.backward(torch.tensor(grad).double())
    for ours, tensor in zip(getattr(nn, f"{name}_backward")(grad, x, weight, **options), tensors):
        assert_near(ours, tensor.grad)


@given(rng=generators)
def test_pools_match_pytorch(torch, rng):
    name, dimensions, shape, options = random_pool(rng, 1_000_000)
    x, name = rng.integers(0, 5, shape).astype("f4"), name.format(dimensions)
    if name == "avg_pool1d":
        del options["divisor_override"]  # which PyTorch has only in more dimensions
    tensor = torch.tensor(x, requires_grad=True)
    given_options = {key: value for key, value in options.items() if value is not None}
    y, expected = getattr(nn, name)(x, **options), getattr(torch.nn.functional, name)(tensor, **given_options)
    assert_near(y, expected.detach())
    if name.startswith("max"):
        _, indices = getattr(torch.nn.functional, name)(tensor, **given_options, return_indices=True)
        np.testing.assert_array_equal(getattr(nn, name)(x, **options, return_indices=True)[1], indices)
    grad = rng.normal(size=y.shape).astype("f4")
    expected.backward(torch.tensor(grad))
    assert_near(getattr(nn, f"{name}_backward")(grad, x, **options), tensor.grad)
