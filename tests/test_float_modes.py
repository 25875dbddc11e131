"""Helpers compute as the calling thread does, whatever it has set."""

import contextlib
import ctypes
import platform
import sys

import numpy as np
import pytest

import convfast as cf

# Where glibc's fenv_t keeps the vector unit's settings, and the bits that flush to zero and that round upward.
SETTINGS = {"x86_64": (7, {"flush": 0x8040, "upward": 0x4000}), "aarch64": (0, {"flush": 1 << 24, "upward": 1 << 22})}


@contextlib.contextmanager
def float_mode(name):
    if sys.platform == "win32":
        control, mask = ctypes.CDLL("ucrtbase")._controlfp, 0x3000300
        usual = control(0, 0)
        control({"flush": 0x1000000, "upward": 0x200}[name], mask)
        try:
            yield
        finally:
            control(usual, mask)
    elif platform.libc_ver()[0] == "glibc" and platform.machine() in SETTINGS:
        library, (word, bits) = ctypes.CDLL("libm.so.6"), SETTINGS[platform.machine()]
        usual = (ctypes.c_uint32 * 8)()
        library.fegetenv(usual)
        changed = type(usual)(*usual)
        changed[word] |= bits[name]
        library.fesetenv(changed)
        try:
            yield
        finally:
            library.fesetenv(usual)
    else:
        pytest.skip("sets the mode through glibc or the Windows runtime")


@pytest.mark.parametrize("mode", ["flush", "upward"])
def test_threads_change_no_bit(mode, rng):
    x, kernel = (rng.random((1000, 1000)) * (1e-39 if mode == "flush" else 1)).astype("f4"), rng.random((5, 5))

    def bits(workers):
        return np.stack([cf.correlate(x, kernel, workers=workers).view("i4") for _ in range(3)])

    usual = bits(1)
    np.testing.assert_array_equal(bits(3), usual)
    with float_mode(mode):
        alone, helped = bits(1), bits(3)
    assert (alone != usual).any()
    np.testing.assert_array_equal(helped, alone)
    np.testing.assert_array_equal(bits(3), usual)
