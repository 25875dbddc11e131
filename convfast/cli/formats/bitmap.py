"""PNG, JPEG and BMP. imagecodecs does what Pillow cannot: 16-bit colour, and alpha in a BMP."""

from __future__ import annotations

import io
import logging
import struct
import warnings
import zlib
from pathlib import Path
from typing import BinaryIO

import numpy as np
from PIL import Image

from convfast.cli.formats import Unsupported
from convfast.cli.pages import MAX_PIXELS, Page, upright

JPEG_QUALITY = 95
_JPEG_LONGEST_SIDE = 65500
_ORIENTATION = 274
_PNG_HEADER_BYTES, _PNG_DEPTH_OFFSET = 33, 24
_PNG_COLOUR_CHUNKS = (b"gAMA", b"cHRM", b"sRGB", b"cICP")
_MODES = {"1": "L", "P": "RGB"}

Image.MAX_IMAGE_PIXELS = MAX_PIXELS // 2  # Pillow warns at this size, and refuses at twice it
warnings.filterwarnings("ignore", module=r"PIL\.")  # the rest are about metadata
logging.getLogger("imagecodecs").addHandler(logging.NullHandler())


def read(path: Path, kind: str) -> Page:
    data = path.read_bytes()
    try:
        image = Image.open(io.BytesIO(data), formats=[kind])
    except Image.UnidentifiedImageError:
        raise ValueError("its header is damaged, or of a rare kind") from None
    with image:
        if kind == "PNG" and getattr(image, "n_frames", 1) > 1:
            raise Unsupported("this PNG is an animation; save its frames as a TIFF stack or as separate files")
        if kind == "PNG" and (data[_PNG_DEPTH_OFFSET] == 16 or image.has_transparency_data):
            import imagecodecs

            pixels = imagecodecs.png_decode(data)
        else:
            pixels = np.asarray(image.convert(_MODES[image.mode]) if image.mode in _MODES else image)
        orientation = image.getexif().get(_ORIENTATION)
    pixels = np.atleast_3d(pixels)
    channels = pixels.shape[-1]
    colour = "cmyk" if image.mode == "CMYK" else "rgb" if channels > 2 else "grey"
    across, down = map(float, image.info.get("dpi", (0, 0)))
    page = Page(
        pixels,
        colour,
        alpha=channels - 1 if channels in (2, 4) and colour != "cmyk" else None,
        profile=image.info.get("icc_profile"),
        resolution=(down, across) if down > 0 and across > 0 else None,
        png_chunks=_colour_chunks(data) if kind == "PNG" else (),
    )
    return upright(page, orientation)


def _colour_chunks(png: bytes) -> tuple[tuple[bytes, bytes], ...]:
    chunks, position, name = [], _PNG_HEADER_BYTES, b""
    while name != b"IDAT":
        length, name = struct.unpack_from(">I4s", png, position)
        if name in _PNG_COLOUR_CHUNKS:
            chunks.append((name, png[position + 8 : position + 8 + length]))
        position += length + 12
    return tuple(chunks)


def _image(page: Page) -> Image.Image:
    """From an 8-bit page."""
    rows, columns, channels = page.pixels.shape
    mode = "CMYK" if page.colour == "cmyk" else ("L", "LA", "RGB", "RGBA")[channels - 1]
    return Image.frombuffer(mode, (columns, rows), np.ascontiguousarray(page.pixels), "raw", mode, 0, 1)


def in_srgb(page: Page) -> Image.Image:
    """An 8-bit page as grey, RGB or RGBA, for places that cannot carry its profile."""
    image = _image(page.without_alpha())
    if page.profile and page.colour != "grey":
        from PIL import ImageCms

        try:
            converted = ImageCms.profileToProfile(
                image, io.BytesIO(page.profile), ImageCms.createProfile("sRGB"), outputMode="RGB"
            )
        except ImageCms.PyCMSError as error:
            raise ValueError(f"its colour profile cannot be used: {error}") from None
        image = converted or image
    if page.alpha is None:
        return image.convert("RGB") if image.mode == "CMYK" else image
    image = image.convert("RGBA")
    image.putalpha(Image.fromarray(page.pixels[..., page.alpha]))
    return image


def write(file: BinaryIO, page: Page, kind: str) -> None:
    dpi = None
    if page.resolution and page.unit in (2, 3):
        across, down = (count * (2.54 if page.unit == 3 else 1) for count in page.resolution[::-1])
        dpi = (across, down) if 1 <= across < 2**16 - 1 and 1 <= down < 2**16 - 1 else None  # what JPEG can state
    if kind == "PNG":
        _write_png(file, page, dpi)
    elif kind == "JPEG":
        if max(page.pixels.shape) > _JPEG_LONGEST_SIDE:
            raise ValueError(f"JPEG cannot hold a side of over {_JPEG_LONGEST_SIDE} pixels; write a .png or .tif file")
        _image(page).save(file, kind, quality=JPEG_QUALITY, subsampling=0, icc_profile=page.profile, dpi=dpi or (0, 0))
    elif page.alpha is None:
        in_srgb(page).save(file, kind, dpi=dpi or (96, 96))
    else:
        import imagecodecs

        pixels = np.asarray(in_srgb(page))
        try:
            file.write(imagecodecs.bmp_encode(pixels))
        except ValueError:  # its last release for Python 3.10 is one such
            raise ValueError(f"imagecodecs {imagecodecs.__version__} cannot put alpha in a BMP; write a .png") from None


def _write_png(file: BinaryIO, page: Page, dpi: tuple[float, float] | None) -> None:
    import imagecodecs
    from PIL.PngImagePlugin import putchunk

    chunks = dict(page.png_chunks)
    if page.profile:
        chunks.pop(b"sRGB", None)  # the two exclude each other
        chunks[b"iCCP"] = b"ICC profile\0\0" + zlib.compress(page.profile)
    if dpi:
        chunks[b"pHYs"] = struct.pack(">IIB", *(round(count / 0.0254) for count in dpi), 1)
    # Searching for matches takes several times as long as coding runs, and gains little on a photograph.
    options = imagecodecs.PNG
    png = imagecodecs.png_encode(
        np.ascontiguousarray(page.pixels), 1, strategy=options.STRATEGY.RLE, filter=options.FILTER.UP
    )
    file.write(png[:_PNG_HEADER_BYTES])
    for name, content in chunks.items():
        putchunk(file, name, content)
    file.write(memoryview(png)[_PNG_HEADER_BYTES:])
