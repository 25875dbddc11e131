"""Whether two arrays show the same bytes of a mapped file, which their addresses do not tell."""

from __future__ import annotations

import mmap
import os
import sys
import weakref
from typing import Any, NamedTuple

import numpy as np

_MAPS = "/proc/self/maps" if sys.platform == "linux" else ""


class _Region(NamedTuple):
    """Addresses that show a file."""

    file: Any  # its device and inode, or None for private memory
    addresses: range
    origin: int  # the address that its first byte would have


_known: weakref.WeakKeyDictionary[mmap.mmap, _Region] = weakref.WeakKeyDictionary()  # reading the list takes 0.1 ms


def _owner(array: Any) -> Any:
    """The object whose memory an array shows."""
    while (base := array.obj if isinstance(array, memoryview) else getattr(array, "base", None)) is not None:
        array = base
    return array


def _is_private(owner: Any) -> bool:
    return owner.flags.owndata if isinstance(owner, np.ndarray) else isinstance(owner, (bytes, bytearray))


def _listed_region(array: np.ndarray, owner: Any) -> _Region | None:
    """From Linux's list of the process's mappings, which knows files that have no name."""
    address, is_mmap = array.ctypes.data, isinstance(owner, mmap.mmap)
    if is_mmap and (known := _known.get(owner)) and address in known.addresses:
        return known
    try:
        with open(_MAPS, "rb") as lines:
            for line in lines:
                start, _, end = line[: line.index(b" ")].partition(b"-")
                if address < int(end, 16):
                    _, _, offset, device, inode, *_ = line.split()
                    file = (device, inode) if int(inode) else None
                    region = _Region(file, range(int(start, 16), int(end, 16)), int(start, 16) - int(offset, 16))
                    if is_mmap:
                        _known[owner] = region
                    return region
    except OSError:
        pass
    return None


def _named_region(array: np.ndarray) -> _Region | None:
    """From the name of a memmap's file."""
    while isinstance(array.base, np.ndarray):
        array = array.base
    if not isinstance(array, np.memmap) or array.filename is None:
        return None
    try:
        with open(array.filename, "rb") as file:  # by name alone, Windows may give a file in use no identity
            status, start = os.fstat(file.fileno()), array.ctypes.data
    except OSError:
        return None
    return _Region((status.st_dev, status.st_ino), range(start, start + array.nbytes), start - array.offset)


def share_file_bytes(a: np.ndarray, b: np.ndarray) -> bool:
    """For arrays whose addresses are apart. Two mappings whose files cannot be told are taken to overlap."""
    owners = _owner(a), _owner(b)
    mapped = [isinstance(owner, mmap.mmap) for owner in owners]
    if not any(mapped) or owners[0] is owners[1] or any(map(_is_private, owners)) or not (a.size and b.size):
        return False
    one, other = _listed_region(a, owners[0]), _listed_region(b, owners[1])
    if not (one and other):
        one, other = _named_region(a), _named_region(b)
    if not (one and other):
        return all(mapped)
    (a_start, a_end), (b_start, b_end) = np.lib.array_utils.byte_bounds(a), np.lib.array_utils.byte_bounds(b)
    shift = one.origin - other.origin
    return one.file is not None and one.file == other.file and a_start < b_end + shift and b_start + shift < a_end
