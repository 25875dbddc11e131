"""PNG. imagecodecs does what Pillow cannot, 16-bit colour, and encodes faster."""

from __future__ import annotations

import io
import logging
import struct
import zlib
from collections.abc import Iterator
from typing import Any, BinaryIO

import numpy as np
from PIL import PngImagePlugin

from convfast.cli.formats import Unsupported, bitmap
from convfast.cli.metadata import Metadata, exif, unless_damaged, xmp
from convfast.cli.pages import Page

_SIGNATURE_BYTES, _DEPTH_OFFSET, _HEADER_BYTES = 8, 24, 33
_PIXEL_CHUNKS = (b"tRNS", b"acTL", b"fcTL", b"fdAT")  # besides the critical ones
_COLOUR_CHUNKS = (b"gAMA", b"cHRM", b"sRGB", b"cICP", b"mDCV", b"cLLI")
_TEXT_CHUNKS = (b"tEXt", b"zTXt", b"iTXt")
_STALE_CHUNKS = (b"tIME", b"sBIT", b"hIST", b"sPLT", b"iDOT")  # about how and when the source was encoded
_XMP_KEY, _HEX_EXIF_KEY = b"XML:com.adobe.xmp\0", b"Raw profile type exif\0"
_PARSED = {b"iCCP": "ICC profile", b"pHYs": "resolution", b"eXIf": "EXIF", _XMP_KEY: "XMP", _HEX_EXIF_KEY: "EXIF"}

PngImagePlugin.MAX_TEXT_CHUNK = PngImagePlugin.MAX_TEXT_MEMORY  # an editor's XMP can pass the usual 1 MiB
logging.getLogger("imagecodecs").addHandler(logging.NullHandler())


def _chunks(data: bytes) -> Iterator[tuple[bytes, memoryview]]:
    """The name of each chunk, and all of its bytes."""
    position, name = _SIGNATURE_BYTES, b""
    while name != b"IEND" and position + 8 <= len(data):
        length, name = struct.unpack_from(">I4s", data, position)
        yield name, memoryview(data)[position : position + length + 12]
        position += length + 12


def read(data: bytes) -> Page:
    """The decoders get only the chunks that make the pixels, since they give up at a flaw in any other."""
    needed: list[Any] = [data[:_SIGNATURE_BYTES]]
    metadata: Metadata = {}
    colour, parser = {}, PngImagePlugin.PngStream(io.BytesIO())
    for name, chunk in _chunks(data):
        if name[:1].isupper() or name in _PIXEL_CHUNKS:
            needed.append(chunk)
            continue
        content = bytes(chunk[8:-4])
        key = content[: content.find(0) + 1] if name in _TEXT_CHUNKS else name
        label = _PARSED.get(key, "PNG text" if name in _TEXT_CHUNKS else f"PNG chunk {repr(name)[2:-1]}")
        with unless_damaged(metadata, label):
            if zlib.crc32(chunk[4:-4]) != int.from_bytes(chunk[-4:], "big"):
                raise ValueError("the checksum is wrong")
            if key in _PARSED:
                parser.fp = io.BytesIO(content)
                parser.call(name, 0, len(content))
                _note_parsed(key, parser.im_info, metadata)
            elif name in _COLOUR_CHUNKS:
                colour[name] = content
            elif name[3:].islower():  # the format's mark for chunks that stay true when the pixels change
                metadata.setdefault(label, _Chunks()).append((name, content))
            elif name not in _STALE_CHUNKS:
                metadata[label] = None
    info = parser.im_info
    page = bitmap.make_page(_decode(b"".join(needed)), "", info.get("icc_profile"), info.get("dpi"), metadata)
    return page._replace(png_colour=tuple(colour.items()), compressed=True)


class _Chunks(list[tuple[bytes, bytes]]):
    """Metadata that goes into a PNG as it is."""


def _note_parsed(key: bytes, info: dict[Any, Any], metadata: Metadata) -> None:
    """Raises if Pillow passed over the chunk."""
    if key == b"eXIf":
        exif.parse(info["exif"], metadata)
    elif key == _HEX_EXIF_KEY:  # as ImageMagick and GIMP write it, after three lines of heading
        exif.parse(bytes.fromhex(info[key[:-1].decode()].split("\n", 3)[3]), metadata)
    elif key == _XMP_KEY:
        metadata["XMP"] = info.get("xmp") or info[key[:-1].decode()].encode("latin-1")
    elif key == b"pHYs" and len(set(info.get("aspect", ()))) > 1:
        metadata["pixel aspect ratio"] = None
    elif key == b"iCCP" and not info["icc_profile"]:
        raise ValueError("the profile cannot be decompressed")


def _decode(data: bytes) -> np.ndarray:
    with bitmap.open_image(data, "PNG") as image:
        if getattr(image, "n_frames", 1) > 1:
            raise Unsupported("this PNG is an animation; save its frames as a TIFF stack or as separate files")
        if data[_DEPTH_OFFSET] == 16 or (image.has_transparency_data and "A" not in image.mode):
            import imagecodecs

            return imagecodecs.png_decode(data)
        return bitmap.pixels_of(image)


def _metadata_chunks(page: Page) -> list[tuple[bytes, bytes]]:
    chunks = [(name, content) for name, content in page.png_colour if not (page.profile and name == b"sRGB")]
    if page.profile:
        chunks.append((b"iCCP", b"ICC profile\0\0" + zlib.compress(page.profile)))
    if page.nodata is not None:
        chunks.append((b"tRNS", struct.pack(">H", page.nodata)))
    if dpi := bitmap.take_dpi(page, (2**31 - 1) * 0.0254):
        chunks.append((b"pHYs", struct.pack(">IIB", *(round(count / 0.0254) for count in dpi), 1)))
    if block := exif.take_block(page):
        chunks.append((b"eXIf", block))
    if packet := xmp.take(page):
        chunks.append((b"iTXt", _XMP_KEY + bytes(4) + packet))  # uncompressed, and in no language
    for label in [label for label, content in page.metadata.items() if isinstance(content, _Chunks)]:
        chunks += page.metadata.pop(label)
    return chunks


def write(file: BinaryIO, page: Page) -> None:
    import imagecodecs

    # Searching for matches takes several times as long as coding runs, and gains little on a photograph.
    options = imagecodecs.PNG
    png = imagecodecs.png_encode(
        np.ascontiguousarray(page.pixels), 1, strategy=options.STRATEGY.RLE, filter=options.FILTER.UP
    )
    file.write(png[:_HEADER_BYTES])
    for name, content in _metadata_chunks(page):
        PngImagePlugin.putchunk(file, name, content)
    file.write(memoryview(png)[_HEADER_BYTES:])
