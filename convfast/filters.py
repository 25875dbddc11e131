"""Correlation and convolution."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from numbers import Integral
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy import ndarray  # a call would pay 30 ns to look it up in the module

from convfast._engine.core.validate import (
    Border,
    Padding,
    PerAxis,
    as_array,
    filtered_axes,
    is_instance,
    is_sequence,
    per_axis,
)
from convfast._engine.frontend.call import call
from convfast._engine.frontend.keywords import teaching
from convfast._engine.frontend.kinds import LABELLED_KINDS, adapter_for, is_lazy, is_masked
from convfast._engine.frontend.labelled import LabelledCall
from convfast._engine.ops.correlate.request import FilterRequest, Kernel, KernelForm
from convfast._engine.runtime.plan import Derived, Plan
from convfast.kernels._gaussians import gaussian_vector
from convfast.kernels._separable import Separable

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, DTypeLike


def _as_kernel(kernel: Any, name: str = "kernel") -> Kernel:
    """In the form that the engine reads."""
    if type(kernel) is ndarray:
        return kernel
    if isinstance(kernel, Separable):
        return kernel.vectors
    if (is_masked(kernel) or is_instance(kernel, "astropy.utils.masked", "Masked")) and kernel.mask.any():
        raise ValueError(f"{name} has masked elements; give them a weight with filled(0)")
    return as_array(kernel, name)


@teaching
def correlate(
    x: ArrayLike,
    kernel: ArrayLike,
    *,
    padding: Padding = "same",
    border: Border = "constant",
    fill: complex | None = None,
    stride: PerAxis = 1,
    dilation: PerAxis = 1,
    axes: PerAxis | None = None,
    nan: str = "propagate",
    dtype: DTypeLike | None = None,
    out: np.ndarray | None = None,
    method: str = "auto",
    workers: int | None = None,
) -> np.ndarray:
    """Slide a kernel over x: `y[i] = sum(kernel[j] * x[i*stride + j*dilation - before] for j)` on each axis.

    padding: "valid", "same", "same_after", "full", "causal", an int, or an int or (before, after) per axis.
    border: what lies outside, as in `numpy.pad`: "constant", "edge", "symmetric", "reflect" or "wrap".
    fill: the value of a constant border. None is 0, or NaN under `nan="omit"`.
    stride, dilation: an int, or one per filtered axis.
    axes: the axes of x that the kernel's axes run along. Needed if the kernel has fewer dimensions than x.
        One that has as many broadcasts along the other axes, which gives each row or channel its own.
    nan: "propagate", or "omit" to give each NaN the mean of its window's other cells, weighted by `abs(kernel)`.
    dtype, out: the result's type or place. Integers round to nearest and saturate.
    method: "auto", "direct", or "fft", whose round-off may spread beyond a window.
    workers: threads for this call; -1 is every core.

    >>> correlate([1, 2, 4, 8], [-1, 1], padding="valid")
    array([1., 2., 4.])
    """
    options = (False, padding, border, fill, stride, dilation, axes, nan, dtype, method)
    return call(FilterRequest, options, x, kernel if type(kernel) is ndarray else _as_kernel(kernel), out, workers)


@teaching
def convolve(
    x: ArrayLike,
    kernel: ArrayLike,
    *,
    padding: Padding = "same",
    border: Border = "constant",
    fill: complex | None = None,
    stride: PerAxis = 1,
    dilation: PerAxis = 1,
    axes: PerAxis | None = None,
    nan: str = "propagate",
    dtype: DTypeLike | None = None,
    out: np.ndarray | None = None,
    method: str = "auto",
    workers: int | None = None,
) -> np.ndarray:
    """`correlate` with the kernel reversed on every axis.

    >>> convolve([1, 2, 3], [1, 10], padding="full")
    array([ 1., 12., 23., 30.])
    """
    options = (True, padding, border, fill, stride, dilation, axes, nan, dtype, method)
    return call(FilterRequest, options, x, kernel if type(kernel) is ndarray else _as_kernel(kernel), out, workers)


@teaching
def filter_bank(
    x: ArrayLike,
    kernels: Iterable[ArrayLike] | Mapping[Any, ArrayLike],
    *,
    padding: Padding = "same",
    border: Border = "constant",
    fill: complex | None = None,
    stride: PerAxis = 1,
    dilation: PerAxis = 1,
    axes: PerAxis | None = None,
    nan: str = "propagate",
    dtype: DTypeLike | None = None,
    out: np.ndarray | None = None,
    method: str = "auto",
    workers: int | None = None,
) -> np.ndarray:
    """`correlate` with each kernel of a sequence, an array or a mapping's values, stacked on a new first axis.

    >>> filter_bank([1, 2, 4], [[1, 1], [-1, 1]], padding="valid")
    array([[3., 6.],
           [1., 2.]])
    """
    keys = None
    if isinstance(kernels, Mapping):
        keys, kernels = list(kernels), kernels.values()
    elif not is_sequence(kernels) and (isinstance(kernels, (str, np.ndarray)) or not isinstance(kernels, Iterable)):
        raise TypeError(f"kernels must be a sequence, an array or a mapping of kernels, not {kernels!r}")
    bank = [_as_kernel(kernel, f"kernels[{index}]") for index, kernel in enumerate(kernels)]
    options = (False, padding, border, fill, stride, dilation, axes, nan, dtype, method)
    return call(FilterRequest, options, x, bank, out, workers, keys)


class _GaussianRequest(NamedTuple):
    """The options of a Gaussian filter. Its stencil is sigma."""

    order: PerAxis
    truncate: float
    options: tuple[Any, ...]  # those of a FilterRequest

    @property
    def base(self) -> FilterRequest:
        return FilterRequest(*self.options)

    def rebased(self, base: FilterRequest) -> _GaussianRequest:
        return self._replace(options=base)

    def plan(self, x: np.ndarray, sigma: Any, out: np.ndarray | None) -> Plan:
        request = self.base
        axes = filtered_axes(x.shape, request.axes, len(sigma) if is_sequence(sigma) else None, "sigma")
        orders, truncate = per_axis("order", self.order, len(axes)), self.truncate
        if request.method == "auto" and any(isinstance(order, Integral) and order % 2 for order in orders):
            request = request._replace(method="direct")  # an FFT would leave round-off on flat data
        plan = request._replace(axes=axes).plan_for(x, {"sigma": KernelForm(len(axes))}, out)
        is_alike = not is_sequence(sigma) and not is_sequence(self.order)

        def weights(sigma: Any) -> tuple[Plan, Kernel]:
            if is_alike:
                return plan, (gaussian_vector(sigma, orders[0], truncate),) * len(orders)
            sigmas = per_axis("sigma", sigma, len(orders))
            return plan, tuple(gaussian_vector(width, order, truncate) for width, order in zip(sigmas, orders))

        return Derived(plan, weights)


@teaching
def gaussian_filter(
    x: ArrayLike,
    sigma: float | Sequence[float],
    *,
    order: PerAxis = 0,
    truncate: float = 4.0,
    padding: Padding = "same",
    border: Border = "symmetric",
    fill: complex | None = None,
    stride: PerAxis = 1,
    dilation: PerAxis = 1,
    axes: PerAxis | None = None,
    nan: str = "propagate",
    dtype: DTypeLike | None = None,
    out: np.ndarray | None = None,
    method: str = "auto",
    workers: int | None = None,
) -> np.ndarray:
    """Blur with a Gaussian of radius `int(truncate*sigma + 0.5)`, or take its derivative of some `order`.

    A derivative is exact on polynomials of its order's degree, and its radius is at least half the order. `sigma` and
    `order` may be given per axis; a sigma of 0 leaves its axis alone. See `correlate` for the rest.

    >>> gaussian_filter([0, 0, 1, 0, 0], 0.5).round(2)
    array([0.  , 0.11, 0.79, 0.11, 0.  ])
    """
    options = (False, padding, border, fill, stride, dilation, axes, nan, dtype, method)
    return call(_GaussianRequest, (order, truncate, options), x, sigma, out, workers)


@teaching
def explain(
    x: ArrayLike,
    kernel: ArrayLike,
    *,
    padding: Padding = "same",
    border: Border = "constant",
    fill: complex | None = None,
    stride: PerAxis = 1,
    dilation: PerAxis = 1,
    axes: PerAxis | None = None,
    nan: str = "propagate",
    dtype: DTypeLike | None = None,
    out: np.ndarray | None = None,
    method: str = "auto",
    workers: int | None = None,
) -> str:
    """Which algorithm `correlate` would run with these arguments, and why. The first word names it.

    >>> explain(np.zeros((500, 500)), np.outer(np.hanning(15), np.hanning(15))).split(":")[0]
    'separable'
    """
    request = FilterRequest(False, padding, border, fill, stride, dilation, axes, nan, dtype, method)
    filtering = LabelledCall(out, workers, request, _as_kernel(kernel))
    if unwrap := getattr(adapter_for(x, LABELLED_KINDS), "unwrap", None):
        filtering, x = unwrap(filtering, x)
    if is_lazy(x):
        x = np.empty(x.chunksize, x.dtype)  # type: ignore[union-attr]
    reasons = filtering.outline(as_array(x, "x")).reasons
    return "\n".join(reasons) or "direct: the result is empty"
