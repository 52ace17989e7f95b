"""The catalogue of cells, with a file for each part of the product."""

from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import Any

from benchmarks.cells import (
    adapters,
    backend,
    features,
    files,
    kernels,
    large,
    models,
    programs,
    prose,
    taggers,
)
from benchmarks.cells.cell import Cell

_PARTS = programs, kernels, models, backend, adapters, taggers, prose, files, large, features

# What the tracker's quick comparison covers.
QUICK = (
    *("grid", "length/*/T1000", "length/score/T1000000", "lattice/*/K16", "call/*/K4"),
    *("states/*/long/K17", "states/*/short/K45", "gaussian/*/long/K16-*"),
    *("family/score/long", "family/fit/long", "banded", "online", "chain/simulate/K100"),
    *("tagger", "files/made-up", "accuracy/made-up", "accuracy/upos/hu_szeged"),
    *("startup/warm/viterbi", "memory/fit", "long/memory/fit"),
    *("whole/classroom", "whole/word"),
)


def within(cells: dict[str, Any], patterns: Sequence[str]) -> dict[str, Any]:
    """Keep the entries of the cells that any glob names, or that lie under a path that it names."""
    globs = [*patterns, *(f"{pattern.rstrip('/')}/*" for pattern in patterns)]
    return {name: cell for name, cell in cells.items() if any(fnmatchcase(name, g) for g in globs)}


def select(patterns: Sequence[str], scale: float = 1, seed: int = 0) -> list[Cell]:
    """Return the cells that any pattern names; all of them if there is no pattern.

    A `scale` below 1 shrinks the large cells. It also puts the dev splits in place of the test
    splits, so that no change is ever judged on those. Another `seed` gives the whole jobs other
    data and other starts.
    """
    cells = {cell.name: cell for part in _PARTS for cell in part.cells(scale, seed)}
    if unknown := [pattern for pattern in patterns if not within(cells, [pattern])]:
        raise ValueError(f"no cell matches {unknown[0]!r}; the groups are {', '.join(GROUPS)}")
    return list(within(cells, patterns or ["*"]).values())


CELLS = {cell.name: cell for cell in select([])}
GROUPS = tuple(dict.fromkeys(name.split("/")[0] for name in CELLS))
