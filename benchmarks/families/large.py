"""Kernels for which the peers use an FFT. Beside each is convfast's time with either method forced."""

from __future__ import annotations

import functools
from collections.abc import Iterator

import numpy as np

import convfast as cf
from benchmarks.data import cv2, label, noise, photograph, random_shape, signal, smoothing_kernel
from benchmarks.families.shapes import opencv_filter
from benchmarks.harness import Case


def large_case(x: np.ndarray, sides: tuple[int, ...]) -> Case:
    kernel = smoothing_kernel(sides).astype(x.dtype)
    peers = {
        "fftconvolve": signal and (lambda: signal.fftconvolve(x, np.flip(kernel), "same")),
        "oaconvolve": signal and (lambda: signal.oaconvolve(x, np.flip(kernel), "same")),
        "OpenCV": x.ndim < 3 and cv2 and (lambda: opencv_filter(*np.atleast_2d(x, kernel)).reshape(x.shape)),
    }
    ours = functools.partial(cf.correlate, x, kernel)
    methods = ["fft"] + ["direct"] * (kernel.size < 5000)
    beside = {method: functools.partial(ours, method=method) for method in methods}
    return Case(f"{label(sides)} on {label(x.shape)} {x.dtype}", ours, peers, traffic=2 * x.nbytes, beside=beside)


def cases() -> Iterator[Case]:
    for kind in ("float32", "float64"):
        for shape in ((512, 512), (1080, 1920)):
            yield from (large_case(photograph(shape, kind), (side, side)) for side in (17, 25, 33, 65, 129))
        yield large_case(noise((100, 120, 140), kind), (15, 15, 15))
        yield from (large_case(noise((2_000_000,), kind) - 0.5, (taps,)) for taps in (257, 1001, 10_001, 100_001))


def draw(rng: np.random.Generator) -> Case:
    kind = str(rng.choice(["float32", "float64"]))
    if rng.random() < 0.3:
        return large_case(
            noise((int(10 ** rng.uniform(5, 6.7)),), kind) - 0.5, (int(10 ** rng.uniform(2.1, 4.6)) * 2 + 1,)
        )
    sides = tuple(int(2 ** rng.uniform(3, 6)) * 2 + 1 for _ in range(2))
    return large_case(photograph(random_shape(rng, 3000, 200), kind), sides)
