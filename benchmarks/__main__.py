"""Runs families of cases and prints a Markdown table for each."""

from __future__ import annotations

import argparse
import importlib
import os
import pkgutil
import re
import statistics
from collections.abc import Iterable

import convfast as cf
from benchmarks import families
from benchmarks.data import cv2, torch
from benchmarks.harness import Case, Timing, measure
from benchmarks.limits import multiply_add_rate, share_of_limit

FAMILIES = [module.name for module in pkgutil.iter_modules(families.__path__)]


def duration(seconds: float) -> str:
    return f"{seconds * 1e6:.3g} µs" if seconds < 0.9995e-3 else f"{seconds * 1e3:.4g} ms"


def report(family: str, cases: Iterable[Case], threads: int) -> list[Timing]:
    print(f"\n### {family}\n\n| case | convfast | fastest peer | its time | ratio | share of limit |\n{'|---' * 6}|")
    timings = []
    for timing in filter(None, map(measure, cases)):
        timings.append(timing)
        share, limit = share_of_limit(timing, threads)
        beside = "".join(f"; {name} {duration(seconds)}" for name, seconds in timing.beside.items())
        print(
            f"| {timing.case} | {duration(timing.seconds)} | {timing.peer} | {duration(timing.peer_seconds)}{beside} "
            f"| {timing.ratio:.2f} | {f'{share:.0%} of {limit}' if share else ''} |",
            flush=True,
        )
    if timings:
        mean = statistics.geometric_mean(timing.ratio for timing in timings)
        worst = sorted(timings, key=lambda timing: timing.ratio)[:5]
        print(f"\n{family}: geometric mean {mean:.2f}× over {len(timings)} cases. Lowest: ", end="")
        print("; ".join(f"{timing.case} {timing.ratio:.2f}×" for timing in worst) + ".")
    return timings


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("family", nargs="*", help=f"any of {', '.join(FAMILIES)} (default: all)")
    parser.add_argument("-k", "--match", default="", help="only the cases whose names match this regular expression")
    parser.add_argument("--threads", type=int, default=cf.runtime()["workers"], help="allowed to every contender")
    arguments = parser.parse_args()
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
    for family in arguments.family or FAMILIES:
        cases = importlib.import_module(f"{families.__name__}.{family}").cases()
        report(family, (case for case in cases if re.search(arguments.match, case.name)), threads)


if __name__ == "__main__":
    main()
