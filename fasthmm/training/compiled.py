"""Models as flat vectors, and small data as the `Problem` that compiled iterations take."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from fasthmm.arrays import Floats
from fasthmm.emissions.probabilities import as_matrix
from fasthmm.inference.scratch import NO_ROWS, NO_VALUES, counting, scratch
from fasthmm.inference.transitions import dense_layout
from fasthmm.kernels.recursions.batches import order_longest_first
from fasthmm.kernels.recursions.layout import Layout, padded_width
from fasthmm.kernels.recursions.records import Steps
from fasthmm.kernels.recursions.scans import all_between
from fasthmm.kernels.updates.loop import Problem
from fasthmm.model.hmm import HMM
from fasthmm.training.corpus import Corpus, LocalCorpus
from fasthmm.training.steps import Priors

# The multiply-adds of one call, which keep Ctrl-C prompt.
CALL_WORK = 2**28


def flattened(model: HMM, like: HMM, occupancy: Floats) -> Floats:
    """The `theta` of `kernels.updates.loop`. Sparse transitions keep the entries of `like`'s."""
    moves = like._law.flattened(model.transitions)
    return np.concatenate([model.start, moves, model.emissions.flat(), occupancy])


def chain_size(like: HMM) -> int:
    """How many of `theta`'s values are the start and the transitions."""
    return like.n_states + len(like._law.flattened(like.transitions))


def unflattened(theta: Floats, like: HMM) -> HMM:
    """The inverse of `flattened`. It raises a ValueError for values that are out of range."""
    n_states, end = like.n_states, chain_size(like)
    start, moves = theta[:n_states].copy(), like._law.unflattened(theta[n_states:end])
    if moves is None or not all_between(start, 0.0, np.inf):
        raise ValueError("the chain has left its range")
    family = like.emissions.from_flat(theta[end:-n_states])
    return like.unchecked(start=start, transitions=moves, emissions=family)


class SmallFit(NamedTuple):
    """A `problem` with the calling thread's buffers, and the multiply-adds of an iteration."""

    problem: Problem
    #: What its kernels are made for.
    kind: tuple[Layout, Callable[..., Any]]
    work: int


def small_fit(like: HMM, corpus: Corpus, priors: Priors, most_cells: int) -> SmallFit | None:
    """None, unless the lattice is at most `most_cells` and there are kernels for it all."""
    family, width = like.emissions, padded_width(like.n_states)
    if not isinstance(corpus, LocalCorpus) or not isinstance(like.transitions, np.ndarray):
        return None
    shard, layout, n_steps = corpus.shard, dense_layout(width), len(corpus.shard.data.values)
    work = n_steps * width * (width + family.cost)
    plain = layout.narrow and shard.labels is None and "emissions" not in priors.fixed
    if not plain or n_steps * width > most_cells or work >= CALL_WORK // 4:
        return None
    family.evidence(shard)  # its checks
    if not (resident := family.resident(shard.data, priors.emissions)):
        return None
    rows, n_rows = resident.rows or (counting(n_steps), n_steps)
    shifts = NO_VALUES if resident.rows else np.empty(n_steps)
    order = np.empty(len(shard.bounds) - 1, np.int64)
    order = order[: order_longest_first(shard.bounds, order)]
    steps = Steps(scratch("small", n_rows, width), shifts, rows, order, shard.bounds)
    start = NO_ROWS if "start" in priors.fixed else as_matrix(priors.start)
    moves = NO_ROWS if "transitions" in priors.fixed else as_matrix(priors.transitions)
    chain, lattices = (start, moves, priors.stationary), scratch("lattices", 3 * n_steps, width)
    problem = Problem(like.n_states, steps, shard.weights, resident.emissions, *chain, lattices)
    return SmallFit(problem, (layout, resident.kernels), work)
