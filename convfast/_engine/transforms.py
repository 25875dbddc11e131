"""Correlation of one tile through `numpy.fft`, with no guard."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Iterator, Sequence

import numpy as np

from convfast._engine import targets
from convfast._engine.blocking import Blocking
from convfast._engine.tiling import lanes, round_up
from convfast._engine.window import Axis

_KEPT_BUFFER_BYTES = 5 << 20
_spare_buffers: list[np.ndarray] = []


@contextlib.contextmanager
def borrowed(shape: Sequence[int], dtype: np.dtype) -> Iterator[np.ndarray]:
    """An aligned, uninitialised array. Its memory is reused, since fresh pages cost about as much as an FFT."""
    size = math.prod(shape) * dtype.itemsize
    try:
        memory = _spare_buffers.pop()
    except IndexError:
        memory = np.empty(0, np.uint8)
    if memory.size < size + 128:
        memory = np.zeros(size + 128, np.uint8)
    yield np.ndarray(shape, dtype, memory, -memory.__array_interface__["data"][0] % 64)
    if memory.size <= _KEPT_BUFFER_BYTES:
        _spare_buffers.append(memory)


class Transform:
    """A kernel's spectrum in one precision. `axes` and `weights` are in the blocking's order."""

    def __init__(self, blocking: Blocking, axes: Sequence[Axis], weights: np.ndarray, dtype: np.dtype) -> None:
        self.blocking, self.axes, self.is_complex = blocking, axes, dtype.kind == "c"
        self.complex_type = np.result_type(dtype, np.complex64)
        self.real_type = np.finfo(dtype).dtype
        lengths, self.free = blocking.lengths, len(axes) - len(blocking.lengths)
        self.lanes = lanes(self.real_type.itemsize)
        self.bins = lengths[-1] if self.is_complex else lengths[-1] // 2 + 1
        padded = round_up(self.bins + 1, self.lanes // 2)  # never a power of two, which would thrash the cache
        self.shape = (*blocking.staged[: self.free], *lengths[:-1], blocking.segments, padded)

        spread = np.zeros(weights.shape[: self.free] + lengths, weights.dtype)
        taps = [slice(0, axis.span, axis.dilation) for axis in axes[self.free :]]
        spread[(slice(None),) * self.free + tuple(taps)] = weights.conj()
        transform = np.fft.fftn if self.is_complex else np.fft.rfftn
        spectrum = np.zeros((*spread.shape[:-1], 1, padded), self.complex_type)
        spectrum[..., 0, : self.bins] = transform(spread, axes=range(self.free, len(axes))).conj()

        self.sums = any(axis.taps > 1 for axis in axes[: self.free])
        self.spectrum = spectrum
        if self.sums:
            self._prepare_sums(spectrum)

    def _prepare_sums(self, spectrum: np.ndarray) -> None:
        """The tables that `weigh_spectra` reads, with the free axes flattened into rows."""
        axes, rows = self.axes[: self.free], self.shape[: self.free]
        self.kept = [size - axis.span + 1 for size, axis in zip(rows, axes)]
        taps = np.ix_(*(range(0, axis.span, axis.dilation) for axis in axes))
        self.taps = np.ravel_multi_index(taps, rows).ravel()
        starts = np.ix_(*(range(0, size, axis.stride) for size, axis in zip(self.kept[:-1], axes)), [0])
        self.starts = np.ravel_multi_index(starts, rows).ravel()
        vectors = spectrum.reshape(len(self.taps), -1, self.lanes // 2).swapaxes(0, 1)
        packed = np.empty((*vectors.shape[:2], 2, self.lanes // 2, 2), self.real_type)
        packed[:, :, 0, :, 0] = packed[:, :, 0, :, 1] = vectors.real
        packed[:, :, 1, :, 0], packed[:, :, 1, :, 1] = vectors.imag, -vectors.imag
        self.spectrum = packed.reshape(*vectors.shape[:2], -1)

    def __call__(self, tile: np.ndarray, result: np.ndarray) -> None:
        """`result` has the blocking's outputs."""
        blocking, last = self.blocking, self.axes[-1]
        length, hop = blocking.lengths[-1], blocking.lengths[-1] - last.span + 1
        strides = (*tile.strides[:-1], hop * tile.itemsize, tile.itemsize)
        segments = np.ndarray((*self.shape[:-1], length), tile.dtype, tile, 0, strides)
        inner = range(self.free, len(self.axes) - 1)
        kept = [slice(0, (n - 1) * axis.stride + 1, axis.stride) for n, axis in zip(blocking.outputs, self.axes)]
        # NumPy's default normalisation takes float32 through float64, and "ortho" does not.
        with borrowed(self.shape, self.complex_type) as padded:
            spectra = padded[..., : self.bins]
            padded[..., self.bins :] = 0
            (np.fft.fft if self.is_complex else np.fft.rfft)(segments, norm="ortho", out=spectra)
            for axis in inner:
                np.fft.fft(spectra, axis=axis, norm="ortho", out=spectra)
            if not self.sums:
                padded *= self.spectrum
            else:
                rows = padded.view(self.real_type).reshape(math.prod(self.shape[: self.free]), -1)
                targets.compiled().weigh_spectra(rows, self.spectrum, self.taps, self.starts, self.kept[-1])
            spectra = spectra[tuple(kept[: self.free])]
            for axis in inner:
                np.fft.ifft(spectra, axis=axis, norm="ortho", out=spectra)
                spectra = spectra[(slice(None),) * axis + (kept[axis],)]
            with borrowed((*spectra.shape[:-1], length), tile.dtype) as sums:
                (np.fft.ifft if self.is_complex else np.fft.irfft)(spectra, length, norm="ortho", out=sums)
                self._gather(sums[..., :hop], result)

    def _gather(self, segments: np.ndarray, result: np.ndarray) -> None:
        stride, (count, hop) = self.axes[-1].stride, segments.shape[-2:]
        if count > 1 and stride == 1:
            whole = (count - 1) * hop
            result[..., :whole].reshape(segments[..., 1:, :].shape)[...] = segments[..., :-1, :]
            result[..., whole:] = segments[..., -1, : result.shape[-1] - whole]
        else:
            result[...] = segments.reshape(*result.shape[:-1], -1)[..., : result.shape[-1] * stride : stride]
