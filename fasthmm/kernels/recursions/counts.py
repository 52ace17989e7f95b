"""Sums over the steps of a lattice: the expected counts."""

import functools
from collections.abc import Callable

from fasthmm.arrays import Floats, Ints
from fasthmm.jit import flushing_kernel, kernel, variant
from fasthmm.jit.target import HAS_AVX512
from fasthmm.jit.tiles import tile
from fasthmm.jit.vector import at, load, store
from fasthmm.kernels.recursions.layout import PANEL, Layout

# Steps whose rows stay in the first-level cache while every tile visits them.
_DEPTH = 128
_TALL = 6


@functools.cache
def outer_sum(layout: Layout) -> Callable[[Floats, Floats, Floats], None]:
    """Make the kernel that adds ``lattice.T @ onward`` (n, stride) to `sums` (width, width)."""
    lanes = min(layout.lanes, PANEL)
    height = min(lanes, 4)
    block = tile(height, 1, lanes, tropical=False, add=True)
    tall_block = tile(_TALL, 1, lanes, tropical=False, add=True)
    broad_block = tile(PANEL, 2, lanes, tropical=False, add=True)

    @flushing_kernel
    @variant(lanes)
    def add_outer_products(lattice: Floats, onward: Floats, sums: Floats) -> None:
        n_steps, stride = lattice.shape
        width = len(sums)
        # Tall blocks go in pairs, so that the rows left over fill whole short ones.
        tall_rows = width - width % (2 * _TALL) if lanes == PANEL else 0
        broad_columns = width - width % (2 * PANEL) if HAS_AVX512 and lanes == PANEL else 0
        for first in range(0, n_steps, _DEPTH):
            depth = min(_DEPTH, n_steps - first)
            for j in range(0, broad_columns, 2 * PANEL):
                right = (at(onward, first * stride + j), PANEL, stride)
                for i in range(0, width, PANEL):
                    left = (at(lattice, first * stride + i), 1, stride)
                    broad_block(depth, left, right, (at(sums, i * width + j), width))
            for j in range(broad_columns, width, lanes):
                right = (at(onward, first * stride + j), 0, stride)
                for i in range(0, tall_rows, _TALL):
                    left = (at(lattice, first * stride + i), 1, stride)
                    tall_block(depth, left, right, (at(sums, i * width + j), width))
                for i in range(tall_rows, width, height):
                    left = (at(lattice, first * stride + i), 1, stride)
                    block(depth, left, right, (at(sums, i * width + j), width))

    return add_outer_products


@flushing_kernel
def sparse_outer_sum(
    lattice: Floats, onward: Floats, sources: Ints, targets: Ints, sums: Floats
) -> None:
    """Add the entries (sources, targets) of ``lattice.T @ onward`` (n, stride) to `sums` (nnz,)."""
    for t in range(len(lattice)):
        left, right = at(lattice, t * lattice.shape[1]), at(onward, t * onward.shape[1])
        for k in range(len(sums)):
            sums[k] += left[sources[k]] * right[targets[k]]


@functools.cache
def scatter_rows(layout: Layout) -> Callable[[Floats, Ints, Floats], None]:
    """Make the kernel that adds row t of `posteriors` (n, width) to row ``rows[t]`` of `sums`."""
    lanes, narrow = layout.lanes, layout.narrow

    @kernel
    @variant(*layout)
    def add_to_rows(posteriors: Floats, rows: Ints, sums: Floats) -> None:
        width = lanes if narrow else sums.shape[1]
        for t in range(len(rows)):
            row = at(sums, rows[t] * width)
            for j in range(0, width, lanes):
                store(row, j, load(row, j, lanes) + load(posteriors, t * width + j, lanes))

    return add_to_rows


@kernel
def add_first_rows(posteriors: Floats, bounds: Ints, sums: Floats) -> None:
    """Add each sequence's first row of `posteriors` (n, width) to `sums` (width,)."""
    for s in range(len(bounds) - 1):
        if bounds[s] < bounds[s + 1]:
            for j in range(0, len(sums), 2):
                store(sums, j, load(sums, j, 2) + load(posteriors, bounds[s] * len(sums) + j, 2))


@kernel
def normalise_rows(lattice: Floats, out: Floats) -> None:
    """Set `out` (n, K) to the rows of `lattice` (n, stride) over their sums, without any -0.0."""
    n_states = out.shape[1]
    for t in range(len(out)):
        row, shares, mass = at(lattice, t * lattice.shape[1]), at(out, t * n_states), 0.0
        for j in range(n_states):
            mass += row[j]
        for j in range(n_states):
            shares[j] = abs(row[j] / mass)
