"""Runs of the compiled k-means on one set of rows."""

import functools
import math

import numpy as np

from fasthmm.arrays import Array, Floats, Ints
from fasthmm.inference.scratch import aligned
from fasthmm.inference.threads import run_in_order, stop_if_abandoned, thread_count
from fasthmm.kernels.clustering import assignment, line, lloyd, seeding
from fasthmm.kernels.clustering.strips import BLOCK, GROUP, LANES, lay_out

# Work is counted in products of a row's feature with a centre's.
#: A call of a kernel does at most about this much, so that Ctrl-C is prompt.
CALL_WORK = 2**30
#: Runs with less work than this in an iteration share one call, and one thread.
SHARED_WORK = 2**17
# A run needs up to 28 bytes a row, so this keeps all the threads within 250 MB.
_ROWS_AT_ONCE = 2**23


def n_draws(n_clusters: int) -> int:
    """The uniform numbers that a start takes: one for a centre, and several for each other."""
    return 1 + (n_clusters - 1) * (2 + int(math.log(n_clusters)))


@functools.cache
def _products_round_first() -> bool:
    """Whether SciPy's BLAS, which scikit-learn's k-means calls, rounds a product before adding."""
    from scipy.linalg.blas import dgemm

    x = 1 + 2.0**-30
    return not any(
        dgemm(-2, np.full((1, k), x), np.full((1, n), x), 1, np.full((k, n), 2 * x * x), 1).any()
        for k, n in ((2, 11), (5, 256), (37, 256))
    )


class Cloud:
    """Finite `rows` (n, D), centred and laid out for the kernels."""

    def __init__(self, rows: Floats) -> None:
        self.n_rows, self.n_features = rows.shape
        n_strips = -(-self.n_rows // LANES)
        # Summed as scikit-learn sums it, so that the centred rows have the same bits.
        self.mean = np.add.reduce(rows) / self.n_rows
        self._strips = aligned(n_strips, self.n_features * LANES)
        self._block_squares = np.empty(-(-n_strips // BLOCK))
        self._rows = np.empty(rows.size + assignment.PART if self.n_features > 1 else 0)
        self._rows[rows.size :] = 0.0
        #: The sum of the centred rows' squares.
        self.squares = lay_out(rows, self.mean, self._strips, self._rows, self._block_squares)
        if self.n_features == 1:
            self._sorted = np.sort(self._strips.ravel()[: self.n_rows])
            self._sums = np.empty(self.n_rows + 1)
            line.running_sums(self._sorted, self._sums)

    def run(
        self, runs: Array, draws: Floats, n_clusters: int, n_iter: int, n_jobs: int | None
    ) -> Floats:
        """Carry out `runs`, fill in their records, and return centred centres (runs, K, D)."""
        centres = np.empty((len(runs), n_clusters, self.n_features))
        work = self._strips.size * max(n_clusters, GROUP)
        if work < SHARED_WORK:
            self._finish(runs, draws, centres, n_iter, n_clusters + n_iter + 1)
        else:
            stride = max(1, CALL_WORK // work)
            run_in_order(
                lambda one: self._finish(runs[one], draws, centres[one], n_iter, stride),
                (slice(r, r + 1) for r in range(len(runs))),
                lambda _: None,
                min(thread_count(n_jobs), max(1, _ROWS_AT_ONCE // self.n_rows)),
            )
        return centres

    def memberships(self, centres: Floats) -> Ints:
        """Each row's nearest of the centred `centres` (K, D)."""
        members = np.empty(len(self._strips) * LANES, np.int64)
        assignment.memberships(self._strips, centres, members)
        return members[: self.n_rows]

    def _finish(
        self, runs: Array, draws: Floats, centres: Floats, n_iter: int, stride: int
    ) -> None:
        """Take `stride` steps a call. Only a single run can be continued in another call."""
        strips, n_rows, n_clusters = self._strips, self.n_rows, centres.shape[1]
        by_row, shares = aligned(len(strips), LANES), np.empty(len(self._block_squares))
        for first in range(0, n_clusters, stride):
            stop_if_abandoned()
            steps = first, min(first + stride, n_clusters)
            seeding.seed(
                strips, self._block_squares, n_rows, draws, runs, centres, by_row, shares, *steps
            )
        if self.n_features == 1:
            exact = _products_round_first()
            line.iterate(self._sorted, self._sums, self.squares, runs, centres, n_iter, exact)
            return
        tallies = np.empty((n_clusters, lloyd.TALLY), np.int64)
        sums = aligned(n_clusters, self.n_features + -self.n_features % assignment.PART)
        carried = by_row, aligned(len(strips), LANES), sums, tallies
        for first in range(0, n_iter + 1, stride):
            stop_if_abandoned()
            steps = first, first + stride
            lloyd.iterate(
                strips, self._rows, self.squares, n_rows, runs, centres, *carried, *steps, n_iter
            )
            if runs["done"][0]:
                return
