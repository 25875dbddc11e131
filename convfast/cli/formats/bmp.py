"""BMP. imagecodecs writes alpha, which Pillow cannot."""

from __future__ import annotations

from typing import BinaryIO

import numpy as np

from convfast.cli.formats import bitmap
from convfast.cli.pages import Page


def read(data: bytes) -> Page:
    with bitmap.open_image(data, "BMP") as image:
        return bitmap.make_page(bitmap.pixels_of(image), image.mode, None, image.info.get("dpi"), {})


def write(file: BinaryIO, page: Page) -> None:
    image, is_converted = bitmap.in_srgb(page)
    if page.profile and not is_converted:
        page.metadata["ICC profile"] = None
    if page.alpha is None:
        image.save(file, "BMP", dpi=bitmap.take_dpi(page, (2**31 - 1) * 0.0254) or (96, 96))
        return
    import imagecodecs

    try:
        file.write(imagecodecs.bmp_encode(np.asarray(image)))
    except ValueError:  # its last release for Python 3.10 is one such
        raise ValueError(f"imagecodecs {imagecodecs.__version__} cannot put alpha in a BMP; write a .png") from None
