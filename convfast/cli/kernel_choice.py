"""Turns the argument of `-k` into kernels."""

from __future__ import annotations

import math
import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from convfast import kernels
from convfast.cli import kernel_text
from convfast.cli.formats import load_array
from convfast.cli.messages import concerning
from convfast.kernels._named import match_name

MAX_TEXT_BYTES = 2**25


class Kernel(NamedTuple):
    """What one `-k` stands for."""

    name: str
    weights: np.ndarray  # booleans are the window of a median
    file: Path | None = None


class Formula(NamedTuple):
    """A kernel that is typed as `name:numbers`."""

    usage: str  # a parameter in brackets may be left out
    example: str
    summary: str
    make: Callable[..., np.ndarray]


def _box(*sides: float) -> np.ndarray:
    sizes: Any = [int(side) if side.is_integer() else side for side in sides]
    return kernels.box((sizes[0], sizes[-1]))


def _median(*sides: float) -> np.ndarray:
    return _box(*sides) > 0


def _disk(radius: float) -> np.ndarray:
    footprint = kernels.disk(radius)
    return footprint / footprint.sum()


def _unsharp(sigma: float, amount: float = 1) -> np.ndarray:
    weights = -amount * kernels.gaussian(sigma)
    weights[len(weights) // 2, len(weights) // 2] += 1 + amount
    return weights


FORMULAS = {  # those of `convfast.kernels`, which the gallery and the sheet show
    "gaussian": Formula("SIGMA", "2", "a smooth blur", kernels.gaussian),
    "box": Formula("ROWS[,COLUMNS]", "7", "the mean of a rectangle", _box),
    "disk": Formula("RADIUS", "4", "the mean of a disk, like a lens out of focus", _disk),
    "motion_blur": Formula(
        "LENGTH[,DEGREES]",
        "15,30",
        "the mean along a line, turned clockwise from the x axis",
        lambda length, degrees=0: kernels.motion_blur(length, math.radians(degrees)),
    ),
    "laplacian_of_gaussian": Formula("SIGMA", "2", "blobs and edges of one size", kernels.laplacian_of_gaussian),
    "difference_of_gaussians": Formula("LOW,HIGH", "1,3", "detail between two sizes", kernels.difference_of_gaussians),
    "gabor": Formula(
        "FREQUENCY[,DEGREES]",
        "0.4,0",
        "stripes of some cycles per pixel",
        lambda frequency, degrees=0: kernels.gabor(frequency, math.radians(degrees)),
    ),
}
ALL_FORMULAS = FORMULAS | {
    "unsharp": Formula(
        "SIGMA[,AMOUNT]", "2,0.7", "adds AMOUNT (default 1) times the detail that a blur removes", _unsharp
    ),
    "median": Formula("ROWS[,COLUMNS]", "5", "the median of a rectangle: removes specks, keeps edges", _median),
}
LIBRARY = [*kernels.names(), *(f"{name}:{formula.example}" for name, formula in FORMULAS.items())]


def choose(argument: str) -> list[Kernel]:
    """One kernel, or the eight of the compass. A name wins over a file of that name, and a file over numbers."""
    with concerning(f"kernel {argument if len(argument) < 200 else argument[:40] + '...'!r}"):
        written_name, _, parameters = argument.partition(":")
        try:
            name = match_name(written_name, [*kernels.names(), *ALL_FORMULAS, "compass", *kernels.compass()])
        except ValueError:
            if os.path.exists(argument):
                return [Kernel(Path(argument).stem, _read(Path(argument)), Path(argument))]
            if "[" in argument or re.fullmatch(r"[-+−.,;/\d\seE]*\d[.;\s]*", argument):
                return [Kernel("kernel", kernel_text.parse_inline(argument))]
            if re.search(r"[/\\]|\.[a-zA-Z]\w*$", argument):
                raise ValueError("there is no such file") from None
            raise
        if name in ALL_FORMULAS:
            return [_from_formula(name, parameters)]
        if parameters:
            raise ValueError(f"{name} takes no parameters")
        compass = {direction: Kernel(direction, weights) for direction, weights in kernels.compass().items()}
        if name == "compass":
            return list(compass.values())
        return [compass.get(name) or Kernel(name, kernels.get(name))]


def _from_formula(name: str, parameters: str) -> Kernel:
    formula = ALL_FORMULAS[name]
    values = [kernel_text.parse_number(text) for text in re.split("[,:x]", parameters)] if parameters.strip() else []
    most = formula.usage.count(",") + 1
    if not most - formula.usage.count("[") <= len(values) <= most:
        raise ValueError(f"write {name}:{formula.usage}, such as {name}:{formula.example}; decimals take a point")
    return Kernel(f"{name}:{','.join(f'{value:g}' for value in values)}", formula.make(*values))


def _read(path: Path) -> np.ndarray:
    if path.suffix.lower() == ".npy":
        weights = np.atleast_2d(load_array(path))
        if weights.ndim != 2 or not weights.size:
            raise ValueError(f"the array has shape {weights.shape}, but a kernel for images has rows and columns")
        if not np.isfinite(weights).all():
            raise ValueError("the array holds NaN or infinity; every weight must be finite")
        return weights.astype(np.complex128 if weights.dtype.kind == "c" else np.float64)
    with path.open(encoding="utf-8-sig", errors="replace") as file:  # a title may be in any encoding
        text = file.read(MAX_TEXT_BYTES + 1)
    if "\0" in text:
        raise ValueError("this is not UTF-8 text; save it as CSV or UTF-8 text (not UTF-16 or a workbook), or as .npy")
    if len(text) > MAX_TEXT_BYTES:
        raise ValueError(f"the file is larger than {MAX_TEXT_BYTES >> 20} MiB; save so large a kernel as .npy")
    return kernel_text.parse_file(text)
