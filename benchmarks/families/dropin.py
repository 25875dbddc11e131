"""The drop-ins for SciPy, NumPy and astropy against their hosts, and scikit-image before and after `patch()`."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from benchmarks.data import label, noise, photograph, smoothing_kernel
from benchmarks.harness import Case, optional
from benchmarks.patching import under_patch
from convfast import compat

HOSTS = {"ndimage": "scipy.ndimage", "signal": "scipy.signal", "astropy": "astropy.convolution"}
SHAPES = [(256, 256), (481, 643), (1080, 1920)]


def shown(value: Any) -> str:
    return label(value.shape) if isinstance(value, np.ndarray) else str(value)


def both(name: str) -> tuple[Callable[..., Any], str, Callable[..., Any] | None]:
    """A function such as "ndimage.sobel" from its drop-in module, then its host's name, and the host's function."""
    module, function = name.split(".")
    host_name = HOSTS.get(module, module)
    host = optional(host_name)
    return getattr(getattr(compat, module), function), host_name, host and getattr(host, function)


def against_host(name: str, x: np.ndarray, *args: Any, **kwargs: Any) -> Case:
    ours, host, theirs = both(name)
    options = ", ".join([*map(shown, args), *(f"{key}={shown(value)}" for key, value in kwargs.items())])
    holes = " with NaN" * bool(np.isnan(x).any())
    return Case(
        f"{name}({options}) on {label(x.shape)} {x.dtype}{holes}",
        lambda: ours(x, *args, **kwargs),
        {host: theirs and (lambda: theirs(x, *args, **kwargs))},
        traffic=2 * x.nbytes,
    )


def with_holes(x: np.ndarray) -> np.ndarray:
    return np.where(noise(x.shape[::-1], "float32").T < 0.01, np.nan, x)


def disk(side: int) -> np.ndarray:
    return np.hypot(*(np.indices((side, side)) - (side - 1) / 2)) <= side / 2


def image_cases(x: np.ndarray, side: int, sigma: float) -> list[Callable[[], Case]]:
    kernel, odd = smoothing_kernel((side, side)), smoothing_kernel((side | 1, side | 1))
    makers = [
        lambda: against_host("ndimage.convolve", x, kernel),
        lambda: against_host("ndimage.correlate1d", x, smoothing_kernel((2 * side,)), axis=side % 2),
        lambda: against_host("ndimage.gaussian_filter", x, sigma),
        lambda: against_host("ndimage.uniform_filter", x, 2 * side - 1),
        lambda: against_host("ndimage.maximum_filter", x, 2 * side - 1),
        lambda: against_host("ndimage.minimum_filter", x, footprint=disk(side + 2)),
        lambda: against_host("ndimage.sobel", x, side % 2),
        lambda: against_host("ndimage.laplace", x),
    ]
    if x.dtype.kind == "f":
        kernel = kernel.astype(x.dtype)
        makers += [
            lambda: against_host("ndimage.gaussian_laplace", x, sigma),
            lambda: against_host("ndimage.gaussian_gradient_magnitude", x, sigma),
            lambda: against_host("signal.convolve2d", x, kernel, "same", "symm"),
            lambda: against_host("signal.correlate", x, kernel, "same"),
            lambda: against_host("signal.fftconvolve", x, smoothing_kernel((4 * side, 4 * side)).astype(x.dtype)),
            lambda: against_host("astropy.convolve", x, odd),
            lambda: against_host("astropy.convolve", with_holes(x), odd, "extend"),
        ]
    return makers


def signal_cases(x: np.ndarray, taps: int) -> list[Callable[[], Case]]:
    kernel = smoothing_kernel((taps,)).astype(x.dtype) if x.dtype.kind == "f" else noise((taps,), "uint8")
    return [
        lambda: against_host("numpy.convolve", x, kernel, "same"),
        lambda: against_host("signal.oaconvolve" if taps > 100 else "signal.convolve", x, kernel),
    ]


def scikit_image_case(name: str, x: np.ndarray, **kwargs: Any) -> Case:
    package, _, attribute = name.partition(".")
    job = functools.partial(getattr(optional(f"skimage.{package}"), attribute), x, **kwargs)
    title = f"skimage.{name} under patch() on {label(x.shape)} {x.dtype}"
    return Case(title, under_patch(job), {"unpatched": job}, slack=0)


def cases() -> Iterator[Case]:
    for shape, side, sigma in zip(SHAPES, (3, 8, 5), (1, 4, 2)):
        for kind in ("float64", "float32", "uint8"):
            yield from (make() for make in image_cases(noise(shape, kind), side, sigma))
    yield against_host("ndimage.gaussian_filter", noise((96, 128, 128), "float32"), 1.5)
    yield against_host("ndimage.gaussian_filter", noise((481, 643), "rgb"), (2, 2, 0))
    yield against_host("signal.convolve2d", noise((481, 643), "uint8").astype(int), noise((5, 5), "uint8"))
    yield against_host("signal.fftconvolve", noise((1000, 1000), "float64"), noise((1000, 31), "float64"), axes=1)
    yield against_host("signal.correlate", noise((256, 256), "float64"), noise((256, 256), "float64"), "same")
    for length, kind in ((65_536, "float64"), (1_000_003, "float64"), (1_000_003, "float32"), (250_000, "int32")):
        x = noise((length,), "uint8" if kind == "int32" else kind).astype(kind)
        yield from (make() for taps in (5, 31, 500) for make in signal_cases(x, taps))
    if optional("skimage"):
        photo = photograph((1080, 1920), "float64")
        yield scikit_image_case("filters.gaussian", photo, sigma=2)
        yield scikit_image_case("filters.sobel", photo)
        yield scikit_image_case("feature.canny", photo, sigma=2)


def random_shape(rng: np.random.Generator) -> tuple[int, ...]:
    return tuple(int(rng.choice([2 ** rng.integers(8, 11), rng.integers(256, 1400)])) for _ in range(2))


def draw(rng: np.random.Generator) -> Case:
    if rng.random() < 0.15:
        x = noise((int(2 ** rng.uniform(16, 21)),), rng.choice(["float32", "float64"]))
        makers = signal_cases(x, int(2 ** rng.uniform(1.6, 10)))
    else:
        x = noise(random_shape(rng), rng.choice(["float32", "float64", "uint8", "uint16"]))
        makers = image_cases(x, int(rng.integers(3, 12)), round(rng.uniform(0.7, 6), 1))
    return makers[rng.integers(len(makers))]()
