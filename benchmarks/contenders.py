"""The registry of contenders."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib.util import find_spec
from operator import methodcaller

from benchmarks.jobs.job import Call, Job

OURS = "fasthmm"
TWO_THREADS = "fasthmm, 2 threads"
DENSE = "fasthmm, dense"
SCALING = "hmmlearn scaling"
LOG = "hmmlearn log"
FAST_SCALING = "accelerated scaling"
FAST_LOG = "accelerated log"
DYNAMAX = "dynamax"
QUANTECON = "QuantEcon"
PEAK = "peak"

HMMLEARN = (SCALING, LOG)
PEERS = (*HMMLEARN, DYNAMAX)


@dataclass(frozen=True)
class Contender:
    """A library, in one of its modes.

    Attributes
    ----------
    package : str
        What must be installed.
    prepare : callable
        Calls the job's method for this contender.
    least_calls : int
        How often it is called even when a call takes seconds. The first call may compile.
    tolerance : float
        What its own arithmetic adds to a job's tolerance.
    threads : int
        How many cores it may keep busy.
    """

    package: str
    prepare: Callable[[Job], Call]
    least_calls: int = 3
    tolerance: float = 0
    threads: int = 1

    @property
    def installed(self) -> bool:
        return find_spec(self.package) is not None


CONTENDERS = {
    OURS: Contender("fasthmm", methodcaller("fasthmm")),
    TWO_THREADS: Contender("fasthmm", methodcaller("fasthmm", n_jobs=2), threads=2),
    DENSE: Contender("fasthmm", methodcaller("dense"), least_calls=2),
    SCALING: Contender("hmmlearn", methodcaller("hmmlearn", "scaling"), least_calls=2),
    # Its lattices lose digits as a sequence grows.
    LOG: Contender("hmmlearn", methodcaller("hmmlearn", "log"), least_calls=1, tolerance=1e-5),
    FAST_SCALING: Contender("hmmlearn", methodcaller("accelerated", "scaling")),
    FAST_LOG: Contender("hmmlearn", methodcaller("accelerated", "log"), tolerance=1e-5),
    DYNAMAX: Contender("dynamax", methodcaller("dynamax")),
    QUANTECON: Contender("quantecon", methodcaller("quantecon")),
    PEAK: Contender("fasthmm", methodcaller("peak")),
}
