"""Pseudo-residuals: the place of each observation in its forecast, as a normal quantile."""

from typing import TYPE_CHECKING, Any

import numpy as np

from fasthmm.arrays import Floats
from fasthmm.data.sequences import Sequences
from fasthmm.emissions.marginals import by_state

if TYPE_CHECKING:
    from fasthmm.model.hmm import HMM

_BLOCK_CELLS = 2**20


def pseudo_residuals(model: "HMM", shard: Sequences, filtered: Floats, random_state: Any) -> Floats:
    """The residuals (n, D), from each step's `filtered` probabilities (n, K)."""
    from scipy.special import ndtri

    # A stream of its own, since the data may have been drawn with the very same seed.
    family, generator = model.emissions, np.random.default_rng(random_state).spawn(1)[0]
    predicted = np.roll(filtered, 1, axis=0) @ model.transitions
    predicted[shard.bounds[:-1][np.diff(shard.bounds) > 0]] = model.start
    out = np.empty(shard.data.values.shape)
    size = max(1, _BLOCK_CELLS // (model.n_states * family.n_features))
    for rows in (slice(lo, lo + size) for lo in range(0, len(out), size)):
        given = shard.data.floats(rows)
        X = np.nan_to_num(given)
        marginals, place = family.marginals(X), generator.random(X.shape)[:, np.newaxis]
        tails = []
        # Each tail keeps its own digits, so that an outlier on either side gets a finite residual.
        for method in "cdf", "sf":
            tail = by_state(marginals, method, X)
            if family.discrete:
                tail = place * tail + (1 - place) * by_state(marginals, method, X - 1)
            tails.append(np.maximum(np.einsum("tk,tkd->td", predicted[rows], tail), 1e-300))
        below, above = tails
        out[rows] = np.where(
            np.isnan(given), np.nan, np.where(below < above, ndtri(below), -ndtri(above))
        )
    return out
