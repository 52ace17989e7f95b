"""EM's next step: one iteration, or on small data many in one call of a kernel."""

import numpy as np

from fasthmm.kernels.updates.loop import em_loop
from fasthmm.model.hmm import HMM
from fasthmm.training import compiled
from fasthmm.training.corpus import Corpus
from fasthmm.training.steps import Allowance, Priors, Step, em_step

#: The largest lattice that the compiled loop takes; beyond it the planned engines are quicker.
SMALL_CELLS = 2**15


class Stepper:
    """A function from a model to the next `Step`, on one corpus and under given priors."""

    def __init__(self, corpus: Corpus, priors: Priors, n_jobs: int | None) -> None:
        self._corpus, self._priors, self._n_jobs = corpus, priors, n_jobs
        # A model that needs logs or repairs usually goes on needing them.
        self._tries = 2

    def __call__(self, model: HMM, allowance: Allowance) -> Step:
        """Take the step."""
        if self._tries:
            if step := self._compiled(model, allowance):
                return step
            self._tries -= 1
        return em_step(model, self._corpus, self._priors, self._n_jobs)

    def _compiled(self, model: HMM, allowance: Allowance) -> Step | None:
        if not (small := compiled.small_fit(model, self._corpus, self._priors, SMALL_CELLS)):
            return None
        theta = compiled.flattened(model, model, model.start)
        history = np.empty(1 + min(allowance.n_iter, compiled.CALL_WORK // small.work, 1000))
        history[0] = allowance.last_score
        if not (n_done := em_loop(*small.kind)(small.problem, theta, allowance.tol, history)):
            return None
        scores = history[1 : 1 + n_done].tolist()
        return Step(compiled.unflattened(theta, model), scores, theta[-model.n_states :])
