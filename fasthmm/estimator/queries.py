"""What an estimator answers about given observations."""

import copy
import math
from typing import TYPE_CHECKING, Any

import numpy as np

from fasthmm.arrays import Floats, Ints
from fasthmm.emissions.columns import in_order, row_in_order
from fasthmm.emissions.family import Family
from fasthmm.estimator.core import Core, ignoring_y
from fasthmm.inference import checks
from fasthmm.inference.alternatives import best_paths
from fasthmm.inference.batch import Batch
from fasthmm.inference.decoding import posterior_paths, viterbi_paths
from fasthmm.inference.evidence import Evidence
from fasthmm.inference.filtering import log_likelihoods, refuse_impossible
from fasthmm.inference.online import OnlineFilter
from fasthmm.inference.smoothing import fill_posteriors
from fasthmm.inference.transitions import Transitions
from fasthmm.training.corpus import Sequences

if TYPE_CHECKING:
    from fasthmm.markov import MarkovChain

DECODER_ALGORITHMS = frozenset({"viterbi", "map"})


def _total(scores: Floats) -> float:
    if len(scores) == 1:
        return scores.item()
    with np.errstate(over="ignore"):
        return float(scores.sum())


class _ChunkReader:
    """Turns a stream's chunks into evidence, under a private copy of a model."""

    def __init__(self, model: Core, family: Family | None) -> None:
        self._model = model
        self._family = family
        self._n_columns = model._n_columns()

    def __call__(self, X: Any) -> Evidence:
        if columns := self._model._columns():
            X = in_order(row_in_order(X, columns), columns)
        if self._n_columns > 1 and np.ndim(X) == 1 and len(X) in (0, self._n_columns):
            X = np.reshape(X if np.ma.isMaskedArray(X) else np.asarray(X), (-1, self._n_columns))
        data = self._model._read(X)
        return self._model._evidence(self._family, Sequences(data, np.array((0, len(data.values)))))


class Queries(Core):
    """Scores, paths and posteriors."""

    def score_sequences(self, X: Any, lengths: Any = None, *, states: Any = None) -> Floats:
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

        Returns
        -------
        ndarray of shape (n_sequences,)
            It is -inf for an impossible sequence and 0 for an empty one.
        """
        return log_likelihoods(self._batch(X, lengths, states))

    @ignoring_y
    def score(
        self, X: Any, lengths: Any = None, *, states: Any = None, sample_weight: Any = None
    ) -> float:
        """Compute the log-likelihood of all the sequences together; -inf if one is impossible.

        The parameters are those of `score_sequences`, and the `sample_weight` of `fit`.
        """
        scores = log_likelihoods(self._batch(X, lengths, states))
        if sample_weight is not None:
            weights = checks.sequence_weights(sample_weight, len(scores))
            scores = np.where(weights > 0, scores, 0.0) * weights
        return _total(scores)

    def score_samples(
        self, X: Any, lengths: Any = None, *, states: Any = None, out: Floats | None = None
    ) -> tuple[float, Floats]:
        """Compute the log-likelihood and the posteriors.

        Parameters
        ----------
        X, lengths, states
            As for `score_sequences`.
        out : ndarray of shape (n, K), optional
            The array to fill, such as a memory map.

        Returns
        -------
        log_prob : float
        posteriors : ndarray of shape (n, K)
            P(state at t | the whole sequence).
        """
        batch = self._batch(X, lengths, states)
        out = checks.output_array(out, (batch.evidence.n_steps, self.n_components), X)
        scores = fill_posteriors(batch, out)
        refuse_impossible(batch, scores)
        return _total(scores), out

    def predict_proba(
        self, X: Any, lengths: Any = None, *, states: Any = None, out: Floats | None = None
    ) -> Floats:
        """Compute P(state at t | the whole sequence), of shape (n, K).

        This looks ahead; `filter_proba` does not. The parameters are those of `score_samples`.
        """
        return self.score_samples(X, lengths, **given_options(states=states, out=out))[1]

    def filter_proba(
        self, X: Any, lengths: Any = None, *, states: Any = None, out: Floats | None = None
    ) -> Floats:
        """Compute P(state at t | observations up to t), of shape (n, K).

        The parameters are those of `score_samples`.
        """
        batch = self._batch(X, lengths, states)
        out = checks.output_array(out, (batch.evidence.n_steps, self.n_components), X)
        refuse_impossible(batch, log_likelihoods(batch, out))
        return out

    def decode(
        self, X: Any, lengths: Any = None, algorithm: str | None = None, *, states: Any = None
    ) -> tuple[float, Ints]:
        """Find a path of states for each sequence.

        Parameters
        ----------
        X, lengths, states
            As for `score_sequences`.
        algorithm : {"viterbi", "map"}, optional
            The likeliest path, or the likeliest state at each step. By default the estimator's.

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
        batch = self._batch(X, lengths, states)
        if algorithm == "map":
            likelihoods, scores, path = posterior_paths(batch)
        else:
            scores, path = viterbi_paths(batch)
            likelihoods = scores
        refuse_impossible(batch, likelihoods)
        return _total(scores), path

    def predict(self, X: Any, lengths: Any = None, *, states: Any = None) -> Ints:
        """Find the path (n,) that `decode` finds."""
        return self.decode(X, lengths, **given_options(states=states))[1]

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
        batch = self._batch(X, None, states)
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
        model = copy.deepcopy(self)
        start, moves, family = model._checked_parameters()
        return OnlineFilter(Transitions(start, moves), _ChunkReader(model, family), lag)

    def _n_free_scalars(self) -> int:
        scalars = self._get_n_fit_scalars_per_param()
        if scalars is None:
            raise NotImplementedError(
                f"{type(self).__name__} must override _get_n_fit_scalars_per_param"
            )
        # A subclass's count may or may not have left out the zeros of the parameters that we know.
        shapes = {"s": self.n_components - 1, "t": self.n_components * (self.n_components - 1)}
        for letter, count in (shapes | (self._emission_scalars() or {})).items():
            if letter in scalars and (zeros := self._structural_zeros(letter)):
                scalars = scalars | {letter: min(scalars[letter], count - zeros)}
        return sum(n for letter, n in scalars.items() if len(letter) > 1 or letter in self.params)

    def aic(self, X: Any, lengths: Any = None) -> float:
        """Compute Akaike's information criterion on `X` (n, n_features); lower is better."""
        return -2 * self.score(X, lengths) + 2 * self._n_free_scalars()

    def bic(self, X: Any, lengths: Any = None) -> float:
        """Compute the Bayesian information criterion on `X` (n, n_features); lower is better.

        A step that is wholly missing does not count as an observation.
        """
        score = self.score(X, lengths)
        values, missing = self._sequences(X, lengths, None, None, self._columns()).data
        n_observed = len(values) - (0 if missing is None else int(missing.all(axis=1).sum()))
        return -2 * score + math.log(max(1, n_observed)) * self._n_free_scalars()

    @property
    def chain(self) -> "MarkovChain":
        """The Markov chain of the hidden states."""
        from fasthmm.markov import MarkovChain

        moves = self._fitted("transmat_")
        return MarkovChain(checks.transition_matrix("transmat_", moves, self._n_states()))

    def get_stationary_distribution(self) -> Floats:
        """Compute the hidden chain's stationary distribution (K,); raise if it has several."""
        return self.chain.stationary_distribution()


def given_options(**options: Any) -> dict[str, Any]:
    """The options that are set, so that an override with hmmlearn's signature is not broken."""
    return {name: value for name, value in options.items() if value is not None}
