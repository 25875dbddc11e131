"""Depths, compression and planes that are not pages."""

import os

import numpy as np
import pytest
import tifffile
from PIL import Image

from tests.cli.support import NEW_LIBRARIES, assert_same, bands_of, copy, pixels_of, write_geotiff


@pytest.mark.parametrize("place", ["before", "after", "above"])
def test_a_thumbnail_is_not_a_page(run, photo, place):
    parts = [(photo[::4, ::4], {"subfiletype": 1, "subifds": int(place == "above")}), (photo, {})]
    with tifffile.TiffWriter("a.tif") as writer:
        for pixels, options in parts[:: -1 if place == "after" else 1]:
            writer.write(pixels, **options)
    assert "thumbnails" in copy(run, "a.tif", "b.png")
    assert_same(pixels_of("b.png"), photo)


@pytest.mark.parametrize("compress", ["none", "lzw"])
@pytest.mark.parametrize(("bands", "interleave"), [(1, "band"), (2, "band"), (2, "pixel")])
def test_twelve_bits_stay_twelve_in_a_tiff(run, rng, compress, bands, interleave):
    counts = rng.integers(0, 4096, (bands, 9, 7), np.uint16)
    write_geotiff(counts, nbits=12, compress=compress, interleave=interleave)
    run("filter a.tif -k [2] -o b.tif")
    np.testing.assert_array_equal(bands_of("b.tif"), np.minimum(2 * counts, 4095))
    with tifffile.TiffFile("b.tif") as file:
        assert (file.pages[0].bitspersample, file.pages[0].compression > 1) == (12, compress != "none")


@pytest.mark.parametrize("bits", [10, 12, 14])
def test_white_is_white_at_any_depth(run, bits):
    white = 2**bits - 1
    write_geotiff(np.array([[0, white]], np.uint16), nbits=bits)
    for name, options, expected in ("b.png", "", 65535), ("c.png", "--depth 8", 255), ("d.tif", "--depth 16", 65535):
        copy(run, "a.tif", name, options)
        assert pixels_of(name).tolist() == [[0, expected]]
    copy(run, "a.tif", "b.npy")
    assert np.load("b.npy").tolist() == [[0, white]]


@pytest.mark.parametrize(("dtype", "values"), [("int16", [-500, 500]), ("float32", [0, 1])])
def test_min_is_white_keeps_its_meaning(run, dtype, values):
    tifffile.imwrite("a.tif", np.array([values], dtype), photometric="miniswhite")
    copy(run, "a.tif", "b.tif")
    with tifffile.TiffFile("b.tif") as file:
        assert (file.pages[0].photometric.name, file.asarray().tolist()) == ("MINISWHITE", [values])
    for name in "c.png", "c.tif":
        copy(run, "a.tif", name, "--depth 8")
        assert pixels_of(name).tolist() == [[255, 0]]


@pytest.mark.parametrize(
    ("name", "mode", "options"),
    [
        pytest.param("a.tif", "1", {"compression": "group4"}, marks=NEW_LIBRARIES),
        ("a.tif", "RGB", {"compression": "jpeg"}),
        ("a.tif", "F", {"compression": "tiff_lzw"}),
        ("a.png", "L", {}),
    ],
)
def test_a_compressed_source_gives_a_small_exact_result(run, name, mode, options):
    scan = np.ones((1000, 800), bool)
    scan[100:900:40, 100:700] = False
    Image.fromarray(scan).convert(mode).save(name, **options)
    copy(run, name, "b.tif")
    copy(run, name, "b.npy")
    result = tifffile.imread("b.tif")
    np.testing.assert_array_equal(result, np.load("b.npy"))
    assert os.path.getsize("b.tif") < result.nbytes / 50


def test_an_uncompressed_source_can_still_be_mapped(run, photo):
    tifffile.imwrite("a.tif", photo)
    copy(run, "a.tif", "b.tif")
    np.testing.assert_array_equal(tifffile.memmap("b.tif", mode="r"), photo)


def test_each_page_keeps_its_tags_and_others_are_named(run, photo):
    with tifffile.TiffWriter("a.tif") as writer:
        for text in "recto", "verso é":
            writer.write(photo, description=text.encode(), metadata=None, extratags=[(37724, "B", 8, bytes(8))])
    assert copy(run, "a.tif", "b.tif").endswith("result: tag ImageSourceData\n")
    with tifffile.TiffFile("b.tif") as file:
        assert [page.description for page in file.pages] == ["recto", "verso é"]


def test_a_stack_keeps_its_caption_and_exif(run):
    stack = np.ones((5, 6, 7), np.uint8)
    tifffile.imwrite("a.tif", stack, description="roots", datetime="2020:02:02 12:00:00", metadata={"axes": "TYX"})
    assert copy(run, "a.tif", "b.tif") == ""
    with tifffile.TiffFile("b.tif") as file:
        assert (file.pages[0].description, file.pages[0].datetime.year, file.series[0].axes) == ("roots", 2020, "TYX")


def test_each_page_keeps_its_camera_exif(run, photo):
    first, second = Image.fromarray(photo), Image.fromarray(photo[::2])
    first.save("a.tif", save_all=True, append_images=[second], tiffinfo={34665: {42036: "a lens"}})
    assert copy(run, "a.tif", "b.tif") == ""
    with tifffile.TiffFile("b.tif") as file:
        assert [page.tags["ExifTag"].value for page in file.pages] == [{"LensModel": "a lens"}] * 2
        assert_same(file.pages[1].asarray(), photo[::2])
