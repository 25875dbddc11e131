"""Forward passes in Keras's layout, against the same peers as in `layers`."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from benchmarks.families.layers import BATCHES, OTHERS, THREE_BY_THREE, TRANSPOSED, forward_case, random_layer
from benchmarks.harness import Case


def cases() -> Iterator[Case]:
    layers = [layer for layer in (*THREE_BY_THREE, *OTHERS, *TRANSPOSED) if len(layer.sizes) > 1]
    return (forward_case(layer, batch, packed=False, channels_last=True) for layer in layers for batch in BATCHES)


def draw(rng: np.random.Generator) -> Case:
    return forward_case(*random_layer(rng), packed=bool(rng.integers(2)), channels_last=True)
