"""What the command says when something goes wrong, or is not as it was."""

from __future__ import annotations

import contextlib
import sys
from collections.abc import Callable, Iterator

MISTAKES = (ValueError, TypeError, OSError, MemoryError, OverflowError)  # what bad input raises, here or in the library

Report = Callable[[str], None]  # takes something that the user should know about a result


def tell(message: str) -> None:
    print(f"convfast: {message}", file=sys.stderr)


def silent(message: str) -> None:
    """The `Report` for pictures that are only looked at."""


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
