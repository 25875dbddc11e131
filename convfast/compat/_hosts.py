"""The libraries that the drop-ins stand in for, and what is passed on to them."""

from __future__ import annotations

import functools
import importlib
import os
from collections.abc import Callable
from types import ModuleType
from typing import Any, TypeVar, cast

import numpy as np

Function = TypeVar("Function", bound=Callable[..., Any])


class LeftToHost(Exception):
    """Raised before any work, for data that only the host can handle. The message says what the data is."""


def installed(name: str) -> ModuleType | None:
    """The module, if it can be imported."""
    try:
        return importlib.import_module(name)
    except ImportError:
        return None


class Host:
    """A library's module, and the drop-ins for its functions."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.drop_ins: dict[str, Callable[..., Any]] = {}
        self.originals: dict[str, Callable[..., Any]] = {}  # of the functions that `patch` has displaced

    def attribute(self, name: str) -> Any:
        """The host's own value for a name. It serves as a drop-in module's `__getattr__`."""
        if name in self.originals:
            return self.originals[name]
        # Tools probe modules for names such as __path__, which must neither load the host nor find its value.
        if name.startswith("__") and name != "__version__":
            raise AttributeError(name)
        module = installed(self.name)
        if module is None:
            raise AttributeError(f"convfast does not replace {self.name}.{name}, and {self.name} is not installed")
        return getattr(module, name)

    def drop_in(self, function: Function) -> Function:
        """Registers a function under its name, and hands its call to the host if it raises `LeftToHost`."""
        name = function.__name__

        @functools.wraps(function)
        def replacement(*args: Any, **kwargs: Any) -> Any:
            try:
                return function(*args, **kwargs)
            except LeftToHost as data:
                if installed(self.name) is None:
                    raise TypeError(
                        f"{name} leaves {data} to {self.name}, which is not installed; "
                        "install it, or convert the data to a NumPy array of float64 or complex128"
                    ) from None
            return self.attribute(name)(*args, **kwargs)

        self.drop_ins[name] = replacement
        return cast(Function, replacement)

    def keyed_drop_in(self, function: Function) -> Function:
        """As `drop_in`, but it also equals the host's function as a key."""
        self.drop_ins[function.__name__] = _Keyed(self, self.drop_in(function))
        return cast(Function, self.drop_ins[function.__name__])


class _Keyed:
    """A drop-in that equals its host's function as a key.

    Libraries such as astropy and Numba list their overrides in tables keyed by the host's functions. A table that is
    built on one side of `patch` must still be found from the other.
    """

    __slots__ = ("__dict__",)  # no weak references, like NumPy's function: Numba would key it by one

    def __init__(self, host: Host, drop_in: Callable[..., Any]) -> None:
        self._host, self._call, self._name = host, drop_in, drop_in.__name__
        functools.update_wrapper(self, drop_in)

    @functools.cached_property
    def _original(self) -> Any:
        return self._host.attribute(self._name) if installed(self._host.name) else self._call

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self._call(*args, **kwargs)

    def __eq__(self, other: object) -> bool:
        return other is self or other is self._original

    def __hash__(self) -> int:
        return hash(self._original)

    def __reduce__(self) -> str:
        return self._name

    def __repr__(self) -> str:
        return f"<function {self.__module__}.{self._name}>"


NDIMAGE = Host("scipy.ndimage")  # its drop-ins fill several modules


@functools.cache
def host_class(module: str, name: str, base: type[Exception] = Exception) -> Any:
    """The host's exception or warning, so that existing handlers still catch it; without the host, one like it."""
    return getattr(installed(module), name, None) or type(name, (base,), {})


def as_data(value: Any) -> np.ndarray:
    """As an array, unless its type is one that only the host can handle."""
    array = value if type(value) is np.ndarray else np.asarray(value)
    if array.dtype.char in "OgG" and (array.dtype.char == "O" or np.finfo(array.dtype).nmant > 52):
        raise LeftToHost(f"data of type {array.dtype}")
    return array


def as_scipy_data(value: Any) -> np.ndarray:
    """In its array API mode, SciPy answers another library's array with one of the same kind."""
    if type(value) is np.ndarray and value.dtype.char not in "OgG":
        return value
    if not isinstance(value, np.ndarray) and hasattr(value, "__dlpack__") and os.environ.get("SCIPY_ARRAY_API"):
        raise LeftToHost(f"a {type(value).__name__}")
    return as_data(value)
