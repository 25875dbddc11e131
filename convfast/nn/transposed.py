"""Transposed convolution layers and their gradients."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from convfast._engine.core.validate import Padding, PerAxis
from convfast.nn import _calls

if TYPE_CHECKING:
    from numpy.typing import ArrayLike


def conv_transpose1d(
    x: ArrayLike,
    weight: ArrayLike,
    bias: ArrayLike | None = None,
    stride: PerAxis = 1,
    padding: Padding = 0,
    output_padding: PerAxis = 0,
    groups: int = 1,
    dilation: PerAxis = 1,
    *,
    channels_last: bool = False,
    activation: str | None = None,
    method: str = "auto",
    workers: int | None = None,
) -> np.ndarray:
    """`conv_transpose2d` in one dimension: N×C×L and I×O×L, or with `channels_last` N×L×C and L×O×I."""
    options = (True, 1, stride, padding, dilation, groups, channels_last, method, output_padding)
    return _calls.conv(x, weight, bias, options, activation, workers)


def conv_transpose1d_backward(
    grad: ArrayLike,
    x: ArrayLike,
    weight: ArrayLike,
    stride: PerAxis = 1,
    padding: Padding = 0,
    output_padding: PerAxis = 0,
    groups: int = 1,
    dilation: PerAxis = 1,
    *,
    channels_last: bool = False,
    input_grad: bool = True,
    method: str = "auto",
    workers: int | None = None,
) -> tuple[Any, np.ndarray, np.ndarray]:
    """The gradients `(dx, dweight, dbias)` of `conv_transpose1d`; see `conv2d_backward`."""
    options = (True, 1, stride, padding, dilation, groups, channels_last, method, output_padding)
    return _calls.conv_backward(grad, x, weight, options, input_grad, workers)


def conv_transpose2d(
    x: ArrayLike,
    weight: ArrayLike,
    bias: ArrayLike | None = None,
    stride: PerAxis = 1,
    padding: Padding = 0,
    output_padding: PerAxis = 0,
    groups: int = 1,
    dilation: PerAxis = 1,
    *,
    channels_last: bool = False,
    activation: str | None = None,
    method: str = "auto",
    workers: int | None = None,
) -> np.ndarray:
    """Each cell of x adds a scaled copy of its weights to the result, as in `torch.nn.functional`.

    x: N×C×H×W, with or without the N.
    weight: I×O×H×W, where I is C, and O is the number of output channels in each group.
    stride: the distance between the copies of neighbouring cells.
    padding: cells to crop from the result: an int, or one int or (before, after) pair per axis; or Keras's "same",
        which gives size * stride cells, or "valid".
    output_padding: cells to add at the end of each axis; fewer than the stride or the dilation.
    channels_last: x is N×H×W×C and weight H×W×O×I, as in Keras.

    See `conv2d` for the rest.

    >>> conv_transpose2d([[[1, 2]]], [[[[1, 10, 100]]]], stride=2)
    array([[[  1.,  10., 102.,  20., 200.]]])
    """
    options = (True, 2, stride, padding, dilation, groups, channels_last, method, output_padding)
    return _calls.conv(x, weight, bias, options, activation, workers)


def conv_transpose2d_backward(
    grad: ArrayLike,
    x: ArrayLike,
    weight: ArrayLike,
    stride: PerAxis = 1,
    padding: Padding = 0,
    output_padding: PerAxis = 0,
    groups: int = 1,
    dilation: PerAxis = 1,
    *,
    channels_last: bool = False,
    input_grad: bool = True,
    method: str = "auto",
    workers: int | None = None,
) -> tuple[Any, np.ndarray, np.ndarray]:
    """The gradients `(dx, dweight, dbias)` of `conv_transpose2d`; see `conv2d_backward`."""
    options = (True, 2, stride, padding, dilation, groups, channels_last, method, output_padding)
    return _calls.conv_backward(grad, x, weight, options, input_grad, workers)


def conv_transpose3d(
    x: ArrayLike,
    weight: ArrayLike,
    bias: ArrayLike | None = None,
    stride: PerAxis = 1,
    padding: Padding = 0,
    output_padding: PerAxis = 0,
    groups: int = 1,
    dilation: PerAxis = 1,
    *,
    channels_last: bool = False,
    activation: str | None = None,
    method: str = "auto",
    workers: int | None = None,
) -> np.ndarray:
    """`conv_transpose2d` in three dimensions: its weights are I×O×D×H×W, or with `channels_last` D×H×W×O×I."""
    options = (True, 3, stride, padding, dilation, groups, channels_last, method, output_padding)
    return _calls.conv(x, weight, bias, options, activation, workers)


def conv_transpose3d_backward(
    grad: ArrayLike,
    x: ArrayLike,
    weight: ArrayLike,
    stride: PerAxis = 1,
    padding: Padding = 0,
    output_padding: PerAxis = 0,
    groups: int = 1,
    dilation: PerAxis = 1,
    *,
    channels_last: bool = False,
    input_grad: bool = True,
    method: str = "auto",
    workers: int | None = None,
) -> tuple[Any, np.ndarray, np.ndarray]:
    """The gradients `(dx, dweight, dbias)` of `conv_transpose3d`; see `conv2d_backward`."""
    options = (True, 3, stride, padding, dilation, groups, channels_last, method, output_padding)
    return _calls.conv_backward(grad, x, weight, options, input_grad, workers)


class _ConvTranspose(_calls.FixedLayer):
    """The arguments that every number of dimensions shares."""

    def __init__(
        self,
        weight: ArrayLike,
        bias: ArrayLike | None = None,
        stride: PerAxis = 1,
        padding: Padding = 0,
        output_padding: PerAxis = 0,
        groups: int = 1,
        dilation: PerAxis = 1,
        *,
        channels_last: bool = False,
        activation: str | None = None,
        method: str = "auto",
        workers: int | None = None,
    ) -> None:
        options = (True, self._dimensions, stride, padding, dilation, groups, channels_last, method, output_padding)
        super().__init__(weight, bias, options, activation, workers)


class ConvTranspose1d(_ConvTranspose):
    """`conv_transpose1d` with fixed weights; see `Conv2d`."""

    _dimensions = 1


class ConvTranspose2d(_ConvTranspose):
    """`conv_transpose2d` with fixed weights; see `Conv2d`."""

    _dimensions = 2


class ConvTranspose3d(_ConvTranspose):
    """`conv_transpose3d` with fixed weights; see `Conv2d`."""

    _dimensions = 3
