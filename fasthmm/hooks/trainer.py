"""A fit that goes through the estimator's own attributes, where its hooks and monitor see them."""

import contextlib
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from fasthmm.estimator import starts
from fasthmm.estimator.auto import AutoNumber, numbers_for_auto
from fasthmm.estimator.estimator import MODEL_NAMES
from fasthmm.estimator.trainer import Start, Trainer
from fasthmm.hooks import statistics
from fasthmm.hooks.expectation import hooked_e_step
from fasthmm.hooks.overrides import DENSITY_HOOKS, START_HOOKS, STATISTICS_HOOKS, overrides
from fasthmm.model.hmm import HMM
from fasthmm.training.corpus import LocalCorpus
from fasthmm.training.steps import Step, e_step


def _copied(attributes: Mapping[str, Any]) -> dict[str, Any]:
    """A hook may write into an array."""
    return {k: v.copy() if isinstance(v, np.ndarray) else v for k, v in attributes.items()}


class HookedTrainer(Trainer):
    """While it runs, the estimator has the `_corpus`, and numbers in place of "auto"."""

    estimator: Any

    @contextlib.contextmanager
    def _all_or_nothing(self) -> Iterator[None]:
        before = _copied(vars(self.estimator))
        try:
            yield
        except BaseException:
            self.estimator.__dict__ = before | {"_conversion": None}
            raise

    def start(self, seed: Any) -> Start:
        """Initialise the estimator itself."""
        estimator, corpus = self.estimator, self.corpus
        with self._all_or_nothing():
            estimator.__dict__ = _copied(vars(self.given)) | numbers_for_auto(self.given)
            estimator._set({"random_state": seed, "_corpus": corpus, **self.names()})
            letters = self._initialised()
            estimator._set(starts.following_labels(estimator, corpus, letters))
            model = estimator._model()
        imposed = estimator._imposed(estimator._zeros(), letters)
        return Start(estimator, imposed, model.unchecked(start=model.start.copy()), self._step)

    def _initialised(self) -> str:
        """Run `_init`. Only what a subclass left as it was counts as drawn at random."""
        estimator, corpus, hooked = (
            self.estimator,
            self.corpus,
            overrides(self.estimator, *START_HOOKS),
        )
        if not hooked or not isinstance(corpus, LocalCorpus):  # else the hook sees all the data
            estimator._set(estimator._measured(corpus))
        if hooked:
            rows, lengths = corpus.observed()
            if not len(rows):
                raise ValueError(
                    "_init is given the rows of X with nothing masked, but there are none"
                )
            estimator._init(rows, lengths)
        else:
            estimator._draw_from(corpus)
        drawn, names = vars(estimator).pop("_drawn", {}), estimator._letters
        return "".join(k for k in drawn if np.array_equal(getattr(estimator, names[k]), drawn[k]))

    def _statistics(self, model: HMM | None, density_hooks: tuple[str, str]) -> dict[str, Any]:
        """The E-step under `model`, or with None the estimator's own, as the hooks see it."""
        estimator, corpus, family = self.estimator, self.corpus, self.estimator._built_in()
        if family is None or overrides(estimator, *density_hooks, *STATISTICS_HOOKS):
            return dict(corpus.total(hooked_e_step, estimator, model, density_hooks[0]))
        found = corpus.total(e_step, model or estimator._unhooked_model(), estimator.n_jobs)
        stats = {"log_prob": found.log_likelihood, "start": found.start, "trans": found.moves}
        return stats | {
            "nobs": corpus.size().n_counted,
            **statistics.shown(family, found.emissions),
        }

    def _step(self, *_: Any) -> Step:
        """One iteration from the attributes, which the monitor too may have changed."""
        estimator = self.estimator
        stats, family = self._statistics(None, DENSITY_HOOKS), estimator._built_in()
        scores, occupancy = [stats.pop("log_prob")], stats["start"] + stats["trans"].sum(axis=0)
        with self._all_or_nothing(), np.errstate(under="ignore"):
            old = family and family.unchecked(**_copied(family.parameters))
            estimator._do_mstep(stats)
            note = self._mended(old, stats) if old else None
            return Step(estimator._hooked(estimator._unhooked_model()), scores, occupancy, note)

    def _mended(self, old: Any, stats: dict[str, Any]) -> str | None:
        """Repair a collapse, once the subclass has had its turn to."""
        estimator, priors = self.estimator, self.estimator._priors(self.corpus)
        names = [name for letter, name in estimator._letters.items() if letter not in "st"]
        new = {MODEL_NAMES[name]: np.array(getattr(estimator, name), float) for name in names}
        if "emissions" in priors.fixed or any(
            v.shape != getattr(old, k).shape for k, v in new.items()
        ):
            return None
        family, note = old.unchecked(**new).mended(
            old, statistics.taken(old, stats), priors.emissions
        )
        if note:
            estimator._set({name: getattr(family, MODEL_NAMES[name]).copy() for name in names})
        return note  # type: ignore[no-any-return]

    def update(self, ready: Any, model: HMM) -> None:
        """The hooks have set the attributes already."""

    def adopt(self, attributes: dict[str, Any]) -> None:
        """See `Trainer.adopt`."""
        auto = {name: "auto" for name, value in attributes.items() if isinstance(value, AutoNumber)}
        super().adopt({k: v for k, v in (attributes | auto).items() if k != "_corpus"})
