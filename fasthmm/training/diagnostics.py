"""What to say of a fit that is valid but probably not what was wanted; None if all is well."""

import functools

import numpy as np

from fasthmm.arrays import Floats
from fasthmm.data.sequences import Sequences
from fasthmm.model.hmm import HMM
from fasthmm.training.corpus import Corpus
from fasthmm.training.monitor import ConvergenceMonitor

_SAME = 1e-6
# A gain in log-likelihood that is worth one parameter to AIC.
_MUCH = 1.0


@functools.lru_cache(maxsize=1)
def _direction(size: int) -> Floats:
    return np.cos(np.arange(size))


def _twins(signatures: Floats) -> list[tuple[int, int]]:
    """Pairs of states whose rows agree. Sorting by a projection makes such rows neighbours."""
    size = signatures.shape[1]
    places = np.einsum("km,m->k", signatures, _direction(size))
    places = places[order := places.argsort(kind="stable")]
    # Rows that agree lie this close in the projection, with room for its rounding.
    reach = 2 * _SAME * size + 1e-9 * max(-places.item(0), places.item(-1))
    if not len(near := (places[1:] - places[:-1] < reach).nonzero()[0]):
        return []
    pairs = np.sort([order[near], order[near + 1]], axis=0)
    agree = abs(signatures[pairs[0]] - signatures[pairs[1]]).max(axis=1) < _SAME
    return list(zip(*pairs[:, agree].tolist(), strict=True))


def _responses(shard: Sequences, model: HMM) -> Floats:
    """With no signature to go by, states are compared by what they say of the first steps."""
    bounds = np.minimum(shard.bounds, 10_000)
    evidence = model.emissions.evidence(Sequences(shard.data.take(slice(bounds[-1])), bounds))
    table, rows = evidence.logs(0, evidence.n_steps)
    return np.maximum(table[rows, : model.n_states].T, -1e6)


def identical_states(model: HMM, corpus: Corpus, emissions_learned: bool) -> str | None:
    """Two states emit alike, unless that was imposed and they move differently."""
    signatures, transmat = model.emissions.signature(), model.transitions
    if signatures is None:
        signatures = np.hstack(corpus.each(_responses, model))
    for i, j in _twins(signatures):
        if emissions_learned or abs(transmat[[i]] - transmat[[j]]).max() < _SAME:
            return (
                f"EM stopped with states {i} and {j} identical, and it cannot pull equal states "
                "apart. Start them from different parameters, use n_init or fasthmm.fit, or use "
                "fewer states."
            )
    return None


def unused_state(occupancy: Floats, lightest: float) -> str | None:
    """A state's expected steps, `occupancy` (K,), fall short of one step of any sequence."""
    if min(occupancy.tolist()) >= 0.9 * lightest:
        return None
    return (
        f"EM left state {occupancy.argmin()} unused: it explains less than one step. Use n_init "
        "or fasthmm.fit, or fewer states."
    )


def still_gaining(monitor: ConvergenceMonitor, unit: float) -> str | None:
    """The last allowed iteration gained much, in the weight `unit`."""
    history = monitor.history
    if monitor.stop_reason == "tol" or len(history) < 2 or history[-1] - history[-2] < _MUCH * unit:
        return None
    return (
        f"EM stopped at n_iter={monitor.iter} while still gaining, not converged. Raise n_iter, or "
        "use fasthmm.fit."
    )


def collapsed_start(before: Floats, after: Floats) -> str | None:
    """A start distribution that was learned from one sequence became certain."""
    if max(after.tolist()) <= 0.999 or np.count_nonzero(before) == 1:
        return None
    return (
        f"startprob_ was learned from one sequence and has collapsed onto state {after.argmax()}, "
        "so data that begins elsewhere will score badly. Pass lengths, set startprob_prior=2, "
        "or use fasthmm.fit."
    )
