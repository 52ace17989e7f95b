"""A hidden Markov model as a value."""

import functools
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from fasthmm.arrays import Floats
from fasthmm.data.parts import Wanted
from fasthmm.data.sequences import Reader, Sequences
from fasthmm.emissions import Family
from fasthmm.emissions.columns import Columns, as_family
from fasthmm.emissions.probabilities import n_free
from fasthmm.inference import checks
from fasthmm.inference.batch import Batch
from fasthmm.inference.evidence import Evidence, Labelled
from fasthmm.inference.stepwise import StepTransitions
from fasthmm.inference.transitions import Transitions
from fasthmm.model.answers import Answers
from fasthmm.storage.archive import Archive, blaming, write_archive
from fasthmm.storage.atomic import StrPath
from fasthmm.storage.immutable import Immutable
from fasthmm.storage.values import decoded
from fasthmm.transitions import Logit
from fasthmm.transitions.law import Law
from fasthmm.transitions.matrix import Matrix, law_of

if TYPE_CHECKING:
    from fasthmm.markov import MarkovChain


class HMM(Answers, Immutable):
    """A hidden Markov model of K states. It is checked once, and never changes.

    Parameters
    ----------
    start : array-like of shape (K,), or "stationary"
        The first state's distribution.
    transitions : array-like or SciPy sparse matrix of shape (K, K), or Logit
        Row i is the distribution of the state after i.
    emissions : fasthmm.emissions.Family, or a dictionary from columns to families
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
        emissions: Any,
        columns: Sequence[str] | None = None,
        stationary: bool = False,
    ) -> None:
        emissions = as_family(emissions)
        if not isinstance(emissions, Family) or emissions.is_blank:
            raise TypeError(
                "emissions must be a family with its parameters, such as "
                "fasthmm.emissions.Poisson([15, 26]); fasthmm.fit estimates them"
            )
        moves = _checked_transitions(transitions, emissions.n_states)
        if isinstance(moves, Logit) and (stationary or isinstance(start, str)):
            raise ValueError("under a Logit there is no stationary start; give a distribution")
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
        if isinstance(emissions, Columns):
            if columns not in (None, own := wanted_by(emissions).columns):
                raise ValueError(f"columns must be those of the dictionary, {own}, or None")
            columns = own
        super().__init__(
            start=start,
            transitions=moves,
            emissions=emissions,
            columns=columns,
            stationary=bool(stationary),
        )
        if emissions.covariates or isinstance(moves, Logit):
            wanted_by(emissions, moves, columns)  # its checks

    @property
    def n_states(self) -> int:
        """K."""
        return len(self.start)

    @functools.cached_property
    def chain(self) -> "MarkovChain":
        """The Markov chain of the hidden states."""
        if not isinstance(self._law, Matrix):
            raise ValueError(
                "under a Logit the chain depends on the covariates; for given ones, use "
                "fasthmm.MarkovChain(model.transitions.matrices(covariates)[0])"
            )
        return self._law.chain

    def free_values(self) -> dict[str, int]:
        """Count the free values in each parameter. A probability of 0 is not free."""
        chain = {
            "start": 0 if self.stationary else n_free(self.start),
            "transitions": self._law.n_free(),
        }
        return chain | self.emissions.free_values()

    def permuted(self, order: Any) -> "HMM":
        """Make the same model with its states renumbered: the new state k is ``order[k]``."""
        order = checks.integer_vector("order", order)
        if sorted(order.tolist()) != [*range(self.n_states)]:
            raise ValueError(f"order must list each state from 0 to {self.n_states - 1} once")
        moves, family = self._law.permuted(order), self.emissions.permuted(order)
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
    def _wanted(self) -> Wanted:
        return wanted_by(self.emissions, self.transitions, self.columns)

    @functools.cached_property
    def _law(self) -> Law:
        return law_of(self.transitions)

    @functools.cached_property
    def _moves(self) -> Transitions:
        return Transitions(self.start, self.transitions)

    def _moves_at(self, covariates: Floats) -> StepTransitions:
        moves: StepTransitions = self.transitions.bound(self.start, covariates)
        return moves

    def _bound(self, shard: Sequences, n_jobs: int | None, given: Evidence | None = None) -> Batch:
        """Checked sequences under this model, or with `given` evidence, held to their labels."""
        evidence = given or self.emissions.evidence(shard, n_jobs)
        if shard.labels is not None:
            evidence = Labelled(evidence, shard.labels)
        moves = self._moves if shard.covariates is None else self._moves_at(shard.covariates)
        return Batch(moves, evidence, shard.bounds, n_jobs)

    def _model(self) -> "HMM":
        return self


def _checked_transitions(transitions: Any, n_states: int) -> Any:
    if not isinstance(transitions, Logit):
        return checks.transition_matrix("transitions", transitions, n_states)
    if transitions.is_blank:
        raise TypeError("a model's Logit must have its values; fasthmm.fit estimates them")
    if len(transitions.intercepts) != n_states:
        raise ValueError(f"the Logit has {len(transitions.intercepts)} states, not {n_states}")
    return transitions


def wanted_by(
    emissions: Any, transitions: Any = None, columns: tuple[str, ...] | None = None
) -> Wanted:
    """The columns that these parts of a model read. They may be blank, or None."""
    blocks = emissions.names if isinstance(emissions, Columns) else ()
    columns = tuple(name for block in blocks for name in block) or columns
    named = (name for part in (emissions, transitions) for name in getattr(part, "covariates", ()))
    covariates = tuple(dict.fromkeys(named))
    if both := [name for name in covariates if name in (columns or ())]:
        raise ValueError(
            f"column {both[0]!r} is both observed and a covariate; for its value at the step "
            "before, add a shifted copy of it"
        )
    return Wanted(columns, covariates, blocks)


def from_archive(archive: Archive, source: str) -> Any:
    """The model, or the part of one, that an archive holds."""
    with blaming(source):
        found = decoded(archive.meta["model"], archive.arrays)
        if not isinstance(found, Immutable):
            raise ValueError("it holds no model")
        return found
