"""The drop-ins for medians and morphology, against their hosts."""

import numpy as np
import pytest

from convfast import compat

from .support import FLOATS, INTEGERS, Pair, assert_same, current_hosts, draws, outcome

ndimage = Pair(compat.ndimage, pytest.importorskip("scipy.ndimage"))
signal = Pair(compat.signal, pytest.importorskip("scipy.signal"))
cv2 = Pair(compat.cv2, pytest.importorskip("cv2"))

pytestmark = current_hosts

MODES = ["reflect", "mirror", "nearest", "wrap", "constant"]
EXACT = 1e-300


def random_call(draw, types, ndim=None):
    """An array, and the options of a window that is no longer than it."""
    x = draw.array(draw.shape(ndim or draw.pick(1, 2, 2, 3), 5, 12), draw.pick(*types))
    axes = draw.pick(None, None, tuple(draw.rng.permutation(x.ndim)[: draw.integer(1, x.ndim)].tolist()))
    sides = draw.shape(len(axes or x.shape), 1, 5)
    footprint = draw.rng.random(sides) < 0.7
    footprint.flat[0] = True
    options = draw.pick({"size": sides}, {"size": draw.integer(3, 4)}, {"footprint": footprint})
    shift = draw.pick(0, 0, -1, 1) if min(sides) > 2 else 0
    return x, {**options, "axes": axes, "mode": draw.pick(*MODES), "cval": draw.pick(0, 1), "origin": shift}


def test_rank_filters():
    for draw in draws():
        x, options = random_call(draw, [*INTEGERS, *FLOATS, "?"], draw.pick(2, 3))
        options.update(cval=draw.pick(0, 1, 2.5), output=draw.pick(None, None, "f8", "i2"))
        if x.dtype == bool or "size" in options:
            options["cval"] = 1
        ndimage.agree("median_filter", x, **options, tolerance=EXACT)
        ndimage.agree("rank_filter", x, draw.pick(0, -1), **options, tolerance=EXACT)
        ndimage.agree("percentile_filter", x, draw.pick(10, 33.3, -20, 100), **options, tolerance=EXACT)


@pytest.mark.parametrize("dtype", ["u1", "i8", "f2", "f8"])
def test_running_ranks(dtype):
    for draw in draws(0.1):
        x = draw.array(200, dtype)
        options = {"size": draw.integer(5, 60), "mode": draw.pick(*MODES), "cval": draw.pick(0, 2.5, 300)}
        ndimage.agree("rank_filter", x, draw.pick(1, 3, -2), **options, tolerance=EXACT)


def test_a_vector_keeps_its_footprints_holes_and_its_outputs_type():
    x, footprint = np.array([5, 1, 9, 3, 7.0]), np.array([1, 0, 0, 1, 1])
    expected = ndimage.host.median_filter(x[None], footprint=footprint[None])[0]
    np.testing.assert_array_equal(compat.ndimage.median_filter(x, footprint=footprint, output="f4"), expected)


def test_nans_are_left_out():
    x = np.array([1, np.nan, 3, 9, np.nan, np.nan, np.nan])
    np.testing.assert_array_equal(compat.ndimage.median_filter(x, 3), [1, 3, 9, 9, 9, np.nan, np.nan])


@pytest.mark.parametrize(
    "name", ["grey_erosion", "grey_dilation", "grey_opening", "grey_closing", "white_tophat", "black_tophat"]
)
def test_grey_morphology(name):
    for draw in draws(0.4):
        x, options = random_call(draw, [*INTEGERS, *FLOATS, "?"])
        if "footprint" in options and draw.pick(True, False):
            options["structure"] = np.zeros(options["footprint"].shape)
        ndimage.agree(name, x, **options, tolerance=EXACT)


@pytest.mark.parametrize("name", ["binary_erosion", "binary_dilation", "binary_opening", "binary_closing"])
def test_binary_morphology(name):
    for draw in draws(0.4):
        x, options = random_call(draw, ["?", "u1", "f4"])
        x = x * (draw.rng.random(x.shape) < draw.pick(0.1, 0.95))
        kept = {"axes": options["axes"], "origin": options["origin"], "border_value": options["cval"]}
        count = draw.pick(1, 1, 2, 40)
        ndimage.agree(name, x, options.get("footprint"), count, brute_force=True, **kept)


def test_what_is_left_to_scipy():
    x = np.arange(30.0).reshape(5, 6) % 7
    ndimage.agree("grey_dilation", x, structure=[[0, 1], [2, 0]])
    ndimage.agree("binary_dilation", x == 0, mask=x < 5)
    ndimage.agree("binary_erosion", x > 0, iterations=0)
    ndimage.agree("generic_filter", x, np.ptp, 3)
    ndimage.agree("generic_filter", x, np.std, 3, extra_keywords={"ddof": 1})


@pytest.mark.parametrize("prefix", ["", "nan"])
@pytest.mark.parametrize("name", ["mean", "median", "std", "var", "sum", "min", "max"])
def test_generic_filter_knows_numpys_statistics(name, prefix, monkeypatch):
    function, host = getattr(np, prefix + name), ndimage.host.generic_filter
    monkeypatch.delattr(ndimage.host, "generic_filter")
    for draw in draws(0.05):
        x, options = random_call(draw, FLOATS if name in ("std", "var") else ["u1", "i2", *FLOATS], 2)
        x = draw.spoiled(x, [np.nan]) if x.dtype.kind == "f" else x // 8
        theirs, _ = outcome(host, x, function, **options)
        assert_same(compat.ndimage.generic_filter(x, function, **options), theirs)


def test_bad_arguments_raise_as_in_scipy():
    x = np.ones((4, 4))
    for options in ({}, {"size": 0}, {"size": (3,)}, {"footprint": np.zeros((2, 2))}, {"size": 3, "origin": 2}):
        ndimage.refuse("median_filter", x, **options)
    ndimage.refuse("rank_filter", x, 9, 3)
    ndimage.refuse("percentile_filter", x, 101, 3)
    ndimage.refuse("grey_opening", x)
    ndimage.refuse("binary_erosion", x, np.ones(3))
    ndimage.refuse("binary_dilation", x, iterations=1.5)
    signal.refuse("medfilt", x, 2)
    signal.refuse("medfilt", x > 0)
    signal.refuse("medfilt2d", x[0])
    cv2.refuse("medianBlur", x.astype("u1"), 4)
    cv2.refuse("morphologyEx", x, 8, None)
    cv2.refuse("morphologyEx", x, cv2.host.MORPH_HITMISS, None)


def test_medfilt():
    for draw in draws(0.5):
        x = draw.array(draw.shape(draw.pick(1, 2, 2, 3), 2, 14), draw.pick(*INTEGERS, *FLOATS))
        sides = draw.pick(None, 5, [2 * half + 1 for half in draw.shape(x.ndim, 0, 3)])
        signal.agree("medfilt2d" if x.ndim == 2 and draw.pick(True, False) else "medfilt", x, sides, tolerance=EXACT)


def test_median_blur():
    for draw in draws(0.5):
        side = draw.pick(1, 3, 5, 9, 31)
        dtype = draw.pick("u1", "u2", "i2", "f4") if side <= 5 else "u1"
        x = draw.array((*draw.shape(2, 2, 60), *draw.pick((), (1,), (3,), (4,))), dtype)
        cv2.agree("medianBlur", x, side, tolerance=EXACT)


def test_morphology_ex():
    for draw in draws():
        op = draw.integer(0, 7)
        dtype, channels = ("u1", ()) if op == 7 else (draw.pick("u1", "u2", "i2", "f4"), draw.pick((), (1,), (3,)))
        x = draw.array((*draw.shape(2, 6, 20), *channels), dtype, 255 if dtype == "u1" else 30_000)
        kernel = draw.rng.integers(-(op == 7), 2, draw.shape(2, 2, 5)).astype("i1" if op == 7 else "u1")
        kernel[kernel.shape[0] // 2, kernel.shape[1] // 2] = 1
        options = {"iterations": draw.pick(1, 1, 2), "borderType": draw.pick(0, 0, 1, 4)}
        cv2.agree("morphologyEx", x, op, draw.pick(kernel, kernel, None), **options, tolerance=EXACT)


def test_scikit_image_reaches_the_drop_ins(monkeypatch):
    filters, morphology = pytest.importorskip("skimage.filters"), pytest.importorskip("skimage.morphology")
    x, disk = np.random.default_rng(0).integers(0, 256, (30, 40), np.uint8), morphology.disk(3)
    calls = [filters.median, morphology.opening, morphology.white_tophat]
    expected = [call(x, disk) for call in calls]
    for routine in ("rank_filter", "min_or_max_filter"):
        monkeypatch.delattr(ndimage.host._nd_image, routine)
    with compat.patch("ndimage"):
        np.testing.assert_array_equal([call(x, disk) for call in calls], expected)
