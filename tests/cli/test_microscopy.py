"""OME and ImageJ stacks."""

import numpy as np
import pytest
import tifffile

from tests.cli.support import assert_same, copy, pixels_of

NAMES = ["DAPI <405>", 'α-tubulin & "co"']
RAMP = np.arange(256, dtype=np.uint8)
GREEN, MAGENTA = np.outer([0, 1, 0], RAMP).astype(np.uint8), np.outer([1, 0, 1], RAMP).astype(np.uint8)


@pytest.fixture
def stack(rng):
    return rng.integers(0, 4000, (3, 2, 12, 18), np.uint16)


def ome_of(path):
    with tifffile.TiffFile(path) as file:
        return tifffile.xml2dict(file.ome_metadata)["OME"]


def imagej_of(path):
    with tifffile.TiffFile(path) as file:
        return file.imagej_metadata


@pytest.mark.parametrize(("options", "kind"), [("", "uint16"), ("--depth float", "float")])
@pytest.mark.parametrize("compression", [None, "zlib"])
def test_ome_voxels_follow_a_pool(run, stack, compression, options, kind):
    sizes = {"PhysicalSizeX": 250, "PhysicalSizeXUnit": "nm", "PhysicalSizeY": 0.5, "PhysicalSizeZ": 1.5}
    metadata = {"axes": "ZCYX", "Name": "cell", "Channel": {"Name": ["DAPI", "GFP"]}, **sizes}
    tifffile.imwrite("a.ome.tif", stack, metadata=metadata, compression=compression)
    text = tifffile.tiffcomment("a.ome.tif").replace('"DAPI"', '"DAPI &lt;405>"')
    tifffile.tiffcomment("a.ome.tif", text.replace("GFP", "α-tubulin &amp; &quot;co&quot;").encode())
    assert run(f"pool a.ome.tif --max 2x3 {options} -o b.ome.tif") == ""
    image = ome_of("b.ome.tif")["Image"]
    expected = sizes | {"PhysicalSizeX": 750, "PhysicalSizeY": 1, "SizeX": 6, "SizeY": 6, "Type": kind}
    assert {key: image["Pixels"][key] for key in expected} == expected
    assert (image["Name"], [channel["Name"] for channel in image["Pixels"]["Channel"]]) == ("cell", NAMES)
    np.testing.assert_array_equal(tifffile.imread("b.ome.tif"), stack.reshape(3, 2, 6, 2, 6, 3).max((3, 5)))


def test_ome_with_several_images_and_a_pyramid(run, stack, photo):
    with tifffile.TiffWriter("a.ome.tif") as writer:
        writer.write(stack, subifds=1, metadata={"axes": "ZCYX", "PhysicalSizeX": 0.5})
        writer.write(stack[..., ::2, ::2], subfiletype=1)
        writer.write(photo, metadata={"Name": "slide"})
    assert copy(run, "a.ome.tif", "b.ome.tif").endswith("result: overviews or thumbnails\n")
    first, second = ome_of("b.ome.tif")["Image"]
    assert (first["Pixels"]["PhysicalSizeX"], second["Name"]) == (0.5, "slide")
    assert_same(tifffile.imread("b.ome.tif", series=0), stack)
    assert_same(tifffile.imread("b.ome.tif", series=1), photo)


def test_ome_that_describes_other_files_too(run, stack):
    images = "".join(
        f'<Image ID="Image:{name}" Name="{name}"><Pixels ID="Pixels:{name}" DimensionOrder="XYCZT" Type="uint16" '
        f'SizeX="18" SizeY="12" SizeC="2" SizeZ="3" SizeT="1" PhysicalSizeZ="2"><TiffData IFD="0" PlaneCount="6">'
        f'<UUID FileName="{name}.ome.tif">urn:uuid:{name}</UUID></TiffData></Pixels><ROIRef ID="ROI:0"/></Image>'
        for name in "ab"
    )
    for name in "ab":
        text = f'<OME xmlns="http://www.openmicroscopy.org/Schemas/OME/2016-06" UUID="urn:uuid:{name}">{images}'
        tifffile.imwrite(f"{name}.ome.tif", stack, description=text + '<ROI ID="ROI:0"/></OME>', metadata=None)
    assert run("filter b.ome.tif -k identity --stride 2 -o c.ome.tif").endswith("result: OME regions\n")
    image = ome_of("c.ome.tif")["Image"]
    assert (image["Name"], image["Pixels"]["PhysicalSizeZ"], "ROIRef" in image) == ("b", 2, False)
    assert_same(tifffile.imread("c.ome.tif"), stack[..., ::2, ::2])


@pytest.mark.parametrize("text", ["<OME><Image</OME>", "<OME><Image><Pixels/></Image></OME>", '{"shape": [1,'])
def test_a_damaged_description_does_not_block_the_planes(run, stack, text):
    tifffile.imwrite("a.tif", stack[0, 0], description=" " * 100_000 * (text[0] == "<") + text, metadata=None)
    assert "not kept" in copy(run, "a.tif", "b.tif")
    assert_same(tifffile.imread("b.tif"), stack[0, 0])


@pytest.mark.parametrize("byteorder", "<>")
def test_imagej_keeps_colours_labels_and_calibration(run, stack, byteorder):
    kept = {"mode": "composite", "unit": "\\u00B5m", "spacing": 2.5, "Info": "µ", "Ranges": (0, 900, 5, 3000)}
    kept["Labels"] = NAMES * 3
    metadata = {"axes": "ZCYX", "LUTs": [GREEN, MAGENTA], "Overlays": b"Iout", "xorigin": 6, **kept}
    tifffile.imwrite("a.tif", stack, imagej=True, resolution=(4, 4), metadata=metadata, byteorder=byteorder)
    assert run("filter a.tif -k blur -o b.tif") == ""
    assert imagej_of("b.tif")["Overlays"] == imagej_of("a.tif")["Overlays"]
    assert run("pool a.tif --avg 2 -o c.tif").endswith("result: ImageJ overlays\n")
    after = imagej_of("c.tif")
    assert {key: after[key] for key in [*kept, "xorigin"]} == kept | {"xorigin": 3}
    np.testing.assert_array_equal(after["LUTs"], [GREEN, MAGENTA])
    with tifffile.TiffFile("c.tif") as file:
        assert file.pages[0].resolution == (2, 2)
    assert copy(run, "a.tif", "d.tif", "--depth 8").endswith("result: ImageJ display ranges\n")


@pytest.mark.parametrize(("dtype", "options"), [("uint8", ""), ("uint16", ""), ("uint8", "--depth float")])
def test_an_imagej_lookup_table_stays_one(run, photo, dtype, options):
    counts = photo[..., 0].astype(dtype)
    tifffile.imwrite("a.tif", counts, imagej=True, colormap=GREEN * np.uint16(256))
    assert copy(run, "a.tif", "b.tif", options) == ""
    with tifffile.TiffFile("b.tif") as file:
        np.testing.assert_array_equal(file.asarray(), counts)
        assert_same(file.pages[0].colormap, GREEN * np.uint16(256))
    if dtype == "uint8":
        copy(run, "a.tif", "b.png")
        assert_same(pixels_of("b.png"), GREEN.T[counts])


def test_an_inverting_imagej_table_leaves_the_values_alone(run, photo):
    tifffile.imwrite("a.tif", photo[..., 0], imagej=True, photometric="miniswhite")
    copy(run, "a.tif", "b.tif")
    assert_same(tifffile.imread("b.tif"), photo[..., 0])
    assert_same(pixels_of("b.tif"), pixels_of("a.tif"))


def test_an_imagej_picture_in_indexed_colour_becomes_rgb(run, rng, photo):
    palette = rng.integers(0, 256, (3, 256), np.uint8)
    tifffile.imwrite("a.tif", photo[..., 0], imagej=True, colormap=palette * np.uint16(256))
    copy(run, "a.tif", "b.tif")
    assert_same(tifffile.imread("b.tif"), palette.T[photo[..., 0]])


@pytest.mark.parametrize("kind", ["ome", "imagej", "shaped"])
def test_stripping_keeps_only_the_axes(run, stack, kind):
    tifffile.imwrite("a.tif", stack, metadata={"axes": "TCYX", "Name": "patient"}, **{kind: True})
    for name, options in ("b.tif", ""), ("c.tif", "--strip"):
        assert copy(run, "a.tif", name, options) == ""
        with tifffile.TiffFile(name) as file:
            assert (file.series[0].axes, file.series[0].kind) == ("TCYX", kind)
            assert ("patient" in file.pages[0].description) == (not options)
