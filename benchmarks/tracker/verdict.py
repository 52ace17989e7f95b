"""Decide from paired timings whether a cell has really slowed.

Two processes that run the same code can differ for as long as they live, because of where their
memory lies. So more turns in one pair of processes settle nothing: a suspect cell is tried again
in new pairs, and is slower only if they agree.
"""

from dataclasses import dataclass, field
from statistics import median

import numpy as np

SLOWDOWN = 1.08
SUSPICION = 1.05
TRIALS = 7


@dataclass
class Evidence:
    """What is known about one cell.

    Attributes
    ----------
    trials : list of list of (float, float)
        For each pair of processes, the costs of the base and the working tree in each turn.
    unit : str
        That of the costs. Under "%" they are accuracies, and any fall is an alarm.
    excuse : str
        Why there is nothing to compare: data is missing, or the base cannot do the job.
    failure : str
        Why the working tree cannot do it, if it cannot.
    disagreement : str
        How the two answers differ, if they do.
    """

    trials: list[list[tuple[float, float]]] = field(default_factory=list)
    unit: str = "s"
    excuse: str = ""
    failure: str = ""
    disagreement: str = ""

    @property
    def _trial_ratios(self) -> list[float]:
        return [median(new / old for old, new in turns) for turns in self.trials]

    @property
    def ratio(self) -> float:
        """The working tree's cost over the base's: the median of the trials' medians."""
        return median(self._trial_ratios)

    @property
    def spread(self) -> tuple[float, float]:
        """The quartiles of the ratio over all turns."""
        ratios = [new / old for turns in self.trials for old, new in turns]
        low, high = np.quantile(ratios, [0.25, 0.75])
        return float(low), float(high)

    @property
    def costs(self) -> tuple[float, float]:
        """The median costs of the base and of the working tree."""
        old, new = np.median([turn for turns in self.trials for turn in turns], axis=0)
        return float(old), float(new)

    @property
    def needs_trial(self) -> bool:
        if self.excuse or self.failure:
            return False
        return not self.trials or (len(self.trials) < TRIALS and self.ratio > SUSPICION)

    @property
    def worse(self) -> bool:
        """Whether the median is over the limit, and all trials but one are on its side."""
        if not self.trials or self.needs_trial:
            return False
        if self.unit == "%":
            return self.ratio < 1
        doubts = sum(ratio < SUSPICION for ratio in self._trial_ratios)
        return self.ratio > SLOWDOWN and doubts <= 1

    @property
    def alarming(self) -> bool:
        return bool(self.failure) or self.worse

    @property
    def verdict(self) -> str:
        if self.failure:
            return f"FAILED: {self.failure}"
        if self.excuse:
            return self.excuse
        if self.unit == "%":
            return "LESS ACCURATE" if self.worse else "more accurate" if self.ratio > 1 else "same"
        word = "SLOWER" if self.worse else "faster" if self.spread[1] < 1 / SLOWDOWN else "same"
        if word == "same" and self.ratio > SLOWDOWN:
            word = "unclear"
        return f"{word}; {self.disagreement}" if self.disagreement else word
