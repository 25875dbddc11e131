"""Small jobs in which no call repeats a shape or a kernel, as when each object or spectrum has its own.

A case is a run of such calls from an empty cache, so it pays for its plans too. Times are for one call.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

import convfast as cf
from benchmarks.data import cv2, ndimage, signal
from benchmarks.families.dropin import both, disk
from benchmarks.harness import Case
from convfast._engine.runtime import cache

CALLS = 250
CROPS, LINES = [(8, 24), (24, 56), (56, 101)], [(200, 500), (500, 2000), (2000, 10_001)]


class Job(NamedTuple):
    """One call's arguments. A function takes what it needs."""

    x: np.ndarray
    kernel: np.ndarray
    sigma: float
    side: int
    footprint: np.ndarray


def jobs(sizes: tuple[int, int], ndim: int, kind: str, seed: int) -> list[Job]:
    rng = np.random.default_rng([seed, *sizes])
    choices = np.arange(*sizes)
    picks = rng.choice(len(choices) ** ndim, CALLS, replace=False)
    result = []
    for shape in choices[np.transpose(np.unravel_index(picks, [len(choices)] * ndim))].tolist():
        side = 2 * int(rng.integers(1, 4 if ndim == 2 else 25)) + 1
        kernel = rng.random((side,) * ndim) + 0.1
        kernel = (kernel / kernel.sum()).astype("f4" if kind == "uint8" else kind)
        footprint = disk(side) & (rng.random((side, side)) < 0.9) | np.eye(side, dtype=bool)
        x = (rng.random(shape) * 255).astype(kind)
        result.append(Job(x, kernel, rng.uniform(0.6, 2.5 if ndim == 2 else 8), side, footprint.astype("u1")))
    return result


def in_turn(function: Callable[[Job], Any], given: list[Job], is_ours: bool = False) -> Callable[[], Any]:
    """Only the first run keeps its results, which the harness compares."""
    runs = []

    def run() -> Any:
        if is_ours:
            cache.forget()
        if not runs:
            runs.append(True)
            return tuple(map(function, given))
        for job in given:
            function(job)
        return None

    return run


def drop_in(name: str, arguments: Callable[[Job], tuple[Any, ...]]) -> tuple[str, Any, str, Any]:
    ours, host, theirs = both(name)
    return name, lambda job: ours(*arguments(job)), host, theirs and (lambda job: theirs(*arguments(job)))


def crop_functions(kind: str) -> list[tuple[str, Any, str, Any]]:
    """Each is a name, our function, and a peer's name and function."""
    constant = cv2 and cv2.BORDER_CONSTANT
    functions = [
        drop_in("ndimage.convolve", lambda job: (job.x, job.kernel)),
        drop_in("ndimage.gaussian_filter", lambda job: (job.x, job.sigma)),
        drop_in("ndimage.uniform_filter", lambda job: (job.x, job.side)),
        drop_in("ndimage.maximum_filter", lambda job: (job.x, job.side)),
        drop_in("ndimage.minimum_filter", lambda job: (job.x, None, job.footprint)),
        drop_in("ndimage.sobel", lambda job: (job.x,)),
        drop_in("ndimage.laplace", lambda job: (job.x,)),
        drop_in("cv2.filter2D", lambda job: (job.x, -1, job.kernel)),
        drop_in("cv2.sepFilter2D", lambda job: (job.x, -1, job.kernel[0], job.kernel[1])),
        drop_in("cv2.GaussianBlur", lambda job: (job.x, (0, 0), job.sigma)),
        drop_in("cv2.blur", lambda job: (job.x, (job.side, job.side))),
        drop_in("cv2.Sobel", lambda job: (job.x, 5 if kind != "float64" else 6, 1, 0)),
        drop_in("cv2.dilate", lambda job: (job.x, job.footprint)),
        (
            "correlate",
            lambda job: cf.correlate(job.x, job.kernel, dtype=job.x.dtype),
            "cv2",
            cv2 and (lambda job: cv2.filter2D(job.x, -1, job.kernel, borderType=constant)),
        ),
        (
            "max_filter",
            lambda job: cf.max_filter(job.x, job.side),
            "cv2",
            cv2 and (lambda job: cv2.dilate(job.x, np.ones((job.side, job.side), "u1"))),
        ),
        (
            "mean_filter",
            lambda job: cf.mean_filter(job.x, job.side, border="reflect", dtype=job.x.dtype),
            "cv2",
            cv2 and (lambda job: cv2.blur(job.x, (job.side, job.side))),
        ),
    ]
    if kind == "uint8":
        return functions
    return [
        *functions,
        drop_in("ndimage.gaussian_laplace", lambda job: (job.x, job.sigma)),
        drop_in("signal.convolve2d", lambda job: (job.x, job.kernel, "same")),
        drop_in("signal.fftconvolve", lambda job: (job.x, job.kernel, "same")),
        drop_in("astropy.convolve", lambda job: (job.x, job.kernel)),
        (
            "gaussian_filter",
            lambda job: cf.gaussian_filter(job.x, job.sigma),
            "scipy.ndimage",
            ndimage and (lambda job: ndimage.gaussian_filter(job.x, job.sigma)),
        ),
        (
            "avg_pool",
            lambda job: cf.avg_pool(job.x, 2),
            "numpy",
            lambda job: (
                (even := job.x[: len(job.x) // 2 * 2, : job.x.shape[1] // 2 * 2])
                .reshape(len(even) // 2, 2, -1, 2)
                .mean((1, 3))
            ),
        ),
    ]


def line_functions(kind: str) -> list[tuple[str, Any, str, Any]]:
    return [
        drop_in("numpy.convolve", lambda job: (job.x, job.kernel, "same")),
        drop_in("numpy.correlate", lambda job: (job.x, job.kernel)),
        drop_in("signal.convolve", lambda job: (job.x, job.kernel)),
        drop_in("ndimage.correlate1d", lambda job: (job.x, job.kernel)),
        drop_in("ndimage.gaussian_filter1d", lambda job: (job.x, job.sigma)),
        drop_in("ndimage.uniform_filter1d", lambda job: (job.x, job.side)),
        drop_in("ndimage.maximum_filter1d", lambda job: (job.x, job.side)),
        drop_in("astropy.convolve", lambda job: (job.x, job.kernel)),
        (
            "convolve",
            lambda job: cf.convolve(job.x, job.kernel),
            "numpy",
            lambda job: np.convolve(job.x, job.kernel, "same"),
        ),
        (
            "convolve, full",
            lambda job: cf.convolve(job.x, job.kernel, padding="full"),
            "scipy.signal",
            signal and (lambda job: signal.convolve(job.x, job.kernel)),
        ),
    ]


def cases_for(sizes: tuple[int, int], ndim: int, kind: str, seed: int = 0) -> Iterator[Case]:
    given = jobs(sizes, ndim, kind, seed)
    for name, ours, peer, theirs in (crop_functions if ndim == 2 else line_functions)(kind):
        title = f"{name} on {'crops' if ndim == 2 else 'lines'} of {sizes[0]} to {sizes[1] - 1}, {kind}"
        yield Case(title, in_turn(ours, given, True), {peer: theirs and in_turn(theirs, given)}, calls=CALLS)


def cases() -> Iterator[Case]:
    for sizes in CROPS:
        for kind in ("float64", "float32", "uint8"):
            yield from cases_for(sizes, 2, kind)
    for sizes in LINES:
        for kind in ("float64", "float32"):
            yield from cases_for(sizes, 1, kind)


def draw(rng: np.random.Generator) -> Case:
    ndim = 1 + (rng.random() < 0.7)
    least = int(rng.integers(8, 80) if ndim == 2 else 2 ** rng.uniform(7.7, 13))
    sizes = (least, least + (21 if ndim == 2 else max(least // 4, CALLS)))
    kind = str(rng.choice(["float64", "float32", "uint8"][: 1 + ndim]))
    made = list(cases_for(sizes, ndim, kind, int(rng.integers(1 << 30))))
    return made[rng.integers(len(made))]
