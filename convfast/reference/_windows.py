"""Which cells each window holds."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from ._lists import NAN, element, is_list, shape_of, tabulate

FILLED, IGNORED = "filled", "ignored"


def per_axis(value: Any, count: int) -> list[Any]:
    return list(value) if is_list(value) else [value] * count


def axes_of(axes: Any, ndim: int) -> list[int]:
    return list(range(ndim)) if axes is None else [axis % ndim for axis in per_axis(axes, 1)]


def margins(padding: Any, span: int) -> Sequence[int]:
    if isinstance(padding, str):
        return {
            "valid": (0, 0),
            "full": (span - 1, span - 1),
            "same": (span // 2, (span - 1) // 2),
            "same_after": ((span - 1) // 2, span // 2),
            "causal": (span - 1, 0),
        }[padding]
    return per_axis(padding, 2)


def paddings_of(padding: Any, count: int) -> list[Any]:
    return [padding] if count == 1 and is_list(padding) and len(padding) == 2 else per_axis(padding, count)


def _source(position: int, size: int, after: int, border: str) -> int | str:
    """The index that a position along a padded axis reads."""
    if 0 <= position < size:
        return position
    if position >= size + after or border == "ignore":
        return IGNORED
    if border == "constant":
        return FILLED
    if border in ("edge", "nearest") or size == 1:
        return 0 if position < 0 else size - 1
    if border == "wrap":
        return position % size
    if border == "symmetric":
        return min(position % (2 * size), (-1 - position) % (2 * size))
    if border in ("reflect", "mirror"):
        return min(position % (2 * size - 2), -position % (2 * size - 2))
    raise ValueError(f"unknown border {border!r}")


def reads_along(
    size: int, taps: int, padding: Any, border: str, step: int, spacing: int, ceil: bool
) -> list[list[Any]]:
    """For each output and tap along one axis: where it reads."""
    span = (taps - 1) * spacing + 1
    before, after = margins(padding, span)
    starts = list(range(-before, size + after - span + 1, step))
    following = -before + len(starts) * step
    if ceil and following < size and (not starts or starts[-1] + span < size + after):
        starts.append(following)
    return [[_source(start + j * spacing, size, after, border) for j in range(taps)] for start in starts]


def slide(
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
    shape, count = shape_of(x), len(axes)
    reads = []
    for axis, taps, pad, outside, step, spacing in zip(
        axes,
        sides,
        paddings_of(padding, count),
        per_axis(border, count),
        per_axis(stride, count),
        per_axis(dilation, count),
    ):
        reads.append(reads_along(shape[axis], taps, pad, outside, step, spacing, ceil))
        shape[axis] = len(reads[-1])

    def output(index: tuple[int, ...]) -> Any:
        pairs = []
        for tap, weight in weights.items():
            cell: list[Any] = list(index)
            for axis, read, j in zip(axes, reads, tap):
                cell[axis] = read[index[axis]][j]
            if IGNORED not in cell:
                pairs.append((weight, fill if FILLED in cell else element(x, cell)))
        return result(pairs)

    return tabulate(shape, output)


def fill_of(fill: Any, nan: str) -> Any:
    return fill if fill is not None else NAN if nan == "omit" else 0
