"""The grey and binary morphology of `scipy.ndimage`, as minima and maxima in turn."""

from __future__ import annotations

import functools
import operator
from typing import TYPE_CHECKING, Any

import numpy as np

from convfast._engine.frontend.call import run
from convfast.compat import _ndimage_translators as translate
from convfast.compat._hosts import NDIMAGE, LeftToHost, as_scipy_data
from convfast.compat._ndimage_arguments import as_window, count_axes, destination, reflected_origin, sides_if_special

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from convfast.compat._ndimage_arguments import Integers, Modes, Output

_EROSION, _DILATION, _OPENING, _CLOSING = ("min",), ("max",), ("min", "max"), ("max", "min")


def _flat_window(size: Any, footprint: Any, structure: Any) -> Any:
    if structure is None:
        if size is None and footprint is None:
            raise ValueError("size, footprint, or structure must be specified")
        return as_window(size, footprint)
    heights = np.asarray(structure)
    cells = np.ones(heights.shape, bool) if footprint is None else np.asarray(footprint, bool)
    if heights.any():
        raise LeftToHost("a structure that is not flat")
    if cells.shape != heights.shape:
        raise RuntimeError(f"structure array has incorrect shape {heights.shape}: the footprint's is {cells.shape}")
    as_window(None if footprint is None else size, cells)  # for its warning and its error
    return cells


def _extreme(
    operation: str, x: np.ndarray, window: Any, out: np.ndarray, mode: Any, cval: Any, origin: Any, axes: Any
) -> np.ndarray:
    """A dilation reflects the window."""
    if operation == "max":
        count, is_footprint = count_axes(axes, x.ndim), type(window) is np.ndarray
        if not is_footprint or window.ndim == count:  # or else the translator refuses it
            origin = reflected_origin(origin, window.shape if is_footprint else window, count)
        window = window[(slice(None, None, -1),) * window.ndim + (...,)] if is_footprint else window
    return run(translate.box, x, window, out, operation, mode, cval, origin, axes, sides_if_special(window, origin))


def _grey(operations: tuple[str, ...], x: np.ndarray, window: Any, output: Any, *placing: Any) -> np.ndarray:
    out = destination(x, output)
    for operation in operations[:-1]:
        x = _extreme(operation, x, window, destination(x, None), *placing)
    return _extreme(operations[-1], x, window, out, *placing)


def _hat(operations: tuple[str, ...], x: np.ndarray, window: Any, output: Any, *placing: Any) -> np.ndarray:
    """As in SciPy, the difference wraps around."""
    x = x.copy() if isinstance(output, np.ndarray) and np.may_share_memory(x, output) else x
    out = _grey(operations, x, window, output, *placing)
    subtract = np.bitwise_xor if x.dtype == out.dtype == bool else np.subtract
    return subtract(x, out, out=out) if operations == _OPENING else subtract(out, x, out=out)


@functools.cache
def _cross(ndim: int) -> np.ndarray:
    """The default structure."""
    return np.asarray(np.abs(np.indices([3] * ndim) - 1).sum(0) <= 1)


def _repeated(operation: str, x: np.ndarray, cells: np.ndarray, count: int, *placing: Any) -> np.ndarray:
    """Stops once nothing changes, which it checks ever less often."""
    for done in range(count):
        before, x = x, _extreme(operation, x, cells, np.empty(x.shape, bool), *placing)
        if done >= 8 and done.bit_count() == 1 and np.array_equal(before, x):
            break
    return x


def _binary(
    operations: tuple[str, ...], input: Any, structure: Any, iterations: Any, mask: Any, output: Any,
    border_value: Any, origin: Any, axes: Any,
) -> np.ndarray:  # fmt: skip
    try:
        count = operator.index(iterations)
    except TypeError:
        raise TypeError(f"iterations parameter should be an integer, not {iterations!r}") from None
    if mask is not None or count < 1:
        raise LeftToHost("a mask, or repeating until nothing changes,")
    x, has_output = as_scipy_data(input), isinstance(output, np.ndarray)
    if x.dtype.kind == "c" or (has_output and output.dtype.kind == "c"):
        raise TypeError("Complex type not supported: binary morphology takes and gives real arrays")
    ndim = count_axes(axes, x.ndim)
    cells = _cross(ndim) if structure is None else np.asarray(structure, bool)
    if cells.ndim != ndim:
        raise RuntimeError(
            f"structure and input must have same dimensionality: structure.ndim ({cells.ndim}) must match len(axes) "
            f"({ndim})"
        )
    if cells.size == 0:
        raise RuntimeError(f"structure must not be empty, but its shape is {cells.shape}")
    out = destination(x, output) if has_output else None
    x, outside = x if x.dtype.kind == "b" else np.asarray(x != 0), int(border_value != 0)
    for operation in operations:
        if np.count_nonzero(cells):
            x = _repeated(operation, x, cells, count, "constant", outside, origin, axes)
        else:
            x = np.full(x.shape, operation == "min")
    if out is None:
        return x
    out[...] = x
    return output


@NDIMAGE.drop_in
def grey_erosion(
    input: ArrayLike, size: Integers | None = None, footprint: ArrayLike | None = None,
    structure: ArrayLike | None = None, output: Output = None, mode: Modes = "reflect", cval: float = 0.0,
    origin: Integers = 0, *, axes: Integers | None = None,
) -> np.ndarray:  # fmt: skip
    """The minimum over a flat window."""
    x, window = as_scipy_data(input), _flat_window(size, footprint, structure)
    return _grey(_EROSION, x, window, output, mode, cval, origin, axes)


@NDIMAGE.drop_in
def grey_dilation(
    input: ArrayLike, size: Integers | None = None, footprint: ArrayLike | None = None,
    structure: ArrayLike | None = None, output: Output = None, mode: Modes = "reflect", cval: float = 0.0,
    origin: Integers = 0, *, axes: Integers | None = None,
) -> np.ndarray:  # fmt: skip
    """The maximum over a flat window, reflected."""
    x, window = as_scipy_data(input), _flat_window(size, footprint, structure)
    return _grey(_DILATION, x, window, output, mode, cval, origin, axes)


@NDIMAGE.drop_in
def grey_opening(
    input: ArrayLike, size: Integers | None = None, footprint: ArrayLike | None = None,
    structure: ArrayLike | None = None, output: Output = None, mode: Modes = "reflect", cval: float = 0.0,
    origin: Integers = 0, *, axes: Integers | None = None,
) -> np.ndarray:  # fmt: skip
    """An erosion, then a dilation.

    >>> grey_opening([0, 9, 0, 5, 6, 7], 2)
    array([0, 0, 0, 5, 6, 6])
    """
    x, window = as_scipy_data(input), _flat_window(size, footprint, structure)
    return _grey(_OPENING, x, window, output, mode, cval, origin, axes)


@NDIMAGE.drop_in
def grey_closing(
    input: ArrayLike, size: Integers | None = None, footprint: ArrayLike | None = None,
    structure: ArrayLike | None = None, output: Output = None, mode: Modes = "reflect", cval: float = 0.0,
    origin: Integers = 0, *, axes: Integers | None = None,
) -> np.ndarray:  # fmt: skip
    """A dilation, then an erosion."""
    x, window = as_scipy_data(input), _flat_window(size, footprint, structure)
    return _grey(_CLOSING, x, window, output, mode, cval, origin, axes)


@NDIMAGE.drop_in
def white_tophat(
    input: ArrayLike, size: Integers | None = None, footprint: ArrayLike | None = None,
    structure: ArrayLike | None = None, output: Output = None, mode: Modes = "reflect", cval: float = 0.0,
    origin: Integers = 0, *, axes: Integers | None = None,
) -> np.ndarray:  # fmt: skip
    """The input less its opening."""
    x, window = as_scipy_data(input), _flat_window(size, footprint, structure)
    return _hat(_OPENING, x, window, output, mode, cval, origin, axes)


@NDIMAGE.drop_in
def black_tophat(
    input: ArrayLike, size: Integers | None = None, footprint: ArrayLike | None = None,
    structure: ArrayLike | None = None, output: Output = None, mode: Modes = "reflect", cval: float = 0.0,
    origin: Integers = 0, *, axes: Integers | None = None,
) -> np.ndarray:  # fmt: skip
    """The input's closing, less the input."""
    x, window = as_scipy_data(input), _flat_window(size, footprint, structure)
    return _hat(_CLOSING, x, window, output, mode, cval, origin, axes)


@NDIMAGE.drop_in
def binary_erosion(
    input: ArrayLike, structure: ArrayLike | None = None, iterations: int = 1, mask: ArrayLike | None = None,
    output: Output = None, border_value: int = 0, origin: Integers = 0, brute_force: bool = False, *,
    axes: Integers | None = None,
) -> np.ndarray:  # fmt: skip
    """Where the structure fits into the elements that are not 0."""
    return _binary(_EROSION, input, structure, iterations, mask, output, border_value, origin, axes)


@NDIMAGE.drop_in
def binary_dilation(
    input: ArrayLike, structure: ArrayLike | None = None, iterations: int = 1, mask: ArrayLike | None = None,
    output: Output = None, border_value: int = 0, origin: Integers = 0, brute_force: bool = False, *,
    axes: Integers | None = None,
) -> np.ndarray:  # fmt: skip
    """What the structure covers, when laid on each element that is not 0."""
    return _binary(_DILATION, input, structure, iterations, mask, output, border_value, origin, axes)


@NDIMAGE.drop_in
def binary_opening(
    input: ArrayLike, structure: ArrayLike | None = None, iterations: int = 1, output: Output = None,
    origin: Integers = 0, mask: ArrayLike | None = None, border_value: int = 0, brute_force: bool = False, *,
    axes: Integers | None = None,
) -> np.ndarray:  # fmt: skip
    """Some erosions, then as many dilations."""
    return _binary(_OPENING, input, structure, iterations, mask, output, border_value, origin, axes)


@NDIMAGE.drop_in
def binary_closing(
    input: ArrayLike, structure: ArrayLike | None = None, iterations: int = 1, output: Output = None,
    origin: Integers = 0, mask: ArrayLike | None = None, border_value: int = 0, brute_force: bool = False, *,
    axes: Integers | None = None,
) -> np.ndarray:  # fmt: skip
    """Some dilations, then as many erosions."""
    return _binary(_CLOSING, input, structure, iterations, mask, output, border_value, origin, axes)
