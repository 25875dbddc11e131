"""Runs families of cases and prints a Markdown table for each."""

from __future__ import annotations

import argparse
import dataclasses
import importlib
import os
import pkgutil
import re
import statistics
from collections.abc import Iterable, Iterator, Mapping
from types import ModuleType

import numpy as np

import convfast as cf
from benchmarks import families
from benchmarks.data import cv2, torch
from benchmarks.harness import Case, measure
from benchmarks.limits import multiply_add_rate, share_of_limit
from benchmarks.records import COLUMNS, record

FAMILIES = [module.name for module in pkgutil.iter_modules(families.__path__)]


def duration(seconds: float) -> str:
    return f"{seconds * 1e6:.3g} µs" if seconds < 0.9995e-3 else f"{seconds * 1e3:.4g} ms"


def report(family: str, cases: Iterable[Case], threads: int) -> list[list[str]]:
    """Times the cases, and returns the rows that it prints."""
    print(f"\n### {family}\n\n| {' | '.join(COLUMNS)} |\n{'|---' * len(COLUMNS)}|")
    timings, rows = [], []
    for timing in filter(None, map(measure, cases)):
        share, limit = share_of_limit(timing, threads)
        beside = "".join(f"; {name} {duration(seconds)}" for name, seconds in timing.beside.items())
        times = duration(timing.seconds), timing.peer, duration(timing.peer_seconds) + beside
        timings.append(timing)
        rows.append([timing.case, *times, f"{timing.ratio:.2f}", f"{share:.0%} of {limit}" if share else ""])
        print(f"| {' | '.join(rows[-1])} |", flush=True)
    if timings:
        mean = statistics.geometric_mean(timing.ratio for timing in timings)
        worst = sorted(timings, key=lambda timing: timing.ratio)[: max(3, len(timings) // 12)]
        print(f"\n{family}: geometric mean {mean:.2f}× over {len(timings)} cases. Lowest: ", end="")
        print("; ".join(f"{timing.case} {timing.ratio:.2f}×" for timing in worst) + ".")
    return rows


def drawn(modules: Mapping[str, ModuleType], seed: int, count: int) -> Iterator[Case]:
    """The families take turns. Each case has a generator of its own, so that -k finds it again."""
    drawing = [(name, module) for name, module in modules.items() if hasattr(module, "draw")]
    for index in range(count):
        name, module = drawing[index % len(drawing)]
        case = module.draw(np.random.default_rng([seed, index]))
        yield dataclasses.replace(case, name=f"{name}: {case.name}")


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("family", nargs="*", help=f"any of {', '.join(FAMILIES)} (default: all)")
    parser.add_argument("-k", "--match", default="", help="only the cases whose names match this regular expression")
    parser.add_argument("--threads", type=int, default=cf.runtime()["workers"], help="allowed to every contender")
    parser.add_argument("--seed", type=int, help="draw untuned cases from this seed, and list the worst ratios")
    parser.add_argument("--count", type=int, default=100, help="how many cases to draw (default: 100)")
    parser.add_argument("--record", action="store_true", help="replace each family's file in benchmarks/results")
    arguments = parser.parse_args()
    if arguments.record and (arguments.match or arguments.seed is not None):
        parser.error("--record takes whole families, so it cannot go with -k or --seed")
    if unknown := set(arguments.family) - set(FAMILIES):
        parser.error(f"no family named {', '.join(unknown)}; choose from {', '.join(FAMILIES)}")

    threads = arguments.threads
    os.environ["CONVFAST_NUM_THREADS"] = str(threads)
    if cv2:
        cv2.setNumThreads(threads)
    if torch:
        torch.set_num_threads(threads)
    print(
        f"Target {cf.runtime()['target']}, {threads} threads, {multiply_add_rate(threads) / 1e9:.0f}e9 multiply-adds/s."
    )
    modules = {name: importlib.import_module(f"{families.__name__}.{name}") for name in arguments.family or FAMILIES}
    if arguments.seed is None:
        sources = {name: module.cases() for name, module in modules.items()}
    else:
        sources = {f"seed {arguments.seed}": drawn(modules, arguments.seed, arguments.count)}
    for name, cases in sources.items():
        rows = report(name, (case for case in cases if re.search(arguments.match, case.name)), threads)
        if arguments.record:
            record(name, rows)


if __name__ == "__main__":
    main()
