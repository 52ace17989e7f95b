"""Tables of text, for a terminal or for Markdown, and the numbers in them."""

import re
from collections.abc import Sequence
from typing import NamedTuple

_PREFIXES = {"s": ("n", "µ", "m", ""), "B": ("", "k", "M", "G")}


class Table(NamedTuple):
    header: Sequence[str]
    rows: Sequence[Sequence[str]]

    def _numeric(self) -> list[bool]:
        columns = zip(self.header, *self.rows, strict=True)
        return [all(not cell or cell[0].isdigit() for cell in column[1:]) for column in columns]

    def text(self) -> str:
        lines = [self.header, *self.rows]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        formats = [
            f"{'>' if right else '<'}{width}"
            for right, width in zip(self._numeric(), widths, strict=True)
        ]
        return "\n".join("  ".join(map(format, line, formats)).rstrip() for line in lines)

    def markdown(self) -> str:
        rule = ["---:" if right else "---" for right in self._numeric()]
        header, *rows = (
            [re.sub(r"([\\|*<`\[]|\b_|_\b)", r"\\\1", cell) for cell in line]
            for line in (self.header, *self.rows)
        )
        return "\n".join(f"| {' | '.join(line)} |" for line in (header, rule, *rows))


def number(value: float) -> str:
    """Write three significant digits, with no exponent."""
    rounded = float(f"{value:.3g}")
    return f"{rounded:,.0f}" if rounded >= 100 else f"{rounded:#.3g}"


def quantity(value: float, unit: str) -> str:
    """Write a percentage ("%"), or seconds ("s") or bytes ("B") with a prefix that suits them."""
    if unit == "%":
        return f"{value:.2f}%"
    value = float(f"{value:.3g}") * (1e9 if unit == "s" else 1)
    for prefix in _PREFIXES[unit][:-1]:
        if value < 999.5:
            return f"{number(value)} {prefix}{unit}"
        value /= 1000
    return f"{number(value)} {_PREFIXES[unit][-1]}{unit}"
