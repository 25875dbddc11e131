"""`zoom` and `shift` give SciPy's bits."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import ndimage as host
from skimage import data, transform

import convfast as cf
from convfast import compat
from convfast.compat import _ndimage_splines, ndimage
from tests.compat.support import FLOATS, INTEGERS, Pair, current_hosts, draws, outcome, x86_only
from tests.compat.test_ndimage import MODES

pytestmark = [x86_only, current_hosts]


@pytest.fixture
def ours(monkeypatch):
    """Lists the calls that were not left to SciPy."""
    calls, resample = [], _ndimage_splines.resample
    monkeypatch.setattr(_ndimage_splines, "resample", lambda *given: calls.append(resample(*given)))
    return calls


@pytest.mark.parametrize("name", ["zoom", "shift"])
def test_random_calls(name, ours, target, tiles):
    for draw in draws(2):
        x = draw.array(draw.shape(draw.integer(1, 4), 1, draw.pick(4, 12)), draw.pick(*INTEGERS, *FLOATS * 3, ">f8"))
        options = {"order": draw.integer(0, 3), "mode": draw.pick(*MODES), "cval": draw.pick(0, 0, 3, 2.5)}
        options |= {"prefilter": draw.pick(True, True, False), "output": draw.pick(None, None, float, np.int16)}
        if x.dtype.kind == "f" and options["output"] is not np.int16 and draw.integer(0, 3) == 0:
            x = draw.spoiled(x)
        if name == "zoom":
            amounts = [draw.pick(0.6, 1, 1.5, 2, draw.rng.uniform(0.6, 3)) for _ in x.shape]
            options["grid_mode"] = draw.pick(False, True)
        else:
            amounts = [draw.pick(0, 1, -0.5, -8, 24, draw.rng.uniform(-2, 2), draw.rng.normal(0, 30)) for _ in x.shape]
        (actual, warned), expected = (outcome(getattr(each, name), x, amounts, **options) for each in (ndimage, host))
        assert_array_equal(actual, expected[0], f"{x.shape} {amounts} {options}", strict=True)
        assert warned == expected[1]
    assert len(ours) > 0.75 * (draw.seed + 1)


@pytest.mark.parametrize("workers", [1, 3])
def test_programs_are_unchanged(workers, ours):
    photo = data.astronaut()[:150, :333]
    programs = [
        lambda: transform.resize(photo, (61, 700)),
        lambda: transform.resize(photo[..., 0] > 99, (200, 411)),
        lambda: transform.rescale(photo[..., 1], 2.3, order=3),
        lambda: host.shift(photo, (3.3, -70.5, 0), order=1),
    ]
    for program in programs:
        expected = program()
        with compat.patch("ndimage"), cf.set_workers(workers):
            assert_array_equal(program(), expected, strict=True)
    assert len(ours) == len(programs)


def test_an_output_is_filled_and_returned(rng, ours):
    x, out = rng.random((9, 20)), np.zeros((40, 36), ">f4").T[::2]
    assert ndimage.zoom(x, 2, out) is out
    assert_array_equal(out, host.zoom(x, 2, np.float32))
    with pytest.warns(RuntimeWarning, match="stored as 0"):
        assert ndimage.shift([np.nan, 1, 2], 0, int, order=0).tolist() == [0, 1, 2]
    assert len(ours) == 2


def test_what_is_left_to_scipy(rng, ours):
    pair, x = Pair(ndimage, host), rng.random((5, 6))
    pair.agree("zoom", x, 1.5, order=5)
    pair.agree("zoom", x + 1j, 2)
    pair.agree("zoom", x[:0], 2)
    pair.agree("shift", x > 0.5, 0.3, order=1)
    for options in ({"order": 6}, {"mode": "sideways"}, {"output": np.empty(3)}, {"output": np.float16}):
        pair.refuse("zoom", x, 2, **options)
        pair.refuse("shift", x, 2, **options)
    pair.refuse("zoom", x, (1, 2, 3))
    pair.refuse("zoom", x, np.nan)
    pair.refuse("zoom", 3.0, 2)
    assert not ours
