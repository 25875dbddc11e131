"""Where a call's data comes from and goes to."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from convfast._engine.arrays import MASK, RESULT_MASK, SOURCE, Operand, packed_strides, result_operand
from convfast._engine.calls import Layout, Plan


class Ends(NamedTuple):
    """What a recipe reads or writes. A masked element stands for NaN."""

    data: Operand
    mask: Operand | None = None

    def operands(self) -> list[Operand]:
        return [operand for operand in self if operand is not None]

    def item(self, index: int) -> Ends:
        return Ends(*(operand.item(index) for operand in self.operands()))

    @property
    def is_plain(self) -> bool:
        """Whether it is read as one block that no step changes."""
        return self.mask is None and self.data.dtype.kind != "c"


def call_ends(
    x: np.ndarray, mask: np.ndarray | None, out: np.ndarray | None, shape: tuple[int, ...], dtype: np.dtype
) -> tuple[Ends, Ends, Plan]:
    """The source, the destination, and a plan that allocates the result but has no stages yet."""
    result = result_operand(x, shape, dtype, out)
    plan = Plan((), Layout(shape, dtype, result.strides))
    if mask is None:
        return Ends(Operand.of(SOURCE, x)), Ends(result), plan
    layout = Layout(shape, mask.dtype, packed_strides(shape, 1, x.strides))
    source = Ends(Operand.of(SOURCE, x), Operand.of(MASK, mask))
    return source, Ends(result, Operand(RESULT_MASK, layout.dtype, layout.strides)), plan._replace(mask=layout)
