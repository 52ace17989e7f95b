"""How a chain leaves its transient states."""

from collections.abc import Hashable
from functools import cached_property

import numpy as np
from scipy import sparse

from fasthmm.arrays import Floats, frozen
from fasthmm.markov.elimination import accumulated
from fasthmm.markov.matrix import Matrix
from fasthmm.markov.states import States
from fasthmm.markov.structure import Structure


class Absorption:
    """The way from the transient states into the closed classes. Arrays are solved on first use.

    Attributes
    ----------
    transient : list
        The transient states, which index the rows of every array.
    classes : list of list
        The states of each closed class, which index the columns of `probabilities`.
    """

    def __init__(self, matrix: Matrix, structure: Structure, states: States) -> None:
        self._matrix = matrix
        self._structure = structure
        self.transient: list[Hashable] = states.named(structure.transient).tolist()
        self.classes = states.named_groups(structure.members(structure.closed))

    def __repr__(self) -> str:
        return f"Absorption(n_transient={len(self.transient)}, n_classes={len(self.classes)})"

    def _total(self, rewards: Matrix) -> Floats:
        return frozen(accumulated(self._matrix, self._structure.transient, rewards), np.float64)

    @cached_property
    def fundamental(self) -> Floats:
        """Expected visits from one transient state to another, (n_transient, n_transient)."""
        return self._total(sparse.eye_array(len(self.transient)))

    @cached_property
    def times(self) -> Floats:
        """Expected steps until a closed class is entered, (n_transient,)."""
        return self._total(np.ones((len(self.transient), 1)))[:, 0]

    @cached_property
    def probabilities(self) -> Floats:
        """The probability of ending in each closed class, (n_transient, n_classes)."""
        structure = self._structure
        n = len(structure.class_of)
        membership = sparse.csc_array((np.ones(n), (np.arange(n), structure.class_of)))
        entries = structure.graph[structure.transient] @ membership[:, structure.closed]
        return frozen(np.minimum(self._total(entries), 1), np.float64)
