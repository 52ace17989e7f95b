"""A tokeniser for prose that follows a model's own lexicon, and so has no rules for a language."""

import functools
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fasthmm.arrays import Array, Bools
from fasthmm.tagging import buffers
from fasthmm.tagging.text.alphabet import alphabet, room_to_spell, spellings
from fasthmm.tagging.text.batch import Batch
from fasthmm.tagging.text.contractions import Contractions, Surface, choose_contractions
from fasthmm.tagging.text.corpus import Corpus
from fasthmm.tagging.text.loops import spelling
from fasthmm.tagging.text.loops.cut_tokens import cut_tokens
from fasthmm.tagging.text.loops.find_sentences import find_sentences
from fasthmm.tagging.text.loops.join_phrases import close_gaps
from fasthmm.tagging.text.loops.segment_unspaced import segment_unspaced
from fasthmm.tagging.text.stored import Stored, pack_strings
from fasthmm.tagging.text.tables import hash_table
from fasthmm.tagging.text.vocabulary import Vocabulary

_USUAL = 0.01  # a share of the tokens that makes a way of writing the corpus's own
_LOOKAHEAD = 3  # letters that the kernels may read past the text
_HYPHENATED = re.compile(r"\w-\w")
_ORDINAL = re.compile(r"\d+\.")
_GAP = re.compile(r"(?<=\w)[ _\xa0](?=\w)")
_UNDERSCORED = re.compile(r"[^\W_]_[^\W_]")


@dataclass(frozen=True)
class Habits:
    """How a training corpus was cut into words.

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
    contractions : sequence of sequence of str
        Each form that stands for several words, followed by them.
    """

    splits_hyphens: bool = False
    dots_ordinals: bool = False
    has_phrases: bool = False
    is_unspaced: bool = False
    contractions: Sequence[Sequence[str]] = ()

    @classmethod
    def of(cls, corpus: Corpus, vocabulary: Vocabulary) -> "Habits":
        """Observe a corpus."""

        def tokens(matches: Sequence[object] | Bools) -> Bools:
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
        return cls(
            splits_hyphens=bool(split.sum() > whole.sum()),
            dots_ordinals=bool(ordinals.mean() > _USUAL / 20),
            has_phrases=any(" " in word for word in words) or bool(underscored.mean() > _USUAL),
            is_unspaced=bool(tokens(unspaced).mean() > _USUAL),
            contractions=choose_contractions(corpus, vocabulary),
        )

    @classmethod
    def restore(cls, stored: Stored) -> "Habits":
        """Rebuild what `arrays` saved."""
        hyphens, ordinals, phrases, unspaced = stored.array("habits", "b", 4).tolist()
        contractions = [line.split("\t") for line in stored.strings("contractions")]
        Contractions(contractions)  # refuses what would otherwise fail at the first prose
        return cls(hyphens, ordinals, phrases, unspaced, contractions)

    def arrays(self) -> dict[str, Array]:
        """Return what a model file keeps."""
        flags = [self.splits_hyphens, self.dots_ordinals, self.has_phrases, self.is_unspaced]
        contractions = pack_strings(map("\t".join, self.contractions))
        return {"habits": np.array(flags), "contractions": contractions}


class Tokeniser:
    """Cuts prose into sentences and words."""

    def __init__(self, vocabulary: Vocabulary, habits: Habits) -> None:
        self._vocabulary = vocabulary
        self.habits = habits

    @functools.cached_property
    def _contractions(self) -> Contractions:
        return Contractions(self.habits.contractions)

    @functools.cached_property
    def _counts(self) -> Array:
        """Counts by folded key. A contraction counts as a word, so that it is not cut up first."""
        whole = self._contractions.spellings.folded
        keys = np.append(whole, self._vocabulary.family_keys)
        counts = np.append(np.ones(len(whole)), np.ceil(self._vocabulary.family_counts))
        return hash_table(keys, counts)

    @functools.cached_property
    def _openings(self) -> Array:
        """The folded keys of what comes before each space in the words that have spaces."""
        words = self._vocabulary.words if self.habits.has_phrases else []
        parts = [
            word[: gap.start()]
            for word in words
            for gap in _GAP.finditer(word, 0, spelling.LONGEST_SPAN)
        ]
        keys = spellings(Batch.of_sentences([parts])).folded
        return hash_table(keys, np.ones(len(keys)), room=16)

    def split(self, text: bytes) -> tuple[Batch, Surface]:
        """Cut valid UTF-8 into sentences of words."""
        data = buffers.joined(text, self._contractions.appendix)
        spelled = room_to_spell(len(text) + _LOOKAHEAD)
        n = spelling.spell_text(data, np.uint32(len(text)), spelled)
        letters, keys, habits = spelled.letters, spelled.keys, self.habits
        letters[n : n + _LOOKAHEAD] = alphabet()[ord("\n")]

        cuts = buffers.empty(n, np.int32)
        cuts.fill(0)
        if habits.is_unspaced:
            log_total = math.log(self._vocabulary.tag_counts.sum())
            segment_unspaced(letters, keys, self._counts, log_total, buffers.empty(n + 1), cuts)
        starts, ends = buffers.empty((2, n), np.int64)
        space = alphabet()[ord(" ")]
        rules = self._counts, self._openings, space, habits.splits_hyphens, habits.dots_ordinals
        n_tokens, loose = cut_tokens(
            data, spelled.places, letters, keys, cuts, *rules, starts, ends
        )
        starts, ends = starts[:n_tokens], ends[:n_tokens]

        bounds = buffers.empty(n_tokens + 1, np.int64)
        bounds = bounds[: find_sentences(data, spelled, starts, ends, bounds) + 1]
        if loose:
            data = data.copy()
            close_gaps(data, spelled.places, letters, space, starts, ends)
            data.flags.writeable = False  # or the kernels that read it would compile again
        return self._contractions.expand(data, spelled, starts, ends, bounds)
