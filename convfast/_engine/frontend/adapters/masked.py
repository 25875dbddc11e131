"""NumPy's masked arrays. A masked element counts as NaN, and the result is masked where it would be NaN."""

from __future__ import annotations

from typing import Any

import numpy as np

from convfast._engine.core.validate import check_numeric
from convfast._engine.frontend.kinds import Call


def _fill_value(x: np.ma.MaskedArray, dtype: np.dtype) -> Any:
    """That of x, if somebody chose it and the type can hold it. None is NumPy's default."""
    value = x.fill_value.item()
    if value == np.ma.default_fill_value(x.dtype):
        return None
    if dtype.kind in "iu":
        return value if np.iinfo(dtype).min <= value <= np.iinfo(dtype).max and value == int(value) else None
    return None if dtype.kind != "b" and float(np.finfo(dtype).max) < abs(value) < np.inf else value


def masked_like(x: np.ma.MaskedArray, result: np.ndarray, mask: np.ndarray) -> np.ma.MaskedArray:
    return np.ma.MaskedArray(result, mask, fill_value=_fill_value(x, result.dtype))


def adapt(call: Call, x: np.ma.MaskedArray) -> np.ndarray:
    check_numeric(x.dtype, "x")
    result, mask = call.on_masked(np.asarray(x.data), np.broadcast_to(x.mask, x.shape))
    return masked_like(x, result, mask) if call.out is None else result
