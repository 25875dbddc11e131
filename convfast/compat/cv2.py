"""Stands in for OpenCV's linear filters, median and morphology. Other names are OpenCV's own.

Sizes and anchors are in OpenCV's order, (x, y). Integer results are rounded, and saturate.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from convfast._engine.frontend.call import run
from convfast.compat import _cv2_routines as translate
from convfast.compat._cv2_arguments import (
    CENTRE,
    FILTERED,
    ISOLATED,
    as_vector,
    box_sides,
    images,
    integer,
    matrix,
    shape_if_special,
)
from convfast.compat._cv2_morphology import (  # noqa: F401  # the constants are OpenCV's
    MORPH_BLACKHAT,
    MORPH_CLOSE,
    MORPH_DILATE,
    MORPH_ERODE,
    MORPH_GRADIENT,
    MORPH_HITMISS,
    MORPH_OPEN,
    MORPH_TOPHAT,
    combination,
    extreme_routine,
)
from convfast.compat._hosts import Host, host_class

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
    src: np.ndarray, ddepth: int, kernel: np.ndarray, dst: np.ndarray | None = None, anchor: Pair = CENTRE,
    delta: float = 0, borderType: int = BORDER_DEFAULT,
) -> np.ndarray:  # fmt: skip
    """Correlates each channel with the kernel, and adds `delta`.

    >>> filter2D(np.array([[10, 100, 200]], np.uint8), -1, np.array([[1, 1, 0]]))
    array([[110, 110, 255]], dtype=uint8)
    """
    (x, out), taps = images(src, ddepth, dst), matrix(kernel, "kernel")
    shape = shape_if_special(taps.shape, anchor, borderType)
    return run(translate.dense, x, taps, out, anchor, delta, borderType, shape)


@_host.drop_in
def sepFilter2D(
    src: np.ndarray, ddepth: int, kernelX: np.ndarray, kernelY: np.ndarray, dst: np.ndarray | None = None,
    anchor: Pair = CENTRE, delta: float = 0, borderType: int = BORDER_DEFAULT,
) -> np.ndarray:  # fmt: skip
    """Correlates the rows with `kernelX` and the columns with `kernelY`, and adds `delta`."""
    x, out = images(src, ddepth, dst)
    across, down = as_vector(kernelX, "kernelX"), as_vector(kernelY, "kernelY")
    shape = shape_if_special((len(down), len(across)), anchor, borderType)
    return run(translate.separable, x, (down, across), out, anchor, delta, borderType, shape)


@_host.drop_in
def GaussianBlur(
    src: np.ndarray, ksize: Pair, sigmaX: float, dst: np.ndarray | None = None, sigmaY: float = 0,
    borderType: int = BORDER_DEFAULT, hint: int = ALGO_HINT_DEFAULT,
) -> np.ndarray:  # fmt: skip
    """Blurs with a Gaussian. A size of 0 follows from its sigma, and a sigma of 0 from its size. `hint` is unused."""
    x, out = images(src, -1, dst)
    return run(translate.gaussian, x, (ksize, sigmaX, sigmaY), out, borderType)


@_host.drop_in
def blur(
    src: np.ndarray, ksize: Pair, dst: np.ndarray | None = None, anchor: Pair = CENTRE,
    borderType: int = BORDER_DEFAULT,
) -> np.ndarray:  # fmt: skip
    """The mean over a box."""
    (x, out), sides = images(src, -1, dst, _SUMMED), box_sides(ksize)
    return run(translate.box, x, sides, out, anchor, True, borderType, shape_if_special(sides, anchor, borderType))


@_host.drop_in
def boxFilter(
    src: np.ndarray, ddepth: int, ksize: Pair, dst: np.ndarray | None = None, anchor: Pair = CENTRE,
    normalize: bool = True, borderType: int = BORDER_DEFAULT,
) -> np.ndarray:  # fmt: skip
    """The mean over a box, or its sum."""
    (x, out), sides = images(src, ddepth, dst, _SUMMED), box_sides(ksize)
    return run(translate.box, x, sides, out, anchor, normalize, borderType, shape_if_special(sides, anchor, borderType))


@_host.drop_in
def Sobel(
    src: np.ndarray, ddepth: int, dx: int, dy: int, dst: np.ndarray | None = None, ksize: int = 3, scale: float = 1,
    delta: float = 0, borderType: int = BORDER_DEFAULT,
) -> np.ndarray:  # fmt: skip
    """Sobel's derivative of orders `dx` and `dy`."""
    x, out = images(src, ddepth, dst)
    return run(translate.derivative, x, None, out, dx, dy, ksize, scale, delta, borderType)


@_host.drop_in
def Scharr(
    src: np.ndarray, ddepth: int, dx: int, dy: int, dst: np.ndarray | None = None, scale: float = 1,
    delta: float = 0, borderType: int = BORDER_DEFAULT,
) -> np.ndarray:  # fmt: skip
    """Scharr's first derivative along x or y."""
    x, out = images(src, ddepth, dst)
    return run(translate.derivative, x, None, out, dx, dy, FILTER_SCHARR, scale, delta, borderType)


@_host.drop_in
def Laplacian(
    src: np.ndarray, ddepth: int, dst: np.ndarray | None = None, ksize: int = 1, scale: float = 1,
    delta: float = 0, borderType: int = BORDER_DEFAULT,
) -> np.ndarray:  # fmt: skip
    """The sum of Sobel's second derivatives along x and y."""
    x, out = images(src, ddepth, dst)
    return run(translate.laplacian, x, None, out, ksize, scale, delta, borderType)


def _extreme(operation: str, src: Any, kernel: Any, dst: Any, anchor: Any, count: Any, border: Any, value: Any) -> Any:
    (x, out), cells = images(src, -1, dst, _ORDERED), matrix(kernel, "kernel")
    shape = shape_if_special(cells.shape, anchor, border) if count == 1 else cells.shape
    return run(extreme_routine, x, cells, out, operation, anchor, count, border, value, shape)


@_host.drop_in
def dilate(
    src: np.ndarray, kernel: np.ndarray | None, dst: np.ndarray | None = None, anchor: Pair = CENTRE,
    iterations: int = 1, borderType: int = BORDER_CONSTANT, borderValue: float | Sequence[float] | None = None,
) -> np.ndarray:  # fmt: skip
    """The maximum under the kernel's non-zero cells. A kernel of None is a 3×3 box."""
    return _extreme("max", src, kernel, dst, anchor, iterations, borderType, borderValue)


@_host.drop_in
def erode(
    src: np.ndarray, kernel: np.ndarray | None, dst: np.ndarray | None = None, anchor: Pair = CENTRE,
    iterations: int = 1, borderType: int = BORDER_CONSTANT, borderValue: float | Sequence[float] | None = None,
) -> np.ndarray:  # fmt: skip
    """The minimum under the kernel's non-zero cells. A kernel of None is a 3×3 box."""
    return _extreme("min", src, kernel, dst, anchor, iterations, borderType, borderValue)


@_host.drop_in
def morphologyEx(
    src: np.ndarray, op: int, kernel: np.ndarray | None, dst: np.ndarray | None = None, anchor: Pair = CENTRE,
    iterations: int = 1, borderType: int = BORDER_CONSTANT, borderValue: float | Sequence[float] | None = None,
) -> np.ndarray:  # fmt: skip
    """Erosions and dilations, combined as one of the MORPH_ operations says. The kernel is never reflected."""
    (x, out), cells = images(src, -1, dst, _ORDERED), matrix(kernel, "kernel")

    def extreme(operation: str, image: np.ndarray, cells: np.ndarray, dst: np.ndarray | None) -> np.ndarray:
        result = _extreme(operation, image, cells, dst, anchor, iterations, borderType, borderValue)
        return result.reshape(image.shape) if dst is None else result

    combination(integer(op, "op"), extreme, x, cells if cells.size else np.ones((3, 3), np.uint8), out)
    return out


@_host.drop_in
def medianBlur(src: np.ndarray, ksize: int, dst: np.ndarray | None = None) -> np.ndarray:
    """The median of each channel over a square of odd side, with the edge repeated."""
    (x, out), side = images(src, -1, dst), integer(ksize, "ksize")
    return run(translate.median, x, side, out, side < 1 or side % 2 == 0)
