"""Every generated table of the docs, by the name of its block."""

import os
from collections.abc import Callable, Sequence
from functools import partial
from statistics import geometric_mean
from typing import NamedTuple

from benchmarks import contenders as by
from benchmarks.cells import CELLS, matches
from benchmarks.jobs.estimators import multiply_adds
from benchmarks.report.tables import Table, number, quantity
from benchmarks.tracker.store import Measurement, Results

_WRITERS: dict[str, Callable[[Measurement, str], str]] = {
    "step": lambda found, unit: quantity(found.cost, unit),
    "call": lambda found, unit: quantity(found.best, unit),
    "second": lambda found, unit: number(1 / found.cost),
}


class Block(NamedTuple):
    """A table, made from the results of the cells that `patterns` name."""

    patterns: Sequence[str]
    tabulate: Callable[[Results], Table]


def speedup(
    row: dict[str, Measurement], slow: Sequence[by.Contender], fast: by.Contender = by.OURS
) -> float | None:
    """Return the cost of the best of `slow` over that of `fast`, if they were measured."""
    costs = [row[who.name].cost for who in slow if who.name in row]
    return min(costs) / row[fast.name].cost if costs and fast.name in row else None


def costs(results: Results, per: str = "step") -> Table:
    """Tabulate each contender's cost, then the ratios to ours with their geometric means."""
    rows = [(row, CELLS[name].unit) for name, row in results.items()]
    entrants = dict.fromkeys(who for name in results for who in CELLS[name].contenders)
    shared = os.path.commonprefix([*results]).rfind("/") + 1
    columns, means = {"Cell": [name[shared:] for name in results]}, {}
    for who in entrants:
        columns[who.name] = [
            _WRITERS[per](row[who.name], unit) if who.name in row else "" for row, unit in rows
        ]
    for who in list(entrants)[1:]:
        pair = ([by.OURS], who) if who.threads > 1 else ([who], by.OURS)
        ratios = [None if unit == "%" else speedup(row, *pair) for row, unit in rows]
        heading = "Gain from two" if who.threads > 1 else f"× {who.name}"
        columns[heading] = [number(ratio) if ratio else "" for ratio in ratios]
        if sum(map(bool, ratios)) > 1:
            means |= {
                "Cell": "Geometric mean",
                heading: number(geometric_mean(filter(None, ratios))),
            }
    header = [heading for heading, column in columns.items() if any(column)]
    footer = [[means.get(heading, "") for heading in header]] if means else []
    return Table(header, [*zip(*map(columns.get, header), strict=True), *footer])


class Figure(NamedTuple):
    """A ratio over the cells that a pattern names."""

    title: str
    pattern: str
    slow: Sequence[by.Contender]
    fast: by.Contender = by.OURS

    def row(self, results: Results) -> list[str]:
        ratios = {}
        for name, row in results.items():
            # A `decode` cell may lack hmmlearn's log mode, which shares the other's routine.
            slow = [
                by.SCALING if who == by.LOG and who.name not in row else who for who in self.slow
            ]
            if matches(name, [self.pattern]) and (ratio := speedup(row, slow, self.fast)):
                ratios[name] = ratio
        weakest = min(ratios, key=ratios.__getitem__)
        write = "{:.1%}".format if by.PEAK in self.slow else lambda ratio: f"{number(ratio)}×"
        worst = f"{write(ratios[weakest])}, {weakest}" if len(ratios) > 1 else ""
        return [self.title, write(geometric_mean(ratios.values())), worst]


def _figures(*figures: Figure) -> Block:
    header = ["Figure", "Measured", "Weakest cell"]
    return Block(
        [figure.pattern for figure in figures],
        lambda results: Table(header, [figure.row(results) for figure in figures]),
    )


def _peak(results: Results) -> Table:
    rate = max(
        multiply_adds(*CELLS[name].job.args) / row[by.PEAK.name].cost
        for name, row in results.items()
    )
    return Table(["The peak", "Measured"], [["Multiply-adds a second", f"{rate / 1e9:.1f}e9"]])


def _compilation(results: Results) -> Table:
    """Tabulate what first calls took beyond the best ones: compiling, or loading from a cache."""
    rows = []
    for name in by.OURS.name, by.DYNAMAX.name, by.QUANTECON.name:
        extras = [row[name].first - row[name].best for row in results.values() if name in row]
        rows.append([name, str(len(extras)), *(quantity(f(extras), "s") for f in (sum, max))])
    return Table(["First calls' extra time", "Cells", "In all", "Longest"], rows)


def _long(results: Results) -> Table:
    rows = []
    for method in dict.fromkeys(name.split("/")[1] for name in results):
        peak, short, long = (
            results[f"long/{method}/{part}"][by.OURS.name].cost
            for part in ("memory", "T1e6", "T1e8")
        )
        times = quantity(short, "s"), quantity(long, "s"), f"{number(long / short)}×"
        rows.append([method, quantity(peak, "B"), *times])
    return Table(["Method", "Peak memory", "Step, T = 1e6", "Step, T = 1e8", "Ratio"], rows)


def _dask(results: Results) -> Table:
    table = costs(results, per="call")
    step, overhead = (
        results[f"dask/{n}"][by.OURS.name].cost for n in ("fit", "overhead/100-shards")
    )
    estimate = [
        "Estimate: steps below which 100 workers are half idle",
        number(100 * overhead / step),
    ]
    return Table(table.header, [*table.rows, [*estimate, "", ""]])


_KERNEL_GROUPS = (
    *("grid", "length", "states", "lattice", "call", "threads", "gaussian", "family"),
    *("default-fit", "accelerate", "banded", "online", "chain", "tagger", "startup/warm"),
)
_per_call, _per_second = partial(costs, per="call"), partial(costs, per="second")

BLOCKS = {
    "grid": _figures(
        Figure("Over hmmlearn's faster mode", "grid", by.HMMLEARN),
        Figure("Over hmmlearn's default mode", "grid", [by.LOG]),
        Figure("Over the fastest peer", "grid", by.PEERS),
        Figure("Share of the peak: score and fit", "grid/[sf]*/short", [by.PEAK]),
        Figure("Share of the peak: decode", "grid/decode/short", [by.PEAK]),
    ),
    "peak": Block(["grid/*/K64", "grid/*/K256"], _peak),
    "sweeps": _figures(
        Figure("Sweep over T, over the fastest peer", "length", by.PEERS),
        Figure("Sweep over K, over the fastest peer", "states", by.PEERS),
    ),
    "ten-steps": Block(["length/*/T10"], _per_call),
    "calls": _figures(
        Figure("Log lattices from K = 16, over hmmlearn", "lattice/*/K??*", [by.LOG]),
        Figure("One 20-step call, over hmmlearn", "call", by.HMMLEARN),
        Figure("Two threads, over one", "threads", [by.OURS], by.TWO_THREADS),
    ),
    "families": _figures(
        Figure("Gaussian grid, over hmmlearn's faster mode", "gaussian", by.HMMLEARN),
        Figure("Other families, over hmmlearn's faster mode", "family", by.HMMLEARN),
        Figure("Default GaussianHMM.fit, over hmmlearn's", "default-fit", [by.LOG]),
        Figure("The same, over hmmlearn's faster mode", "default-fit", by.HMMLEARN),
    ),
    "accelerate": _figures(
        Figure("Short sequences, log mode", "accelerate/*/short", [by.LOG], by.FAST_LOG),
        Figure("Short sequences, scaling", "accelerate/*/short", [by.SCALING], by.FAST_SCALING),
        Figure("Long sequences, log mode", "accelerate/*/long", [by.LOG], by.FAST_LOG),
        Figure("Long sequences, scaling", "accelerate/*/long", [by.SCALING], by.FAST_SCALING),
    ),
    "features": _figures(
        Figure("Banded K = 4,096, over its dense self", "banded", [by.DENSE]),
        Figure("Online step, over hmmlearn's score", "online", by.HMMLEARN),
    ),
    "chain": Block(["chain"], costs),
    "startup": Block(["startup"], costs),
    "compilation": Block(_KERNEL_GROUPS, _compilation),
    "memory": Block(["memory"], costs),
    "accuracy": Block(["accuracy/upos"], costs),
    "tag-sets": Block(["accuracy/other"], costs),
    "tokens": Block(["accuracy/tokens"], costs),
    "lists": Block(["lists"], _per_second),
    "training": Block(["training"], _per_call),
    "files": Block(["files/fr_sequoia", "files/en_ewt"], _per_second),
    "files-memory": Block(["files/memory"], costs),
    "cluster": Block(["cluster"], _per_call),
    "long": Block(["long"], _long),
    "dask": Block(["dask"], _dask),
}
