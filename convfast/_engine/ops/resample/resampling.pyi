from collections.abc import Sequence

import numpy as np

MODES: dict[str, int]

def resample(
    x: np.ndarray,
    out: np.ndarray,
    shifts: Sequence[float],
    scales: Sequence[float],
    on_grid: bool,
    margin: int,
    order: int,
    mode: str,
    fill: float,
) -> None: ...
