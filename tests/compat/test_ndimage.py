import inspect

import numpy as np
import pytest
from scipy import ndimage as host

from convfast.compat import ndimage
from tests.compat.support import COMPLEX, FLOATS, INTEGERS, Pair, draws

pair = Pair(ndimage, host)
MODES = ["reflect", "constant", "nearest", "mirror", "wrap", "grid-mirror", "grid-constant", "grid-wrap"]
REAL = [*INTEGERS, *FLOATS, *FLOATS, "?"]


def image(draw, kinds=REAL + COMPLEX):
    return draw.array(draw.shape(draw.integer(1, 3), 5, 11), draw.pick(*kinds))


def some_axes(draw, x):
    """The `axes` argument, and how many it names."""
    if draw.pick(True, False):
        return None, x.ndim
    axes = [int(axis) - draw.pick(0, x.ndim) for axis in draw.rng.permutation(x.ndim)[: draw.integer(1, x.ndim)]]
    return axes, len(axes)


def common(draw, x, modes=0, cvals=(0, 0, 3, 2.5, -7), outputs=INTEGERS + FLOATS):
    mode = draw.pick(*MODES)
    if modes and draw.integer(0, 2) == 0:
        mode = [draw.pick(*MODES) for _ in range(modes)]
    output = draw.pick(None, np.dtype(draw.pick(*(COMPLEX if x.dtype.kind == "c" else outputs))))
    return {"mode": mode, "cval": draw.pick(*cvals), "output": output, "tolerance": single_precision(x)}


def single_precision(x):
    return 2e-5 if x.dtype.char in "fF" else None


def origin(draw, taps):
    return draw.integer(-(taps // 2), (taps - 1) // 2)


def origins(draw, shape, axes, ndim):
    """In the order of `axes`, although the window's own axes ascend."""
    chosen = [origin(draw, taps) for taps in shape]
    if axes is None or len(axes) == ndim:
        return chosen
    return [chosen[rank] for rank in np.argsort(np.argsort(np.mod(axes, ndim)))]


def weights(draw, shape):
    """Whole numbers or eighths, so that neither side has round-off to truncate."""
    return draw.rng.integers(-9, 10, shape) / draw.pick(1, 8)


def wraps_early(x, options):
    """Negative values in uint64 keep too few bits in SciPy's float64 to survive a second pass."""
    return (options["output"] or x.dtype) == np.uint64


@pytest.mark.parametrize("name", ["correlate", "convolve"])
def test_dense(name):
    for draw in draws():
        x = image(draw)
        axes, count = some_axes(draw, x)
        kernel = weights(draw, draw.shape(count, 1, 5))
        options = common(draw, x) | {"origin": origins(draw, kernel.shape, axes, x.ndim)}
        pair.agree(name, x, kernel, axes=axes, **options)


@pytest.mark.parametrize("name", ["correlate1d", "convolve1d"])
def test_one_axis(name):
    for draw in draws():
        x, kernel = image(draw), weights(draw, draw.integer(1, 40))
        pair.agree(
            name, x, kernel, draw.integer(-x.ndim, x.ndim - 1), origin=origin(draw, len(kernel)), **common(draw, x)
        )


@pytest.mark.parametrize("name", ["correlate", "convolve", "correlate1d", "convolve1d"])
def test_complex_weights_promote_the_output(name):
    for draw in draws(0.2):
        x = draw.array(9, draw.pick("u1", *FLOATS, *COMPLEX))
        cval = 1 + 2j if x.dtype.kind == "c" else 1.5
        options = {"output": draw.pick(None, np.float32, np.complex128), "mode": draw.pick(*MODES), "cval": cval}
        pair.agree(name, x, draw.array(4, "c16"), tolerance=2e-5, **options)


@pytest.mark.parametrize("name", ["correlate", "convolve", "correlate1d", "convolve1d"])
def test_non_finite_data_and_zero_taps(name):
    for draw in draws(0.4):
        x = draw.spoiled(image(draw, FLOATS))
        shape = draw.shape(1 if "1d" in name else x.ndim, 2, 4)
        kernel = draw.rng.uniform(0.5, 1, shape) * draw.rng.integers(-1, 2, shape)
        pair.agree(name, x, kernel, mode=draw.pick(*MODES), cval=draw.pick(0, np.nan))


@pytest.mark.parametrize("name", ["correlate", "convolve", "correlate1d", "convolve1d"])
def test_non_finite_kernels(name):
    for draw in draws(0.4):
        x = image(draw, FLOATS)
        kernel = draw.spoiled(draw.array((4,) * (1 if "1d" in name else x.ndim), "f8"))
        pair.agree(name, x, kernel, mode=draw.pick(*MODES))


def test_nan_border_under_a_zero_tap_of_integer_data():
    pair.agree("correlate", np.arange(6), [0, 1, 1], output=float, mode="constant", cval=np.nan)


@pytest.mark.parametrize("name", ["sobel", "prewitt", "laplace"])
def test_differences(name):
    for draw in draws():
        x = image(draw)
        axes, count = some_axes(draw, x) if name == "laplace" else (None, x.ndim)
        where = {"axes": axes} if name == "laplace" else {"axis": draw.integer(-x.ndim, x.ndim - 1)}
        options = common(draw, x, count)
        if not wraps_early(x, options):
            pair.agree(name, x, **where, **options)


def test_gaussian():
    for draw in draws(1.5):
        x = image(draw, INTEGERS + FLOATS + COMPLEX)
        axes, count = some_axes(draw, x)
        order = draw.pick(0, [draw.integer(0, 3) for _ in range(count)])
        options = common(draw, x, count, cvals=[0] if order else [0, 3, 2.5, -7])
        sigma = draw.pick(draw.rng.uniform(0.6, 3), [draw.pick(0, 0.7, 1.9) for _ in range(count)])
        extent = draw.pick({}, {"truncate": 2.5}, {"radius": 3}, {"radius": [draw.pick(None, 2) for _ in range(count)]})
        if not wraps_early(x, options):
            pair.agree("gaussian_filter", x, sigma, order, axes=axes, scale=300, **extent, **options)


def test_gaussian_along_one_axis():
    for draw in draws():
        x = image(draw, INTEGERS + FLOATS + COMPLEX)
        arguments = draw.rng.uniform(0.6, 4), draw.integer(-x.ndim, x.ndim - 1), draw.integer(0, 3)
        extent = draw.pick({}, {"truncate": 2.5}, {"radius": 3})
        pair.agree("gaussian_filter1d", x, *arguments, scale=300, **extent, **common(draw, x))


@pytest.mark.parametrize("name", ["gaussian_laplace", "gaussian_gradient_magnitude"])
def test_gaussian_derivatives(name):
    for draw in draws(0.6):
        x = image(draw, ["u1", "i2", "i4", "i8", *FLOATS])
        axes, count = some_axes(draw, x)
        sigma = draw.pick(1.1, draw.rng.uniform(0.6, 2, count if name == "gaussian_laplace" else x.ndim))
        options = common(draw, x, count, cvals=[0], outputs=["i4", *FLOATS]) | draw.pick({}, {"truncate": 3})
        pair.agree(name, x, sigma, axes=axes, scale=300, slack=1, **options)


@pytest.mark.parametrize("name", ["uniform_filter", "maximum_filter", "minimum_filter"])
def test_boxes(name):
    for draw in draws(1.5):
        x = image(draw, REAL + COMPLEX * (name == "uniform_filter"))
        axes, count = some_axes(draw, x)
        size = draw.shape(count, 1, 8)
        options = common(draw, x, count) | {"origin": [origin(draw, taps) for taps in size], "scale": 100}
        if not wraps_early(x, options) or (x.dtype.kind == "u" and options["cval"] >= 0):
            pair.agree(name, x, size, axes=axes, **options)


@pytest.mark.parametrize("name", ["uniform_filter1d", "maximum_filter1d", "minimum_filter1d"])
def test_runs(name):
    for draw in draws():
        x, size = image(draw, REAL + COMPLEX * ("uniform" in name)), draw.integer(1, 40)
        axis = draw.integer(-x.ndim, x.ndim - 1)
        pair.agree(name, x, size, axis, origin=origin(draw, size), scale=100, **common(draw, x))


@pytest.mark.parametrize("name", ["maximum_filter", "minimum_filter"])
def test_footprints(name):
    for draw in draws():
        x = image(draw, REAL)
        axes, count = some_axes(draw, x)
        cells = draw.rng.random(draw.shape(count, 2, 4)) < 0.6
        cells.flat[:2] = draw.rng.permutation([True, False])
        options = common(draw, x) | {"origin": origins(draw, cells.shape, axes, x.ndim)}
        if not wraps_early(x, options) and x.dtype != np.uint64:
            pair.agree(name, x, draw.pick(None, 3), draw.pick(cells, cells * 2.5), axes=axes, **options)


@pytest.mark.parametrize("dtype", INTEGERS[:6])
def test_integers_wrap_around(dtype, rng):
    x = rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, (70, 90), dtype, endpoint=True)
    total = host.correlate(x.astype("i8"), np.arange(12).reshape(3, 4))
    np.testing.assert_array_equal(ndimage.correlate(x, np.arange(12).reshape(3, 4)), total.astype(dtype))
    np.testing.assert_array_equal(ndimage.sobel(x), host.sobel(x.astype("i8")).astype(dtype))


# SciPy's 1-D rank filters misread other byte orders and output types, binary morphology takes no size, and
# `zoom` changes the shape.
@pytest.mark.parametrize(
    "name", [name for name in ndimage.__all__ if not name.startswith(("bin", "med", "per", "rank", "zoom"))]
)
def test_outputs_and_odd_inputs(name, rng):
    extra = [[1, 2, 4.5]] if name.startswith("co") else [] if name in ("sobel", "prewitt", "laplace") else [3]
    extra = [np.mean, 3] if name == "generic_filter" else extra
    x = rng.random(12)
    for each in (x.tolist(), x.astype(">f8"), x[:0], x[:1], np.ma.masked_less(x, 0.5)):
        pair.agree(name, each, *extra)
    pair.agree(name, x, *extra, output="f4")
    out = np.zeros(24, ">f8")[::2]
    assert getattr(ndimage, name)(x, *extra, output=out) is out
    np.testing.assert_allclose(out, getattr(host, name)(x, *extra), atol=1e-13)


def test_no_axes():
    pair.agree("correlate", np.float32(3), 2.5)
    pair.agree("correlate", np.arange(4), 2.5, axes=())
    pair.agree("gaussian_filter", np.float32(3), 1)
    pair.agree("laplace", np.arange(4.0), axes=())


@pytest.mark.parametrize("name", ndimage.__all__)
def test_signature(name):
    ours, theirs = (inspect.signature(getattr(module, name)).parameters.values() for module in (ndimage, host))
    assert [(each.name, each.kind, each.default) for each in ours] == [(p.name, p.kind, p.default) for p in theirs]


X, K = np.ones((4, 5)), np.ones((3, 3))


@pytest.mark.parametrize(
    ("name", "args", "kwargs"),
    [
        ("correlate", (X, K), {"mode": "symmetric"}),
        ("correlate", (X, K), {"mode": ["wrap", "wrap"]}),
        ("correlate", (X, K), {"origin": 2}),
        ("correlate", (X, K), {"origin": 0.5}),
        ("correlate", (X, K), {"origin": [0, 0, 0]}),
        ("correlate", (X, K), {"axes": (0, 0)}),
        ("correlate", (X, K), {"axes": (0, 2)}),
        ("correlate", (X, K), {"cval": 1j}),
        ("correlate", (X, K * 1j), {"cval": 1j}),
        ("correlate", (X, K * 1j), {"output": X.copy()}),
        ("correlate", (X, K), {"output": K.copy()}),
        ("correlate", (X, K), {"output": np.broadcast_to(0.0, X.shape)}),
        ("correlate", (X, K[0]), {}),
        ("correlate", (X, K[:0]), {}),
        ("correlate", (X.astype("f2"), K), {}),
        ("convolve1d", (X, []), {}),
        ("convolve1d", (X, [1, 2], 2), {}),
        ("gaussian_filter", (X, [1, 2, 3]), {}),
        ("gaussian_filter", (X, 1, -1), {}),
        ("gaussian_filter", (X, 1), {"radius": 1.5}),
        ("gaussian_filter1d", (X, 0), {}),
        ("gaussian_laplace", (X, 1), {"sigmas": 2}),
        ("uniform_filter1d", (X, 0), {}),
        ("uniform_filter1d", (X, 2.5), {}),
        ("maximum_filter", (X,), {}),
        ("maximum_filter", (X * 1j, 3), {}),
        ("minimum_filter", (X,), {"footprint": K * 0}),
        ("sobel", (X, 2), {}),
    ],
)
def test_errors(name, args, kwargs):
    pair.refuse(name, *args, **kwargs)


@pytest.mark.parametrize("dtype", FLOATS)
def test_a_flat_image_has_no_edges(dtype):
    for level in (0.1, 0.7, 123.456):
        for axis in (0, 1):
            x = np.full((99, 99), level, dtype)
            assert not ndimage.sobel(x, axis).any() and not ndimage.prewitt(x, axis).any()
