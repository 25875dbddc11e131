"""Correlation and convolution."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from convfast._engine.calls import Plan, call, is_lazy, split_mask
from convfast._engine.filtering import plan_bank, plan_filter
from convfast._engine.window import Border, Padding, PerAxis, filtered_axes, is_sequence, per_axis
from convfast.kernels._separable import Separable, gaussian_vector

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, DTypeLike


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
    nan: "propagate", or "omit" to leave NaNs out and rescale the remaining weights.
    dtype, out: the result's type or place. Integers round to nearest and saturate.
    method: "auto", "direct", or "fft", whose round-off and NaNs may spread beyond a window.
    workers: threads for this call; -1 is every core.

    >>> correlate([1, 2, 4, 8], [-1, 1], padding="valid")
    array([1., 2., 4.])
    """
    options = (kernel, False, padding, border, fill, stride, dilation, axes, nan, dtype, method)
    return call(plan_filter, x, out, workers, options)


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
    options = (kernel, True, padding, border, fill, stride, dilation, axes, nan, dtype, method)
    return call(plan_filter, x, out, workers, options)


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
    if isinstance(kernels, Mapping):
        kernels = list(kernels.values())
    elif not is_sequence(kernels):
        if isinstance(kernels, (str, np.ndarray)) or not isinstance(kernels, Iterable):
            raise TypeError(f"kernels must be a sequence, an array or a mapping of kernels, not {kernels!r}")
        kernels = list(kernels)
    return call(
        plan_bank, x, out, workers, (kernels, padding, border, fill, stride, dilation, axes, nan, dtype, method)
    )


def _plan_gaussian(
    x: np.ndarray, mask: np.ndarray | None, out: np.ndarray | None, sigma: Any, order: Any, truncate: float, axes: Any,
    padding: Padding, border: Border, fill: Any, stride: PerAxis, dilation: PerAxis, *rest: Any,
) -> Plan:  # fmt: skip
    axes = filtered_axes(x.shape, axes, len(sigma) if is_sequence(sigma) else None, "sigma")
    settings = zip(per_axis("sigma", sigma, len(axes)), per_axis("order", order, len(axes)))
    kernel = Separable(*(gaussian_vector(width, derivative, truncate) for width, derivative in settings))
    return plan_filter(x, mask, out, kernel, False, padding, border, fill, stride, dilation, axes, *rest)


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

    `sigma` and `order` may be given per axis; a sigma of 0 leaves its axis alone. See `correlate` for the rest.

    >>> gaussian_filter([0, 0, 1, 0, 0], 0.5).round(2)
    array([0.  , 0.11, 0.79, 0.11, 0.  ])
    """
    options = (sigma, order, truncate, axes, padding, border, fill, stride, dilation, nan, dtype, method)
    return call(_plan_gaussian, x, out, workers, options)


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
    if is_lazy(x):
        x = np.empty(x.chunksize, x.dtype)  # type: ignore[union-attr]
    options = (kernel, False, padding, border, fill, stride, dilation, axes, nan, dtype, method)
    return plan_filter(*split_mask(x), out, *options).explanation
