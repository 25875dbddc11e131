"""xarray's arrays and datasets. Their `encoding` says how the input was packed in its file, and is dropped."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from convfast._engine.core.outline import Axis
from convfast._engine.core.validate import filtered_axes
from convfast._engine.frontend.adapters.pandas import centred_index
from convfast._engine.frontend.centres import centres
from convfast._engine.frontend.labelled import LabelledCall

_Resized = Mapping[Hashable, Axis]  # the dimensions whose lengths change


def _resized(call: LabelledCall, x: Any) -> _Resized:
    return {dim: axis for dim, size, axis in zip(x.dims, x.shape, call.window(x)) if axis.outputs != size}


def _centred(variable: xr.Variable, resized: _Resized) -> xr.Variable:
    if resized.keys().isdisjoint(variable.dims):
        return variable.copy(deep=False)
    labels = variable.data if variable.chunks else variable.to_numpy()
    for number, dim in enumerate(variable.dims):
        if dim in resized:
            labels = centres(labels.swapaxes(0, number), resized[dim]).swapaxes(0, number)
    return xr.Variable(variable.dims, labels, variable.attrs)


def _coordinates(x: Any, resized: _Resized) -> tuple[dict[Any, xr.Variable], dict[Any, Any]]:
    """The result's coordinates, and their indexes."""
    variables, indexes, levels = dict(x.coords.variables), dict(x.xindexes), []
    broadcast = {dim for dim, axis in resized.items() if axis.size != x.sizes[dim]}
    for name, variable in list(variables.items()):
        old = None if resized.keys().isdisjoint(variable.dims) else indexes.pop(name, None)
        if not broadcast.isdisjoint(variable.dims):
            del variables[name]
        elif variable.dims != (name,) or name not in resized:
            variables[name] = _centred(variable, resized)
        else:
            index = centred_index(variable.to_index() if old is None else old.to_pandas_index(), resized[name])
            if isinstance(index, pd.MultiIndex):
                levels.append(xr.Coordinates.from_pandas_multiindex(index, name))
            else:
                indexes[name] = xr.indexes.PandasIndex(index, name)
                variables[name] = indexes[name].create_variables()[name]
                variables[name].attrs = variable.attrs
    for stacked in levels:
        for name, variable in stacked.variables.items():
            variable.attrs, variables[name] = variables[name].attrs, variable
        indexes.update(stacked.xindexes)
    return variables, indexes


def _bank_dimension(x: Any) -> str:
    name = "kernel"
    while name in x.dims or name in x.coords or name in getattr(x, "data_vars", ()):
        name += "_"
    return name


def _with_keys(call: LabelledCall, x: Any, result: Any) -> Any:
    if call.bank_keys is None:
        return result
    return result.assign_coords({_bank_dimension(x): pd.Index(call.bank_keys, tupleize_cols=False)})


def _check_dimensions(out: Any, dims: tuple[Hashable, ...]) -> None:
    if isinstance(out, xr.DataArray) and out.dims[-len(dims) :] != dims:
        raise ValueError(f"out has the dimensions {out.dims}, but x has {dims}; transpose or rename it")


def unwrap(call: LabelledCall, x: Any) -> tuple[LabelledCall, Any]:
    if isinstance(x, xr.Dataset):
        raise TypeError("x is a Dataset; pass one of its variables")
    return call.along(call.numbered_axes(x.dims)), x.data


def _on_array(call: LabelledCall, x: xr.DataArray) -> Any:
    _check_dimensions(call.out, x.dims)
    call, data = unwrap(call, x)
    values = call(data)
    if call.out is not None:
        return values
    if values.shape == x.shape:
        result = x.copy(deep=False, data=values)
        result.encoding = {}
        return result
    dims = x.dims if values.ndim == x.ndim else (_bank_dimension(x), *x.dims)
    coords, indexes = _coordinates(x, _resized(call, x))
    # The usual path would copy and check every coordinate again, which doubles what labels cost.
    result = xr.DataArray(xr.Variable(dims, values, x.attrs), coords, name=x.name, indexes=indexes, fastpath=True)
    return _with_keys(call, x, result)


def _widest(x: xr.Dataset, numeric: Mapping[Hashable, xr.Variable], axes: list[Any] | None) -> xr.Variable:
    """A variable that has every filtered dimension, and to which numbers in `axes` refer."""
    if axes is not None and all(axis in x.dims for axis in axes):
        for variable in numeric.values():
            if set(axes) <= set(variable.dims):
                return variable
        raise ValueError(f"no numeric variable of x has all the dimensions {tuple(axes)}")
    if not numeric:
        raise ValueError("x has no numeric variable to filter")
    widest = max(numeric.values(), key=lambda variable: variable.ndim)
    rivals = [each.dims for each in numeric.values() if each.ndim == widest.ndim and each.dims != widest.dims]
    if rivals and not any(isinstance(axis, str) for axis in axes or ()):
        raise ValueError(f"x has variables on {widest.dims} and on {rivals[0]}, so give axes as names of dimensions")
    return widest


def _on_dataset(call: LabelledCall, x: xr.Dataset) -> Any:
    """Each numeric variable is filtered along those of the axes that it has. Others are treated as coordinates."""
    out, variables = call.out, dict(x.data_vars.variables)
    numeric = {name: variable for name, variable in variables.items() if variable.dtype.kind in "biufc"}
    widest = _widest(x, numeric, call.axes)
    axes = call.numbered_axes(widest.dims if call.axes is None or set(call.axes) & set(widest.dims) else tuple(x.dims))
    resized = _resized(call.along(axes), widest)
    dims = [widest.dims[axis] for axis in filtered_axes(widest.shape, axes, None if axes else widest.ndim, "x")]
    calls = {}
    for name, variable in numeric.items():
        kept = [index for index, dim in enumerate(dims) if dim in variable.dims]
        if not kept:
            continue
        if len(kept) < len(dims) and call.cells is not None:
            raise ValueError(
                f"variable {name!r} has only some of the dimensions {tuple(dims)}, and a kernel or footprint needs "
                "all; leave it out with drop_vars, or make it a coordinate with set_coords"
            )
        own = variable.get_axis_num([dims[index] for index in kept])
        calls[name] = call.along(own, kept if len(kept) < len(dims) else None)
    if out is not None:
        if not isinstance(out, xr.Dataset) or not calls.keys() <= out.keys():
            raise TypeError(f"x is a Dataset, so out must be one with the variables {list(calls)}")
        for name, each in calls.items():  # all are checked before any is written
            _check_dimensions(out[name], numeric[name].dims)
            each.into(_memory(out[name])).outline(np.broadcast_to(np.empty((), x[name].dtype), x[name].shape))
        for name, each in calls.items():
            each.into(out[name])(numeric[name].data)
        return out
    for name, variable in variables.items():
        if name in calls:
            values = calls[name](variable.data)
            stacked = [_bank_dimension(x)] if values.ndim > variable.ndim else []
            variables[name] = xr.Variable((*stacked, *variable.dims), values, variable.attrs)
        else:
            variables[name] = _centred(variable, resized)
    return _with_keys(call, x, xr.Dataset(variables, xr.Coordinates(*_coordinates(x, resized)), x.attrs))


def adapt(call: LabelledCall, x: Any) -> Any:
    return _on_dataset(call, x) if isinstance(x, xr.Dataset) else _on_array(call, x)


def _memory(out: Any) -> Any:
    if isinstance(out, xr.Dataset):
        raise TypeError("out is a Dataset, but x is not; pass one of its variables")
    return out.data if out.chunks else out.load().data


def store(call: LabelledCall, x: Any) -> None:
    call.into(_memory(call.out))(x)
