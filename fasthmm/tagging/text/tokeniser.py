"""From prose to sentences of words, in the way of a model's training corpus."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from fasthmm.arrays import Array
from fasthmm.tagging.text.alphabet import alphabet
from fasthmm.tagging.text.batch import Batch
from fasthmm.tagging.text.classifier import UNTAUGHT, stored_weights
from fasthmm.tagging.text.contractions import (
    Contractions,
    Surface,
    check_contractions,
    choose_contractions,
)
from fasthmm.tagging.text.corpus import Corpus
from fasthmm.tagging.text.cutter import Conventions, Cutter
from fasthmm.tagging.text.loops.find_sentences import LONGEST_SENTENCE, REACH
from fasthmm.tagging.text.loops.join_phrases import close_gaps
from fasthmm.tagging.text.running import text_to_learn_from
from fasthmm.tagging.text.sentences import Gaps, learn_sentences, word_traits
from fasthmm.tagging.text.stored import Stored, pack_strings
from fasthmm.tagging.text.unspaced import learn_seams
from fasthmm.tagging.text.vocabulary import Vocabulary

_FEWEST_SENTENCES = 100  # that teach more than they mislead
_MARGIN = REACH + 8  # words on either side of a cut that may depend on it
_BLANK_LINE = b"\n\n"
_CUTS_TO_TRY = 4
_HOPELESS_BYTES = 1 << 22


class Learned(NamedTuple):
    """The weights of three classifiers, each empty if the corpus taught it nothing."""

    seams: Array = UNTAUGHT  # whether a word ends, in a script without spaces
    ends: Array = UNTAUGHT  # whether a sentence ends
    periods: Array = UNTAUGHT  # whether a period inside a sentence joins the word before it

    @classmethod
    def of(cls, corpus: Corpus, vocabulary: Vocabulary, habits: "Habits") -> "Learned":
        """Cut the corpus's own text, and learn from where its words and sentences end."""
        texts = list(text_to_learn_from(corpus).pieces())
        cutter = Cutter(vocabulary, habits, Contractions(habits.contractions), forget=1)
        seams = UNTAUGHT
        if habits.is_unspaced:
            seams = learn_seams((text, cutter.seams(text.text)) for text in texts)
        traits = word_traits(vocabulary, forget=1)
        cuts = ((text, cutter.cut(text.text, seams)) for text in texts)
        lessons = ((text, cut, Gaps.of(cut, traits, habits.dots_ordinals)) for text, cut in cuts)
        return cls(seams, *learn_sentences(lessons))


@dataclass(frozen=True)
class Habits(Conventions):
    """How a training corpus was cut into words and sentences.

    Attributes
    ----------
    contractions : sequence of sequence of str
        Each form that stands for several words, followed by them.
    learned : Learned
    """

    contractions: Sequence[Sequence[str]] = ()
    learned: Learned = field(default=Learned(), compare=False, repr=False)

    @classmethod
    def of(cls, corpus: Corpus, vocabulary: Vocabulary) -> "Habits":
        """Observe a corpus."""
        conventions = vars(Conventions.observed(corpus, vocabulary))
        habits = cls(**conventions, contractions=choose_contractions(corpus, vocabulary))
        if corpus.first.sum() < _FEWEST_SENTENCES:
            return habits
        return replace(habits, learned=Learned.of(corpus, vocabulary, habits))

    @classmethod
    def restore(cls, stored: Stored) -> "Habits":
        """Rebuild what `arrays` saved."""
        hyphens, ordinals, phrases, unspaced = stored.array("habits", "b", 4).tolist()
        contractions = [line.split("\t") for line in stored.strings("contractions")]
        check_contractions(contractions)
        learned = Learned(*(stored_weights(stored, f"cut_{name}") for name in Learned._fields))
        return cls(hyphens, ordinals, phrases, unspaced, contractions, learned)

    def arrays(self) -> dict[str, Array]:
        """Return what a model file keeps."""
        flags = [self.splits_hyphens, self.dots_ordinals, self.has_phrases, self.is_unspaced]
        contractions = pack_strings(map("\t".join, self.contractions))
        learned = {f"cut_{name}": one for name, one in self.learned._asdict().items() if len(one)}
        return {"habits": np.array(flags), "contractions": contractions, **learned}


class Tokeniser:
    """Cuts prose into sentences and words. Nothing that it decides depends on another paragraph."""

    def __init__(self, vocabulary: Vocabulary, habits: Habits) -> None:
        self._vocabulary = vocabulary
        self.habits = habits

    @functools.cached_property
    def _expander(self) -> Contractions:
        return Contractions(self.habits.contractions)

    @functools.cached_property
    def _cutter(self) -> Cutter:
        return Cutter(self._vocabulary, self.habits, self._expander)

    @functools.cached_property
    def _traits(self) -> Array:
        return word_traits(self._vocabulary)

    def split(self, text: bytes, as_written: bool = False) -> tuple[Batch, Surface]:
        """Cut valid UTF-8 into sentences of words.

        A word with spaces, such as "10 000", has one in each gap, however it was wrapped. The
        text in the batch is changed to match, unless the surface is to be `as_written`.
        """
        habits = self.habits
        cut = self._cutter.cut(text, habits.learned.seams)
        data, tokens, is_loose = cut
        gaps = Gaps.of(cut, self._traits, habits.dots_ordinals)
        gaps.decide(tokens.joints, habits.learned.ends, habits.learned.periods)
        written = tokens.starts, tokens.ends
        if is_loose:
            closed, starts, ends = data.copy(), tokens.starts.copy(), tokens.ends.copy()
            close_gaps(closed, alphabet(), starts, ends)
            if as_written:
                data, starts, ends = np.append(data, closed), starts + len(data), ends + len(data)
            else:
                data, written = closed, (starts, ends)
            data.flags.writeable = False  # or the kernels that read it would compile again
            tokens = tokens._replace(starts=starts, ends=ends)
        return self._expander.expand(data, len(text), tokens, written)

    def last_cut(self, text: bytes, opens_sentence: bool) -> int:
        """Return a late sentence's start, at which a cut changes no word and no sentence; or 0.

        The text is a part of a longer one, and may begin anywhere unless it `opens_sentence`.
        Decisions look at the words around them, so each cut is tried out.
        """
        whole = self._layout(text)
        firsts = np.flatnonzero(whole[2])
        is_sure = (firsts >= _MARGIN) & (firsts < whole.shape[1] - _MARGIN)
        # Where a sentence is cut for its length depends on where it began.
        is_sure &= opens_sentence | (np.diff(firsts, prepend=0) < LONGEST_SENTENCE // 2)
        cuts = whole[0, firsts[is_sure]][::-1][:_CUTS_TO_TRY].tolist()
        for cut in cuts:
            halves = self._layout(text[:cut] + _BLANK_LINE + text[cut:])
            halves[:2, halves[0] > cut] -= len(_BLANK_LINE)
            if np.array_equal(halves, whole):
                return int(cut)
        # Only a text that repeats itself goes on failing, and memory must stay bounded.
        return int(cuts[0]) if cuts and len(text) > _HOPELESS_BYTES else 0

    def _layout(self, text: bytes) -> Array:
        """Return (3, n_words): the two ends of each word's token, and if it starts a sentence."""
        batch, surface = self.split(text, as_written=True)
        first = np.zeros(len(batch.starts), np.uint32)
        first[batch.bounds[:-1]] = 1
        return np.array([surface.starts, surface.ends, first])
