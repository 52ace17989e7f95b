"""What every engine offers. `start` (width,) is the prediction for each sequence's first step."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from fasthmm.arrays import Floats, Ints
from fasthmm.inference.batch import Batch, Piece
from fasthmm.inference.moves import MoveSums
from fasthmm.inference.scratch import NO_ROWS, NO_VALUES, Slot, scratch
from fasthmm.inference.transitions import Dynamics, Transitions
from fasthmm.kernels.recursions.backtrace import backtrace_by_table, backtrace_in_groups
from fasthmm.kernels.recursions.layout import WORK_ROWS, Layout
from fasthmm.kernels.recursions.records import Backward, Forward, Steps
from fasthmm.kernels.recursions.underflow import FAINT

#: Each state's weight before a step is seen, (width,), and whether it is a logarithm.
Prediction: TypeAlias = tuple[Floats, bool]

_LOG_FAINT = math.log(FAINT)


def is_faint(prediction: Prediction) -> bool:
    """Whether only logarithms can hold it."""
    weights, in_logs = prediction
    return in_logs and bool(((weights < _LOG_FAINT) & (weights > -np.inf)).any())


@dataclass(slots=True)
class Pass:
    """A forward pass over a piece, and how many scores it left NaN, as not to be trusted."""

    engine: "Engine"
    piece: Piece
    steps: Steps
    out: Forward
    n_untrusted: int = 0
    #: If it ran in stretches, the steps that they need to forget a guess.
    margin: int = 0
    #: Whether it lost paths whose weight it could only bound; see `underflow`.
    doubted: bool = False


@dataclass(slots=True)
class Smoothing:
    """Where a backward pass puts its results. `weights` is empty, or one a sequence."""

    posteriors: Floats
    weights: Floats
    #: The `MoveSums` or `StepSums` that suit the transitions, or None.
    moves: Any


def outputs(transitions: Dynamics, piece: Piece, slot: Slot | None) -> Forward:
    """Room for a forward pass, with a lattice only if there is a `slot` for it."""
    carry = np.empty(transitions.width) if piece.goes_on else NO_VALUES
    if slot is None:
        return Forward(NO_ROWS, NO_VALUES, piece.scores, carry)
    lattice = slot.take("lattice", transitions.stride)
    return Forward(lattice, slot.take("scales", 1).ravel(), piece.scores, carry)


def log_steps(batch: Batch, piece: Piece) -> Steps:
    """The piece's steps, with log-likelihoods."""
    table, rows = batch.evidence.logs(piece.lo, piece.hi)
    return Steps(table, NO_VALUES, rows, piece.order, piece.bounds)


def scaled_steps(batch: Batch, piece: Piece, slot: Slot | None) -> Steps:
    """The piece's steps, with likelihoods."""
    table, shifts, rows = batch.evidence.likelihoods(piece.lo, piece.hi, slot)
    return Steps(table, shifts, rows, piece.order, piece.bounds)


def message(predicted: Floats, later: Floats) -> Floats:
    """The posterior after a scaled pass, if it goes on, over its prediction; (..., width)."""
    if not len(later):
        return later
    with np.errstate(under="ignore"):
        shares: Floats = later / later.sum(axis=-1, keepdims=True)
        return shares / np.where(predicted > 0, predicted, np.inf)


def backtrace(layout: Layout, lowest_ties: bool = False) -> Callable[..., None]:
    """The kernel that traces a path back through a lattice of deltas."""
    if layout.lanes <= 4 and not lowest_ties:
        return backtrace_by_table(layout)
    return backtrace_in_groups(layout, lowest_ties)


class Engine(ABC):
    """One way to run the recursions. It fills ``piece.scores`` for those in ``piece.order``."""

    #: Whether `forward` takes and gives logarithms. Viterbi's passes always do.
    in_logs = False
    #: Makes the kernel of Viterbi's forward pass for a layout.
    viterbi_kernel: Callable[[Layout], Callable[..., None]]

    @abstractmethod
    def suits(self, batch: Batch, piece: Piece) -> bool:
        """Whether this engine should take the piece."""

    @abstractmethod
    def forward(self, batch: Batch, piece: Piece, start: Floats, slot: Slot | None) -> Pass:
        """Run the forward recursion, and keep its lattice in `slot` if there is one."""

    def rows(self, batch: Batch, done: Pass) -> Floats:
        """The lattice that `forward` kept, with a row for each step."""
        return done.out.lattice

    def _backward(self, batch: Batch, done: Pass, out: Backward, moves: MoveSums | None) -> None:
        """Fill `out`, whose `later` is a posterior, and leave the lattice free of logarithms.

        An engine defines this, or all of `backward`.
        """
        raise NotImplementedError

    def backward(self, batch: Batch, done: Pass, later: Floats, goal: Smoothing) -> None:
        """Finish a forward pass. `later` is the weighted posterior after it, if it goes on."""
        piece, lattice, moves = done.piece, done.out.lattice, goal.moves
        onward = NO_ROWS if moves is None else piece.slot.take("onward", batch.transitions.stride)
        self._backward(batch, done, Backward(goal.weights, later, goal.posteriors, onward), moves)
        if moves is not None:
            moves.doubted |= done.doubted
            if piece.partial:
                lattice[~piece.covered()] = onward[~piece.covered()] = 0.0
            moves.add_lattices(lattice, onward)

    def smooth(self, batch: Batch, piece: Piece, start: Floats, goal: Smoothing) -> Pass:
        """Run both recursions over whole sequences. Those that are untrusted add no moves."""
        done = self.forward(batch, piece, start, piece.slot)
        if done.n_untrusted:
            done.piece = piece.only(~np.isnan(piece.scores))
            done.steps = done.steps._replace(order=done.piece.order)
        if len(done.piece.order):
            done.engine.backward(batch, done, NO_VALUES, goal)
        return done

    def deltas(self, batch: Batch, piece: Piece, start: Floats, slot: Any) -> tuple[Pass, Floats]:
        """Run Viterbi's forward pass into `slot`, and return it with its carry."""
        transitions, steps = batch.transitions, log_steps(batch, piece)
        out, chain = outputs(transitions, piece, slot), transitions.chain(logs=True)
        self.viterbi_kernel(transitions.layout)(chain, start, steps, out, self.work(transitions))
        return Pass(self, piece, steps, out), out.carry

    def decode(self, batch: Batch, pieces: list[Piece], path: Ints) -> None:
        """Fill the stretch of `path` (n,) that the pieces of a span cover."""
        self.decode_from(batch, pieces, path, batch.transitions.log_start())

    def decode_from(self, batch: Batch, pieces: list[Piece], path: Ints, start: Floats) -> None:
        """`decode`, given the best scores before the first step's emission."""
        following = -1
        for done in batch.there_and_back(pieces, start, self.deltas):
            self.trace(batch, done, following, path[done.piece.lo : done.piece.hi])
            following = path.item(done.piece.lo)

    def trace(self, batch: Batch, done: Pass, following: int, path: Ints) -> None:
        """Fill a piece's `path` from its `deltas`, and the `following` state if it goes on."""
        transitions = batch.transitions
        kernel = backtrace(transitions.layout, batch.lowest_ties)
        kernel(transitions.by_columns(logs=True), done.steps, done.out, following, path)

    def work(self, transitions: Transitions) -> Floats:
        """The kernels' scratch space."""
        return scratch("work", WORK_ROWS, transitions.width)
