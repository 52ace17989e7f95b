"""Slow, plain references that the fast code is compared with."""

import itertools
from types import SimpleNamespace

import numpy as np
from scipy.special import logsumexp


def log(values):
    with np.errstate(divide="ignore"):
        return np.log(values)


def random_distributions(rng, shape, zeros=0.0):
    """Rows that sum to 1, with about the share `zeros` of their entries 0."""
    values = rng.random(shape) + 0.01
    keep = rng.random(shape) >= zeros
    np.put_along_axis(keep, values.argmax(axis=-1)[..., None], True, axis=-1)
    values *= keep
    return values / values.sum(axis=-1, keepdims=True)


def random_model(rng, n_states, n_symbols, zeros=0.0):
    shapes = (n_states,), (n_states, n_states), (n_states, n_symbols)
    return tuple(random_distributions(rng, shape, zeros) for shape in shapes)


def draw_symbols(rng, model, lengths):
    """Symbols that are possible under the model."""
    start, transmat, emissionprob = model
    symbols = []
    for length in lengths:
        weights = start
        for _ in range(length):
            state = rng.choice(len(weights), p=weights)
            symbols.append(rng.choice(emissionprob.shape[1], p=emissionprob[state]))
            weights = transmat[state]
    return np.array(symbols, dtype=int)


def split(values, lengths):
    return np.split(values, np.cumsum(lengths)[:-1])


def enumerate_paths(start, transmat, logs):
    """Every path of one sequence with its joint log-probability, and what follows from them."""
    n_steps, n_states = logs.shape
    paths = np.array(list(itertools.product(range(n_states), repeat=n_steps)))
    joint = (
        log(start)[paths[:, 0]]
        + log(transmat)[paths[:, :-1], paths[:, 1:]].sum(axis=1)
        + logs[np.arange(n_steps), paths].sum(axis=1)
    )
    result = SimpleNamespace(paths=paths, joint=joint, score=logsumexp(joint))
    if result.score > -np.inf:
        weights = np.exp(joint - joint.max())
        result.weights = weights = weights / weights.sum()
        result.posteriors = np.array([np.bincount(step, weights, n_states) for step in paths.T])
        result.moves = np.zeros((n_states, n_states))
        np.add.at(result.moves, (paths[:, :-1], paths[:, 1:]), weights[:, None])
    return result


def log_lattices(start, transmat, logs):
    """The textbook recursions in log space and extended precision, for one sequence."""
    log_a, logs = log(transmat.astype(np.longdouble)), logs.astype(np.longdouble)
    alpha, beta = np.empty_like(logs), np.zeros_like(logs)
    alpha[0] = log(start.astype(np.longdouble)) + logs[0]
    for t in range(1, len(logs)):
        alpha[t] = np.logaddexp.reduce(alpha[t - 1][:, None] + log_a, axis=0) + logs[t]
        beta[-1 - t] = np.logaddexp.reduce(log_a + logs[-t] + beta[-t], axis=1)
    score = np.logaddexp.reduce(alpha[-1])
    moves = np.zeros_like(log_a)
    for t in range(1, len(logs)):
        moves += np.exp(alpha[t - 1][:, None] + log_a + logs[t] + beta[t] - score)
    values = {"alpha": alpha, "beta": beta, "score": score, "moves": moves}
    values["posteriors"] = np.exp(alpha + beta - score)
    return SimpleNamespace(**{name: value.astype(float) for name, value in values.items()})
