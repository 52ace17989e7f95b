"""A corpus put together again as running text."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fasthmm.arrays import Array, Bools, Ints
from fasthmm.tagging.text.alphabet import spellings
from fasthmm.tagging.text.batch import Batch
from fasthmm.tagging.text.corpus import Corpus
from fasthmm.tagging.text.loops import spelling

_SEPARATORS = np.array(["", " ", "\n\n"], object)  # each is as long as its index
_WORDS_AT_ONCE = 1 << 17
_SENTENCES_A_STYLE = 16
_MOST_PARAGRAPHS = 0.75  # for each sentence


class RunningText(NamedTuple):
    """Text, and the n tokens that it was made from. A contraction is one token.

    Attributes
    ----------
    text : bytes
    starts, ends : ndarray of shape (n,)
        Each token's bytes.
    sizes : ndarray of shape (n,)
        Its number of words.
    first : ndarray of bool, shape (n,)
        Whether it starts a sentence.
    """

    text: bytes
    starts: Ints
    ends: Ints
    sizes: Ints
    first: Bools

    @classmethod
    def of(cls, corpus: Corpus, words: Sequence[str] | Array, spaced: Bools) -> "RunningText":
        """Join `words`, with a space after the `spaced` ones and a blank line before paragraphs."""
        forms, opens_token = np.array(words, object), np.ones(len(words) + 1, np.bool_)
        for word, size, form in corpus.contracted:
            forms[word], opens_token[word + 1 : word + size] = form, False
        bounds = np.flatnonzero(opens_token)
        forms = forms[bounds[:-1]]
        gaps = np.where(np.roll(corpus.opens_paragraph, -1), 2, spaced)[bounds[1:] - 1]
        text = "".join(np.column_stack([forms, _SEPARATORS[gaps]]).ravel().tolist())
        tokens = Batch.of_sentences([forms.tolist()])
        lengths = (tokens.ends - tokens.starts).astype(np.int64)
        ends = np.cumsum(lengths + gaps) - gaps
        first = corpus.first[bounds[:-1]]
        return cls(
            text.encode(errors="surrogatepass"), ends - lengths, ends, np.diff(bounds), first
        )

    def pieces(self) -> Iterator["RunningText"]:
        """Cut the text between sentences, into pieces that are small enough to spell at once."""
        openings = np.flatnonzero(self.first)
        cuts = openings[np.diff(openings // _WORDS_AT_ONCE, prepend=-1) > 0]
        for low, high in itertools.pairwise([*cuts, len(self.first)]):
            starts, ends = self.starts[low:high], self.ends[low:high]
            spans = self.text[starts[0] : ends[-1]], starts - starts[0], ends - starts[0]
            yield RunningText(*spans, self.sizes[low:high], self.first[low:high])


def text_to_learn_from(corpus: Corpus) -> RunningText:
    """Join a corpus, with the usual spacing wherever it gives none."""
    if corpus.opens_paragraph.sum() > _MOST_PARAGRAPHS * corpus.first.sum():
        # Blank lines would hide its sentences' ends, and teach that no stop is one.
        corpus = replace(corpus, opens_paragraph=np.zeros_like(corpus.first))
    spaces = corpus.spaces.copy()
    for word, size, _ in corpus.contracted:
        spaces[word : word + size - 1] = 1
    if spaces.all():
        # Its text may have had a space after every token, or may not: teach both.
        spaces = np.where(np.cumsum(corpus.first) // _SENTENCES_A_STYLE % 2, 1, -1)
    spelled = spellings(Batch.of_sentences([corpus.words]))
    kinds = spelled.first_kind[corpus.word_ids].astype(np.int64)
    is_sign = (spelled.kinds % (1 << spelling.HYPHEN) == 0)[corpus.word_ids]
    spaced = np.where(spaces < 0, _usual_spacing(corpus, kinds, is_sign), spaces > 0)
    return RunningText.of(corpus, np.array(corpus.words, object)[corpus.word_ids], spaced)


def _usual_spacing(corpus: Corpus, kinds: Ints, is_sign: Bools) -> Bools:
    """Guess which words a space follows, from the kinds of their first letters."""
    quotes = kinds == spelling.QUOTE
    earlier = np.cumsum(quotes) - quotes
    is_odd = (earlier - np.maximum.accumulate(earlier * corpus.first)) % 2 == 1
    opens = (kinds == spelling.OPENER) | quotes & ~is_odd
    stops = (kinds >= spelling.PERIOD) & (kinds <= spelling.COMMA)
    closes = is_sign & (stops | (kinds == spelling.CLOSER) | quotes & is_odd)
    unspaced = (kinds >= spelling.HAN) & (kinds <= spelling.THAI_LIKE)
    glued = opens | unspaced | np.roll(closes | unspaced, -1)
    return np.asarray((np.roll(corpus.first, -1) | ~glued) & (kinds != spelling.WIDE_STOP))
