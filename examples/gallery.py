"""Writes docs/kernels.md, its pictures and the README's sheet: `python examples/gallery.py [FOLDER]`."""

import numpy as np
from pictures import docs_folder, save, shrunk
from PIL import Image
from skimage import data

from convfast import kernels
from convfast.cli.kernel_choice import FORMULAS, LIBRARY, Kernel, choose
from convfast.cli.kernel_text import format_weights, whole_numbers
from convfast.cli.sheet import contact_sheet, kernel_tiles

SIDE = 192
EFFECTS = {
    "identity": "Changes nothing.",
    "blur": "A light blur, with binomial weights.",
    "sharpen": "The image minus its Laplacian.",
    "emboss": "The image plus a diagonal slope: a relief.",
    "laplacian": "The second derivative, from four neighbours.",
    "laplacian8": "The same from eight neighbours.",
    "sobel_x": "Positive where values rise to the right.",
    "sobel_y": "Positive where values rise downward.",
    "prewitt_x": "As `sobel_x`, with equal rows.",
    "prewitt_y": "As `sobel_y`, with equal columns.",
    "scharr_x": "As `sobel_x`, with truer angles.",
    "scharr_y": "As `sobel_y`, with truer angles.",
    "left_sobel": "Positive where the left is brighter.",
    "upper_sobel": "Positive where the top is brighter.",
    "vertical_edge": "As `left_sobel`, with equal rows.",
    "horizontal_edge": "As `upper_sobel`, with equal columns.",
    "curve": "Greatest on a stroke that rises and bends right.",
}
CALLS = {
    "gaussian": ("gaussian(sigma, *, ndim=2, order=0, truncate=4.0)", "Sums to 1. `order` gives a derivative."),
    "box": ("box(size, *, ndim=2)", "Sums to 1."),
    "disk": ("disk(radius)", "Boolean, x² + y² ≤ r²: a footprint for pools. The command divides it by its sum."),
    "motion_blur": ("motion_blur(length, angle)", "A line that sums to 1."),
    "laplacian_of_gaussian": ("laplacian_of_gaussian(sigma)", "Sums to 0, with a negative centre."),
    "difference_of_gaussians": ("difference_of_gaussians(low, high)", "Low minus high. Sums to 0."),
    "gabor": (
        "gabor(frequency, theta, *, sigma=None)",
        "Complex; cycles per pixel, one octave wide by default. Shown: the real weights, and the result's magnitude.",
    ),
}
PAGE = """\
<!-- Written by examples/gallery.py. -->
# Kernel gallery

```python
import convfast as cf

edges = cf.correlate(image, cf.kernels.get("sobel_x"), border="symmetric")
soft = cf.correlate(image, cf.kernels.gaussian(2), border="symmetric")
```

The kernels are written for `correlate`, with x to the right and y downward. Each is an ordinary array, in which the
filters find any separable structure by themselves; `cf.explain(image, kernel)` names the algorithm.
`Separable(*vectors)` gives a kernel as one vector per axis, without ever forming the array.

Each picture is what [`convfast filter`](cli.md) writes. Where a kernel sums to 0, mid-grey is 0, lighter is positive
and darker is negative. The photograph is scikit-image's `camera`, by Lav Varshney (CC0).

## Fixed kernels

`get(name)` returns a fresh float64 array, and ignores case, spaces, `-` and `_`. `names()` lists the names.

| name | weights | effect |
|---|---|---|
{fixed}

## Kernels from a formula

`gaussian` and `box` also take one value per axis. Angles turn from the x axis towards the y axis, which is clockwise on
screen: radians in Python, degrees on the command line. A kernel of over 2²⁶ weights (8192×8192) is refused;
`cf.gaussian_filter` and `cf.mean_filter` go further. Positive weights are drawn red, and negative ones blue.

| function | example for `-k` | weights | effect |
|---|---|---|---|
{formulas}

## The compass

`compass()` returns these eight in a dict, which `cf.filter_bank` takes as it is. Each is positive where its side is the
brighter one.

| name | weights | effect |
|---|---|---|
{compass}
"""


def picture(image: Image.Image, name: str, text: str) -> str:
    save(image, name)
    return f"![{text}](images/{name})"


def effect(kernel: Kernel) -> str:
    [(_, image)] = kernel_tiles(shrunk(data.camera(), SIDE), [kernel])
    return picture(image, f"kernel-{kernel.name.partition(':')[0]}.jpg", f"The effect of {kernel.name}")


def numbers(weights: np.ndarray) -> str:
    integers, divisor = whole_numbers(weights)
    return f"<pre>{format_weights(integers)}</pre>".replace("\n", "<br>") + (f"÷ {divisor}" if divisor > 1 else "")


def heat_map(kernel: Kernel) -> str:
    weights = kernel.weights.real
    share = (weights / np.abs(weights).max())[..., None]
    colours = 255 - np.abs(share) * (255 - np.where(share > 0, (200, 40, 40), (30, 90, 200)))
    cell = 120 // max(weights.shape)
    image = Image.fromarray(colours.round().astype(np.uint8).repeat(cell, 0).repeat(cell, 1))
    link = picture(image, f"weights-{kernel.name.partition(':')[0]}.png", f"The weights of {kernel.name}")
    return f"{link}<br>{'×'.join(map(str, weights.shape))}, from {weights.min():.2g} to {weights.max():.2g}"


def row(*cells: str) -> str:
    return f"| {' | '.join(cells)} |"


def main() -> None:
    fixed, formulas = [], []
    for name in kernels.names():
        [kernel] = choose(name)
        fixed.append(row(f"`{name}`<br>{EFFECTS[name]}", numbers(kernel.weights), effect(kernel)))
    for name, formula in FORMULAS.items():
        [kernel] = choose(f"{name}:{formula.example}")
        formulas.append(row("`{}`<br>{}".format(*CALLS[name]), f"`{kernel.name}`", heat_map(kernel), effect(kernel)))
    compass = [row(f"`{kernel.name}`", numbers(kernel.weights), effect(kernel)) for kernel in choose("compass")]
    page = PAGE.format(fixed="\n".join(fixed), formulas="\n".join(formulas), compass="\n".join(compass))
    (docs_folder() / "kernels.md").write_text(page, encoding="utf-8")
    library = [kernel for name in LIBRARY for kernel in choose(name)]
    save(contact_sheet(shrunk(data.astronaut(), 160), library, 160, with_pools=True), "sheet.png")


if __name__ == "__main__":
    main()
