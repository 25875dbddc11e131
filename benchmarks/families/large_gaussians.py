"""Wide Gaussians, whose passes may each be an FFT. The peer is convfast's direct sums; OpenCV takes seconds."""

from __future__ import annotations

import functools
from collections.abc import Iterator

import numpy as np

import convfast as cf
from benchmarks.data import label, photograph
from benchmarks.harness import Case


def gaussian_case(x: np.ndarray, sigma: int, nan: str = "propagate") -> Case:
    ours = functools.partial(cf.gaussian_filter, x, sigma, nan=nan)
    name = f"σ {sigma} on {label(x.shape)} {x.dtype}{' with gaps' * (nan == 'omit')}"
    return Case(name, ours, {"direct": functools.partial(ours, method="direct")}, traffic=2 * x.nbytes)


def cases() -> Iterator[Case]:
    for kind in ("float32", "float64"):
        image = photograph((2048, 2048), kind)
        yield from (gaussian_case(image, sigma) for sigma in (15, 20, 30, 45, 70, 100, 150))
        gappy = np.where(np.random.default_rng(0).random(image.shape) < 0.05, np.nan, image)
        yield from (gaussian_case(gappy, sigma, "omit") for sigma in (30, 100))
