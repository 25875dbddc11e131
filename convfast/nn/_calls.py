"""The way from a convolution's public function to its result: take the arrays, find or make the plan, and run it."""

from __future__ import annotations

import copy
import dataclasses
import functools
import math
from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple

import numpy as np

from convfast._engine.core.contract import MAX_EXTENT
from convfast._engine.core.dtypes import FLOAT32, natural_float
from convfast._engine.core.outline import Axis, Outline, Window
from convfast._engine.core.validate import Padding, PerAxis, choice, flag, integer
from convfast._engine.frontend.kinds import Call
from convfast._engine.runtime import threads
from convfast._engine.runtime.cache import for_layouts
from convfast.nn import _kinds, _passes, _schedule
from convfast.nn._layouts import Array, Convention, Convolution, check_gradient, check_real

_ACTIVATIONS = {"relu": (0, math.inf), "relu6": (0, 6)}


def parameter(value: Any, name: str, dtype: np.dtype | None = None) -> np.ndarray:
    array = _kinds.plain(value, name)
    if array.dtype is dtype:
        return array
    check_real(array.dtype, name)
    return array if dtype is None else _passes.narrowed(array, dtype)


def _work(x: np.ndarray) -> np.dtype:
    return FLOAT32 if x.dtype is FLOAT32 else natural_float(x.dtype)


def check_finite(weight: np.ndarray) -> None:
    if not np.isfinite(weight).all():
        raise ValueError(f"weight holds NaN or infinity, or a value beyond the range of {weight.dtype}")


def _limits(activation: str | None) -> tuple[float, float]:
    if activation is not None and (not isinstance(activation, str) or activation not in _ACTIVATIONS):
        raise ValueError(f"activation={activation!r} must be None, 'relu' or 'relu6'")
    return (-math.inf, math.inf) if activation is None else _ACTIVATIONS[activation]


class ConvOptions(NamedTuple):
    """The order of the options in the tuples below.

    A transposed layer is the input's gradient of an ordinary one with the same weights, and is sized as that one.
    """

    transposed: bool
    dimensions: int
    stride: PerAxis
    padding: Padding
    dilation: PerAxis
    groups: int
    channels_last: bool
    method: str
    output_padding: PerAxis = 0

    @property
    def convention(self) -> Convention:
        return Convention(self.dimensions, flag("channels_last", self.channels_last))

    def channels(self, weight: np.ndarray) -> tuple[int, int]:
        """Of x and of the result."""
        whole, grouped, _ = self.convention.weight_parts(weight.shape)
        return (whole, grouped * int(self.groups)) if self.transposed else (grouped * int(self.groups), whole)

    def _advice(self, weight: np.ndarray) -> str:
        if self.transposed or not self.channels_last or not 1 < self.groups == weight.shape[-2]:
            return ""
        shape = (*weight.shape[:-2], 1, weight.shape[-2] * weight.shape[-1])
        return f"; for depthwise weights of {self.convention.describe('', 'CM')}, pass weight.reshape{shape}"

    def check(self, weight: np.ndarray, bias: np.ndarray | None) -> None:
        convention, order = self.convention, "IO" if self.transposed else "OI"
        choice("method", self.method, ("auto", "direct"))
        layout = convention.describe("", order[::-1]) if self.channels_last else convention.describe(order, "")
        if weight.ndim != self.dimensions + 2 or not weight.size:
            raise ValueError(f"weight has shape {weight.shape}, but must be {layout}, and not empty")
        whole = convention.weight_parts(weight.shape)[0]
        if whole % integer("groups", self.groups, 1):
            raise ValueError(
                f"groups={self.groups} does not divide the {whole} {'inputs' if self.transposed else 'outputs'} of "
                f"weight, which is {layout}{self._advice(weight)}"
            )
        outputs = self.channels(weight)[1]
        if bias is not None and bias.shape != (outputs,):
            raise ValueError(
                f"bias has shape {bias.shape}, but weight, which is {layout}, has {outputs} outputs"
                + self._advice(weight)
            )

    def window(self, shape: Sequence[int], weight: np.ndarray) -> Window:
        geometry = shape, weight, self.stride, self.padding, self.dilation
        if self.transposed:
            return self.convention.transposed_window(*geometry, self.output_padding)
        return self.convention.window(*geometry)

    def layer(self, x: np.ndarray, weight: np.ndarray, bias: np.ndarray | None) -> tuple[Convolution, list[int]]:
        """The sizes, and the result's shape."""
        self.check(weight, bias)
        convention, (inputs, outputs), groups = self.convention, self.channels(weight), int(self.groups)
        convention.check_input(x)
        channel_axis = convention.channel_axis(x.ndim)
        if x.shape[channel_axis] != inputs:
            raise ValueError(
                f"x of shape {x.shape} has {x.shape[channel_axis]} channels, but weight of shape {weight.shape} takes "
                f"{inputs} with groups={groups} and channels_last={convention.channels_last}{self._advice(weight)}"
            )
        window = self.window(x.shape, weight)
        if any(axis.before + axis.size + axis.after > MAX_EXTENT for axis in window):
            raise ValueError(f"the result is too large: an axis has over {MAX_EXTENT} elements with its padding")
        shape = [axis.size if self.transposed else axis.outputs for axis in window]
        shape[channel_axis] = outputs
        whole, grouped, _ = convention.weight_parts(weight.shape)
        return Convolution(convention.axes(window), groups, grouped, whole // groups), shape


def check_layer(
    weight: np.ndarray, bias: np.ndarray | None, given: tuple[Any, ...], activation: str | None, workers: int | None
) -> None:
    """All that can be checked before there is an x."""
    options = ConvOptions(*given)
    options.check(weight, bias)
    check_finite(weight)
    _limits(activation)
    if workers is not None:
        threads.checked(workers)
    options.window([MAX_EXTENT // 2] * (options.dimensions + 1), weight)


def _plan_forward(
    x: np.ndarray, weight: np.ndarray, bias: np.ndarray | None, given: tuple[Any, ...], activation: str, kept: bool
) -> _passes.Pass | list[int]:
    """For an empty batch, just the result's shape."""
    options, limits = ConvOptions(*given), _limits(activation)
    (layer, shape), convention = options.layer(x, weight, bias), options.convention
    if not layer.cells:
        return shape
    if not options.transposed and _schedule.suits_planes(layer):
        return _passes.Planes(layer, convention, shape, weight.dtype, limits, options.method)
    task = _passes.Task(
        layer,
        convention,
        Array.of(x),
        shape,
        convention.kernels(Array.of(weight), layer.groups),
        options.method == "direct",
        None if bias is None else Array.of(bias),
        limits,
        kept,
    )
    return _passes.input_gradient(task) if options.transposed else _passes.forward(task)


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
        call = _ConvCall(None, workers, weight, bias, options, activation, store)
        return (
            _kinds.adapted(call.on_samples, options[1], workers, x=x)[0] if options[0] else call(_kinds.unlabelled(x))
        )
    dtype = _work(x)
    if store is not None and weight.dtype is not dtype:
        if dtype not in store:
            check_finite(weight := parameter(weight, "weight", dtype))
            store[dtype] = weight
        weight = store[dtype]
    weight, bias = parameter(weight, "weight", dtype), None if bias is None else parameter(bias, "bias", dtype)
    plan = for_layouts(_plan_forward, (x, weight, bias), (options, activation, store is not None))
    y, suspect = (np.empty(plan, dtype), 1) if isinstance(plan, list) else plan.run(x, weight, bias, store, workers)
    if suspect and store is None:  # scanning the weights on every call would cost as much as a small layer
        check_finite(weight)
    return y


class FixedLayer:
    """A layer with its own copy of the weights and options."""

    _dimensions: ClassVar[int]

    def __init__(
        self, weight: Any, bias: Any, options: tuple[Any, ...], activation: str | None, workers: int | None
    ) -> None:
        self._weight = parameter(weight, "weight").copy()
        self._bias = None if bias is None else parameter(bias, "bias").copy()
        self._options, self._activation, self._workers = copy.deepcopy(options), activation, workers
        self._prepared: _passes.Store = {}
        check_layer(self._weight, self._bias, self._options, activation, workers)

    def __call__(self, x: Any) -> np.ndarray:
        return conv(x, self._weight, self._bias, self._options, self._activation, self._workers, self._prepared)

    def __getstate__(self) -> dict[str, Any]:
        """Packed weights suit only this build and CPU."""
        return {**self.__dict__, "_prepared": {}}


@dataclasses.dataclass(frozen=True)
class _ConvCall(Call):
    """A convolution layer, for the adapters. The engine's cannot cut a transposed one into chunks."""

    weight: Any
    bias: Any
    options: tuple[Any, ...]
    activation: str | None
    store: _passes.Store | None

    def on_samples(self, x: np.ndarray, workers: int | None) -> list[np.ndarray]:
        return [conv(x, self.weight, self.bias, self.options, self.activation, workers, self.store)]

    def on_plain(self, x: np.ndarray) -> np.ndarray:
        return self.on_samples(x, self.workers)[0]

    def on_masked(self, x: np.ndarray, mask: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        y = self.on_plain(_kinds.with_nan(x, mask, "x"))
        return y, np.isnan(y)

    def outline(self, x: np.ndarray) -> Outline:
        options, weight = ConvOptions(*self.options), parameter(self.weight, "weight")
        bias = None if self.bias is None else parameter(self.bias, "bias")
        check_layer(weight, bias, self.options, self.activation, self.workers)
        shape, coupled = options.layer(x, weight, bias)[1], (options.convention.channel_axis(x.ndim),)
        return Outline(tuple(shape), _work(x), [options.window(x.shape, weight)], coupled)


def _plan_backward(
    grad: np.ndarray, x: np.ndarray, weight: np.ndarray, given: tuple[Any, ...], input_grad: bool
) -> tuple[_passes.Pass | None, _passes.WeightGradient | None]:
    options, input_grad = ConvOptions(*given), flag("input_grad", input_grad)
    (layer, shape), convention = options.layer(x, weight, None), options.convention
    check_gradient(grad, shape)
    if not layer.cells:
        return None, None
    kernels = convention.kernels(Array.of(weight), layer.groups)
    task = _passes.Task(layer, convention, Array.of(grad), x.shape, kernels, options.method == "direct")
    to_input = (_passes.forward if options.transposed else _passes.input_gradient)(task) if input_grad else None
    ends = (Array.of(x), Array.of(grad)) if options.transposed else (Array.of(grad), Array.of(x))
    return to_input, _passes.WeightGradient(layer, convention, *ends, weight.shape, weight.dtype)


def _plan_channel_sums(grad: np.ndarray, convention: Convention, dtype: np.dtype) -> _passes.WeightGradient:
    """As the bias's gradient in a layer of one tap and one input."""
    channels, ones = grad.shape[convention.channel_axis(grad.ndim)], (1,) * (convention.dimensions + 1)
    layer = Convolution(convention.axes(tuple(map(Axis.batch, grad.shape))), 1, 1, channels)
    x = Array(grad.shape, (0,) * grad.ndim, dtype)
    shape = (*ones, channels) if convention.channels_last else (channels, *ones)
    return _passes.WeightGradient(layer, convention, Array.of(grad), x, shape, dtype)


def _gradients(
    weight: Any, given: tuple[Any, ...], input_grad: bool, grad: np.ndarray, x: np.ndarray, workers: int | None
) -> tuple[Any, ...]:
    options, dtype = ConvOptions(*given), _work(x)
    grad, weight = _passes.readable_gradient(grad, x), parameter(weight, "weight", dtype)
    to_input, to_weights = for_layouts(_plan_backward, (grad, x, weight), (given, input_grad))
    dx, suspect = (None, 1) if to_input is None else to_input.run(grad, weight, None, None, workers)
    if suspect:
        check_finite(weight)
    if to_weights is None:
        dx = np.empty(x.shape, dtype) if input_grad else None
        return dx, np.zeros(weight.shape, dtype), np.zeros(options.channels(weight)[1], dtype)
    if not options.transposed:
        return dx, *to_weights.run(grad, x, workers)
    to_bias = for_layouts(_plan_channel_sums, (grad,), (options.convention, dtype))
    return dx, to_weights.run(x, grad, workers)[0], to_bias.run(grad, np.zeros(1, dtype), workers)[1]


def conv_backward(
    grad: Any, x: Any, weight: Any, options: tuple[Any, ...], input_grad: bool, workers: int | None
) -> tuple[Any, np.ndarray, np.ndarray]:
    gradients = functools.partial(_gradients, weight, options, input_grad)
    dx, dweight, dbias = _kinds.adapted(gradients, options[1], workers, grad=grad, x=x)
    return dx, dweight, dbias
