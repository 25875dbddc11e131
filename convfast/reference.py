"""The definition of every result, as plain Python loops over nested lists.

Slow on purpose, and independent of the rest of the package. Arrays may be nested lists, or anything with a
`tolist` method; results are nested lists. Arguments are taken to be valid.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Sequence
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
    paddings = [padding] if count == 1 and _is_list(padding) and len(padding) == 2 else _each(padding, count)
    reads = []  # for each filtered axis, output and tap: where it reads
    for axis, taps, pad, outside, step, spacing in zip(
        axes, sides, paddings, _each(border, count), _each(stride, count), _each(dilation, count)
    ):
        size, span = shape[axis], (taps - 1) * spacing + 1
        before, after = _pad(pad, span)
        starts = list(range(-before, size + after - span + 1, step))
        following = -before + len(starts) * step
        if ceil and following < size and (not starts or starts[-1] + span < size + after):
            starts.append(following)
        reads.append([[_source(start + j * spacing, size, after, outside) for j in range(taps)] for start in starts])
        shape[axis] = len(starts)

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
    """`y[i] = sum(kernel[j] * x[i*stride + j*dilation - before] for j)` along each filtered axis."""
    x, kernel = _nested(x), _nested(kernel)
    weights = {tap: _at(kernel, tap) for tap in _indices(_shape(kernel))}
    gain = _sum(list(weights.values()))

    def weighted_sum(pairs: list[tuple[Any, Any]]) -> Any:
        if nan != "omit":
            return _sum([weight * value for weight, value in pairs])
        valid = [(weight, value) for weight, value in pairs if value == value]
        divisor = _sum([weight for weight, _ in valid])
        return _sum([weight * value for weight, value in valid]) / divisor * gain if divisor else NAN

    along = _axes(axes, len(_shape(x)))
    return _slide(x, weights, _shape(kernel), weighted_sum, padding, border, _fill(fill, nan), stride, dilation, along)


def _reversed(nested: Any) -> Any:
    return [_reversed(item) for item in reversed(nested)] if _is_list(nested) else nested


def convolve(x: Any, kernel: Any, **options: Any) -> Any:
    """`correlate` with the kernel reversed on every axis."""
    return correlate(x, _reversed(_nested(kernel)), **options)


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
) -> Any:
    x, window = _nested(x), _nested(window)
    along = _axes(axes, len(_shape(x)))
    is_footprint = _is_list(window) and (_is_list(window[0]) or isinstance(window[0], bool))
    sides = _shape(window) if is_footprint else _each(window, len(along))
    cells = {tap: 1 for tap in _indices(sides) if not is_footprint or _at(window, tap)}

    def reduced(pairs: list[tuple[Any, Any]]) -> Any:
        if not pairs:
            raise ValueError("a window holds no cell")
        valid = [value for _, value in pairs if value == value]
        return reduce(valid) if len(valid) == len(pairs) or (valid and nan == "omit") else NAN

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
