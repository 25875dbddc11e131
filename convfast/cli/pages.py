"""Images in memory, whatever file they came from. A file is a list of pages."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from convfast.cli import grid

MAX_PIXELS = 2**31  # in one plane
PLANE = (-3, -2)  # the axes of rows and columns
COLOUR_CHANNELS = {"grey": 1, "rgb": 3, "cmyk": 4}


class Stack(NamedTuple):
    """What a TIFF says about the leading axes of a page."""

    axes: str = ""
    kind: str = ""  # "imagej" and "ome" are written back as such


class Page(NamedTuple):
    """One image, or a stack of like ones."""

    pixels: np.ndarray  # (..., rows, columns, channels)
    colour: str = "grey"  # of the first channels; any others are alpha or plain data
    alpha: int | None = None  # its channel; colours are not premultiplied

    # What the values mean.
    profile: bytes | None = None  # ICC
    png_colour: tuple[tuple[bytes, bytes], ...] = ()  # chunks such as gAMA
    bits: int | None = None  # if fewer than the type has, as in a 12-bit TIFF
    inverted: bool = False  # the least value is white
    lookup: np.ndarray | None = None  # (3, levels): the 16-bit colours in which a measurement is shown
    rescaled: bool = False  # the values have left the file's scale, so its calibration does not apply

    # Cells without a value.
    missing: np.ndarray | None = None  # true for them, in each channel but alpha; None if there are none
    nodata: float | None = None  # the value that marks them
    masked: bool = False  # a mask marks them

    # How the file was laid out.
    stack: Stack = Stack()
    planar: bool = False  # a TIFF stores one channel after another
    compressed: bool = False
    channel_axis: bool = False  # an array's last axis is kept even if it has length 1

    # What the pixels can do without.
    resolution: tuple[float, float] | None = None  # pixels per unit, down and across
    unit: int = 2  # as in TIFF: 1 is unnamed, 2 the inch and 3 the centimetre
    grid: np.ndarray = grid.UNMOVED
    metadata: dict[str, Any] = {}  # noqa: RUF012  # see `convfast.cli.metadata`; only copies of it are changed

    @property
    def array(self) -> np.ndarray:
        """The pixels as NumPy users hold them: a grey image has no channel axis."""
        return self.pixels if self.channel_axis or self.pixels.shape[-1] > 1 else self.pixels[..., 0]

    @property
    def size(self) -> tuple[int, int]:
        """The width and height."""
        return self.pixels.shape[-2], self.pixels.shape[-3]

    @property
    def white(self) -> int:
        """The greatest value of an integer image."""
        return 2**self.bits - 1 if self.bits else np.iinfo(self.pixels.dtype).max

    @property
    def opaque(self) -> float:
        """The value of full alpha."""
        return self.white if self.pixels.dtype.kind in "iu" else max(1.0, peak([self.pixels[..., self.alpha]]))

    @property
    def coverage(self) -> np.ndarray | None:
        """The alpha channel, from 0 to 1."""
        if self.alpha is None:
            return None
        return np.divide(self.pixels[..., [self.alpha]], self.opaque, dtype=np.result_type(self.pixels, np.float32))

    @property
    def colours(self) -> np.ndarray:
        """The channels other than alpha."""
        return self.pixels if self.alpha is None else np.delete(self.pixels, self.alpha, -1)

    @property
    def values(self) -> np.ndarray:
        """The colours, with NaN in missing cells."""
        if self.missing is None:
            return self.colours
        return np.where(self.missing, np.result_type(self.pixels, np.float32).type(np.nan), self.colours)

    def first_plane(self) -> Page:
        first = (0,) * (self.pixels.ndim - 3)
        return self._replace(pixels=self.pixels[first], missing=None if self.missing is None else self.missing[first])

    def without_alpha(self) -> Page:
        return self._replace(pixels=self.colours, alpha=None)

    def with_colours(self, colours: np.ndarray, alpha: np.ndarray | None) -> Page:
        """A page like this one, from channels that exclude alpha."""
        if self.alpha is not None and alpha is not None:
            parts = [colours[..., : self.alpha], cast(alpha, colours.dtype), colours[..., self.alpha :]]
            colours = np.concatenate(parts, -1)
        return self._replace(pixels=colours, bits=self.bits if colours.dtype == self.pixels.dtype else None)

    def moved(self, move: np.ndarray) -> Page:
        """Note that the pixels now lie on the grid `move` of the earlier ones. They cover the same paper or ground."""
        resolution = self.resolution
        if resolution:
            across, down = (resolution[1 - axis] / step for axis, step in grid.steps(move))
            resolution = down, across
        return self._replace(grid=self.grid @ move, resolution=resolution)

    def stripped(self) -> Page:
        """With only what the pixels need."""
        return self._replace(metadata={}, resolution=None, lookup=None)


def upright(page: Page, orientation: object) -> Page:
    """Apply an EXIF or TIFF orientation."""
    transpose = orientation in (5, 6, 7, 8)
    down, across = (-1 if orientation in flipping else 1 for flipping in ((3, 4, 7, 8), (2, 3, 6, 7)))

    def turned(array: np.ndarray) -> np.ndarray:
        return (array.swapaxes(*PLANE) if transpose else array)[..., ::down, ::across, :]

    page = page._replace(pixels=turned(page.pixels), missing=None if page.missing is None else turned(page.missing))
    flip = grid.scaled(*((step, 0 if step > 0 else side) for step, side in zip((across, down), page.size)))
    return page.moved(grid.TRANSPOSED @ flip if transpose else flip)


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
