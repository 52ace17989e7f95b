"""From a guess at each step's state to the parameters that EM starts from."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from fasthmm.arrays import Array, Floats, Ints
from fasthmm.jit import kernel, subroutine, variant
from fasthmm.kernels.recursions.layout import Layout
from fasthmm.kernels.updates.loop import Problem, parts
from fasthmm.kernels.updates.rows import update_rows


@subroutine
def _start_chain(guess: Array, bounds: Ints, transmat: Floats) -> None:
    """Set the moves that `transmat` (K, K) allows to their share in `guess`, with some doubt."""
    counts, n_states = np.zeros(transmat.shape), len(transmat)
    for s in range(len(bounds) - 1):
        for t in range(bounds[s] + 1, bounds[s + 1]):
            counts[guess[t - 1], guess[t]] += 1.0
    prior = np.empty((n_states, 1))
    for i in range(n_states):
        prior[i, 0] = 1.0 + (0.5 + 0.02 * counts[i].sum()) / n_states
    update_rows(counts, prior, True, transmat)


@kernel
def spread_guess(
    guess: Array, bounds: Ints, weights: Floats, doubt: float, n_states: int, posteriors: Floats
) -> None:
    """Fill `posteriors` (n, width) with each step's weight in the state that is guessed.

    Each state also takes a little of every step: in all, `doubt` times its own share.
    """
    floors = np.zeros(posteriors.shape[1])
    for k in range(n_states):
        floors[k] = doubt / len(guess)
    for state in guess:
        floors[state] += doubt / len(guess)
    for s in range(len(bounds) - 1):
        weight = weights[s] if len(weights) else 1.0
        for t in range(bounds[s], bounds[s + 1]):
            for k in range(len(floors)):
                posteriors[t, k] = weight * floors[k]
            posteriors[t, guess[t]] += weight


@functools.cache
def start_emissions(layout: Layout, family: Callable[[Layout], Any]) -> Callable[..., None]:
    """Make the kernel that fits the emissions in each row of `thetas` to that of `guesses`."""
    update = family(layout)[1]

    @kernel
    @variant(layout.lanes, family.__name__)
    def start(problem: Problem, guesses: Array, doubt: float, thetas: Floats) -> None:
        n_states, steps, posteriors = (
            problem.n_states,
            problem.steps,
            problem.work[: guesses.shape[1]],
        )
        for s in range(len(guesses)):
            spread_guess(guesses[s], steps.bounds, problem.weights, doubt, n_states, posteriors)
            update(problem.emissions, parts(thetas[s], n_states)[2], steps, posteriors)

    return start


@kernel
def start_chains(guesses: Array, bounds: Ints, matrices: Floats) -> None:
    """Fit each of `matrices` (S, K, K), whose zeros stay, to that of `guesses`."""
    for s in range(len(guesses)):
        _start_chain(guesses[s], bounds, matrices[s])
