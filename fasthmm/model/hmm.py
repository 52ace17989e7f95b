"""A hidden Markov model as a value."""

import functools
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from fasthmm.arrays import Floats
from fasthmm.data.sequences import Reader, Sequences
from fasthmm.emissions import Family
from fasthmm.emissions.probabilities import n_free
from fasthmm.inference import checks
from fasthmm.inference.batch import Batch
from fasthmm.inference.evidence import Evidence, Labelled
from fasthmm.inference.transitions import Transitions
from fasthmm.model.answers import Answers
from fasthmm.storage.archive import Archive, blaming, write_archive
from fasthmm.storage.atomic import StrPath
from fasthmm.storage.immutable import Immutable
from fasthmm.storage.values import decoded

if TYPE_CHECKING:
    from fasthmm.markov import MarkovChain


class HMM(Answers, Immutable):
    """A hidden Markov model of K states. It is checked once, and never changes.

    Parameters
    ----------
    start : array-like of shape (K,), or "stationary"
        The first state's distribution.
    transitions : array-like or SciPy sparse matrix of shape (K, K)
        Row i is the distribution of the state after i.
    emissions : fasthmm.emissions.Family
        What each state emits.
    columns : sequence of str, optional
        The name of each feature. A data frame's columns are then matched by name.
    stationary : bool
        Whether `start` follows from the transitions, and so is not free. "stationary" sets this.

    Attributes
    ----------
    start, transitions, emissions, columns, stationary
        Read-only copies of the arguments.
    """

    start: Floats
    transitions: Any
    emissions: Family
    columns: tuple[str, ...] | None
    stationary: bool

    def __init__(
        self,
        start: Any,
        transitions: Any,
        emissions: Family,
        columns: Sequence[str] | None = None,
        stationary: bool = False,
    ) -> None:
        if not isinstance(emissions, Family) or emissions.is_blank:
            raise TypeError(
                "emissions must be a family with its parameters, such as "
                "fasthmm.emissions.Poisson([15, 26]); fasthmm.fit estimates them"
            )
        moves = checks.transition_matrix("transitions", transitions, emissions.n_states)
        if isinstance(start, str):
            if start != "stationary":
                raise ValueError(f"start must be a distribution or 'stationary', not {start!r}")
            start, stationary = HMM.of(transitions=moves).chain.stationary_distribution(), True
        start = checks.distributions("start", start, (emissions.n_states,))
        if stationary and abs(start @ moves - start).max() > checks.SUM_SLACK:
            raise ValueError("start is not the stationary distribution of the transitions")
        if columns is not None:
            columns = (columns,) if isinstance(columns, str) else tuple(map(str, columns))
            if not self._borrows and emissions.n_features not in (None, len(columns)):
                raise ValueError(f"columns must name the {emissions.n_features} feature(s)")
        super().__init__(
            start=start,
            transitions=moves,
            emissions=emissions,
            columns=columns,
            stationary=bool(stationary),
        )

    @property
    def n_states(self) -> int:
        """K."""
        return len(self.start)

    @functools.cached_property
    def chain(self) -> "MarkovChain":
        """The Markov chain of the hidden states."""
        from fasthmm.markov import MarkovChain

        return MarkovChain(self.transitions)

    def free_values(self) -> dict[str, int]:
        """Count the free values in each parameter. A probability of 0 is not free."""
        chain = {
            "start": 0 if self.stationary else n_free(self.start),
            "transitions": n_free(self.transitions),
        }
        return chain | self.emissions.free_values()

    def permuted(self, order: Any) -> "HMM":
        """Make the same model with its states renumbered: the new state k is ``order[k]``."""
        order = checks.integer_vector("order", order)
        if sorted(order.tolist()) != [*range(self.n_states)]:
            raise ValueError(f"order must list each state from 0 to {self.n_states - 1} once")
        moves, family = self.transitions[order][:, order], self.emissions.permuted(order)
        return HMM(self.start[order], moves, family, self.columns, self.stationary)

    def save(self, path: StrPath) -> None:
        """Write the model to `path`, atomically and with no pickle. `fasthmm.load` reads it."""
        write_archive(path, *self._archive())

    @staticmethod
    def from_estimator(estimator: Any) -> "HMM":
        """Copy the model out of a fitted estimator: any of ours, or one of hmmlearn's five."""
        from fasthmm.hmm.conversion import model_of

        return model_of(estimator)

    def to_estimator(self) -> Any:
        """Make the `fasthmm.hmm` estimator with these parameters, which its `fit` starts from."""
        from fasthmm.hmm.conversion import estimator_of

        return estimator_of(self)

    @functools.cached_property
    def _reader(self) -> Reader:
        family = self.emissions
        return Reader(family.read, self.n_states, family.n_features, self.columns)

    @functools.cached_property
    def _moves(self) -> Transitions:
        return Transitions(self.start, self.transitions)

    def _bound(self, shard: Sequences, n_jobs: int | None, given: Evidence | None = None) -> Batch:
        """Checked sequences under this model, or with `given` evidence, held to their labels."""
        evidence = given or self.emissions.evidence(shard, n_jobs)
        if shard.labels is not None:
            evidence = Labelled(evidence, shard.labels)
        return Batch(self._moves, evidence, shard.bounds, n_jobs)

    def _model(self) -> "HMM":
        return self


def from_archive(archive: Archive, source: str) -> Any:
    """The model, or the family, that an archive holds."""
    with blaming(source):
        found = decoded(archive.meta["model"], archive.arrays)
        if not isinstance(found, HMM | Family):
            raise ValueError("it holds no model")
        return found
