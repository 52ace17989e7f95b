"""EM's next step: one iteration, or on small data many in one call of a kernel."""

import numpy as np

from fasthmm.arrays import Floats, is_sparse
from fasthmm.data.sequences import Sequences
from fasthmm.emissions.probabilities import as_matrix
from fasthmm.inference.scratch import NO_ROWS, NO_VALUES, counting, scratch
from fasthmm.inference.transitions import dense_layout
from fasthmm.kernels.recursions.batches import order_longest_first
from fasthmm.kernels.recursions.layout import padded_width
from fasthmm.kernels.recursions.records import Steps
from fasthmm.kernels.updates.loop import ChainFit, em_loop
from fasthmm.model.hmm import HMM
from fasthmm.training.corpus import Corpus, LocalCorpus
from fasthmm.training.steps import Allowance, Priors, Step, em_step

#: The largest lattice that the compiled loop takes; beyond it the planned engines are quicker.
SMALL_CELLS = 2**15
# The multiply-adds of one call, which keep Ctrl-C prompt.
_CALL_WORK = 2**28


class Stepper:
    """A function from a model to the next `Step`, on one corpus and under given priors."""

    def __init__(self, corpus: Corpus, priors: Priors, n_jobs: int | None) -> None:
        self._arguments = corpus, priors, n_jobs
        self._priors = priors
        self._shard = corpus.shard if isinstance(corpus, LocalCorpus) else None
        # A model that needs logs or repairs usually goes on needing them.
        self._tries = 2

    def __call__(self, model: HMM, allowance: Allowance) -> Step:
        """Take the step."""
        if self._tries and self._shard:
            if step := self._compiled(model, self._shard, allowance):
                return step
            self._tries -= 1
        return em_step(model, *self._arguments)

    def _part(self, name: str, rows: Floats) -> ChainFit:
        prior = NO_ROWS if name in self._priors.fixed else as_matrix(getattr(self._priors, name))
        return ChainFit(rows.copy(), np.empty(rows.shape), prior)

    def _compiled(self, model: HMM, shard: Sequences, allowance: Allowance) -> Step | None:
        n_steps, width = len(shard.data.values), padded_width(model.n_states)
        layout, family = dense_layout(width), model.emissions
        work = n_steps * width * (width + family.cost) if layout.narrow else _CALL_WORK
        plain = shard.labels is None and "emissions" not in self._priors.fixed
        if (
            not plain
            or is_sparse(model.transitions)
            or n_steps * width > SMALL_CELLS
            or work >= _CALL_WORK
        ):
            return None
        family.evidence(shard)  # its checks
        if not (resident := family.resident(shard.data, self._priors.emissions)):
            return None
        rows, n_rows = resident.rows or (counting(n_steps), n_steps)
        shifts, order = (
            NO_VALUES if resident.rows else np.empty(n_steps),
            np.empty_like(shard.bounds[1:]),
        )
        order = order[: order_longest_first(shard.bounds, order)]
        steps = Steps(scratch("logs", n_rows, width), shifts, rows, order, shard.bounds)
        start = self._part("start", model.start[np.newaxis])
        moves = self._part("transitions", model.transitions)
        history = np.empty(1 + min(allowance.n_iter, _CALL_WORK // work, 1000))
        history[0] = allowance.last_score
        n_done = em_loop(layout, resident.kernels)(
            start,
            moves,
            resident.emissions,
            steps,
            shard.weights,
            allowance.tol,
            history,
            scratch("lattices", 3 * n_steps, width),
        )
        if not n_done:
            return None
        new = model.unchecked(
            start=start.rows[0], transitions=moves.rows, emissions=resident.family()
        )
        return Step(new, history[1 : 1 + n_done].tolist(), (start.counts[0], moves.counts))
