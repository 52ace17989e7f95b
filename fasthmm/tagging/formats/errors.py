"""Errors that name a place in a file."""

import contextlib
from collections.abc import Callable, Iterator


class FormatError(ValueError):
    """A file cannot be read, or tagged, at some line.

    Attributes
    ----------
    source : str
        The file's name.
    line : int
        Counted from 1.
    cause : str
    """

    def __init__(self, source: str, line: int, cause: str) -> None:
        super().__init__(source, line, cause)
        self.source = source
        self.line = line
        self.cause = cause

    def __str__(self) -> str:
        return f"{self.source}, line {self.line}: {self.cause}"


@contextlib.contextmanager
def located(source: str, lines_before: Callable[[], int]) -> Iterator[None]:
    """Turn an error at a line of one block into an error at a line of its file."""
    try:
        yield
    except FormatError as error:
        raise FormatError(source, lines_before() + error.line, error.cause) from None
