"""One run of EM from an `HMM`, over shards."""

import warnings
from typing import Any

import numpy as np

from fasthmm.arrays import Bools, Floats
from fasthmm.data.covariates import described, refuse_dependent, spanning
from fasthmm.data.sequences import Sequences
from fasthmm.distributed.shards import DaskCorpus, Shards, fields_of
from fasthmm.emissions import Regression
from fasthmm.emissions.columns import Block, blocks_of
from fasthmm.errors import FitWarning, callers_level
from fasthmm.fitting.runners import FINE, Course, Runners
from fasthmm.fitting.separation import separated_moves
from fasthmm.fitting.task import first_start
from fasthmm.kernels.search.climb import COLLAPSED, CONVERGED, STATUS
from fasthmm.model.hmm import HMM
from fasthmm.training.steps import Priors


def _checked(shard: Any, model: HMM) -> Sequences | None:
    X, lengths, states, weights, groups = fields_of(shard, "groups").values()
    if not len(X):
        return None
    table, sequences = model._taken(X, lengths, groups, states, weights)
    with table:
        model.emissions.evidence(sequences)  # its checks, while rows still have the user's names
    return sequences


def _has_values(shard: Sequences) -> Bools:
    values, missing = shard.data
    return np.ones(values.shape[1], bool) if missing is None else np.any(~missing, axis=0)


def _spanning_covariates(shard: Sequences) -> Floats:
    assert shard.covariates is not None
    return spanning(shard.covariates)


def _spanning_rows(shard: Sequences, block: Block) -> Floats:
    return spanning(block.rows(shard.data.floats(slice(None))))


def _refuse_useless_columns(model: HMM, corpus: DaskCorpus) -> None:
    """A column may be empty, constant or collinear in some shards, but not in all together."""
    columns = corpus.size().columns
    if not (seen := corpus.total(_has_values)[: model.emissions.n_features]).all():
        name = columns[seen.argmin()] if columns else int(seen.argmin())
        raise ValueError(f"column {name!r} has no values in any shard; drop it")
    if on := model._law.covariates:
        refuse_dependent(np.vstack(corpus.each(_spanning_covariates)), described(on))
    for block in blocks_of(model.emissions):
        if isinstance(block.family, Regression):
            rows = np.vstack(corpus.each(_spanning_rows, block))
            block.family.refuse_open_slopes(rows, columns and columns[block.columns])


def fitted(model: HMM, shards: Shards) -> HMM:
    """What ``fasthmm.fit(X, model).model`` is for all the shards together."""
    corpus = DaskCorpus(shards.persisted(shards.mapped(_checked, model)))
    corpus.refuse_weightless()
    _refuse_useless_columns(model, corpus)
    size = corpus.size()
    start, stationary = first_start("auto", model.start, model.transitions, size.n_counted)
    like = model.unchecked(start=start, columns=size.columns, stationary=stationary)
    course = Course(like, corpus, Priors(stationary=stationary), None)
    runners = Runners.alone(course)
    runners.advance(np.array([0]), FINE)
    if (status := runners.records[0, STATUS]) == COLLAPSED:
        raise course.error or ValueError("a state collapsed; start from another model")
    if status != CONVERGED:
        message = (
            f"EM has not converged in {FINE.n_iter:,} iterations; fit the result again to go on"
        )
        warnings.warn(message, FitWarning, stacklevel=callers_level())
    found = course.model(runners.thetas[0])
    separated_moves(found, corpus, None)
    return HMM(found.start, found.transitions, found.emissions, size.columns, stationary)
