"""Types, errors, threads, memory and long sums."""

import ctypes
import doctest
import mmap
import os
import pickle
import signal
import sys
import time
import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings

from convfast import nn
from tests.faults.isolation import SANITIZED, isolated, linux_only
from tests.nn.support import Oracle, check_backward, check_forward, random_conv, to_keras, to_last
from tests.support import LAYOUTS, REAL_TYPES, assert_close, generators, laid_out, random_array

X, WEIGHT = np.ones((1, 4, 6, 6), "f4"), np.ones((2, 4, 3, 3), "f4")


@pytest.mark.parametrize("module", [nn.convolutions, nn.transposed, nn.pools])
def test_docstrings(module):
    results = doctest.testmod(module)
    assert results.attempted
    assert not results.failed


@pytest.mark.parametrize("dtype", REAL_TYPES)
@pytest.mark.parametrize("layout", LAYOUTS)
def test_any_type_is_read_as_its_natural_float(rng, dtype, layout):
    x, weight = random_array(rng, (2, 3, 7, 300), dtype), rng.integers(-3, 4, (5, 3, 2, 3))
    natural = np.dtype("f4" if x.itemsize <= 2 or dtype == "f4" else "f8")
    given, plain = laid_out(x, layout), x.astype(natural)
    y = nn.conv2d(given, weight, [1, 2, 3, 4, 5], stride=2, padding=1)
    assert y.dtype == natural
    np.testing.assert_array_equal(y, nn.conv2d(plain, weight, [1, 2, 3, 4, 5], stride=2, padding=1))
    grad = rng.integers(0, 2, y.shape).astype(dtype)
    expected = nn.conv2d_backward(grad.astype(natural), plain, weight, 2, 1)
    for source in (given, plain):
        for ours, theirs in zip(nn.conv2d_backward(laid_out(grad, layout), source, weight, 2, 1), expected):
            np.testing.assert_allclose(ours, theirs, 1e-4, 1e-4 * np.abs(theirs).max())
    pooled = nn.max_pool2d(given, 2)
    assert pooled.dtype == x.dtype
    np.testing.assert_array_equal(nn.max_pool2d_backward(pooled, given, 2), nn.max_pool2d_backward(pooled, plain, 2))


@pytest.mark.parametrize("dtype", ["i8", "f8", "f2"])
def test_the_gradient_never_promotes(dtype):
    results = nn.conv2d_backward(np.ones((1, 2, 4, 4), dtype), X, WEIGHT.astype(dtype))
    assert [result.dtype for result in results] == [np.float32] * 3
    assert results[2].tolist() == [16, 16]


def test_a_masked_element_counts_as_nan():
    x = np.ma.masked_equal(np.arange(6, dtype="u1").reshape(1, 6), 2)
    assert nn.conv1d(x, [[[1, 1]]]).tolist() == [[1, None, None, 7, 9]]
    assert nn.max_pool1d(x, 2).tolist() == [[1, None, 5]]
    dx, dweight, _ = nn.conv1d_backward(x, np.ones((1, 7)), [[[1, 1]]])
    assert dx.tolist() == [[0, 1, None, None, 7, 9, 5]]
    assert dweight.mask.all()


def test_an_empty_batch():
    y = nn.conv2d(X[:0], WEIGHT)
    assert y.shape == (0, 2, 4, 4)
    dx, dweight, dbias = nn.conv2d_backward(y, X[:0], WEIGHT)
    assert dx.shape == (0, 4, 6, 6)
    np.testing.assert_array_equal(dweight, 0 * WEIGHT)
    assert dbias.tolist() == [0, 0]
    assert nn.max_pool2d_backward(nn.max_pool2d(X[:0], 2), X[:0], 2).shape == (0, 4, 6, 6)


def test_same_padding_is_tensorflows():
    """The odd cell goes after, and a stride uses only as much padding as its last window needs."""
    x = [[1, 2, 3, 4, 5, 6]]
    assert nn.conv1d(x, [[[1, 10]]], padding="same").tolist() == [[21, 32, 43, 54, 65, 6]]
    assert nn.conv1d(x, [[[1, 10, 100]]], stride=2, padding="same").tolist() == [[321, 543, 65]]
    assert nn.conv1d(x, [[[1, 10, 100]]], stride=5, padding="same").tolist() == [[210, 65]]


def test_skipping_the_input_gradient():
    dx, dweight, _ = nn.conv2d_backward(np.ones((1, 2, 4, 4)), X, WEIGHT, input_grad=False)
    assert dx is None
    assert (dweight == 16).all()


def test_functions_see_new_weights_and_classes_keep_theirs(rng):
    x, weight, bias = rng.normal(size=(1, 32, 16, 16)), rng.normal(size=(32, 32, 3, 3)), np.zeros(32)
    stride = [1, 1]
    layer, y = nn.Conv2d(weight, bias, stride), nn.conv2d(x, weight)
    weight *= 2
    bias += 1
    stride[0] = 2
    np.testing.assert_array_equal(nn.conv2d(x, weight), 2 * y)
    for each in (layer, layer, pickle.loads(pickle.dumps(layer))):
        np.testing.assert_allclose(each(x), y, atol=1e-11)
        np.testing.assert_allclose(each(x[..., :3, :3]), y[..., :1, :1], atol=1e-11)
        np.testing.assert_allclose(each(x.astype("f4")), y, atol=1e-3)


@pytest.mark.parametrize(
    ("changes", "error", "message"),
    [
        ({"x": X[0, 0]}, ValueError, r"x has shape \(6, 6\), but must be N×C×H×W"),
        ({"x": X[:, :3]}, ValueError, "has 3 channels, but weight .* takes 4"),
        ({"x": X[:, :, :2]}, ValueError, "leaves no output"),
        ({"x": X[:, :, :0]}, ValueError, "empty"),
        ({"x": X + 0j}, TypeError, "x is complex64"),
        ({"x": X.astype(str)}, TypeError, "x has dtype"),
        ({"weight": WEIGHT[0]}, ValueError, "must be O×I×H×W"),
        ({"weight": WEIGHT[:0]}, ValueError, "not empty"),
        ({"weight": WEIGHT + 0j}, TypeError, "weight is complex64"),
        ({"weight": WEIGHT * np.nan}, ValueError, "weight holds NaN"),
        ({"weight": WEIGHT * -np.inf, "activation": "relu"}, ValueError, "weight holds NaN or infinity"),
        ({"bias": [1, 2, 3]}, ValueError, r"bias has shape \(3,\)"),
        ({"groups": 3}, ValueError, "groups=3 does not divide"),
        ({"groups": 0}, ValueError, "groups must be at least 1"),
        ({"stride": 0}, ValueError, "stride must be at least 1"),
        ({"stride": 1.0}, TypeError, "stride must be an integer"),
        ({"dilation": (1, 1, 1)}, ValueError, "dilation=.* has 3 values"),
        ({"padding": -1}, ValueError, "padding must be at least 0"),
        ({"padding": "full"}, ValueError, "padding='full' is not one of"),
        ({"padding": ("same", 1)}, TypeError, "one name for all the axes"),
        ({"padding": 2**40}, ValueError, "too large"),
        ({"channels_last": True}, ValueError, "channels_last=True"),
        ({"channels_last": "yes"}, TypeError, "channels_last='yes'"),
        ({"activation": "tanh"}, ValueError, "activation='tanh'"),
        ({"method": "fft"}, ValueError, "method='fft'"),
        ({"workers": 0}, ValueError, "workers=0"),
    ],
)
def test_errors(changes, error, message):
    arguments = {"x": X, "weight": WEIGHT, **changes}
    with pytest.raises(error, match=message):
        nn.conv2d(**arguments)
    x = arguments.pop("x")
    with pytest.raises(error, match=message):
        nn.Conv2d(**arguments)(x)


def test_a_class_refuses_bad_options_when_made():
    with pytest.raises(ValueError, match="stride must be at least 1"):
        nn.Conv2d(WEIGHT, stride=0)


@pytest.mark.parametrize("stride", [1, 2])
@pytest.mark.parametrize("shape", [(70, 40, 3, 3), (3, 1, 1, 5)])
def test_any_bad_weight_is_found(target, winograd, stride, shape):
    x, weight = np.zeros((1, shape[1], 12, 12), "f4"), np.ones(shape, "f4")
    grad = nn.conv2d(x, weight, None, stride, 4)
    weight.flat[-1] = np.inf
    with pytest.raises(ValueError, match="weight holds NaN or infinity"):
        nn.conv2d(x, weight, None, stride, 4)
    with pytest.raises(ValueError, match="weight holds NaN or infinity"):
        nn.conv2d_backward(grad, x, weight, stride, 4)


def test_errors_of_pools_and_gradients():
    with pytest.raises(ValueError, match=r"grad has shape \(1, 4, 6, 6\), but .* \(1, 2, 4, 4\)"):
        nn.conv2d_backward(X, X, WEIGHT)
    with pytest.raises(ValueError, match="grad has shape"):
        nn.avg_pool2d_backward(X, X, 2)
    with pytest.raises(ValueError, match="kernel_size must be at least 1"):
        nn.max_pool2d(X, 0)
    with pytest.raises(ValueError, match="holds no cell"):
        nn.max_pool2d_backward(X, X, 2, padding=3)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"x": X[:, :3]}, "has 3 channels, but weight .* takes 4"),
        ({"x": X[:, :, :0]}, "has 0 elements"),
        ({"weight": WEIGHT[0]}, "must be I×O×H×W"),
        ({"weight": WEIGHT.swapaxes(0, 1) * np.nan, "stride": 2}, "weight holds NaN"),
        ({"bias": [1, 2, 3, 4]}, "has 2 outputs"),
        ({"groups": 3}, "does not divide the 4 inputs"),
        ({"output_padding": 1}, "less than the stride or the dilation"),
        ({"output_padding": 1, "stride": 2, "padding": "same"}, "needs padding in numbers"),
        ({"padding": 4}, "leaves no output"),
        ({"padding": "causal"}, "not one of"),
        ({"stride": 2**40}, "too large"),
        ({"dilation": 2**70}, "too large"),
    ],
)
def test_errors_of_transposed_layers(changes, message):
    arguments = {"x": X, "weight": WEIGHT.swapaxes(0, 1), **changes}
    with pytest.raises(ValueError, match=message):
        nn.conv_transpose2d(**arguments)
    x = arguments.pop("x")
    with pytest.raises(ValueError, match=message):
        nn.ConvTranspose2d(**arguments)(x)


def test_errors_of_indices_and_divisors():
    y, indices = nn.max_pool2d(X, 2, return_indices=True)
    for stray in (indices - 1, indices + 8):
        with pytest.raises(ValueError, match="from 0 to 35"):
            nn.max_pool2d_backward(y, X, 2, indices=stray)
    with pytest.raises(ValueError, match="indices has shape"):
        nn.max_pool2d_backward(y, X, 2, indices=indices[0])
    with pytest.raises(TypeError, match="indices must be integers"):
        nn.max_pool2d_backward(y, X, 2, indices=y)
    with pytest.raises(ValueError, match="divisor_override must not be 0"):
        nn.avg_pool2d(X, 2, divisor_override=0)


def test_indices_tell_large_integers_apart():
    assert nn.max_pool1d([[2**60, 2**60 + 1]], 2, return_indices=True)[1].tolist() == [[1]]


def test_a_sequence_of_one_stands_for_every_axis(rng):
    x = rng.normal(size=(1, 4, 9, 9))
    np.testing.assert_array_equal(nn.conv2d(x, WEIGHT, None, (2,), [1], (2,)), nn.conv2d(x, WEIGHT, None, 2, 1, 2))
    np.testing.assert_array_equal(nn.max_pool2d(x, (3,), (), (1,), (2,)), nn.max_pool2d(x, 3, 3, 1, 2))


@pytest.mark.parametrize("multiplier", [1, 2, 4])
@pytest.mark.parametrize("biased", [False, True])
def test_depthwise_weights_of_keras_are_refused_with_the_reshape(rng, multiplier, biased):
    x, weight = rng.normal(size=(1, 5, 5, 4)), rng.normal(size=(3, 3, 4, multiplier))
    options = {"bias": np.zeros(4 * multiplier) if biased else None, "groups": 4, "channels_last": True}
    with pytest.raises(ValueError, match=rf"H×W×C×M, pass weight.reshape\(3, 3, 1, {4 * multiplier}\)"):
        nn.conv2d(x, weight, **options)
    y = nn.conv2d(x, weight.reshape(3, 3, 1, -1), **options)
    np.testing.assert_allclose(y[0, 0, 0], np.einsum("hwc,hwcm->cm", x[0, :3, :3], weight).ravel())


def test_huge_strides_and_dilations_cost_nothing():
    far = 10**12
    y = nn.conv2d(X, WEIGHT, padding=far, dilation=far)
    assert y.shape == (1, 2, 6, 6)
    assert (y == 4).all()
    assert (nn.conv2d_backward(y, X, WEIGHT, padding=far, dilation=far)[0] == 8).all()
    y = nn.conv2d(X, WEIGHT, padding=far, stride=far)
    assert y[0, 0].tolist() == [[0, 0, 0], [0, 36, 0], [0, 0, 0]]
    assert nn.conv2d_backward(y, X, WEIGHT, padding=far, stride=far)[0].sum() == 36 * 72


@settings(max_examples=max(settings.default.max_examples // 6, 1))
@given(rng=generators)
def test_the_thread_count_never_changes_a_bit(rng):
    x, weight, options = random_conv(rng, 30_000_000)
    conv, backward = (getattr(nn, f"conv{x.ndim - 2}d{suffix}") for suffix in ("", "_backward"))

    def results(workers):
        y = conv(x, weight, **options, workers=workers)
        return [each.tobytes() for each in (y, *backward(y, x, weight, **options, workers=workers))]

    assert results(1) == results(2) == results(5)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize(("channels", "taps"), [(255, 1), (1, 255), (20_000, 3), (3, 3000), (1_500_000, 1)])
def test_long_sums_of_equal_terms(dtype, channels, taps):
    x, weight = np.full((1, channels, taps), 0.1, dtype), np.full((1, channels, taps), 0.7, dtype)
    expected = float(x.flat[0]) * float(weight.flat[0]) * x.size
    tolerance = (1e-5 if dtype == "f4" else 1e-13) * (10 if x.size > 255 else 1)
    assert nn.conv1d(x, weight).item() == pytest.approx(expected, tolerance)
    dx, _, _ = nn.conv1d_backward(x[:, :, :1], np.ones((1, 1, 1), dtype), weight[..., :1].swapaxes(0, 1))
    assert dx.item() == pytest.approx(expected / taps, tolerance)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_weight_gradient_over_a_large_batch(dtype):
    x, grad = (np.broadcast_to(np.array(value, dtype), (3000, 1, 3000)) for value in (0.1, 0.7))
    _, dweight, dbias = nn.conv1d_backward(grad, x, [[[1]]], input_grad=False)
    tolerance = 1e-4 if dtype == "f4" else 1e-12
    assert dbias.item() == pytest.approx(float(grad.flat[0]) * x.size, tolerance)
    assert dweight.item() == pytest.approx(float(grad.flat[0]) * float(x.flat[0]) * x.size, tolerance)


@pytest.mark.parametrize("count", [112, 113, 166, 167, 200, 255])
def test_the_worst_short_sums(target, count):
    """Once a 1 is in an accumulator, each term just under half its last place is lost. The 1 takes every place."""
    terms = np.where(np.eye(count), 1, 5.95e-8).astype("f4")
    exact, x = terms[0].sum(dtype=float), np.ones((1, count, 8), "f4")
    depthwise = {"weight": terms[:, None], "groups": count}
    results = [
        nn.conv1d(x, terms[:, :, None]),
        nn.conv1d(x[:, :1, :1].repeat(count, 2), terms[:, None]),
        nn.conv1d(np.ones((count + 8, count), "f4"), terms[:, None], groups=count, channels_last=True),
        nn.conv_transpose1d(x, terms[:, :, None], stride=2)[..., ::2],
        nn.conv_transpose1d(x[..., :1].repeat(count, 2), **depthwise, padding=[(count - 1, 0)])[..., 0],
        nn.conv_transpose1d(x[..., :1].repeat(count, 2), **depthwise, stride=2, dilation=2)[..., 2 * count - 2],
        *nn.conv1d_backward(terms, x[0, :, :1].T, terms[:, :1, None])[1:],
        nn.avg_pool1d_backward(terms, np.ones((count, 2 * count - 1), "f4"), count, 1, divisor_override=1)[
            :, count - 1
        ],
        nn.max_pool1d_backward(terms, np.eye(2 * count - 1, dtype="f4")[[count - 1] * count], count, 1)[:, count - 1],
    ]
    assert [np.abs(result.astype(float) - exact).max() <= 1e-5 * exact for result in results] == [True] * len(results)


def test_many_overlapping_windows():
    x, grad = np.ones((1, 1, 12_000), "f4"), np.full((1, 1, 3001), 0.7, "f4")
    dx, _, _ = nn.conv1d_backward(grad, x, np.full((1, 1, 9000), 0.1, "f4"))
    assert dx.dtype == np.float32
    assert dx[0, 0, 6000] == pytest.approx(0.07 * 3001, 1e-6)
    assert nn.avg_pool1d_backward(grad, x, 9000, 1)[0, 0, 6000] == pytest.approx(0.7 * 3001 / 9000, 1e-6)


@pytest.mark.parametrize("stride", [1, 2])
def test_layers_of_a_usual_size(rng, stride):
    x, weight = rng.normal(size=(2, 130, 23, 19)).astype("f4"), rng.normal(size=(140, 130, 3, 3)).astype("f4")
    y = check_forward(x, weight, stride=stride, padding=1)
    check_backward(y, x, weight, stride=stride, padding=1)


@pytest.mark.parametrize(("channels", "side", "stride"), [(3, 7, 2), (3, 16, 16), (1, 3, 1), (6, 5, 1)])
def test_the_gradient_of_an_image(target, blocks, rng, channels, side, stride):
    """Few channels share a vector with a row of taps, and a NaN must not leak through its idle lanes."""
    x = rng.normal(size=(2, channels, 33, 50)).astype("f4")
    weight = rng.normal(size=(40, channels, side, side)).astype("f4")
    grad = check_forward(x, weight, stride=stride, padding=1)
    grad[1, 7, 1, 1] = np.nan
    check_backward(grad, x, weight, stride=stride, padding=1)


@pytest.mark.parametrize("sides", [(3, 5, 19), (2, 300)])
def test_large_kernels_are_spread_in_runs_of_taps(target, rng, sides):
    x, weight = rng.normal(size=(1, 35, *np.add(sides, 3))).astype("f4"), rng.normal(size=(40, 35, *sides)).astype("f4")
    check_backward(check_forward(x, weight, stride=2), x, weight, stride=2)


def test_the_input_is_never_copied():
    x = np.zeros((1, 8, 1000, 1000), ">i2")
    tracemalloc.start()
    try:
        y = nn.conv2d(x, np.ones((1, 8, 3, 3)), stride=4)
        nn.conv2d_backward(y, x, np.ones((1, 8, 3, 3)), stride=4, input_grad=False)
        assert tracemalloc.get_traced_memory()[1] < x.nbytes / 8
    finally:
        tracemalloc.stop()


def fenced(array, at_end):
    """A copy that touches an unreadable page."""
    page = mmap.PAGESIZE
    inside = -(-array.nbytes // page) * page
    memory = np.frombuffer(mmap.mmap(-1, inside + 2 * page), np.uint8)
    for offset in (0, page + inside):
        assert ctypes.CDLL(None).mprotect(ctypes.c_void_p(memory.ctypes.data + offset), ctypes.c_size_t(page), 0) == 0
    start = page + (inside - array.nbytes) * at_end
    copy = memory[start : start + array.nbytes].view(array.dtype).reshape(array.shape)
    copy[...] = array
    return copy


@pytest.mark.skipif(sys.platform == "win32", reason="needs mprotect")
@settings(max_examples=max(settings.default.max_examples // 3, 1))
@given(rng=generators)
def test_nothing_is_read_beyond_an_array(target, winograd, rng):
    x, weight, options = random_conv(rng, 300_000)
    expected, bound = Oracle(x, weight, **options).forward()
    name, at_end, last = f"{x.ndim - 2}d", bool(rng.integers(2)), bool(rng.integers(2))
    bias = fenced(np.zeros(len(weight), x.dtype), at_end)
    if last:
        x, weight, expected, bound = to_last(x), to_keras(weight), to_last(expected), to_last(bound)
    x, weight = fenced(x, at_end), fenced(weight, at_end)
    y = getattr(nn, f"conv{name}")(x, weight, bias, **options, channels_last=last)
    assert_close(y, expected, bound)
    getattr(nn, f"conv{name}_backward")(fenced(y, at_end), x, weight, **options, channels_last=last)
    getattr(nn, f"max_pool{name}_backward")(x, x, 3, 1, 1, channels_last=last)


@pytest.mark.skipif(sys.platform == "win32", reason="needs mprotect")
@pytest.mark.parametrize("at_end", [False, True])
@pytest.mark.parametrize("stride", [1, 2])
@pytest.mark.parametrize("width", [7, 19, 33])
def test_depthwise_layers_read_nothing_beyond_an_array(target, rng, at_end, stride, width):
    x, weight = rng.normal(size=(1, 19, 11, width)).astype("f4"), rng.normal(size=(19, 1, 3, 3)).astype("f4")
    options = {"stride": stride, "padding": 2, "groups": 19}
    expected = Oracle(x, weight, **options).forward()
    for data, taps in ((np.asarray, np.asarray), (to_last, to_keras)):
        arrays = (fenced(array, at_end) for array in (data(x), taps(weight), np.zeros(19, "f4")))
        assert_close(nn.conv2d(*arrays, **options, channels_last=data is to_last), *map(data, expected))


def ones(*shape):
    return np.broadcast_to(np.float32(1), shape)


LONG_CALLS = {
    "maximum": lambda: nn.max_pool2d_backward(ones(9, 1, 600, 600), ones(9, 1, 700, 700), 101, 1),
    "huge maximum": lambda: nn.max_pool2d_backward(ones(1, 600, 600), ones(1, 2599, 2599), 2000, 1),
    "mean": lambda: nn.avg_pool2d_backward(ones(1, 600, 600), ones(1, 1099, 1099), 500, 1),
    "transposed": lambda: nn.conv_transpose2d(ones(16, 300, 300), ones(16, 32, 301, 301), stride=2),
    "narrow": lambda: nn.conv_transpose2d(ones(64, 300, 300), ones(64, 1, 301, 301), stride=2),
    "weights": lambda: nn.conv2d_backward(
        ones(1, 999, 999), ones(1, 1499, 1499), ones(1, 1, 501, 501), input_grad=False
    ),
}


@linux_only
@pytest.mark.parametrize("name", LONG_CALLS)
@isolated
def test_ctrl_c(name):
    """The delay is in processor time, of the caller and its two helpers, so that a busy machine cannot add to it."""
    signal.signal(signal.SIGPROF, signal.default_int_handler)
    due = time.process_time() + 0.3
    signal.setitimer(signal.ITIMER_PROF, 0.3)
    with pytest.raises(KeyboardInterrupt):
        LONG_CALLS[name]()
    assert time.process_time() - due < 0.2 * min(os.cpu_count(), 3) * (30 if SANITIZED else 1)
