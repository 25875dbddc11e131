"""What the example scripts share: where their pictures go, and how these are kept small."""

import sys
from pathlib import Path

import numpy as np
from PIL import Image

from convfast.cli.pages import Page
from convfast.cli.sheet import preview


def docs_folder() -> Path:
    """The folder named on the command line, or else this repository's docs."""
    folder = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parents[1] / "docs"
    (folder / "images").mkdir(parents=True, exist_ok=True)
    return folder


def shrunk(pixels: np.ndarray, size: int) -> Page:
    return preview(Page(np.atleast_3d(pixels), "rgb" if pixels.ndim == 3 else "grey"), size)


def save(image: Image.Image, name: str) -> None:
    path = docs_folder() / "images" / name
    if path.suffix == ".png":
        image.point(lambda level: round(level / 5) * 5).save(path, optimize=True)  # fewer levels compress better
    else:
        image.save(path, quality=85, optimize=True)
