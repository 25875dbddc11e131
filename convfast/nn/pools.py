"""Pooling layers and their gradients."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from convfast._engine.core.validate import Padding, PerAxis
from convfast.nn import _pooling

if TYPE_CHECKING:
    from numpy.typing import ArrayLike


def max_pool1d(
    x: ArrayLike,
    kernel_size: PerAxis,
    stride: PerAxis | None = None,
    padding: Padding = 0,
    dilation: PerAxis = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
    *,
    channels_last: bool = False,
    workers: int | None = None,
) -> Any:
    """`max_pool2d` in one dimension."""
    options = ("max", 1, kernel_size, stride, padding, ceil_mode, channels_last, dilation)
    return _pooling.maximum(x, options, return_indices, workers)


def max_pool1d_backward(
    grad: ArrayLike,
    x: ArrayLike,
    kernel_size: PerAxis,
    stride: PerAxis | None = None,
    padding: Padding = 0,
    dilation: PerAxis = 1,
    ceil_mode: bool = False,
    *,
    indices: ArrayLike | None = None,
    channels_last: bool = False,
    workers: int | None = None,
) -> np.ndarray:
    """`max_pool2d_backward` in one dimension."""
    options = ("max", 1, kernel_size, stride, padding, ceil_mode, channels_last, dilation)
    return _pooling.maximum_backward(grad, x, indices, options, workers)


def max_pool2d(
    x: ArrayLike,
    kernel_size: PerAxis,
    stride: PerAxis | None = None,
    padding: Padding = 0,
    dilation: PerAxis = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
    *,
    channels_last: bool = False,
    workers: int | None = None,
) -> Any:
    """The maximum of each window of each channel, as in `torch.nn.functional`. Padding never wins.

    x: N×C×H×W, or with `channels_last` N×H×W×C; with or without the N.
    kernel_size, stride, dilation: an int, or one per axis. A stride of None is the kernel's size.
    padding: as in `conv2d`.
    ceil_mode: add a last, partial window if it starts before the data ends.
    return_indices: return `(y, indices)`, with the place of each maximum in its own flattened H×W plane.

    >>> max_pool2d([[[1, 5, 2, 4], [3, 0, 8, 6]]], 2)
    array([[[5, 8]]])
    """
    options = ("max", 2, kernel_size, stride, padding, ceil_mode, channels_last, dilation)
    return _pooling.maximum(x, options, return_indices, workers)


def max_pool2d_backward(
    grad: ArrayLike,
    x: ArrayLike,
    kernel_size: PerAxis,
    stride: PerAxis | None = None,
    padding: Padding = 0,
    dilation: PerAxis = 1,
    ceil_mode: bool = False,
    *,
    indices: ArrayLike | None = None,
    channels_last: bool = False,
    workers: int | None = None,
) -> np.ndarray:
    """The gradient of `max_pool2d` with respect to x, given that of its result. A tie goes to the first cell.

    indices: what `return_indices` gave, which saves finding the maxima again.

    >>> max_pool2d_backward([[[1, 2]]], [[[7, 7, 2, 4]]], (1, 2))
    array([[[1., 0., 0., 2.]]])
    """
    options = ("max", 2, kernel_size, stride, padding, ceil_mode, channels_last, dilation)
    return _pooling.maximum_backward(grad, x, indices, options, workers)


def max_pool3d(
    x: ArrayLike,
    kernel_size: PerAxis,
    stride: PerAxis | None = None,
    padding: Padding = 0,
    dilation: PerAxis = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
    *,
    channels_last: bool = False,
    workers: int | None = None,
) -> Any:
    """`max_pool2d` in three dimensions."""
    options = ("max", 3, kernel_size, stride, padding, ceil_mode, channels_last, dilation)
    return _pooling.maximum(x, options, return_indices, workers)


def max_pool3d_backward(
    grad: ArrayLike,
    x: ArrayLike,
    kernel_size: PerAxis,
    stride: PerAxis | None = None,
    padding: Padding = 0,
    dilation: PerAxis = 1,
    ceil_mode: bool = False,
    *,
    indices: ArrayLike | None = None,
    channels_last: bool = False,
    workers: int | None = None,
) -> np.ndarray:
    """`max_pool2d_backward` in three dimensions."""
    options = ("max", 3, kernel_size, stride, padding, ceil_mode, channels_last, dilation)
    return _pooling.maximum_backward(grad, x, indices, options, workers)


def avg_pool1d(
    x: ArrayLike,
    kernel_size: PerAxis,
    stride: PerAxis | None = None,
    padding: Padding = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
    *,
    channels_last: bool = False,
    workers: int | None = None,
) -> np.ndarray:
    """`avg_pool2d` in one dimension."""
    options = ("mean", 1, kernel_size, stride, padding, ceil_mode, channels_last, 1, count_include_pad)
    return _pooling.mean(x, (*options, divisor_override), workers)


def avg_pool1d_backward(
    grad: ArrayLike,
    x: ArrayLike,
    kernel_size: PerAxis,
    stride: PerAxis | None = None,
    padding: Padding = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
    *,
    channels_last: bool = False,
    workers: int | None = None,
) -> np.ndarray:
    """`avg_pool2d_backward` in one dimension."""
    options = ("mean", 1, kernel_size, stride, padding, ceil_mode, channels_last, 1, count_include_pad)
    return _pooling.mean_backward(grad, x, (*options, divisor_override), workers)


def avg_pool2d(
    x: ArrayLike,
    kernel_size: PerAxis,
    stride: PerAxis | None = None,
    padding: Padding = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
    *,
    channels_last: bool = False,
    workers: int | None = None,
) -> np.ndarray:
    """The mean of each window of each channel. See `max_pool2d` for the options.

    count_include_pad: padding counts as zeros; if False, it does not count.
    divisor_override: divide each sum by this, in place of its number of cells.

    >>> avg_pool2d([[[1, 5, 2, 4], [3, 3, 8, 6]]], 2)
    array([[[3., 5.]]])
    """
    options = ("mean", 2, kernel_size, stride, padding, ceil_mode, channels_last, 1, count_include_pad)
    return _pooling.mean(x, (*options, divisor_override), workers)


def avg_pool2d_backward(
    grad: ArrayLike,
    x: ArrayLike,
    kernel_size: PerAxis,
    stride: PerAxis | None = None,
    padding: Padding = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
    *,
    channels_last: bool = False,
    workers: int | None = None,
) -> np.ndarray:
    """The gradient of `avg_pool2d` with respect to x, given that of its result. Only x's shape and type matter.

    >>> avg_pool2d_backward([[[1, 2]]], [[[7, 7, 2, 4]]], (1, 2))
    array([[[0.5, 0.5, 1. , 1. ]]])
    """
    options = ("mean", 2, kernel_size, stride, padding, ceil_mode, channels_last, 1, count_include_pad)
    return _pooling.mean_backward(grad, x, (*options, divisor_override), workers)


def avg_pool3d(
    x: ArrayLike,
    kernel_size: PerAxis,
    stride: PerAxis | None = None,
    padding: Padding = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
    *,
    channels_last: bool = False,
    workers: int | None = None,
) -> np.ndarray:
    """`avg_pool2d` in three dimensions."""
    options = ("mean", 3, kernel_size, stride, padding, ceil_mode, channels_last, 1, count_include_pad)
    return _pooling.mean(x, (*options, divisor_override), workers)


def avg_pool3d_backward(
    grad: ArrayLike,
    x: ArrayLike,
    kernel_size: PerAxis,
    stride: PerAxis | None = None,
    padding: Padding = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
    *,
    channels_last: bool = False,
    workers: int | None = None,
) -> np.ndarray:
    """`avg_pool2d_backward` in three dimensions."""
    options = ("mean", 3, kernel_size, stride, padding, ceil_mode, channels_last, 1, count_include_pad)
    return _pooling.mean_backward(grad, x, (*options, divisor_override), workers)
