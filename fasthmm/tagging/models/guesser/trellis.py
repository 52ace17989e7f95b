"""Read one sentence's second-order lattice as a trellis of tags."""

from collections.abc import Sequence

import numpy as np

from fasthmm.arrays import Array, Floats, Ints
from fasthmm.tagging.models.guesser.loops.step_scores import UNIT, Steps
from fasthmm.tagging.models.trellis import Cell


def step_scores(steps: Steps, a: Array, b: Array, c: Array) -> Ints:
    """Return the score of every step through three tokens' candidates, shape (na, nb, nc)."""
    a, b, c = a[:, None, None], b[:, None], c
    groups = steps.groups.reshape(-1, steps.width, steps.width)
    return np.asarray(
        groups[b["state"], a["group"], c["group"]].astype(np.int64)
        + steps.states[b["pairs"] + c["state"]]
        + steps.contexts[c["context"] + 2 * b["group"]]
        + steps.contexts[b["context"] + 2 * c["group"] + 1]
        + c["score"]
    )


def read_trellis(
    entries: Ints, pool: Array, steps: Steps, posteriors: Floats, tags: Sequence[str]
) -> list[list[Cell]]:
    """Give each candidate the score of its best pair, and the other tag of that pair."""
    columns: list[list[Cell]] = []
    a = b = pool[:1]
    delta = np.zeros((1, 1))
    for entry, shares in zip(entries.tolist(), posteriors.tolist(), strict=True):
        c = pool[entry >> 4 :][: entry & 15]
        delta = (delta[:, :, None] + step_scores(steps, a, b, c) / UNIT).max(axis=0)
        cells = [
            Cell(
                tag=tags[candidate["tag"]],
                emission=float(candidate["score"]) / UNIT,
                score=float(scores.max()),
                previous=tags[b["tag"][scores.argmax()]] if columns else None,
                posterior=share,
            )
            for candidate, scores, share in zip(c, delta.T, shares, strict=False)
        ]
        columns.append(cells)
        a, b = b, c
    return columns
