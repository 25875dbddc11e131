"""Nested lists as arrays, and sums of their numbers."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

NAN = float("nan")


def as_lists(array: Any) -> Any:
    if hasattr(array, "__array__") and not hasattr(array, "tolist"):
        array = array.__array__()
    return array.tolist() if hasattr(array, "tolist") else array


def is_list(value: Any) -> bool:
    return isinstance(value, (list, tuple))


def shape_of(nested: Any) -> list[int]:
    return [len(nested), *(shape_of(nested[0]) if nested else [])] if is_list(nested) else []


def element(nested: Any, index: Sequence[int]) -> Any:
    for position in index:
        nested = nested[position]
    return NAN if nested is None else nested  # `tolist` gives None for a masked element


def indices_in(shape: Sequence[int]) -> list[tuple[int, ...]]:
    return list(itertools.product(*map(range, shape)))


def tabulate(shape: Sequence[int], value: Callable[[tuple[int, ...]], Any], index: tuple[int, ...] = ()) -> Any:
    if len(index) == len(shape):
        return value(index)
    return [tabulate(shape, value, (*index, position)) for position in range(shape[len(index)])]


def flipped(nested: Any, axes: Sequence[int] = range(64), axis: int = 0) -> Any:
    if not is_list(nested):
        return nested
    return [flipped(item, axes, axis + 1) for item in (reversed(nested) if axis in axes else nested)]


def sum_of(values: Sequence[Any]) -> Any:
    """Without round-off, where the values allow."""
    if any(isinstance(value, complex) for value in values):
        return complex(sum_of([value.real for value in values]), sum_of([value.imag for value in values]))
    if all(isinstance(value, int) for value in values) or not math.isfinite(sum(values)):
        return sum(values)
    return math.fsum(values)


def mean_of(values: list[Any]) -> Any:
    scale = 2 ** len(values).bit_length()  # exact, and keeps the sum of the largest floats finite
    return sum_of([value / scale for value in values]) / len(values) * scale
