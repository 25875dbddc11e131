"""Inputs that the families share."""

from __future__ import annotations

import numpy as np

from benchmarks.harness import optional

cv2, torch = optional("cv2"), optional("torch")
ndimage, signal = optional("scipy.ndimage"), optional("scipy.signal")

SHAPES = [(128, 128), (481, 643), (1080, 1920), (4096, 4096)]


def noise(shape: tuple[int, ...], kind: str) -> np.ndarray:
    """Uniform noise; the kind is a dtype, or "rgb" for three channels of uint8."""
    rng = np.random.default_rng(0)
    if kind == "rgb":
        return noise((*shape, 3), "uint8")
    if np.dtype(kind).kind == "f":
        return rng.random(shape, np.dtype(kind))
    return rng.integers(0, np.iinfo(kind).max, shape, kind, endpoint=True)


def photograph(shape: tuple[int, int], kind: str) -> np.ndarray:
    """scikit-image's astronaut (NASA, public domain), in grey from 0 to 1, mirrored out to a shape."""
    from skimage import color, data

    grey = color.rgb2gray(data.astronaut())
    return np.pad(grey, [(0, side) for side in shape], "symmetric")[: shape[0], : shape[1]].astype(kind)


def noisy_photograph(shape: tuple[int, ...], kind: str) -> np.ndarray:
    """With 3% of Gaussian noise, over an integer type's range. A volume repeats the picture with fresh noise."""
    grey = photograph(shape[-2:], "float32")
    if kind == "rgb":
        grey, shape, kind = grey[..., None], (*shape, 3), "uint8"
    x = grey + 0.03 * np.random.default_rng(0).standard_normal(shape, "float64" if kind == "float64" else "float32")
    return x if x.dtype == kind else (x.clip(0, 1) * np.iinfo(kind).max).astype(kind)


def smoothing_kernel(shape: tuple[int, ...]) -> np.ndarray:
    """Positive weights of full rank that sum to 1, so that integer results stay in range."""
    weights = np.random.default_rng(1).random(shape) + 0.1
    return weights / weights.sum()


def label(shape: tuple[int, ...]) -> str:
    return "×".join(map(str, shape))


def float32_operations(x: np.ndarray, taps: float) -> float:
    return x.size * taps * (2 if x.dtype == np.float64 else 1)


def random_shape(rng: np.random.Generator, longest: int = 8192, shortest: int = 8) -> tuple[int, int]:
    """Square, tall, wide or with tiny rows; odd or a power of two."""
    sides = np.exp(rng.uniform(np.log(shortest), np.log(longest), 2))
    if rng.random() < 0.5:
        sides[1] = np.clip(sides[0] * rng.uniform(0.6, 1.7), shortest, longest)
    if rng.random() < 0.35:
        sides = 2 ** np.log2(sides).round()
    return int(sides[0]), int(sides[1])
