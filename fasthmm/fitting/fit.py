"""`fit`, for one data set and for many."""

import copy
import warnings
from collections.abc import Iterable, Mapping
from contextlib import nullcontext
from typing import Any

import numpy as np

from fasthmm.data.table import Table
from fasthmm.display.progress import progress_bar, tell
from fasthmm.emissions import Family
from fasthmm.emissions.columns import as_family
from fasthmm.errors import FitWarning, callers_level
from fasthmm.fitting.rehearsal import rehearsed
from fasthmm.fitting.result import Fit
from fasthmm.fitting.search import Search
from fasthmm.fitting.separation import separated_moves
from fasthmm.fitting.task import task_of
from fasthmm.inference.threads import run_in_order, thread_count
from fasthmm.jit import on_compile
from fasthmm.model.hmm import HMM, wanted_by
from fasthmm.training.corpus import LocalCorpus
from fasthmm.training.steps import training_score

_COMPILING = "fasthmm is compiling its kernels for this kind of model. That happens once."


def fit(
    X: Any,
    n_states: int | HMM,
    emissions: Family | Mapping[Any, Family] | None = None,
    *,
    lengths: Any = None,
    groups: Any = None,
    states: Any = None,
    sample_weight: Any = None,
    start: Any = "auto",
    transitions: Any = None,
    fixed: Iterable[str] | str = (),
    random_state: Any = 0,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> Fit:
    """Find the hidden Markov model of the greatest likelihood.

    Many starts race, and the best run to convergence. The states are sorted by their first
    column's mean, or else by their share, unless labels, a mask or given values fix their order.

    Parameters
    ----------
    X, lengths, groups, states, sample_weight
        The data, as for `HMM.score`.
    n_states : int or HMM
        K, or a model to make one run from. Its zeros stay zeros, so with any in its start "auto"
        is free.
    emissions : Family, or a dictionary from columns to families, optional
        A blank family, such as ``emissions.Poisson()``, or one with values to make one run from. By
        default floats are Gaussian and strings categorical.
    start : {"auto", "stationary", "free"} or array-like of shape (K,)
        The first state's distribution: that of the chain in the long run, estimated, or given.
        "auto" is stationary for one sequence of an irreducible chain, and else free.
    transitions : array-like of shape (K, K), or Logit, optional
        A boolean mask of the moves that are allowed; probabilities, for `fixed`; or a
        `fasthmm.transitions.Logit`, for moves that depend on covariates. Its start is free.
    fixed : iterable of str
        The parameters that keep their given values: "start", "transitions", "emissions", or a
        family's own, such as "means". For mixed columns, "step" or "step.means".
    random_state : int or Generator
        The seed of the starts.
    n_jobs : int, optional
        The most threads to use; by default every core. The result does not depend on it.
    progress : bool, optional
        Whether to show a bar. By default one shows after a second, in a terminal or a notebook.

    Returns
    -------
    Fit
    """
    emissions = as_family(emissions)
    wanted = n_states._wanted if isinstance(n_states, HMM) else wanted_by(emissions, transitions)
    with (
        Table(X, lengths, groups, states, wanted) as table,
        progress_bar("Fitting", None, progress) as tick,
        nullcontext() if progress is False else on_compile(lambda: tell(_COMPILING, progress)),
    ):
        task = task_of(table, n_states, emissions, sample_weight, start, transitions, fixed)
        with rehearsed(task, n_jobs):
            model, occupancy, effort = Search(task, random_state, n_jobs, tick).outcome()
    order = np.arange(model.n_states)
    if task.symmetric:
        means = model.emissions.expected()
        order = np.argsort(occupancy if means is None else means[:, 0], kind="stable")
    if task.blank:
        model = model.unchecked(emissions=model.emissions.sorted())
    # The standard errors come later, when the user's arrays may have changed.
    model, shard = model.permuted(order), copy.deepcopy(task.corpus.shard)
    score, shares = training_score(shard, model, n_jobs), occupancy[order] / occupancy.sum()
    fixed, n_missing = task.priors.fixed, table.n_missing()
    separated = () if "transitions" in fixed else separated_moves(model, LocalCorpus(shard), n_jobs)
    return Fit(
        model, score, task.n_parameters(), shares, fixed, *effort, n_missing, separated, shard
    )


def fit_many(
    datasets: Iterable[Any] | Mapping[Any, Any],
    n_states: int | HMM,
    emissions: Family | Mapping[Any, Family] | None = None,
    *,
    n_jobs: int | None = None,
    progress: bool | None = None,
    **options: Any,
) -> Any:
    """Fit a model to each of many data sets, with the threads sharing them out.

    Parameters
    ----------
    datasets : iterable or mapping
        Each is an `X` of `fit`. A data frame's ``groupby`` counts as a mapping.
    n_states, emissions, n_jobs, progress, **options
        As for `fit`. They hold for every data set.

    Returns
    -------
    list or dict
        What `fit` gives for each. A data set that it refuses has the `ValueError` in its place, and
        one `FitWarning` counts those. If all are refused in the same words, that is raised.
    """
    if hasattr(datasets, "columns"):
        raise TypeError("datasets is one data frame; pass a list or a dictionary of them")
    if "GroupBy" in type(datasets).__name__:  # of pandas or Polars
        datasets = dict(iter(datasets))
    keyed = dict(datasets if isinstance(datasets, Mapping) else enumerate(datasets))
    if not isinstance(options.setdefault("random_state", 0), int | np.integer):
        # Threads would draw from one generator in any order.
        options["random_state"] = int(
            np.random.default_rng(options["random_state"]).integers(2**63)
        )
    found: dict[Any, Any] = dict.fromkeys(keyed)

    def one(key: Any) -> None:
        try:
            found[key] = fit(keyed[key], n_states, emissions, n_jobs=1, progress=False, **options)
        except ValueError as error:
            found[key] = error.with_traceback(None)
        except TypeError as error:
            found[key] = ValueError(str(error))

    with progress_bar("Fitting", len(keyed), progress) as tick:
        run_in_order(one, keyed, lambda _: tick(), thread_count(n_jobs))
    if failed := [key for key, result in found.items() if isinstance(result, ValueError)]:
        if len(failed) == len(found) > 1 and len(set(map(str, found.values()))) == 1:
            raise found[failed[0]]  # the fault is in what they share, such as an option
        message = (
            f"{len(failed):,} of {len(found):,} data sets have an error in place of a fit. "
            f"The first, {failed[0]!r}: {found[failed[0]]}"
        )
        warnings.warn(message, FitWarning, stacklevel=callers_level())
    return found if isinstance(datasets, Mapping) else list(found.values())
