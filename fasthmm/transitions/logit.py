"""Moves whose probabilities depend on covariates."""

import functools
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from fasthmm.arrays import Bools, Floats, Ints, frozen, sealed
from fasthmm.data.covariates import covariate_names
from fasthmm.data.parts import Wanted
from fasthmm.data.table import Table
from fasthmm.emissions.probabilities import thresholds
from fasthmm.inference import checks
from fasthmm.kernels.logit import logit_matrices, update_logit, walk
from fasthmm.storage.immutable import Immutable
from fasthmm.transitions.law import Law
from fasthmm.transitions.logit_steps import LogitSteps, LogitSums

# The values of the matrices that are made at a time.
_BLOCK_CELLS = 2**18


class Logit(Law, Immutable):
    """Each row of the transition matrix is a multinomial logit of covariates.

    The move from i to j has a probability in proportion to
    ``exp(intercepts[i, j] + coefficients[i, j] @ z)``, where z is from the row of the step that is
    moved into. A fit holds staying at 0, so the others are log-odds against it; where a state may
    not stay, its first allowed move has that part. Without values, a logit is *blank*, and tells
    `fasthmm.fit` what to estimate.

    Parameters
    ----------
    on : sequence of str or of int
        The C columns that hold the covariates, by name or, in an array, by number.
    mask : array-like of shape (K, K), optional
        Which moves are allowed. By default all are.
    intercepts : array-like of shape (K, K), optional
    coefficients : array-like of shape (K, K, C), or (K, K) for one covariate, optional
    """

    on: tuple[str, ...]
    mask: Any
    intercepts: Floats
    coefficients: Floats

    def __init__(
        self,
        on: Sequence[str | int] | str,
        mask: ArrayLike | None = None,
        *,
        intercepts: ArrayLike | None = None,
        coefficients: ArrayLike | None = None,
    ) -> None:
        if not (names := covariate_names(on)):
            raise ValueError("on is empty; without covariates, the transitions are a plain matrix")
        if (intercepts is None) != (coefficients is None):
            raise ValueError("give both intercepts and coefficients, or neither")
        size = len(np.atleast_1d(np.asarray(mask if intercepts is None else intercepts)))
        if intercepts is not None:
            intercepts = checks.finite_parameter("intercepts", intercepts, (size, size))
            given = checks.real_array("coefficients", coefficients)
            given = given[..., np.newaxis] if given.ndim == 2 else given
            coefficients = checks.finite_parameter("coefficients", given, (size, size, len(names)))
        super().__init__(on=names, mask=None, intercepts=intercepts, coefficients=coefficients)
        if mask is not None:
            entries = checks.parameter("mask", mask, (size, size))
            checks.refuse_where("mask", entries, ~np.isin(entries, (0, 1)), "it must be 0 or 1")
            if not (sums := entries.sum(axis=1)).all():
                raise ValueError(f"mask allows no move from state {sums.argmin()}; let it stay")
            self.__dict__["mask"] = sealed(entries != 0)

    @property
    def covariates(self) -> tuple[str, ...]:  # type: ignore[override]
        """The same as `on`."""
        return self.on

    @property
    def is_blank(self) -> bool:
        """Whether it has no values yet."""
        return self.intercepts is None

    def matrices(self, covariates: Any) -> Floats:
        """Compute the transition matrix at given covariates.

        Parameters
        ----------
        covariates : data frame, mapping, or array-like of shape (n, C) or (n,)

        Returns
        -------
        ndarray of shape (n, K, K)
        """
        if self.is_blank:
            raise ValueError("this logit is blank; the fitted one is fit.model.transitions")
        rows = Table(covariates, wanted=Wanted((), self.on)).covariates(self.on)
        return abs(self._at(rows))  # the kernel marks an underflow as -0.0

    # What follows is the library's side; `Law` says what each method does.

    def _at(self, covariates: Floats) -> Floats:
        out = np.empty((len(covariates), *self.intercepts.shape))
        logit_matrices(frozen(covariates, np.float64), self._weights, False, out)
        return out

    @functools.cached_property
    def _weights(self) -> Floats:
        """(K, K, 1 + C), as the kernels take them."""
        weights = np.dstack([self.intercepts, self.coefficients])
        if self.mask is not None:
            weights[~self.mask] = [-np.inf] + [0.0] * len(self.on)
        return weights

    @functools.cached_property
    def free(self) -> Bools:
        """The moves (K, K) whose values a fit estimates."""
        free, states = self.allowed().copy(), np.arange(len(self.intercepts))
        free[states, np.where(free.diagonal(), states, free.argmax(axis=1))] = False
        return free

    def _with(self, weights: Floats) -> Self:
        """These values for the `free` moves, out of `weights` (K, K, 1 + C)."""
        intercepts = np.where(self.free, weights[..., 0], self.intercepts)
        coefficients = np.where(self.free[..., np.newaxis], weights[..., 1:], self.coefficients)
        new = self.unchecked(intercepts=intercepts, coefficients=coefficients)
        new.__dict__["free"] = self.free
        return new

    def bound(self, start: Floats, covariates: Floats) -> LogitSteps:
        """The matrices of steps with these covariates (n, C), as inference takes them."""
        return LogitSteps(start, self._weights, self.free, frozen(covariates, np.float64))

    def allowed(self) -> Bools:
        """The mask."""
        return np.ones(self.intercepts.shape, bool) if self.mask is None else np.asarray(self.mask)

    def n_free(self) -> int:
        """An intercept and C slopes for each free move."""
        return int(self.free.sum()) * (1 + len(self.on))

    def permuted(self, order: Ints) -> Self:
        """Rows and columns alike."""
        arrays = {k: v for k, v in self.parameters.items() if isinstance(v, np.ndarray)}
        return self.unchecked(**{name: v[order][:, order] for name, v in arrays.items()})

    def arrays(self) -> dict[str, Floats]:
        """The intercepts and the coefficients."""
        return {
            f"transitions.{name}": getattr(self, name) for name in ("intercepts", "coefficients")
        }

    def with_arrays(self, arrays: dict[str, Floats]) -> Self:
        """Only the free moves change."""
        return self._with(np.dstack([arrays[path] for path in self.arrays()]))

    def flattened(self, other: "Logit") -> Floats:
        """The values of the free moves."""
        return other._weights[self.free].ravel()

    def unflattened(self, values: Floats) -> Self | None:
        """None unless they are finite."""
        weights = np.zeros((*self.intercepts.shape, 1 + len(self.on)))
        weights[self.free] = values.reshape(-1, weights.shape[2])
        return self._with(weights) if np.isfinite(values).all() else None

    def resembling(self, matrix: Floats) -> Self:
        """That matrix at any covariates. It must have the mask's zeros."""
        shape = *matrix.shape, len(self.on)
        even = self.unchecked(intercepts=np.zeros(shape[:2]), coefficients=np.zeros(shape))
        bases = matrix[even.allowed() & ~even.free]
        odds = np.where(even.free, matrix, 1.0) / bases[:, np.newaxis]
        return even._with(np.dstack([np.log(odds), even.coefficients]))

    def arrivals(self, moves: LogitSums) -> Floats:
        """From the counts."""
        return np.asarray(moves.sums.counts.sum(axis=0))

    def updated(self, moves: LogitSums, prior: Floats | None) -> Self:
        """One damped Newton step, so that the data are read once for each iteration."""
        weights = self._weights.copy()
        update_logit(*moves, weights)
        return self._with(weights)

    def gradient(self, moves: LogitSums) -> dict[str, Floats]:
        """0 for the moves that are not free."""
        slopes = moves.sums.slopes
        raw = slopes[..., 0], slopes[..., 1:] + slopes[..., :1] * moves.centre
        return dict(zip(self.arrays(), raw, strict=True))

    def _blocks(self, n_steps: int) -> list[slice]:
        size = max(1, _BLOCK_CELLS // self.intercepts.size)
        return [slice(lo, lo + size) for lo in range(0, n_steps, size)]

    def onward(self, rows: Floats, covariates: Floats | None) -> Floats:
        """A block of matrices at a time."""
        assert covariates is not None
        if len(covariates) == 1:
            return np.asarray(rows @ self._at(covariates)[0])
        out = np.empty(rows.shape)
        for steps in self._blocks(len(rows)):
            out[steps] = np.einsum("ti,tij->tj", rows[steps], self._at(covariates[steps]))
        return out

    def paths(
        self, first: Floats, shape: tuple[int, int], covariates: Floats, stream: np.random.Generator
    ) -> Ints:
        """The first row of `covariates` is not read."""
        paths = np.empty(shape, np.int64)
        paths[:, 0] = thresholds(first).searchsorted(stream.random(shape[0]), "right")
        for steps in self._blocks(shape[1] - 1):
            matrices = self._at(covariates[1:][steps])
            walk(matrices, stream.random((shape[0], len(matrices))), steps.start, paths)
        return paths
