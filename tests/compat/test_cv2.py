import inspect
import re

import cv2 as host
import numpy as np
import pytest

from convfast.compat import cv2
from tests.compat.support import Pair, draws

pair = Pair(cv2, host)
DEPTHS = {"u1": [-1, 2, 3, 5, 6], "u2": [-1, 5, 6], "i2": [-1, 5, 6], "f4": [-1, 5], "f8": [-1, 6]}
BORDERS = [0, 1, 2, 4, 16, 20]
NAMES = [
    "filter2D",
    "sepFilter2D",
    "GaussianBlur",
    "blur",
    "boxFilter",
    "Sobel",
    "Scharr",
    "Laplacian",
    "dilate",
    "erode",
]


def image(draw):
    """An image, and a depth that OpenCV can filter it to."""
    kind = draw.pick("u1", *DEPTHS)
    shape = draw.shape(2, 1, 30) + draw.pick((), (), (1,), (3,), (4,))
    return draw.array(shape, kind, 256 if kind == "u1" else 3000), draw.pick(*DEPTHS[kind])


def anchor(draw, height, width):
    return draw.pick((-1, -1), (draw.integer(0, width - 1), draw.integer(-1, height - 1)))


def agree(draw, name, x, *args, gain=1, **kwargs):
    """OpenCV keeps some weights in float32 even for a float64 result."""
    options = {"slack": 1, "scale": 3000 * gain, "tolerance": 1e-12 if x.dtype == "f8" else 2e-6}
    pair.agree(name, x, *args, borderType=draw.pick(*BORDERS), **options, **kwargs)


def test_filter2D():
    for draw in draws(2):
        (x, depth), shape = image(draw), draw.shape(2, 1, draw.pick(4, 13))
        kernel = draw.pick(draw.array(shape, "f4", 0.5), draw.array(shape, "f8", 0.5), draw.array(shape, "i8", 3))
        delta, gain = draw.pick(0, 0, 128, -3.25), np.abs(kernel).sum() + 1
        agree(draw, "filter2D", x, depth, kernel, anchor=anchor(draw, *shape), delta=delta, gain=gain)


def test_sepFilter2D():
    for draw in draws(2):
        (x, depth), (height, width) = image(draw), draw.shape(2, 1, 9)
        across, down = draw.array(draw.pick(width, (width, 1)), "f4", 1), draw.array((1, height), "f4", 1)
        options = {"anchor": anchor(draw, height, width), "delta": draw.pick(0, 7.5), "gain": height * width}
        agree(draw, "sepFilter2D", x, depth, across, down, **options)


def test_GaussianBlur():
    for draw in draws(3):
        x, _ = image(draw)
        if draw.pick(True, False):
            x = np.where(x > x.mean(), x.max(), 0).astype(x.dtype)  # sharp edges show a kernel's rounding
        size = draw.pick((0, 0), tuple(2 * half + 1 for half in draw.shape(2, 0, 8)))
        sigma = draw.pick(draw.rng.uniform(0.3, 6), 0 if size[0] else 1)
        agree(draw, "GaussianBlur", x, size, sigma, sigmaY=draw.pick(0, 0, 1.7), hint=draw.pick(0, 1))


def test_boxes():
    for draw in draws(1.5):
        (x, depth), (height, width) = image(draw), draw.shape(2, 1, 12)
        at, normalize = anchor(draw, height, width), draw.pick(True, False)
        if 1 in x.shape[:2]:  # OpenCV may shrink the box, and then refuse the anchor
            at = (-1, -1)
        if height * width == 2 and x.dtype == "u1":  # OpenCV wraps this mean around at 255
            x = x // 2
        agree(draw, "blur", x, (width, height), anchor=at, gain=10)
        agree(draw, "boxFilter", x, depth, (width, height), anchor=at, normalize=normalize, gain=10 * height * width)


@pytest.mark.parametrize("name", ["Sobel", "Scharr", "Laplacian"])
def test_derivatives(name):
    for draw in draws(1.5):
        x, depth = image(draw)
        size = -1 if name == "Scharr" else draw.pick(1, 3, 5, 7, *[-1] * (name == "Sobel"))
        orders = draw.pick((0, 1), (1, 0), *[(1, 1), (2, 0), (1, 2)] * (size > 0)) * (name != "Laplacian")
        if size < 0 and x.dtype == "i2":  # OpenCV saturates these before it scales them
            x //= 4
        options = {"scale": draw.pick(1, 0.125, -2), "delta": draw.pick(0, 10)}
        arguments = [x, depth, *orders, None, *[size] * (name != "Scharr"), *options.values()]
        agree(draw, name, *arguments, gain=4 ** max(size, 3))


@pytest.mark.parametrize("name", ["dilate", "erode"])
def test_morphology(name):
    for draw in draws(2):
        (x, _), shape = image(draw), draw.shape(2, 1, 6)
        kernel = draw.pick(None, np.ones(shape), (draw.rng.random(shape) < 0.6).astype("u1"))
        value = draw.pick({}, {}, {"borderValue": 99}, {"borderValue": (7, 300.0, 77.6)})
        at = anchor(draw, *((3, 3) if kernel is None else shape))
        pair.agree(name, x, kernel, None, at, draw.pick(0, 1, 1, 2, 3), draw.pick(0, *BORDERS), scale=1e-9, **value)


def test_a_nan_under_a_zero_tap_and_non_finite_kernels():
    for draw in draws(0.3):
        x, kernel = draw.array((9, 9), "f8"), draw.rng.integers(-1, 2, (3, 4)) + np.eye(3, 4) * 3
        pair.agree("filter2D", draw.spoiled(x), -1, kernel)
        pair.agree("filter2D", x, -1, draw.spoiled(kernel))
        pair.agree("sepFilter2D", draw.spoiled(x), -1, kernel[0], kernel[1])


def test_unusual_arguments(rng):
    x = rng.integers(0, 256, (6, 7), "u1")
    pair.agree("dilate", x, (3, 3))
    pair.agree("dilate", x > 200, None)
    pair.agree("filter2D", x, host.CV_32FC3, np.array([1, 2, 3]))
    pair.agree("filter2D", x, -1, 0.5, slack=1)
    pair.agree("blur", x[0], [3, 1], slack=1)
    pair.agree("blur", x.astype("i8"), np.array([3, 3]), anchor=None, slack=1)
    pair.agree("boxFilter", x, host.CV_32S, (3, 3), normalize=False)
    pair.agree("GaussianBlur", x, None, 1, borderType=host.BORDER_WRAP, slack=1)


def test_dst_is_used_if_it_fits(rng):
    x = rng.random((6, 7, 3), "f4")
    expected, unfit = host.blur(x, (3, 3)), np.zeros((6, 7, 3))
    assert cv2.blur(x, (3, 3), unfit).dtype == "f4" and not unfit.any()
    assert cv2.blur(x, (3, 3), dst=x) is x
    np.testing.assert_allclose(x, expected, atol=1e-6)


def test_umat_is_passed_on():
    assert isinstance(cv2.blur(host.UMat(np.ones((4, 4), "u1")), (3, 3)), host.UMat)


def test_constants():
    constants = {name: value for name, value in vars(cv2).items() if re.fullmatch("[A-Z][A-Z0-9]+_[A-Z0-9_]+", name)}
    assert len(constants) > 20 and constants == {name: getattr(host, name) for name in constants}
    assert cv2.error is host.error


@pytest.mark.parametrize("name", NAMES)
def test_signature(name):
    documented = re.findall(r"\w+", getattr(host, name).__doc__.partition("(")[2].partition(")")[0])
    assert list(inspect.signature(getattr(cv2, name)).parameters)[: len(documented)] == documented


X, K = np.ones((5, 6), "f4"), np.ones((3, 3), "f4")


@pytest.mark.parametrize(
    ("name", "args"),
    [
        ("blur", (None, (3, 3))),
        ("blur", (X[:0], (3, 3))),
        ("blur", (X.tolist(), (3, 3))),
        ("blur", (np.ones((2, 3, 4, 5), "u1"), (3, 3))),
        ("blur", (X, 3)),
        ("blur", (X, (3.0, 3))),
        ("blur", (X, (0, 3))),
        ("blur", (X.astype("u1"), (3, 3), None, (3, 0))),
        ("blur", (X.astype("u1"), (3, 3), None, (-1, -1), host.BORDER_WRAP)),
        ("filter2D", (X.astype("i4"), -1, K)),
        ("filter2D", (X, 1, K)),
        ("filter2D", (X, -1, None)),
        ("sepFilter2D", (X, -1, K, K)),
        ("GaussianBlur", (X, (4, 3), 1)),
        ("GaussianBlur", (X, (0, 0), 0)),
        ("Sobel", (X, -1, 0, 0)),
        ("Sobel", (X, -1, 3, 0)),
        ("Sobel", (X, -1, 1, 0, None, 33)),
        ("Scharr", (X, -1, 1, 1)),
        ("Laplacian", (X, -1, None, 2)),
        ("Laplacian", (X, -1, None, -1)),
        ("dilate", (X, K, None, (-1, -1), 1.5)),
    ],
)
def test_errors(name, args):
    pair.refuse(name, *args)
