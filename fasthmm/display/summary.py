"""Tables and notes that show as plain text in a terminal, and as HTML in a notebook."""

import html
from collections.abc import Sequence
from typing import NamedTuple

from fasthmm.display.printable import printable
from fasthmm.display.tables import table


class Block(NamedTuple):
    """A table whose first column names its rows."""

    header: Sequence[str]
    rows: Sequence[Sequence[str]]


class Summary:
    """Paragraphs and tables. Print it, or leave it as a notebook cell's value."""

    def __init__(self, *parts: str | Block) -> None:
        self._parts = [part for part in parts if part]

    def __repr__(self) -> str:
        return "\n\n".join(
            "\n".join(map(printable, part.split("\n")))
            if isinstance(part, str)
            else table(*part, "<".ljust(len(part.header), ">"))
            for part in self._parts
        )

    def _repr_html_(self) -> str:
        return "".join(
            _paragraph(part) if isinstance(part, str) else _table(part) for part in self._parts
        )


def _escaped(text: str) -> str:
    # A notebook takes what stands between dollar signs for a formula.
    return html.escape(text).replace("$", "<span>$</span>")


def _paragraph(text: str) -> str:
    return "<p>{}</p>".format(_escaped(text).replace("\n", "<br>"))


def _table(block: Block) -> str:
    def row(cells: Sequence[str], tag: str) -> str:
        return "<tr>{}</tr>".format("".join(f"<{tag}>{_escaped(cell)}</{tag}>" for cell in cells))

    body = "".join(row(cells, "td") for cells in block.rows)
    return f"<table><thead>{row(block.header, 'th')}</thead><tbody>{body}</tbody></table>"
