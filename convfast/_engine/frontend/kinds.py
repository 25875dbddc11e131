"""What an adapter may ask of an operation, and which adapter takes which input."""

from __future__ import annotations

import abc
import dataclasses
import importlib
from typing import Any

import numpy as np

from convfast._engine.core.outline import Outline
from convfast._engine.core.validate import as_array, is_instance

# A class by its module and name, and its adapter.
_ADAPTERS = [
    ("numpy.ma", "MaskedArray", "masked"),
    ("dask.array", "Array", "dask"),
]


@dataclasses.dataclass(frozen=True)
class Call(abc.ABC):
    """An operation with all its arguments but the input."""

    out: Any
    workers: int | None

    def __call__(self, x: Any) -> Any:
        """The result for any kind of input."""
        for module, name, adapter in _ADAPTERS:
            if is_instance(x, module, name):
                return importlib.import_module(f"{__package__}.adapters.{adapter}").adapt(self, x)
        return self.on_plain(as_array(x, "x"))

    @abc.abstractmethod
    def on_plain(self, x: np.ndarray) -> np.ndarray:
        """The result for a plain array."""

    @abc.abstractmethod
    def on_masked(self, x: np.ndarray, mask: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The result and its mask, where masked elements count as NaN."""

    @abc.abstractmethod
    def outline(self, x: np.ndarray) -> Outline:
        """What the result would be for an array of this shape and type, which is not read."""
