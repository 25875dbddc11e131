"""The drop-ins for OpenCV against OpenCV."""

from __future__ import annotations

from collections.abc import Callable, Iterator

import numpy as np

from benchmarks.data import noise, smoothing_kernel
from benchmarks.families.dropin import SHAPES, against_host, disk, random_shape
from benchmarks.harness import Case
from convfast.compat.cv2 import CV_16S, CV_32F

KINDS = ["uint8", "rgb", "float32"]


def image_cases(x: np.ndarray, side: int, sigma: float) -> list[Callable[[], Case]]:
    kernel, line = (smoothing_kernel(shape).astype(np.float32) for shape in ((side, side), (2 * side + 1,)))
    signed = CV_16S if x.dtype == np.uint8 else CV_32F
    return [
        lambda: against_host("cv2.filter2D", x, -1, kernel),
        lambda: against_host("cv2.filter2D", x, -1, kernel - kernel.mean(), delta=128),
        lambda: against_host("cv2.sepFilter2D", x, -1, line, line),
        lambda: against_host("cv2.GaussianBlur", x, (side | 1, side | 1), 0),
        lambda: against_host("cv2.GaussianBlur", x, (0, 0), sigma),
        lambda: against_host("cv2.blur", x, (side, side)),
        lambda: against_host("cv2.boxFilter", x, CV_32F, (3 * side, 3 * side), normalize=False),
        lambda: against_host("cv2.Sobel", x, signed, 1, 0),
        lambda: against_host("cv2.Scharr", x, CV_32F, 0, 1),
        lambda: against_host("cv2.Laplacian", x, signed, ksize=min(side - 2 | 1, 5)),
        lambda: against_host("cv2.dilate", x, np.ones((side, side), np.uint8)),
        lambda: against_host("cv2.erode", x, disk(side + 2).astype(np.uint8)),
    ]


def cases() -> Iterator[Case]:
    for shape, side, sigma in zip(SHAPES, (3, 8, 5), (1, 4, 2)):
        for kind in KINDS:
            yield from (make() for make in image_cases(noise(shape, kind), side, sigma))


def draw(rng: np.random.Generator) -> Case:
    x = noise(random_shape(rng), rng.choice([*KINDS, "uint16"]))
    makers = image_cases(x, int(rng.integers(3, 12)), round(rng.uniform(0.7, 6), 1))
    return makers[rng.integers(len(makers))]()
