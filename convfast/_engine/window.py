"""Geometry: where each output's window lies, as one frozen value, checked once."""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

PerAxis: TypeAlias = int | Sequence[int]
Padding: TypeAlias = str | int | Sequence[str | int | Sequence[int]]
Border: TypeAlias = str | Sequence[str]

BORDERS = {
    "constant": "constant",
    "edge": "edge",
    "nearest": "edge",
    "symmetric": "symmetric",
    "reflect": "reflect",
    "mirror": "reflect",
    "wrap": "wrap",
}
POOL_BORDERS = {"ignore": "ignore", **BORDERS}
MAX_EXTENT = 2**46  # of a padded axis; far beyond any memory, and far from overflowing an offset


class Axis(NamedTuple):
    """Output `i` reads positions `i * stride + j * dilation - before`, for each tap `j`.

    Positions from `size + after` on are a partial window's overhang, and never count.
    """

    size: int
    taps: int = 1
    stride: int = 1
    dilation: int = 1
    before: int = 0
    after: int = 0
    border: str = "constant"
    outputs: int = 0

    @classmethod
    def batch(cls, size: int) -> Axis:
        return cls(size, outputs=size)

    @property
    def span(self) -> int:
        return (self.taps - 1) * self.dilation + 1

    @property
    def is_batch(self) -> bool:
        return self.taps == self.stride == 1 and self.before == 0 and self.outputs == self.size

    @property
    def overrun(self) -> int:
        """How far the last window reaches past the data."""
        return max((self.outputs - 1) * self.stride + self.span - self.before - self.size, 0)

    @property
    def drops_cells(self) -> bool:
        """Whether some window has cells that do not count."""
        return self.overrun > self.after or (self.border == "ignore" and bool(self.before or self.overrun))

    @property
    def padded_taps(self) -> int:
        """How many taps fit in the padded axis."""
        return (self.before + self.size + self.after - 1) // self.dilation + 1

    @property
    def period(self) -> int:
        """After how many elements the border repeats the data, or 0 if it does not."""
        return {"wrap": self.size, "symmetric": 2 * self.size, "reflect": max(2 * self.size - 2, 1)}.get(self.border, 0)

    def distinct_taps(self) -> tuple[int, Axis]:
        """A first tap and a shorter axis from there, such that every other tap reads what one of those does.

        It is this axis itself unless the window is well longer than the data.
        """
        size, dilation, before = self.size, self.dilation, self.before
        if self.span <= size or self.overrun > self.after:
            return 0, self
        if self.period:
            first, taps = 0, min(self.period // math.gcd(self.period, dilation), self.taps)
            before %= self.period
        else:
            first = min(max((before - 1 - (self.outputs - 1) * self.stride) // dilation, 0), self.taps - 1)
            taps = min(max(-(-(size + before) // dilation), first), self.taps - 1) - first + 1
            before -= first * dilation
        if 4 * taps > 3 * self.taps:
            return 0, self
        shorter = self._replace(taps=taps, before=before, dilation=dilation if taps > 1 else 1)
        return first, shorter._replace(after=shorter.overrun)


Window: TypeAlias = tuple[Axis, ...]  # one for each axis of the array


def result_shape(window: Window) -> tuple[int, ...]:
    return tuple(axis.outputs for axis in window)


def is_sequence(value: Any) -> bool:
    return isinstance(value, (tuple, list, range)) or (isinstance(value, np.ndarray) and value.ndim > 0)


def choice(name: str, value: Any, accepted: Any) -> str:
    if not isinstance(value, str) or value not in accepted:
        error = ValueError if isinstance(value, str) else TypeError
        raise error(f"{name}={value!r} is not one of {', '.join(map(repr, accepted))}")
    return value


def integer(name: str, value: Any, minimum: int) -> int:
    if isinstance(value, (bool, np.bool_)) or not hasattr(value, "__index__") or is_sequence(value):
        raise TypeError(f"{name} must be an integer, not {value!r}")
    if value < minimum:
        raise ValueError(f"{name} must be at least {minimum}, not {value}")
    return operator.index(value)


def per_axis(name: str, value: Any, count: int) -> list[Any]:
    """One value for each of `count` filtered axes, from one for all or a sequence."""
    if not is_sequence(value):
        return [value] * count
    if len(value) != count:
        raise ValueError(f"{name}={value!r} has {len(value)} values; give one, or one per filtered axis ({count})")
    return list(value)


def filtered_axes(shape: Sequence[int], axes: Any, count: int | None, name: str) -> tuple[int, ...]:
    """The axes of the array that `name` runs along. `count` is how many it has, or None for a scalar."""
    ndim = len(shape)
    if ndim == 0:
        raise ValueError("x is a scalar; it needs at least one dimension")
    if axes is None:
        if count == ndim or (count is None and ndim <= 2):
            return tuple(range(ndim))
        if count is not None and count > ndim:
            raise ValueError(f"{name} has {count} dimensions, but x of shape {tuple(shape)} has only {ndim}")
        hint = "axes=(0, 1) for an H×W×C image, or axes=(1, 2) for a stack of images (N×H×W)"
        if count == 1:
            hint = f"axes=0 or axes=-1 for one axis; a 2-D {name} takes {hint}"
        elif count is None:
            hint += f", or axes={tuple(range(ndim))} for every axis"
        has = "is a scalar" if count is None else f"has {count} dimension{'s' * (count != 1)}"
        raise ValueError(f"{name} {has} and x has shape {tuple(shape)}, so say which axes to filter: {hint}")
    given = [integer("axes", axis, -(2**63)) for axis in (axes if is_sequence(axes) else [axes])]
    if not all(-ndim <= axis < ndim for axis in given):
        raise np.exceptions.AxisError(f"axes={axes!r} is out of range for x of shape {tuple(shape)}")
    chosen = tuple(axis % ndim for axis in given)
    if not chosen or len(set(chosen)) < len(chosen):
        raise ValueError(f"axes={axes!r} must name at least one axis, and each only once")
    if count is not None and len(chosen) != count:
        raise ValueError(f"axes={axes!r} names {len(chosen)} axes, but {name} has {count} dimensions")
    return chosen


def _pad_pair(padding: Any, span: int) -> tuple[int, int]:
    if is_sequence(padding):
        if len(padding) != 2:
            raise ValueError(f"padding for one axis must be an integer or a (before, after) pair, not {padding!r}")
        return integer("padding", padding[0], 0), integer("padding", padding[1], 0)
    if not isinstance(padding, str):
        return (integer("padding", padding, 0),) * 2
    named = {
        "valid": (0, 0),
        "full": (span - 1, span - 1),
        "same": (span // 2, (span - 1) // 2),
        "same_after": ((span - 1) // 2, span // 2),
        "causal": (span - 1, 0),
    }
    return named[choice("padding", padding, named)]


def make_window(
    shape: Sequence[int],
    axes: tuple[int, ...],
    taps: Sequence[int],
    padding: Padding,
    border: Border,
    stride: PerAxis,
    dilation: PerAxis,
    ceil: bool = False,
    borders: dict[str, str] = BORDERS,
    name: str = "kernel",
) -> Window:
    count = len(axes)
    bare_pair = count == 1 and is_sequence(padding) and len(padding) == 2  # type: ignore[arg-type]
    window = [Axis.batch(size) for size in shape]
    for index, length, pad, outside, step, spacing in zip(
        axes,
        taps,
        [padding] if bare_pair else per_axis("padding", padding, count),
        per_axis("border", border, count),
        per_axis("stride", stride, count),
        per_axis("dilation", dilation, count),
    ):
        size, step, spacing = shape[index], integer("stride", step, 1), integer("dilation", spacing, 1)
        outside = borders[choice("border", outside, borders)]
        if size == 0:
            raise ValueError(f"axis {index} of x, of shape {tuple(shape)}, is empty and cannot be filtered")
        span = (length - 1) * spacing + 1
        before, after = _pad_pair(pad, span)
        if max(before + size + after, span) > MAX_EXTENT:
            raise ValueError(
                f"{name} of {length} with padding={pad!r} and dilation={spacing} reaches over more than "
                f"{MAX_EXTENT} elements of axis {index}"
            )
        room = before + size + after - span
        outputs = max(room // step + 1, 0)
        if ceil and (room < 0 or room % step) and outputs * step - before < size:
            outputs += 1
        if outputs == 0:
            raise ValueError(
                f"{name} spans {span} elements, but axis {index} of x has {size} with padding={pad!r}, "
                f"which leaves no output; use a smaller {name} or more padding"
            )
        # A stride or dilation that is never applied is dropped, however large.
        step, spacing = (step if outputs > 1 else 1), (spacing if length > 1 else 1)
        window[index] = Axis(size, length, step, spacing, before, after, outside, outputs)
    return tuple(window)
