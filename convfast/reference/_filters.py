"""Correlation and convolution."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

from ._lists import NAN, as_lists, element, flipped, indices_in, shape_of, sum_of, tabulate
from ._windows import axes_of, fill_of, slide


def _by_item(filtering: Callable[..., Any], x: Any, kernel: Any, along: list[int]) -> Any:
    """`filtering` with each item of x and its own kernel, whose axes are put in the order of `along`."""

    def item(array: Any, index: Sequence[int]) -> Any:
        shape = shape_of(array)
        position = [min(at, size - 1) for at, size in zip(index, shape)]
        return tabulate(
            [shape[axis] for axis in along],
            lambda taps: element(array, [dict(zip(along, taps)).get(axis, at) for axis, at in enumerate(position)]),
        )

    items = [1 if axis in along else max(sizes) for axis, sizes in enumerate(zip(shape_of(x), shape_of(kernel)))]
    results = {index: filtering(item(x, index), item(kernel, index)) for index in indices_in(items)}
    sides = dict(zip(along, shape_of(next(iter(results.values())))))
    return tabulate(
        [sides.get(axis, size) for axis, size in enumerate(items)],
        lambda index: element(
            results[tuple(0 if axis in along else at for axis, at in enumerate(index))], [index[axis] for axis in along]
        ),
    )


def correlate(
    x: Any,
    kernel: Any,
    *,
    padding: Any = "same",
    border: Any = "constant",
    fill: Any = None,
    stride: Any = 1,
    dilation: Any = 1,
    axes: Any = None,
    nan: str = "propagate",
) -> Any:
    """`y[i] = sum(kernel[j] * x[i*stride + j*dilation - before] for j)` along each filtered axis.

    Under `nan="omit"`, each NaN takes the mean of its window's other cells, weighted by `abs(kernel)`. A kernel
    that has more dimensions than `axes` has those of x, and the two broadcast along the other axes.
    """
    x, kernel, along = as_lists(x), as_lists(kernel), axes_of(axes, len(shape_of(as_lists(x))))
    if len(shape_of(kernel)) > len(along):
        options = {"padding": padding, "border": border, "fill": fill, "stride": stride, "dilation": dilation}
        return _by_item(functools.partial(correlate, nan=nan, **options), x, kernel, along)
    weights = {tap: element(kernel, tap) for tap in indices_in(shape_of(kernel))}

    def weighted_sum(pairs: list[tuple[Any, Any]]) -> Any:
        if nan != "omit":
            return sum_of([weight * value for weight, value in pairs])
        valid = [(weight, value) for weight, value in pairs if value == value]
        divisor = sum_of([abs(weight) for weight, _ in valid])
        if not divisor:
            return NAN
        mean = sum_of([abs(weight) * value for weight, value in valid]) / divisor
        return sum_of([weight * (value if value == value else mean) for weight, value in pairs])

    return slide(
        x, weights, shape_of(kernel), weighted_sum, padding, border, fill_of(fill, nan), stride, dilation, along
    )


def convolve(x: Any, kernel: Any, **options: Any) -> Any:
    """`correlate` with the kernel reversed on every filtered axis."""
    kernel = as_lists(kernel)
    ndim, along = len(shape_of(kernel)), axes_of(options.get("axes"), len(shape_of(as_lists(x))))
    return correlate(x, flipped(kernel, along if ndim > len(along) else range(ndim)), **options)
