"""Runs a job under `patch()` many times, without its sweep of every module each time."""

from __future__ import annotations

import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any

from convfast import compat
from convfast.compat.originals import HOSTS

LIBRARIES = ("skimage", "scipy", "astropy", "photutils", "numpy")


def under_patch(job: Callable[[], Any]) -> Callable[[], Any]:
    """The swaps that `patch()` makes in the libraries are found once, and replayed around each run."""
    job()  # so that all that it imports is there to be patched
    modules = [each for name, each in list(sys.modules.items()) if name.startswith(LIBRARIES)]
    names = [vars(module) for module in modules if isinstance(module, ModuleType)]
    with compat.patch("numpy", "signal", "ndimage", "astropy"):
        during = [namespace.copy() for namespace in names]
        displaced = {host: host.originals.copy() for host in HOSTS.values()}  # for the calls that are left to a host
    swaps = [
        (namespace, key, value, namespace[key])
        for namespace, patched in zip(names, during)
        for key, value in patched.items()
        if value is not namespace[key]
    ]

    def patched() -> Any:
        for namespace, key, drop_in, _ in swaps:
            namespace[key] = drop_in
        for host, originals in displaced.items():
            host.originals = originals
        try:
            return job()
        finally:
            for namespace, key, _, original in swaps:
                namespace[key] = original
            for host in displaced:
                host.originals = {}

    return patched
