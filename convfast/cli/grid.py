"""Where a result's pixels lie in its source file.

A grid is a 3×3 matrix that takes (x, y, 1) in a page to the same place in the file, as that was stored. Whole numbers
are the corners of pixels. Turning, striding and padding multiply it, and all metadata about places follows from it.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from convfast._engine.core.geometry import Geometry

UNMOVED = np.eye(3)
TRANSPOSED = UNMOVED[[1, 0, 2]]


def scaled(across: tuple[float, float], down: tuple[float, float]) -> np.ndarray:
    """From a step and an offset along each axis."""
    return np.array([[across[0], 0, across[1]], [0, down[0], down[1]], [0, 0, 1]], float)


def is_moved(grid: np.ndarray) -> bool:
    return not np.array_equal(grid, UNMOVED)


def is_transposed(grid: np.ndarray) -> bool:
    return bool(grid[0, 0] == 0)


def steps(grid: np.ndarray) -> list[tuple[int, float]]:
    """For x and y: the file's axis that it runs along (0 is x), and how many of the file's pixels a pixel spans."""
    axes = (1, 0) if is_transposed(grid) else (0, 1)
    return [(source, abs(float(grid[source, axis]))) for axis, source in enumerate(axes)]


def locate(grid: np.ndarray, x: float, y: float) -> list[float]:
    """Where a place in the file is now."""
    return np.linalg.solve(grid, [x, y, 1])[:2].tolist()


def from_centres(grid: np.ndarray) -> np.ndarray:
    """The same grid, for coordinates whose whole numbers are the centres of pixels."""
    return scaled((1, -0.5), (1, -0.5)) @ grid @ scaled((1, 0.5), (1, 0.5))


def margins(padding: Any, window: Sequence[int]) -> list[tuple[int, int]]:
    """The cells that a padding adds before and after the rows, and the columns."""
    axes = Geometry(2, (0, 1), padding, "constant", 1, 1).window(window, window, "window")  # on an image of one window
    return [(axis.before, axis.after) for axis in axes]


def of_windows(padding: Any, window: Sequence[int], stride: Sequence[int]) -> np.ndarray:
    """Each result lies at the centre of its window, except that an axis which keeps its length stays as it is."""
    down, across = (
        (step, 0 if step == 1 and before + after == side - 1 else (side - step) / 2 - before)
        for (before, after), side, step in zip(margins(padding, window), window, stride)
    )
    return scaled(across, down)
