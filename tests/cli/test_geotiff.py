"""Results are read back with GDAL."""

import numpy as np
import pytest
import rasterio
import tifffile
from rasterio.control import GroundControlPoint
from rasterio.rpc import RPC
from rasterio.transform import RPCTransformer

from tests.cli.support import GROUND, bands_of, copy, geotiff, write_geotiff

ROWS, COLUMNS = np.mgrid[:24, :36] + 0.5


@pytest.mark.parametrize("raster_type", ["Area", "Point"])
@pytest.mark.parametrize("transform", [GROUND, GROUND @ rasterio.Affine.rotation(20)])
@pytest.mark.parametrize(
    "command",
    [
        "pool --avg 2x3",
        "pool --avg 4 --stride 2 --padding 1",
        "filter -k blur --stride 3x2",
        "filter -k box:4,2 --padding valid",
        "filter -k box:3 --then box:2 --padding full --stride 2",
        "filter -k box:3 --padding causal --stride 2",
    ],
)
def test_each_result_lies_on_its_own_ground(run, command, transform, raster_type):
    """The bands are eastings and northings, so the mean of a window is where its centre is."""
    with geotiff(np.stack(transform @ (COLUMNS, ROWS)), transform=transform) as file:
        file.update_tags(AREA_OR_POINT=raster_type)
    assert run(f"{command} a.tif -o b.tif") == ""
    with rasterio.open("b.tif") as file:
        assert (file.crs, file.tags()["AREA_OR_POINT"]) == ("EPSG:32633", raster_type)
        for row, column in (2, 3), (4, 5):
            np.testing.assert_allclose(file.read()[:, row, column], file.xy(row, column), rtol=0, atol=1e-4)


@pytest.mark.parametrize("command", ["pool --max 3", "filter -k box:2"])
def test_the_bounds_stay(run, command):
    write_geotiff(ROWS, crs="+proj=laea +lat_0=52 +lon_0=11 +ellps=GRS80")
    run(f"{command} a.tif -o b.tif")
    with rasterio.open("a.tif") as before, rasterio.open("b.tif") as after:
        assert (after.bounds, after.crs) == (before.bounds, before.crs)


@pytest.mark.parametrize("orientation", range(2, 9))
def test_a_turned_raster_stays_on_its_ground(run, orientation):
    tags = [(274, "H", 1, orientation), (33550, "d", 3, (30, 30, 0)), (33922, "d", 6, (0, 0, 0, 500000, 4000000, 0))]
    places = np.stack(GROUND @ (COLUMNS, ROWS))
    tifffile.imwrite("a.tif", places, photometric="minisblack", planarconfig="separate", extratags=tags)
    run("pool a.tif --avg 2x3 -o b.tif")
    with rasterio.open("b.tif") as file:
        np.testing.assert_allclose(file.read()[:, 1, 2], file.xy(1, 2), rtol=0, atol=1e-4)


def test_control_points_and_sensor_models_follow(run):
    points = [GroundControlPoint(row, column, 9 * column, -9 * row) for row, column in [(0, 0), (24, 0), (12, 36)]]
    one, longitude, latitude = np.eye(20)[:3].tolist()
    model = RPC(0, 1, 50, 0.1, one, latitude, 12, 12, 10, 0.1, one, longitude, 18, 18)
    write_geotiff(ROWS, transform=None, gcps=points, rpcs=model)
    run("pool a.tif --avg 2x3 -o b.tif")
    with rasterio.open("b.tif") as file, RPCTransformer(model) as before, RPCTransformer(file.rpcs) as after:
        assert [(each.row, each.col, each.x) for each in file.gcps[0]] == [(0, 0, 0), (12, 0, 0), (6, 12, 324)]
        np.testing.assert_allclose(after.xy(2, 3, offset="ul"), before.xy(4, 9, offset="ul"))


def test_band_metadata_is_kept_while_it_is_true(run):
    with geotiff(np.full((8, 8), 700, np.uint16)) as file:
        file.descriptions, file.units, file.scales, file.offsets = ["Höhe <m> & more"], ["m"], [0.1], [-5]
        file.update_tags(1, STATISTICS_MAXIMUM=700, SENSOR="lidar")
    assert run("filter a.tif -k blur -o b.tif") == ""
    assert "GDAL scale and offset" in copy(run, "a.tif", "c.tif", "--depth 8")
    with rasterio.open("b.tif") as same, rasterio.open("c.tif") as rescaled:
        assert (same.descriptions, same.units, same.tags(1)) == (("Höhe <m> & more",), ("m",), {"SENSOR": "lidar"})
        assert (same.scales, same.offsets, rescaled.scales) == ((0.1,), (-5,), (1,))


def test_overviews_and_their_masks_are_not_pages(run):
    valid = np.tri(64, dtype=bool)
    with geotiff(np.full((64, 64), 90, np.uint8), compress="lzw") as file:
        file.write_mask(valid)
        file.build_overviews([2, 4])
    assert "overviews" in run("filter a.tif -k blur -o b.tif")
    np.testing.assert_array_equal(bands_of("b.tif").filled(0), [valid * 90])
    with tifffile.TiffFile("b.tif") as file:
        assert [page.is_mask for page in file.pages] == [False, True]


def test_what_cannot_be_kept_is_named_in_one_line(run, tmp_path):
    write_geotiff(np.ones((8, 8), np.uint8))
    (tmp_path / "a.tfw").write_text("30\n0\n0\n-30\n0\n0\n")
    assert run("filter a.tif -k blur -k identity --format png -o out") == (
        "convfast: a.tif: not kept in the PNG result: GeoTIFF reference, the sidecar a.tfw\n"
    )
    assert copy(run, "a.tif", "b.tif", "--strip") == ""
    with tifffile.TiffFile("b.tif") as file:
        assert not file.is_geotiff
