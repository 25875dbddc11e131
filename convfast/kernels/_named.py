"""Kernels with fixed weights."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from numpy.typing import ArrayLike

_RISE, _FALL = [-1, 0, 1], [1, 0, -1]
_CURVE = [
    [0, 0, 0, 0, 0, 1, 0],
    [0, 0, 0, 0, 1, 0, 0],
    [0, 0, 0, 1, 0, 0, 0],
    [0, 0, 0, 1, 0, 0, 0],
    [0, 0, 0, 1, 0, 0, 0],
    [0, 0, 0, 1, 0, 0, 0],
    [0, 0, 0, 0, 0, 0, 0],
]
_FIXED: dict[str, ArrayLike] = {
    "identity": [[0, 0, 0], [0, 1, 0], [0, 0, 0]],
    "blur": np.outer([1, 2, 1], [1, 2, 1]) / 16,
    "sharpen": [[0, -1, 0], [-1, 5, -1], [0, -1, 0]],
    "emboss": [[-2, -1, 0], [-1, 1, 1], [0, 1, 2]],
    "laplacian": [[0, 1, 0], [1, -4, 1], [0, 1, 0]],
    "laplacian8": [[1, 1, 1], [1, -8, 1], [1, 1, 1]],
    "sobel_x": np.outer([1, 2, 1], _RISE),
    "sobel_y": np.outer(_RISE, [1, 2, 1]),
    "prewitt_x": np.outer([1, 1, 1], _RISE),
    "prewitt_y": np.outer(_RISE, [1, 1, 1]),
    "scharr_x": np.outer([3, 10, 3], _RISE),
    "scharr_y": np.outer(_RISE, [3, 10, 3]),
    "left_sobel": np.outer([1, 2, 1], _FALL),
    "upper_sobel": np.outer(_FALL, [1, 2, 1]),
    "vertical_edge": np.outer([1, 1, 1], _FALL),
    "horizontal_edge": np.outer(_FALL, [1, 1, 1]),
    "curve": np.divide(_CURVE, np.sum(_CURVE)),
}
_DIRECTIONS = {  # as steps down and to the right
    "top": (-1, 0),
    "bottom": (1, 0),
    "left": (0, -1),
    "right": (0, 1),
    "top_left": (-1, -1),
    "top_right": (-1, 1),
    "bottom_left": (1, -1),
    "bottom_right": (1, 1),
}


def _letters(name: str) -> str:
    return "".join(name.casefold().replace("-", " ").replace("_", " ").split())


def match_name(name: str, known: Iterable[str]) -> str:
    """The known name that differs from `name` only in case, spaces, hyphens and underscores."""
    spellings = {_letters(each): each for each in known}
    wanted = _letters(name)
    if wanted in spellings:
        return spellings[wanted]
    import difflib  # only a mistake pays for this import

    near = [letters for letters in spellings if wanted and wanted in letters]
    near = near or difflib.get_close_matches(wanted, spellings)
    if near:
        raise ValueError(f"no kernel is named {name!r}; did you mean {' or '.join(map(spellings.__getitem__, near))}?")
    raise ValueError(f"no kernel is named {name!r}; the names are {', '.join(spellings.values())}")


def names() -> list[str]:
    """The names that `get` knows."""
    return list(_FIXED)


def get(name: str) -> np.ndarray:
    """A fresh float64 copy of a fixed kernel. Case, spaces, `-` and `_` in the name are ignored.

    >>> get("Left Sobel")
    array([[ 1.,  0., -1.],
           [ 2.,  0., -2.],
           [ 1.,  0., -1.]])
    """
    if not isinstance(name, str):
        raise TypeError(f"name must be a string such as 'sobel_x', not {name!r}")
    return np.array(_FIXED[match_name(name, _FIXED)], np.float64)


def compass() -> dict[str, np.ndarray]:
    """Eight 3×3 edge kernels by direction: 1 on the named side, -1 opposite, and 0 on the line between.

    >>> compass()["top_left"]
    array([[ 1.,  1.,  0.],
           [ 1.,  0., -1.],
           [ 0., -1., -1.]])
    """
    y, x = np.ogrid[-1:2, -1:2]
    return {name: np.sign(down * y + right * x).astype(np.float64) for name, (down, right) in _DIRECTIONS.items()}
