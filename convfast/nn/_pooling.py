"""The way from a pooling layer's public function to its result. The values themselves come from the engine's pools."""

from __future__ import annotations

import functools
import math
from typing import Any, NamedTuple

import numpy as np

from convfast._engine.core.contract import round_off_units
from convfast._engine.core.dtypes import FLOAT64, INT64, natural_float
from convfast._engine.core.outline import Window
from convfast._engine.core.validate import Padding, PerAxis, flag, integer
from convfast._engine.frontend.call import call
from convfast._engine.frontend.kinds import is_lazy
from convfast._engine.ops.pool.request import PoolRequest
from convfast._engine.runtime import targets
from convfast._engine.runtime.cache import for_layouts
from convfast._engine.runtime.plan import Plan, run_job
from convfast.nn import _kinds, _schedule
from convfast.nn._layouts import Array, Convention, Convolution, check_gradient, unwrapped
from convfast.nn._passes import narrowed, readable_gradient, spreading

STAGED_TAPS = 1 << 16  # a larger window is searched alone, so that neither a tile nor its scratch grows with it
ROUTED = 1 << 21  # gradients that a tile adds, or cells that it clears


class PoolOptions(NamedTuple):
    """The request of a pooling layer."""

    operation: str
    dimensions: int
    kernel_size: PerAxis
    stride: PerAxis | None
    padding: Padding
    ceil_mode: bool
    channels_last: bool
    dilation: PerAxis = 1
    counts_padding: bool = False
    divisor: int | None = None

    @property
    def convention(self) -> Convention:
        return Convention(self.dimensions, flag("channels_last", self.channels_last))

    def plan(self, x: np.ndarray, kernel_size: PerAxis, out: np.ndarray | None) -> Plan:
        convention, sums = self.convention, self.divisor is not None
        convention.check_input(x)
        for side in convention.each("kernel_size", self.kernel_size):
            integer("kernel_size", side, 1)
        if sums and not integer("divisor_override", self.divisor, -(2**63)):
            raise ValueError("divisor_override must not be 0")
        request = PoolRequest(
            "sum" if sums else self.operation,
            stride=None if isinstance(self.stride, (tuple, list)) and not self.stride else unwrapped(self.stride),
            padding=convention.paddings(self.padding),
            border="constant" if flag("count_include_pad", self.counts_padding) or sums else "ignore",
            dilation=unwrapped(self.dilation),
            ceil=flag("ceil_mode", self.ceil_mode),
            axes=convention.spatial_axes(x.ndim),
        )
        return request.plan(x, kernel_size, out)

    def layer(self, x: np.ndarray) -> tuple[Convolution, tuple[int, ...]]:
        """The sizes, and the result's shape."""
        sides, convention = unwrapped(self.kernel_size), self.convention
        outline = self.plan(x, sides, None).outline(x, sides)
        channels = x.shape[convention.channel_axis(x.ndim)]
        return Convolution(convention.axes(outline.windows[0]), channels, 1, 1), outline.shape


def _divided(sums: Any, divisor: int) -> Any:
    if is_lazy(sums):
        return sums.map_blocks(_divided, divisor, meta=sums._meta)
    result = sums.copy()  # NumPy's own division would mask an infinity in a masked array
    np.asarray(result)[...] /= divisor
    return result


def pool(x: Any, options: tuple[Any, ...], workers: int | None) -> Any:
    x = x if type(x) is np.ndarray else _kinds.unlabelled(x)
    return call(PoolOptions, options, x, unwrapped(options[2]), None, workers)


def mean(x: Any, options: tuple[Any, ...], workers: int | None) -> Any:
    y, divisor = pool(x, options, workers), options[-1]
    return y if divisor is None else _divided(y, int(divisor))


def maximum(x: Any, options: tuple[Any, ...], return_indices: bool, workers: int | None) -> Any:
    y = pool(x, options, workers)
    if return_indices is False or not flag("return_indices", return_indices):
        return y
    return y, _kinds.adapted(functools.partial(_indices, options), options[1], workers, x=x)[0]


def _search_windows(planes: np.ndarray, axes: Window, indices: np.ndarray) -> None:
    """Both arrays have axes of samples, channels, depth, height and width."""
    for output in np.ndindex(indices.shape[2:]):
        starts = [place * axis.stride - axis.before for place, axis in zip(output, axes)]
        cuts = [
            slice(max(start, start % axis.dilation), start + axis.span, axis.dilation)
            for start, axis in zip(starts, axes)
        ]
        for plane in np.ndindex(planes.shape[:2]):
            window = planes[(*plane, *cuts)]
            cells = window.ravel()
            winner = cells.argmax()
            if cells[winner] != cells[winner]:
                winner = cells.size - 1 - cells[::-1].argmax()
            position = [cut.start + tap * cut.step for cut, tap in zip(cuts, np.unravel_index(winner, window.shape))]
            indices[(*plane, *output)] = np.ravel_multi_index(position, planes.shape[2:])


class _Winners:
    """Finds the index of each maximum within its plane."""

    def __init__(self, x: np.ndarray, given: tuple[Any, ...]) -> None:
        options, work = PoolOptions(*given), natural_float(x.dtype)
        (self.sizes, self.shape), self.convention = options.layer(x), options.convention
        self.module, self.layer = targets.compiled("layers"), None
        if x.size and self.sizes.taps <= STAGED_TAPS:
            panels = _schedule.choose_panels(self.sizes, work, lanewise=True)
            _, cycles, _, block, _, _, _ = _schedule.direct(panels, True, _schedule.COMPARISON)
            indices = self.convention.cells(Array.contiguous(self.shape, INT64))._replace(dtype=work)
            source, split = self.convention.cells(Array.of(x)), _schedule.splits(self.sizes.axes, block)
            self.layer = panels.compiled(block, 1, cycles, source, indices, panels.target(indices), split=split)

    def _planes(self, array: np.ndarray) -> np.ndarray:
        array = array if array.ndim == self.convention.dimensions + 2 else array[None]
        array = np.moveaxis(array, self.convention.channel_axis(array.ndim), 1)
        return np.expand_dims(array, tuple(range(2, 5 - self.convention.dimensions)))

    def run(self, x: np.ndarray, workers: int | None) -> np.ndarray:
        indices = np.empty(self.shape, INT64)
        if self.layer is not None:
            run_job(self.module.Winners(self.layer, x, indices), workers)
        elif x.size:
            _search_windows(self._planes(x), self.sizes.axes[1:], self._planes(indices))
        return indices


def _indices(options: tuple[Any, ...], x: np.ndarray, workers: int | None) -> list[np.ndarray]:
    if x.dtype.kind in "iu" and x.itemsize == 8 and x.size and max(int(x.max()), -int(x.min())) > 2**53:
        x = np.unique(x, return_inverse=True)[1].reshape(x.shape)  # ranks, which float64 can tell apart
    return [for_layouts(_Winners, (x,), (options,)).run(x, workers)]


def _plan_routing(
    grad: np.ndarray, x: np.ndarray, given: tuple[Any, ...]
) -> tuple[np.dtype, tuple[int, int, int], tuple[int, int, int]]:
    """The type to add in, and the shapes of grad and x as items, cells and channels."""
    layer, shape = (options := PoolOptions(*given)).layer(x)
    check_gradient(grad, shape)
    samples, *axes = layer.axes
    items, channels = (samples.size, layer.groups) if options.channels_last else (samples.size * layer.groups, 1)
    outputs, cells = math.prod(axis.outputs for axis in axes), math.prod(axis.size for axis in axes)
    work = natural_float(x.dtype)
    work = work if layer.overlap < round_off_units(work.itemsize, layer.overlap) else FLOAT64
    return work, (items, outputs, channels), (items, cells, channels)


def _route(
    options: tuple[Any, ...], grad: np.ndarray, x: np.ndarray, workers: int | None, indices: np.ndarray | None = None
) -> list[np.ndarray]:
    work, outputs, cells = for_layouts(_plan_routing, (grad, x), (options,))
    if indices is None:
        (indices,) = _indices(options, x, workers)
    elif indices.dtype.kind not in "iu":
        raise TypeError(f"indices must be integers with no mask, as return_indices=True gives, not {indices.dtype}")
    elif indices.shape != grad.shape:
        raise ValueError(f"indices has shape {indices.shape}, but the layer's result has shape {grad.shape}")
    grad, indices = (
        np.require(array, dtype, ["C", "A"]).reshape(outputs)
        for array, dtype in ((narrowed(grad, work), work), (indices, INT64))
    )
    fresh = cells[1] * cells[2] > ROUTED
    dx, step = (np.zeros if fresh else np.empty)(x.shape, work), max(ROUTED // max(cells[2], 1), 1)
    for first in range(0, outputs[1] if x.size else 0, step):
        span = first, min(first + step, outputs[1]), not (fresh or first)
        if run_job(targets.compiled("layers").MaxGradient(grad, indices, dx.reshape(cells), *span), workers):
            raise ValueError(f"indices must lie within a plane of x, from 0 to {cells[1] - 1}")
    return [narrowed(dx, natural_float(x.dtype))]


def maximum_backward(grad: Any, x: Any, indices: Any, options: tuple[Any, ...], workers: int | None) -> Any:
    given = {} if indices is None else {"indices": indices}
    return _kinds.adapted(functools.partial(_route, options), options[1], workers, grad=grad, x=x, **given)[0]


class _MeanGradient:
    """Spreads each output's gradient evenly over its window."""

    def __init__(self, grad: np.ndarray, x: np.ndarray, given: tuple[Any, ...]) -> None:
        self.options, self.dtype = PoolOptions(*given), natural_float(x.dtype)
        layer, shape = self.options.layer(x)
        check_gradient(grad, shape)
        self.module, self.layer = targets.compiled("layers"), None
        if x.size:
            _, cycles, panels, block, _, _, _ = spreading(layer, self.dtype, True)
            self.result = Array.contiguous(x.shape, panels.work)
            source, target = map(self.options.convention.cells, (Array.of(grad), self.result))
            self.layer = panels.compiled(block, 1, cycles, source, target, panels.target(target))

    def run(self, grad: np.ndarray, x: np.ndarray, workers: int | None) -> np.ndarray:
        if self.layer is None:
            return np.empty(x.shape, self.dtype)
        dx, options = self.module.aligned_empty(self.result.shape, self.result.dtype), self.options
        run_job(self.module.MeanGradient(self.layer, grad, dx, options.counts_padding, options.divisor or 0), workers)
        return narrowed(dx, self.dtype)


def _spread(options: tuple[Any, ...], grad: np.ndarray, x: np.ndarray, workers: int | None) -> list[np.ndarray]:
    grad = readable_gradient(grad, x)
    return [for_layouts(_MeanGradient, (grad, x), (options,)).run(grad, x, workers)]


def mean_backward(grad: Any, x: Any, options: tuple[Any, ...], workers: int | None) -> Any:
    return _kinds.adapted(functools.partial(_spread, options), options[1], workers, grad=grad, x=x)[0]
