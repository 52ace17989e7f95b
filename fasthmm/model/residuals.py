"""Pseudo-residuals: the place of each observation in its forecast, as a normal quantile."""

from typing import TYPE_CHECKING, Any

import numpy as np

from fasthmm.arrays import Floats
from fasthmm.data.sequences import Sequences
from fasthmm.emissions import Family
from fasthmm.emissions.columns import blocks_of
from fasthmm.emissions.marginals import by_state

if TYPE_CHECKING:
    from fasthmm.model.hmm import HMM

_BLOCK_CELLS = 2**16


def pseudo_residuals(model: "HMM", shard: Sequences, filtered: Floats, random_state: Any) -> Floats:
    """The residuals (n, D), from each step's `filtered` probabilities (n, K)."""
    # A stream of its own, since the data may have been drawn with the very same seed.
    family, generator = model.emissions, np.random.default_rng(random_state).spawn(1)[0]
    predicted = model._law.onward(np.roll(filtered, 1, axis=0), shard.covariates)
    predicted[shard.bounds[:-1][np.diff(shard.bounds) > 0]] = model.start
    out = np.empty((len(filtered), family.n_features))
    size = max(1, _BLOCK_CELLS // (model.n_states * family.n_features))
    for rows in (slice(lo, lo + size) for lo in range(0, len(out), size)):
        X, states = shard.data.floats(rows), predicted[rows]
        for block in blocks_of(family):
            out[rows, block.columns] = _placed(block.family, block.rows(X), states, generator)
    return out


def _placed(family: Family, rows: Floats, states: Floats, generator: np.random.Generator) -> Floats:
    """The residuals of one family's coded `rows`, whose `states` (n, K) were predicted."""
    from scipy.special import ndtri

    missing, rows = np.isnan(rows[:, : family.n_features]), np.nan_to_num(rows)
    X, marginals = rows[:, : family.n_features], family.marginals(rows)
    passed = generator.random(X.shape)[:, np.newaxis] * family.atoms(X)
    # Each tail keeps its own digits, so that an outlier on either side gets a finite residual.
    below, above = (
        np.maximum(np.einsum("tk,tkd->td", states, tail), 1e-300)
        for tail in (by_state(marginals, "cdf", X) - passed, by_state(marginals, "sf", X) + passed)
    )
    depths = ndtri(np.minimum(below, above))
    return np.where(missing, np.nan, np.where(below < above, depths, -depths))
