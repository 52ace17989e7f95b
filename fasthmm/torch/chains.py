"""A padded batch of linear chains, taken from tensors: its scores, and their gradients."""

import itertools
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from fasthmm.arrays import Array, Floats
from fasthmm.inference import algorithms, checks
from fasthmm.inference.functions import counts_of
from fasthmm.inference.problem import Goal, Problem
from fasthmm.inference.scratch import NO_VALUES, counting

_NAMES = {"startprob": "start", "transmat": "transitions", "log_emissions": "emissions"}


def as_array(tensor: Tensor) -> Array:
    """A tensor's values, on the CPU. The kernels read no float that is shorter than float32."""
    short = tensor.is_floating_point() and tensor.element_size() < 4
    return (tensor.float() if short else tensor).numpy(force=True)


class Potentials(NamedTuple):
    """The log-scores of `log_partition`, as arrays; or a gradient for each."""

    start: Array
    transitions: Array
    emissions: Array
    end: Array | None


class Chains:
    """Checked `scores`, and the `lengths` (B,) of their sequences. Each has its log-partition."""

    def __init__(self, scores: Potentials, lengths: Any, goal: Goal = "sums") -> None:
        start, transitions, emissions, end = self.scores = scores
        if emissions.ndim != 3:
            raise ValueError(f"emissions must have the shape (B, T, K), not {emissions.shape}")
        if transitions.ndim not in (2, 4):
            raise ValueError(
                f"transitions must have the shape (K, K) or (B, T, K, K), not {transitions.shape}"
            )
        options = {"log_scores": True, "end": end, "n_jobs": torch.get_num_threads()}
        with checks.renamed(_NAMES):
            self._problem = Problem(goal, start, transitions, emissions, lengths, **options)
        assert self._problem.padding is not None
        self._padding, self._steps = self._problem.padding, self._problem.shifts

    def values(self) -> Floats:
        """Each sequence's value, (B,)."""
        return self._problem.restored(algorithms.log_likelihoods(self._problem.batch))

    def _by_step(self, weights: Floats) -> tuple[Floats, Potentials]:
        """As `gradients`, with a row of emissions for each step."""
        values, start, moves, posteriors = counts_of(self._problem, weights)
        return values, Potentials(start, moves, posteriors, posteriors[self._steps.lasts].sum(0))

    def gradients(self, weights: Floats = NO_VALUES) -> tuple[Floats, Potentials]:
        """The `values`, and the gradients of their sum, perhaps with `weights` (B,)."""
        values, found = self._by_step(weights)
        emissions = np.empty_like(self.scores.emissions, np.result_type(self.scores.emissions, "f"))
        return values, found._replace(emissions=self._padding.padded(found.emissions, 0, emissions))

    def best_paths(self) -> list[list[int]]:
        """Each sequence's best path. Of equal ones, the lowest states win, as in an argmax."""
        batch = self._problem.batch
        batch.lowest_ties = True
        scores, path = algorithms.viterbi_paths(batch)
        algorithms.refuse_impossible(batch, scores)
        states, bounds = path.tolist(), batch.bounds.tolist()
        return [states[lo:hi] for lo, hi in itertools.pairwise(bounds)]


class TaggedChains(Chains):
    """Sequences that are not empty, with one matrix and an end. Each has -log P(its `tags`)."""

    def __init__(self, scores: Potentials, lengths: Any, tags: Array) -> None:
        super().__init__(scores, lengths)
        self._tags = self._padding.packed("tags", tags, 0)
        try:
            checks.check_symbols("tags", self._tags, len(scores.start), what="tags")
        except checks.PlacedError as error:
            raise self._padding.placed(error) from None
        self._tags = self._tags.astype(np.int64, copy=False)
        # The move into each step, as a place in the matrix. A first step's gets no weight.
        self._moves = self._tags.copy()
        self._moves[1:] += self._tags[:-1] * len(scores.start)

    def _less_tags(self, partitions: Floats) -> Floats:
        (start, transitions, emissions, end), tags = self.scores, self._tags
        firsts, lasts = self._steps.firsts, self._steps.lasts
        assert end is not None
        terms = transitions.take(self._moves).astype(np.float64)
        terms[firsts] = start[tags[firsts]]
        terms += emissions[(*self._padding.places(), tags)]
        tagged = np.add.reduceat(terms, firsts) + end[tags[lasts]]
        return np.subtract(partitions, tagged, out=-tagged, where=tagged > -np.inf)

    def values(self) -> Floats:
        """See `Chains.values`."""
        return self._less_tags(super().values())

    def _by_step(self, weights: Floats) -> tuple[Floats, Potentials]:
        partitions, (start, moves, emissions, end) = super()._by_step(weights)
        tags, firsts, n_states = self._tags, self._steps.firsts, len(start)
        weights = weights if len(weights) else np.ones(len(firsts))
        by_step = np.repeat(weights, self._padding.lengths)
        emissions[counting(len(tags)), tags] -= by_step
        by_step[firsts] = 0.0
        return self._less_tags(partitions), Potentials(
            start - np.bincount(tags[firsts], weights, n_states),
            moves - np.bincount(self._moves, by_step, moves.size).reshape(moves.shape),
            emissions,
            end - np.bincount(tags[self._steps.lasts], weights, n_states),
        )
