import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal

import convfast as cf


@pytest.fixture
def field(rng):
    lat, lon = np.sort(rng.uniform(-60, 60, 11)), np.arange(14) * 10
    coords = {
        "time": pd.date_range("2020-01-01", periods=7, freq="MS"),
        "lat": ("lat", lat, {"units": "degrees_north"}),
        "lon": lon,
        "area": (("lon", "lat"), np.outer(lon + 1, np.cos(lat))),
        "height": 2.0,
    }
    return xr.DataArray(rng.random((7, 11, 14)), coords, ("time", "lat", "lon"), "t2m", {"units": "K"})


def test_every_function_keeps_the_labels(function, field, lazily):
    field[2, 3, 4], field.encoding = np.nan, {"dtype": "int16"}
    result = function(field, axes=("lon", "lat"), nan="omit")
    assert_array_equal(result, function(field.values, axes=(2, 1), nan="omit"))
    assert (result.name, result.dims, result.attrs, result.encoding) == ("t2m", field.dims, field.attrs, {})
    assert result.lat.attrs == field.lat.attrs and result.time.identical(field.time)
    assert result.coords.identical(field.coords) == (result.shape == field.shape)
    with lazily():
        lazy = function(field.chunk(lon=7), axes=("lon", "lat"), nan="omit")
    assert lazy.chunks and lazy.area.chunks
    xr.testing.assert_allclose(lazy, result)
    result.attrs["units"] = "changed"
    assert field.attrs == {"units": "K"} and field.encoding


@pytest.mark.parametrize("boundary", ["trim", "pad"])
@pytest.mark.parametrize("sides", [{"lat": 3, "lon": 4}, {"time": 2}, {"time": 3, "lat": 11}, {"lat": 9, "lon": 1}])
def test_pools_are_coarsen(field, sides, boundary):
    ours = cf.avg_pool(field, tuple(sides.values()), axes=tuple(sides), ceil=boundary == "pad")
    theirs = field.coarsen(sides, boundary=boundary).mean()
    xr.testing.assert_allclose(ours, theirs)
    assert (ours - theirs).shape == ours.shape  # arithmetic keeps only labels that are exactly equal


def test_centres_of_other_windows(field):
    assert cf.gaussian_filter(field, 1, axes="lat", stride=2).lat.identical(field.lat[::2])
    assert cf.mean_filter(field, 3, axes="time", padding="valid").time.identical(field.time[1:-1])
    assert_array_equal(cf.correlate(field, [-1, 1], axes="lon", padding="valid").lon, np.arange(5, 130, 10))
    assert_array_equal(cf.correlate(field, [1, 1, 1], axes="lon", padding="full").lon, np.arange(-10, 150, 10))
    assert_array_equal(cf.max_pool(field, 2, axes="lon", dilation=4, stride=5).lon, [20, 70])
    assert_array_equal(cf.max_pool(field, 5, axes="lon", stride=4, ceil=True).lon, [20, 60, 100, 125])
    days = xr.DataArray(np.ones(3), {"day": pd.date_range("2020-01-01", periods=3)})
    assert_array_equal(cf.convolve(days, [1, 1], padding="full").day, pd.date_range("2019-12-31 12:00", periods=4))


def test_labels_without_arithmetic_are_those_of_the_middle_cell(field):
    named = field.assign_coords(lat=list("abcdefghijk"), code=("lat", list("ABCDEFGHIJK")))
    result = cf.max_pool(named, 3, axes="lat")
    assert result.lat.values.tolist() == ["b", "e", "h"] and result.code.values.tolist() == ["B", "E", "H"]
    stacked = field.drop_vars("area").stack(cell=("lat", "lon"))
    assert cf.max_pool(stacked, 7, axes="cell").coords.identical(stacked[:, 3::7].coords)


def test_a_bank_adds_a_dimension(field):
    result = cf.filter_bank(field, {"sum": [1, 1], "slope": [-1, 1]}, axes="lon", padding="valid")
    assert result.dims == ("kernel", *field.dims)
    assert_allclose(result.sel(kernel="slope"), field.diff("lon"))
    again = cf.filter_bank(result, [[1], [2]], axes="lat")
    assert again.dims[:2] == ("kernel_", "kernel") and "kernel_" not in again.coords


def test_an_axis_that_a_kernel_broadcasts_loses_its_labels(field):
    result = cf.correlate(field[:1], np.ones((3, 1, 2)), axes="lon")
    assert result.shape == (3, 11, 14) and "time" not in result.coords


def test_datasets(field, lazily):
    others = {"wind": field.T * 2, "zonal": field.mean("lon"), "index": field.mean(("lat", "lon")), "crs": 4326}
    dataset = xr.Dataset({"t2m": field, **others, "seen": ("lon", pd.date_range("2020", periods=14))}, attrs={"a": 1})
    result = cf.avg_pool(dataset, (2, 4), axes=("lat", "lon"), stride=(2, 4))
    xr.testing.assert_allclose(result, dataset.coarsen(lat=2, lon=4, boundary="trim").mean())
    assert result.attrs == {"a": 1} and result.t2m.attrs == field.attrs and list(result) == list(dataset)
    with lazily():
        lazy = cf.gaussian_filter(dataset.chunk(), (1, 2), order=(1, 0), axes=("lon", "lat"))
    assert_allclose(lazy.zonal, cf.gaussian_filter(dataset.zonal, 2, axes="lat"))
    bank = cf.filter_bank(dataset, {"twice": [2]}, axes="time")
    assert bank.wind.sel(kernel="twice", drop=True).equals(dataset.wind * 2) and bank.crs.ndim == 0
    plane = field[0].to_dataset()
    assert cf.max_pool(plane, 2).t2m.identical(cf.max_pool(field[0], 2))

    with pytest.raises(ValueError, match=r"'zonal' has only some of the dimensions"):
        cf.correlate(dataset, np.ones((3, 3)), axes=("lat", "lon"))
    with pytest.raises(ValueError, match="give axes as names"):
        cf.max_filter(dataset, 3, axes=0)
    with pytest.raises(ValueError, match="'depth', but the dimensions of x are"):
        cf.max_filter(dataset, 3, axes="depth")


def test_out(field):
    expected, out = cf.mean_filter(field, 3, axes="lat"), xr.zeros_like(field)
    assert cf.mean_filter(field, 3, axes="lat", out=out) is out and out.identical(expected)
    plain = np.empty(field.shape)
    assert cf.mean_filter(field, 3, axes="lat", out=plain) is plain
    assert_array_equal(plain, expected)
    square = field[0, :, :11]
    with pytest.raises(ValueError, match="out has the dimensions"):
        cf.mean_filter(square, 3, out=square.T.copy())

    dataset = xr.Dataset({"a": field, "b": field * 2})
    outs = xr.zeros_like(dataset)
    with pytest.raises(TypeError, match="out is bool"):
        cf.mean_filter(dataset, 3, axes="lat", out=outs.assign(b=outs.b > 0))
    assert not outs.a.any()
    assert cf.mean_filter(dataset, 3, axes="lat", out=outs) is outs
    assert_allclose(outs.b, expected * 2)


def test_explain_takes_names(field, lazily):
    with lazily():
        assert cf.explain(field.chunk(), [1, 2, 1], axes="lat") == cf.explain(field.values, [1, 2, 1], axes=1)


def test_layers_read_plain_values(field):
    assert type(cf.nn.max_pool2d(field, 2)) is np.ndarray


@pytest.mark.parametrize(("stride", "chunks"), [(1, (16, 16, 2)), (2, (8, 8, 1))])
def test_a_short_last_chunk_leaves_the_chunks_even(rng, stride, chunks):
    x = xr.DataArray(rng.random(34), dims="time")
    result = cf.gaussian_filter(x.chunk(16), 1, stride=stride)
    assert result.chunks == (chunks,)
    xr.testing.assert_allclose(result.compute(), cf.gaussian_filter(x, 1, stride=stride))
