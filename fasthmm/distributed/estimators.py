"""An estimator's `fit`, `score` and `decode`, over shards."""

import copy
from collections.abc import Iterable
from typing import Any, TypeVar

import numpy as np

from fasthmm.arrays import Ints
from fasthmm.base import BaseHMM
from fasthmm.data.sequences import Reader, Sequences
from fasthmm.distributed.shards import DaskCorpus, Shards, fields_of
from fasthmm.inference.driver import exact_sum
from fasthmm.model.queries import given_options

Model = TypeVar("Model", bound=BaseHMM)


def _checked(shard: Any, read: Reader) -> Sequences | None:
    fields = fields_of(shard)
    return read(**fields) if len(fields["X"]) else None


def _score(shard: Any, model: BaseHMM) -> float:
    X, lengths, states, _ = fields_of(shard).values()
    return model.score(X, lengths, **given_options(states=states)) if len(X) else 0.0


def _decode(shard: Any, model: BaseHMM, algorithm: str | None) -> tuple[float, Ints]:
    X, lengths, states, _ = fields_of(shard).values()
    if not len(X):
        return 0.0, np.empty(0, np.int64)
    return model.decode(X, lengths, algorithm, **given_options(states=states))


def fit(model: Model, shards: Iterable[Any], *, client: Any = None) -> Model:
    """Fit `model` as ``model.fit`` would on all the shards together.

    The shards stay on the workers. Each iteration sends out the parameters and brings back one sum
    of statistics. Where k-means is needed it runs here, on a bounded sample.

    Parameters
    ----------
    model : BaseHMM
    shards : iterable
        Each holds whole sequences: an array ``X`` (n, n_features), a tuple ``(X, lengths, states,
        sample_weight)`` or a leading part of one, or a dictionary of those names. A shard or any of
        its parts may be a Dask `Delayed` or `Future`, so that only a worker ever loads it.
    client : distributed.Client, optional
        By default the current client or, if there is none, Dask's local scheduler.

    Returns
    -------
    BaseHMM
        `model` itself.
    """
    given = Shards(shards, client)
    read = copy.copy(model)._fit_reader()
    model._trainer(DaskCorpus(given.persisted(given.mapped(_checked, read)))).fit()
    return model


def score(model: BaseHMM, shards: Iterable[Any], *, client: Any = None) -> float:
    """Compute the log-likelihood of all the shards together. Weights are not used.

    The parameters are those of `fit`.
    """
    model._model()
    given = Shards(shards, client)
    return exact_sum(given.computed(given.mapped(_score, model)))


def decode(
    model: BaseHMM,
    shards: Iterable[Any],
    algorithm: str | None = None,
    *,
    client: Any = None,
    compute: bool = True,
) -> list[Any]:
    """Decode each shard.

    Parameters
    ----------
    model, shards, client
        As for `fit`.
    algorithm : {"viterbi", "map"}, optional
        By default the estimator's.
    compute : bool
        If false, return Dask `Delayed` results, so that workers can write the paths themselves.

    Returns
    -------
    list of (log_prob, path)
        What ``model.decode`` returns for each shard; a path has the shape (n,).
    """
    model._model()
    given = Shards(shards, client)
    results = given.mapped(_decode, copy.deepcopy(model), algorithm)
    return given.computed(results) if compute else results
