import dask
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

import fasthmm
from fasthmm import HMM, ImpossibleSequenceError, distributed
from fasthmm import emissions as em
from fasthmm.distributed import models
from fasthmm.errors import FitWarning

STICKY = [[0.9, 0.1], [0.2, 0.8]]
GAUSSIAN = HMM([0.5, 0.5], STICKY, em.Gaussian([[0, 9], [3, 5]], np.ones((2, 2))), ["a", "b"])
COIN = HMM([0.5, 0.5], STICKY, em.Categorical([[0.9, 0.1], [0.2, 0.8]], ["heads", "tails"]))
COUNTS = HMM([0.5, 0.5], STICKY, em.Poisson([9, 2]))


def assert_same(found, expected):
    assert (found.columns, found.stationary) == (expected.columns, expected.stationary)
    assert_allclose(found.start, expected.start, 1e-7, 1e-9)
    moves = [sparse.csr_array(model.transitions).toarray() for model in (found, expected)]
    assert_allclose(*moves, 1e-7, 1e-9)
    assert_allclose(found.emissions.flat(), expected.emissions.flat(), 1e-7, 1e-9)


@pytest.mark.parametrize("library", [pd, pl])
def test_frames_with_groups_and_gaps_on_a_cluster(library, client):
    X = GAUSSIAN.sample(600, 0)[0]
    X[::17, 0] = np.nan
    who = np.tile([0, 1], 300) + np.repeat([0, 2, 4], 200)
    frame = library.DataFrame({"b": X[:, 1], "who": who, "a": X[:, 0]})
    shards = [{"X": frame[lo : lo + 200], "groups": "who"} for lo in (0, 200, 400)]
    found = distributed.fit(GAUSSIAN, shards, client=client)
    assert_same(found, fasthmm.fit(frame, GAUSSIAN, groups="who").model)
    score = distributed.score(found, shards, client=client)
    assert score == pytest.approx(found.score(frame, groups="who"), rel=1e-13)
    paths = [path for _, path in distributed.decode(found, shards, client=client)]
    assert {type(path) for path in paths} == {library.Series}
    assert_array_equal(np.concatenate(paths), found.predict(frame, groups="who"))


def test_one_sequence_has_a_stationary_start_on_a_cluster(client):
    series = pd.Series(COUNTS.sample(300, 0)[0][:, 0], name="calls")
    found = distributed.fit(COUNTS, [[], dask.delayed(series)], client=client)
    assert (found.stationary, found.columns) == (True, ("calls",))
    assert_same(found, fasthmm.fit(series, COUNTS).model)


def test_a_shard_may_lack_a_symbol():
    shards = [COIN.sample(400, 0)[0][:, 0].tolist(), ["tails", None, "tails"]]
    found = distributed.fit(COIN, shards)
    assert found.emissions.symbols == ("heads", "tails")
    assert_same(found, fasthmm.fit(shards, COIN).model)


@pytest.mark.parametrize("held", [np.array, sparse.csr_array])
def test_labels_weights_and_zeros(held):
    model = HMM([0.5, 0.5], held([[0.97, 0.03], [0, 1]]), COUNTS.emissions)
    draws = [model.sample(50, seed) for seed in range(6)]
    X, states = [x for x, _ in draws], [np.where(np.arange(50) % 9, -1, s) for _, s in draws]
    weights = np.linspace(0.1, 0.6, 6)
    shards = [(X[lo : lo + 2], None, states[lo : lo + 2], weights[lo : lo + 2]) for lo in (0, 2, 4)]
    local = fasthmm.fit(X, model, states=states, sample_weight=weights).model
    assert_same(distributed.fit(model, shards), local)


@pytest.mark.parametrize("function", [distributed.fit, distributed.score, distributed.decode])
def test_errors_name_the_shard_in_the_user_s_terms(function):
    frame = pd.DataFrame({"toss": ["heads", "tails", "edge"], "who": [*"xyx"]})
    with pytest.raises(
        ValueError, match=r"shard 1: column 'toss' in row 2 \(group 'x'\) is 'edge'"
    ):
        function(COIN, [["heads"], {"X": frame, "groups": "who"}])


def test_what_cannot_be_fitted_is_refused():
    with pytest.raises(ValueError, match="column 'b' has no values"):
        distributed.fit(GAUSSIAN, [pd.DataFrame({"a": [0.0, 1, 3], "b": np.nan})] * 2)
    with pytest.raises(ImpossibleSequenceError, match="in shard 1"):
        distributed.fit(HMM([1], [[1]], em.Poisson([0])), [[0, 0], [0, 4]])
    with pytest.raises(ValueError, match="a shard is an array"):
        distributed.score(COUNTS.to_estimator(), [{"X": [1, 2], "groups": [0, 1]}])


def test_a_run_that_is_cut_short_says_so(monkeypatch):
    monkeypatch.setattr(models, "FINE", models.FINE._replace(n_iter=2))
    with pytest.warns(FitWarning, match="not converged in 2"):
        distributed.fit(COUNTS, [COUNTS.sample(100, 0)[0]])
