"""An estimator's parameters, and the hooks through which a subclass defines its emissions.

A built-in estimator defines `_family`, and everything runs compiled. A subclass written on
hmmlearn's hooks overrides those instead; they are then called as hmmlearn calls them, one sequence
at a time, and the recursions still run on the kernels.
"""

import functools
import string
from collections.abc import Callable
from typing import Any, ClassVar, TypeVar, cast

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError

from fasthmm.arrays import Array, Floats, check_sparse
from fasthmm.emissions.columns import in_order, names_of
from fasthmm.emissions.family import Family
from fasthmm.emissions.observations import Observations, read_reals
from fasthmm.estimator.defaults import upgrade
from fasthmm.estimator.reuse import Reusable
from fasthmm.inference import checks
from fasthmm.inference.batch import Batch
from fasthmm.inference.evidence import Evidence, GivenLogs, LogMatrix
from fasthmm.inference.ragged import joined, sequences_in
from fasthmm.inference.transitions import Transitions
from fasthmm.training.corpus import Sequences
from fasthmm.training.monitor import ConvergenceMonitor

DENSITY_HOOKS = "_compute_log_likelihood", "_compute_likelihood"
_NEVER_CALLED = {
    "_check_sum_1",
    "_compute_lower_bound",
    "_decode_map",
    "_decode_viterbi",
    "_do_estep",
    "_estep_begin",
    "_score",
}
_NEVER_CALLED |= {
    f"{step}_{mode}"
    for step in ("_fit", "_score", "_compute_posteriors", "_accumulate_sufficient_statistics")
    for mode in ("log", "scaling")
}
_DEFAULT_HOOKS: set[Callable[..., Any]] = set()

Method = TypeVar("Method", bound=Callable[..., Any])


def hook(method: Callable[..., Any]) -> Any:
    """Mark the library's own version of a method that subclasses may override."""
    _DEFAULT_HOOKS.add(method)
    return method


def ignoring_y(method: Method) -> Method:
    """Let `lengths` be named beside the `y` that scikit-learn passes in its place."""

    @functools.wraps(method)
    def call(self: Any, *arguments: Any, **options: Any) -> Any:
        if "lengths" in options and len(arguments) == 2:
            arguments = arguments[:1]
        return method(self, *arguments, **options)

    return cast(Method, call)


class Core(BaseEstimator):  # type: ignore[misc]
    """The constructor's arguments, the fitted parameters, and their checks."""

    startprob_: Floats
    transmat_: Any
    n_features: Any
    #: The attribute behind each letter of `params` and `init_params`.
    _letters: ClassVar[dict[str, str]] = {"s": "startprob_", "t": "transmat_"}
    #: The other attributes that `_parameters` reads.
    _settings: ClassVar[tuple[str, ...]] = "n_components", "n_features", "implementation"
    #: hmmlearn's private steps that have no counterpart here.
    _never_called: ClassVar[set[str]] = _NEVER_CALLED
    _reusable: Reusable[tuple[Transitions, Family | None]] | None = None

    def __init__(
        self,
        n_components: int = 1,
        startprob_prior: Any = 1.0,
        transmat_prior: Any = 1.0,
        algorithm: str = "viterbi",
        random_state: Any = None,
        n_iter: int = 10,
        tol: float = 1e-2,
        verbose: bool = False,
        params: str = string.ascii_letters,
        init_params: str = string.ascii_letters,
        implementation: str = "log",
        *,
        n_init: int = 1,
        n_jobs: int | None = None,
    ) -> None:
        self.n_components = n_components
        self.startprob_prior = startprob_prior
        self.transmat_prior = transmat_prior
        self.algorithm = algorithm
        self.random_state = random_state
        self.n_iter = n_iter
        self.tol = tol
        self.verbose = verbose
        self.params = params
        self.init_params = init_params
        self.implementation = implementation
        self.n_init = n_init
        self.n_jobs = n_jobs
        self.monitor_ = ConvergenceMonitor(tol, n_iter, verbose)
        self._told_monitor = {"tol": tol, "n_iter": n_iter, "verbose": verbose}

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        # A mixin listed after the estimator would not be called by hmmlearn either.
        ahead = cls.__mro__[: cls.__mro__.index(Core)]
        if uncalled := cls._never_called & {name for base in ahead for name in vars(base)}:
            raise TypeError(
                f"{cls.__name__} overrides {', '.join(sorted(uncalled))}, a private step of "
                "hmmlearn that fasthmm would never call; use the documented hooks, or "
                "keep hmmlearn's class under fasthmm.backend.accelerate()"
            )

    def __getstate__(self) -> dict[str, Any]:
        return {name: v for name, v in super().__getstate__().items() if name != "_reusable"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        upgrade(self)

    def __sklearn_is_fitted__(self) -> bool:
        return all(hasattr(self, name) for name in self._letters.values())

    def _overrides(self, *names: str) -> bool:
        """Whether a subclass, or this instance, replaces any of these hooks."""
        for name in names:  # a generator would cost more than the loop
            if getattr(getattr(self, name), "__func__", None) not in _DEFAULT_HOOKS:
                return True
        return False

    def _fitted(self, name: str) -> Any:
        try:
            return getattr(self, name)
        except AttributeError:
            raise NotFittedError(
                f"this {type(self).__name__} has no {name.lstrip('_')} yet: call fit, or set it"
            ) from None

    def _n_states(self) -> int:
        return checks.count_argument("n_components", self.n_components, 1)

    def _n_columns(self) -> int:
        """The number of columns that observations have, as far as it is known."""
        return int(getattr(self, "n_features", 1))

    def _family(self) -> Family | None:
        """Check the emission parameters and return them as a family, if this class has one."""
        return None

    def _read(self, X: Any) -> Observations:
        """Check observations, as far as that needs no parameters."""
        return read_reals(X).whole_steps("a custom emission model")

    def _parameters(self) -> tuple[Floats, Any, Family | None]:
        """Check every parameter, store it as an array, and return (start, transitions, family)."""
        n_states = self._n_states()
        if self.implementation not in ("log", "scaling"):
            raise ValueError(
                f"implementation must be 'log' or 'scaling', not {self.implementation!r}"
            )
        start = checks.distributions("startprob_", self._fitted("startprob_"), (n_states,))
        moves = checks.transition_matrix("transmat_", self._fitted("transmat_"), n_states)
        self.startprob_ = start
        if not checks.is_sparse(moves):
            self.transmat_ = moves
        return start, moves, self._family()

    def _checked_parameters(self) -> tuple[Floats, Any, Family | None]:
        if self._overrides("_check"):
            self._fitted("startprob_")
            self._check()
        return self._parameters()

    def _columns(self) -> tuple[str, ...] | None:
        """The names of the columns that the model was fitted on."""
        names = self.__dict__.get("feature_names_in_")
        return None if names is None else tuple(names)

    def _known_columns(self) -> int | None:
        return getattr(self, "n_features", None)

    def _sequences(
        self, X: Any, lengths: Any, states: Any, sample_weight: Any, columns: Any
    ) -> Sequences:
        """Check the data. A frame is held to `columns`, or else brings its own."""
        if type(X) is not np.ndarray or X.dtype.hasobject:
            columns = columns or names_of((sequences_in(X) or [X])[0])
            prepare = functools.partial(in_order, wanted=columns)
            X, lengths = joined("X", X, lengths, self._known_columns(), prepare)
        shard = Sequences.checked(self._read(X), self._n_states(), lengths, states, sample_weight)
        return shard._replace(columns=columns) if columns else shard

    def _evidence(self, family: Family | None, shard: Sequences) -> Evidence:
        if family is not None and not self._overrides(*DENSITY_HOOKS):
            return family.evidence(shard.data)
        return LogMatrix(self._hooked_logs(shard))

    def _hooked_logs(self, shard: Sequences) -> GivenLogs:
        """The (n, K) log-likelihoods that the hooks give; 0 at missing steps."""
        values, missing = shard.data.whole_steps("a custom emission model")
        logs = np.zeros((len(values), self.n_components))
        if missing is not None:
            if missing.all():
                return GivenLogs(logs, 0.0)
            # A real observation stands in, as one that the hook is sure to accept.
            values = np.where(missing, values[missing[:, 0].argmin()], values)
        for lo, hi in zip(shard.bounds[:-1].tolist(), shard.bounds[1:].tolist(), strict=True):
            if lo < hi:
                part = self._compute_log_likelihood(values[lo:hi])
                if np.shape(part) != logs[lo:hi].shape:
                    raise ValueError(
                        f"_compute_log_likelihood must return the shape {logs[lo:hi].shape}, "
                        f"not {np.shape(part)}"
                    )
                logs[lo:hi] = part
        if missing is not None:
            logs[missing[:, 0]] = 0.0
        return GivenLogs.checked("_compute_log_likelihood(X)", logs, self.n_components)

    def _prepared(self) -> tuple[Transitions, Family | None]:
        """The checked parameters, ready for the kernels. Small ones are reused while unchanged."""
        if self._overrides("_check"):
            self._checked_parameters()
        if self._reusable is not None and self._reusable.is_current(self.__dict__):
            return self._reusable.value
        start, moves, family = self._parameters()
        prepared = Transitions(start, moves), family
        self._reusable = Reusable.of(
            prepared, self.__dict__, self._letters.values(), self._settings
        )
        return prepared

    def _batch(self, X: Any, lengths: Any, states: Any = None) -> Batch:
        transitions, family = self._prepared()
        shard = self._sequences(X, lengths, states, None, self._columns())
        return shard.batch(transitions, self._evidence(family, shard), self.n_jobs)

    def _family_logs(self, X: Array) -> Floats:
        family = self._family()
        if family is None:
            hooks = " or ".join(DENSITY_HOOKS)
            raise NotImplementedError(f"{type(self).__name__} must override {hooks}")
        table, rows = family.evidence(self._read(X)).logs(0, len(X))
        return table[rows, : family.n_states]

    def _check_sum_1(self, name: str) -> None:
        """For subclasses' `_check`: the attribute `name` must hold distributions."""
        values = getattr(self, name)
        checks.distributions(name, values, (None,) * min(2, max(1, np.ndim(values))))

    @hook
    def _check(self) -> None:
        """Hook: raise a ValueError if a parameter is not valid."""
        self._parameters()

    @hook
    def _compute_log_likelihood(self, X: Array) -> Floats:
        """Hook: the (n, K) log-likelihoods of one sequence `X` (n, n_features)."""
        if not self._overrides("_compute_likelihood"):
            return self._family_logs(X)
        with np.errstate(divide="ignore"):
            logs: Floats = np.log(self._compute_likelihood(X))
        return logs

    @hook
    def _compute_likelihood(self, X: Array) -> Floats:
        """Hook: the (n, K) likelihoods of one sequence; an alternative to their logarithms."""
        # If this hook is overridden too, the logarithms would only lead back here.
        logs = (
            self._family_logs if self._overrides(DENSITY_HOOKS[1]) else self._compute_log_likelihood
        )
        with np.errstate(under="ignore"):
            return np.exp(logs(X))

    def _emission_scalars(self) -> dict[str, int] | None:
        """The number of free values behind each emission letter, if that is known."""
        return None

    def _get_n_fit_scalars_per_param(self) -> dict[str, int] | None:
        """Hook: the number of free values behind each letter of `params`, for `aic` and `bic`."""
        n_states, emissions = self.n_components, self._emission_scalars()
        chain = {"s": n_states - 1, "t": n_states * (n_states - 1)}
        return emissions and {
            letter: count - self._structural_zeros(letter)
            for letter, count in (chain | emissions).items()
        }

    def _zeros(self, letter: str) -> int:
        """The probabilities or rates of 0 behind `letter`, which EM cannot move."""
        values = getattr(self, self._letters[letter], None) if letter in "stewl" else None
        if values is None:
            return 0
        if checks.is_sparse(values):
            check_sparse(self._letters[letter], values)
        filled = values.count_nonzero() if checks.is_sparse(values) else np.count_nonzero(values)
        return int(np.prod(np.shape(values))) - int(filled)

    def _structural_zeros(self, letter: str) -> int:
        """The zeros behind `letter` that the user imposed, as opposed to those that `fit` found."""
        found = self.__dict__.get("_estimated_zeros_", {})
        return max(0, self._zeros(letter) - int(found.get(letter, 0)))
