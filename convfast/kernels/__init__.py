"""Ready-made kernels, written for `correlate`.

x runs to the right and y downward. Derivatives are positive where values rise that way, and angles are radians from
the x axis towards the y axis. Kernels are ordinary arrays: the filters find their structure by themselves.
"""

from convfast.kernels._named import compass, get, names
from convfast.kernels._sampled import (
    ball,
    box,
    difference_of_gaussians,
    disk,
    gabor,
    gaussian,
    laplacian_of_gaussian,
    motion_blur,
)
from convfast.kernels._separable import Separable

__all__ = [
    "Separable",
    "ball",
    "box",
    "compass",
    "difference_of_gaussians",
    "disk",
    "gabor",
    "gaussian",
    "get",
    "laplacian_of_gaussian",
    "motion_blur",
    "names",
]
