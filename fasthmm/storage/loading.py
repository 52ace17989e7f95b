"""Open any archive, from a file or from inside a pickle."""

import os
import pkgutil
from collections.abc import Callable
from typing import Any

from fasthmm.storage.archive import Archive, ModelFileError, current, read_archive
from fasthmm.storage.atomic import StrPath
from fasthmm.storage.migrations import FORMAT_VERSION

# Each kind's ``reader(archive, source)``, by name so that only the one needed is imported.
_READERS = {
    "model": "fasthmm.model.hmm:from_archive",
    "hmm": "fasthmm.hmm.conversion:from_archive",
    "tagger": "fasthmm.tagging:Tagger._of_archive",
}


def load(path: StrPath | dict[str, Any]) -> Any:
    """Read what a model's, an estimator's or a tagger's `save` wrote. No code in the file is run.

    Parameters
    ----------
    path : str or path
        Pickles pass a dictionary with a file's content instead.

    Returns
    -------
    HMM, BaseHMM or Tagger

    Raises
    ------
    ModelFileError
        If the file is corrupt, foreign or of a newer format.
    """
    archive, source = opened(path)
    if archive.kind not in _READERS:
        raise ModelFileError(f"{source}: it holds a {archive.kind!r}, which fasthmm does not know")
    return pkgutil.resolve_name(_READERS[archive.kind])(archive, source)


load.__module__ = "fasthmm"


def opened(path: StrPath | dict[str, Any]) -> tuple[Archive, str]:
    """The archive in a file or in a pickle's dictionary, and what to call it in a message."""
    if isinstance(path, dict):
        return current(**path), "the pickle"
    return read_archive(path), os.fspath(path)


def reduced(archive: Archive, loader: Callable[..., Any] = load) -> tuple[Any, ...]:
    """What ``__reduce__`` returns for an object that pickles as its archive."""
    return loader, ({"version": FORMAT_VERSION, **archive._asdict()},)
