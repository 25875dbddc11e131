"""What the guard costs on data that defeats an FFT. The peer is convfast's direct sums, and beside it is clean data."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

import convfast as cf
from benchmarks.data import label, noise, smoothing_kernel
from benchmarks.harness import Case

GEOMETRIES = [((1080, 1920), (17, 17)), ((1080, 1920), (65, 65)), ((2_000_000,), (301,)), ((2_000_000,), (4001,))]


def spoiled(clean: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
    rng, position = np.random.default_rng(2), np.indices(clean.shape).sum(0) / sum(clean.shape)
    yield "a 1e20 spike", np.where(np.arange(clean.size).reshape(clean.shape) == clean.size // 2 + 300, 1e20, clean)
    yield "a -3e38 region", np.where(position < 0.35, -3e38, clean)
    yield "scattered NaNs", np.where(rng.random(clean.shape) < 1e-4, np.nan, clean)
    yield "stars on a zero sky", np.where(rng.random(clean.shape) < 5e-4, 10 ** rng.uniform(0, 5, clean.shape), 0)
    yield "silent and quiet stretches", (clean - 1) * np.array([1, 0, 1e-3, 0.3, 1e-6])[(position * 40).astype(int) % 5]
    yield "a steady decay", clean * 10 ** (-30 * position)
    yield "values over 24 decades", clean * 10 ** rng.uniform(-12, 12, clean.shape)
    yield "scattered infinities", np.where(rng.random(clean.shape) < 1e-2, np.inf, clean)


def awkward_case(name: str, x: np.ndarray, clean: np.ndarray, kernel: np.ndarray) -> Case:
    return Case(
        f"{name}: {label(kernel.shape)} on {label(x.shape)} {x.dtype}",
        lambda: cf.correlate(x, kernel),
        {"direct": lambda: cf.correlate(x, kernel, method="direct")},
        same_result=bool(np.isfinite(x).all()),
        beside={"clean data": lambda: cf.correlate(clean, kernel)},
    )


def cases() -> Iterator[Case]:
    for kind in ("float32", "float64"):
        for shape, sides in GEOMETRIES:
            clean, kernel = noise(shape, kind) + 0.5, smoothing_kernel(sides)
            yield from (awkward_case(name, x.astype(kind), clean, kernel) for name, x in spoiled(clean))
