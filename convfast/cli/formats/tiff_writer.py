"""Writes TIFF, through tifffile."""

from __future__ import annotations

import math
import zlib
from collections.abc import Sequence
from typing import Any, BinaryIO

import numpy as np
import tifffile

import convfast as cf
from convfast.cli.formats import tiff_tags
from convfast.cli.metadata import imagej, ome
from convfast.cli.pages import COLOUR_CHANNELS, Page

_PHOTOMETRICS = {"grey": "minisblack", "rgb": "rgb", "cmyk": "separated"}
_CLASSIC_BYTES = 2**32 - 2**26  # with room for the tags
_DEFLATE_LEVEL = 1  # higher ones take several times as long, and gain little on a photograph


def write(file: BinaryIO, pages: Sequence[Page]) -> None:
    first = pages[0]
    document = ome.take(pages) if first.stack.kind == "ome" else None
    if first.stack.kind == "ome":
        kind = "edited ome" if document else "new ome"
    elif first.stack.kind == "imagej" and len(pages) == 1 and imagej.can_hold(first):
        kind = "imagej"
    else:
        kind = "shaped" if any(page.pixels.ndim > 3 or "tifffile metadata" in page.metadata for page in pages) else ""
    is_big = sum(page.pixels.nbytes for page in pages) > _CLASSIC_BYTES and (kind != "imagej" or first.compressed)
    with tifffile.TiffWriter(
        file, bigtiff=is_big, byteorder="<", imagej=kind == "imagej", ome=kind == "new ome"
    ) as writer:
        for page in pages:
            _write_page(writer, page, kind, document if page is first else None)
    if any(page.bits and page.compressed for page in pages):
        _state_bits(file, pages)


def _write_page(writer: tifffile.TiffWriter, page: Page, kind: str, description: bytes | None) -> None:
    """`kind` is how the file describes its stacks."""
    data, axes, options = _layout(page)
    tags, entries = tiff_tags.take(page, writer), None
    if kind == "imagej":
        entries, binary_tags = imagej.take(page)
        tags += binary_tags
    elif kind in ("new ome", "shaped"):
        entries = page.metadata.pop("tifffile metadata", {})
    if kind in ("", "shaped"):  # most readers show only the first description, which the other kinds need themselves
        description = next((value for code, _, _, value, _ in tags if code == "ImageDescription"), None)
        tags = [tag for tag in tags if tag[0] != "ImageDescription"]
    page.metadata.pop("resolution", None)
    writer.write(
        **(options | _colours(page, kind == "imagej") | _encoding(page, data, options["planarconfig"])),
        iccprofile=page.profile,
        resolution=page.resolution and page.resolution[::-1],
        resolutionunit=page.unit if page.resolution else None,
        software=False,
        description=description,
        metadata=None if entries is None else {**entries, "axes": axes},
        extratags=tags,
    )
    if page.masked:
        valid = np.ones(page.size[::-1], bool) if page.missing is None else ~page.missing.all(-1)
        writer.write(valid, subfiletype=tifffile.FILETYPE.MASK, compression="zlib", software=False, metadata=None)


def _layout(page: Page) -> tuple[np.ndarray, str, dict[str, Any]]:
    """The array in the order of storage, its axes, and the options that say so."""
    channels = page.pixels.shape[-1]
    if channels == 1:
        data, axes, layout = page.pixels[..., 0], "YX", None
    elif page.planar:
        data, axes, layout = np.moveaxis(page.pixels, -1, -3), "SYX", "separate"
    else:
        data, axes, layout = page.pixels, "YXS", "contig"
    extras = range(COLOUR_CHANNELS[page.colour], channels)
    meanings = ["unassalpha" if channel == page.alpha else "unspecified" for channel in extras]
    axes = page.stack.axes.ljust(page.pixels.ndim - 3, "Q") + axes
    return data, axes, {"planarconfig": layout, "extrasamples": meanings or None}


def _colours(page: Page, is_imagej: bool) -> dict[str, Any]:
    photometric, dtype = "miniswhite" if page.inverted else _PHOTOMETRICS[page.colour], page.pixels.dtype
    if page.lookup is not None:
        levels = page.lookup.shape[1]
        if is_imagej and levels == 256 and dtype.char in "Hf":  # ImageJ spreads these over the display range
            return {"photometric": photometric, "colormap": page.lookup}
        if dtype.kind == "u" and levels == 256**dtype.itemsize:
            return {"photometric": "palette", "colormap": page.lookup}
        page.metadata["colour table"] = None
    return {"photometric": photometric}


def _encoding(page: Page, data: np.ndarray, layout: str | None) -> dict[str, Any]:
    """The data, with Deflate if the source was compressed in any way."""
    if page.bits:
        rows = page.size[1]
        planes = data.reshape(-1, rows, math.prod(data.shape[-2:]) if layout == "contig" else page.size[0])
        strips = (_packed(plane, page.bits) for plane in planes)
        options = {"shape": data.shape, "dtype": data.dtype, "rowsperstrip": rows}
        if not page.compressed:
            return options | {"data": strips, "bitspersample": page.bits}
        # tifffile refuses such a depth with compression, so `_state_bits` corrects its tags afterwards.
        return options | {"data": (zlib.compress(strip, _DEFLATE_LEVEL) for strip in strips), "compression": "zlib"}
    if not page.compressed:
        return {"data": data}
    return {
        "data": data,
        "compression": "zlib",
        "compressionargs": {"level": _DEFLATE_LEVEL},
        "predictor": data.dtype.kind in "iu" and data.itemsize <= 4,
        "maxworkers": cf.runtime()["workers"],
    }


def _packed(plane: np.ndarray, bits: int) -> bytes:
    """Each row starts at a whole byte. The imagecodecs for Python 3.10 can only unpack."""
    samples = plane.astype(plane.dtype.newbyteorder(">"))[..., None].view(np.uint8)
    return b"".join(np.packbits(np.unpackbits(row, -1)[:, -bits:]).tobytes() for row in samples)


def _state_bits(file: BinaryIO, pages: Sequence[Page]) -> None:
    depths = [page.bits for page in pages for _ in range(math.prod(page.pixels.shape[:-3]))]
    file.seek(0)
    with tifffile.TiffFile(file) as written:
        planes: list[Any] = list(written.pages)
        for plane, bits in zip((plane for plane in planes if not plane.is_mask), depths):
            if bits:
                plane.tags["BitsPerSample"].overwrite([bits] * plane.samplesperpixel)
