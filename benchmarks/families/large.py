"""Kernels for which the peers use an FFT. Beside each is convfast's time with either method forced."""

from __future__ import annotations

import functools
from collections.abc import Iterator

import numpy as np

import convfast as cf
from benchmarks.data import cv2, label, noise, photograph, random_shape, signal, smoothing_kernel
from benchmarks.families.shapes import opencv_filter
from benchmarks.harness import Call, Case, optional

ducc0, scipy_fft = optional("ducc0"), optional("scipy.fft")


def ducc_filter(x: np.ndarray, kernel: np.ndarray) -> np.ndarray:
    """One real transform of the whole array, padded by only what "same" needs."""
    shape = [ducc0.fft.good_size(max(size + taps // 2, taps), True) for size, taps in zip(x.shape, kernel.shape)]
    threads, spectra = cf.runtime()["workers"], []
    for array in (x, np.flip(kernel)):
        padded = np.zeros(shape, x.dtype)
        padded[tuple(map(slice, array.shape))] = array
        spectra.append(ducc0.fft.r2c(padded, nthreads=threads))
    spectra[0] *= spectra[1]
    ducc0.fft.c2r(
        spectra[0],
        lastsize=shape[-1],
        forward=False,
        inorm=2,
        out=padded,
        nthreads=threads,
        allow_overwriting_input=True,
    )
    return padded[tuple(slice(taps // 2, taps // 2 + size) for size, taps in zip(x.shape, kernel.shape))]


def on_all_threads(call: Call) -> Call:
    """SciPy's transforms take one thread unless they are told otherwise."""

    def threaded() -> object:
        with scipy_fft.set_workers(cf.runtime()["workers"]):
            return call()

    return threaded


def large_case(x: np.ndarray, sides: tuple[int, ...], zero_sum: bool = False) -> Case:
    kernel = smoothing_kernel(sides)
    kernel = (kernel - zero_sum * kernel.mean()).astype(x.dtype)
    peers = {
        "fftconvolve": signal and on_all_threads(lambda: signal.fftconvolve(x, np.flip(kernel), "same")),
        "oaconvolve": signal and on_all_threads(lambda: signal.oaconvolve(x, np.flip(kernel), "same")),
        "OpenCV": x.ndim < 3 and cv2 and (lambda: opencv_filter(*np.atleast_2d(x, kernel)).reshape(x.shape)),
        "ducc0": ducc0 and (lambda: ducc_filter(x, kernel)),
    }
    ours = functools.partial(cf.correlate, x, kernel)
    methods = ["fft"] + ["direct"] * (kernel.size < 1200)
    beside = {method: functools.partial(ours, method=method) for method in methods}
    name = f"{'zero-sum ' * zero_sum}{label(sides)} on {label(x.shape)} {x.dtype}"
    return Case(name, ours, peers, traffic=2 * x.nbytes, beside=beside)


def cases() -> Iterator[Case]:
    for kind in ("float32", "float64"):
        for shape in ((512, 512), (1080, 1920)):
            yield from (large_case(photograph(shape, kind), (side, side)) for side in (17, 25, 33, 65, 129, 255))
            yield from (large_case(photograph(shape, kind), (side, side), True) for side in (25, 65))
        yield from (large_case(noise((100, 120, 140), kind), (side,) * 3) for side in (15, 31))
        line = noise((2_000_000,), kind) - 0.5
        yield from (large_case(line, (taps,)) for taps in (257, 1001, 10_001, 100_001, 1_000_001))


def draw(rng: np.random.Generator) -> Case:
    kind, zero_sum = str(rng.choice(["float32", "float64"])), rng.random() < 0.3
    if rng.random() < 0.3:
        line = noise((int(10 ** rng.uniform(5, 6.7)),), kind) - 0.5
        return large_case(line, (int(10 ** rng.uniform(2.1, 4.6)) * 2 + 1,), zero_sum)
    sides = tuple(int(2 ** rng.uniform(3, 6.6)) * 2 + 1 for _ in range(2))
    return large_case(photograph(random_shape(rng, 3000, 200), kind), sides, zero_sum)
