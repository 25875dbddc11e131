"""JPEG, through Pillow."""

from __future__ import annotations

import re
import struct
from typing import Any, BinaryIO

from convfast.cli.formats import bitmap
from convfast.cli.metadata import Metadata, exif, xmp
from convfast.cli.pages import Page

_SEGMENT_BYTES = 2**16 - 3
_MOST_PROFILE_BYTES = 255 * (_SEGMENT_BYTES - 14)
_EXIF, _XMP, _PHOTOSHOP = b"Exif\0\0", b"http://ns.adobe.com/xap/1.0/\0", b"Photoshop 3.0\0"
_UNDERSTOOD = (_EXIF, _XMP, _PHOTOSHOP, b"JFIF", b"JFXX", b"Adobe", b"ICC_PROFILE\0")
_OTHERS = {b"MPF\0": "embedded images", b"http://ns.adobe.com/xmp/extension/": "extended XMP"}
_IPTC_RESOURCE, _PATH_RESOURCES = 0x0404, range(2000, 2998)
_IPTC_HEADING = _PHOTOSHOP + struct.pack(">4sHH", b"8BIM", _IPTC_RESOURCE, 0)
_METADATA_MARKER = re.compile(rb"\xff[\xe0-\xef\xfe]")


def read(data: bytes) -> Page:
    metadata: Metadata = {}
    with bitmap.open_image(_without_damage(data, metadata), "JPEG") as image:
        info = image.info
        if "exif" in info:
            exif.parse(info["exif"], metadata)
        resources = info.get("photoshop", {})
        found = {"XMP": info.get("xmp"), "IPTC": resources.get(_IPTC_RESOURCE), "JPEG comment": info.get("comment")}
        metadata |= {name: content for name, content in found.items() if content}
        if any(code in _PATH_RESOURCES for code in resources):
            metadata["Photoshop paths"] = None
        for marker, content in getattr(image, "applist", ()):
            if marker != "COM" and not content.startswith(_UNDERSTOOD):
                names = (name for start, name in _OTHERS.items() if content.startswith(start))
                metadata[next(names, f"JPEG segment {marker}")] = None
        page = bitmap.make_page(bitmap.pixels_of(image), image.mode, info.get("icc_profile"), info.get("dpi"), metadata)
    return page._replace(compressed=True)


def _without_damage(data: bytes, metadata: Metadata) -> bytes:
    """Leave out any leading segment of metadata at which Pillow would give up on the whole file."""
    if _opens(data):
        return data
    segments, position = [], 2
    while _METADATA_MARKER.match(data, position):
        end = position + 2 + int.from_bytes(data[position + 2 : position + 4], "big")
        segments.append(data[position:end])
        position = end
    metadata["damaged JPEG segments"] = None
    start, rest = data[:2], data[position:]
    return b"".join([start, *(each for each in segments if _opens(start + each + rest[: 2**16])), rest])


def _opens(data: bytes) -> bool:
    try:
        bitmap.open_image(data, "JPEG").close()
    except (ValueError, OSError):
        return False
    return True


def _fitting(page: Page, name: str, content: bytes | None, most_bytes: int) -> bytes:
    """The content, unless it is too long for JPEG."""
    if content and len(content) > most_bytes:
        page.metadata[f"{name} (too long for JPEG)"] = None
        return b""
    return content or b""


def write(file: BinaryIO, page: Page, quality: int) -> None:
    block = exif.take_block(page, _SEGMENT_BYTES - len(_EXIF))
    options: dict[str, Any] = {
        "dpi": bitmap.take_dpi(page, 2**16 - 1) or (0, 0),
        "exif": block and _EXIF + block,
        "xmp": _fitting(page, "XMP", xmp.take(page), _SEGMENT_BYTES - len(_XMP)),
        "icc_profile": _fitting(page, "ICC profile", page.profile, _MOST_PROFILE_BYTES),
        "comment": page.metadata.pop("JPEG comment", None),
    }
    if iptc := _fitting(page, "IPTC", page.metadata.pop("IPTC", None), _SEGMENT_BYTES - len(_IPTC_HEADING) - 5):
        segment = _IPTC_HEADING + struct.pack(">I", len(iptc)) + iptc + bytes(len(iptc) % 2)
        options["extra"] = b"\xff\xed" + struct.pack(">H", len(segment) + 2) + segment
    bitmap.to_image(page).save(file, "JPEG", quality=quality, subsampling=0, **options)
