import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

import fasthmm
from fasthmm.inference import checks

GOOD = {
    "startprob": [0.5, 0.5],
    "transmat": [[0.9, 0.1], [0.2, 0.8]],
    "log_emissions": np.log([[0.7, 0.4], [0.3, 0.6]]),
    "symbols": [0, 1, 1],
}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"startprob": [1.5, -0.5]}, r"startprob\[1\] is -0.5"),
        ({"startprob": [0.5, 0.4]}, "startprob must sum to 1, but sums to 0.9"),
        ({"startprob": []}, "startprob must have the shape"),
        ({"transmat": [[np.nan, 0.1], [0.2, 0.8]]}, r"transmat\[0, 0\] is nan"),
        ({"transmat": [[0.9, 0.2], [0.1, 0.8]]}, "row 0 of transmat .* transposing"),
        ({"transmat": [[1.0]]}, r"transmat must have the shape \(2, 2\)"),
        ({"transmat": [[1.0], [0.5, 0.5]]}, "transmat must be a rectangular array"),
        ({"transmat": sparse.csr_array([[1, 0], [2, -1]])}, r"transmat\[1, 1\] is -1"),
        ({"transmat": sparse.csr_array([[1, 0], [0.5, 0]])}, "row 1 of transmat"),
        ({"log_emissions": [[0, 0], [0, np.nan]]}, r"log_emissions\[1, 1\] is nan"),
        ({"log_emissions": [[0, np.inf], [0, 0]]}, r"log_emissions\[0, 1\] is inf"),
        ({"log_emissions": np.zeros((2, 3))}, "a column for each state"),
        ({"log_emissions": np.zeros((2, 2), complex)}, "real numbers"),
        ({"symbols": [0, 2, 1]}, r"symbols\[1\] is 2"),
        ({"symbols": [0, 1, -1]}, r"symbols\[2\] is -1"),
        ({"symbols": np.array([0, 2**63], np.uint64)}, r"symbols\[1\] is 9223372036854775808"),
        ({"symbols": [0, 0.5]}, r"symbols\[1\] is the float 0.5"),
        ({"symbols": ["a"]}, "real numbers"),
        ({"symbols": np.ma.array([0, 1], mask=[0, 1])}, "symbols is masked"),
        ({"lengths": [2]}, "lengths sums to 2, but there are 3 steps"),
        ({"lengths": [-1, 4]}, r"lengths\[0\] is -1"),
        ({"lengths": [2**63 - 1, 2**63 - 1, 5]}, "lengths sums to 18446744073709551619"),
        ({"n_jobs": 0}, "n_jobs"),
        ({"on_impossible": "skip"}, "on_impossible"),
        ({"out": np.empty((2, 2))}, r"out must be .* \(3, 2\)"),
    ],
)
def test_bad_input_names_the_argument_and_the_place(change, message):
    with pytest.raises(ValueError, match=message):
        fasthmm.posteriors(**GOOD | change)


def test_dtype_and_memory_layout_do_not_matter():
    logs = np.log(np.random.default_rng(0).random((6, 2))).astype(np.float32)
    expected = fasthmm.posteriors(GOOD["startprob"], GOOD["transmat"], logs.astype(float))
    readonly = np.broadcast_to(logs, logs.shape)
    for given in logs, np.asfortranarray(logs), logs.astype(">f8"), readonly, logs.tolist():
        transmat = np.asfortranarray(GOOD["transmat"])
        assert_array_equal(fasthmm.posteriors(GOOD["startprob"], transmat, given), expected)


def test_no_steps_at_all():
    log_prob, path = fasthmm.viterbi(**GOOD | {"symbols": [], "lengths": [0, 0]})
    assert (log_prob.tolist(), path.tolist()) == ([0, 0], [])


def test_the_error_survives_pickling():
    error = pickle.loads(pickle.dumps(fasthmm.ImpossibleSequenceError(3, 7)))
    assert (error.sequence, error.step) == (3, 7)
    assert isinstance(error, ValueError)


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_threads_name_the_first_bad_symbol(n_jobs, monkeypatch):
    monkeypatch.setattr(checks, "_SCAN_CELLS", 8)
    symbols = np.zeros(200, int)
    checks.check_symbols("X", symbols, 3, None, n_jobs)
    symbols[[77, 80, 199]] = 3, -1, 4
    with pytest.raises(ValueError, match=r"X\[77\] is 3"):
        checks.check_symbols("X", symbols, 3, None, n_jobs)
    with pytest.raises(ValueError, match=r"X\[199\] is 4"):
        checks.check_symbols("X", symbols, 3, np.arange(200) < 100, n_jobs)
