"""What PNG, JPEG and BMP share: the way between pages and Pillow's images."""

from __future__ import annotations

import contextlib
import io
import math
from collections.abc import Sequence

import numpy as np
from PIL import Image

from convfast.cli import missing
from convfast.cli.depth import as_shown
from convfast.cli.metadata import Metadata, xmp
from convfast.cli.pages import COLOUR_CHANNELS, MAX_PIXELS, Page, upright

_MODES = {"1": "L", "P": "RGB"}
_LONGEST_SIDES = {"JPEG": 65_500, "PNG": 1_000_000}  # the limits of libjpeg and libpng

Image.MAX_IMAGE_PIXELS = MAX_PIXELS // 2  # Pillow warns at this size, and refuses at twice it


def open_image(data: bytes, kind: str) -> Image.Image:
    try:
        return Image.open(io.BytesIO(data), formats=[kind])
    except Image.UnidentifiedImageError:
        raise ValueError("its header is damaged, or of a rare kind") from None


def pixels_of(image: Image.Image) -> np.ndarray:
    return np.asarray(image.convert(_MODES[image.mode]) if image.mode in _MODES else image)


def make_page(
    pixels: np.ndarray, mode: str, profile: bytes | None, dpi: Sequence[float] | None, metadata: Metadata
) -> Page:
    """An upright page. Pillow's `mode` tells CMYK from RGBA."""
    pixels = np.atleast_3d(pixels)
    channels = pixels.shape[-1]
    page = Page(
        pixels,
        "cmyk" if mode == "CMYK" else "rgb" if channels > 2 else "grey",
        alpha=channels - 1 if channels in (2, 4) and mode != "CMYK" else None,
        profile=profile,
        metadata=metadata,
    )
    with contextlib.suppress(TypeError, ValueError):
        across, down = map(float, dpi or ())
        if across > 0 and down > 0:
            page = page._replace(resolution=(down, across))
    orientation = metadata["EXIF"].orientation if "EXIF" in metadata else None
    return upright(page, orientation or xmp.orientation(metadata.get("XMP")))


def single_page(pages: Sequence[Page], kind: str) -> Page:
    """The page as a PNG, JPEG or BMP holds it."""
    count = sum(math.prod(page.pixels.shape[:-3]) for page in pages)
    if count > 1:
        raise ValueError(f"{kind} cannot hold {count} pages; write a .tif or .npy file")
    page = pages[0].first_plane()
    dtype, channels = page.pixels.dtype, page.pixels.shape[-1]
    if channels != COLOUR_CHANNELS[page.colour] + (page.alpha is not None):
        raise ValueError(f"{kind} cannot hold {channels} channels of data; write a .tif or .npy file")
    if page.colour == "cmyk" and kind != "JPEG":
        raise ValueError(f"{kind} cannot hold CMYK; write a .tif or .jpg file")
    if dtype != np.uint8 and (dtype != np.uint16 or kind != "PNG"):
        better = ".png or .tif" if dtype == np.uint16 else ".tif or .npy"
        raise ValueError(f"{kind} cannot hold {dtype} values; write a {better} file, or convert with --depth 8")
    if max(page.size) > _LONGEST_SIDES.get(kind, math.inf):
        raise ValueError(f"{kind} cannot hold a side of over {_LONGEST_SIDES[kind]:,} pixels; write a .tif file")
    page = as_shown(page)
    if page.lookup is not None:
        page.metadata["colour table"] = None
    if page.nodata is None or kind != "PNG" or page.pixels.shape[-1] > 1:  # a grey PNG has a no-data value of its own
        if page.nodata is not None:
            page.metadata["no-data value"] = None
        page = missing.as_transparency(page)
    if page.alpha is not None and kind == "JPEG":
        if page.pixels[..., page.alpha].min() < page.opaque:
            raise ValueError("JPEG cannot hold transparency or missing cells; write a .png or .tif file")
        return page.without_alpha()
    return page


def take_dpi(page: Page, most: float) -> tuple[float, float] | None:
    """The resolution across and down, if a format that counts up to `most` dots per inch can state it."""
    if not page.resolution or page.unit not in (2, 3):
        return None
    across, down = (count * (2.54 if page.unit == 3 else 1) for count in page.resolution[::-1])
    if not (1 <= across < most and 1 <= down < most):
        return None
    del page.metadata["resolution"]
    return across, down


def to_image(page: Page) -> Image.Image:
    """From an 8-bit page."""
    mode = "CMYK" if page.colour == "cmyk" else ("L", "LA", "RGB", "RGBA")[page.pixels.shape[-1] - 1]
    return Image.frombuffer(mode, page.size, np.ascontiguousarray(page.pixels), "raw", mode, 0, 1)


def in_srgb(page: Page) -> tuple[Image.Image, bool]:
    """An 8-bit page as grey, RGB or RGBA, for places that cannot carry its profile, and whether that was applied."""
    image, converted = to_image(page.without_alpha()), None
    if page.profile and page.colour != "grey":
        from PIL import ImageCms

        with contextlib.suppress(ImageCms.PyCMSError):  # the profile is damaged
            converted = ImageCms.profileToProfile(
                image, io.BytesIO(page.profile), ImageCms.createProfile("sRGB"), outputMode="RGB"
            )
        image = converted or image
    if page.alpha is not None:
        image = image.convert("RGBA")
        image.putalpha(Image.fromarray(page.pixels[..., page.alpha]))
    return image.convert("RGB") if image.mode == "CMYK" else image, converted is not None
