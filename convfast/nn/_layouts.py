"""Checks a layer's arguments, and describes its arrays in the terms of the compiled jobs."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from convfast._engine.compiler.builder import conversion
from convfast._engine.core.contract import MAX_RESULT_BYTES
from convfast._engine.core.geometry import LEAST_PADDING, Geometry
from convfast._engine.core.outline import Axis, Window
from convfast._engine.core.validate import Padding, PerAxis, check_numeric, choice, integer, per_axis
from convfast._engine.runtime import targets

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
        if math.prod(shape) * dtype.itemsize > MAX_RESULT_BYTES:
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

    def paddings(self, padding: Padding) -> Any:
        """In the engine's terms. "same" is TensorFlow's, and a sequence has one entry for each axis, as in PyTorch."""
        if isinstance(padding, str):
            return LEAST_PADDING if choice("padding", padding, ("valid", "same", "causal")) == "same" else padding
        pads = per_axis("padding", padding, self.dimensions)
        if any(isinstance(pad, str) for pad in pads):
            raise TypeError(f"padding={padding!r} must be one name for all the axes, or numbers")
        return pads

    def window(
        self, shape: Sequence[int], weight: np.ndarray, stride: PerAxis, padding: Padding, dilation: PerAxis
    ) -> Window:
        strides = [integer("stride", step, 1) for step in per_axis("stride", stride, self.dimensions)]
        axes = self.spatial_axes(len(shape))
        geometry = Geometry(len(shape), axes, self.paddings(padding), "constant", strides, dilation)
        return geometry.window(shape, self.weight_parts(weight.shape)[2], "weight")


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


def check_parameters(convention: Convention, weight: np.ndarray, bias: np.ndarray | None, groups: int) -> None:
    layout = convention.describe("", "IO") if convention.channels_last else convention.describe("OI", "")
    if weight.ndim != convention.dimensions + 2 or not weight.size:
        raise ValueError(f"weight has shape {weight.shape}, but must be {layout}, and not empty")
    outputs = convention.weight_parts(weight.shape)[0]
    if outputs % integer("groups", groups, 1):
        raise ValueError(f"groups={groups} does not divide the {outputs} outputs of weight, which is {layout}")
    if bias is not None and bias.shape != (outputs,):
        raise ValueError(f"bias has shape {bias.shape}, but weight, which is {layout}, has {outputs} outputs")


def convolution(
    convention: Convention,
    x: np.ndarray,
    weight: np.ndarray,
    stride: PerAxis,
    padding: Padding,
    dilation: PerAxis,
    groups: int,
) -> tuple[Convolution, list[int]]:
    """The sizes, and the result's shape. The weights and groups have been checked."""
    convention.check_input(x)
    outputs, inputs, _ = convention.weight_parts(weight.shape)
    channel_axis, groups = convention.channel_axis(x.ndim), int(groups)
    if x.shape[channel_axis] != inputs * groups:
        raise ValueError(
            f"x of shape {x.shape} has {x.shape[channel_axis]} channels, but weight of shape {weight.shape} takes "
            f"{inputs * groups} with groups={groups} and channels_last={convention.channels_last}"
        )
    window = convention.window(x.shape, weight, stride, padding, dilation)
    shape = [axis.outputs for axis in window]
    shape[channel_axis] = outputs
    return Convolution(convention.axes(window), groups, inputs, outputs // groups), shape


def check_gradient(grad: np.ndarray, shape: Sequence[int]) -> None:
    check_real(grad.dtype, "grad")
    if grad.shape != tuple(shape):
        raise ValueError(f"grad has shape {grad.shape}, but the layer's result has shape {tuple(shape)}")


class Panels(NamedTuple):
    """How a layer's sums lie in vectors; see `_native/layers/blocks.pxi`."""

    layer: Convolution
    work: np.dtype
    vectors: int
    lanewise: bool

    @property
    def nbytes(self) -> int:
        return self.vectors * targets.compiled("layers").BYTES

    @property
    def width(self) -> int:
        return self.nbytes // self.work.itemsize

    @property
    def groups(self) -> int:
        return -(-self.layer.groups // self.width) if self.lanewise else self.layer.groups

    @property
    def per_group(self) -> int:
        return self.layer.outputs if self.lanewise else -(-self.layer.outputs // self.width)

    @property
    def channel_bytes(self) -> int:
        """Of one staged cell."""
        return self.nbytes if self.lanewise else self.work.itemsize

    def _strides(self, dtype: np.dtype, cells: list[int], group: int, output: int, **rest: int) -> dict[str, Any]:
        reader = {"gather": 0, "convert": 0, "itemsize": dtype.itemsize}
        if dtype != self.work:
            reader["gather"], reader["convert"] = conversion(dtype, self.work)
        if self.lanewise:
            across = {"group": group * self.width, "panel": output, "lane": group}
        else:
            across = {"group": group, "panel": output * self.width, "lane": output}
        return {"reader": reader, "cells": cells, "far": False, "offset": 0, "channel": 0, **across, **rest}

    def source(self, array: Cells) -> dict[str, Any]:
        return self._strides(
            array.dtype, array.cells, self.layer.inputs * array.channel, 0, channel=array.channel, far=array.far
        )

    def target(self, array: Cells) -> dict[str, Any]:
        return self._strides(array.dtype, array.cells, self.layer.outputs * array.channel, array.channel, far=array.far)

    def weights(self, array: Kernels) -> dict[str, Any]:
        return self._strides(
            array.dtype, [array.input, *array.taps], array.group, array.output, offset=array.offset, far=array.far
        )

    def compiled(
        self,
        block: Sequence[int],
        chunk: int,
        cycles: float,
        source: Cells,
        target: Cells,
        weights: dict[str, Any],
        bias: Array | None = None,
        split: Sequence[bool] = (False,) * 4,
        planar: bool = False,
        relu: bool = False,
    ) -> Any:
        """The `Layer` that jobs take."""
        biases = Cells(self.work, [0] * 4, 0) if bias is None else Cells(bias.dtype, [0] * 4, bias.strides[-1])
        axes = zip(self.layer.axes, block, split)
        return targets.compiled("layers").Layer(
            {
                "axes": [{**axis._asdict(), "block": side, "split": apart} for axis, side, apart in axes],
                "source": self.source(source),
                "target": self.target(target),
                "weights": weights,
                "bias": self.target(biases),
                "itemsize": self.work.itemsize,
                "groups": self.groups,
                "panels": self.per_group,
                "lanes": self.layer.groups if self.lanewise else self.layer.outputs,
                "vectors": self.vectors,
                "channels": self.layer.inputs,
                "chunk": chunk,
                "lanewise": self.lanewise,
                "planar": planar,
                "relu": relu,
                "nanoseconds": cycles / 4,
            }
        )
