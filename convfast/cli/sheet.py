"""Labelled pictures side by side."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from convfast.cli.depth import as_shown, to_depth
from convfast.cli.effects import filter_pages, pool_pages
from convfast.cli.formats.bitmap import in_srgb
from convfast.cli.kernel_choice import Kernel
from convfast.cli.pages import COLOUR_CHANNELS, Page

Tile = tuple[str, Image.Image]

_POOL_WINDOW = 4
_INK, _PAPER = "#1f2328", "white"


def preview(page: Page, size: int | None = None) -> Page:
    """A page's first plane as opaque 8-bit grey or sRGB, shrunk to fit a square of `size`."""
    page, count = page.first_plane(), COLOUR_CHANNELS[page.colour]
    channels = [*range(count), *([] if page.alpha is None else [page.alpha])]
    page = page._replace(
        pixels=page.pixels[..., channels],
        alpha=None if page.alpha is None else count,
        missing=None if page.missing is None else page.missing[..., :count],
    )
    image, _ = in_srgb(as_shown(to_depth([page], np.dtype(np.uint8), stretch=True)[0]))
    if image.mode == "RGBA":
        image = Image.alpha_composite(Image.new("RGBA", image.size, _PAPER), image).convert("RGB")
    if size:
        image = image.copy()
        image.thumbnail((size, size), Image.Resampling.LANCZOS)
    return Page(np.atleast_3d(np.asarray(image)), "rgb" if image.mode == "RGB" else "grey")


def kernel_tiles(page: Page, kernels: Sequence[Kernel]) -> list[Tile]:
    return [(kernel.name, Image.fromarray(filter_pages([page], [kernel.weights])[0].array)) for kernel in kernels]


def pool_tiles(page: Page, side: int = _POOL_WINDOW) -> list[Tile]:
    """Each result is enlarged to cover its windows."""
    rows, columns = page.pixels.shape[:2]
    tiles = []
    for kind in "max", "min", "avg":
        pooled = pool_pages([page], kind, (side, side), padding=[(0, side - 1)] * 2)[0].array
        tiles.append((f"{kind} pool {side}", Image.fromarray(pooled.repeat(side, 0).repeat(side, 1)[:rows, :columns])))
    return tiles


def arrange(tiles: Sequence[Tile], size: int, columns: int | None = None) -> Image.Image:
    """A grid with a label under each tile. Tiles are enlarged, without smoothing, to fit a square of `size`."""
    scale = size / max(tiles[0][1].size)
    width, height = (max(round(side * scale), 1) for side in tiles[0][1].size)
    font = ImageFont.load_default(max(size // 13, 11))
    line, gap = font.getbbox("Ag")[3], max(size // 32, 4)
    cell_width = max(width, *(math.ceil(font.getlength(label)) for label, _ in tiles)) + gap
    cell_height = height + int(line) + 2 * gap
    if columns is None:  # the fewest empty cells among grids that suit a screen
        ideal = min(math.sqrt(1.5 * len(tiles) * cell_height / cell_width), len(tiles))
        columns = min(range(1, len(tiles) + 1), key=lambda count: abs(count - ideal) + -len(tiles) % count / 2)
    rows = math.ceil(len(tiles) / columns)
    sheet = Image.new("RGB", (columns * cell_width + gap, rows * cell_height + gap), _PAPER)
    draw = ImageDraw.Draw(sheet)
    for index, (label, image) in enumerate(tiles):
        middle, top = index % columns * cell_width + (cell_width + gap) // 2, index // columns * cell_height + gap
        sheet.paste(image.resize((width, height), Image.Resampling.NEAREST), (middle - width // 2, top))
        draw.text((middle, top + height + gap // 2), label, _INK, font, anchor="ma")
    return sheet


def contact_sheet(page: Page, kernels: Sequence[Kernel], size: int, with_pools: bool) -> Image.Image:
    """The image is shrunk first, since shrinking afterwards would hide what a small kernel does."""
    small = preview(page, size)
    tiles = [("original", Image.fromarray(small.array)), *kernel_tiles(small, kernels)]
    return arrange(tiles + pool_tiles(small) if with_pools else tiles, size)
