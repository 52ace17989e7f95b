"""Every combination of per-step transitions, log-scores, ends and padding, against enumeration."""

import itertools
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import logsumexp, softmax

from fasthmm.inference import batch, functions
from tests.oracles import log, random_distributions


def joint_scores(start, moves, logs, end):
    """Every path through the steps `logs` (T, K), with its score; `moves` are (T, K, K)."""
    n_steps, n_states = logs.shape
    paths = np.array(list(itertools.product(range(n_states), repeat=n_steps)))
    steps = np.arange(n_steps)
    scores = start[paths[:, 0]] + moves[steps[1:], paths[:, :-1], paths[:, 1:]].sum(axis=1)
    return paths, scores + logs[steps, paths].sum(axis=1) + end[paths[:, -1]]


class Case:
    """A random problem: its logarithms for each step, and the arguments that stand for them."""

    def __init__(self, rng, moves, log_scores, ends, form, size, zeros):
        self.k = k = rng.integers(3, 5)
        self.lengths = rng.integers(0, 5, rng.integers(1, 7))
        self.bounds, self.padded = np.cumsum([0, *self.lengths]), form == "padded"
        n = self.bounds[-1]

        def scores(*shape):
            values = rng.uniform(-size, size, shape)
            return np.where(rng.random(shape) < zeros / 2, -np.inf, values)

        def weights(*shape):
            return scores(*shape) if log_scores else random_distributions(rng, shape, zeros)

        self.index = {"one": np.zeros(n, int), "steps": np.arange(n)}.get(
            moves, rng.integers(3, size=n)
        )
        start, end, table = (
            weights(k),
            weights(k),
            weights({"one": 1, "steps": n}.get(moves, 3), k, k),
        )
        self.symbols = rng.integers(4, size=n) if form == "symbols" else np.arange(n)
        emissions = scores(4 if form == "symbols" else n, k)
        logs_of = np.array if log_scores else log
        self.start, self.end = logs_of(start), logs_of(end) if ends else np.zeros(k)
        self.table, self.logs = logs_of(table), emissions[self.symbols]
        self.options = {"log_scores": log_scores, "end": end if ends else None}
        if moves == "table":
            self.options["transition_index"] = self.as_given(self.unread(self.index, -7), 99)
        if form == "symbols":
            self.options["symbols"] = self.symbols
        if moves == "steps":
            table = self.as_given(self.unread(table, np.nan), np.nan)
        matrices = table[0] if moves == "one" else table
        self.arguments = start, matrices, self.as_given(emissions, np.nan), self.lengths

    def unread(self, values, junk):
        values = values.copy()
        values[self.bounds[:-1][self.lengths > 0]] = junk
        return values

    def as_given(self, steps, fill):
        if not self.padded:
            return steps
        padded = np.full((len(self.lengths), 5, *steps.shape[1:]), fill, steps.dtype)
        padded[np.arange(5) < self.lengths[:, None]] = steps
        return padded

    def run(self, name, **options):
        arguments = self.arguments[name == "backward" :]
        return getattr(functions, name)(*arguments, **self.options, **options)

    def sequences(self):
        for s, (lo, hi) in enumerate(itertools.pairwise(self.bounds)):
            if lo < hi:
                moves, logs = self.table[self.index[lo:hi]], self.logs[lo:hi]
                paths, joint = joint_scores(self.start, moves, logs, self.end)
                steps, score = np.arange(lo, hi), logsumexp(joint)
                yield SimpleNamespace(
                    s=s, steps=steps, moves=moves, logs=logs, paths=paths, joint=joint, score=score
                )

    def steps_of(self, result, fill):
        """The rows of a result, whose padding must hold `fill`."""
        if not self.padded:
            return result
        real = np.arange(5) < self.lengths[:, None]
        assert (result[~real] == fill).all()
        return result[real]


def close(found, exact):
    assert_allclose(found, exact, rtol=1e-13, atol=4e-12)


def score_of(sequence, path):
    return sequence.joint[(sequence.paths == path).all(axis=1)].item()


def check_sums(case):
    counts = case.run("expected_counts", on_impossible="mask")
    scores, start, moves = np.zeros(len(case.lengths)), np.zeros(case.k), np.zeros(case.table.shape)
    posteriors, masked = np.zeros(case.logs.shape), np.zeros((len(case.logs), 1))
    for one in case.sequences():
        scores[one.s] = one.score
        if one.score == -np.inf:
            masked[one.steps] = np.nan
            continue
        shares = softmax(one.joint)[:, None]
        np.add.at(posteriors, (one.steps, one.paths), shares)
        np.add.at(moves, (case.index[one.steps[1:]], one.paths[:, :-1], one.paths[:, 1:]), shares)
        start += posteriors[one.steps[0]]
    close(case.run("log_likelihood"), scores)
    close(case.steps_of(case.run("posteriors", on_impossible="mask"), 0), posteriors + masked)
    close(counts.log_likelihood, scores)
    close(counts.start, start)
    assert counts.transitions.shape == case.arguments[1].shape
    found = (
        case.steps_of(counts.transitions, 0) if counts.transitions.ndim == 4 else counts.transitions
    )
    close(found.reshape(moves.shape), moves)
    by_row = np.zeros_like(found := case.steps_of(counts.emissions, 0))
    np.add.at(by_row, case.symbols, posteriors)
    close(found, by_row)


def check_rows(case):
    alpha, beta = (case.steps_of(case.run(name), 0) for name in ("forward", "backward"))
    filtered, no_end = (
        case.steps_of(case.run("filtered", on_impossible="mask"), 0),
        np.zeros(case.k),
    )
    for one in case.sequences():
        for t, step in enumerate(one.steps):
            paths, joint = joint_scores(case.start, one.moves, one.logs[: t + 1], no_end)
            close(alpha[step], [logsumexp(joint[paths[:, -1] == k]) for k in range(case.k)])
            unseen = np.vstack([no_end, one.logs[t + 1 :]])
            paths, joint = joint_scores(no_end, one.moves[t:], unseen, case.end)
            close(beta[step], [logsumexp(joint[paths[:, 0] == k]) for k in range(case.k)])
        if alpha[one.steps[-1]].max() == -np.inf:
            assert np.isnan(filtered[one.steps]).all()
        else:
            close(filtered[one.steps], softmax(alpha[one.steps], axis=1))


def check_paths(case):
    best, path = case.run("viterbi", on_impossible="mask")
    ranked, paths = case.run("nbest", n=6, on_impossible="mask")
    assert_array_equal(paths[0], path)
    likeliest, states = case.run("posterior_decode", on_impossible="mask")
    posteriors = case.steps_of(case.run("posteriors", on_impossible="mask"), 0)
    drawn = case.run("sample_paths", n_paths=3, random_state=0, on_impossible="mask")
    paths, drawn = (np.array([case.steps_of(row, -1) for row in rows]) for rows in (paths, drawn))
    states = case.steps_of(states, -1)
    assert ([0] + [-np.inf] * 5 == ranked[:, case.lengths == 0].T).all()
    for one in case.sequences():
        exact = np.r_[np.sort(one.joint)[::-1], [-np.inf] * 6][:6]
        close(best[one.s], exact[0])
        close(ranked[:, one.s], exact)
        found, n_found = paths[:, one.steps], np.count_nonzero(exact > -np.inf)
        assert (found[n_found:] == -1).all()
        assert len(np.unique(found[:n_found], axis=0)) == n_found
        close([score_of(one, row) for row in found[:n_found]], exact[:n_found])
        if not n_found:
            assert (states[one.steps] == -1).all()
            assert (drawn[:, one.steps] == -1).all()
            continue
        assert_array_equal(states[one.steps], posteriors[one.steps].argmax(axis=1))
        close(likeliest[one.s], score_of(one, states[one.steps]))
        assert min(score_of(one, row) for row in drawn[:, one.steps]) > one.score - 30


@pytest.mark.parametrize("form", ["flat", "padded", "symbols"])
@pytest.mark.parametrize("ends", [False, True])
@pytest.mark.parametrize("log_scores", [False, True])
@pytest.mark.parametrize("moves", ["one", "steps", "table"])
def test_equal_to_enumeration(moves, log_scores, ends, form, monkeypatch, request):
    rng = np.random.default_rng(list(request.node.name.encode()))
    for piece_steps, size, zeros in itertools.product([2**17, 2], [1.0, 1000.0], [0.0, 0.3]):
        monkeypatch.setattr(batch, "PIECE_STEPS", piece_steps)
        case = Case(rng, moves, log_scores, ends, form, size, zeros)
        for check in check_sums, check_rows, check_paths:
            check(case)
