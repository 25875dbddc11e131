"""Whole commands, from starting Python to the last file written, against small OpenCV scripts that do the same."""

from __future__ import annotations

import compileall
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import convfast as cf
from benchmarks.data import cv2, label
from benchmarks.harness import Case

# Each job's arguments, and the same in OpenCV.
JOBS = {
    "sharpen": (
        "filter -k sharpen",
        "cv2.filter2D(x, -1, np.float32([[0, -1, 0], [-1, 5, -1], [0, -1, 0]]), borderType=cv2.BORDER_REFLECT)",
    ),
    "gaussian:3": ("filter -k gaussian:3", "cv2.GaussianBlur(x, (25, 25), 3, borderType=cv2.BORDER_REFLECT)"),
    "max pool 2": ("pool --max 2", "cv2.dilate(x, np.ones((2, 2), np.uint8))[1::2, 1::2]"),
}
# The script writes as the command does: JPEG at quality 95 without chroma subsampling, and TIFF with Deflate.
SCRIPT = """
import os, sys, cv2, numpy as np
cv2.setNumThreads({threads})
options = {{
    ".jpg": [cv2.IMWRITE_JPEG_SAMPLING_FACTOR, cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444],
    ".tif": [cv2.IMWRITE_TIFF_COMPRESSION, 8],
}}
for path in sys.argv[2:]:
    x = cv2.imread(path, cv2.IMREAD_UNCHANGED)
    cv2.imwrite(os.path.join(sys.argv[1], os.path.basename(path)), {expression}, options.get(path[-4:], []))
"""


class Written:
    """The images in a folder. They are read when compared, outside the timing."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def __array__(self, dtype: object = None, copy: object = None) -> np.ndarray:
        return np.stack([cv2.imread(str(path), cv2.IMREAD_UNCHANGED) for path in sorted(self.folder.iterdir())])


def command_case(job: str, shape: tuple[int, int], suffix: str, files: int) -> Case:
    from skimage import data

    compileall.compile_dir(Path(cf.__file__).parent, quiet=1)  # as pip does for an installed package
    scratch, threads = tempfile.TemporaryDirectory(), cf.runtime()["workers"]
    photograph = np.pad(data.astronaut(), [(0, shape[0]), (0, shape[1]), (0, 0)], "symmetric")[: shape[0], : shape[1]]
    sources = [os.path.join(scratch.name, f"{index}.{suffix}") for index in range(files)]
    for source in sources:
        cv2.imwrite(source, photograph)
    environment = {**os.environ, "PYTHONPATH": str(Path(cf.__file__).parents[1]), "CONVFAST_NUM_THREADS": str(threads)}

    def run(name: str, *arguments: str) -> Written:
        folder = Path(scratch.name, name)
        folder.mkdir(exist_ok=True)
        subprocess.run([sys.executable, *arguments, folder, *sources], check=True, env=environment)
        return Written(folder)

    arguments, expression = JOBS[job]
    return Case(
        f"{job} on {files} {label(shape)} RGB .{suffix}",
        lambda: run("ours", "-m", "convfast", *arguments.split(), "--overwrite", "-o"),
        {"OpenCV script": lambda: run("theirs", "-c", SCRIPT.format(threads=threads, expression=expression))},
        slack=12 if suffix == "jpg" else 2,  # JPEG's quantisation magnifies a difference in rounding
    )


def cases() -> Iterator[Case]:
    if cv2:
        yield command_case("sharpen", (512, 512), "png", 1)
        yield command_case("gaussian:3", (1080, 1920), "png", 1)
        yield command_case("gaussian:3", (3000, 4000), "jpg", 1)
        yield command_case("max pool 2", (3000, 4000), "tif", 1)
        yield command_case("sharpen", (1080, 1920), "jpg", 12)
        yield command_case("gaussian:3", (481, 643), "png", 24)


def draw(rng: np.random.Generator) -> Case:
    rows, columns = (int(side) for side in rng.integers(200, 2000, 2))
    job, suffix = str(rng.choice(list(JOBS))), str(rng.choice(["png", "jpg", "tif", "bmp"]))
    return command_case(job, (rows, columns), suffix, int(rng.choice([1, 1, 3, 8])))
