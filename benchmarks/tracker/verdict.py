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
    def obstacle(self) -> str:
        """Why there is no ratio, if there is none."""
        return self.failure or self.excuse

    @property
    def trial_ratios(self) -> list[float]:
        return [median(new / old for old, new in turns) for turns in self.trials]

    @property
    def ratio(self) -> float:
        """The working tree's cost over the base's: the median of the trials' medians."""
        return median(self.trial_ratios)

    @property
    def spread(self) -> tuple[float, float]:
        """The quartiles of the ratio over all turns."""
        old, new = np.concatenate(self.trials).T
        return tuple(np.quantile(new / old, [0.25, 0.75]))

    @property
    def costs(self) -> tuple[float, float]:
        """The median costs of the base and of the working tree."""
        return tuple(np.median(np.concatenate(self.trials), axis=0))

    @property
    def needs_trial(self) -> bool:
        unsettled = not self.trials or (len(self.trials) < TRIALS and self.ratio > SUSPICION)
        return unsettled and not self.obstacle

    @property
    def alarming(self) -> bool:
        """Whether it fails, or the median is over the limit with all trials but one on its side."""
        if self.obstacle:
            return bool(self.failure)
        doubts = sum(ratio < SUSPICION for ratio in self.trial_ratios)
        return self.ratio < 1 if self.unit == "%" else self.ratio > SLOWDOWN and doubts <= 1

    @property
    def verdict(self) -> str:
        if self.obstacle:
            return self.excuse or f"FAILED: {self.failure}"
        if self.unit == "%":
            return "same" if self.ratio == 1 else "LESS ACCURATE" if self.alarming else "better"
        word = "faster" if self.spread[1] < 1 / SLOWDOWN else "same"
        word = "SLOWER" if self.alarming else "unclear" if self.ratio > SLOWDOWN else word
        return f"{word}; {self.disagreement}" if self.disagreement else word
