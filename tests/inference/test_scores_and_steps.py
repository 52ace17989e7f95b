"""Every combination of per-step transitions, log-scores, ends and padding, against enumeration."""

import itertools
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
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


@pytest.mark.parametrize("by_step", [False, True])
@pytest.mark.parametrize("size", [-1e15, 1e15])
def test_scores_of_any_size_keep_the_digits_of_the_rest(by_step, size):
    rng = np.random.default_rng(0)
    start, end, moves = (rng.integers(-9, 9, shape) / 4 for shape in (3, 3, (3, 3)))
    logs = rng.integers(-9, 9, (5, 3)) / 8
    logs[:, 2] = -np.inf

    def answers(start, moves, logs, end):
        problem = start, np.tile(moves, (5, 1, 1)) if by_step else moves, logs
        options = {"log_scores": True, "end": end}
        return functions.posteriors(*problem, **options), functions.nbest(*problem, **options)[1]

    # An offset that all scores share changes nothing, nor does the score of an unreachable state.
    apart = size * (np.arange(3) == 2)
    expected = answers(start, moves, logs, end)
    for changed in (
        (start + size, moves + size, logs + size, end + size),
        (start + apart, moves + apart, logs, end + apart),
    ):
        posteriors, paths = answers(*changed)
        assert_allclose(posteriors, expected[0], 0, 1e-14)
        assert_array_equal(paths, expected[1])


@pytest.mark.parametrize("moves", ["one", "steps"])
def test_draws_follow_the_posterior(moves):
    case = Case(np.random.default_rng(1), moves, True, True, "flat", 1.0, 0.0)
    drawn = case.run("sample_paths", n_paths=20_000, random_state=0)
    assert sum(case.lengths > 1) > 1
    for one in case.sequences():
        codes = np.ravel_multi_index(drawn[:, one.steps].T, [case.k] * len(one.steps))
        expected = softmax(one.joint) * len(drawn)
        misses = np.bincount(codes, minlength=len(expected)) - expected
        assert (abs(misses) < 5 * np.sqrt(expected + 1)).all()


def test_a_row_may_sum_to_one_with_its_end():
    moves, end = np.array([[0.5, 0.25, 0], [0, 0.5, 0], [0, 0, 0]]), [0.25, 0.5, 1]
    for transmat in moves, sparse.csr_array(moves), [moves, moves]:
        score = functions.log_likelihood([1, 0, 0], transmat, np.zeros((2, 3)), end=end)
        close(np.exp(score), 0.5 * 0.25 + 0.25 * 0.5)


STEPS = np.full((2, 3, 2, 2), 0.5)
PADDED = {"startprob": [0.5, 0.5], "transmat": STEPS, "log_emissions": np.zeros((2, 3, 2))}
PADDED["lengths"] = [2, 3]
TABLE = {"transmat": STEPS[0], "transition_index": np.zeros((2, 3), int)}
FLAT = {"log_emissions": np.zeros((5, 2))}


def changed(values, place, value):
    values = np.array(values)
    values[place] = value
    return values


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"transmat": changed(STEPS, (1, 2, 0, 1), np.nan)}, r"transmat\[1, 2, 0, 1\] is nan"),
        ({"transmat": changed(STEPS, (1, 1, 1), [2, -1])}, r"transmat\[1, 1, 1, 1\] is -1"),
        ({"transmat": changed(STEPS, (0, 1, 1, 0), 0.1)}, r"transmat\[0, 1, 1\] .* sums to 0.6"),
        (
            {"transmat": changed(STEPS, (1, 1, 0, 0), np.inf), "log_scores": True},
            r"transmat\[1, 1, 0, 0\] is inf",
        ),
        ({"transmat": np.ma.masked_less(STEPS, 1)}, "transmat is masked"),
        ({"transmat": STEPS[0]}, "for each sequence or for each step"),
        ({"transmat": STEPS[:, 1:]}, r"transmat must have the shape \(2, 3, K, K\)"),
        ({"transmat": STEPS.reshape(6, 2, 2)[:4]} | FLAT, "move into step t"),
        ({"transmat": sparse.eye_array(2), "log_scores": True}, "transmat is a sparse matrix"),
        ({"transmat": [[0, 0], [np.nan, 0]], "log_scores": True}, r"transmat\[1, 0\] is nan"),
        ({"startprob": [0, np.inf], "log_scores": True}, r"startprob\[1\] is inf"),
        ({"end": [np.nan, 0], "log_scores": True}, r"end\[0\] is nan"),
        ({"end": [1, -1]}, r"end\[1\] is -1"),
        ({"end": [1]}, r"end must have the shape \(2,\)"),
        (
            {"log_emissions": changed(np.zeros((2, 3, 2)), (1, 0, 1), np.inf)},
            r"log_emissions\[1, 0, 1\] is inf",
        ),
        ({"log_emissions": np.zeros((2, 3, 4))}, "a column for each state"),
        ({"lengths": [2, 4]}, r"lengths\[1\] is 4"),
        ({"lengths": [-1, 3]}, r"lengths\[0\] is -1"),
        ({"lengths": [1, 1, 1]}, "lengths has 3 entries"),
        (TABLE | {"transition_index": [[0, 0, 9], [0, -1, 0]]}, r"transition_index\[1, 1\] is -1"),
        (TABLE | FLAT | {"transition_index": [0, 0, 0, 3, 0]}, r"transition_index\[3\] is 3"),
        (TABLE | FLAT | {"transition_index": [0, 0, 0]}, "transition_index has 3 entries"),
        (TABLE | {"transition_index": np.zeros((2, 3))}, "transition_index must hold integers"),
        (TABLE | {"transmat": STEPS[0, 0]}, r"table of the shape \(M, 2, 2\)"),
        (TABLE | {"transmat": changed(STEPS[0], (2, 0, 0), 1)}, r"transmat\[2, 0\] must sum to 1"),
        (FLAT | {"symbols": np.array([[0, 0, 7], [0, 5, 0]])}, r"symbols\[1, 1\] is 5"),
        ({"out": np.empty((5, 2))}, r"out must be .* \(2, 3, 2\)"),
    ],
)
def test_bad_input_names_the_argument_and_the_place(change, message):
    with pytest.raises(ValueError, match=message):
        functions.posteriors(**PADDED | change)


@pytest.mark.parametrize(("function", "name"), [("nbest", "n"), ("sample_paths", "n_paths")])
@pytest.mark.parametrize("count", [0, 2.5, 10**9])
def test_a_count_of_paths_is_checked(function, name, count):
    with pytest.raises(ValueError, match=rf"^{name} (must be an integer|is {count}, but)"):
        getattr(functions, function)(**PADDED, **{name: count})
