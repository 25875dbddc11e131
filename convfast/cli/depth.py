"""Changes between number types, and from measurements to pictures."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from convfast.cli import missing
from convfast.cli.messages import Report, silent
from convfast.cli.pages import Page, extent


def _has_white(page: Page) -> bool:
    return bool(page.bits) or page.pixels.dtype in (np.uint8, np.uint16)


def _rescaled(page: Page, span: tuple[float, float], dtype: np.dtype) -> Page:
    """With the ends of `span` as black and white."""
    (black, white), full = span, np.iinfo(dtype).max
    values = (page.values.astype(np.result_type(page.pixels, np.float32)) - black) * (full / (white - black))
    coverage = page.coverage
    page = page._replace(bits=None, rescaled=page.rescaled or span != (0, full))
    return missing.restore(page, values, None if coverage is None else coverage * full, dtype)


def to_depth(pages: Sequence[Page], dtype: np.dtype, report: Report = silent, stretch: bool = False) -> list[Page]:
    """Convert to uint8 or uint16.

    Types without a fixed white span 0 to 1 if their values lie there. Other values are kept if they fit, unless asked
    to `stretch`. Failing that, their own range spans black to white.
    """
    if any(page.pixels.dtype.kind == "c" for page in pages):
        raise ValueError("the values are complex, so they have no 8- or 16-bit form")
    least, most = extent(page.values for page in pages if not _has_white(page))
    full = np.iinfo(dtype).max
    span: tuple[float, float]
    if least >= 0 and most <= 1:
        span = 0, 1
    elif least >= 0 and most <= full and not stretch:
        span = 0, full
    else:
        span = (least, most) if least < most else (min(least, 0), max(most, 0))
        report(f"the values do not fit in {dtype}, so {span[0]:.7g} to {span[1]:.7g} is rescaled to 0 to {full}")
    return [
        page
        if page.pixels.dtype == dtype and not page.bits
        else _rescaled(page, (0, page.white) if _has_white(page) else span, dtype)
        for page in pages
    ]


def as_shown(page: Page) -> Page:
    """An 8- or 16-bit page for formats that know only one meaning of a value: 0 is black, and the greatest white."""
    dtype = page.pixels.dtype
    if page.inverted:
        return _rescaled(page._replace(inverted=False), (page.white, 0), dtype)
    if page.lookup is not None and dtype == np.uint8 and page.lookup.shape[1] == 256:
        colours = (page.lookup.T >> 8).astype(dtype).take(page.pixels[..., 0], 0)
        return page._replace(pixels=colours, colour="rgb", lookup=None)
    return _rescaled(page, (0, page.white), dtype) if page.bits else page
