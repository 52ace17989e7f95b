"""Columns of different families, which are independent given the state."""

import contextlib
import functools
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple, Self

import numpy as np

from fasthmm.arrays import Array, Bools, Floats, Ints
from fasthmm.data.observations import Observations
from fasthmm.data.sequences import Sequences
from fasthmm.data.table import Table
from fasthmm.emissions.family import Compiled, Family, Range, Sums
from fasthmm.emissions.labels import Entry
from fasthmm.inference import checks
from fasthmm.inference.evidence import Evidence
from fasthmm.inference.scratch import counting, scratch
from fasthmm.kernels.densities.columns import add_logs

# The prior of a family that is wholly fixed.
_HELD = object()
# The share of a state's weight that does not follow its guess.
_DOUBT = 0.05


class Block(NamedTuple):
    """One family of a model, and where its observations and its inputs are in a coded row."""

    family: Family
    columns: slice
    inputs: slice

    def rows(self, X: Array) -> Array:
        """The family's own coded rows, out of the model's."""
        if self.inputs.start == self.inputs.stop:
            return X[:, self.columns]
        return np.hstack([X[:, self.columns], X[:, self.inputs]])


def blocks_of(family: Family) -> tuple[Block, ...]:
    """The families of mixed columns, or any other family alone."""
    if isinstance(family, Columns):
        return family.blocks
    size = family.n_features
    return (Block(family, slice(0, size), slice(size, size + family.n_inputs)),)


def parts_of(family: Family) -> tuple[Family, ...]:
    """The families of `blocks_of`, which may be blank."""
    return family.parts if isinstance(family, Columns) else (family,)


def block_at(family: Family, column: int) -> Block:
    """The one of `blocks_of` that has this column."""
    return next(block for block in blocks_of(family) if column < block.columns.stop)


def as_family(emissions: Any) -> Any:
    """A dictionary of families as `Columns`; anything else as it is."""
    return Columns(emissions) if isinstance(emissions, Mapping) else emissions


def _names(key: Any) -> tuple[str, ...]:
    names = key if isinstance(key, tuple) else (key,)
    if not names or not all(isinstance(name, str | int | np.integer) for name in names):
        raise TypeError(f"a key must be a column's name or number, or a tuple of them: {key!r}")
    return tuple(map(str, names))


class Columns(Compiled):
    """Each column, or tuple of columns, has a family of its own. A dictionary stands for this.

    ``columns[key]`` is that key's family. A parameter's name, as for ``fixed=``, is ``"key.name"``.

    Parameters
    ----------
    families : mapping
        From a column's name or number, or a tuple of them, to a family.
    """

    families: tuple[tuple[Any, Family], ...]

    def __init__(self, families: Any) -> None:
        pairs = tuple(dict(families).items())
        names = [name for key, _ in pairs for name in _names(key)]
        if not pairs:
            raise ValueError("the dictionary of families is empty")
        for key, family in pairs:
            if not isinstance(family, Family) or isinstance(family, Columns):
                raise TypeError(
                    f"column {key!r} needs a family, such as emissions.Gamma(), not {family!r}"
                )
            if not family.is_blank and family.n_features != len(_names(key)):
                raise ValueError(f"the family of {key!r} has {family.n_features} feature(s)")
        if twice := [name for name in names if names.count(name) > 1]:
            raise ValueError(f"column {twice[0]!r} has two families")
        if len({family.n_states for _, family in pairs if not family.is_blank}) > 1:
            raise ValueError("the families must have the same number of states")
        super().__init__(families=pairs)

    def __getitem__(self, key: Any) -> Family:
        return self.parts[self.place(key)]

    def place(self, key: Any) -> int:
        """Which of the families has this key."""
        if _names(key) not in self.names:
            raise KeyError(key)
        return self.names.index(_names(key))

    def __iter__(self) -> Iterator[Any]:
        return (key for key, _ in self.families)

    def __len__(self) -> int:
        return len(self.families)

    def keys(self) -> list[Any]:
        """The keys, in order."""
        return [*self]

    def values(self) -> tuple[Family, ...]:
        """The families, in order."""
        return self.parts

    def items(self) -> tuple[tuple[Any, Family], ...]:
        """Each key with its family."""
        return self.families

    def __repr__(self) -> str:
        shown = ",\n".join(f"{key!r}: {family!r}" for key, family in self.families)
        return "Columns({{\n    {}\n}})".format(shown.replace("\n", "\n    "))

    @functools.cached_property
    def names(self) -> tuple[tuple[str, ...], ...]:
        """The names of each family's columns."""
        return tuple(_names(key) for key in self)

    @functools.cached_property
    def parts(self) -> tuple[Family, ...]:
        """The families, in order."""
        return tuple(family for _, family in self.families)

    @functools.cached_property
    def blocks(self) -> tuple[Block, ...]:
        """Each family's place in a coded row: all the observations come first, then the inputs."""
        found, column, given = [], 0, self.n_features
        for part, names in zip(self.parts, self.names, strict=True):
            inputs = slice(given, given := given + part.n_inputs)
            found.append(Block(part, slice(column, column := column + len(names)), inputs))
        return tuple(found)

    def _of_parts(self, parts: Any) -> Self:
        return self.of(families=tuple(zip(self, parts, strict=True)))

    @property
    def is_blank(self) -> bool:
        """Whether any of the families has no parameters yet."""
        return any(part.is_blank for part in self.parts)

    @property
    def n_states(self) -> int:
        """K."""
        return self.parts[0].n_states

    @property
    def n_features(self) -> int:
        """The columns of all the families."""
        return sum(map(len, self.names))

    @property
    def n_inputs(self) -> int:  # type: ignore[override]
        """See `Family.n_inputs`."""
        return sum(part.n_inputs for part in self.parts)

    @property
    def covariates(self) -> tuple[str, ...]:  # type: ignore[override]
        """See `Family.covariates`."""
        return tuple(dict.fromkeys(name for part in self.parts for name in part.covariates))

    @property
    def lags(self) -> int:  # type: ignore[override]
        """See `Family.lags`."""
        return max(part.lags for part in self.parts)

    @property
    def discrete(self) -> bool:  # type: ignore[override]
        """Whether every column holds whole numbers."""
        return all(part.discrete for part in self.parts)

    @property
    def has_components(self) -> bool:  # type: ignore[override]
        """See `Family.has_components`."""
        return any(part.has_components for part in self.parts)

    @property
    def cost(self) -> int:
        """See `Family.cost`."""
        return sum(part.cost for part in self.parts)

    @property
    def title(self) -> str:
        """See `Family.title`."""
        return " × ".join(part.title for part in self.parts)

    # The data.

    def coded(self, table: Table) -> Array:
        """See `Family.coded`. The columns lie one after another in memory."""
        found = []
        for part, block in zip(self.parts, table.blocks, strict=True):
            with block:
                found.append(part.read(part.coded(block)))
        pairs = [*zip(found, map(len, self.names), strict=True)]
        pieces: list[Any] = [(data, np.s_[:, :size]) for data, size in pairs]
        pieces += [(data, np.s_[:, size:]) for data, size in pairs]
        values = np.vstack([data.values[place].T for data, place in pieces], dtype=np.float64).T
        if all(data.missing is None for data in found):
            return values
        missing = np.vstack([np.ma.getmaskarray(d.array())[place].T for d, place in pieces]).T
        values[missing] = 0.0
        return np.ma.array(values, mask=missing)

    def read(self, X: Any) -> Observations:
        """Each family has checked its own columns, in `coded`."""
        missing = np.ma.getmaskarray(X) if np.ma.is_masked(X) else None
        return Observations(checks.real_array("X", X), missing)

    def _split(self, data: Observations) -> Iterator[Observations]:
        for block in self.blocks:
            values = block.rows(data.values)
            missing = None if data.missing is None else block.rows(data.missing)
            yield Observations(
                values.astype(np.int64) if block.family.discrete else values,
                missing if missing is not None and missing.any() else None,
            )

    def evidence(self, shard: Sequences, n_jobs: int | None = 1) -> Evidence:
        """See `Family.evidence`."""
        if (found := shard.data.values.shape[1]) != self.n_features + self.n_inputs:
            raise ValueError(f"X has {found} feature(s), but the model has {self.n_features}")
        each = []
        for block, data in zip(self.blocks, self._split(shard.data), strict=True):
            with _placed(block):
                each.append(block.family.evidence(shard._replace(data=data), n_jobs))
        return _Product(each)

    # The fit.

    def totals(self, sums: Sums) -> Sums:
        """Each family's statistics, under its place."""
        return Sums({i: part.totals(sums[i]) for i, part in enumerate(self.parts)})

    def updated(self, statistics: dict[Any, Any], prior: Any = None) -> Self:
        """See `Family.updated`. `prior` is what `prior_fixing` gives."""
        priors = prior or {}
        return self._of_parts(
            part if priors.get(i) is _HELD else part.updated(statistics[i], priors.get(i))
            for i, part in enumerate(self.parts)
        )

    def mended(self, old: Self, statistics: Sums, prior: Any) -> tuple[Self, str | None]:
        """See `Family.mended`."""
        priors, parts, note = prior or {}, [*self.parts], None
        for i, part in enumerate(self.parts):
            if priors.get(i) is not _HELD:
                parts[i], said = part.mended(old.parts[i], statistics[i], priors.get(i))
                note = note or said
        return self._of_parts(parts) if note else self, note

    def prior_fixing(self, fixed: frozenset[str]) -> dict[int, Any]:
        """See `Family.prior_fixing`."""
        priors = {}
        for i, part in enumerate(self.parts):
            own = frozenset(name for name in part.arrays() if self._path(i, name) in fixed)
            if own:
                priors[i] = _HELD if len(own) == len(part.arrays()) else part.prior_fixing(own)
        return priors

    def uninformed(self, table: Table, n_states: int) -> Self:
        """See `Family.uninformed`. A family that has values keeps them."""
        if wrong := [
            part for part in self.parts if not part.is_blank and part.n_states != n_states
        ]:
            raise ValueError(f"the emissions have {wrong[0].n_states} states, not {n_states}")
        parts = []
        for part, block in zip(self.parts, table.blocks, strict=True):
            with block:
                parts.append(part.uninformed(block, n_states) if part.is_blank else part)
        return self._of_parts(parts)

    def features(self, data: Observations) -> Floats:
        """See `Family.features`."""
        pairs = zip(self.parts, self._split(data), strict=True)
        return np.ascontiguousarray(np.hstack([part.features(own) for part, own in pairs]))

    def started(self, X: Any, posteriors: Floats, generator: np.random.Generator) -> Self:
        """See `Family.started`. A count or a symbol that a state has not seen stays possible."""
        doubted = posteriors + _DOUBT * posteriors.mean(axis=0)
        return self._of_parts(
            part.started(own.array(), doubted if part.discrete else posteriors, generator)
            for part, own in zip(self.parts, self._split(self.read(X)), strict=True)
        )

    def has_collapsed(self, n_steps: Floats) -> bool:
        """See `Family.has_collapsed`."""
        return any(part.has_collapsed(n_steps) for part in self.parts)

    def flat(self) -> Floats:
        """See `Family.flat`."""
        return np.concatenate([part.flat() for part in self.parts])

    @functools.cached_property
    def _cuts(self) -> Ints:
        return np.cumsum([len(part.flat()) for part in self.parts[:-1]], dtype=np.int64)

    def from_flat(self, values: Floats) -> Self:
        """See `Family.from_flat`."""
        pairs = zip(self.parts, np.split(values, self._cuts), strict=True)
        return self._of_parts(part.from_flat(own) for part, own in pairs)

    def permuted(self, order: Ints) -> Self:
        """See `Family.permuted`."""
        return self._of_parts(part.permuted(order) for part in self.parts)

    def sorted(self) -> Self:
        """See `Family.sorted`."""
        return self._of_parts(part.sorted() for part in self.parts)

    # The parameters, by their paths.

    def _path(self, i: int, name: str) -> str:
        return f"{','.join(self.names[i])}.{name}"

    def _by_path(self, each: Callable[[int, Family], Any]) -> dict[str, Any]:
        found = ((i, each(i, part) or {}) for i, part in enumerate(self.parts))
        return {self._path(i, name): value for i, own in found for name, value in own.items()}

    def apart(self, by_path: Mapping[str, Any]) -> dict[Any, dict[str, Any]]:
        """Values under the paths of `arrays`, as each key's values under its family's own names."""
        return {
            key: {name: by_path[self._path(i, name)] for name in family.arrays()}
            for i, (key, family) in enumerate(self.families)
        }

    def arrays(self) -> dict[str, Floats]:
        """See `Family.arrays`."""
        return self._by_path(lambda _, part: {} if part.is_blank else part.arrays())

    def with_arrays(self, arrays: dict[str, Floats]) -> Self:
        """See `Family.with_arrays`."""
        each = self.apart(self.arrays() | arrays)
        return self._of_parts(family.with_arrays(each[key]) for key, family in self.families)

    def ranges(self) -> dict[str, Range]:
        """See `Family.ranges`."""
        return self._by_path(lambda _, part: part.ranges())

    def at_limit(self) -> dict[str, Bools]:
        """See `Family.at_limit`."""
        return self._by_path(lambda _, part: part.at_limit())

    def free_values(self) -> dict[str, int]:
        """See `Family.free_values`."""
        return self._by_path(lambda _, part: part.free_values())

    def gradient(self, statistics: Sums) -> dict[str, Floats]:
        """See `Family.gradient`."""
        return self._by_path(lambda i, part: part.gradient(statistics[i]))

    def pivots(self, statistics: Sums) -> dict[str, tuple[str, Floats]]:
        """See `Family.pivots`."""

        def own(i: int, part: Family) -> dict[str, tuple[str, Floats]]:
            found = part.pivots(statistics[i]).items()
            return {name: (self._path(i, other), means) for name, (other, means) in found}

        return self._by_path(own)

    def entries(self, names: Any) -> Iterator[Entry]:
        """See `Family.entries`."""
        for i, (part, own) in enumerate(zip(self.parts, self.names, strict=True)):
            several = len(own) > 1
            for label, path, place, shared in part.entries(own if several else None):
                label = label if several else f"{own[0]}: {label}"
                yield Entry(label, self._path(i, path), place, shared)

    def expected(self) -> Floats | None:
        """See `Family.expected`. A later column that has no mean gets NaN."""
        means = [part.expected() for part in self.parts]
        if means[0] is None:
            return None
        blank = (np.full((self.n_states, len(names)), np.nan) for names in self.names)
        return np.hstack([b if m is None else m for m, b in zip(means, blank, strict=True)])


@contextlib.contextmanager
def _placed(block: Block) -> Iterator[None]:
    """Count the column of a family's error among all the columns."""
    try:
        yield
    except checks.PlacedError as error:
        row, column, *_ = *error.index, 0
        place = row, block.columns.start + column
        raise checks.PlacedError(error.name, place, error.complaint) from None


class _Product(Evidence):
    """The product of the likelihoods of `each`."""

    def __init__(self, each: list[Evidence]) -> None:
        super().__init__(each[0].n_steps, each[0].n_states)
        self._each = each
        self.step_cost = sum(part.step_cost for part in each)
        self.most_steps = min(part.most_steps for part in each)
        self.statistics_rows = sum(part.statistics_rows for part in each)

    def logs(self, lo: int, hi: int) -> tuple[Floats, Ints]:
        table = scratch("columns", hi - lo, self.width)
        for i, part in enumerate(self._each):
            add_logs(min(self.width, 8))(*part.logs(lo, hi), i == 0, table)
        return table, counting(hi - lo)

    def new_statistics(self) -> Sums:
        return Sums(enumerate(part.new_statistics() for part in self._each))

    def added(self, statistics: Any, lo: int, hi: int, posteriors: Floats) -> Any:
        for i, part in enumerate(self._each):
            statistics[i] = part.added(statistics[i], lo, hi, posteriors)
        return statistics
