"""Put fasthmm's kernels under hmmlearn itself."""

from importlib import import_module
from types import ModuleType
from typing import Any, Self

from fasthmm.backend import hmmc

__all__ = ["TESTED_VERSIONS", "Acceleration", "accelerate"]

#: The releases of hmmlearn whose own tests are run on these kernels.
TESTED_VERSIONS = ("0.3.3",)


class Acceleration:
    """The result of `accelerate`. `undo` it, or use it as a context manager."""

    def __init__(self, module: Any) -> None:
        self._module = module
        self._replaced: ModuleType = module._hmmc
        module._hmmc = hmmc

    def undo(self) -> None:
        """Give hmmlearn back the functions that it had before."""
        self._module._hmmc = self._replaced

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.undo()


def accelerate() -> Acceleration:
    """Make every hmmlearn model in this process, variational ones too, use fasthmm's recursions.

    hmmlearn still loops over sequences and computes densities itself, so importing `fasthmm.hmm`
    instead gains far more.

    Returns
    -------
    Acceleration
        Ignore it to stay accelerated, or use it in a ``with`` statement.

    Raises
    ------
    RuntimeError
        If the installed hmmlearn is not one of `TESTED_VERSIONS`.
    """
    version = import_module("hmmlearn").__version__
    if version not in TESTED_VERSIONS:
        raise RuntimeError(
            f"accelerate() replaces hmmlearn's internals and is tested only with version "
            f"{' and '.join(TESTED_VERSIONS)}, but {version} is installed"
        )
    return Acceleration(import_module("hmmlearn.base"))
