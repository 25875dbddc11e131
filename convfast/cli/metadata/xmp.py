"""XMP. The packet is edited as text, which keeps its prefixes, wrapper and every property that is unknown here."""

from __future__ import annotations

import re

from convfast.cli import grid
from convfast.cli.pages import Page

_VALUE = rb"""((?<!/)%b(?:\s*=\s*["']|>))([^"'<]*)"""  # of an attribute or an element
_DENSITIES = b"tiff:XResolution", b"tiff:YResolution"


def _value(packet: bytes, name: bytes) -> bytes:
    found = re.search(_VALUE % name, packet)
    return found[2] if found else b""


def orientation(packet: bytes | None) -> int | None:
    value = _value(packet or b"", b"tiff:Orientation")
    return int(value) if len(value) == 1 and value.isdigit() else None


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
    for name, (axis, step) in zip(_DENSITIES, grid.steps(page.grid)):
        if fraction := re.fullmatch(rb"(\d{1,20})/(\d{1,20})", _value(packet, _DENSITIES[axis])):
            fresh[name] = f"{int(fraction[1])}/{int(fraction[2]) * round(step)}"
    for name, value in fresh.items():
        packet = re.sub(_VALUE % name, rb"\g<1>" + str(value).encode(), packet)
    before, _, rest = packet.partition(b"<xmp:Thumbnails>")
    _, end, after = rest.partition(b"</xmp:Thumbnails>")
    return before + after if end else packet
