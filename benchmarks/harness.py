"""Compares outputs, then times convfast and its peers in turns."""

from __future__ import annotations

import importlib
import math
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from types import ModuleType
from typing import Any

import numpy as np

Call = Callable[[], Any]

ROUNDS = 4
TURN_SECONDS = 0.012
HOPELESS = 4  # a peer this many times slower than another is not timed again


def optional(name: str) -> ModuleType | None:
    try:
        return importlib.import_module(name)
    except ImportError:
        return None


@dataclass
class Case:
    """One job. Every call must allocate and return the same result."""

    name: str
    ours: Call
    peers: Mapping[str, Call | None]  # None where the peer is not installed or cannot do the job
    multiply_adds: float = 0  # that the usual algorithm needs, in float32; a float64 one counts twice
    traffic: int = 0  # bytes of input and result
    tolerance: float = 1e-4  # relative to the largest output; integers may also differ by `slack`
    slack: int = 1
    same_result: bool = True  # False only where the peer is convfast itself on other data
    beside: Mapping[str, Call | None] | None = None  # reported, but not a peer for the ratio
    calls: int = 1  # that the job makes; times are reported for one


@dataclass
class Timing:
    case: str
    seconds: float
    peer: str
    peer_seconds: float
    multiply_adds: float
    traffic: int
    beside: dict[str, float]

    @property
    def ratio(self) -> float:
        return self.peer_seconds / self.seconds


def compare(case: Case, peer: str, ours: Any, theirs: Any) -> None:
    if isinstance(ours, tuple):
        for one, other in zip(ours, theirs, strict=True):
            compare(case, peer, one, other)
        return
    ours, theirs = np.asarray(ours), np.asarray(theirs)
    if ours.shape != theirs.shape:
        raise AssertionError(f"{case.name}: {peer} gives shape {theirs.shape}, not {ours.shape}")
    if ours.dtype.kind in "biu":
        allowed, error = case.slack, np.subtract(ours, theirs, dtype=np.result_type(ours, np.float32))
    else:
        allowed, error = case.tolerance * np.nanmax(np.abs(ours)), ours - theirs
        error[np.isnan(ours) & np.isnan(theirs)] = 0
    if not np.abs(error).max() <= allowed:
        raise AssertionError(f"{case.name}: {peer} differs by {np.abs(error).max():.3g}; {allowed:.3g} is allowed")


def best_of_turn(call: Call) -> float:
    best, calls, end = math.inf, 0, time.perf_counter() + TURN_SECONDS
    while (start := time.perf_counter()) < end or (calls < 2 and best < 0.1):
        call()
        best, calls = min(best, time.perf_counter() - start), calls + 1
    return best


def measure(case: Case) -> Timing | None:
    """The best time of each contender, or None if there is no peer."""
    peers = {name: call for name, call in case.peers.items() if call}
    beside = {name: call for name, call in (case.beside or {}).items() if call}
    if not peers:
        return None
    ours = case.ours()
    contenders = {"convfast": case.ours, **peers, **beside}
    best = dict.fromkeys(contenders, math.inf)
    for name, call in peers.items():
        start = time.perf_counter()
        theirs = call()
        best[name] = time.perf_counter() - start
        if case.same_result:
            compare(case, name, ours, theirs)
    del ours, theirs
    for turn in range(ROUNDS):
        for name, call in contenders.items():
            settled = name in peers and (turn > 0 or best[name] > 0.1)  # a first call may be slow to start
            if not (settled and (best[name] > HOPELESS * min(map(best.get, peers)) or best[name] > 1)):
                best[name] = min(best[name], best_of_turn(call))
    best = {name: seconds / case.calls for name, seconds in best.items()}
    peer = min(peers, key=best.__getitem__)
    others = {name: best[name] for name in beside}
    return Timing(case.name, best["convfast"], peer, best[peer], case.multiply_adds, case.traffic, others)
