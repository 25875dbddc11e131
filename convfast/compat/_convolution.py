"""Any part of the full convolution of two arrays, which is what NumPy, `scipy.signal` and MATLAB return."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from convfast.compat._steps import Step, filtering, run, wrapping
from convfast.compat._unplanned import convolve_small, is_small


class Rules(NamedTuple):
    method: str = "auto"
    border: str = "constant"
    fill: Any = 0
    padded: bool = True  # if not, nothing lies outside, so not even an infinite weight has a product there
    skip_zeros: bool = False


def reversed_conjugate(array: np.ndarray) -> np.ndarray:
    flipped = array[(slice(None, None, -1),) * array.ndim]
    return flipped.conj() if array.dtype.kind == "c" else flipped


def part_of_full(mode: str, shape: Sequence[int], taps: Sequence[int], late: bool = False) -> tuple[list[int], ...]:
    """Where a mode's result starts in the full convolution, and its shape. `late` shifts "same" for an even kernel."""
    if mode == "same":
        return [(k - 1 + late) // 2 for k in taps], list(shape)
    if mode == "full":
        return [0] * len(taps), [max(n + k - 1, 0) for n, k in zip(shape, taps)]
    return [k - 1 for k in taps], [max(n - k + 1, 0) for n, k in zip(shape, taps)]


def _by_parts(function: Any, array: np.ndarray) -> np.ndarray:
    result = np.empty(array.shape, np.result_type(array, np.float64))
    result.real = function(array.real)
    if array.dtype.kind == "c":
        result.imag = function(array.imag)
    return result


def _unpadded(kernel: np.ndarray, starts: Sequence[int], rules: Rules) -> Step:
    """For a kernel with non-finite weights, which must not meet the engine's padding of zeros.

    The kernel's non-finite weights are first replaced by their signs. Their true products are then added by a
    convolution in which they are the data, and the signs of x are the kernel.
    """
    tame = _by_parts(lambda part: np.nan_to_num(part, nan=1, posinf=1, neginf=-1), kernel)
    wild = _by_parts(lambda part: np.where(np.isfinite(part), 0, part), kernel)

    def step(x: np.ndarray, out: np.ndarray) -> None:
        signs = _by_parts(lambda part: np.sign(np.nan_to_num(part.astype(float), nan=1)), x)
        convolve_into(out, x, tame, starts, rules)
        with np.errstate(invalid="ignore"):
            out += convolve_into(np.empty_like(out), wild, signs, starts, Rules(rules.method))

    return step


def _translate(x: np.ndarray, out: np.ndarray, kernel: np.ndarray, starts: Sequence[int], rules: Rules) -> Step:
    if not rules.padded and not np.isfinite(kernel).all():
        return _unpadded(kernel, starts, rules)
    reaches, needed = [], []
    for axis, (size, taps, start, length) in enumerate(zip(x.shape, kernel.shape, starts, out.shape)):
        before, after = taps - 1 - start, start + length - size
        reaches.append((axis, max(before, 0), max(after, 0), rules.border))
        needed.append(slice(max(-before, 0), size + min(after, 0)))
    if out.dtype.kind in "biu":
        step = wrapping(x, out.dtype, np.flip(kernel), reaches, rules.fill, rules.method)
    else:
        step = filtering(np.flip(kernel), reaches, rules.fill, rules.method, skip_zeros=rules.skip_zeros)
    crop = tuple(needed)
    return step if x[crop].shape == x.shape else lambda x, out: step(x[crop], out)


def _only_overlaps(kernel: np.ndarray, rules: Rules) -> bool:
    """Whether each output is just the sum of every product where the two arrays overlap."""
    if rules.border != "constant" or rules.fill != 0 or (rules.skip_zeros and not kernel.all()):
        return False
    return not rules.padded or kernel.dtype.kind in "biu" or bool(np.isfinite(kernel).all())


def convolve_into(
    out: np.ndarray, x: np.ndarray, kernel: np.ndarray, starts: Sequence[int], rules: Rules
) -> np.ndarray:
    """Fill `out` with the full convolution from `starts` on. With zeros outside, x and the kernel may change places."""
    if x.size == 0 or kernel.size == 0:
        out.fill(0)
        return out
    if is_small(out, kernel) and _only_overlaps(kernel, rules):
        convolve_small(out, x, kernel, starts)
        return out
    return run(_translate, x, out, kernel, starts, rules)
