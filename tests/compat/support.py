"""Seeded draws of arrays and arguments, and the comparison with a host."""

import os
import platform
import sys
import warnings

import numpy as np
import pytest

DRAWS = int(os.environ.get("CONVFAST_EXAMPLES", "120"))
INTEGERS = ["u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8"]
FLOATS = ["f4", "f8"]
COMPLEX = ["c8", "c16"]

# The drop-ins follow today's hosts. Python 3.10 gets older ones, which differ in a few corners.
current_hosts = pytest.mark.skipif(sys.version_info < (3, 11), reason="the hosts for Python 3.10 behave differently")
x86_only = pytest.mark.skipif(
    platform.machine() not in ("x86_64", "AMD64"), reason="elsewhere, SciPy's compiler may fuse its multiply-adds"
)


class Draw:
    def __init__(self, seed):
        self.seed, self.rng = seed, np.random.default_rng(seed)

    def pick(self, *choices):
        return choices[self.rng.integers(len(choices))]

    def integer(self, low, high):
        return int(self.rng.integers(low, high + 1))

    def shape(self, ndim, low, high):
        return tuple(self.integer(low, high) for _ in range(ndim))

    def array(self, shape, dtype, top=100):
        """Values up to `top` in size, in one of several layouts."""
        dtype = np.dtype(dtype)
        values = self.rng.uniform(0 if dtype.kind == "u" else -top, top, shape)
        if dtype.kind == "c":
            values = values + 1j * self.rng.uniform(-top, top, shape)
        array = np.asarray(values > 0 if dtype.kind == "b" else values).astype(dtype)
        return self.pick(array, array, array.copy("F"), np.flip(np.flip(array).copy()))

    def spoiled(self, array, values=(np.nan, np.inf, -np.inf)):
        array = array.copy()
        for _ in range(self.integer(1, 2)):
            array.flat[self.rng.integers(array.size)] = self.pick(*values)
        return array


def draws(share=1.0):
    return map(Draw, range(int(DRAWS * share)))


def assert_same(ours, theirs, tolerance=None, slack=0, scale=None, note=""):
    """The same type, shape and non-finite values. Floats agree relative to `scale`, and integers within `slack`."""
    assert (type(ours), ours.dtype, ours.shape) == (type(theirs), theirs.dtype, theirs.shape), note
    if ours.dtype.kind == "b":
        np.testing.assert_array_equal(ours != 0, theirs.view("u1") != 0, note)
    elif ours.dtype.kind in "iu" and not slack:
        np.testing.assert_array_equal(ours, theirs, note)
    elif ours.dtype.kind in "iu":
        assert np.abs(ours.astype(float) - theirs).max() <= slack, note
    else:
        tolerance = tolerance or {16: 2e-3, 32: 2e-5, 64: 1e-12}[np.finfo(ours.dtype).bits]
        scale = scale or np.abs(theirs[np.isfinite(theirs)]).max(initial=1)
        np.testing.assert_allclose(ours, theirs, rtol=0, atol=tolerance * float(scale), err_msg=note)


def outcome(function, *args, **kwargs):
    """The result, and the types of the warnings."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        return function(*args, **kwargs), {each.category for each in caught}


def brief(value):
    return f"{value.dtype}{value.shape}" if isinstance(value, np.ndarray) else repr(value)


class Pair:
    """A drop-in module and its host."""

    def __init__(self, ours, host):
        self.ours, self.host = ours, host

    def agree(self, name, *args, tolerance=None, slack=0, scale=None, **kwargs):
        note = f"{name}({', '.join([*map(brief, args), *(f'{key}={brief(kwargs[key])}' for key in kwargs)])})"
        theirs, expected_warnings = outcome(getattr(self.host, name), *args, **kwargs)
        ours, our_warnings = outcome(getattr(self.ours, name), *args, **kwargs)
        assert_same(ours, theirs, tolerance, slack, scale, note)
        assert our_warnings - {RuntimeWarning} == expected_warnings - {RuntimeWarning}, note
        assert our_warnings <= expected_warnings, note
        assert ours.flags.c_contiguous or not theirs.flags.c_contiguous, note

    def refuse(self, name, *args, **kwargs):
        """Both raise, with the same type of exception."""
        raised = []
        for module in (self.ours, self.host):
            try:
                outcome(getattr(module, name), *args, **kwargs)
            except Exception as error:
                raised.append(type(error))
        assert len(raised) == 2 and raised[0] is raised[1], raised
