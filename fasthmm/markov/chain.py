"""`MarkovChain`: the public face of the modules beside it."""

import math
import operator
from collections.abc import Hashable, Iterable, Sequence
from functools import cached_property
from typing import Any, Literal, Self, TypeAlias

import numpy as np
from scipy.sparse import diags_array

from fasthmm.arrays import Array, Floats, frozen
from fasthmm.markov import passage
from fasthmm.markov.absorption import Absorption
from fasthmm.markov.counting import count_transitions
from fasthmm.markov.evolution import evolve
from fasthmm.markov.matrix import Matrix, check_rows, normalise_rows, square_matrix
from fasthmm.markov.memory import require_floats
from fasthmm.markov.simulation import PassageSample, Walker
from fasthmm.markov.spectrum import second_modulus
from fasthmm.markov.states import States, is_missing
from fasthmm.markov.stationary import class_shares
from fasthmm.markov.structure import Structure
from fasthmm.storage.migrations import chain_state, stamped

Seed: TypeAlias = int | np.random.Generator | None


class MarkovChain:
    """A finite Markov chain in discrete time. It is immutable, and computes on first use.

    A `start` argument is one state, or a distribution: a list or array with a probability for every
    state, or a dict from states to probabilities. A `targets` argument is one state or a collection
    of states. Arrays follow the order of `states`.

    Parameters
    ----------
    P : array-like, sparse matrix or data frame of shape (n, n)
        P[i, j] is the probability of moving from state i to state j. A row may be 1e-5 off 1, and
        is then divided by its sum.
    states : sequence of hashable, optional
        The states' names. By default a data frame's labels, or else 0 to n - 1.

    Attributes
    ----------
    counts : ndarray or csr_array of shape (n, n), or None
        After `fit`, how often each transition was seen.
    never_left : list
        After `fit`, the states whose rows have no data.
    """

    __module__ = "fasthmm"

    counts: Matrix | None = None
    never_left: Sequence[Hashable] = ()
    _incomplete = False

    def __init__(self, P: Any, states: Iterable[Hashable] | None = None) -> None:
        if hasattr(P, "columns") and hasattr(P, "loc"):
            P, states = _aligned(P, states)
        self._rows = square_matrix(P)
        self._states = States(self._rows.shape[0], states)
        check_rows(self._rows, self._states.names)
        normalise_rows(self._rows)

    @classmethod
    def fit(
        cls,
        sequences: Iterable[Any],
        states: Iterable[Hashable] | None = None,
        *,
        never_left: Literal["empty", "absorbing", "uniform"] = "empty",
        sparse: bool = False,
    ) -> Self:
        """Estimate a chain by counting transitions.

        Parameters
        ----------
        sequences : iterable of iterables of hashable
            Sequences of labels, or one flat sequence. A string in a list is one label. A missing
            value (None, NaN, NA, NaT or masked) is refused.
        states : sequence of hashable, optional
            Every state, in order. By default the labels seen, sorted if they can be.
        never_left : {"empty", "absorbing", "uniform"}
            The row of a state that was never left. While a row is empty the chain shows its
            `counts`, `transmat` and `never_left`, and refuses every other question.
        sparse : bool
            Whether to keep the counts and the matrix sparse.
        """
        if never_left not in ("empty", "absorbing", "uniform"):
            raise ValueError(
                f"never_left must be 'empty', 'absorbing' or 'uniform'; got {never_left!r}"
            )
        chain = cls.__new__(cls)
        counts, chain._states = count_transitions(sequences, states)
        n = counts.shape[0]
        gaps = counts.sum(axis=1) == 0
        weights = counts.astype(np.float64)
        if never_left == "absorbing":
            weights = weights + diags_array(gaps.astype(np.float64))
        elif never_left == "uniform":
            require_floats(4 * n * int(gaps.sum()), f"{gaps.sum():,} uniform rows of {n:,} states")
            weights = weights + type(counts)(gaps[:, None]) @ type(counts)(np.ones((1, n)))
        if not sparse:
            require_floats(3 * n * n, f"without sparse=True, a chain of {n:,} states")
            counts, weights = counts.toarray(), weights.toarray()
        chain._rows = square_matrix(weights)
        normalise_rows(chain._rows)
        chain.counts = counts
        chain.never_left = chain._states.named(np.flatnonzero(gaps)).tolist()
        chain._incomplete = never_left == "empty" and bool(gaps.any())
        return chain

    def __getstate__(self) -> dict[str, Any]:
        state = _without_caches(vars(self))
        state["P"], state["states"] = state.pop("_rows"), state.pop("_states").names
        return stamped(state)

    def __setstate__(self, state: dict[str, Any]) -> None:
        # Not through the constructor, which would refuse the empty rows that `fit` may leave.
        state = _without_caches(chain_state(state))
        self._rows, names = square_matrix(state.pop("P")), state.pop("states")
        self._states = States(len(names), None if names == range(len(names)) else names)
        vars(self).update(state)

    def __repr__(self) -> str:
        gaps = f", never_left={self.never_left}" if self.never_left else ""
        return f"MarkovChain(n_states={self.n_states}{gaps})"

    @property
    def n_states(self) -> int:
        """The number of states."""
        return len(self._states.names)

    @property
    def states(self) -> list[Hashable]:
        """The states' names, in the order of the rows."""
        return list(self._states.names)

    @property
    def transmat(self) -> Matrix:
        """The transition matrix, (n, n): a read-only array, or a CSR copy if it came sparse."""
        dense = isinstance(self._rows, np.ndarray)
        return frozen(self._rows, np.float64) if dense else self._rows.copy()

    @property
    def _matrix(self) -> Matrix:
        if self._incomplete:
            raise ValueError(
                f"the state {self.never_left[0]!r} was never left, so its row has no data; "
                "fit with never_left='absorbing' or 'uniform' to give it one"
            )
        return self._rows

    @cached_property
    def _structure(self) -> Structure:
        return Structure(self._matrix)

    @cached_property
    def _walker(self) -> Walker:
        return Walker(self._matrix)

    def _classes(self, chosen: Array) -> list[list[Hashable]]:
        return self._states.named_groups(self._structure.members(chosen))

    @property
    def communicating_classes(self) -> list[list[Hashable]]:
        """The sets of states that all reach each other, in the order of their first states."""
        return self._classes(np.ones_like(self._structure.closed))

    @property
    def recurrent_classes(self) -> list[list[Hashable]]:
        """The classes that cannot be left."""
        return self._classes(self._structure.closed)

    @property
    def transient_classes(self) -> list[list[Hashable]]:
        """The classes that are left for good sooner or later."""
        return self._classes(~self._structure.closed)

    @property
    def absorbing_states(self) -> list[Hashable]:
        """The states that cannot be left."""
        structure = self._structure
        alone = structure.roots[structure.closed & (structure.sizes == 1)]
        return list(self._states.named(alone).tolist())

    @property
    def periods(self) -> list[int]:
        """The period of each of `communicating_classes`; 0 for a state that cannot return."""
        return list(self._structure.periods.tolist())

    @property
    def period(self) -> int:
        """The least common multiple of the recurrent classes' periods."""
        return math.lcm(*set(self._structure.periods[self._structure.closed].tolist()))

    @property
    def is_irreducible(self) -> bool:
        """Whether every state reaches every other."""
        return len(self._structure.roots) == 1

    @property
    def is_ergodic(self) -> bool:
        """Whether the chain is irreducible and has period 1."""
        return self.is_irreducible and self.period == 1

    @property
    def is_reversible(self) -> bool:
        """Whether every stationary distribution is in detailed balance, up to rounding."""
        return bool(self._structure.balanced[self._structure.closed].all())

    @cached_property
    def second_eigenvalue_modulus(self) -> float:
        """The factor by which the distance to the limit shrinks a step; 1 without one limit.

        Raises
        ------
        ValueError
            If rounding could move it by more than about 1e-6, or the chain is too large.
        """
        return second_modulus(self._matrix, self._structure)

    def distribution(self, n_steps: int, start: Any) -> Floats:
        """Return the distribution after `n_steps` steps from `start`, of shape (n,)."""
        n_steps = _count("n_steps", n_steps, 0)
        return evolve(self._matrix, self._states.distribution(start), n_steps)[0]

    def average_distribution(self, n_steps: int, start: Any) -> Floats:
        """Return the mean of the distributions at steps 0 to `n_steps` - 1, of shape (n,)."""
        n_steps = _count("n_steps", n_steps, 1)
        _, total = evolve(self._matrix, self._states.distribution(start), n_steps)
        return np.asarray(total / total.sum())

    @cached_property
    def _class_shares(self) -> Floats:
        return class_shares(self._matrix, self._structure)

    def stationary_distribution(self) -> Floats:
        """Return the stationary distribution, of shape (n,).

        Raises
        ------
        ValueError
            If there are several recurrent classes, and so several such distributions.
        """
        n_classes = self._structure.closed.sum()
        if n_classes > 1:
            raise ValueError(
                f"the stationary distribution is not unique: the chain has {n_classes} recurrent "
                "classes; stationary_distributions() gives one for each"
            )
        return self._class_shares.copy()

    def stationary_distributions(self) -> Floats:
        """Return a stationary distribution for each of `recurrent_classes`, (n_classes, n)."""
        labels = np.flatnonzero(self._structure.closed)
        job = f"{len(labels):,} distributions over {self.n_states:,} states"
        require_floats(len(labels) * self.n_states, job)
        return np.where(self._structure.class_of == labels[:, None], self._class_shares, 0)

    def hitting_probabilities(self, targets: Any) -> Floats:
        """Return the probability of ever being in `targets` from each state, of shape (n,)."""
        mask = self._states.mask(targets)
        return passage.hitting_probabilities(self._matrix, self._structure, mask)

    def hitting_times(self, targets: Any) -> Floats:
        """Return the mean steps to `targets`, of shape (n,); inf where arrival is not certain."""
        return passage.hitting_times(self._matrix, self._structure, self._states.mask(targets))

    def mean_first_passage_times(self) -> Floats:
        """Return the matrix, (n, n), whose column j holds the hitting times of state j."""
        return passage.first_passage_times(self._matrix, self._structure)

    def return_times(self) -> Floats:
        """Return the mean steps between visits to each state, of shape (n,); inf if transient."""
        return _reciprocal(self._class_shares)

    def dwell_times(self) -> Floats:
        """Return the mean length of a stay in each state, of shape (n,); inf if absorbing."""
        graph = self._structure.graph
        return _reciprocal((graph - diags_array(graph.diagonal())).sum(axis=1))

    def absorption(self) -> Absorption:
        """Return the visits, times and probabilities on the way into the closed classes."""
        return Absorption(self._matrix, self._structure, self._states)

    def simulate(self, n_steps: int, start: Any, random_state: Seed = None) -> Array:
        """Draw one path.

        Parameters
        ----------
        n_steps : int
            The path's length, its first state included.
        start : state or distribution
            The first state, or what it is drawn from.
        random_state : int or numpy.random.Generator, optional
            The seed, or the source of random numbers.

        Returns
        -------
        ndarray of shape (n_steps,)
            The states' names: int64 if they are all integers, and objects otherwise.
        """
        n_steps, rng = _count("n_steps", n_steps, 0), np.random.default_rng(random_state)
        return self._states.named(self._walker.path(self._states.distribution(start), n_steps, rng))

    def simulate_passage(
        self,
        targets: Any,
        start: Any,
        n_walks: int = 10_000,
        max_steps: int = 10_000,
        random_state: Seed = None,
    ) -> PassageSample:
        """Simulate `n_walks` walks from `start` to `targets`, each cut after `max_steps` steps."""
        mask = self._states.mask(targets)
        return self._walker.passages(
            self._states.distribution(start),
            mask,
            ~self._structure.can_reach(mask),
            _count("n_walks", n_walks, 1),
            min(_count("max_steps", max_steps, 0), np.iinfo(np.int64).max),
            np.random.default_rng(random_state),
        )


def _without_caches(state: dict[str, Any]) -> dict[str, Any]:
    return {k: v for k, v in state.items() if type(vars(MarkovChain).get(k)) is not cached_property}


def _aligned(frame: Any, states: Iterable[Hashable] | None) -> tuple[Any, Iterable[Hashable]]:
    """Put a data frame's rows and columns in one order, and name the states after them."""
    rows, columns = list(frame.index), list(frame.columns)
    names = None if states is None else list(states)
    if names is None and any(map(is_missing, rows + columns)):
        raise ValueError("a label of the data frame is missing; name that state, or drop it")
    if set(rows) == set(columns):
        order = names if names is not None and set(names) == set(rows) else rows
        return frame.loc[order, order], order if names is None else names
    unlabelled = list(range(len(rows)))
    if names is None and len(rows) == len(columns) and unlabelled not in (rows, columns):
        raise ValueError("the data frame's rows and columns must name the same states")
    return frame, (columns if rows == unlabelled else rows) if names is None else names


def _count(name: str, value: int, least: int) -> int:
    if not hasattr(value, "__index__") or value < least:
        raise ValueError(f"{name} must be an integer of at least {least}; got {value!r}")
    return operator.index(value)


def _reciprocal(values: Floats) -> Floats:
    with np.errstate(divide="ignore", over="ignore"):
        return 1 / values
