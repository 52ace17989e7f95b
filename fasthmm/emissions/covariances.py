"""The four covariance types: their shapes, their checks, and what to do when one collapses."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from fasthmm.arrays import Bools, Floats, frozen
from fasthmm.inference import checks

COVARIANCE_TYPES = ("spherical", "diag", "full", "tied")

_NAME = "covariances"
_ROUNDING = 4 * np.finfo(np.float64).eps
_SMALLEST_VARIANCE = np.finfo(np.float64).tiny


class CollapseError(ValueError):
    """An update left a covariance with no width."""


def check_type(covariance_type: Any) -> None:
    """Refuse an unknown covariance type."""
    if covariance_type not in COVARIANCE_TYPES:
        names = ", ".join(map(repr, COVARIANCE_TYPES))
        raise ValueError(f"covariance_type must be one of {names}, not {covariance_type!r}")


def has_matrices(covariance_type: str) -> bool:
    """Whether this type has covariances between features."""
    return covariance_type in ("full", "tied")


def n_free(covars: Floats, covariance_type: str) -> int:
    """The free values in compact covariances."""
    if has_matrices(covariance_type):
        return math.prod(covars.shape[:-1]) * int(covars.shape[-1] + 1) // 2
    return covars.size


def compact_shape(covariance_type: str, means_shape: tuple[int, ...]) -> tuple[int, ...]:
    """The shape in which this type is stored, for means (..., D). The last such axis is tied."""
    *owners, n_features = means_shape
    return {
        "spherical": (*owners,),
        "diag": (*owners, n_features),
        "full": (*owners, n_features, n_features),
        "tied": (*owners[:-1], n_features, n_features),
    }[covariance_type]


def for_each_mean(covars: Floats, covariance_type: str, means_shape: tuple[int, ...]) -> Floats:
    """Compact covariances as variances (..., D) or matrices (..., D, D), one for each mean."""
    if covariance_type == "spherical":
        return np.broadcast_to(covars[..., np.newaxis], means_shape)
    if covariance_type == "tied":
        return np.broadcast_to(covars[..., np.newaxis, :, :], (*means_shape, means_shape[-1]))
    return covars


def as_matrices(covars: Floats, covariance_type: str, means_shape: tuple[int, ...]) -> Floats:
    """Compact covariances as a matrix (..., D, D) for each mean."""
    each = for_each_mean(covars, covariance_type, means_shape)
    if covariance_type == "full":
        return covars
    if covariance_type != "tied":
        size = means_shape[-1]
        rows = np.zeros((*each.shape[:-1], size * size))
        rows[..., :: size + 1] = each
        each = rows.reshape(*each.shape, size)
    # An edit of the copy would be lost.
    return frozen(each, np.float64)


def compacted(values: Any, covariance_type: str, n_states: int) -> Floats:
    """Bring the states' covariances, compact or as (K, D, D) matrices, into the compact shape."""
    check_type(covariance_type)
    given = np.array(checks.real_array("covars_", values), np.float64, order="C")
    if covariance_type == "spherical" and given.ndim == 3 and given.size:
        # After a fit, hmmlearn shows each state's matrix once for each feature.
        once = given[:: given.shape[-1]]
        if len(once) == n_states and np.array_equal(np.repeat(once, given.shape[-1], 0), given):
            given = once
    covars = given
    if covariance_type == "tied" and given.ndim == 3 and len(given) == n_states:
        covars = given[0]
    elif not has_matrices(covariance_type) and given.ndim == 3 and given.shape[1] == given.shape[2]:
        covars = np.diagonal(given, axis1=1, axis2=2)
    if covariance_type == "spherical" and covars.ndim > 1 and covars.size:
        covars = covars.reshape(len(covars), -1)[:, 0]
    dimensions = {"spherical": 1, "diag": 2, "full": 3, "tied": 2}[covariance_type]
    n_features = covars.shape[-1] if covars.ndim == dimensions and covars.size else None
    shape = compact_shape(covariance_type, (n_states, n_features))  # type: ignore[arg-type]
    covars = np.array(checked("covars_", covars, covariance_type, shape))
    if given.ndim > covars.ndim:
        rebuilt = covars.reshape(-1, *[1] * (given.ndim - 1))
        if given.ndim == 3:
            rebuilt = as_matrices(covars, covariance_type, (n_states, given.shape[-1]))
        rule = f"that does not fit covariance_type={covariance_type!r}"
        checks.refuse_where("covars_", given, ~np.isclose(given, rebuilt, 1e-9, 0), rule)
    return covars


def collapsed(covars: Floats, matrices: bool) -> Bools:
    """Which of the variances, or of the matrices (..., D, D), are not positive definite."""
    finite = np.isfinite(covars)
    if not matrices:
        return ~(finite & (covars >= _SMALLEST_VARIANCE))
    bad = np.array(~finite.all(axis=(-2, -1)))
    try:
        np.linalg.cholesky(covars)
    except np.linalg.LinAlgError:
        if covars.ndim == 2:
            return np.array(True)
        bad |= [collapsed(part, True) for part in covars]
    return bad


def degenerate(
    covars: Floats, covariance_type: str, means: Floats, least: Floats | float = 0.0
) -> Bools:
    """As `collapsed`, for new compact covariances: also rounding error, or under `least` (D,)."""
    matrices = has_matrices(covariance_type)
    bad = collapsed(covars, matrices)
    resolution = np.maximum(_ROUNDING * abs(means), np.sqrt(least))
    if not matrices:
        noise = resolution.min(axis=-1) if covariance_type == "spherical" else resolution
        return bad | (np.sqrt(abs(covars)) <= noise)
    covars = np.where(bad[..., np.newaxis, np.newaxis], np.eye(means.shape[-1]), covars)
    # What is left of each feature's deviation once the features before it are known.
    pivots = np.diagonal(np.linalg.cholesky(covars), axis1=-2, axis2=-1)
    floors = np.sqrt(_ROUNDING * np.diagonal(covars, axis1=-2, axis2=-1))
    noise = resolution.min(axis=-2) if covariance_type == "tied" else resolution
    return np.asarray(bad | (pivots <= np.maximum(floors, noise)).any(axis=-1))


def of_means(values: Any, covariance_type: str, means: Floats) -> Floats:
    """Check the compact covariances of `means`. The axes of a single feature may be left out."""
    check_type(covariance_type)
    shape, given = compact_shape(covariance_type, means.shape), checks.real_array(_NAME, values)
    if (
        means.shape[-1] == 1
        and given.shape == shape[: given.ndim]
        and given.size == math.prod(shape)
    ):
        given = given.reshape(shape)
    return checked(_NAME, given, covariance_type, shape)


def checked(name: str, values: Any, covariance_type: str, shape: tuple[int | None, ...]) -> Floats:
    """Check compact covariances."""
    covars = checks.parameter(f"{name} of type {covariance_type!r}", values, shape)
    if not has_matrices(covariance_type):
        checks.refuse_where(name, covars, collapsed(covars, False), "a variance must be positive")
        return covars
    bad = collapsed(covars, True)
    if not bad.any():
        deviations = np.sqrt(np.diagonal(covars, axis1=-2, axis2=-1))
        slack = 1e-5 * deviations[..., np.newaxis] * deviations[..., np.newaxis, :]
        bad = np.asarray((abs(covars - np.swapaxes(covars, -2, -1)) > slack).any(axis=(-2, -1)))
    if bad.any():
        name = checks.place(name, np.argwhere(bad)[0]) if bad.ndim else name
        raise ValueError(f"{name} must be a finite, symmetric, positive definite matrix")
    return covars


def collapse_message(bad: Bools, n_owner_axes: int, outcome: str, remedy: str) -> str:
    """Name the first `bad` compact covariance, what was done about it, and the `remedy`."""
    index = np.argwhere(bad)[0][:n_owner_axes] if n_owner_axes else []
    owner = ", ".join(f"{name} {i}" for name, i in zip(("state", "component"), index, strict=False))
    return (
        f"the covariance of {owner or 'every state'} collapsed{outcome}: its data are too few or "
        f"do not vary. {remedy}."
    )


def refuse_flat(covariance: Floats, column_name: Callable[[int], str]) -> None:
    """Refuse data whose variances (D, 1) or covariance matrix (D, D) leave nothing to estimate."""
    variances = covariance[:, 0] if covariance.shape[1] == 1 else covariance.diagonal()
    for column, variance in enumerate(variances.tolist()):
        if not 1e-280 < variance < 1e280:
            fault = (
                "is constant; drop it"
                if variance == 0
                else "is beyond the range of float64; rescale it"
            )
            raise ValueError(f"{column_name(column)} {fault}")
    if covariance.shape[1] > 1:
        correlation = covariance / np.sqrt(variances) / np.sqrt(variances)[:, np.newaxis]
        if (own := abs(np.linalg.qr(correlation).R.diagonal())).min() < 1e-11:
            name = column_name(int((own < 1e-11).argmax()))
            raise ValueError(f"{name} follows from the columns before it; drop it")


def normal_slopes(
    each: Floats, weight: Floats, sums: Floats, scatter: Floats
) -> tuple[Floats, Floats]:
    """The log-likelihood's slopes in means (..., D), and in covariances `each` (..., D, D or 1).

    `weight`, `sums` (..., D) and `scatter` (..., D) or (..., D, D) are about those means.
    """
    if scatter.ndim == sums.ndim:
        return sums / each[..., 0], 0.5 * (scatter / each[..., 0] - weight) / each[..., 0]
    inverse = np.linalg.inv(each)
    excess = scatter - weight[..., np.newaxis] * each
    return (inverse @ sums[..., np.newaxis])[..., 0], 0.5 * inverse @ excess @ inverse
