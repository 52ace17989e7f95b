"""What steps that are yet to be drawn or forecast depend on."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from fasthmm.arrays import Floats
from fasthmm.data.parts import Wanted
from fasthmm.data.table import Table


class Context(NamedTuple):
    """The `covariates` (n_steps,) by name, and the `past` observations (lags, D), oldest first."""

    n_steps: int
    covariates: Mapping[str, Floats]
    past: Floats | None = None

    def inputs(self, names: Sequence[str]) -> Floats:
        """These covariates, (n_steps, C)."""
        return np.array([self.covariates[name] for name in names]).reshape(-1, self.n_steps).T

    def of_columns(self, columns: slice) -> "Context":
        """For a family that has only these of the columns."""
        return self if self.past is None else self._replace(past=self.past[:, columns])


def contexts(
    covariates: Any,
    names: tuple[str, ...],
    n_steps: int,
    follows: Table | None = None,
    groups: Any = None,
    moves_alone: Collection[str] = (),
) -> list[Context]:
    """Read the `covariates` of the steps after each sequence that is in `follows`, or of one.

    They are the same for all, in a list, or in a frame that has the column `groups`. The first
    step is not moved into, so it needs none of those in `moves_alone`.
    """
    n_sequences = 1 if follows is None else len(follows.bounds()) - 1
    if bool(names) == (covariates is None):
        raise ValueError(
            f"the model depends on {', '.join(map(repr, names))}; give their {n_steps} row(s) as "
            "covariates="
            if names
            else "covariates are given, but the model depends on none"
        )
    if not names:
        return [Context(n_steps, {})] * n_sequences
    grouped = isinstance(groups, str) and groups in getattr(covariates, "columns", ())
    try:
        table = Table(covariates, groups=groups if grouped else None, wanted=Wanted((), names))
        rows = np.hstack(
            [(table.entering if n in moves_alone else table.covariates)([n]) for n in names]
        )
        blocks = [rows[own] for own in table.rows_of_each()]
    except ValueError as error:
        raise ValueError(f"in covariates: {error}") from None
    if follows and follows.group_names and table.group_names:
        keyed = dict(zip(table.group_names, blocks, strict=True))
        if absent := [group for group in follows.group_names if group not in keyed]:
            raise ValueError(f"covariates has no rows for the group {absent[0]!r}")
        blocks = [keyed[group] for group in follows.group_names]
    if len(blocks) not in (1, n_sequences):
        raise ValueError(f"covariates lists {len(blocks)} sequences, not {n_sequences}")
    if wrong := [len(block) for block in blocks if len(block) != n_steps]:
        raise ValueError(f"covariates must have a row for each of {n_steps} steps, not {wrong[0]}")
    found = [Context(n_steps, dict(zip(names, block.T, strict=True))) for block in blocks]
    return found * (n_sequences // len(found))
