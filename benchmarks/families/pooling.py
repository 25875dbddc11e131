"""Pools, sliding boxes and disks, with the result in the input's type."""

from __future__ import annotations

import functools
from collections.abc import Iterator

import numpy as np

import convfast as cf
from benchmarks.data import SHAPES, cv2, label, ndimage, noise, random_shape, torch
from benchmarks.harness import Case

KINDS = ["float32", "float64", "uint8", "uint16"]


def strided_maximum(x: np.ndarray, side: int, stride: int) -> np.ndarray:
    for axis in (-2, -1):
        last = x.shape[axis] - side + 1
        taps = [x[(..., slice(tap, tap + last, stride), *[slice(None)] * (-1 - axis))] for tap in range(side)]
        x = functools.reduce(np.maximum, taps)
    return x


def pool_case(shape: tuple[int, ...], kind: str, operation: str, side: int, stride: int) -> Case:
    x = noise(shape, kind)
    peers = {}
    if torch and x.dtype.kind == "f":
        batch = torch.from_numpy(x).reshape(-1, 1, *shape[-2:])
        pool = getattr(torch.nn.functional, f"{operation}_pool2d")
        peers["PyTorch"] = lambda: pool(batch, side, stride).reshape(*shape[:-2], *result[-2:])
    result = cf.output_shape(shape, side, stride=stride, axes=(-2, -1))
    if operation == "max":
        peers["NumPy"] = lambda: strided_maximum(x, side, stride)
    if cv2 and operation == "max" and x.ndim == 2:
        box, kept = np.ones((side, side), np.uint8), tuple(slice(0, size * stride, stride) for size in result)
        peers["OpenCV"] = lambda: np.ascontiguousarray(cv2.dilate(x, box, anchor=(0, 0))[kept])
    if cv2 and operation == "avg" and side == stride and (x.ndim == 2 or shape[-2] % side == 0):
        rows = x.reshape(-1, shape[-1])
        rows = rows[: len(rows) // side * side, : result[-1] * side]
        size = (result[-1], len(rows) // side)
        peers["OpenCV"] = lambda: cv2.resize(rows, size, interpolation=cv2.INTER_AREA).reshape(result)
    ours = cf.max_pool if operation == "max" else cf.avg_pool
    return Case(
        f"{operation} pool {side}×{side}, stride {stride}, on {label(shape)} {kind}",
        lambda: ours(x, side, stride=stride, axes=(-2, -1), dtype=x.dtype),
        peers,
        traffic=x.nbytes + x.nbytes // stride**2,
    )


def sliding_case(shape: tuple[int, int], kind: str, operation: str, window: int | np.ndarray) -> Case:
    x = noise(shape, kind)
    is_box = isinstance(window, int)
    cells = np.ones((window, window), np.uint8) if is_box else window.view(np.uint8)
    if operation == "mean":
        peers = {
            "OpenCV": cv2 and (lambda: cv2.blur(x, cells.shape, borderType=cv2.BORDER_REFLECT)),
            "SciPy": x.size < 1e6 and ndimage and (lambda: ndimage.uniform_filter(x, window)),
        }
        ours = functools.partial(cf.mean_filter, x, window, border="symmetric", dtype=x.dtype)
    else:
        scipy_filter = ndimage and getattr(ndimage, f"{operation}imum_filter")
        peers = {
            "OpenCV": cv2 and (lambda: (cv2.dilate if operation == "max" else cv2.erode)(x, cells)),
            "SciPy": is_box and x.size < 3e6 and ndimage and (lambda: scipy_filter(x, window, mode="nearest")),
        }
        ours = functools.partial(getattr(cf, f"{operation}_filter"), x, window)
    name = label(cells.shape) if is_box else f"disk of radius {len(cells) // 2}"
    return Case(f"sliding {operation} {name} on {label(shape)} {kind}", ours, peers, traffic=2 * x.nbytes, slack=2)


def cases() -> Iterator[Case]:
    for kind in KINDS:
        for shape in [*SHAPES, (512, 56, 56)]:
            pools = [("max", 2, 2), ("max", 3, 2), ("avg", 2, 2), ("avg", 4, 4)]
            yield from (pool_case(shape, kind, *pool) for pool in pools)
        for shape in SHAPES:
            sliding = [("max", 3), ("min", 11), ("max", 101), ("mean", 3), ("mean", 11), ("mean", 101)]
            sliding += [("max", cf.kernels.disk(radius)) for radius in (3, 25 if shape[0] < 2000 else 10)]
            yield from (sliding_case(shape, kind, *each) for each in sliding)


def draw(rng: np.random.Generator) -> Case:
    kind, shape = str(rng.choice(KINDS)), random_shape(rng, 5000, 16)
    if rng.random() < 0.4:
        if rng.random() < 0.3:
            shape = (int(rng.integers(8, 2000)), *[int(rng.integers(2, 16)) * 4] * 2)
        side = int(rng.integers(2, 6))
        if rng.random() < 0.5:
            return pool_case(shape, kind, "max", side, int(rng.integers(2, side + 1)))
        return pool_case(shape, kind, "avg", side, side)
    if rng.random() < 0.25:
        return sliding_case(shape, kind, "max", cf.kernels.disk(int(rng.integers(1, 16))))
    return sliding_case(shape, kind, str(rng.choice(["max", "min", "mean"])), int(2 ** rng.uniform(0, 5.7)) * 2 + 1)
