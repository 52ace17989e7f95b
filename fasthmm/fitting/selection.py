"""Choosing the number of states."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from fasthmm.display.progress import progress_bar
from fasthmm.display.summary import Block, Summary
from fasthmm.emissions import Family
from fasthmm.fitting.fit import fit
from fasthmm.fitting.result import Fit
from fasthmm.fitting.task import TooManyStatesError


@dataclass(frozen=True, repr=False, eq=False)
class Selection:
    """The result of `select`.

    Attributes
    ----------
    fits : list of Fit
        In the order of the numbers of states that were asked for.
    refused : dict of int to str
        Those numbers that the data cannot support, and why.
    """

    __module__ = "fasthmm"

    fits: list[Fit]
    refused: dict[int, str]

    @property
    def best(self) -> Fit:
        """The fit with the lowest BIC."""
        return min(self.fits, key=lambda found: found.bic)

    def summary(self) -> Summary:
        """Show each fit's log-likelihood and criteria."""
        best = self.best
        rows = [
            [
                str(f.model.n_states),
                f"{f.log_likelihood:.2f}",
                str(f.n_parameters),
                f"{f.aic:.2f}",
                f"{f.bic:.2f}",
                "best" * (f is best) if f.converged else "not converged",
            ]
            for f in self.fits
        ]
        header = ["states", "log-likelihood", "parameters", "AIC", "BIC", ""]
        return Summary(Block(header, rows), "\n".join(self.refused.values()))

    def __repr__(self) -> str:
        return f"<Selection among {len(self.fits)} fits; the best is {self.best!r}>"


def select(
    X: Any,
    n_states: Iterable[int],
    emissions: Family | Mapping[Any, Family] | None = None,
    *,
    progress: bool | None = None,
    **options: Any,
) -> Selection:
    """Fit a model for each number of states, to choose among them by BIC.

    Parameters
    ----------
    n_states : iterable of int
        Such as ``range(1, 7)``.
    X, emissions, progress, **options
        As for `fit`.

    Returns
    -------
    Selection
    """
    if not isinstance(n_states, Iterable) or not (counts := list(n_states)):
        raise ValueError("n_states must list the numbers of states to try, such as range(1, 7)")
    fits, refused = [], {}
    with progress_bar("Selecting", len(counts), progress) as tick:
        for count in counts:
            try:
                fits.append(fit(X, count, emissions, progress=False, **options))
            except TooManyStatesError as error:
                refused[count] = str(error)
            tick()
    if not fits:
        raise ValueError(refused[counts[0]])
    return Selection(fits, refused)
