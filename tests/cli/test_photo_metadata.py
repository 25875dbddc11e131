"""EXIF, XMP, IPTC and PNG text."""

import io
import itertools
import struct
from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import Image, IptcImagePlugin, PngImagePlugin
from PIL.ExifTags import IFD, Base
from PIL.TiffImagePlugin import IFDRational, ImageFileDirectory_v2

from tests.cli.support import NEW_LIBRARIES, assert_same, copy, pixels_of

RIGHTS = "© Zoë".encode()
NOTE = b"a maker's note, with offsets"
XMP = (
    b'<x:xmpmeta><rdf:Description xmp:Rating="4" tiff:Orientation="6">'
    b"<exif:PixelXDimension>17</exif:PixelXDimension><xmp:Thumbnails>old</xmp:Thumbnails></rdf:Description></x:xmpmeta>"
)
CAPTION = b"\x1c\x02\x78\x00\x04Oslo"


def segment(marker, content):
    return bytes([0xFF, marker]) + struct.pack(">H", len(content) + 2) + content


def camera_exif(note=NOTE):
    exif = Image.Exif()
    exif.update({Base.Orientation: 6, Base.Copyright: RIGHTS, Base.Model: "X1", Base.XResolution: IFDRational(300)})
    exif[Base.ResolutionUnit] = 2
    exif[IFD.GPSInfo] = {1: "N", 2: (IFDRational(59), IFDRational(54), IFDRational(4936, 100))}
    exif[IFD.Exif] = {
        Base.ExposureTime: IFDRational(1, 250),
        Base.ExposureBiasValue: IFDRational(-1, 3),
        Base.LensSpecification: (IFDRational(24), IFDRational(70), IFDRational(0, 0), IFDRational(0, 0)),
        Base.MakerNote: note,
        Base.ExifImageWidth: 17,
        Base.ExifImageHeight: 12,
        Base.FocalPlaneXResolution: IFDRational(4000),
        Base.FocalPlaneYResolution: IFDRational(2000),
        0x9214: (4, 2, 8, 4),
        IFD.Interop: {1: "R98"},
    }
    return exif.tobytes()


def with_thumbnail(block):
    """Adds the directory that follows the main one."""
    thumbnail = b"\xff\xd8stale\xff\xd9"
    tiff = bytearray(block[6:])
    struct.pack_into(">I", tiff, 10 + 12 * struct.unpack_from(">H", tiff, 8)[0], len(tiff))
    directory = ImageFileDirectory_v2(prefix=b"MM")
    directory.update({513: len(tiff) + 30, 514: len(thumbnail)})
    return block[:6] + tiff + directory.tobytes(len(tiff)) + thumbnail


@pytest.fixture
def shot(photo):
    iptc = segment(0xED, b"Photoshop 3.0\x008BIM\x04\x04\0\0" + struct.pack(">I", len(CAPTION)) + CAPTION + b"\0")
    Image.fromarray(photo).save("a.jpg", exif=with_thumbnail(camera_exif()), xmp=XMP, extra=iptc, comment="hello")


@pytest.mark.parametrize("route", [["jpg"], ["png"], ["tif"], ["tif", "png", "tif", "jpg"]])
def test_exif_and_xmp_describe_the_result(run, shot, route):
    names = [f"{step}.{suffix}" for step, suffix in enumerate(route)]
    printed = run(f"pool a.jpg --avg 2 -o {names[0]}") + "".join(copy(run, *pair) for pair in itertools.pairwise(names))
    assert "EXIF" not in printed
    name = names[-1]
    with Image.open(name) as image:
        exif = image.getexif()
        camera = exif.get_ifd(IFD.Exif)
        assert (camera[Base.ExifImageWidth], camera[Base.ExifImageHeight]) == image.size == (6, 8)
        assert (exif.get(Base.Orientation, 1), exif[Base.Copyright].encode("latin-1")) == (1, RIGHTS)
        assert (camera[Base.ExposureTime], camera[Base.ExposureBiasValue]) == (IFDRational(1, 250), IFDRational(-1, 3))
        assert (camera[Base.MakerNote], camera[Base.LensSpecification][:2]) == (NOTE, (24, 70))
        assert (camera[Base.FocalPlaneXResolution], camera[0x9214]) == (1000, (5, 2, 2, 4))
        assert (exif.get_ifd(IFD.GPSInfo)[2][2], exif.get_ifd(IFD.Interop)) == (IFDRational(4936, 100), {1: "R98"})
        assert image.info["dpi"][0] == pytest.approx(150, abs=0.1)
    content = Path(name).read_bytes()
    assert b"stale" not in content
    assert (
        XMP.replace(b'"6"', b'"1"').replace(b"17", b"6").replace(b"<xmp:Thumbnails>old</xmp:Thumbnails>", b"")
        in content
    )


def test_each_stated_resolution_follows_from_its_own_value(run, photo):
    exif = Image.Exif()
    exif.update({Base.XResolution: IFDRational(300), Base.YResolution: IFDRational(300)})
    Image.fromarray(photo).save("a.jpg", exif=exif, dpi=(72, 72), xmp=b"<a tiff:XResolution='240/1'/>")
    run("pool a.jpg --avg 2x3 -o b.jpg")
    with Image.open("b.jpg") as image:
        assert dict(image.getexif()) == {Base.XResolution: 100, Base.YResolution: 150}
        assert (image.info["dpi"], image.info["xmp"]) == ((24, 36), b"<a tiff:XResolution='240/3'/>")


def test_a_jpeg_loses_nothing(run, shot):
    assert run("filter a.jpg -k sharpen -o b.jpg") == ""
    with Image.open("b.jpg") as after:
        assert (IptcImagePlugin.getiptcinfo(after), after.info["comment"]) == ({(2, 120): b"Oslo"}, b"hello")


def test_a_maker_note_stays_at_its_offset(run, photo):
    exif = Image.Exif()
    exif.update({Base.StripByteCounts: (1,) * 20, IFD.Exif: {Base.MakerNote: NOTE}})
    Image.fromarray(photo).save("a.jpg", exif=exif)
    copy(run, "a.jpg", "b.jpg")
    with Image.open("a.jpg") as before, Image.open("b.jpg") as after:
        assert after.info["exif"].index(NOTE) == before.info["exif"].index(NOTE)


@pytest.mark.parametrize(
    ("suffix", "lost"),
    [("png", "IPTC, JPEG comment"), ("tif", "JPEG comment"), ("bmp", "EXIF, XMP, IPTC, JPEG comment")],
)
def test_what_a_format_cannot_hold_is_named(run, shot, suffix, lost):
    assert copy(run, "a.jpg", f"b.{suffix}").endswith(f"result: {lost}\n")


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif"])
def test_stripping_keeps_what_the_pixels_need(run, photo, suffix):
    Image.fromarray(photo).save("a.jpg", exif=camera_exif(), xmp=XMP, icc_profile=b"colours", comment="hello")
    assert copy(run, "a.jpg", f"b.{suffix}", "--strip") == ""
    content = Path(f"b.{suffix}").read_bytes()
    assert not any(secret in content for secret in (RIGHTS, NOTE, b"Rating", b"hello"))
    with Image.open(f"b.{suffix}") as image:
        assert (image.size, image.info["icc_profile"]) == ((12, 17), b"colours")


def test_orientation_in_xmp_alone_is_applied(run, photo):
    info = PngImagePlugin.PngInfo()
    info.add_itxt("XML:com.adobe.xmp", XMP, zip=True)
    Image.fromarray(photo).save("a.png", pnginfo=info)
    copy(run, "a.png", "b.png")
    assert_same(pixels_of("b.png"), np.rot90(photo, -1))


def test_exif_as_imagemagick_puts_it_in_a_png(run, photo):
    info, block = PngImagePlugin.PngInfo(), camera_exif()
    info.add_text("Raw profile type exif", f"\nexif\n{len(block):8}\n{block.hex()}\n", zip=True)
    Image.fromarray(photo).save("a.png", pnginfo=info)
    copy(run, "a.png", "b.png")
    with Image.open("b.png") as image:
        assert (image.size, image.getexif()[Base.Model], image.getexif()[Base.Orientation]) == ((12, 17), "X1", 1)


def test_png_text_is_kept_at_any_size(run, photo):
    texts = {"Title": "Fjord", "Author": "山田", "workflow": "x" * 3_000_000, "transparency": "a word"}
    info = PngImagePlugin.PngInfo()
    for key, text in texts.items():
        info.add_text(key, text, zip=key == "workflow")
    Image.fromarray(photo).save("a.png", pnginfo=info)
    assert copy(run, "a.png", "b.png") == ""
    with Image.open("b.png") as image:
        assert image.text == texts
    assert copy(run, "a.png", "b.jpg").endswith("result: PNG text\n")


def test_large_metadata_does_not_block_a_jpeg(run, photo):
    info = PngImagePlugin.PngInfo()
    info.add_itxt("XML:com.adobe.xmp", "x" * 2_000_000, zip=True)
    Image.fromarray(photo).save("a.png", pnginfo=info, exif=camera_exif(note=bytes(70_000)))
    assert copy(run, "a.png", "b.jpg").endswith("result: EXIF MakerNote, XMP (too long for JPEG)\n")
    with Image.open("b.jpg") as image:
        assert image.getexif()[Base.Model] == "X1"


@pytest.mark.parametrize(
    ("name", "content", "checksum"),
    [
        (b"eXIf", bytes(20), b""),
        (b"eXIf", b"MM\0*\0\0\xff\xff", b""),
        pytest.param(b"eXIf", camera_exif()[6:120], b"", marks=NEW_LIBRARIES),
        (b"tEXt", b"Title\0Fjord", bytes(4)),
        (b"iCCP", b"name\0\0garbage", b""),
        (b"pHYs", b"\1", b""),
    ],
    ids=["blank", "offset", "cut", "checksum", "profile", "resolution"],
)
def test_a_damaged_chunk_does_not_block_a_png(run, name, content, checksum):
    Image.new("L", (8, 8), 70).save("a.png")
    png, chunk = Path("a.png").read_bytes(), io.BytesIO()
    PngImagePlugin.putchunk(chunk, name, content)
    Path("a.png").write_bytes(png[:33] + chunk.getvalue()[: -4 if checksum else None] + checksum + png[33:])
    assert "damaged" in copy(run, "a.png", "b.png")
    assert (pixels_of("b.png") == 70).all()


@pytest.mark.parametrize(
    ("marker", "content"),
    [(0xE1, b"Exif\0\0garbage"), (0xE2, b"ICC_PROFILE\0"), (0xED, b"Photoshop 3.0\x008BIM\4\4"), (0xEE, b"Adobe")],
)
def test_a_damaged_segment_does_not_block_a_jpeg(run, marker, content):
    Image.new("L", (8, 8), 70).save("a.jpg", extra=segment(marker, content), xmp=XMP)
    assert "damaged" in copy(run, "a.jpg", "b.jpg")
    assert (pixels_of("b.jpg") == 70).all() and b"Rating" in Path("b.jpg").read_bytes()


@pytest.mark.parametrize(
    "tag",
    [
        ("ExifTag", "I", 1, 8 + 2),
        ("GPSTag", "I", 1, 2**30),
        (42113, "s", 0, "none"),
        (42112, "s", 0, "<GDALMetadata"),
        (34264, "d", 2, (1, 2)),
    ],
)
def test_a_damaged_tag_does_not_block_a_tiff(run, photo, tag):
    tifffile.imwrite("a.tif", photo, extratags=[tag])
    assert "damaged" in run("filter a.tif -k identity --stride 2 -o b.tif")
    assert_same(tifffile.imread("b.tif"), photo[::2, ::2])


def test_a_damaged_profile_does_not_block_a_bmp(run, photo):
    Image.fromarray(photo).save("a.png", icc_profile=b"garbage")
    assert "ICC profile" in copy(run, "a.png", "b.bmp")
    assert_same(pixels_of("b.bmp"), photo)
