"""What all jobs have in common."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, TypeAlias

import numpy as np

Answer: TypeAlias = Mapping[str, Any]


@dataclass(frozen=True)
class Call:
    """One contender's way to do a job, with its inputs ready.

    Attributes
    ----------
    run : callable
        The public call, which is timed.
    answer : callable
        Turns its result into named arrays that other contenders' must equal, or checks it itself
        and returns None. Not timed.
    same_as : Job, optional
        The job that was really done, where the contender needs other inputs.
    """

    run: Callable[[], Any]
    answer: Callable[[Any], Answer | None]
    same_as: "Job | None" = None


class Job:
    """A piece of work. Subclasses are frozen dataclasses."""

    tolerance: ClassVar[float] = 1e-8
    # A job whose unit is "B" is not timed: its call returns a dict with its "bytes".
    unit: ClassVar[str] = "s"

    @property
    def size(self) -> int:
        """What a measurement is divided by: the steps of a call, or 1."""
        return 1

    @property
    def repeatable(self) -> bool:
        """Whether a second call could improve on the first."""
        return self.unit == "s"

    def fasthmm(self) -> Call:
        raise NotImplementedError


def disagreement(answer: Answer, reference: Answer, tolerance: float) -> str | None:
    """Describe the first part that two answers share and differ in, relative to its scale."""
    shared = sorted(answer.keys() & reference.keys())
    if not shared:
        return f"{sorted(answer)} has no part in common with {sorted(reference)}"
    for name in shared:
        given, expected = np.ravel(answer[name]), np.ravel(reference[name])
        if given.shape != expected.shape:
            return f"{name} has {given.size} values, not {expected.size}"
        error = abs(given - expected).max()
        if not error <= tolerance * abs(expected).max():
            return f"{name} is off by {error:.3g}"
    return None
