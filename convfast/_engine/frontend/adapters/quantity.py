"""astropy's quantities, masked or not. The result has the unit of x, or is converted to that of `out`."""

from __future__ import annotations

from typing import Any

import numpy as np
from astropy import units

from convfast._engine.frontend.labelled import LabelledCall


def adapt(call: LabelledCall, x: Any) -> Any:
    call = call.on_values_in(x.unit)
    result = call(x.value)
    if call.out is not None:
        return result
    return units.Quantity(result, call.unit, dtype=result.dtype, copy=False, subok=True)


def store_in_unit(call: LabelledCall, x: Any, unit: Any) -> None:
    """For an `out` whose values are in this unit. Relabelling it would mislabel any array that it is a view of."""
    if call.unit is None or unit is None or call.unit == unit:
        call(x)
        return
    if not call.unit.is_equivalent(unit, None):
        raise units.UnitConversionError(f"the result is in '{call.unit}', which cannot be converted to out's '{unit}'")
    if call.out.dtype.kind not in "fc" or call.out.dtype.itemsize < 4:
        raise TypeError(f"out is {call.out.dtype} in '{unit}', and the result is in '{call.unit}'; convert x first")
    values = np.asarray(call(x))
    values[...] = call.unit.to(unit, values)


def store(call: LabelledCall, x: Any) -> None:
    store_in_unit(call.into(call.out.value), x, call.out.unit)
