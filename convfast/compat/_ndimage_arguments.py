"""Checks the arguments of `scipy.ndimage`'s filters as SciPy does, and translates them into routines.

A routine serves windows of any size, unless they are shifted by an origin or very long.
Its translator is then given their `sides`.
"""

from __future__ import annotations

import math
import numbers
import operator
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from convfast._engine.core.contract import LONGEST_MEAN
from convfast._engine.core.validate import warn
from convfast.compat import _ndimage_routines as routines
from convfast.compat._routines import Placement, Routine
from convfast.kernels._gaussians import sampled_bell

if TYPE_CHECKING:
    from numpy.typing import DTypeLike

    Output: TypeAlias = np.ndarray | DTypeLike | None
    Modes: TypeAlias = str | Sequence[str]
    Integers: TypeAlias = int | Sequence[int]

_BORDERS = {
    "reflect": "symmetric",
    "grid-mirror": "symmetric",
    "mirror": "reflect",
    "nearest": "edge",
    "wrap": "wrap",
    "grid-wrap": "wrap",
    "constant": "constant",
    "grid-constant": "constant",
}
_SMALLEST_SIGMA = 1e-15


def destination(x: np.ndarray, output: Any, promote: bool = False) -> np.ndarray:
    """The array for the result. With `promote` the result is complex, and a real type for it is widened."""
    if output is None:
        dtype = np.promote_types(x.dtype, np.complex64) if promote else x.dtype
        return np.empty(x.shape, dtype if dtype.isnative else dtype.newbyteorder())
    if isinstance(output, (type, np.dtype, str)):
        dtype = np.dtype(output)
        if promote and dtype.kind != "c" and not isinstance(output, str):
            warn(f"promoting specified output dtype to complex, from {dtype}", UserWarning)
            dtype = np.promote_types(dtype, np.complex64)
        if isinstance(output, str) and dtype.kind not in "iufc":
            raise RuntimeError(f"output must have numeric dtype, not {dtype}")
        return np.empty(x.shape, dtype)
    out = np.asarray(output)
    if out.shape != x.shape:
        raise RuntimeError(f"output shape not correct: it is {out.shape}, but the input's is {x.shape}")
    return out


def _checked_fill(x: np.ndarray, out: np.ndarray, cval: Any, complex_weights: bool = False) -> Any:
    """Checks the three types against each other, and returns `cval` as a Python number."""
    for name, dtype in (("input", x.dtype), ("output", out.dtype)):
        if dtype.kind not in "biufc" or dtype.char == "e" or dtype.itemsize > (16 if dtype.kind == "c" else 8):
            raise RuntimeError(f"array type not supported: the {name} is {dtype}; use float32 or float64")
    if (complex_weights or x.dtype.kind == "c") and out.dtype.kind != "c":
        raise RuntimeError(f"output must have complex dtype, not {out.dtype}")
    if x.dtype.kind == "c":
        return complex(cval)
    if np.iscomplexobj(cval):
        error = ValueError if complex_weights else TypeError
        raise error(f"Cannot provide a complex-valued cval when the input is real. It is {cval}.")
    return int(cval) if isinstance(cval, numbers.Integral) and abs(int(cval)) < 2**64 else float(cval)


def _is_many(value: Any) -> bool:
    return not isinstance(value, str) and np.iterable(value)


def _each(name: str, value: Any, count: int) -> list[Any]:
    values = list(value) if _is_many(value) else [value] * count
    if len(values) != count:
        raise RuntimeError(f"sequence argument must have length equal to input rank: {name}={value!r} needs {count}")
    return values


def _axes(axes: Any, ndim: int) -> list[int]:
    if axes is None:
        return list(range(ndim))
    listed = list(axes) if _is_many(axes) else [axes]
    if not _is_many(axes) and not np.isscalar(axes):
        raise ValueError(f"axes must be an integer, iterable of integers, or None, not {axes!r}")
    given = list(map(operator.index, listed))
    for axis in given:
        if not -ndim <= axis < ndim:
            raise ValueError(f"specified axis: {axis} is out of range for {ndim} dimensions")
    chosen = [axis % ndim for axis in given]
    if len(set(chosen)) < len(chosen):
        raise ValueError(f"axes must be unique, not {axes!r}")
    return chosen


def _placement(axis: int, mode: Any, taps: int | None = None, origin: Any = 0, flip: bool = False) -> Placement:
    if not isinstance(mode, str) or mode not in _BORDERS:
        raise RuntimeError(f"boundary mode not supported: {mode!r}; use one of {', '.join(_BORDERS)}")
    if taps is None:
        return Placement(axis, "same_after" if flip else "same", _BORDERS[mode])
    before = taps // 2 + operator.index(origin)
    if not 0 <= before < taps:
        raise ValueError(
            f"invalid origin {origin}: for {taps} taps it must be from {-(taps // 2)} to {(taps - 1) // 2}"
        )
    return Placement(axis, (taps - 1 - before, before) if flip else (before, taps - 1 - before), _BORDERS[mode])


def _window_placements(
    name: str, window: np.ndarray, sides: Any, ndim: int, axes: Any, mode: Any, origin: Any, flip: bool = False
) -> list[Placement]:
    """For a window whose axes lie along `axes` in ascending order, whatever order those were given in."""
    chosen, shape = _axes(axes, ndim), window.shape
    if len(shape) != len(chosen) or 0 in shape:
        used = sum(length > 0 for length in shape)
        raise RuntimeError(f"{name}.ndim ({used}) must match len(axes) ({len(chosen)}); {name} has shape {shape}")
    origins = dict(zip(chosen if len(chosen) < ndim else range(ndim), _each("origin", origin, len(chosen))))
    if _is_many(mode):
        raise RuntimeError(f"A sequence of modes is not supported for non-separable {name}; give one, not {mode!r}")
    lengths = sides or [None] * len(chosen)
    return [_placement(axis, mode, taps, origins[axis], flip) for axis, taps in zip(sorted(chosen), lengths)]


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
    fill = _checked_fill(x, out, cval, weights.dtype.kind == "c")
    placements = _window_placements("weights", weights, sides, x.ndim, axes, mode, origin, flip)
    if placements:
        return _weighted(x, weights, out, placements, fill, flip, True)
    scale = _weighted(x[None], weights[None], out[None], [_placement(0, mode)], fill, flip, True)
    return lambda x, weights, out: scale(x[None], weights[None], out[None])


def correlation_1d(
    x: np.ndarray, weights: np.ndarray, out: np.ndarray, flip: bool, axis: int, mode: Any, cval: Any, origin: Any,
    sides: Any,
) -> Routine:  # fmt: skip
    fill = _checked_fill(x, out, cval, weights.dtype.kind == "c")
    if weights.ndim != 1 or weights.size == 0:
        raise RuntimeError(f"no filter weights given: they must be 1-D and not empty, not of shape {weights.shape}")
    placement = _placement(normalize_axis_index(axis, x.ndim), mode, sides and sides[0], origin, flip)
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
    fill, placement = _checked_fill(x, out, cval), _placement(normalize_axis_index(axis, x.ndim), mode)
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
    fill, chosen = _checked_fill(x, out, cval), _axes(axes, x.ndim)
    count, is_many = len(chosen), _is_many(sigma)
    _each("sigma", sigma, count)
    orders, radii = _each("order", order, count), _each("radius", radius, count)
    placements = [_placement(axis, outside) for axis, outside in zip(chosen, _each("mode", mode, count))]

    def vectors_of(sigma: Any) -> tuple[Any, ...]:
        vectors, previous, taps = [], None, None
        for setting in zip(_each("sigma", sigma, count) if is_many else [sigma] * count, orders, radii):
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
    chosen = _axes(axes, x.ndim)
    if axes is None and 0 < x.ndim <= 2 and routines.can_fuse(x, out) and not _is_many(mode) and not _is_many(sigma):
        gaussian(x, sigma, out, 0, mode, cval, **extent)  # for its checks
        truncate, radii = extent.get("truncate", 4.0), _each("radius", extent.get("radius"), x.ndim)

        def bank_of(sigma: Any) -> list[tuple[Any, ...]]:
            pairs = {
                radius: [_gaussian_taps(sigma, each, truncate, radius) for each in (0, order)]
                if sigma > _SMALLEST_SIGMA
                else [None, None]
                for radius in set(radii)
            }
            return [tuple(pairs[radii[other]][other == axis] for other in chosen) for axis in chosen]

        placements = [_placement(axis, mode) for axis in chosen]
        return routines.fused(x, out, bank_of, placements, _checked_fill(x, out, cval), order == 1)

    def on_every_axis(sigma: Any) -> list[Any]:
        widths = _each("sigma", sigma, len(chosen))
        return [widths[chosen.index(axis)] if axis in chosen else 0 for axis in range(x.ndim)]

    is_partial = order == 2 and len(chosen) < x.ndim  # the gradient, by contrast, is smoothed along every axis
    widths = on_every_axis(sigma) if is_partial else sigma
    terms = [
        gaussian(x, widths, out, [order * (other == axis) for other in range(x.ndim)], outside, cval, **extent)
        for axis, outside in zip(chosen, _each("mode", mode, len(chosen)))
    ]
    routine = routines.summed(terms, squares=order == 1)
    return (lambda x, sigma, out: routine(x, on_every_axis(sigma), out)) if is_partial else routine


def edges(x: np.ndarray, stencil: None, out: np.ndarray, centre: int, axis: int, mode: Any, cval: Any) -> Routine:
    """A difference along `axis`, then (1, centre, 1) along each of the others."""
    axis, modes = normalize_axis_index(axis, x.ndim), _each("mode", mode, x.ndim)
    order = [axis, *(other for other in range(x.ndim) if other != axis)]
    vectors = tuple(np.array([-1.0, 0, 1] if each == axis else [1.0, centre, 1]) for each in order)
    placements = [_placement(each, modes[each]) for each in order]
    return routines.separable(x, out, lambda _: vectors, placements, _checked_fill(x, out, cval))


def laplacian(x: np.ndarray, stencil: None, out: np.ndarray, mode: Any, cval: Any, axes: Any) -> Routine:
    chosen, fill, second = _axes(axes, x.ndim), _checked_fill(x, out, cval), np.array([1.0, -2.0, 1.0])
    placements = [_placement(axis, outside) for axis, outside in zip(chosen, _each("mode", mode, len(chosen)))]
    if placements and routines.can_fuse(x, out):
        bank = [tuple(second if other == axis else None for other in chosen) for axis in chosen]
        return routines.fused(x, out, lambda _: bank, placements, fill, False)
    return routines.summed(
        [routines.weighted(x, None, out, [placement], fill, derive=lambda _: second) for placement in placements]
    )


def as_window(size: Any, footprint: Any) -> Any:
    """A footprint of booleans that is no full box, or else the box's size: an int or a tuple, of 1 or more."""
    if footprint is None and type(size) is int and size > 0:
        return size
    if footprint is not None:
        if size is not None:
            warn("ignoring size because footprint is set", UserWarning)
        footprint = np.asarray(footprint, bool)
        count = np.count_nonzero(footprint)
        if count == 0:
            raise ValueError("All-zero footprint is not supported. Set at least one cell.")
        return footprint if count < footprint.size else footprint.shape
    if size is None:
        raise RuntimeError("no footprint provided; give a size or a footprint")
    return tuple([int(side) if side > 1 else 1 for side in size]) if _is_many(size) else int(size) if size > 1 else 1


def as_length(size: Any) -> int:
    """The size of a 1-D window."""
    if size < 1:
        raise RuntimeError(f"incorrect filter size: {size}; it must be at least 1")
    return operator.index(size)


def _reduction(
    x: np.ndarray, window: Any, out: np.ndarray, operation: str, placements: list[Placement], cval: Any
) -> Routine:
    if operation == "mean":
        return routines.mean(x, window, out, placements, _checked_fill(x, out, cval), _is_long(window))
    if "c" in (x.dtype.kind, out.dtype.kind):
        raise TypeError("Complex type not supported: complex numbers have no order")
    return routines.extreme(x, window, out, placements, operation, _checked_fill(x, out, cval))


def box_1d(
    x: np.ndarray, size: int, out: np.ndarray, operation: str, axis: int, mode: Any, cval: Any, origin: Any, sides: Any
) -> Routine:
    return _reduction(
        x, size, out, operation, [_placement(normalize_axis_index(axis, x.ndim), mode, sides, origin)], cval
    )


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
        placements = _window_placements("footprint", window, sides, x.ndim, axes, mode, origin)
    else:
        chosen = _axes(axes, x.ndim)
        _each("size", window, len(chosen))
        given = {"mode": mode, "size": sides, "origin": origin}
        settings = zip(chosen, *(_each(name, value, len(chosen)) for name, value in given.items()))
        placements = [
            _placement(axis, outside, taps, 0 if taps == 1 else shift) for axis, outside, taps, shift in settings
        ]
    return _reduction(x, window, out, operation, placements, cval)


def ranked(
    x: np.ndarray, window: Any, out: np.ndarray, what: Any, mode: Any, cval: Any, origin: Any, axes: Any, sides: Any
) -> Routine:
    """`what` is a quantile, or an operation and what it does with NaN. Even a box lies as a footprint does."""
    if "c" in (x.dtype.kind, out.dtype.kind):
        raise TypeError("Complex type not supported: complex numbers have no order")
    count = len(_axes(axes, x.ndim))
    form = window if isinstance(window, np.ndarray) else np.ones([1] * len(_each("size", window, count)))
    placements = _window_placements(
        "footprint", form, sides and _each("size", sides, count), x.ndim, axes, mode, origin
    )
    if isinstance(what, tuple):
        return routines.statistic(x, window, out, placements, what[0], what[1], _checked_fill(x, out, cval))
    is_half_vector = x.ndim == 1 and x.dtype.char == "e"  # which SciPy takes only here
    return routines.ranked(
        x, window, out, placements, what, float(cval) if is_half_vector else _checked_fill(x, out, cval)
    )


def count_axes(axes: Any, ndim: int) -> int:
    return ndim if axes is None else len(_axes(axes, ndim))


def reflected_origin(origin: Any, sides: Any, count: int) -> Any:
    """That of the same window turned about the cell that it serves."""
    if type(origin) is int and type(sides) is tuple and len(sides) == count and math.prod(sides) % 2:
        return -origin
    pairs = zip(_each("origin", origin, count), _each("size", sides, count))
    return tuple([-shift - 1 + side % 2 for shift, side in pairs])


def _is_long(size: int | tuple[int, ...]) -> bool:
    return (size if isinstance(size, int) else max(size, default=1)) > LONGEST_MEAN


def sides_if_special(window: Any, origin: Any) -> Any:
    """The sides of a window whose routine cannot serve any others, or else None."""
    is_centred = type(origin) is int and origin == 0
    if type(window) is np.ndarray:
        return None if is_centred and window.size else window.shape
    if type(window) is int:
        return None if is_centred and window <= LONGEST_MEAN else window
    return None if is_centred and not _is_long(window) else window
