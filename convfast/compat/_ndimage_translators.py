"""Translates the arguments of `scipy.ndimage`'s filters into routines.

A routine serves windows of any size, unless they are shifted by an origin or very long.
Its translator is then given their `sides`.
"""

from __future__ import annotations

import numbers
import operator
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from convfast.compat import _ndimage_routines as routines
from convfast.compat._ndimage_arguments import (
    checked_fill,
    chosen_axes,
    is_long,
    is_many,
    per_axis,
    placed,
    window_placements,
)
from convfast.compat._routines import Placement, Routine
from convfast.kernels._gaussians import sampled_bell

_SMALLEST_SIGMA = 1e-15


def _weighted(
    x: np.ndarray,
    weights: np.ndarray,
    out: np.ndarray,
    placements: list[Placement],
    fill: Any,
    flip: bool,
    skip_zeros: bool,
) -> Routine:
    if weights.dtype.kind == "c":
        return routines.complex_weighted(placements, fill, flip, skip_zeros)
    return routines.weighted(x, weights, out, placements, fill, flip, skip_zeros)


def correlation(
    x: np.ndarray, weights: np.ndarray, out: np.ndarray, flip: bool, mode: Any, cval: Any, origin: Any, axes: Any,
    sides: Any,
) -> Routine:  # fmt: skip
    fill = checked_fill(x, out, cval, weights.dtype.kind == "c")
    placements = window_placements("weights", weights, sides, x.ndim, axes, mode, origin, flip)
    if placements:
        return _weighted(x, weights, out, placements, fill, flip, True)
    scale = _weighted(x[None], weights[None], out[None], [placed(0, mode)], fill, flip, True)
    return lambda x, weights, out: scale(x[None], weights[None], out[None])


def correlation_1d(
    x: np.ndarray, weights: np.ndarray, out: np.ndarray, flip: bool, axis: int, mode: Any, cval: Any, origin: Any,
    sides: Any,
) -> Routine:  # fmt: skip
    fill = checked_fill(x, out, cval, weights.dtype.kind == "c")
    if weights.ndim != 1 or weights.size == 0:
        raise RuntimeError(f"no filter weights given: they must be 1-D and not empty, not of shape {weights.shape}")
    placement = placed(normalize_axis_index(axis, x.ndim), mode, sides and sides[0], origin, flip)
    return _weighted(x, weights, out, [placement], fill, flip, False)


def _gaussian_taps(sigma: Any, order: Any, truncate: float, radius: Any) -> np.ndarray:
    """SciPy's weights, to the bit."""
    radius = int(truncate * float(sigma) + 0.5) if radius is None else radius
    if (type(radius) is not int and not isinstance(radius, numbers.Integral)) or int(radius) < 0:
        raise ValueError(f"Radius must be a nonnegative integer. It is {radius!r}, with sigma={sigma}.")
    if order < 0:
        raise ValueError(f"order must be non-negative, not {order}")
    if sigma == 0:
        raise ZeroDivisionError("sigma must not be 0; gaussian_filter accepts that, and leaves the axis alone")
    bell = sampled_bell(sigma, int(radius))
    if order == 0:
        return bell
    # The derivative is the bell times a polynomial. One matrix takes its coefficients from each order to the next.
    # The products are left to `dot`, since how BLAS rounds them is part of SciPy's answer.
    count = operator.index(order) + 1
    advance, coefficients = np.zeros((count, count)), np.zeros(count)
    advance.flat[1 :: count + 1], advance.flat[count :: count + 1] = range(1, count), 1 / -float(sigma * sigma)
    coefficients[0] = 1
    for _ in range(order):
        coefficients = advance.dot(coefficients)
    powers = (np.arange(len(bell)) - len(bell) // 2)[:, None] ** np.arange(count)
    with np.errstate(under="ignore"):
        return (powers.dot(coefficients) * bell)[::-1]


def gaussian_1d(
    x: np.ndarray,
    sigma: Any,
    out: np.ndarray,
    axis: int,
    order: Any,
    mode: Any,
    cval: Any,
    truncate: float,
    radius: Any,
) -> Routine:
    _gaussian_taps(sigma, order, truncate, radius)  # its errors come first
    fill, placement = checked_fill(x, out, cval), placed(normalize_axis_index(axis, x.ndim), mode)
    return routines.weighted(
        x, None, out, [placement], fill, derive=lambda s: _gaussian_taps(s, order, truncate, radius)
    )


def gaussian(
    x: np.ndarray,
    sigma: Any,
    out: np.ndarray,
    order: Any,
    mode: Any,
    cval: Any,
    truncate: float = 4.0,
    radius: Any = None,
    axes: Any = None,
) -> Routine:
    fill, chosen = checked_fill(x, out, cval), chosen_axes(axes, x.ndim)
    count, are_many = len(chosen), is_many(sigma)
    per_axis("sigma", sigma, count)
    orders, radii = per_axis("order", order, count), per_axis("radius", radius, count)
    placements = [placed(axis, outside) for axis, outside in zip(chosen, per_axis("mode", mode, count))]

    def vectors_of(sigma: Any) -> tuple[Any, ...]:
        vectors, previous, taps = [], None, None
        for setting in zip(per_axis("sigma", sigma, count) if are_many else [sigma] * count, orders, radii):
            if setting != previous or type(setting[0]) is not type(previous[0]):
                width, derivative, half = previous = setting
                taps = _gaussian_taps(width, derivative, truncate, half) if width > _SMALLEST_SIGMA else None
            vectors.append(taps)
        return tuple(vectors)

    return routines.separable(x, out, vectors_of, placements, fill, pads_once=any(orders))


def gaussian_derivatives(
    x: np.ndarray, sigma: Any, out: np.ndarray, order: int, mode: Any, cval: Any, axes: Any, extent: dict[str, Any]
) -> Routine:
    """The gradient's magnitude for order 1, and the Laplacian for order 2. Each term has one mode on every axis."""
    chosen = chosen_axes(axes, x.ndim)
    if axes is None and 0 < x.ndim <= 2 and routines.can_fuse(x, out) and not is_many(mode) and not is_many(sigma):
        gaussian(x, sigma, out, 0, mode, cval, **extent)  # for its checks
        truncate, radii = extent.get("truncate", 4.0), per_axis("radius", extent.get("radius"), x.ndim)

        def bank_of(sigma: Any) -> list[tuple[Any, ...]]:
            pairs = {
                radius: [_gaussian_taps(sigma, each, truncate, radius) for each in (0, order)]
                if sigma > _SMALLEST_SIGMA
                else [None, None]
                for radius in set(radii)
            }
            return [tuple(pairs[radii[other]][other == axis] for other in chosen) for axis in chosen]

        placements = [placed(axis, mode) for axis in chosen]
        return routines.fused(x, out, bank_of, placements, checked_fill(x, out, cval), order == 1)

    def on_every_axis(sigma: Any) -> list[Any]:
        widths = per_axis("sigma", sigma, len(chosen))
        return [widths[chosen.index(axis)] if axis in chosen else 0 for axis in range(x.ndim)]

    is_partial = order == 2 and len(chosen) < x.ndim  # the gradient, by contrast, is smoothed along every axis
    widths = on_every_axis(sigma) if is_partial else sigma
    terms = [
        gaussian(x, widths, out, [order * (other == axis) for other in range(x.ndim)], outside, cval, **extent)
        for axis, outside in zip(chosen, per_axis("mode", mode, len(chosen)))
    ]
    routine = routines.summed(terms, squares=order == 1)
    return (lambda x, sigma, out: routine(x, on_every_axis(sigma), out)) if is_partial else routine


def edges(x: np.ndarray, stencil: None, out: np.ndarray, centre: int, axis: int, mode: Any, cval: Any) -> Routine:
    """A difference along `axis`, then (1, centre, 1) along each of the others."""
    axis, modes = normalize_axis_index(axis, x.ndim), per_axis("mode", mode, x.ndim)
    order = [axis, *(other for other in range(x.ndim) if other != axis)]
    vectors = tuple(np.array([-1.0, 0, 1] if each == axis else [1.0, centre, 1]) for each in order)
    placements = [placed(each, modes[each]) for each in order]
    return routines.separable(x, out, lambda _: vectors, placements, checked_fill(x, out, cval))


def laplacian(x: np.ndarray, stencil: None, out: np.ndarray, mode: Any, cval: Any, axes: Any) -> Routine:
    chosen, fill, second = chosen_axes(axes, x.ndim), checked_fill(x, out, cval), np.array([1.0, -2.0, 1.0])
    placements = [placed(axis, outside) for axis, outside in zip(chosen, per_axis("mode", mode, len(chosen)))]
    if placements and routines.can_fuse(x, out):
        bank = [tuple(second if other == axis else None for other in chosen) for axis in chosen]
        return routines.fused(x, out, lambda _: bank, placements, fill, False)
    return routines.summed(
        [routines.weighted(x, None, out, [placement], fill, derive=lambda _: second) for placement in placements]
    )


def _reduction(
    x: np.ndarray, window: Any, out: np.ndarray, operation: str, placements: list[Placement], cval: Any
) -> Routine:
    if operation == "mean":
        return routines.mean(x, window, out, placements, checked_fill(x, out, cval), is_long(window))
    if "c" in (x.dtype.kind, out.dtype.kind):
        raise TypeError("Complex type not supported: complex numbers have no order")
    return routines.extreme(x, window, out, placements, operation, checked_fill(x, out, cval))


def box_1d(
    x: np.ndarray, size: int, out: np.ndarray, operation: str, axis: int, mode: Any, cval: Any, origin: Any, sides: Any
) -> Routine:
    return _reduction(x, size, out, operation, [placed(normalize_axis_index(axis, x.ndim), mode, sides, origin)], cval)


def box(
    x: np.ndarray,
    window: Any,
    out: np.ndarray,
    operation: str,
    mode: Any,
    cval: Any,
    origin: Any,
    axes: Any,
    sides: Any,
) -> Routine:
    if isinstance(window, np.ndarray):
        placements = window_placements("footprint", window, sides, x.ndim, axes, mode, origin)
    else:
        chosen = chosen_axes(axes, x.ndim)
        per_axis("size", window, len(chosen))
        given = {"mode": mode, "size": sides, "origin": origin}
        settings = zip(chosen, *(per_axis(name, value, len(chosen)) for name, value in given.items()))
        placements = [placed(axis, outside, taps, 0 if taps == 1 else shift) for axis, outside, taps, shift in settings]
    return _reduction(x, window, out, operation, placements, cval)


def ranked(
    x: np.ndarray, window: Any, out: np.ndarray, what: Any, mode: Any, cval: Any, origin: Any, axes: Any, sides: Any
) -> Routine:
    """`what` is a quantile, or an operation and what it does with NaN. Even a box lies as a footprint does."""
    if "c" in (x.dtype.kind, out.dtype.kind):
        raise TypeError("Complex type not supported: complex numbers have no order")
    count = len(chosen_axes(axes, x.ndim))
    form = window if isinstance(window, np.ndarray) else np.ones([1] * len(per_axis("size", window, count)))
    placements = window_placements(
        "footprint", form, sides and per_axis("size", sides, count), x.ndim, axes, mode, origin
    )
    if isinstance(what, tuple):
        return routines.statistic(x, window, out, placements, what[0], what[1], checked_fill(x, out, cval))
    is_half_vector = x.ndim == 1 and x.dtype.char == "e"  # which SciPy takes only here
    return routines.ranked(
        x, window, out, placements, what, float(cval) if is_half_vector else checked_fill(x, out, cval)
    )
