"""Where no kernel's spectrum serves twice: new kernels, a kernel for each row, and two arrays of one size."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator

import numpy as np

import convfast as cf
from benchmarks.data import label, photograph, signal
from benchmarks.families.large import on_all_threads
from benchmarks.harness import Call, Case
from convfast.compat import signal as drop_in


def pair_case(name: str, x: np.ndarray, kernel: np.ndarray, mode: str, axes: int | None = None) -> Case:
    """Each contender's first call gets the same kernel, and every later one a kernel that it has not seen."""

    def renewing(convolve: Callable[[np.ndarray], np.ndarray]) -> Call:
        own, calls = kernel.copy(), itertools.count()

        def call() -> np.ndarray:
            own.flat[0] = kernel.flat[0] * (1 + 1e-6 * next(calls))
            return convolve(own)

        return call

    peers = {
        "fftconvolve": signal and on_all_threads(renewing(lambda k: signal.fftconvolve(x, k, mode, axes))),
        "oaconvolve": signal and on_all_threads(renewing(lambda k: signal.oaconvolve(x, k, mode, axes))),
    }
    return Case(
        f"{name}: {label(kernel.shape)} on {label(x.shape)} {x.dtype}",
        renewing(lambda k: cf.convolve(x, k, padding=mode, axes=axes)),
        peers,
        beside={"drop-in": renewing(lambda k: drop_in.fftconvolve(x, k, mode, axes))},
    )


def normal(shape: tuple[int, ...], kind: str, seed: int) -> np.ndarray:
    return np.random.default_rng(seed).normal(size=shape).astype(kind)


def cases() -> Iterator[Case]:
    for kind in ("float32", "float64"):
        for side, taps in ((64, 25), (128, 33), (256, 65)):
            yield pair_case("new kernel", photograph((side, side), kind), abs(normal((taps, taps), kind, 1)), "same")
        yield pair_case("new kernel", normal((10_000,), kind, 0), normal((1001,), kind, 1), "same")
        for rows, length, taps in ((5000, 200, 200), (500, 4000, 301), (64, 50_000, 5001)):
            yield pair_case("each row", normal((rows, length), kind, 0), normal((rows, taps), kind, 1), "full", 1)
        yield pair_case("each channel", normal((480_000, 2), kind, 0), normal((48_000, 2), kind, 1), "full", 0)
        for side in (32, 100, 256, 1024):
            image = photograph((side, side), kind)
            yield pair_case("one size", image, image.T.copy(), "full")
        for length in (200, 3000, 50_000, 1_000_000):
            yield pair_case("one size", normal((length,), kind, 0), normal((length,), kind, 1), "full")


def draw(rng: np.random.Generator) -> Case:
    kind, length = str(rng.choice(["float32", "float64"])), int(10 ** rng.uniform(2.3, 5.5))
    if rng.random() < 0.5:
        rows, taps = int(10 ** rng.uniform(0, 6 - np.log10(length))) + 1, int(length * rng.uniform(0.1, 1))
        return pair_case("each row", normal((rows, length), kind, 0), normal((rows, taps), kind, 1), "full", 1)
    shape = (length,) if rng.random() < 0.5 else tuple(int(2 ** rng.uniform(5, 9.5)) for _ in range(2))
    return pair_case("one size", normal(shape, kind, 0), normal(shape, kind, 1), "full")
