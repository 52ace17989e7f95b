"""The headline figures, each held against its goal."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import geometric_mean

from benchmarks import contenders as by
from benchmarks.cells import CELLS, select
from benchmarks.report.tables import Table, number, quantity
from benchmarks.results import Measurement, Results


def speedup(row: dict[str, Measurement], slow: Sequence[str], fast: str = by.OURS) -> float | None:
    """Return the cost of the best of `slow` over that of `fast`, if they were measured."""
    costs = [row[name].cost for name in slow if name in row]
    return min(costs) / row[fast].cost if costs and fast in row else None


@dataclass(frozen=True)
class Figure:
    """A ratio over some cells, with goals for its geometric mean and for its weakest cell."""

    title: str
    patterns: Sequence[str]
    slow: Sequence[str]
    least: float | None = None
    mean: float | None = None
    fast: str = by.OURS

    def row(self, results: Results) -> list[str] | None:
        cells = select(self.patterns)
        rivals = {cell.name: [n for n in self.slow if n in cell.contenders] for cell in cells}
        # hmmlearn's modes share one Viterbi routine, so one of them stands for both.
        ratios = {
            name: ratio
            for name, slow in rivals.items()
            if (ratio := speedup(results.get(name, {}), slow or [by.SCALING], self.fast))
        }
        if not ratios:
            return None
        mean, weakest = geometric_mean(ratios.values()), min(ratios, key=ratios.__getitem__)
        complete = all(results.get(name, {}).keys() >= {*slow} for name, slow in rivals.items())
        missed = ratios[weakest] < (self.least or 0) or (complete and mean < (self.mean or 0))
        goals = [f"mean {self._write(self.mean, 'g')}"] if self.mean else []
        goals += [f"each {self._write(self.least, 'g')}"] if self.least else []
        state = "missed" if missed else "met" if complete else "partly measured"
        return [
            self.title,
            self._write(mean),
            f"{self._write(ratios[weakest])}, {weakest}" if len(cells) > 1 else "",
            f"{', '.join(goals)}: {state}" if goals else "" if complete else state,
        ]

    def _write(self, ratio: float, style: str = "") -> str:
        value, sign = (100 * ratio, "%") if self.slow == [by.PEAK] else (ratio, "×")
        return (format(value, style) if style else number(value)) + sign


def _short(*operations: str) -> list[str]:
    return [f"grid/{operation}/short/K{k}" for operation in operations for k in (64, 256)]


FIGURES = (
    Figure("Categorical grid, over hmmlearn's faster mode", ["grid"], by.HMMLEARN, 5, 22),
    Figure("Categorical grid, over hmmlearn's default mode", ["grid"], [by.LOG]),
    Figure("Categorical grid, over the fastest peer", ["grid"], by.PEERS, 1.2, 8),
    Figure("Share of the peak: score and fit", _short("score", "fit"), [by.PEAK], 0.6),
    Figure("Share of the peak: decode", _short("decode"), [by.PEAK], 0.5),
    Figure("Sweep over T, over the fastest peer", ["length"], by.PEERS),
    Figure("Sweep over K, over the fastest peer", ["states"], by.PEERS),
    Figure("Log lattices from K = 16, over hmmlearn", ["lattice/*/K??*"], [by.LOG], 10),
    Figure("One 20-step call, over hmmlearn", ["call"], by.HMMLEARN, 5),
    Figure("Two threads, over one", ["threads"], [by.OURS], 1.7, fast=by.TWO_THREADS),
    Figure("Gaussian grid, over hmmlearn's faster mode", ["gaussian"], by.HMMLEARN, 3, 20),
    Figure("Other families, over hmmlearn's faster mode", ["family"], by.HMMLEARN, 3),
    Figure("Default GaussianHMM.fit, over hmmlearn's", ["default-fit"], [by.LOG]),
    *(
        Figure(
            f"accelerate() on {shape} sequences, over hmmlearn in {mode} mode",
            [f"accelerate/*/{shape}"],
            [plain],
            fast=accelerated,
        )
        for shape in ("short", "long")
        for mode, plain, accelerated in [
            ("log", by.LOG, by.FAST_LOG),
            ("scaling", by.SCALING, by.FAST_SCALING),
        ]
    ),
    Figure("Banded K = 4,096, over its dense self", ["banded"], [by.DENSE], 100),
    Figure("Online step, over hmmlearn's score", ["online"], by.HMMLEARN, 10),
    Figure("Stationary distribution, over QuantEcon", ["chain/stationary"], [by.QUANTECON], 2),
    Figure("Simulation, over QuantEcon", ["chain/simulate"], [by.QUANTECON], 1),
    Figure("Warm start-up of viterbi, over hmmlearn", ["startup/warm/viterbi"], by.HMMLEARN, 1),
    Figure("Peak memory, hmmlearn's over ours", ["memory"], by.HMMLEARN),
)

# Durations with a ceiling in seconds.
DURATIONS = (
    ("First ever run of viterbi, compiling", "startup/cold/viterbi", 20),
    ("Structure of a sparse chain of a million states", "chain/structure/K1000000", 10),
)


def headline(results: Results) -> Table:
    """Tabulate every figure of which some cell was measured."""
    rows = [row for figure in FIGURES if (row := figure.row(results))]
    for title, name, ceiling in DURATIONS:
        if name in results:
            seconds = results[name][by.OURS].best
            state = "met" if seconds < ceiling else "missed"
            rows.append([title, quantity(seconds, "s"), "", f"under {ceiling} s: {state}"])
    rates = [
        CELLS[name].job.multiply_adds / row[by.PEAK].best
        for name, row in results.items()
        if by.PEAK in row
    ]
    if rates:
        rows.append(["The peak, in multiply-adds a second", f"{max(rates) / 1e9:.1f}e9", "", ""])
    return Table(["Figure", "Measured", "Weakest cell", "Goal"], rows)
