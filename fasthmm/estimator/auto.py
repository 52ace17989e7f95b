"""Priors that default to "auto": hmmlearn's number, shrunk to follow data of a small scale."""

from typing import Any

import numpy as np

from fasthmm.arrays import Floats
from fasthmm.inference import checks
from fasthmm.training.corpus import Corpus

_NUMBERS = {"min_covar": 1e-3, "covars_prior": 1e-2}


class AutoNumber(float):
    """hmmlearn's number, which still stands for "auto"."""

    __slots__ = ()


def numbers_for_auto(estimator: Any) -> dict[str, AutoNumber]:
    """Stand-ins for code that computes with the settings that are "auto"."""
    settings = {name: getattr(estimator, name, None) for name in _NUMBERS}
    return {
        k: AutoNumber(_NUMBERS[k]) for k, v in settings.items() if type(v) is str and v == "auto"
    }


def is_auto(value: Any) -> bool:
    """Whether a setting is no number of the user's."""
    return isinstance(value, str | AutoNumber)


def auto_prior(
    name: str, value: Any, scale: Any, shape: tuple[int, ...], signed: bool = False
) -> Floats:
    """Check the setting `name`. "auto" is hmmlearn's number times `scale`."""
    if not is_auto(value):
        return checks.prior(name, value, shape, signed)
    if isinstance(value, str) and value != "auto":
        raise ValueError(f"{name} must be 'auto' or numbers, not {value!r}")
    return np.asarray(_NUMBERS[name] * scale)


def shrinkage(corpus: Corpus | None, n_features: int) -> Floats:
    """The factors (D,) that keep a default from swamping features whose deviation is under 0.1."""
    if corpus is None:
        return np.ones(n_features)
    moments = corpus.moments("diagonal")
    variances = (moments.scatter(moments.shift) / np.maximum(moments.weight, 1.0))[0]
    if not np.isfinite(variances).all():
        raise ValueError("the variance of X overflows float64; rescale X")
    return np.where(variances > 0, np.minimum(variances / 0.1**2, 1.0), 1.0)
