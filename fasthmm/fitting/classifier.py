"""A scikit-learn classifier of sequences, with a model for each class."""

import contextlib
import functools
from collections.abc import Callable
from typing import Any, Self

import numpy as np
from scipy.special import log_softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted

from fasthmm.arrays import Array, Floats
from fasthmm.data.table import Table
from fasthmm.display.progress import progress_bar
from fasthmm.emissions import Categorical, Family
from fasthmm.emissions.columns import Columns, as_family
from fasthmm.emissions.probabilities import normalised
from fasthmm.fitting.fit import fit
from fasthmm.fitting.result import Fit
from fasthmm.fitting.task import TooManyStatesError, default_family
from fasthmm.inference import checks
from fasthmm.model.hmm import HMM, wanted_by
from fasthmm.transitions import Logit


def _sequences(X: Any) -> list[Any]:
    """Each item as a sequence, even if all are equally long lists. A string is its letters."""
    if hasattr(X, "columns"):
        if len(X.columns) == 1:
            raise ValueError("X must list sequences; for one data frame, pass [X]")
        X = np.asarray(X)
    return [
        np.array(list(item), object)
        if isinstance(item, str | list | tuple) and not np.ndim(item) > 1
        else item
        for item in X
    ]


def _with_symbols(family: Family, table: Table) -> Family:
    """A blank family that knows the symbols of every class."""
    if isinstance(family, Columns):
        return Columns(zip(family, map(_with_symbols, family.parts, table.blocks), strict=True))
    if isinstance(family, Categorical) and family.is_blank:
        return Categorical(symbols=family.symbols or table.distinct())
    return family


def _blended(rows: Floats, n: int, allowed: Any = 1.0) -> Floats:
    """Distributions from `n` draws, with one more spread over what is `allowed`."""
    return (n * rows + normalised(np.broadcast_to(allowed, rows.shape) * 1.0)) / (n + 1)


class HMMClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Classify whole sequences by Bayes' rule, with a hidden Markov model for each class.

    Each model is what `fasthmm.fit` finds, with the weight of one more step spread over what its
    class never showed, so that a new sequence is not impossible for that. Without a mask, a class
    whose data cannot support `n_states` gets as many as it can.

    Parameters
    ----------
    n_states, emissions, start, transitions, random_state, n_jobs, progress
        As for `fasthmm.fit`.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    class_prior_ : ndarray of shape (n_classes,)
        Each class's share of the sequences.
    models_ : list of HMM
    """

    __module__ = "fasthmm"

    def __init__(
        self,
        n_states: int = 3,
        emissions: Family | None = None,
        *,
        start: Any = "auto",
        transitions: Any = None,
        random_state: Any = 0,
        n_jobs: int | None = None,
        progress: bool | None = None,
    ) -> None:
        self.n_states = n_states
        self.emissions = emissions
        self.start = start
        self.transitions = transitions
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.progress = progress

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the models to a list of sequences `X`, of the classes `y` (n_sequences,)."""
        check_classification_targets(y)
        sequences, (classes, members) = _sequences(X), np.unique(np.asarray(y), return_inverse=True)
        if members.shape != (len(sequences),):
            raise ValueError(f"y must have one class for each of the {len(sequences)} sequences")
        weights = (
            np.ones(len(members))
            if sample_weight is None
            else checks.sequence_weights(sample_weight, len(members))
        )
        family = as_family(self.emissions)
        with Table(sequences, wanted=wanted_by(family, self.transitions)) as table:
            family = _with_symbols(default_family(table) if family is None else family, table)
            family.read(family.coded(table))
        models = []
        with progress_bar("Fitting", len(classes), self.progress) as tick:
            for c, name in enumerate(classes.tolist()):
                own = [sequences[s] for s in np.flatnonzero(members == c)]
                try:
                    model = self._class_model(own, family, weights[members == c])
                except ValueError as error:
                    raise ValueError(f"class {name!r}: {error}") from None
                models.append(self._softened(model, len(own), sum(map(len, own))))
                tick()
        self.classes_, self.models_, self.class_prior_ = (
            classes,
            models,
            normalised(np.bincount(members, weights).astype(np.float64)),
        )
        return self

    def _class_model(self, sequences: list[Any], family: Family, weights: Floats) -> HMM:
        options = {
            name: getattr(self, name) for name in ("start", "transitions", "random_state", "n_jobs")
        }
        fitted: Callable[..., Fit] = functools.partial(
            fit, sequences, sample_weight=weights, progress=False, **options
        )
        shapeless = self.transitions is None and isinstance(self.start, str) and family.is_blank
        for n_states in range(self.n_states, 1, -1) if shapeless else ():
            with contextlib.suppress(TooManyStatesError):
                return fitted(n_states, family).model
        return fitted(min(1, self.n_states) if shapeless else self.n_states, family).model

    def _softened(self, model: HMM, n_sequences: int, n_steps: int) -> HMM:
        start = _blended(model.start, n_sequences) if isinstance(self.start, str) else model.start
        moves = model.transitions
        if not isinstance(moves, Logit):
            allowed = 1.0 if self.transitions is None else np.asarray(self.transitions) > 0
            moves = _blended(moves, n_steps, allowed)
        return HMM(start, moves, model.emissions.softened(n_steps), model.columns)

    def predict_log_proba(self, X: Any) -> Floats:
        """Compute the log-probability of each class for each sequence, (n_sequences, n_classes)."""
        check_is_fitted(self)
        sequences = _sequences(X)
        scores = np.column_stack(
            [model.score_sequences(sequences, n_jobs=self.n_jobs) for model in self.models_]
        )
        if (impossible := scores.max(axis=1) == -np.inf).any():
            raise ValueError(f"sequence {impossible.argmax()} is impossible in every class")
        return np.asarray(log_softmax(scores + np.log(self.class_prior_), axis=1))

    def predict_proba(self, X: Any) -> Floats:
        """Compute the probability of each class for each sequence, (n_sequences, n_classes)."""
        with np.errstate(under="ignore"):
            return np.exp(self.predict_log_proba(X))

    def predict(self, X: Any) -> Array:
        """Find the likeliest class of each sequence, (n_sequences,)."""
        best = self.predict_log_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[best])
