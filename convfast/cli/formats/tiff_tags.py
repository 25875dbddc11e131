"""The tags of a TIFF that do not lay out its pixels: from a file to metadata, and back."""

from __future__ import annotations

import json
from typing import Any

import numpy as np
import tifffile
from tifffile import DATATYPE

from convfast.cli.metadata import Metadata, geotiff, unless_damaged, xmp
from convfast.cli.pages import Page

_DESCRIPTION, _SOFTWARE, _IMAGEJ = 270, 305, 50839
_PACKETS = {700: "XMP", 33723: "IPTC", geotiff.GDAL_METADATA: "GDAL metadata"}
# Titles, makers, dates, rights, primaries, ratings and Windows' fields. EXIF has these in its main directory.
_DESCRIPTIVE = {269, 270, 271, 272, 285, 297, 305, 306, 315, 316, 318, 319, 18246, 18249, 33432, *range(40091, 40096)}
_POINTERS = {34665, 34853}  # to the directories of EXIF and GPS
# Those that a page's fields stand for, or that tell only how the source was encoded.
_ENCODING = {
    *range(254, 267), 273, 274, *range(277, 285), 292, 293, 296, 317, 320, *range(322, 329), 330, 332, 334,
    *range(338, 342), 347, *range(512, 533), 32995, 32996, 32997, 32998, 34675, geotiff.GDAL_NODATA, 50674, 50838,
    _IMAGEJ,
}  # fmt: skip
_KNOWN = _ENCODING | _DESCRIPTIVE | _POINTERS | _PACKETS.keys() | geotiff.TYPES.keys()
_SHAPE_KEYS = ("shape", "axes", "truncated")


def _raw(tag: Any) -> bytes:
    """tifffile's own value is decoded and stripped, which would shift the text that GeoTIFF's keys point into."""
    handle = tag.parent.filehandle
    handle.seek(tag.valueoffset)
    content = handle.read(tag.valuebytecount)
    return content.rstrip(b"\0") if tag.dtype == DATATYPE.ASCII else content


def read(plane: Any) -> Metadata:
    """The metadata in a plane's tags, with that of the whole file for the first."""
    metadata: Metadata = {}
    for tag in plane.tags:
        with unless_damaged(metadata, f"tag {tag.name}"):
            if tag.code in _PACKETS:
                metadata[_PACKETS[tag.code]] = _raw(tag)
            elif kind := geotiff.TYPES.get(tag.code):
                value = _raw(tag) if kind == "s" else tuple(np.array(tag.value, kind, ndmin=1).tolist())
                metadata.setdefault("GeoTIFF reference", {})[tag.code] = value
            elif tag.code not in _KNOWN:
                metadata[f"tag {tag.name}"] = None
    wanted = (_DESCRIPTIVE | _POINTERS) - {_DESCRIPTION}
    if plane.software == "tifffile.py":  # its default, which nobody would miss
        wanted.remove(_SOFTWARE)
    layouts = plane.shaped_description, plane.imagej_description, plane.is_ome and plane.description, ""
    captions = [tag for tag in plane.tags.getall(_DESCRIPTION) or () if tag.value not in layouts]
    if captions or any(code in plane.tags for code in wanted):
        from convfast.cli.metadata import exif

        with unless_damaged(metadata, "EXIF"):
            metadata["EXIF"] = found = exif.read(plane.parent.filehandle, metadata, plane.offset, wanted)
            if captions:
                found.directories[exif.MAIN][_DESCRIPTION] = DATATYPE.ASCII, _raw(captions[0])
    return metadata | _descriptions(plane)


def _descriptions(plane: Any) -> Metadata:
    metadata: Metadata = {}
    if plane.is_ome:
        metadata["OME metadata"] = plane.description, plane.parent.filename
    with unless_damaged(metadata, "ImageJ metadata"):
        if plane.is_imagej:
            metadata["ImageJ metadata"] = plane.parent.imagej_metadata
            if _IMAGEJ in plane.tags and not isinstance(plane.tags.valueof(_IMAGEJ), dict):
                raise ValueError("tifffile could not read the binary part")
    with unless_damaged(metadata, "tifffile metadata"):
        if (plane.shaped_description or "").startswith("{"):
            entries = json.loads(plane.shaped_description)
            if entries := {key: value for key, value in entries.items() if key not in _SHAPE_KEYS}:
                metadata["tifffile metadata"] = entries
    return metadata


def take(page: Page, writer: tifffile.TiffWriter) -> list[Any]:
    """A page's metadata as tifffile's `extratags`. EXIF's own directories are written at once."""
    tags: list[tuple[int, Any, Any]] = list(geotiff.take(page))
    if page.nodata is not None:
        tags.append((geotiff.GDAL_NODATA, "s", repr(page.nodata).removesuffix(".0")))
    if packet := xmp.take(page):
        tags.append((700, DATATYPE.BYTE, packet))
    if iptc := page.metadata.pop("IPTC", None):
        tags.append((33723, DATATYPE.UNDEFINED, iptc))
    with unless_damaged(page.metadata, "EXIF"):
        if "EXIF" in page.metadata:
            tags += _exif_tags(page, writer)
    # tifffile takes a pointer to a directory, or a second description, only under its name.
    by_name = _POINTERS | {_DESCRIPTION}
    return [
        (tifffile.TIFF.TAGS[code] if code in by_name else code, kind, _count(kind, value), value, True)
        for code, kind, value in tags
    ]


def _count(kind: Any, value: Any) -> int:
    return len(value) // 2 if kind in (DATATYPE.RATIONAL, DATATYPE.SRATIONAL) else len(value)


def _exif_tags(page: Page, writer: tifffile.TiffWriter) -> list[tuple[int, Any, Any]]:
    from convfast.cli.metadata import exif

    source = exif.take(page)
    assert source
    main = source.directories[exif.MAIN]
    page.metadata.update({f"EXIF {tifffile.TIFF.TAGS.get(code, str(code))}": None for code in main.keys() - _KNOWN})
    main = {code: tag for code, tag in main.items() if code in _DESCRIPTIVE}
    content, pointers = exif.lower_directories(source._replace(order=b"II"), writer.filehandle.tell())
    if pointers and writer.tiff.is_bigtiff:  # whose directories have another form
        page.metadata["camera EXIF"] = None
    else:
        writer.filehandle.write(content)
        main |= pointers
    tags = []
    for code, (kind, value) in main.items():
        values = value if isinstance(value, (bytes, tuple)) else (value,)
        if kind in (DATATYPE.RATIONAL, DATATYPE.SRATIONAL):
            values = tuple(part for each in values for part in (each.numerator, each.denominator))
        tags.append((code, kind, values))
    return tags
