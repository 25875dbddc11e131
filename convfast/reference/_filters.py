"""Correlation and convolution."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

from ._lists import NAN, _at, _build, _indices, _nested, _reversed, _shape, _sum
from ._windows import _axes, _fill, _slide


def _by_item(filtering: Callable[..., Any], x: Any, kernel: Any, along: list[int]) -> Any:
    """`filtering` with each item of x and its own kernel, whose axes are put in the order of `along`."""

    def item(array: Any, index: Sequence[int]) -> Any:
        shape = _shape(array)
        position = [min(at, size - 1) for at, size in zip(index, shape)]
        return _build(
            [shape[axis] for axis in along],
            lambda taps: _at(array, [dict(zip(along, taps)).get(axis, at) for axis, at in enumerate(position)]),
        )

    items = [1 if axis in along else max(sizes) for axis, sizes in enumerate(zip(_shape(x), _shape(kernel)))]
    results = {index: filtering(item(x, index), item(kernel, index)) for index in _indices(items)}
    sides = dict(zip(along, _shape(next(iter(results.values())))))
    return _build(
        [sides.get(axis, size) for axis, size in enumerate(items)],
        lambda index: _at(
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
    x, kernel, along = _nested(x), _nested(kernel), _axes(axes, len(_shape(_nested(x))))
    if len(_shape(kernel)) > len(along):
        options = {"padding": padding, "border": border, "fill": fill, "stride": stride, "dilation": dilation}
        return _by_item(functools.partial(correlate, nan=nan, **options), x, kernel, along)
    weights = {tap: _at(kernel, tap) for tap in _indices(_shape(kernel))}

    def weighted_sum(pairs: list[tuple[Any, Any]]) -> Any:
        if nan != "omit":
            return _sum([weight * value for weight, value in pairs])
        valid = [(weight, value) for weight, value in pairs if value == value]
        divisor = _sum([abs(weight) for weight, _ in valid])
        if not divisor:
            return NAN
        mean = _sum([abs(weight) * value for weight, value in valid]) / divisor
        return _sum([weight * (value if value == value else mean) for weight, value in pairs])

    return _slide(x, weights, _shape(kernel), weighted_sum, padding, border, _fill(fill, nan), stride, dilation, along)


def convolve(x: Any, kernel: Any, **options: Any) -> Any:
    """`correlate` with the kernel reversed on every filtered axis."""
    kernel = _nested(kernel)
    ndim, along = len(_shape(kernel)), _axes(options.get("axes"), len(_shape(_nested(x))))
    return correlate(x, _reversed(kernel, along if ndim > len(along) else range(ndim)), **options)
