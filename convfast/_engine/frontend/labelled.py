"""Filters and pools, as the adapters of labelled inputs see them. A layer's call reads such inputs as plain arrays."""

from __future__ import annotations

import dataclasses
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from convfast._engine.core.outline import Window
from convfast._engine.core.validate import is_sequence
from convfast._engine.frontend.kinds import LABELLED_KINDS, adapter_for
from convfast._engine.frontend.requests import RequestCall
from convfast._engine.ops.correlate.request import FilterRequest
from convfast._engine.ops.pool.request import PoolRequest, as_footprint

_PER_AXIS_OPTIONS = ("padding", "border", "stride", "dilation", "order")


def _base(request: Any) -> Any:
    """A request that builds on a filter's or a pool's has that as its `base`, and `rebased` to change it."""
    return getattr(request, "base", request)


def _narrowed(request: Any, kept: Sequence[int]) -> Any:
    options: dict[str, Any] = {name: getattr(request, name, None) for name in _PER_AXIS_OPTIONS}
    return request._replace(**{name: [each[i] for i in kept] for name, each in options.items() if is_sequence(each)})


def call_of(request: Any, stencil: Any, out: Any, workers: int | None, bank_keys: list[Any] | None) -> RequestCall:
    if isinstance(_base(request), (FilterRequest, PoolRequest)):
        return LabelledCall(out, workers, request, stencil, bank_keys)
    return RequestCall(out, workers, request, stencil)


@dataclasses.dataclass(frozen=True)
class LabelledCall(RequestCall):
    """Takes the wrappers off x, then those off `out`, one adapter at a time."""

    request: Any
    bank_keys: list[Any] | None = None  # of a mapping of kernels
    unit: Any = None  # the result's, once an adapter has taken one off x

    def __call__(self, x: Any) -> Any:
        if adapter := adapter_for(x, LABELLED_KINDS):
            return adapter.adapt(self, x)
        if adapter := adapter_for(self.out, LABELLED_KINDS):
            adapter.store(self, x)
            return self.out
        return super().__call__(x)

    def into(self, out: Any) -> LabelledCall:
        return dataclasses.replace(self, out=out)

    def on_values_in(self, unit: Any) -> LabelledCall:
        """The call for values that had this unit."""
        is_squared = unit is not None and getattr(self.request, "operation", None) == "var"
        return dataclasses.replace(self, unit=unit**2 if is_squared else unit)

    @property
    def axes(self) -> list[Any] | None:
        """As they were given, so perhaps names."""
        axes = _base(self.request).axes
        return None if axes is None else list(axes) if is_sequence(axes) else [axes]

    def numbered_axes(self, names: Sequence[Hashable]) -> list[Any] | None:
        """With numbers in place of these names of the input's axes."""
        if (axes := self.axes) is None:
            return None
        for axis in axes:
            if isinstance(axis, str) and axis not in names:
                raise ValueError(f"axes has the name {axis!r}, but the dimensions of x are {tuple(names)}")
        return [
            axis if isinstance(axis, (int, np.integer)) or axis not in names else names.index(axis) for axis in axes
        ]

    @property
    def cells(self) -> Any:
        """The first kernel, or the footprint. None for a box or a sigma, which has only lengths."""
        if not isinstance(self.request, FilterRequest):
            return as_footprint(self.stencil)
        return self.stencil[0] if isinstance(self.stencil, list) and self.stencil else self.stencil

    @property
    def stencil_ndim(self) -> int | None:
        """None for a scalar."""
        if isinstance(cells := self.cells, np.ndarray):
            return cells.ndim
        sides = self.stencil if cells is None else cells
        return len(sides) if is_sequence(sides) else None

    def along(self, axes: Sequence[Any] | None, kept: Sequence[int] | None = None) -> LabelledCall:
        """On other axes. For fewer of them, `kept` says which of a box's sides and of the per-axis options remain."""
        if axes is None:
            return self
        request, stencil, base = self.request, self.stencil, _base(self.request)._replace(axes=tuple(axes))
        if kept is not None:
            request, base = _narrowed(request, kept), _narrowed(base, kept)
            stencil = [stencil[index] for index in kept] if is_sequence(stencil) else stencil
        request = request.rebased(base) if hasattr(request, "rebased") else base
        return dataclasses.replace(self, request=request, stencil=stencil)

    def window(self, x: Any) -> Window:
        """Where the outputs lie on an array, which is not read. For a bank, those of its first kernel."""
        call = self if self.out is None else self.into(None)
        return call.outline(np.broadcast_to(np.empty((), x.dtype), x.shape)).windows[0]
