"""The built-in families' statistics under hmmlearn's names, which a hook may read and change."""

from typing import Any

import numpy as np

from fasthmm.arrays import Floats
from fasthmm.emissions import Family, Gaussian, GaussianMixture, Poisson
from fasthmm.emissions.family import Sums
from fasthmm.emissions.moments import Moments


def shown(family: Family | None, sums: Any) -> dict[str, Any]:
    """What the hooks see of `sums`. It still adds up, name by name."""
    if isinstance(family, Gaussian):
        return {**sums, **_plain(sums["moments"])}
    if isinstance(family, GaussianMixture):
        weight = sums["seen"].mean(axis=2)
        moments = {"seen": sums["seen"], "m_n": sums["sums"], "c_n": sums["scatter"]}
        return {"post_mix_sum": weight, "post_sum": weight.sum(axis=1), **moments}
    if isinstance(family, Poisson):
        return {"obs": sums["counts"], "seen": sums["seen"], "post": sums["seen"].mean(axis=1)}
    return {"obs": sums["counts"]} if family else {}


def taken(family: Family | None, stats: dict[str, Any]) -> Sums:
    """The inverse of `shown`, with whatever the hooks changed."""
    if isinstance(family, Gaussian):
        return Sums(moments=_edited(stats))
    if isinstance(family, GaussianMixture):
        seen = _reweighed(stats["seen"], stats["post_mix_sum"])
        return Sums(seen=seen, sums=stats["m_n"], scatter=stats["c_n"])
    if isinstance(family, Poisson):
        return Sums(counts=stats["obs"], seen=_reweighed(stats["seen"], stats["post"]))
    return Sums(counts=stats["obs"]) if family else Sums()


def _reweighed(by_feature: Floats, by_state: Floats) -> Floats:
    """The weight behind each feature (..., D), scaled so that its mean is `by_state`."""
    mean, wanted = by_feature.mean(axis=-1, keepdims=True), by_state[..., np.newaxis]
    shares = np.divide(by_feature, mean, out=np.ones(by_feature.shape), where=mean > 0)
    return np.where(mean == wanted, by_feature, shares * wanted)


def _plain(moments: Moments) -> dict[str, Floats]:
    """The sums of 1, x and its products, which lose digits where the centred moments do not."""
    products = moments.scatter(-moments.centres)
    sums = {"post": moments.weight.max(axis=1), "obs": moments.weight * moments.means}
    if products.ndim == 2:
        return sums | {"obs**2": products}
    return sums | {"obs**2": np.diagonal(products, axis1=1, axis2=2).copy(), "obs*obs.T": products}


def _edited(stats: dict[str, Any]) -> Moments:
    """The centred moments, unless a hook filled or changed the plain sums."""
    moments: Moments = stats["moments"]
    implied = _plain(moments)
    products = "obs*obs.T" if "obs*obs.T" in implied else "obs**2"
    # Missing features leave the weights' maximum, "post", not quite additive.
    names = ("obs", products, "post")[: 2 + (moments.weight == moments.weight[:, :1]).all()]
    if all(abs(stats[k] - implied[k]).max() <= 1e-9 * abs(implied[k]).max() for k in names):
        return moments
    weight = np.broadcast_to(stats["post"][:, np.newaxis], moments.weight.shape)
    return Moments.from_sums(weight, stats["obs"], stats[products])
