"""Read one cell of a spreadsheet as a probability or a count."""

import re
from typing import NamedTuple

_DECIMAL = r"[-+]?(?:(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?|nan|inf)"
_NUMBER = re.compile(rf"({_DECIMAL})\s*(?:(%)|/\s*({_DECIMAL}))?", re.IGNORECASE)
_GROUPED = re.compile(r"[1-9]\d{0,2}([,.'’\s])\d{3}(?:\1\d{3})*")
_MARKS = str.maketrans(",．−", "..-")
_PLACES = re.compile(r"[.,．](\d*)")
_MONTH = "(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)"
# What spreadsheets make of a typed 1/3.
_DATE = re.compile(rf"\d+-{_MONTH}|{_MONTH}-\d+|\d+([-/.])\d+\1\d+")


class Row(NamedTuple):
    """The cells on one line of a file."""

    line: int
    cells: list[str]


def number(cell: str) -> float | None:
    """Return a cell's value, if it has one. A single comma or point is a decimal mark."""
    match = _NUMBER.fullmatch(cell.translate(_MARKS).lstrip("=").strip())
    if match is None:
        return count(cell) if _GROUPED.fullmatch(cell) else None
    divisor = 100 if match[2] else float(match[3] or 1)
    return float(match[1]) / divisor if divisor else None


def thousands_mark(cell: str) -> str | None:
    """Return the mark in a cell that has the form of 1,234."""
    match = _GROUPED.fullmatch(cell)
    return match[1] if match else None


def count(cell: str) -> float | None:
    """Return a cell's value if it can be a count. An empty cell is 0."""
    if mark := thousands_mark(cell):
        return float(cell.replace(mark, ""))
    value = None if "%" in cell or "/" in cell else number(cell or "0")
    return value if value is not None and value >= 0 and value.is_integer() else None


def decimal_places(cell: str) -> int | None:
    """Return the last place that a cell gives, 2 for 0.25 and for 25%; None for a fraction."""
    if "/" in cell:
        return None
    digits, _, exponent = cell.lower().rstrip("% ").partition("e")
    match = _PLACES.search(digits)
    return (len(match[1]) if match else 0) - int(exponent or 0) + 2 * ("%" in cell)


def is_text(cell: str) -> bool:
    """Tell whether a cell holds words, and not a number or what was once one."""
    return bool(cell) and number(cell) is None and not _DATE.fullmatch(cell)


def entry(cell: str, line: int, column: int) -> float:
    """Return the value of a cell in the matrix, or say where it has none."""
    value = number(cell or "0")
    if value is None:
        remedy = "; a fraction may have been turned into a date" if _DATE.fullmatch(cell) else ""
        raise ValueError(
            f"line {line}, column {column}: {cell!r} is not a probability or a count{remedy}"
        )
    return value
