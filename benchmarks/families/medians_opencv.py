"""Median filters where `cv2.medianBlur` applies."""

from __future__ import annotations

from collections.abc import Iterator

import convfast as cf
from benchmarks.data import cv2, label, noisy_photograph
from benchmarks.harness import Case


def blur_case(shape: tuple[int, int], side: int, kind: str) -> Case:
    x = noisy_photograph(shape, kind)
    return Case(
        f"{side}×{side} on {label(shape)} {kind}",
        lambda: cf.median_filter(x, side, border="edge", axes=(0, 1)),
        {"opencv": cv2 and (lambda: cv2.medianBlur(x, side))},
        traffic=2 * x.nbytes,
        tolerance=0,
        slack=0,
    )


def cases() -> Iterator[Case]:
    for shape in ((256, 256), (1080, 1920), (4096, 4096)):
        yield from (blur_case(shape, side, kind) for kind in ("uint8", "rgb", "uint16", "float32") for side in (3, 5))
        yield from (blur_case(shape, side, "uint8") for side in (7, 15, 21, 31, 51, 101))
    yield from (blur_case((1080, 1920), side, "rgb") for side in (9, 41))
