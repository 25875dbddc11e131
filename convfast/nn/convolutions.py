"""Convolution layers and their gradients."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from convfast._engine.core.validate import Padding, PerAxis
from convfast.nn import _calls

if TYPE_CHECKING:
    from numpy.typing import ArrayLike


def conv1d(
    x: ArrayLike,
    weight: ArrayLike,
    bias: ArrayLike | None = None,
    stride: PerAxis = 1,
    padding: Padding = 0,
    dilation: PerAxis = 1,
    groups: int = 1,
    *,
    channels_last: bool = False,
    activation: str | None = None,
    method: str = "auto",
    workers: int | None = None,
) -> np.ndarray:
    """`conv2d` in one dimension: N×C×L and O×I×L, or with `channels_last` N×L×C and L×I×O."""
    options = (False, 1, stride, padding, dilation, groups, channels_last, method)
    return _calls.conv(x, weight, bias, options, activation, workers)


def conv1d_backward(
    grad: ArrayLike,
    x: ArrayLike,
    weight: ArrayLike,
    stride: PerAxis = 1,
    padding: Padding = 0,
    dilation: PerAxis = 1,
    groups: int = 1,
    *,
    channels_last: bool = False,
    input_grad: bool = True,
    method: str = "auto",
    workers: int | None = None,
) -> tuple[Any, np.ndarray, np.ndarray]:
    """The gradients `(dx, dweight, dbias)` of `conv1d`; see `conv2d_backward`."""
    options = (False, 1, stride, padding, dilation, groups, channels_last, method)
    return _calls.conv_backward(grad, x, weight, options, input_grad, workers)


def conv2d(
    x: ArrayLike,
    weight: ArrayLike,
    bias: ArrayLike | None = None,
    stride: PerAxis = 1,
    padding: Padding = 0,
    dilation: PerAxis = 1,
    groups: int = 1,
    *,
    channels_last: bool = False,
    activation: str | None = None,
    method: str = "auto",
    workers: int | None = None,
) -> np.ndarray:
    """The 2-D correlation of x with each output's weights, summed over input channels, as in `torch.nn.functional`.

    x: N×C×H×W, with or without the N. Its type sets the result's, as in `convfast.correlate`.
    weight: O×I×H×W, where I is C / groups.
    bias: one number for each output channel, or None.
    stride, dilation: an int, or one per axis. A sequence of one value stands for every axis.
    padding: an int, one int or (before, after) pair per axis, "valid", "causal", or TensorFlow's "same".
    channels_last: x is N×H×W×C and weight H×W×I×O, as in Keras.
    activation: None, "relu" or "relu6".
    method: "auto", or "direct" to rule out Winograd's algorithm and the FFT.

    >>> conv2d([[[1, 2, 3], [4, 5, 6]]], [[[[1, -1]]], [[[1, 1]]]], [0, 10])
    array([[[-1., -1.],
            [-1., -1.]],
    <BLANKLINE>
           [[13., 15.],
            [19., 21.]]])
    """
    options = (False, 2, stride, padding, dilation, groups, channels_last, method)
    return _calls.conv(x, weight, bias, options, activation, workers)


def conv2d_backward(
    grad: ArrayLike,
    x: ArrayLike,
    weight: ArrayLike,
    stride: PerAxis = 1,
    padding: Padding = 0,
    dilation: PerAxis = 1,
    groups: int = 1,
    *,
    channels_last: bool = False,
    input_grad: bool = True,
    method: str = "auto",
    workers: int | None = None,
) -> tuple[Any, np.ndarray, np.ndarray]:
    """The gradients `(dx, dweight, dbias)` of `conv2d`, given that of its result, each in its array's layout.

    grad: the gradient before the activation; after a ReLU, pass `grad * (y > 0)`.
    input_grad: False skips dx, which a network's first layer does not need, and gives None for it.

    >>> conv2d_backward([[[1, 10]]], [[[1, 2, 3]]], [[[[1, -1]]]])
    (array([[[  1.,   9., -10.]]]), array([[[[21., 32.]]]]), array([11.]))
    """
    options = (False, 2, stride, padding, dilation, groups, channels_last, method)
    return _calls.conv_backward(grad, x, weight, options, input_grad, workers)


def conv3d(
    x: ArrayLike,
    weight: ArrayLike,
    bias: ArrayLike | None = None,
    stride: PerAxis = 1,
    padding: Padding = 0,
    dilation: PerAxis = 1,
    groups: int = 1,
    *,
    channels_last: bool = False,
    activation: str | None = None,
    method: str = "auto",
    workers: int | None = None,
) -> np.ndarray:
    """`conv2d` in three dimensions: N×C×D×H×W and O×I×D×H×W, or with `channels_last` N×D×H×W×C and D×H×W×I×O."""
    options = (False, 3, stride, padding, dilation, groups, channels_last, method)
    return _calls.conv(x, weight, bias, options, activation, workers)


def conv3d_backward(
    grad: ArrayLike,
    x: ArrayLike,
    weight: ArrayLike,
    stride: PerAxis = 1,
    padding: Padding = 0,
    dilation: PerAxis = 1,
    groups: int = 1,
    *,
    channels_last: bool = False,
    input_grad: bool = True,
    method: str = "auto",
    workers: int | None = None,
) -> tuple[Any, np.ndarray, np.ndarray]:
    """The gradients `(dx, dweight, dbias)` of `conv3d`; see `conv2d_backward`."""
    options = (False, 3, stride, padding, dilation, groups, channels_last, method)
    return _calls.conv_backward(grad, x, weight, options, input_grad, workers)


class _Conv(_calls.FixedLayer):
    """The arguments that every number of dimensions shares."""

    def __init__(
        self,
        weight: ArrayLike,
        bias: ArrayLike | None = None,
        stride: PerAxis = 1,
        padding: Padding = 0,
        dilation: PerAxis = 1,
        groups: int = 1,
        *,
        channels_last: bool = False,
        activation: str | None = None,
        method: str = "auto",
        workers: int | None = None,
    ) -> None:
        options = (False, self._dimensions, stride, padding, dilation, groups, channels_last, method)
        super().__init__(weight, bias, options, activation, workers)


class Conv1d(_Conv):
    """`conv1d` with fixed weights; see `Conv2d`."""

    _dimensions = 1


class Conv2d(_Conv):
    """`conv2d` with fixed weights and options. It copies the weights, and packs them on its first call only.

    >>> layer = Conv2d([[[[1, -1]]]], activation="relu")
    >>> layer([[[3, 1, 4]]])
    array([[[2., 0.]]])
    """

    _dimensions = 2


class Conv3d(_Conv):
    """`conv3d` with fixed weights; see `Conv2d`."""

    _dimensions = 3
