"""Keeps the latest timings of each family in `results/FAMILY.csv`."""

from __future__ import annotations

import csv
from collections.abc import Iterable
from pathlib import Path

FOLDER = Path(__file__).with_name("results")
COLUMNS = ("case", "convfast", "fastest peer", "its time", "ratio", "share of limit")


def record(family: str, rows: Iterable[Iterable[str]]) -> None:
    with open(FOLDER / f"{family}.csv", "w", encoding="utf-8", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows([COLUMNS, *rows])


def recorded_ratios(family: str) -> list[float]:
    with open(FOLDER / f"{family}.csv", encoding="utf-8", newline="") as file:
        return [float(row["ratio"]) for row in csv.DictReader(file)]
