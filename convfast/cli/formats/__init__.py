"""Reads and writes pages. A file is read by its content, and written by its suffix."""

from __future__ import annotations

import contextlib
import io
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from convfast.cli import missing
from convfast.cli.messages import Report, describe, silent
from convfast.cli.pages import Page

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
JPEG_QUALITY = 95
_MOST_CHANNELS = 4
_SIDECARS = (".tfw", ".pgw", ".jgw", ".wld", ".xmp", "{}.aux.xml", "{}.msk")  # in place of the suffix, or after it


class Unsupported(ValueError):
    """A sound file that holds something other than an image that can be filtered."""


def format_of(path: Path) -> str | None:
    return SUFFIXES.get(path.suffix.lower())


@contextlib.contextmanager
def _coding(failure: str) -> Iterator[None]:
    """Codecs raise all manner of exceptions."""
    try:
        yield
    except (Unsupported, MemoryError, ModuleNotFoundError):
        raise
    except Exception as error:
        raise ValueError(f"{failure}: {describe(error)}") from error


def load_array(path: Path) -> np.ndarray:
    with path.open("rb") as file, _coding("cannot read this .npy file"):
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
    if path.is_dir():
        raise ValueError("this is a folder, and no PNG, JPEG, TIFF, BMP or .npy file was taken from it")
    with path.open("rb") as file:
        start = file.read(8)
    kind = next((kind for signature, kind in _SIGNATURES.items() if start.startswith(signature)), None)
    if kind is None:
        raise ValueError("this is not a PNG, JPEG, TIFF, BMP or .npy file" if start else "the file is empty")
    if kind == "NPY":
        return [missing.find(_array_page(load_array(path)))]
    with _coding(f"cannot read this {kind} file"):
        if kind == "TIFF":
            from convfast.cli.formats import tiff_reader

            pages = tiff_reader.read(path)
        else:
            from convfast.cli.formats import bmp, jpeg, png

            pages = [{"PNG": png.read, "JPEG": jpeg.read, "BMP": bmp.read}[kind](path.read_bytes())]
    sidecars = (path.stem + ending.format(path.suffix) for ending in _SIDECARS)
    pages[0].metadata.update({f"the sidecar {name}": None for name in sidecars if os.path.exists(path.parent / name)})
    return pages


def encode(pages: Sequence[Page], kind: str, report: Report = silent, quality: int | None = None) -> bytes:
    """The bytes of a file. A format that would lose pages, channels, depth or missing cells is refused.

    Metadata that it cannot hold is reported.
    """
    file = io.BytesIO()
    pages = [page._replace(metadata=_to_carry(page, kind)) for page in pages]
    if kind == "NPY":
        np.save(file, _single_array(pages))
    elif kind == "TIFF":
        from convfast.cli.formats import tiff_writer

        with _coding("cannot write this as TIFF"):
            tiff_writer.write(file, pages)
    else:
        from convfast.cli.formats import bitmap, bmp, jpeg, png

        page = bitmap.single_page(pages, kind)
        with _coding(f"cannot write this as {kind}"):
            if kind == "JPEG":
                jpeg.write(file, page, quality or JPEG_QUALITY)
            else:
                (png.write if kind == "PNG" else bmp.write)(file, page)
    if lost := dict.fromkeys(name for page in pages for name in page.metadata):
        report(f"not kept in the {kind} result: {', '.join(lost)}")
    return file.getvalue()


def _to_carry(page: Page, kind: str) -> dict[str, object]:
    """A copy of the page's metadata for a writer to empty, with the fields that some format cannot hold."""
    has_own_colours = page.png_colour and not page.profile and b"sRGB" not in dict(page.png_colour)
    fields = {
        "resolution": page.resolution and (page.unit != 1 or page.stack.kind == "imagej"),
        "ICC profile": page.profile and kind == "NPY",
        "PNG gamma and primaries": has_own_colours and kind != "PNG",
        "colour table": page.lookup is not None and kind == "NPY",
        "min-is-white": page.inverted and kind == "NPY",
    }
    return page.metadata | {name: None for name, is_there in fields.items() if is_there}


def _single_array(pages: Sequence[Page]) -> np.ndarray:
    if len({page.array.shape for page in pages}) > 1:
        raise ValueError("the pages differ in shape, so one array cannot hold them; write a .tif file")
    if any(page.missing is not None and page.pixels.dtype.kind in "iu" for page in pages):
        raise ValueError("an array of integers cannot hold missing cells; write a .tif file, or leave out --depth")
    return pages[0].array if len(pages) == 1 else np.stack([page.array for page in pages])
