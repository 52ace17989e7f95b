from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

import fasthmm
from fasthmm.storage import archive
from fasthmm.storage.archive import ModelFileError, read_archive, write_archive
from tests.models import VARIANTS, assert_same_parameters, blank, build, draw


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_fitted_model_comes_back_whole(variant, tmp_path):
    X = draw(build(variant), 300)[0]
    options = {"random_state": 0, "n_iter": 2, "n_init": 2, "tol": -np.inf}
    model = blank(variant, transmat_prior=1 + np.eye(3), **options).fit(X)
    model.save(tmp_path / "model")
    loaded = fasthmm.load(tmp_path / "model")
    assert type(loaded) is type(model)
    assert_same_parameters(loaded, model, 0)
    np.testing.assert_equal(loaded.get_params(), model.get_params())
    assert_array_equal(loaded.init_scores_, model.init_scores_)
    assert repr(loaded.monitor_) == repr(model.monitor_)
    assert_array_equal(loaded.sample(9)[0], model.sample(9)[0])
    small = X / 1000 if variant.startswith("gaussian") else X
    assert_same_parameters(loaded.fit(small), model.fit(small), 0)


@pytest.mark.parametrize("source", [np.random.RandomState(3), np.random.default_rng(3)])
def test_sparse_transitions_and_random_states_are_kept(source, tmp_path):
    model = build("poisson", zeros=0.5, random_state=source)
    model.transmat_ = sparse.csr_array(model.transmat_)
    model.save(tmp_path / "model")
    loaded = fasthmm.load(tmp_path / "model")
    assert sparse.issparse(loaded.transmat_)
    assert_array_equal(loaded.sample(30)[0], model.sample(30)[0])


def test_a_file_of_format_version_1_opens():
    model = fasthmm.load(Path(__file__).with_name("gaussian-v1.npz"))
    assert model.transmat_.toarray().tolist() == [[0.9, 0.1], [0.0, 1.0]]
    assert model.covars_.tolist() == [[[1.0]], [[1.0]]]
    assert model.score([0.0, 30.0, 30.0, 0, 0, 0, 0]) == pytest.approx(
        -907.0647328263797, rel=1e-14
    )


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda meta, arrays: arrays["fitted.lambdas_"].fill(np.nan), r"corrupt.*lambdas_\[0, 0\]"),
        (lambda meta, arrays: arrays.pop("fitted.startprob_"), "corrupt"),
        (lambda meta, arrays: arrays["fitted.transmat_.indices"].fill(99), "corrupt"),
        (lambda meta, arrays: meta["arguments"]["dict"].update(n_components=7), "corrupt.*shape"),
        (lambda meta, arrays: meta["fitted"]["dict"].update(score=1), "not a fitted attribute"),
        (lambda meta, arrays: meta.update({"class": "BaseHMM"}), "not one of fasthmm's classes"),
    ],
)
def test_a_damaged_file_is_refused(damage, message, tmp_path):
    model, path = build("poisson"), tmp_path / "model"
    model.transmat_ = sparse.csr_array(model.transmat_)
    model.save(path)
    kind, meta, arrays = read_archive(path)
    damage(meta, arrays)
    write_archive(path, kind, meta, arrays)
    with pytest.raises(ModelFileError, match=message):
        fasthmm.load(path)


def test_foreign_and_newer_files_are_refused(tmp_path, monkeypatch):
    np.savez(tmp_path / "foreign.npz", x=[1])
    with pytest.raises(ModelFileError, match="not a fasthmm model"):
        fasthmm.load(tmp_path / "foreign.npz")
    with monkeypatch.context() as patch:
        patch.setattr(archive, "FORMAT_VERSION", 99)
        build("poisson").save(tmp_path / "newer")
    with pytest.raises(ModelFileError, match="version 99"):
        fasthmm.load(tmp_path / "newer")
