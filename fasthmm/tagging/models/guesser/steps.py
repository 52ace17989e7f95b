"""Smooth the counts into the scores of the lattice's steps.

Every distribution is mixed with that of a shorter context, as Witten and Bell do:
``(count + u * shorter) / (total + u)``, where u is a weight times the number of distinct outcomes
seen. An unseen outcome thus differs from the shorter context's by a factor that its row shares, so
a table is filled with that, and only the cells that were seen are computed one by one.
"""

import math

import numpy as np
from numpy.typing import DTypeLike

from fasthmm.arrays import Array, Floats, Ints
from fasthmm.tagging.models.guesser.counts import Counts
from fasthmm.tagging.models.guesser.loops.step_scores import CANDIDATE, LANES, UNIT, Steps
from fasthmm.tagging.models.guesser.settings import GuesserSmoothing
from fasthmm.tagging.models.guesser.states import States
from fasthmm.tagging.models.spans import Spans
from fasthmm.tagging.text.tables import Tally
from fasthmm.tagging.text.vocabulary import Vocabulary

_CACHE_LINE = 64
_LIMIT = 30.0  # nats; sums of a few scores stay within int16, and their exponentials within float64
_ILLEGAL = np.iinfo(np.int16).min


def _state_counts(states: States, counts: Counts) -> Floats:
    """Return how often each state was seen, and a half, so that none is impossible."""
    return np.asarray(
        np.bincount(counts.pairs.cells[1], counts.pairs.counts, states.n_states) + 0.5, float
    )


def build_steps(
    vocabulary: Vocabulary,
    states: States,
    counts: Counts,
    smoothing: GuesserSmoothing,
    spans: Spans | None,
) -> tuple[Steps, Array]:
    """Return the steps' scores, and where each usage's context scores start among them."""
    weight = smoothing.transition_weight
    contexts, starts = _context_scores(vocabulary, states, counts, smoothing.context_weight)
    groups, within = _group_scores(states, counts, weight), _state_scores(states, counts, weight)
    if spans:
        within[~spans.legal[states.tags][:, states.tags]] = _ILLEGAL
    return Steps(groups.shape[2], groups.ravel(), within.ravel(), contexts.ravel()), starts


def blank_candidates(states: States, counts: Counts) -> Array:
    """Return each state as a candidate, scored for a word that has no other tag."""
    blanks = np.zeros(states.n_states, CANDIDATE)
    blanks["state"] = numbers = np.arange(states.n_states)
    blanks["pairs"] = numbers * states.n_states
    blanks["tag"], blanks["group"] = states.tags, states.groups
    blanks["score"] = _scores(1 / _state_counts(states, counts))
    return blanks


def _scores(ratios: Floats) -> Array:
    return np.asarray(np.rint(UNIT * np.clip(np.log(ratios), -_LIMIT, _LIMIT)), np.int16)


def aligned(shape: tuple[int, ...], dtype: DTypeLike) -> Array:
    """Allocate zeros that start on a cache line, so that no row lies across two."""
    size = np.dtype(dtype).itemsize * math.prod(shape)
    room = np.zeros(size + _CACHE_LINE, np.uint8)
    return room[-room.ctypes.data % _CACHE_LINE :][:size].view(dtype).reshape(shape)


def _mix(
    rows: Ints, counts: Floats, shorter: Floats, weight: float, n_rows: int
) -> tuple[Floats, Floats]:
    """Return the probabilities of the cells seen, and each row's factor for the others."""
    u = weight * np.maximum(np.bincount(rows, minlength=n_rows), 1)
    totals = np.bincount(rows, counts, n_rows) + u
    return (counts + u[rows] * shorter) / totals[rows], u / totals


def _summed(rows: Ints, columns: Ints, counts: Floats, shape: tuple[int, ...]) -> Floats:
    """Return a whole table of counts, given cells that may repeat."""
    return Tally(np.array([rows, columns]), counts).dense(*shape)


def _mix_table(counts: Floats, shorter: Floats, weight: float) -> Floats:
    """Return the whole table of probabilities, given the shorter context's for each row."""
    rows, outcomes = np.nonzero(counts)
    seen, factors = _mix(rows, counts[rows, outcomes], shorter[rows, outcomes], weight, len(counts))
    table = shorter * factors[:, None]
    table[rows, outcomes] = seen
    return table


def _group_scores(states: States, counts: Counts, weight: float) -> Array:
    """P(group | group two back, state) backs off to (state), (its group) and no context."""
    n_states, n_groups = states.n_states, states.n_groups
    state, before, after = counts.triples.cells
    seen = counts.triples.counts
    totals = np.bincount(after, seen, n_groups) + 0.5
    overall = np.tile(totals / totals.sum(), (n_groups, 1))
    by_group = _mix_table(
        _summed(states.groups[state], after, seen, overall.shape), overall, weight
    )
    shorter = by_group[states.groups]
    by_state = _mix_table(_summed(state, after, seen, shorter.shape), shorter, weight)
    rows = state * n_groups + before
    exact, factors = _mix(rows, seen, by_state[state, after], weight, n_states * n_groups)
    padded = np.pad(_scores(by_state), ((0, 0), (0, -n_groups % LANES)))
    table = aligned((n_states, padded.shape[1], padded.shape[1]), np.int16)
    np.add(
        padded[:, None], _scores(factors).reshape(n_states, n_groups, 1), out=table[:, :n_groups]
    )
    table[state, before, after] = _scores(exact)
    table[0] = table[0, 0]  # nothing that comes before the boundary matters after it
    return table


def _state_scores(states: States, counts: Counts, weight: float) -> Array:
    """P(state | its group, state before) backs off to the group before, and to no context."""
    n_states, n_groups, groups = states.n_states, states.n_groups, states.groups
    totals = _state_counts(states, counts)
    overall = totals / np.bincount(groups, totals)[groups]

    source, target = counts.pairs.cells
    coarse = _summed(groups[source], target, counts.pairs.counts, (n_groups, n_states))
    source, target = np.nonzero(coarse)
    rows = source * n_groups + groups[target]
    exact, factors = _mix(
        rows, coarse[source, target], overall[target], weight, n_groups * n_groups
    )
    by_group = overall * factors.reshape(n_groups, n_groups)[:, groups]
    by_group[source, target] = exact

    source, target = counts.pairs.cells
    rows = source * n_groups + groups[target]
    shorter = by_group[groups[source], target]
    exact, factors = _mix(rows, counts.pairs.counts, shorter, weight, n_states * n_groups)
    table = _scores(factors).reshape(n_states, n_groups).take(groups, axis=1)
    table += _scores(by_group)[groups]
    table[source, target] = _scores(exact)
    return table


def _context_scores(
    vocabulary: Vocabulary, states: States, counts: Counts, weight: float
) -> tuple[Array, Array]:
    """Score a word between two groups by P(group | word, tag) / P(group | tag) for either side."""
    n_groups = states.n_groups
    sides, group = counts.neighbours.cells
    seen = counts.neighbours.counts
    opens_usage = np.diff(sides >> 1, prepend=-1) > 0
    usages = sides[opens_usage] >> 1
    tag_sides = 2 * vocabulary.family_tally.cells[1][sides >> 1] + (sides & 1)
    by_tag = _summed(tag_sides, group, seen, (2 * len(vocabulary.tags), n_groups)) + 0.1
    shorter = by_tag[tag_sides, group] / by_tag.sum(axis=1)[tag_sides]

    # The first two rows stay zero, for a usage that training never saw.
    rows = 2 * np.cumsum(opens_usage) + (sides & 1)
    exact, factors = _mix(rows, seen, shorter, weight, 2 * (len(usages) + 1))
    table = np.repeat(_scores(factors)[:, None], n_groups, axis=1)
    table[rows, group] = _scores(exact / shorter)
    starts = np.zeros(len(vocabulary.family_tally.counts), np.uint32)
    starts[usages] = 2 * n_groups * (np.arange(len(usages)) + 1)
    return table.reshape(-1, 2, n_groups).transpose(0, 2, 1), starts
