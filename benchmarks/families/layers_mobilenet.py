"""The whole of MobileNetV2, with random weights and the batch norms folded in. convfast runs it in either layout."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from benchmarks.data import torch
from benchmarks.families.layers import BATCHES
from benchmarks.harness import Case
from benchmarks.network_peers import network_peers
from convfast import nn

# Expansion, output channels, blocks and first stride, from Sandler and others (2018), table 2.
STAGES = [(1, 16, 1, 1), (6, 24, 2, 2), (6, 32, 3, 2), (6, 64, 4, 2), (6, 96, 3, 1), (6, 160, 3, 2), (6, 320, 1, 1)]


class Step(NamedTuple):
    """One convolution. Those of 3×3 are depthwise, but for the first."""

    name: str
    shape: tuple[int, int, int, int]
    stride: int = 1
    activated: bool = True

    @property
    def options(self) -> dict[str, int]:
        outputs, inputs, side, _ = self.shape
        return {"stride": self.stride, "padding": side // 2, "groups": outputs if inputs == 1 else 1}


def list_blocks() -> Iterator[tuple[list[Step], bool]]:
    """Each block's steps, and whether its input is added to its result."""
    yield [Step("stem", (32, 3, 3, 3), 2)], False
    inputs = 32
    for expansion, outputs, count, stride in STAGES:
        for index in range(count):
            wide, name = inputs * expansion, f"{outputs}.{index}"
            steps = [
                Step(f"{name}.expand", (wide, inputs, 1, 1)),
                Step(f"{name}.filter", (wide, 1, 3, 3), 1 if index else stride),
                Step(f"{name}.project", (outputs, wide, 1, 1), activated=False),
            ]
            yield steps[expansion == 1 :], index > 0
            inputs = outputs
    yield [Step("head", (1280, inputs, 1, 1))], False


BLOCKS = list(list_blocks())
STEPS = [step for steps, _ in BLOCKS for step in steps]


def features(x: Any, conv: Callable[[Step, Any], Any]) -> Any:
    for steps, residual in BLOCKS:
        y = x
        for step in steps:
            y = conv(step, y)
        if residual:
            y += x
        x = y
    return x


def torch_mobilenet(images: Any, parameters: Any) -> Any:
    functional = torch.nn.functional

    def conv(step: Step, x: Any) -> Any:
        y = functional.conv2d(x, *parameters[step.name], **step.options)
        return functional.hardtanh_(y, 0.0, 6.0) if step.activated else y

    return functional.linear(features(images, conv).mean((2, 3)), *parameters["fc"])


def mobilenet_case(batch: int, size: int, channels_last: bool) -> Case:
    rng, shapes = np.random.default_rng(0), {"fc": (1000, 1280)} | {step.name: step.shape for step in STEPS}
    parameters = {
        name: (rng.normal(0, np.prod(shape[1:]) ** -0.5, shape).astype("f4"), rng.normal(0, 0.1, shape[0]).astype("f4"))
        for name, shape in shapes.items()
    }
    images = rng.standard_normal((batch, 3, size, size), np.float32)
    x = np.moveaxis(images, 1, -1).copy() if channels_last else images

    def layer(step: Step) -> nn.Conv2d:
        (weight, bias), activation = parameters[step.name], "relu6" if step.activated else None
        weight = weight.transpose(2, 3, 1, 0) if channels_last else weight
        return nn.Conv2d(weight, bias, **step.options, channels_last=channels_last, activation=activation)

    layers = {step.name: layer(step) for step in STEPS}
    classify = nn.Conv1d(parameters["fc"][0][:, :, None], parameters["fc"][1])

    def ours() -> np.ndarray:
        y = features(x, lambda step, x: layers[step.name](x))
        means = nn.avg_pool2d(y, y.shape[2], channels_last=channels_last)
        return classify(means.reshape(batch, -1, 1))[..., 0]

    name = f"MobileNetV2 on {size}×{size}, batch {batch}, class{', channels last' * channels_last}"
    return Case(name, ours, network_peers(torch_mobilenet, images, parameters))


def cases() -> Iterator[Case]:
    return (mobilenet_case(batch, 224, channels_last) for batch in BATCHES for channels_last in (False, True))


def draw(rng: np.random.Generator) -> Case:
    return mobilenet_case(int(rng.choice(BATCHES)), int(rng.integers(96, 300)), bool(rng.integers(2)))
