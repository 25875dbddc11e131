from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from convfast._native.jobs import Job

_Call = TypeVar("_Call", bound=Callable[..., Any])

def allocate(layout: tuple[tuple[int, ...], np.dtype, tuple[int, ...]]) -> np.ndarray: ...
def dispatcher(
    plans: dict[Any, Any], general: _Call, run: Callable[[Job, int | None], int], alone_nanoseconds: float
) -> _Call: ...
