"""Guesses at each step's state, (n,) each, from which the starts are estimated."""

from typing import Any

import numpy as np

from fasthmm.arrays import Array, Floats, Ints
from fasthmm.jit import kernel, subroutine
from fasthmm.kernels.clustering import assignment, lloyd, seeding
from fasthmm.kernels.clustering.runs import RUN
from fasthmm.kernels.clustering.strips import BLOCK, LANES, lay_out
from fasthmm.kernels.search.features import LEVEL, SPREAD, view

_N_ITER = 5
#: The ways in which `regrouped` splits a state.
N_SPLITS = 3
# Numba would compile a callee again for each literal integer.
_int: Any = np.int64


@subroutine
def _clustered(rows: Floats, n_clusters: int, draws: Floats) -> Ints:
    """The memberships after one short run of k-means. `draws` (1, m) are uniform."""
    (n_rows, size), n_strips = rows.shape, -(-len(rows) // LANES)
    strips, by_row = np.empty((n_strips, size * LANES)), np.empty((n_strips, LANES))
    blocks, runs, flat = (
        np.empty(-(-n_strips // BLOCK)),
        np.zeros(1, RUN),
        np.zeros(rows.size + assignment.PART),
    )
    squares, centres = (
        lay_out(rows, np.zeros(size), strips, flat, blocks),
        np.empty((1, n_clusters, size)),
    )
    seeding.seed(
        strips, blocks, n_rows, draws, runs, centres, by_row, blocks.copy(), _int(0), n_clusters
    )
    sums, tallies = (
        np.empty((n_clusters, size + -size % assignment.PART)),
        np.empty((n_clusters, lloyd.TALLY), np.int64),
    )
    steps = _int(0), _int(_N_ITER + 1), _int(_N_ITER)
    lloyd.iterate(
        strips, flat, squares, n_rows, runs, centres, by_row, by_row.copy(), sums, tallies, *steps
    )
    members = np.empty(n_strips * LANES, np.int64)
    assignment.memberships(strips, centres[0], members)
    return members


@kernel
def cluster_views(
    features: Floats, bounds: Ints, views: Ints, n_states: int, draws: Floats, guesses: Array
) -> None:
    """Fill row s of `guesses` by k-means on the view of the kind and reach ``views[s]``."""
    for s in range(len(views)):
        members = _clustered(
            view(features, bounds, views[s, 0], views[s, 1]), n_states, draws[s : s + 1]
        )
        for t in range(len(features)):
            guesses[s, t] = members[t]


@subroutine
def _most_confused(posteriors: Floats, n_states: int, path: Array) -> tuple[int, int]:
    """Fill `path` with the likeliest states; find the one that is most like another, and that."""
    overlaps = np.zeros((n_states, n_states))
    for t in range(len(path)):
        best = 0
        for k in range(1, n_states):
            best = k if posteriors[t, k] > posteriors[t, best] else best
        path[t] = best
        for k in range(n_states):
            overlaps[best, k] += posteriors[t, k]
    found, most = (0, 1), -1.0
    for i, j in np.ndindex(overlaps.shape):
        share = float((overlaps[i, j] + overlaps[j, i] + 1.0) / (overlaps[i, i] + 1.0))
        if i != j and share > most:
            found, most = (i, j), share
    return found


@subroutine
def _split_by_origin(guess: Array, state: int, spare: int, n_states: int) -> None:
    """Give `spare` the stays in `state` that follow its commonest predecessor."""
    entries, moving = np.zeros(n_states), False
    for t in range(1, len(guess)):
        entries[guess[t - 1]] += guess[t] == state and guess[t - 1] != state
    commonest, before = entries.argmax(), state
    for t in range(len(guess)):
        now = guess[t]
        moving = now == state and (moving if before == state else before == commonest)
        guess[t], before = spare if moving else now, now


@kernel
def regrouped(
    posteriors: Floats,
    features: Floats,
    bounds: Ints,
    n_states: int,
    order: Ints,
    draws: Floats,
    guesses: Array,
) -> None:
    """Merge two states, and use the spare one to split each of the first in `order`, in each way.

    A state is split by its level, by its spread, or by where it is entered from.
    """
    path, s = np.empty(len(features), guesses.dtype), 0
    spare, kept = _most_confused(posteriors, n_states, path)
    views = (
        view(features, bounds, _int(LEVEL), _int(0)),
        view(features, bounds, _int(SPREAD), _int(3)),
    )
    for state in order:
        for way in range(N_SPLITS if state != spare and s < len(guesses) else 0):
            guess, steps, n_found = guesses[s], np.empty(len(path), np.int64), 0
            for t in range(len(path)):
                guess[t] = kept if path[t] == spare else path[t]
                steps[n_found] = t
                n_found += guess[t] == state
            if way == 2:
                _split_by_origin(guess, state, spare, n_states)
            elif n_found > 1:
                rows = np.empty((n_found, views[way].shape[1]))
                for r, d in np.ndindex(rows.shape):
                    rows[r, d] = views[way][steps[r], d]
                members = _clustered(rows, _int(2), draws[s : s + 1])
                for r in range(n_found):
                    guess[steps[r]] = spare if members[r] else state
            s += 1
