"""Data as people hold it: lists of sequences, data frames and pipelines."""

import io
import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

import fasthmm
from tests.models import FAMILIES, assert_same_parameters, blank, build, draw, with_gaps
from tests.oracles import split

LENGTHS = [40, 0, 25, 35]


@pytest.mark.parametrize("holder", [list, tuple, pd.Series])
@pytest.mark.parametrize("family", FAMILIES)
def test_a_list_of_sequences_is_their_concatenation(family, holder):
    model = build(family)
    X, states = draw(model, 100)
    parts, labels = holder(split(X, LENGTHS)), holder(split(states, LENGTHS))
    assert model.score(parts, states=labels) == model.score(X, LENGTHS, states=states)
    assert model.bic(parts) == model.bic(X, LENGTHS)
    assert_array_equal(model.predict(parts), model.predict(X, LENGTHS))
    fits = (blank(family, random_state=0).fit(*data) for data in ([parts], [X, LENGTHS]))
    assert_same_parameters(*fits, 0)


def test_lists_of_vectors_and_of_masked_arrays():
    model = build("categorical")
    assert model.score([[0, 1, 2], [], [1]]) == model.score([0, 1, 2, 1], [3, 0, 1])
    assert model.score(list(np.eye(2, dtype=int))) == model.score([1, 0, 0, 1], [2, 2])
    model = build("poisson")
    X = with_gaps(model, draw(model, 100)[0], np.random.default_rng(0))
    assert model.score(split(X, LENGTHS)) == model.score(X, LENGTHS)
    assert model.score(list(X)) == model.score(X)


def test_array_functions_take_lists_of_sequences():
    model = build("categorical")
    chain, table = (model.startprob_, model.transmat_), np.log(model.emissionprob_.T)
    symbols = draw(model, 100)[0][:, 0]
    expected = fasthmm.log_likelihood(*chain, table[symbols], LENGTHS)
    assert_array_equal(fasthmm.log_likelihood(*chain, split(table[symbols], LENGTHS)), expected)
    assert_array_equal(
        fasthmm.log_likelihood(*chain, table, symbols=split(symbols, LENGTHS)), expected
    )
    fitted = fasthmm.baum_welch(*chain, model.emissionprob_, split(symbols, LENGTHS), n_iter=1)
    assert fitted.log_likelihoods == pytest.approx([expected.sum()])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m: m.score([np.ones((2, 3)), np.ones((4, 2))]), r"X\[1\] has the shape \(4, 2\)"),
        (lambda m: m.score([np.ones((2, 3)), np.ones((4, 3))], [3, 3]), "lengths does not match"),
        (lambda m: m.decode_nbest([np.ones((2, 3))] * 2, 1), "one at a time"),
        (lambda m: m.sample_paths([np.ones((2, 3))] * 2, 1), "one at a time"),
        (lambda m: m.score(["dry", "wet"]), "integer codes"),
        (lambda m: m.score(pd.Series(["dry", "wet"], dtype="category")), "integer codes"),
        (lambda m: m.score(b"0101"), "X is bytes"),
        (lambda m: m.score(io.StringIO("1")), "X is a file"),
        (lambda m: m.score(sparse.eye(3)), r"sparse.*toarray"),
        (lambda m: blank("multinomial").fit([0, 3, 1]), "CategoricalHMM"),
        (lambda m: blank("categorical").fit([0, 1, 9_999_999]), "set n_features"),
    ],
)
def test_refusals_say_what_to_pass(call, message):
    with pytest.raises(ValueError, match=message):
        call(build("poisson"))


@pytest.mark.parametrize("names", [["wind", "rain", "sun"], [0, 1, 2]])
def test_columns_are_matched_by_name(names, tmp_path):
    X = draw(build("gaussian-diag"), 100)[0]
    frame = pd.DataFrame(X, columns=names)
    swapped = frame[names[::-1]]
    model = blank("gaussian-diag", random_state=0).fit([frame[:60], swapped[60:]])
    assert_same_parameters(model, blank("gaussian-diag", random_state=0).fit(X, [60, 40]), 0)
    assert (model.n_features_in_, list(model.feature_names_in_)) == (3, list(map(str, names)))
    model.save(tmp_path / "model")
    for same in model, fasthmm.load(tmp_path / "model"), pickle.loads(pickle.dumps(model)):
        assert same.score(swapped) == same.score(pd.DataFrame(X)) == model.score(X)
    for chunk in swapped[:1], swapped.iloc[0]:
        assert_array_equal(model.online().update(chunk), model.online().update(X[0]))
    warm = fasthmm.load(tmp_path / "model").set_params(init_params="").fit(swapped)
    assert_same_parameters(warm, model.set_params(init_params="").fit(X), 0)


def test_other_columns_are_passed_over_and_absent_ones_named():
    frame = pd.DataFrame(draw(build("poisson"), 50)[0], columns=[*"abc"])
    model = blank("poisson", random_state=0).fit(frame)
    assert model.score(frame.assign(day="Monday")) == model.score(frame)
    with pytest.raises(ValueError, match="no column 'b'"):
        model.score(frame.rename(columns={"b": "x"}))
    assert list(model.fit(frame.set_axis([*"xyz"], axis=1)).feature_names_in_) == [*"xyz"]
    assert not hasattr(model.fit(frame.to_numpy()), "feature_names_in_")


@pytest.mark.parametrize("routed", [False, True])
def test_lengths_pass_through_a_pipeline(routed):
    X = draw(build("gaussian-diag"), 100)[0]
    scaled, model = StandardScaler().fit_transform(X), blank("gaussian-diag", random_state=0)
    pipeline = Pipeline([("scale", StandardScaler()), ("hmm", model)])
    with sklearn.config_context(enable_metadata_routing=routed):
        if routed:
            model.set_fit_request(lengths=True).set_score_request(lengths=True)
            score = pipeline.fit(X, lengths=LENGTHS).score(X, lengths=LENGTHS)
        else:
            score = pipeline.fit(X, hmm__lengths=LENGTHS).score(X, LENGTHS)
    direct = blank("gaussian-diag", random_state=0).fit(scaled, LENGTHS)
    assert score == direct.score(scaled, LENGTHS)


def test_a_weighted_score():
    model = build("poisson")
    X = draw(model, 100)[0]
    expected = model.score_sequences(X, LENGTHS) @ [2, 1, 0, 0.5]
    assert model.score(X, LENGTHS, sample_weight=[2, 1, 0, 0.5]) == pytest.approx(expected)


def test_equally_long_vectors_are_sequences_or_a_question():
    x = np.random.default_rng(0).normal(np.repeat([0, 5, 5, 0], 50))
    halves, model = [x[:100], x[100:]], fasthmm.hmm.GaussianHMM(2, random_state=0)
    with pytest.raises(ValueError, match=r"lengths=\[100\] \* 2"):
        model.fit(halves)
    assert model.fit(halves, [100, 100]).score(halves) == model.score(x, [100, 100])


def test_rows_of_a_frame_are_matched_by_name():
    frame = pd.DataFrame(np.random.default_rng(0).normal([0, 9], size=(60, 2)), columns=["a", "b"])
    swapped = frame[["b", "a"]]
    model = fasthmm.hmm.GaussianHMM(2, random_state=0).fit(pd.Series([frame[:20], swapped[20:]]))
    assert model.means_[:, 0].max() < 4
    assert model.score([row for _, row in swapped.iterrows()]) == model.score(frame)
    single = fasthmm.hmm.GaussianHMM(2, random_state=0).fit(frame[["a"]])
    for fitted in model, single:
        for rows in swapped.itertuples(), (row for _, row in swapped.iterrows()):
            stream = fitted.online()
            for row in rows:
                stream.update(row)
            assert stream.log_likelihood == pytest.approx(fitted.score(frame))


def test_a_large_vocabulary_is_no_stray_symbol():
    X = np.r_[np.arange(20_000), 199_999]
    assert fasthmm.hmm.CategoricalHMM(100, n_iter=0).fit(X).n_features == 200_000


def test_a_fit_refuses_a_malformed_sparse_matrix():
    model = build("poisson")
    X, model.init_params = draw(model, 20)[0], ""
    model.transmat_ = sparse.csr_array(model.transmat_)
    model.transmat_.indptr[1] = 10**6
    with pytest.raises(ValueError, match="malformed sparse"):
        model.fit(X)
