"""`fit`, `score` and `decode` over shards, for an estimator or an `HMM`."""

import copy
from collections.abc import Iterable
from typing import Any, TypeVar, cast

import numpy as np

from fasthmm.base import BaseHMM
from fasthmm.data.sequences import Reader, Sequences
from fasthmm.distributed.models import fitted
from fasthmm.distributed.shards import DaskCorpus, Shards, fields_of
from fasthmm.inference.driver import exact_sum
from fasthmm.model.hmm import HMM
from fasthmm.model.queries import given_options

Model = TypeVar("Model", bound=BaseHMM | HMM)


def _checked(shard: Any, read: Reader) -> Sequences | None:
    fields = fields_of(shard)
    return read(**fields) if len(fields["X"]) else None


def _query(shard: Any, model: BaseHMM | HMM) -> tuple[Any, Any, dict[str, Any]]:
    fields = fields_of(shard, "groups") if isinstance(model, HMM) else fields_of(shard)
    options = given_options(states=fields["states"], groups=fields.get("groups"))
    return fields["X"], fields["lengths"], options


def _score(shard: Any, model: BaseHMM | HMM) -> float:
    X, lengths, options = _query(shard, model)
    return model.score(X, lengths, **options) if len(X) else 0.0


def _decode(shard: Any, model: BaseHMM | HMM, algorithm: str | None) -> tuple[float, Any]:
    X, lengths, options = _query(shard, model)
    if not len(X):
        return 0.0, np.empty(0, np.int64)
    return model.decode(X, lengths, algorithm, **options)


def fit(model: Model, shards: Iterable[Any], *, client: Any = None) -> Model:
    """Fit to all the shards together, as ``model.fit(X)`` or ``fasthmm.fit(X, model)`` would.

    The shards stay on the workers. Each iteration sends out the parameters and brings back one sum
    of statistics. Where k-means is needed it runs here, on a bounded sample.

    Parameters
    ----------
    model : BaseHMM or HMM
        From an `HMM`, one run of EM goes to convergence.
    shards : iterable
        Each holds whole sequences: an array ``X`` (n, n_features), a tuple ``(X, lengths, states,
        sample_weight)`` or a leading part of one, or a dictionary of those names. A shard or any of
        its parts may be a Dask `Delayed` or `Future`, so that only a worker ever loads it.
        For an `HMM`, ``X`` has any form that `HMM.score` takes, and a dictionary may have
        ``groups``. A group ends with its shard.
    client : distributed.Client, optional
        By default the current client or, if there is none, Dask's local scheduler.

    Returns
    -------
    BaseHMM or HMM
        The estimator itself, or a new `HMM`.
    """
    given = Shards(shards, client)
    if isinstance(model, HMM):
        return cast(Model, fitted(model, given))
    read = copy.copy(model)._fit_reader()
    model._trainer(DaskCorpus(given.persisted(given.mapped(_checked, read)))).fit()
    return model


def score(model: BaseHMM | HMM, shards: Iterable[Any], *, client: Any = None) -> float:
    """Compute the log-likelihood of all the shards together. Weights are not used.

    The parameters are those of `fit`.
    """
    model._model()
    given = Shards(shards, client)
    return exact_sum(given.computed(given.mapped(_score, model)))


def decode(
    model: BaseHMM | HMM,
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
        By default the first, or an estimator's own.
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
