"""Swaps the drop-ins into their hosts, and into every module that has imported the hosts' functions."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Iterable, Iterator
from types import ModuleType
from typing import Any

from convfast.compat import astropy, cv2, ndimage, numpy, signal
from convfast.compat._hosts import Host, installed

_HOSTS = {module.__name__.rpartition(".")[2]: module._host for module in (numpy, signal, ndimage, cv2, astropy)}


def _bindings(values: Iterable[Any]) -> Iterator[tuple[dict[str, Any], str, Any]]:
    """The namespace, name and value of each global outside convfast that is one of `values`."""
    wanted = set(map(id, values))
    for module_name, module in sys.modules.copy().items():
        if issubclass(type(module), ModuleType) and module_name.partition(".")[0] != "convfast":
            namespace = object.__getattribute__(module, "__dict__")  # `vars` would make a lazy module load
            yield from ((namespace, name, value) for name, value in namespace.copy().items() if id(value) in wanted)


def patch(*modules: str) -> contextlib.AbstractContextManager[Any]:
    """Make existing code call the drop-ins, at once. Leaving the returned context manager undoes it.

    It imports and patches each host that is installed, or only those of the `modules` named: any of "numpy",
    "signal", "ndimage", "cv2" and "astropy".

    >>> import numpy as np
    >>> with patch("numpy"):
    ...     np.convolve.__module__
    'convfast.compat.numpy'
    """
    for name in modules:
        if name not in _HOSTS:
            raise ValueError(f"cannot patch {name!r}; choose from {', '.join(map(repr, _HOSTS))}")
    displaced: list[tuple[Host, str, Any, Any]] = []
    for host in (host for name, host in _HOSTS.items() if name in modules or not modules):
        module = installed(host.name)
        for name, drop_in in host.drop_ins.items():
            original = getattr(module, name, drop_in)
            if original is not drop_in:
                displaced.append((host, name, original, drop_in))

    drop_ins = {id(original): drop_in for *_, original, drop_in in displaced}
    originals = {id(drop_in): original for *_, original, drop_in in displaced}
    chosen = {(id(namespace), name) for namespace, name, _ in _bindings(drop_ins.values())}

    def undo() -> None:
        # A second sweep, since modules imported meanwhile took the drop-ins from the hosts.
        for namespace, name, value in _bindings(drop_ins.values()):
            if (id(namespace), name) not in chosen:
                namespace[name] = originals[id(value)]
        for host, name, *_ in displaced:
            host.originals.pop(name, None)

    for host, name, original, _ in displaced:
        host.originals[name] = original
    for namespace, name, value in _bindings(originals.values()):
        namespace[name] = drop_ins[id(value)]
    stack = contextlib.ExitStack()
    stack.callback(undo)
    return stack
