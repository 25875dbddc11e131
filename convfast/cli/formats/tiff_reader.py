"""Reads TIFF, through tifffile."""

from __future__ import annotations

import logging
import math
import re
import threading
from pathlib import Path
from typing import Any

import numpy as np
import tifffile
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC

from convfast.cli import missing
from convfast.cli.formats import Unsupported, tiff_tags
from convfast.cli.metadata import Metadata, geotiff, unless_damaged, xmp
from convfast.cli.pages import COLOUR_CHANNELS, MAX_PIXELS, Page, Stack, cast, upright

_COLOURS = {
    PHOTOMETRIC.MINISWHITE: "grey",
    PHOTOMETRIC.MINISBLACK: "grey",
    PHOTOMETRIC.MASK: "grey",
    PHOTOMETRIC.RGB: "rgb",
    PHOTOMETRIC.PALETTE: "grey",  # until it is looked up
    PHOTOMETRIC.SEPARATED: "cmyk",
}

_reading = threading.local()


def _note_error(record: logging.LogRecord) -> bool:
    """tifffile only logs a broken chain of pages, and carries on with those that it has."""
    if record.levelno >= logging.ERROR or "TiffTag.fromfile" in record.getMessage():  # a mere warning in some versions
        getattr(_reading, "errors", []).append(record.getMessage())
    return False


logging.getLogger("tifffile").addFilter(_note_error)


def read(path: Path) -> list[Page]:
    _reading.errors = []
    lost: Metadata = {}
    with tifffile.TiffFile(path, is_mmstack=False) as file:  # Micro-Manager's files are OME too
        stored: list[Any] = list(file.pages)
        planes, masks = _images(stored, lost)
        if any(_area(plane) > MAX_PIXELS for plane in planes):
            raise Unsupported(f"a page has more than {MAX_PIXELS:,} pixels")
        stacks = _stacks(file, planes, lost) if planes and not masks else []
        if stacks:
            pages = [_page(series.keyframe, series, *_arrangement(series)) for series in stacks]
        else:
            stack = Stack(kind="imagej" if file.is_imagej and len(stored) == 1 else "")
            pages = [_page(plane.keyframe, plane, (), stack, masks.get(index)) for index, plane in enumerate(planes)]
        # A stack's description goes stale when a page is saved alone. But spare room means that pages were lost.
        has_spare_room = len(stored) == 1 and file.filehandle.size > 2 * sum(stored[0].databytecounts) + 2**16
        stated = (file.imagej_metadata or {}).get("images", 1)
    if has_spare_room and isinstance(stated, int) and stated * stored[0].size > sum(page.pixels.size for page in pages):
        raise ValueError(f"it is damaged or cut short: it should hold {stated} images")
    errors = [error.replace(path.name, "") for error in _reading.errors]
    harmless = "TiffTag|missing.*ByteCounts|OME series" + ("" if has_spare_room else "|series")
    damage = [error for error in errors if not re.search(harmless, error)]
    if damage or not pages:
        raise ValueError(f"it is damaged or cut short: {damage[0] if damage else 'there are no pages'}")
    if any("TiffTag" in error for error in errors):
        lost["damaged tags"] = None
    pages[0].metadata.update(lost)
    return pages


def _area(plane: Any) -> int:
    return plane.keyframe.imagelength * plane.keyframe.imagewidth


def _images(stored: list[Any], lost: Metadata) -> tuple[list[Any], dict[int, Any]]:
    """The planes that are images in their own right, and the masks of those, by position."""
    below = [plane for plane in stored if plane.keyframe.subifds]
    if below and all(plane.keyframe.is_reduced for plane in stored):  # TIFF/EP puts the image under its thumbnail
        stored = [*stored, *(each for plane in below for each in plane.pages)]
    largest = max(map(_area, stored), default=0)
    planes: list[Any] = []
    masks = {}
    for plane in stored:
        is_reduced = plane.keyframe.is_reduced and _area(plane) < largest
        if is_reduced or plane.keyframe.subifds:
            lost["overviews or thumbnails"] = None
        if is_reduced:
            continue
        if not (plane.keyframe.is_mask and planes):
            planes.append(plane)
        elif plane.shaped[2:4] == planes[-1].keyframe.shaped[2:4]:
            masks[len(planes) - 1] = plane
        else:
            lost["a mask of another size"] = None
    return planes, masks


def _stacks(file: tifffile.TiffFile, planes: list[Any], lost: Metadata) -> list[Any]:
    """The series, if metadata arranges just this file's planes. A large one may have tags for its first plane only."""
    with unless_damaged(lost, "description of the stack"):
        if file.is_imagej or file.is_ome or file.is_shaped or file.is_stk:
            offsets = {plane.offset for plane in planes}
            own = [each for each in file.series if each.keyframe.parent is file and each.keyframe.offset in offsets]
            size = sum(series.keyframe.size if series.is_truncated else series.size for series in own)
            if own and own[0].kind != "generic" and size == sum(plane.size for plane in planes):
                return own
    return []


def _arrangement(series: Any) -> tuple[tuple[int, ...], Stack]:
    """The shape and meaning of a series' leading axes."""
    count = series.size // series.keyframe.size
    depth = next((i for i in range(series.ndim) if math.prod(series.shape[:i]) == count), None)
    shape, axes = ((count,), "Q") if depth is None else (series.shape[:depth], series.axes[:depth])
    return shape, Stack("Z" if series.kind == "imagej" and axes == "I" else axes, series.kind)


def _decode(tags: Any, source: Any) -> np.ndarray:
    """libtiff takes half the time over the usual LZW file of an image editor, with a strip for every row or few."""
    is_plain = tags.photometric in (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.RGB) and tags.bitspersample in (8, 16)
    is_flat = tags.shaped[:2] == (1, 1) and not tags.is_tiled and source is tags and len(tags.parent.pages) == 1
    if is_plain and is_flat and tags.compression == COMPRESSION.LZW and all(tags.databytecounts) and not tags.subifds:
        import imagecodecs

        return imagecodecs.tiff_decode(Path(tags.parent.filehandle.path).read_bytes())
    return source.asarray()


def _nodata(tags: Any, metadata: Metadata) -> float | None:
    with unless_damaged(metadata, "no-data value"):
        if text := tags.tags.valueof(geotiff.GDAL_NODATA):
            nodata = int(text) if re.fullmatch(r"-?\d{1,20}", text) else float(text.replace(",", "."))
            with np.errstate(over="ignore"):  # for tiles that a sparse file leaves out; tifffile's own reading may be 0
                tags.nodata = cast(np.array([nodata]), tags.dtype)[0]
            return nodata
    return None


def _page(tags: Any, source: Any, stack_shape: tuple[int, ...], stack: Stack, mask: Any = None) -> Page:
    """From a plane or series, and the plane that has its tags."""
    photometric = tags.photometric if "PhotometricInterpretation" in tags.tags else PHOTOMETRIC.MINISBLACK
    if photometric == PHOTOMETRIC.YCBCR and tags.compression in (COMPRESSION.JPEG, COMPRESSION.OJPEG):
        photometric = PHOTOMETRIC.RGB  # the decoder converts it
    if photometric not in _COLOURS:
        raise Unsupported(f"its colours are {getattr(photometric, 'name', photometric)}; save it as grey, RGB or CMYK")
    colour = _COLOURS[photometric]
    separate, depth, rows, columns, interleaved = tags.shaped
    channels = separate * interleaved
    if channels < COLOUR_CHANNELS[colour]:
        raise Unsupported(f"it has {channels} channels, which is too few for {colour.upper()}")
    if depth > 1:
        stack_shape, stack = (*stack_shape, depth), Stack(stack.axes + "Z")
    metadata = tiff_tags.read(tags)
    nodata = _nodata(tags, metadata)
    pixels = np.moveaxis(_decode(tags, source).reshape(-1, *tags.shaped), 1, -1)
    extras = enumerate(tags.extrasamples, channels - len(tags.extrasamples))
    alpha, meaning = next(((channel, each) for channel, each in extras if each != EXTRASAMPLE.UNSPECIFIED), (None, 0))
    page = Page(
        pixels.reshape(*stack_shape, rows, columns, channels),
        colour,
        alpha,
        nodata=nodata,
        stack=stack,
        planar=separate > 1,
        compressed=tags.compression != COMPRESSION.NONE,
        metadata=metadata,
    )
    with unless_damaged(metadata, "ICC profile"):
        page = page._replace(profile=tags.iccprofile and bytes(memoryview(tags.iccprofile)))
    with unless_damaged(metadata, "resolution"):
        if "XResolution" in tags.tags and min(tags.resolution) > 0:
            page = page._replace(resolution=tags.resolution[::-1], unit=int(tifffile.RESUNIT(tags.resolutionunit)))
    page = missing.find(page, None if mask is None else mask.asarray().reshape(rows, columns, -1)[..., :1] != 0)
    is_measured = channels == 1 and stack.kind in ("imagej", "ome")  # so colours are only a way to show the values
    if photometric == PHOTOMETRIC.PALETTE and not (is_measured and _is_ramp(tags.colormap)):
        page = _in_palette_colours(page, tags)
    else:
        page = _widened(page._replace(inverted=photometric == PHOTOMETRIC.MINISWHITE), tags.bitspersample)
        if page.inverted and page.pixels.dtype.kind == "u" and not is_measured:  # other types have no fixed white
            page = _with_black_at_zero(page)
        if channels == 1 and np.ndim(tags.colormap) == 2:
            page = page._replace(lookup=tags.colormap)
    if meaning == EXTRASAMPLE.ASSOCALPHA and (coverage := page.coverage) is not None:
        colours = page.pixels[..., : COLOUR_CHANNELS[page.colour]]
        colours[...] = cast(colours / np.where(coverage > 0, coverage, 1), colours.dtype)
    return upright(page, tags.tags.valueof("Orientation") or xmp.orientation(metadata.get("XMP")))


def _is_ramp(colours: np.ndarray) -> bool:
    """Whether a colour table is one for showing measurements. A picture's palette jumps about."""
    return bool(np.abs(np.diff(colours.astype(np.int32))).mean() < 2**16 / 32)


def _in_palette_colours(page: Page, tags: Any) -> Page:
    palette = tags.colormap.T
    high, low = np.divmod(palette, 256)
    if not high.any():  # 8-bit values, as some programs write
        palette = low.astype(np.uint8)
    elif ((low == high) | (low == 0)).all():
        palette = high.astype(np.uint8)
    extras = page.pixels[..., 1:].astype(palette.dtype) * (np.iinfo(palette.dtype).max // (2**tags.bitspersample - 1))
    return page._replace(
        pixels=np.concatenate([palette.take(page.pixels[..., 0], 0), extras], -1),
        colour="rgb",
        alpha=page.alpha and page.alpha + 2,
        missing=None if page.missing is None else page.missing[..., [0, 0, *range(page.missing.shape[-1])]],
        masked=page.masked or page.nodata is not None,  # an index of no data means nothing among colours
        nodata=None,
        rescaled=True,
    )


def _widened(page: Page, bits: int | tuple[int, ...]) -> Page:
    """Fewer than 8 bits become 8. Other depths that do not fill their type keep their values."""
    if page.pixels.dtype.kind not in "bu" or not isinstance(bits, int) or bits == 8 * page.pixels.itemsize:
        return page
    if bits > 8:
        return page._replace(bits=bits)
    white = 2**bits - 1
    pixels = cast(page.pixels * np.float32(255 / white), np.dtype(np.uint8))
    return page._replace(pixels=pixels, nodata=page.nodata and page.nodata * 255 // white, rescaled=True)


def _with_black_at_zero(page: Page) -> Page:
    page.pixels[..., 0] = page.white - page.pixels[..., 0]
    nodata = None if page.nodata is None else page.white - page.nodata
    return page._replace(inverted=False, nodata=nodata, rescaled=True)
