"""astropy's `NDData` and `CCDData`. Uncertainty, flags and a PSF no longer describe filtered data, and are dropped."""

from __future__ import annotations

import copy
import sys
from typing import Any

import numpy as np

from convfast._engine.frontend.adapters.quantity import store_in_unit
from convfast._engine.frontend.kinds import is_lazy
from convfast._engine.frontend.labelled import LabelledCall


def _masking(data: Any) -> Any:
    """The module that masks such arrays."""
    return (sys.modules["dask.array"] if is_lazy(data) else np).ma


def adapt(call: LabelledCall, x: Any) -> Any:
    call, data, ma, mask = call.on_values_in(x.unit), x.data, _masking(x.data), None
    result = call(data if x.mask is None else ma.masked_array(data, x.mask))
    if call.out is not None:
        return result
    if x.mask is not None:
        result, mask = ma.getdata(result), ma.getmaskarray(result)
    keeps_wcs = x.wcs is not None and result.shape == data.shape and all(axis.stride == 1 for axis in call.window(data))
    return type(x)(result, mask=mask, unit=call.unit, meta=copy.copy(x.meta), wcs=x.wcs if keeps_wcs else None)


def store(call: LabelledCall, x: Any) -> None:
    out = call.out
    values = np.ma.MaskedArray(out.data) if isinstance(out.data, np.ndarray) else out.data
    is_masked = out.mask is not None or np.ma.isMaskedArray(x)
    store_in_unit(call.into(values if is_masked else out.data), x, out.unit)
    out.mask, out.uncertainty = np.ma.getmaskarray(values) if is_masked else None, None
