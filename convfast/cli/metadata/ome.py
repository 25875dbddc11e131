"""OME-XML. The source's own document is edited, so that instruments, annotations and the like come along."""

from __future__ import annotations

import math
from collections.abc import Sequence
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from convfast.cli import grid
from convfast.cli.metadata import unless_damaged
from convfast.cli.pages import Page

_TYPES = {"float32": "float", "float64": "double", "complex64": "complex", "complex128": "double-complex"}


def _remove(parent: Element, name: str) -> bool:
    """Remove the children of that name, and say whether there were any."""
    kept = [child for child in parent if child.tag != name]
    removed, parent[:] = len(kept) < len(parent), kept
    return removed


def _has_planes_in(image: Element, root: Element, file_name: str) -> bool:
    """A document may describe the images of several files."""
    files = [planes.find("UUID") for planes in image.findall("Pixels/TiffData")]
    return any(each is None or each.text == root.get("UUID") or each.get("FileName") == file_name for each in files)


def take(pages: Sequence[Page]) -> bytes | None:
    """The document for a result that has a page for each image."""
    metadata = pages[0].metadata
    with unless_damaged(metadata, "OME metadata"):
        if source := metadata.pop("OME metadata", None):
            text, file_name = source
            root = ElementTree.fromstring(text)
            namespace = root.tag[1:].partition("}")[0]
            for element in root.iter():  # ElementTree would invent a prefix, which not every reader allows
                if element.tag.startswith(f"{{{namespace}}}"):
                    element.tag = element.tag.partition("}")[2]
            root.set("xmlns", namespace)
            root[:] = [each for each in root if each.tag != "Image" or _has_planes_in(each, root, file_name)]
            root.attrib.pop("UUID", None)  # it names the source
            first = 0
            for pixels, page in zip(root.findall("Image/Pixels"), pages, strict=True):
                count = math.prod(page.pixels.shape[:-3])
                _describe(pixels, page)
                _point_to_planes(pixels, first, count)
                first += count
            if any(grid.is_moved(page.grid) for page in pages) and _remove(root, "ROI"):
                metadata["OME regions"] = None
                for image in root.findall("Image"):
                    _remove(image, "ROIRef")
            return ElementTree.tostring(root, "UTF-8", xml_declaration=True)
    return None


def _describe(pixels: Element, page: Page) -> None:
    before, dtype = dict(pixels.attrib), page.pixels.dtype
    if any(int(each.get("SamplesPerPixel", 1)) != page.pixels.shape[-1] for each in pixels.findall("Channel")):
        raise ValueError("the channels are not those of the page")
    kind, bits = _TYPES.get(dtype.name, dtype.name), before.get("SignificantBits")
    if bits and (
        kind != before.get("Type") or (dtype.kind in "iu" and int(page.pixels.max()).bit_length() > int(bits))
    ):
        del pixels.attrib["SignificantBits"]
    pixels.attrib |= {"Type": kind, "BigEndian": "false"}
    for name, side, (axis, step) in zip("XY", page.size, grid.steps(page.grid)):
        pixels.set(f"Size{name}", str(side))
        size = f"PhysicalSize{'XY'[axis]}"
        if size in before:
            pixels.set(f"PhysicalSize{name}", repr(float(before[size]) * step))
            pixels.set(f"PhysicalSize{name}Unit", before.get(f"{size}Unit", "µm"))


def _point_to_planes(pixels: Element, first: int, count: int) -> None:
    """The result's planes follow each other, in the document's order of dimensions."""
    position = [child.tag for child in pixels].index("TiffData")
    _remove(pixels, "TiffData")
    pixels.insert(position, Element("TiffData", IFD=str(first), PlaneCount=str(count)))
