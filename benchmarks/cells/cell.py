"""A cell is a job and the contenders that do it."""

from collections.abc import Iterator, Sequence
from functools import partial
from inspect import signature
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
# A job's parameter of one of these names is its size. `data` grows by its steps.
_SIZES = ("data", "n_steps", "n_tokens", "copies")

Rivals = Sequence[by.Contender]


class Cell(NamedTuple):
    """One measurement.

    Attributes
    ----------
    name : str
        A path, whose first part is its group.
    unit : str
        "s", "B", or "%" of right answers.
    turns : int
        One turn is for what a second could not improve.
    grows : str
        The job's parameter that is its size, unless that has one of the usual names.
    powers : (float, float)
        The powers of the size that the job needs, of time and of memory.
    sizeless : str
        Why the job has no size, if it has none.
    """

    name: str
    job: Job
    rivals: Rivals = ()
    unit: str = "s"
    turns: int = _TURNS
    grows: str = ""
    powers: tuple[float, float] = (1, 1)
    sizeless: str = ""

    @property
    def contenders(self) -> tuple[by.Contender, ...]:
        return by.OURS, *self.rivals

    @property
    def sized(self) -> bool:
        return self.unit != "%" and not self.sizeless

    def resized(self, factor: float) -> Job:
        """Return the job at so many times its size."""
        job = partial(self.job)
        bound = signature(job.func).bind_partial(*job.args, **job.keywords)
        bound.apply_defaults()
        names = [self.grows] if self.grows else _SIZES
        if not (name := next((name for name in names if name in bound.arguments), None)):
            raise ValueError(f"{self.name} needs `grows`, naming its job's size, or `sizeless`")
        bound.arguments[name] = _times(factor, bound.arguments[name])
        return partial(job.func, *bound.args, **bound.kwargs)


def _times(factor: float, size: Data | float) -> Data | float:
    if isinstance(size, Data):
        return size._replace(n_steps=_times(factor, size.n_steps))
    return max(1, round(factor * size)) if isinstance(size, int) else factor * size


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
