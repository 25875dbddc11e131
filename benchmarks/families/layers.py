"""Forward passes of every kind of layer, against the fastest of ONNX Runtime and PyTorch in either layout.

Each is timed as the function, which packs the weights on every call, and as the class, which packs them once.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from benchmarks.data import label, torch
from benchmarks.harness import Case
from benchmarks.network_peers import network_peers
from convfast import nn

BATCHES = (1, 8)


class Layer(NamedTuple):
    inputs: int
    outputs: int
    sizes: tuple[int, ...]
    side: int = 3
    stride: int = 1
    groups: int = 1
    dtype: str = "float32"
    transposed: bool = False

    def name(self, batch: int) -> str:
        notes = [f"stride {self.stride}"] * (self.stride > 1) + [self.dtype] * (self.dtype != "float32")
        notes += ["depthwise" if self.groups == self.inputs else f"{self.groups} groups"] * (self.groups > 1)
        notes += ["transposed"] * self.transposed
        kernel = " ".join([label((self.side,) * len(self.sizes)), *notes])
        return f"{kernel}, {self.inputs}→{self.outputs} on {label(self.sizes)}, batch {batch}"

    @property
    def options(self) -> dict[str, int]:
        options = {"stride": self.stride, "padding": (self.side - 1) // 2, "groups": self.groups}
        return {**options, "output_padding": self.side % 2 * (self.stride - 1)} if self.transposed else options

    def arrays(self, batch: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """An x as a ReLU leaves it, the weights and the bias."""
        rng = np.random.default_rng(0)
        whole, grouped = (self.inputs, self.outputs) if self.transposed else (self.outputs, self.inputs)
        shapes = (batch, self.inputs, *self.sizes), (whole, grouped // self.groups, *[self.side] * len(self.sizes))
        x, weight, bias = (rng.standard_normal(shape, self.dtype) for shape in (*shapes, self.outputs))
        return np.maximum(x, 0), weight, bias


THREE_BY_THREE = [
    Layer(channels, channels, (size, size)) for channels, size in [(32, 112), (64, 56), (128, 28), (256, 14), (512, 7)]
]
OTHERS = [
    Layer(3, 64, (224, 224), 7, 2),
    Layer(3, 32, (224, 224), 3, 2),
    Layer(64, 128, (56, 56), 3, 2),
    Layer(256, 512, (14, 14), 3, 2),
    Layer(64, 256, (56, 56), 1),
    Layer(256, 64, (56, 56), 1),
    Layer(1024, 256, (14, 14), 1),
    Layer(512, 2048, (7, 7), 1),
    Layer(64, 128, (56, 56), 1, 2),
    Layer(16, 96, (112, 112), 1),
    Layer(32, 32, (112, 112), groups=32),
    Layer(96, 96, (112, 112), 3, 2, 96),
    Layer(192, 192, (28, 28), groups=192),
    Layer(144, 144, (56, 56), groups=144),
    Layer(576, 576, (14, 14), 3, 2, 576),
    Layer(960, 960, (7, 7), 5, groups=960),
    Layer(128, 128, (28, 28), groups=32),
    Layer(1, 32, (28, 28)),
    Layer(6, 16, (14, 14), 5),
    Layer(32, 64, (14, 14)),
    Layer(64, 64, (2000,), 5),
    Layer(16, 32, (16, 28, 28)),
]


TRANSPOSED = [
    Layer(128, 64, (56, 56), 2, 2, transposed=True),
    Layer(512, 256, (14, 14), 2, 2, transposed=True),
    Layer(64, 32, (32, 32), 3, 2, transposed=True),
    Layer(256, 128, (8, 8), 4, 2, transposed=True),
    Layer(64, 3, (32, 32), 4, 2, transposed=True),
]


def multiply_adds(y: np.ndarray, weight: np.ndarray) -> float:
    return y.size * weight[0].size * y.itemsize / 4


def forward_case(layer: Layer, batch: int, packed: bool, channels_last: bool = False) -> Case:
    arrays, options = layer.arrays(batch), layer.options
    name = f"conv{'_transpose' * layer.transposed}{len(layer.sizes)}d"
    x, weight, bias = arrays
    ours = {**options, "channels_last": channels_last}
    if channels_last:
        x, weight = np.moveaxis(x, 1, -1).copy(), np.moveaxis(weight, (0, 1), (-1, -2)).copy()
    function = getattr(nn, name)
    instance = getattr(nn, f"Conv{'Transpose' * layer.transposed}{len(layer.sizes)}d")(weight, bias, **ours)
    y = function(x, weight, bias, **ours)

    def theirs(x, parameters):
        return getattr(torch.nn.functional, name)(x, *parameters["layer"], **options)

    return Case(
        f"{layer.name(batch)}, {'class' if packed else 'function'}{', channels last' * channels_last}",
        (lambda: instance(x)) if packed else lambda: function(x, weight, bias, **ours),
        network_peers(theirs, arrays[0], {"layer": arrays[1:]}, channels_last),
        multiply_adds(x if layer.transposed else y, arrays[1]),
        x.nbytes + y.nbytes,
    )


def forward_cases(layers: Iterable[Layer]) -> Iterator[Case]:
    return (forward_case(layer, batch, packed) for layer in layers for batch in BATCHES for packed in (False, True))


def random_layer(rng: np.random.Generator, three_by_three: bool = False) -> tuple[Layer, int]:
    """A layer and a batch size, with a power-of-two or an odd number of channels and cells."""

    def pick(*options: int) -> int:
        return int(rng.choice(options))

    while True:
        inputs, outputs = (pick(2 ** rng.integers(5, 10), 8 * rng.integers(4, 65), rng.integers(32, 200)) for _ in "io")
        sizes = (pick(7, 8, 14, 16, 28, 32, 56, 64, 112, *rng.integers(7, 100, 6)),) * 2
        side, stride, groups = (3, 1, 1) if three_by_three else (pick(1, 1, 3, 3, 3, 5), pick(1, 1, 2), 1)
        kind = 0 if three_by_three else rng.integers(6)
        if kind == 1:
            side, groups, outputs = max(side, 3), inputs, inputs
        elif kind == 2:
            inputs, outputs, side = pick(1, 3, 3, 6, 16), pick(8, 16, 24, 32, 64), pick(3, 5, 7)
        layer, batch = Layer(inputs, outputs, sizes, side, stride, groups), pick(*BATCHES)
        cells = batch * sizes[0] * sizes[1]
        if cells * inputs * outputs * side**2 / groups / stride**2 < 3e9 and cells * max(inputs, outputs) < 8e6:
            return layer, batch


def cases() -> Iterator[Case]:
    yield from forward_cases([*THREE_BY_THREE, *OTHERS, *TRANSPOSED])


def draw(rng: np.random.Generator) -> Case:
    layer, batch = random_layer(rng)
    if layer.groups == 1 and layer.side > 1 and rng.random() < 0.2:
        sizes = tuple(size // 2 + 1 for size in layer.sizes)
        layer = layer._replace(sizes=sizes, side=int(rng.integers(2, 5)), stride=2, transposed=True)
    return forward_case(layer, batch, packed=bool(rng.integers(2)))
