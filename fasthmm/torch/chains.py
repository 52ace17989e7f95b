"""A padded batch of linear chains, taken from tensors: its scores, and their gradients."""

import itertools
from typing import Any, NamedTuple, cast

import numpy as np
import torch
from torch import Tensor

from fasthmm.arrays import Array, Floats, frozen
from fasthmm.inference import algorithms, checks
from fasthmm.inference.functions import counts_of
from fasthmm.inference.padding import PaddedLogs, Padding
from fasthmm.inference.problem import Goal, Problem
from fasthmm.inference.scratch import NO_VALUES
from fasthmm.torch.loops import score_tags, uncount_tags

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
        options: dict[str, Any] = {
            "log_scores": True,
            "end": end,
            "n_jobs": torch.get_num_threads(),
        }
        with checks.renamed(_NAMES):
            self._problem = Problem(goal, start, transitions, emissions, lengths, **options)
        self._padding = cast(Padding, self._problem.padding)
        self._logs = cast(PaddedLogs, self._problem.padded_logs)

    def values(self) -> Floats:
        """Each sequence's value, (B,)."""
        return self._problem.restored(algorithms.log_likelihoods(self._problem.batch))

    def gradients(self, weights: Floats = NO_VALUES) -> tuple[Floats, Potentials]:
        """The `values`, and the gradients of their sum, perhaps with `weights` (B,)."""
        values, start, moves, emissions = counts_of(self._problem, weights, self._logs.rows.dtype)
        lasts = self._logs.posteriors.take(self._logs.places[self._problem.shifts.lasts], 0)
        return values, Potentials(start, moves, emissions, lasts.sum(0, np.float64))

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
        steps = self._padding.packed("tags", tags, 0)
        try:
            checks.check_symbols("tags", steps, len(scores.start), what="tags")
        except checks.PlacedError as error:
            raise self._padding.placed(error) from None
        # A copy, since autograd does not watch the tags, which a later pass trusts.
        steps = np.array(steps, np.int64)
        self._path = frozen(steps, np.int64), self._logs.places, self._problem.batch.bounds

    def _less_tags(self, partitions: Floats) -> Floats:
        start, transitions, _, end = self.scores
        start, transitions, end = (frozen(x, np.float64) for x in (start, transitions, end))
        tagged = np.empty(len(partitions))
        score_tags((start, transitions, self._logs.rows, end), *self._path, tagged)
        return np.subtract(partitions, tagged, out=-tagged, where=tagged > -np.inf)

    def values(self) -> Floats:
        """See `Chains.values`."""
        return self._less_tags(super().values())

    def gradients(self, weights: Floats = NO_VALUES) -> tuple[Floats, Potentials]:
        """See `Chains.gradients`."""
        partitions, found = super().gradients(weights)
        counts = found.start, found.transitions, self._logs.posteriors, found.end
        uncount_tags(counts, *self._path, weights)
        return self._less_tags(partitions), found
