"""Small random estimators of every family, for fasthmm or hmmlearn."""

import numpy as np
from scipy import special, stats

from fasthmm import hmm
from tests.oracles import log, random_distributions

TYPES = ["diag", "spherical", "full", "tied"]
FAMILIES = ["categorical", "gaussian-diag", "gmm-diag", "multinomial", "poisson"]
VARIANTS = [
    "categorical",
    "multinomial",
    "poisson",
    *(f"{family}-{kind}" for family in ("gaussian", "gmm") for kind in TYPES),
]
FITTED = ["startprob_", "transmat_", "emissionprob_", "lambdas_", "weights_", "means_", "covars_"]


def blank(variant, n_states=3, library=hmm, **options):
    family, _, kind = variant.partition("-")
    name, arguments = {
        "categorical": ("CategoricalHMM", {}),
        "multinomial": ("MultinomialHMM", {"n_trials": 6}),
        "poisson": ("PoissonHMM", {}),
        "gaussian": ("GaussianHMM", {"covariance_type": kind}),
        "gmm": ("GMMHMM", {"covariance_type": kind, "n_mix": 2}),
    }[family]
    return getattr(library, name)(n_components=n_states, **arguments | options)


def random_covars(rng, kind, owners, n_features):
    if kind in ("diag", "spherical"):
        return rng.uniform(0.5, 2, (*owners, n_features)[: len(owners) + (kind == "diag")])
    roots = rng.normal(size=(*owners[: len(owners) - (kind == "tied")], n_features, n_features))
    return roots @ np.swapaxes(roots, -1, -2) / n_features + 0.5 * np.eye(n_features)


def build(variant, n_states=3, library=hmm, seed=0, zeros=0.0, n_features=3, **options):
    """A model with every parameter set; the same one in either library."""
    rng = np.random.default_rng(seed)
    model = blank(variant, n_states, library, **{"init_params": ""} | options)
    family, _, kind = variant.partition("-")
    model.startprob_ = random_distributions(rng, (n_states,), zeros)
    model.transmat_ = random_distributions(rng, (n_states, n_states), zeros)
    model.n_features = n_features
    if family in ("categorical", "multinomial"):
        model.emissionprob_ = random_distributions(rng, (n_states, n_features))
    elif family == "poisson":
        model.lambdas_ = rng.uniform(0.5, 8, (n_states, n_features))
    else:
        owners = (n_states, 2) if family == "gmm" else (n_states,)
        model.means_ = rng.normal(scale=2, size=(*owners, n_features))
        model.covars_ = random_covars(rng, kind, owners, n_features)
        if family == "gmm":
            model.weights_ = random_distributions(rng, owners) / 2 + 0.25
    return model


def draw(model, n_steps, seed=1):
    return model.sample(n_steps, np.random.default_rng(seed))


def parameters(model):
    found = {name: getattr(model, name) for name in FITTED if hasattr(model, name)}
    if hasattr(model, "_covars_"):
        # hmmlearn's own covars_ has the wrong shape for the spherical type.
        stored = model._covars_
        spherical = model.covariance_type == "spherical"
        found["covars_"] = stored.reshape(len(stored), -1)[:, 0] if spherical else stored
    return {k: v.toarray() if hasattr(v, "toarray") else np.array(v) for k, v in found.items()}


def assert_same_parameters(ours, theirs, rtol, atol=0.0):
    expected = parameters(theirs)
    assert parameters(ours).keys() == expected.keys()
    for name, value in parameters(ours).items():
        np.testing.assert_allclose(value, expected[name], rtol, atol, err_msg=name)


def _normal_logs(row, seen, mean, covariance):
    if not seen.any():
        return 0.0
    return stats.multivariate_normal.logpdf(row[seen], mean[seen], covariance[np.ix_(seen, seen)])


def _row_log(model, k, row, seen):
    if not seen.any():
        return 0.0
    if isinstance(model, hmm.CategoricalHMM):
        return log(model.emissionprob_[k, row[0]])
    if isinstance(model, hmm.MultinomialHMM):
        return stats.multinomial.logpmf(row, row.sum(), model.emissionprob_[k])
    if isinstance(model, hmm.PoissonHMM):
        return stats.poisson.logpmf(row, model.lambdas_[k])[seen].sum()
    if isinstance(model, hmm.GaussianHMM):
        return _normal_logs(row, seen, model.means_[k], model.covars_[k])
    parts = []
    for m, mean in enumerate(model.means_[k]):
        covars = model.covars_[k] if model.covariance_type == "tied" else model.covars_[k, m]
        matrix = covars if np.ndim(covars) == 2 else covars * np.eye(len(row))
        parts.append(_normal_logs(row, seen, mean, matrix))
    return special.logsumexp(parts, b=model.weights_[k])


def reference_logs(model, X, states=None):
    """(n, K) log-likelihoods from SciPy's distributions, held to any labels."""
    rows = zip(np.ma.getdata(X), ~np.ma.getmaskarray(X), strict=True)
    logs = np.array([[_row_log(model, k, *row) for k in range(model.n_components)] for row in rows])
    if states is not None:
        logs[(states[:, None] >= 0) & (states[:, None] != np.arange(logs.shape[1]))] = -np.inf
    return logs


def with_gaps(model, X, rng, share=0.3):
    """X with whole steps masked, and single features too where the family allows it."""
    mask = np.repeat(rng.random((len(X), 1)) < share, X.shape[1], axis=1)
    if isinstance(model, hmm.PoissonHMM) or getattr(model, "covariance_type", "") in TYPES[:2]:
        mask |= rng.random(X.shape) < share
    return np.ma.array(X, mask=mask)
