"""astropy's `Masked` arrays, which count as NumPy's masked arrays do."""

from __future__ import annotations

from typing import Any

import numpy as np
from astropy.utils.masked import Masked

from convfast._engine.frontend.labelled import LabelledCall


def adapt(call: LabelledCall, x: Any) -> Any:
    result = call(np.ma.MaskedArray(x.unmasked, x.mask))
    return Masked(result.data, result.mask) if call.out is None else result


def store(call: LabelledCall, x: Any) -> None:
    call.out.mask[...] = call.into(np.ma.MaskedArray(call.out.unmasked))(x).mask
