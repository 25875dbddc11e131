"""The options of a correlation, and their checks."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from convfast._engine.core.dtypes import FLOAT32_MAX, FLOAT64, summing_types
from convfast._engine.core.geometry import Geometry
from convfast._engine.core.validate import (
    Border,
    Padding,
    PerAxis,
    check_numeric,
    choice,
    filtered_axes,
    is_sequence,
    number,
)
from convfast._engine.ops.correlate.correlation import Correlation

Kernel = np.ndarray | tuple[Any, ...]  # an array, or one vector for each axis


class Conventions(NamedTuple):
    """Departures from convfast's own rules, for code that stands in for another library."""

    double: bool = False  # compute in float64, whatever the types
    skip_zeros: bool = False  # a zero tap is no part of the window
    any_weights: bool = False  # NaN and infinity are allowed in the kernel
    # Add the products one by one in float64, as `scipy.ndimage` does, and round to the result's type after each of
    # the kernel's vectors in turn. A vector of None leaves its axis alone.
    in_order: bool = False
    # How an integer result is rounded: "ties_even", "ties_up", or "cast": after each vector in turn, towards zero and
    # wrapping around, as in C. Integers with whole weights are then exact at any size.
    rounding: str = "ties_even"
    offset: float = 0  # added to each real sum before it is rounded
    # With `in_order`, a real float result and "same" padding, a bank of vectors can give one result: the "sum" of the
    # kernels', or the root of the sum of their squares, the "norm". Along an axis, all have one length or are None.
    total: str | None = None
    fft_round_off: bool = False  # an FFT may err as any library's does, though NaN still stays in its windows


class KernelForm(NamedTuple):
    """All that a plan knows of its kernels."""

    ndim: int
    is_complex: bool = False

    @classmethod
    def of(cls, kernel: Kernel, name: str) -> KernelForm:
        pieces = [np.asarray(vector) for vector in kernel] if isinstance(kernel, tuple) else [kernel]
        for piece in pieces:
            check_numeric(piece.dtype, name)
            if piece.ndim == 0:
                raise ValueError(f"{name} has shape (); it needs at least one dimension, and none empty")
        return cls(sum(piece.ndim for piece in pieces), any(piece.dtype.kind == "c" for piece in pieces))


class FilterRequest(NamedTuple):
    """The options of a correlation. Its stencil is a kernel, or for a bank a list of them."""

    flip: bool = False
    padding: Padding = "same"
    border: Border = "constant"
    fill: Any = None
    stride: PerAxis = 1
    dilation: PerAxis = 1
    axes: PerAxis | None = None
    nan: str = "propagate"
    dtype: Any = None
    method: str = "auto"
    conventions: Conventions = Conventions()

    def plan(self, x: np.ndarray, stencil: Kernel | list[Kernel], out: np.ndarray | None) -> Correlation:
        if not isinstance(stencil, list):
            return self.plan_for(x, {"kernel": KernelForm.of(stencil, "kernel")}, out)
        if not stencil:
            raise ValueError("kernels is empty; give at least one kernel")
        named = {f"kernels[{index}]": kernel for index, kernel in enumerate(stencil)}
        return self.plan_for(x, {name: KernelForm.of(kernel, name) for name, kernel in named.items()}, out)

    def plan_for(self, x: np.ndarray, kernels: dict[str, KernelForm], out: np.ndarray | None) -> Correlation:
        """For kernels that are not made yet. They have these names in errors."""
        check_numeric(x.dtype, "x")
        omit = choice("nan", self.nan, ("propagate", "omit")) == "omit"
        choice("method", self.method, ("auto", "direct", "fft"))
        fill = (math.nan if omit else 0) if self.fill is None else number(self.fill, "fill")
        count = len(self.axes) if is_sequence(self.axes) else 1  # type: ignore[arg-type]
        for name, form in kernels.items():
            broadcasts = self.axes is not None and form.ndim == x.ndim
            axes = filtered_axes(x.shape, self.axes, count if broadcasts else form.ndim, name)
        if self.stride is None:
            raise TypeError("stride must be an integer, not None")
        geometry = Geometry(x.ndim, axes, self.padding, self.border, self.stride, self.dilation)

        is_complex = any(form.is_complex for form in kernels.values())
        if isinstance(fill, complex) and not is_complex and x.dtype.kind != "c":
            raise TypeError(f"fill={fill!r} is complex, but x and the kernel are real; make x complex")
        result, work = summing_types(x.dtype, is_complex, self.dtype, out)
        if self.conventions.double or self.conventions.in_order or FLOAT32_MAX < abs(fill) < math.inf:
            work = FLOAT64
        return Correlation(self, geometry, result, work, fill)
