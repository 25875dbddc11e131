"""What the command says when something goes wrong."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Iterator

MISTAKES = (ValueError, TypeError, OSError, MemoryError)  # what bad input raises, here and in the library


def tell(message: str) -> None:
    print(f"convfast: {message}", file=sys.stderr)


def describe(error: BaseException) -> str:
    if isinstance(error, OSError) and error.strerror:
        return error.strerror
    if isinstance(error, MemoryError):
        return f"not enough memory. {error}".strip()
    return str(error) or type(error).__name__


@contextlib.contextmanager
def concerning(subject: object) -> Iterator[None]:
    """Name the file or argument that any mistake in the block is about."""
    try:
        yield
    except MISTAKES as error:
        raise ValueError(f"{subject}: {describe(error)}") from error
