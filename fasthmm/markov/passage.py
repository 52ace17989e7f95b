"""When, and how surely, a chain reaches given states."""

import numpy as np

from fasthmm.arrays import Bools, Floats, Ints
from fasthmm.markov.elimination import accumulated
from fasthmm.markov.matrix import Matrix, block, dense
from fasthmm.markov.memory import require_floats
from fasthmm.markov.structure import Structure

# Longer passages may rest on a probability that underflowed while states were censored.
_LONGEST_CENSORED = 1e280


def _prospects(structure: Structure, targets: Bools) -> tuple[Bools, Bools]:
    """Mark the states from which arrival is possible, and those from which it is certain."""
    possible = structure.can_reach(targets)
    return possible, ~structure.can_reach(~possible, avoiding=targets)


def hitting_probabilities(matrix: Matrix, structure: Structure, targets: Bools) -> Floats:
    """Return the probability of ever being in `targets`, from each state."""
    possible, certain = _prospects(structure, targets)
    probabilities = certain.astype(np.float64)
    open_states = np.flatnonzero(possible & ~certain)
    arrivals = (matrix @ probabilities)[open_states, None]
    probabilities[open_states] = accumulated(matrix, open_states, arrivals)[:, 0]
    return np.minimum(probabilities, 1)


def hitting_times(matrix: Matrix, structure: Structure, targets: Bools) -> Floats:
    """Return the mean number of steps to `targets`, from each state."""
    _, certain = _prospects(structure, targets)
    times = np.where(targets, 0, np.inf)
    on_the_way = np.flatnonzero(certain & ~targets)
    times[on_the_way] = accumulated(matrix, on_the_way, np.ones((len(on_the_way), 1)))[:, 0]
    return times


def first_passage_times(matrix: Matrix, structure: Structure) -> Floats:
    """Return the hitting times of every single state, a column for each."""
    n = matrix.shape[0]
    require_floats(5 * n * n, f"the first-passage times of {n:,} states")
    times = np.full((n, n), np.inf)
    one_by_one = structure.transient.tolist()
    for members in structure.members(structure.closed):
        _, certain = _prospects(structure, structure.class_of == structure.class_of[members[0]])
        basin = np.flatnonzero(certain)
        rates = dense(block(matrix, basin, basin))
        with np.errstate(all="ignore"):
            passages = _passages(rates, np.ones(len(basin)), np.searchsorted(basin, members))
        if (passages < _LONGEST_CENSORED).all():
            times[np.ix_(basin, members)] = passages
        else:
            one_by_one.extend(members)
    for target in one_by_one:
        times[:, target] = hitting_times(structure.graph, structure, np.arange(n) == target)
    return times


def _passages(rates: Floats, holding: Floats, kept: Ints) -> Floats:
    """Return the times from every state to each of `kept`, a step from i lasting holding[i].

    The chain is censored to `kept`, which is then halved: n³ operations in all, where one solve for
    each target would take n⁴.
    """
    dropped = np.delete(np.arange(len(rates)), kept)
    rewards = np.column_stack([holding[dropped], block(rates, dropped, kept)])
    solved = accumulated(rates, dropped, rewards)
    delays, entries = solved[:, 0], solved[:, 1:]

    times = np.zeros((len(rates), len(kept)))
    if len(kept) > 1:
        detours = block(rates, kept, dropped)
        censored = block(rates, kept, kept) + detours @ entries
        durations = holding[kept] + detours @ delays
        if not (durations < _LONGEST_CENSORED).all():
            return np.full_like(times, np.inf)
        halves = np.array_split(np.arange(len(kept)), 2)
        times[kept] = np.hstack([_passages(censored, durations, half) for half in halves])
    times[dropped] = delays[:, None] + entries @ times[kept]
    return times
