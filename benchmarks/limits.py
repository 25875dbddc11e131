"""What the machine can do at best: multiply-adds a second, and bytes copied a second."""

from __future__ import annotations

import functools
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from benchmarks.harness import Timing, best_of_turn
from convfast._engine.runtime import targets


@functools.cache
def multiply_add_rate(threads: int) -> float:
    """In float32, on registers alone: that of one core, times the threads."""
    spin = functools.partial(targets.compiled().multiply_adds, 200_000, 0.5)
    return threads * spin()[0] / min(best_of_turn(spin) for _ in range(20))


@functools.cache
def copy_seconds(traffic: int, threads: int) -> float:
    """The time to copy half this many bytes into a new array, on one thread or on all, whichever is faster."""
    source = np.ones(max(traffic // 2, 1), np.uint8)
    parts = np.array_split(source, threads)

    def shared() -> None:
        list(pool.map(np.copyto, np.array_split(np.empty_like(source), threads), parts))

    with ThreadPoolExecutor(threads) as pool:
        return min(best_of_turn(copy) for copy in (source.copy, shared) * 3)


def share_of_limit(timing: Timing, threads: int) -> tuple[float, str]:
    """How near the case comes to the limit that binds it, and which that is."""
    arithmetic = timing.multiply_adds / multiply_add_rate(threads)
    memory = copy_seconds(timing.traffic, threads) if timing.traffic else 0
    return max(arithmetic, memory) / timing.seconds, "multiply-add" if arithmetic > memory else "copy"
