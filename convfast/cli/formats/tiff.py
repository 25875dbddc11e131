"""TIFF, through tifffile."""

from __future__ import annotations

import logging
import math
import re
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import tifffile
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC

from convfast.cli.formats import Unsupported
from convfast.cli.pages import COLOUR_CHANNELS, MAX_PIXELS, Page, Stack, cast, upright

_COLOURS = {
    PHOTOMETRIC.MINISWHITE: "grey",
    PHOTOMETRIC.MINISBLACK: "grey",
    PHOTOMETRIC.MASK: "grey",
    PHOTOMETRIC.RGB: "rgb",
    PHOTOMETRIC.PALETTE: "rgb",
    PHOTOMETRIC.SEPARATED: "cmyk",
}
_PHOTOMETRICS = {"grey": "minisblack", "rgb": "rgb", "cmyk": "separated"}
_IMAGEJ_KEYS = ("spacing", "unit", "finterval", "fps", "mode")
_CLASSIC_BYTES = 2**32 - 2**26  # with room for the tags

_reading = threading.local()


def _note_error(record: logging.LogRecord) -> bool:
    """tifffile only logs a broken chain of pages, and carries on with those that it has."""
    if record.levelno >= logging.ERROR:
        _reading.errors.append(record.getMessage())
    return False


logging.getLogger("tifffile").addFilter(_note_error)


def read(path: Path) -> list[Page]:
    _reading.errors = []
    with tifffile.TiffFile(path) as file:
        planes: list[Any] = list(file.pages)
        if any(plane.shaped[2] * plane.shaped[3] > MAX_PIXELS for plane in planes):
            raise Unsupported(f"a page has more than {MAX_PIXELS:,} pixels")
        if planes and _has_stacks(file, planes):
            pages = [_stack_page(file, series) for series in file.series]
        elif len(planes) == 1 and _is_plain_lzw(planes[0]):
            import imagecodecs

            pages = [_page(planes[0], imagecodecs.tiff_decode(path.read_bytes()), (), Stack())]
        else:
            pages = [_page(plane, plane.asarray(), (), Stack()) for plane in planes]
        # A stack's description goes stale when a page is saved alone. But spare room means that pages were lost.
        has_spare_room = len(planes) == 1 and file.filehandle.size > 2 * sum(planes[0].databytecounts) + 2**16
        stated = (file.imagej_metadata or {}).get("images", 1)
    if has_spare_room and isinstance(stated, int) and stated * planes[0].size > sum(page.pixels.size for page in pages):
        raise ValueError(f"it is damaged or cut short: it should hold {stated} images")
    harmless = "TiffTag|missing.*ByteCounts" + ("" if has_spare_room else "|series")
    damage = [error for error in _reading.errors if not re.search(harmless, error.replace(path.name, ""))]
    if damage or not pages:
        raise ValueError(f"it is damaged or cut short: {damage[0] if damage else 'there are no pages'}")
    return pages


def _is_plain_lzw(tags: Any) -> bool:
    """The usual file of an image editor, with a strip for every row or few. libtiff takes half the time over those."""
    is_plain = tags.photometric in (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.RGB) and tags.bitspersample in (8, 16)
    is_flat = tags.shaped[:2] == (1, 1) and not tags.is_tiled
    return is_plain and is_flat and tags.compression == COMPRESSION.LZW and all(tags.databytecounts)


def _has_stacks(file: tifffile.TiffFile, planes: list[Any]) -> bool:
    """Whether metadata arranges just this file's pages. A large stack may have tags for its first page only."""
    if not (file.is_imagej or file.is_ome or file.is_shaped or file.is_stk) or file.series[0].kind == "generic":
        return False
    sizes = sum(series.keyframe.size if series.is_truncated else series.size for series in file.series)
    return sizes == sum(plane.size for plane in planes)


def _stack_page(file: tifffile.TiffFile, series: Any) -> Page:
    count = series.size // series.keyframe.size
    depth = next((i for i in range(series.ndim) if math.prod(series.shape[:i]) == count), None)
    shape, axes = ((count,), "Q") if depth is None else (series.shape[:depth], series.axes[:depth])
    metadata = {key: value for key, value in (file.imagej_metadata or {}).items() if key in _IMAGEJ_KEYS}
    return _page(series.keyframe, series.asarray(), shape, Stack(axes, series.kind, metadata))


def _page(tags: Any, data: np.ndarray, stack_shape: tuple[int, ...], stack: Stack) -> Page:
    photometric = tags.photometric if "PhotometricInterpretation" in tags.tags else PHOTOMETRIC.MINISBLACK
    if photometric == PHOTOMETRIC.YCBCR and tags.compression in (COMPRESSION.JPEG, COMPRESSION.OJPEG):
        photometric = PHOTOMETRIC.RGB  # the decoder converts it
    if photometric not in _COLOURS:
        raise Unsupported(f"its colours are {getattr(photometric, 'name', photometric)}; save it as grey, RGB or CMYK")
    separate, depth, rows, columns, interleaved = tags.shaped
    if depth > 1:
        stack_shape, stack = (*stack_shape, depth), Stack(stack.axes + "Z")
    pixels = np.moveaxis(data.reshape(-1, separate, depth, rows, columns, interleaved), 1, -1)
    pixels = pixels.reshape(*stack_shape, rows, columns, separate * interleaved)
    pixels = (
        _palette_colours(pixels, tags) if photometric == PHOTOMETRIC.PALETTE else _levels(pixels, tags, photometric)
    )

    colour = _COLOURS[photometric]
    if pixels.shape[-1] < COLOUR_CHANNELS[colour]:
        raise Unsupported(f"it has {pixels.shape[-1]} channels, which is too few for {colour.upper()}")
    resolution = tags.resolution[::-1] if "XResolution" in tags.tags and min(tags.resolution) > 0 else None
    page = Page(pixels, colour, None, tags.iccprofile, resolution, int(tags.resolutionunit), stack, planar=separate > 1)
    for channel, meaning in enumerate(tags.extrasamples, pixels.shape[-1] - len(tags.extrasamples)):
        if meaning != EXTRASAMPLE.UNSPECIFIED and page.alpha is None:
            page = page._replace(alpha=channel)
            if meaning == EXTRASAMPLE.ASSOCALPHA:
                colours, alpha = pixels[..., : COLOUR_CHANNELS[colour]], page.coverage
                colours[...] = cast(colours / np.where(alpha > 0, alpha, 1), pixels.dtype)
    return upright(page, tags.tags.valueof("Orientation"))


def _palette_colours(pixels: np.ndarray, tags: Any) -> np.ndarray:
    palette = tags.colormap.T
    high, low = np.divmod(palette, 256)
    if not high.any():  # 8-bit values, as some programs write
        palette = low.astype(np.uint8)
    elif ((low == high) | (low == 0)).all():
        palette = high.astype(np.uint8)
    extras = pixels[..., 1:].astype(palette.dtype) * (np.iinfo(palette.dtype).max // (2**tags.bitspersample - 1))
    return np.concatenate([palette.take(pixels[..., 0], 0), extras], -1)


def _levels(pixels: np.ndarray, tags: Any, photometric: int) -> np.ndarray:
    """Makes 0 black, and widens fewer than 8 bits to 8."""
    if pixels.dtype.kind not in "bu" or not isinstance(tags.bitspersample, int):
        return pixels
    white = 2**tags.bitspersample - 1
    if white < 255:
        pixels, white = cast(pixels * np.float32(255 / white), np.dtype(np.uint8)), 255
    if photometric == PHOTOMETRIC.MINISWHITE:
        pixels[..., 0] = white - pixels[..., 0]
    return pixels


def write(file: BinaryIO, pages: Sequence[Page]) -> None:
    first = pages[0]
    imagej_types = "" if first.planar else "B" if first.colour == "rgb" else "BHhf"
    imagej = first.stack.kind == "imagej" and len(pages) == 1 and first.pixels.dtype.char in imagej_types
    ome = first.stack.kind == "ome"
    is_big = sum(page.pixels.nbytes for page in pages) > _CLASSIC_BYTES and not imagej
    has_stacks = any(page.pixels.ndim > 3 for page in pages)
    with tifffile.TiffWriter(file, bigtiff=is_big, imagej=imagej, ome=ome) as writer:
        for page in pages:
            channels = page.pixels.shape[-1]
            if channels == 1:
                data, axes, layout = page.pixels[..., 0], "YX", None
            elif page.planar:
                data, axes, layout = np.moveaxis(page.pixels, -1, -3), "SYX", "separate"
            else:
                data, axes, layout = page.pixels, "YXS", "contig"
            axes = page.stack.axes.ljust(page.pixels.ndim - 3, "Q") + axes
            extras = range(COLOUR_CHANNELS[page.colour], channels)
            writer.write(
                data,
                photometric=_PHOTOMETRICS[page.colour],
                planarconfig=layout,
                extrasamples=["unassalpha" if channel == page.alpha else "unspecified" for channel in extras] or None,
                iccprofile=page.profile,
                resolution=page.resolution and page.resolution[::-1],
                resolutionunit=page.unit if page.resolution else None,
                metadata={**(page.stack.metadata or {}), "axes": axes} if has_stacks or imagej or ome else None,
            )
