"""Open any model file."""

import os
from typing import Any

from fasthmm.storage.archive import ModelFileError, read_archive
from fasthmm.storage.atomic import StrPath


def load(path: StrPath) -> Any:
    """Read a model that an estimator's or a tagger's `save` wrote. No code in the file is run.

    Parameters
    ----------
    path : str or path

    Returns
    -------
    BaseHMM or Tagger

    Raises
    ------
    ModelFileError
        If the file is corrupt, foreign or of a newer format.
    """
    archive = read_archive(path)
    if archive.kind == "tagger":
        from fasthmm.tagging import Tagger

        return Tagger.load(path)
    from fasthmm import hmm

    name = archive.meta.get("class", archive.kind)
    if name not in hmm.__all__:
        raise ModelFileError(
            f"{os.fspath(path)}: it holds a {name!r}, which is not one of fasthmm's classes; "
            "open it with that class's own load method"
        )
    return getattr(hmm, name)._from_archive(archive, path)
