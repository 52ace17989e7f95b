"""Who does the jobs: fasthmm, its variants and its peers."""

from importlib import import_module
from typing import Any, NamedTuple


class Contender(NamedTuple):
    """A library, in one of its modes.

    Attributes
    ----------
    name : str
        Its name in tables and in stored runs.
    library : str
        The distribution that must be installed.
    mode : str
        hmmlearn's `implementation`.
    least_calls : int
        How often it is called even when a call takes seconds. The first call may compile.
    tolerance : float
        What its own arithmetic adds to a job's tolerance.
    threads : int
        How many cores it may keep busy.
    """

    name: str
    library: str = "fasthmm"
    mode: str = ""
    least_calls: int = 3
    tolerance: float = 0
    threads: int = 1

    def estimator(self, name: str, *arguments: Any, **options: Any) -> Any:
        """Build the estimator of that name from fasthmm's or hmmlearn's ``hmm`` module."""
        options |= {"implementation": self.mode} if self.mode else {"n_jobs": self.threads}
        return getattr(import_module(f"{self.library}.hmm"), name)(*arguments, **options)


OURS = Contender("fasthmm")
TWO_THREADS = Contender("fasthmm, 2 threads", threads=2)
TWO_WORKERS = Contender("fasthmm, 2 workers", threads=2)
DENSE = Contender("fasthmm, dense", least_calls=2)
SHORTER = Contender("fasthmm, 1e6 steps")
SIXTEEN = Contender("fasthmm, 16 states")
MILDER = Contender("fasthmm, 1e-10")
PEAK = Contender("peak")
SCALING = Contender("hmmlearn scaling", "hmmlearn", "scaling", least_calls=2)
# Its lattices lose digits as a sequence grows.
LOG = Contender("hmmlearn log", "hmmlearn", "log", least_calls=1, tolerance=1e-5)
FAST_SCALING = Contender("accelerated scaling", "hmmlearn", "scaling")
FAST_LOG = Contender("accelerated log", "hmmlearn", "log", tolerance=1e-5)
DYNAMAX = Contender("dynamax", "dynamax")
QUANTECON = Contender("QuantEcon", "quantecon")
NUMBA = Contender("import numba", "numba")
RUSTLING = Contender("rustling HMM", "rustling")
TNT = Contender("NLTK TnT", "nltk")
CRFSUITE = Contender("CRFsuite", "python-crfsuite", least_calls=1)

HMMLEARN = (SCALING, LOG)
ACCELERATED = (FAST_SCALING, FAST_LOG)
PEERS = (*HMMLEARN, DYNAMAX)
TAGGERS = (RUSTLING, TNT, CRFSUITE)
# Whose costs `compare` holds against another revision's.
TRACKED = (OURS, TWO_THREADS, TWO_WORKERS, *ACCELERATED)

# Reports go by names, as stored runs do. A team counts as its best member in each cell.
FASTER_MODE = "hmmlearn's faster mode"
TEAMS = {FASTER_MODE: [SCALING.name, LOG.name], "the fastest peer": [who.name for who in PEERS]}
# A variant's gain is over its base. Against any other rival, the gain is ours.
BASES = {who.name: OURS.name for who in (TWO_THREADS, TWO_WORKERS, SHORTER)}
BASES |= {FAST_SCALING.name: SCALING.name, FAST_LOG.name: LOG.name}
