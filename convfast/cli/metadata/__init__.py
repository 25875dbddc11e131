"""What a file says besides its pixels, and how that follows them into a result.

A page's `metadata` maps the name by which users know an item to its content, or to None if no format can take it.
Writers work on a copy: they remove what they write, and add what they must leave out. The rest is named to the user.
"""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from typing import Any

Metadata = dict[str, Any]


@contextlib.contextmanager
def unless_damaged(metadata: Metadata, name: str) -> Iterator[None]:
    """Whatever a parser raises in the block costs this item, and not the image."""
    try:
        yield
    except Exception:
        metadata[f"damaged {name}"] = None
