"""Finds the cells of a file that have no value, and marks them again in a result."""

from __future__ import annotations

import numpy as np

from convfast.cli.pages import Page, cast

_EPSILON = float(np.finfo(np.float32).eps)


def _is_nodata(values: np.ndarray, nodata: float) -> np.ndarray:
    """Like GDAL, allow floats a few steps of single precision, since the tag is decimal text."""
    if values.dtype.kind != "f":
        return values == nodata
    with np.errstate(all="ignore"):
        return (values == nodata) | (np.abs(values - nodata) < 2 * _EPSILON * np.abs(values + nodata))


def find(page: Page, valid: np.ndarray | None = None) -> Page:
    """Note the cells that are NaN, hold the no-data value, or are not `valid` by a mask."""
    if page.pixels.dtype.kind not in "fc" and page.nodata is None and valid is None:
        return page
    colours = page.colours
    missing = np.isnan(colours)
    if page.nodata is not None:
        missing |= _is_nodata(colours, page.nodata)
    if valid is not None:
        missing |= ~valid
    return page._replace(missing=missing if missing.any() else None, masked=valid is not None)


def restore(page: Page, values: np.ndarray, alpha: np.ndarray | None, dtype: np.dtype) -> Page:
    """A page like this one, from `values` that are NaN where missing. No other cell gets the no-data value."""
    gaps = None if page.missing is None else np.isnan(values)
    colours = cast(values, dtype)
    page = page.with_colours(colours, None)._replace(missing=gaps if gaps is not None and gaps.any() else None)
    if page.bits:
        colours = np.minimum(colours, page.white)
    page = page._replace(nodata=_nodata(page, colours))
    if page.nodata is not None:
        clashes = _is_nodata(colours, page.nodata)
        if clashes.any():
            below, above = _neighbours(page, page.nodata)
            colours = colours.copy()
            colours[clashes] = np.where(values[clashes] < page.nodata, dtype.type(below), dtype.type(above))
        if page.missing is not None:
            colours = np.where(page.missing, dtype.type(page.nodata), colours)
    return page.with_colours(colours, alpha)


def as_transparency(page: Page) -> Page:
    """For formats that have no other mark. A pixel is hidden if any of its channels is missing."""
    page, gaps = page._replace(nodata=None), page.missing
    if gaps is None:
        return page
    alpha = page.white if page.alpha is None else page.pixels[..., [page.alpha]]
    colours = page.colours
    page = page._replace(alpha=colours.shape[-1])
    return page.with_colours(colours, np.where(gaps.any(-1, keepdims=True), 0, alpha))


def _nodata(page: Page, colours: np.ndarray) -> float | None:
    """The source's value if the result's type has it. If one is needed: 0, or white if only that is unused."""
    nodata = page.nodata
    if colours.dtype.kind not in "iu":
        return nodata
    if nodata is not None and np.iinfo(colours.dtype).min <= nodata <= page.white and nodata == int(nodata):
        return int(nodata)
    if page.missing is None or page.masked:
        return None
    valid = colours[~page.missing]
    return page.white if 0 in valid and page.white not in valid else 0


def _neighbours(page: Page, nodata: float) -> tuple[float, float]:
    """The nearest values on either side that do not pass for no data. At an end of the range, both are inside it."""
    dtype = page.pixels.dtype
    step: float
    least: float
    most: float
    if dtype.kind in "iu":
        step, least, most = 1, np.iinfo(dtype).min, page.white
    else:
        limits = np.finfo(dtype)
        step = max(abs(nodata) * max(8 * _EPSILON, float(limits.eps)), float(limits.tiny))
        least, most = float(limits.min), float(limits.max)
    below, above = nodata - step, nodata + step
    return below if below >= least else above, above if above <= most else below
