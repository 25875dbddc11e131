"""3×3 layers of stride 1 and 32 to 512 channels, where Winograd's algorithm applies."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from benchmarks.families.layers import THREE_BY_THREE, Layer, forward_case, forward_cases, random_layer
from benchmarks.harness import Case

MORE = [Layer(32, 32, (32, 32)), Layer(64, 128, (45, 60)), Layer(96, 200, (19, 19)), Layer(512, 512, (14, 14))]


def cases() -> Iterator[Case]:
    yield from forward_cases([*THREE_BY_THREE, *MORE])


def draw(rng: np.random.Generator) -> Case:
    return forward_case(*random_layer(rng, three_by_three=True), packed=bool(rng.integers(2)))
