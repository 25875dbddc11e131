"""nan="omit" against each of astropy's two convolutions."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

import convfast as cf
from benchmarks.data import label, photograph, smoothing_kernel
from benchmarks.harness import Case, optional

astropy = optional("astropy.convolution")


def missing_case(shape: tuple[int, int], side: int, peer: str) -> Case:
    x, kernel = photograph(shape, "float64"), smoothing_kernel((side, side))
    x[np.random.default_rng(3).random(shape) < 0.02] = np.nan
    return Case(
        f"{peer}: {side}×{side} on {label(shape)} float64",
        lambda: cf.correlate(x, kernel, nan="omit", fill=0),
        {"astropy": astropy and (lambda: getattr(astropy, peer)(x, np.flip(kernel)))},
        traffic=2 * x.nbytes,
    )


def cases() -> Iterator[Case]:
    for peer in ("convolve", "convolve_fft"):
        yield from (missing_case((700, 900), side, peer) for side in (3, 9, 17, 33))
    yield missing_case((700, 900), 129, "convolve_fft")
