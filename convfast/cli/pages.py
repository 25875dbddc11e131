"""Images in memory, whatever file they came from. A file is a list of pages."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

MAX_PIXELS = 2**31  # in one plane
PLANE = (-3, -2)  # the axes of rows and columns
COLOUR_CHANNELS = {"grey": 1, "rgb": 3, "cmyk": 4}


class Stack(NamedTuple):
    """What a TIFF says about the leading axes of a page."""

    axes: str = ""
    kind: str = ""  # "imagej" and "ome" are written back as such
    metadata: dict[str, Any] | None = None


class Page(NamedTuple):
    """One image, or a stack of like ones."""

    pixels: np.ndarray  # (..., rows, columns, channels)
    colour: str = "grey"  # of the first channels; any others are alpha or plain data
    alpha: int | None = None  # its channel; colours are not premultiplied
    profile: bytes | None = None  # ICC
    resolution: tuple[float, float] | None = None  # pixels per unit, down and across
    unit: int = 2  # as in TIFF: 1 is unnamed, 2 the inch and 3 the centimetre
    stack: Stack = Stack()
    planar: bool = False  # a TIFF stores one channel after another
    png_chunks: tuple[tuple[bytes, bytes], ...] = ()  # those that describe colours
    channel_axis: bool = False  # an array's last axis is kept even if it has length 1

    @property
    def array(self) -> np.ndarray:
        """The pixels as NumPy users hold them: a grey image has no channel axis."""
        return self.pixels if self.channel_axis or self.pixels.shape[-1] > 1 else self.pixels[..., 0]

    @property
    def opaque(self) -> float:
        """The value of full alpha."""
        if self.pixels.dtype.kind in "iu":
            return np.iinfo(self.pixels.dtype).max
        return max(1.0, peak([self.pixels[..., self.alpha]]))

    @property
    def coverage(self) -> np.ndarray:
        """The alpha channel, from 0 to 1."""
        assert self.alpha is not None
        return np.divide(self.pixels[..., [self.alpha]], self.opaque, dtype=np.result_type(self.pixels, np.float32))

    def without_alpha(self) -> Page:
        return self if self.alpha is None else self._replace(pixels=np.delete(self.pixels, self.alpha, -1), alpha=None)

    def with_colours(self, colours: np.ndarray, alpha: np.ndarray | None) -> Page:
        """A page like this one, from channels that exclude alpha."""
        if self.alpha is not None and alpha is not None:
            parts = [colours[..., : self.alpha], cast(alpha, colours.dtype), colours[..., self.alpha :]]
            colours = np.concatenate(parts, -1)
        return self._replace(pixels=colours)


def upright(page: Page, orientation: object) -> Page:
    """Apply an EXIF or TIFF orientation."""
    if orientation in (5, 6, 7, 8):
        page = page._replace(pixels=page.pixels.swapaxes(*PLANE), resolution=page.resolution and page.resolution[::-1])
    down, across = (-1 if orientation in flipping else 1 for flipping in ((3, 4, 7, 8), (2, 3, 6, 7)))
    return page._replace(pixels=page.pixels[..., ::down, ::across, :])


def cast(values: np.ndarray, dtype: np.dtype) -> np.ndarray:
    """Integers round to nearest and saturate; NaN gives 0."""
    if dtype.kind not in "iu" or values.dtype.kind != "f":
        return values.astype(dtype, copy=False)
    limits = np.iinfo(dtype)
    highest = limits.max if dtype.itemsize < 4 else np.nextafter(values.dtype.type(limits.max + 1), 0)
    rounded = np.rint(values)
    np.clip(rounded, limits.min, highest, out=rounded)
    np.copyto(rounded, 0, where=np.isnan(rounded))
    return rounded.astype(dtype)


def extent(arrays: Iterable[np.ndarray]) -> tuple[float, float]:
    """The least and greatest finite values, or zeros if there are none."""
    ends: list[float] = []
    for array in arrays:
        pair = [array.min(), array.max()]
        if not np.isfinite(pair).all():
            finite = array[np.isfinite(array)]
            pair = [finite.min(), finite.max()] if finite.size else []
        ends += map(float, pair)
    return min(ends, default=0), max(ends, default=0)


def peak(arrays: Iterable[np.ndarray]) -> float:
    return max(map(abs, extent(arrays)))


def to_depth(pages: Sequence[Page], dtype: np.dtype) -> list[Page]:
    """Rescale to uint8 or uint16. Other types have no fixed white: they span 0 to 1 if they fit, else their range."""
    if any(page.pixels.dtype.kind == "c" for page in pages):
        raise ValueError("the values are complex, so they have no 8- or 16-bit form")
    unbounded = [page.without_alpha().pixels for page in pages if page.pixels.dtype not in (np.uint8, np.uint16)]
    least, most = extent(unbounded)
    span = (0, 1) if least >= 0 and most <= 1 else (least, most) if least < most else (min(least, 0), max(most, 0))
    full = np.iinfo(dtype).max

    def rescaled(page: Page) -> Page:
        source = page.pixels.dtype
        black, white = (0, np.iinfo(source).max) if source in (np.uint8, np.uint16) else span
        values = page.without_alpha().pixels.astype(np.result_type(source, np.float32))
        alpha = None if page.alpha is None else page.coverage * full
        return page.with_colours(cast((values - black) * (full / (white - black)), dtype), alpha)

    return [page if page.pixels.dtype == dtype else rescaled(page) for page in pages]
