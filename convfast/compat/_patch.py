"""Swaps the drop-ins into their hosts, and into every module that has imported the hosts' functions."""

from __future__ import annotations

import collections
import contextlib
import functools
import pkgutil
import sys
import threading
from collections.abc import Callable, Iterable, Iterator
from types import BuiltinFunctionType, FunctionType, ModuleType
from typing import Any

from convfast.compat._hosts import installed
from convfast.compat.originals import HOSTS

_patching = threading.RLock()
_patches: collections.Counter[str] = collections.Counter()  # how many are in force, by host
_chosen: dict[str, set[tuple[int, str]]] = {}  # the globals that held a host's drop-ins before it was patched
_renamed: dict[str, list[Callable[[], Any]]] = {}  # what undoes `_keep_picklable`


def _bindings(values: Iterable[Any]) -> Iterator[tuple[dict[str, Any], str, Any]]:
    """The namespace, name and value of each global outside convfast that is one of `values`."""
    wanted = set(map(id, values))
    for module_name, module in sys.modules.copy().items() if wanted else ():
        if issubclass(type(module), ModuleType) and module_name.partition(".")[0] != "convfast":
            namespace = object.__getattribute__(module, "__dict__")  # `vars` would make a lazy module load
            if not wanted.isdisjoint(map(id, list(namespace.values()))):
                yield from ((namespace, name, value) for name, value in namespace.copy().items() if id(value) in wanted)


def _keep_picklable(original: Any, host: str, name: str) -> Callable[[], Any]:
    """A function pickles as its name, which must lead back to it. Returns what undoes this."""
    if isinstance(original, (FunctionType, BuiltinFunctionType)):
        undo = functools.partial(setattr, original, "__module__", original.__module__)
        original.__module__ = f"convfast.compat.originals.{host}"
        return undo
    # NumPy's must keep its module, by which other array libraries find their own versions.
    original.__reduce_ex__ = lambda protocol: (pkgutil.resolve_name, (f"convfast.compat.originals.{host}:{name}",))
    return functools.partial(delattr, original, "__reduce_ex__")


def _swap_in(names: list[str]) -> None:
    drop_ins, owners = {}, {}
    for name in names:
        host, module = HOSTS[name], installed(HOSTS[name].name)
        _chosen[name], _renamed[name] = set(), []
        for function, drop_in in host.drop_ins.items():
            original = getattr(module, function, drop_in)
            if original is not drop_in:
                host.originals[function], drop_ins[id(original)], owners[id(drop_in)] = original, drop_in, name
                if isinstance(original, BuiltinFunctionType) or hasattr(original, "__dict__"):
                    _renamed[name].append(_keep_picklable(original, name, function))
    originals = [original for name in names for original in HOSTS[name].originals.values()]
    for namespace, name, value in list(_bindings([*originals, *drop_ins.values()])):
        if id(value) in owners:
            _chosen[owners[id(value)]].add((id(namespace), name))
        else:
            namespace[name] = drop_ins[id(value)]


def _swap_out(names: list[str]) -> None:
    """It sweeps again, since modules imported meanwhile took the drop-ins from the hosts."""
    hosts = [HOSTS[name] for name in names]
    pairs = [(host.drop_ins[function], original) for host in hosts for function, original in host.originals.items()]
    originals = {id(drop_in): original for drop_in, original in pairs}
    chosen = set().union(*map(_chosen.pop, names))
    for namespace, name, value in _bindings(drop_in for drop_in, _ in pairs):
        if (id(namespace), name) not in chosen:
            namespace[name] = originals[id(value)]
    for name in names:
        HOSTS[name].originals.clear()
        for undo in _renamed.pop(name):
            undo()


def _release(names: list[str]) -> None:
    with _patching:
        _patches.subtract(names)
        _swap_out([name for name in names if not _patches[name]])


def patch(*modules: str) -> contextlib.AbstractContextManager[Any]:
    """Make existing code call the drop-ins, at once. Leaving the returned context manager undoes it.

    It imports and patches each host that is installed, or only those of the `modules` named: any of "numpy",
    "signal", "ndimage", "cv2" and "astropy". A host stays patched until every patch of it has been left.

    >>> import numpy as np
    >>> with patch("numpy"):
    ...     np.convolve.__module__
    'convfast.compat.numpy'
    """
    for name in modules:
        if name not in HOSTS:
            raise ValueError(f"cannot patch {name!r}; choose from {', '.join(map(repr, HOSTS))}")
    names = [name for name, host in HOSTS.items() if (name in modules or not modules) and installed(host.name)]
    with _patching:
        _swap_in([name for name in names if not _patches[name]])
        _patches.update(names)
    stack = contextlib.ExitStack()
    stack.callback(_release, names)
    return stack
