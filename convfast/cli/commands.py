"""What each command does. Each returns its exit status."""

from __future__ import annotations

import functools
import platform
import time
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

import convfast as cf
from convfast.cli import batch, formats
from convfast.cli.destinations import Guard, name_results, save
from convfast.cli.effects import POOLS, filter_pages, is_median, pool_pages, sums_to_zero
from convfast.cli.kernel_choice import ALL_FORMULAS, LIBRARY, Kernel, choose
from convfast.cli.kernel_text import format_weights, inline_form
from convfast.cli.messages import concerning, tell
from convfast.cli.pages import PLANE, Page, cast

DEMO_FOLDER = "demo/"
_DEMO_RUNS = 5


def _kernels(arguments: Sequence[str]) -> list[Kernel]:
    return [kernel for argument in arguments for kernel in choose(argument)]


def _geometry(options: Namespace) -> dict[str, Any]:
    if options.fill is not None and options.border not in (None, "constant"):
        raise ValueError(f"--fill is the value of a constant border, but --border is {options.border}")
    border = options.border if options.fill is None else "constant"
    given = {"padding": options.padding, "border": border, "fill": options.fill, "stride": options.stride}
    return {name: value for name, value in given.items() if value is not None}


def _weights(kernel: Kernel, flip: bool, divisor: str | float | None) -> np.ndarray:
    if is_median(kernel.weights):
        if divisor not in (None, "sum", 1):
            raise ValueError(f"{kernel.name} has no weights to divide; leave out --divisor")
        return kernel.weights
    weights = np.flip(kernel.weights) if flip else kernel.weights
    total = weights.sum()
    has_sum = total != 0 and not sums_to_zero(weights)
    if divisor == "sum":
        if not has_sum:
            raise ValueError(f"{kernel.name} sums to 0, so it cannot be divided by its sum")
        return weights / total
    if divisor is None and has_sum and weights.dtype.kind == "f" and abs(total - 1) > 0.05:
        tell(f"{kernel.name} sums to {total:g}, which multiplies the brightness; --divisor sum would keep it")
    return weights / float(divisor or 1)


def _run_batch(options: Namespace, effects: Sequence[batch.Effect]) -> int:
    settings = batch.Settings(*(getattr(options, name) for name in batch.Settings._fields))
    return batch.run(options.images, effects, settings)


def filter_images(options: Namespace) -> int:
    later = _kernels(options.then)
    if len(later) > len(options.then):
        raise ValueError("--then takes one kernel, but compass is eight; give it to -k")
    later_divisor = options.divisor if options.divisor in (None, "sum") else 1  # a number divides the chain once
    rest = [_weights(kernel, options.flip, later_divisor) for kernel in later]
    settings = {"stretch": options.divisor is None, **_geometry(options)}
    effects = []
    for kernel in _kernels(options.kernel):
        chain = [_weights(kernel, options.flip, options.divisor), *rest]
        files = [each.file for each in (kernel, *later)]
        effects.append(batch.Effect(kernel.name, functools.partial(filter_pages, chain=chain, **settings), files))
    return _run_batch(options, effects)


def pool_images(options: Namespace) -> int:
    kind = next(kind for kind in POOLS if getattr(options, kind))
    settings = {"kind": kind, "window": getattr(options, kind), "ceil": options.ceil, **_geometry(options)}
    return _run_batch(
        options, [batch.Effect(kind, lambda pages, keep, report: pool_pages(pages, keep=keep, **settings))]
    )


def _picture_path(image: Path, label: str, output: str) -> Path:
    [[path]] = name_results([image], [label], output, None if formats.format_of(Path(output)) else "png")
    return path


def _encode_picture(path: Path, page: Page) -> bytes:
    return formats.encode([page], formats.SUFFIXES[path.suffix.lower()])


def make_sheet(options: Namespace) -> int:
    from convfast.cli import sheet

    kernels = _kernels(options.kernel or LIBRARY)
    path = _picture_path(options.image, "sheet", options.output)
    guard = Guard([options.image, *(kernel.file for kernel in kernels)], options.overwrite)
    guard.check(path)
    with concerning(options.image):
        picture = sheet.contact_sheet(formats.read(options.image)[0], kernels, options.size, not options.kernel)
    save(path, _encode_picture(path, Page(np.asarray(picture), "rgb")), guard)
    return 0


def show_kernels(options: Namespace) -> int:
    if options.kernel:
        kernels = _kernels(options.kernel)
        if any(is_median(kernel.weights) for kernel in kernels):
            raise ValueError("a median has no weights to print")
        titles = [f"# {kernel.name}\n" if len(kernels) > 1 else "" for kernel in kernels]
        print("\n\n".join(title + format_weights(kernel.weights) for title, kernel in zip(titles, kernels)))
        return 0
    summaries = {name: inline_form(cf.kernels.get(name)) for name in cf.kernels.names()}
    summaries["curve"] = "7x7: a thin stroke that rises and bends right"
    summaries |= {f"{name}:{formula.usage}": formula.summary for name, formula in ALL_FORMULAS.items()}
    summaries["compass"] = f"all of {', '.join(cf.kernels.compass())}"
    width = max(map(len, summaries))
    print("\n".join(f"{name:{width}}  {summary}" for name, summary in summaries.items()))
    return 0


def _print_facts(**facts: object) -> None:
    print("\n".join(f"{name:9}{fact}" for name, fact in facts.items()))


def show_info(options: Namespace) -> int:
    runtime = cf.runtime()
    _print_facts(
        version=runtime["version"],
        target=runtime["target"],
        targets=", ".join(runtime["targets"]),
        threads=runtime["workers"],
        python=platform.python_version(),
        numpy=np.__version__,
    )
    return 0


def run_demo(options: Namespace) -> int:
    from convfast.cli.sheet import preview

    if options.image:
        with concerning(options.image):
            page = preview(formats.read(options.image)[0])
    else:
        from skimage import data

        page = Page(data.astronaut(), "rgb")
    path = _picture_path(options.image or Path("astronaut"), "edges", options.output)
    sobel, seconds = [cf.kernels.get("sobel_x"), cf.kernels.get("sobel_y")], []
    for _ in range(_DEMO_RUNS):
        start = time.perf_counter()
        slopes = cf.filter_bank(page.pixels, sobel, border="symmetric", axes=PLANE)
        seconds.append(time.perf_counter() - start)
    content = _encode_picture(path, page._replace(pixels=cast(np.hypot(*slopes) / 2, page.pixels.dtype)))
    is_own = options.output == DEMO_FOLDER or (path.is_file() and path.read_bytes() == content)
    guard = Guard([options.image], options.overwrite or is_own)
    guard.check(path)
    save(path, content, guard)
    rows, columns = page.pixels.shape[:2]
    runtime = cf.runtime()
    _print_facts(
        image=f"{options.image or 'Eileen Collins (NASA, public domain)'}, {columns}x{rows} {page.colour}",
        target=runtime["target"],
        threads=runtime["workers"],
        time=f"{min(seconds) * 1e3:.2f} ms for sobel_x and sobel_y (best of {_DEMO_RUNS})",
        edges=path,
    )
    return 0
