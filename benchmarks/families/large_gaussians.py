"""Wide Gaussians, whose passes may each be an FFT. Beside each is convfast's time by direct sums."""

from __future__ import annotations

import functools
from collections.abc import Iterator

import numpy as np

import convfast as cf
from benchmarks.data import cv2, label, photograph
from benchmarks.harness import Case


def gaussian_case(x: np.ndarray, sigma: int) -> Case:
    ours, side = functools.partial(cf.gaussian_filter, x, sigma), 8 * sigma + 1
    peer = cv2 and (lambda: cv2.GaussianBlur(x, (side, side), sigma, borderType=cv2.BORDER_REFLECT))
    beside = {"direct": functools.partial(ours, method="direct")}
    return Case(f"σ {sigma} on {label(x.shape)} {x.dtype}", ours, {"OpenCV": peer}, traffic=2 * x.nbytes, beside=beside)


def cases() -> Iterator[Case]:
    for kind in ("float32", "float64"):
        yield from (gaussian_case(photograph((2048, 2048), kind), sigma) for sigma in (20, 30, 45, 70, 100, 150))
