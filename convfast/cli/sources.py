"""Turns the arguments that name images into files."""

from __future__ import annotations

import glob
import os
from collections.abc import Iterable
from pathlib import Path

from convfast.cli.formats import format_of


def _images_in(path: Path) -> list[Path]:
    """Hidden files are passed over, such as the ._photo.jpg that macOS leaves on memory cards."""
    files = (path / name for name in sorted(glob.glob("*", root_dir=path)))
    return [file for file in files if format_of(file) and os.path.isfile(file)]


def expand(arguments: Iterable[Path]) -> list[Path]:
    """Each file once. An argument that leads to no image stays as it is, so that it fails under its own name."""
    paths = []
    for argument in arguments:
        matches = [] if os.path.lexists(argument) else sorted(glob.glob(str(argument)))
        paths += [Path(match) for match in matches] or [argument]
    return list(dict.fromkeys(image for path in paths for image in _images_in(path) or [path]))
