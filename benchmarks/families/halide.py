"""Small dense, Gaussian and box filters on float32, against the best of several Halide schedules.

Compiling is outside the timing.
"""

from __future__ import annotations

import functools
import os
from collections.abc import Iterator, Mapping

import numpy as np

import convfast as cf
from benchmarks.data import SHAPES, label, noise, random_shape, smoothing_kernel
from benchmarks.harness import Case, optional

JOBS = [("dense", 3), ("dense", 5), ("dense", 7), *(("Gaussian", sigma) for sigma in (0.5, 1, 2))]
JOBS += [("box", side) for side in (3, 5, 9)]


@functools.cache
def schedules(kind: str, size: float) -> Mapping[str, object]:
    os.environ["HL_NUM_THREADS"] = str(cf.runtime()["workers"])
    if not (peers := optional("halide") and optional("benchmarks.halide_peers")):
        return {}
    if kind == "dense":
        kernel = smoothing_kernel((size, size)).astype(np.float32)
        return {f"Halide, {vectors} vectors": peers.dense(kernel, vectors) for vectors in (2, 4)}
    weights = [1 / size] * size if kind == "box" else cf.kernels.gaussian(size, ndim=1).tolist()
    found = {"Halide, buffered": peers.separable(weights, True)}
    if len(weights) <= 5:  # with more taps, these are far slower
        found |= {"Halide": peers.separable(weights, False), "Halide, wide": peers.separable(weights, False, 4, 2)}
    return found


def halide_case(x: np.ndarray, kind: str, size: float) -> Case:
    if kind == "dense":
        ours, taps = functools.partial(cf.correlate, x, smoothing_kernel((size, size)).astype(np.float32)), size**2
    elif kind == "box":
        ours, taps = functools.partial(cf.mean_filter, x, size, border="edge"), 2 * size
    else:
        ours, taps = functools.partial(cf.gaussian_filter, x, size, border="edge"), 4 * int(4 * size + 0.5) + 2
    peers = {name: functools.partial(run, x) for name, run in schedules(kind, size).items()}
    name = f"σ={size}" if kind == "Gaussian" else label((size, size))
    return Case(f"{kind} {name} on {label(x.shape)}", ours, peers, x.size * taps, 2 * x.nbytes)


def cases() -> Iterator[Case]:
    for shape in [(180, 250), *SHAPES[1:]]:
        x = noise(shape, "float32")
        yield from (halide_case(x, *job) for job in JOBS)


def draw(rng: np.random.Generator) -> Case:
    return halide_case(noise(random_shape(rng, 5000, 128), "float32"), *JOBS[rng.integers(len(JOBS))])
