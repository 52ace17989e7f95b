"""A tagger with NLTK's interface."""

from collections.abc import Iterable

from nltk.tag.api import TaggerI

from fasthmm.tagging.tagger import Tagger


class NltkTagger(TaggerI):  # type: ignore[misc]
    """Tags as any `nltk.tag.TaggerI`, with its `accuracy`, `confusion` and other scores.

    Parameters
    ----------
    tagger : Tagger, optional
        By default the built-in English one.
    """

    def __init__(self, tagger: Tagger | None = None) -> None:
        self.tagger = tagger or Tagger.english()

    @property
    def _taggers(self) -> list["NltkTagger"]:
        """What NLTK's sequential taggers ask of their `backoff`."""
        return [self]

    def tag(self, tokens: Iterable[str]) -> list[tuple[str, str]]:
        """Return one sentence as (word, tag) pairs."""
        return self.tagger.tag(tokens)

    def tag_sents(self, sentences: Iterable[Iterable[str]]) -> list[list[tuple[str, str]]]:
        """Return each sentence as (word, tag) pairs, in batches."""
        return self.tagger.tag_sents(sentences)

    def choose_tag(self, tokens: list[str], index: int, history: list[str]) -> str:
        """Return one word's tag, as the `backoff` of a sequential tagger."""
        return self.tag(tokens)[index][1]

    tag_one = choose_tag  # what such a tagger calls while it is trained
