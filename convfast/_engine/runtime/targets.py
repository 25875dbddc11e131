"""Which build of the loops runs here."""

from __future__ import annotations

import functools
import os
from importlib import import_module, util
from types import ModuleType

from convfast._native import jobs

_BY_LEVEL = ("baseline", "avx2", "avx512")

# Merely importing a target that the CPU lacks is an illegal instruction.
USABLE = tuple(
    name for name in _BY_LEVEL[: jobs.cpu_level() + 1] if util.find_spec(f"convfast._native.loops_{name}") is not None
)


def _chosen() -> str:
    name = os.environ.get("CONVFAST_TARGET", "").strip().lower() or USABLE[-1]
    if name not in USABLE:
        reason = "cannot run on this CPU or was not built" if name in _BY_LEVEL else "is not a target"
        raise ValueError(f"CONVFAST_TARGET={name!r} {reason}; unset it, or use one of {', '.join(USABLE)}")
    return name


current = _chosen()


@functools.cache
def _load(family: str, target: str) -> ModuleType:
    return import_module(f"convfast._native.{family}_{target}")


def compiled(family: str = "loops") -> ModuleType:
    """The current target's build of a folder of `convfast._native`."""
    return _load(family, current)
