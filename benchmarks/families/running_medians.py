"""Medians along a long signal, against SciPy and Bottleneck."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

import convfast as cf
from benchmarks.data import ndimage
from benchmarks.harness import Case, optional

bottleneck = optional("bottleneck")


def running_case(points: int, signal: str, kind: str) -> Case:
    steps = np.random.default_rng(0).normal(size=500_000)
    x, half = (steps if signal == "noise" else steps.cumsum()).astype(kind), points // 2
    return Case(
        f"{points} points on {x.size} {kind}, {signal}",
        lambda: cf.median_filter(x, points, padding="valid"),
        {
            "scipy": ndimage and (lambda: ndimage.median_filter(x, points)[half:-half]),
            "bottleneck": bottleneck and (lambda: bottleneck.move_median(x, points)[points - 1 :]),
        },
        tolerance=0,
    )


def cases() -> Iterator[Case]:
    for signal, kind in (("noise", "float64"), ("random walk", "float64"), ("noise", "float32")):
        yield from (running_case(points, signal, kind) for points in (5, 11, 31, 51, 101, 1001, 10_001))
