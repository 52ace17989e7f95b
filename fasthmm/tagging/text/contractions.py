"""Words that are written as one, such as "du" for "de le" and "don't" for "do n't"."""

import itertools
import unicodedata
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fasthmm.arrays import Array
from fasthmm.tagging import buffers
from fasthmm.tagging.text.alphabet import room_to_spell, spell, spellings
from fasthmm.tagging.text.batch import Batch
from fasthmm.tagging.text.corpus import Corpus
from fasthmm.tagging.text.loops.expand_contractions import (
    CLITIC,
    CONTRACTION,
    MAX_PARTS,
    Analyses,
    list_words,
)
from fasthmm.tagging.text.loops.sieve import sieve_of
from fasthmm.tagging.text.loops.spelling import APOSTROPHE
from fasthmm.tagging.text.loops.tokens import Tokens
from fasthmm.tagging.text.tables import hash_table
from fasthmm.tagging.text.vocabulary import Vocabulary

_FEWEST_HOSTS = 3  # words that a clitic must have been seen to join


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
        if 1 < len(parts) <= MAX_PARTS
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


def check_contractions(analyses: Sequence[Sequence[str]]) -> None:
    """Refuse what `Contractions` cannot take."""
    if any(not 2 < len(analysis) <= 1 + MAX_PARTS for analysis in analyses):
        raise ValueError("a contraction has too few or too many parts")
    Batch.of_sentences(analyses)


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
        self.spellings = spellings(Batch.of_sentences([[form for form, *_ in analyses]]))
        numbers = np.arange(len(analyses))
        parts = Batch.of_sentences([parts for _, *parts in analyses])
        self.appendix = parts.data.tobytes()
        # Parts that spell the whole are cut from the text itself, which keeps their case.
        cuts = [cut for form, *words in analyses for cut in _cuts(form, words)]
        self._most_parts = int(np.diff(parts.bounds).max(initial=1))
        clitics = _clitics(parts)
        keys = np.append(clitics, self.spellings.folded)
        roles = np.repeat([CLITIC, CONTRACTION], [len(clitics), len(analyses)])
        self._sieve = sieve_of(keys)
        self._analyses = Analyses(
            hash_table(keys, roles),
            hash_table(self.spellings.exact, numbers),
            parts.bounds,
            np.array(cuts, np.int64).reshape(-1, 2),
            np.column_stack([parts.starts, parts.ends]),
        )

    def expand(
        self, data: Array, size: int, tokens: Tokens, written: tuple[Array, Array]
    ) -> tuple[Batch, Surface]:
        """Turn tokens into sentences of words.

        `data` holds the appendix after `size` bytes of text, and `written` the starts and ends of
        the tokens for the surface.
        """
        room = len(tokens.starts) * self._most_parts
        spans, parts = buffers.empty((4, room), np.uint32), buffers.empty(room, np.uint8)
        bounds = buffers.empty(len(tokens.starts) + 1, np.int64)
        known = self._analyses, self._sieve, size
        n = list_words(data, tokens, written, *known, room_to_spell(size), spans, parts, bounds)
        starts, ends, token_starts, token_ends = spans[:, : bounds[n]]
        surface = Surface(token_starts, token_ends, parts[: bounds[n]])
        return Batch(data, starts, ends, bounds[: n + 1]), surface


def _clitics(parts: Batch) -> Array:
    """Return the folded keys of the last parts, such as "'s", that join new words too."""
    lasts = spellings(parts.take(parts.bounds[1:] - 1))
    is_elided = (lasts.kinds >> APOSTROPHE & 1 > 0) & (lasts.kinds != 1 << APOSTROPHE)
    keys, n_hosts = np.unique(lasts.folded[is_elided], return_counts=True)
    return keys[n_hosts >= _FEWEST_HOSTS]


def _cuts(form: str, parts: Sequence[str]) -> list[tuple[int, int]]:
    """Return the letters of the form that each part is, or -1 if the parts do not spell it."""
    offsets = [0, *itertools.accumulate(map(_n_letters, parts))]
    spells = unicodedata.normalize("NFC", "".join(parts)) == unicodedata.normalize("NFC", form)
    if spells and offsets[-1] == _n_letters(form):
        return list(itertools.pairwise(offsets))
    return [(-1, -1)] * len(parts)


def _n_letters(word: str) -> int:
    return len(word) if word.isascii() else spell(word.encode(errors="surrogatepass"))[1]
