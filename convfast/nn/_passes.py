"""The passes of a layer: each is planned once for its arrays' layouts, and then runs compiled jobs on their data."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from convfast._engine.core.contract import MOST_LAYER_TERMS, TERMS_OF_FEW_TAPS, round_off_units
from convfast._engine.core.dtypes import FLOAT64, UINT8, natural_float
from convfast._engine.core.outline import Axis
from convfast._engine.runtime import targets
from convfast._engine.runtime.plan import run_job
from convfast.filters import correlate
from convfast.nn import _schedule
from convfast.nn._layouts import Array, Cells, Convention, Convolution, Kernels
from convfast.nn._panels import Panels

Store = dict[Any, np.ndarray]  # prepared weights that outlive a call


def narrowed(array: np.ndarray, dtype: np.dtype) -> np.ndarray:
    if array.dtype == dtype:
        return array
    with np.errstate(over="ignore", under="ignore"):
        return array.astype(dtype)


def readable_gradient(grad: np.ndarray, x: np.ndarray) -> np.ndarray:
    """No loop converts wide integers to float32."""
    is_wide = grad.dtype.kind in "iu" and natural_float(grad.dtype) != natural_float(x.dtype)
    return grad.astype(FLOAT64) if is_wide else grad


class Task(NamedTuple):
    """A pass from a source array to a new one, whose type is that of the weights."""

    layer: Convolution
    convention: Convention
    source: Array
    shape: Sequence[int]
    weights: Kernels
    exact: bool  # whether Winograd's algorithm is ruled out
    bias: Array | None = None
    limits: tuple[float, float] = (-math.inf, math.inf)  # of the activation
    kept: bool = False  # whether there will be a store

    def compiled(self, schedule: _schedule.Schedule, weights: Kernels, **staging: Any) -> tuple[Any, Array]:
        """The `Layer` for a schedule, and its result."""
        _, cycles, panels, block, chunk, _, _ = schedule
        result = Array.contiguous(self.shape, panels.work)
        ends = self.convention.cells(self.source), self.convention.cells(result)
        strides = panels.weights(weights)
        return panels.compiled(block, chunk, cycles, *ends, strides, self.bias, limits=self.limits, **staging), result


class Pass(Protocol):
    """A planned task."""

    def run(
        self, x: np.ndarray, weight: np.ndarray, bias: np.ndarray | None, store: Store | None, workers: int | None
    ) -> tuple[np.ndarray, int]:
        """The result, and whether the weights may hold a NaN or an infinity."""


def _is_planar(source: Cells, panels: Panels, any_channels: bool = False) -> bool:
    """Whether to stage channels-first data as it lies: too few channels fill no vector."""
    few = panels.layer.inputs * panels.work.itemsize < targets.compiled("layers").BYTES
    return (few or any_channels) and not panels.lanewise and abs(source.cells[3]) <= abs(source.channel)


class Forward:
    """A correlation: the layer itself, or the input's gradient where there is no stride."""

    def __init__(self, task: Task) -> None:
        layer, kept, self.dtype, self.module = task.layer, task.kept, task.weights.dtype, targets.compiled("layers")
        work = FLOAT64 if layer.inputs * layer.taps > MOST_LAYER_TERMS else self.dtype
        Array.contiguous(task.shape, work)  # refuses a huge result before it is planned
        schedule = _schedule.direct(_schedule.choose_panels(layer, work), kept)
        # Integers are summed directly, which is exact.
        if not task.exact and task.source.dtype.kind == "f" and _schedule.suits_winograd(layer):
            schedule = min(schedule, _schedule.winograd(layer, work, kept), key=lambda option: option.cost)
        self.schedule, panels = schedule, schedule.panels
        planar = not schedule.winograd and _is_planar(task.convention.cells(task.source), panels)
        split = _schedule.splits(layer.axes, schedule.block)
        in_place = (False, False) if panels.lanewise else (task.source.dtype == work, task.convention.channels_last)
        self.layer, self.result = task.compiled(schedule, task.weights, split=split, planar=planar, in_place=in_place)
        self.transforms = schedule.winograd and schedule.prepared
        self.packs = kept and not self.transforms
        self.prepared_bytes = panels.groups * panels.per_group * layer.inputs * layer.taps * panels.nbytes
        if self.transforms:
            self.prepared_bytes = self.module.transformed_bytes(self.layer)
        self.format = (targets.current, work, panels.vectors, panels.lanewise, self.transforms and schedule.chunk)

    def _prepared(self, weight: np.ndarray, store: Store | None, workers: int | None) -> np.ndarray:
        prepared = None if store is None else store.get(self.format)
        if prepared is None:
            prepared = self.module.aligned_empty((self.prepared_bytes,), UINT8)
            job = self.module.Transforming if self.transforms else self.module.Packing
            run_job(job(self.layer, weight, prepared), workers)
            if store is not None:
                store[self.format] = prepared
        return prepared

    def run(
        self, x: np.ndarray, weight: np.ndarray, bias: np.ndarray | None, store: Store | None, workers: int | None
    ) -> tuple[np.ndarray, int]:
        y = self.module.aligned_empty(self.result.shape, self.result.dtype)
        packed = self._prepared(weight, store, workers) if self.packs else None
        if self.schedule.winograd:
            transformed = self._prepared(weight, store, workers) if self.transforms else None
            job = self.module.Winograd(self.layer, x, y, weight, bias, packed, transformed)
        else:
            job = self.module.Direct(self.layer, x, y, weight, bias, packed)
        suspect = run_job(job, workers)
        return narrowed(y, self.dtype), suspect


class Depthwise:
    """One input and one output for each group, with the lanes along a row if `planar`, and else along the channels."""

    def __init__(self, task: Task, planar: bool) -> None:
        self.module = targets.compiled("layers")
        schedule = _schedule.depthwise(Panels(task.layer, task.weights.dtype, 1, True), planar)
        self.layer, self.result = task.compiled(schedule, task.weights, planar=planar)

    def run(
        self, x: np.ndarray, weight: np.ndarray, bias: np.ndarray | None, store: Store | None, workers: int | None
    ) -> tuple[np.ndarray, int]:
        y = self.module.aligned_empty(self.result.shape, self.result.dtype)
        run_job(self.module.Depthwise(self.layer, x, y, weight, bias), workers)
        return y, 1


def forward(task: Task) -> Pass:
    """In place, if the layer is depthwise and its arrays are contiguous where the lanes would run."""
    layer, module, size = task.layer, targets.compiled("layers"), task.weights.dtype.itemsize
    source, (_, depth, height, width), lanes = task.convention.cells(task.source), layer.axes, module.BYTES // size
    if (
        layer.inputs == layer.outputs == 1
        and source.dtype == task.weights.dtype
        and depth == Axis.batch(depth.size)
        and layer.taps <= TERMS_OF_FEW_TAPS
        and _schedule.line_cycles(layer, lanes, not task.convention.channels_last) <= _schedule.LONGEST_TILE
    ):
        if task.convention.channels_last:
            strides = {source.channel, task.weights.group, task.bias.strides[0] if task.bias else size}
            if strides == {size} and layer.groups >= lanes and width.outputs >= 3:
                return Depthwise(task, False)
        elif (
            module.LOADS_SPANS
            and source.cells[3] == size
            and width.stride <= 2
            and height.outputs >= 4
            and width.outputs * width.stride >= (lanes // 3 if module.STORES_SPANS else lanes)
        ):
            return Depthwise(task, True)
    return Forward(task)


class Planes:
    """A depthwise layer with too few channels to fill a vector: the filters' loops run along each plane's rows."""

    def __init__(
        self,
        layer: Convolution,
        convention: Convention,
        shape: list[int],
        dtype: np.dtype,
        limits: tuple[float, float],
        method: str,
    ) -> None:
        self.result, self.outputs, self.limits = Array.contiguous(shape, dtype), layer.outputs, limits
        self.channel_axis, self.output_axis = convention.channel_axis(len(shape)), -convention.channels_last
        axes = layer.axes[-convention.dimensions :]
        self.options: dict[str, Any] = {
            "axes": tuple(range(-convention.dimensions, 0)),
            "padding": [(axis.before, axis.after) for axis in axes],
            # A window forgets a stride that leaves one output.
            "stride": [axis.stride if axis.outputs > 1 else axis.before + axis.size + axis.after for axis in axes],
            "dilation": [axis.dilation for axis in axes],
            "method": method,
        }
        self.sides = [axis.taps for axis in axes]

    def run(
        self, x: np.ndarray, weight: np.ndarray, bias: np.ndarray | None, store: Store | None, workers: int | None
    ) -> tuple[np.ndarray, int]:
        y = np.empty(self.result.shape, self.result.dtype)
        if not np.isfinite(weight).all():
            return y, 1
        planes, results = (np.moveaxis(array, self.channel_axis, 0) for array in (x, y))
        for index, (kernel, out) in enumerate(zip(np.moveaxis(weight, self.output_axis, 0), results)):
            correlate(
                planes[index // self.outputs], kernel.reshape(self.sides), out=out, workers=workers, **self.options
            )
            if bias is not None:
                with np.errstate(all="ignore"):
                    out += bias[index]
        return y.clip(*self.limits, out=y) if self.limits[0] == 0 else y, 0


def spreading(layer: Convolution, dtype: np.dtype, lanewise: bool | None, narrow: int = 0) -> _schedule.Schedule:
    """In float64 if float32's roundings could pass the tolerance.

    A cell's sum has one for each term of a chunk, one for each chunk of each window, and two for a weight or a share.
    """
    schedule = _schedule.spread(_schedule.choose_panels(layer, dtype, lanewise=lanewise), narrow)
    roundings = schedule.chunk + layer.overlap * _schedule.divide_up(layer.inputs, schedule.chunk) + 2
    if roundings > round_off_units(dtype.itemsize, layer.overlap * layer.inputs):
        return _schedule.spread(_schedule.choose_panels(layer, FLOAT64, lanewise=lanewise), narrow)
    return schedule


class InputGradient:
    """By spreading each output's gradient over its window. The layer's inputs are the gradient's channels."""

    def __init__(self, task: Task) -> None:
        self.dtype, self.module = task.weights.dtype, targets.compiled("layers")
        self.layer, self.result = task.compiled(spreading(task.layer, self.dtype, None), task.weights)

    def run(
        self, grad: np.ndarray, weight: np.ndarray, bias: np.ndarray | None, store: Store | None, workers: int | None
    ) -> tuple[np.ndarray, int]:
        dx = self.module.aligned_empty(self.result.shape, self.result.dtype)
        suspect = run_job(self.module.InputGradient(self.layer, grad, dx, weight, bias), workers)
        return narrowed(dx, self.dtype), suspect


class NarrowInputGradient:
    """The same for few channels, with a row of taps and all their channels in the lanes."""

    def __init__(self, task: Task) -> None:
        layer, self.dtype, self.module = task.layer, task.weights.dtype, targets.compiled("layers")
        depth, height, width = (axis.taps for axis in layer.axes[1:])
        merged = layer._replace(outputs=width * layer.outputs)
        # From either layout of the weights to group, the gradient's channel, taps and the input's channel.
        if task.convention.channels_last:
            self.split, self.order = (layer.taps, layer.outputs, layer.groups, layer.inputs), (2, 3, 0, 1)
        else:
            self.split, self.order = (layer.groups, layer.inputs, layer.outputs, layer.taps), (0, 1, 3, 2)
        rows = Array.contiguous((layer.groups, layer.inputs, depth, height, merged.outputs), self.dtype)
        group, channel, plane, row, lane = rows.strides
        weights = Kernels(self.dtype, [plane, row, 0], group, lane, channel)
        self.layer, self.result = task.compiled(spreading(merged, self.dtype, False, layer.outputs), weights)

    def run(
        self, grad: np.ndarray, weight: np.ndarray, bias: np.ndarray | None, store: Store | None, workers: int | None
    ) -> tuple[np.ndarray, int]:
        dx = self.module.aligned_empty(self.result.shape, self.result.dtype)
        rows = weight.reshape(self.split).transpose(self.order).copy()
        bias = None if bias is None else np.ascontiguousarray(bias, dx.dtype)
        run_job(self.module.NarrowInputGradient(self.layer, grad, dx, rows, bias), workers)
        return narrowed(dx, self.dtype), 1


def _is_narrow(layer: Convolution, dtype: np.dtype) -> bool:
    row = layer.axes[3]
    apart = _schedule.choose_panels(layer, dtype)
    merged = _schedule.choose_panels(layer._replace(outputs=row.taps * layer.outputs), dtype, lanewise=False)
    saving = (
        row.taps * apart.groups * apart.per_group * apart.vectors / (layer.groups * merged.per_group * merged.vectors)
    )
    return row.dilation == 1 and layer.outputs < 32 and saving * layer.inputs / (layer.inputs + 8) > 1.5


def input_gradient(task: Task) -> Pass:
    """From the outputs of the task's layer to its inputs."""
    layer, weights = (
        task.layer._replace(inputs=task.layer.outputs, outputs=task.layer.inputs),
        task.weights.transposed(),
    )
    task = task._replace(layer=layer, weights=weights)
    Array.contiguous(task.shape, weights.dtype)  # refuses a huge result before it is planned
    if _is_narrow(layer, weights.dtype):
        return NarrowInputGradient(task)
    # Correlating with the reversed kernel multiplies by padding, which pays only while there is little of it.
    if any(axis.stride > 1 for axis in layer.axes) or math.prod(axis.size for axis in layer.axes) > 2 * layer.cells:
        return InputGradient(task)
    last_tap = sum((axis.taps - 1) * stride for axis, stride in zip(layer.axes[1:], weights.taps))
    weights = weights._replace(taps=[-stride for stride in weights.taps], offset=last_tap)
    axes = tuple(
        Axis(axis.outputs, axis.taps, 1, axis.dilation, axis.span - 1 - axis.before, outputs=axis.size)
        for axis in layer.axes
    )
    return forward(task._replace(layer=layer._replace(axes=axes), weights=weights))


class WeightGradient:
    """The gradients of the weights, which have the given shape and type, and of the bias."""

    def __init__(
        self, layer: Convolution, convention: Convention, grad: Array, x: Array, shape: tuple[int, ...], dtype: np.dtype
    ) -> None:
        self.dtype, self.module = dtype, targets.compiled("layers")
        self.gathering = _schedule.gather(layer, self.dtype)
        _, cycles, panels, block, chunk, _, _ = self.gathering.schedule
        self.shapes = shape, (layer.groups * layer.outputs,)
        dweight, dbias = (Array.contiguous(shape, self.dtype) for shape in self.shapes)
        source, weights = convention.cells(x), panels.weights(convention.kernels(dweight, layer.groups))
        self.layer = panels.compiled(
            block,
            chunk,
            cycles,
            source,
            convention.cells(grad),
            weights,
            dbias,
            _schedule.splits(layer.axes, block),
            _is_planar(source, panels, layer.taps == 1),
            terms=layer.cells,
        )

    def _shares(self, grad: np.ndarray, x: np.ndarray, first: int, workers: int | None) -> list[np.ndarray]:
        _, band, shares, blocks, at_once = self.gathering
        parts = [self.module.aligned_empty((shares, *shape), self.dtype) for shape in self.shapes]
        end = min(first + at_once, blocks)
        run_job(self.module.WeightGradient(self.layer, x, grad, *parts, band, first, end), workers)
        return parts

    def run(self, grad: np.ndarray, x: np.ndarray, workers: int | None) -> list[np.ndarray]:
        _, _, shares, blocks, at_once = self.gathering
        parts = self._shares(grad, x, 0, workers)
        if shares == 1 and at_once == blocks:
            return [part[0] for part in parts]
        with np.errstate(all="ignore"):
            totals = [np.add.reduce(part, 0, self.dtype if at_once == blocks else FLOAT64) for part in parts]
            for first in range(at_once, blocks, at_once):
                for total, part in zip(totals, self._shares(grad, x, first, workers)):
                    total += np.add.reduce(part, 0, FLOAT64)
        return [narrowed(total, self.dtype) for total in totals]
