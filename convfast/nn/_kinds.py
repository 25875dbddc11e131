"""Masked and Dask arrays, for the calls that the engine's adapters cannot make, such as those with several inputs."""

from __future__ import annotations

import copy
import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from convfast._engine.core.dtypes import FLOAT64, natural_float
from convfast._engine.core.validate import as_array, is_instance
from convfast._engine.frontend.kinds import is_lazy, is_masked
from convfast._engine.runtime import threads
from convfast.nn._layouts import check_real

# Takes plain arrays and `workers`. Its first result, which may be None, has x's samples; the rest are sums over them.
Pass = Callable[..., Sequence[Any]]


def with_nan(array: np.ndarray, mask: np.ndarray, name: str) -> np.ndarray:
    check_real(array.dtype, name)
    return np.where(mask, np.nan, array.astype(natural_float(array.dtype)))


def unlabelled(value: Any) -> Any:
    """With an astropy mask as NumPy's, since `as_array` would drop it with the labels."""
    if is_instance(value, "astropy.utils.masked", "Masked"):
        return np.ma.MaskedArray(np.asarray(value.unmasked), value.mask)
    if is_instance(value, "astropy.nddata", "NDData"):
        return value.data if value.mask is None else np.ma.MaskedArray(np.asarray(value.data), value.mask)
    return value


def plain(value: Any, name: str) -> np.ndarray:
    """As a plain array, with NaN for a masked element."""
    if type(value) is np.ndarray:
        return value
    value = unlabelled(value)
    if is_lazy(value):
        value = value.compute()
    array = as_array(value, name)
    return with_nan(array, value.mask, name) if is_masked(value) else array


def adapted(function: Pass, dimensions: int, workers: int | None, **arrays: Any) -> Sequence[Any]:
    """The results for arrays of any kind, which all have the same samples."""
    if workers is not None:
        threads.checked(workers)
    if all(type(array) is np.ndarray for array in arrays.values()):
        return function(**arrays, workers=workers)
    arrays = {name: unlabelled(array) for name, array in arrays.items()}
    if any(map(is_lazy, arrays.values())):
        return _lazily(function, dimensions, workers, arrays)
    results = function(**{name: plain(array, name) for name, array in arrays.items()}, workers=workers)
    model = next(filter(is_masked, (arrays["x"], *arrays.values())), None)
    if model is None:
        return results
    from convfast._engine.frontend.adapters.masked import masked_like

    return [  # indices stay plain
        each if each is None or each.dtype.kind != "f" else masked_like(model, each, np.isnan(each)) for each in results
    ]


def _total(*parts: np.ndarray) -> np.ndarray:
    """Masked wherever a part is."""
    with np.errstate(all="ignore"):
        return sum(parts[1:], parts[0].astype(FLOAT64)).astype(parts[0].dtype)


def _lazily(function: Pass, dimensions: int, workers: int | None, given: dict[str, Any]) -> list[Any]:
    """A task for each chunk of samples, with all of their cells and channels."""
    import dask
    import dask.array as da

    from convfast._engine.frontend.adapters.dask import check_chunks

    arrays = {}
    for name, value in given.items():
        array = value if is_lazy(value) else da.from_array(value if is_masked(value) else as_array(value, name), -1)
        check_chunks(array, name)
        arrays[name] = array
    x = arrays["x"]
    batched = x.ndim == dimensions + 2
    for name, array in arrays.items():
        if array.ndim != x.ndim or (batched and len(array) != len(x)):
            raise ValueError(f"{name} has shape {array.shape}, which does not suit x of shape {x.shape}")

    def empty_batch(array: Any) -> np.ndarray:
        make = np.ma.empty if is_masked(array._meta) else np.empty
        return make((0, *array.shape[batched:]), array.dtype)

    # The function is copied, as the weights may change before it runs. Dask already runs a task on each core.
    task = functools.partial(adapted, copy.deepcopy(function), dimensions, workers or 1)
    first, *sums = task(**{name: empty_batch(array) for name, array in arrays.items()})
    samples = max((array.chunks[0] for array in arrays.values()), key=len) if batched else (-1,)
    blocks = [
        array.rechunk((samples if batched else -1, *[-1] * (x.ndim - 1))).to_delayed().ravel()
        for array in arrays.values()
    ]
    tasks = [dask.delayed(task)(**dict(zip(arrays, chunk))) for chunk in zip(*blocks)]
    if first is not None:
        shapes = [(count,) * batched + first.shape[1:] for count in samples]
        first = da.concatenate([da.from_delayed(each[0], shape, meta=first) for each, shape in zip(tasks, shapes)])
    return [first] + [
        da.from_delayed(dask.delayed(_total)(*(each[index] for each in tasks)), like.shape, meta=like)
        for index, like in enumerate(sums, 1)
    ]
