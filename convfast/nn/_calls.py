"""The way from a layer's public function to its result: take the arrays, find or make the plan, and run it."""

from __future__ import annotations

import dataclasses
from typing import Any, NamedTuple

import numpy as np

from convfast._engine.core.contract import MAX_EXTENT
from convfast._engine.core.dtypes import FLOAT32, FLOAT64, natural_float
from convfast._engine.core.outline import Outline
from convfast._engine.core.validate import Padding, PerAxis, as_array, choice, flag, integer, is_instance, per_axis
from convfast._engine.frontend.call import call
from convfast._engine.frontend.kinds import Call
from convfast._engine.ops.pool.request import PoolRequest
from convfast._engine.runtime import threads
from convfast._engine.runtime.cache import for_layouts
from convfast._engine.runtime.plan import Plan
from convfast.nn import _passes, _schedule
from convfast.nn._layouts import Array, Convention, check_gradient, check_parameters, check_real, convolution


def _is_masked(value: Any) -> bool:
    return is_instance(value, "numpy.ma", "MaskedArray")


def _with_nan(array: np.ndarray, mask: np.ndarray, name: str) -> np.ndarray:
    check_real(array.dtype, name)
    return np.where(mask, np.nan, array.astype(natural_float(array.dtype)))


def _taken(value: Any, name: str) -> np.ndarray:
    """As a plain array, with NaN for a masked element."""
    if type(value) is np.ndarray:
        return value
    array = as_array(value, name)
    return _with_nan(array, value.mask, name) if _is_masked(value) else array


def _masked(result: np.ndarray) -> np.ndarray:
    return np.ma.MaskedArray(result, np.isnan(result))


def parameter(value: Any, name: str, dtype: np.dtype | None = None) -> np.ndarray:
    array = _taken(value, name)
    if array.dtype is dtype:
        return array
    check_real(array.dtype, name)
    return array if dtype is None else _passes.narrowed(array, dtype)


def _gradient(value: Any, x: np.ndarray) -> np.ndarray:
    """No loop converts wide integers to float32."""
    grad = _taken(value, "grad")
    return grad.astype(FLOAT64) if grad.dtype.kind in "iu" and natural_float(grad.dtype) != _work(x) else grad


def _work(x: np.ndarray) -> np.dtype:
    return FLOAT32 if x.dtype is FLOAT32 else natural_float(x.dtype)


def check_finite(weight: np.ndarray) -> None:
    if not np.isfinite(weight).all():
        raise ValueError(f"weight holds NaN or infinity, or a value beyond the range of {weight.dtype}")


class ConvOptions(NamedTuple):
    """The order of the options in the tuples below."""

    dimensions: int
    stride: PerAxis
    padding: Padding
    dilation: PerAxis
    groups: int
    channels_last: bool
    method: str

    def checked(self, weight: np.ndarray, bias: np.ndarray | None) -> Convention:
        convention = Convention(self.dimensions, flag("channels_last", self.channels_last))
        choice("method", self.method, ("auto", "direct"))
        check_parameters(convention, weight, bias, self.groups)
        return convention


def is_relu(activation: str | None) -> bool:
    if activation is not None and (not isinstance(activation, str) or activation != "relu"):
        raise ValueError(f"activation={activation!r} must be None or 'relu'")
    return activation is not None


def check_layer(
    weight: np.ndarray, bias: np.ndarray | None, given: tuple[Any, ...], activation: str | None, workers: int | None
) -> None:
    """All that can be checked before there is an x."""
    options = ConvOptions(*given)
    convention = options.checked(weight, bias)
    check_finite(weight)
    is_relu(activation)
    if workers is not None:
        threads.checked(workers)
    inputs, sides = convention.weight_parts(weight.shape)[1] * options.groups, [MAX_EXTENT // 2] * options.dimensions
    shape = [*sides, inputs] if convention.channels_last else [inputs, *sides]
    convention.window(shape, weight, options.stride, options.padding, options.dilation)


def _plan_forward(
    x: np.ndarray, weight: np.ndarray, bias: np.ndarray | None, given: tuple[Any, ...], activation: str, kept: bool
) -> _passes.Forward | _passes.Planes | list[int]:
    """For an empty batch, just the result's shape."""
    options, relu = ConvOptions(*given), is_relu(activation)
    convention = options.checked(weight, bias)
    layer, shape = convolution(convention, x, weight, options.stride, options.padding, options.dilation, options.groups)
    if not layer.cells:
        return shape
    if _schedule.suits_planes(layer):
        return _passes.Planes(layer, convention, shape, weight.dtype, relu, options.method)
    return _passes.Forward(
        layer,
        convention,
        Array.of(x),
        shape,
        weight.dtype,
        convention.kernels(Array.of(weight), layer.groups),
        None if bias is None else Array.of(bias),
        relu=relu,
        exact=options.method == "direct",
        kept=kept,
    )


def conv(
    x: Any,
    weight: Any,
    bias: Any,
    options: tuple[Any, ...],
    activation: str | None,
    workers: int | None,
    store: _passes.Store | None = None,
) -> np.ndarray:
    if workers is not None:
        threads.checked(workers)
    if type(x) is not np.ndarray:
        return _ConvCall(None, workers, weight, bias, options, activation, store)(x)
    dtype = _work(x)
    if store is not None and weight.dtype is not dtype:
        weight = store[dtype] = store[dtype] if dtype in store else parameter(weight, "weight", dtype)
    weight, bias = parameter(weight, "weight", dtype), None if bias is None else parameter(bias, "bias", dtype)
    plan = for_layouts(_plan_forward, (x, weight, bias), (options, activation, store is not None))
    y, suspect = (np.empty(plan, dtype), 1) if isinstance(plan, list) else plan.run(x, weight, bias, store, workers)
    if suspect:  # scanning the weights on every call would cost as much as a small layer
        check_finite(weight)
    return y


@dataclasses.dataclass(frozen=True)
class _ConvCall(Call):
    """A convolution layer, for the engine's adapters."""

    weight: Any
    bias: Any
    options: tuple[Any, ...]
    activation: str | None
    store: _passes.Store | None

    def on_plain(self, x: np.ndarray) -> np.ndarray:
        return conv(x, self.weight, self.bias, self.options, self.activation, self.workers, self.store)

    def on_masked(self, x: np.ndarray, mask: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        y = self.on_plain(_with_nan(x, mask, "x"))
        return y, np.isnan(y)

    def outline(self, x: np.ndarray) -> Outline:
        options, weight = ConvOptions(*self.options), parameter(self.weight, "weight")
        bias = None if self.bias is None else parameter(self.bias, "bias")
        check_layer(weight, bias, self.options, self.activation, self.workers)
        convention, geometry = options.checked(weight, bias), (options.stride, options.padding, options.dilation)
        shape = convolution(convention, x, weight, *geometry, options.groups)[1]
        window = convention.window(x.shape, weight, *geometry)
        return Outline(tuple(shape), _work(x), [window], (convention.channel_axis(x.ndim),))


def _plan_backward(
    grad: np.ndarray, x: np.ndarray, weight: np.ndarray, given: tuple[Any, ...], input_grad: bool
) -> tuple[_passes.Forward | _passes.InputGradient | _passes.NarrowInputGradient | None, _passes.WeightGradient | None]:
    options, input_grad = ConvOptions(*given), flag("input_grad", input_grad)
    convention = options.checked(weight, None)
    layer, shape = convolution(convention, x, weight, options.stride, options.padding, options.dilation, options.groups)
    check_gradient(grad, shape)
    if not layer.cells:
        return None, None
    common = layer, convention, Array.of(grad), Array.of(x)
    kernels = convention.kernels(Array.of(weight), layer.groups)
    to_input = _passes.input_gradient(*common, kernels, options.method == "direct") if input_grad else None
    return to_input, _passes.WeightGradient(*common, weight.shape)


def conv_backward(
    grad: Any, x: Any, weight: Any, options: tuple[Any, ...], input_grad: bool, workers: int | None
) -> tuple[Any, np.ndarray, np.ndarray]:
    if workers is not None:
        threads.checked(workers)
    source = _taken(x, "x")
    given, weight = _gradient(grad, source), parameter(weight, "weight", _work(source))
    to_input, to_weights = for_layouts(_plan_backward, (given, source, weight), (options, input_grad))
    dx, suspect = (None, 1) if to_input is None else to_input.run(given, weight, None, None, workers)
    if suspect:
        check_finite(weight)
    if to_weights is None:
        dx = np.empty(source.shape, weight.dtype) if input_grad else None
        outputs = weight.shape[-1 if ConvOptions(*options).channels_last else 0]
        dweight, dbias = np.zeros(weight.shape, weight.dtype), np.zeros(outputs, weight.dtype)
    else:
        dweight, dbias = to_weights.run(given, source, workers)
    if (source is not x and _is_masked(x)) or (given is not grad and _is_masked(grad)):
        return dx if dx is None else _masked(dx), _masked(dweight), _masked(dbias)
    return dx, dweight, dbias


class PoolOptions(NamedTuple):
    """The request of a pooling layer."""

    operation: str
    dimensions: int
    kernel_size: PerAxis
    stride: PerAxis | None
    padding: Padding
    ceil_mode: bool
    counts_padding: bool
    channels_last: bool

    def plan(self, x: np.ndarray, kernel_size: PerAxis, out: np.ndarray | None) -> Plan:
        convention = Convention(self.dimensions, flag("channels_last", self.channels_last))
        convention.check_input(x)
        for side in per_axis("kernel_size", self.kernel_size, self.dimensions):
            integer("kernel_size", side, 1)
        request = PoolRequest(
            self.operation,
            stride=self.stride,
            padding=convention.paddings(self.padding),
            border="constant" if flag("count_include_pad", self.counts_padding) else "ignore",
            ceil=flag("ceil_mode", self.ceil_mode),
            axes=convention.spatial_axes(x.ndim),
        )
        return request.plan(x, kernel_size, out)


def pool(x: Any, kernel_size: PerAxis, options: tuple[Any, ...], workers: int | None) -> np.ndarray:
    return call(PoolOptions, options, x, kernel_size, None, workers)


def _plan_pool_backward(
    grad: np.ndarray, x: np.ndarray, given: tuple[Any, ...]
) -> tuple[PoolOptions, _passes.PoolGradient | None]:
    options = PoolOptions(*given)
    outline = options.plan(x, options.kernel_size, None).outline(x, options.kernel_size)
    check_gradient(grad, outline.shape)
    convention = Convention(options.dimensions, bool(options.channels_last))
    axes = convention.axes(outline.windows[0])
    return options, _passes.PoolGradient(axes, convention, Array.of(grad), Array.of(x)) if x.size else None


def pool_backward(grad: Any, x: Any, given: tuple[Any, ...], workers: int | None) -> np.ndarray:
    if workers is not None:
        threads.checked(workers)
    source = _taken(x, "x")
    gradient = _gradient(grad, source)
    options, plan = for_layouts(_plan_pool_backward, (gradient, source), (given,))
    if plan is None:
        dx = np.empty(source.shape, _work(source))
    else:
        dx = plan.run(gradient, source if options.operation == "max" else None, options.counts_padding, workers)
    return _masked(dx) if _is_masked(x) or _is_masked(grad) else dx
