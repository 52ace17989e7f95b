"""Checks of the columns that a regression or a logit is on."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fasthmm.arrays import Floats

# What is left of a column, in its own deviations, once those before it are known.
_DEPENDENT = 1e-6


def covariate_names(on: Any) -> tuple[str, ...]:
    """Check an argument `on`: a column's name or number, or several."""
    given = [on] if isinstance(on, str | int | np.integer) else on
    if not np.iterable(given) or not all(isinstance(c, str | int | np.integer) for c in given):
        raise TypeError("on must list columns of the data, by name or by number, not their values")
    names = tuple(map(str, given))
    if len(set(names)) < len(names):
        twice = next(name for name in names if names.count(name) > 1)
        raise ValueError(f"on lists the column {twice!r} twice")
    return names


def described(names: Sequence[str]) -> list[str]:
    """What a message calls these covariates."""
    return [f"the covariate {name!r}" for name in names]


def spanning(rows: Floats) -> Floats:
    """At most C + 1 rows, which stand for the whole ones of `rows` (n, C) in `refuse_dependent`."""
    rows = rows[~np.isnan(rows).any(axis=1)]
    if len(rows) <= rows.shape[1]:
        return rows
    steps: Any = np.linalg.qr(rows - rows[0], mode="r")
    return np.vstack([rows[0], rows[0] + steps / np.sqrt(len(rows))])


def refuse_dependent(rows: Floats, names: Sequence[str]) -> None:
    """Refuse a column of `rows` (n, C) that is constant, or linear in those before it."""
    centred = rows - rows[:1]
    centred -= centred.mean(axis=0)
    sizes = np.linalg.norm(centred, axis=0)
    for name, size in zip(names, sizes.tolist(), strict=True):
        if size == 0:
            raise ValueError(f"{name} is constant; drop it, since the model has an intercept")
        if not 1e-140 < size < 1e140:
            raise ValueError(f"{name} is beyond the range of float64; rescale it")
    triangle: Any = np.linalg.qr(centred / sizes, mode="r")
    for c, name in enumerate(names):
        if c >= len(triangle) or abs(triangle[c, c]) < _DEPENDENT:
            shares = np.linalg.lstsq(triangle[:c, :c], triangle[:c, c])[0]
            others = " and ".join(names[i] for i in np.flatnonzero(abs(shares) > 1e-4).tolist())
            raise ValueError(f"{name} is collinear with {others}; drop one of them")
