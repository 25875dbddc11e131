"""The way from a layer's public function to its result: take the arrays, find or make the plan, and run it."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import numpy as np

from convfast._engine import calls, targets, threads
from convfast._engine.arrays import FLOAT32, FLOAT64, as_array, natural_float
from convfast._engine.pooling import plan_pool
from convfast._engine.window import MAX_EXTENT, Padding, PerAxis, choice, integer, per_axis, result_shape
from convfast._native.signature import signature
from convfast.nn import _passes, _schedule
from convfast.nn._layouts import (
    Array,
    Convention,
    check_gradient,
    check_parameters,
    check_real,
    convolution,
    flag,
)

_KEPT_PLANS = 1024
_plans: dict[bytes | None, Any] = {}

Planned = TypeVar("Planned")


def forget_plans() -> None:
    _plans.clear()


def _plan(planner: Callable[..., Planned], arrays: tuple[np.ndarray | None, ...], options: tuple[Any, ...]) -> Planned:
    """`planner(*arrays, *options)`, which may use only the arrays' layouts."""
    key = signature(planner, arrays, (targets.current, *options))
    plan = _plans.get(key)
    if plan is None:
        plan = planner(*arrays, *options)
        if len(_plans) >= _KEPT_PLANS:
            forget_plans()
        if key is not None:
            _plans[key] = plan
    return plan


def _taken(value: Any, name: str) -> np.ndarray:
    """As a plain array, with NaN for a masked element."""
    if type(value) is np.ndarray:
        return value
    array = as_array(value, name)
    if not calls.is_masked(value):
        return array
    check_real(array.dtype, name)
    return np.where(value.mask, np.nan, array.astype(natural_float(array.dtype)))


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
    convention.window([*sides, inputs] if convention.channels_last else [inputs, *sides], weight, *options[1:4])


def _plan_forward(
    x: np.ndarray, weight: np.ndarray, bias: np.ndarray | None, given: tuple[Any, ...], activation: str, kept: bool
) -> _passes.Forward | _passes.Planes | list[int]:
    """For an empty batch, just the result's shape."""
    options, relu = ConvOptions(*given), is_relu(activation)
    convention = options.checked(weight, bias)
    layer, shape = convolution(convention, x, weight, *options[1:5])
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
    source = _taken(x, "x")
    dtype = _work(source)
    if store is not None and weight.dtype is not dtype:
        weight = store[dtype] = store[dtype] if dtype in store else parameter(weight, "weight", dtype)
    weight, bias = parameter(weight, "weight", dtype), None if bias is None else parameter(bias, "bias", dtype)
    plan = _plan(_plan_forward, (source, weight, bias), (options, activation, store is not None))
    y, suspect = (
        (np.empty(plan, dtype), 1) if isinstance(plan, list) else plan.run(source, weight, bias, store, workers)
    )
    if suspect:  # scanning the weights on every call would cost as much as a small layer
        check_finite(weight)
    return y if source is x or not calls.is_masked(x) else _masked(y)


def _plan_backward(
    grad: np.ndarray, x: np.ndarray, weight: np.ndarray, given: tuple[Any, ...], input_grad: bool
) -> tuple[_passes.Forward | _passes.InputGradient | _passes.NarrowInputGradient | None, _passes.WeightGradient | None]:
    options, input_grad = ConvOptions(*given), flag("input_grad", input_grad)
    convention = options.checked(weight, None)
    layer, shape = convolution(convention, x, weight, *options[1:5])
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
    to_input, to_weights = _plan(_plan_backward, (given, source, weight), (options, input_grad))
    dx, suspect = (None, 1) if to_input is None else to_input.run(given, weight, None, None, workers)
    if suspect:
        check_finite(weight)
    if to_weights is None:
        dx = np.empty(source.shape, weight.dtype) if input_grad else None
        outputs = weight.shape[-1 if ConvOptions(*options).channels_last else 0]
        dweight, dbias = np.zeros(weight.shape, weight.dtype), np.zeros(outputs, weight.dtype)
    else:
        dweight, dbias = to_weights.run(given, source, workers)
    if (source is not x and calls.is_masked(x)) or (given is not grad and calls.is_masked(grad)):
        return dx if dx is None else _masked(dx), _masked(dweight), _masked(dbias)
    return dx, dweight, dbias


def _plan_pool(
    x: np.ndarray,
    mask: np.ndarray | None,
    out: np.ndarray | None,
    operation: str,
    dimensions: int,
    kernel_size: PerAxis,
    stride: PerAxis | None,
    padding: Padding,
    ceil_mode: bool,
    counts_padding: bool,
    channels_last: bool,
) -> calls.Plan:
    convention = Convention(dimensions, flag("channels_last", channels_last))
    convention.check_input(x)
    sides = [integer("kernel_size", side, 1) for side in per_axis("kernel_size", kernel_size, dimensions)]
    stride = sides if stride is None else stride
    pads = convention.paddings(x.shape, sides, stride, padding)
    border = "constant" if flag("count_include_pad", counts_padding) else "ignore"
    geometry = sides, stride, pads, border, None, 1, flag("ceil_mode", ceil_mode), convention.spatial_axes(x.ndim)
    return plan_pool(x, mask, out, operation, *geometry, "propagate", None)


def pool(x: Any, options: tuple[Any, ...], workers: int | None) -> np.ndarray:
    """The options are those of `_plan_pool`."""
    return calls.call(_plan_pool, x, None, workers, options)


def _plan_pool_backward(grad: np.ndarray, x: np.ndarray, *options: Any) -> _passes.PoolGradient | None:
    (window,) = _plan_pool(x, None, None, *options).windows
    check_gradient(grad, result_shape(window))
    convention = Convention(options[1], bool(options[-1]))
    return _passes.PoolGradient(convention.axes(window), convention, Array.of(grad), Array.of(x)) if x.size else None


def pool_backward(grad: Any, x: Any, options: tuple[Any, ...], workers: int | None) -> np.ndarray:
    if workers is not None:
        threads.checked(workers)
    source = _taken(x, "x")
    given = _gradient(grad, source)
    plan = _plan(_plan_pool_backward, (given, source), options)
    if plan is None:
        dx = np.empty(source.shape, _work(source))
    else:
        dx = plan.run(given, source if options[0] == "max" else None, options[-2], workers)
    return _masked(dx) if calls.is_masked(x) or calls.is_masked(grad) else dx
