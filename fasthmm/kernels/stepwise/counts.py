"""The expected moves of each step, and their sums."""

import functools
from collections.abc import Callable

from fasthmm.arrays import Floats, Ints
from fasthmm.jit import flushing_kernel, kernel, variant
from fasthmm.jit.vector import at, fma, load, select, store
from fasthmm.kernels.recursions.layout import Layout
from fasthmm.kernels.stepwise.products import Matrices, fetch_ahead, matrix_after


@functools.cache
def expected_moves(layout: Layout, known: int) -> Callable[..., None]:
    """Make the kernel that fills `out` (m, K, K) with the moves after the steps from `first`.

        out[t - first, i, j] = lattice[t, i] * A[t + 1, i, j] * onward[t, j]

    The matrices' rows may be padded. It may write `SPILL` values beyond `out`.
    """
    lanes, narrow = layout.lanes, layout.narrow

    @flushing_kernel
    @variant(*layout, known)
    def moves_stepwise(
        matrices: Matrices, lattice: Floats, onward: Floats, first: int, out: Floats
    ) -> None:
        n_states, stride = known or matrices.table.shape[1], matrices.table.shape[2]
        width, moves = lanes if narrow else lattice.shape[1], at(out, 0)
        for t in range(first, first + len(out)):
            matrix, sources = matrix_after(matrices, t), at(lattice, t * width)
            fetch_ahead(matrix, n_states, 1)
            for i in range(n_states):
                for j in range(0, width, lanes):
                    later = load(onward, t * width + j, lanes)
                    share = load(matrix, i * stride + j, lanes) * sources[i]
                    # Between two sequences `later` is 0, and the matrix may hold anything.
                    store(moves, j, select(later == 0.0, 0.0, fma(share, later, 0.0)))
                moves = at(moves, n_states)

    return moves_stepwise


@kernel
def add_matrices(moves: Floats, rows: Ints, sums: Floats) -> None:
    """Add matrix t of `moves` (m, K, K) to matrix ``rows[t]`` of `sums` (M, K, K)."""
    size = moves.shape[1] * moves.shape[2]
    for t in range(len(rows)):
        source, target = at(moves, t * size), at(sums, rows[t] * size)
        for k in range(size):
            target[k] += source[k]
