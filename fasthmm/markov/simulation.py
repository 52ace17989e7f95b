"""Seeded random walks, run in chunks so that Ctrl-C answers and memory stays flat."""

from dataclasses import dataclass, field

import numpy as np

from fasthmm.arrays import Bools, Floats, Ints, frozen
from fasthmm.markov.alias_walks import tabulate, walk, walk_until
from fasthmm.markov.matrix import Matrix, compressed

_CHUNK = 2**14


@dataclass(frozen=True, eq=False)
class PassageSample:
    """The outcome of simulated walks towards a set of targets.

    Attributes
    ----------
    n_walks : int
        How many walks started.
    n_arrived : int
        How many of them arrived within the limit on steps.
    mean_of_arrived : float
        The mean steps of those that arrived, NaN if none did. It is below the true mean whenever
        a walk was cut.
    times : ndarray of shape (n_arrived,)
        The steps of each walk that arrived.
    """

    n_walks: int
    n_arrived: int
    mean_of_arrived: float
    times: Ints = field(repr=False)


class Walker:
    """The sampling tables of one transition matrix."""

    def __init__(self, matrix: Matrix) -> None:
        graph = compressed(matrix)
        bits = 63 - int(np.diff(graph.indptr).max()).bit_length()
        rows, cells = graph.indptr.astype(np.uint64), np.empty((graph.nnz, 2), dtype=np.uint64)
        successors = frozen(graph.indices, np.uint32)
        tabulate(rows, successors, frozen(graph.data, np.float64), bits, cells)
        self._tables = (rows, cells, bits)

    def path(self, start: Floats, n_steps: int, rng: np.random.Generator) -> Ints:
        """Return `n_steps` states, the first drawn from `start`."""
        path = np.empty(n_steps, dtype=np.int64)
        path[:1] = rng.choice(len(start), p=start)
        draws = np.empty(min(n_steps, _CHUNK))
        for done in range(0, n_steps - 1, _CHUNK):
            stretch = path[done : done + _CHUNK + 1]
            walk(*self._tables, rng.random(out=draws[: len(stretch) - 1]), stretch)
        return path

    def passages(
        self,
        start: Floats,
        targets: Bools,
        hopeless: Bools,
        n_walks: int,
        max_steps: int,
        rng: np.random.Generator,
    ) -> PassageSample:
        """Walk until a target, a state from which none can be reached, or `max_steps`."""
        states = rng.choice(len(start), size=n_walks, p=start).astype(np.int64)
        steps = np.zeros(n_walks, dtype=np.int64)
        stops = targets | hopeless
        draws, done = np.empty(_CHUNK), 0
        while done < n_walks:
            rng.random(out=draws)
            done += walk_until(*self._tables, draws, stops, max_steps, states[done:], steps[done:])
        times = steps[targets[states]]
        mean = float(times.mean()) if len(times) else np.nan
        return PassageSample(n_walks, len(times), mean, times)
