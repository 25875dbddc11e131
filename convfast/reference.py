"""The definition of every result, as plain Python loops over nested lists.

Slow on purpose, and independent of the rest of the package. Arrays may be nested lists, or anything with a
`tolist` method; results are nested lists. Arguments are taken to be valid.
"""

from __future__ import annotations

import functools
import itertools
import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from fractions import Fraction
from typing import Any

NAN = float("nan")
_FILLED, _IGNORED = "filled", "ignored"


def _nested(array: Any) -> Any:
    if hasattr(array, "__array__") and not hasattr(array, "tolist"):
        array = array.__array__()
    return array.tolist() if hasattr(array, "tolist") else array


def _is_list(value: Any) -> bool:
    return isinstance(value, (list, tuple))


def _shape(nested: Any) -> list[int]:
    return [len(nested), *(_shape(nested[0]) if nested else [])] if _is_list(nested) else []


def _at(nested: Any, index: Sequence[int]) -> Any:
    for position in index:
        nested = nested[position]
    return NAN if nested is None else nested  # `tolist` gives None for a masked element


def _indices(shape: Sequence[int]) -> list[tuple[int, ...]]:
    return list(itertools.product(*map(range, shape)))


def _build(shape: Sequence[int], value: Callable[[tuple[int, ...]], Any], index: tuple[int, ...] = ()) -> Any:
    if len(index) == len(shape):
        return value(index)
    return [_build(shape, value, (*index, position)) for position in range(shape[len(index)])]


def _each(value: Any, count: int) -> list[Any]:
    return list(value) if _is_list(value) else [value] * count


def _axes(axes: Any, ndim: int) -> list[int]:
    return list(range(ndim)) if axes is None else [axis % ndim for axis in _each(axes, 1)]


def _sum(values: Sequence[Any]) -> Any:
    """Without round-off, where the values allow."""
    if any(isinstance(value, complex) for value in values):
        return complex(_sum([value.real for value in values]), _sum([value.imag for value in values]))
    if all(isinstance(value, int) for value in values) or not math.isfinite(sum(values)):
        return sum(values)
    return math.fsum(values)


def _pad(padding: Any, span: int) -> Sequence[int]:
    if isinstance(padding, str):
        return {
            "valid": (0, 0),
            "full": (span - 1, span - 1),
            "same": (span // 2, (span - 1) // 2),
            "same_after": ((span - 1) // 2, span // 2),
            "causal": (span - 1, 0),
        }[padding]
    return _each(padding, 2)


def _paddings(padding: Any, count: int) -> list[Any]:
    return [padding] if count == 1 and _is_list(padding) and len(padding) == 2 else _each(padding, count)


def _source(position: int, size: int, after: int, border: str) -> int | str:
    """The index that a position along a padded axis reads."""
    if 0 <= position < size:
        return position
    if position >= size + after or border == "ignore":
        return _IGNORED
    if border == "constant":
        return _FILLED
    if border in ("edge", "nearest") or size == 1:
        return 0 if position < 0 else size - 1
    if border == "wrap":
        return position % size
    if border == "symmetric":
        return min(position % (2 * size), (-1 - position) % (2 * size))
    if border in ("reflect", "mirror"):
        return min(position % (2 * size - 2), -position % (2 * size - 2))
    raise ValueError(f"unknown border {border!r}")


def _reads(size: int, taps: int, padding: Any, border: str, step: int, spacing: int, ceil: bool) -> list[list[Any]]:
    """For each output and tap along one axis: where it reads."""
    span = (taps - 1) * spacing + 1
    before, after = _pad(padding, span)
    starts = list(range(-before, size + after - span + 1, step))
    following = -before + len(starts) * step
    if ceil and following < size and (not starts or starts[-1] + span < size + after):
        starts.append(following)
    return [[_source(start + j * spacing, size, after, border) for j in range(taps)] for start in starts]


def _slide(
    x: Any,
    weights: dict[tuple[int, ...], Any],
    sides: Sequence[int],
    result: Callable[[list[tuple[Any, Any]]], Any],
    padding: Any,
    border: Any,
    fill: Any,
    stride: Any,
    dilation: Any,
    axes: Sequence[int],
    ceil: bool = False,
) -> Any:
    """`result` of each window's (weight, value) pairs, for the cells that count."""
    shape, count = _shape(x), len(axes)
    reads = []
    for axis, taps, pad, outside, step, spacing in zip(
        axes, sides, _paddings(padding, count), _each(border, count), _each(stride, count), _each(dilation, count)
    ):
        reads.append(_reads(shape[axis], taps, pad, outside, step, spacing, ceil))
        shape[axis] = len(reads[-1])

    def output(index: tuple[int, ...]) -> Any:
        pairs = []
        for tap, weight in weights.items():
            cell: list[Any] = list(index)
            for axis, read, j in zip(axes, reads, tap):
                cell[axis] = read[index[axis]][j]
            if _IGNORED not in cell:
                pairs.append((weight, fill if _FILLED in cell else _at(x, cell)))
        return result(pairs)

    return _build(shape, output)


def _fill(fill: Any, nan: str) -> Any:
    return fill if fill is not None else NAN if nan == "omit" else 0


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


def _reversed(nested: Any, axes: Sequence[int] = range(64), axis: int = 0) -> Any:
    if not _is_list(nested):
        return nested
    return [_reversed(item, axes, axis + 1) for item in (reversed(nested) if axis in axes else nested)]


def convolve(x: Any, kernel: Any, **options: Any) -> Any:
    """`correlate` with the kernel reversed on every filtered axis."""
    kernel = _nested(kernel)
    ndim, along = len(_shape(kernel)), _axes(options.get("axes"), len(_shape(_nested(x))))
    return correlate(x, _reversed(kernel, along if ndim > len(along) else range(ndim)), **options)


def _is_footprint(window: Any) -> bool:
    return _is_list(window) and (_is_list(window[0]) or isinstance(window[0], bool))


def _sides(window: Any, count: int) -> list[int]:
    return _shape(window) if _is_footprint(window) else _each(window, count)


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
    x, window = _nested(x), _nested(window)
    along = _axes(axes, len(_shape(x)))
    sides = _sides(window, len(along))
    cells = {tap: 1 for tap in _indices(sides) if not _is_footprint(window) or _at(window, tap)}

    def reduced(pairs: list[tuple[Any, Any]]) -> Any:
        if not pairs:
            raise ValueError("a window holds no cell")
        valid = [value for _, value in pairs if value == value]
        return reduce(valid) if len(valid) >= min_count and (nan == "omit" or len(valid) == len(pairs)) else NAN

    steps = sides if stride is None else stride
    return _slide(x, cells, sides, reduced, padding, border, _fill(fill, nan), steps, dilation, along, ceil)


def _mean(values: list[Any]) -> Any:
    scale = 2 ** len(values).bit_length()  # exact, and keeps the sum of the largest floats finite
    return _sum([value / scale for value in values]) / len(values) * scale


def max_pool(x: Any, window: Any, **options: Any) -> Any:
    """The largest of each window's cells. The options are those of `convfast.max_pool`."""
    return _pool(max, x, window, **options)


def min_pool(x: Any, window: Any, **options: Any) -> Any:
    """The smallest of each window's cells."""
    return _pool(min, x, window, **options)


def avg_pool(x: Any, window: Any, **options: Any) -> Any:
    """The mean of each window's cells."""
    return _pool(_mean, x, window, **options)


def sum_pool(x: Any, window: Any, **options: Any) -> Any:
    """The sum of each window's cells."""
    return _pool(_sum, x, window, **options)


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


def _opened(
    closes: bool,
    subtracts: bool,
    x: Any,
    window: Any,
    *,
    stride: Any = 1,
    padding: Any = "same",
    dilation: Any = 1,
    ceil: bool = False,
    axes: Any = None,
    **options: Any,
) -> Any:
    """An opening or closing, or its difference from x. The second pass's padding restores the shape of x."""
    x, window = _nested(x), _nested(window)
    shape, along = _shape(x), _axes(axes, len(_shape(x)))
    sides = _sides(window, len(along))
    reaches = [(side - 1) * spacing for side, spacing in zip(sides, _each(dilation, len(along)))]
    pads = [_pad(pad, reach + 1) for pad, reach in zip(_paddings(padding, len(along)), reaches)]
    passes = [(min_pool, window), (max_pool, _reversed(window) if _is_footprint(window) else window)]
    if closes:
        passes, pads = passes[::-1], [pad[::-1] for pad in pads]
    result = x
    for pool, cells in passes:
        result = pool(result, cells, stride=1, padding=pads, dilation=dilation, axes=along, **options)
        pads = [(reach - before, reach - after) for (before, after), reach in zip(pads, reaches)]
    steps = [1] * len(shape)
    for axis, step in zip(along, sides if stride is None else _each(stride, len(along))):
        steps[axis] = step

    def output(index: tuple[int, ...]) -> Any:
        cell = [position * step for position, step in zip(index, steps)]
        value, own = _at(result, cell), _at(x, cell)
        return value if not subtracts else value - own if closes else own - value

    return _build([math.ceil(size / step) for size, step in zip(shape, steps)], output)


opening, top_hat, closing, black_hat = (
    functools.partial(_opened, closes, subtracts) for closes in (False, True) for subtracts in (False, True)
)


def _every(value: Any, count: int) -> list[Any]:
    """In a layer, a sequence of one value stands for every axis."""
    values = _each(value, count)
    return values * count if len(values) == 1 else values


class _Layer:
    """A layer's windows on x. Cells and outputs are named by `(sample, channel, position)`, whatever the layout."""

    def __init__(
        self, x: Any, sides: Sequence[int], stride: Any, padding: Any, dilation: Any, ceil: bool, channels_last: bool
    ) -> None:
        count, self.x, self.channels_last = len(sides), _nested(x), channels_last
        shape = _shape(self.x)
        self.batched = len(shape) == count + 2
        self.samples, *rest = shape if self.batched else [1, *shape]
        self.channels, self.sizes = (rest[-1], rest[:-1]) if channels_last else (rest[0], rest[1:])
        self.sides, self.reads = sides, []
        for size, taps, step, pad, spacing in zip(
            self.sizes, sides, _every(stride, count), _every(padding, count), _every(dilation, count)
        ):
            pad = pad.lower() if isinstance(pad, str) else pad
            if pad == "same":  # TensorFlow's: just enough for ceil(size / step) outputs, with the odd one after
                total = max((math.ceil(size / step) - 1) * step + (taps - 1) * spacing + 1 - size, 0)
                pad = total // 2, total - total // 2
            self.reads.append(_reads(size, taps, pad, "constant", step, spacing, ceil))
        self.outputs = [len(read) for read in self.reads]

    def window(self, output: Sequence[int]) -> dict[tuple[int, ...], Any]:
        """Each tap's position, or None for padding. What overhangs the padding is left out."""
        cells = {}
        for tap in _indices(self.sides):
            position = tuple(read[i][j] for read, i, j in zip(self.reads, output, tap))
            if _IGNORED not in position:
                cells[tap] = None if _FILLED in position else position
        return cells

    def places(self, channels: int) -> list[tuple[int, int, tuple[int, ...]]]:
        return list(itertools.product(range(self.samples), range(channels), _indices(self.outputs)))

    def index(self, sample: int, channel: int, position: Sequence[int]) -> tuple[int, ...]:
        inner = (*position, channel) if self.channels_last else (channel, *position)
        return (sample, *inner) if self.batched else inner


def _products(
    x: Any, weight: Any, stride: Any, padding: Any, dilation: Any, groups: int, channels_last: bool
) -> tuple[_Layer, int, list[tuple[tuple[int, ...], tuple[int, ...], tuple[int, ...] | None]]]:
    """The layer, its output channels, and for each product the indices of its output, weight and cell, if any."""
    shape = _shape(weight)
    outputs, inputs, sides = (shape[-1], shape[-2], shape[:-2]) if channels_last else (shape[0], shape[1], shape[2:])
    layer, products = _Layer(x, sides, stride, padding, dilation, False, channels_last), []
    for sample, output, position in layer.places(outputs):
        first_input = output // (outputs // groups) * inputs
        for (tap, cell), i in itertools.product(layer.window(position).items(), range(inputs)):
            source = None if cell is None else layer.index(sample, first_input + i, cell)
            factor = (*tap, i, output) if channels_last else (output, i, *tap)
            products.append((layer.index(sample, output, position), factor, source))
    return layer, outputs, products


def _activated(
    layer: _Layer, channels: int, sizes: Sequence[int], terms: Any, bias: Any, activation: str | None
) -> Any:
    def output(index: tuple[int, ...]) -> Any:
        total = _sum([*terms[index], 0 if bias is None else bias[index[-1 if layer.channels_last else layer.batched]]])
        return 0 if activation and total < 0 else 6 if activation == "relu6" and total > 6 else total

    return _build(layer.index(layer.samples, channels, sizes), output)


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
    weight, bias, terms = _nested(weight), _nested(bias), defaultdict(list)
    layer, outputs, products = _products(x, weight, stride, padding, dilation, groups, channels_last)
    for output, factor, cell in products:
        terms[output].append(_at(weight, factor) * (0 if cell is None else _at(layer.x, cell)))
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
    weight = _nested(weight)
    layer, outputs, products = _products(x, weight, stride, padding, dilation, groups, channels_last)
    return _gradients(_nested(grad), weight, layer, outputs, layer.outputs, products)


def _gradients(
    grad: Any, weight: Any, layer: _Layer, outputs: int, sizes: Sequence[int], products: Any
) -> tuple[Any, Any, Any]:
    dx, dweight = defaultdict(list), defaultdict(list)
    for output, factor, cell in products:
        dx[cell].append(_at(grad, output) * _at(weight, factor))
        dweight[factor].append(_at(grad, output) * (0 if cell is None else _at(layer.x, cell)))
    dbias: list[list[Any]] = [[] for _ in range(outputs)]
    for place in itertools.product(range(layer.samples), range(outputs), _indices(sizes)):
        dbias[place[1]].append(_at(grad, layer.index(*place)))
    return (
        _build(_shape(layer.x), lambda index: _sum(dx[index])),
        _build(_shape(weight), lambda index: _sum(dweight[index])),
        list(map(_sum, dbias)),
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
) -> tuple[_Layer, int, list[int], list[Any]]:
    """A layer to index by, the result's channels and sizes, and each product's output, weight and cell."""
    shape = _shape(weight)
    outputs, sides = (shape[-2], shape[:-2]) if channels_last else (shape[1], shape[2:])
    layer = _Layer(x, [1] * len(sides), 1, 0, 1, False, channels_last)
    steps, pads, extras, spacings = (_every(each, len(sides)) for each in (stride, padding, output_padding, dilation))
    sizes, crops, products = [], [], []
    for size, taps, step, pad, extra, spacing in zip(layer.sizes, sides, steps, pads, extras, spacings):
        span = (taps - 1) * spacing + 1
        if isinstance(pad, str):  # Keras's
            overlap = max(span - step, 0)
            crops.append(overlap // 2 if pad.lower() == "same" else 0)
            sizes.append(size * step + (0 if pad.lower() == "same" else overlap))
        else:
            crops.append(_each(pad, 2)[0])
            sizes.append((size - 1) * step + span + extra - sum(_each(pad, 2)))
    for (sample, i, cell), tap, o in itertools.product(layer.places(layer.channels), _indices(sides), range(outputs)):
        position = [c * step + t * gap - crop for c, step, t, gap, crop in zip(cell, steps, tap, spacings, crops)]
        if all(0 <= place < size for place, size in zip(position, sizes)):
            output = layer.index(sample, i // (layer.channels // groups) * outputs + o, position)
            products.append((output, (*tap, o, i) if channels_last else (i, o, *tap), layer.index(sample, i, cell)))
    return layer, outputs * groups, sizes, products


def conv_transpose(
    x: Any, weight: Any, bias: Any = None, *geometry: Any, activation: str | None = None, **options: Any
) -> Any:
    """The layer of `convfast.nn.conv_transpose2d`, in as many dimensions as the weights have."""
    weight, terms = _nested(weight), defaultdict(list)
    layer, channels, sizes, products = _transposed_products(x, weight, *geometry, **options)
    for output, factor, cell in products:
        terms[output].append(_at(weight, factor) * _at(layer.x, cell))
    return _activated(layer, channels, sizes, terms, _nested(bias), activation)


def conv_transpose_backward(grad: Any, x: Any, weight: Any, *geometry: Any, **options: Any) -> tuple[Any, Any, Any]:
    """As `conv_backward`."""
    weight = _nested(weight)
    return _gradients(_nested(grad), weight, *_transposed_products(x, weight, *geometry, **options))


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
) -> tuple[_Layer, dict[tuple[int, ...], list[Any]]]:
    """The layer, and for each output the cells that it is the mean of, with None for padding. A maximum has one."""
    sides = _every(kernel_size, dimensions)
    layer = _Layer(x, sides, sides if stride is None else stride, padding, dilation, ceil_mode, channels_last)
    sources = {}
    for sample, channel, position in layer.places(layer.channels):
        window = layer.window(position).values()
        cells: list[Any] = [layer.index(sample, channel, cell) for cell in window if cell is not None]
        if largest:
            nans = [cell for cell in cells if _at(layer.x, cell) != _at(layer.x, cell)]
            cells = nans[-1:] or [max(cells, key=functools.partial(_at, layer.x))]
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
        values = [0 if cell is None else _at(layer.x, cell) for cell in sources[index]]
        return values[0] if largest else _sum(values) / divisor_override if divisor_override else _mean(values)

    def place_in_plane(index: tuple[int, ...]) -> int:
        position = sources[index][0][layer.batched + (not layer.channels_last) :][:dimensions]
        return sum(place * math.prod(layer.sizes[axis + 1 :]) for axis, place in enumerate(position))

    return (_build(shape, output), _build(shape, place_in_plane)) if return_indices else _build(shape, output)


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
    grad, dx = _nested(grad), defaultdict(list)
    for output, cells in sources.items():
        for cell in cells:
            dx[cell].append(_at(grad, output) / (divisor_override or len(cells)))
    return _build(_shape(layer.x), lambda index: _sum(dx[index]))


def _in_each_dimension(function: Callable[..., Any], largest: bool) -> list[Callable[..., Any]]:
    return [functools.partial(function, largest, dimensions) for dimensions in (1, 2, 3)]


# The layers under the names, and with the arguments, of `convfast.nn`.
conv1d = conv2d = conv3d = conv
conv1d_backward = conv2d_backward = conv3d_backward = conv_backward
conv_transpose1d = conv_transpose2d = conv_transpose3d = conv_transpose
conv_transpose1d_backward = conv_transpose2d_backward = conv_transpose3d_backward = conv_transpose_backward
max_pool1d, max_pool2d, max_pool3d = _in_each_dimension(_pool_layer, True)
avg_pool1d, avg_pool2d, avg_pool3d = _in_each_dimension(_pool_layer, False)
max_pool1d_backward, max_pool2d_backward, max_pool3d_backward = _in_each_dimension(_pool_layer_backward, True)
avg_pool1d_backward, avg_pool2d_backward, avg_pool3d_backward = _in_each_dimension(_pool_layer_backward, False)
