"""Pools, and the filters that slide them."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from fractions import Fraction
from typing import Any

from ._lists import NAN, as_lists, element, indices_in, is_list, mean_of, shape_of, sum_of
from ._windows import axes_of, fill_of, per_axis, slide


def is_footprint(window: Any) -> bool:
    return is_list(window) and (is_list(window[0]) or isinstance(window[0], bool))


def sides_of(window: Any, count: int) -> list[int]:
    return shape_of(window) if is_footprint(window) else per_axis(window, count)


def _pool(
    reduce: Callable[[list[Any]], Any],
    x: Any,
    window: Any,
    *,
    stride: Any = None,
    padding: Any = "valid",
    border: Any = "ignore",
    fill: Any = None,
    dilation: Any = 1,
    ceil: bool = False,
    axes: Any = None,
    nan: str = "propagate",
    min_count: int = 1,
) -> Any:
    x, window = as_lists(x), as_lists(window)
    along = axes_of(axes, len(shape_of(x)))
    sides = sides_of(window, len(along))
    cells = {tap: 1 for tap in indices_in(sides) if not is_footprint(window) or element(window, tap)}

    def reduced(pairs: list[tuple[Any, Any]]) -> Any:
        if not pairs:
            raise ValueError("a window holds no cell")
        valid = [value for _, value in pairs if value == value]
        return reduce(valid) if len(valid) >= min_count and (nan == "omit" or len(valid) == len(pairs)) else NAN

    steps = sides if stride is None else stride
    return slide(x, cells, sides, reduced, padding, border, fill_of(fill, nan), steps, dilation, along, ceil)


def max_pool(x: Any, window: Any, **options: Any) -> Any:
    """The largest of each window's cells. The options are those of `convfast.max_pool`."""
    return _pool(max, x, window, **options)


def min_pool(x: Any, window: Any, **options: Any) -> Any:
    """The smallest of each window's cells."""
    return _pool(min, x, window, **options)


def avg_pool(x: Any, window: Any, **options: Any) -> Any:
    """The mean of each window's cells."""
    return _pool(mean_of, x, window, **options)


def sum_pool(x: Any, window: Any, **options: Any) -> Any:
    """The sum of each window's cells."""
    return _pool(sum_of, x, window, **options)


def _quantile(q: float, values: list[Any]) -> Any:
    """Between integers, the answer is an exact `Fraction`."""
    position, ordered = q * (len(values) - 1), sorted(values)
    low, high, part = ordered[math.floor(position)], ordered[math.ceil(position)], position % 1
    if low == high:
        return low
    if math.isinf(low) or math.isinf(high):
        return low + high
    exact = Fraction(low) + (Fraction(high) - Fraction(low)) * Fraction(part)
    return exact if isinstance(low, int) and isinstance(high, int) else float(exact)


def median_pool(x: Any, window: Any, **options: Any) -> Any:
    """The middle one of each window's cells, or the mean of the middle two."""
    return _pool(functools.partial(_quantile, 0.5), x, window, **options)


def _sliding(pool: Callable[..., Any]) -> Callable[..., Any]:
    return functools.partial(pool, stride=1, padding="same")


max_filter, min_filter, mean_filter = map(_sliding, (max_pool, min_pool, avg_pool))
sum_filter, median_filter = map(_sliding, (sum_pool, median_pool))


def quantile_filter(x: Any, window: Any, q: float, **options: Any) -> Any:
    """The value at position `q * (count - 1)` among each window's sorted cells, interpolated linearly."""
    return _sliding(_pool)(functools.partial(_quantile, q), x, window, **options)


def _variance(ddof: float, values: list[Any]) -> float:
    if len(values) <= ddof or not all(map(math.isfinite, values)):
        return NAN
    exact = list(map(Fraction, values))
    mean = sum(exact) / len(exact)
    return float(sum((value - mean) ** 2 for value in exact) / (len(exact) - Fraction(ddof)))


def var_filter(x: Any, window: Any, *, ddof: float = 0, **options: Any) -> Any:
    """The sum of the squared distances of each window's cells from their mean, over `count - ddof`."""
    return _sliding(_pool)(functools.partial(_variance, ddof), x, window, **options)


def std_filter(x: Any, window: Any, *, ddof: float = 0, **options: Any) -> Any:
    """The square root of `var_filter`."""
    return _sliding(_pool)(lambda values: math.sqrt(_variance(ddof, values)), x, window, **options)
