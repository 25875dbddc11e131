"""Median filters against SciPy, where OpenCV has none."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

import convfast as cf
from benchmarks.data import label, ndimage, noisy_photograph
from benchmarks.harness import Case

TYPES = ("uint16", "float32", "float64")
SCIPY_CELLS = 3e8  # that it sorts in about three seconds


def median_case(name: str, footprint: np.ndarray, shape: tuple[int, ...], kind: str) -> Case:
    x = noisy_photograph(shape, kind)
    if footprint.sum() % 2:
        ours = lambda: cf.median_filter(x, footprint, border="symmetric")  # noqa: E731
    else:  # SciPy takes the upper of the middle two
        ours = lambda: cf.compat.ndimage.median_filter(x, footprint=footprint)  # noqa: E731
    return Case(
        f"{name} on {label(shape)} {kind}",
        ours,
        {"scipy": ndimage and (lambda: ndimage.median_filter(x, footprint=footprint))},
        tolerance=0,
        slack=0,
    )


def largest_shape(footprint: np.ndarray) -> tuple[int, int]:
    """That SciPy finishes in a few seconds."""
    shapes = [(1080, 1920), (1024, 1024), (512, 512)]
    return next((shape for shape in shapes if footprint.sum() * np.prod(shape) <= SCIPY_CELLS), (256, 256))


def cases() -> Iterator[Case]:
    footprints = {f"{side}×{side}": np.ones((side, side), bool) for side in (4, 7, 8, 11, 15, 21, 31, 51)}
    footprints.update({f"disk({radius})": cf.kernels.disk(radius) for radius in (3, 7, 12, 25)})
    for kind in TYPES:
        for name, footprint in footprints.items():
            yield median_case(name, footprint, largest_shape(footprint), kind)
        for side in (3, 5):
            yield median_case(f"{side}³", np.ones((side,) * 3, bool), (48, 160, 160), kind)


def draw(rng: np.random.Generator) -> Case:
    side, is_disk = int(np.exp(rng.uniform(np.log(6), np.log(52)))), rng.random() < 0.4
    footprint = cf.kernels.disk(side // 2) if is_disk else np.ones((side, side), bool)
    shape = tuple(int(length * rng.uniform(0.7, 1)) for length in largest_shape(footprint))
    return median_case(f"disk({side // 2})" if is_disk else f"{side}×{side}", footprint, shape, rng.choice(TYPES))
