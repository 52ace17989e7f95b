"""A table for each group of cells, and one for the cost of compiling."""

from benchmarks import contenders as by
from benchmarks.cells import CELLS, select
from benchmarks.report.figures import speedup
from benchmarks.report.tables import Table, number, quantity
from benchmarks.results import Results

# A heading, the slower contenders and the faster one. A column with no value is left out.
_RATIOS = (
    ("× hmmlearn", by.HMMLEARN, by.OURS),
    ("× dynamax", [by.DYNAMAX], by.OURS),
    ("× QuantEcon", [by.QUANTECON], by.OURS),
    ("× dense", [by.DENSE], by.OURS),
    ("× 1 thread", [by.OURS], by.TWO_THREADS),
    ("Share of peak", [by.PEAK], by.OURS),
)
_ACCELERATED_RATIOS = (
    ("× scaling", [by.SCALING], by.FAST_SCALING),
    ("× log", [by.LOG], by.FAST_LOG),
)
_PER_CALL = {"call"}


def group_table(group: str, results: Results) -> Table:
    """Tabulate each contender's cost for a step, and the ratios between them."""
    cells = [cell for cell in select([group]) if cell.name in results]
    cells.sort(key=lambda cell: cell.name.split("/")[1:-1])
    rows = [results[cell.name] for cell in cells]
    columns = {"Cell": [cell.name.partition("/")[2] for cell in cells]}
    for name in by.CONTENDERS:
        columns[name] = [
            quantity(row[name].best if group in _PER_CALL else row[name].cost, cell.job.unit)
            if name in row and name != by.PEAK
            else ""
            for cell, row in zip(cells, rows, strict=True)
        ]
    for heading, slow, fast in _ACCELERATED_RATIOS if group == "accelerate" else _RATIOS:
        write = "{:.0%}".format if slow == [by.PEAK] else number
        ratios = (speedup(row, slow, fast) for row in rows)
        columns[heading] = [write(ratio) if ratio else "" for ratio in ratios]
    shown = {heading: column for heading, column in columns.items() if any(column)}
    return Table(list(shown), list(zip(*shown.values(), strict=True)))


def compilation_table(results: Results) -> Table:
    """Tabulate what first calls took beyond the best ones: compiling, or loading from a cache."""
    rows = []
    for name in by.OURS, by.DYNAMAX, by.QUANTECON:
        extras = [
            row[name].first - row[name].best
            for cell, row in results.items()
            if name in row and CELLS[cell].job.repeatable
        ]
        if extras:
            rows.append(
                [name, str(len(extras)), quantity(sum(extras), "s"), quantity(max(extras), "s")]
            )
    return Table(["First calls' extra time", "Cells", "In all", "Longest"], rows)
