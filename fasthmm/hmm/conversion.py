"""From an estimator to an `HMM` and back, and from a model file to an estimator."""

import copy
from typing import Any

import numpy as np

from fasthmm import hmm
from fasthmm.base import BaseHMM, HookedEmissions
from fasthmm.emissions import Categorical, Family, Gaussian, GaussianMixture, Mixture, covariances
from fasthmm.estimator import files
from fasthmm.hmm.variational_categorical import VariationalCategoricalHMM
from fasthmm.hmm.variational_gaussian import VariationalGaussianHMM
from fasthmm.model.hmm import HMM
from fasthmm.storage.archive import Archive, ModelFileError

_SETTINGS = "covariance_type", "n_mix", "n_trials"
_BUILT_IN = {name: getattr(hmm, name) for name in hmm.__all__} | {
    cls.__name__: cls for cls in (VariationalCategoricalHMM, VariationalGaussianHMM)
}


def _blank(cls: Any, n_states: int, source: Any) -> Any:
    settings = {name: getattr(source, name) for name in _SETTINGS if hasattr(source, name)}
    return cls(n_states, init_params="", **settings)


def model_of(estimator: Any) -> HMM:
    """See `HMM.from_estimator`."""
    if not isinstance(estimator, BaseHMM):
        theirs, kind = estimator, type(estimator)
        if not kind.__module__.startswith("hmmlearn.") or kind.__name__ not in _BUILT_IN:
            raise TypeError(
                f"a {kind.__name__} is neither an estimator of fasthmm nor one of hmmlearn's own; "
                "base a class of your own on fasthmm.base.BaseHMM"
            )
        estimator = _blank(_BUILT_IN[kind.__name__], theirs.n_components, theirs)
        names = filter(vars(theirs).__contains__, estimator._letters.values())
        estimator._set({name.lstrip("_"): getattr(theirs, name) for name in names})
    model: HMM = estimator._model()
    return copy.deepcopy(model)


def _stacked(family: Family) -> Family:
    """A mixture of Gaussians in hmmlearn's layout; any other family as it is."""
    parts: Any = family.components if type(family) is Mixture else ()
    if not parts or type(parts[0]) is not Gaussian:
        return family
    kind, means = parts[0].covariance_type, np.stack([part.means for part in parts], axis=1)
    covars = [part.covariances for part in parts]
    if kind == "tied":  # here the states share a matrix, and there the components do
        kind, covars = (
            "full",
            [covariances.as_matrices(c, kind, parts[0].means.shape) for c in covars],
        )
    return GaussianMixture(family.parameters["weights"], means, np.stack(covars, axis=1), kind)


def _numbered(family: Family) -> Family:
    """A categorical family over the integers from 0, as the estimator's is."""
    if not isinstance(family, Categorical) or family.symbols is None:
        return family
    if not all(isinstance(symbol, int) and 0 <= symbol < 2**20 for symbol in family.symbols):
        raise ValueError(
            "CategoricalHMM takes small integers from 0, not these symbols; convert a model with "
            "Categorical(emissions.probabilities), and give it the places in emissions.symbols"
        )
    table = np.zeros((family.n_states, max(family.symbols) + 1))
    table[:, np.array(family.symbols, int)] = family.probabilities
    return Categorical(table)


def estimator_of(model: HMM) -> Any:
    """See `HMM.to_estimator`."""
    if model._law.covariates:
        raise TypeError("no estimator has transitions that depend on covariates")
    family = _numbered(_stacked(model.emissions))
    classes = {getattr(hmm, name)._family: getattr(hmm, name) for name in hmm.__all__}
    if isinstance(family, HookedEmissions):
        return copy.deepcopy(family.estimator)
    if type(family) not in classes:
        raise TypeError(f"no estimator has the emissions {type(family).__name__}")
    estimator = _blank(classes[type(family)], model.n_states, family)
    estimator._set(estimator._attributes_of(model.unchecked(emissions=family)))
    if model.columns:
        estimator.feature_names_in_ = np.array(model.columns, object)
    estimator._model()
    return estimator


def from_archive(archive: Archive, source: str) -> Any:
    """The estimator that an archive holds, if it is of a built-in class."""
    if (name := archive.meta.get("class")) not in list(_BUILT_IN):
        raise ModelFileError(
            f"{source}: it holds a {name!r}, which is not one of fasthmm's classes; "
            "open it with that class's own load method"
        )
    return files.from_archive(_BUILT_IN[str(name)], archive, source)
