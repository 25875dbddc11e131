"""What missing cells cost a median: the peer is convfast with a plain border and no NaN, so 1 is no cost."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

import convfast as cf
from benchmarks.data import label, noisy_photograph
from benchmarks.harness import Case

WINDOWS = {"3×3": 3, "5×5": 5, "8×8": 8, "15×15": 15, "disk(7)": cf.kernels.disk(7), "51×51": 51}


def missing_case(name: str, window: int | np.ndarray, shape: tuple[int, ...], kind: str, has_nan: bool) -> Case:
    x, axes = noisy_photograph(shape, kind), tuple(range(len(shape)))
    gappy = np.where(np.random.default_rng(3).random(shape) < 0.01, np.nan, x) if has_nan else x
    return Case(
        f"{'1% NaN' if has_nan else 'ignore'}: {name} on {label(shape)} {kind}",
        lambda: cf.median_filter(gappy, window, axes=axes, nan="omit" if has_nan else "propagate"),
        {"plain border": lambda: cf.median_filter(x, window, axes=axes, border="symmetric")},
        same_result=False,
    )


def cases() -> Iterator[Case]:
    for kind, has_nan in (("uint8", False), ("uint16", False), ("float32", False), ("float32", True)):
        for shape in ((256, 256), (1080, 1920)):
            yield from (missing_case(name, window, shape, kind, has_nan) for name, window in WINDOWS.items())
        yield from (missing_case(f"{side}³", side, (48, 160, 160), kind, has_nan) for side in (3, 5))
