"""Ask a tagger for all that an output needs of a block: columns of tags, confidence and lemmas."""

from typing import TYPE_CHECKING

import numpy as np

from fasthmm.tagging.formats.parsing import Block
from fasthmm.tagging.formats.strings import Strings
from fasthmm.tagging.formats.writer import Labelled
from fasthmm.tagging.models.model import Decoded, first_impossible
from fasthmm.tagging.options import Column, Writing, column_names

if TYPE_CHECKING:
    from fasthmm.tagging.tagger import Tagger


class Labeller:
    """Tags blocks. Threads share it.

    Attributes
    ----------
    layers : dict of str to Tagger
        What fills each column that was asked for, the main one first.
    """

    def __init__(self, tagger: "Tagger", column: str | None, writing: Writing) -> None:
        columns = column_names(column or tagger.column)
        self.layers = {name: _layer(tagger, name, len(columns) == 1) for name in columns}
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
        for layer in self.layers.values():
            decoded = layer.model.decode(batch, writing.decoder, writing.confidence and not found)
            if decoded.tags.min(initial=0) < 0:
                _, step, word = first_impossible(layer.model, batch, decoded)
                places = block.scanned.places[decoded.tags < 0][step:]
                block.reject([(places, f"the model gives {word!r:.60} no possible tag here")])
                return None
            found.append(decoded)
        (tags, shares), main = found[0], next(iter(self.layers.values()))
        lemmas = [Strings(*main.lemmas_of(batch, tags)[:3])] if writing.lemmas else []
        return Labelled(
            [own.tags for own in found], np.empty(0) if shares is None else shares, lemmas
        )


def _layer(tagger: "Tagger", column: Column, is_alone: bool) -> "Tagger":
    """Choose a column's tags. One column alone may be where the model's main tags are to go."""
    for own in column, *tagger.columns:
        if own in tagger.columns and own.partition("+")[0] == column.partition("+")[0]:
            return tagger.layer(own)
    return tagger if is_alone else tagger.layer(column)
