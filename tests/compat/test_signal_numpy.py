import inspect

import numpy as np
import pytest
from scipy import signal as host

from convfast import compat
from tests.compat.support import COMPLEX, FLOATS, INTEGERS, Pair, current_hosts, draws

signal, numpy = Pair(compat.signal, host), Pair(compat.numpy, np)
MODES = ["full", "same", "valid"]
NUMBERS = INTEGERS + FLOATS * 2 + COMPLEX


def operands(draw, ndim, mode, kinds=NUMBERS, longest=7):
    shapes = [draw.shape(ndim, 1, longest), draw.shape(ndim, 1, longest)]
    if mode == "valid":
        shapes = draw.pick(1, -1), [tuple(np.max(shapes, 0)), tuple(np.min(shapes, 0))]
        shapes = shapes[1][:: shapes[0]]
    kind = draw.pick(*kinds)
    return draw.array(shapes[0], kind), draw.array(shapes[1], draw.pick(kind, draw.pick(*kinds)))


@pytest.mark.parametrize("name", ["convolve", "correlate"])
def test_numpy(name):
    for draw in draws(2):
        a, v = operands(draw, 1, "full", [*NUMBERS, "?"], draw.pick(5, 60))
        numpy.agree(name, a, v, draw.pick(*MODES, 0, 1, 2), scale=1e4)


@pytest.mark.parametrize("name", ["convolve", "correlate"])
def test_numpy_with_non_finite_values_in_either_array(name):
    for draw in draws():
        a, v = (np.round(each / 30) for each in operands(draw, 1, "full", FLOATS, 12))
        a, v = draw.pick((draw.spoiled(a), v), (a, draw.spoiled(v)), (draw.spoiled(a), draw.spoiled(v)))
        numpy.agree(name, a, v, draw.pick(*MODES))
        if len(a) >= len(v):
            signal.agree(name, a, v, draw.pick(*MODES), "direct")


@pytest.mark.parametrize("dtype", INTEGERS)
@pytest.mark.parametrize("length", [20, 3000])
def test_integers_are_exact_and_wrap_around(dtype, length, rng):
    limits = np.iinfo(dtype)
    for top in (100, limits.max):
        a, v = (rng.integers(max(limits.min, -top), top, size, dtype, endpoint=True) for size in (length, length // 6))
        numpy.agree("convolve", a, v)
        signal.agree("convolve2d", a.reshape(-1, 10), v[:3, None], "same", fillvalue=limits.max)


def test_numpy_takes_lists_scalars_and_half_precision():
    numpy.agree("convolve", [1, 2, 3], [0.5, 1])
    numpy.agree("convolve", 2, 3)
    numpy.agree("convolve", np.arange(5, dtype=">i4"), np.arange(3, dtype=">i2"))
    numpy.agree("convolve", np.ma.masked_equal([1, 2, 3], 2), [1, 1])
    numpy.agree("correlate", np.arange(5, dtype="f2"), np.ones(2, "f2"))


def test_a_kernel_that_is_changed_in_place_is_read_again():
    kernel = np.ones(3)
    compat.numpy.convolve([1.0, 2, 3, 4], kernel)
    kernel[0] = 5
    numpy.agree("convolve", [1.0, 2, 3, 4], kernel)
    numpy.agree("convolve", [1.0, 2, 3, 4], np.ones(3))


@pytest.mark.parametrize("name", ["convolve", "correlate"])
def test_any_dimensions(name):
    for draw in draws(1.5):
        mode, method = draw.pick(*MODES), draw.pick("auto", "direct", "fft")
        a, b = operands(draw, draw.integer(1, 3), mode, NUMBERS if method == "direct" else ["i8", "f8", "c16"])
        signal.agree(name, a, b, mode, method, scale=1e5)


@pytest.mark.parametrize("name", ["convolve2d", "correlate2d"])
def test_two_dimensions(name):
    for draw in draws(2):
        mode, boundary = draw.pick(*MODES), draw.pick("fill", "pad", "wrap", "circular", "symm", "symmetric")
        signal.agree(name, *operands(draw, 2, mode), mode, boundary, draw.pick(0, 0, 3, 2.5, [4]), scale=1e5)


@pytest.mark.parametrize("name", ["convolve2d", "correlate2d", "convolve", "correlate"])
def test_non_finite_values_in_two_dimensions(name):
    for draw in draws(0.6):
        mode = draw.pick(*MODES)
        a, b = (np.round(each / 30) for each in operands(draw, 2, mode, FLOATS))
        a, b = draw.pick((draw.spoiled(a), b), (a, draw.spoiled(b)))
        signal.agree(name, a, b, mode, "fill" if "2d" in name else "direct")


@pytest.mark.parametrize("name", ["fftconvolve", "oaconvolve"])
def test_axes_and_broadcasting(name):
    for draw in draws(1.5):
        mode, ndim = draw.pick(*MODES), draw.integer(1, 3)
        a, b = operands(draw, ndim, mode, ["u1", "i8", *FLOATS, *COMPLEX], 5)
        axes = draw.pick(None, draw.rng.permutation(ndim)[: draw.integer(1, ndim)].tolist())
        for axis in set(range(ndim)) - set(axes or range(ndim)):
            lengths = draw.pick((3, 3), (1, 4), (3, 1))
            a, b = (each.take(range(length), axis, mode="wrap") for each, length in zip((a, b), lengths))
        single = {a.dtype.char, b.dtype.char} & set("fF")
        signal.agree(name, a, b, mode, axes, tolerance=2e-5 if single else None, scale=1e5)


def test_scalars_and_empty_arrays():
    for name in ("convolve", "correlate", "fftconvolve", "oaconvolve"):
        signal.agree(name, 2 + 1j, 3j)
    signal.agree("fftconvolve", [], [1, 2])
    for mode in ("full", "same"):
        signal.agree("convolve2d", np.ones((3, 4)), np.ones((0, 2)), mode)


@pytest.mark.parametrize("pair", [signal, numpy])
def test_signatures(pair):
    for name in pair.ours.__all__:
        ours, theirs = (inspect.signature(getattr(module, name)).parameters for module in (pair.ours, pair.host))
        assert [(key, ours[key].default) for key in ours] == [(key, theirs[key].default) for key in theirs]


X = np.ones((3, 4), "u1")


@pytest.mark.parametrize(
    ("pair", "name", "args"),
    [
        (numpy, "convolve", ([], [1])),
        (numpy, "convolve", (X, [1])),
        pytest.param(numpy, "convolve", ([1], [1], "f"), marks=current_hosts),
        (numpy, "convolve", ([1], [1], 3)),
        (numpy, "convolve", ([1], [1], None)),
        (numpy, "convolve", (["a"], [1])),
        (numpy, "correlate", (1, 1)),
        (signal, "convolve", (X, [1])),
        (signal, "convolve", (X, X.T, "valid")),
        (signal, "convolve", (X, X, "all")),
        (signal, "convolve", (X, X, "full", "slow")),
        (signal, "correlate", ([], [1])),
        (signal, "convolve2d", (X, [1])),
        (signal, "convolve2d", (X > 0, X > 0)),
        (signal, "convolve2d", (X, X, "full", "reflect")),
        (signal, "convolve2d", (X, X, "full", "fill", 1j)),
        (signal, "convolve2d", (X, X, "full", "fill", 300)),
        (signal, "correlate2d", (X, X, "full", "fill", [1, 2])),
        (signal, "fftconvolve", (X, X, "full", [])),
        (signal, "fftconvolve", (X, X, "full", [1.0])),
        (signal, "fftconvolve", (X, X, "full", [1, -1])),
        (signal, "oaconvolve", (X, X.T, "full", 0)),
    ],
)
def test_errors(pair, name, args):
    pair.refuse(name, *args)
