"""pandas' series and frames. NA counts as NaN, and a frame is filtered down its rows unless the call says otherwise."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from convfast._engine.core.dtypes import natural_float
from convfast._engine.core.outline import Axis
from convfast._engine.frontend.centres import central_slice, centres, middle_cells
from convfast._engine.frontend.labelled import LabelledCall


def centred_index(index: pd.Index, axis: Axis) -> pd.Index:
    """The labels of the outputs along an axis."""
    if axis.size != len(index):  # a kernel broadcast it
        return pd.RangeIndex(axis.outputs)
    if cells := central_slice(axis):
        return index[cells]
    if getattr(index, "tz", None) is not None:
        return centred_index(index.tz_convert(None), axis).tz_localize("UTC").tz_convert(index.tz)
    if isinstance(index, pd.MultiIndex) or not (isinstance(index.dtype, np.dtype) or index.dtype.kind in "iuf"):
        return index.take(middle_cells(axis))
    labels = centres(index.to_numpy(), axis)
    return (type(index) if labels.dtype.kind == "O" else pd.Index)(labels, name=index.name, copy=False)


def _common_type(table: Any, name: str) -> np.dtype:
    """One that holds every column, and NaN if any is nullable."""
    dtypes = [table.dtype] if table.ndim == 1 else table.dtypes.tolist()
    plain = []
    for dtype in dict.fromkeys(dtypes):
        if dtype.kind not in "biufc":
            what = name if table.ndim == 1 else f"column {table.columns[dtypes.index(dtype)]!r} of {name}"
            raise TypeError(f"{what} has dtype {dtype}; keep only numbers, with select_dtypes('number') or astype")
        is_nullable = not isinstance(dtype, np.dtype)
        plain.append(natural_float(getattr(dtype, "numpy_dtype", np.dtype(float))) if is_nullable else dtype)
    return np.result_type(*plain) if plain else np.dtype(float)


def unwrap(call: LabelledCall, x: Any) -> tuple[LabelledCall, np.ndarray]:
    axes = call.numbered_axes(("index", "columns")[: x.ndim])
    is_down_rows = axes is None and x.ndim == 2 and call.stencil_ndim in (None, 1)
    return call.along([0] if is_down_rows else axes), x.to_numpy(_common_type(x, "x"))


def adapt(call: LabelledCall, x: Any) -> Any:
    call, values = unwrap(call, x)
    result = call(values)
    if call.out is not None:
        return result
    labels, shape = x.axes, result.shape[-x.ndim :]
    if shape != x.shape:
        window = call.window(values)
        labels = [old if len(old) == axis.outputs else centred_index(old, axis) for old, axis in zip(labels, window)]
    if result.ndim > x.ndim:  # a bank's results lie side by side
        kernels = pd.Index(call.bank_keys or range(len(result)), name="kernel", tupleize_cols=False)
        if x.ndim == 1:
            table = pd.DataFrame(result.T, labels[0], kernels, copy=False)
        else:
            table = pd.concat([pd.DataFrame(each, *labels, copy=False) for each in result], axis=1)
            levels = map(table.columns.get_level_values, range(table.columns.nlevels))
            table.columns = pd.MultiIndex.from_arrays([kernels.repeat(shape[1]), *levels])
    elif x.ndim == 1:
        table = pd.Series(result, labels[0], name=x.name, copy=False)
    else:
        table = pd.DataFrame(result, *labels, copy=False)
    table.attrs = x.attrs
    return table


def store(call: LabelledCall, x: Any) -> None:
    """pandas does not lend its memory for writing, so the result is made apart and assigned."""
    out = call.out
    dtypes = {out.dtype} if out.ndim == 1 else set(out.dtypes)
    if len(dtypes) > 1 or any(not isinstance(dtype, np.dtype) and dtype.kind != "f" for dtype in dtypes):
        raise TypeError(f"out has dtypes {sorted(map(str, dtypes))}; give all its columns one NumPy or float type")
    out.iloc[:] = call.into(np.empty(out.shape, _common_type(out, "out")))(x)
