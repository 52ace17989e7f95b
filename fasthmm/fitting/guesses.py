"""Guesses at each step's state, from which the search starts."""

import itertools

import numpy as np

from fasthmm.arrays import Array, Floats, Ints, is_sparse
from fasthmm.data.sequences import Sequences
from fasthmm.inference.threads import run_in_order
from fasthmm.kernels.search import guesses as kernels
from fasthmm.kernels.search.features import LEVEL, NEIGHBOURS, SPREAD, TAILS
from fasthmm.model.hmm import HMM
from fasthmm.training.clustering import n_draws

# Each start's view of the data: its kind, and how many steps it reaches to either side.
_VIEWS = np.array(
    [
        *((LEVEL, reach) for reach in (0, 0, 1, 2, 2, 5, 10)),
        (TAILS, 0),
        *((SPREAD, reach) for reach in (2, 2, 5, 5, 10)),
        *((NEIGHBOURS, reach) for reach in (1, 1, 2, 8)),
    ]
)
# The most states that one round tries to split.
_MOST_SPLITS = 12
# With more states than this, clusters are fitted to a mask by their times alone.
_MOST_SWAPPED = 30
# Views of fewer values than this are clustered in one call.
_ONE_CALL = 2**14


class Guesser:
    """Makes the guesses (S, n) for a `model`, whose states are `symmetric` if any order will do."""

    def __init__(
        self,
        model: HMM,
        shard: Sequences,
        symmetric: bool,
        generator: np.random.Generator,
        n_threads: int,
    ) -> None:
        self._model, self._shard, self._symmetric = model, shard, symmetric
        self._generator, self._n_threads, self._n_states = generator, n_threads, model.n_states
        self._features = model.emissions.features(shard.counted())

    def first(self) -> Array:
        """Clusters of many views of the data, numbered so as to suit any mask and labels."""
        bounds, n_states = self._shard.bounds, self._n_states
        guesses = np.empty((len(_VIEWS), len(self._features)), np.int16)
        draws = self._generator.random((len(_VIEWS), n_draws(n_states)))

        def cluster(some: slice) -> None:
            kernels.cluster_views(
                self._features, bounds, _VIEWS[some], n_states, draws[some], guesses[some]
            )

        if self._features.size < _ONE_CALL:
            cluster(slice(None))
        else:
            run_in_order(
                cluster, [slice(s, s + 1) for s in range(len(_VIEWS))], id, self._n_threads
            )
        if not self._symmetric:
            # Where the states come in order, equal parts of each sequence are a good guess.
            lengths = np.diff(bounds)
            steps = np.arange(bounds[-1]) - np.repeat(bounds[:-1], lengths)
            guesses[0] = steps * n_states // np.repeat(lengths, lengths)
        return self._suited(guesses)

    def regrouped(self, posteriors: Floats, occupancy: Floats) -> Array:
        """Variations on a fit, in which two states are merged and another is split."""
        n_guesses = kernels.N_SPLITS * min(self._n_states - 1, _MOST_SPLITS)
        guesses, order = np.empty((n_guesses, len(posteriors)), np.int16), np.argsort(-occupancy)
        draws = self._generator.random((n_guesses, n_draws(2)))
        kernels.regrouped(
            posteriors, self._features, self._shard.bounds, self._n_states, order, draws, guesses
        )
        return self._suited(guesses)

    def _suited(self, guesses: Array) -> Array:
        for guess in () if self._symmetric else guesses:
            guess[:] = self._numbering(guess)[guess]
            if (labels := self._shard.labels) is not None:
                np.copyto(guess, labels, "unsafe", labels >= 0)
        return guesses

    def _numbering(self, guess: Array) -> Ints:
        """The state for each cluster, found by swaps, that best agrees with the mask and labels."""
        from scipy.optimize import linear_sum_assignment

        model, bounds, labels = self._model, self._shard.bounds, self._shard.labels
        n_states, firsts = self._n_states, bounds[:-1][np.diff(bounds) > 0]
        moves, alone = np.zeros((n_states, n_states)), np.zeros((n_states, n_states))
        np.add.at(moves, (guess[:-1], guess[1:]), 1)
        np.add.at(moves, (guess[firsts[1:] - 1], guess[firsts[1:]]), -1)
        np.add.at(alone, guess[firsts], 10.0 * (model.start > 0))
        if labels is not None:
            np.add.at(alone, (guess[labels >= 0], labels[labels >= 0]), 10.0)
        # Among equally good numberings, that in which the clusters follow one another in time.
        times = np.arange(len(guess)) - np.repeat(bounds[:-1], np.diff(bounds))
        means = np.bincount(guess, times, n_states) / np.maximum(
            np.bincount(guess, minlength=n_states), 1
        )
        alone += 0.1 * np.outer(means / (means.max() + 1), np.arange(n_states) / n_states**2)
        numbering: Ints = linear_sum_assignment(alone, maximize=True)[1]
        allowed = model._law.allowed()
        if is_sparse(allowed) or allowed.all() or n_states > _MOST_SWAPPED:
            return numbering

        def agreement(order: Ints) -> float:
            return float(
                (moves * allowed[order][:, order]).sum() + alone[np.arange(n_states), order].sum()
            )

        best, improved = agreement(numbering), True
        while improved:
            improved = False
            for pair in map(list, itertools.combinations(range(n_states), 2)):
                other = numbering.copy()
                other[pair] = other[pair[::-1]]
                if (found := agreement(other)) > best:
                    numbering, best, improved = other, found, True
        return numbering
