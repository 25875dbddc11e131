"""Sampled Gaussians along one axis."""

from __future__ import annotations

import numbers
from typing import Any

import numpy as np

from convfast._engine.core.contract import MAX_ORDER, MAX_RADIUS
from convfast.kernels._derivatives import derivative_weights

_SQUARES = np.arange(-512.0, 513) ** 2  # of the usual positions, since making them takes as long as the rest


def non_negative(name: str, value: Any) -> float:
    """The value as a float, which must be finite and not negative."""
    if not isinstance(value, (float, int)):
        value = value.item() if isinstance(value, np.ndarray) and value.ndim == 0 else value
        if not isinstance(value, numbers.Real):
            raise TypeError(f"{name} must be a real number, not {value!r}")
    if not 0 <= value < 1e300:
        raise ValueError(f"{name} must be finite and not negative, not {value}")
    return float(value)


def _too_wide(sigma: float, radius: int) -> ValueError:
    return ValueError(f"sigma={sigma} gives a radius of {radius:.3g}; the limit is {MAX_RADIUS}")


def sampled_bell(sigma: float, radius: int) -> np.ndarray:
    """A Gaussian at the whole numbers from -radius to radius, scaled to sum to 1. These are SciPy's bits."""
    if radius > MAX_RADIUS:
        raise _too_wide(sigma, radius)
    middle = len(_SQUARES) // 2
    if radius <= middle:
        squares = _SQUARES[middle - radius : middle + radius + 1]
    else:
        squares = np.arange(-radius, radius + 1.0) ** 2
    exponent = -0.5 / max(sigma * sigma, 1e-280)
    if exponent * radius * radius > -600:
        bell = np.exp(squares * exponent)
        return bell / np.add.reduce(bell)
    with np.errstate(under="ignore"):
        bell = np.exp(squares * exponent)
        return bell / np.add.reduce(bell)


def gaussian_vector(sigma: float, order: int = 0, truncate: float = 4.0, radius: int | None = None) -> np.ndarray:
    """A sampled Gaussian that sums to 1, or its derivative, written for `correlate`. A sigma of 0 gives [1]."""
    sigma, truncate = non_negative("sigma", sigma), non_negative("truncate", truncate)
    if type(order) is not int and not isinstance(order, numbers.Integral):
        raise TypeError(f"order must be an integer, not {order!r}")
    if not 0 <= order <= MAX_ORDER:
        raise ValueError(f"order must be from 0 to {MAX_ORDER}, not {order}")
    if sigma == 0:
        return np.ones(1)
    radius = int(min(truncate * sigma + 0.5, 1e300)) if radius is None else radius
    if order == 0:
        return sampled_bell(sigma, radius)
    if radius > MAX_RADIUS:
        raise _too_wide(sigma, radius)
    return derivative_weights(sigma, int(order), radius)
