"""Gaussians with the result in the input's type, and Sobel into a type that holds its sign."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

import convfast as cf
from benchmarks.data import SHAPES, cv2, float32_operations, label, ndimage, noise, random_shape
from benchmarks.families.dense import KINDS
from benchmarks.harness import Case

SOBEL = np.outer([1, 2, 1], [-1, 0, 1])


def gaussian_case(x: np.ndarray, kind: str, sigma: float) -> Case:
    taps = 2 * int(4 * sigma + 0.5) + 1
    peers = {
        "OpenCV": cv2 and (lambda: cv2.GaussianBlur(x, (taps, taps), sigma, borderType=cv2.BORDER_REFLECT)),
        "SciPy": x.size < 3e6 and ndimage and (lambda: ndimage.gaussian_filter(x, sigma, axes=(0, 1))),
    }
    return Case(
        f"Gaussian σ={sigma} on {label(x.shape[:2])} {kind}",
        lambda: cf.gaussian_filter(x, sigma, axes=(0, 1), dtype=x.dtype),
        peers,
        float32_operations(x, 2 * taps),
        2 * x.nbytes,
        slack=3,  # SciPy truncates after each axis, and OpenCV rounds its weights
    )


def sobel_case(x: np.ndarray, kind: str) -> Case:
    dtype = np.dtype({"rgb": "int16", "uint16": "float32"}.get(kind, kind))
    depth = cv2 and {"int16": cv2.CV_16S, "float32": cv2.CV_32F, "float64": cv2.CV_64F}[dtype.name]
    peers = {
        "OpenCV": cv2 and (lambda: cv2.Sobel(x, depth, 1, 0, borderType=cv2.BORDER_REFLECT)),
        "SciPy": x.ndim == 2 and x.size < 3e6 and ndimage and (lambda: ndimage.sobel(x, 1, dtype)),
    }
    return Case(
        f"Sobel on {label(x.shape[:2])} {kind}",
        lambda: cf.correlate(x, SOBEL, border="symmetric", axes=(0, 1), dtype=dtype),
        peers,
        float32_operations(x, 6),
        x.nbytes + x.size * dtype.itemsize,
    )


def cases() -> Iterator[Case]:
    for shape in SHAPES:
        for kind in KINDS:
            x = noise(shape, kind)
            yield from (gaussian_case(x, kind, sigma) for sigma in (0.5, 1, 3, 10))
            yield sobel_case(x, kind)


def draw(rng: np.random.Generator) -> Case:
    kind = str(rng.choice(KINDS))
    x = noise(random_shape(rng), kind)
    return sobel_case(x, kind) if rng.random() < 0.2 else gaussian_case(x, kind, round(2 ** rng.uniform(-1, 3.3), 1))
