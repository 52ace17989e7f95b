"""Data as people hold it, answers in the same form, and refusals in their terms."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import cross_val_score

import fasthmm
from fasthmm import HMM
from fasthmm import emissions as em

STICKY = [[0.9, 0.1], [0.2, 0.8]]
MODEL = HMM("stationary", STICKY, em.Gaussian([[0, 9], [3, 5]], np.ones((2, 2))), ["a", "b"])
X = MODEL.sample(240, np.random.default_rng(0))[0]
X[[5, 17], 0] = np.nan
WHO = np.resize(["x", "y", "z"], 240)
COLUMNS = {"b": X[:, 1], "who": WHO, "a": X[:, 0]}
PARTS = [X[0::3], X[1::3], X[2::3]]
COIN = HMM([0.5, 0.5], STICKY, em.Categorical([[0.9, 0.1], [0.2, 0.8]], ["heads", "tails"]))


@pytest.mark.parametrize("library", [pd, pl])
def test_a_frame_with_groups_is_a_list_of_sequences(library):
    frame = library.DataFrame(COLUMNS)
    path, proba = MODEL.predict(frame, groups="who"), MODEL.filter_proba(frame, groups="who")
    residuals = MODEL.residuals(frame, groups="who")
    assert (type(path), type(proba), list(residuals.columns)) == (
        library.Series,
        library.DataFrame,
        ["a", "b"],
    )
    for first, part in enumerate(PARTS):
        assert_array_equal(path.to_numpy()[first::3], MODEL.predict(PARTS)[first])
        assert_allclose(proba.to_numpy()[first::3], MODEL.filter_proba(part), 1e-13)
        assert_allclose(residuals.to_numpy()[first::3], MODEL.residuals(part), 1e-12)
    assert_allclose(
        MODEL.forecast(frame, 2, groups="who")["y"].mean, MODEL.forecast(PARTS[1], 2).mean
    )
    found = fasthmm.fit(frame, 2, groups="who")
    assert found.model.columns == ("b", "a")
    assert found.log_likelihood == pytest.approx(fasthmm.fit(PARTS, 2).log_likelihood, abs=1e-6)
    assert "240 steps, 3 sequences, 2 missing values" in str(found.summary())


def test_an_index_is_kept():
    frame = pd.DataFrame(COLUMNS, pd.date_range("2020", periods=240)[::-1])
    for answer in (
        MODEL.predict(frame),
        MODEL.predict_proba(frame, groups=WHO),
        MODEL.predict([frame] * 2)[1],
    ):
        assert answer.index.equals(frame.index)


@pytest.mark.parametrize(
    "held",
    [
        ["heads", None, "tails"],
        ["heads", np.nan, "tails"],
        pd.Series(["heads", pd.NA, "tails"], dtype="string"),
        pd.Series(["heads", None, "tails"], dtype="category"),
        pl.Series(["heads", None, "tails"], dtype=pl.Categorical),
        np.ma.masked_equal(["heads", "?", "tails"], "?"),
    ],
)
def test_symbols_with_a_gap(held):
    plain = HMM(COIN.start, STICKY, em.Categorical(COIN.emissions.probabilities))
    assert (
        COIN.score(held)
        == plain.score([0, np.nan, 1])
        == plain.to_estimator().score(np.ma.masked_equal([0, 7, 1], 7))
    )


def test_symbols_are_learned_drawn_streamed_and_saved(tmp_path):
    tosses = COIN.sample(400, 0)[0][:, 0]
    found = fasthmm.fit(list(tosses), 2)
    found.model.save(tmp_path / "model")
    assert fasthmm.load(tmp_path / "model").emissions.symbols == ("heads", "tails")
    assert (
        fasthmm.fit(np.where(tosses == "heads", 3, 7), 2, em.Categorical()).log_likelihood
        == found.log_likelihood
    )
    stream = COIN.online()
    for toss in "heads", None, "tails":
        pickle.loads(pickle.dumps(stream)).update(toss), stream.update(toss)
    assert stream.log_likelihood == pytest.approx(COIN.score(["heads", None, "tails"]))
    assert len(COIN.predict([["heads", "tails"], ["tails", "tails"]])) == 2


def test_lists_of_numbers_are_rows_and_lists_of_arrays_sequences():
    assert MODEL.predict(X.tolist()).shape == (240,)
    single = HMM("stationary", STICKY, em.Poisson([1, 9]))
    assert [path.tolist() for path in single.predict([np.array([1, 1]), np.array([9, 9])])] == [
        [0, 0],
        [1, 1],
    ]


def changed(**columns):
    return pd.DataFrame(COLUMNS | columns)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: fasthmm.fit(changed(b=2.5), 2, groups="who"), "column 'b' is constant"),
        (lambda: fasthmm.fit(changed(b=np.nan), 2, groups="who"), "column 'b' has no values"),
        (lambda: fasthmm.fit(changed(), 2), r"column 'who' in row 0 is x; .* give a dictionary"),
        (lambda: fasthmm.fit(changed(), 2, groups="whom"), "names no column of X, which has 'b'"),
        (lambda: fasthmm.fit(changed(who=None), 2, groups="who"), "group of row 0 is missing"),
        (lambda: fasthmm.fit(changed(who=pd.Timestamp(0)), 2), "column 'who' is of type Datetime"),
        (
            lambda: fasthmm.fit(
                changed(b=np.where(np.arange(240) == 7, np.inf, X[:, 1])), 2, groups="who"
            ),
            r"column 'b' in row 7 \(group 'y'\) is inf",
        ),
        (lambda: fasthmm.fit([[1, 2], [3, -4, 5]], 1, em.Poisson()), "row 1 of sequence 1 is -4"),
        (
            lambda: fasthmm.fit(X[:, [1, 1]] * [1, 2], 2, em.Gaussian(covariance_type="full")),
            "column 1 follows from",
        ),
        (lambda: fasthmm.fit([1, 2, 3] * 9, 2), r"integers.*Poisson\(\).*Categorical\(\)"),
        (lambda: fasthmm.fit([4] * 30, 2, em.Poisson()), "X is constant"),
        (lambda: fasthmm.fit(X[:10], 4), "more than the data can support: they have 28 parameters"),
        (lambda: fasthmm.fit([0.0, 1.0] * 30, 2), "more than the data can support: in every run"),
        (lambda: fasthmm.fit([], 2), "empty"),
        (lambda: fasthmm.fit(np.maximum(X[:, 1], 8), 2), r"X is 8 in \d+ rows"),
        (lambda: fasthmm.fit(pd.Series([*X[:99, 1], "?"]), 2), r"row 99 is '\?'; the others are"),
        (lambda: fasthmm.fit(X[:, 1].astype(str), 2), "numbers as text"),
        (lambda: fasthmm.fit(changed(who=range(240)), 2), "'who' only counts the rows"),
        (lambda: fasthmm.fit(X, range(3)), "use fasthmm.select"),
        (lambda: fasthmm.fit(X, 2, transitions=np.ones((2, 2)), fixed="transitions"), "no values"),
        (lambda: fasthmm.fit(X, 2, states=[1, 0] * 120, transitions=np.tri(2) > 0), "labelled 1"),
        (lambda: fasthmm.fit_many([X, X], 2, start="statonary"), "start must be"),
        (lambda: MODEL.score(X, groups=WHO, sample_weight={"x": 1}), "no weight for the group 'y'"),
        (COIN.to_estimator, "takes small integers"),
        (lambda: fasthmm.fit(X, 2, fixed="means"), "means is fixed, but has no values"),
        (lambda: fasthmm.fit(X, MODEL, fixed="mean"), "the parameters are .* means"),
        (lambda: fasthmm.fit(X, 2, start="stationary", transitions=np.tri(2) > 0), "can reach"),
        (lambda: MODEL.score(changed()[["a", "who"]]), "needs the column 'b'"),
        (lambda: COIN.score(["heads", "edge"]), "row 1 is 'edge'; the model never saw"),
    ],
)
def test_refusals(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_a_fit_keeps_its_data_and_pickles():
    data = X.copy()
    found, expected = fasthmm.fit(data, 2), fasthmm.fit(X, 2).standard_errors.transitions
    data[:] = 0
    assert b"fasthmm." not in pickle.dumps(found)
    assert_array_equal(pickle.loads(pickle.dumps(found)).standard_errors.transitions, expected)


def test_a_column_s_name_stays_text():
    summary = fasthmm.fit(pd.DataFrame({"<b>$\x1b[2J": X[:, 1]}), 2).summary()
    assert "mean of <b>$\\x1b[2J" in str(summary)
    assert "&lt;b&gt;<span>$</span>" in summary._repr_html_()


@pytest.mark.parametrize("symbols", [False, True])
def test_the_classifier_tells_dynamics_apart(symbols):
    family = COIN.emissions if symbols else em.Gaussian([0, 2], [1, 1])
    models = {
        "calm": HMM("stationary", STICKY, family),
        "busy": HMM("stationary", STICKY[::-1], family),
    }
    y = np.resize([*models], 30)
    sequences = [models[name].sample(60 + s, s)[0][:, 0] for s, name in enumerate(y)]
    if symbols:
        sequences = [
            [*sequence, "edge" if name == "calm" else "heads"]
            for sequence, name in zip(sequences, y, strict=True)
        ]
    classifier = fasthmm.HMMClassifier(2)
    assert cross_val_score(classifier, sequences, y, cv=3).mean() > 0.9
    proba = pickle.loads(pickle.dumps(classifier.fit(sequences, y))).predict_log_proba(sequences)
    assert np.isfinite(proba).all()
    assert_allclose(np.exp(proba).sum(axis=1), 1)


@pytest.mark.parametrize(
    "hold", [np.array, list, pl.Series, lambda b: pd.Series([*b, None], dtype="boolean")]
)
def test_booleans_are_symbols(hold):
    high = X[:, 1] > 7
    expected = fasthmm.fit(high * 1, 2, em.Categorical()).log_likelihood
    assert fasthmm.fit(hold(high), 2).log_likelihood == pytest.approx(expected, abs=1e-6)
    assert fasthmm.fit(X, 2, states=high).shares[1] == pytest.approx(high.mean())


def test_sequences_in_a_series_and_in_a_groupby():
    frame = pd.DataFrame(COLUMNS)
    expected = fasthmm.fit(frame[["b", "who"]], 2, groups="who").log_likelihood
    listed = (
        frame.groupby("who").b.apply(np.array),
        pl.Series([part[:, 1].tolist() for part in PARTS]),
    )
    assert [fasthmm.fit(held, 2).log_likelihood for held in listed] == pytest.approx([expected] * 2)
    assert list(fasthmm.fit_many(frame.groupby("who").b, 2)) == ["x", "y", "z"]


def test_weights_and_answers_go_by_a_group_s_name():
    days = pd.to_datetime(np.resize(["2021-01-03", "2021-01-01", "2021-01-02"], 240)).as_unit("ns")
    weights = pd.Series([1.0, 0, 0], days[:3]).sort_index()
    assert MODEL.score(X, groups=days, sample_weight=weights) == pytest.approx(
        MODEL.score(PARTS[0])
    )
    assert_array_equal(
        MODEL.decode_nbest(X, 2, groups=days)[days[1]][1][0], MODEL.predict(PARTS[1])
    )
    assert [paths.shape for paths in MODEL.sample_paths(PARTS, 5, 0)] == [(5, 80)] * 3


def test_an_estimator_keeps_whole_number_symbols():
    die = HMM(COIN.start, STICKY, em.Categorical(COIN.emissions.probabilities, [2, 1]))
    assert die.to_estimator().score([1, 2, 2]) == die.score([1, 2, 2])


def test_a_window_s_errors_do_not_follow_its_buffer():
    buffer = X[:, 1].copy()
    found = fasthmm.fit(np.lib.stride_tricks.sliding_window_view(buffer, 200)[0], 2)
    buffer -= 5
    assert_array_equal(
        found.standard_errors.start, fasthmm.fit(X[:200, 1], 2).standard_errors.start
    )


def test_a_class_of_one_symbol_gets_one_state():
    classifier = fasthmm.HMMClassifier(2).fit(
        ["abbbaab", "aaabab", "cccccc", "cccc"] * 5, [0, 0, 1, 1] * 5
    )
    assert [model.n_states for model in classifier.models_] == [2, 1]
