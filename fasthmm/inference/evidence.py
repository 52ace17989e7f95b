"""What the observations say about each state, served to the recursions a block at a time."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from fasthmm.arrays import Array, Bools, Floats, Ints, frozen
from fasthmm.inference import checks
from fasthmm.inference.scratch import NO_VALUES, Slot, aligned, counting, scratch, zeros
from fasthmm.inference.transitions import dense_layout
from fasthmm.kernels.recursions.counts import scatter_rows
from fasthmm.kernels.recursions.layout import padded_width
from fasthmm.kernels.recursions.offsets import add_to_steps
from fasthmm.kernels.recursions.tables import (
    exponentiate_rows,
    gather_columns,
    pad_logs,
    restrict_logs,
)

_STRIP_CELLS = 2**15
_FEW_CELLS = 2**10


def _in_turn(work: Callable[[int], None], items: range) -> None:
    for item in items:
        work(item)


class Evidence(ABC):
    """The emission likelihoods of `n_steps` observations under `n_states` states.

    Blocks are (table, rows): step ``lo + t`` has the padded row ``table[rows[t]]``. Methods are
    called from several threads at once.

    Attributes
    ----------
    step_cost : int
        Roughly the multiply-adds that one step's likelihoods take.
    most_steps : int
        The longest block that it should be asked for.
    statistics_rows : int
        The size of the statistics in rows of states.
    ceiling : float
        The largest log-likelihood, where the user chose it; densities are never very large.
    """

    step_cost = 0
    most_steps = 2**17
    statistics_rows = 0
    ceiling = 0.0

    def __init__(self, n_steps: int, n_states: int) -> None:
        self.n_steps = n_steps
        self.n_states = n_states
        self.width = padded_width(n_states)

    @abstractmethod
    def logs(self, lo: int, hi: int) -> tuple[Floats, Ints]:
        """The log-likelihoods of the steps ``lo:hi``. They last until this thread's next call."""

    def likelihoods(self, lo: int, hi: int, slot: Slot | None) -> tuple[Floats, Floats, Ints]:
        """(table, shifts, rows): the likelihoods, each row over exp(shift).

        They last as long as `slot`, or without one as long as `logs`.
        """
        logs, rows = self.logs(lo, hi)
        table = slot.take("likelihoods", self.width) if slot else logs
        shifts = scratch("shifts", 1, hi - lo)[0]
        exponentiate_rows(dense_layout(self.width))(logs, table, shifts)
        return table, shifts, rows

    def prepare_logs(self, run: Callable[..., None]) -> None:  # noqa: B027
        """Do ahead what `logs` needs only once, sharing it out through ``run(work, items)``."""

    def new_statistics(self) -> Any:
        """Empty emission statistics, which support ``+=``."""
        return 0

    def added(self, statistics: Any, lo: int, hi: int, posteriors: Floats) -> Any:
        """`statistics`, perhaps in place, plus the steps ``lo:hi`` with posteriors (n, width)."""
        return statistics


class GivenLogs(NamedTuple):
    """Checked log-likelihoods (m, K), and the largest of them if that is above 0."""

    values: Array
    ceiling: float

    @classmethod
    def checked(cls, name: str, log_emissions: Any, n_states: int) -> "GivenLogs":
        """Check the argument `name`."""
        logs, ceiling = checks.real_array(name, log_emissions), 0.0
        if logs.ndim != 2 or logs.shape[1] != n_states:
            raise ValueError(
                f"{name} must have the shape (n, {n_states}), a column for each state, "
                f"not {logs.shape}"
            )
        for rows in checks.row_blocks(logs):
            block = logs[rows]
            # On a few values, a reduction takes several times as long to begin.
            largest = float(block.item(block.argmax()) if block.size < _FEW_CELLS else block.max())
            if not largest < np.inf:
                rule = "a log-likelihood must be a number or -inf"
                checks.refuse_where(name, block, ~(block < np.inf), rule, rows.start)
            ceiling = max(ceiling, largest)
        return cls(logs, ceiling)


class LogMatrix(Evidence):
    """Log-likelihoods that are given for every step, as an (n, K) array."""

    def __init__(self, given: GivenLogs) -> None:
        super().__init__(*given.values.shape)
        self._logs, self.ceiling = given

    def logs(self, lo: int, hi: int) -> tuple[Floats, Ints]:
        """See `Evidence.logs`."""
        table = scratch("logs", hi - lo, self.width)
        pad_logs(frozen(self._logs[lo:hi], np.float64), table)
        return table, counting(hi - lo)

    def likelihoods(self, lo: int, hi: int, slot: Slot | None) -> tuple[Floats, Floats, Ints]:
        """See `Evidence.likelihoods`. Rows that need no padding are read where they lie."""
        if self.n_states < self.width:
            return super().likelihoods(lo, hi, slot)
        table = (slot or Slot(0, hi - lo, hi - lo)).take(
            "likelihoods" if slot else "logs", self.width
        )
        logs, shifts = frozen(self._logs[lo:hi], np.float64), scratch("shifts", 1, hi - lo)[0]
        exponentiate_rows(dense_layout(self.width))(logs, table, shifts)
        return table, shifts, counting(hi - lo)


class _Symbols(Evidence):
    """Symbols that pick rows of a table. The statistics are each symbol's expected counts.

    Each form of the table is prepared on first use, into `tables` if the caller keeps them.
    Otherwise, with fewer steps than symbols, a table has a row for each step instead, so that a
    short call does not pay for a large vocabulary.
    """

    def __init__(
        self,
        symbols: Array,
        missing: Bools | None,
        shape: tuple[int, int],
        tables: dict[str, Any] | None,
    ) -> None:
        self._n_symbols, n_states = shape
        super().__init__(len(symbols), n_states)
        self.statistics_rows = self._n_symbols
        self._symbols = symbols
        self._missing = missing
        self._by_step = tables is None and len(symbols) < self._n_symbols
        self._tables = {} if tables is None else tables

    def _prepared(self, form: str, prepare: Callable[[], Any]) -> Any:
        if form not in self._tables:
            with self._tables.setdefault("lock", threading.Lock()):
                if form not in self._tables:
                    self._tables[form] = prepare()
        return self._tables[form]

    @abstractmethod
    def _log_table(self) -> Floats: ...

    @abstractmethod
    def _likelihood_table(self) -> tuple[Floats, Floats]: ...

    def _symbols_in(self, lo: int, hi: int) -> Ints:
        """The symbols as int64, with `n_symbols` for a missing one."""
        symbols = frozen(self._symbols[lo:hi], np.int64)
        if self._missing is None:
            return symbols
        return frozen(np.where(self._missing[lo:hi], self._n_symbols, symbols), np.int64)

    def _rows(self, lo: int, hi: int) -> Ints:
        return counting(hi)[lo:] if self._by_step else self._symbols_in(lo, hi)

    def logs(self, lo: int, hi: int) -> tuple[Floats, Ints]:
        return self._prepared("logs", self._log_table), self._rows(lo, hi)

    def likelihoods(self, lo: int, hi: int, slot: Slot | None) -> tuple[Floats, Floats, Ints]:
        table, shifts = self._prepared("likelihoods", self._likelihood_table)
        return table, shifts, self._rows(lo, hi)

    def new_statistics(self) -> Floats:
        """(n_symbols + 1, width) counts; the last row is that of the missing steps."""
        return zeros(self._n_symbols + 1, self.width)

    def added(self, statistics: Any, lo: int, hi: int, posteriors: Floats) -> Any:
        scatter_rows(dense_layout(self.width))(posteriors, self._symbols_in(lo, hi), statistics)
        return statistics


class LogTable(_Symbols):
    """Checked symbols (n,) and a (V, K) table of their log-likelihoods."""

    def __init__(self, given: GivenLogs, symbols: Array) -> None:
        super().__init__(symbols, None, given.values.shape, None)
        self._given, self.ceiling = given

    def _log_table(self) -> Floats:
        used = self._given[self._symbols_in(0, self.n_steps)] if self._by_step else self._given
        table = aligned(len(used), self.width)
        pad_logs(frozen(used, np.float64), table)
        return table

    def _likelihood_table(self) -> tuple[Floats, Floats]:
        table = self._log_table()
        shifts = np.empty(len(table))
        exponentiate_rows(dense_layout(self.width))(table, table, shifts)
        return table, shifts


class ProbabilityTable(_Symbols):
    """Checked symbols (n,), some perhaps `missing`, and their (K, V) emission probabilities."""

    def __init__(
        self,
        emissionprob: Floats,
        symbols: Array,
        missing: Bools | None,
        tables: dict[str, Any] | None,
    ) -> None:
        super().__init__(symbols, missing, emissionprob.shape[::-1], tables)
        self._probabilities = emissionprob

    def _gathered(self, logs: bool, run: Callable[..., None] = _in_turn) -> Floats:
        used = self._symbols_in(0, self.n_steps) if self._by_step else counting(self._n_symbols + 1)
        table, size = aligned(len(used), self.width), max(8, _STRIP_CELLS // self.width)

        def fill(first: int) -> None:
            strip = table[first : first + size]
            gather_columns(self._probabilities, used[first : first + size], strip)
            if logs:
                # NumPy's logarithm, because it is the one that decides hmmlearn's Viterbi ties.
                with np.errstate(divide="ignore"):
                    np.log(strip, out=strip)

        run(fill, range(0, len(used), size))
        return table

    def prepare_logs(self, run: Callable[..., None]) -> None:
        """See `Evidence.prepare_logs`."""
        if "logs" not in self._tables:
            self._tables["logs"] = self._gathered(True, run)

    def _log_table(self) -> Floats:
        return self._gathered(logs=True)

    def _likelihood_table(self) -> tuple[Floats, Floats]:
        return self._gathered(logs=False), NO_VALUES


class _Amended(Evidence):
    """Other evidence, whose logarithms a subclass changes."""

    def __init__(self, evidence: Evidence) -> None:
        super().__init__(evidence.n_steps, evidence.n_states)
        self._evidence = evidence
        self.step_cost = evidence.step_cost
        self.most_steps = evidence.most_steps
        self.statistics_rows = evidence.statistics_rows
        self.ceiling = evidence.ceiling

    def new_statistics(self) -> Any:
        return self._evidence.new_statistics()

    def added(self, statistics: Any, lo: int, hi: int, posteriors: Floats) -> Any:
        return self._evidence.added(statistics, lo, hi, posteriors)


class Labelled(_Amended):
    """Other evidence, with every state but the label ruled out wherever `labels` (n,) is not -1."""

    def __init__(self, evidence: Evidence, labels: Array) -> None:
        super().__init__(evidence)
        self.labels = labels

    def logs(self, lo: int, hi: int) -> tuple[Floats, Ints]:
        """See `Evidence.logs`."""
        table = scratch("labelled", hi - lo, self.width)
        restrict_logs(*self._evidence.logs(lo, hi), frozen(self.labels[lo:hi], np.int64), table)
        return table, counting(hi - lo)


class Weighted(_Amended):
    """Other evidence, with `log_weights` (K,) added at the ascending `steps` (m,).

    A row first gives up its `common_offset`, and `offsets` (m,) has those once it has been served.
    """

    def __init__(self, evidence: Evidence, steps: Ints, log_weights: Floats) -> None:
        super().__init__(evidence)
        self._steps, self._log_weights = steps, log_weights
        self.offsets = np.zeros(len(steps))
        self.ceiling += max(0.0, log_weights.item(log_weights.argmax()))

    def logs(self, lo: int, hi: int) -> tuple[Floats, Ints]:
        """See `Evidence.logs`."""
        table, rows = self._evidence.logs(lo, hi)
        if isinstance(self._evidence, _Symbols):
            table = table.take(rows, 0, scratch("weighted", hi - lo, self.width), "clip")
        add_to_steps(table, lo, self._steps, self._log_weights, self.offsets)
        return table, counting(hi - lo)
