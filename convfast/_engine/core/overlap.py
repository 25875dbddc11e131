"""Whether two arrays show the same bytes of a mapped file, which their addresses do not tell."""

from __future__ import annotations

import os

import numpy as np


def _file_bytes(array: np.ndarray) -> tuple[os.stat_result, range] | None:
    """The file that a memmap, or a view of one, shows, and which of its bytes."""
    root = array
    while isinstance(root.base, np.ndarray):
        root = root.base
    if not isinstance(root, np.memmap) or root.filename is None or not os.path.exists(root.filename):
        return None
    start, end = (bound - root.ctypes.data + root.offset for bound in np.lib.array_utils.byte_bounds(array))
    return os.stat(root.filename), range(start, end)


def share_file_bytes(a: np.ndarray, b: np.ndarray) -> bool:
    if not (one := _file_bytes(a)) or not (other := _file_bytes(b)):
        return False
    return os.path.samestat(one[0], other[0]) and one[1].start < other[1].stop and other[1].start < one[1].stop
