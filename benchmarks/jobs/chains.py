"""Markov chains, from the matrix to the answer."""

from importlib import import_module

import numpy as np
from scipy import sparse

from benchmarks.contenders import OURS, Contender
from benchmarks.jobs.job import Call, expect


def _random_chain(n_states: int) -> np.ndarray:
    return np.random.default_rng(0).dirichlet(np.ones(n_states), size=n_states)


def stationary(n_states: int, who: Contender) -> Call:
    """Find the stationary distribution of a dense chain."""
    matrix, library = _random_chain(n_states), import_module(who.library)

    def run() -> np.ndarray:
        if who == OURS:
            return library.MarkovChain(matrix).stationary_distribution()
        return library.gth_solve(matrix)

    return Call(run, lambda shares: {"stationary": shares}, tolerance=1e-12)


def simulation(n_states: int, n_steps: int, who: Contender) -> Call:
    """Draw one long path of a dense chain, with the preparation of its tables."""
    matrix, chain_type = _random_chain(n_states), import_module(who.library).MarkovChain
    return Call(
        lambda: chain_type(matrix).simulate(n_steps, 0, random_state=np.random.default_rng(0)),
        lambda path: {"mean probability of a step": matrix[path[:-1], path[1:]].mean()},
        n_steps,
        tolerance=1e-2,
    )


def structure(n: int, who: Contender) -> Call:
    """Find the classes, periods and reversibility of a shuffled chain with three moves a state."""
    rng, chain_type = np.random.default_rng(0), import_module(who.library).MarkovChain
    # A ring, with jumps of odd length: one class of period 2.
    jumps = np.column_stack([np.ones(n, dtype=int), 2 * rng.integers(n // 2, size=(n, 2)) + 1])
    names = rng.permutation(n)
    moves = names.repeat(3), names[(np.arange(n)[:, None] + jumps).ravel() % n]
    matrix = sparse.csr_array((np.full(3 * n, 1 / 3), moves))

    def run() -> tuple:
        chain = chain_type(matrix)
        return len(chain.recurrent_classes[0]), chain.periods, chain.is_reversible

    return Call(run, expect((n, [2], False)))
