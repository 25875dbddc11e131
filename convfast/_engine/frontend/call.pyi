from collections.abc import Callable
from typing import Any

import numpy as np

from convfast._engine.frontend.requests import Request

def call(
    request_type: Callable[..., Request],
    options: tuple[Any, ...],
    x: Any,
    stencil: Any,
    out: Any = None,
    workers: int | None = None,
    bank_keys: list[Any] | None = None,
) -> Any: ...
def run(translate: Callable[..., Any], x: np.ndarray, stencil: Any, out: np.ndarray, *options: Any) -> np.ndarray: ...
