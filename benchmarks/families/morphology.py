"""Openings and top hats with disks and balls."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

import convfast as cf
from benchmarks.data import cv2, label, ndimage, noisy_photograph
from benchmarks.harness import Case


def disk_case(name: str, shape: tuple[int, int], radius: int, kind: str) -> Case:
    """SciPy and scikit-image take a hundred times as long as OpenCV."""
    x, disk = noisy_photograph(shape, kind), cf.kernels.disk(radius)
    operation = cv2 and {"opening": cv2.MORPH_OPEN, "top_hat": cv2.MORPH_TOPHAT}[name]
    return Case(
        f"{name}, disk({radius}) on {label(shape)} {kind}",
        lambda: getattr(cf, name)(x, disk),
        {"opencv": cv2 and (lambda: cv2.morphologyEx(x, operation, disk.view(np.uint8)))},
        tolerance=0,
        slack=0,
    )


def ball_case(radius: int, kind: str) -> Case:
    x, ball = noisy_photograph((48, 160, 160), "uint8" if kind == "bool" else kind), cf.kernels.ball(radius)
    x = x > 100 if kind == "bool" else x

    def by_scipy() -> np.ndarray:
        if kind == "bool":
            return ndimage.binary_dilation(ndimage.binary_erosion(x, ball, border_value=1), ball)
        return ndimage.grey_opening(x, footprint=ball)

    return Case(
        f"opening, ball({radius}) on {label(x.shape)} {kind}",
        lambda: cf.opening(x, ball),
        {"scipy": ndimage and by_scipy},
        tolerance=0,
        slack=0,
    )


def cases() -> Iterator[Case]:
    for kind in ("uint8", "uint16", "float32"):
        yield from (disk_case("opening", (1080, 1920), radius, kind) for radius in (2, 5, 10, 25))
        yield from (disk_case("top_hat", shape, 15, kind) for shape in ((256, 256), (2048, 2048)))
    yield from (ball_case(radius, kind) for kind in ("bool", "uint8", "float32") for radius in (1, 3))
