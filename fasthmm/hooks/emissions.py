"""A subclass's density and sampling hooks, as an emission family."""

import functools
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from fasthmm.arrays import Array, Floats, Ints
from fasthmm.data.observations import Observations
from fasthmm.data.sequences import Sequences
from fasthmm.emissions import Family
from fasthmm.errors import callers_level
from fasthmm.hooks.overrides import DENSITY_HOOKS, SAMPLE_HOOK, overrides
from fasthmm.inference.evidence import Evidence, GivenLogs, LogMatrix
from fasthmm.model.sampling import legacy_stream


class HookedEmissions(Family):
    """The emissions of an `estimator` of the user's own class.

    What its hooks do not define comes from `built_in`, the family of the class that it extends.
    """

    __module__ = "fasthmm.base"
    estimator: Any
    built_in: Family | None

    def __init__(self, estimator: Any, built_in: Family | None) -> None:
        super().__init__(estimator=estimator, built_in=built_in)

    n_states = property(lambda self: self.estimator.n_components)
    n_features = property(lambda self: self.estimator._n_columns())

    is_blank = False

    def read(self, X: Any) -> Observations:
        """See `Family.read`."""
        data: Observations = self.estimator._read(X)
        return data

    def evidence(self, shard: Sequences, n_jobs: int | None = 1) -> Evidence:
        """See `Family.evidence`."""
        if self.built_in and not overrides(self.estimator, *DENSITY_HOOKS):
            return self.built_in.evidence(shard, n_jobs)
        return LogMatrix(self.logs(shard))

    def logs(self, shard: Sequences, hook: str = DENSITY_HOOKS[0]) -> GivenLogs:
        """The (n, K) log-likelihoods that the `hook` gives; 0 at missing steps."""
        values, missing = shard.data.whole_steps("a custom emission model")
        logs = np.zeros((len(values), self.n_states))
        if missing is not None:
            if missing.all():
                return GivenLogs(logs, 0.0)
            # A real observation stands in, as one that the hook is sure to accept.
            values = np.where(missing, values[missing[:, 0].argmin()], values)
        for lo, hi in zip(shard.bounds[:-1].tolist(), shard.bounds[1:].tolist(), strict=True):
            if lo < hi:
                part = getattr(self.estimator, hook)(values[lo:hi])
                if np.shape(part) != logs[lo:hi].shape:
                    raise ValueError(
                        f"{hook} must return the shape {logs[lo:hi].shape}, not {np.shape(part)}"
                    )
                logs[lo:hi] = part
        if missing is not None:
            logs[missing[:, 0]] = 0.0
        return GivenLogs.checked(f"{hook}(X)", logs, self.n_states)

    def totals(self, sums: Any) -> Any:
        """See `Family.totals`."""
        return self.built_in and self.built_in.totals(sums)

    def sampler(self, stream: np.random.RandomState) -> Callable[[int], Any]:
        """See `Family.sampler`."""
        if not overrides(self.estimator, SAMPLE_HOOK):
            if self.built_in:
                return self.built_in.sampler(stream)
            message = f"only states were drawn: override {SAMPLE_HOOK} to draw X"
            warnings.warn(message, stacklevel=callers_level())
        return functools.partial(getattr(self.estimator, SAMPLE_HOOK), random_state=stream)

    def sample(self, states: Ints, generator: np.random.Generator) -> Array:
        """See `Family.sample`."""
        if self.built_in and not overrides(self.estimator, SAMPLE_HOOK):
            return self.built_in.sample(states, generator)
        return np.array([*map(self.sampler(legacy_stream(generator)), states.tolist())])

    def free_values(self) -> dict[str, int]:
        """See `Family.free_values`."""
        counts = self.estimator._free_by_hook()
        return {letter: count for letter, count in counts.items() if letter not in ("s", "t")}

    def signature(self) -> Floats | None:
        """See `Family.signature`."""
        return self.built_in.signature() if self.built_in else None
