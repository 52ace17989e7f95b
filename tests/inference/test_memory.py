"""Long input is read in place, and no (n, K) array is made."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from fasthmm.inference import batch
from fasthmm.inference.batch import Batch
from fasthmm.inference.checks import sequence_bounds
from fasthmm.inference.driver import filter_span
from fasthmm.inference.evidence import ProbabilityTable
from fasthmm.inference.transitions import Transitions
from tests.models import build, draw

N_STEPS = 3_000_000


@pytest.mark.parametrize("family", ["categorical", "gaussian-diag", "poisson"])
@pytest.mark.parametrize(("method", "output_bytes"), [("score", 0), ("decode", 8), ("fit", 0)])
def test_memory_is_far_below_a_copy_of_the_input(
    family, method, output_bytes, tmp_path, monkeypatch
):
    monkeypatch.setattr(batch, "PIECE_STEPS", 2**13)
    monkeypatch.setattr(batch, "SEGMENT_CELLS", 2**16)
    model = build(family, 4, n_features=3 if family == "categorical" else 1, n_iter=1)
    np.save(tmp_path / "X.npy", np.random.default_rng(0).integers(3, size=N_STEPS, dtype=np.uint8))
    X = np.load(tmp_path / "X.npy", mmap_mode="r")
    getattr(model, method)(X[:200_000])  # Long enough to compile every kernel that the rest needs.
    tracemalloc.start()
    getattr(model, method)(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < N_STEPS * (output_bytes + 3)


def test_posteriors_go_into_a_memory_map(tmp_path, tiny_pieces):
    model = build("gaussian-diag")
    X = draw(model, 200)[0]
    out = np.lib.format.open_memmap(tmp_path / "out.npy", "w+", np.float64, (200, 3))
    assert model.predict_proba(X, out=out) is out
    assert_array_equal(np.load(tmp_path / "out.npy"), model.predict_proba(X))
    with pytest.raises(ValueError, match="overlap"):
        model.predict_proba(X, out=X)


def test_steps_past_two_to_the_31_are_addressed(tmp_path):
    n = 2**31 + 1000
    symbols = np.memmap(tmp_path / "sparse", np.uint8, "w+", shape=n)
    symbols[-3:] = 1
    transitions = Transitions(np.ones(1), np.ones((1, 1)))
    evidence = ProbabilityTable(np.array([[0.75, 0.25]]), symbols, None, None)
    work = Batch(transitions, evidence, sequence_bounds([n - 4, 4], n), 1)
    assert filter_span(work, work.spans()[-1]) == pytest.approx([np.log(0.75 * 0.25**3)])
