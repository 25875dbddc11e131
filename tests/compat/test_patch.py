import multiprocessing
import operator
import pickle
import subprocess
import sys
import types
import weakref
from fractions import Fraction
from pathlib import Path

import astropy.convolution
import cv2
import numpy as np
import pytest
import scipy.ndimage
import scipy.signal
from astropy import units

from convfast import compat

HOSTS = {
    compat.numpy: np,
    compat.signal: scipy.signal,
    compat.ndimage: scipy.ndimage,
    compat.cv2: cv2,
    compat.astropy: astropy.convolution,
}


def swapped():
    return [getattr(host, name) is getattr(ours, name) for ours, host in HOSTS.items() for name in ours._host.drop_ins]


def run_python(source):
    root = Path(compat.__file__).parents[2]
    done = subprocess.run([sys.executable, "-c", source], cwd=root, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.fixture
def new_module(monkeypatch):
    def make(name, source):
        monkeypatch.setitem(sys.modules, name, types.ModuleType(name))
        exec(source, vars(sys.modules[name]))
        return sys.modules[name]

    return make


def test_acts_at_once_and_is_undone():
    undo = compat.patch()
    with undo:
        assert swapped() == [True] * 57
        assert scipy.ndimage._filters.correlate1d is compat.ndimage.correlate1d
    assert not any(swapped())


def test_modules_that_imported_a_function(new_module):
    original = scipy.ndimage.sobel
    early = new_module("early", "from scipy.ndimage import sobel as edges")
    deliberate = new_module("deliberate", "from convfast.compat.ndimage import sobel")
    with compat.patch():
        late = new_module("late", "from scipy.ndimage import sobel")
        assert early.edges is late.sobel is compat.ndimage.sobel
    assert early.edges is late.sobel is original
    assert deliberate.sobel is compat.ndimage.sobel


def test_nesting_and_choosing_hosts():
    with compat.patch("cv2"):
        with compat.patch():
            assert all(swapped())
        assert sum(swapped()) == 12 and cv2.blur is compat.cv2.blur
    assert not any(swapped())
    with pytest.raises(ValueError, match="cannot patch 'scipy'"):
        compat.patch("scipy")


@pytest.mark.filterwarnings("ignore:dtype=.* is not supported by:DeprecationWarning")  # SciPy 1.15
def test_other_names_and_data_go_to_the_host():
    assert compat.ndimage.label is scipy.ndimage.label
    assert compat.cv2.__version__ == cv2.__version__
    with pytest.raises(AttributeError):
        _ = compat.signal.no_such_function
    thirds, wide = np.array([Fraction(1, 3)] * 2), np.ones((2, 2), np.longdouble)
    with compat.patch():
        assert scipy.signal.convolve(thirds, thirds).tolist() == [Fraction(1, 9), Fraction(2, 9), Fraction(1, 9)]
        assert scipy.signal.convolve2d(wide, wide).dtype == np.longdouble
        assert np.convolve([1, 2] * units.m, [3] * units.s).unit == units.m * units.s


@pytest.mark.parametrize("ours", HOSTS)
def test_no_other_name_hides_one_of_the_host(ours):
    shared = {name for name in vars(ours).keys() & vars(HOSTS[ours]).keys() if not name.startswith("_")}
    assert {name for name in shared if getattr(ours, name) != getattr(HOSTS[ours], name)} <= set(ours._host.drop_ins)


def test_no_array_is_kept_alive():
    for call in (compat.ndimage.uniform_filter, compat.ndimage.gaussian_laplace, compat.numpy.convolve):
        x = np.arange(70_000)
        references = weakref.ref(x), weakref.ref(call(x, 3))
        del x
        assert [reference() for reference in references] == [None, None]


def test_overrides_registered_under_patch_are_found():
    run_python(
        "import numpy as np, convfast.compat\n"
        "convfast.compat.patch('numpy')\n"
        "from astropy.units import m, s\n"
        "assert np.convolve([1, 2] * m, [3] * s).unit == m * s"
    )


def test_numpy_drop_ins_are_keyed_like_the_originals():
    assert {np.convolve: "found"}[compat.numpy.convolve] == "found"
    with pytest.raises(TypeError):
        weakref.ref(compat.numpy.convolve)


def test_drop_ins_can_be_pickled():
    for function in (compat.numpy.convolve, compat.ndimage.sobel):
        assert pickle.loads(pickle.dumps(function)) is function


def test_patches_may_overlap():
    first, second = compat.patch("ndimage", "numpy"), compat.patch("ndimage")
    with second:
        first.__exit__(None, None, None)
        assert scipy.ndimage.sobel is compat.ndimage.sobel and np.convolve is not compat.numpy.convolve
    assert not any(swapped())


@pytest.mark.parametrize("protocol", [2, pickle.HIGHEST_PROTOCOL])
def test_a_stored_host_function_still_pickles(protocol):
    stored = [getattr(host, name) for ours, host in HOSTS.items() for name in ours._host.drop_ins]
    before = pickle.dumps(stored, protocol)
    with compat.patch():
        during = pickle.dumps(stored, protocol)
        assert all(map(operator.is_, pickle.loads(during), stored))
    assert all(map(operator.is_, pickle.loads(during), stored))
    assert pickle.dumps(stored, protocol) == before


@pytest.mark.parametrize("method", multiprocessing.get_all_start_methods()[:2])
def test_a_process_pool_works(method):
    run_python(f"""
import functools, multiprocessing, numpy as np, convfast.compat
from scipy import ndimage
x = np.random.default_rng(0).random((3, 600, 600))
stored = functools.partial(ndimage.gaussian_filter, sigma=2)
expected = list(map(stored, x))
with convfast.compat.patch("ndimage"):
    swapped = functools.partial(ndimage.gaussian_filter, sigma=2)
    swapped(x[0])  # which starts our threads
    with multiprocessing.get_context({method!r}).Pool(2) as pool:
        assert np.array_equal(pool.map(stored, x), expected) and np.allclose(pool.map(swapped, x), expected)
""")


def test_runs_without_the_hosts():
    run_python("""
import sys
sys.modules.update(dict.fromkeys(["scipy", "cv2", "astropy"]))
import numpy as np, pytest
from convfast.compat import astropy, cv2, ndimage, patch, signal

x = np.ones((5, 5))
assert signal.fftconvolve(x, x)[4, 4] == pytest.approx(25)
assert ndimage.correlate(x, x)[0, 0] == 25
assert cv2.boxFilter(x, cv2.CV_64F, (5, 5), normalize=False)[0, 0] == 25
assert astropy.convolve(x, x)[0, 0] == pytest.approx(9 / 25)
with pytest.raises(cv2.error, match="ksize"):
    cv2.blur(x, (0, 0))
with pytest.raises(astropy.KernelSizeError):
    astropy.convolve(x, x[:2])
with pytest.warns(UserWarning, match="NaN values detected"):
    astropy.convolve(x * np.nan, x[:3, :3])
with pytest.raises(TypeError, match="scipy.signal, which is not installed"):
    signal.convolve(x.astype(object), x)
with pytest.raises(AttributeError, match="not installed"):
    ndimage.label
with patch():
    assert np.convolve.__module__ == "convfast.compat.numpy"
""")
