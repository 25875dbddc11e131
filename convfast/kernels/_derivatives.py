"""A Gaussian's derivatives, as weights that are exact on polynomials.

The derivative of order n is the bell times a polynomial of degree n that is orthogonal, under the bell, to every lower
degree. Hermite's is so only over the whole real line. The one here is so over the taps themselves.
"""

from __future__ import annotations

import functools
import math
from typing import Any

import numpy as np

_NARROWEST = 0.1  # from this sigma down, the weights are the central difference, to well within round-off
_WIDEST = 40  # in sigmas, where the bell underflows


def _right_half(bell: np.ndarray, position: np.ndarray, order: int) -> np.ndarray:
    """Weights whose product with `position**order` is 1 over both halves, in floats or in decimals.

    Stieltjes's recurrence builds the polynomial, in the position's square.
    """
    squares = position * position
    mass = bell * squares if order % 2 else bell.copy()
    mass[0] /= 2  # the halves share it
    polynomial: Any = 1
    earlier: Any = None
    density, norm, earlier_norm = mass, np.add.reduce(mass), 1
    for degree in range(order // 2):
        following = squares - density.dot(squares) / norm
        if degree:
            following = following * polynomial - earlier * (norm / earlier_norm)
        earlier, polynomial, density = polynomial, following, mass * following * following
        earlier_norm, norm = norm, np.add.reduce(density)
    return (bell * position if order % 2 else bell) * (polynomial / (2 * norm))


@functools.lru_cache(64)
def _in_decimals(sigma: float, order: int, radius: int) -> np.ndarray:
    """The right half, where the recurrence would cancel away the digits of a float."""
    import decimal

    lost = ((order + 3) // 2 / sigma) ** 2 / 4 + order
    with decimal.localcontext(decimal.Context(prec=30 + int(lost), Emin=decimal.MIN_EMIN, Emax=decimal.MAX_EMAX)):
        rough = decimal.Context(prec=20, Emin=decimal.MIN_EMIN)  # any weights give an exact derivative
        bell = [rough.exp(decimal.Decimal(-0.5 * (tap / sigma) ** 2)) for tap in range(radius + 1)]
        position = np.array([decimal.Decimal(tap) for tap in range(radius + 1)])
        return (_right_half(np.array(bell), position, order) * math.factorial(order)).astype(float)


def derivative_weights(sigma: float, order: int, radius: int) -> np.ndarray:
    """For `correlate`, and an order of 1 or more. The radius grows to half the order, if it is less."""
    least = (order + 1) // 2
    sigma = max(sigma, _NARROWEST * math.sqrt(least)) if radius > least else least  # then the bell does not matter
    reach = max(int(min(least + _WIDEST * sigma, radius)), least)
    if order <= 2 or (8 * sigma >= order + 1 and 8 * reach >= order * order):
        unit = min(sigma, reach)
        position = np.arange(reach + 1.0) / unit
        with np.errstate(under="ignore"):
            bell = np.exp(position * position * (-0.5 * (unit / sigma) ** 2))
            half = _right_half(bell, position, order) * (math.factorial(order) * unit**-order)
    else:
        half = _in_decimals(sigma, order, reach)
    if radius > reach:
        half = np.pad(half, (0, radius - reach))
    return np.concatenate((-half[:0:-1] if order % 2 else half[:0:-1], half))
