"""Fast, locally accurate convolution, correlation and pooling for NumPy arrays."""

from __future__ import annotations

import importlib
import importlib.util
from typing import Any

if importlib.util.find_spec("convfast._native.jobs") is None:
    raise ImportError(
        f"convfast's compiled modules are missing from {__path__[0]}, which looks like an unbuilt source tree. "
        "Run `pip install -e .` there; or, if convfast is installed, start Python from another folder."
    )

from convfast import kernels
from convfast._engine.runtime import targets as _targets
from convfast._engine.runtime import threads as _threads
from convfast._engine.runtime.threads import set_workers
from convfast._version import __version__
from convfast.filters import convolve, correlate, explain, filter_bank, gaussian_filter
from convfast.medians import median_filter, median_pool, quantile_filter
from convfast.moments import std_filter, sum_filter, sum_pool, var_filter
from convfast.morphology import black_hat, closing, opening, top_hat
from convfast.pooling import avg_pool, max_filter, max_pool, mean_filter, min_filter, min_pool, output_shape

__all__ = [
    "__version__",
    "avg_pool",
    "black_hat",
    "closing",
    "convolve",
    "correlate",
    "explain",
    "filter_bank",
    "gaussian_filter",
    "kernels",
    "max_filter",
    "max_pool",
    "mean_filter",
    "median_filter",
    "median_pool",
    "min_filter",
    "min_pool",
    "opening",
    "output_shape",
    "quantile_filter",
    "runtime",
    "set_workers",
    "std_filter",
    "sum_filter",
    "sum_pool",
    "top_hat",
    "var_filter",
]


def runtime() -> dict[str, Any]:
    """The `version`, the vector `target` in use, the `targets` usable here, and the default number of `workers`."""
    return {
        "version": __version__,
        "target": _targets.current,
        "targets": list(_targets.USABLE),
        "workers": _threads.allowance(None),
    }


def __getattr__(name: str) -> Any:
    if name in ("compat", "nn", "reference"):  # loaded on first use, to keep the import quick
        return importlib.import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
