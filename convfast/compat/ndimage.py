"""Stands in for the filters, flat morphology, `zoom` and `shift` of `scipy.ndimage`. Other names are SciPy's own.

The border modes have SciPy's meanings: its "reflect" is convfast's "symmetric", and its "mirror" is "reflect".
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from convfast._engine.frontend.call import run
from convfast.compat import _ndimage_translators as translate
from convfast.compat._hosts import NDIMAGE, as_scipy_data
from convfast.compat._ndimage_arguments import as_length, as_window, destination, sides_if_special
from convfast.compat._ndimage_morphology import (
    binary_closing,
    binary_dilation,
    binary_erosion,
    binary_opening,
    black_tophat,
    grey_closing,
    grey_dilation,
    grey_erosion,
    grey_opening,
    white_tophat,
)
from convfast.compat._ndimage_ranks import generic_filter, median_filter, percentile_filter, rank_filter
from convfast.compat._ndimage_splines import shift, zoom

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

    from convfast.compat._ndimage_arguments import Integers, Modes, Output

    Sigmas: TypeAlias = float | Sequence[float]

__all__ = [
    "binary_closing",
    "binary_dilation",
    "binary_erosion",
    "binary_opening",
    "black_tophat",
    "convolve",
    "convolve1d",
    "correlate",
    "correlate1d",
    "gaussian_filter",
    "gaussian_filter1d",
    "gaussian_gradient_magnitude",
    "gaussian_laplace",
    "generic_filter",
    "grey_closing",
    "grey_dilation",
    "grey_erosion",
    "grey_opening",
    "laplace",
    "maximum_filter",
    "maximum_filter1d",
    "median_filter",
    "minimum_filter",
    "minimum_filter1d",
    "percentile_filter",
    "prewitt",
    "rank_filter",
    "shift",
    "sobel",
    "uniform_filter",
    "uniform_filter1d",
    "white_tophat",
    "zoom",
]

_host = NDIMAGE
__getattr__ = _host.attribute


def _as_weights(weights: ArrayLike) -> np.ndarray:
    taps = np.asarray(weights)
    return taps if taps.dtype.char in "dfl" else taps.astype(complex if taps.dtype.kind == "c" else float)


@_host.drop_in
def correlate(
    input: ArrayLike, weights: ArrayLike, output: Output = None, mode: str = "reflect",
    cval: complex = 0.0, origin: Integers = 0, *, axes: Integers | None = None,
) -> np.ndarray:  # fmt: skip
    """Correlates with the conjugate of the weights. A zero weight is no part of the window.

    >>> correlate([1, 2, 4], [1, 10])
    array([11, 21, 42])
    """
    x, taps = as_scipy_data(input), _as_weights(weights)
    out = destination(x, output, "c" in (x.dtype.kind, taps.dtype.kind))
    return run(translate.correlation, x, taps, out, False, mode, cval, origin, axes, sides_if_special(taps, origin))


@_host.drop_in
def convolve(
    input: ArrayLike, weights: ArrayLike, output: Output = None, mode: str = "reflect",
    cval: complex = 0.0, origin: Integers = 0, *, axes: Integers | None = None,
) -> np.ndarray:  # fmt: skip
    """Convolves with the weights. A zero weight is no part of the window."""
    x, taps = as_scipy_data(input), _as_weights(weights)
    out = destination(x, output, "c" in (x.dtype.kind, taps.dtype.kind))
    return run(translate.correlation, x, taps, out, True, mode, cval, origin, axes, sides_if_special(taps, origin))


@_host.drop_in
def correlate1d(
    input: ArrayLike, weights: ArrayLike, axis: int = -1, output: Output = None, mode: str = "reflect",
    cval: complex = 0.0, origin: int = 0,
) -> np.ndarray:  # fmt: skip
    """Correlates along one axis with the conjugate of the weights."""
    x, taps = as_scipy_data(input), _as_weights(weights)
    out = destination(x, output, "c" in (x.dtype.kind, taps.dtype.kind))
    return run(translate.correlation_1d, x, taps, out, False, axis, mode, cval, origin, sides_if_special(taps, origin))


@_host.drop_in
def convolve1d(
    input: ArrayLike, weights: ArrayLike, axis: int = -1, output: Output = None, mode: str = "reflect",
    cval: complex = 0.0, origin: int = 0,
) -> np.ndarray:  # fmt: skip
    """Convolves along one axis."""
    x, taps = as_scipy_data(input), _as_weights(weights)
    out = destination(x, output, "c" in (x.dtype.kind, taps.dtype.kind))
    return run(translate.correlation_1d, x, taps, out, True, axis, mode, cval, origin, sides_if_special(taps, origin))


@_host.drop_in
def gaussian_filter(
    input: ArrayLike, sigma: Sigmas, order: Integers = 0, output: Output = None, mode: Modes = "reflect",
    cval: complex = 0.0, truncate: float = 4.0, *, radius: Integers | None = None, axes: Integers | None = None,
) -> np.ndarray:  # fmt: skip
    """Blurs with a Gaussian, or takes its derivative of some `order` along each axis."""
    x = as_scipy_data(input)
    return run(translate.gaussian, x, sigma, destination(x, output), order, mode, cval, truncate, radius, axes)


@_host.drop_in
def gaussian_filter1d(
    input: ArrayLike, sigma: float, axis: int = -1, order: int = 0, output: Output = None, mode: str = "reflect",
    cval: complex = 0.0, truncate: float = 4.0, *, radius: int | None = None,
) -> np.ndarray:  # fmt: skip
    """A Gaussian, or its derivative, along one axis."""
    x = as_scipy_data(input)
    out = destination(x, output, x.dtype.kind == "c")
    return run(translate.gaussian_1d, x, sigma, out, axis, order, mode, cval, truncate, radius)


@_host.drop_in
def gaussian_laplace(
    input: ArrayLike, sigma: Sigmas, output: Output = None, mode: Modes = "reflect",
    cval: complex = 0.0, *, axes: Integers | None = None, **kwargs: Any,
) -> np.ndarray:  # fmt: skip
    """The sum of the Gaussian's second derivatives. `kwargs` may give `truncate` and `radius`."""
    x = as_scipy_data(input)
    return run(translate.gaussian_derivatives, x, sigma, destination(x, output), 2, mode, cval, axes, kwargs)


@_host.drop_in
def gaussian_gradient_magnitude(
    input: ArrayLike, sigma: Sigmas, output: Output = None, mode: Modes = "reflect",
    cval: complex = 0.0, *, axes: Integers | None = None, **kwargs: Any,
) -> np.ndarray:  # fmt: skip
    """The length of the Gaussian's gradient. `kwargs` may give `truncate` and `radius`."""
    x = as_scipy_data(input)
    return run(translate.gaussian_derivatives, x, sigma, destination(x, output), 1, mode, cval, axes, kwargs)


@_host.drop_in
def sobel(
    input: ArrayLike, axis: int = -1, output: Output = None, mode: Modes = "reflect",
    cval: complex = 0.0,
) -> np.ndarray:  # fmt: skip
    """The difference (-1, 0, 1) along `axis`, smoothed by (1, 2, 1) along the others."""
    x = as_scipy_data(input)
    return run(translate.edges, x, None, destination(x, output), 2, axis, mode, cval)


@_host.drop_in
def prewitt(
    input: ArrayLike, axis: int = -1, output: Output = None, mode: Modes = "reflect",
    cval: complex = 0.0,
) -> np.ndarray:  # fmt: skip
    """The difference (-1, 0, 1) along `axis`, smoothed by (1, 1, 1) along the others."""
    x = as_scipy_data(input)
    return run(translate.edges, x, None, destination(x, output), 1, axis, mode, cval)


@_host.drop_in
def laplace(
    input: ArrayLike, output: Output = None, mode: Modes = "reflect",
    cval: complex = 0.0, *, axes: Integers | None = None,
) -> np.ndarray:  # fmt: skip
    """The sum of the second differences (1, -2, 1) along each axis."""
    x = as_scipy_data(input)
    return run(translate.laplacian, x, None, destination(x, output), mode, cval, axes)


@_host.drop_in
def uniform_filter(
    input: ArrayLike, size: Integers = 3, output: Output = None, mode: Modes = "reflect",
    cval: complex = 0.0, origin: Integers = 0, *, axes: Integers | None = None,
) -> np.ndarray:  # fmt: skip
    """The mean over a box."""
    x, window = as_scipy_data(input), as_window(size, None)
    out = destination(x, output, x.dtype.kind == "c")
    return run(translate.box, x, window, out, "mean", mode, cval, origin, axes, sides_if_special(window, origin))


@_host.drop_in
def uniform_filter1d(
    input: ArrayLike, size: int, axis: int = -1, output: Output = None, mode: str = "reflect",
    cval: complex = 0.0, origin: int = 0,
) -> np.ndarray:  # fmt: skip
    """The mean along one axis."""
    x, length = as_scipy_data(input), as_length(size)
    out = destination(x, output, x.dtype.kind == "c")
    return run(translate.box_1d, x, length, out, "mean", axis, mode, cval, origin, sides_if_special(length, origin))


@_host.drop_in
def maximum_filter(
    input: ArrayLike, size: Integers | None = None, footprint: ArrayLike | None = None, output: Output = None,
    mode: Modes = "reflect", cval: float = 0.0, origin: Integers = 0, *, axes: Integers | None = None,
) -> np.ndarray:  # fmt: skip
    """The maximum over a box or a footprint."""
    x, window = as_scipy_data(input), as_window(size, footprint)
    out = destination(x, output)
    return run(translate.box, x, window, out, "max", mode, cval, origin, axes, sides_if_special(window, origin))


@_host.drop_in
def maximum_filter1d(
    input: ArrayLike, size: int, axis: int = -1, output: Output = None, mode: str = "reflect",
    cval: float = 0.0, origin: int = 0,
) -> np.ndarray:  # fmt: skip
    """The maximum along one axis."""
    x, length = as_scipy_data(input), as_length(size)
    out = destination(x, output)
    return run(translate.box_1d, x, length, out, "max", axis, mode, cval, origin, sides_if_special(length, origin))


@_host.drop_in
def minimum_filter(
    input: ArrayLike, size: Integers | None = None, footprint: ArrayLike | None = None, output: Output = None,
    mode: Modes = "reflect", cval: float = 0.0, origin: Integers = 0, *, axes: Integers | None = None,
) -> np.ndarray:  # fmt: skip
    """The minimum over a box or a footprint."""
    x, window = as_scipy_data(input), as_window(size, footprint)
    out = destination(x, output)
    return run(translate.box, x, window, out, "min", mode, cval, origin, axes, sides_if_special(window, origin))


@_host.drop_in
def minimum_filter1d(
    input: ArrayLike, size: int, axis: int = -1, output: Output = None, mode: str = "reflect",
    cval: float = 0.0, origin: int = 0,
) -> np.ndarray:  # fmt: skip
    """The minimum along one axis."""
    x, length = as_scipy_data(input), as_length(size)
    out = destination(x, output)
    return run(translate.box_1d, x, length, out, "min", axis, mode, cval, origin, sides_if_special(length, origin))
