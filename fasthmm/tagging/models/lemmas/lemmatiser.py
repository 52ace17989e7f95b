"""The lemma of a word with a given tag."""

import functools

import numpy as np

from fasthmm.arrays import Array, Ints, frozen
from fasthmm.tagging import buffers
from fasthmm.tagging.models.lemmas.edits import KNOWN_WEIGHT, N_CASINGS, Endings, casings, groups_of
from fasthmm.tagging.models.lemmas.texts import Texts
from fasthmm.tagging.models.loops.write_lemmas import EDIT, LemmaTables, text_keys, write_lemmas
from fasthmm.tagging.models.memory import Lender, Memory
from fasthmm.tagging.text.alphabet import spellings
from fasthmm.tagging.text.batch import PADDING, Batch
from fasthmm.tagging.text.corpus import BLANK, Corpus
from fasthmm.tagging.text.loops.spelling import BASE
from fasthmm.tagging.text.stored import Stored, narrowed
from fasthmm.tagging.text.tables import Tally, hash_table
from fasthmm.tagging.text.vocabulary import Vocabulary

_FIRST_BYTES, _MOST_BYTES = 1 << 20, 1 << 24  # of remembered lemmas


class Lemmatiser:
    """Gives a word and tag of the corpus their commonest lemma, and edits any other word.

    Parameters
    ----------
    vocabulary : Vocabulary
    lemmas : Texts
    known : ndarray of shape (3, n)
        The word, the tag and the number of the lemma.
    endings : Endings
    """

    def __init__(
        self, vocabulary: Vocabulary, lemmas: Texts, known: Ints, endings: Endings
    ) -> None:
        self._vocabulary, self._lemmas = vocabulary, lemmas
        self._known, self._endings = known, endings
        self._memories = Lender(self._new_memory)

    @classmethod
    def train(cls, corpus: Corpus, vocabulary: Vocabulary) -> "Lemmatiser | None":
        """Learn a corpus's lemmas, if it has any."""
        if corpus.lemmas is None:
            return None
        names, ids = corpus.lemmas
        is_blank = np.array([name in (BLANK, "") for name in names] + [True])
        if not (given := ~is_blank[ids]).any():
            return None
        lemmas = [name or BLANK for name in names]
        try:
            Batch.of_sentences([lemmas])
        except ValueError as error:
            raise ValueError(f"among the lemmas, {error}") from None
        tally = Tally.of([corpus.word_ids[given], corpus.tag_ids[given], ids[given]])
        cells = tally.cells[:, np.argsort(-tally.counts, kind="stable")]
        _, firsts = np.unique(cells[0] * len(corpus.tags) + cells[1], return_index=True)
        words, tags, numbers = known = cells[:, firsts]
        endings = Endings.learn(
            [corpus.words[word] for word in words.tolist()],
            [lemmas[number] for number in numbers.tolist()],
            groups_of(spellings(vocabulary.batch.take(words)), tags),
        )
        return cls(vocabulary, Texts.of(lemmas), known, endings)

    @classmethod
    def restore(cls, stored: Stored, vocabulary: Vocabulary) -> "Lemmatiser":
        """Rebuild what `arrays` saved."""
        lemmas, n_tags = Texts.restore(stored, "lemmas"), len(vocabulary.tags)
        if not lemmas.sizes.all():
            raise ValueError("a lemma is empty")
        words = stored.indices("lemma_words", len(vocabulary.word_counts), None)
        tags = stored.indices("lemma_tags", n_tags, len(words))
        numbers = stored.indices("lemma_numbers", len(lemmas.spans), len(words))
        known = np.array([words, tags, numbers])
        return cls(vocabulary, lemmas, known, Endings.restore(stored, n_tags))

    def arrays(self) -> dict[str, Array]:
        """Return what a model file keeps."""
        names = "lemma_words", "lemma_tags", "lemma_numbers"
        known = dict(zip(names, map(narrowed, self._known), strict=True))
        return {"lemmas": self._lemmas.data} | known | self._endings.arrays()

    def lemmas_of(self, batch: Batch, tags: Array) -> Batch:
        """Return each token's lemma, given its tag's number. Threads may call this at once."""
        if np.shape(tags) != batch.starts.shape:
            raise ValueError(
                f"{len(batch.starts):,} tokens need as many tags; got {np.shape(tags)}"
            )
        with self._memories.lend() as memory:
            return memory.lemmas_of(batch, np.require(tags, np.int16, ["C", "W"]))

    def _new_memory(self) -> "_LemmaMemory":
        longest = max(
            texts.sizes.max(initial=0) for texts in (self._lemmas, self._endings.suffixes)
        )
        return _LemmaMemory(self._tables, int(longest))

    @functools.cached_property
    def _tables(self) -> LemmaTables:
        (words, tags, numbers), endings = self._known, self._endings
        lemmas = self._lemmas._replace(spans=self._lemmas.spans[numbers])
        known = _with_tags(self._vocabulary.spellings.exact[words], tags)

        keys = _keys(endings.endings, endings.groups)
        firsts = np.flatnonzero(np.diff(keys, prepend=~keys[:1]))
        sizes = np.minimum(np.diff(firsts, append=len(keys)), 255)
        edits = np.empty(len(keys), EDIT)
        edits["start"], edits["end"] = endings.suffixes.spans.T
        edits["casing"], edits["cut"] = endings.casings, endings.cuts
        edits["share"] = endings.shares
        return LemmaTables(
            hash_table(known, lemmas.spans[:, 0] << 32 | lemmas.spans[:, 1]),
            lemmas.data,
            hash_table(_keys(lemmas, tags), numbers),
            hash_table(keys[firsts], firsts << 8 | sizes),
            edits,
            endings.suffixes.data,
            KNOWN_WEIGHT,
        )


class _LemmaMemory(Memory):
    """Lemmas by spelling and tag, for one thread at a time. An entry is ``end << 32 | start``.

    Bytes that were handed out never change, so they outlive the loan of this memory.
    """

    _words_at_once = 8192

    def __init__(self, tables: LemmaTables, longest_text: int) -> None:
        self._tables, self._longest_text = tables, longest_text
        super().__init__()

    def lemmas_of(self, batch: Batch, tags: Array) -> Batch:
        if self._used > _MOST_BYTES:
            self._clear(self._capacity)
        entries = self._entries(batch, tags)
        starts, ends = (buffers.empty(len(entries), np.uint32) for _ in range(2))
        starts[:], ends[:] = entries.view(np.uint32).reshape(-1, 2).T
        data = frozen(self._data[: self._used + len(PADDING)], np.uint8)
        return Batch(data, starts, ends, batch.bounds)

    def _forget(self, capacity: int) -> None:
        self._data: Array = np.zeros(_FIRST_BYTES, np.uint8)
        self._used = 0

    def _learn(self, words: Batch, marks: Array, entries: Ints) -> None:
        data, spans = Texts.of(casings(_joined(words)))
        room = len(data) + len(entries) * self._longest_text + len(PADDING)
        if self._used + room > len(self._data):
            earlier, self._data = self._data, np.zeros(2 * self._used + room, np.uint8)
            self._data[: self._used] = earlier[: self._used]
        spelled, tags = spellings(words), marks.astype(np.int64)
        facts = _with_tags(spelled.exact, tags), groups_of(spelled, tags), tags
        ways, out = spans.reshape(N_CASINGS, -1, 2), (self._data, self._used, entries)
        self._used = write_lemmas(data, ways, *facts, self._tables, *out)


def _with_tags(keys: Array, tags: Ints) -> Array:
    return keys * BASE + tags.astype(np.uint64)


def _keys(texts: Texts, seeds: Ints) -> Array:
    keys = np.empty(len(seeds), np.uint64)
    text_keys(*texts, np.array(seeds, np.int64), keys)
    return keys


def _joined(words: Batch) -> str:
    """Return words with NULs between them, so that one call changes the case of all."""
    sizes = (words.ends + 1 - words.starts).astype(np.int64)
    ends = np.cumsum(sizes)
    places = np.repeat(words.ends + 1 - ends, sizes) + np.arange(ends[-1])
    joined = np.maximum(words.data.take(places), 1)
    joined[ends - 1] = 0
    return bytes(joined[:-1]).decode(errors="surrogatepass")
