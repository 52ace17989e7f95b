"""What a model asks of its transitions, be they a matrix or a function of covariates."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from fasthmm.arrays import Floats, Ints


class Law(ABC):
    """The moves of K states. A method that makes new ones gives them as `HMM.transitions` has them.

    `moves` are the E-step's statistics, and `covariates` (n, C) has a row for each step.
    """

    #: The columns that the moves depend on.
    covariates: tuple[str, ...] = ()

    @abstractmethod
    def allowed(self) -> Any:
        """Which moves (K, K) are possible, dense or sparse."""

    @abstractmethod
    def n_free(self) -> int:
        """How many values are free."""

    @abstractmethod
    def permuted(self, order: Ints) -> Any:
        """The transitions whose state k is this one's ``order[k]``."""

    @abstractmethod
    def arrays(self) -> dict[str, Floats]:
        """The estimates, by their paths in a model."""

    @abstractmethod
    def with_arrays(self, arrays: dict[str, Floats]) -> Any:
        """The transitions with those values, of which `arrays` may hold more."""

    @abstractmethod
    def flattened(self, other: Any) -> Floats:
        """Transitions that have the form of these, as a vector."""

    @abstractmethod
    def unflattened(self, values: Floats) -> Any:
        """The inverse of `flattened`; None if the `values` are out of range."""

    @abstractmethod
    def resembling(self, matrix: Floats) -> Any:
        """The transitions of this form that are nearest to a `matrix` (K, K)."""

    @abstractmethod
    def arrivals(self, moves: Any) -> Floats:
        """The expected moves (K,) into each state."""

    @abstractmethod
    def updated(self, moves: Any, prior: Floats | None) -> Any:
        """EM's M-step."""

    @abstractmethod
    def gradient(self, moves: Any) -> dict[str, Floats]:
        """The log-likelihood's slope in each of the `arrays`."""

    @abstractmethod
    def onward(self, rows: Floats, covariates: Floats | None) -> Floats:
        """Take `rows` (n, K) of weights one move on, under a row of covariates each, or one."""

    @abstractmethod
    def paths(
        self, first: Floats, shape: tuple[int, int], covariates: Floats, stream: np.random.Generator
    ) -> Ints:
        """Draw paths of the `shape` (m, n), whose first states have the distribution `first`."""
