"""The arguments of `fit`, checked and turned into one task."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from fasthmm.arrays import Floats, is_sparse
from fasthmm.data.covariates import described, refuse_dependent
from fasthmm.data.table import Table
from fasthmm.emissions import Categorical, Family, Gaussian, Regression
from fasthmm.emissions.columns import parts_of
from fasthmm.emissions.probabilities import normalised
from fasthmm.inference import checks
from fasthmm.kernels.updates.stationary import stationary
from fasthmm.model.hmm import HMM
from fasthmm.training.corpus import LocalCorpus
from fasthmm.training.steps import Priors
from fasthmm.transitions import Logit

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


class Given(NamedTuple):
    """The parts of a model that the user gave, with None for the others."""

    n_states: int
    emissions: Family
    start: Floats | None
    #: Probabilities, a boolean mask, or a Logit.
    transitions: Any

    @property
    def mask(self) -> Any:
        """The moves that are allowed, if `transitions` has no values and says which are."""
        return self.transitions.mask if isinstance(self.transitions, Logit) else self.transitions

    def has(self, name: str) -> bool:
        """Whether a parameter has values."""
        if name == "transitions" and isinstance(self.transitions, Logit):
            return not self.transitions.is_blank
        if name in ("start", "transitions"):
            return getattr(self, name) is not None and getattr(self, name).dtype != bool
        return not self.emissions.is_blank or (
            self.has_some_emissions and name in self.emissions.arrays()
        )

    @property
    def has_some_emissions(self) -> bool:
        """Whether the family, or that of any of the columns, has values."""
        return not all(part.is_blank for part in parts_of(self.emissions))


def default_family(table: Table) -> Family:
    """Gaussian for floats, and categorical for text and booleans."""
    if table.symbols is not None:
        table.refuse_stray_text()
    if table.symbols is not None or table.booleans:
        return Categorical()
    if table.integers:
        raise ValueError(
            "X holds integers, so say what they are: pass fasthmm.emissions.Poisson() for counts, "
            "Categorical() for symbols, Multinomial() for counts out of a total, or Gaussian() for "
            "measurements"
        )
    return Gaussian()


def _mask_or_matrix(transitions: Any, n_states: int) -> Any:
    """Zeros and ones are a mask, unless each row has just one 1."""
    values = transitions.toarray() if is_sparse(transitions) else transitions
    entries = checks.parameter("transitions", values, (n_states, n_states))
    sums, is_mask = entries.sum(axis=1), np.asarray(values).dtype == bool
    if not is_mask and not (np.isin(entries, (0, 1)).all() and (sums != 1).any()):
        return checks.transition_matrix("transitions", transitions, n_states)
    if not sums.all():
        raise ValueError(f"transitions allows no move from state {sums.argmin()}; let it stay")
    return entries != 0


def _checked_moves(transitions: Any, n_states: int) -> Any:
    if not isinstance(transitions, Logit):
        return None if transitions is None else _mask_or_matrix(transitions, n_states)
    sized = transitions.mask if transitions.is_blank else transitions.intercepts
    if sized is not None and len(sized) != n_states:
        raise ValueError(f"the Logit has {len(sized)} states, not {n_states}")
    return transitions


def _given(table: Table, n_states: Any, emissions: Any, transitions: Any) -> Given:
    if isinstance(n_states, HMM):
        if emissions is not None or transitions is not None:
            raise ValueError("a model has its own emissions and transitions; give it alone")
        return Given(n_states.n_states, n_states.emissions, n_states.start, n_states.transitions)
    if not isinstance(n_states, int | np.integer) or n_states < 1:
        raise ValueError(
            f"n_states must be a number of states or an HMM, such as fit.model, not {n_states!r}; "
            "to try several numbers, use fasthmm.select"
        )
    family = default_family(table) if emissions is None else emissions
    if not isinstance(family, Family):
        raise TypeError(
            "emissions must be a family, such as fasthmm.emissions.Poisson(), or a dictionary from "
            f"columns to families, not {family!r}"
        )
    if n_states > (most := min(MAX_STATES, len(table.values))):
        raise TooManyStatesError(int(n_states), f"at most {most:,} are searched")
    if not family.is_blank and family.n_states != n_states:
        raise ValueError(f"the emissions have {family.n_states} states, not {n_states}")
    return Given(int(n_states), family, None, _checked_moves(transitions, int(n_states)))


def _first_moves(given: Given) -> Any:
    """Transitions to start from: those given, or sticky ones with the zeros of any mask."""
    if given.has("transitions"):
        return given.transitions
    sticky = 1 + 4 * given.n_states * np.eye(given.n_states)
    matrix = normalised(sticky if given.mask is None else sticky * given.mask)
    return given.transitions.resembling(matrix) if isinstance(given.transitions, Logit) else matrix


def first_start(rule: str, start: Floats, moves: Any, n_sequences: int) -> tuple[Floats, bool]:
    """The start to begin with under a `rule`, and whether it is the stationary one."""
    if rule not in ("auto", "stationary", "free"):
        raise ValueError(
            f"start must be 'auto', 'stationary', 'free' or a distribution, not {rule!r}"
        )
    if isinstance(moves, Logit):
        if rule == "stationary":
            raise ValueError("under a Logit there is no stationary start; use start='free'")
        return start, False
    if rule == "free" or (rule == "auto" and (n_sequences > 1 or not start.all())):
        return start, False
    pi = np.zeros(len(start))
    if not is_sparse(moves) and stationary(np.array(moves), pi) and pi.min() > 0:
        return pi, True
    if rule == "stationary":
        raise ValueError(
            "start='stationary' needs dense transitions in which every state can reach every other"
        )
    return start, False


def _fixed_names(fixed: Iterable[str] | str, given: Given, family: Family) -> set[str]:
    names = {
        name.removeprefix("emissions.") for name in ([fixed] if isinstance(fixed, str) else fixed)
    }
    own = family.arrays().keys()
    # The name of a part, such as a column, stands for all its parameters.
    for name in names - own:
        if inside := {path for path in own if path.startswith(f"{name}.")}:
            names = names - {name} | inside
    known = ["start", "transitions", "emissions", *own]
    for name in sorted(names):
        if name not in known:
            raise ValueError(f"fixed holds {name!r}, but the parameters are {', '.join(known)}")
        if not given.has(name):
            raise ValueError(f"{name} is fixed, but has no values; give them, or a whole HMM")
    return names | {"emissions"} if own and own <= names else names


def _refuse_useless_columns(table: Table) -> None:
    for block in table.blocks:
        _refuse_useless_columns(block)
    if table.missing is not None and (empty := table.missing.all(axis=0)).any():
        raise ValueError(f"{table.column_name(int(empty.argmax()))} has no values; drop it")
    if table.columns and table.n_columns > 1 and len(table.values) > 10:
        counting = np.flatnonzero((np.diff(table.values[:1000], axis=0) == 1).all(axis=0))
        if len(counting):
            raise ValueError(f"{table.column_name(counting[0])} only counts the rows; drop it")


def _refuse_scant(task: Task) -> None:
    data, n_states = task.corpus.shard.counted(), task.model.n_states
    data = data.take(np.s_[:, : task.model.emissions.n_features])
    n_values = data.values.size - (0 if data.missing is None else int(data.missing.sum()))
    if n_values <= (n_free := task.n_parameters()):
        raise TooManyStatesError(
            n_states, f"they have {n_free:,} parameters, and X has {n_values:,} values"
        )
    if task.model.emissions.discrete:
        rows = data.floats(slice(None))
        if (np.nanmin(rows, axis=0) == np.nanmax(rows, axis=0)).all():
            raise TooManyStatesError(n_states, f"{task.table.column_name(0)} is constant")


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
    given = _given(table, n_states, emissions, transitions)
    if not isinstance(start, str):
        given = given._replace(start=checks.distributions("start", start, (given.n_states,)))
    _refuse_useless_columns(table)
    family, blank = given.emissions, not given.has_some_emissions
    family = family.uninformed(table, given.n_states) if family.is_blank else family
    on = given.transitions.on if isinstance(given.transitions, Logit) else ()
    shard = table.shard(family.coded(table), family.read, given.n_states, sample_weight, on)
    corpus = LocalCorpus(shard)
    corpus.refuse_weightless()

    held = _fixed_names(fixed, given, family) | (set() if isinstance(start, str) else {"start"})
    if shard.covariates is not None and "transitions" not in held:
        refuse_dependent(shard.covariates, described(on))
    if not any(name.endswith(("emissions", "coefficients")) for name in held):
        for part, own in zip(parts_of(given.emissions), table.blocks or [table], strict=True):
            if isinstance(part, Regression) and not part.is_blank:
                part.fittable_rows(own)  # its checks
    moves = _first_moves(given)
    first = np.full(given.n_states, 1 / given.n_states) if given.start is None else given.start
    first, is_stationary = first_start(
        "free" if "start" in held else start, first, moves, corpus.size().n_counted
    )
    if is_stationary and "transitions" in held:
        held.add("start")
    some_emissions = frozenset(() if "emissions" in held else held - {"start", "transitions"})
    prior = family.prior_fixing(some_emissions) if some_emissions else None
    priors = Priors(None, None, prior, frozenset(held), is_stationary and "start" not in held)

    model = HMM.of(
        start=first,
        transitions=moves,
        emissions=family,
        columns=table.columns,
        stationary=is_stationary,
    )
    shaped = given.has("transitions") or given.mask is not None
    ordered = shaped or "start" in held or corpus.size().n_labelled
    task = Task(model, corpus, priors, table, blank, blank and not ordered)
    if blank and given.n_states > 1:
        _refuse_scant(task)
    return task
