"""Words that are written as one, such as "du" for "de le" and "don't" for "do n't"."""

import itertools
import unicodedata
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fasthmm.arrays import Array
from fasthmm.kernels.words.sentences import find_contractions
from fasthmm.kernels.words.spelling import Spelled, spell_text
from fasthmm.tagging.alphabet import room_to_spell, spellings
from fasthmm.tagging.batch import Batch
from fasthmm.tagging.corpus import Corpus
from fasthmm.tagging.tables import hash_table
from fasthmm.tagging.vocabulary import Vocabulary

_MAX_PARTS = 16


class Surface(NamedTuple):
    """How words stand in the text, as arrays with an item for each word.

    Attributes
    ----------
    starts, ends : ndarray of uint32
        The bytes of the written token that the word is, or is a part of.
    parts : ndarray of uint8
        How many words that token has, on its first; 0 on the others.
    """

    starts: Array
    ends: Array
    parts: Array

    @classmethod
    def plain(cls, batch: Batch) -> "Surface":
        """Return the surface of words that stand for themselves."""
        return cls(batch.starts, batch.ends, np.ones(len(batch.starts), np.uint8))


def choose_contractions(corpus: Corpus, vocabulary: Vocabulary) -> list[list[str]]:
    """Return the forms that training mostly saw as several words, each followed by its parts."""
    seen = [
        (form, parts, count)
        for (form, parts), count in corpus.contractions.most_common()
        if 1 < len(parts) <= _MAX_PARTS
    ]
    forms = Batch.of_sentences([[form for form, _, _ in seen]])
    keys = spellings(forms).exact.tolist()
    totals: Counter[int] = Counter()
    analyses: dict[int, list[str]] = {}
    as_one_word = np.append(vocabulary.word_counts, 0)[vocabulary.find(forms)]
    for key, (form, parts, count) in zip(keys, seen, strict=True):
        totals[key] += count
        analyses.setdefault(key, [form, *parts])
    mostly = {key for key, rival in zip(keys, as_one_word, strict=True) if totals[key] > rival}
    return [analysis for key, analysis in analyses.items() if key in mostly]


class Contractions:
    """Expands the contractions among tokens.

    Parameters
    ----------
    analyses : sequence of sequence of str
        Each form, followed by its parts.

    Attributes
    ----------
    appendix : bytes
        The parts' text, which must follow the text that is expanded.
    """

    def __init__(self, analyses: Sequence[Sequence[str]]) -> None:
        if any(not 2 < len(analysis) <= 1 + _MAX_PARTS for analysis in analyses):
            raise ValueError("a contraction has too few or too many parts")
        self.spellings = spellings(Batch.of_sentences([[form for form, *_ in analyses]]))
        self._table = hash_table(self.spellings.exact, np.arange(len(analyses)))
        self._parts = Batch.of_sentences([parts for _, *parts in analyses])
        self.appendix = self._parts.data.tobytes()
        # Parts that spell the whole are cut from the text itself, which keeps their case.
        cuts = [cut for form, *parts in analyses for cut in _cuts(form, parts)]
        self._cuts = np.array(cuts, np.int64).reshape(-1, 2).T

    def expand(
        self, spelled: Spelled, starts: Array, ends: Array, tokens: Batch
    ) -> tuple[Batch, Surface]:
        """Turn tokens, whose letters `starts` and `ends` give, into words."""
        if not len(self._parts.starts):
            return tokens, Surface.plain(tokens)
        found = np.empty(len(starts), np.int64)
        find_contractions(spelled, starts, ends, self._table, found)
        sizes = np.append(np.diff(self._parts.bounds), 1)[found]
        firsts = np.append(0, sizes.cumsum())
        owners = np.repeat(np.arange(len(sizes)), sizes)
        surface = Surface(tokens.starts[owners], tokens.ends[owners], np.zeros(len(owners), "u1"))
        surface.parts[firsts[:-1]] = sizes

        words = (found[owners] >= 0).nonzero()[0]
        owners = owners[words]
        parts = self._parts.bounds[found[owners]] + words - firsts[owners]
        appendix = len(tokens.data) - len(self.appendix)
        spans = surface.starts.copy(), surface.ends.copy()
        for span, cuts, places in zip(spans, self._cuts, self._parts[1:3], strict=True):
            in_text = spelled.places[starts[owners] + np.maximum(cuts[parts], 0)]
            span[words] = np.where(cuts[parts] >= 0, in_text, appendix + places[parts])
        return Batch(tokens.data, *spans, firsts[tokens.bounds]), surface


def _cuts(form: str, parts: Sequence[str]) -> list[tuple[int, int]]:
    """Return the letters of the form that each part is, or -1 if the parts do not spell it."""
    offsets = [0, *itertools.accumulate(map(_n_letters, parts))]
    spells = unicodedata.normalize("NFC", "".join(parts)) == unicodedata.normalize("NFC", form)
    if spells and offsets[-1] == _n_letters(form):
        return list(itertools.pairwise(offsets))
    return [(-1, -1)] * len(parts)


def _n_letters(word: str) -> int:
    data = np.frombuffer(word.encode(errors="surrogatepass"), np.uint8)
    return spell_text(data, np.uint32(len(data)), room_to_spell(len(data)))
