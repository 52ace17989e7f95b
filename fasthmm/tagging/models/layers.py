"""A tagger has a layer for each column of tags: a model, and the lemmas that go with its tags."""

from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

from fasthmm.tagging.models.model import Model
from fasthmm.tagging.models.user_lexicon import UserLexicon
from fasthmm.tagging.options import Column

if TYPE_CHECKING:
    from fasthmm.tagging.models.lemmas.lemmatiser import Lemmatiser


class Layer(NamedTuple):
    """Each part is a call that returns it, so that a file's parts are built only when needed."""

    model: Callable[[], Model]
    lemmatiser: "Callable[[], Lemmatiser] | None"

    @classmethod
    def of(cls, model: Model, lemmatiser: "Lemmatiser | None" = None) -> "Layer":
        """Hold parts that are already built."""
        return cls(lambda: model, (lambda: lemmatiser) if lemmatiser else None)

    def with_model(self, model: Model) -> "Layer":
        """Return the layer with another model of the same words and tags."""
        return self._replace(model=lambda: model)


# The first is the one that the tokeniser was learned with.
Layers: TypeAlias = Mapping[Column, Layer]


def with_lexicon(layers: Layers, lexicon: Mapping[str, Iterable[str]]) -> Layers:
    """Add a user's words to each layer, with those of their tags that it has."""
    known = {tag: None for layer in layers.values() for tag in layer.model().vocabulary.tags}
    entries = UserLexicon(lexicon, list(known)).entries
    changed = dict(layers)
    for column, layer in layers.items():
        model = layer.model()
        tags, earlier = model.vocabulary.tags, model.constraints.lexicon
        own = {word: kept for word, listed in entries.items() if (kept := listed & {*tags})}
        if own:
            merged = UserLexicon((earlier.entries if earlier else {}) | own, tags)
            constraints = model.constraints._replace(lexicon=merged)
            changed[column] = layer.with_model(model.constrained(constraints))
    return changed
