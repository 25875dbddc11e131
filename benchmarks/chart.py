"""The README's chart: every case's ratio, and each family's geometric mean."""

from __future__ import annotations

import statistics
from collections.abc import Mapping, Sequence

import numpy as np

from benchmarks.harness import Timing

TITLES = {
    "dense": "dense kernels, 3×3 to 15×15",
    "separable": "Gaussian and Sobel",
    "pooling": "pools and sliding max, min, mean",
    "shapes": "signals, volumes, strides, frames",
    "large": "large kernels (FFT)",
    "missing": "missing data, against astropy",
    "dropin": "drop-ins for SciPy, NumPy, astropy",
    "dropin_opencv": "drop-ins for OpenCV",
    "layers_3x3": "3×3 layers, against PyTorch",
    "layers": "all layers, against PyTorch",
}


def draw_chart(timings: Mapping[str, Sequence[Timing]], path: str, machine: str) -> None:
    from matplotlib.figure import Figure

    shown = [name for name in TITLES if timings.get(name)] or [name for name, each in timings.items() if each]
    figure = Figure((8, 1.1 + 0.36 * len(shown)), layout="constrained")
    axes, jitter = figure.subplots(), np.random.default_rng(0)
    for row, name in enumerate(shown):
        ratios = [timing.ratio for timing in timings[name]]
        mean = statistics.geometric_mean(ratios)
        axes.scatter(ratios, row + jitter.uniform(-0.25, 0.25, len(ratios)), 9, "#7aa6d6", linewidths=0)
        axes.plot([mean, mean], [row - 0.36, row + 0.36], "#123a66", linewidth=2.5)
        axes.text(1.01, row, f"{mean:.1f}×", transform=axes.get_yaxis_transform(), va="center", weight="bold")
    axes.axvline(1, color="#b3402a", linewidth=1)
    axes.set_xscale("log")
    ticks = [0.5, 1, 2, 3, 5, 10, 30, 100]
    axes.set_xticks(ticks, [f"{tick}×" for tick in ticks])
    axes.set_yticks(range(len(shown)), [TITLES.get(name, name) for name in shown])
    axes.set_xlabel(f"speed over the fastest peer ({machine}); a dot is a case, a bar the geometric mean", size=9)
    axes.invert_yaxis()
    axes.minorticks_off()
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=120)
