"""Exceptions and warnings that callers may want to catch by name."""

import inspect

__all__ = ["FitWarning", "ImpossibleSequenceError"]


class ImpossibleSequenceError(ValueError):
    """A sequence has probability 0 under the model, so it has no path and no posteriors.

    Attributes
    ----------
    sequence : int
        The sequence's index in the batch.
    step : int
        The first step, counted from the sequence's start, that no state can explain.
    detail : str
        Further words on the place or the cause.
    """

    def __init__(self, sequence: int, step: int, detail: str = "") -> None:
        super().__init__(sequence, step, detail)
        self.sequence = sequence
        self.step = step
        self.detail = detail

    def __str__(self) -> str:
        return (
            f"sequence {self.sequence} is impossible under the model: no state can explain "
            f"step {self.step}{self.detail}"
        )


class FitWarning(UserWarning):
    """Training ended in a model that is valid but probably not what was wanted."""


def callers_level() -> int:
    """The `stacklevel` at which a warning names the first caller outside fasthmm."""
    frame, level = inspect.currentframe(), 0
    while frame and frame.f_globals.get("__name__", "").partition(".")[0] == "fasthmm":
        frame, level = frame.f_back, level + 1
    return level
