"""Convolution layers, plain and transposed, and their gradients."""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from ._layers import Layer, per_layer_axis
from ._lists import as_lists, element, indices_in, shape_of, sum_of, tabulate
from ._windows import per_axis


def _products(
    x: Any, weight: Any, stride: Any, padding: Any, dilation: Any, groups: int, channels_last: bool
) -> tuple[Layer, int, list[tuple[tuple[int, ...], tuple[int, ...], tuple[int, ...] | None]]]:
    """The layer, its output channels, and for each product the indices of its output, weight and cell, if any."""
    shape = shape_of(weight)
    outputs, inputs, sides = (shape[-1], shape[-2], shape[:-2]) if channels_last else (shape[0], shape[1], shape[2:])
    layer, products = Layer(x, sides, stride, padding, dilation, False, channels_last), []
    for sample, output, position in layer.places(outputs):
        first_input = output // (outputs // groups) * inputs
        for (tap, cell), i in itertools.product(layer.window(position).items(), range(inputs)):
            source = None if cell is None else layer.index(sample, first_input + i, cell)
            factor = (*tap, i, output) if channels_last else (output, i, *tap)
            products.append((layer.index(sample, output, position), factor, source))
    return layer, outputs, products


def _activated(layer: Layer, channels: int, sizes: Sequence[int], terms: Any, bias: Any, activation: str | None) -> Any:
    def output(index: tuple[int, ...]) -> Any:
        total = sum_of(
            [*terms[index], 0 if bias is None else bias[index[-1 if layer.channels_last else layer.batched]]]
        )
        return 0 if activation and total < 0 else 6 if activation == "relu6" and total > 6 else total

    return tabulate(layer.index(layer.samples, channels, sizes), output)


def conv(
    x: Any,
    weight: Any,
    bias: Any = None,
    stride: Any = 1,
    padding: Any = 0,
    dilation: Any = 1,
    groups: int = 1,
    *,
    channels_last: bool = False,
    activation: str | None = None,
) -> Any:
    """The layer of `convfast.nn.conv2d`, in as many dimensions as the weights have."""
    weight, bias, terms = as_lists(weight), as_lists(bias), defaultdict(list)
    layer, outputs, products = _products(x, weight, stride, padding, dilation, groups, channels_last)
    for output, factor, cell in products:
        terms[output].append(element(weight, factor) * (0 if cell is None else element(layer.x, cell)))
    return _activated(layer, outputs, layer.outputs, terms, bias, activation)


def conv_backward(
    grad: Any,
    x: Any,
    weight: Any,
    stride: Any = 1,
    padding: Any = 0,
    dilation: Any = 1,
    groups: int = 1,
    *,
    channels_last: bool = False,
) -> tuple[Any, Any, Any]:
    """`(dx, dweight, dbias)`: each product passes its output's gradient to each factor, times the other."""
    weight = as_lists(weight)
    layer, outputs, products = _products(x, weight, stride, padding, dilation, groups, channels_last)
    return _gradients(as_lists(grad), weight, layer, outputs, layer.outputs, products)


def _gradients(
    grad: Any, weight: Any, layer: Layer, outputs: int, sizes: Sequence[int], products: Any
) -> tuple[Any, Any, Any]:
    dx, dweight = defaultdict(list), defaultdict(list)
    for output, factor, cell in products:
        dx[cell].append(element(grad, output) * element(weight, factor))
        dweight[factor].append(element(grad, output) * (0 if cell is None else element(layer.x, cell)))
    dbias: list[list[Any]] = [[] for _ in range(outputs)]
    for place in itertools.product(range(layer.samples), range(outputs), indices_in(sizes)):
        dbias[place[1]].append(element(grad, layer.index(*place)))
    return (
        tabulate(shape_of(layer.x), lambda index: sum_of(dx[index])),
        tabulate(shape_of(weight), lambda index: sum_of(dweight[index])),
        list(map(sum_of, dbias)),
    )


def _transposed_products(
    x: Any,
    weight: Any,
    stride: Any = 1,
    padding: Any = 0,
    output_padding: Any = 0,
    groups: int = 1,
    dilation: Any = 1,
    *,
    channels_last: bool = False,
) -> tuple[Layer, int, list[int], list[Any]]:
    """A layer to index by, the result's channels and sizes, and each product's output, weight and cell."""
    shape = shape_of(weight)
    outputs, sides = (shape[-2], shape[:-2]) if channels_last else (shape[1], shape[2:])
    layer = Layer(x, [1] * len(sides), 1, 0, 1, False, channels_last)
    steps, pads, extras, spacings = (
        per_layer_axis(each, len(sides)) for each in (stride, padding, output_padding, dilation)
    )
    sizes, crops, products = [], [], []
    for size, taps, step, pad, extra, spacing in zip(layer.sizes, sides, steps, pads, extras, spacings):
        span = (taps - 1) * spacing + 1
        if isinstance(pad, str):  # Keras's
            overlap = max(span - step, 0)
            crops.append(overlap // 2 if pad.lower() == "same" else 0)
            sizes.append(size * step + (0 if pad.lower() == "same" else overlap))
        else:
            crops.append(per_axis(pad, 2)[0])
            sizes.append((size - 1) * step + span + extra - sum(per_axis(pad, 2)))
    for (sample, i, cell), tap, o in itertools.product(layer.places(layer.channels), indices_in(sides), range(outputs)):
        position = [c * step + t * gap - crop for c, step, t, gap, crop in zip(cell, steps, tap, spacings, crops)]
        if all(0 <= place < size for place, size in zip(position, sizes)):
            output = layer.index(sample, i // (layer.channels // groups) * outputs + o, position)
            products.append((output, (*tap, o, i) if channels_last else (i, o, *tap), layer.index(sample, i, cell)))
    return layer, outputs * groups, sizes, products


def conv_transpose(
    x: Any, weight: Any, bias: Any = None, *geometry: Any, activation: str | None = None, **options: Any
) -> Any:
    """The layer of `convfast.nn.conv_transpose2d`, in as many dimensions as the weights have."""
    weight, terms = as_lists(weight), defaultdict(list)
    layer, channels, sizes, products = _transposed_products(x, weight, *geometry, **options)
    for output, factor, cell in products:
        terms[output].append(element(weight, factor) * element(layer.x, cell))
    return _activated(layer, channels, sizes, terms, as_lists(bias), activation)


def conv_transpose_backward(grad: Any, x: Any, weight: Any, *geometry: Any, **options: Any) -> tuple[Any, Any, Any]:
    """As `conv_backward`."""
    weight = as_lists(weight)
    return _gradients(as_lists(grad), weight, *_transposed_products(x, weight, *geometry, **options))


# The layers under the names, and with the arguments, of `convfast.nn`.
conv1d = conv2d = conv3d = conv
conv1d_backward = conv2d_backward = conv3d_backward = conv_backward
conv_transpose1d = conv_transpose2d = conv_transpose3d = conv_transpose
conv_transpose1d_backward = conv_transpose2d_backward = conv_transpose3d_backward = conv_transpose_backward
