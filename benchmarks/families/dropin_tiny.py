"""The cost of a call: the drop-ins on tiny inputs, where the difference from the host matters more than the ratio."""

from __future__ import annotations

from collections.abc import Callable, Iterator

import numpy as np

from benchmarks.data import noise
from benchmarks.families import dropin, dropin_opencv
from benchmarks.harness import Case


def tiny_cases(shape: tuple[int, ...], kind: str) -> list[Callable[[], Case]]:
    x = noise(shape, kind)
    makers = dropin.image_cases(x, 3, 1) + dropin.signal_cases(x.ravel()[:20], 3)
    return makers + (dropin_opencv.image_cases(x, 3, 1) if kind in dropin_opencv.KINDS else [])


def cases() -> Iterator[Case]:
    for kind in ("float32", "uint8"):
        yield from (make() for make in tiny_cases((8, 8), kind))


def draw(rng: np.random.Generator) -> Case:
    makers = tiny_cases(tuple(rng.integers(4, 17, 2).tolist()), rng.choice(["float32", "float64", "uint8"]))
    return makers[rng.integers(len(makers))]()
