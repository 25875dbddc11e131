from typing import Any

import numpy as np

def signature(planner: object, arrays: tuple[np.ndarray | None, ...], options: tuple[Any, ...]) -> bytes | None: ...
