"""Units and masks: astropy's, and NumPy's."""

import astropy.units as u
import dask.array as da
import numpy as np
import pytest
from astropy.nddata import CCDData, NDData, StdDevUncertainty
from astropy.utils.masked import Masked
from astropy.wcs import WCS
from numpy.testing import assert_allclose, assert_array_equal

import convfast as cf


@pytest.fixture
def image(rng):
    """With a masked hot pixel, and a masked corner."""
    data = rng.random((9, 12))
    data[5, 5] = data[:3, :3] = 1e6
    return np.ma.masked_greater(data, 1)


@pytest.fixture
def frame(image):
    errors = StdDevUncertainty(np.ones(image.shape))
    return CCDData(image.data, mask=image.mask, unit="adu", meta={"EXPTIME": 30}, wcs=WCS(naxis=2), uncertainty=errors)


@pytest.mark.parametrize("nan", ["propagate", "omit"])
def test_every_function_keeps_masks_and_units(function, image, frame, nan):
    expected, unit = function(image, nan=nan), u.adu ** (2 if function.func.__name__ == "var_filter" else 1)
    masked, quantity = function(Masked(image), nan=nan), function(Masked(image) * u.adu, nan=nan)
    ccd = function(frame, nan=nan)
    for values, mask in (masked.unmasked, masked.mask), (quantity.unmasked.value, quantity.mask), (ccd.data, ccd.mask):
        assert_array_equal(values, expected.data)
        assert_array_equal(mask, expected.mask)
    assert quantity.unit == ccd.unit == function(image.data * u.adu).unit == unit
    assert type(ccd) is CCDData and ccd.meta == frame.meta and ccd.meta is not frame.meta and ccd.uncertainty is None
    assert (ccd.wcs is frame.wcs) if ccd.shape == frame.shape else (ccd.wcs is None)


def test_bare_and_lazy_nddata(image, frame, lazily):
    result = cf.max_filter(NDData(image.data), 3)
    assert (type(result), result.mask, result.unit) == (NDData, None, None)
    flags = cf.max_filter(NDData(image.data, mask=image.mask * 4), 3, nan="omit")
    with lazily():
        lazy = cf.max_filter(NDData(da.from_array(image.data, 5), mask=image.mask), 3, nan="omit")
    for result in flags, lazy:
        assert_array_equal(result.mask, cf.max_filter(image, 3, nan="omit").mask)
    assert cf.filter_bank(frame, [[[1]], [[2]]]).wcs is None


def test_a_quantity_keeps_its_type_and_logarithmic_unit():
    assert cf.max_filter(u.Quantity([1, 2], u.m, dtype="i2"), 3).dtype == "i2"
    assert cf.max_filter([1, 2] * u.ABmag, 3).unit == u.ABmag


def test_out_in_another_unit(image):
    x, whole = np.ones((3, 4)) * u.Jy, np.zeros((2, 3, 4)) * u.mJy
    out = whole[1]
    assert cf.mean_filter(x, 3, out=out) is out
    assert u.allclose(out, 1 * u.Jy) and u.allclose(whole[1], 1 * u.Jy)
    metres = np.zeros((3, 4)) * u.m
    with pytest.raises(u.UnitConversionError, match="'Jy', which cannot be converted to out's 'm'"):
        cf.mean_filter(x, 3, out=metres)
    assert not metres.value.any()
    with pytest.raises(TypeError, match="convert x first"):
        cf.mean_filter(x, 3, out=u.Quantity(np.zeros((3, 4)), u.mJy, dtype=int))

    expected = cf.mean_filter(image, 3)
    for out in Masked(np.zeros(image.shape), True) * u.mJy, CCDData(np.zeros(image.shape), unit="mJy"):
        assert cf.mean_filter(Masked(image) * u.Jy, 3, out=out) is out
        assert_array_equal(out.mask, expected.mask)
        assert_allclose(out.data if isinstance(out, CCDData) else out.unmasked.value, 1000 * expected.data)


def test_in_place(image, frame):
    expected = cf.mean_filter(image, 3, nan="omit")
    assert cf.mean_filter(frame, 3, nan="omit", out=frame) is frame and frame.uncertainty is None
    assert_array_equal(frame.data, expected.data)
    assert_array_equal(frame.mask, expected.mask)


def test_a_masked_kernel_is_refused():
    with pytest.raises(ValueError, match="kernel has masked elements"):
        cf.correlate([1, 2, 3], Masked([1, 1], [False, True]))


@pytest.mark.parametrize(
    ("source", "value", "dtype", "expected"),
    [
        ("i2", -9999, None, -9999),
        ("i2", -9999, "f4", -9999),
        ("i2", -9999, "u1", None),
        ("i2", None, "f4", None),
        ("f8", np.nan, "f4", np.nan),
        ("f8", np.nan, "i4", None),
        ("f8", -1e300, "f4", None),
    ],
)
def test_fill_value(source, value, dtype, expected):
    result = cf.max_filter(np.ma.array([1, 2, 3], source, mask=[0, 1, 0], fill_value=value), 1, dtype=dtype)
    assert_array_equal(result.fill_value, np.ma.array(result.data, fill_value=expected).fill_value)


@pytest.mark.parametrize(
    "layer",
    [
        lambda x: cf.nn.conv1d(x, np.ones((9, 1, 2)), groups=9),
        lambda x: cf.nn.conv_transpose1d(x, np.ones((9, 1, 2)), groups=9),
        lambda x: cf.nn.max_pool1d(x, 2),
        lambda x: cf.nn.avg_pool1d_backward(x, np.ones((9, 24)), 2),
    ],
)
def test_layers_honour_masks(layer, image, frame):
    expected = layer(image)
    assert expected.mask.any()
    for x in Masked(image), Masked(image) * u.adu, frame, NDData(image.data, mask=image.mask):
        assert layer(x).tolist() == expected.tolist()
