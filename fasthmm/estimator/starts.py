"""Where an estimator's EM starts. Each function returns attributes, and changes none."""

import logging
from typing import TYPE_CHECKING, Any

import numpy as np

from fasthmm.emissions.probabilities import normalised
from fasthmm.model.sampling import passing_stream
from fasthmm.training.corpus import Corpus

if TYPE_CHECKING:
    from fasthmm.estimator.estimator import Estimator

_log = logging.getLogger(__name__)


def drawn(estimator: "Estimator", corpus: Corpus) -> tuple[dict[str, Any], str]:
    """The parameters that `init_params` names or that are missing, and their letters."""
    n_states, stream = estimator._n_states(), passing_stream(estimator.random_state)
    names = estimator._letters.items()
    letters = "".join(k for k, name in names if estimator._needs_init(k, name.lstrip("_")))
    concentration, attributes = [1 / n_states] * n_states, {}
    if "s" in letters:
        attributes["startprob_"] = stream.dirichlet(concentration)
    if "t" in letters:
        attributes["transmat_"] = stream.dirichlet(concentration, n_states)
    return attributes | estimator._drawn_emissions(corpus, letters), letters


def continued(seed: Any, stream: np.random.RandomState) -> dict[str, Any]:
    """The attribute by which `sample` goes on with the start's `stream`, as in hmmlearn."""
    reseeded = isinstance(seed, int | np.integer)
    return {"_stream": (seed, stream.get_state(legacy=False))} if reseeded else {}


def random_table(estimator: "Estimator", letters: str) -> dict[str, Any]:
    """Random rows for `emissionprob_`, if `letters` names it."""
    stream, shape = (
        passing_stream(estimator.random_state),
        (estimator.n_components, estimator.n_features),
    )
    table = {"emissionprob_": normalised(stream.random_sample(shape))} if "e" in letters else {}
    return table | continued(estimator.random_state, stream)


def following_labels(estimator: "Estimator", corpus: Corpus, letters: str) -> dict[str, Any]:
    """The freshly drawn parameters `letters`, made to agree with the labels if there are any."""
    if not corpus.size().n_labelled:
        return {}
    # A sparse random start could rule out the labelled paths.
    uniform = np.full(estimator.n_components, 1 / estimator.n_components)
    chain = {"s": uniform, "t": np.tile(uniform, (len(uniform), 1))}
    attributes = {estimator._letters[k]: value for k, value in chain.items() if k in letters}
    return attributes | estimator._following_labels(*corpus.labelled_sample(), letters)


def note_scarcity(estimator: "Estimator", corpus: Corpus, free: dict[str, int]) -> None:
    """Log, as hmmlearn does, if there are fewer values than `free` parameters."""
    n_free = sum(count for letter, count in free.items() if letter in estimator.params)
    if (n_values := corpus.size().n_steps * corpus.size().n_columns) < n_free:
        message = "%d values are too few for %d free parameters: expect a degenerate solution"
        _log.warning(message, n_values, n_free)
