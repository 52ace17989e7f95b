"""Starting means for Gaussian states."""

import functools
import math
from typing import Any

import numpy as np

from fasthmm.arrays import Floats, Ints, frozen
from fasthmm.emissions.probabilities import steps_by_state
from fasthmm.kernels.clustering.runs import EPSILON, HOPELESS, RUN, Record
from fasthmm.model.sampling import passing_stream
from fasthmm.training.clustering import Cloud, n_draws

# hmmlearn's number of starts, and scikit-learn's limit on the iterations of each.
_N_STARTS, _N_ITER = 10, 300
# Beyond so many runs to follow every way of the ties, it is quicker to ask scikit-learn. A run on
# few rows or one column is the cheaper beside scikit-learn's.
_MOST_RUNS, _MOST_CHEAP_RUNS, _FEW_ROWS = 40, 150, 300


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


def clusters(
    rows: Floats, n_clusters: int, seed: Any, n_jobs: int | None = None
) -> tuple[Floats, Ints]:
    """The centres (n_clusters, D) and memberships (n,) that hmmlearn's k-means would find.

    That is scikit-learn's ``KMeans(n_clusters, random_state=seed, n_init=10)``, which is called
    only if its answer could depend on its rounding.
    """
    if len(rows) < n_clusters:
        raise ValueError(
            f"{n_clusters} means cannot be initialised from {len(rows)} observed step(s); "
            "give more data, or set means_ and take 'm' out of init_params"
        )
    stream = passing_stream(seed)
    state = None if isinstance(seed, int | np.integer) else stream.get_state(legacy=False)
    draws = stream.random_sample((_N_STARTS, n_draws(n_clusters)))
    cloud = Cloud(frozen(rows, np.float64))
    centres = _certain_centres(cloud, draws, n_clusters, n_jobs)
    if centres is not None:
        return centres + cloud.mean, cloud.memberships(centres)
    del cloud
    if state is not None:
        stream.set_state(state)
    return _ask_scikit_learn(rows, n_clusters, seed)


def _ask_scikit_learn(rows: Floats, n_clusters: int, seed: Any) -> tuple[Floats, Ints]:
    from sklearn.cluster import KMeans

    # OpenMP's sums depend on the number of threads, and its pool does not survive a fork.
    with _thread_pools().limit(limits=1, user_api="openmp"):
        found = KMeans(n_clusters, random_state=seed, n_init=_N_STARTS).fit(rows)
    return found.cluster_centers_, found.labels_.astype(np.int64)


def _certain_centres(
    cloud: Cloud, draws: Floats, n_clusters: int, n_jobs: int | None
) -> Floats | None:
    """The centred centres of the best start, if they are the same whichever way each tie goes."""
    if not 1e-200 < cloud.squares < 1e200:
        return None
    cheap = cloud.n_rows <= _FEW_ROWS or cloud.n_features == 1
    most_runs = _MOST_CHEAP_RUNS if cheap else _MOST_RUNS
    records: list[Record] = []
    centres: list[Floats] = []
    ways: list[list[int]] = [[] for _ in draws]
    pending = [(start, 0) for start in range(len(draws))]
    while pending:
        runs = np.zeros(len(pending), RUN)
        runs["start"], runs["script"] = zip(*pending, strict=True)
        centres += [*cloud.run(runs, draws, n_clusters, _N_ITER, n_jobs)]
        pending, n_foreseen = [], len(records)
        for run in map(Record._make, runs.tolist()):
            ways[run.start].append(len(records))
            records.append(run)
            n_foreseen += 2 ** (min(run.ties, HOPELESS) - run.script.bit_length())
            if n_foreseen > most_runs:
                return None
            for tie in range(run.script.bit_length(), run.ties):
                pending.append((run.start, run.script | 1 << tie))
    slack = 8 * max(run.error for run in records) * math.sqrt(cloud.n_rows * cloud.squares)
    slack += 8 * EPSILON * centres[0].size * cloud.squares
    first, *others = _possible_winners(records, ways, slack)
    for other in others:
        gap = np.abs(centres[other] - centres[first]).max()
        if records[other].partition != records[first].partition or gap > records[first].error:
            return None
    return centres[first]


def _possible_winners(records: list[Record], ways: list[list[int]], slack: float) -> list[int]:
    """The runs that may be kept at the end, given the `ways` in which each start may go.

    A start replaces the best so far if it has less inertia, and is another partition of the rows.
    Inertias within `slack` of each other may compare either way.
    """
    leaders = set(ways[0])
    for challengers in ways[1:]:
        before, leaders = leaders, set()
        for old in before:
            for new in challengers:
                gain = records[old].inertia - records[new].inertia
                same = records[old].partition == records[new].partition
                if same or gain < slack:
                    leaders.add(old)
                if not same and gain > -slack:
                    leaders.add(new)
    return sorted(leaders)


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
