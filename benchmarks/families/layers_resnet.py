"""The whole of ResNet-18, with random weights. All sides have the batch norms folded into the convolutions."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from benchmarks.families.layers import BATCHES
from benchmarks.harness import Case
from benchmarks.network_peers import network_peers
from examples.resnet18 import ResNet18, torch_resnet18

WIDTHS = (64, 128, 256, 512)


def random_parameters() -> dict[str, tuple[np.ndarray, np.ndarray]]:
    shapes, inputs = {"conv1": (64, 3, 7, 7), "fc": (1000, 512)}, 64
    for stage, width in enumerate(WIDTHS, 1):
        shapes |= {f"layer{stage}.{block}.conv{n}": (width, width, 3, 3) for block in (0, 1) for n in (1, 2)}
        if width != inputs:
            shapes[f"layer{stage}.0.conv1"] = (width, inputs, 3, 3)
            shapes[f"layer{stage}.0.downsample.0"] = (width, inputs, 1, 1)
        inputs = width
    rng = np.random.default_rng(0)
    return {
        name: (rng.normal(0, np.prod(shape[1:]) ** -0.5, shape).astype("f4"), rng.normal(0, 0.1, shape[0]).astype("f4"))
        for name, shape in shapes.items()
    }


def resnet_case(batch: int, size: int) -> Case:
    parameters, x = random_parameters(), np.random.default_rng(1).standard_normal((batch, 3, size, size), np.float32)
    network = ResNet18(parameters)
    peers = network_peers(torch_resnet18, x, parameters)
    return Case(f"ResNet-18 on {size}×{size}, batch {batch}, class", lambda: network(x), peers)


def cases() -> Iterator[Case]:
    return (resnet_case(batch, 224) for batch in BATCHES)


def draw(rng: np.random.Generator) -> Case:
    return resnet_case(int(rng.choice(BATCHES)), int(rng.integers(96, 300)))
