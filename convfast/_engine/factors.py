"""Kernels as sums of products of factors, and the search for the cheapest such form."""

from __future__ import annotations

import functools
import math
from typing import Any, NamedTuple

import numpy as np

from convfast._engine.arrays import as_array, check_numeric
from convfast._engine.calls import is_masked
from convfast._engine.window import Axis, Window
from convfast.kernels._separable import Separable

MAX_RANK = 8


class Factor(NamedTuple):
    """Weights along some axes. They have the array's number of dimensions, with length 1 on the others."""

    axes: tuple[int, ...]
    weights: np.ndarray


Term = list[Factor]  # their product, which is applied one factor at a time


def tolerance(work: np.dtype, taps: int) -> float:
    """The error allowed in an output, relative to sum(|kernel|) times the largest |x| under its window."""
    return (1e-5 if work.itemsize <= 4 else 1e-13) * (10 if taps > 255 else 1)


def read_kernel(kernel: Any, name: str, flip: bool, finite: bool, exact: bool) -> list[np.ndarray]:
    """Checked copies, in float64 or complex128 (int64 if `exact`): one array, or one vector per axis."""
    if is_masked(kernel) and kernel.mask.any():
        raise ValueError(f"{name} has masked elements; give them a weight with filled(0)")
    pieces = []
    for piece in kernel.vectors if isinstance(kernel, Separable) else [as_array(kernel, name)]:
        check_numeric(piece.dtype, name)
        if piece.ndim == 0 or piece.size == 0:
            raise ValueError(f"{name} has shape {piece.shape}; it needs at least one dimension, and none empty")
        if finite and not np.isfinite(piece).all():
            index = tuple(np.argwhere(~np.isfinite(piece))[0].tolist())
            raise ValueError(
                f"{name} holds {piece[index]} at {index}; every weight must be finite, not NaN or infinity"
            )
        wide = np.int64 if exact else np.complex128 if piece.dtype.kind == "c" else np.float64
        pieces.append(np.array(np.flip(piece) if flip else piece, wide, order="C"))
    return pieces


def spread(weights: np.ndarray, axes: tuple[int, ...], ndim: int) -> Factor:
    """The factor whose weights' axes run along these axes of the array."""
    expanded = weights.reshape(weights.shape + (1,) * (ndim - weights.ndim))
    others = iter(range(weights.ndim, ndim))
    return Factor(axes, expanded.transpose([axes.index(i) if i in axes else next(others) for i in range(ndim)]))


def dense(term: Term) -> Factor:
    axes = tuple(axis for factor in term for axis in factor.axes)
    return Factor(axes, functools.reduce(np.multiply, (factor.weights for factor in term)))


def total(term: Term) -> Any:
    return math.prod(factor.weights.sum().item() for factor in term)


def magnitude(term: Term) -> float:
    return math.prod(float(np.abs(factor.weights).sum()) for factor in term)


def is_integral(term: Term) -> bool:
    return all(np.array_equal(weights.flat[:4], weights.flat[:4].round()) for _, weights in term) and all(
        np.array_equal(weights, weights.round()) for _, weights in term
    )


def is_uniform(weights: np.ndarray) -> bool:
    return bool(weights.flat[0] == weights.flat[weights.size // 2] and (weights == weights.flat[0]).all())


def _folded(weights: np.ndarray, index: int, axis: Axis) -> tuple[np.ndarray, Axis]:
    """Add up the taps that always read the same value, which bounds a kernel's cost by the array's size."""
    first, shorter = axis.distinct_taps()
    if shorter is axis:
        return weights, axis
    lines, taps = np.moveaxis(weights, index, -1), shorter.taps
    if axis.period:
        whole = axis.taps // taps * taps
        rounds = lines[..., :whole].reshape(*lines.shape[:-1], -1, taps)
        result = np.ascontiguousarray(rounds.swapaxes(-1, -2)).sum(-1)  # contiguous, so that the sum is pairwise
        result[..., : axis.taps - whole] += lines[..., whole:]
    else:
        result = lines[..., first : first + taps].copy()
        result[..., 0] += np.ascontiguousarray(lines[..., :first]).sum(-1)
        result[..., -1] += np.ascontiguousarray(lines[..., first + taps :]).sum(-1)
    return np.moveaxis(result, -1, index), shorter


def fold(term: Term, window: Window) -> tuple[Term, Window]:
    axes, result = list(window), []
    for along, weights in term:
        for index in along:
            weights, axes[index] = _folded(weights, index, axes[index])
        result.append(Factor(along, weights))
    return result, tuple(axes)


def as_integers(weights: np.ndarray) -> np.ndarray | None:
    """Small integers that are the weights times a power of two, if there are any."""
    if weights.dtype.kind != "f":
        return weights if weights.dtype.kind == "i" else None
    scaled = np.ldexp(weights, 40 - math.frexp(np.abs(weights).max())[1])
    integers = scaled.astype(np.int64)
    exact = np.array_equal(scaled, integers) and np.array_equal(scaled != 0, weights != 0)
    return integers if exact else None


def _rank_one(factor: Factor, allowed: float, each_tap: bool) -> Term | None:
    """The lines through the largest weight. Those of an integer kernel are integers, or there is no split."""
    axes, weights = factor
    pivot = np.unravel_index(np.abs(weights).argmax(), weights.shape)
    crossing = [tuple(slice(None) if i == axis else slice(at, at + 1) for i, at in enumerate(pivot)) for axis in axes]
    integers = as_integers(weights)
    if integers is not None:
        lines = [integers[line] // np.gcd.reduce(integers[line], axis=None) for line in crossing[1:]]
        corner = math.prod(int(line.flat[pivot[axis]]) for axis, line in zip(axes[1:], lines))
        first = weights[crossing[0]] // corner if weights.dtype.kind == "i" else weights[crossing[0]] / corner
        term = [Factor((axis,), line.astype(weights.dtype)) for axis, line in zip(axes, [first, *lines])]
        if np.array_equal(dense(term).weights, weights):
            return term
        if is_integral([factor]):
            return None
    elif is_integral([factor]):
        return None
    lines = [weights[crossing[0]], *(weights[line] / weights[pivot] for line in crossing[1:])]
    term = [Factor((axis,), line) for axis, line in zip(axes, lines)]
    error = np.abs(dense(term).weights - weights)
    close = (error <= allowed * np.abs(weights)).all() if each_tap else error.sum() <= allowed * magnitude([factor])
    return term if close else None


def _low_rank(factor: Factor, allowed: float, most: int) -> list[Term] | None:
    """Cross approximation: peel off the product of the lines through the largest remaining weight."""
    rows, columns = factor.axes
    residual, size = factor.weights.copy(), magnitude([factor])
    terms: list[Term] = []
    for _ in range(most):
        pivot = np.unravel_index(np.abs(residual).argmax(), residual.shape)
        down, across = residual.take([pivot[columns]], columns), residual.take([pivot[rows]], rows) / residual[pivot]
        terms.append([Factor((rows,), down), Factor((columns,), across)])
        residual -= down * across
        if np.abs(residual).sum() <= allowed * size:
            # Terms that mostly cancel would multiply the round-off, and could overflow.
            return terms if sum(map(magnitude, terms)) <= 3.5 * size else None
    return None


def separate(term: Term, allowed: float, each_tap: bool) -> list[Term] | None:
    """The kernel as a few terms with a factor per axis, within `allowed` times its size, or that of `each_tap`."""
    if len(term) > 1:
        return [term]
    axes, weights = term[0]
    sides = [weights.shape[axis] for axis in axes]
    if sum(side > 1 for side in sides) < 2 or weights.size < 12 or not 0 < magnitude(term) < math.inf:
        return None
    found = _rank_one(term[0], allowed, each_tap)
    if found:
        return [found]
    most = min(weights.size // (2 * sum(sides)), MAX_RANK)
    if len(axes) == 2 and most > 1 and not each_tap and not is_integral(term):
        return _low_rank(term[0], allowed, most)
    return None
