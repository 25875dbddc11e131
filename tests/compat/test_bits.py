"""The drop-ins that promise their host's very bits: `scipy.ndimage`'s sums, and OpenCV's integers."""

import cv2 as opencv
import numpy as np
import pytest
from scipy import ndimage as scipy_ndimage

from convfast.compat import cv2, ndimage
from tests.compat.support import brief, current_hosts, draws, x86_only
from tests.support import LAYOUTS, laid_out

pytestmark = [pytest.mark.usefixtures("target", "tiles"), current_hosts]
MODES = ["reflect", "constant", "nearest", "mirror", "wrap"]


def image(draw, kinds=("f8", "f8", "f4", "f4", "u1", "i2", "u2", "i4", "c8", "c16")):
    ndim = draw.pick(1, 2, 2, 2, 3)
    x = draw.array(draw.shape(ndim, 6, (200, 45, 12)[ndim - 1]), draw.pick(*kinds))
    if x.dtype.kind == "f" and draw.pick(True, False, False):  # flat and tied data, with both zeros
        x = np.round(x / 70) * draw.pick(0.2, 1)
    return laid_out(x, draw.pick("C", *LAYOUTS))


def options(draw, x):
    """Integer results are left to a test of their own, since a sum just short of an integer is rounded up."""
    outputs = ["c8", "c16"] if x.dtype.kind == "c" else ["f4", "f8"]
    output = draw.pick(*outputs, *[x.dtype.newbyteorder("=")] * 2 * (x.dtype.kind in "fc"))
    return {"mode": draw.pick(*MODES), "output": np.dtype(output), "cval": draw.pick(0, 0, 0.7)}


def assert_same_bits(name, *args, **kwargs):
    ours, theirs = (getattr(module, name)(*args, **kwargs) for module in (ndimage, scipy_ndimage))
    note = f"{name}({', '.join(map(brief, args))}, {kwargs})"
    np.testing.assert_array_equal(ours, theirs, note, strict=True)
    assert ours.tobytes() == theirs.tobytes(), f"{note} differs in the sign of a zero"


@x86_only
@pytest.mark.parametrize("name", ["correlate", "convolve"])
def test_dense(name):
    for draw in draws(0.5):
        x = image(draw)
        kernel = draw.array(draw.shape(x.ndim, 1, 6), draw.pick("f8", "f4", *["c16"] * (x.dtype.kind == "c")), 1)
        kernel = kernel * (draw.rng.random(kernel.shape) < 0.8)
        assert_same_bits(name, x, kernel, origin=draw.pick(0, 0, -(min(kernel.shape) // 2)), **options(draw, x))


@x86_only
@pytest.mark.parametrize("name", ["correlate1d", "convolve1d"])
def test_lines(name):
    for draw in draws(0.7):
        x, kernel = image(draw), draw.array(draw.integer(1, 12), "f8", 1)
        kernel = draw.pick(kernel, kernel + kernel[::-1], kernel - kernel[::-1])
        kernel[0] = np.nextafter(kernel[0], draw.pick(kernel[0], 1)) if kernel[0] else 0  # mirrored but for round-off
        assert_same_bits(name, x, kernel, draw.integer(0, x.ndim - 1), **options(draw, x))


@x86_only
def test_gaussians():
    for draw in draws(0.7):
        x, sigma = image(draw), draw.pick(float, np.float32)(draw.rng.uniform(0.1, 3))
        settings = options(draw, x)
        sigmas = [draw.pick(0, sigma, 1.1) for _ in x.shape]
        assert_same_bits("gaussian_filter", x, draw.pick(sigma, sigmas), **settings)
        assert_same_bits("gaussian_filter1d", x, sigma, 0, draw.integer(0, 4), **settings)
        settings["cval"] = 0  # a derivative's is in the table of host bugs
        assert_same_bits("gaussian_filter", x, sigma, [draw.integer(0, 2) for _ in x.shape], **settings)
        assert_same_bits("gaussian_laplace", x, draw.pick(sigma, sigma, 0, sigmas), **settings)
        assert_same_bits("gaussian_gradient_magnitude", x, draw.pick(sigma, sigmas), truncate=3, **settings)


@x86_only
def test_edges():
    for draw in draws(0.5):
        x = image(draw)
        settings = options(draw, x) | draw.pick({}, {"mode": [draw.pick(*MODES) for _ in x.shape]})
        assert_same_bits(draw.pick("sobel", "prewitt"), x, draw.integer(0, x.ndim - 1), **settings)
        assert_same_bits("laplace", x, **settings)


@x86_only
def test_integer_results_of_noise():
    for draw in draws(0.5):
        x, mode = image(draw, ("u1", "u1", "i1", "i2", "u2", "i4", "f8")), draw.pick(*MODES)
        settings = {"mode": mode, "output": draw.pick(x.dtype if x.dtype.kind != "f" else "i8", "u1", "i2")}
        assert_same_bits("gaussian_filter", x, draw.rng.uniform(0.6, 3), draw.pick(0, 0, 1), **settings)
        assert_same_bits("correlate", x, draw.array((3,) * x.ndim, "f8", 2), **settings)
        assert_same_bits("sobel", x, 0, **settings)


@pytest.mark.parametrize("dtype", ["u1", "u2", "i2", "i4"])
def test_means_of_integers(dtype):
    for draw in draws(0.3):
        top = min(np.iinfo(dtype).max, 10**6)
        x = draw.array(draw.shape(2, 5, 60), dtype, top)
        x = draw.pick(x, top - (x % 3 == 0).astype(dtype))
        size = draw.pick(draw.integer(2, 11), draw.integer(12, 200))
        assert_same_bits("uniform_filter", x, size, mode=draw.pick("nearest", "constant", "wrap"))


@x86_only
def test_an_axis_at_a_time(rng):
    """Windows that are too large to fuse."""
    for dtype in ("f4", "f8", "c8", "u1"):
        assert_same_bits("gaussian_filter", (rng.random((20, 21, 22, 9)) * 200).astype(dtype), 3.3, mode="nearest")


@pytest.mark.parametrize("dtype", ["u1", "u2"])
def test_opencvs_gaussian_blur(dtype):
    for draw in draws():
        x = draw.array(draw.shape(2, 1, 40) + draw.pick((), (3,)), dtype, np.iinfo(dtype).max + 1)
        x = draw.pick(x, x // 64 * 2, np.where(x > x.mean(), np.iinfo(dtype).max, 0).astype(dtype))  # with many ties
        size = draw.pick((0, 0), (3, 3), (5, 5), tuple(2 * half + 1 for half in draw.shape(2, 0, 40)))
        settings = {"sigmaY": draw.pick(0, 0, 1.7), "borderType": draw.pick(0, 1, 2, 4)}
        sigma = draw.pick(draw.rng.uniform(0.3, 12), 0 if size[0] else 1)
        ours, theirs = (module.GaussianBlur(x, size, sigma, **settings) for module in (cv2, opencv))
        np.testing.assert_array_equal(ours, theirs, f"{brief(x)} {size} {sigma} {settings}")


@pytest.mark.parametrize("dtype", ["u1", "u2", "i2"])
def test_opencvs_whole_sums_and_odd_means(dtype):
    for draw in draws(0.4):
        x = draw.array(draw.shape(2, 2, 40) + draw.pick((), (3,)), dtype, 256 if dtype == "u1" else 2000)
        box, depth = tuple(2 * half + 1 for half in draw.shape(2, 0, 12)), draw.pick(-1, opencv.CV_32F)
        for name, *arguments in [
            ("blur", box),
            ("boxFilter", opencv.CV_32F, box, None, (-1, -1), False),
            ("Sobel", depth, 1, 0, None, draw.pick(1, 3, 5)),
            ("Laplacian", depth, None, draw.pick(1, 3)),
            ("filter2D", depth, draw.rng.integers(-4, 5, draw.shape(2, 1, 6)).astype("f4")),
        ]:
            ours, theirs = (getattr(module, name)(x, *arguments) for module in (cv2, opencv))
            np.testing.assert_array_equal(ours, theirs, f"{name} {brief(x)} {arguments}")


@x86_only
@pytest.mark.parametrize("shape", [(70, 320), (61, 131, 3), (9, 30, 140)])
def test_sizes_that_share_loads(shape):
    for draw in draws(0.05):
        x = draw.array(shape, draw.pick("f8", "f4")).copy()[:, draw.pick(0, 1) :]
        chosen, sigmas = options(draw, x), [draw.pick(0.6, 1, 2.3, 9) if size > 3 else 0 for size in shape]
        assert_same_bits("gaussian_filter", x, sigmas, draw.pick(0, 1), **chosen | {"cval": 0})
        assert_same_bits("gaussian_laplace", x, sigmas[0], **chosen | {"cval": 0})
        kernel = draw.array([draw.integer(1, 9 if size > 9 else 2) for size in shape], "f8", 1)
        assert_same_bits("correlate", draw.spoiled(x, [np.inf]), kernel * (kernel < 0.9), **chosen)
