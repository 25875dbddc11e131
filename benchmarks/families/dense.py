"""Full-rank 2-D kernels, with the result in the input's type."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

import convfast as cf
from benchmarks.data import (
    SHAPES,
    cv2,
    float32_operations,
    label,
    ndimage,
    noise,
    random_shape,
    smoothing_kernel,
    torch,
)
from benchmarks.harness import Case

KERNELS = [(3, 3), (4, 4), (5, 5), (3, 9), (7, 7), (11, 11), (15, 15)]
KINDS = ["float32", "float64", "uint16", "rgb"]


def dense_case(x: np.ndarray, kind: str, sides: tuple[int, int]) -> Case:
    kernel = smoothing_kernel(sides).astype(np.float64 if kind == "float64" else np.float32)
    floats = x.dtype.kind == "f"
    peers = {
        "OpenCV": cv2 and (lambda: cv2.filter2D(x, -1, kernel, borderType=cv2.BORDER_CONSTANT)),
        "SciPy": x.size * kernel.size < 2e8 and ndimage and (
            lambda: ndimage.correlate(x, kernel, mode="constant", axes=(0, 1))
        ),
    }  # fmt: skip
    if torch and floats and sides[0] * sides[1] % 2 and x.size * kernel.size < 2e8:
        image, weight = torch.from_numpy(x)[None, None], torch.from_numpy(kernel)[None, None]
        peers["PyTorch"] = lambda: torch.nn.functional.conv2d(image, weight, padding="same")[0, 0]
    return Case(
        f"{label(sides)} on {label(x.shape[:2])} {kind}",
        lambda: cf.correlate(x, kernel, axes=(0, 1), dtype=x.dtype),
        peers,
        float32_operations(x, kernel.size),
        2 * x.nbytes,
    )


def cases() -> Iterator[Case]:
    for shape in SHAPES:
        for kind in KINDS:
            x = noise(shape, kind)
            yield from (dense_case(x, kind, sides) for sides in KERNELS)


def draw(rng: np.random.Generator) -> Case:
    kind = str(rng.choice([*KINDS, "uint8", "int16"]))
    sides = (
        tuple(int(side) for side in rng.integers(2, 16, 2))
        if rng.random() < 0.5
        else (int(rng.choice([3, 3, 5, 7])),) * 2
    )
    return dense_case(noise(random_shape(rng), kind), kind, sides)
