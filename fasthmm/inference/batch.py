"""Cut a ragged batch into the pieces that one kernel call handles.

The cuts depend on the data and the model alone, never on the number of threads, so that sums come
out the same to the last bit.
"""

import copy
import functools
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeVar

import numpy as np

from fasthmm.arrays import Bools, Floats, Ints
from fasthmm.inference.evidence import Evidence
from fasthmm.inference.scratch import Slot
from fasthmm.inference.threads import run_in_order, stop_if_abandoned, thread_count
from fasthmm.inference.transitions import Dynamics
from fasthmm.kernels.recursions.batches import cut_spans, order_longest_first
from fasthmm.kernels.recursions.layout import WIDE

Item = TypeVar("Item")
Result = TypeVar("Result")
Carry = TypeVar("Carry")

# A piece's lattice has about this many values, which stay in the cache. It has at most this many
# steps and multiply-adds, which keeps Ctrl-C prompt.
PIECE_CELLS = 2**19
PIECE_STEPS = 2**17
PIECE_WORK = 2**29
# Steps that it takes to fill the tiles of a wide product with short sequences.
_WIDE_STEPS = 1024
# The pieces of one sequence grow this many times, up to these steps, to fill them with stretches.
_WIDE_GROWTH, _STRETCHED_STEPS = 4, 4096
#: The values of one lattice that a long sequence keeps; the rest is recomputed from checkpoints.
SEGMENT_CELLS = 2**22

_ONLY = np.zeros(1, np.int64)
_FIRST = range(1)


@functools.lru_cache(maxsize=256)
def _most_steps(width: int, step_cost: int, wide: bool) -> int:
    steps = max(PIECE_CELLS // width // 2, _WIDE_STEPS) if wide else PIECE_CELLS // width
    return max(1, min(steps, PIECE_WORK // step_cost))


def _most_stepwise(transitions: Any, step_cost: int) -> int:
    """Matrices soon fill the cache. A piece outgrows it rather than be too short to pay its way."""
    grown = _WIDE_GROWTH * PIECE_CELLS // transitions.kept_cells
    fitting = grown if transitions.ready_made else PIECE_CELLS // transitions.kept_cells
    return int(max(1, min(max(fitting, min(grown, _STRETCHED_STEPS)), PIECE_WORK // step_cost)))


class Piece:
    """The steps ``lo:hi``: whole sequences, or a stretch of a long one that perhaps `goes_on`.

    `bounds` and `order` are the kernels', counted from `lo` and from the sequence `first`. `slot`
    is scratch space for this piece alone, and engines fill its `scores`. It is `partial` if `order`
    leaves out sequences that are not empty.
    """

    __slots__ = "bounds", "first", "goes_on", "hi", "lo", "order", "partial", "scores", "slot"

    def __init__(
        self, lo: int, hi: int, first: int, bounds: Ints, order: Ints, goes_on: bool
    ) -> None:
        self.lo = lo
        self.hi = hi
        self.first = first
        self.bounds = bounds
        self.order = order
        self.goes_on = goes_on
        self.partial = False
        self.scores = np.zeros(len(bounds) - 1)
        self.slot = Slot(0, hi - lo, hi - lo)

    @classmethod
    def of_one(cls, lo: int, hi: int, sequence: int, goes_on: bool) -> "Piece":
        """Some steps of one sequence."""
        return cls(lo, hi, sequence, np.array((0, hi - lo)), _ONLY, goes_on)

    def only(self, chosen: Bools) -> "Piece":
        """The same steps and scores, with only the `chosen` (n_sequences,) to visit."""
        part = copy.copy(self)
        part.order = self.order[chosen[self.order]]
        part.partial = self.partial or len(part.order) < len(self.order)
        return part

    def covered(self) -> Bools:
        """Which of the steps (n,) belong to the sequences to visit."""
        visited = np.zeros(len(self.scores), bool)
        visited[self.order] = True
        return np.repeat(visited, np.diff(self.bounds))

    def moved_into(self) -> tuple[int, int]:
        """The range of the steps that come after one of the piece's own."""
        return self.lo + 1, self.hi + self.goes_on

    def runs(self) -> list[list[int]]:
        """The `covered` steps, as pairs [first, end]."""
        if not self.partial:
            return [[0, self.hi - self.lo]]
        edges = np.flatnonzero(np.diff(self.covered(), prepend=False, append=False))
        return list(edges.reshape(-1, 2).tolist())

    @property
    def sequences(self) -> slice:
        """The sequences that the piece touches."""
        return slice(self.first, self.first + len(self.bounds) - 1)


class Batch:
    """Sequences under a model: what every inference algorithm takes.

    Parameters
    ----------
    transitions : Transitions or StepTransitions
    evidence : Evidence
    bounds : ndarray of shape (n_sequences + 1,)
        The steps at which the sequences begin and end.
    n_jobs : int or None
        The most threads to use.
    """

    def __init__(
        self, transitions: Dynamics, evidence: Evidence, bounds: Ints, n_jobs: int | None
    ) -> None:
        #: Either kind. The plan gives a piece only to an engine that is made for it.
        self.transitions: Any = transitions
        self.evidence = evidence
        self.bounds = bounds
        #: Whether to skip the scaled recursions.
        self.in_logs = False
        #: Whether Viterbi's ties go to the lowest state at every step; for one matrix alone.
        self.lowest_ties = False
        self.n_sequences = len(bounds) - 1
        self.n_jobs = n_jobs if n_jobs is None else thread_count(n_jobs)
        step_cost, stepwise = transitions.step_cost + evidence.step_cost, transitions.stepwise
        wide = transitions.layout == WIDE and not stepwise
        if stepwise:
            most = _most_stepwise(transitions, step_cost)
        else:
            most = _most_steps(transitions.width, step_cost, wide)
        self.piece_steps = self.long_steps = min(most, PIECE_STEPS, evidence.most_steps)
        if wide:
            self.long_steps = min(
                max(most, min(_WIDE_GROWTH * most, _STRETCHED_STEPS)),
                PIECE_STEPS,
                evidence.most_steps,
            )

    def n_spans(self) -> int:
        """About how many spans there are: one, or an even number to keep a pair of threads busy."""
        n_steps = self.evidence.n_steps
        return 1 if n_steps <= self.piece_steps else 2 * -(-n_steps // (2 * self.piece_steps))

    def spans(self, n_spans: int = 0) -> list[range]:
        """Group the sequences into equal units of work: several short ones, or one long one."""
        n_spans = n_spans or self.n_spans()
        if n_spans == 1 or self.n_sequences == 1:
            return [range(self.n_sequences)] if self.evidence.n_steps else []
        edges = np.empty((2 * n_spans, 2), np.int64)
        count = cut_spans(self.bounds, n_spans, self.piece_steps, edges)
        return [range(*pair) for pair in edges[:count].tolist()]

    def pieces(self, span: range) -> list[Piece]:
        """Cut a span into pieces: one, unless it is a long sequence."""
        if self.n_sequences == 1 and self.evidence.n_steps <= self.piece_steps:
            return [Piece(0, self.evidence.n_steps, 0, self.bounds, _ONLY, False)]
        lo, hi = self.bounds.item(span.start), self.bounds.item(span.stop)
        if len(span) > 1:
            bounds = self.bounds[span.start : span.stop + 1] - lo
            order = np.empty(len(span), np.int64)
            n_filled = order_longest_first(bounds, order)
            return [Piece(lo, hi, span.start, bounds, order[:n_filled], False)]
        count = -(-(hi - lo) // self.long_steps)
        if count > 1:
            # A round length would put the stretches of a piece in the same sets of the cache.
            count = 2 * -(-(hi - lo) // (2 * (self.long_steps - self.long_steps // 50)))
        cuts = sorted({lo + (hi - lo) * i // count for i in range(count + 1)}) if count else []
        return [Piece.of_one(a, b, span.start, b < hi) for a, b in itertools.pairwise(cuts)]

    def steps_in(self, span: range) -> int:
        """How many steps a span has."""
        return int(self.bounds.item(span.stop) - self.bounds.item(span.start))

    def scores(self, work: Callable[..., Floats], *arguments: Any) -> Floats:
        """Gather ``work(self, span, *arguments)`` of every span: (n_sequences,), 0 where empty."""
        if self.n_sequences == 1 and self.evidence.n_steps:
            return work(self, _FIRST, *arguments)
        scores = np.zeros(self.n_sequences)

        def score(span: range) -> None:
            scores[span.start : span.stop] = work(self, span, *arguments)

        self.run(score)
        return scores

    def run(
        self,
        work: Callable[[Item], Result],
        items: Sequence[Item] | None = None,
        consume: Callable[[Result], object] = id,
        n_steps: int = 0,
    ) -> None:
        """Do ``consume(work(item))`` on the batch's threads, in order; by default for each span.

        Items that are only `n_steps` of the batch get that share of the threads.
        """
        todo: Sequence[Any] = self.spans() if items is None else items
        if len(todo) == 1:
            consume(work(todo[0]))
        elif todo:
            run_in_order(work, todo, consume, min(len(todo), self.threads_for(n_steps)))

    def threads_for(self, n_steps: int) -> int:
        """The threads for that many of the batch's steps, or with 0 for all."""
        share = n_steps / self.evidence.n_steps if n_steps else 1.0
        return max(1, round(thread_count(self.n_jobs) * share))

    def there_and_back(
        self,
        pieces: list[Piece],
        start: Carry,
        advance: Callable[["Batch", Piece, Carry, Slot], tuple[Result, Carry]],
    ) -> Iterator[Result]:
        """Run ``advance(self, piece, carry, slot)`` forwards, and yield its results backwards.

        Only one segment of pieces has its lattices in memory at a time. Each earlier segment is
        run again, from the carry that it began with, when its turn comes.
        """
        if len(pieces) == 1:
            yield advance(self, pieces[0], start, pieces[0].slot)[0]
            return
        n_steps = pieces[-1].hi - pieces[0].lo
        segment_steps = max(SEGMENT_CELLS // self.transitions.kept_cells, math.isqrt(n_steps))
        size = max(1, segment_steps // self.long_steps)
        capacity = min(n_steps, size * self.long_steps)
        ends = range(len(pieces), 0, -size)
        segments = [pieces[max(0, end - size) : end] for end in reversed(ends)]
        checkpoints = [start]
        for segment in segments[:-1]:
            for piece in segment:
                stop_if_abandoned()
                start = advance(self, piece, start, piece.slot)[1]
            checkpoints.append(start)
        for segment in reversed(segments):
            carry, results = checkpoints.pop(), []
            for piece in segment:
                stop_if_abandoned()
                slot = Slot(piece.lo - segment[0].lo, piece.hi - piece.lo, capacity)
                result, carry = advance(self, piece, carry, slot)
                results.append(result)
            while results:
                stop_if_abandoned()
                yield results.pop()
