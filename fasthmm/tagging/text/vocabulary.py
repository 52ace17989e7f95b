"""The words and tags of a model, and how often they were seen together."""

import functools
import re
from collections.abc import Sequence

import numpy as np

from fasthmm.arrays import Array, Ints
from fasthmm.tagging.text.alphabet import spellings
from fasthmm.tagging.text.batch import Batch
from fasthmm.tagging.text.corpus import Corpus
from fasthmm.tagging.text.lexicon import Lexicon
from fasthmm.tagging.text.loops.spelling import UPPER
from fasthmm.tagging.text.stored import Stored, pack_strings, pack_tally
from fasthmm.tagging.text.tables import Tally, hash_table, row_starts, values_of

MAX_TAGS = 8192
MAX_TAG_BYTES = 1024

_BAD_IN_TAG = re.compile(r"[\x00-\x20]")


class Vocabulary:
    """Words, tags and their counts.

    Parameters
    ----------
    words, tags : sequence of str
    tally : Tally
        Counts by (form, tag). A form is ``2 * word + 1`` for a capitalised word that starts a
        sentence, else ``2 * word``.

    Attributes
    ----------
    family_of : ndarray of shape (n_words,)
        Each word's family, which is all its casings.
    family_tally : Tally
        Counts by (family, tag).
    """

    def __init__(self, words: Sequence[str], tags: Sequence[str], tally: Tally) -> None:
        _check_tags(tags)
        self.words = list(words)
        self.tags = tuple(tags)
        self.tally = tally
        self.batch = Batch.of_sentences([self.words])
        self.spellings = spellings(self.batch)
        self.family_keys, self.family_of = np.unique(self.spellings.folded, return_inverse=True)
        forms, tag_ids = tally.cells
        self.family_tally = Tally.of([self.family_of[forms // 2], tag_ids], tally.counts)
        self.word_counts = np.bincount(forms // 2, tally.counts, len(words))
        self.family_counts = np.bincount(self.family_of, self.word_counts)
        self.tag_counts = np.bincount(tag_ids, tally.counts, len(tags)).astype(np.float64)
        if not (self.word_counts > 0).all():
            raise ValueError("a word has no tag")

    @classmethod
    def of(cls, corpus: Corpus) -> "Vocabulary":
        """Count the words of a corpus."""
        capitalised = spellings(Batch.of_sentences([corpus.words])).first_kind == UPPER
        forms = 2 * corpus.word_ids + (corpus.first & capitalised[corpus.word_ids])
        return cls(corpus.words, corpus.tags, Tally.of([forms, corpus.tag_ids]))

    @classmethod
    def restore(cls, stored: Stored) -> "Vocabulary":
        """Rebuild what `arrays` saved."""
        words, tags = stored.strings("words"), stored.strings("tags")
        return cls(words, tags, stored.tally("lexicon", 2 * len(words), len(tags)))

    def arrays(self) -> dict[str, Array]:
        """Return what a model file keeps."""
        names = {"words": pack_strings(self.words), "tags": pack_strings(self.tags)}
        return names | pack_tally("lexicon", self.tally)

    @functools.cached_property
    def lexicon(self) -> Lexicon:
        """The vocabulary as kernels read it."""
        forms, form_tags = self.tally.cells
        families, family_tags = self.family_tally.cells
        n_families = len(self.family_keys)
        family_values = np.arange(n_families) << 16 | _commonest_tags(self.family_tally)
        # A model file may list two spellings of one word; the commoner comes last, and stays.
        order = np.argsort(self.word_counts, kind="stable")
        return Lexicon(
            hash_table(self.spellings.exact[order], order),
            row_starts(forms, 2 * len(self.words)).astype(np.uint32),
            form_tags.astype(np.uint16),
            self.tally.counts.astype(np.float32),
            hash_table(self.family_keys, family_values, room=2),
            row_starts(families, n_families).astype(np.uint32),
            family_tags.astype(np.uint16),
            self.family_tally.counts.astype(np.float32),
        )

    @functools.cached_property
    def word_tally(self) -> Tally:
        """Counts by (word, tag)."""
        forms, tags = self.tally.cells
        return Tally.of([forms // 2, tags], self.tally.counts)

    def find(self, batch: Batch) -> Ints:
        """Return each token's word number, or -1 for an unknown word."""
        return values_of(self.lexicon.words, spellings(batch).exact)

    def most_frequent_tags(self, word_ids: Ints) -> Ints:
        """Return each word's commonest tag; for -1, the commonest tag of all."""
        return np.append(_commonest_tags(self.word_tally), self.tag_counts.argmax())[word_ids]


def _commonest_tags(tally: Tally) -> Ints:
    """Return the tag with the largest count in each row; in a tie, the first."""
    rows, tags = tally.cells
    starts = np.flatnonzero(np.diff(rows, prepend=-1))
    best = np.flatnonzero(tally.counts == np.maximum.reduceat(tally.counts, starts)[rows])
    return np.asarray(tags[best[np.diff(rows[best], prepend=-1) > 0]])


def _check_tags(tags: Sequence[str]) -> None:
    if len(tags) > MAX_TAGS:
        raise ValueError(
            f"there are {len(tags):,} distinct tags, and the limit is {MAX_TAGS:,}: "
            "are words and tags the right way round?"
        )
    for tag in tags:
        if not tag or _BAD_IN_TAG.search(tag) or len(tag.encode()) > MAX_TAG_BYTES:
            raise ValueError(
                f"a tag must be 1 to {MAX_TAG_BYTES:,} bytes with no white space; got {tag!r:.60}"
            )
    if len(set(tags)) < len(tags):
        raise ValueError("a tag is listed twice")
