"""Kernels that are a product of one vector per axis."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, DTypeLike


class Separable:
    """A kernel given as one vector per axis, which is filtered one axis at a time.

    >>> np.asarray(Separable([1, 2, 1], [-1, 0, 1]))
    array([[-1,  0,  1],
           [-2,  0,  2],
           [-1,  0,  1]])
    """

    __slots__ = ("vectors",)

    def __init__(self, *vectors: ArrayLike) -> None:
        self.vectors: tuple[np.ndarray, ...] = tuple(np.array(vector) for vector in vectors)
        if not vectors or any(vector.ndim != 1 or vector.size == 0 for vector in self.vectors):
            shapes = [vector.shape for vector in self.vectors]
            raise ValueError(f"Separable takes one non-empty 1-D vector per axis, not arrays of shapes {shapes}")

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(map(len, self.vectors))

    @property
    def ndim(self) -> int:
        return len(self.vectors)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> np.ndarray:
        if copy is False:
            raise ValueError("a Separable has no dense form to share; it must be copied")
        wide = [vector.astype(np.int64) if vector.dtype.kind in "biu" else vector for vector in self.vectors]
        return np.array(functools.reduce(np.multiply.outer, wide), dtype)

    def __repr__(self) -> str:
        return f"Separable({', '.join(np.array2string(vector, separator=', ') for vector in self.vectors)})"
