"""The conventions of `scipy.signal.medfilt`."""

from __future__ import annotations

import operator
from typing import Any

import numpy as np

from convfast._engine.core.validate import warn
from convfast._engine.frontend.call import run
from convfast.compat._ndimage_arguments import destination
from convfast.compat._ndimage_translators import ranked


def zero_padded_median(x: np.ndarray, kernel_size: Any, warns: bool) -> np.ndarray:
    """If it `warns`, that is of a window longer than the data."""
    if x.dtype.kind not in "iu" and x.dtype.char not in "fd":
        raise ValueError(f"dtype={x.dtype} is not supported by medfilt; use an integer type, float32 or float64")
    given = np.asarray(3 if kernel_size is None else kernel_size).tolist()
    sides = given if isinstance(given, list) else [given] * x.ndim
    if any(side % 2 != 1 or side < 0 for side in sides):
        raise ValueError(f"Each element of kernel_size should be odd. It is {kernel_size!r}.")
    if warns and any(side > size for side, size in zip(sides, x.shape)):
        warn("kernel_size exceeds volume extent: the volume will be zero-padded.", UserWarning)
    window = tuple(map(operator.index if warns else int, sides))
    return run(ranked, x, window, destination(x, None), 0.5, "constant", 0, 0, None, None)
