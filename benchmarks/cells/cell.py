"""A cell is a job and the contenders that do it."""

from collections.abc import Iterator, Sequence
from functools import partial
from itertools import product
from typing import NamedTuple

from benchmarks import contenders as by
from benchmarks.jobs import estimators
from benchmarks.jobs.job import Job
from benchmarks.jobs.models import Data

OPERATIONS = ("score", "decode", "fit")
SHAPES = ("short", "long")

# Ratios near a hardware limit need calm calls, so such cells get more turns.
_TURNS, _PATIENT_TURNS = 5, 25

Rivals = Sequence[by.Contender]


class Cell(NamedTuple):
    """One measurement. Its name is a path, whose first part is its group.

    Its unit is "s", "B" or "%" of right answers. One turn is for what a second could not improve.
    """

    name: str
    job: Job
    rivals: Rivals = ()
    unit: str = "s"
    turns: int = _TURNS

    @property
    def contenders(self) -> tuple[by.Contender, ...]:
        return by.OURS, *self.rivals


def method(name: str, operation: str, data: Data, rivals: Rivals, n_iter: int = 1) -> Cell:
    patient = by.TWO_THREADS in rivals or (by.PEAK in rivals and data.shape == "short")
    job = partial(estimators.method, operation, data, n_iter=n_iter)
    return Cell(name, job, rivals, turns=_PATIENT_TURNS if patient else _TURNS)


def methods(name: str, data: Data, rivals: Rivals, n_iter: int = 1) -> Iterator[Cell]:
    for shape, op in product(SHAPES, OPERATIONS):
        # hmmlearn's modes share one Viterbi routine, unless one of them is accelerated.
        twice = op == "decode" and by.SCALING in rivals and by.FAST_LOG not in rivals
        chosen = [who for who in rivals if not (twice and who == by.LOG)]
        path = name.replace("/", f"/{op}/{shape}/")
        yield method(path, op, data._replace(shape=shape), chosen, n_iter)
