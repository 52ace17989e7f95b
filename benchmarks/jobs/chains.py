"""Markov chains, from the matrix to the answer."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from benchmarks.jobs.job import Call, Job


def _random_chain(n_states: int) -> NDArray[np.float64]:
    return np.random.default_rng(0).dirichlet(np.ones(n_states), size=n_states)


@dataclass(frozen=True)
class Stationary(Job):
    """The stationary distribution of a dense chain."""

    n_states: int
    tolerance = 1e-12

    def _call(self, solve: Any) -> Call:
        matrix = _random_chain(self.n_states)
        return Call(lambda: solve(matrix), lambda shares: {"stationary": shares})

    def fasthmm(self) -> Call:
        from fasthmm import MarkovChain

        return self._call(lambda matrix: MarkovChain(matrix).stationary_distribution())

    def quantecon(self) -> Call:
        from quantecon import gth_solve

        return self._call(gth_solve)


@dataclass(frozen=True)
class Simulation(Job):
    """One long path of a dense chain, with the preparation of its tables."""

    n_states: int
    n_steps: int
    tolerance = 1e-2

    @property
    def size(self) -> int:
        return self.n_steps

    def _call(self, chain_type: Any) -> Call:
        matrix = _random_chain(self.n_states)
        return Call(
            lambda: chain_type(matrix).simulate(
                self.n_steps, 0, random_state=np.random.default_rng(0)
            ),
            lambda path: {"mean probability of a step": matrix[path[:-1], path[1:]].mean()},
        )

    def fasthmm(self) -> Call:
        from fasthmm import MarkovChain

        return self._call(MarkovChain)

    def quantecon(self) -> Call:
        from quantecon import MarkovChain

        return self._call(MarkovChain)


@dataclass(frozen=True)
class Structure(Job):
    """Classes, periods and reversibility of a shuffled sparse chain with three moves a state."""

    n_states: int

    def fasthmm(self) -> Call:
        from fasthmm import MarkovChain

        n, rng = self.n_states, np.random.default_rng(0)
        # A ring, with jumps of odd length: one class of period 2.
        jumps = np.column_stack([np.ones(n, dtype=int), 2 * rng.integers(n // 2, size=(n, 2)) + 1])
        names = rng.permutation(n)
        moves = names.repeat(3), names[(np.arange(n)[:, None] + jumps).ravel() % n]
        matrix = sparse.csr_array((np.full(3 * n, 1 / 3), moves))

        def run() -> tuple[Any, ...]:
            chain = MarkovChain(matrix)
            return len(chain.recurrent_classes[0]), chain.periods, chain.is_reversible

        def check(found: tuple[Any, ...]) -> None:
            if found != (n, [2], False):
                raise AssertionError(f"wrong structure: {found}")

        return Call(run, check)
