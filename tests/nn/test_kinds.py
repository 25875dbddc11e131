"""Every layer and gradient takes Dask and masked arrays alike."""

import dask.array as da
import numpy as np
import pytest
from hypothesis import given

from convfast import nn
from tests.nn.support import random_conv, random_pool, random_transposed, some, to_keras, to_last
from tests.support import generators, pick

LAYERS = ["conv", "conv_transpose", "pool"]


def random_layer(rng, kind):
    """An x, a function of it, and one of a gradient and x. Both give a sequence of results."""
    last = bool(rng.integers(2))
    if kind == "pool":
        name, dimensions, shape, options = random_pool(rng, 20_000)
        x, name = rng.normal(size=shape).astype("f4"), name.format(dimensions)
        extra = {"return_indices": True} if name.startswith("max") else {}
    else:
        x, weight, options = (random_conv if kind == "conv" else random_transposed)(rng, 20_000)
        name, options["weight"] = f"{kind}{x.ndim - 2}d", to_keras(weight) if last else weight
        extra = {"activation": pick(rng, [None, "relu6"])}
        if kind == "conv" and rng.random() < 0.3:
            options["padding"] = "same"

    def results(suffix, *arrays, **more):
        made = getattr(nn, name + suffix)(*arrays, **options, **more, channels_last=last)
        return made if isinstance(made, tuple) else (made,)

    x = to_last(x) if last else x
    return (
        x[0] if rng.random() < 0.3 else x,
        lambda x: results("", x, **extra),
        lambda grad, x: results("_backward", grad, x),
    )


def chunked(rng, array):
    return da.from_array(array, [int(rng.integers(size // 2, size + 1)) or 1 for size in array.shape])


def assert_same(results, expected, masked):
    for result, plain in zip(results, expected, strict=True):
        assert (result.shape, result.dtype) == (plain.shape, plain.dtype)
        if isinstance(result, da.Array):
            result = result.compute(scheduler="synchronous")
        assert result.dtype == plain.dtype
        assert np.ma.isMaskedArray(result) == (masked and plain.dtype.kind == "f")
        np.testing.assert_array_equal(np.ma.getmaskarray(result), np.isnan(plain))
        scale = np.abs(np.nan_to_num(plain)).max()
        np.testing.assert_allclose(np.ma.filled(result, np.nan), plain, atol=1e-5 * scale * (plain.dtype.kind == "f"))


@pytest.mark.parametrize("kind", LAYERS)
@some
@given(rng=generators)
def test_results_are_those_of_plain_arrays(kind, rng):
    x, forward, backward = random_layer(rng, kind)
    masked, lazy = pick(rng, [(True, False), (False, True), (True, True)])

    def dressed(array):
        array[masked & (rng.random(array.shape) < 0.01)] = np.nan
        array = np.ma.array(np.nan_to_num(array, nan=7), mask=np.isnan(array)) if masked else array
        return chunked(rng, array) if lazy else array

    given_x = dressed(x)
    results = forward(given_x)
    assert_same(results, forward(x), masked)
    grad = rng.normal(size=results[0].shape).astype(x.dtype)
    arrays = pick(rng, [lambda: (dressed(grad), given_x), lambda: (grad, given_x)])()
    gradients = backward(*arrays)
    assert_same(gradients, backward(grad, x), masked)
    assert {isinstance(each, da.Array) for each in (*results, *gradients)} == {lazy}


def test_nothing_is_computed_early_and_weights_are_taken_at_the_call():
    reads, weight = [], np.ones((1, 1, 2))

    def read(block):
        reads.append(block.shape)
        return block

    x = da.ones((4, 1, 6), chunks=(2, 1, 6)).map_blocks(read, meta=np.empty((0, 0, 0)))
    y, indices = nn.max_pool1d(x, 2, return_indices=True)
    routed, up = nn.max_pool1d_backward(y, x, 2, indices=indices), nn.conv_transpose1d(x, weight, stride=2)
    dx, dweight, _ = nn.conv1d_backward(np.ones((4, 1, 5)), x, weight, input_grad=False)
    weight *= 2
    assert not reads
    assert dx is None
    assert up.chunks[0] == (2, 2)
    assert (up.compute() == 1).all()
    assert routed.compute()[3, 0].tolist() == [1, 0] * 3
    assert dweight.compute().tolist() == [[[20, 20]]]


def test_mistakes_are_found_at_the_call():
    x, weight = da.ones((4, 1, 6)), np.ones((1, 1, 2))
    for grad in (np.ones((3, 1, 5)), np.ones((4, 1, 4)), np.ones((1, 5))):
        with pytest.raises(ValueError, match="grad has shape"):
            nn.conv1d_backward(grad, x, weight)
    with pytest.raises(ValueError, match="weight holds NaN"):
        nn.conv_transpose1d(x, weight * np.nan)
    with pytest.raises(ValueError, match="unknown chunk sizes"):
        nn.conv_transpose1d(x[x[:, 0, 0] > 0], weight)


@pytest.mark.parametrize("kind", LAYERS)
def test_the_fill_value_is_kept(kind, rng):
    x, forward, backward = random_layer(rng, kind)
    x = np.ma.array(x, fill_value=-9)
    y = forward(x)[0]
    assert {each.fill_value for each in (y, *backward(y.data, x), *backward(y, x.data))} == {-9}
