"""The passes of a layer: each is planned once for its arrays' layouts, and then runs compiled jobs on their data."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from convfast._engine.core.dtypes import FLOAT64, UINT8, natural_float
from convfast._engine.core.outline import Axis, Window
from convfast._engine.runtime import targets
from convfast._engine.runtime.plan import run_job
from convfast.filters import correlate
from convfast.nn import _schedule
from convfast.nn._layouts import Array, Cells, Convention, Convolution, Kernels

# Past these, float32 partial sums could pile up more round-off than the contract allows.
_MOST_TERMS = 1 << 17
_MOST_PARTIAL_SUMS = 1024

Store = dict[Any, np.ndarray]  # prepared weights that outlive a call


def narrowed(array: np.ndarray, dtype: np.dtype) -> np.ndarray:
    if array.dtype == dtype:
        return array
    with np.errstate(over="ignore", under="ignore"):
        return array.astype(dtype)


def _is_planar(source: Cells, panels: _schedule.Panels, any_channels: bool = False) -> bool:
    """Whether to stage channels-first data as it lies: too few channels fill no vector."""
    few = panels.layer.inputs * panels.work.itemsize < targets.compiled("layers").BYTES
    return (few or any_channels) and not panels.lanewise and abs(source.cells[3]) <= abs(source.channel)


def _splits(axes: Window, block: list[int]) -> list[bool]:
    return list(map(_schedule.is_split, axes, block))


class Forward:
    """A correlation: the layer itself, or the input's gradient where there is no stride."""

    def __init__(
        self,
        layer: Convolution,
        convention: Convention,
        x: Array,
        shape: list[int],
        dtype: np.dtype,
        weights: Kernels,
        bias: Array | None,
        *,
        relu: bool = False,
        exact: bool,
        kept: bool = False,
    ) -> None:
        work = FLOAT64 if layer.inputs * layer.taps > _MOST_TERMS else dtype
        self.result, self.dtype, self.module = Array.contiguous(shape, work), dtype, targets.compiled("layers")
        schedule = _schedule.direct(layer, work, kept)
        # Integers are summed directly, which is exact.
        if not exact and x.dtype.kind == "f" and _schedule.suits_winograd(layer):
            schedule = min(schedule, _schedule.winograd(layer, work, kept), key=lambda option: option.cost)
        self.schedule, panels, source = schedule, schedule.panels, convention.cells(x)
        self.layer = panels.compiled(
            schedule.block,
            schedule.chunk,
            schedule.cycles,
            source,
            convention.cells(self.result),
            panels.weights(weights),
            bias,
            _splits(layer.axes, schedule.block),
            not schedule.winograd and _is_planar(source, panels),
            relu,
        )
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
        """The result, and whether the weights may hold a NaN or an infinity."""
        y = self.module.aligned_empty(self.result.shape, self.result.dtype)
        packed = self._prepared(weight, store, workers) if self.packs else None
        if self.schedule.winograd:
            transformed = self._prepared(weight, store, workers) if self.transforms else None
            job = self.module.Winograd(self.layer, x, y, weight, bias, packed, transformed)
        else:
            job = self.module.Direct(self.layer, x, y, weight, bias, packed)
        suspect = run_job(job, workers)
        return narrowed(y, self.dtype), suspect


class Planes:
    """A depthwise layer with too few channels to fill a vector: the filters' loops run along each plane's rows."""

    def __init__(
        self, layer: Convolution, convention: Convention, shape: list[int], dtype: np.dtype, relu: bool, method: str
    ) -> None:
        self.result, self.outputs, self.relu = Array.contiguous(shape, dtype), layer.outputs, relu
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
        return np.maximum(y, 0, out=y) if self.relu else y, 0


def _spreading(layer: Convolution, dtype: np.dtype, lanewise: bool | None, narrow: int = 0) -> _schedule.Schedule:
    schedule = _schedule.spread(_schedule.choose_panels(layer, dtype, lanewise=lanewise), narrow)
    overlap = math.prod(
        min(axis.taps, axis.outputs, _schedule.divide_up(axis.span, axis.stride)) for axis in layer.axes
    )
    if overlap * _schedule.divide_up(layer.inputs, schedule.chunk) > _MOST_PARTIAL_SUMS:
        return _schedule.spread(_schedule.choose_panels(layer, FLOAT64, lanewise=lanewise), narrow)
    return schedule


class InputGradient:
    """By spreading each output's gradient over its window. The layer's inputs are the gradient's channels."""

    def __init__(self, layer: Convolution, convention: Convention, grad: Array, x: Array, weights: Kernels) -> None:
        self.dtype, self.module = natural_float(x.dtype), targets.compiled("layers")
        _, cycles, panels, block, chunk, _, _ = _spreading(layer, self.dtype, None)
        self.result = Array.contiguous(x.shape, panels.work)
        ends = convention.cells(grad), convention.cells(self.result)
        self.layer = panels.compiled(block, chunk, cycles, *ends, panels.weights(weights))

    def run(
        self, grad: np.ndarray, weight: np.ndarray, bias: None, store: None, workers: int | None
    ) -> tuple[np.ndarray, int]:
        dx = self.module.aligned_empty(self.result.shape, self.result.dtype)
        suspect = run_job(self.module.InputGradient(self.layer, grad, dx, weight), workers)
        return narrowed(dx, self.dtype), suspect


class NarrowInputGradient:
    """The same for few channels, with a row of taps and all their channels in the lanes."""

    def __init__(self, layer: Convolution, convention: Convention, grad: Array, x: Array) -> None:
        self.dtype, self.module = natural_float(x.dtype), targets.compiled("layers")
        depth, height, width = (axis.taps for axis in layer.axes[1:])
        merged = layer._replace(outputs=width * layer.outputs)
        _, cycles, panels, block, chunk, _, _ = _spreading(merged, self.dtype, False, layer.outputs)
        self.result = Array.contiguous(x.shape, panels.work)
        # From either layout of the weights to group, the gradient's channel, taps and the input's channel.
        if convention.channels_last:
            self.split, self.order = (layer.taps, layer.outputs, layer.groups, layer.inputs), (2, 3, 0, 1)
        else:
            self.split, self.order = (layer.groups, layer.inputs, layer.outputs, layer.taps), (0, 1, 3, 2)
        rows = Array.contiguous((layer.groups, layer.inputs, depth, height, merged.outputs), self.dtype)
        group, channel, plane, row, lane = rows.strides
        weights = panels.weights(Kernels(self.dtype, [plane, row, 0], group, lane, channel))
        ends = convention.cells(grad), convention.cells(self.result)
        self.layer = panels.compiled(block, chunk, cycles, *ends, weights)

    def run(
        self, grad: np.ndarray, weight: np.ndarray, bias: None, store: None, workers: int | None
    ) -> tuple[np.ndarray, int]:
        dx, rows = (
            self.module.aligned_empty(self.result.shape, self.result.dtype),
            weight.reshape(self.split).transpose(self.order),
        )
        run_job(self.module.NarrowInputGradient(self.layer, grad, dx, rows.copy()), workers)
        return narrowed(dx, self.dtype), 1


def _is_narrow(layer: Convolution, dtype: np.dtype) -> bool:
    row = layer.axes[3]
    apart = _schedule.choose_panels(layer, dtype)
    merged = _schedule.choose_panels(layer._replace(outputs=row.taps * layer.outputs), dtype, lanewise=False)
    saving = (
        row.taps * apart.groups * apart.per_group * apart.vectors / (layer.groups * merged.per_group * merged.vectors)
    )
    return row.dilation == 1 and layer.outputs < 32 and saving * layer.inputs / (layer.inputs + 8) > 1.5


def input_gradient(
    layer: Convolution, convention: Convention, grad: Array, x: Array, weights: Kernels, exact: bool
) -> Forward | InputGradient | NarrowInputGradient:
    layer, weights = layer._replace(inputs=layer.outputs, outputs=layer.inputs), weights.transposed()
    if _is_narrow(layer, natural_float(x.dtype)):
        return NarrowInputGradient(layer, convention, grad, x)
    # Correlating with the reversed kernel multiplies by padding, which pays only while there is little of it.
    if any(axis.stride > 1 for axis in layer.axes) or math.prod(axis.size for axis in layer.axes) > 2 * layer.cells:
        return InputGradient(layer, convention, grad, x, weights)
    last_tap = sum((axis.taps - 1) * stride for axis, stride in zip(layer.axes[1:], weights.taps))
    weights = weights._replace(taps=[-stride for stride in weights.taps], offset=last_tap)
    axes = tuple(
        Axis(axis.outputs, axis.taps, 1, axis.dilation, axis.span - 1 - axis.before, outputs=axis.size)
        for axis in layer.axes
    )
    dtype = natural_float(x.dtype)
    return Forward(layer._replace(axes=axes), convention, grad, list(x.shape), dtype, weights, None, exact=exact)


class WeightGradient:
    def __init__(
        self, layer: Convolution, convention: Convention, grad: Array, x: Array, shape: tuple[int, ...]
    ) -> None:
        self.dtype, self.module = natural_float(x.dtype), targets.compiled("layers")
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
            _splits(layer.axes, block),
            _is_planar(source, panels, layer.taps == 1),
        )

    def _shares(self, grad: np.ndarray, x: np.ndarray, first: int, workers: int | None) -> list[np.ndarray]:
        _, band, shares, blocks, at_once = self.gathering
        parts = [self.module.aligned_empty((shares, *shape), self.dtype) for shape in self.shapes]
        end = min(first + at_once, blocks)
        run_job(self.module.WeightGradient(self.layer, x, grad, *parts, band, first, end), workers)
        return parts

    def run(self, grad: np.ndarray, x: np.ndarray, workers: int | None) -> list[np.ndarray]:
        """The gradients of the weights and of the bias."""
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


class PoolGradient:
    def __init__(self, axes: Window, convention: Convention, grad: Array, x: Array) -> None:
        self.dtype, self.module = natural_float(x.dtype), targets.compiled("layers")
        layer = Convolution(axes, x.shape[convention.channel_axis(len(x.shape))], 1, 1)
        # The winning tap's number is held as a float.
        _, cycles, panels, block, _, _, _ = _spreading(layer, FLOAT64 if layer.taps > 2**24 else self.dtype, True)
        self.result = Array.contiguous(x.shape, panels.work)
        ends = convention.cells(grad), convention.cells(self.result)
        self.layer = panels.compiled(block, 1, cycles, *ends, panels.target(convention.cells(x)))

    def run(self, grad: np.ndarray, x: np.ndarray | None, counts_padding: bool, workers: int | None) -> np.ndarray:
        """That of the maximum if there is an x, or else of the mean."""
        dx = self.module.aligned_empty(self.result.shape, self.result.dtype)
        run_job(self.module.PoolGradient(self.layer, grad, dx, x, counts_padding), workers)
        return narrowed(dx, self.dtype)
