"""Trailing means and maxima of a long series with gaps, against Bottleneck."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

import convfast as cf
from benchmarks.data import noise
from benchmarks.harness import Case, optional

bottleneck = optional("bottleneck")


def rolling_case(length: int, kind: str, operation: str, window: int, min_count: int) -> Case:
    x, ours = noise((length,), kind), getattr(cf, f"{operation}_filter")
    is_whole = min_count == window  # Bottleneck's default, which needs no omitting
    x[x < (1e-6 if is_whole else 0.01)] = np.nan
    return Case(
        f"{operation} of {window}, at least {min_count}, on {length} {kind}",
        lambda: ours(x, window, padding="causal", nan="propagate" if is_whole else "omit", min_count=min_count),
        {"Bottleneck": bottleneck and (lambda: getattr(bottleneck, f"move_{operation}")(x, window, min_count))},
        traffic=2 * x.nbytes,
        tolerance=1e-2 if kind == "float32" else 1e-9,  # Bottleneck's running sum drifts
    )


def cases() -> Iterator[Case]:
    for length, kind in (1_000_000, "float64"), (10_000_000, "float64"), (2_000_000, "float32"):
        for operation in "mean", "max":
            for window in 20, 1000, 10_000, 100_000:
                yield from (rolling_case(length, kind, operation, window, least) for least in (window // 2, window))


def draw(rng: np.random.Generator) -> Case:
    length, window = int(10 ** rng.uniform(5.7, 7)), int(10 ** rng.uniform(1.3, 5))
    kind, operation = str(rng.choice(["float32", "float64"])), str(rng.choice(["mean", "max"]))
    return rolling_case(length, kind, operation, window, int(rng.choice([1, window // 2, window])))
