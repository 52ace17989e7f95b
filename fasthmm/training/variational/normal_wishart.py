"""Beliefs about normal distributions, as in section 10.2 of Bishop (2006).

A precision matrix Λ is Wishart, with ν degrees of freedom and the inverse scale S, and given Λ a
mean is normal about m with the precision βΛ. With ψ_D and Γ_D the multivariate functions:

    E log N(x) = log N(x; m, S / ν) + (ψ_D(ν / 2) - D log(ν / 2) - D / β) / 2
    KL of Λ    = ν₀ / 2 log(|S| / |S₀|) + ν / 2 (tr(S₀ S⁻¹) - D)
                 + (ν - ν₀) / 2 ψ_D(ν / 2) - log Γ_D(ν / 2) + log Γ_D(ν₀ / 2)
    KL of mean = (D (β₀ / β - 1 - log(β₀ / β)) + β₀ ν (m - m₀)ᵀ S⁻¹ (m - m₀)) / 2

The covariance type holds S to a diagonal or to a multiple of the identity, or shares one Λ.
"""

import functools
import math
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.special import digamma, gammaln

from fasthmm.arrays import Floats
from fasthmm.emissions import Gaussian, covariances
from fasthmm.emissions.family import Family, Sums
from fasthmm.training.variational.unnormalised import Unnormalised


class NormalWishart(NamedTuple):
    """The parameters m (K, D), β (K,), ν (K,) or () if tied, and S in its type's own shape."""

    means: Floats
    beta: Floats
    dof: Floats
    scale: Floats

    def covariances(self) -> Floats:
        """S / ν, the inverse of the expected precision."""
        return np.ascontiguousarray((self.scale.T / self.dof).T)


class NormalBelief(NamedTuple):
    """The `EmissionBelief` about normal distributions."""

    prior: NormalWishart
    posterior: NormalWishart
    covariance_type: str

    def family(self) -> tuple[Family, float]:
        """See `EmissionBelief.family`.

        A Wishart distribution with ν ≤ D - 1, as a start from a tiny cluster has, is singular. Its
        state explains nothing, and the divergence is infinite.
        """
        (_, beta0, dof0, _), (means, beta, dof, _) = self.prior, self.posterior
        n_features = means.shape[1]
        steps = np.arange(n_features)[:, np.newaxis]
        halves, prior_halves = np.maximum(dof - steps, 0) / 2, (dof0 - steps) / 2
        psi = digamma(halves).sum(axis=0)
        # hmmlearn's bound leaves out the density's constant, D log(2π) / 2 for each step.
        offsets = (psi + n_features * (np.log(4 * math.pi / dof) - 1 / beta)) / 2
        family = _ExpectedNormal.of(
            means=means,
            covariances=self.posterior.covariances(),
            covariance_type=self.covariance_type,
            offsets=offsets,
        )
        if not halves.all():
            return family, math.inf
        log_ratios, traces, distances = self._against_prior()
        of_precisions = dof0 * log_ratios + dof * (traces - n_features) + (dof - dof0) * psi
        shares = beta0 / beta
        of_means = n_features * (shares - 1 - np.log(shares)) + beta0 * dof * distances
        gammas = (gammaln(prior_halves) - gammaln(halves)).sum()
        return family, float((of_precisions.sum() + of_means.sum()) / 2 + gammas)

    def _against_prior(self) -> tuple[Floats, Floats, Floats]:
        """For each S, log(|S| / |S₀|) and tr(S₀ S⁻¹); for each mean, its squared distance."""
        scale0, scale = self.prior.scale, self.posterior.scale
        gaps = self.posterior.means - self.prior.means
        if covariances.has_matrices(self.covariance_type):
            inverse = np.linalg.inv(scale)
            log_ratios = np.linalg.slogdet(scale)[1] - np.linalg.slogdet(scale0)[1]
            distances = gaps[:, np.newaxis] @ inverse @ gaps[..., np.newaxis]
            return log_ratios, (scale0 * inverse).sum(axis=(-2, -1)), distances.ravel()
        variances = covariances.for_each_mean(scale, self.covariance_type, gaps.shape)
        shares = scale0.reshape(len(gaps), -1) / variances
        return -np.log(shares).sum(axis=1), shares.sum(axis=1), (gaps**2 / variances).sum(axis=1)

    def after(self, statistics: Sums, fixed: frozenset[str]) -> Self:
        """See `EmissionBelief.after`. The sums stay centred, so a large offset costs no digits."""
        (means0, beta0, dof0, scale0), (means, beta, dof, scale) = self.prior, self.posterior
        moments, pull = statistics["moments"], beta0[:, np.newaxis]
        seen, centres = moments.weight, moments.centres
        if "means" not in fixed:
            means = centres + (pull * (means0 - centres) + seen * moments.shift) / (pull + seen)
            beta = beta0 + seen[:, 0]
        if "covariances" not in fixed:
            scatter = moments.scatter(means - centres) + moments.spread(means - means0, pull)
            n_steps = seen[:, 0]
            if self.covariance_type == "tied":
                scatter, n_steps = scatter.sum(axis=0), n_steps.sum()
            elif self.covariance_type == "spherical":
                scatter = scatter.mean(axis=1)
            dof, scale = dof0 + n_steps, scale0 + scatter
        return self._replace(posterior=NormalWishart(means, beta, dof, scale))


class _ExpectedNormal(Unnormalised, Gaussian):
    """Normal distributions with `offsets` (K,) on their log-densities."""

    offsets: Floats

    @functools.cached_property
    def _factors(self) -> Any:
        factors = super()._factors
        factors.constants.reshape(self.n_states, -1)[:, 0] += self.offsets
        return factors
