"""What counts as an array, which type a result has, and where it goes."""

from __future__ import annotations

import math
import numbers
import os
from typing import Any, NamedTuple

import numpy as np

# The slots of the tuple of arrays that a plan's stages receive. Temporaries follow them.
SOURCE, RESULT, MASK, RESULT_MASK, TEMPORARY = range(5)

FLOAT32, FLOAT64, INT16, INT64, UINT8, UINT16 = map(np.dtype, ("f4", "f8", "i2", "i8", "u1", "u2"))
FLOAT32_MAX = 3.4028234663852886e38


class Operand(NamedTuple):
    """The layout of an array that a plan reads or writes, without its data."""

    slot: int
    dtype: np.dtype
    strides: tuple[int, ...]
    offset: int = 0

    @classmethod
    def of(cls, slot: int, array: np.ndarray) -> Operand:
        return cls(slot, array.dtype, array.strides)

    def parts(self) -> list[Operand]:
        """The real and imaginary planes, or just itself."""
        if self.dtype.kind != "c":
            return [self]
        part = np.dtype(f"{self.dtype.byteorder}f{self.dtype.itemsize // 2}")
        return [self._replace(dtype=part, offset=self.offset + shift) for shift in (0, part.itemsize)]

    def item(self, index: int) -> Operand:
        return self._replace(strides=self.strides[1:], offset=self.offset + index * self.strides[0])


def as_array(value: Any, name: str) -> np.ndarray:
    """`numpy.asarray`, with advice for what it would mangle or refuse."""
    if isinstance(value, np.ndarray):
        return np.asarray(value)
    if hasattr(value, "nnz"):
        raise TypeError(f"{name} is a sparse {type(value).__name__}; make it dense first, with toarray() or todense()")
    if hasattr(value, "__cuda_array_interface__"):
        raise TypeError(f"{name} is a GPU array; copy it to the CPU first, with get() or cpu()")
    try:
        return np.asarray(value)
    except ValueError as error:
        raise ValueError(f"{name} is not a rectangular array of numbers: {error}") from None


def _file_bytes(array: np.ndarray) -> tuple[os.stat_result, range] | None:
    """The file that a memmap, or a view of one, shows, and which of its bytes."""
    root = array
    while isinstance(root.base, np.ndarray):
        root = root.base
    if not isinstance(root, np.memmap) or root.filename is None or not os.path.exists(root.filename):
        return None
    start, end = (bound - root.ctypes.data + root.offset for bound in np.lib.array_utils.byte_bounds(array))
    return os.stat(root.filename), range(start, end)


def may_overlap(a: np.ndarray, b: np.ndarray) -> bool:
    """Also if they are separate mappings of one file."""
    if a.base is None or b.base is None or not (one := _file_bytes(a)) or not (other := _file_bytes(b)):
        return np.may_share_memory(a, b)
    return os.path.samestat(one[0], other[0]) and one[1].start < other[1].stop and other[1].start < one[1].stop


def check_numeric(dtype: np.dtype, name: str) -> None:
    if dtype.kind in "fc" and dtype.itemsize > (8 if dtype.kind == "f" else 16):
        wide = "float64" if dtype.kind == "f" else "complex128"
        raise TypeError(f"{name} is long double ({dtype}), which is not supported; convert it with astype({wide!r})")
    if dtype.kind not in "biufc":
        raise TypeError(f"{name} has dtype {dtype}; convert it to numbers first, for instance with astype('float64')")


def number(value: Any, name: str) -> Any:
    """A Python int, float or complex."""
    if isinstance(value, (np.generic, np.ndarray)) and value.ndim == 0:
        value = value.item()
    if not isinstance(value, numbers.Complex):
        raise TypeError(f"{name}={value!r} must be a number")
    if isinstance(value, numbers.Integral) and abs(int(value)) < 2**64:
        return int(value)
    try:
        return complex(value) if value.imag else float(value.real)
    except OverflowError:
        raise ValueError(f"{name}={value!r} is beyond the range of float64") from None


def natural_float(dtype: np.dtype) -> np.dtype:
    """The real type that sums of `dtype` are computed in."""
    narrow = dtype.itemsize <= {"c": 8, "f": 4}.get(dtype.kind, 2)
    return FLOAT32 if narrow else FLOAT64


def result_type(default: np.dtype, dtype: Any, out: np.ndarray | None) -> np.dtype:
    """The result's type from `dtype=` and `out=`. It is native, unless that of an `out` that is not."""
    chosen = default
    if dtype is not None:
        try:
            chosen = np.dtype(dtype)
        except TypeError:
            raise TypeError(f"dtype={dtype!r} is not a NumPy data type") from None
        check_numeric(chosen, "dtype")
    chosen = chosen.newbyteorder("=")
    if out is not None:
        check_numeric(out.dtype, "out")
        if dtype is not None and out.dtype.newbyteorder("=") != chosen:
            raise ValueError(f"dtype={chosen} disagrees with out, which is {out.dtype}; give only one of them")
        chosen = out.dtype
    name = "dtype" if out is None else "out"
    if default.kind == "c" and chosen.kind != "c":
        raise TypeError(f"the result is complex, but {name} is {chosen}; use a complex type, then take .real")
    if chosen.kind == "b" and default.kind != "b":
        raise TypeError(f"{name} is bool, which cannot hold the result; use an integer or float type")
    return chosen


def summing_types(source: np.dtype, is_complex: bool, dtype: Any, out: np.ndarray | None) -> tuple[np.dtype, np.dtype]:
    """The result's type and the real type to compute in, for a filter or a mean."""
    work = natural_float(source)
    default = np.dtype(f"c{2 * work.itemsize}") if is_complex or source.kind == "c" else work
    result = result_type(default, dtype, out)
    return result, FLOAT64 if natural_float(result) == FLOAT64 else work


def packed_strides(shape: tuple[int, ...], itemsize: int, like: tuple[int, ...]) -> tuple[int, ...]:
    """Contiguous strides in the memory order of the strides `like`; extra leading axes come outermost."""
    extra = len(shape) - len(like)
    free = [axis for axis in range(extra, len(shape)) if like[axis - extra] and shape[axis] > 1]
    by_stride = iter(sorted(free, key=lambda axis: -abs(like[axis - extra])))
    strides = [0] * len(shape)
    for axis in reversed([next(by_stride) if axis in free else axis for axis in range(len(shape))]):
        strides[axis] = itemsize
        itemsize *= max(shape[axis], 1)
    return tuple(strides)


def result_operand(x: np.ndarray, shape: tuple[int, ...], dtype: np.dtype, out: np.ndarray | None) -> Operand:
    if out is None:
        if math.prod(max(size, 1) for size in shape) * dtype.itemsize > 2**56:
            raise ValueError(f"the result would have shape {shape}, which is too large; check padding and dilation")
        return Operand(RESULT, dtype, packed_strides(shape, dtype.itemsize, x.strides))
    if out.shape != shape:
        raise ValueError(f"out has shape {out.shape}, but the result has shape {shape}")
    if out.size and any(size > 1 and stride == 0 for size, stride in zip(shape, out.strides)):
        raise ValueError("out is a broadcast array, whose elements share memory; pass an ordinary array")
    return Operand.of(RESULT, out)
