"""Put fasthmm's kernels under hmmlearn or librosa. Neither is imported until it is asked for."""

from importlib import import_module
from typing import Any, Self

from fasthmm.backend import hmmc as hmmc

__all__ = ["Acceleration", "accelerate"]

# Each has a file here, with its `TESTED_VERSIONS`, `is_in_place` and `replacements`.
_LIBRARIES = "hmmlearn", "librosa"


class Acceleration:
    """The result of `accelerate`. `undo` it, or use it as a context manager."""

    def __init__(self, replacements: list[tuple[Any, str, Any]]) -> None:
        self._replaced = [(owner, name, getattr(owner, name)) for owner, name, _ in replacements]
        for replacement in replacements:
            setattr(*replacement)

    def undo(self) -> None:
        """Give the library back the functions that it had before. A second call does nothing."""
        while self._replaced:
            setattr(*self._replaced.pop())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.undo()


def accelerate(library: str = "hmmlearn") -> Acceleration:
    """Make a library use fasthmm's recursions, everywhere in this process.

    Parameters
    ----------
    library : {"hmmlearn", "librosa"}
        In hmmlearn it acts on every model. hmmlearn still computes the densities and the M-step,
        so importing `fasthmm.hmm` instead gains far more. In librosa it acts on `pyin` and on the
        three Viterbi decoders of ``librosa.sequence``, whose results keep every bit.

    Returns
    -------
    Acceleration
        Ignore it to stay accelerated, or use it in a ``with`` statement.

    Raises
    ------
    RuntimeError
        If the installed version is not one that this is tested with.
    """
    if library not in _LIBRARIES:
        raise ValueError(f"library must be {' or '.join(map(repr, _LIBRARIES))}, not {library!r}")
    adapter, version = import_module(f"{__name__}.{library}"), import_module(library).__version__
    if version not in adapter.TESTED_VERSIONS:
        raise RuntimeError(
            f"accelerate() replaces {library}'s internals and is tested only with version "
            f"{' and '.join(adapter.TESTED_VERSIONS)}, but {version} is installed"
        )
    # A replacement may call what it replaced, so repeated calls must not pile them up.
    return Acceleration([] if adapter.is_in_place() else adapter.replacements())
