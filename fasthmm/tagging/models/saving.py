"""A tagger as the content of a model file.

The first layer's settings and arrays stand at the top. The others' settings are listed under
"layers". Their arrays are named ``layer1_...`` and so on, and left out if they equal the first's.
"""

import contextlib
import functools
import hashlib
import json
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from fasthmm.arrays import Array
from fasthmm.storage.archive import Archive, ModelFileError
from fasthmm.tagging.models.guesser.model import GuesserModel
from fasthmm.tagging.models.layers import Layer, Layers
from fasthmm.tagging.models.model import Constraints, Model
from fasthmm.tagging.models.spans import Spans
from fasthmm.tagging.models.user_lexicon import UserLexicon
from fasthmm.tagging.options import Column, check_choice
from fasthmm.tagging.text.stored import Stored
from fasthmm.tagging.text.tokeniser import Habits, Tokeniser
from fasthmm.tagging.text.vocabulary import Vocabulary

if TYPE_CHECKING:
    from fasthmm.tagging.models.lemmas.lemmatiser import Lemmatiser

KIND = "tagger"


def to_archive(layers: Layers, habits: Habits, column: Column) -> Archive:
    """Gather what a tagger is rebuilt from."""
    (meta, first), *others = (_stored(name, layer) for name, layer in layers.items())
    arrays = layers[meta["column"]].model().vocabulary.arrays() | habits.arrays() | first
    for number, (_, own) in enumerate(others, 1):
        for name, array in own.items():
            if not (name in first and np.array_equal(array, first[name])):
                arrays[f"layer{number}_{name}"] = array
    if others:
        meta |= {"layers": [settings for settings, _ in others], "main": column}
    return Archive(KIND, meta, arrays)


def _stored(column: Column, layer: Layer) -> tuple[dict[str, Any], dict[str, Array]]:
    model = layer.model()
    spans, lexicon = model.constraints
    parts = {"spans": spans, "lexicon": lexicon, "lemmas": layer.lemmatiser}
    meta = {"smoothing": model.smoothing_name, "values": model.settings(), "column": column}
    arrays = model.vocabulary.arrays() | model.arrays()
    if lexicon:
        arrays |= lexicon.arrays()
    if layer.lemmatiser:
        arrays |= layer.lemmatiser().arrays()
    return meta | {name: True for name, part in parts.items() if part}, arrays


def from_archive(archive: Archive, source: str) -> tuple[Layers, Tokeniser, Column]:
    """Rebuild a tagger's parts. Further layers, and lemmas, are checked at their first use."""
    if archive.kind != KIND:
        raise ModelFileError(f"{source}: the model is a {archive.kind!r:.60}, not a tagger")
    meta, arrays = archive.meta, archive.arrays
    with _checking(source):
        layers = {}
        for number, settings in enumerate([meta, *meta.get("layers", [])]):
            check_choice("column", settings["column"], Column)
            prefix = f"layer{number}_"
            own = {name[len(prefix) :]: arrays[name] for name in arrays if name.startswith(prefix)}
            layers[settings["column"]] = _restored(settings, Stored(arrays | own), source)
        main, habits = meta.get("main", meta["column"]), Habits.restore(Stored(arrays))
        check_choice("the main column", main, list(layers))
    return layers, Tokeniser(layers[meta["column"]].model().vocabulary, habits), main


def _restored(meta: dict[str, Any], stored: Stored, source: str) -> Layer:
    @functools.cache
    @_checking(source)
    def model() -> Model:
        vocabulary, values = Vocabulary.restore(stored), dict(meta["values"])
        constraints = Constraints(
            Spans(vocabulary.tags) if meta.get("spans") else None,
            UserLexicon.restore(stored, vocabulary.tags) if meta.get("lexicon") else None,
        )
        if meta["smoothing"] == "guesser":
            return GuesserModel.restore(stored, vocabulary, values, constraints)
        from fasthmm.tagging.models.classic import ClassicModel

        return ClassicModel.restore(stored, vocabulary, meta["smoothing"], values, constraints)

    @functools.cache
    def lemmatiser() -> "Lemmatiser":
        from fasthmm.tagging.models.lemmas.lemmatiser import Lemmatiser

        vocabulary = model().vocabulary
        with _checking(source):
            return Lemmatiser.restore(stored, vocabulary)

    return Layer(model, lemmatiser if meta.get("lemmas") else None)


@contextlib.contextmanager
def _checking(source: str) -> Iterator[None]:
    try:
        yield
    except (LookupError, TypeError, ValueError) as error:
        raise ModelFileError(f"{source}: corrupt model file ({error})") from error


def digest(archive: Archive) -> str:
    """Return a hash that differs whenever the tagger does."""
    shapes = {name: (array.dtype.str, array.shape) for name, array in archive.arrays.items()}
    hashed = hashlib.sha256(json.dumps([archive.meta, shapes]).encode())
    for array in archive.arrays.values():
        hashed.update(array.tobytes())
    return hashed.hexdigest()
