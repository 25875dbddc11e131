"""What an adapter may ask of an operation, and which adapter takes which input."""

from __future__ import annotations

import abc
import dataclasses
import importlib
from types import ModuleType
from typing import Any

import numpy as np

from convfast._engine.core.outline import Outline
from convfast._engine.core.validate import as_array, is_instance

# A class by its module and name, and its adapter. The first that matches takes the value.
ARRAY_KINDS = [
    ("numpy.ma", "MaskedArray", "masked"),
    ("dask.array", "Array", "dask"),
]
LABELLED_KINDS = [
    ("xarray", "DataArray", "xarray"),
    ("xarray", "Dataset", "xarray"),
    ("pandas", "Series", "pandas"),
    ("pandas", "DataFrame", "pandas"),
    ("astropy.units", "Quantity", "quantity"),
    ("astropy.utils.masked", "Masked", "astropy_masked"),
    ("astropy.nddata", "NDData", "nddata"),
]


def is_masked(value: Any) -> bool:
    return is_instance(value, "numpy.ma", "MaskedArray")


def is_lazy(value: Any) -> bool:
    return is_instance(value, "dask.array", "Array")


def adapter_for(value: Any, kinds: list[tuple[str, str, str]]) -> ModuleType | None:
    if value is not None and type(value) is not np.ndarray:
        for module, name, adapter in kinds:
            if is_instance(value, module, name):
                return importlib.import_module(f"{__package__}.adapters.{adapter}")
    return None


@dataclasses.dataclass(frozen=True)
class Call(abc.ABC):
    """An operation with all its arguments but the input."""

    out: Any
    workers: int | None

    def __call__(self, x: Any) -> Any:
        """The result for any kind of input."""
        adapter = adapter_for(x, ARRAY_KINDS)
        return adapter.adapt(self, x) if adapter else self.on_plain(as_array(x, "x"))

    @abc.abstractmethod
    def on_plain(self, x: np.ndarray) -> np.ndarray:
        """The result for a plain array."""

    @abc.abstractmethod
    def on_masked(self, x: np.ndarray, mask: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The result and its mask, where masked elements count as NaN."""

    @abc.abstractmethod
    def outline(self, x: np.ndarray) -> Outline:
        """What the result would be for an array of this shape and type, which is not read."""
