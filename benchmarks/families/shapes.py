"""Signals, volumes, other layouts, strides, many small frames, and a bank."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

import convfast as cf
from benchmarks.data import (
    cv2,
    float32_operations,
    label,
    ndimage,
    noise,
    random_shape,
    signal,
    smoothing_kernel,
    torch,
)
from benchmarks.harness import Call, Case


def torch_call(x: np.ndarray, kernels: np.ndarray, stride: int = 1) -> Call | None:
    """Correlates each of a batch with each of some odd kernels, keeping the size."""
    if torch is None or x.size * kernels.size * x.itemsize > 4e9:
        return None
    convolution = getattr(torch.nn.functional, f"conv{kernels.ndim - 1}d")
    batch, weight = torch.from_numpy(x)[:, None], torch.from_numpy(kernels)[:, None]
    padding = [side // 2 for side in kernels.shape[1:]]
    return lambda: convolution(batch, weight, None, stride, padding).squeeze()


def opencv_filter(x: np.ndarray, kernel: np.ndarray) -> np.ndarray:
    return cv2.filter2D(x, -1, kernel, borderType=cv2.BORDER_CONSTANT)


def filter_case(name: str, x: np.ndarray, kernel: np.ndarray, peers: dict[str, Call | None], **options: object) -> Case:
    shrink = options.get("stride", 1) ** kernel.ndim
    return Case(
        f"{name}: {label(kernel.shape)} on {label(x.shape)} {x.dtype}",
        lambda: cf.correlate(x, kernel, **options),
        peers,
        float32_operations(x, kernel.size / shrink),
        x.nbytes + x.nbytes // shrink,
    )


def signal_case(length: int, taps: int, kind: str) -> Case:
    x, kernel = noise((length,), kind), smoothing_kernel((taps,)).astype(kind)
    peers = {
        "NumPy": lambda: np.correlate(x, kernel, "same"),
        "OpenCV": cv2 and (lambda: opencv_filter(x[None], kernel[None])[0]),
        "SciPy": taps > 30 and signal and (lambda: signal.oaconvolve(x, kernel[::-1], "same")),
        "PyTorch": torch_call(x[None], kernel[None]),
    }
    return filter_case("signal", x, kernel, peers)


def volume_case(shape: tuple[int, ...], side: int, kind: str) -> Case:
    x, kernel = noise(shape, kind), smoothing_kernel((side,) * 3).astype(kind)
    peers = {
        "SciPy": ndimage and (lambda: ndimage.correlate(x, kernel, mode="constant")),
        "SciPy FFT": signal and (lambda: signal.fftconvolve(x, np.flip(kernel), "same")),
        "PyTorch": torch_call(x[None], kernel[None]),
    }
    return filter_case("volume", x, kernel, peers)


def gaussian_volume_case(shape: tuple[int, ...], sigma: float, kind: str) -> Case:
    x = noise(shape, kind)
    return Case(
        f"volume: Gaussian σ={sigma} on {label(shape)} {kind}",
        lambda: cf.gaussian_filter(x, sigma, axes=(0, 1, 2)),
        {"SciPy": ndimage and (lambda: ndimage.gaussian_filter(x, sigma))},
        float32_operations(x, 3 * (2 * int(4 * sigma + 0.5) + 1)),
        2 * x.nbytes,
    )


def fortran_case(shape: tuple[int, int], side: int, kind: str) -> Case:
    x, kernel = np.asfortranarray(noise(shape, kind)), smoothing_kernel((side, side)).astype(kind)
    return filter_case("Fortran order", x, kernel, {"OpenCV": cv2 and (lambda: opencv_filter(x, kernel))})


def strided_case(shape: tuple[int, int], side: int, kind: str, stride: int = 2) -> Case:
    x, kernel = noise(shape, kind), smoothing_kernel((side, side)).astype(kind)
    peers = {
        "OpenCV": cv2 and (lambda: opencv_filter(x, kernel)[::stride, ::stride]),
        "PyTorch": torch_call(x[None], kernel[None], stride),
    }
    return filter_case(f"stride {stride}", x, kernel, peers, stride=stride)


def frames_case(shape: tuple[int, int, int], side: int, kind: str) -> Case:
    x, kernel = noise(shape, kind), smoothing_kernel((side, side)).astype(kind)
    peers = {
        "OpenCV": cv2 and (lambda: np.stack([opencv_filter(frame, kernel) for frame in x])),
        "SciPy": ndimage and (lambda: ndimage.correlate(x, kernel[None], mode="constant")),
        "PyTorch": torch_call(x, kernel[None]),
    }
    return filter_case("frames", x, kernel, peers, axes=(1, 2))


def bank_case(shape: tuple[int, int], kind: str) -> Case:
    x, kernels = noise(shape, kind), smoothing_kernel((8, 3, 3)).astype(kind)

    def opencv() -> np.ndarray:
        result = np.empty((len(kernels), *shape), kind)
        for plane, kernel in zip(result, kernels):
            cv2.filter2D(x, -1, kernel, plane, borderType=cv2.BORDER_CONSTANT)
        return result

    return Case(
        f"bank: eight 3×3 on {label(shape)} {kind}",
        lambda: cf.filter_bank(x, kernels),
        {"OpenCV": cv2 and opencv, "PyTorch": torch_call(x[None], kernels)},
        float32_operations(x, kernels.size),
        9 * x.nbytes,
    )


def cases() -> Iterator[Case]:
    for kind in ("float32", "float64"):
        yield from (signal_case(length, taps, kind) for length in (20_000, 2_000_000) for taps in (3, 15, 63, 255))
        yield from (volume_case((100, 120, 140), side, kind) for side in (3, 7))
        yield from (gaussian_volume_case((100, 120, 140), sigma, kind) for sigma in (1, 4))
        for shape in ((256, 256), (1080, 1920)):
            yield from (make(shape, side, kind) for make in (fortran_case, strided_case) for side in (3, 7))
            yield bank_case(shape, kind)
        yield from (frames_case((4000, 28, 28), side, kind) for side in (3, 5))


def draw(rng: np.random.Generator) -> Case:
    kind, side = str(rng.choice(["float32", "float64"])), int(rng.choice([3, 5, 7, 9]))
    volume = tuple(int(size) for size in rng.integers(12, 150, 3))
    makers = [
        lambda: signal_case(int(10 ** rng.uniform(3, 6.5)), int(2 ** rng.uniform(0, 7)) * 2 + 1, kind),
        lambda: volume_case(volume, min(side, 7), kind),
        lambda: gaussian_volume_case(volume, round(rng.uniform(0.5, 6), 1), kind),
        lambda: fortran_case(random_shape(rng), side, kind),
        lambda: strided_case(random_shape(rng), side, kind, int(rng.integers(2, 5))),
        lambda: frames_case((int(rng.integers(200, 4000)), *map(int, rng.integers(9, 50, 2))), side, kind),
        lambda: bank_case(random_shape(rng, 2000), kind),
    ]
    return makers[rng.integers(len(makers))]()
