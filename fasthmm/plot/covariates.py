"""Draw how the moves of a `Logit` depend on a covariate."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from scipy.special import expit, logit, ndtri

from fasthmm.arrays import Bools, Floats
from fasthmm.fitting.result import Fit
from fasthmm.inference import checks
from fasthmm.kernels.updates.stationary import stationary
from fasthmm.markov import MarkovChain
from fasthmm.plot.arguments import column_of, model_of
from fasthmm.plot.canvas import axes, colour, legend, name_axis, state_legend
from fasthmm.transitions import Logit

_POINTS, _MOST_MOVES = 100, 20
_DASHES = "-", "--", ":", "-."
# The share of a standard error by which the parameters move, to find a curve's slope in them.
_NUDGE = 1e-4


def transition_probabilities(
    model: Any,
    covariate: Any = None,
    ax: Axes | None = None,
    *,
    values: Any = None,
    at: Mapping[Any, float] | None = None,
    level: float = 0.95,
    moves: Sequence[tuple[int, int]] | None = None,
    names: Sequence[object] | None = None,
) -> Axes:
    """Draw the probability of each move against a covariate, with bands if `model` is a fit.

    A curve has the colour of the state that it leaves.

    Parameters
    ----------
    model : Fit or HMM
        Its transitions are a `Logit`.
    covariate : str or int, optional
        By name or by place in ``on``. By default the first.
    ax : Axes, optional
    values : array-like of shape (m,), optional
        Those of the covariate. For a fit, by default they span its data.
    at : mapping, optional
        The values of the other covariates. For a fit, by default their means.
    level : float
        The confidence of the bands, which are pointwise, by the delta method on the log-odds.
    moves : sequence of (int, int), optional
        The moves to draw. By default every allowed one between different states.
    names : sequence of shape (K,), optional
        What to call the states.
    """
    curves = _Curves(model, covariate, values, at, level)
    allowed = curves.law.allowed()
    if moves is None:
        moves = [(i, j) for i, j in np.argwhere(allowed).tolist() if i != j]
    if not 0 < len(moves) <= _MOST_MOVES or not np.isin(moves, range(len(allowed))).all():
        raise ValueError(f"moves must list from 1 to {_MOST_MOVES} pairs of states")
    if names is not None and len(names) < len(allowed):
        raise ValueError(f"names has {len(names)} entries, but there are {len(allowed)} states")
    sources, targets = np.transpose(moves)
    dashes = [_DASHES[(sources[:m] == i).sum() % len(_DASHES)] for m, i in enumerate(sources)]
    ax = axes(ax, width=7.0)
    lines = curves.draw(ax, lambda each: each[:, sources, targets], sources.tolist(), dashes)
    called = range(len(allowed)) if names is None else names
    legend(
        ax,
        [(line, f"{called[i]} → {called[j]}") for line, (i, j) in zip(lines, moves, strict=True)],
    )
    ax.set_ylabel("transition probability")
    return ax


def stationary_probabilities(
    model: Any,
    covariate: Any = None,
    ax: Axes | None = None,
    *,
    values: Any = None,
    at: Mapping[Any, float] | None = None,
    level: float = 0.95,
    names: Sequence[object] | None = None,
) -> Axes:
    """Draw each state's share in the long run, if a covariate stayed at each of its values.

    The parameters are those of `transition_probabilities`.
    """
    curves = _Curves(model, covariate, values, at, level)
    ax, states = axes(ax, width=7.0), range(len(curves.law.intercepts))
    curves.draw(ax, partial(_long_run, curves.law.allowed()), states, ["-"] * len(states))
    state_legend(ax, states, names)
    ax.set(ylabel="stationary probability", ylim=(0, 1))
    return ax


def _long_run(allowed: Bools, matrices: Floats) -> Floats:
    shares = np.empty(matrices.shape[:2])
    # A move that is allowed is possible, however far its probability has underflowed.
    for matrix, row in zip(np.maximum(matrices, 1e-300) * allowed, shares, strict=True):
        if not stationary(matrix, row):  # which needs every state to lead to state 0
            if len(found := MarkovChain(matrix).stationary_distributions()) > 1:
                raise ValueError("the mask leaves the chain no single stationary distribution")
            row[:] = found[0]
    return shares


class _Curves:
    """A logit along one covariate, with the errors of its values if it comes from a fit."""

    def __init__(
        self, source: Any, covariate: Any, values: Any, at: Mapping[Any, float] | None, level: float
    ) -> None:
        self.law = model_of(source).transitions
        if not isinstance(self.law, Logit):
            raise ValueError("the model's transitions depend on no covariate; fit a Logit")
        if not 0 < checks.real_argument("level", level) < 1:
            raise ValueError(f"level must be between 0 and 1, not {level}")
        place, self._name = column_of(covariate, self.law.on, len(self.law.on))
        self._reach, self._roots = float(ndtri(0.5 + level / 2)), {}
        given = {str(name): value for name, value in (at or {}).items()}
        if unknown := sorted(given.keys() - {*self.law.on}):
            raise ValueError(f"at names {unknown[0]!r}, which is not among {self.law.on}")
        if isinstance(source, Fit) and (data := source._shard.covariates) is not None:
            given = dict(zip(self.law.on, data.mean(axis=0), strict=True)) | given
            span = data[:, place].min(), data[:, place].max()
            values = np.linspace(*span, _POINTS) if values is None else values
            self._roots = source._errors.roots
        if values is None or not {*self.law.on} - {self._name} <= given.keys():
            raise ValueError("a model has no data; give values= and at=, or pass the whole fit")
        self._values = np.sort(checks.finite_parameter("values", values, (None,)))
        columns = [self._values if name == self._name else given[name] for name in self.law.on]
        self._grid = checks.finite_parameter(
            "at", np.transpose(np.broadcast_arrays(*columns)), (None, None)
        )

    def _errors(self, quantity: Callable[[Floats], Floats], centre: Floats) -> Floats:
        """The standard errors (m, n_curves) of the log-odds of the curves."""
        arrays, squares = self.law.arrays(), np.zeros(centre.shape)
        for r in range(next(iter(self._roots.values())).shape[-1]):
            nudged = {
                path: arrays[path] + _NUDGE * root[..., r] for path, root in self._roots.items()
            }
            squares += (quantity(self.law.with_arrays(nudged)._at(self._grid)) - centre) ** 2
        return np.asarray(np.sqrt(squares) / (_NUDGE * np.maximum(centre * (1 - centre), 1e-10)))

    def draw(
        self,
        ax: Axes,
        quantity: Callable[[Floats], Floats],
        states: Sequence[int],
        dashes: list[str],
    ) -> list[Artist]:
        """Draw the probabilities (m, n_curves) that `quantity` makes of matrices (m, K, K)."""
        centre, lines = quantity(self.law._at(self._grid)), list[Artist]()
        for curve, state, dash in zip(centre.T, states, dashes, strict=True):
            lines += ax.plot(self._values, curve, dash, color=colour(state))
        if self._roots:
            reach = self._reach * self._errors(quantity, centre)
            lows, highs = (expit(logit(centre) + sign * reach).T for sign in (-1, 1))
            for low, high, state in zip(lows, highs, states, strict=True):
                ax.fill_between(self._values, low, high, color=colour(state), alpha=0.15, lw=0)
        name_axis(ax.xaxis, self._name)
        ax.set_ylim(bottom=0)
        ax.margins(x=0)
        return lines
