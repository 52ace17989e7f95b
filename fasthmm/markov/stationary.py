"""Stationary distributions, as the visits to each state between two visits to an anchor."""

from itertools import pairwise

import numpy as np

from fasthmm.arrays import Floats, Ints
from fasthmm.kernels.updates.stationary import stationary
from fasthmm.markov.elimination import solve
from fasthmm.markov.matrix import Matrix, block
from fasthmm.markov.structure import Structure

# Small classes are solved together, about this many states at a time.
_BATCH = 128
# No ratio of two shares can leave the range of floats if no entry is smaller.
_LEAST_PLAIN = 1e-100
# Beyond this the blocked elimination is the quicker.
_MOST_PLAIN = 100


def plain_shares(matrix: Matrix) -> Floats | None:
    """Return the stationary distribution if the matrix is small, dense and far from any zero."""
    if not isinstance(matrix, np.ndarray) or len(matrix) > _MOST_PLAIN:
        return None
    if matrix.min() < _LEAST_PLAIN:
        return None
    stationary(matrix / matrix.sum(axis=1, keepdims=True), shares := np.empty(len(matrix)))
    return shares


def class_shares(matrix: Matrix, structure: Structure) -> Floats:
    """Return each state's stationary probability within its own class; 0 if it is transient."""
    if (plain := plain_shares(matrix)) is not None:
        return plain
    shares = structure.closed[structure.class_of].astype(np.float64)
    states, bounds = structure.grouped(structure.closed & (structure.sizes > 1))
    grouped = block(matrix, states, states)
    _, leaders = np.unique(bounds[:-1] // _BATCH, return_index=True)
    for first, end in pairwise([*leaders, len(bounds) - 1]):
        span = slice(bounds[first], bounds[end])
        shares[states[span]] = _shares(grouped[span, span], np.diff(bounds[first : end + 1]))
    return shares


def _shares(matrix: Matrix, sizes: Ints) -> Floats:
    """Solve a block-diagonal chain whose blocks, of the given sizes, are closed classes."""
    starts = np.cumsum(sizes) - sizes
    labels = np.repeat(np.arange(len(sizes)), sizes)
    # The state with the most links would widen the band most, so it is the one left out.
    linked = matrix != 0
    anchors = np.lexsort((-linked.sum(axis=0) - linked.sum(axis=1), labels))[starts]
    others = np.delete(np.arange(len(labels)), anchors)
    entries = block(matrix, anchors, others).sum(axis=0)[:, None]

    visits, scales = np.ones(len(labels)), np.zeros(len(labels), dtype=np.int64)
    visits[others, None], scales[others, None] = solve(matrix, others, entries, transposed=True)
    mantissas, shifts = np.frexp(visits)
    exponents = scales + shifts
    with np.errstate(under="ignore"):
        weights = np.ldexp(mantissas, exponents - np.maximum.reduceat(exponents, starts)[labels])
        return np.asarray(weights / np.add.reduceat(weights, starts)[labels])
