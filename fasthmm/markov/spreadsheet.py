"""Read a transition matrix from a CSV file, as a person or a spreadsheet writes it."""

import csv
import io
import os
import re
from collections.abc import Sequence
from itertools import zip_longest
from pathlib import Path
from typing import NamedTuple

from fasthmm.markov.chain import MarkovChain
from fasthmm.markov.matrix import RowError, near_one

_DELIMITERS = "\t;,| "
_DECIMAL = r"[-+]?(?:(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?|nan|inf)"
_NUMBER = re.compile(rf"({_DECIMAL})\s*(?:(%)|/\s*({_DECIMAL}))?", re.IGNORECASE)
_MONTH = "(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)"
# What spreadsheets make of a typed 1/3.
_DATE = re.compile(rf"\d+-{_MONTH}|{_MONTH}-\d+|\d+([-/.])\d+\1\d+")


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
    return bool(cell) and _number(cell) is None and not _DATE.fullmatch(cell)


def _split(text: str, delimiter: str) -> list[_Row]:
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    rows = (_Row(reader.line_num, [cell.strip() for cell in cells]) for cells in reader)
    return [row for row in rows if any(row.cells)]


def _delimiter(text: str) -> str:
    """Choose the first delimiter that splits the most lines into mostly numbers."""

    def lines_split(delimiter: str) -> int:
        rests = (cells[1:] for _, cells in _split(text, delimiter))
        return sum(2 * sum(map(_is_text, rest)) < len(rest) for rest in rests)

    present = [delimiter for delimiter in _DELIMITERS if delimiter in text]
    return max(present, key=lines_split) if len(present) > 1 else [*present, ","][0]


def _table(text: str) -> list[_Row]:
    """Return rows of one length, without titles, notes or margins, and with any names first."""
    rows = _split(text, _delimiter(text))
    filled = [i for i, row in enumerate(rows) if not _is_note(row.cells)]
    if not filled or all(_is_text(cell) for _, cells in rows for cell in cells if cell):
        raise ValueError("the file holds no matrix")
    end = filled[-1] + 1
    # A state's name before empty cells is a row of zeros, not a note.
    while end < len(rows) and rows[end].cells[0] in set(rows[filled[0]].cells[1:]) - {""}:
        end += 1
    rows = [row for row in rows[filled[0] : end] if not _is_comment(row.cells)]
    if _is_text(rows[0].cells[0]) and rows[0].cells == [cells[0] for _, cells in rows[1:]]:
        rows[0].cells.insert(0, "")  # R writes no cell above the rows' names
    columns = list(zip_longest(*(cells for _, cells in rows), fillvalue=""))
    used = [column for column in columns if any(column)]
    numeric = sum(not all(map(_is_text, column)) for column in used)
    # Without a header, the column of a state that is never entered may be blank too.
    if numeric < len(rows) and not _are_names([column[0] for column in used]):
        used = columns
    headings = {column[0] for column in used}
    used.sort(key=lambda column: not all(_is_text(c) and c in headings for c in column[1:]))
    return [_Row(line, [column[i] for column in used]) for i, (line, _) in enumerate(rows)]


def _is_comment(cells: Sequence[str]) -> bool:
    return cells[0].startswith("#") and _is_note(cells)


def _is_note(cells: Sequence[str]) -> bool:
    filled = [cell for cell in cells if cell]
    return _is_text(filled[0]) and (len(filled) == 1 or filled[0].startswith("# "))


def _are_names(cells: Sequence[str]) -> bool:
    """Tell names from probabilities: they are mostly text, or else distinct whole numbers."""
    if 2 * sum(map(_is_text, cells)) > len(cells):
        return True
    whole = all(_is_text(cell) or cell.lstrip("-").isdecimal() for cell in cells)
    return whole and len(set(cells)) == len(cells) > 1


def _labels(table: list[_Row]) -> tuple[list[str] | None, list[str] | None]:
    """Return the names in the header and those in the first column, where there are any."""
    top, side = table[0].cells, [cells[0] for _, cells in table]
    if len(top) == len(side) and not any(map(_is_text, top + side)) and _rows_sum_to_one(table):
        return None, None
    mirrored = top == side and len(set(top)) == len(top) > 1
    if _number(top[0]) is None and (mirrored or (_are_names(top[1:]) and _are_names(side[1:]))):
        return top[1:], side[1:]
    if len(side) > len(top) and _are_names(top):
        return top, None
    if len(top) > len(side) and _are_names(side):
        return None, side
    if all(map(_is_text, top)) and _are_names(top):
        return top, None
    return None, None


def _rows_sum_to_one(table: list[_Row]) -> bool:
    return all(near_one(sum(_number(cell) or 0 for cell in cells)) for _, cells in table)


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
