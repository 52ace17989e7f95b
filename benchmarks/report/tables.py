"""Results as tables, for a terminal and for the docs alike."""

import re
from collections.abc import Mapping, Sequence
from itertools import chain
from statistics import geometric_mean

from benchmarks import contenders as by
from benchmarks.cells import CELLS, within
from benchmarks.jobs.estimators import multiply_adds
from benchmarks.tracker.history import Record
from benchmarks.tracker.store import Growth, Measurement, Results

_MARKUP = re.compile(r"[\\|*<`\[]|\b_|_\b")
_PREFIXES = {"s": ("n", "µ", "m", ""), "B": ("", "k", "M", "G")}
RESOURCES = {"s": "time", "B": "memory"}
_WRITERS = {
    "step": lambda found, unit: quantity(found.cost, unit),
    "call": lambda found, unit: quantity(found.best, unit),
    "second": lambda found, unit: number(1 / found.cost),
}


def table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    """Write aligned Markdown, with numbers to the right. A column with no value is left out."""
    columns = []
    for column in filter(lambda column: any(column[1:]), zip(header, *rows, strict=True)):
        heading, *cells = texts = [_MARKUP.sub(r"\\\g<0>", text) for text in column]
        width, numeric = max(3, *map(len, texts)), all(c[0].isdigit() for c in cells if c)
        rule, pad = ("--:".rjust(width, "-"), str.rjust) if numeric else ("-" * width, str.ljust)
        columns.append([pad(text, width) for text in (heading, rule, *cells)])
    return "\n".join(f"| {' | '.join(line)} |" for line in zip(*columns, strict=True))


def number(value: float) -> str:
    """Write three significant digits, with no exponent."""
    rounded = float(f"{value:.3g}")
    return f"{rounded:,.0f}" if rounded >= 100 else f"{rounded:#.3g}"


def quantity(value: float, unit: str) -> str:
    """Write a percentage ("%"), or seconds ("s") or bytes ("B") with a prefix that suits them."""
    if unit == "%":
        return f"{value:.2f}%"
    value = float(f"{value:.3g}") * (1e9 if unit == "s" else 1)
    power = sum(value >= 999.5 * 1000**i for i in range(3))
    return f"{number(value / 1000**power)} {_PREFIXES[unit][power]}{unit}"


def change(ratio: float) -> str:
    """Write a ratio as the percentage by which it is above or below 1."""
    return f"{ratio - 1:+.{0 if abs(ratio - 1) >= 0.05 else 2}%}"


def _sides(rival: str) -> tuple[str, str]:
    return (rival, by.BASES[rival]) if rival in by.BASES else (by.OURS.name, rival)


def speedup(cell: str, row: dict[str, Measurement], rival: str) -> float | None:
    """Return our speed over a rival's or a team's best, or a variant's over its base's."""
    fast, slow = _sides(rival)
    # hmmlearn's modes share one Viterbi routine, so one of them stands for both.
    if slow == by.LOG.name and slow not in row and "/decode/" in cell:
        slow = by.SCALING.name
    costs = [row[name].cost for name in by.TEAMS.get(slow, [slow]) if name in row]
    comparable = costs and fast in row and CELLS[cell].unit != "%"
    return min(costs) / row[fast].cost if comparable else None


def costs(results: Results, per: str = "step") -> str:
    """Tabulate each contender's cost for a "step" or a "call", or steps a "second"; then ratios."""
    names, rows = list(dict.fromkeys(chain(*results.values()))), []
    for cell, row in results.items():
        figures = [_WRITERS[per](row[n], CELLS[cell].unit) if n in row else "" for n in names]
        gains = [f"{number(g)}×" if (g := speedup(cell, row, n)) else "" for n in names[1:]]
        rows.append([cell.split("/", 1)[1], *figures, *gains])
    titles = [f"Gain of {name}" if name in by.BASES else f"Over {name}" for name in names[1:]]
    return table(["Cell", *names, *titles], rows)


def ratios(results: Results, figures: Sequence[Sequence[str]]) -> str:
    """Tabulate the geometric mean and the weakest cell of each figure: a pattern and a rival."""
    rows = []
    for pattern, rival in figures:
        cells = within(results, [pattern]).items()
        if gains := {cell: gain for cell, row in cells if (gain := speedup(cell, row, rival))}:
            mean, weakest = geometric_mean(gains.values()), min(gains, key=gains.__getitem__)
            worst = f"{number(gains[weakest])}×, {weakest}" if len(gains) > 1 else ""
            rows.append([pattern, " over ".join(_sides(rival)), f"{number(mean)}×", worst])
    return table(["Cells", "Gain of", "Mean", "Weakest cell"], rows)


def summary(group: str, results: Results) -> str:
    """Tabulate a group's costs, and its ratios to every rival and whole team that was measured."""
    names = list(dict.fromkeys(chain(*results.values())))
    names += [team for team, members in by.TEAMS.items() if {*members} <= {*names}]
    means = ratios(results, [(group, name) for name in names[1:]])
    return f"{group}\n{costs(results)}\n\n{means}".strip()


def growth(found: dict[str, dict[str, Growth]]) -> str:
    """Tabulate how each cell's time and memory grow, with the flagged cells first."""
    rows = []
    for cell, row in found.items():
        texts = []
        for unit in RESOURCES:
            costs = [quantity(cost, unit) for cost in row[unit].costs] if unit in row else []
            texts += [", ".join(costs), f"{row[unit].power:.2f}" if costs else ""]
        sizes = ", ".join(f"{size:.3g}" for size in max(grown.sizes for grown in row.values()))
        steep = " and ".join(RESOURCES[unit] for unit in row if row[unit].flagged)
        rows.append([cell, sizes, *texts, steep and f"FLAGGED: {steep}"])
    header = ["Cell", "Sizes", "Time", "Power", "Memory", "Power", "Verdict"]
    return table(header, sorted(rows, key=lambda row: not row[-1]))


def steps(records: Sequence[Record], subjects: Mapping[str, str]) -> str:
    """Tabulate every lasting change, between the two stored runs that it lies between."""
    rows = []
    for record in records:
        for step in record.steps:
            before, run = record.runs[step.at - 1 : step.at + 1]
            figures = change(step.ratio), f"{step.confidence:.0%}"
            causes = subjects.get(run.commit, ""), ", ".join(record.upgrades(step))
            rows.append([record.cell.name, *figures, before.label, run.label, *causes])
    return table(["Cell", "Change", "Confidence", "After", "At", "Subject", "New libraries"], rows)


def peak(results: Results) -> str:
    """Say how many multiply-adds the peak does in a second."""
    work = {cell: multiply_adds(*CELLS[cell].job.args) for cell in results}
    rate = max(work[cell] / row[by.PEAK.name].cost for cell, row in results.items())
    return f"The peak is {rate / 1e9:.1f}e9 multiply-adds a second."


def compilation(results: Results) -> str:
    """Tabulate what first calls took beyond the best ones: compiling, or loading from a cache."""
    rows = []
    for name in by.OURS.name, by.DYNAMAX.name, by.QUANTECON.name:
        extras = [row[name].first - row[name].best for row in results.values() if name in row]
        rows.append([name, str(len(extras)), *(quantity(f(extras), "s") for f in (sum, max))])
    return table(["First calls' extra time", "Cells", "In all", "Longest"], rows)
