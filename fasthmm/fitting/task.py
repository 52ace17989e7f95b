"""The arguments of `fit`, checked and turned into one task."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from fasthmm.arrays import Floats, is_sparse
from fasthmm.data.table import Table
from fasthmm.emissions import Categorical, Family, Gaussian
from fasthmm.emissions.probabilities import normalised
from fasthmm.inference import checks
from fasthmm.kernels.updates.stationary import stationary
from fasthmm.model.hmm import HMM
from fasthmm.training.corpus import LocalCorpus
from fasthmm.training.steps import Priors

#: The most states that a search takes. A run from a given model has no limit.
MAX_STATES = 1000


class TooManyStatesError(ValueError):
    """The data cannot support so many states, although it may support fewer."""

    def __init__(self, n_states: int, reason: str) -> None:
        super().__init__(f"{n_states} states are more than the data can support: {reason}")

    def __reduce__(self) -> tuple[Any, ...]:
        return ValueError, self.args


class Task(NamedTuple):
    """What to fit. `model` has the shape, the zeros and the fixed values of the result."""

    model: HMM
    corpus: LocalCorpus
    priors: Priors
    table: Table
    #: Whether the emissions have no values to start from, and whether the states may be reordered.
    blank: bool
    symmetric: bool

    def n_parameters(self) -> int:
        """How many values are free."""
        free, fixed = self.model.free_values(), self.priors.fixed
        whole = ("start", "transitions") if "emissions" in fixed else free
        return sum(free[name] for name in whole if name not in fixed)


def default_family(table: Table) -> Family:
    """Gaussian for floats, and categorical for text."""
    if table.symbols is not None or table.values.dtype.kind == "b":
        return Categorical()
    if table.integers:
        raise ValueError(
            "X holds integers, so say what they are: pass fasthmm.emissions.Poisson() for counts, "
            "Categorical() for symbols, Multinomial() for counts out of a total, or Gaussian() for "
            "measurements"
        )
    return Gaussian()


def _first_moves(transitions: Any, n_states: int) -> Any:
    """Transitions to start from: those given, or sticky ones with the zeros of a mask."""
    mask = np.ones((n_states, n_states), bool) if transitions is None else transitions
    values: Any = mask if is_sparse(mask) else checks.real_array("transitions", mask)
    if values.dtype.kind == "f" and not (
        np.ndim(values) == 2 and not is_sparse(values) and np.isin(values, (0, 1)).all()
    ):
        return checks.transition_matrix("transitions", values, n_states)
    allowed = (
        checks.parameter(
            "transitions", values.toarray() if is_sparse(values) else values, (n_states, n_states)
        )
        != 0
    )
    if not allowed.any(axis=1).all():
        raise ValueError(
            f"transitions allows no move from state {allowed.any(axis=1).argmin()}; let it stay"
        )
    return normalised(allowed * (1 + 4 * n_states * np.eye(n_states)))


def _first_start(start: Any, moves: Any, given: Floats, one_sequence: bool) -> tuple[Floats, bool]:
    """The start to begin with, and whether it is the stationary one."""
    if not isinstance(start, str):
        return checks.distributions("start", start, given.shape), False
    if start not in ("auto", "stationary", "free"):
        raise ValueError(
            f"start must be 'auto', 'stationary', 'free' or a distribution, not {start!r}"
        )
    if start == "free" or (start == "auto" and not one_sequence):
        return given, False
    pi = np.zeros(len(given))
    if not is_sparse(moves) and stationary(np.array(moves), pi) and pi.min() > 0:
        return pi, True
    if start == "stationary":
        raise ValueError(
            "start='stationary' needs dense transitions in which every state can reach every other"
        )
    return given, False


def _fixed_names(
    fixed: Iterable[str] | str, family: Family, has_values: dict[str, bool]
) -> set[str]:
    names, own = {fixed} if isinstance(fixed, str) else set(fixed), family.arrays().keys()
    names = {name.removeprefix("emissions.") for name in names}
    for name in sorted(names):
        if name not in has_values and name not in own:
            raise ValueError(
                f"fixed holds {name!r}, but the parameters are {', '.join([*has_values, *own])}"
            )
        if not has_values.get(name, has_values["emissions"]):
            raise ValueError(f"{name} is fixed, but has no values; give them, or a whole HMM")
    return names | {"emissions"} if own and own <= names else names


def _refuse_scant(task: Task) -> None:
    (values, missing), table = task.corpus.shard.counted(), task.table
    n_seen = np.full(values.shape[1], len(values)) if missing is None else (~missing).sum(axis=0)
    n_free, n_states = task.n_parameters(), task.model.n_states
    if not task.blank or n_states == 1:
        return
    if n_seen.sum() <= n_free:
        raise TooManyStatesError(
            n_states, f"they have {n_free:,} parameters, and X has {n_seen.sum():,} values"
        )
    if task.model.emissions.discrete:
        rows = task.corpus.shard.counted().floats(slice(None))
        if (np.nanmin(rows, axis=0) == np.nanmax(rows, axis=0)).all():
            raise ValueError(f"{table.column_name(0)} is constant, so it cannot tell states apart")


def task_of(
    table: Table,
    n_states: int | HMM,
    emissions: Family | None,
    sample_weight: Any,
    start: Any,
    transitions: Any,
    fixed: Any,
) -> Task:
    """Check the arguments of `fit`."""
    if not len(table.values):
        raise ValueError("X is empty; it needs at least one step")
    given = n_states if isinstance(n_states, HMM) else None
    if given and (emissions is not None or transitions is not None):
        raise ValueError("a model has its own emissions and transitions; give it alone")
    family = given.emissions if given else default_family(table) if emissions is None else emissions
    if not isinstance(family, Family):
        raise TypeError(
            f"emissions must be a family, such as fasthmm.emissions.Poisson(), not {family!r}"
        )
    count, blank = (
        checks.count_argument("n_states", given.n_states if given else n_states, 1),
        family.is_blank,
    )
    if not given and count > min(MAX_STATES, len(table.values)):
        most = min(MAX_STATES, len(table.values))
        raise TooManyStatesError(count, f"at most {most:,} are searched")
    if not blank and family.n_states != count:
        raise ValueError(f"the emissions have {family.n_states} states, not {count}")
    if table.missing is not None and (empty := table.missing.all(axis=0)).any():
        raise ValueError(f"{table.column_name(int(empty.argmax()))} has no values; drop it")
    family = family.uninformed(table, count) if blank else family
    corpus = LocalCorpus(table.shard(family.coded(table), family.read, count, sample_weight))
    corpus.refuse_weightless()
    moves = given.transitions if given else _first_moves(transitions, count)
    has_moves = bool(given) or (
        transitions is not None and np.asarray(transitions).dtype.kind != "b"
    )
    has_start = bool(given) or not isinstance(start, str)
    names = _fixed_names(
        fixed, family, {"start": has_start, "transitions": has_moves, "emissions": not blank}
    )
    if given and "start" in names and isinstance(start, str):
        start = given.start
    first, follows = _first_start(
        start,
        moves,
        given.start if given else np.full(count, 1 / count),
        corpus.size().n_counted == 1,
    )
    if not isinstance(start, str) or (follows and "transitions" in names):
        names.add("start")
    partial = frozenset(() if "emissions" in names else names - {"start", "transitions"})
    prior = family.prior_fixing(partial) if partial else None
    priors = Priors(None, None, prior, frozenset(names), follows and "transitions" not in names)
    model = HMM.of(
        start=first, transitions=moves, emissions=family, columns=table.columns, stationary=follows
    )
    symmetric = (
        blank and transitions is None and "start" not in names and not corpus.size().n_labelled
    )
    _refuse_scant(task := Task(model, corpus, priors, table, blank, symmetric))
    return task
