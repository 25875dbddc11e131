"""Each mistake is refused before any work, with its cause."""

import numpy as np
import pytest

import convfast as cf
from convfast.kernels import Separable

IMAGE, KERNEL = np.ones((6, 7)), np.ones((3, 3))


class OnGpu:
    __cuda_array_interface__ = ()


@pytest.mark.parametrize(
    ("changes", "error", "message"),
    [
        ({"padding": "half"}, ValueError, "padding='half' is not one of 'valid'"),
        ({"padding": -1}, ValueError, "padding must be at least 0, not -1"),
        ({"padding": 1.0}, TypeError, "padding must be an integer, not 1.0"),
        ({"padding": (1, 2, 3)}, ValueError, r"padding=\(1, 2, 3\) has 3 values"),
        ({"padding": [(1, 2, 3), 1]}, ValueError, r"\(before, after\) pair"),
        ({"border": "ignore"}, ValueError, "border='ignore' is not one of 'constant'"),
        ({"border": None}, TypeError, "border=None"),
        ({"fill": "0"}, TypeError, "fill='0' must be a number"),
        ({"fill": 1j}, TypeError, "fill=1j is complex"),
        ({"stride": 0}, ValueError, "stride must be at least 1, not 0"),
        ({"stride": (1.0, 1)}, TypeError, "stride must be an integer, not 1.0"),
        ({"stride": True}, TypeError, "stride must be an integer, not True"),
        ({"dilation": -2}, ValueError, "dilation must be at least 1"),
        ({"axes": (0, 2)}, ValueError, r"axes=\(0, 2\) is out of range"),
        ({"axes": (0, -2)}, ValueError, "each only once"),
        ({"axes": 0}, ValueError, "broadcasts along axis 1.*3 items there, and x has 7"),
        ({"axes": 0, "kernel": Separable([1], [1])}, ValueError, "names 1 axes, but kernel has 2"),
        ({"stride": None}, TypeError, "stride must be an integer, not None"),
        ({"nan": "skip"}, ValueError, "nan='skip' is not one of"),
        ({"method": "winograd"}, ValueError, "method='winograd' is not one of"),
        ({"workers": 0}, ValueError, "workers=0 must be a positive integer"),
        ({"workers": 1.5}, TypeError, "workers=1.5"),
        ({"dtype": "f4"}, ValueError, "dtype=float32 disagrees with out"),
        ({"dtype": "no such"}, TypeError, "dtype='no such'"),
        ({"x": np.ones((6, 7, 3))}, ValueError, r"axes=\(0, 1\) for an H×W×C image, or axes=\(1, 2\) for a stack"),
        ({"x": np.ones(6)}, ValueError, "kernel has 2 dimensions"),
        ({"x": 3.0}, ValueError, "x is a scalar"),
        ({"x": np.ones((0, 7))}, ValueError, "axis 0 of x.* is empty"),
        ({"x": IMAGE.astype(object)}, TypeError, "x has dtype object; convert"),
        ({"x": IMAGE.astype(str)}, TypeError, "x has dtype <U"),
        ({"x": [[1, 2], [3]]}, ValueError, "x is not a rectangular array"),
        ({"x": OnGpu()}, TypeError, "GPU array; copy it to the CPU"),
        ({"x": IMAGE * 1j}, TypeError, "the result is complex, but out is float64"),
        ({"kernel": [[1, np.nan]]}, ValueError, r"kernel holds nan at \(0, 1\)"),
        ({"kernel": Separable([1], [np.inf])}, ValueError, "kernel holds inf"),
        ({"kernel": np.ones((0, 3))}, ValueError, r"kernel has shape \(0, 3\)"),
        ({"kernel": "sobel"}, TypeError, "kernel has dtype <U5"),
        ({"kernel": np.ma.array(KERNEL, mask=np.eye(3))}, ValueError, "kernel has masked elements"),
        ({"kernel": np.ones((7, 3)), "padding": "valid"}, ValueError, "leaves no output"),
        ({"stride": 2}, ValueError, r"out has shape \(6, 7\), but the result has shape \(3, 4\)"),
        ({"out": [0]}, TypeError, "out must be a NumPy array"),
        ({"out": np.broadcast_to(0.0, (6, 7))}, ValueError, "out is read-only"),
        ({"out": np.zeros((6, 7), bool)}, TypeError, "out is bool"),
    ],
)
def test_filter_arguments(changes, error, message):
    out = np.zeros((6, 7))
    cf.correlate(IMAGE, KERNEL, stride=(1, 1), out=out.copy())  # a remembered plan must not let a near miss through
    with pytest.raises(error, match=message):
        cf.correlate(**{"x": IMAGE, "kernel": KERNEL, "out": out, **changes})
    assert not out.any()


@pytest.mark.skipif(np.finfo(np.longdouble).bits == 64, reason="long double is float64 here")
def test_long_double():
    with pytest.raises(TypeError, match=r"long double.*astype\('float64'\)"):
        cf.correlate(IMAGE.astype(np.longdouble), KERNEL)


def test_sparse():
    with pytest.raises(TypeError, match=r"sparse.*toarray"):
        cf.correlate(pytest.importorskip("scipy.sparse").eye_array(5), KERNEL)


@pytest.mark.parametrize(
    ("mistake", "error", "message"),
    [
        (lambda: cf.gaussian_filter(IMAGE, -1), ValueError, "sigma must be finite and not negative, not -1"),
        (lambda: cf.gaussian_filter(IMAGE, np.nan), ValueError, "sigma must be finite"),
        (lambda: cf.gaussian_filter(IMAGE, "2"), TypeError, "sigma must be a real number"),
        (lambda: cf.gaussian_filter(IMAGE, 1, order=-1), ValueError, "order must be from 0"),
        (lambda: cf.gaussian_filter(np.ones((4, 4, 3)), 1), ValueError, "sigma is a scalar.*H×W×C"),
        (lambda: cf.filter_bank(IMAGE, []), ValueError, "kernels is empty"),
        (lambda: cf.filter_bank(IMAGE, 3), TypeError, "kernels must be a sequence"),
        (lambda: cf.filter_bank(IMAGE, [KERNEL, [[1]]], padding="valid"), ValueError, r"kernels\[1\] gives a result"),
        (lambda: Separable([[1]]), ValueError, "1-D vector per axis"),
        (lambda: cf.set_workers(-2), ValueError, "workers=-2"),
        (lambda: cf.max_pool(IMAGE, 0), ValueError, "window must be at least 1, not 0"),
        (lambda: cf.max_pool(IMAGE, 2.0), TypeError, "window must be an integer"),
        (lambda: cf.max_pool(IMAGE, 8), ValueError, "leaves no output"),
        (lambda: cf.max_pool(np.ones((4, 4, 3)), 2), ValueError, "window is a scalar.*H×W×C"),
        (lambda: cf.max_pool(IMAGE, np.full((2, 2), 2)), ValueError, "footprint, so it may hold only"),
        (lambda: cf.max_pool(IMAGE, np.zeros((2, 2), bool)), ValueError, "no cell set"),
        (lambda: cf.max_pool(IMAGE, 2, ceil="yes"), TypeError, "ceil='yes'"),
        (lambda: cf.max_pool(IMAGE * 1j, 2), TypeError, "complex numbers have no order"),
        (
            lambda: cf.max_filter(np.uint8([1, 2]), 3, border="constant", fill=300),
            ValueError,
            "fill=300 is not a value",
        ),
        (lambda: cf.output_shape((5, -1), 2), ValueError, "shape must be at least 0"),
    ],
)
def test_other_functions(mistake, error, message):
    with pytest.raises(error, match=message):
        mistake()
