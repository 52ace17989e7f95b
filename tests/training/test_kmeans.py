import subprocess
import sys

import numpy as np
import pytest
from hmmlearn import hmm as theirs
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning

from fasthmm import hmm as ours
from fasthmm.training import clustering, kmeans

KINDS = {
    "plain": lambda X, rng: X,
    "offset": lambda X, rng: 1e-3 * X + 1e4,
    "heavy": lambda X, rng: X * rng.standard_t(2, size=(len(X), 1)),
    "duplicates": lambda X, rng: X[rng.integers(len(X) // 2, size=len(X))],
    "decimals": lambda X, rng: X.round(2),
    "integers": lambda X, rng: (4 * X).round(),
}


def problem(seed, kind, most_rows=1500):
    """Rows from a sticky chain, and a number of clusters to look for."""
    rng = np.random.default_rng(seed)
    n_rows = int(np.exp(rng.uniform(np.log(10), np.log(most_rows))))
    n_features = rng.choice([1, 1, 1, 2, 2, 3, 5, 13, 20])
    n_clusters = int(min(rng.choice([1, 2, 2, 3, 3, 4, 5, 6, 8, 15, 23]), n_rows // 4))
    states = rng.integers(n_clusters, size=n_rows + 1)[np.cumsum(rng.random(n_rows) < 0.1)]
    means = rng.normal(size=(n_clusters, n_features)) * rng.choice([0.5, 2, 6])
    return KINDS[kind](means[states] + rng.normal(size=(n_rows, n_features)), rng), n_clusters


def assert_scikit_learns(X, found, n_clusters, seed):
    expected = KMeans(n_clusters, random_state=seed, n_init=10).fit(X)
    np.testing.assert_array_equal(found[1], expected.labels_)
    np.testing.assert_allclose(found[0], expected.cluster_centers_, 1e-14, 1e-12 * X.std())


@pytest.fixture
def asked(monkeypatch):
    """The calls that were passed on to scikit-learn."""
    calls, ask = [], kmeans._ask_scikit_learn
    monkeypatch.setattr(kmeans, "_ask_scikit_learn", lambda *a: calls.append(a) or ask(*a))
    return calls


@pytest.mark.parametrize("kind", KINDS)
def test_clusters_are_scikit_learns(kind, asked):
    for seed in range(30):
        X, n_clusters = problem(seed, kind)
        assert_scikit_learns(X, kmeans.clusters(X, n_clusters, seed), n_clusters, seed)
    assert len(asked) <= (20 if kind == "integers" else 6)


def assert_start_is_hmmlearns(name, X, n_states, seed):
    options = {"n_mix": 2} if name == "GMMHMM" else {}
    found, expected = (
        getattr(library, name)(n_states, params="", n_iter=1, random_state=seed, **options).fit(X)
        for library in (ours, theirs)
    )
    # hmmlearn draws the means of a state with fewer rows than components without the seed.
    seeded = np.bincount(kmeans.clusters(X, n_states, seed)[1]) >= options.get("n_mix", 1)
    np.testing.assert_allclose(
        found.means_[seeded], expected.means_[seeded], 1e-14, 1e-12 * X.std()
    )


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("name", ["GaussianHMM", "GMMHMM"])
def test_start_is_hmmlearns(name, kind):
    for seed in range(100, 104):
        assert_start_is_hmmlearns(name, *problem(seed, kind), seed)


def test_ties_between_seeds_on_a_line_are_decided_here(asked):
    if not clustering._products_round_first():
        pytest.skip("this BLAS fuses the product")
    for seed in range(10):
        X = np.random.default_rng(seed).gamma(3, size=(3000, 1)).round(1)
        assert_scikit_learns(X, kmeans.clusters(X, 4, seed), 4, seed)
    assert not asked


def test_a_tie_that_matters_goes_to_scikit_learn(asked):
    square = np.array([[0, 0], [0, 0.1], [0.1, 0], [0.1, 0.1]] * 3) + 0.3
    assert_scikit_learns(square, kmeans.clusters(square, 2, 0), 2, 0)
    assert asked


@pytest.mark.parametrize("n_features", [1, 2])
@pytest.mark.parametrize("n_distinct", [1, 2])
def test_too_few_distinct_rows_warn(n_distinct, n_features):
    X = np.repeat(np.arange(40.0)[:, None] % n_distinct, n_features, axis=1)
    with pytest.warns(ConvergenceWarning, match="distinct clusters"):
        kmeans.clusters(X, 3, 0)


@pytest.mark.parametrize("tied", [False, True])
@pytest.mark.parametrize("shared", [False, True])
def test_stream_is_left_as_scikit_learn_leaves_it(shared, tied, asked, monkeypatch):
    X = np.random.default_rng(0).normal(size=(300, 3))
    X = np.sign(X) if tied else X
    stream, twin = np.random.RandomState(5), np.random.RandomState(5)
    assert stream.normal() == twin.normal()  # leaves a second one waiting
    if shared:
        monkeypatch.setattr(np.random.mtrand, "_rand", stream)
    assert_scikit_learns(X, kmeans.clusters(X, 4, None if shared else stream), 4, twin)
    assert bool(asked) == tied
    np.testing.assert_array_equal(stream.normal(size=3), twin.normal(size=3))


@pytest.mark.parametrize("n_features", [1, 3])
def test_threads_and_short_calls_change_no_bit(n_features, many_cores, asked, monkeypatch):
    X = np.random.default_rng(0).normal(size=(1001, n_features))
    expected = kmeans.clusters(X, 6, 0, 1)
    monkeypatch.setattr(clustering, "SHARED_WORK", 0)
    monkeypatch.setattr(clustering, "CALL_WORK", 1)
    for n_jobs in 1, 3:
        np.testing.assert_equal(kmeans.clusters(X, 6, 0, n_jobs), expected)
    assert not asked


def test_ordinary_data_does_not_import_scikit_learns_clustering():
    program = (
        "import sys, numpy as np; from fasthmm.training.kmeans import clusters;"
        "clusters(np.random.default_rng(0).normal(size=(200, 2)), 3, 0);"
        "assert 'sklearn.cluster' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", program], check=True)
