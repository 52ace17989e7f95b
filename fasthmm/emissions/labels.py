"""What a family's values are called in the summary of a fit."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

_WORDS = {
    "alphas": "alpha",
    "betas": "beta",
    "concentrations": "concentration",
    "locations": "location",
    "means": "mean",
    "mus": "mu",
    "probabilities": "probability",
    "rates": "rate",
    "scales": "scale",
    "shapes": "shape",
    "sigmas": "sigma",
    "sizes": "size",
    "weights": "weight",
    "zero_weights": "zero weight",
}


class Entry(NamedTuple):
    """A row of the summary. State k has ``arrays()[path][k, *index]``, without k if `shared`."""

    label: str
    path: str
    place: tuple[int, ...]
    shared: bool


def array_entries(
    path: str, shape: tuple[int, ...], names: Sequence[Any] | None, shared: bool = False
) -> Iterator[Entry]:
    """The entries of one state's values, whose axes run over the features called `names`."""
    named = names if names and shape and len(names) == shape[-1] else None
    for index in np.ndindex(shape):
        word, features = _WORDS.get(path, path.replace("_", " ")), index
        if path == "covariances":
            if list(features) != sorted(features):
                continue
            features = tuple(dict.fromkeys(features))
            word = "covariance" if len(features) == 2 else "variance"
        subjects = [str(named[d] if named else d) for d in features if named or shape[-1] > 1]
        yield Entry(
            f"{word} of {' and '.join(subjects)}" if subjects else word, path, index, shared
        )
