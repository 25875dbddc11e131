"""Checks a layer's arguments, and finds the axes and strides of its arrays."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from convfast._engine.core import contract
from convfast._engine.core.geometry import LEAST_PADDING, Geometry
from convfast._engine.core.outline import Axis, Window
from convfast._engine.core.validate import Padding, PerAxis, check_numeric, choice, integer, is_sequence, per_axis

# Larger arrays are fetched ahead. Weights are read in short runs, which the CPU's own prefetching follows less well.
_NEAR_BYTES, _NEAR_WEIGHT_BYTES = 6 << 20, 1 << 20


class Array(NamedTuple):
    """The layout of an array, without its data."""

    shape: tuple[int, ...]
    strides: tuple[int, ...]
    dtype: np.dtype

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize

    @classmethod
    def of(cls, array: np.ndarray) -> Array:
        return cls(array.shape, array.strides, array.dtype)

    @classmethod
    def contiguous(cls, shape: Sequence[int], dtype: np.dtype) -> Array:
        if math.prod(shape) * dtype.itemsize > contract.MAX_RESULT_BYTES:
            raise ValueError(f"the result would have shape {tuple(shape)}, which is too large; check the padding")
        strides = [dtype.itemsize * math.prod(max(size, 1) for size in shape[axis + 1 :]) for axis in range(len(shape))]
        return cls(tuple(shape), tuple(strides), dtype)


class Cells(NamedTuple):
    """The strides of x, y or their gradients."""

    dtype: np.dtype
    cells: list[int]  # batch, depth, height and width
    channel: int
    far: bool = False


class Kernels(NamedTuple):
    """The strides of the weights or their gradient."""

    dtype: np.dtype
    taps: list[int]  # depth, height and width
    group: int
    output: int
    input: int
    offset: int = 0
    far: bool = False

    def transposed(self) -> Kernels:
        return self._replace(output=self.input, input=self.output)


def check_real(dtype: np.dtype, name: str) -> None:
    check_numeric(dtype, name)
    if dtype.kind == "c":
        raise TypeError(f"{name} is {dtype}, but layers take real numbers; pass its .real and .imag parts separately")


def unwrapped(value: Any) -> Any:
    """A sequence of one value stands for every axis, as the value does."""
    return value[0] if type(value) is not int and is_sequence(value) and len(value) == 1 else value


class Convention(NamedTuple):
    """Which axis of an array is which."""

    dimensions: int
    channels_last: bool

    def describe(self, before: str, after: str) -> str:
        return "×".join([*before, *("L", "HW", "DHW")[self.dimensions - 1], *after])

    def check_input(self, x: np.ndarray) -> None:
        check_real(x.dtype, "x")
        if x.ndim - self.dimensions not in (1, 2):
            layout = self.describe("N", "C") if self.channels_last else self.describe("NC", "")
            raise ValueError(f"x has shape {x.shape}, but must be {layout}, with or without the N")

    def channel_axis(self, ndim: int) -> int:
        return ndim - 1 if self.channels_last else ndim - self.dimensions - 1

    def spatial_axes(self, ndim: int) -> tuple[int, ...]:
        end = ndim - self.channels_last
        return tuple(range(end - self.dimensions, end))

    def _four(self, values: Sequence[Any], absent: Any) -> list[Any]:
        batch = values[0] if len(values) == self.dimensions + 2 else absent
        return [batch, *[absent] * (3 - self.dimensions), *(values[axis] for axis in self.spatial_axes(len(values)))]

    def axes(self, window: Window) -> Window:
        """Batch, depth, height and width."""
        return tuple(self._four(window, Axis.batch(1)))

    def cells(self, array: Array) -> Cells:
        far = array.nbytes > _NEAR_BYTES
        return Cells(array.dtype, self._four(array.strides, 0), array.strides[self.channel_axis(len(array.shape))], far)

    def weight_parts(self, values: Sequence[int]) -> tuple[int, int, list[int]]:
        """From the weights' shape or strides: those of the outputs, the inputs and the taps."""
        if self.channels_last:
            return values[-1], values[-2], list(values[:-2])
        return values[0], values[1], list(values[2:])

    def kernels(self, weight: Array, groups: int) -> Kernels:
        output, source, taps = self.weight_parts(weight.strides)
        outputs = self.weight_parts(weight.shape)[0] // groups
        taps, far = [0] * (3 - self.dimensions) + taps, weight.nbytes > _NEAR_WEIGHT_BYTES
        return Kernels(weight.dtype, taps, outputs * output, output, source, far=far)

    def each(self, name: str, value: Any) -> list[Any]:
        """One value for each spatial axis."""
        return (
            list(value) * self.dimensions if unwrapped(value) is not value else per_axis(name, value, self.dimensions)
        )

    def _integers(self, name: str, value: Any, minimum: int) -> list[int]:
        return [integer(name, number, minimum) for number in self.each(name, value)]

    def paddings(self, padding: Padding, names: Sequence[str] = ("valid", "same", "causal")) -> Any:
        """In the engine's terms. "same" is TensorFlow's, and a sequence has one entry for each axis, as in PyTorch."""
        if isinstance(padding, str):
            name = choice("padding", padding.lower() if padding in ("SAME", "VALID") else padding, names)
            return LEAST_PADDING if name == "same" else name
        pads = self.each("padding", padding)
        if any(isinstance(pad, str) for pad in pads):
            raise TypeError(f"padding={padding!r} must be one name for all the axes, or numbers")
        return pads

    def window(
        self, shape: Sequence[int], weight: np.ndarray, stride: PerAxis, padding: Padding, dilation: PerAxis
    ) -> Window:
        strides, axes = self._integers("stride", stride, 1), self.spatial_axes(len(shape))
        geometry = Geometry(len(shape), axes, self.paddings(padding), "constant", strides, unwrapped(dilation))
        return geometry.window(shape, self.weight_parts(weight.shape)[2], "weight")

    def transposed_window(
        self,
        shape: Sequence[int],
        weight: np.ndarray,
        stride: PerAxis,
        padding: Padding,
        dilation: PerAxis,
        output_padding: PerAxis,
    ) -> Window:
        """That of the layer whose outputs have this shape. The names of paddings have Keras's meaning."""
        window, pads = list(map(Axis.batch, shape)), self.paddings(padding, ("valid", "same"))
        for index, taps, step, gap, extra, pad in zip(
            self.spatial_axes(len(shape)),
            self.weight_parts(weight.shape)[2],
            self._integers("stride", stride, 1),
            self._integers("dilation", dilation, 1),
            self._integers("output_padding", output_padding, 0),
            pads if isinstance(pads, list) else [pads] * self.dimensions,
        ):
            outputs, span = shape[index], (taps - 1) * gap + 1
            if extra >= max(step, gap):
                raise ValueError(f"output_padding={output_padding!r} must be less than the stride or the dilation")
            if isinstance(padding, str):
                if extra:
                    raise ValueError(f"output_padding needs padding in numbers, not padding={padding!r}")
                overlap, extra = max(span - step, 0) * (pad is LEAST_PADDING), max(step - span, 0)
                pad = overlap // 2, overlap - overlap // 2
            if is_sequence(pad) and len(pad) != 2:
                raise ValueError(f"padding for one axis must be an integer or a (before, after) pair, not {pad!r}")
            before, after = (integer("padding", side, 0) for side in (pad if is_sequence(pad) else (pad, pad)))
            size = (outputs - 1) * step + span + extra - before - after
            if not outputs or size < 1:
                raise ValueError(f"axis {index} of x has {outputs} elements, which with {padding=} leaves no output")
            window[index] = Axis(size, taps, step if outputs > 1 else 1, gap if taps > 1 else 1, before, after)
            window[index] = window[index]._replace(outputs=outputs)
        return tuple(window)


def overlap(axis: Axis) -> int:
    """The most windows that hold one cell."""
    return min(axis.taps, axis.outputs, -(-axis.span // axis.stride))


class Convolution(NamedTuple):
    """The sizes of a layer on a given input."""

    axes: Window  # batch, depth, height and width
    groups: int
    inputs: int  # channels of each group
    outputs: int

    @property
    def taps(self) -> int:
        return math.prod(axis.taps for axis in self.axes)

    @property
    def cells(self) -> int:
        return math.prod(axis.outputs for axis in self.axes)

    @property
    def overlap(self) -> int:
        return math.prod(map(overlap, self.axes))


def check_gradient(grad: np.ndarray, shape: Sequence[int]) -> None:
    check_real(grad.dtype, "grad")
    if grad.shape != tuple(shape):
        raise ValueError(f"grad has shape {grad.shape}, but the layer's result has shape {tuple(shape)}")
