from collections.abc import Sequence

import numpy as np

from convfast._engine.steps import Step
from convfast._native.jobs import Job

BORDERS: dict[str, int]
STEP_KINDS: dict[str, int]

class Program:
    def __init__(
        self,
        axes: Sequence[tuple[int, ...]],
        lane_axis: int,
        steps: Sequence[Step],
        staged: int,
        scratch_bytes: int,
        nanoseconds: float,
        constants: Sequence[np.ndarray],
        streams: bool,
    ) -> None: ...
    @property
    def scratch_bytes(self) -> int: ...
    @property
    def nbytes(self) -> int: ...
    @property
    def nanoseconds(self) -> float: ...
    def job(self, arrays: tuple[np.ndarray | None, ...], boxes: np.ndarray | None = None, shift: int = 0) -> Job: ...
