"""Where results go, and how they get there whole."""

from __future__ import annotations

import contextlib
import itertools
import os
import re
import signal
import threading
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from convfast.cli.formats import SUFFIXES, format_of
from convfast.cli.messages import concerning, tell


def _folded(name: str) -> str:
    """Names that are equal here are the same file on some disks."""
    return unicodedata.normalize("NFC", name).casefold()


def _is_folder(output: str, results: int) -> bool:
    path = Path(output)
    if not output:
        raise ValueError("the output's name is empty")
    if os.path.isdir(path):
        return True
    if format_of(path) and not output.endswith(("/", os.sep)):
        if results > 1:
            raise ValueError(f"there are {results} results, so the output must be a folder, not {output}")
        return False
    if results == 1 and re.search(r"\.[a-zA-Z]\w*$", output):
        raise ValueError(f"cannot write {output}: end it in one of {' '.join(SUFFIXES)}, or in / for a folder")
    if os.path.exists(path):
        raise ValueError(f"{output} is a file, so it cannot be the folder for the results")
    return True


def name_results(
    sources: Sequence[Path], labels: Sequence[str], output: str, extension: str | None = None
) -> list[list[Path]]:
    """For each source, a path per label, all different. A label that is not empty joins the source's name."""
    if not _is_folder(output, len(sources) * len(labels)):
        if extension and SUFFIXES[f".{extension}"] != format_of(Path(output)):
            raise ValueError(f"--format {extension} disagrees with the name {output}")
        return [[Path(output)]]
    endings = [label and "_" + re.sub(r"[^\w.-]", "_", label) for label in labels]
    wanted = [
        (source, source.stem + ending, f".{extension}" if extension else source.suffix if format_of(source) else ".tif")
        for source in sources
        for ending in endings
    ]
    reserved = {_folded(stem + suffix) for _, stem, suffix in wanted}
    numbers: dict[str, Iterator[int]] = {}
    paths = []
    for source, stem, suffix in wanted:
        name = stem + suffix
        if _folded(name) in numbers:
            numbered = (f"{stem}-{number}{suffix}" for number in numbers[_folded(name)])
            name = next(each for each in numbered if _folded(each) not in reserved)
            tell(f"{source}: another result is named {stem}{suffix}, so this one is {name}")
        else:
            numbers[_folded(name)] = itertools.count(2)
        paths.append(Path(output, name))
    return [paths[start : start + len(labels)] for start in range(0, len(paths), len(labels))]


def _identity(path: Path) -> object:
    """The same for every link to a file, and for every spelling of its name."""
    real = os.path.realpath(path)  # this also sees through new/../x before the folder is made
    try:
        status = os.stat(real)
    except OSError:
        return real
    return (status.st_dev, status.st_ino) if status.st_ino else real


class Guard:
    """Keeps results from replacing inputs, or, unless told to `overwrite`, any file."""

    def __init__(self, inputs: Iterable[Path | None], overwrite: bool) -> None:
        self._inputs = {_identity(path): path for path in inputs if path}
        self._overwrite = overwrite

    def check(self, destination: Path) -> None:
        if source := self._inputs.get(_identity(destination)):
            raise ValueError(f"writing {destination} would overwrite the input {source}; choose another output")
        if not self._overwrite and (os.path.islink(destination) or os.path.exists(os.path.realpath(destination))):
            raise ValueError(f"{destination} exists; pass --overwrite to replace it, or choose another output")


@contextlib.contextmanager
def _stopping_cleanly() -> Iterator[None]:
    """Treat `kill` and a closed terminal like Ctrl-C, which lets the clean-up run."""
    names = ("SIGTERM", "SIGHUP") if threading.current_thread() is threading.main_thread() else ()
    stops = [
        stop for name in names if (stop := getattr(signal, name, None)) and signal.getsignal(stop) == signal.SIG_DFL
    ]
    try:
        for stop in stops:
            signal.signal(stop, signal.default_int_handler)
        yield
    finally:
        for stop in stops:
            signal.signal(stop, signal.SIG_DFL)


def save(path: Path, content: bytes, guard: Guard) -> None:
    """Write under a temporary name and rename, so that `path` is either whole or as it was."""
    temporary = path.with_name(f".convfast-{os.urandom(6).hex()}.part")
    with concerning(f"cannot write {path}"), _stopping_cleanly():
        try:
            with contextlib.suppress(FileExistsError):  # a file is in the way, which the next line says better
                path.parent.mkdir(parents=True, exist_ok=True)
            temporary.write_bytes(content)
            guard.check(path)  # a file may have come during the work
            temporary.replace(path)
        finally:
            with contextlib.suppress(OSError):
                temporary.unlink()
