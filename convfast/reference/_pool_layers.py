"""Pooling layers and their gradients."""

from __future__ import annotations

import functools
import math
from collections import defaultdict
from collections.abc import Callable
from typing import Any

from ._layers import Layer, per_layer_axis
from ._lists import as_lists, element, mean_of, shape_of, sum_of, tabulate


def _pooled(
    largest: bool,
    dimensions: int,
    x: Any,
    kernel_size: Any,
    stride: Any = None,
    padding: Any = 0,
    *,
    dilation: Any = 1,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    channels_last: bool = False,
) -> tuple[Layer, dict[tuple[int, ...], list[Any]]]:
    """The layer, and for each output the cells that it is the mean of, with None for padding. A maximum has one."""
    sides = per_layer_axis(kernel_size, dimensions)
    layer = Layer(x, sides, sides if stride is None else stride, padding, dilation, ceil_mode, channels_last)
    sources = {}
    for sample, channel, position in layer.places(layer.channels):
        window = layer.window(position).values()
        cells: list[Any] = [layer.index(sample, channel, cell) for cell in window if cell is not None]
        if largest:
            nans = [cell for cell in cells if element(layer.x, cell) != element(layer.x, cell)]
            cells = nans[-1:] or [max(cells, key=functools.partial(element, layer.x))]
        elif count_include_pad:
            cells += [None] * (len(window) - len(cells))
        sources[layer.index(sample, channel, position)] = cells
    return layer, sources


def _pool_layer(
    largest: bool,
    dimensions: int,
    x: Any,
    *geometry: Any,
    return_indices: bool = False,
    divisor_override: int | None = None,
    **options: Any,
) -> Any:
    layer, sources = _pooled(largest, dimensions, x, *geometry, **options)
    shape = layer.index(layer.samples, layer.channels, layer.outputs)

    def output(index: tuple[int, ...]) -> Any:
        values = [0 if cell is None else element(layer.x, cell) for cell in sources[index]]
        return values[0] if largest else sum_of(values) / divisor_override if divisor_override else mean_of(values)

    def place_in_plane(index: tuple[int, ...]) -> int:
        position = sources[index][0][layer.batched + (not layer.channels_last) :][:dimensions]
        return sum(place * math.prod(layer.sizes[axis + 1 :]) for axis, place in enumerate(position))

    return (tabulate(shape, output), tabulate(shape, place_in_plane)) if return_indices else tabulate(shape, output)


def _pool_layer_backward(
    largest: bool,
    dimensions: int,
    grad: Any,
    x: Any,
    *geometry: Any,
    divisor_override: int | None = None,
    **options: Any,
) -> Any:
    layer, sources = _pooled(largest, dimensions, x, *geometry, **options)
    grad, dx = as_lists(grad), defaultdict(list)
    for output, cells in sources.items():
        for cell in cells:
            dx[cell].append(element(grad, output) / (divisor_override or len(cells)))
    return tabulate(shape_of(layer.x), lambda index: sum_of(dx[index]))


def _in_each_dimension(function: Callable[..., Any], largest: bool) -> list[Callable[..., Any]]:
    return [functools.partial(function, largest, dimensions) for dimensions in (1, 2, 3)]


max_pool1d, max_pool2d, max_pool3d = _in_each_dimension(_pool_layer, True)
avg_pool1d, avg_pool2d, avg_pool3d = _in_each_dimension(_pool_layer, False)
max_pool1d_backward, max_pool2d_backward, max_pool3d_backward = _in_each_dimension(_pool_layer_backward, True)
avg_pool1d_backward, avg_pool2d_backward, avg_pool3d_backward = _in_each_dimension(_pool_layer_backward, False)
