"""How many cores the process may use."""

from __future__ import annotations

import functools
import math
import os
import re
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

_PROCESS = Path("/proc/self")


def usable_cores() -> int:
    """Those that it may run on, but no more than its cgroups' CPU quota, rounded up."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return math.ceil(min(cores, _tightest_quota(_PROCESS)))


@functools.cache
def _tightest_quota(process: Path) -> float:
    try:
        return min((_quota(folder, kind) for folder, kind in _cgroups(process)), default=math.inf)
    except (OSError, ValueError):  # not Linux, or nothing that we can read
        return math.inf


def _cgroups(process: Path) -> Iterator[tuple[Path, str]]:
    """The folder and file system of each cgroup that may limit the process: its own, and those above it."""
    own = {}
    for line in os.fsdecode((process / "cgroup").read_bytes()).splitlines():
        _, controllers, path = line.split(":", 2)
        if not controllers or "cpu" in controllers.split(","):
            own["cgroup" if controllers else "cgroup2"] = PurePosixPath(path)
    for line in os.fsdecode((process / "mountinfo").read_bytes()).splitlines():
        mount, _, system = line.partition(" - ")
        kind, options = system.partition(" ")[0], system.rpartition(" ")[2].split(",")
        if kind in own and (kind == "cgroup2" or "cpu" in options):
            root, top = (
                re.sub(r"\\([0-7]{3})", lambda code: chr(int(code[1], 8)), part) for part in mount.split()[3:5]
            )
            # A container mounts only its own branch, and may see its path as the host does.
            below = own[kind].relative_to(root) if own[kind].is_relative_to(root) else PurePosixPath()
            yield from ((Path(top, each), kind) for each in (below, *below.parents))


def _quota(folder: Path, kind: str) -> float:
    """In cores."""
    names = ["cpu.max"] if kind == "cgroup2" else ["cpu.cfs_quota_us", "cpu.cfs_period_us"]
    try:
        time, period = (int(word) for name in names for word in (folder / name).read_bytes().split())
    except (OSError, ValueError):  # the controller is off here, or the time is "max"
        return math.inf
    return time / period if time > 0 and period > 0 else math.inf
