"""`aic` and `bic` count the parameters that are really free."""

import pickle

import numpy as np
import pytest
from scipy import sparse

import fasthmm
from tests.models import blank, build, draw

LEFT_TO_RIGHT = np.array([[0.9, 0.1, 0], [0, 0.9, 0.1], [0, 0, 1]])


def n_free(model, X):
    return round(model.aic(X) / 2 + model.score(X))


@pytest.mark.parametrize(
    ("variant", "options", "expected"),
    [
        ("categorical", {}, 2 + 6 + 6),
        ("poisson", {"params": "tl"}, 6 + 9),
        ("gaussian-tied", {"params": "mc"}, 9 + 6),
        ("gmm-spherical", {}, 2 + 6 + 18 + 6 + 3),
    ],
)
def test_fixed_parameters_do_not_count(variant, options, expected):
    model = build(variant, **options)
    assert n_free(model, draw(model, 9)[0]) == expected


@pytest.mark.parametrize("form", [np.array, sparse.csr_array])
def test_imposed_zeros_do_not_count(form):
    model = build("categorical")
    model.startprob_, model.transmat_ = [1, 0, 0], form(LEFT_TO_RIGHT)
    model.emissionprob_[0] = [0.5, 0.5, 0]
    X = draw(model, 90)[0]
    assert n_free(model, X) == n_free(model.fit(X), X) == 0 + 2 + 5


def test_zeros_that_a_fit_found_do_count(tmp_path):
    X = states = np.repeat([0, 1, 2], 5)
    model = blank("categorical").fit(X, states=states)
    model.save(tmp_path / "model")
    assert np.count_nonzero(model.transmat_) == 5
    for same in model, fasthmm.load(tmp_path / "model"), pickle.loads(pickle.dumps(model)):
        assert n_free(same, X) == n_free(same.set_params(init_params="").fit(X), X) == 14


def test_zeros_that_a_subclass_imposes_do_not():
    class Ordered(fasthmm.hmm.PoissonHMM):
        def _init(self, X, lengths=None):
            super()._init(X, lengths)
            self.transmat_ = LEFT_TO_RIGHT

    X = np.repeat([1, 5, 20], 9)
    assert n_free(Ordered(3, random_state=0).fit(X), X) == 2 + 2 + 3
