"""Stands in for OpenCV's linear filters, `dilate` and `erode`. Other names are OpenCV's own.

Sizes and anchors are in OpenCV's order, (x, y). Integer results are rounded, and saturate.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from convfast.compat import _cv2_steps as translate
from convfast.compat._cv2_arguments import FILTERED, ISOLATED, images, matrix
from convfast.compat._hosts import Host, host_class
from convfast.compat._steps import run

Pair: TypeAlias = Sequence[int] | None

BORDER_CONSTANT, BORDER_REPLICATE, BORDER_REFLECT, BORDER_WRAP, BORDER_REFLECT_101, BORDER_TRANSPARENT = range(6)
BORDER_DEFAULT = BORDER_REFLECT101 = BORDER_REFLECT_101
BORDER_ISOLATED = ISOLATED
CV_8U, CV_8S, CV_16U, CV_16S, CV_32S, CV_32F, CV_64F = range(7)
ALGO_HINT_DEFAULT, ALGO_HINT_ACCURATE, ALGO_HINT_APPROX = range(3)
MORPH_RECT, MORPH_CROSS, MORPH_ELLIPSE = range(3)
FILTER_SCHARR = -1

_SUMMED = FILTERED.union(map(np.dtype, ("i4", "i8")))
_ORDERED = FILTERED | {np.dtype(bool)}

_host = Host("cv2")


def __getattr__(name: str) -> Any:
    return host_class("cv2", name) if name == "error" else _host.attribute(name)


@_host.drop_in
def filter2D(
    src: np.ndarray, ddepth: int, kernel: np.ndarray, dst: np.ndarray | None = None, anchor: Pair = (-1, -1),
    delta: float = 0, borderType: int = BORDER_DEFAULT,
) -> np.ndarray:  # fmt: skip
    """Correlates each channel with the kernel, and adds `delta`.

    >>> filter2D(np.array([[10, 100, 200]], np.uint8), -1, np.array([[1, 1, 0]]))
    array([[110, 110, 255]], dtype=uint8)
    """
    return run(translate.dense, *images(src, ddepth, dst), matrix(kernel, "kernel"), anchor, delta, borderType)


@_host.drop_in
def sepFilter2D(
    src: np.ndarray, ddepth: int, kernelX: np.ndarray, kernelY: np.ndarray, dst: np.ndarray | None = None,
    anchor: Pair = (-1, -1), delta: float = 0, borderType: int = BORDER_DEFAULT,
) -> np.ndarray:  # fmt: skip
    """Correlates the rows with `kernelX` and the columns with `kernelY`, and adds `delta`."""
    across, down = matrix(kernelX, "kernelX"), matrix(kernelY, "kernelY")
    return run(translate.separable, *images(src, ddepth, dst), across, down, anchor, delta, borderType)


@_host.drop_in
def GaussianBlur(
    src: np.ndarray, ksize: Pair, sigmaX: float, dst: np.ndarray | None = None, sigmaY: float = 0,
    borderType: int = BORDER_DEFAULT, hint: int = ALGO_HINT_DEFAULT,
) -> np.ndarray:  # fmt: skip
    """Blurs with a Gaussian. A size of 0 follows from its sigma, and a sigma of 0 from its size. `hint` is unused."""
    return run(translate.gaussian, *images(src, -1, dst), ksize, sigmaX, sigmaY, borderType)


@_host.drop_in
def blur(
    src: np.ndarray, ksize: Pair, dst: np.ndarray | None = None, anchor: Pair = (-1, -1),
    borderType: int = BORDER_DEFAULT,
) -> np.ndarray:  # fmt: skip
    """The mean over a box."""
    return run(translate.box, *images(src, -1, dst, _SUMMED), ksize, anchor, True, borderType)


@_host.drop_in
def boxFilter(
    src: np.ndarray, ddepth: int, ksize: Pair, dst: np.ndarray | None = None, anchor: Pair = (-1, -1),
    normalize: bool = True, borderType: int = BORDER_DEFAULT,
) -> np.ndarray:  # fmt: skip
    """The mean over a box, or its sum."""
    return run(translate.box, *images(src, ddepth, dst, _SUMMED), ksize, anchor, normalize, borderType)


@_host.drop_in
def Sobel(
    src: np.ndarray, ddepth: int, dx: int, dy: int, dst: np.ndarray | None = None, ksize: int = 3, scale: float = 1,
    delta: float = 0, borderType: int = BORDER_DEFAULT,
) -> np.ndarray:  # fmt: skip
    """Sobel's derivative of orders `dx` and `dy`."""
    return run(translate.derivative, *images(src, ddepth, dst), dx, dy, ksize, scale, delta, borderType)


@_host.drop_in
def Scharr(
    src: np.ndarray, ddepth: int, dx: int, dy: int, dst: np.ndarray | None = None, scale: float = 1,
    delta: float = 0, borderType: int = BORDER_DEFAULT,
) -> np.ndarray:  # fmt: skip
    """Scharr's first derivative along x or y."""
    return run(translate.derivative, *images(src, ddepth, dst), dx, dy, FILTER_SCHARR, scale, delta, borderType)


@_host.drop_in
def Laplacian(
    src: np.ndarray, ddepth: int, dst: np.ndarray | None = None, ksize: int = 1, scale: float = 1,
    delta: float = 0, borderType: int = BORDER_DEFAULT,
) -> np.ndarray:  # fmt: skip
    """The sum of Sobel's second derivatives along x and y."""
    return run(translate.laplacian, *images(src, ddepth, dst), ksize, scale, delta, borderType)


@_host.drop_in
def dilate(
    src: np.ndarray, kernel: np.ndarray | None, dst: np.ndarray | None = None, anchor: Pair = (-1, -1),
    iterations: int = 1, borderType: int = BORDER_CONSTANT, borderValue: float | Sequence[float] | None = None,
) -> np.ndarray:  # fmt: skip
    """The maximum under the kernel's non-zero cells. A kernel of None is a 3×3 box."""
    x, out = images(src, -1, dst, _ORDERED)
    return run(
        translate.morphology, x, out, "max", matrix(kernel, "kernel"), anchor, iterations, borderType, borderValue
    )


@_host.drop_in
def erode(
    src: np.ndarray, kernel: np.ndarray | None, dst: np.ndarray | None = None, anchor: Pair = (-1, -1),
    iterations: int = 1, borderType: int = BORDER_CONSTANT, borderValue: float | Sequence[float] | None = None,
) -> np.ndarray:  # fmt: skip
    """The minimum under the kernel's non-zero cells. A kernel of None is a 3×3 box."""
    x, out = images(src, -1, dst, _ORDERED)
    return run(
        translate.morphology, x, out, "min", matrix(kernel, "kernel"), anchor, iterations, borderType, borderValue
    )
