"""The summary of a fit."""

import itertools
import math
from typing import TYPE_CHECKING

import numpy as np

from fasthmm.arrays import Floats
from fasthmm.data.sequences import Sequences
from fasthmm.display.summary import Block, Summary
from fasthmm.fitting.errors import BOUNDARY, FIXED, UNIDENTIFIED, Errors, arrays_of
from fasthmm.fitting.separation import separation_note
from fasthmm.model.hmm import HMM
from fasthmm.training.steps import e_step
from fasthmm.transitions import Logit

if TYPE_CHECKING:
    from fasthmm.fitting.result import Fit

_MOST_ROWS, _MOST_STATES = 80, 24
_MEANINGS = {
    FIXED: "was not estimated",
    BOUNDARY: "is at the end of its range, where it has no standard error",
    UNIDENTIFIED: "is not pinned down by the data, and has no standard error",
}


def _counted(n: float, noun: str) -> str:
    return f"{n:,.0f} {noun}{'' if n == 1 else 's'}"


def title(model: HMM) -> str:
    """The states and the family, in a few words."""
    moves = ", logit transitions" if isinstance(model.transitions, Logit) else ""
    return f"{_counted(model.n_states, 'state')}, {model.emissions.title} emissions{moves}"


def _estimate(value: float, error: float, reason: str) -> str:
    """A value to the place of its error's second digit."""
    if not error > 0:
        return f"{round(value, 6) if reason == BOUNDARY else value:.4g}" + (
            f" ({reason})" if reason else ""
        )
    places = 1 - math.floor(math.log10(error))
    if -6 <= places <= 6:
        return f"{value:.{max(places, 0)}f} ({error:.{max(places, 0)}f})"
    return f"{value:.5g} ({error:.2g})"


def _average_moves(model: HMM, shard: Sequences) -> Floats:
    """The transition matrix; under a logit, the share of the expected moves from each state."""
    if not isinstance(model.transitions, Logit):
        return arrays_of(model)["transitions"]
    counts = e_step(shard, model, None).moves.sums.counts
    return np.asarray(counts / np.maximum(counts.sum(axis=1, keepdims=True), 1e-300))


def _blocks(fit: "Fit", shard: Sequences, errors: Errors | None) -> tuple[list[Block], bool]:
    """The tables of the states and of the moves, and whether rows were left out."""
    model, arrays = fit.model, arrays_of(fit.model)
    states = range(min(model.n_states, _MOST_STATES))

    def cell(path: str, index: tuple[int, ...]) -> str:
        error, reason = (
            (errors.values[path][index], errors.reasons[path][index]) if errors else (0, "")
        )
        return _estimate(arrays[path][index], error, reason)

    leaving: Floats = (_average_moves(model, shard) * (1 - np.eye(model.n_states))).sum(axis=1)
    entries = [*itertools.islice(model.emissions.entries(model.columns), _MOST_ROWS + 1)]
    cut = len(entries) > _MOST_ROWS
    rows = [
        [label, *(cell(path, index if shared else (k, *index)) for k in states)]
        for label, path, index, shared in entries[:_MOST_ROWS]
    ]
    rows += [
        ["start", *(cell("start", (k,)) for k in states)],
        ["share of steps", *(f"{fit.shares[k]:.1%}" for k in states)],
        [
            "mean stay",
            *(f"{1 / leaving[k]:,.1f}" if leaving[k] > 1e-12 else "for ever" for k in states),
        ],
    ]
    if isinstance(logit := model.transitions, Logit):
        intercepts, coefficients = logit.arrays()
        header, free = ["log-odds", "intercept", *logit.on], np.argwhere(logit.free).tolist()
        moves = [
            [
                f"from {i} to {j}",
                cell(intercepts, (i, j)),
                *(cell(coefficients, (i, j, c)) for c in range(len(logit.on))),
            ]
            for i, j in free[:_MOST_ROWS]
        ]
        cut |= len(free) > _MOST_ROWS
    else:
        header = ["", *(f"to {k}" for k in states)]
        moves = [[f"from {i}", *(cell("transitions", (i, j)) for j in states)] for i in states]
    blocks = Block(["", *(f"state {k}" for k in states)], rows), Block(header, moves)
    return [block for block in blocks if block.rows], cut


def summary(fit: "Fit", shard: Sequences, errors: Errors | None) -> Summary:
    """What `Fit.summary` shows."""
    values, model, n_missing = shard.data.values, fit.model, fit.n_missing
    start = (
        "fixed"
        if "start" in fit.fixed and not model.stationary
        else "stationary"
        if model.stationary
        else "free"
    )
    sizes = (len(values), "step"), (len(shard.bounds) - 1, "sequence"), (n_missing, "missing value")
    agreed = f"of {fit.n_starts} starts, {fit.n_finished} ran to the end and {fit.n_agreed} agreed"
    facts = [
        f"{title(model)}, {start} start",
        ", ".join(_counted(*size) for size in sizes),
        f"Log-likelihood {fit.log_likelihood:.4f}, {_counted(fit.n_parameters, 'parameter')}, "
        f"AIC {fit.aic:.2f}, BIC {fit.bic:.2f}",
        ("Converged; " if fit.converged else "NOT converged; ")
        + (agreed if fit.n_starts > 1 else "one start"),
    ]
    blocks, cut = _blocks(fit, shard, errors)
    shown = " ".join(cell for block in blocks for row in block.rows for cell in row[1:])
    notes = [
        "Standard errors are in brackets."
        if errors
        else "There are too many parameters for standard errors."
    ]
    notes += [
        f"A value marked ({reason}) {meaning}."
        for reason, meaning in _MEANINGS.items()
        if f"({reason})" in shown
    ]
    if fit.separated:
        notes.append(separation_note(fit.separated))
    if cut or model.n_states > _MOST_STATES:
        notes.append("The tables are cut short; the model and standard_errors hold every value.")
    return Summary("\n".join(facts), *blocks, "\n".join(notes))
