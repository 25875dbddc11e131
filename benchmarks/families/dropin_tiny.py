"""The cost of a call: the drop-ins on tiny inputs, where the difference from the host matters more than the ratio."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator

import numpy as np

from benchmarks.data import noise
from benchmarks.families import dropin, dropin_opencv
from benchmarks.harness import Case


def tiny_cases(shape: tuple[int, ...], kind: str) -> list[Callable[[], Case]]:
    x = noise(shape, kind)
    makers = dropin.image_cases(x, 3, 1) + dropin.signal_cases(x.ravel()[:20], 3)
    return makers + (dropin_opencv.image_cases(x, 3, 1) if kind in dropin_opencv.KINDS else [])


def new_kernel_case(name: str, x: np.ndarray) -> Case:
    """Every call brings a kernel that differs in its last bits, so no plan is reused."""
    ours, host, theirs = dropin.both(name)
    kernel, calls = noise((3,) * x.ndim, "float64"), itertools.count()

    def with_new_kernel(function: Callable[..., np.ndarray]) -> Callable[[], np.ndarray]:
        return lambda: function(x, kernel + 1e-13 * next(calls))

    return Case(f"{name}, a new kernel each time", with_new_kernel(ours), {host: theirs and with_new_kernel(theirs)})


def cases() -> Iterator[Case]:
    for kind in ("float32", "uint8"):
        yield from (make() for make in tiny_cases((8, 8), kind))
    yield new_kernel_case("numpy.convolve", noise((20,), "float64"))
    for name in ("signal.convolve2d", "ndimage.convolve"):
        yield new_kernel_case(name, noise((8, 8), "float64"))


def draw(rng: np.random.Generator) -> Case:
    makers = tiny_cases(tuple(rng.integers(4, 17, 2).tolist()), rng.choice(["float32", "float64", "uint8"]))
    return makers[rng.integers(len(makers))]()
