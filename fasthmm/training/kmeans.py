"""Starting means for Gaussian states."""

import functools
from typing import Any

import numpy as np

from fasthmm.arrays import Floats, Ints
from fasthmm.emissions.probabilities import steps_by_state


@functools.cache
def _thread_pools() -> Any:
    import threadpoolctl

    return threadpoolctl.ThreadpoolController()


def completed(rows: Floats) -> Floats:
    """Drop the `rows` (n, D) that are all NaN, and give the other NaNs their column's mean."""
    missing = np.isnan(rows)
    if not missing.any():
        return rows
    means = np.nansum(rows, axis=0) / np.maximum((~missing).sum(axis=0), 1)
    return np.where(missing, means, rows)[~missing.all(axis=1)]


def clusters(rows: Floats, n_clusters: int, seed: Any) -> tuple[Floats, Ints]:
    """The centres (n_clusters, D) and memberships (n,) that hmmlearn's k-means would find."""
    from sklearn.cluster import KMeans

    if len(rows) < n_clusters:
        raise ValueError(
            f"{n_clusters} means cannot be initialised from {len(rows)} observed step(s); "
            "give more data, or set means_ and take 'm' out of init_params"
        )
    # OpenMP's sums depend on the number of threads, and its pool does not survive a fork.
    with _thread_pools().limit(limits=1, user_api="openmp"):
        found = KMeans(n_clusters, random_state=seed, n_init=10).fit(rows)
    return found.cluster_centers_, found.labels_


def labelled_groups(rows: Floats, labels: Ints) -> dict[int, Floats]:
    """The observed `rows` (n, D) of each state that has any among `labels` (n,)."""
    observed = ~np.isnan(rows).all(axis=1)
    whole = completed(rows)
    return {state: whole[steps] for state, steps in steps_by_state(labels[observed])}


def matched(centres: Floats, groups: dict[int, Floats]) -> Ints:
    """An order (K,) of `centres` (K, D) that puts each labelled state's near its group."""
    from scipy.optimize import linear_sum_assignment

    distances = np.zeros((len(centres), len(centres)))
    for state, rows in groups.items():
        distances[state] = np.linalg.norm(centres - rows.mean(axis=0), axis=1)
    order: Ints = linear_sum_assignment(distances)[1]
    return order
