"""What the graph of positive entries decides: classes, periods, reachability, detailed balance."""

from functools import cached_property
from itertools import pairwise

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from fasthmm.arrays import Bools, Ints
from fasthmm.markov.matrix import Matrix, compressed

# How far rounding may have moved the logarithm of an entry, relative to its size.
_LOG_ROUNDING = 1e-14


class Structure:
    """The communicating classes of a chain, numbered in the order of their first states.

    Attributes
    ----------
    class_of : ndarray of shape (n,)
        Each state's class.
    roots : ndarray of shape (n_classes,)
        Each class's first state.
    """

    def __init__(self, matrix: Matrix) -> None:
        self._matrix = matrix
        self.roots: Ints = np.zeros(1, np.int64)
        self.class_of: Ints = np.zeros(matrix.shape[0], np.int64)
        if sparse.issparse(matrix) or not matrix.all():
            _, labels = csgraph.connected_components(self.graph, connection="strong")
            _, first_states = np.unique(labels, return_index=True)
            self.roots = np.sort(first_states)
            self.class_of = np.searchsorted(self.roots, first_states[labels])

    @cached_property
    def graph(self) -> Matrix:
        """The positive entries. Given a dense matrix, csgraph would drop those below 1e-8."""
        return compressed(self._matrix)

    @cached_property
    def _edges(self) -> Matrix:
        return self.graph.tocoo()

    @cached_property
    def _stays(self) -> Bools:
        """Which edges stay in their class."""
        return np.asarray(self.class_of[self._edges.row] == self.class_of[self._edges.col])

    @cached_property
    def closed(self) -> Bools:
        """Which classes cannot be left, and so are recurrent."""
        closed = np.ones(len(self.roots), dtype=bool)
        if len(closed) > 1:
            closed[self.class_of[self._edges.row[~self._stays]]] = False
        return closed

    @cached_property
    def transient(self) -> Ints:
        """The states outside the closed classes."""
        return np.flatnonzero(~self.closed[self.class_of])

    @cached_property
    def sizes(self) -> Ints:
        """The number of states in each class."""
        return np.bincount(self.class_of)

    def grouped(self, chosen: Bools) -> tuple[Ints, Ints]:
        """Return the states of the chosen classes, class after class, and the classes' bounds."""
        states = np.flatnonzero(chosen[self.class_of])
        states = states[np.argsort(self.class_of[states], kind="stable")]
        return states, np.append(0, np.cumsum(self.sizes[chosen]))

    def members(self, chosen: Bools) -> list[Ints]:
        """List the states of each chosen class."""
        states, bounds = self.grouped(chosen)
        return [states[first:end] for first, end in pairwise(bounds.tolist())]

    def _subgraph(self, kept: Bools) -> Matrix:
        edges = self._edges
        return sparse.csr_array((edges.data[kept], (edges.row[kept], edges.col[kept])), edges.shape)

    @cached_property
    def _inner(self) -> Matrix:
        return self._subgraph(self._stays)

    @cached_property
    def _forest(self) -> tuple[Ints, Ints]:
        """Each state's depth and parent in a breadth-first tree of its class."""
        depths, parents, _ = csgraph.dijkstra(
            self._inner,
            indices=self.roots,
            unweighted=True,
            min_only=True,
            return_predecessors=True,
        )
        parents[self.roots] = self.roots
        return depths.astype(np.int64), parents

    @cached_property
    def periods(self) -> Ints:
        """Each class's period: the gcd of how far its edges depart from the tree's levels."""
        if self._matrix.diagonal().all():  # every state can stay
            return np.ones(len(self.roots), dtype=np.int64)
        depths, _ = self._forest
        tails, heads = self._edges.row[self._stays], self._edges.col[self._stays]
        periods = np.zeros(len(self.roots), dtype=np.int64)
        np.gcd.at(periods, self.class_of[tails], depths[tails] + 1 - depths[heads])
        return periods

    @cached_property
    def balanced(self) -> Bools:
        """Which classes have every cycle as likely in one direction as in the other.

        That is Kolmogorov's criterion for detailed balance. The tree fixes log-weights under which
        its own edges balance, and every other edge must then balance too, up to rounding.
        """
        tails, heads = self._edges.row[self._stays], self._edges.col[self._stays]
        backward = self._inner[heads, tails] if len(tails) else np.zeros(0)
        two_way = backward > 0
        there = np.log(self._edges.data[self._stays])
        back = np.log(backward, out=np.zeros_like(backward), where=two_way)
        gains = np.column_stack([there - back, _LOG_ROUNDING * (10 - there - back)])

        _, ancestors = self._forest
        in_tree = (ancestors[heads] == tails) & (heads != tails)
        totals = np.zeros((len(ancestors), 2))
        totals[heads[in_tree]] = gains[in_tree]
        # Pointer doubling sums every path to its root in log(depth) passes.
        while not np.array_equal(ancestors, further := ancestors[ancestors]):
            totals += totals[ancestors]
            ancestors = further

        weights, slack = totals.T
        mismatch = abs(weights[tails] + gains[:, 0] - weights[heads])
        holds = two_way & (mismatch <= slack[tails] + gains[:, 1] + slack[heads])
        return np.asarray(np.bincount(self.class_of[tails[~holds]], minlength=len(self.roots)) == 0)

    def can_reach(self, targets: Bools, avoiding: Bools | None = None) -> Bools:
        """Mark the states with a path into `targets` that passes no state of `avoiding`."""
        if not targets.any():
            return targets
        graph = self.graph if avoiding is None else self._subgraph(~avoiding[self._edges.row])
        sources = np.flatnonzero(targets)
        distances = csgraph.dijkstra(graph.T, indices=sources, unweighted=True, min_only=True)
        return np.asarray(np.isfinite(distances))
