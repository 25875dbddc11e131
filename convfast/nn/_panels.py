"""How a layer's sums lie in vectors, and the description of it that the compiled jobs take."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from convfast._engine.compiler.builder import conversion
from convfast._engine.core.contract import accumulator_terms, round_off_units
from convfast._engine.runtime import targets
from convfast.nn._layouts import Array, Cells, Convolution, Kernels


class Panels(NamedTuple):
    """A panel is the few vectors of sums that are made together; see `_native/layers/spec.pxi`."""

    layer: Convolution
    work: np.dtype
    vectors: int
    lanewise: bool

    @property
    def nbytes(self) -> int:
        return self.vectors * targets.compiled("layers").BYTES

    @property
    def width(self) -> int:
        return self.nbytes // self.work.itemsize

    @property
    def groups(self) -> int:
        return -(-self.layer.groups // self.width) if self.lanewise else self.layer.groups

    @property
    def per_group(self) -> int:
        return self.layer.outputs if self.lanewise else -(-self.layer.outputs // self.width)

    @property
    def channel_bytes(self) -> int:
        """Of one staged cell."""
        return self.nbytes if self.lanewise else self.work.itemsize

    def _strides(self, dtype: np.dtype, cells: list[int], group: int, output: int, **rest: int) -> dict[str, Any]:
        reader = {"gather": 0, "convert": 0, "itemsize": dtype.itemsize}
        if dtype != self.work:
            reader["gather"], reader["convert"] = conversion(dtype, self.work)
        if self.lanewise:
            across = {"group": group * self.width, "panel": output, "lane": group}
        else:
            across = {"group": group, "panel": output * self.width, "lane": output}
        return {**reader, "cells": cells, "far": False, "offset": 0, "channel": 0, **across, **rest}

    def source(self, array: Cells) -> dict[str, Any]:
        return self._strides(
            array.dtype, array.cells, self.layer.inputs * array.channel, 0, channel=array.channel, far=array.far
        )

    def target(self, array: Cells) -> dict[str, Any]:
        return self._strides(array.dtype, array.cells, self.layer.outputs * array.channel, array.channel, far=array.far)

    def weights(self, array: Kernels) -> dict[str, Any]:
        return self._strides(
            array.dtype, [array.input, *array.taps], array.group, array.output, offset=array.offset, far=array.far
        )

    def compiled(
        self,
        block: Sequence[int],
        chunk: int,
        cycles: float,
        source: Cells,
        target: Cells,
        weights: dict[str, Any],
        bias: Array | None = None,
        split: Sequence[bool] = (False,) * 4,
        planar: bool = False,
        limits: tuple[float, float] = (-math.inf, math.inf),
        terms: int | None = None,
        in_place: tuple[bool, bool] = (False, False),
    ) -> Any:
        """The `Layer` that jobs take. Each sum has so many `terms`, by default one for each of its weights."""
        terms = terms or self.layer.inputs * self.layer.taps
        biases = Cells(self.work, [0] * 4, 0) if bias is None else Cells(bias.dtype, [0] * 4, bias.strides[-1])
        axes = zip(self.layer.axes, block, split)
        return targets.compiled("layers").Layer(
            {
                "axes": [{**axis._asdict(), "block": side, "split": apart} for axis, side, apart in axes],
                "source": self.source(source),
                "target": self.target(target),
                "weights": weights,
                "bias": self.target(biases),
                "itemsize": self.work.itemsize,
                "groups": self.groups,
                "panels": self.per_group,
                "lanes": self.layer.groups if self.lanewise else self.layer.outputs,
                "vectors": self.vectors,
                "channels": self.layer.inputs,
                "chunk": chunk,
                "lanewise": self.lanewise,
                "planar": planar,
                "reads_in_place": in_place[0],
                "writes_in_place": in_place[1],
                "floor": limits[0],
                "ceiling": limits[1],
                "terms": accumulator_terms(self.work.itemsize, terms),
                # Less a unit for a rounded weight, and one for the second order.
                "units": int(round_off_units(self.work.itemsize, terms)) - 2,
                "nanoseconds": cycles / 4,
            }
        )
