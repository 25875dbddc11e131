"""The commands' options and help."""

from __future__ import annotations

import argparse
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import convfast as cf
from convfast._engine.core.geometry import PADDINGS
from convfast.cli import commands
from convfast.cli.formats import JPEG_QUALITY, SUFFIXES
from convfast.cli.kernel_text import parse_number

_BORDERS = ["symmetric", "reflect", "edge", "wrap", "constant"]
_KERNEL_HELP = (
    'a name (see `convfast kernels`), gaussian:2.5, "[1 0 -1; 2 0 -2; 1 0 -1]", a text or .npy file, or compass'
)
_EXAMPLES = {
    "filter": [
        "photo.jpg -k unsharp:2,0.7 --quality 90 -o sharp.jpg",
        "photos/ -k gaussian:2.5 -o soft/",
        '"*.tif" -k gaussian:2 --then sobel_x --depth float -o slopes/',
    ],
    "pool": ["terrain.tif --avg 4 --ceil -o coarse.tif"],
    "sheet": ["photo.jpg -o sheet.png"],
    "kernels": ["gaussian:1 kernel.csv"],
}


def _with_examples(*names: str) -> dict[str, Any]:
    """The arguments that give a parser the examples of these commands."""
    lines = [f"  convfast {name} {example}" for name in names for example in _EXAMPLES.get(name, [""])]
    return {"epilog": "\n".join(["examples:", *lines]), "formatter_class": argparse.RawDescriptionHelpFormatter}


def _pair(text: str, least: int = 1) -> tuple[int, int]:
    found = re.fullmatch(r"\s*(\d{1,9})\s*(?:[xX×,]\s*(\d{1,9})\s*)?", text)
    if found and min(pair := (int(found[1]), int(found[2] or found[1]))) >= least:
        return pair
    raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from {least} up, or ROWSxCOLUMNS such as 2x3")


def _padding(text: str) -> str | tuple[int, int]:
    try:
        return text if text in PADDINGS else _pair(text, 0)
    except argparse.ArgumentTypeError as error:
        raise argparse.ArgumentTypeError(f"{error}, or one of {', '.join(PADDINGS)}") from None


def _number(text: str) -> float:
    try:
        return parse_number(text)
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from None


def _divisor(text: str) -> str | float:
    if text != "sum" and _number(text) == 0:
        raise argparse.ArgumentTypeError("cannot divide by 0")
    return text if text == "sum" else _number(text)


def _whole_number(least: int, most: int) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if not (text.isdecimal() and least <= int(text) <= most):
            raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from {least} to {most}")
        return int(text)

    return parse


def _add_overwrite(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--overwrite", action="store_true", help="replace files that exist, though never an input")


def _add_files(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("images", nargs="+", type=Path, metavar="IMAGE", help="PNG, JPEG, TIFF, BMP or .npy files, folders, or *.jpg")
    add("-o", "--output", required=True, metavar="OUT", help="a file for one result, or a folder")
    _add_overwrite(parser)
    add("--format", choices=[suffix[1:] for suffix in SUFFIXES], help="of results in a folder (default: the source's)")
    add("--depth", choices=["8", "16", "float"], help="convert to 8 or 16 bits, or keep the raw values as floats")
    add("--quality", type=_whole_number(1, 100), help=f"of JPEG results, from 1 to 100 (default: {JPEG_QUALITY})")
    add("--strip", action="store_true", help="drop all metadata that the pixels do not need, such as EXIF and GPS")


def _add_geometry(parser: argparse.ArgumentParser, padding: str, borders: list[str], stride: str) -> None:
    add = parser.add_argument
    add("--padding", type=_padding, default=padding, help=f"same, valid, full or a number (default: {padding})")
    add("--border", choices=borders, help=f"what lies outside the image (default: {borders[0]})")
    add("--fill", type=_number, metavar="VALUE", help="the value of a constant border (default: 0)")
    add("--stride", type=_pair, help=f"the step between windows, as 2 or 2x3 (default: {stride})")


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="convfast", description="Filter and pool images.", **_with_examples(*_EXAMPLES)
    )
    parser.add_argument("--version", action="version", version=f"convfast {cf.__version__}")
    subparsers = parser.add_subparsers(required=True, title="commands")

    def command(name: str, run: Callable[[argparse.Namespace], int], summary: str) -> argparse.ArgumentParser:
        subparser = subparsers.add_parser(name, help=summary, description=summary, **_with_examples(name))
        subparser.set_defaults(run=run)
        return subparser

    sub = command("filter", commands.filter_images, "slide a kernel over images")
    repeated = "Repeating it is not a chain: each kernel gives a result of its own"
    sub.add_argument("-k", "--kernel", action="append", required=True, help=f"{_KERNEL_HELP}. {repeated}")
    chained = "filter the result with this kernel too, without rounding in between; may be repeated"
    sub.add_argument("--then", action="append", default=[], metavar="KERNEL", help=chained)
    _add_files(sub)
    _add_geometry(sub, "same", _BORDERS, "1")
    sub.add_argument("--flip", action="store_true", help="convolve: turn the kernel by 180 degrees first")
    sub.add_argument("--divisor", type=_divisor, help="divide the kernel by this number, or by its `sum`")

    sub = command("pool", commands.pool_images, "take the maximum, minimum, mean or median of each window")
    kinds = sub.add_mutually_exclusive_group(required=True)
    for kind, word in ("max", "maximum"), ("min", "minimum"), ("avg", "mean"), ("median", "median"):
        kinds.add_argument(f"--{kind}", type=_pair, metavar="WINDOW", help=f"the {word} of windows such as 2 or 2x3")
    _add_files(sub)
    _add_geometry(sub, "valid", ["ignore", *_BORDERS], "the window")
    sub.add_argument("--ceil", action="store_true", help="keep the partial windows at the right and bottom")

    sub = command("sheet", commands.make_sheet, "show the library's kernels and the pools side by side on an image")
    sub.add_argument("image", type=Path, metavar="IMAGE")
    sub.add_argument("-o", "--output", default="sheet.png", metavar="OUT", help="default: %(default)s")
    sub.add_argument("-k", "--kernel", action="append", help="show only these kernels; may be repeated")
    sub.add_argument(
        "--size", type=_whole_number(64, 2048), default=256, help="a tile's longer side (default: %(default)s pixels)"
    )
    _add_overwrite(sub)

    sub = command("kernels", commands.show_kernels, "list the kernels, or print the weights of some")
    sub.add_argument("kernel", nargs="*", metavar="KERNEL", help=_KERNEL_HELP)

    command("info", commands.show_info, "print the version, vector target and number of threads")

    sub = command("demo", commands.run_demo, "find the edges in a photograph, and time it")
    sub.add_argument("image", nargs="?", type=Path, metavar="IMAGE", help="default: one that scikit-image ships")
    sub.add_argument(
        "-o", "--output", default=commands.DEMO_FOLDER, metavar="OUT", help="a file or folder (default: %(default)s)"
    )
    _add_overwrite(sub)
    return parser
