"""Dask arrays, against `map_overlap` around a peer, on Dask's threaded scheduler."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

import convfast as cf
from benchmarks.data import cv2, label, ndimage, noise
from benchmarks.harness import Case, optional

da = optional("dask.array")


def chunked_case(shape: tuple[int, ...], chunk: int, sigma: float) -> Case:
    x, radius = da and da.from_array(noise(shape, "float32"), chunk), int(4 * sigma + 0.5)
    workers = {"num_workers": cf.runtime()["workers"]}

    def overlapped(function: object, **options: object) -> np.ndarray:
        return x.map_overlap(function, depth=radius, boundary="none", meta=x._meta, **options).compute(**workers)

    blur = cv2 and {"ksize": (2 * radius + 1,) * 2, "sigmaX": sigma, "borderType": cv2.BORDER_REFLECT}
    return Case(
        f"Gaussian σ={sigma} on {label(shape)} float32 in chunks of {chunk}",
        lambda: cf.gaussian_filter(x, (sigma,) * len(shape)).compute(**workers),
        {
            "SciPy": da and ndimage and (lambda: overlapped(ndimage.gaussian_filter, sigma=sigma)),
            "OpenCV": da and cv2 and len(shape) == 2 and (lambda: overlapped(cv2.GaussianBlur, **blur)),
        },
        traffic=8 * int(np.prod(shape)),
    )


def cases() -> Iterator[Case]:
    for sigma in (1, 4):
        yield chunked_case((4096, 4096), 1024, sigma)
        yield chunked_case((256, 256, 256), 128, sigma)


def draw(rng: np.random.Generator) -> Case:
    low, high, ndim = (1000, 4000, 2) if rng.random() < 0.5 else (100, 260, 3)
    shape = tuple(int(size) for size in rng.integers(low, high, ndim))
    return chunked_case(shape, int(rng.integers(low // 2, low)), round(rng.uniform(0.5, 5), 1))
