"""The gradient functions of layers and pools, against the operators that PyTorch's autograd calls.

Both max pools are given the indices that their forward passes saved.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from benchmarks.data import label, torch
from benchmarks.families.layers import (
    BATCHES,
    OTHERS,
    THREE_BY_THREE,
    Layer,
    multiply_adds,
    random_layer,
)
from benchmarks.harness import Call, Case
from benchmarks.network_peers import in_channels_last
from convfast import nn

POOLS = [
    ("max", (64, 112, 112), 3, 2),
    ("max", (32, 28, 28), 2, 2),
    ("avg", (128, 56, 56), 2, 2),
    ("avg", (512, 7, 7), 7, 7),
]


def in_both_layouts(bound: Callable[..., Call], arrays: Sequence[np.ndarray]) -> dict[str, Any]:
    """A case's peers and what is reported beside them."""
    if not torch:
        return {"peers": {}}
    first = list(map(torch.from_numpy, arrays))
    beside = {"channels_last": bound(*in_channels_last(first))} if arrays[0].ndim > 3 else None
    return {"peers": {"PyTorch": bound(*first)}, "beside": beside}


def gradient_like(y: np.ndarray) -> np.ndarray:
    return np.random.default_rng(1).standard_normal(y.shape, y.dtype)


def conv_case(layer: Layer, batch: int) -> Case:
    (x, weight, _), options, count = layer.arrays(batch), layer.options, len(layer.sizes)
    grad, ours = (
        gradient_like(getattr(nn, f"conv{count}d")(x, weight, **options)),
        getattr(nn, f"conv{count}d_backward"),
    )
    geometry = [layer.stride] * count, [options["padding"]] * count, [1] * count, False, [0] * count, layer.groups

    def bound(*tensors: Any) -> Call:
        return lambda: torch.ops.aten.convolution_backward(*tensors, [layer.outputs], *geometry, [True] * 3)

    return Case(
        f"{layer.name(batch)}, function",
        lambda: ours(grad, x, weight, **options),
        multiply_adds=2 * multiply_adds(grad, weight),
        **in_both_layouts(bound, (grad, x, weight)),
    )


def pool_case(kind: str, shape: tuple[int, ...], side: int, stride: int, batch: int) -> Case:
    x, pad = np.random.default_rng(0).random((batch, *shape), np.float32), int(stride < side)
    grad = gradient_like(getattr(nn, f"{kind}_pool2d")(x, side, stride, pad))
    ours, geometry = getattr(nn, f"{kind}_pool2d_backward"), ([side] * 2, [stride] * 2, [pad] * 2)

    def bound(grad: Any, x: Any) -> Call:
        if kind == "avg":
            return lambda: torch.ops.aten.avg_pool2d_backward(grad, x, *geometry, False, True, None)
        _, indices = torch.ops.aten.max_pool2d_with_indices(x, *geometry)
        return lambda: torch.ops.aten.max_pool2d_with_indices_backward(grad, x, *geometry, [1, 1], False, indices)

    saved = {"indices": nn.max_pool2d(x, side, stride, pad, return_indices=True)[1]} if kind == "max" else {}
    return Case(
        f"{kind} pool {side}×{side} stride {stride}, {label(shape)}, batch {batch}, function",
        lambda: ours(grad, x, side, stride, pad, **saved),
        traffic=grad.nbytes * (1 + 2 * (kind == "max")) + x.nbytes,
        **in_both_layouts(bound, (grad, x)),
    )


def cases() -> Iterator[Case]:
    yield from (conv_case(layer, batch) for layer in (*THREE_BY_THREE, *OTHERS) for batch in BATCHES)
    yield from (pool_case(*pool, batch) for pool in POOLS for batch in BATCHES)


def draw(rng: np.random.Generator) -> Case:
    layer, batch = random_layer(rng)
    if rng.random() < 0.15:
        return pool_case(
            str(rng.choice(["max", "avg"])), (layer.outputs, *layer.sizes), int(rng.integers(2, 4)), 2, batch
        )
    return conv_case(layer, batch)
