"""xarray's `rolling` and `coarsen`, and pandas' `rolling`. Beside each is convfast on the bare values."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

import convfast as cf
from benchmarks.data import label, noise
from benchmarks.harness import Case, optional

xr, pd = optional("xarray"), optional("pandas")


def field(shape: tuple[int, int, int], kind: str) -> object:
    """Maps on a grid of latitude and longitude, with 2% of the cells missing."""
    values = noise(shape, kind)
    values[values < 0.02] = np.nan
    coords = {dim: np.linspace(0, 90, size) for dim, size in zip(("time", "lat", "lon"), shape)}
    return xr.DataArray(values, coords, name="t2m", attrs={"units": "K"})


def rolling_case(shape: tuple[int, int, int], kind: str, operation: str, side: int) -> Case:
    x, ours = field(shape, kind), getattr(cf, f"{operation}_filter")
    return Case(
        f"rolling {operation} {side}×{side} on {label(shape)} {kind}",
        lambda: ours(x, side, axes=("lat", "lon"), nan="omit"),
        {"xarray": lambda: getattr(x.rolling(lat=side, lon=side, center=True, min_periods=1), operation)()},
        traffic=2 * x.nbytes,
        beside={"bare": lambda: ours(x.data, side, axes=(1, 2), nan="omit")},
    )


def coarsen_case(shape: tuple[int, int, int], kind: str, operation: str, side: int) -> Case:
    x, ours = field(shape, kind), cf.avg_pool if operation == "mean" else cf.max_pool
    return Case(
        f"coarsen {operation} {side}×{side} on {label(shape)} {kind}",
        lambda: ours(x, side, axes=("lat", "lon"), nan="omit"),
        {"xarray": lambda: getattr(x.coarsen(lat=side, lon=side, boundary="trim"), operation)()},
        traffic=x.nbytes + x.nbytes // side**2,
        beside={"bare": lambda: ours(x.data, side, axes=(1, 2), nan="omit")},
    )


def frame_case(shape: tuple[int, int], side: int) -> Case:
    x = pd.DataFrame(noise(shape, "float64"), pd.date_range("2020", periods=shape[0], freq="min"))
    values = x.to_numpy()
    return Case(
        f"rolling mean of {side} on a frame of {label(shape)}",
        lambda: cf.mean_filter(x, side, padding="causal", nan="omit", min_count=side // 2),
        {"pandas": lambda: x.rolling(side, side // 2).mean()},
        traffic=2 * values.nbytes,
        beside={
            "bare": lambda: cf.mean_filter(values, side, axes=0, padding="causal", nan="omit", min_count=side // 2)
        },
    )


def cases() -> Iterator[Case]:
    for shape, kind in [((1, 721, 1440), "float32"), ((12, 180, 360), "float64")] if xr else []:
        yield from (rolling_case(shape, kind, *each) for each in [("mean", 3), ("mean", 7), ("max", 5)])
        yield from (coarsen_case(shape, kind, *each) for each in [("mean", 2), ("mean", 10), ("max", 4)])
    if pd:
        yield frame_case((200_000, 8), 60)


def draw(rng: np.random.Generator) -> Case:
    shape = (int(rng.integers(1, 5)), *rng.integers(200, 700, 2).tolist())
    case = rolling_case if rng.random() < 0.5 else coarsen_case
    kind, operation = str(rng.choice(["float32", "float64"])), str(rng.choice(["mean", "max"]))
    return case(shape, kind, operation, int(rng.integers(2, 10)))
