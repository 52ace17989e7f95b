"""A tagger as the content of a model file."""

import hashlib
import json

from fasthmm.storage.archive import Archive, ModelFileError
from fasthmm.tagging.models.guesser.model import GuesserModel
from fasthmm.tagging.models.model import Model
from fasthmm.tagging.options import Column, check_choice
from fasthmm.tagging.text.stored import Stored
from fasthmm.tagging.text.tokeniser import Habits
from fasthmm.tagging.text.vocabulary import Vocabulary

KIND = "tagger"


def to_archive(model: Model, habits: Habits, column: Column) -> Archive:
    """Gather what a tagger is rebuilt from."""
    meta = {"smoothing": model.smoothing_name, "values": model.settings(), "column": column}
    return Archive(KIND, meta, model.vocabulary.arrays() | habits.arrays() | model.arrays())


def from_archive(archive: Archive, source: str) -> tuple[Model, Habits, Column]:
    """Check an archive, and rebuild a tagger's parts from it."""
    if archive.kind != KIND:
        raise ModelFileError(f"{source}: the model is a {archive.kind!r:.60}, not a tagger")
    try:
        smoothing, column = archive.meta["smoothing"], archive.meta["column"]
        values = dict(archive.meta["values"])
        check_choice("column", column, Column)
        stored = Stored(archive.arrays)
        vocabulary, habits = Vocabulary.restore(stored), Habits.restore(stored)
        if smoothing == "guesser":
            return GuesserModel.restore(stored, vocabulary, values), habits, column
        from fasthmm.tagging.models.classic import ClassicModel

        return ClassicModel.restore(stored, vocabulary, smoothing, values), habits, column
    except (LookupError, TypeError, ValueError) as error:
        raise ModelFileError(f"{source}: corrupt model file ({error})") from error


def digest(archive: Archive) -> str:
    """Return a hash that differs whenever the tagger does."""
    shapes = {name: (array.dtype.str, array.shape) for name, array in archive.arrays.items()}
    hashed = hashlib.sha256(json.dumps([archive.meta, shapes]).encode())
    for array in archive.arrays.values():
        hashed.update(array.tobytes())
    return hashed.hexdigest()
