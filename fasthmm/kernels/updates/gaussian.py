"""The M-step for normal distributions.

Covariances are (K, D, E), one for each state even if they are pooled: matrices with E = D, or
variances with E = 1.
"""

from typing import NamedTuple

import numpy as np

from fasthmm.arrays import Floats
from fasthmm.jit import kernel, subroutine
from fasthmm.kernels.updates.rows import UNVISITED, entry


class Rules(NamedTuple):
    """A normal-inverse-Wishart prior, whose parts broadcast, and what an update may change."""

    means: Floats
    means_weight: Floats
    #: (K, D, E). The others are (K, D).
    covars: Floats
    covars_weight: Floats
    #: The floor under the weight that a covariance is divided by.
    least_weight: float
    learn_means: bool
    learn_covars: bool
    matrices: bool
    #: Whether the states share a matrix, or a state's features a variance.
    pooled: bool


@kernel
def update_gaussians(
    weight: Floats,
    shift: Floats,
    scatter: Floats,
    centres: Floats,
    rules: Rules,
    out: tuple[Floats, Floats],
) -> None:
    """Update the means and covariances in `out` from the moments that `add_moments` describes."""
    means, covars = out
    n_states, n_features = means.shape
    sums, gaps, drifts = np.empty(covars.shape), np.empty(n_features), np.empty(n_features)
    for k in range(n_states):
        for d in range(n_features):
            offset, seen = means[k, d] - centres[k, d], weight[k, d]
            pull, target = entry(rules.means_weight, k, d), entry(rules.means, k, d)
            if rules.learn_means and seen > UNVISITED:
                offset = (pull * (target - centres[k, d]) + seen * shift[k, d]) / (pull + seen)
                means[k, d] = centres[k, d] + offset
            gaps[d], drifts[d] = shift[k, d] - offset, means[k, d] - target
            for e in range(d + 1 if rules.matrices else 1):
                other = e if rules.matrices else d
                observed = scatter[k, d, e] + seen * gaps[d] * gaps[other]
                sums[k, d, e] = observed + pull * drifts[d] * drifts[other]
                if other != d:
                    sums[k, e, d] = (
                        observed + entry(rules.means_weight, k, e) * drifts[e] * drifts[d]
                    )
    if rules.learn_covars:
        if rules.matrices:
            _update_matrices(sums, weight, rules, covars)
        else:
            _update_variances(sums, weight, rules, covars)


@subroutine
def _update_variances(sums: Floats, seen: Floats, rules: Rules, covars: Floats) -> None:
    n_states, n_features = seen.shape
    size = n_features if rules.pooled else 1
    for k in range(n_states):
        prior = rules.covars[min(k, len(rules.covars) - 1)]
        for first in range(0, n_features, size):
            total, weight, visited = 0.0, 0.0, False
            for d in range(first, first + size):
                total += entry(prior, d, 0) + sums[k, d, 0]
                extra = max(entry(rules.covars_weight, k, d) - 1.0, 0.0)
                weight += max(extra + seen[k, d], rules.least_weight)
                visited |= seen[k, d] > UNVISITED
            for d in range(first, first + size if visited else first):
                covars[k, d, 0] = total / weight


@subroutine
def _update_matrices(sums: Floats, seen: Floats, rules: Rules, covars: Floats) -> None:
    n_states, n_features = seen.shape
    size = n_states if rules.pooled else 1
    for first in range(0, n_states, size):
        prior, weight = rules.covars[min(first, len(rules.covars) - 1)], 0.0
        for k in range(first, first + size):
            weight += seen[k, 0]
        divisor = max(rules.covars_weight[0, 0] - n_features, 0.0) + weight
        # Dividing the prior by next to no weight would give a vast, singular matrix.
        for d in range(n_features if weight > UNVISITED and divisor > rules.least_weight else 0):
            for e in range(n_features):
                total = 0.0
                for k in range(first, first + size):
                    total += sums[k, d, e]
                for k in range(first, first + size):
                    covars[k, d, e] = (entry(prior, d, e) + total) / divisor
