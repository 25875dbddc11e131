import os
import sys
from pathlib import Path

import cv2
import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image, ImageCms, ImageOps, PngImagePlugin

from tests.cli.support import assert_same, copy, pixels_of


@pytest.mark.parametrize("dtype", ["uint8", "uint16"])
@pytest.mark.parametrize("channels", [(), (2,), (3,), (4,)])
def test_png_and_tiff_keep_every_bit(run, rng, dtype, channels):
    pixels = rng.integers(0, np.iinfo(dtype).max, (20, 27, *channels), dtype)
    pixels[0, :5, ...].T[-1] = 0  # hidden colours survive too
    Path("in.png").write_bytes(imagecodecs.png_encode(pixels))
    copy(run, "in.png", "out.tif")
    assert_same(tifffile.imread("out.tif"), pixels)
    copy(run, "out.tif", "out.png")
    assert_same(imagecodecs.png_decode(Path("out.png").read_bytes()), pixels)


def test_sixteen_bit_colour_agrees_with_opencv(run, rng):
    pixels = rng.integers(0, 2**16, (9, 11, 3), np.uint16)
    cv2.imwrite("in.tif", pixels)
    copy(run, "in.tif", "out.png")
    assert_same(cv2.imread("out.png", cv2.IMREAD_UNCHANGED), pixels)


@pytest.mark.parametrize("suffix", ["png", "tif", "bmp"])
@pytest.mark.parametrize(("mode", "plain"), [("1", "L"), ("L", "L"), ("P", "RGB"), ("RGB", "RGB")])
def test_modes_keep_their_colours(run, photo, suffix, mode, plain):
    Image.fromarray(photo).convert(mode).save(f"a.{suffix}")
    copy(run, f"a.{suffix}", f"b.{suffix}")
    assert_same(pixels_of(f"b.{suffix}"), pixels_of(f"a.{suffix}", plain))


@pytest.mark.parametrize("suffix", ["png", "bmp"])
@pytest.mark.parametrize(("mode", "transparency"), [("P", bytes(range(0, 256, 16))), ("P", 3), ("L", 128)])
def test_transparency_without_an_alpha_channel(run, photo, suffix, mode, transparency):
    Image.fromarray(photo).quantize(16).convert(mode).save("a.png", transparency=transparency)
    if suffix == "bmp" and sys.version_info < (3, 11):
        assert "cannot put alpha in a BMP" in copy(run, "a.png", "b.bmp", status=1)
    else:
        copy(run, "a.png", f"b.{suffix}")
        assert_same(pixels_of(f"b.{suffix}", "RGBA"), pixels_of("a.png", "RGBA"))


@pytest.mark.parametrize("suffix", ["jpg", "tif"])
def test_cmyk_stays_cmyk(run, suffix):
    Image.new("CMYK", (16, 16), (200, 30, 90, 10)).save(f"a.{suffix}")
    run(f"filter a.{suffix} -k blur -o b.{suffix}")
    with Image.open(f"b.{suffix}") as image:
        assert image.mode == "CMYK"
        np.testing.assert_allclose(image.getpixel((0, 0)), (200, 30, 90, 10), atol=2)
    assert "CMYK" in copy(run, f"a.{suffix}", "b.png", status=1)


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_orientation_is_applied(run, photo, suffix, orientation):
    exif = Image.Exif()
    exif[274] = orientation
    Image.fromarray(photo).save(f"a.{suffix}", exif=exif, compression="tiff_lzw")
    copy(run, f"a.{suffix}", "b.png")
    with Image.open(f"a.{suffix}") as image:
        assert_same(pixels_of("b.png"), np.asarray(ImageOps.exif_transpose(image)))


def test_profile_and_resolution_travel_between_formats(run, photo):
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    Image.fromarray(photo).save("a.png", icc_profile=profile, dpi=(300, 600))
    copy(run, "a.png", "b.tif")
    copy(run, "b.tif", "c.jpg")
    run("pool c.jpg --avg 2x3 -o d.png")
    with Image.open("d.png") as image:
        assert image.info["icc_profile"] == profile
        assert image.info["dpi"] == pytest.approx((100, 300), abs=0.1)
    copy(run, "a.png", "e.bmp")
    assert_same(pixels_of("e.bmp"), photo)


def test_png_gamma_is_kept(run, photo):
    info = PngImagePlugin.PngInfo()
    info.add(b"gAMA", (100000).to_bytes(4, "big"))
    Image.fromarray(photo).save("a.png", pnginfo=info)
    copy(run, "a.png", "b.png")
    with Image.open("b.png") as image:
        assert image.info["gamma"] == 1


@pytest.mark.parametrize(
    ("shape", "dtype", "options"),
    [
        ((9, 7), "float32", {"byteorder": ">"}),
        ((9, 7), "int16", {"compression": "lzw"}),
        ((9, 7, 3), "float64", {"photometric": "rgb"}),
        ((3, 9, 7), "uint16", {"photometric": "minisblack"}),
        ((5, 9, 3), "uint8", {"photometric": "minisblack", "metadata": None}),
        ((2, 9, 7, 3), "uint16", {"photometric": "rgb"}),
        ((2, 3, 9, 7), "uint16", {"photometric": "rgb", "planarconfig": "separate"}),
        ((9, 7, 3), "uint16", {"compression": "lzw", "predictor": True, "byteorder": ">", "metadata": None}),
        ((9, 7, 4), "uint8", {"compression": "lzw", "rowsperstrip": 2, "extrasamples": [0], "metadata": None}),
        ((9, 7), "int16", {"compression": "lzw", "metadata": None}),
        ((9, 7, 6), "uint16", {"photometric": "minisblack", "planarconfig": "contig"}),
        ((2, 5, 3, 9, 7), "uint16", {"imagej": True, "metadata": {"axes": "TZCYX", "spacing": 3.0}}),
        ((5, 9, 7), "float32", {"imagej": True, "truncate": True, "metadata": {"axes": "TYX"}}),
        ((5, 9, 7, 3), "uint8", {"imagej": True, "metadata": {"axes": "TYXS"}}),
        ((5, 2, 9, 7), "uint8", {"ome": True, "metadata": {"axes": "ZCYX"}}),
    ],
)
def test_tiff_layouts(run, rng, shape, dtype, options):
    pixels = (rng.random(shape) * 200).astype(dtype)
    tifffile.imwrite("a.tif", pixels, **options)
    run("filter a.tif -k [1,0,0] --border wrap -o b.tif")
    with tifffile.TiffFile("a.tif") as before, tifffile.TiffFile("b.tif") as after:
        axes = before.series[0].axes
        assert_same(after.asarray(), np.roll(pixels, 1, axes.index("X")))
        assert after.series[0].axes == axes
        assert (after.imagej_metadata or {}).get("spacing") == (before.imagej_metadata or {}).get("spacing")


def test_tiff_colour_models(run, photo):
    tifffile.imwrite("planar.tif", np.moveaxis(photo, -1, 0), photometric="rgb", planarconfig="separate")
    tifffile.imwrite("jpeg.tif", photo, compression="jpeg")
    tifffile.imwrite("white.tif", photo[..., 0], photometric="miniswhite")
    tifffile.imwrite("fax.tif", photo[..., 0] > 99, photometric="miniswhite")
    tifffile.imwrite("half.tif", np.full((4, 5, 4), [10, 20, 30, 51], np.uint8), extrasamples=["assocalpha"])
    for name in "planar", "jpeg", "white", "fax", "half":
        copy(run, f"{name}.tif", "b.png", "--overwrite")
        expected = pixels_of(f"{name}.tif", "L" if name == "fax" else None)
        assert_same(pixels_of("b.png"), tifffile.imread("jpeg.tif") if name == "jpeg" else expected)
    tifffile.imwrite("lab.tif", photo, photometric="cielab")
    assert "CIELAB" in copy(run, "lab.tif", "b.tif", status=1)


@pytest.mark.parametrize("metadata", [None, {}])
def test_unlike_pages_keep_their_order(run, photo, metadata):
    pages = [photo, photo[:5, :6, 0].astype(np.uint16) * 200, photo[::-1], photo[:6, :8].copy()]
    with tifffile.TiffWriter("a.tif") as writer:
        for page in pages:
            writer.write(page, metadata=metadata)
    copy(run, "a.tif", "b.tif")
    with tifffile.TiffFile("b.tif") as file:
        for page, expected in zip(file.pages, pages, strict=True):
            assert_same(page.asarray(), expected)
    assert "4 pages" in copy(run, "a.tif", "b.png", status=1)
    assert "differ in shape" in copy(run, "a.tif", "b.npy", status=1)


def test_a_stale_stack_description_is_harmless(run, photo):
    tifffile.imwrite("a.tif", photo[..., 0], description="ImageJ=1.53\nimages=400\nslices=400\n", metadata=None)
    copy(run, "a.tif", "b.png")
    assert_same(pixels_of("b.png"), photo[..., 0])


@pytest.mark.parametrize("options", [{}, {"metadata": None}, {"imagej": True}, {"imagej": True, "truncate": True}])
def test_a_stack_that_is_cut_short_is_refused(run, options):
    tifffile.imwrite("a.tif", np.ones((8, 200, 200), np.uint8), **options)
    os.truncate("a.tif", 200_000)
    assert "a.tif: cannot read" in copy(run, "a.tif", "b.tif", status=1)


def test_a_compressed_tiff_that_is_cut_short_is_refused(run, photo):
    tifffile.imwrite("a.tif", photo, compression="lzw", rowsperstrip=1, metadata=None)
    os.truncate("a.tif", os.path.getsize("a.tif") - 100)
    assert "a.tif: cannot read" in copy(run, "a.tif", "b.tif", status=1)


@pytest.mark.parametrize("suffix", ["png", "jpg", "tif", "bmp", "npy"])
@pytest.mark.parametrize("share", [0, 0.02, 0.6])
def test_files_that_are_cut_short_are_refused(run, photo, suffix, share):
    copy(run, "in.png", f"a.{suffix}")
    os.truncate(f"a.{suffix}", int(share * os.path.getsize(f"a.{suffix}")))
    assert f"a.{suffix}: " in copy(run, f"a.{suffix}", "b.tif", status=1)
    assert not Path("b.tif").exists()


def test_formats_that_cannot_hold_the_result(run, photo):
    Image.fromarray(photo[..., 0].astype(np.uint16) * 257).save("deep.png")
    assert "--depth 8" in copy(run, "deep.png", "b.bmp", status=1)
    copy(run, "deep.png", "b.bmp", "--depth 8")
    assert_same(pixels_of("b.bmp"), photo[..., 0])
    Image.new("RGBA", (5, 5), (1, 2, 3, 4)).save("clear.png")
    assert "transparency" in copy(run, "clear.png", "b.jpg", status=1)
    Image.new("RGBA", (5, 5), (1, 2, 3, 255)).save("solid.png")
    copy(run, "solid.png", "b.jpg")
    assert "floats" in copy(run, "in.png", "b.png", "--depth float", status=1)
    Image.new("L", (5, 5)).save("film.png", save_all=True, append_images=[Image.new("L", (5, 5), 9)])
    assert "animation" in copy(run, "film.png", "b.png", status=1)


@pytest.mark.parametrize(
    ("values", "levels", "message"),
    [
        ([0.2, 0.4, 1], [51, 102, 255], ""),
        ([0.2, 7.4, 254.6], [0, 7, 255], ""),
        ([7, 7, 7], [7, 7, 7], ""),
        ([-10, 0, 40], [0, 51, 255], "-10 to 40 is rescaled to 0 to 255"),
        ([100.0, 200, 600], [0, 51, 255], "100 to 600 is rescaled"),
    ],
)
def test_measurements_are_kept_if_they_fit(run, values, levels, message):
    np.save("a.npy", [values])
    assert "--depth 8" in copy(run, "a.npy", "b.png", status=1)
    printed = copy(run, "a.npy", "b.png", "--depth 8")
    assert message in printed and bool(printed) == bool(message)
    assert pixels_of("b.png").tolist() == [levels]


def test_a_png_too_wide_for_libpng(run):
    Image.new("L", (1_000_001, 1), 9).save("a.png")
    assert "1,000,000 pixels; write a .tif" in copy(run, "a.png", "b.png", status=1)
    copy(run, "a.png", "b.tif")
    assert_same(tifffile.imread("b.tif"), pixels_of("a.png"))


@pytest.mark.parametrize(
    ("shape", "axis"), [((6, 7), 1), ((6, 7, 1), 1), ((6, 7, 4), 1), ((3, 6, 7), 2), ((2, 6, 7, 3), 2)]
)
def test_array_layouts(run, rng, shape, axis):
    array = rng.random(shape)
    np.save("a.npy", np.asfortranarray(array).astype(">f8"))
    run("filter a.npy -k [1,0,0] --border wrap -o b.npy")
    assert_same(np.load("b.npy"), np.roll(array, 1, axis))


@pytest.mark.parametrize("array", [np.ones(5), np.ones((0, 5)), np.array([["a"]]), np.array([[None]])])
def test_arrays_that_are_not_images(run, array):
    np.save("a.npy", array)
    assert "array" in copy(run, "a.npy", "b.npy", status=1)
