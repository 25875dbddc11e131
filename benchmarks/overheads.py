"""What is not a ratio to a peer: `python -m benchmarks.overheads`."""

from __future__ import annotations

import functools
import statistics
import subprocess
import sys
import time
from collections.abc import Callable

import numpy as np

import convfast as cf
from benchmarks.data import cv2, noise, smoothing_kernel
from benchmarks.harness import best_of_turn, optional
from convfast import reference

IMPORT = "import numpy, time; start = time.perf_counter(); import convfast; print(time.perf_counter() - start)"


def best(call: Callable[[], object]) -> float:
    return min(best_of_turn(call) for _ in range(5))


def small_calls() -> None:
    x, kernel, rng = noise((8, 8), "float32"), smoothing_kernel((3, 3)).astype("float32"), np.random.default_rng(0)
    print(f"3×3 on 8×8, repeated: {best(lambda: cf.correlate(x, kernel)) * 1e6:.2f} µs")
    print(f"3×3 on 8×8, new weights each time: {best(lambda: cf.correlate(x, rng.random((3, 3)))) * 1e6:.1f} µs")
    if cv2:
        print(f"3×3 on 8×8, cv2.filter2D: {best(lambda: cv2.filter2D(x, -1, kernel)) * 1e6:.2f} µs")
    x = noise((64, 64), "float64")
    np.testing.assert_allclose(cf.correlate(x, kernel), reference.correlate(x, kernel))
    slow, fast = best(lambda: reference.correlate(x, kernel)), best(lambda: cf.correlate(x, kernel))
    print(f"3×3 on 64×64, the pure-Python reference: {slow * 1e3:.1f} ms, or {slow / fast:,.0f} times as long")


def labels() -> None:
    xr, pd, nddata = map(optional, ("xarray", "pandas", "astropy.nddata"))
    x, ticks = noise((16, 16), "float64"), np.arange(16.0)
    field = xr and xr.DataArray(x, {"lat": ticks, "lon": ticks}, attrs={"units": "K"})
    kinds = {
        "DataArray": field,
        "Dataset of two": xr and xr.Dataset({"a": field, "b": field}),
        "DataFrame": pd and pd.DataFrame(x, pd.date_range("2020", periods=16)),
        "CCDData": nddata and nddata.CCDData(x, mask=x > 0.9, unit="adu"),
    }
    for name, wrapped in kinds.items():
        if wrapped is not None:
            same, pooled = (best(functools.partial(function, wrapped, 2)) for function in (cf.mean_filter, cf.avg_pool))
            print(f"a 16×16 {name}: {same * 1e6:.0f} µs to filter, and {pooled * 1e6:.0f} µs to pool")


def lags() -> None:
    a, b = noise((2, 5_000_000), "float32") - 0.5
    padded = np.pad(a, 40)
    ours, theirs = best(lambda: cf.correlate(a, b, padding=40)), best(lambda: np.correlate(padded, b))
    print(f"81 lags of two signals of 5,000,000: {ours * 1e3:.1f} ms; numpy.correlate {theirs * 1e3:.1f} ms")


def beside_a_busy_process() -> None:
    """By mean times, since a stall would not show in the best."""
    small, large = smoothing_kernel((5, 5)), smoothing_kernel((45, 45))
    images = {side: noise((side, side), "float32") for side in (300, 700, 2000)}
    calls = {f"5×5 on {side}²": (x, small) for side, x in images.items()} | {"45×45 on 700²": (images[700], large)}
    hogs = [subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in range(cf.runtime()["workers"] - 1)]
    try:
        for name, arguments in calls.items():
            times: dict[int | None, list[float]] = {1: [], None: []}
            for workers in [1, None] * 8:
                end = time.perf_counter() + 0.06
                while (start := time.perf_counter()) < end:
                    cf.correlate(*arguments, workers=workers)
                    times[workers].append(time.perf_counter() - start)
            ratio = statistics.mean(times[None]) / statistics.mean(times[1])
            print(f"{name}, with all cores but one taken: {ratio:.2f} times as long as on one thread")
    finally:
        for hog in hogs:
            hog.kill()
            hog.wait()


def main() -> None:
    seconds = min(float(subprocess.check_output([sys.executable, "-c", IMPORT])) for _ in range(7))
    print(f"import convfast, after NumPy: {seconds * 1e3:.1f} ms")
    small_calls()
    labels()
    lags()
    beside_a_busy_process()


if __name__ == "__main__":
    main()
