"""Ask a tagger for all that an output needs of a block: columns of tags, confidence and lemmas."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from fasthmm.tagging.formats.parsing import Block
from fasthmm.tagging.formats.strings import Strings
from fasthmm.tagging.formats.tag_sets import UNIVERSAL, known_set, some_of
from fasthmm.tagging.formats.writer import Labelled
from fasthmm.tagging.models.model import Decoded, first_impossible
from fasthmm.tagging.options import Column, Writing, column_names

if TYPE_CHECKING:
    from fasthmm.tagging.tagger import Tagger


class Labeller:
    """Tags blocks. Threads share it.

    Attributes
    ----------
    columns : dict of str to sequence of str
        The tags of each column that was asked for, the main one first.
    """

    def __init__(self, tagger: "Tagger", column: str | None, writing: Writing) -> None:
        columns = column_names(column or tagger.column)
        # In CoNLL-U, one column alone may be where the model's main tags are to go.
        is_place = len(columns) == 1 and writing.format == "conllu"
        self._layers = {name: _layer(tagger, name, is_place) for name in columns}
        self.columns = {name: _tags(layer, name) for name, layer in self._layers.items()}
        self._writing = writing
        if writing.lemmas and not tagger.has_lemmas:
            raise ValueError("the model has no lemmas; train it on CoNLL-U that has them")

    def __call__(self, block: Block) -> Labelled:
        """Tag a block, whose impossible sentences are bad ones."""
        while (labelled := self._labelled(block)) is None:
            pass
        return labelled

    def _labelled(self, block: Block) -> Labelled | None:
        """Return None if the block had to drop sentences."""
        batch, writing, found = block.scanned.batch, self._writing, list[Decoded]()
        for layer in self._layers.values():
            decoded = layer.model.decode(batch, writing.decoder, writing.confidence and not found)
            if decoded.tags.min(initial=0) < 0:
                _, step, word = first_impossible(layer.model, batch, decoded)
                places = block.scanned.places[decoded.tags < 0][step:]
                block.reject([(places, f"the model gives {word!r:.60} no possible tag here")])
                return None
            found.append(decoded)
        (tags, shares), main = found[0], next(iter(self._layers.values()))
        lemmas = [Strings(*main.lemmas_of(batch, tags)[:3])] if writing.lemmas else []
        return Labelled(
            [own.tags for own in found], np.empty(0) if shares is None else shares, lemmas
        )


def _layer(tagger: "Tagger", column: Column, is_place: bool) -> "Tagger":
    for own in column, *tagger.columns:
        if own in tagger.columns and own.partition("+")[0] == column.partition("+")[0]:
            return tagger.layer(own)
    return tagger if is_place else tagger.layer(column)


def _tags(layer: "Tagger", column: Column) -> Sequence[str]:
    """Return a layer's tags as they go into a column, if they belong there."""
    if layer.column == "upos+feats" and column == "upos":
        return [tag.partition("|")[0] or "_" for tag in layer.tags]
    if layer.column == "xpos" and column != "xpos" and known_set(layer.tags) is not UNIVERSAL:
        raise ValueError(
            f"the model's tags ({some_of(layer.tags)}) are not universal, and belong in XPOS: "
            f"leave out --column, or use a model trained with --column {column}"
        )
    return layer.tags
