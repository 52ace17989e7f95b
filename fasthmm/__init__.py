"""Fast, exact hidden Markov models, part-of-speech tagging and Markov chains.

Names load on first use, so that importing the package costs neither Numba nor scikit-learn.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from fasthmm.errors import ImpossibleSequenceError
from fasthmm.storage.migrations import register_old_modules

if TYPE_CHECKING:
    from fasthmm import (
        backend,
        base,
        distributed,
        emissions,
        hmm,
        plot,
        stats,
        transitions,
        utils,
        vhmm,
    )
    from fasthmm.fitting.classifier import HMMClassifier
    from fasthmm.fitting.fit import fit, fit_many
    from fasthmm.fitting.result import Fit
    from fasthmm.fitting.selection import Selection, select
    from fasthmm.inference.functions import (
        backward,
        expected_counts,
        filtered,
        forward,
        log_likelihood,
        nbest,
        posterior_decode,
        posteriors,
        sample_paths,
        viterbi,
    )
    from fasthmm.markov import MarkovChain
    from fasthmm.model.forecast import Forecast
    from fasthmm.model.hmm import HMM
    from fasthmm.model.online import OnlineFilter
    from fasthmm.storage.loading import load
    from fasthmm.tagging import Tagger
    from fasthmm.training.baum_welch import baum_welch

__version__ = "0.2.0.dev0"

__all__ = [
    "HMM",
    "Fit",
    "Forecast",
    "HMMClassifier",
    "ImpossibleSequenceError",
    "MarkovChain",
    "OnlineFilter",
    "Selection",
    "Tagger",
    "backend",
    "backward",
    "base",
    "baum_welch",
    "distributed",
    "emissions",
    "expected_counts",
    "filtered",
    "fit",
    "fit_many",
    "forward",
    "hmm",
    "load",
    "log_likelihood",
    "nbest",
    "plot",
    "posterior_decode",
    "posteriors",
    "sample_paths",
    "select",
    "stats",
    "transitions",
    "utils",
    "vhmm",
    "viterbi",
]

_SUBMODULES = {
    "backend",
    "base",
    "distributed",
    "emissions",
    "hmm",
    "plot",
    "stats",
    "transitions",
    "utils",
    "vhmm",
}
_HOMES = {
    "Fit": "fitting.result",
    "Forecast": "model.forecast",
    "HMM": "model.hmm",
    "HMMClassifier": "fitting.classifier",
    "MarkovChain": "markov",
    "OnlineFilter": "model.online",
    "Selection": "fitting.selection",
    "Tagger": "tagging",
    "baum_welch": "training.baum_welch",
    "fit": "fitting.fit",
    "fit_many": "fitting.fit",
    "load": "storage.loading",
    "select": "fitting.selection",
}

register_old_modules()


def __getattr__(name: str) -> Any:
    # Its extra is large, so a star import leaves it out.
    if name == "torch":
        return import_module("fasthmm.torch")
    if name not in __all__:
        raise AttributeError(f"module 'fasthmm' has no attribute {name!r}")
    if name in _SUBMODULES:
        return import_module(f"fasthmm.{name}")
    home = import_module(f"fasthmm.{_HOMES.get(name, 'inference.functions')}")
    globals()[name] = getattr(home, name)
    return globals()[name]


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
