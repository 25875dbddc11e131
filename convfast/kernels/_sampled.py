"""Kernels that are sampled from a formula."""

from __future__ import annotations

import math
import numbers
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from convfast.kernels._gaussians import gaussian_vector, non_negative
from convfast.kernels._separable import Separable

MAX_WEIGHTS = 2**26  # 8192 × 8192, or 512 MiB
_MAX_NDIM = 32
_OCTAVE_SIGMA = 3 / math.pi * math.sqrt(math.log(2) / 2)  # in wavelengths: half gain at 2/3 and 4/3 of the frequency


def _check_size(sides: Iterable[float], cause: str) -> None:
    if math.prod(sides) > MAX_WEIGHTS:
        raise ValueError(f"{cause} is too large: the kernel would have more than {MAX_WEIGHTS:,} weights")


def _positive(name: str, value: Any) -> float:
    number = non_negative(name, value)
    if number < 1e-100:  # whose square must not underflow
        raise ValueError(f"{name} must be greater than 0, not {value}")
    return number


def _count(name: str, value: Any, most: int) -> int:
    if not isinstance(value, numbers.Integral):
        raise TypeError(f"{name} must be an integer, not {value!r}")
    if not 1 <= int(value) <= most:
        raise ValueError(f"{name} must be from 1 to {most:,}, not {value}")
    return int(value)


def _per_axis(name: str, value: Any, ndim: int) -> list[Any]:
    ndim = _count("ndim", ndim, _MAX_NDIM)
    if np.ndim(value) == 0:
        return [value] * ndim
    if len(value) != ndim:
        raise ValueError(f"{name}={value!r} is for {len(value)} axes, but ndim={ndim}; give one value, or one per axis")
    return list(value)


def _direction(name: str, angle: Any) -> tuple[float, float]:
    """The steps down and to the right. Right angles give exact zeros."""
    if not isinstance(angle, numbers.Real):
        raise TypeError(f"{name} must be a real number of radians, not {angle!r}")
    if not math.isfinite(angle):
        raise ValueError(f"{name} must be finite, not {angle}")
    down, right = (step if abs(step) > 1e-15 else 0.0 for step in (math.sin(angle), math.cos(angle)))
    return down, right


def _offsets(radius: int) -> np.ndarray:
    return np.arange(-radius, radius + 1)


def _gaussian_radius(name: str, sigma: float) -> int:
    radius = max(int(4 * sigma + 0.5), 1)
    _check_size([2 * radius + 1] * 2, f"{name}={sigma}")
    return radius


def gaussian(
    sigma: float | Sequence[float], *, ndim: int = 2, order: int | Sequence[int] = 0, truncate: float = 4.0
) -> np.ndarray:
    """The kernel of `gaussian_filter`: a bell that sums to 1, or its derivative. `sigma` and `order` may be per axis.

    >>> gaussian(0.5, ndim=1).round(2)
    array([0.  , 0.11, 0.79, 0.11, 0.  ])
    """
    sigmas = [non_negative("sigma", each) for each in _per_axis("sigma", sigma, ndim)]
    truncate = non_negative("truncate", truncate)
    _check_size((2 * int(min(truncate * each, MAX_WEIGHTS) + 0.5) + 1 for each in sigmas), f"sigma={sigma}")
    orders = _per_axis("order", order, ndim)
    kernel = Separable(*(gaussian_vector(*setting, truncate) for setting in zip(sigmas, orders)))
    _check_size(kernel.shape, f"order={order}")
    return np.asarray(kernel)


def box(size: int | Sequence[int], *, ndim: int = 2) -> np.ndarray:
    """Equal weights that sum to 1. `size` may be per axis.

    >>> box(2)
    array([[0.25, 0.25],
           [0.25, 0.25]])
    """
    shape = [_count("size", each, MAX_WEIGHTS) for each in _per_axis("size", size, ndim)]
    _check_size(shape, f"size={size}")
    return np.full(shape, 1 / math.prod(shape))


def motion_blur(length: float, angle: float) -> np.ndarray:
    """A smooth-edged line through the centre, `length` pixels long, that sums to 1. It has no empty margin.

    >>> motion_blur(4, 0)
    array([[0.125, 0.25 , 0.25 , 0.25 , 0.125]])
    """
    reach = _positive("length", length) / 2 + 0.5
    down, right = _direction("angle", angle)
    radii = [math.ceil(reach * abs(step)) + 1 if step else 0 for step in (down, right)]
    _check_size((2 * radius + 1 for radius in radii), f"length={length}")
    y, x = _offsets(radii[0])[:, None], _offsets(radii[1])
    weights = np.clip(reach - np.abs(y * down + x * right), 0, 1) * np.clip(1 - np.abs(y * right - x * down), 0, 1)
    weights[weights < 1e-9] = 0  # round-off must not widen the kernel
    weights = weights[np.ix_(weights.any(1), weights.any(0))]
    return weights / weights.sum()


def _round_footprint(radius: float, ndim: int) -> np.ndarray:
    radius = non_negative("radius", radius)
    _check_size([2 * int(radius) + 1] * ndim, f"radius={radius}")
    first, *others = np.ix_(*[_offsets(int(radius)) ** 2] * ndim)
    return first <= radius**2 - sum(others)


def disk(radius: float) -> np.ndarray:
    """The boolean footprint of the cells with x² + y² ≤ radius².

    >>> disk(1).astype(int)
    array([[0, 1, 0],
           [1, 1, 1],
           [0, 1, 0]])
    """
    return _round_footprint(radius, 2)


def ball(radius: float) -> np.ndarray:
    """The boolean footprint of the cells with x² + y² + z² ≤ radius².

    >>> ball(1).sum(axis=(1, 2))
    array([1, 5, 1])
    """
    return _round_footprint(radius, 3)


def laplacian_of_gaussian(sigma: float) -> np.ndarray:
    """A blob and edge detector with a negative centre. It sums to 0, and is exact on a quadratic surface.

    >>> laplacian_of_gaussian(1)[4, 2:7].round(2)
    array([ 0.04, -0.1 , -0.32, -0.1 ,  0.04])
    """
    sigma = _positive("sigma", sigma)
    radius = _gaussian_radius("sigma", sigma)
    half = np.outer(gaussian_vector(sigma, 2, radius=radius), gaussian_vector(sigma, radius=radius))
    return half + half.T


def difference_of_gaussians(low: float, high: float) -> np.ndarray:
    """A band-pass kernel that sums to 0: `gaussian(low)` minus `gaussian(high)`, sampled on the wider one's grid.

    >>> difference_of_gaussians(1, 2).shape
    (17, 17)
    """
    low, high = non_negative("low", low), non_negative("high", high)
    if high <= low:
        raise ValueError(f"high={high} must be greater than low={low}")
    radius = _gaussian_radius("high", high)
    narrow = gaussian_vector(low, radius=radius) if low else (_offsets(radius) == 0)
    wide = gaussian_vector(high, radius=radius)
    return np.outer(narrow, narrow) - np.outer(wide, wide)


def gabor(frequency: float, theta: float, *, sigma: float | None = None) -> np.ndarray:
    """A complex wave of `frequency` cycles per pixel along `theta`, under a Gaussian of unit volume cut at 3 sigma.

    By default, `sigma` makes it one octave wide. The magnitude of the result measures stripes of that spacing.

    >>> gabor(0.25, 0).shape
    (15, 15)
    """
    frequency = _positive("frequency", frequency)
    steps = _direction("theta", theta)
    width = _OCTAVE_SIGMA / frequency if sigma is None else _positive("sigma", sigma)
    radius = math.ceil(3 * width)
    _check_size([2 * radius + 1] * 2, f"the width for frequency={frequency}" if sigma is None else f"sigma={sigma}")
    position = _offsets(radius)
    bell = np.exp(-0.5 * (position / width) ** 2) / (math.sqrt(2 * math.pi) * width)
    return np.outer(*(bell * np.exp(2j * math.pi * frequency * step * position) for step in steps))
