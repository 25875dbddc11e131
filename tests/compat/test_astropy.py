import inspect

import numpy as np
import pytest
from astropy import convolution as host
from astropy import units
from astropy.nddata import NDData
from astropy.utils.exceptions import AstropyUserWarning
from astropy.utils.masked import Masked

from convfast.compat import astropy
from tests.compat.support import Pair, current_hosts, draws

pair = Pair(astropy, host)
BOUNDARIES = [None, "fill", "wrap", "extend"]


@current_hosts
def test_every_option():
    for draw in draws(4):
        ndim = draw.integer(1, 3)
        x = draw.array(draw.shape(ndim, 5, 9), draw.pick("f8", "f8", "f4", ">f4", "u1", "i8", "?"))
        if x.dtype.kind == "f" and draw.integer(0, 2):
            x[draw.rng.random(x.shape) < draw.pick(0.1, 0.8)] = np.nan
        kernel = draw.rng.integers(draw.pick(-1, 0, 1), 5, [draw.pick(1, 3, 5) for _ in range(ndim)]).astype(float)
        kernel.flat[0] += max(1 - kernel.sum(), 0)
        hidden = draw.rng.random(x.shape) < 0.2
        x, mask = draw.pick((x, None), (x, None), (x, hidden), (np.ma.array(x, mask=hidden), None))
        treatment = draw.pick("interpolate", "interpolate", "fill")
        flags = draw.pick(True, False), mask, draw.pick(True, False)
        pair.agree("convolve", x, kernel, draw.pick(*BOUNDARIES), draw.pick(0, 2.5, np.nan), treatment, *flags)


def test_non_finite_kernels_and_infinite_data():
    for draw in draws(0.5):
        x, kernel = draw.array((6, 7), "f8"), draw.rng.integers(0, 3, (3, 3)) + np.eye(3)
        x, kernel = draw.pick((draw.spoiled(x, [np.inf, np.nan]), kernel), (x, draw.spoiled(kernel, [np.inf, np.nan])))
        pair.agree("convolve", x, kernel, draw.pick(*BOUNDARIES), normalize_kernel=draw.pick(True, False))


def test_astropy_objects(rng):
    x, kernel = rng.random((9, 9)), host.Gaussian2DKernel(0.8)
    pair.agree("convolve", x.tolist(), kernel)
    pair.agree("convolve", NDData(x, mask=x > 0.8, unit="m"), kernel)
    pair.agree("convolve", np.ma.array(x), kernel)
    ours, theirs = (module.convolve(x.astype("f4") * units.m, kernel) for module in (astropy, host))
    assert (ours.unit, ours.dtype) == (theirs.unit, theirs.dtype) and units.allclose(ours, theirs)
    np.testing.assert_allclose(astropy.convolve(Masked(x, x > 0.8), kernel), host.convolve(x, kernel, mask=x > 0.8))


def test_two_kernels_give_a_kernel():
    with pytest.warns(AstropyUserWarning, match="Both array and kernel"):
        ours, theirs = (
            each.convolve(host.Box1DKernel(5), host.Gaussian1DKernel(1), "wrap") for each in (astropy, host)
        )
    assert (type(ours), ours.separable, ours.is_bool) == (type(theirs), theirs.separable, theirs.is_bool)
    np.testing.assert_allclose(ours.array, theirs.array)


def test_inputs_are_left_alone():
    x = np.array([1, np.nan, 3])
    astropy.convolve(x, [1, 1, 1], nan_treatment="fill", mask=np.array([1, 0, 0]))
    np.testing.assert_array_equal(x, [1, np.nan, 3])


def test_signature():
    ours, theirs = (inspect.signature(module.convolve).parameters for module in (astropy, host))
    assert [(key, ours[key].default) for key in ours] == [(key, theirs[key].default) for key in theirs]


@pytest.mark.parametrize(
    "args",
    [
        ([1, 2, 3], [1, 1]),
        ([1, 2, 3], [1] * 5, None),
        ([1, 2, 3], [1], "mirror"),
        ([1, 2, 3], [1], "fill", 0, "omit"),
        ([1, 2, 3], [1, 0, -1]),
        ([1, np.nan, 3], [1, 0, -1], "fill", 0, "interpolate", False),
        pytest.param(([1, 2, 3], np.ma.masked_equal([1, 2, 1], 2)), marks=current_hosts),
        ([1, 2, 3], [[1]]),
        ([], [1]),
        (["a"], [1]),
        (1, 1),
        (np.ones((1,) * 4), np.ones((1,) * 4)),
    ],
)
def test_errors(args):
    pair.refuse("convolve", *args)
