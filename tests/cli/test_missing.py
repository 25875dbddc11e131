"""No-data values, masks and NaN."""

import numpy as np
import pytest
import rasterio
import tifffile
from PIL import Image

from tests.cli.support import assert_same, bands_of, copy, geotiff, pixels_of, write_geotiff

HOLES = np.zeros((12, 14), bool)
HOLES[4:8, 4:8] = HOLES[0, 13] = HOLES[10, 1] = True
MARKS = [
    ("float32", -9999),
    ("float32", float(np.finfo(np.float32).min)),
    ("float64", np.nan),
    ("int16", -32768),
    ("uint8", 0),
    ("uint16", 65535),
    ("int32", 2**31 - 1),
    ("uint8", "mask"),
    ("float32", "mask"),
]


def plain_with_holes(dtype, mark):
    if mark == "mask":
        with geotiff(np.where(HOLES, 7, 100).astype(dtype)) as file:
            file.write_mask(~HOLES)
    else:
        write_geotiff(np.where(HOLES, mark, 100).astype(dtype), nodata=mark)


def assert_flat(path, level, holes):
    [band] = bands_of(path)
    assert_same(np.ma.getmaskarray(band), holes)
    np.testing.assert_allclose(band.compressed(), level, atol=1e-3)


@pytest.mark.parametrize(("dtype", "mark"), MARKS)
@pytest.mark.parametrize("kernel", ["gaussian:1.5", "box:2 --padding same_after --then box:3"])
def test_a_blur_leaves_holes_as_they_are(run, dtype, mark, kernel):
    plain_with_holes(dtype, mark)
    assert run(f"filter a.tif -k {kernel} -o b.tif") == ""
    assert_flat("b.tif", 100, HOLES)
    with rasterio.open("b.tif") as file:
        np.testing.assert_equal((file.dtypes, file.nodata), ((dtype,), None if mark == "mask" else mark))


@pytest.mark.parametrize(("kernel", "level"), [("sharpen", 100), ("unsharp:1,2", 100), ("sobel_x --depth float", 0)])
@pytest.mark.parametrize(("dtype", "mark"), [("float32", -9999), ("uint8", "mask")])
def test_signed_kernels_leave_holes_as_they_are(run, dtype, mark, kernel, level):
    plain_with_holes(dtype, mark)
    run(f"filter a.tif -k {kernel} -o b.tif")
    assert_flat("b.tif", level, HOLES)


def test_signed_kernels_fill_a_hole_with_the_weighted_mean(run):
    np.save("a.npy", [[1, 2, np.nan, 8, 16]])
    run("filter a.npy -k [-1,4,-2] -o b.npy")
    np.testing.assert_allclose(np.load("b.npy")[0, 1:3], [-1 + 4 * 2 - 2 * (1 + 4 * 2) / 5, np.nan])


def test_signed_kernels_scale_edges_by_the_valid_cells(run):
    ground = np.where(HOLES, 0, np.where(np.arange(14) < 11, 200, 210)).astype(np.uint8)
    write_geotiff(ground, nodata=0)
    run("filter a.tif -k sobel_x -o b.tif")
    [band] = bands_of("b.tif")
    assert_same(band.mask, HOLES)
    assert (band[5, 3], band[5, 10]) == (128, 255)


@pytest.mark.parametrize(("dtype", "mark"), MARKS)
@pytest.mark.parametrize("kind", ["max", "min", "avg"])
def test_a_pool_is_missing_where_its_whole_window_is(run, dtype, mark, kind):
    plain_with_holes(dtype, mark)
    run(f"pool a.tif --{kind} 2 -o b.tif")
    assert_flat("b.tif", 100, HOLES.reshape(6, 2, 7, 2).all((1, 3)))


@pytest.mark.parametrize(
    ("options", "holes"),
    [
        ("--stride 2", HOLES[::2, ::2]),
        ("--padding valid", HOLES[1:-1, 1:-1]),
        ("--padding 2 --fill 100", np.pad(HOLES, 1)),
    ],
)
def test_holes_follow_the_geometry(run, options, holes):
    plain_with_holes("float32", -9999)
    run(f"filter a.tif -k blur {options} -o b.tif")
    assert_flat("b.tif", 100, holes)


@pytest.mark.parametrize("command", ["filter -k box:3", "pool --avg 3 --stride 1 --padding same"])
def test_a_constant_border_is_still_zero(run, command):
    plain_with_holes("float32", -9999)
    run(f"{command} a.tif --border constant -o b.tif")
    assert bands_of("b.tif")[0, 0, 0] == pytest.approx(400 / 9)


@pytest.mark.parametrize(
    ("dtype", "nodata", "values", "command", "expected"),
    [
        ("int16", 0, [-3, 2], "pool --avg 1x2", -1),
        ("int16", 0, [-2, 3], "pool --avg 1x2", 1),
        ("uint8", 255, [200, 200], "filter -k [1,1] --padding valid", 254),
        ("uint8", 0, [1, 1], "filter -k [0.1,0.1] --padding valid", 1),
        ("float32", 0, [-1, 1], "pool --avg 1x2", 0),
        ("float32", -9999, [-9998, -10000], "pool --avg 1x2", -9999),
        ("float64", -9999, [-9998, -10000], "pool --avg 1x2", -9999),
    ],
)
def test_no_valid_result_lands_on_the_no_data_value(run, dtype, nodata, values, command, expected):
    write_geotiff(np.array([values], dtype), nodata=nodata)
    run(f"{command} a.tif -o b.tif")
    assert bands_of("b.tif").compressed().tolist() == [pytest.approx(expected, rel=2e-6)]


def test_each_band_has_its_own_holes(run):
    holes = np.stack([HOLES, HOLES[::-1]])
    write_geotiff(np.where(holes, -1, 100).astype(np.int16), nodata=-1)
    run("filter a.tif -k blur -o b.tif")
    assert_same(tifffile.imread("b.tif"), tifffile.imread("a.tif"))


@pytest.mark.parametrize("command", ["filter -k blur", "pool --avg 2", "pool --max 2"])
def test_holes_and_alpha_together(run, command):
    pixels = np.stack([np.where(HOLES, np.nan, 0.3), np.full(HOLES.shape, 0.5)], -1)
    pixels[:, 10] = 0.9, 0
    tifffile.imwrite("a.tif", pixels, photometric="minisblack", planarconfig="contig", extrasamples=["unassalpha"])
    run(f"{command} a.tif -o b.tif")
    grey, alpha = np.moveaxis(tifffile.imread("b.tif"), -1, 0)
    assert np.isnan(grey).sum() == (HOLES.sum() if "blur" in command else 4)
    np.testing.assert_allclose(grey[~np.isnan(grey)], 0.3)
    np.testing.assert_allclose(alpha[:, :5], 0.5)


def test_tiles_that_a_sparse_file_leaves_out_are_missing(run):
    ground = np.full((32, 32), np.finfo(np.float32).min)
    ground[:16] = 100
    write_geotiff(ground, nodata=float(ground.min()), tiled=True, blockxsize=16, blockysize=16, sparse_ok=True)
    run("filter a.tif -k blur -o b.tif")
    assert_flat("b.tif", 100, ground < 0)


@pytest.mark.parametrize("options", ["--depth 8", "--depth 16", "--depth float", "--strip"])
@pytest.mark.parametrize("mark", [-9999, "mask"])
def test_holes_outlast_other_options(run, mark, options):
    plain_with_holes("float32", mark)
    assert run(f"filter a.tif -k blur {options} -o b.tif") == ""
    with tifffile.TiffFile("b.tif") as file:
        result = file.pages[0].asarray()
        holes = ~file.pages[1].asarray() if mark == "mask" else result == file.pages[0].nodata
    assert_same(holes, HOLES)
    np.testing.assert_allclose(result[~holes], 100)


def test_a_new_no_data_value_avoids_the_data(run):
    write_geotiff(np.array([[0, 30, -9999]], np.int16), nodata=-9999)
    copy(run, "a.tif", "b.tif", "--depth 8")
    assert bands_of("b.tif").tolist() == [[[0, 30, None]]]


@pytest.mark.parametrize("mark", [0, "mask"])
def test_holes_in_other_formats(run, mark):
    plain_with_holes("uint8", mark)
    for suffix in "npy", "png":
        run(f"filter a.tif -k blur -o b.{suffix}")
    assert_same(np.isnan(np.load("b.npy")), HOLES)
    assert_same(pixels_of("b.png", "LA")[..., 1] == 0, HOLES)
    assert "missing cells" in copy(run, "a.tif", "c.jpg", status=1)
    assert "missing cells" in copy(run, "a.tif", "c.npy", "--depth 8", status=1)


def test_an_index_of_no_data_becomes_a_mask(run):
    with geotiff(np.where(HOLES, 2, 1).astype(np.uint8), nodata=2, photometric="palette") as file:
        file.write_colormap(1, {1: (10, 20, 30), 2: (255, 0, 0)})
    run("filter a.tif -k blur -o b.tif")
    bands = bands_of("b.tif")
    assert_same(bands.mask[0], HOLES)
    assert [set(band.compressed()) for band in bands] == [{10}, {20}, {30}]


def test_nan_turns_with_the_image(run):
    Image.fromarray(np.where(HOLES, np.nan, 1).astype(np.float32)).save("a.tif", tiffinfo={274: 6})
    run("filter a.tif -k blur -o b.tif")
    assert_same(np.isnan(tifffile.imread("b.tif")), np.rot90(HOLES, -1))
