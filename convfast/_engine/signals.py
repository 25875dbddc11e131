"""The ends of every recipe: reading and writing real or complex data, with its masks and NaNs.

A signal is a list of views: the real part, then the imaginary part if there is one.
"""

from __future__ import annotations

import math

import numpy as np

from convfast._engine.arrays import UINT8
from convfast._engine.ends import Ends
from convfast._engine.program import Builder
from convfast._engine.sliding import Reducer
from convfast._engine.steps import View

Signal = list[View]


def read(
    builder: Builder,
    source: Ends,
    fill: complex,
    ignored: float = 0,
    hidden: float = math.nan,
    dtype: np.dtype | None = None,
) -> Signal:
    """Masked elements become `hidden`."""
    parts = source.data.parts()
    signal = [builder.read(part, value, ignored, dtype) for part, value in zip(parts, (fill.real, fill.imag))]
    if fill.imag and len(signal) == 1:
        signal.append(builder.read(builder.constant(0), fill.imag, ignored))
    if source.mask is not None:
        mask = builder.read(source.mask, 0, dtype=UINT8)
        for part in signal:
            builder.hide(part, mask, hidden)
    return signal


def _nan_in_either(builder: Builder, signal: Signal) -> View:
    return signal[0] if len(signal) == 1 else Reducer(builder, "max", signal[0]).combine(signal)


def without_nan(builder: Builder, signal: Signal) -> tuple[Signal, View]:
    """The signal with 0 for each missing element, and a view that is 0 there and 1 elsewhere."""
    either = _nan_in_either(builder, signal)
    present = builder.pointwise("present", either)
    if len(signal) == 1:
        return [builder.pointwise("zero_nan", either)], present
    absent = builder.copy(builder.pointwise("absent", either), UINT8)
    for part in signal:
        builder.hide(part, absent, 0)
    return signal, present


def write(builder: Builder, signal: Signal, destination: Ends, offset: float = 0) -> None:
    if offset:
        signal = [builder.pointwise("offset", signal[0], scale=offset), *signal[1:]]
    if destination.mask is not None:
        builder.write(builder.pointwise("absent", _nan_in_either(builder, signal)), destination.mask)
    for view, part in zip([*signal, builder.constant(0)], destination.data.parts()):
        builder.write(view, part)
