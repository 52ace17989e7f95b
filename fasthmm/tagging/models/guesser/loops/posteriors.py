"""Each candidate's posterior probability, by the forward and backward recursions."""

import numpy as np

from fasthmm.arrays import Array
from fasthmm.jit import inline, kernel
from fasthmm.tagging.models.guesser.loops.step_scores import (
    MAX_CANDIDATES,
    UNIT,
    Steps,
    entry_at,
    pair_score,
    triple_score,
    unpack,
)

# exp of the fraction of a nat, and of whole nats, of which the negative ones index from the end.
_NATS = 4 * 2**15 // UNIT
POWERS = np.exp([np.arange(2 * _NATS) / UNIT, np.fft.ifftshift(np.arange(-_NATS, _NATS))])


@inline
def _exp(powers: Array, score: int) -> float:
    """Return exp(score / UNIT) for a sum of up to four int16 scores."""
    return float(powers[0, score & UNIT - 1] * powers[1, score // UNIT])


@inline
def _normalise(values: Array, start: int, size: int) -> None:
    total = 0.0
    for i in range(start, start + size):
        total += values[np.uint64(i)]
    for i in range(start, start + size):
        values[np.uint64(i)] /= total


@kernel
def candidate_posteriors(
    entries: Array,
    bounds: Array,
    pool: Array,
    steps: Steps,
    powers: Array,
    alpha: Array,
    beta: Array,
    out: Array,
) -> None:
    """Put the posterior of token i's candidate j in ``out[i, j]``, which starts as zeros.

    alpha(b, c) = sum over a of alpha(a, b) exp(triple_score + pair_score), and beta likewise.
    Each column is scaled to sum to 1. No node can underflow, as every step has a finite score and
    any node reaches any other in two steps. `beta` holds two columns.
    """
    half = MAX_CANDIDATES * MAX_CANDIDATES
    for sentence in range(len(bounds) - 1):
        first, last = bounds[sentence], bounds[sentence + 1]
        alpha[0] = 1.0
        column = 0
        for i in range(first, last):
            a0, na = unpack(entry_at(entries, i - 2, first, last))
            b0, nb = unpack(entry_at(entries, i - 1, first, last))
            c0, nc = unpack(entries[i])
            following = column + na * nb
            for b in range(nb):
                before = pool[b0 + b]
                for c in range(nc):
                    here = pool[c0 + c]
                    total = 0.0
                    for a in range(na):
                        step = triple_score(steps, pool[a0 + a], before, here)
                        total += alpha[column + b * na + a] * _exp(powers, step)
                    emission = _exp(powers, pair_score(steps, before, here))
                    alpha[following + c * nb + b] = total * emission
            column = following
            _normalise(alpha, column, nb * nc)

        later, now = 0, half
        for b in range(MAX_CANDIDATES):
            beta[b] = 1.0
        for i in range(last - 1, first - 1, -1):
            a0, na = unpack(entry_at(entries, i - 1, first, last))
            b0, nb = unpack(entries[i])
            c0, nc = unpack(entry_at(entries, i + 1, first, last))
            overall = 0.0
            for b in range(nb):
                here = pool[b0 + b]
                for c in range(nc):
                    beta[later + c * nb + b] *= _exp(powers, pair_score(steps, here, pool[c0 + c]))
                share = 0.0
                for a in range(na):
                    total = 0.0
                    for c in range(nc):
                        step = triple_score(steps, pool[a0 + a], here, pool[c0 + c])
                        total += beta[later + c * nb + b] * _exp(powers, step)
                    beta[now + b * na + a] = total
                    share += total * alpha[column + b * na + a]
                out[i, b] = share
                overall += share
            for b in range(nb):
                out[i, b] /= overall
            _normalise(beta, now, na * nb)
            later, now = now, later
            column -= na * unpack(entry_at(entries, i - 2, first, last))[1]
