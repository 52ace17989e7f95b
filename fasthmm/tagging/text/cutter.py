"""Cut prose into tokens by a model's own lexicon, with no rules for any one language."""

import math
import re
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fasthmm.arrays import Array, Bools
from fasthmm.tagging import buffers
from fasthmm.tagging.text.alphabet import alphabet, room_to_spell, spellings
from fasthmm.tagging.text.batch import Batch
from fasthmm.tagging.text.contractions import Contractions
from fasthmm.tagging.text.corpus import Corpus
from fasthmm.tagging.text.loops import spelling
from fasthmm.tagging.text.loops.cut_tokens import Rules, cut_tokens
from fasthmm.tagging.text.loops.sieve import sieve_of
from fasthmm.tagging.text.loops.tokens import Tokens
from fasthmm.tagging.text.tables import frequency_table, hash_table, values_of
from fasthmm.tagging.text.unspaced import Seams
from fasthmm.tagging.text.vocabulary import Vocabulary

_USUAL = 0.01  # a share of the tokens that makes a way of writing the corpus's own
_FEWEST_PREFIXED = 3  # known words that make their first part a prefix
_PREFIX = re.compile(r"[^\W\d_]+-(?=[^\W\d_])")
_HYPHENATED = re.compile(r"\w-\w")
_ORDINAL = re.compile(r"\d+\.")
_GAP = re.compile(r"(?<=\w)[ _\xa0](?=\w)")
_UNDERSCORED = re.compile(r"[^\W_]_[^\W_]")


@dataclass(frozen=True)
class Conventions:
    """What a corpus counts as a word.

    Attributes
    ----------
    splits_hyphens : bool
        "well-known" is three tokens.
    dots_ordinals : bool
        "3." is one token.
    has_phrases : bool
        Words may hold spaces.
    is_unspaced : bool
        Its script does not put spaces between words.
    """

    splits_hyphens: bool = False
    dots_ordinals: bool = False
    has_phrases: bool = False
    is_unspaced: bool = False

    @staticmethod
    def observed(corpus: Corpus, vocabulary: Vocabulary) -> "Conventions":
        """Return those of a corpus."""

        def tokens(matches: list[object] | Bools) -> Bools:
            return np.array(matches, np.bool_)[corpus.word_ids]

        words, spelled = corpus.words, vocabulary.spellings
        lettered = tokens(spelled.first_kind < spelling.DIGIT)
        followed = corpus.after(lettered, False)
        hyphens = tokens(spelled.kinds == 1 << spelling.HYPHEN) & tokens(
            [len(w) == 1 for w in words]
        )
        split = hyphens & corpus.before(lettered, False) & followed
        whole = lettered & tokens(list(map(_HYPHENATED.search, words)))
        ordinals = tokens(list(map(_ORDINAL.fullmatch, words))) & ~corpus.first & followed
        underscored = tokens(list(map(_UNDERSCORED.search, words)))
        unspaced = (spelled.first_kind >= spelling.HAN) & (spelled.first_kind <= spelling.THAI_LIKE)
        return Conventions(
            splits_hyphens=bool(split.sum() > whole.sum()),
            dots_ordinals=bool(ordinals.mean() > _USUAL / 20),
            has_phrases=any(" " in word for word in words) or bool(underscored.mean() > _USUAL),
            is_unspaced=bool(tokens(unspaced).mean() > _USUAL),
        )


class Cut(NamedTuple):
    """A text and its tokens."""

    data: Array  # the text, and then the contractions' appendix
    tokens: Tokens
    is_loose: bool  # whether a token has a gap other than one space


class Cutter:
    """Finds tokens.

    Parameters
    ----------
    vocabulary : Vocabulary
    conventions : Conventions
    contractions : Contractions
    forget : int
        What to take off each word's count. With 1, the training text holds new words as often
        as other text does.
    """

    def __init__(
        self,
        vocabulary: Vocabulary,
        conventions: Conventions,
        contractions: Contractions,
        forget: int = 0,
    ) -> None:
        self._appendix, self._is_unspaced = contractions.appendix, conventions.is_unspaced
        self._log_total = math.log(vocabulary.tag_counts.sum())
        counts = np.ceil(vocabulary.family_counts) - forget
        keys, counts = vocabulary.family_keys[counts > 0], counts[counts > 0]
        # A contraction counts as a word, so that it is not cut up first; so does a prefix.
        prefixes = _prefixes(vocabulary, conventions.splits_hyphens)
        whole = np.append(contractions.spellings.folded, prefixes)
        whole = whole[values_of(vocabulary.lexicon.families, whole) < 0]
        keys, counts = np.append(keys, whole), np.append(counts, np.ones(len(whole)))
        spelled = vocabulary.spellings, contractions.spellings
        signed = [one.folded[one.kinds >= 1 << spelling.HYPHEN] for one in spelled]
        self._rules = Rules(
            frequency_table(keys, counts, counts),
            sieve_of(np.hstack(signed)),
            _openings(vocabulary, conventions.has_phrases),
            alphabet()[ord(" ")],
            conventions.splits_hyphens,
            conventions.dots_ordinals,
        )

    def seams(self, text: bytes) -> Seams:
        """Describe the places between two letters of a script without spaces."""
        return Seams.of(text, self._rules.counts, self._log_total)

    def cut(self, text: bytes, seam_weights: Array) -> Cut:
        """Cut valid UTF-8 into tokens."""
        data, size = buffers.joined(text, self._appendix), len(text)
        joined = np.zeros((size + 1) * self._is_unspaced, np.bool_)
        if self._is_unspaced:
            joined[self.seams(text).inside_words(seam_weights)] = True
        starts, ends, signs = buffers.empty((3, size + 1), np.uint32)
        keys, shapes, joints = (buffers.empty(size + 1, kind) for kind in ("u8", "u2", "u1"))
        room = Tokens(starts, ends, keys, shapes, joints)
        n, is_loose = cut_tokens(data, size, joined, self._rules, room_to_spell(size), signs, room)
        tokens = Tokens(starts[:n], ends[:n], keys[:n], shapes[:n], joints[: n + 1])
        return Cut(data, tokens, is_loose)


def _words_with(vocabulary: Vocabulary, kinds: int) -> list[str]:
    """Return the words that hold a letter of any of the `kinds`, which has a bit for each."""
    return [vocabulary.words[i] for i in np.flatnonzero(vocabulary.spellings.kinds & kinds)]


def _prefixes(vocabulary: Vocabulary, splits_hyphens: bool) -> Array:
    """Return the folded keys of those such as "non-", which a corpus that splits hyphens keeps."""
    words = _words_with(vocabulary, splits_hyphens << spelling.HYPHEN)
    found = [match[0] for match in map(_PREFIX.match, {word.lower() for word in words}) if match]
    keys, uses = np.unique(spellings(Batch.of_sentences([found])).folded, return_counts=True)
    return keys[uses >= _FEWEST_PREFIXED]


def _openings(vocabulary: Vocabulary, has_phrases: bool) -> Array:
    """Return a table of the folded keys of what comes before each space in the words."""
    words = _words_with(vocabulary, (1 << spelling.SPACE | 1 << spelling.JOINER) * has_phrases)
    gaps = ((word, gap) for word in words for gap in _GAP.finditer(word, 0, spelling.LONGEST_SPAN))
    keys = spellings(Batch.of_sentences([[word[: gap.start()] for word, gap in gaps]])).folded
    return hash_table(keys, np.ones(len(keys)), room=16)
