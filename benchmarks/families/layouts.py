"""The less usual arguments: any type, layout, channel count, axis, border, stride and dilation, and subnormal data."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

import convfast as cf
from benchmarks.data import cv2, float32_operations, label, ndimage, noise, random_shape, smoothing_kernel
from benchmarks.harness import Case

BORDERS = {  # SciPy's name, and OpenCV's
    "constant": ("constant", "BORDER_CONSTANT"),
    "edge": ("nearest", "BORDER_REPLICATE"),
    "symmetric": ("reflect", "BORDER_REFLECT"),
    "reflect": ("mirror", "BORDER_REFLECT_101"),
    "wrap": ("wrap", None),
}
LAYOUTS = {
    "C order": lambda x: x,
    "Fortran order": np.asfortranarray,
    "cropped": lambda x: np.pad(x, [(3, 2), (3, 2), (0, 0)][: x.ndim])[3:-2, 3:-2],
    "flipped": lambda x: x[::-1, ::-1],
    "every other column": lambda x: x.repeat(2, 1)[:, ::2],
    "big-endian": lambda x: x.astype(x.dtype.newbyteorder(">")),
    "subnormal": lambda x: x * np.finfo(x.dtype).tiny if x.dtype.kind == "f" else x,
}
OPENCV_KINDS = ["float32", "float64", "uint8", "uint16", "int16"]


def layout_case(
    shape: tuple[int, ...],
    kind: str,
    operation: str = "correlate",
    axes: tuple[int, ...] = (0, 1),
    side: int = 5,
    layout: str = "C order",
    border: str = "reflect",
    stride: int = 1,
    dilation: int = 1,
) -> Case:
    x = LAYOUTS[layout](noise(shape, kind))
    dtype, (mode, flag) = x.dtype.newbyteorder("="), BORDERS[border]
    kernel = smoothing_kernel((side,) * len(axes))
    spread = np.zeros([(side - 1) * dilation + 1] * len(axes))
    spread[(slice(None, None, dilation),) * len(axes)] = kernel
    kept = tuple(slice(None, None, stride if axis in axes else 1) for axis in range(x.ndim))
    options = {"axes": axes, "border": border, "stride": stride, "dilation": dilation, "dtype": dtype}
    planar = np.expand_dims(spread, 1 - axes[0]) if axes in ((0,), (1,)) else spread
    has_opencv = cv2 and flag and kind in OPENCV_KINDS and x.dtype.isnative and max(axes) < 2 and x.shape[2:] <= (128,)

    def ours() -> np.ndarray:
        return cf.correlate(x, kernel, **options) if operation == "correlate" else cf.max_filter(x, side, **options)

    def scipy() -> np.ndarray:
        if operation == "correlate":
            return ndimage.correlate(x, spread, dtype, mode, axes=axes)[kept]
        return ndimage.maximum_filter(x, footprint=spread > 0, output=dtype, mode=mode, axes=axes)[kept]

    def opencv() -> np.ndarray:
        if operation == "correlate":
            return cv2.filter2D(x, -1, planar, borderType=getattr(cv2, flag)).reshape(shape)[kept]
        cells = (planar > 0).view(np.uint8)
        return cv2.dilate(x, cells, borderType=getattr(cv2, flag), borderValue=0).reshape(shape)[kept]

    extras = [f"stride {stride}"] * (stride > 1) + [f"dilation {dilation}"] * (dilation > 1)
    return Case(
        ", ".join(
            [f"{operation} {label(kernel.shape)} along {axes} of {label(shape)} {kind}", layout, border, *extras]
        ),
        ours,
        {"SciPy": ndimage and not (has_opencv and x.size > 1e6) and scipy, "OpenCV": has_opencv and opencv},
        float32_operations(x, kernel.size / stride ** len(axes)) * (operation == "correlate"),
        x.nbytes + x.nbytes // stride ** len(axes),
        tolerance=1e-3,
        slack=1 if dtype.itemsize < 4 else 2,
    )


def cases() -> Iterator[Case]:
    yield layout_case((8, 8), "float32", side=3)
    for operation in ("correlate", "max"):
        yield from (layout_case((700, 900), "float32", operation, layout=layout) for layout in LAYOUTS)
        yield from (layout_case((500, 600, channels), "float32", operation) for channels in (2, 4, 31))
        yield from (layout_case((90, 100, 110), "float32", operation, (axis,), 9) for axis in range(3))
        yield from (layout_case(shape, "float32", operation) for shape in ((100_000, 6), (6, 100_000)))
        yield layout_case((700, 900, 3), "uint8", operation, stride=2)
        yield layout_case((700, 900), "float32", operation, side=3, dilation=4)
        yield layout_case((700, 900), "int32", operation, border="wrap")


def draw(rng: np.random.Generator) -> Case:
    shape, axes = random_shape(rng, 2500), (0, 1)
    form = rng.integers(3)
    if form == 1:
        channels = int(rng.choice([1, 2, 3, 3, 4, 4, 7, 16, 64]))
        shape = (*random_shape(rng, 2500 // int(channels**0.5)), channels)
    elif form == 2:
        shape, axes = tuple(int(size) for size in rng.integers(8, 160, 3)), (int(rng.integers(3)),)
    return layout_case(
        shape,
        str(rng.choice([*OPENCV_KINDS, *OPENCV_KINDS, "int8", "int32"])),
        str(rng.choice(["correlate", "correlate", "max"])),
        axes,
        int(rng.choice([3, 3, 5, 7, 11] if len(axes) == 2 else [3, 7, 15, 41])),
        str(rng.choice([*LAYOUTS, *["C order"] * 5])),
        str(rng.choice(list(BORDERS))),
        int(rng.choice([1, 1, 1, 1, 2, 3])),
        int(rng.choice([1, 1, 1, 1, 1, 2, 3])),
    )
