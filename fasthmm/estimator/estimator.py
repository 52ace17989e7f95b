"""An estimator: attributes that convert to an `HMM` for each query, and back after a fit."""

import functools
import logging
import os
import string
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, ClassVar, Self, TypeVar, cast

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError

from fasthmm.arrays import Floats, Ints, check_sparse, is_sparse, n_zeros
from fasthmm.data.observations import Observations
from fasthmm.data.sequences import Reader
from fasthmm.emissions import Family
from fasthmm.estimator import files
from fasthmm.estimator.reuse import Conversion
from fasthmm.estimator.trainer import Trainer
from fasthmm.inference import checks
from fasthmm.model.hmm import HMM
from fasthmm.model.queries import Queries
from fasthmm.storage import migrations
from fasthmm.storage.archive import read_archive, write_archive
from fasthmm.storage.atomic import StrPath
from fasthmm.training.corpus import Corpus, LocalCorpus
from fasthmm.training.monitor import ConvergenceMonitor
from fasthmm.training.steps import Priors

if TYPE_CHECKING:
    from fasthmm.markov import MarkovChain

#: The name in an `HMM`, or in its emissions, of each attribute that holds a parameter.
MODEL_NAMES = {
    "startprob_": "start",
    "transmat_": "transitions",
    "emissionprob_": "probabilities",
    "lambdas_": "rates",
    "means_": "means",
    "means_posterior_": "means",
    "covars_": "covariances",
    "_covars_": "covariances",
    "weights_": "weights",
}
_MONITOR_SETTINGS = "tol", "n_iter", "verbose"

_log = logging.getLogger(__name__)

Method = TypeVar("Method", bound=Callable[..., Any])


def _ignoring_y(method: Method) -> Method:
    """Let `lengths` be named beside the `y` that scikit-learn passes in its place."""

    @functools.wraps(method)
    def call(self: Any, *arguments: Any, **options: Any) -> Any:
        if "lengths" in options and len(arguments) == 2:
            arguments = arguments[:1]
        return method(self, *arguments, **options)

    return cast(Method, call)


class Estimator(Queries, BaseEstimator):  # type: ignore[misc]
    """See `fasthmm.base.BaseHMM`. A family's estimator defines the methods from `_read` on."""

    startprob_: Floats
    transmat_: Any
    n_features: Any
    _family: ClassVar[type[Family] | None] = None
    #: The attribute behind each letter of `params` and `init_params`.
    _letters: ClassVar[dict[str, str]] = {"s": "startprob_", "t": "transmat_"}
    #: The other attributes that the model is made from.
    _settings: ClassVar[tuple[str, ...]] = (
        "n_components",
        "n_features",
        "implementation",
        "feature_names_in_",
    )
    #: A seed, and the stream made from it that the start drew on and that `sample` goes on with.
    _stream: tuple[Any, Any] | None = None
    _conversion: Conversion | None = None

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
        self._take_arguments(locals())

    def _take_arguments(self, arguments: dict[str, Any]) -> None:
        """Store a constructor's ``locals()``."""
        for name, value in arguments.items():
            if name != "self":
                object.__setattr__(self, name, value)
        self.monitor_ = ConvergenceMonitor(*(arguments[name] for name in _MONITOR_SETTINGS))

    def __setattr__(self, name: str, value: Any) -> None:
        if (
            name in _MONITOR_SETTINGS
            and "monitor_" in self.__dict__
            and value != getattr(self, name)
        ):
            setattr(self.monitor_, name, value)
        super().__setattr__(name, value)

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()
        return migrations.stamped({k: v for k, v in state.items() if k != "_conversion"})

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(migrations.estimator_state(state))

    def __sklearn_is_fitted__(self) -> bool:
        return all(hasattr(self, name) for name in self._letters.values())

    @_ignoring_y
    def fit(
        self, X: Any, lengths: Any = None, states: Any = None, sample_weight: Any = None
    ) -> Self:
        """Estimate the parameters by EM.

        If it fails or is interrupted, the model keeps the parameters of its last whole iteration.

        Parameters
        ----------
        X : array-like of shape (n, n_features) or (n,)
            The sequences, one after another, or a list with an array for each. In a masked array,
            masked entries are missing.
        lengths : array-like of shape (n_sequences,), optional
            How the n steps are cut into sequences. By default they are one.
        states : array-like of shape (n,), optional
            The state at each step where it is known, and -1 elsewhere.
        sample_weight : array-like of shape (n_sequences,), optional
            How many times each sequence counts.

        Returns
        -------
        self
        """
        shard = self._fit_reader()(X, lengths, states, sample_weight)
        self._trainer(LocalCorpus(shard)).fit()
        return self

    score = _ignoring_y(Queries.score)

    @property
    def chain(self) -> "MarkovChain":
        """The Markov chain of the hidden states."""
        return HMM.of(transitions=self._moves()).chain

    def get_stationary_distribution(self) -> Floats:
        """Compute the hidden chain's stationary distribution (K,); raise if it has several."""
        from fasthmm.markov.stationary import plain_shares

        plain = plain_shares(self._moves())
        return super().get_stationary_distribution() if plain is None else plain

    def save(self, path: StrPath) -> None:
        """Write the model to `path`, atomically and with no pickle. `fasthmm.load` reads it."""
        self._model()
        write_archive(path, *files.to_archive(self))

    @classmethod
    def load(cls, path: StrPath) -> Self:
        """Read a model of this class. For the built-in classes, `fasthmm.load` does as well.

        Raises
        ------
        ModelFileError
            If the file is corrupt, of another class or of a newer format.
        """
        return cast(Self, files.from_archive(cls, read_archive(path), os.fspath(path)))

    # From the attributes to a model, and back.

    def _model(self) -> HMM:
        """The checked model. It borrows the attributes, so it lasts until one is changed."""
        if self._conversion is not None and self._conversion.is_current(self.__dict__):
            return self._conversion.model
        model, names = self._converted(), self._letters.values()
        if Conversion.pays(map(self.__dict__.get, names)):
            self._conversion = Conversion(model, self.__dict__, (*names, *self._settings))
        return model

    def _converted(self) -> HMM:
        if self.implementation not in ("log", "scaling"):
            raise ValueError(
                f"implementation must be 'log' or 'scaling', not {self.implementation!r}"
            )
        n_states, moves = self._n_states(), self._fitted("transmat_")
        start = self._array("startprob_", n_states)
        moves = moves if is_sparse(moves) else self._array("transmat_", n_states, n_states)
        try:
            return HMM.borrowing(start, moves, self._emissions(), self._columns())
        except ValueError:
            with checks.renamed(self._users_names()):
                raise

    def _moves(self) -> Any:
        return checks.transition_matrix("transmat_", self._fitted("transmat_"), self._n_states())

    def _users_names(self) -> dict[str, str]:
        return {MODEL_NAMES[name]: name.lstrip("_") for name in self._letters.values()}

    def _attributes_of(self, model: HMM, letters: str = string.ascii_letters) -> dict[str, Any]:
        """Writable copies of the parameters that `letters` names, under the attributes' names."""
        values = model.parameters | model.emissions.parameters
        return {n: values[MODEL_NAMES[n]].copy() for k, n in self._letters.items() if k in letters}

    def _with(self, **attributes: Any) -> Self:
        """A shallow copy, with these attributes."""
        draft = object.__new__(type(self))
        # The conversion may refer to this very estimator.
        draft.__dict__.update(self.__dict__, _conversion=None)
        draft._set(attributes)
        return draft

    def _set(self, attributes: dict[str, Any]) -> None:
        for name, value in attributes.items():
            setattr(self, name, value)

    def _fitted(self, name: str) -> Any:
        try:
            return getattr(self, name)
        except AttributeError:
            raise NotFittedError(
                f"this {type(self).__name__} has no {name.lstrip('_')} yet: call fit, or set it"
            ) from None

    def _n_states(self) -> int:
        return checks.count_argument("n_components", self.n_components, 1)

    def _array(self, name: str, *shape: int | None) -> Floats:
        """An attribute, checked for its shape. As in hmmlearn, it is an array from then on."""
        given = self._fitted(name)
        plain = type(given) is np.ndarray and given.dtype == np.float64 and given.flags.c_contiguous
        if plain and given.shape == shape and given.size:
            return given  # type: ignore[no-any-return]
        one_row = name in ("emissionprob_", "lambdas_") and np.ndim(given) < 2
        array = checks.parameter(name, np.atleast_2d(given) if one_row else given, shape)
        if not plain or given.shape != array.shape:
            setattr(self, name, array := array.copy())
        return array

    def _columns(self) -> tuple[str, ...] | None:
        """The names of the columns that the model was fitted on."""
        names = self.__dict__.get("feature_names_in_")
        return None if names is None else tuple(names)

    def _sampling_source(self, random_state: Any) -> Any:
        if random_state is not None:
            return random_state
        stream = self._continued_stream()
        return stream[1] if stream and stream[0] == self.random_state else self.random_state

    def _continued_stream(self) -> tuple[Any, np.random.RandomState] | None:
        """Making a RandomState takes as long as a small fit, so that leaves only its state."""
        if self._stream and isinstance(state := self._stream[1], dict):
            self._stream = self._stream[0], np.random.RandomState()
            self._stream[1].set_state(state)
        return self._stream

    # Counting the free parameters.

    def _zeros(self) -> dict[str, int]:
        """The probabilities or rates of 0 behind each letter, which EM cannot move."""
        zeros = {}
        for letter, name in self._letters.items():
            values = getattr(self, name, None) if letter in "stewl" else None
            if type(values) is np.ndarray:
                zeros[letter] = values.size - int(np.count_nonzero(values))
                continue
            if is_sparse(values):
                check_sparse(name, values)
            zeros[letter] = 0 if values is None else n_zeros(values)
        return zeros

    def _imposed(self, zeros: dict[str, int], drawn: str = "") -> dict[str, int]:
        """Those of the `zeros` that the user imposed: not found by `fit`, nor among the `drawn`."""
        found = self.__dict__.get("_estimated_zeros_", {})
        return {k: 0 if k in drawn else max(0, n - int(found.get(k, 0))) for k, n in zeros.items()}

    def _values_by_letter(self, family: Family | None, zeros: dict[str, int]) -> dict[str, int]:
        """The values behind each letter that would be free if none were 0."""
        n_states, nonzero = self._n_states(), family.free_values() if family else {}
        counts = {"s": n_states - 1, "t": n_states * (n_states - 1)}
        for letter in self._letters.keys() - counts:
            counts[letter] = nonzero[MODEL_NAMES[self._letters[letter]]] + zeros[letter]
        return counts

    def _free_by_letter(self) -> dict[str, int]:
        """The values behind each letter that are free, if `params` has it."""
        zeros = self._zeros()
        counts = self._values_by_letter(self._emissions() if self._family else None, zeros)
        return {letter: counts[letter] - n for letter, n in self._imposed(zeros).items()}

    def _n_free_values(self) -> int:
        return sum(n for letter, n in self._free_by_letter().items() if letter in self.params)

    # What a fit asks of its estimator.

    def _trainer(self, corpus: Corpus) -> Trainer:
        return Trainer(self, corpus)

    def _fit_reader(self) -> Reader:
        """A fit is held to the old columns only if it keeps emission parameters of theirs."""
        kept = (
            k not in self.init_params + "st" and hasattr(self, n) for k, n in self._letters.items()
        )
        columns = self._columns() if any(kept) else None
        return Reader(self._read, self._n_states(), self._n_columns(), columns)

    def _needs_init(self, code: str, name: str) -> bool:
        """Whether to initialise the attribute `name`, whose letter in `init_params` is `code`."""
        # The getter of `covars_` cannot expand what an earlier fit stored for other settings.
        is_set = f"_{name}" in vars(self) or hasattr(self, name)
        if is_set and code in self.init_params:
            _log.warning("%s is set, but will be overwritten: init_params holds %r", name, code)
        return not is_set or code in self.init_params

    def _fixed_parameters(self) -> frozenset[str]:
        """The model's names for what `params` leaves out."""
        fixed = {MODEL_NAMES[name] for k, name in self._letters.items() if k not in self.params}
        if not self._letters.keys() & set(self.params) - {"s", "t"}:
            fixed.add("emissions")
        return frozenset(fixed)

    def _priors(self, corpus: Corpus | None) -> Priors:
        """The checked priors. Some defaults follow the `corpus`."""
        fixed = self._fixed_parameters()
        start, moves, emissions, n_states = None, None, None, self.n_components
        if "start" not in fixed:
            start = checks.prior("startprob_prior", self.startprob_prior, (n_states,))
        if "transitions" not in fixed:
            moves = checks.prior("transmat_prior", self.transmat_prior, (n_states, n_states))
        if "emissions" not in fixed:
            emissions = self._emission_prior(corpus, fixed)
        return Priors(start, moves, emissions, fixed)

    # What each family's estimator defines.

    def _read(self, X: Any) -> Observations:
        """Check observations, as far as that needs no parameters."""
        raise NotImplementedError

    def _emissions(self) -> Family:
        """The family that the attributes describe. This sets `n_features`."""
        raise NotImplementedError

    def _n_columns(self) -> int | None:
        """The columns that observations have, if that is known."""
        return getattr(self, "n_features", None)

    def _measured(self, corpus: Corpus) -> dict[str, Any]:
        """`n_features` and any other setting that the data gives, checked against those set."""
        found = corpus.size().n_columns
        if getattr(self, "n_features", found) != found:
            raise ValueError(f"X has {found} feature(s), but the model has {self.n_features}")
        return {"n_features": found}

    def _drawn_emissions(self, corpus: Corpus, letters: str) -> dict[str, Any]:
        """Starting values of the attributes that `letters` names, drawn as hmmlearn draws them."""
        return {}

    def _following_labels(self, rows: Floats, labels: Ints, letters: str) -> dict[str, Any]:
        """Those starting values, moved to the labelled `rows` (m, D)."""
        return {}

    def _emission_prior(self, corpus: Corpus | None, fixed: frozenset[str]) -> Any:
        """The `prior` that the family's `updated` takes."""
        return None
