"""Standard errors from the observed information.

The log-likelihood's slope comes from one E-step, by Fisher's identity, and its curvature from
differences of slopes along each direction in which the parameters are free to move.
"""

import functools
from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from fasthmm.arrays import Bools, Floats, Ints, unflattened
from fasthmm.data.sequences import Sequences
from fasthmm.emissions.columns import Columns
from fasthmm.emissions.probabilities import slopes
from fasthmm.fitting.separation import never_taken, separated, typical
from fasthmm.kernels.updates.stationary import start_gradient, stationary
from fasthmm.model.hmm import HMM
from fasthmm.training.steps import Statistics, e_step, training_score
from fasthmm.transitions import Logit

#: The most free parameters that standard errors are computed for.
MAX_PARAMETERS = 3000
#: Why a value has no standard error.
FIXED, BOUNDARY, UNIDENTIFIED, SEPARATED = "fixed", "boundary", "unidentified", "separated"

# A value that is expected to show in fewer steps than this is on its boundary.
_NEVER = 1e-3


class Errors(NamedTuple):
    """For each array of the model: the standard errors, NaN for none, and why each has none."""

    values: dict[str, Floats]
    reasons: dict[str, Any]
    #: For a logit's arrays, a last axis of independent errors, whose squares add up to each one's.
    roots: dict[str, Floats]

    def shaped(self, model: HMM) -> SimpleNamespace:
        """The errors under the attributes that the model has its parameters under."""
        family, chain = model.emissions, ("start", *model._law.arrays())
        found = _nested({path: self.values[path] for path in chain})
        if isinstance(family, Columns):
            found.emissions = {key: _nested(own) for key, own in family.apart(self.values).items()}
        else:
            found.emissions = _nested({path: self.values[path] for path in family.arrays()})
        return found  # type: ignore[no-any-return]


def _nested(by_path: dict[str, Floats]) -> Any:
    """Values under dotted paths, as attributes; or as a tuple, where the names are numbers."""
    groups: dict[str, dict[str, Floats]] = {}
    for path, values in by_path.items():
        name, _, rest = path.partition(".")
        groups.setdefault(name, {})[rest] = values
    parts = {name: own[""] if "" in own else _nested(own) for name, own in groups.items()}
    return tuple(parts.values()) if "0" in parts else SimpleNamespace(**parts)


def arrays_of(model: HMM) -> dict[str, Floats]:
    """Every estimate of a model, by its path."""
    return {"start": model.start, **model._law.arrays(), **model.emissions.arrays()}


class _Direction(NamedTuple):
    """The `places` of the values that move, by what `amounts`, and how far they safely can."""

    places: list[Any]
    amounts: list[float]
    room: Any

    def vector(self, n_values: int) -> Floats:
        return np.bincount(self.places, self.amounts, n_values).astype(np.float64)


class _Surface:
    """The log-likelihood about a fitted model, as a function of all its values in one vector."""

    def __init__(self, model: HMM, shard: Sequences, fixed: frozenset[str]) -> None:
        self._model, self._shard, self._fixed = model, shard, fixed
        self.arrays = arrays_of(model)
        self.centre = np.concatenate([values.ravel() for values in self.arrays.values()])
        self.places = {
            k: v.astype(int)
            for k, v in unflattened(
                np.arange(len(self.centre), dtype=np.float64), self.arrays
            ).items()
        }
        #: Why each value has no error, if it turns out to have none.
        self.reasons = np.full(len(self.centre), BOUNDARY, object)
        self._unit = min(1.0, shard.weights.max(initial=0.0)) or 1.0

    def model(self, point: Floats) -> HMM:
        arrays, family = unflattened(point.copy(), self.arrays), self._model.emissions
        start, moves = arrays["start"], self._model._law.with_arrays(arrays)
        if self._model.stationary:
            stationary(moves, start)
        own = {path: arrays[path] for path in family.arrays()}
        return HMM.borrowing(start, moves, family.with_arrays(own))

    @functools.cached_property
    def _peak(self) -> float:
        return self.score(self.centre)

    def score(self, point: Floats) -> float:
        return training_score(self._shard, self.model(point), None)

    def slopes(self, point: Floats) -> tuple[dict[str, Floats], Floats]:
        """Those that have a formula, by path; and the start."""
        model = self.model(point)
        found = e_step(self._shard, model, None)
        each = self._slopes(model, found)
        if self._model.stationary:
            through_start = np.zeros(model.transitions.shape)
            start_gradient(model.transitions.copy(), found.start, through_start)
            each["transitions"] += through_start
        return each, model.start

    @staticmethod
    def _slopes(model: HMM, found: Statistics) -> dict[str, Floats]:
        chain = {"start": slopes(found.start, model.start)} | model._law.gradient(found.moves)
        return chain | (model.emissions.gradient(found.emissions) or {})

    def is_fixed(self, path: str) -> bool:
        chain = path == "start" or path in self._model._law.arrays()
        return path in self._fixed or (path.split(".")[0] if chain else "emissions") in self._fixed

    def directions(self) -> Iterator[_Direction]:
        """Each direction in which the parameters are free to move."""
        model = self.model(self.centre)
        family, statistics = model.emissions, e_step(self._shard, model, None)
        chain: dict[str, Any] = {"start": "probabilities", "transitions": "probabilities"}
        ranges, found = chain | family.ranges(), self._slopes(model, statistics)
        held, pivots = family.at_limit(), family.pivots(statistics.emissions)
        if isinstance(model.transitions, Logit):
            intercepts, coefficients = model.transitions.arrays()
            pivots = pivots | {coefficients: (intercepts, statistics.moves.pivots())}
            held = held | self._held_moves(model.transitions, statistics.moves)
        n_steps, least = self._shard.n_observed(), _NEVER * self._unit
        for path, values in self.arrays.items():
            if self.is_fixed(path) or (path == "start" and self._model.stationary):
                continue
            places, kind = self.places[path], ranges.get(path)
            free = ~np.broadcast_to(held.get(path, False), values.shape)
            if kind == "probabilities":
                # A value times its slope is its expected count.
                totals = (
                    (values * found[path]).sum(axis=-1, keepdims=True) if path in found else n_steps
                )
                inside = (values * totals > least).reshape(-1, values.shape[-1])
                for row, chosen in zip(places.reshape(inside.shape), inside, strict=True):
                    yield from self._within_row(row, chosen)
            elif path in pivots and not self.is_fixed(pivots[path][0]):
                bases = self.places[pivots[path][0]]
                bases = bases.reshape(bases.shape + (1,) * (places.ndim - bases.ndim))
                # A ridge of positive values may be curved, so steps along it stay short.
                room = 1e-3 * values if kind == "positive" else np.inf
                columns = np.broadcast_arrays(places, bases, pivots[path][1], room)
                for i, base, rate, most in zip(*(column[free] for column in columns), strict=True):
                    yield _Direction([i, base], [1.0, -rate], most)
            elif kind in ("rates", "unit", "positive"):
                room = np.minimum(values, 1 - values) if kind == "unit" else values
                free &= kind == "positive" or room * n_steps > least
                pairs = zip(places[free].tolist(), room[free], strict=True)
                yield from (_Direction([i], [1.0], most / 2) for i, most in pairs)
            else:
                # An entry of a symmetric matrix moves with its mirror image.
                mirror = np.swapaxes(places, -1, -2) if kind == "symmetric" else places
                free &= places >= mirror
                for i, j in zip(places[free], mirror[free], strict=True):
                    yield _Direction([*{i, j}], [1.0] * len({i, j}), np.inf)

    def _held_moves(self, logit: Logit, sums: Any) -> dict[str, Bools]:
        """Which of a logit's values have no error. The reasons are noted."""
        never, runs_off = never_taken(sums), separated(logit, sums, typical(self._shard))
        # Where the move that the others are held against is never taken, they are all unbounded.
        never |= (never & logit.allowed() & ~logit.free).any(axis=1, keepdims=True)
        held, paths = runs_off | (never | ~logit.free)[..., np.newaxis], [*logit.arrays()]
        places = np.dstack([self.places[path] for path in paths])
        self.reasons[places[runs_off]], self.reasons[places[~logit.free]] = SEPARATED, FIXED
        return dict(zip(paths, (held[..., 0], held[..., 1:]), strict=True))

    def _within_row(self, row: Ints, inside: Bools) -> Iterator[_Direction]:
        """Each probability that is `inside` its range trades with the largest."""
        if not inside.any():
            self.reasons[row] = UNIDENTIFIED
        largest = row[self.centre[row].argmax()]
        for i in row[inside & (row != largest)].tolist():
            yield _Direction([i, largest], [1.0, -1.0], self.centre[i] / 2)

    def step_along(self, direction: Floats, most: float) -> float:
        """A step that bends the log-likelihood by about 1e-4: above rounding, and still local.

        Rounding passes for a bend, so the search comes down from the longest step, where there is
        one, and the goal grows with the data, as the rounding does.
        """
        peak, goal = self._peak, max(1e-4 * self._unit, 1e-8 * self._shard.n_observed())
        guess = 1e-4 * (abs(self.centre[direction != 0]).min() or 1e-3)
        size = most / 50 if most < np.inf else guess
        for _ in range(12):
            try:
                bend = abs(
                    2 * peak
                    - sum(self.score(self.centre + sign * size * direction) for sign in (1, -1))
                )
            except ValueError:
                most = size = size / 30
                continue
            wanted = min(size * np.sqrt(goal / max(bend, 1e-6 * goal)), most / 50)
            if 0.3 < wanted / size < 3:
                break
            size = wanted
        return float(size)


def _information(
    surface: _Surface, free: list[_Direction], basis: Any, steps: Floats
) -> tuple[Floats, Floats]:
    """The observed information (p, p), and the start's slopes (K, p), along `basis` (P, p)."""
    onto_basis = basis.T

    def direction(j: int) -> Floats:
        return np.asarray(free[j].vector(len(surface.centre)) * steps[j])

    def slope(point: Floats) -> Floats:
        found, start = surface.slopes(point)
        parts = [np.ravel(found.get(k, np.full(v.size, np.nan))) for k, v in surface.arrays.items()]
        along = onto_basis @ np.concatenate(parts)
        for j in np.flatnonzero(np.isnan(along)).tolist():
            along[j] = (
                surface.score(point + direction(j)) - surface.score(point - direction(j))
            ) / (2 * steps[j])
        return np.concatenate([along, start])

    pairs = (
        (slope(surface.centre + move), slope(surface.centre - move))
        for move in map(direction, range(len(steps)))
    )
    columns = np.array([(up - down) / 2 for up, down in pairs]).T / steps
    curvature = columns[: len(steps)]
    return -(curvature + curvature.T) / 2, columns[len(steps) :]


def standard_errors(
    model: HMM, shard: Sequences, fixed: frozenset[str], n_parameters: int
) -> Errors:
    """The errors of a `model` that maximises the likelihood of `shard`, with `fixed` parameters."""
    from scipy.sparse import lil_array

    if max(n_parameters, model.n_states) > MAX_PARAMETERS:
        raise ValueError(
            f"standard errors are computed for at most {MAX_PARAMETERS:,} parameters, "
            f"not {n_parameters:,}"
        )
    surface = _Surface(model, shard, fixed)
    free, n_values = list(surface.directions()), len(surface.centre)
    basis, errors = lil_array((n_values, len(free))), np.full(n_values, np.nan)
    reasons, roots = surface.reasons, {}
    if free:
        for j, (places, amounts, _) in enumerate(free):
            basis[places, [j] * len(places)] = amounts
        steps = np.array([surface.step_along(one.vector(n_values), one.room) for one in free])
        information, start_slopes = _information(surface, free, basis.tocsc(), steps)
        if model.stationary:
            basis[: model.n_states] = start_slopes
        moving = np.flatnonzero(abs(basis).sum(axis=1))
        rows = basis.tocsr()
        parts, lost = _spread(information, rows[moving])
        errors[moving] = np.where(lost, np.nan, np.linalg.norm(parts, axis=1))
        runs_off = reasons == SEPARATED
        reasons[moving] = np.where(lost, UNIDENTIFIED, "")
        errors[runs_off], reasons[runs_off] = np.nan, SEPARATED
        for path in model._law.arrays() if model._law.covariates else ():
            own = surface.places[path]
            roots[path] = _spread(information, rows[own.ravel()])[0].reshape(*own.shape, -1)
    for name in filter(surface.is_fixed, surface.places):
        errors[surface.places[name]], reasons[surface.places[name]] = np.nan, FIXED
    return Errors(unflattened(errors, surface.arrays), unflattened(reasons, surface.arrays), roots)


def _spread(information: Floats, loadings: Any) -> tuple[Floats, Bools]:
    """Independent parts (m, r) of the error of each row of `loadings` (m, p), and if it is open."""
    scales = 1 / np.sqrt(np.maximum(abs(information.diagonal()), 1e-300))
    curvatures, axes = np.linalg.eigh(information * scales * scales[:, np.newaxis])
    along, flat = loadings @ (scales[:, np.newaxis] * axes), curvatures < 1e-6
    lost = (along[:, flat] ** 2).sum(axis=1) > 1e-4 * (along**2).sum(axis=1)
    return along[:, ~flat] / np.sqrt(curvatures[~flat]), lost
