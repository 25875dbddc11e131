"""GeoTIFF's reference and transform, and GDAL's own metadata."""

from __future__ import annotations

from typing import Any
from xml.etree import ElementTree

import numpy as np

from convfast.cli import grid
from convfast.cli.metadata import unless_damaged
from convfast.cli.pages import Page

GDAL_METADATA, GDAL_NODATA = 42112, 42113
_SCALE, _TIE_POINTS, _MATRIX, _KEYS, _RPC = 33550, 33922, 34264, 34735, 50844
TYPES = {_SCALE: "d", _TIE_POINTS: "d", _MATRIX: "d", _KEYS: "H", 34736: "d", 34737: "s", _RPC: "d"}
_RASTER_TYPE, _PIXEL_IS_POINT = 1025, 2


def take(page: Page) -> list[tuple[int, str, Any]]:
    """The code, type and value of each tag, such that the result lies on the same ground."""
    tags = []
    with unless_damaged(page.metadata, "GeoTIFF reference"):
        if reference := page.metadata.pop("GeoTIFF reference", None):
            if grid.is_moved(page.grid):
                reference = _moved(dict(reference), page)
            tags += [(code, TYPES[code], value) for code, value in reference.items()]
    with unless_damaged(page.metadata, "GDAL metadata"):
        if text := page.metadata.pop("GDAL metadata", None):
            tags.append((GDAL_METADATA, "s", _gdal_metadata(text, page)))
    return tags


def _moved(tags: dict[int, Any], page: Page) -> dict[int, Any]:
    keys = tags.get(_KEYS, ())
    is_point = dict(zip(keys[4::4], keys[7::4])).get(_RASTER_TYPE) == _PIXEL_IS_POINT
    move = grid.from_centres(page.grid) if is_point else page.grid
    in_space = np.eye(4)
    in_space[np.ix_([0, 1, 3], [0, 1, 3])] = move
    if _SCALE in tags and _TIE_POINTS in tags:
        (across, down, up), tie = (*tags.pop(_SCALE), 0)[:3], np.array(tags.pop(_TIE_POINTS)[:6])
        matrix = np.diag([across, -abs(down), up, 1])  # GDAL takes either sign as north up
        matrix[:3, 3] = tie[3:] - matrix[:3, :3] @ tie[:3]
        matrix = matrix @ in_space
        if matrix[0, 0] > 0 > matrix[1, 1]:
            tags |= {_SCALE: (matrix[0, 0], -matrix[1, 1], up), _TIE_POINTS: (0, 0, 0, *matrix[:3, 3])}
        else:
            tags[_MATRIX] = tuple(matrix.flat)
    elif _MATRIX in tags:
        tags[_MATRIX] = tuple((np.reshape(tags[_MATRIX], (4, 4)) @ in_space).flat)
    elif _TIE_POINTS in tags:  # ground control points
        points = np.reshape(tags[_TIE_POINTS], (-1, 6)).tolist()
        tags[_TIE_POINTS] = tuple(each for x, y, *rest in points for each in (*grid.locate(move, x, y), *rest))
    if _RPC in tags:  # a sensor's model, in which the rows and columns each have an offset and a scale
        model = list(tags.pop(_RPC))
        if grid.is_transposed(move):
            page.metadata["RPC model"] = None
        else:
            model[3], model[2] = grid.locate(grid.from_centres(page.grid), model[3], model[2])
            model[8], model[7] = model[8] / move[0, 0], model[7] / move[1, 1]
            tags[_RPC] = tuple(model)
    return tags


def _gdal_metadata(text: bytes, page: Page) -> bytes:
    """Without statistics and encoding hints, which are stale, or a scale and offset that no longer apply."""
    root = ElementTree.fromstring(text)
    for item in list(root):
        if page.rescaled and item.get("role") in ("scale", "offset"):
            page.metadata["GDAL scale and offset"] = None
            root.remove(item)
        elif item.get("name", "").startswith("STATISTICS_") or item.get("domain") == "IMAGE_STRUCTURE":
            root.remove(item)
    return ElementTree.tostring(root, "utf-8")
