"""EXIF, whose main directory is also the descriptive tags of a TIFF.

Pillow's directories are used in place of its `Exif`, which guesses each tag's type anew and writes © as ??.
"""

from __future__ import annotations

import io
import struct
from typing import Any, BinaryIO, NamedTuple

from PIL import TiffTags
from PIL.ExifTags import GPSTAGS, IFD, TAGS, Base
from PIL.TiffImagePlugin import IFDRational, ImageFileDirectory_v2

from convfast.cli import grid
from convfast.cli.metadata import Metadata, unless_damaged
from convfast.cli.pages import Page

MAIN = 0
_PARENTS = {IFD.GPSInfo: MAIN, IFD.Exif: MAIN, IFD.Interop: IFD.Exif}
_PREFIX = b"Exif\0\0"
_HEADER_BYTES = 8
_LARGE_VALUE_BYTES = 1024
_OFFSETS = {Base.StripOffsets, Base.StripByteCounts, Base.SubIFDs, Base.JpegIFOffset, Base.JpegIFByteCount}
_DENSITIES = (Base.XResolution, Base.YResolution), (Base.FocalPlaneXResolution, Base.FocalPlaneYResolution)
_SUBJECT = {0x9214, 0xA214}  # its centre, then any diameter or sides

Directory = dict[int, tuple[int, Any]]  # a type and a value for each tag; text is bytes


class Exif(NamedTuple):
    """The directories, by the tag that points to each. That of the thumbnail is never read."""

    directories: dict[int, Directory]
    order: bytes = b"II"
    note_offset: int = 0  # of the maker note, which may hold offsets that are right only if it stays there

    @property
    def orientation(self) -> object:
        return self.directories[MAIN].get(Base.Orientation, (0, None))[1]


def read(file: BinaryIO, metadata: Metadata, offset: int | None = None, wanted: set[int] | None = None) -> Exif:
    """From a file with a TIFF header: the `wanted` tags of the directory at `offset`, and the directories below it."""
    file.seek(0)
    header = file.read(16)
    header = header[: 16 if b"+" in header[2:4] else _HEADER_BYTES]  # BigTIFF's is longer
    pointers = {MAIN: offset or ImageFileDirectory_v2(header).next}
    directories: dict[int, Directory] = {MAIN: {}}
    for group in (group for group in (MAIN, *_PARENTS) if group in pointers):
        with unless_damaged(metadata, "EXIF"):
            tags = ImageFileDirectory_v2(header, group=group or None)
            file.seek(pointers[group])
            tags.load(file)
            if not tags and file.tell() != pointers[group] + 6:  # Pillow only warns; an empty one has six bytes
                raise ValueError("the directory is cut short")
            directories[group] = {}
            for code in sorted(set(tags) - _OFFSETS):
                with unless_damaged(metadata, "EXIF"):
                    if code in _PARENTS:
                        pointers[code] = tags[code]
                    elif group != MAIN or wanted is None or code in wanted:
                        directories[group][code] = _checked(code, tags, group)
    return Exif(directories, header[:2])


def _checked(code: int, tags: ImageFileDirectory_v2, group: int) -> tuple[int, Any]:
    """A tag's type and value. Raises unless it was read, and can be written again."""
    kind, value = tags.tagtype[code], tags[code]
    if isinstance(value, tuple) and len(value) == 1:
        [value] = value
    if isinstance(value, str):
        value = value.encode("latin-1")
    if kind != TiffTags.ASCII and value in (b"", ()):
        raise ValueError("the value lies outside the file")
    _serialise({code: (kind, value)}, group, b"II", 0)
    return kind, value


def parse(block: bytes, metadata: Metadata) -> None:
    """Add the EXIF of a JPEG or PNG to its metadata."""
    block = bytes(block).removeprefix(_PREFIX).removeprefix(_PREFIX)
    with unless_damaged(metadata, "EXIF"):
        exif = read(io.BytesIO(block), metadata)
        _, note = exif.directories.get(IFD.Exif, {}).get(Base.MakerNote, (0, None))
        if any(exif.directories.values()):
            metadata["EXIF"] = exif._replace(note_offset=block.find(note) if isinstance(note, bytes) else 0)


def take(page: Page) -> Exif | None:
    """The EXIF for a result: upright, and with its sizes."""
    exif = page.metadata.pop("EXIF", None)
    if not exif:
        return None
    width, height = ((TiffTags.LONG, side) for side in page.size)
    fresh: Directory = {
        Base.Orientation: (TiffTags.SHORT, 1),
        Base.ImageWidth: width,
        Base.ImageLength: height,
        Base.ExifImageWidth: width,
        Base.ExifImageHeight: height,
    }
    with unless_damaged(page.metadata, "EXIF"):
        if grid.is_moved(page.grid):
            fresh |= _moved(exif.directories[MAIN] | exif.directories.get(IFD.Exif, {}), page)
    directories = {
        group: {code: fresh.get(code, tag) for code, tag in tags.items()} for group, tags in exif.directories.items()
    }
    return exif._replace(directories=directories)


def _moved(tags: Directory, page: Page) -> Directory:
    """The tags that are measured in pixels."""
    fresh: Directory = {}
    steps = grid.steps(page.grid)
    for pair in _DENSITIES:
        for code, (axis, step) in zip(pair, steps):
            if pair[axis] in tags:
                fresh[code] = TiffTags.RATIONAL, IFDRational(float(tags[pair[axis]][1]) / step)
    for subject in tags.keys() & _SUBJECT:
        x, y, *sides = tags[subject][1]
        sides = [sides[axis % len(sides)] / step for axis, step in steps[: len(sides)]]
        values = *grid.locate(page.grid, x, y), *sides
        fresh[subject] = TiffTags.SHORT, tuple(min(max(round(value), 0), 2**16 - 1) for value in values)
    return fresh


def _serialise(directory: Directory, group: int, order: bytes, offset: int) -> bytes:
    tags = ImageFileDirectory_v2(prefix=order, group=group or None)
    for code, (kind, value) in directory.items():
        tags.tagtype[code] = kind
        tags[code] = value
    return tags.tobytes(offset)


def lower_directories(exif: Exif, offset: int) -> tuple[bytes, Directory]:
    """All but the main directory, as bytes that belong at `offset`, and the main one's pointers to them."""
    content = b""
    pointers: dict[int, Directory] = {group: {} for group in (MAIN, *_PARENTS)}
    for group in IFD.Interop, IFD.Exif, IFD.GPSInfo:
        directory = exif.directories.get(group, {}) | pointers[group]
        if directory:
            note = directory.get(Base.MakerNote, (0, None))[1]
            if isinstance(note, bytes):
                position = offset + len(content) + _serialise(directory, group, exif.order, 0).find(note)
                content += bytes(max(exif.note_offset - position, 0))
            pointers[_PARENTS[group]][group] = TiffTags.LONG, offset + len(content)
            content += _serialise(directory, group, exif.order, offset + len(content))
    return content, pointers[MAIN]


def _block(exif: Exif) -> bytes:
    main = exif.directories[MAIN]
    length = len(_serialise(main | lower_directories(exif, 0)[1], MAIN, exif.order, 0))
    lower, pointers = lower_directories(exif, _HEADER_BYTES + length)
    header = struct.pack(("<" if exif.order == b"II" else ">") + "2sHI", exif.order, 42, _HEADER_BYTES)
    return header + _serialise(main | pointers, MAIN, exif.order, _HEADER_BYTES) + lower


def take_block(page: Page, most_bytes: int = 2**31 - 1) -> bytes:
    """The EXIF for a JPEG or PNG, if any. Where it is too long, its large values are left out."""
    with unless_damaged(page.metadata, "EXIF"):
        if exif := take(page):
            if len(block := _block(exif)) <= most_bytes:
                return block
            for group, tags in exif.directories.items():
                for code, (_, value) in list(tags.items()):
                    if isinstance(value, (bytes, tuple)) and len(value) > _LARGE_VALUE_BYTES:
                        del tags[code]
                        page.metadata[f"EXIF {(GPSTAGS if group == IFD.GPSInfo else TAGS).get(code, code)}"] = None
            if len(block := _block(exif._replace(note_offset=0))) <= most_bytes:
                return block
            page.metadata["EXIF"] = None
    return b""
