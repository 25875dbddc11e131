"""Filters and pools for pages: what happens to alpha and missing cells, and how a result fits into the image's type."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

import convfast as cf
from convfast._engine.core.dtypes import natural_float
from convfast.cli import grid, missing
from convfast.cli.messages import Report, silent
from convfast.cli.pages import PLANE, Page, cast, peak

Geometry = dict[str, Any]  # options that the library's functions share
POOLS: dict[str, Callable[..., np.ndarray]] = {
    "max": cf.max_pool,
    "min": cf.min_pool,
    "avg": cf.avg_pool,
    "median": cf.median_pool,
}


class _Layers(NamedTuple):
    """A page between one filter and the next."""

    values: np.ndarray
    coverage: np.ndarray | None
    has_gaps: bool  # which are NaN in `values`


def sums_to_zero(weights: np.ndarray) -> bool:
    """Also when the weights were typed with three decimals."""
    return bool(weights.any() and abs(weights.sum()) <= 1e-3 * np.abs(weights).sum())


def is_median(weights: np.ndarray) -> bool:
    return weights.dtype.kind == "b"


def filter_pages(
    pages: Sequence[Page],
    chain: Sequence[np.ndarray],
    *,
    keep: str = "type",
    stretch: bool = True,
    report: Report = silent,
    **geometry: Any,
) -> list[Page]:
    """Apply each kernel or median in turn. Each is padded, but only the last is strided and rounded.

    The result will `keep` the image's "type", raw "real" values, or raw "complex" ones too. In an unsigned type, an
    edge kernel's 0 is mid-grey. With `stretch`, its strongest response on any page, or that of a complex kernel, is
    made to reach black or white.
    """
    linear = [np.ones((1, 1)) if is_median(weights) else weights for weights in chain]
    whole = functools.reduce(functools.partial(cf.convolve, padding="full"), linear)
    is_complex = whole.dtype.kind == "c"
    is_edge = not is_complex and any(map(sums_to_zero, chain))
    geometry = {"padding": "same", "border": "symmetric", "stride": (1, 1), **geometry, "axes": PLANE}
    steps = [*((weights, {**geometry, "stride": (1, 1)}) for weights in chain[:-1]), (chain[-1], geometry)]
    results = []
    for page in pages:
        is_integer = keep == "type" and page.pixels.dtype.kind in "iu"
        is_shown = is_integer and page.pixels.dtype.kind == "u" and (is_complex or is_edge)
        at_once = is_integer and len(chain) == 1 and not (is_complex or is_edge) and page.nodata is None
        layers = _Layers(page.values, page.coverage, page.missing is not None)
        for weights, step in steps:
            layers = _filter(layers, weights, page.pixels.dtype if at_once and not layers.has_gaps else None, step)
            page = page.moved(grid.of_windows(step["padding"], weights.shape, step["stride"]))
        if is_complex and keep != "complex" and page.pixels.dtype.kind != "c":
            layers = layers._replace(values=np.abs(layers.values))
        results.append((page._replace(rescaled=page.rescaled or abs(whole.sum() - 1) > 1e-3), layers, is_shown))

    # A response below that to a step of one level is round-off, which must not be stretched.
    strongest = max(peak(layers.values for _, layers, is_shown in results if is_shown), np.abs(whole).sum() / 2)
    finished = []
    for page, (values, coverage, _), is_shown in results:
        if is_shown:
            zero = (page.white + 1) // 2 if is_edge else 0
            if stretch:
                divisor = float(strongest) / (page.white - zero)
                report(f"the response is rescaled to fill the range; --divisor {divisor:.4g} would fix that scale")
                values *= (page.white - zero) / float(strongest)
            values += zero
        dtype = page.pixels.dtype if keep == "type" and page.pixels.dtype.kind != "b" else values.dtype
        finished.append(missing.restore(page, values, None if coverage is None else coverage * page.opaque, dtype))
    return finished


def pool_pages(
    pages: Sequence[Page], kind: str, window: tuple[int, int], *, keep: str = "type", **geometry: Any
) -> list[Page]:
    """Apply one of the POOLS. `keep` is as for `filter_pages`."""
    geometry = {"padding": "valid", "stride": window, **geometry, "window": window, "axes": PLANE}
    move = grid.of_windows(geometry["padding"], window, geometry["stride"])
    return [_pool(page, kind, keep, geometry).moved(move) for page in pages]


def _outside(geometry: Geometry, fill: float) -> Geometry:
    """With this value for a constant border."""
    return {**geometry, "fill": fill} if geometry.get("border") == "constant" else geometry


def _omitting(geometry: Geometry) -> Geometry:
    """Leaves missing cells out. The library would then take a constant border as missing too, unless told its value."""
    return {**_outside(geometry, geometry.get("fill", 0)), "nan": "omit"}


def _centre(shape: tuple[int, ...], geometry: Geometry) -> Any:
    """A kernel that picks the cell for which a result stands."""
    cells = (
        np.arange(side) == (before if before + after == side - 1 else side // 2)
        for side, (before, after) in zip(shape, grid.margins(geometry["padding"], shape))
    )
    return cf.kernels.Separable(*cells)


def _filter(layers: _Layers, weights: np.ndarray, dtype: np.dtype | None, geometry: Geometry) -> _Layers:
    """Missing cells count for nothing, and stay missing."""
    values, coverage, has_gaps = layers
    options = _omitting(geometry) if has_gaps else geometry
    if is_median(weights):
        result = _median_visible(values, coverage, weights.shape, dtype or natural_float(values.dtype), options)
        if coverage is not None:  # the outline stays
            coverage = cf.correlate(coverage, _centre(weights.shape, geometry), **_outside(geometry, 1))
    elif coverage is None or coverage.min() == 1:
        result = cf.correlate(values, weights, dtype=dtype, **options)
        coverage = None if coverage is None else np.ones((*result.shape[:-1], 1), coverage.dtype)
    else:
        result, coverage = _correlate_visible(values, coverage, weights, options)
    if has_gaps:
        gaps = cf.correlate(np.isnan(values), _centre(weights.shape, geometry), **_outside(geometry, 0))
        result[gaps > 0.5] = np.nan
    return _Layers(result, coverage, has_gaps)


def _where_valid(coverage: np.ndarray, values: np.ndarray, geometry: Geometry) -> np.ndarray:
    """The coverage of each channel, with the same gaps as its values."""
    return np.where(np.isnan(values), np.nan, coverage) if "nan" in geometry else coverage


def _correlate_visible(
    values: np.ndarray, coverage: np.ndarray, weights: np.ndarray, geometry: Geometry
) -> tuple[np.ndarray, np.ndarray]:
    """Values and coverage. Colours count as far as they are visible; where none is, they all count alike."""
    outside = _outside(geometry, 1)
    result = cf.correlate(values, weights, **geometry)
    visible = cf.correlate(values * coverage, weights, **geometry)
    covered = cf.correlate(_where_valid(coverage, values, geometry), weights, **outside)
    total = weights.sum().item()
    if weights.dtype.kind != "c" and weights.min() >= 0 and total > 0:  # a blur softens the outline too
        np.divide(visible, covered / total, out=result, where=covered > 0)
        return result, (cf.correlate(coverage, weights, **outside) if "nan" in geometry else covered) / total
    # The outline stays, and a neighbour takes the centre's colour as far as it is hidden.
    middle = _centre(weights.shape, geometry)
    centre = cf.correlate(values, middle, **geometry)
    most = cf.max_filter(coverage, weights.shape, **outside)
    is_seen = most > 0
    np.copyto(result, centre * total + (visible - centre * covered) / np.where(is_seen, most, 1), where=is_seen)
    return result, cf.correlate(coverage, middle, **outside)


def _median_visible(
    values: np.ndarray, coverage: np.ndarray | None, window: tuple[int, ...], dtype: np.dtype, geometry: Geometry
) -> np.ndarray:
    """Hidden pixels count only in a window that has no others."""
    result = cf.median_filter(values, window, dtype=dtype, **geometry)
    if coverage is None or coverage.all():
        return result
    visible = cf.median_filter(np.where(coverage > 0, values, np.nan), window, **_omitting(geometry))
    return cast(np.where(np.isnan(visible), result, visible), dtype)


def _pool(page: Page, kind: str, keep: str, geometry: Geometry) -> Page:
    values, coverage, source = page.values, page.coverage, page.pixels.dtype
    pool = POOLS[kind]
    dtype = source if keep == "type" and source.kind != "b" else None
    if keep == "real" and source.kind != "c":
        dtype = np.result_type(source, np.float32)
    if page.missing is not None:
        geometry = _omitting(geometry)
    at_once = page.missing is None and page.nodata is None
    result = pool(values, dtype=dtype if at_once else None, **geometry)
    alpha = None
    if coverage is not None:
        pool_coverage, outside = cf.avg_pool if kind == "avg" else cf.max_pool, _outside(geometry, 1)
        covered = pool_coverage(_where_valid(coverage, values, geometry), **outside)
        alpha = (covered if page.missing is None else pool_coverage(coverage, **outside)) * page.opaque
        if kind == "avg":
            visible = pool(values * coverage, **geometry) / np.where(covered > 0, covered, 1)
        elif kind == "median":
            options = {name: value for name, value in geometry.items() if name != "window"}
            visible = _median_visible(values, coverage, geometry["window"], result.dtype, options)
        else:  # a hidden pixel must not win
            loser = (np.fmin if kind == "max" else np.fmax).reduce(values, None)
            visible = pool(np.where(coverage > 0, values, loser), **geometry)
        result = np.where(covered > 0, cast(visible, result.dtype), result)
    return missing.restore(page, result, alpha, result.dtype if dtype is None else dtype)
