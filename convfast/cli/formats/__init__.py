"""Reads and writes pages. A file is read by its content, and written by its suffix."""

from __future__ import annotations

import contextlib
import io
import math
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from convfast.cli.messages import describe
from convfast.cli.pages import COLOUR_CHANNELS, Page

SUFFIXES = {
    ".png": "PNG",
    ".jpg": "JPEG",
    ".jpeg": "JPEG",
    ".tif": "TIFF",
    ".tiff": "TIFF",
    ".bmp": "BMP",
    ".npy": "NPY",
}
_SIGNATURES = {
    b"\x89PNG": "PNG",
    b"\xff\xd8\xff": "JPEG",
    b"II": "TIFF",
    b"MM": "TIFF",
    b"BM": "BMP",
    b"\x93NUMPY": "NPY",
}
_MOST_CHANNELS = 4


class Unsupported(ValueError):
    """A sound file that holds something other than an image that can be filtered."""


def format_of(path: Path) -> str | None:
    return SUFFIXES.get(path.suffix.lower())


@contextlib.contextmanager
def _decoding(kind: str) -> Iterator[None]:
    """Decoders raise all manner of exceptions for a damaged file."""
    try:
        yield
    except (Unsupported, MemoryError, ModuleNotFoundError):
        raise
    except Exception as error:
        raise ValueError(f"cannot read this {kind} file: {describe(error)}") from error


def load_array(path: Path) -> np.ndarray:
    with path.open("rb") as file, _decoding(".npy"):
        array = np.lib.format.read_array(file, allow_pickle=False)
    if array.dtype.kind not in "biufc":
        raise ValueError(f"the array holds {array.dtype}, not numbers")
    return array.astype(array.dtype.newbyteorder("="), copy=False)


def _array_page(array: np.ndarray) -> Page:
    if array.ndim < 2 or not array.size:
        raise ValueError(f"the array has shape {array.shape}, but an image has rows and columns")
    if array.ndim == 2 or array.shape[-1] > _MOST_CHANNELS:
        return Page(array[..., None])
    return Page(array, "rgb" if array.shape[-1] == 3 else "grey", channel_axis=True)


def read(path: Path) -> list[Page]:
    with path.open("rb") as file:
        start = file.read(8)
    kind = next((kind for signature, kind in _SIGNATURES.items() if start.startswith(signature)), None)
    if kind is None:
        raise ValueError("this is not a PNG, JPEG, TIFF, BMP or .npy file" if start else "the file is empty")
    if kind == "NPY":
        return [_array_page(load_array(path))]
    with _decoding(kind):
        if kind == "TIFF":
            from convfast.cli.formats import tiff

            return tiff.read(path)
        from convfast.cli.formats import bitmap

        return [bitmap.read(path, kind)]


def encode(pages: Sequence[Page], kind: str) -> bytes:
    """The bytes of a file. A format that would lose pages, channels or depth is refused."""
    file = io.BytesIO()
    if kind == "NPY":
        if len({page.array.shape for page in pages}) > 1:
            raise ValueError("the pages differ in shape, so one array cannot hold them; write a .tif file")
        np.save(file, pages[0].array if len(pages) == 1 else np.stack([page.array for page in pages]))
    elif kind == "TIFF":
        from convfast.cli.formats import tiff

        tiff.write(file, pages)
    else:
        from convfast.cli.formats import bitmap

        bitmap.write(file, _single_page(pages, kind), kind)
    return file.getvalue()


def _single_page(pages: Sequence[Page], kind: str) -> Page:
    count = sum(math.prod(page.pixels.shape[:-3]) for page in pages)
    if count > 1:
        raise ValueError(f"{kind} cannot hold {count} pages; write a .tif or .npy file")
    page = pages[0]._replace(pixels=pages[0].pixels.reshape(pages[0].pixels.shape[-3:]))
    dtype, channels = page.pixels.dtype, page.pixels.shape[-1]
    if channels != COLOUR_CHANNELS[page.colour] + (page.alpha is not None):
        raise ValueError(f"{kind} cannot hold {channels} channels of data; write a .tif or .npy file")
    if page.colour == "cmyk" and kind != "JPEG":
        raise ValueError(f"{kind} cannot hold CMYK; write a .tif or .jpg file")
    if dtype != np.uint8 and (dtype != np.uint16 or kind != "PNG"):
        better = ".png or .tif" if dtype == np.uint16 else ".tif or .npy"
        raise ValueError(f"{kind} cannot hold {dtype} values; write a {better} file, or rescale with --depth 8")
    if page.alpha is not None and kind == "JPEG":
        if page.pixels[..., page.alpha].min() < page.opaque:
            raise ValueError("JPEG cannot hold transparency; write a .png or .tif file")
        return page.without_alpha()
    return page
