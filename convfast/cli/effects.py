"""Filters and pools for pages: what happens to alpha, and how a result fits into the image's type."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

import convfast as cf
from convfast.cli.pages import PLANE, Page, cast, peak

Geometry = dict[str, Any]  # options that the library's functions share


def sums_to_zero(weights: np.ndarray) -> bool:
    """Also when the weights were typed with three decimals."""
    return bool(weights.any() and abs(weights.sum()) <= 1e-3 * np.abs(weights).sum())


def filter_pages(
    pages: Sequence[Page], weights: np.ndarray, *, keep: str = "type", stretch: bool = True, **geometry: Any
) -> list[Page]:
    """Correlate. The result will `keep` the image's "type", raw "real" values, or raw "complex" ones too.

    In an unsigned type, an edge kernel's 0 is mid-grey. With `stretch`, its strongest response on any page, or that of
    a complex kernel, is made to reach black or white.
    """
    is_complex = weights.dtype.kind == "c"
    is_edge = not is_complex and sums_to_zero(weights)
    geometry = {"border": "symmetric", **geometry, "axes": PLANE}
    results = []
    for page in pages:
        is_integer = keep == "type" and page.pixels.dtype.kind in "iu"
        at_once = is_integer and not is_complex and not is_edge
        colours, alpha = _correlate(page, weights, page.pixels.dtype if at_once else None, geometry)
        if is_complex and keep != "complex" and page.pixels.dtype.kind != "c":
            colours = np.abs(colours)
        results.append((page, colours, alpha, keep == "type" and page.pixels.dtype.kind == "u" and not at_once))

    # A response below that to a step of one level is round-off, which must not be stretched.
    strongest = max(peak(colours for _, colours, _, is_shown in results if is_shown), np.abs(weights).sum() / 2)
    finished = []
    for page, colours, alpha, is_shown in results:
        if is_shown:
            white = np.iinfo(page.pixels.dtype).max
            zero = (white + 1) // 2 if is_edge else 0
            if stretch:
                colours *= (white - zero) / float(strongest)
            colours += zero
        if keep == "type" and page.pixels.dtype.kind != "b":
            colours = cast(colours, page.pixels.dtype)
        finished.append(_strided(page.with_colours(colours, alpha), geometry.get("stride", (1, 1))))
    return finished


def pool_pages(
    pages: Sequence[Page], kind: str, window: tuple[int, int], *, keep: str = "type", **geometry: Any
) -> list[Page]:
    """Take the "max", "min" or "avg" of windows. `keep` is as for `filter_pages`."""
    geometry = {"stride": window, **geometry, "window": window, "axes": PLANE}
    return [_strided(_pool(page, kind, keep, geometry), geometry["stride"]) for page in pages]


def _strided(page: Page, stride: tuple[int, int]) -> Page:
    """Fewer pixels cover the same paper or specimen."""
    if page.resolution is None:
        return page
    return page._replace(resolution=(page.resolution[0] / stride[0], page.resolution[1] / stride[1]))


def _opaque_outside(geometry: Geometry) -> Geometry:
    return {**geometry, "fill": 1} if geometry.get("border") == "constant" else geometry


def _correlate(
    page: Page, weights: np.ndarray, dtype: np.dtype | None, geometry: Geometry
) -> tuple[np.ndarray, np.ndarray | None]:
    """Colours and alpha. Colours count as far as they are visible; where none is, they all count alike."""
    colours = page.without_alpha().pixels
    if page.alpha is None:
        return cf.correlate(colours, weights, dtype=dtype, **geometry), None
    coverage, outside = page.coverage, _opaque_outside(geometry)
    if coverage.min() == 1:
        result = cf.correlate(colours, weights, dtype=dtype, **geometry)
        return result, np.full((*result.shape[:-1], 1), page.opaque)
    result = cf.correlate(colours, weights, **geometry)
    visible = cf.correlate(colours * coverage, weights, **geometry)
    covered = cf.correlate(coverage, weights, **outside)
    total = weights.sum().item()
    if weights.dtype.kind != "c" and weights.min() >= 0 and total > 0:  # a blur softens the outline too
        alpha = covered / total
        np.divide(visible, alpha, out=result, where=alpha > 0)
    else:  # the outline stays, and a neighbour takes the centre's colour as far as it is hidden
        middle = cf.kernels.Separable(*(np.arange(side) == side // 2 for side in weights.shape))
        centre, alpha = cf.correlate(colours, middle, **geometry), cf.correlate(coverage, middle, **outside)
        most = cf.max_filter(coverage, weights.shape, **outside)
        is_seen = most > 0
        np.copyto(result, centre * total + (visible - centre * covered) / np.where(is_seen, most, 1), where=is_seen)
    return result, alpha * page.opaque


def _pool(page: Page, kind: str, keep: str, geometry: Geometry) -> Page:
    colours = page.without_alpha().pixels
    pool = {"max": cf.max_pool, "min": cf.min_pool, "avg": cf.avg_pool}[kind]
    dtype = colours.dtype if keep == "type" and colours.dtype.kind != "b" else None
    if keep == "real" and colours.dtype.kind != "c":
        dtype = np.result_type(colours.dtype, np.float32)
    result = pool(colours, dtype=dtype, **geometry)
    if page.alpha is None:
        return page._replace(pixels=result)
    coverage = page.coverage
    alpha = (cf.avg_pool if kind == "avg" else cf.max_pool)(coverage, **_opaque_outside(geometry))
    if kind == "avg":
        visible = pool(colours * coverage, **geometry) / np.where(alpha > 0, alpha, 1)
    else:  # a hidden pixel must not win
        loser = np.nanmin(colours) if kind == "max" else np.nanmax(colours)
        visible = pool(np.where(coverage > 0, colours, loser), **geometry)
    return page.with_colours(np.where(alpha > 0, cast(visible, result.dtype), result), alpha * page.opaque)
