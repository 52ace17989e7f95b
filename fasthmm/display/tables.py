"""Plain tables, in which users' text stays text and nothing is cut short."""

from collections.abc import Iterable, Sequence

from rich.cells import cell_len

from fasthmm.display.printable import printable


def table(header: Sequence[str], body: Iterable[Sequence[object]], sides: str) -> str:
    """Align columns with spaces; `sides` has "<" or ">" for each."""
    rows = [
        [f"{value:,}" if isinstance(value, int) else printable(str(value)) for value in row]
        for row in (header, *body)
    ]
    widths = [max(map(cell_len, column)) for column in zip(*rows, strict=True)]
    return "\n".join("  ".join(map(_aligned, row, widths, sides)).rstrip() for row in rows)


def _aligned(cell: str, width: int, side: str) -> str:
    padding = " " * (width - cell_len(cell))
    return cell + padding if side == "<" else padding + cell
