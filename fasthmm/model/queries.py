"""What a model answers. `HMM` and the estimators share these methods."""

import copy
import math
from typing import TYPE_CHECKING, Any

import numpy as np

from fasthmm.arrays import Array, Floats, Ints
from fasthmm.data.sequences import Sequences
from fasthmm.inference import algorithms, checks
from fasthmm.inference.alternatives import best_paths, sampled_paths
from fasthmm.inference.batch import Batch
from fasthmm.model.online import OnlineFilter
from fasthmm.model.sampling import drawn_sequence, first_distribution, legacy_stream

if TYPE_CHECKING:
    from fasthmm.model.hmm import HMM

DECODER_ALGORITHMS = frozenset({"viterbi", "map"})


def _total(scores: Floats) -> float:
    if len(scores) == 1:
        return scores.item()
    with np.errstate(over="ignore"):
        return float(scores.sum())


def _source(X: Any) -> Any:
    return X.data.values if type(X) is Sequences else X


class Queries:
    """Scores, paths, posteriors and draws, under the model that `_model` gives."""

    # What a query does unless it is told. An estimator has settings of its own.
    algorithm = "viterbi"
    random_state: Any = None
    n_jobs: int | None = None
    chain: Any

    def _model(self) -> "HMM":
        raise NotImplementedError

    def _batch(self, X: Any, lengths: Any, states: Any, n_jobs: int | None) -> Batch:
        model = self._model()
        shard = X if type(X) is Sequences else model._reader(X, lengths, states)
        return model._bound(shard, self.n_jobs if n_jobs is None else n_jobs)

    def _sampling_source(self, random_state: Any) -> Any:
        return np.random.default_rng() if random_state is None else random_state

    def _n_free_values(self) -> int:
        return sum(self._model().free_values().values())

    def score_sequences(
        self, X: Any, lengths: Any = None, *, states: Any = None, n_jobs: int | None = None
    ) -> Floats:
        """Compute the log-likelihood of each sequence.

        Parameters
        ----------
        X : array-like of shape (n, n_features) or (n,)
            The sequences, one after another, or a list with an array for each. In a masked array,
            masked entries are missing. A data frame's columns are matched by name.
        lengths : array-like of shape (n_sequences,), optional
            How the n steps are cut into sequences. By default they are one.
        states : array-like of shape (n,), optional
            The state at each step where it is known, and -1 elsewhere. Only paths that agree count.
        n_jobs : int, optional
            The most threads to use; by default an estimator's own, or every core.

        Returns
        -------
        ndarray of shape (n_sequences,)
            It is -inf for an impossible sequence and 0 for an empty one.
        """
        return algorithms.log_likelihoods(self._batch(X, lengths, states, n_jobs))

    def score(
        self,
        X: Any,
        lengths: Any = None,
        *,
        states: Any = None,
        sample_weight: Any = None,
        n_jobs: int | None = None,
    ) -> float:
        """Compute the log-likelihood of all the sequences together; -inf if one is impossible.

        The parameters are those of `score_sequences`, and `sample_weight` (n_sequences,): how many
        times each sequence counts.
        """
        scores = algorithms.log_likelihoods(self._batch(X, lengths, states, n_jobs))
        if sample_weight is not None:
            weights = checks.sequence_weights(sample_weight, len(scores))
            scores = np.where(weights > 0, scores, 0.0) * weights
        return _total(scores)

    def score_samples(
        self,
        X: Any,
        lengths: Any = None,
        *,
        states: Any = None,
        out: Floats | None = None,
        n_jobs: int | None = None,
    ) -> tuple[float, Floats]:
        """Compute the log-likelihood and the posteriors.

        Parameters
        ----------
        X, lengths, states, n_jobs
            As for `score_sequences`.
        out : ndarray of shape (n, K), optional
            The array to fill, such as a memory map.

        Returns
        -------
        log_prob : float
        posteriors : ndarray of shape (n, K)
            P(state at t | the whole sequence).
        """
        batch = self._batch(X, lengths, states, n_jobs)
        out = checks.output_array(
            out, (batch.evidence.n_steps, batch.transitions.n_states), _source(X)
        )
        scores = algorithms.fill_posteriors(batch, out)
        algorithms.refuse_impossible(batch, scores)
        return _total(scores), out

    def predict_proba(
        self,
        X: Any,
        lengths: Any = None,
        *,
        states: Any = None,
        out: Floats | None = None,
        n_jobs: int | None = None,
    ) -> Floats:
        """Compute P(state at t | the whole sequence), of shape (n, K).

        This looks ahead; `filter_proba` does not. The parameters are those of `score_samples`.
        """
        return self.score_samples(
            X, lengths, **given_options(states=states, out=out, n_jobs=n_jobs)
        )[1]

    def filter_proba(
        self,
        X: Any,
        lengths: Any = None,
        *,
        states: Any = None,
        out: Floats | None = None,
        n_jobs: int | None = None,
    ) -> Floats:
        """Compute P(state at t | observations up to t), of shape (n, K).

        The parameters are those of `score_samples`.
        """
        batch = self._batch(X, lengths, states, n_jobs)
        out = checks.output_array(
            out, (batch.evidence.n_steps, batch.transitions.n_states), _source(X)
        )
        algorithms.refuse_impossible(batch, algorithms.fill_filter(batch, out))
        return out

    def decode(
        self,
        X: Any,
        lengths: Any = None,
        algorithm: str | None = None,
        *,
        states: Any = None,
        n_jobs: int | None = None,
    ) -> tuple[float, Ints]:
        """Find a path of states for each sequence.

        Parameters
        ----------
        X, lengths, states, n_jobs
            As for `score_sequences`.
        algorithm : {"viterbi", "map"}, optional
            The likeliest path, or the likeliest state at each step. By default the first, or an
            estimator's own.

        Returns
        -------
        log_prob : float
            The joint log-probability of the paths and the observations. A "map" path can be
            impossible, and then has -inf.
        path : ndarray of shape (n,)
        """
        algorithm = algorithm or self.algorithm
        if algorithm not in DECODER_ALGORITHMS:
            raise ValueError(f"algorithm must be 'viterbi' or 'map', not {algorithm!r}")
        batch = self._batch(X, lengths, states, n_jobs)
        if algorithm == "map":
            likelihoods, scores, path = algorithms.posterior_paths(batch)
        else:
            scores, path = algorithms.viterbi_paths(batch)
            likelihoods = scores
        algorithms.refuse_impossible(batch, likelihoods)
        return _total(scores), path

    def predict(
        self, X: Any, lengths: Any = None, *, states: Any = None, n_jobs: int | None = None
    ) -> Ints:
        """Find the path (n,) that `decode` finds."""
        return self.decode(X, lengths, **given_options(states=states, n_jobs=n_jobs))[1]

    def decode_nbest(self, X: Any, n: int, *, states: Any = None) -> tuple[Floats, Ints]:
        """Find the `n` likeliest paths of one sequence, best first.

        Parameters
        ----------
        X, states
            As for `score_sequences`.
        n : int
            How many paths. Fewer come back if fewer are possible.

        Returns
        -------
        log_probs : ndarray of shape (n_found,)
            The joint log-probability of each path and the observations.
        paths : ndarray of shape (n_found, n_steps)
        """
        return best_paths(self._one_sequence(X, states), checks.count_argument("n", n, 1))

    def _one_sequence(self, X: Any, states: Any) -> Batch:
        batch = self._batch(X, None, states, None)
        if batch.n_sequences > 1:
            raise ValueError(f"X lists {batch.n_sequences} sequences; pass one at a time")
        return batch

    def online(self, lag: int = 0) -> OnlineFilter:
        """Begin to filter a stream, under the parameters as they are now.

        Parameters
        ----------
        lag : int
            How many later observations each answer waits for.

        Returns
        -------
        OnlineFilter
            Its ``update(X_chunk)`` returns the (m, K) probabilities that became final.
        """
        return OnlineFilter(copy.deepcopy(self._model()), lag, strict=True)

    def sample(
        self, n_samples: int = 1, random_state: Any = None, currstate: int | None = None
    ) -> tuple[Array, Ints]:
        """Draw one sequence from the model.

        Parameters
        ----------
        n_samples : int
            Its length.
        random_state : int, RandomState or Generator, optional
            By default an estimator's own. An integer or a RandomState draws what hmmlearn draws,
            step by step. A `numpy.random.Generator` draws all at once, which is much faster.
        currstate : int, optional
            The first state. By default it is drawn from the start distribution.

        Returns
        -------
        X : ndarray of shape (n_samples, n_features)
        states : ndarray of shape (n_samples,)
        """
        model, n_samples = self._model(), checks.count_argument("n_samples", n_samples, 1)
        first_distribution(model, currstate)  # its check
        X, path = drawn_sequence(model, n_samples, currstate, self._sampling_source(random_state))
        return model.emissions.named(X.reshape(len(X), -1) if X.size else X), path

    def sample_paths(
        self, X: Any, n_paths: int, random_state: Any = None, *, states: Any = None
    ) -> Ints:
        """Draw whole paths of one sequence from their posterior distribution.

        Parameters
        ----------
        X, states
            As for `score_sequences`.
        n_paths : int
            How many paths.
        random_state : int, RandomState or Generator, optional
            By default an estimator's own.

        Returns
        -------
        ndarray of shape (n_paths, n_steps)
        """
        return self._sampled_paths(self._one_sequence(X, states), n_paths, random_state)

    def _sampled_paths(self, batch: Batch, n_paths: int, random_state: Any) -> Ints:
        source = self.random_state if random_state is None else random_state
        if source is None or isinstance(source, np.random.RandomState):
            source = legacy_stream(source).randint(2**31, size=4)
        n_paths = checks.count_argument("n_paths", n_paths, 1)
        return sampled_paths(batch, n_paths, np.random.default_rng(source))

    def aic(self, X: Any, lengths: Any = None) -> float:
        """Compute Akaike's information criterion on `X` (n, n_features); lower is better."""
        return -2 * self.score(X, lengths) + 2 * self._n_free_values()

    def bic(self, X: Any, lengths: Any = None) -> float:
        """Compute the Bayesian information criterion on `X` (n, n_features); lower is better.

        A step that is wholly missing does not count as an observation.
        """
        score, n_steps = (
            self.score(X, lengths),
            max(1.0, self._model()._reader(X, lengths).n_observed()),
        )
        return -2 * score + math.log(n_steps) * self._n_free_values()

    def get_stationary_distribution(self) -> Floats:
        """Compute the hidden chain's stationary distribution (K,); raise if it has several."""
        stationary: Floats = self.chain.stationary_distribution()
        return stationary


def given_options(**options: Any) -> dict[str, Any]:
    """The options that are set, so that an override with hmmlearn's signature is not broken."""
    return {name: value for name, value in options.items() if value is not None}
