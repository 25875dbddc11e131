"""Blur and shrink a Zarr volume that need not fit in memory, with a progress bar.

    python examples/zarr_volume.py SOURCE.zarr RESULT.zarr

Without arguments, it makes a volume of noise in a temporary folder. Needs the `dask` extra, and Zarr.
"""

from __future__ import annotations

import sys
import tempfile
from pathlib import Path

import dask.array as da
from dask.diagnostics import ProgressBar

import convfast as cf


def blur_and_halve(source: Path, result: Path, sigma: float = 2.0) -> None:
    volume = da.from_zarr(source)
    smaller = cf.gaussian_filter(volume, sigma, axes=(0, 1, 2), stride=2, dtype=volume.dtype)
    with ProgressBar():
        smaller.rechunk(smaller.chunksize).to_zarr(result)  # Zarr needs equal chunks; it refuses to overwrite
    print(f"{volume.shape} -> {smaller.shape}, in {result}")


def main(arguments: list[str]) -> None:
    if len(arguments) == 2:
        blur_and_halve(*map(Path, arguments))
    elif arguments:
        sys.exit(__doc__)
    else:
        with tempfile.TemporaryDirectory() as folder:
            source = Path(folder, "noise.zarr")
            da.random.default_rng(0).integers(0, 4096, (256, 384, 384), "uint16", chunks=128).to_zarr(source)
            blur_and_halve(source, Path(folder, "blurred.zarr"))


if __name__ == "__main__":
    main(sys.argv[1:])
