"""The values that a family takes, and what to say of one that it does not."""

import contextlib
from collections.abc import Callable
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from fasthmm.arrays import Array, Bools, Floats
from fasthmm.data.observations import Observations, read_counts, read_reals
from fasthmm.inference import checks
from fasthmm.kernels.densities.scans import MAX_COUNT

SupportName: TypeAlias = Literal["real", "positive", "fractions", "angles", "counts", "binary"]

#: A whole turn, with room for its rounding.
TURN = 6.3


class Support(NamedTuple):
    """Which values it `holds`, in `words`; and a `view` of them in which clusters are round."""

    holds: Callable[[Any], Bools]
    words: str
    view: Callable[[Floats], Floats] = np.asarray


SUPPORTS: dict[SupportName, Support] = {
    "real": Support(np.isfinite, "finite numbers"),
    "positive": Support(lambda x: x > 0, "numbers above 0", np.log),
    "fractions": Support(
        lambda x: (x > 0) & (x < 1),
        "numbers between 0 and 1, but neither of them",
        lambda x: np.log(x / (1 - x)),
    ),
    "angles": Support(
        lambda x: (x >= -TURN) & (x <= TURN),
        "radians, from -2π to 2π",
        lambda x: np.hstack([np.cos(x), np.sin(x)]),
    ),
    "counts": Support(
        lambda x: (x >= 0) & (x <= MAX_COUNT) & (x == np.floor(x)),
        "counts, each a whole number from 0 to 2**53",
    ),
    "binary": Support(lambda x: (x == 0) | (x == 1), "0 and 1"),
}


def wrapped(angles: Floats) -> Floats:
    """The same `angles`, from -π to π."""
    return np.asarray(angles - 2 * np.pi * np.rint(angles / (2 * np.pi)))


def within_half_a_turn(angles: Array) -> Array:
    """The same `angles`, perhaps masked, from -π to π. Degrees stay, to be refused."""
    values = np.ma.getdata(angles)
    if not (outside := (abs(values) > np.pi) & (abs(values) <= TURN)).any():
        return angles
    moved = angles.astype(np.float64)
    np.ma.getdata(moved)[outside] = wrapped(values[outside].astype(np.float64))
    return moved


def advice(value: float, support: SupportName, family: str) -> str:
    """Name a family that would take a `value` which lies outside the `support` of `family`."""
    if support == "angles":
        return "Convert degrees with numpy.radians; if these are no angles, use Gaussian()"
    if value < 0:
        return "Gaussian() and StudentT() take any number, and VonMises() takes angles"
    if value == 0:
        return f"ZeroInflated({family}()) takes zeros too"
    if support == "fractions" and value == 1:
        return (
            f"ZeroInflated({family}()) takes 1 - x if there is no 0, and Bernoulli() takes 0 and 1"
        )
    if support == "fractions":
        return "Divide percentages by 100; Gamma() takes any number above 0"
    if value % 1 == 0 and value <= MAX_COUNT:
        return "Poisson() takes counts, and Categorical() any symbols"
    if support == "binary" and value < 1:
        return "Beta() takes fractions"
    return "Gamma() takes any number above 0"


def read_within(X: Any, support: SupportName, family: str) -> Observations:
    """Check that `X` lies in the `support` of the class called `family`."""
    if support == "counts":
        with contextlib.suppress(checks.PlacedError):  # the quick way to pass
            return read_counts(X)
    data, (holds, words, _) = read_reals(X), SUPPORTS[support]
    for rows in () if support == "real" else checks.row_blocks(data.values):
        block = data.values[rows]
        good = holds(block) if data.missing is None else holds(block) | data.missing[rows]
        if not good.all():
            rule = f"{family} takes {words}. {advice(float(block[~good][0]), support, family)}"
            checks.refuse_where("X", block, ~good, rule, rows.start)
    return data
