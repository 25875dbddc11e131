"""ImageJ's calibration, colours, labels and overlays."""

from __future__ import annotations

import re
from typing import Any

import tifffile

from convfast.cli import grid
from convfast.cli.metadata import unless_damaged
from convfast.cli.pages import Page

_BINARY = {"Info", "Labels", "Ranges", "LUTs", "Plot", "ROI", "Overlays", "Properties"}
_LAYOUT = {"axes", "order", "shape", "rgb", "colormapped"}  # tifffile works these out, or takes them as arguments
_DISPLAY_RANGE = "Ranges|min|max"
_VALUE_CALIBRATION = r"cf|c\d|vunit|zeroclip"


def can_hold(page: Page) -> bool:
    types = "" if page.planar else "B" if page.colour == "rgb" else "BHhf" if page.pixels.shape[-1] == 1 else ""
    return page.pixels.dtype.char in types and bool(re.fullmatch("T?Z?C?", page.stack.axes))


def _escaped(text: str) -> str:
    """As ImageJ writes µm in its description."""
    return re.sub(r"[^ -~]", lambda found: f"\\u{ord(found[0]):04X}", text)


def take(page: Page) -> tuple[dict[str, Any], list[Any]]:
    """The entries of a result's description, and its binary tags."""
    entries = dict(page.metadata.pop("ImageJ metadata", None) or {})
    for is_stale, keys, name in (
        (page.rescaled, _DISPLAY_RANGE, "ImageJ display ranges"),
        (page.rescaled, _VALUE_CALIBRATION, "ImageJ value calibration"),
        (grid.is_moved(page.grid), "ROI|Overlays", "ImageJ overlays"),
    ):
        for key in [key for key in entries if is_stale and re.fullmatch(keys, key)]:
            del entries[key]
            page.metadata[name] = None
    tags: list[Any] = []
    with unless_damaged(page.metadata, "ImageJ metadata"):
        tags += tifffile.imagej_metadata_tag({key: entries[key] for key in _BINARY & entries.keys()}, "<")
        if entries.keys() & {"xorigin", "yorigin"}:
            origin = grid.locate(page.grid, float(entries.pop("xorigin", 0)), float(entries.pop("yorigin", 0)))
            entries["xorigin"], entries["yorigin"] = origin
    description = {
        _escaped(key): _escaped(value) if isinstance(value, str) else value
        for key, value in entries.items()
        if isinstance(value, (str, int, float)) and key not in _BINARY | _LAYOUT
    }
    return description, tags
