"""Checks the arguments of `scipy.ndimage`'s filters as SciPy does, and translates them into steps."""

from __future__ import annotations

import numbers
import operator
import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from convfast.compat import _ndimage_steps as steps
from convfast.compat._steps import Reach, Step, anchored
from convfast.kernels._separable import gaussian_vector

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
            warnings.warn(f"promoting specified output dtype to complex, from {dtype}", UserWarning, stacklevel=4)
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


def _reach(axis: int, taps: int, mode: Any, origin: Any = 0, flip: bool = False) -> Reach:
    if not isinstance(mode, str) or mode not in _BORDERS:
        raise RuntimeError(f"boundary mode not supported: {mode!r}; use one of {', '.join(_BORDERS)}")
    anchor = taps // 2 + operator.index(origin)
    if not 0 <= anchor < taps:
        raise ValueError(
            f"invalid origin {origin}: for {taps} taps it must be from {-(taps // 2)} to {(taps - 1) // 2}"
        )
    return anchored(axis, taps, taps - 1 - anchor if flip else anchor, _BORDERS[mode])


def _window_reaches(
    name: str, shape: Sequence[int], ndim: int, axes: Any, mode: Any, origin: Any, flip: bool = False
) -> list[Reach]:
    """For a window whose axes lie along `axes` in ascending order, whatever order those were given in."""
    chosen = _axes(axes, ndim)
    if len(shape) != len(chosen) or 0 in shape:
        used = sum(length > 0 for length in shape)
        raise RuntimeError(f"{name}.ndim ({used}) must match len(axes) ({len(chosen)}); {name} has shape {shape}")
    origins = dict(zip(chosen if len(chosen) < ndim else range(ndim), _each("origin", origin, len(chosen))))
    if _is_many(mode):
        raise RuntimeError(f"A sequence of modes is not supported for non-separable {name}; give one, not {mode!r}")
    return [_reach(axis, taps, mode, origins[axis], flip) for axis, taps in zip(sorted(chosen), shape)]


def _taps(weights: np.ndarray, flip: bool) -> np.ndarray:
    weights = weights.astype(complex if weights.dtype.kind == "c" else float)
    return np.flip(weights) if flip else weights.conj()


def correlation(
    x: np.ndarray, out: np.ndarray, weights: np.ndarray, flip: bool, mode: Any, cval: Any, origin: Any, axes: Any
) -> Step:
    fill = _checked_fill(x, out, cval, weights.dtype.kind == "c")
    reaches = _window_reaches("weights", weights.shape, x.ndim, axes, mode, origin, flip)
    taps = np.nan_to_num(_taps(weights, flip), nan=0, posinf=np.inf, neginf=-np.inf)  # SciPy skips a NaN like a zero
    if reaches:
        return steps.weighted(x, out.dtype, taps, reaches, fill, skip_zeros=True)
    scale = steps.weighted(x, out.dtype, taps.reshape(1), [_reach(0, 1, mode)], fill, skip_zeros=True)
    return lambda x, out: scale(x[None], out[None])


def correlation_1d(
    x: np.ndarray, out: np.ndarray, weights: np.ndarray, flip: bool, axis: int, mode: Any, cval: Any, origin: Any
) -> Step:
    fill = _checked_fill(x, out, cval, weights.dtype.kind == "c")
    if weights.ndim != 1 or weights.size == 0:
        raise RuntimeError(f"no filter weights given: they must be 1-D and not empty, not of shape {weights.shape}")
    reach = _reach(normalize_axis_index(axis, x.ndim), len(weights), mode, origin, flip)
    return steps.weighted(x, out.dtype, _taps(weights, flip), [reach], fill)


def _gaussian_taps(sigma: Any, order: Any, truncate: float, radius: Any) -> np.ndarray:
    sigma = float(sigma)
    radius = int(truncate * sigma + 0.5) if radius is None else radius
    if not isinstance(radius, numbers.Integral) or int(radius) < 0:
        raise ValueError(f"Radius must be a nonnegative integer. It is {radius!r}, with sigma={sigma}.")
    if order < 0:
        raise ValueError(f"order must be non-negative, not {order}")
    if sigma == 0:
        raise ZeroDivisionError("sigma must not be 0; gaussian_filter accepts that, and leaves the axis alone")
    return gaussian_vector(abs(sigma), operator.index(order), radius=int(radius))


def gaussian_1d(
    x: np.ndarray, out: np.ndarray, sigma: Any, axis: int, order: Any, mode: Any, cval: Any, *extent: Any
) -> Step:
    return correlation_1d(x, out, _gaussian_taps(sigma, order, *extent), False, axis, mode, cval, 0)


def gaussian(
    x: np.ndarray,
    out: np.ndarray,
    sigma: Any,
    order: Any,
    mode: Any,
    cval: Any,
    truncate: float = 4.0,
    radius: Any = None,
    axes: Any = None,
) -> Step:
    fill, chosen = _checked_fill(x, out, cval), _axes(axes, x.ndim)
    settings = {"sigma": sigma, "order": order, "mode": mode, "radius": radius}
    vectors, reaches, gains = [], [], []
    for axis, width, derivative, outside, half in zip(
        chosen, *(_each(*each, len(chosen)) for each in settings.items())
    ):
        if width > _SMALLEST_SIGMA:
            vectors.append(_gaussian_taps(width, derivative, truncate, half))
            reaches.append(_reach(axis, len(vectors[-1]), outside))
            gains.append(float(vectors[-1].sum()) if derivative else 1)
    return steps.separable(x, out.dtype, vectors, reaches, fill, gains)


def gaussian_derivatives(
    x: np.ndarray, out: np.ndarray, order: int, sigma: Any, mode: Any, cval: Any, axes: Any, extent: dict[str, Any]
) -> Step:
    """The gradient's magnitude for order 1, and the Laplacian for order 2. Each term has one mode on every axis."""
    chosen = _axes(axes, x.ndim)
    if order == 2:  # the gradient, by contrast, is smoothed along every axis
        sigma = _each("sigma", sigma, len(chosen))
        if len(chosen) < x.ndim:
            sigma = [sigma[chosen.index(axis)] if axis in chosen else 0 for axis in range(x.ndim)]
    terms = [
        gaussian(x, out, sigma, [order * (other == axis) for other in range(x.ndim)], outside, cval, **extent)
        for axis, outside in zip(chosen, _each("mode", mode, len(chosen)))
    ]
    return steps.summed(terms, squares=order == 1)


def edges(x: np.ndarray, out: np.ndarray, centre: int, axis: int, mode: Any, cval: Any) -> Step:
    """A difference along `axis`, then (1, centre, 1) along each of the others."""
    axis, modes = normalize_axis_index(axis, x.ndim), _each("mode", mode, x.ndim)
    order = [axis, *(other for other in range(x.ndim) if other != axis)]
    vectors = [np.array([-1.0, 0, 1] if each == axis else [1.0, centre, 1]) for each in order]
    reaches = [_reach(each, 3, modes[each]) for each in order]
    return steps.separable(x, out.dtype, vectors, reaches, _checked_fill(x, out, cval))


def laplacian(x: np.ndarray, out: np.ndarray, mode: Any, cval: Any, axes: Any) -> Step:
    chosen = _axes(axes, x.ndim)
    reaches = [_reach(axis, 3, outside) for axis, outside in zip(chosen, _each("mode", mode, len(chosen)))]
    return steps.laplacian(x, out.dtype, reaches, _checked_fill(x, out, cval))


def _reduction(
    x: np.ndarray, out: np.ndarray, operation: str, reaches: list[Reach], cval: Any, footprint: Any = None
) -> Step:
    if operation == "mean":
        return steps.mean(x, out.dtype, reaches, _checked_fill(x, out, cval))
    if "c" in (x.dtype.kind, out.dtype.kind):
        raise TypeError("Complex type not supported: complex numbers have no order")
    return steps.extreme(x, out.dtype, operation, reaches, _checked_fill(x, out, cval), footprint)


def box_1d(
    x: np.ndarray, out: np.ndarray, operation: str, size: int, axis: int, mode: Any, cval: Any, origin: Any
) -> Step:
    axis = normalize_axis_index(axis, x.ndim)
    if size < 1:
        raise RuntimeError(f"incorrect filter size: {size}; it must be at least 1")
    return _reduction(x, out, operation, [_reach(axis, operator.index(size), mode, origin)], cval)


def box(
    x: np.ndarray,
    out: np.ndarray,
    operation: str,
    size: Any,
    footprint: Any,
    mode: Any,
    cval: Any,
    origin: Any,
    axes: Any,
) -> Step:
    if footprint is not None:
        footprint = np.asarray(footprint, bool)
        if not footprint.any():
            raise ValueError("All-zero footprint is not supported. Set at least one cell.")
        if not footprint.all():
            reaches = _window_reaches("footprint", footprint.shape, x.ndim, axes, mode, origin)
            return _reduction(x, out, operation, reaches, cval, footprint)
        size = footprint.shape
    elif size is None:
        raise RuntimeError("no footprint provided; give a size or a footprint")
    chosen = _axes(axes, x.ndim)
    settings = {"size": size, "mode": mode, "origin": origin}
    sides = zip(chosen, *(_each(*each, len(chosen)) for each in settings.items()))
    return _reduction(x, out, operation, [_reach(axis, int(n), *rest) for axis, n, *rest in sides if n > 1], cval)
