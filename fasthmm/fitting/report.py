"""The summary of a fit."""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from fasthmm.arrays import Floats
from fasthmm.data.sequences import Sequences
from fasthmm.display.summary import Block, Summary
from fasthmm.emissions import Family, Mixture
from fasthmm.fitting.errors import BOUNDARY, FIXED, UNIDENTIFIED, Errors, arrays_of
from fasthmm.model.hmm import HMM

if TYPE_CHECKING:
    from fasthmm.fitting.result import Fit

_MOST_ROWS, _MOST_STATES = 80, 24
_MEANINGS = {
    FIXED: "was not estimated",
    BOUNDARY: "is at the end of its range, where it has no standard error",
    UNIDENTIFIED: "is not pinned down by the data, and has no standard error",
}
_SINGULAR = {"means": "mean", "rates": "rate", "weights": "weight", "probabilities": "probability"}


def _counted(n: float, noun: str) -> str:
    return f"{n:,.0f} {noun}{'' if n == 1 else 's'}"


def title(model: HMM) -> str:
    """The states and the family, in a few words."""
    return f"{_counted(model.n_states, 'state')}, {type(model.emissions).__name__} emissions"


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


def _entries(
    family: Family, columns: Sequence[Any] | None
) -> Iterator[tuple[str, str, tuple[int, ...], bool]]:
    """A state's emission values: each one's label, path and index, and whether states share it."""
    if type(family) is Mixture:
        for m, part in enumerate(family.components):
            yield f"component {m}: weight", "weights", (m,), False
            for label, path, index, shared in _entries(part, columns):
                yield f"component {m}: {label}", f"components.{m}.{path}", index, shared
        return
    names = getattr(family, "symbols", None) or columns or ()
    for path, values in family.arrays().items():
        tied = path == "covariances" and getattr(family, "covariance_type", "") == "tied"
        stacked = isinstance(family, Mixture)
        shared = (tied and not stacked) or values.shape[:1] != (family.n_states,)
        for index in np.ndindex(values.shape[not shared :]):
            n_outer = stacked and not tied
            word, features = _SINGULAR.get(path, path), index[n_outer:]
            if path == "covariances":
                if list(features) != sorted(features):
                    continue
                features = tuple(dict.fromkeys(features))
                word = "covariance" if len(features) == 2 else "variance"
            named = len(names) == values.shape[-1]
            subjects = [
                str(names[d] if named else d) for d in features if named or values.shape[-1] > 1
            ]
            label = f"component {index[0]}: " * n_outer + word if index else word
            yield f"{label} of {' and '.join(subjects)}" if subjects else label, path, index, shared


def _blocks(fit: "Fit", errors: Errors | None) -> tuple[Block, Block, bool]:
    """The tables of the states and of the moves, and whether rows were left out."""
    model, arrays = fit.model, arrays_of(fit.model)
    states = range(min(model.n_states, _MOST_STATES))

    def cell(path: str, index: tuple[int, ...]) -> str:
        error, reason = (
            (errors.values[path][index], errors.reasons[path][index]) if errors else (0, "")
        )
        return _estimate(arrays[path][index], error, reason)

    leaving: Floats = (arrays["transitions"] * (1 - np.eye(model.n_states))).sum(axis=1)
    *entries, beyond = itertools.islice(
        itertools.chain(_entries(model.emissions, model.columns), [None]), _MOST_ROWS + 1
    )
    rows = [
        [label, *(cell(path, index if shared else (k, *index)) for k in states)]
        for label, path, index, shared in filter(None, entries)
    ]
    rows += [
        ["start", *(cell("start", (k,)) for k in states)],
        ["share of steps", *(f"{fit.shares[k]:.1%}" for k in states)],
        [
            "mean stay",
            *(f"{1 / leaving[k]:,.1f}" if leaving[k] > 1e-12 else "for ever" for k in states),
        ],
    ]
    moves = [[f"from {i}", *(cell("transitions", (i, j)) for j in states)] for i in states]
    return (
        Block(["", *(f"state {k}" for k in states)], rows),
        Block(["", *(f"to {k}" for k in states)], moves),
        beyond is not None,
    )


def summary(fit: "Fit", shard: Sequences, errors: Errors | None) -> Summary:
    """What `Fit.summary` shows."""
    (values, missing), model = shard.data, fit.model
    n_missing = 0 if missing is None else int(missing.sum())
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
    states, moves, cut = _blocks(fit, errors)
    shown = " ".join(cell for block in (states, moves) for row in block.rows for cell in row[1:])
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
    if cut or model.n_states > _MOST_STATES:
        notes.append("The tables are cut short; the model and standard_errors hold every value.")
    return Summary("\n".join(facts), states, moves, "\n".join(notes))
