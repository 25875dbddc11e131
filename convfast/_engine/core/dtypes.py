"""Which type a result has, and which it is computed in."""

from __future__ import annotations

from typing import Any

import numpy as np

from convfast._engine.core.validate import check_numeric

FLOAT32, FLOAT64, INT64, UINT8 = map(np.dtype, ("f4", "f8", "i8", "u1"))
FLOAT32_MAX = 3.4028234663852886e38


def natural_float(dtype: np.dtype) -> np.dtype:
    """The real type that sums of `dtype` are computed in."""
    narrow = dtype.itemsize <= {"c": 8, "f": 4}.get(dtype.kind, 2)
    return FLOAT32 if narrow else FLOAT64


def result_type(default: np.dtype, dtype: Any, out: np.ndarray | None) -> np.dtype:
    """The result's type from `dtype=` and `out=`. It is native, unless that of an `out` that is not."""
    chosen = default
    if dtype is not None:
        try:
            chosen = np.dtype(dtype)
        except TypeError:
            raise TypeError(f"dtype={dtype!r} is not a NumPy data type") from None
        check_numeric(chosen, "dtype")
    chosen = chosen.newbyteorder("=")
    if out is not None:
        check_numeric(out.dtype, "out")
        if dtype is not None and out.dtype.newbyteorder("=") != chosen:
            raise ValueError(f"dtype={chosen} disagrees with out, which is {out.dtype}; give only one of them")
        chosen = out.dtype
    name = "dtype" if out is None else "out"
    if default.kind == "c" and chosen.kind != "c":
        raise TypeError(f"the result is complex, but {name} is {chosen}; use a complex type, then take .real")
    if chosen.kind == "b" and default.kind != "b":
        raise TypeError(f"{name} is bool, which cannot hold the result; use an integer or float type")
    return chosen


def summing_types(source: np.dtype, is_complex: bool, dtype: Any, out: np.ndarray | None) -> tuple[np.dtype, np.dtype]:
    """The result's type and the real type to compute in, for a filter or a mean."""
    work = natural_float(source)
    default = np.dtype(f"c{2 * work.itemsize}") if is_complex or source.kind == "c" else work
    result = result_type(default, dtype, out)
    return result, FLOAT64 if natural_float(result) == FLOAT64 else work
