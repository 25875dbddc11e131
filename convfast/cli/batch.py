"""Takes many files through some effects. One bad file does not stop the others."""

from __future__ import annotations

import collections
import contextlib
import functools
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

import convfast as cf
from convfast.cli import formats
from convfast.cli.depth import to_depth
from convfast.cli.destinations import Guard, name_results, save
from convfast.cli.messages import MISTAKES, concerning, describe, tell
from convfast.cli.pages import Page
from convfast.cli.sources import expand

_MOST_FILES_AT_ONCE = 8
_LARGE_FILE_BYTES = 2**26  # files this large go one at a time, to spare memory


class Effect(NamedTuple):
    """A filter or pool, with the label for its results' names, and the files that its kernels came from."""

    label: str
    apply: Callable[..., list[Page]]  # takes pages, what to `keep`, and where to `report`
    files: Sequence[Path | None] = ()


class Settings(NamedTuple):
    """The command's options for writing results."""

    output: str
    format: str | None
    depth: str | None
    quality: int | None
    strip: bool
    overwrite: bool


class _Result(NamedTuple):
    """A file to write, and what to tell the user once it is written."""

    path: Path
    content: bytes
    notes: list[str]


Results = Iterable[_Result]


def _results(
    source: Path, destinations: list[Path], effects: Sequence[Effect], settings: Settings, guard: Guard
) -> Iterator[_Result]:
    depth = settings.depth
    kinds = [formats.SUFFIXES[destination.suffix.lower()] for destination in destinations]
    for destination, kind in zip(destinations, kinds):
        if os.path.isfile(source):  # otherwise its absence is the better message
            guard.check(destination)
        if depth == "float" and kind not in ("TIFF", "NPY"):
            raise ValueError(f"{kind} cannot hold floats; write a .tif or .npy file")
    notes: list[str] = []
    with np.errstate(all="ignore"):  # NaN and infinity are data
        pages = [page.stripped() if settings.strip else page for page in formats.read(source)]
        if kinds[0] == "NPY":  # where NaN marks what is missing
            pages = [page._replace(nodata=None) for page in pages]
        if depth in ("8", "16"):
            pages = to_depth(pages, np.dtype(f"uint{depth}"), notes.append)
    for effect, destination, kind in zip(effects, destinations, kinds):
        keep = "real" if depth == "float" else "complex" if kind == "NPY" and not depth else "type"
        with np.errstate(all="ignore"):
            content = formats.encode(
                effect.apply(pages, keep=keep, report=notes.append), kind, notes.append, settings.quality
            )
        yield _Result(destination, content, notes)
        notes = []


def _ahead(jobs: Sequence[Results], threads: int) -> Iterator[Callable[[], Results]]:
    """Work on the next few jobs meanwhile: decoding and encoding take most of the time, and use one core a file."""
    if threads == 1:
        yield from (functools.partial(iter, job) for job in jobs)
        return
    from multiprocessing.pool import ThreadPool  # unlike an executor's, its threads do not hold up Ctrl-C

    with ThreadPool(threads) as pool:
        pending: collections.deque[Callable[[], Results]] = collections.deque()
        for job in jobs:
            pending.append(pool.apply_async(list, (job,)).get)
            if len(pending) > threads:
                yield pending.popleft()
        yield from pending


@contextlib.contextmanager
def _progress(files: int) -> Iterator[Callable[[Iterable[str]], None]]:
    """Gives a function to call after each file, with the messages about it."""
    bar = None
    if files > 1 and sys.stderr.isatty():
        from tqdm import tqdm

        bar = tqdm(total=files, unit="file")

    def advance(messages: Iterable[str]) -> None:
        for message in messages:
            with contextlib.nullcontext() if bar is None else bar.external_write_mode(sys.stderr):
                tell(message)
        if bar is not None:
            bar.update()

    with contextlib.nullcontext() if bar is None else bar:
        yield advance


def run(images: Sequence[Path], effects: Sequence[Effect], settings: Settings) -> int:
    """Write each effect of each image, and return the exit status."""
    sources = expand(images)
    labels = [effect.label for effect in effects] if len(effects) > 1 else [""]
    guard = Guard([*sources, *(file for effect in effects for file in effect.files)], settings.overwrite)
    destinations = name_results(sources, labels, settings.output, settings.format)
    if settings.quality and all(formats.format_of(paths[0]) != "JPEG" for paths in destinations):
        raise ValueError("--quality is for JPEG, but no result is one")
    jobs = [_results(source, paths, effects, settings, guard) for source, paths in zip(sources, destinations)]
    has_large = any(os.path.isfile(source) and source.stat().st_size > _LARGE_FILE_BYTES for source in sources)
    threads = 1 if has_large else min(cf.runtime()["workers"], len(jobs), _MOST_FILES_AT_ONCE)
    failures = 0
    with _progress(len(sources)) as advance:
        for source, results in zip(sources, _ahead(jobs, threads)):
            messages = []
            try:
                with concerning(source):
                    for result in results():
                        save(result.path, result.content, guard)
                        messages += [f"{source}: {note}" for note in result.notes]
            except MISTAKES as error:
                failures += 1
                messages.append(describe(error))
            advance(dict.fromkeys(messages))
    if failures and len(sources) > 1:
        tell(f"{failures} of {len(sources)} files failed")
    return int(failures > 0)
