"""Draws the README's chart from the recorded results: every case's ratio, and each family's geometric mean."""

from __future__ import annotations

import argparse
import statistics

import numpy as np
from matplotlib.figure import Figure

from benchmarks.records import recorded_ratios

TITLES = {
    "programs": "whole programs under patch()",
    "first_calls": "first calls on small arrays",
    "dense": "dense kernels, 3×3 to 15×15",
    "separable": "Gaussian and Sobel",
    "pooling": "pools and sliding max, min, mean",
    "shapes": "signals, volumes, strides, frames",
    "large": "large kernels (FFT)",
    "medians_opencv": "medians that OpenCV has",
    "medians": "other medians, against SciPy",
    "morphology": "morphology with disks and balls",
    "dropin": "drop-ins for SciPy, NumPy, astropy",
    "dropin_opencv": "drop-ins for OpenCV",
    "layers": "network layers",
}


def draw_chart(path: str) -> None:
    figure = Figure((8, 1.1 + 0.36 * len(TITLES)), layout="constrained")
    axes, jitter = figure.subplots(), np.random.default_rng(0)
    for row, name in enumerate(TITLES):
        ratios = recorded_ratios(name)
        mean = statistics.geometric_mean(ratios)
        axes.scatter(ratios, row + jitter.uniform(-0.25, 0.25, len(ratios)), 9, "#7aa6d6", linewidths=0)
        axes.plot([mean, mean], [row - 0.36, row + 0.36], "#123a66", linewidth=2.5)
        figure_text = f"{mean:.1f}×" if mean < 100 else f"{mean:.0f}×"
        axes.text(1.01, row, figure_text, transform=axes.get_yaxis_transform(), va="center", weight="bold")
    axes.axvline(1, color="#b3402a", linewidth=1)
    axes.set_xscale("log")
    ticks = [0.3, 1, 3, 10, 30, 100, 1000]
    axes.set_xticks(ticks, [f"{tick}×" for tick in ticks])
    axes.set_yticks(range(len(TITLES)), TITLES.values())
    axes.set_xlabel("speed over the fastest peer; a dot is a case, a bar the geometric mean", size=9)
    axes.invert_yaxis()
    axes.minorticks_off()
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, dpi=120)


if __name__ == "__main__":
    parser = argparse.ArgumentParser("python -m benchmarks.chart", description=__doc__)
    parser.add_argument("file", help="a PNG or SVG to write")
    draw_chart(parser.parse_args().file)
