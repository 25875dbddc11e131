"""Local standard deviations against OpenCV's float64 moments, which are the less accurate."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

import convfast as cf
from benchmarks.data import cv2, label, noisy_photograph
from benchmarks.harness import Case


def by_moments(x: np.ndarray, side: int) -> np.ndarray:
    mean = cv2.boxFilter(x, cv2.CV_64F, (side, side))
    variance = cv2.sqrBoxFilter(x, cv2.CV_64F, (side, side))
    variance -= np.square(mean, out=mean)
    return np.sqrt(np.maximum(variance, 0, out=variance), out=variance)


def spread_case(shape: tuple[int, int], side: int, kind: str) -> Case:
    x = noisy_photograph(shape, kind)
    return Case(
        f"{side}×{side} on {label(shape)} {kind}",
        lambda: cf.std_filter(x, side, border="reflect"),
        {"opencv": cv2 and (lambda: by_moments(x, side))},
    )


def cases() -> Iterator[Case]:
    for shape in ((256, 256), (1080, 1920), (4096, 4096)):
        yield from (
            spread_case(shape, side, kind) for kind in ("uint8", "float32", "float64") for side in (3, 7, 15, 51)
        )
