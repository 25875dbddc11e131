"""XMP. The packet is edited as text, which keeps its prefixes, wrapper and every property that is unknown here."""

from __future__ import annotations

import re

from convfast.cli.pages import Page

_VALUE = rb"""(%b(?:\s*=\s*["']|>))([^"'<]*)"""  # of an attribute or an element


def orientation(packet: bytes | None) -> int | None:
    found = re.search(_VALUE % b"tiff:Orientation", packet or b"")
    return int(found[2]) if found and re.fullmatch(rb"\d", found[2]) else None


def take(page: Page) -> bytes | None:
    """The packet for a result: upright, of the right size, and without a thumbnail."""
    packet = page.metadata.pop("XMP", None)
    if not packet:
        return None
    width, height = page.size
    fresh: dict[bytes, object] = {
        b"tiff:Orientation": 1,
        b"(?:tiff:ImageWidth|exif:PixelXDimension)": width,
        b"(?:tiff:ImageLength|exif:PixelYDimension)": height,
    }
    if page.resolution:
        down, across = (f"{round(count * 10000)}/10000" for count in page.resolution)
        fresh |= {b"tiff:XResolution": across, b"tiff:YResolution": down, b"tiff:ResolutionUnit": page.unit}
    for name, value in fresh.items():
        packet = re.sub(_VALUE % (b"(?<!/)" + name), rb"\g<1>" + str(value).encode(), packet)
    before, _, rest = packet.partition(b"<xmp:Thumbnails>")
    _, end, after = rest.partition(b"</xmp:Thumbnails>")
    return before + after if end else packet
