"""Read a transition matrix from a CSV file, as a person or a spreadsheet writes it."""

import csv
import io
import os
from collections.abc import Sequence
from itertools import zip_longest
from pathlib import Path

import numpy as np

from fasthmm.markov.cells import Row, count, is_text, number
from fasthmm.markov.chain import MarkovChain
from fasthmm.markov.matrix import RowError, near_one
from fasthmm.markov.tally import Tally, names_a_total

_DELIMITERS = "\t;,| "
_MISSING = "", "nan", "NaN", "<NA>", "NaT", "#N/A"
_LIST_OF_MOVES = ["from", "to"], ["source", "target"]


def read_chain(path: str | os.PathLike[str]) -> MarkovChain:
    """Read a chain from a UTF-8 CSV file that holds its transition matrix.

    States may be named in a header, in a first column or in both. An entry is a decimal, a fraction
    or a percentage, and an empty cell is 0. A table of whole numbers holds counts. Totals are
    checked and dropped, and a row that misses 1 through rounding is divided by its sum.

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
        delimiter = _delimiter(text)
        table = _table(_split(text, delimiter))
        return _chain(Tally.read(table, *_labels(table), delimiter).without_totals())
    except (ValueError, csv.Error) as error:
        raise ValueError(f"{path}: {error}") from None


def _split(text: str, delimiter: str) -> list[Row]:
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    rows = (Row(reader.line_num, [cell.strip() for cell in cells]) for cells in reader)
    return [row for row in rows if any(row.cells)]


def _delimiter(text: str) -> str:
    """Choose the first delimiter that splits the most lines into mostly numbers."""

    def lines_split(delimiter: str) -> int:
        rests = (cells[1:] for _, cells in _split(text, delimiter))
        return sum(2 * sum(map(is_text, rest)) < len(rest) for rest in rests)

    present = [delimiter for delimiter in _DELIMITERS if delimiter in text]
    return max(present, key=lines_split) if len(present) > 1 else [*present, ","][0]


def _table(rows: list[Row]) -> list[Row]:
    """Return rows of one length, without titles, notes or margins, and with any names first."""
    filled = [i for i, row in enumerate(rows) if not _is_note(row.cells)]
    if not filled or all(is_text(cell) for _, cells in rows for cell in cells if cell):
        raise ValueError("the file holds no matrix")
    end = filled[-1] + 1
    # A state's name before empty cells is a row of zeros, not a note.
    while end < len(rows) and rows[end].cells[0] in set(rows[filled[0]].cells[1:]) - {""}:
        end += 1
    rows = [row for row in rows[filled[0] : end] if not _is_comment(row.cells)]
    rows = _without_axis_titles(rows)
    if is_text(rows[0].cells[0]) and rows[0].cells == [cells[0] for _, cells in rows[1:]]:
        rows[0].cells.insert(0, "")  # R writes no cell above the rows' names
    columns = list(zip_longest(*(cells for _, cells in rows), fillvalue=""))
    used = [column for column in columns if any(column)]
    numeric = sum(not all(map(is_text, column)) for column in used)
    # Without a header, the column of a state that is never entered may be blank too.
    if numeric < len(rows) and not _are_names([column[0] for column in used]):
        used = columns
    headings = {column[0] for column in used}
    used.sort(key=lambda column: not all(is_text(c) and c in headings for c in column[1:]))
    used = [column for i, column in enumerate(used) if not (i and _is_remarks(column, used[0]))]
    return [Row(line, [column[i] for column in used]) for i, (line, _) in enumerate(rows)]


def _without_axis_titles(rows: list[Row]) -> list[Row]:
    """Drop the line that a pivot table has above its header, or pandas prints below it."""
    if len(rows) < 3:
        return rows
    first, second = ([cell for cell in row.cells if cell] for row in rows[:2])
    if all(map(is_text, first + second)) and len(second) > len(first):
        return rows[1:]
    if _is_note(rows[1].cells) and second[0] not in first and len(rows) > len(first):
        return [rows[0], *rows[2:]]
    return rows


def _is_remarks(column: Sequence[str], names: Sequence[str]) -> bool:
    """Tell a column of words beside the named rows, under a heading that names none of them."""
    words = [cell for cell in column[1:] if cell]
    foreign = _key(column[0]) not in map(_key, names[1:]) and number(column[0]) is None
    return bool(words) and all(map(is_text, words)) and foreign and _are_names(names[1:])


def _is_comment(cells: Sequence[str]) -> bool:
    return cells[0].startswith("#") and _is_note(cells)


def _is_note(cells: Sequence[str]) -> bool:
    filled = [cell for cell in cells if cell]
    return is_text(filled[0]) and (len(filled) == 1 or filled[0].startswith("# "))


def _mostly_text(cells: Sequence[str]) -> bool:
    return 2 * sum(map(is_text, cells)) > len(cells)


def _are_names(cells: Sequence[str]) -> bool:
    """Tell names from probabilities: they are mostly text, or else distinct whole numbers."""
    if _mostly_text(cells):
        return True
    whole = all(is_text(cell) or cell.lstrip("-").isdecimal() for cell in cells)
    return whole and len(set(cells)) == len(cells) > 1


def _labels(table: list[Row]) -> tuple[list[str] | None, list[str] | None]:
    """Return the names in the header and those in the first column, where there are any."""
    top, side = table[0].cells, [cells[0] for _, cells in table]
    if len(top) == len(side) and not any(map(is_text, top + side)) and _rows_sum_to_one(table):
        return None, None
    if [cell.casefold() for cell in top[:2]] in _LIST_OF_MOVES and top[1] not in side:
        raise ValueError("this is a list of moves; give a matrix, with a column for each state")
    mirrored = top == side and len(set(top)) == len(top) > 1
    if number(top[0]) is None and (mirrored or _name_the_same(top[1:], side[1:])):
        return top[1:], side[1:]
    if mirrored and len(top) > 2 and _are_numbered(top[1:]) and _all_counts(table):
        raise ValueError(
            f"line {table[0].line} may hold counts or the states' numbers; "
            "leave its first cell empty if it is a header, or else add one"
        )
    if len(side) > len(top) and _stand_apart(top, table[1:]):
        return top, None
    if len(top) > len(side) and _stand_apart(side, [Row(n, cells[1:]) for n, cells in table]):
        return None, side
    if all(map(is_text, top)) or (names_a_total(top[-1]) and _are_names(top)):
        return top, None
    if len(side) > 1 and (
        all(map(is_text, side)) or (names_a_total(side[-1]) and _are_names(side))
    ):
        return None, side
    return None, None


def _name_the_same(top: list[str], side: list[str]) -> bool:
    """Tell whether a header and a first column both hold names."""
    if _mostly_text(top) and _mostly_text(side):
        return True
    columns, rows = set(map(_key, top)), set(map(_key, side))
    shared = (columns & rows) - {""}
    distinct = len(columns) == len(top) and len(rows) == len(side)
    named = all(is_text(cell) or (number(cell) or 0.0).is_integer() for cell in top + side)
    return distinct and named and 2 * len(shared) >= max(min(len(top), len(side)), 1)


def _stand_apart(cells: list[str], rest: list[Row]) -> bool:
    """Tell whether a spare row or column holds names. Beside counts, numbers may be more counts."""
    if _mostly_text(cells) or not _are_names(cells):
        return _mostly_text(cells)
    if not _all_counts(rest) or _rows_sum_to_one(rest):
        return True
    return _are_numbered([cell for cell in cells if not is_text(cell)])


def _are_numbered(cells: list[str]) -> bool:
    return any(cells == [str(first + i) for i in range(len(cells))] for first in (0, 1))


def _all_counts(table: list[Row]) -> bool:
    return all(count(cell) is not None for _, cells in table for cell in cells)


def _key(name: str) -> str | float:
    """Return what two spellings of a name share. Shifting a column in pandas turns 1 into 1.0."""
    value = number(name)
    return name.casefold() if value is None else value


def _rows_sum_to_one(table: list[Row]) -> bool:
    return all(near_one(sum(number(cell) or 0 for cell in cells)) for _, cells in table)


def _chain(tally: Tally) -> MarkovChain:
    header, side, (height, width) = tally.header, tally.side, tally.values.shape
    for name in (header or []) + (side or []):
        if name in _MISSING:
            raise ValueError(f"a state's name is missing ({name!r}); name it, or delete its moves")
    if height != width and not (header and side):
        raise ValueError(f"the matrix must be square, but it has {height} rows and {width} columns")
    order = _column_order(header, side, tally) if header and side else list(range(width))
    # The added column of zeros is that of any state that was never entered.
    matrix = np.pad(tally.probabilities(), [(0, 0), (0, 1)])[:, order]
    try:
        return MarkovChain(matrix, side or header)
    except RowError as error:
        raise ValueError(f"line {tally.lines[error.row]}: {error}") from None


def _column_order(header: list[str], side: list[str], tally: Tally) -> list[int]:
    """Return each row's column, or -1 where it has none."""
    if header == side:
        return list(range(len(header)))
    loosely = not set(header) <= set(side) and len(set(map(_key, header))) == len(header)
    key = _key if loosely else str
    columns = {key(name): column for column, name in enumerate(header)}
    if len(columns) < len(header):
        raise ValueError(f"the column {max(header, key=header.count)!r} is named more than once")
    order = [columns.pop(key(name), -1) for name in side]
    for row, name in enumerate(side):
        if order[row] < 0 and names_a_total(name):
            raise ValueError(f"line {tally.lines[row]}: put totals first or last, or delete them")
    if columns:
        name = header[min(columns.values())]
        if -1 in order:
            row = order.index(-1)
            place = f"line {tally.lines[row]}: the row {side[row]!r} has no column of its own, and "
        else:
            place = ""
        raise ValueError(
            f"{place}the column {name!r} has no row; if that state was never left and is "
            "absorbing, add its row, with 1 in its own column"
        )
    return order
