"""Read a transition matrix from a CSV file, as a person or a spreadsheet writes it."""

import csv
import io
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from fasthmm.markov.chain import MarkovChain
from fasthmm.markov.matrix import RowError

_DELIMITERS = "\t;,| "
_DECIMAL = r"[-+]?(?:(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?|nan|inf)"
_NUMBER = re.compile(rf"({_DECIMAL})\s*(?:(%)|/\s*({_DECIMAL}))?", re.IGNORECASE)
# What spreadsheets make of a typed 1/3.
_DATE = re.compile(r"\d+-[^\W\d]{3,}|[^\W\d]{3,}-\d+|\d+([-/.])\d+\1\d+")


class _Row(NamedTuple):
    line: int
    cells: list[str]


def read_chain(path: str | os.PathLike[str]) -> MarkovChain:
    """Read a chain from a UTF-8 CSV file that holds its transition matrix.

    States may be named in a header, in a first column or in both. An entry is a decimal, a fraction
    or a percentage, and an empty cell is 0.

    Raises
    ------
    ValueError
        If the file holds no valid matrix. The message names the file and the line.
    """
    try:
        text = Path(path).read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise ValueError(f"{path}: not UTF-8 text; save it as CSV UTF-8") from None
    try:
        return _chain(_table(text))
    except (ValueError, csv.Error) as error:
        raise ValueError(f"{path}: {error}") from None


def _number(cell: str) -> float | None:
    # No probability has a thousands separator, so a comma can only be a decimal mark.
    match = _NUMBER.fullmatch(cell.replace(",", ".").replace("−", "-").lstrip("=").strip())
    if match is None:
        return None
    divisor = 100 if match[2] else float(match[3] or 1)
    return float(match[1]) / divisor if divisor else None


def _is_text(cell: str) -> bool:
    return bool(cell) and _number(cell) is None


def _split(text: str, delimiter: str) -> list[_Row]:
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    rows = (_Row(reader.line_num, [cell.strip() for cell in cells]) for cells in reader)
    return [row for row in rows if any(row.cells)]


def _delimiter(text: str) -> str:
    """Choose the first delimiter that splits the most lines into cells with a number among them."""

    def lines_split(delimiter: str) -> int:
        rows = _split(text, delimiter)
        return sum(len(cells) > 1 and any(map(_number, cells)) for _, cells in rows)

    present = [delimiter for delimiter in _DELIMITERS if delimiter in text]
    return max(present, key=lines_split) if len(present) > 1 else [*present, ","][0]


def _table(text: str) -> list[_Row]:
    """Return the rows, all of one length, without the titles, notes and margins around them."""
    rows = _split(text, _delimiter(text))
    filled = [i for i, row in enumerate(rows) if not _is_note(row.cells)]
    if not filled:
        raise ValueError("the file holds no matrix")
    rows = [row for row in rows[filled[0] : filled[-1] + 1] if not _is_comment(row.cells)]
    used = {column for _, cells in rows for column, cell in enumerate(cells) if cell}
    first, end = min(used), max(used) + 1
    table = [_Row(line, (cells + [""] * end)[first:end]) for line, cells in rows]
    # The column of a state that is never entered may be blank, and then looks like a margin.
    if len(table) > end - first and not _are_names(table[0].cells):
        width = max(len(cells) for _, cells in rows)
        return [_Row(line, (cells + [""] * width)[:width]) for line, cells in rows]
    return table


def _is_comment(cells: Sequence[str]) -> bool:
    return cells[0].startswith("#") and _is_note(cells)


def _is_note(cells: Sequence[str]) -> bool:
    filled = [cell for cell in cells if cell]
    return _is_text(filled[0]) and (len(filled) == 1 or filled[0].startswith("# "))


def _are_names(cells: Sequence[str]) -> bool:
    """Tell names from probabilities: they are mostly text, or else distinct whole numbers."""
    if 2 * sum(_is_text(cell) and not _DATE.fullmatch(cell) for cell in cells) > len(cells):
        return True
    whole = all(_is_text(cell) or cell.lstrip("-").isdecimal() for cell in cells)
    return whole and len(set(cells)) == len(cells) > 0


def _labels(table: list[_Row]) -> tuple[list[str] | None, list[str] | None]:
    """Return the names in the header and those in the first column, where there are any."""
    top, side = table[0].cells, [cells[0] for _, cells in table]
    if _number(top[0]) is None and _are_names(top[1:]) and _are_names(side[1:]):
        return top[1:], side[1:]
    if len(side) > len(top) and _are_names(top):
        return top, None
    if len(top) > len(side) and _are_names(side):
        return None, side
    if all(map(_is_text, top)) and _are_names(top):
        return top, None
    return None, None


def _chain(table: list[_Row]) -> MarkovChain:
    header, side = _labels(table)
    body = table[1:] if header else table
    skipped = 1 if side else 0
    matrix = [
        [_entry(cell, line, column) for column, cell in enumerate(cells[skipped:], skipped + 1)]
        for line, cells in body
    ]
    width = len(table[0].cells) - skipped
    if len(matrix) != width:
        raise ValueError(
            f"the matrix must be square, but it has {len(matrix)} rows and {width} columns"
        )
    if header and side and header != side:
        order = _column_order(header, side, body)
        matrix = [[row[column] for column in order] for row in matrix]
    try:
        return MarkovChain(matrix, side or header)
    except RowError as error:
        raise ValueError(f"line {body[error.row].line}: {error}") from None


def _column_order(header: list[str], side: list[str], body: list[_Row]) -> list[int]:
    columns = {name: column for column, name in enumerate(header)}
    if not columns.keys() >= set(side) and len(set(map(str.casefold, header))) == len(header):
        columns = {name.casefold(): column for column, name in enumerate(header)}
        side = [name.casefold() for name in side]
    order = []
    for name, row in zip(side, body, strict=True):
        if name not in columns:
            raise ValueError(f"line {row.line}: the row {row.cells[0]!r} has no column of its own")
        order.append(columns.pop(name))
    return order


def _entry(cell: str, line: int, column: int) -> float:
    value = _number(cell or "0")
    if value is None:
        remedy = "; a fraction may have been turned into a date" if _DATE.fullmatch(cell) else ""
        raise ValueError(f"line {line}, column {column}: {cell!r} is not a probability{remedy}")
    return value
