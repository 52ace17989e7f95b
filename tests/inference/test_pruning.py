"""Pruned Viterbi gives the bits and the ties of the plain recursion."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import fasthmm
from fasthmm.inference.transitions import Transitions
from fasthmm.jit.vector import at
from fasthmm.kernels.recursions.layout import WIDE, exact_logs
from fasthmm.kernels.recursions.pruning import pruned_product
from tests.oracles import split

SHAPES = ["random", "sticky", "falling", "band", "ties"]


def transitions(shape, n_states, rng):
    distance = np.abs(np.subtract.outer(*[np.arange(n_states)] * 2))
    values = {
        "random": rng.exponential(size=distance.shape),
        "sticky": rng.random(distance.shape) + 20 * n_states * (distance == 0),
        "falling": np.exp(-distance / 4),
        "band": (distance < n_states // 4) * 1.0,
        "ties": 1.0 + (distance % 2 == 0),
    }[shape]
    return values / values.sum(axis=1, keepdims=True)


def logs_of(values):
    logs = np.empty(values.size)
    exact_logs(values.ravel(), logs)
    return logs.reshape(values.shape)


def plain_viterbi(start, transmat, logs):
    moves, deltas = logs_of(transmat), [logs_of(start) + logs[0]]
    for row in logs[1:]:
        deltas.append((deltas[-1][:, None] + moves).max(axis=0) + row)
    path = [deltas[-1].argmax()]
    for delta in deltas[-2::-1]:
        path.append(len(start) - 1 - (delta + moves[:, path[-1]])[::-1].argmax())
    return deltas[-1].max(), path[::-1]


@pytest.mark.parametrize("n_states", [57, 64, 97, 130, 300])
@pytest.mark.parametrize("shape", SHAPES)
def test_paths_and_scores_are_the_plain_ones(shape, n_states):
    rng = np.random.default_rng(n_states)
    start, transmat = np.full(n_states, 1 / n_states), transitions(shape, n_states, rng)
    # Sharp and vague stretches alternate, so that pruning starts and stops.
    sharpness = np.where(np.arange(240) // 40 % 3 == 1, 0.1, 8.0)[:, None]
    logs = -sharpness * rng.integers(0, 30, (240, n_states))
    logs[rng.random(logs.shape) < 0.1] = -np.inf
    for lengths in [240], [40, 3, 50, 1, 46, 30, 70]:
        scores, paths = zip(
            *(plain_viterbi(start, transmat, part) for part in split(logs, lengths)), strict=True
        )
        found = fasthmm.viterbi(start, transmat, logs, lengths)
        assert_array_equal(found[0], scores)
        assert_array_equal(found[1], np.concatenate(paths))


@pytest.fixture(scope="module")
def step():
    import numba

    multiply = pruned_product(WIDE)
    return numba.njit(
        lambda matrix, row, out, k: multiply(matrix, at(row, 0), at(out, 0), 1, k, len(out), 0, 0.0)
    )


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("spread", [0.0, 1.0, 1000.0])
def test_every_column_is_exact_and_only_vain_pruning_runs_up_a_debt(shape, spread, step):
    rng, n_states = np.random.default_rng(0), 203
    transmat = transitions(shape, n_states, rng)
    matrix = Transitions(np.ones(n_states), transmat).chain(logs=True).matrix
    delta, out = np.full(208, -np.inf), np.empty(208)
    delta[:n_states] = -spread * rng.random(n_states)
    expected = (delta[:n_states, None] + logs_of(transmat)).max(axis=0)
    debt = step(matrix, delta, out, n_states)
    assert_array_equal(out, np.append(expected, [-np.inf] * 5))
    if shape == "random" and spread != 1.0:
        assert (debt > 0) == (spread == 0.0)
