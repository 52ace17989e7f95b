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
    counted : str
        What `line` counts: lines, or the rows of a file that has none.
    """

    def __init__(self, source: str, line: int, cause: str, counted: str = "line") -> None:
        super().__init__(source, line, cause, counted)
        self.source = source
        self.line = line
        self.cause = cause
        self.counted = counted

    def __str__(self) -> str:
        return f"{self.source}, {self.counted} {self.line}: {self.cause}"


@contextlib.contextmanager
def located(source: str, lines_before: Callable[[], int], counted: str = "line") -> Iterator[None]:
    """Turn an error at a line of one block into an error at a line of its file."""
    try:
        yield
    except FormatError as error:
        raise FormatError(source, lines_before() + error.line, error.cause, counted) from None
