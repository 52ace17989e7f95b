"""Standard errors from the observed information.

The log-likelihood's slope comes from one E-step, by Fisher's identity, and its curvature from
differences of slopes along each direction in which the parameters are free to move.
"""

from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from fasthmm.arrays import Bools, Floats, Ints, is_sparse, unflattened
from fasthmm.data.sequences import Sequences
from fasthmm.emissions.probabilities import slopes
from fasthmm.kernels.updates.stationary import start_gradient, stationary
from fasthmm.model.hmm import HMM
from fasthmm.training.steps import e_step, training_score

#: The most free parameters that standard errors are computed for.
MAX_PARAMETERS = 3000
#: Why a value has no standard error.
FIXED, BOUNDARY, UNIDENTIFIED = "fixed", "boundary", "unidentified"

# A value that is expected to show in fewer steps than this is on its boundary.
_NEVER = 1e-3


class Errors(NamedTuple):
    """For each array of the model: the standard errors, NaN for none, and why each has none."""

    values: dict[str, Floats]
    reasons: dict[str, Any]

    def shaped(self) -> SimpleNamespace:
        """The errors under the attributes that the model has its parameters under."""
        own = {k: v for k, v in self.values.items() if k not in ("start", "transitions")}
        parts: dict[str, dict[str, Floats]] = {}
        for path in [path for path in own if path.startswith("components.")]:
            _, m, name = path.split(".", 2)
            parts.setdefault(m, {})[name] = own.pop(path)
        components = (
            {"components": tuple(SimpleNamespace(**part) for part in parts.values())}
            if parts
            else {}
        )
        chain = {name: self.values[name] for name in ("start", "transitions")}
        return SimpleNamespace(**chain, emissions=SimpleNamespace(**own, **components))


def arrays_of(model: HMM) -> dict[str, Floats]:
    """Every estimate of a model, by name."""
    moves = model.transitions.toarray() if is_sparse(model.transitions) else model.transitions
    return {"start": model.start, "transitions": moves, **model.emissions.arrays()}


class _Direction(NamedTuple):
    """The `places` of the values that move, by what `amounts`, and how far they safely can."""

    places: list[Any]
    amounts: list[float]
    room: Any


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
        #: The places of the rows of probabilities that no step draws from.
        self.unused: list[int] = []
        self._unit = min(1.0, shard.weights.max(initial=0.0)) or 1.0

    def model(self, point: Floats) -> HMM:
        arrays = unflattened(point.copy(), self.arrays)
        start, moves = arrays.pop("start"), arrays.pop("transitions")
        if self._model.stationary:
            stationary(moves, start)
        return HMM.borrowing(start, moves, self._model.emissions.with_arrays(arrays))

    def score(self, point: Floats) -> float:
        return training_score(self._shard, self.model(point), None)

    def slopes(self, point: Floats) -> tuple[dict[str, Floats], Floats, Floats]:
        """Those that have a formula, by name; the stationary start's part in them; the start."""
        model = self.model(point)
        found, through_start = e_step(self._shard, model, None), np.zeros(model.transitions.shape)
        if self._model.stationary:
            start_gradient(model.transitions.copy(), found.start, through_start)
        chain = {
            "start": slopes(found.start, model.start),
            "transitions": slopes(found.moves, model.transitions),
        }
        return chain | (model.emissions.gradient(found.emissions) or {}), through_start, model.start

    def is_fixed(self, name: str) -> bool:
        return name in self._fixed or (
            "emissions" in self._fixed and name not in ("start", "transitions")
        )

    def directions(self) -> Iterator[_Direction]:
        """Each direction in which the parameters are free to move."""
        chain: dict[str, Any] = {"start": "probabilities", "transitions": "probabilities"}
        ranges, found = chain | self._model.emissions.ranges(), self.slopes(self.centre)[0]
        n_steps, least = self._shard.n_observed(), _NEVER * self._unit
        for name, values in self.arrays.items():
            if self.is_fixed(name) or (name == "start" and self._model.stationary):
                continue
            places, kind = self.places[name], ranges.get(name)
            if kind == "probabilities":
                # A value times its slope is its expected count.
                totals = (
                    (values * found[name]).sum(axis=-1, keepdims=True) if name in found else n_steps
                )
                inside = (values * totals > least).reshape(-1, values.shape[-1])
                for row, chosen in zip(places.reshape(inside.shape), inside, strict=True):
                    yield from self._within_row(row, chosen)
            elif kind == "rates":
                inner = places[values * n_steps > least]
                yield from (_Direction([i], [1.0], self.centre[i] / 2) for i in inner.tolist())
            else:
                # An entry of a symmetric matrix moves with its mirror image.
                mirror = np.swapaxes(places, -1, -2) if kind == "symmetric" else places
                for i, j in zip(places[places >= mirror], mirror[places >= mirror], strict=True):
                    yield _Direction([*{i, j}], [1.0] * len({i, j}), np.inf)

    def _within_row(self, row: Ints, inside: Bools) -> Iterator[_Direction]:
        """Each probability that is `inside` its range trades with the largest."""
        if not inside.any():
            self.unused += row.tolist()
        largest = row[self.centre[row].argmax()]
        for i in row[inside & (row != largest)].tolist():
            yield _Direction([i, largest], [1.0, -1.0], self.centre[i] / 2)

    def step_along(self, direction: Floats, most: float) -> float:
        """A step that bends the log-likelihood by about 1e-4: above rounding, and still local."""
        peak, goal = self.score(self.centre), 1e-4 * self._unit
        size = min(1e-4 * (abs(self.centre[direction != 0]).min() or 1e-3), most)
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


def _information(surface: _Surface, basis: Any, steps: Floats) -> tuple[Floats, Floats]:
    """The observed information (p, p), and the start's slopes (K, p), along `basis` (P, p)."""

    def direction(j: int) -> Floats:
        return np.asarray(basis[:, [j]].toarray().ravel() * steps[j])

    def slope(point: Floats) -> Floats:
        found, through_start, start = surface.slopes(point)
        found["transitions"] += through_start
        parts = [np.ravel(found.get(k, np.full(v.size, np.nan))) for k, v in surface.arrays.items()]
        along = basis.T @ np.concatenate(parts)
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
    reasons = np.full(n_values, BOUNDARY, object)
    reasons[surface.unused] = UNIDENTIFIED
    if free:
        for j, (places, amounts, _) in enumerate(free):
            basis[places, [j] * len(places)] = amounts
        columns = basis.tocsc()
        steps = np.array(
            [
                surface.step_along(columns[:, [j]].toarray().ravel(), most)
                for j, (*_, most) in enumerate(free)
            ]
        )
        information, start_slopes = _information(surface, columns, steps)
        if model.stationary:
            basis[: model.n_states] = start_slopes
        moving = np.flatnonzero(abs(basis).sum(axis=1))
        errors[moving], lost = _spread(information, basis.tocsr()[moving])
        reasons[moving] = np.where(lost, UNIDENTIFIED, "")
    for name in filter(surface.is_fixed, surface.places):
        errors[surface.places[name]], reasons[surface.places[name]] = np.nan, FIXED
    return Errors(unflattened(errors, surface.arrays), unflattened(reasons, surface.arrays))


def _spread(information: Floats, loadings: Any) -> tuple[Floats, Bools]:
    """The standard error of each row of `loadings` (m, p); NaN where the data leave it open."""
    scales = 1 / np.sqrt(np.maximum(abs(information.diagonal()), 1e-300))
    curvatures, axes = np.linalg.eigh(information * scales * scales[:, np.newaxis])
    weights, flat = (loadings @ (scales[:, np.newaxis] * axes)) ** 2, curvatures < 1e-6
    lost = weights[:, flat].sum(axis=1) > 1e-4 * weights.sum(axis=1)
    return np.where(lost, np.nan, np.sqrt(weights[:, ~flat] @ (1 / curvatures[~flat]))), lost
