"""However the data are held, and however many there are, the answer is the same."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal

import fasthmm
from fasthmm import HMM, MarkovChain, plot
from fasthmm import emissions as em
from fasthmm.data.numbering import numbered
from fasthmm.data.table import Table
from fasthmm.transitions import Logit

RNG = np.random.default_rng(0)
CHAIN = [0.6, 0.4], [[0.8, 0.2], [0.3, 0.7]]
TABLE, WORDS = [[0.7, 0.3, 0], [0.1, 0.3, 0.6]], ["sun", "fog", "rain"]
CODED = HMM(*CHAIN, em.Categorical(TABLE))
SPELLED = HMM(*CHAIN, em.Categorical(TABLE, WORDS), "sky")
NORMAL = em.Gaussian([0, 2], [1, 1])
LAGGED = em.Regression(lags=1, intercepts=[0, 1], coefficients=[0.1, 0.5], covariances=[1, 1])


def logit(*on):
    slopes = (1 - np.eye(2))[..., None] * np.arange(1, len(on) + 1)
    return Logit(on, intercepts=np.eye(2) - 1, coefficients=slopes)


@pytest.mark.parametrize(
    "values",
    [
        *(RNG.integers(low, high, 50) for low, high in [(0, 9), (-3, 9), (40, 60), (7, 8)]),
        RNG.integers(0, 256, 300).astype(np.uint8),
        RNG.integers(0, 5, 50) / 2,
        RNG.choice(WORDS, 50),
        np.empty(0, int),
    ],
)
def test_values_are_numbered_as_they_first_appear(values):
    codes, found = numbered(values)
    assert found == [*dict.fromkeys(values.tolist())]
    assert [found[code] for code in codes] == values.tolist()


@pytest.mark.parametrize("n", [60, 3000])
@pytest.mark.parametrize(
    "hold",
    [
        pd.DataFrame,
        lambda columns: pd.DataFrame(columns, dtype=object),
        lambda columns: pd.DataFrame(columns, dtype="category"),
        lambda columns: pd.DataFrame(columns, dtype="string"),
        pl.DataFrame,
        lambda columns: pl.DataFrame(columns).cast(pl.Categorical),
    ],
)
def test_columns_of_text_are_their_codes(hold, n):
    rng = np.random.default_rng(n)
    codes, groups = np.ma.masked_equal(rng.integers(4, size=n), 3), rng.integers(9, size=n)
    sky = [[*WORDS, None][code] for code in codes.data]
    frame = hold({"sky": sky, "town": [f"town {g}" for g in groups]})
    expected = CODED.predict_proba(codes, groups=groups)
    assert_array_equal(SPELLED.predict_proba(frame, groups="town").to_numpy(), expected)
    assert SPELLED.score(frame["sky"]) == CODED.score(codes)
    assert SPELLED.score([frame, frame]) == CODED.score([codes, codes])
    with pytest.raises(ValueError, match=f"column 'sky' in row {n - 1} is 'hail'"):
        SPELLED.score(hold({"sky": [*sky[1:], "hail"]}))
    with pytest.raises(ValueError, match=f"the group of row {sky.index(None)} is missing"):
        SPELLED.score(frame, groups="sky")


def test_listed_sequences_keep_their_places():
    lists = [["sun", None], [], ["rain", "fog", "sun"]]
    arrays = [np.array(one, object) for one in lists]
    expected = [SPELLED.predict(one).tolist() if one else [] for one in lists]
    for X in lists, arrays, [arrays[0], *lists[1:]]:
        assert [path.tolist() for path in SPELLED.predict(X)] == expected
    assert CODED.score([np.array([0, 2]), np.array([])]) == CODED.score([0, 2])
    with pytest.raises(ValueError, match="row 1 of sequence 2 is 'hail'"):
        SPELLED.score([*lists[:2], ["sun", "hail"]])


@pytest.mark.parametrize("n", [3, 300])
def test_the_best_paths_of_many_sequences_are_those_of_each(n):
    sequences = [RNG.integers(high, size=size) for high, size in [(3, 1), (2, 12), (3, 6)]]
    for one, (scores, paths) in zip(sequences, CODED.decode_nbest(sequences, n), strict=True):
        expected = CODED.to_estimator().decode_nbest(one, n)
        assert_allclose(scores, expected[0], rtol=1e-14)
        assert_array_equal(paths, expected[1])


def test_paths_drawn_for_many_sequences_follow_each_posterior():
    sequences = [np.array([0, 1, 2]), np.array([1]), np.array([1, 0])]
    for one, paths in zip(sequences, CODED.sample_paths(sequences, 4000, 0), strict=True):
        assert_allclose(paths.mean(axis=0), CODED.predict_proba(one)[:, 1], atol=0.03)


@pytest.mark.parametrize("query", ["decode_nbest", "sample_paths"])
def test_an_impossible_sequence_among_many_is_named(query):
    stuck = HMM([1, 0], np.eye(2), em.Categorical(TABLE))
    with pytest.raises(fasthmm.ImpossibleSequenceError, match="group 'b'") as error:
        getattr(stuck, query)([0, 1, 2], 2, groups=["a", "b", "b"])
    assert (error.value.sequence, error.value.step) == (1, 1)


def test_forecasts_of_many_sequences_are_those_of_each():
    model, futures = HMM(CHAIN[0], logit("z"), NORMAL), [{"z": [0, 1]}, {"z": [2, -1]}]
    parts = [{"y": [0.0, 2], "z": [0, 1]}, {"y": [0.5], "z": [3]}]
    together = model.forecast(parts, 2, covariates=futures)
    for part, future, found in zip(parts, futures, together, strict=True):
        assert_allclose(found.states, model.forecast(part, 2, covariates=future).states, 1e-14)
    assert_allclose(CODED.forecast([np.array([2]), np.array([])], 2)[1].states[0], CHAIN[0])


@pytest.mark.parametrize("size", [5, 200])
def test_a_chain_counts_arrays_as_it_counts_lists(size):
    sequences = [RNG.integers(3, 8, n) for n in (size, 0, 1, size)]
    ours, listed = MarkovChain.fit(sequences), MarkovChain.fit([s.tolist() for s in sequences])
    expected = np.zeros((8, 8), int)
    for one in sequences:
        np.add.at(expected, (one[:-1], one[1:]), 1)
    assert repr(ours.states) == repr(listed.states)
    for chain in ours, listed:
        assert_array_equal(chain.counts, expected[np.ix_(chain.states, chain.states)])


@pytest.mark.parametrize("on", [(1, 0), (2, 3), (0,), (4,)])
def test_covariates_alone_are_in_the_model_s_order(on):
    rows = RNG.normal(size=(3, len(on)))
    assert_array_equal(logit(*on).matrices(rows), logit(*"ab"[: len(on)]).matrices(rows))


def test_records_and_labelled_rows_are_rows():
    frame = pd.DataFrame({"z": [0.5, 1, -1], "y": [0.0, 2, 1], "w": [1.0, 3, 2]})
    records = frame.to_dict("records")
    for model in HMM(CHAIN[0], logit("z"), NORMAL, "y"), HMM(*CHAIN, NORMAL, "y"):
        assert model.score(records) == model.score(frame)
        assert model.score([records, records[:1]]) == model.score([frame, frame[:1]])
    for moves in logit("z"), logit("w", "z"):
        for row in frame.iloc[-1], [*frame.itertuples()][-1]:
            assert_array_equal(moves.matrices(row), moves.matrices(frame)[-1:])
    assert_array_equal(logit(0).matrices(frame["z"].rename(None)), logit("z").matrices(frame))


def test_a_factor_is_no_covariate_and_keeps_its_order():
    with pytest.raises(ValueError, match="'z' is categorical"):
        logit("z").matrices(pd.DataFrame({"z": pd.Categorical([1, 2, 3])}))
    order, seen = ["low", "mid", "unseen", "high"], ["high", "low", None, "mid"]
    ordered = pd.Series(pd.Categorical(seen, order, ordered=True))
    for column in ordered, ordered.to_frame("y"), pl.Series(seen, dtype=pl.Enum(order)):
        assert Table(column).distinct() == ("low", "mid", "high")


def test_covariates_that_nothing_reads_may_be_anything():
    model, kept = HMM(CHAIN[0], logit("z"), NORMAL, "y"), {"y": [0.0, 1, 2], "z": [9, 1, 2]}
    idle = {"y": [0.0, 1, 2], "z": [0, np.nan, 1e9]}
    assert model.score([idle, kept], sample_weight=[0, 1]) == model.score(kept)
    assert model._taken([idle, kept], None, None, None, [0, 1])[1].covariates.max() == 2
    drawn = [model.sample(2, 0, covariates={"z": [first, 1]})[0] for first in (np.nan, 0)]
    assert_array_equal(*drawn)


def test_groups_may_be_a_column_s_number():
    model, X = HMM(*CHAIN, {0: NORMAL}), np.array([[0.0, 7], [1, 8], [2, 7]])
    assert model.score(X, groups=1) == model.score(X, groups=X[:, 1]) != model.score(X)


GAP = pd.DataFrame({"y": [1, 2, 3, np.nan], "g": [*"aabb"], "c": [*"xyxy"]})


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: HMM(*CHAIN, LAGGED, "y").forecast(GAP, 1, groups="g"), "'b' lacks one in .*'y'"),
        (lambda: fasthmm.fit(GAP, 2, {("g", "c"): em.Categorical()}), "Categorical takes one col"),
        (lambda: fasthmm.fit(GAP["c"], 2, em.Bernoulli()), r"Categorical\(\) takes symbols"),
        (lambda: SPELLED.score(["masked"]), "is 'masked'"),
    ],
)
def test_refusals_name_the_cause(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_an_absorbing_state_takes_the_whole_long_run():
    values = {"intercepts": [[0, -1], [0, 0]], "coefficients": [[0, 1], [0, 0]]}
    model = HMM(CHAIN[0], Logit("z", [[1, 1], [0, 1]], **values), NORMAL)
    ax = plot.stationary_probabilities(model, ax=Figure().add_subplot(), values=[0, 1])
    assert_array_equal([line.get_ydata() for line in ax.lines], [[0, 0], [1, 1]])


def test_an_unbounded_density_leaves_the_histogram_in_sight():
    model = HMM([1], [[1]], em.Gamma([0.3], [1]))
    ax = plot.densities(model, model.sample(500, 0)[0], Figure().add_subplot())
    assert 1 < ax.get_ylim()[1] / ax.patches[0].get_data().values.max() < 2
