"""What a run of the benchmarks yields."""

from typing import NamedTuple, TypeAlias


class Measurement(NamedTuple):
    """One contender in one cell.

    Attributes
    ----------
    best : float
        The seconds of its best call, or its bytes.
    first : float
        The seconds of its first call, which may compile.
    size : int
        The steps of a call.
    """

    best: float
    first: float
    size: int

    @property
    def cost(self) -> float:
        """The seconds, or bytes, of one step."""
        return self.best / self.size


# By cell, then by contender.
Results: TypeAlias = dict[str, dict[str, Measurement]]
