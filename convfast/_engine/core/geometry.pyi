from collections.abc import Sequence
from typing import Any

from convfast._engine.core.outline import Window
from convfast._engine.core.validate import Border, Padding, PerAxis

BORDERS: dict[str, int]
PADDINGS: dict[str, int]
POOL_BORDERS: dict[str, int]
LEAST_PADDING: Any

class Geometry:
    def __init__(
        self,
        ndim: int,
        axes: tuple[int, ...],
        padding: Padding,
        border: Border,
        stride: PerAxis | None,
        dilation: PerAxis,
        ceil: bool = False,
        borders: dict[str, int] = ...,
    ) -> None: ...
    @property
    def axes(self) -> tuple[int, ...]: ...
    @property
    def uses_fill(self) -> bool: ...
    def ignore_constant_borders(self) -> None: ...
    def window(self, shape: Sequence[int], taps: Sequence[int], name: str) -> Window: ...
