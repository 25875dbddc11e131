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
from convfast.cli.destinations import Inputs, name_results, save
from convfast.cli.messages import MISTAKES, concerning, describe, tell
from convfast.cli.pages import Page, to_depth

_MOST_FILES_AT_ONCE = 8
_LARGE_FILE_BYTES = 2**26  # files this large go one at a time, to spare memory

Results = Iterable[tuple[Path, bytes]]


class Effect(NamedTuple):
    label: str
    apply: Callable[..., list[Page]]  # takes pages, and what to `keep`
    file: Path | None = None


def _results(
    source: Path, destinations: list[Path], effects: Sequence[Effect], depth: str | None, inputs: Inputs
) -> Iterator[tuple[Path, bytes]]:
    pages = formats.read(source)
    for destination in destinations:
        inputs.protect(destination)
    if depth in ("8", "16"):
        pages = to_depth(pages, np.dtype(f"uint{depth}"))
    for effect, destination in zip(effects, destinations):
        kind = formats.SUFFIXES[destination.suffix.lower()]
        if depth == "float" and kind not in ("TIFF", "NPY"):
            raise ValueError(f"{kind} cannot hold floats; write a .tif or .npy file")
        keep = "real" if depth == "float" else "complex" if kind == "NPY" and not depth else "type"
        with np.errstate(all="ignore"):  # NaN and infinity are data
            content = formats.encode(effect.apply(pages, keep=keep), kind)
        yield destination, content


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
def _progress(files: int) -> Iterator[Callable[[str | None], None]]:
    """Gives a function to call after each file, with its failure if it had one."""
    bar = None
    if files > 1 and sys.stderr.isatty():
        from tqdm import tqdm

        bar = tqdm(total=files, unit="file")

    def advance(failure: str | None) -> None:
        if failure:
            with contextlib.nullcontext() if bar is None else bar.external_write_mode(sys.stderr):
                tell(failure)
        if bar is not None:
            bar.update()

    with contextlib.nullcontext() if bar is None else bar:
        yield advance


def run(
    images: Sequence[Path], effects: Sequence[Effect], output: str, extension: str | None, depth: str | None
) -> int:
    """Write each effect of each image, and return the exit status."""
    sources = list(dict.fromkeys(images))
    labels = [effect.label for effect in effects] if len(effects) > 1 else [""]
    inputs = Inputs([*sources, *(effect.file for effect in effects)])
    destinations = name_results(sources, labels, output, extension)
    jobs = [_results(source, paths, effects, depth, inputs) for source, paths in zip(sources, destinations)]
    has_large = any(os.path.isfile(source) and source.stat().st_size > _LARGE_FILE_BYTES for source in sources)
    threads = 1 if has_large else min(cf.runtime()["workers"], len(jobs), _MOST_FILES_AT_ONCE)
    failures = 0
    with _progress(len(sources)) as advance:
        for source, results in zip(sources, _ahead(jobs, threads)):
            try:
                with concerning(source):
                    for destination, content in results():
                        save(destination, content)
            except MISTAKES as error:
                failures += 1
                advance(describe(error))
            else:
                advance(None)
    if failures and len(sources) > 1:
        tell(f"{failures} of {len(sources)} files failed")
    return int(failures > 0)
