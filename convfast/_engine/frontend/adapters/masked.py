"""NumPy's masked arrays. A masked element counts as NaN, and the result is masked where it would be NaN."""

from __future__ import annotations

import numpy as np

from convfast._engine.core.validate import check_numeric
from convfast._engine.frontend.kinds import Call


def adapt(call: Call, x: np.ma.MaskedArray) -> np.ndarray:
    check_numeric(x.dtype, "x")
    result, mask = call.on_masked(np.asarray(x.data), np.broadcast_to(x.mask, x.shape))
    return np.ma.MaskedArray(result, mask) if call.out is None else result
