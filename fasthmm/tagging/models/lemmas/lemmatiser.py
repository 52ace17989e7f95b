"""The lemma of a word with a given tag."""

import functools
from collections.abc import Sequence

import numpy as np

from fasthmm.arrays import Array, Ints, frozen
from fasthmm.tagging import buffers
from fasthmm.tagging.models.lemmas.edits import N_CASINGS, Endings, casings, groups_of
from fasthmm.tagging.models.loops.choose_edits import Edits, choose_edits, text_keys
from fasthmm.tagging.models.memory import Lender, Memory
from fasthmm.tagging.text.alphabet import spellings
from fasthmm.tagging.text.batch import PADDING, Batch
from fasthmm.tagging.text.corpus import BLANK, Corpus
from fasthmm.tagging.text.loops.spelling import BASE
from fasthmm.tagging.text.stored import Stored, narrowed, pack_strings
from fasthmm.tagging.text.tables import Tally, hash_table, values_of
from fasthmm.tagging.text.vocabulary import Vocabulary

_KNOWN_WEIGHT = 300.0
_FIRST_BYTES = 1 << 20


class Lemmatiser:
    """Gives a word and tag of the corpus their commonest lemma, and edits any other word.

    Parameters
    ----------
    vocabulary : Vocabulary
    lemmas : sequence of str
    known : ndarray of shape (3, n)
        The word, the tag and the number of the lemma.
    endings : Endings
    """

    def __init__(
        self, vocabulary: Vocabulary, lemmas: Sequence[str], known: Ints, endings: Endings
    ) -> None:
        self._vocabulary, self._lemmas = vocabulary, lemmas
        self._known, self._endings = known, endings
        self._memories = Lender(functools.partial(_LemmaMemory, self))

    @classmethod
    def train(cls, corpus: Corpus, vocabulary: Vocabulary) -> "Lemmatiser | None":
        """Learn a corpus's lemmas, if it has any."""
        if corpus.lemmas is None:
            return None
        names, ids = corpus.lemmas
        is_blank = np.array([name in (BLANK, "") for name in names] + [True])
        if not (given := ~is_blank[ids]).any():
            return None
        if any("\0" in name for name in names):
            raise ValueError("a lemma holds a NUL character")
        tally = Tally.of([corpus.word_ids[given], corpus.tag_ids[given], ids[given]])
        cells = tally.cells[:, np.argsort(-tally.counts, kind="stable")]
        _, firsts = np.unique(cells[0] * len(corpus.tags) + cells[1], return_index=True)
        words, tags, lemmas = known = cells[:, firsts]
        endings = Endings.learn(
            [corpus.words[word] for word in words.tolist()],
            [names[lemma] for lemma in lemmas.tolist()],
            groups_of(spellings(vocabulary.batch.take(words)), tags),
        )
        return cls(vocabulary, [name or BLANK for name in names], known, endings)

    @classmethod
    def restore(cls, stored: Stored, vocabulary: Vocabulary) -> "Lemmatiser":
        """Rebuild what `arrays` saved."""
        lemmas, n_tags = stored.strings("lemmas"), len(vocabulary.tags)
        if not all(lemmas):
            raise ValueError("a lemma is empty")
        words = stored.indices("lemma_words", len(vocabulary.word_counts), None)
        tags = stored.indices("lemma_tags", n_tags, len(words))
        numbers = stored.indices("lemma_numbers", len(lemmas), len(words))
        known = np.array([words, tags, numbers])
        return cls(vocabulary, lemmas, known, Endings.restore(stored, n_tags))

    def arrays(self) -> dict[str, Array]:
        """Return what a model file keeps."""
        names = "lemma_words", "lemma_tags", "lemma_numbers"
        known = dict(zip(names, map(narrowed, self._known), strict=True))
        return {"lemmas": pack_strings(self._lemmas)} | known | self._endings.arrays()

    def lemmas_of(self, batch: Batch, tags: Array) -> Batch:
        """Return each token's lemma, given its tag's number. Threads may call this at once."""
        with self._memories.lend() as memory:
            return memory.lemmas_of(batch, np.require(tags, np.int16, "CW"))

    def work_out(self, words: Batch, tags: Ints) -> tuple[Array, Ints]:
        """Return the bytes of the words' lemmas, end to end, and the size of each."""
        table, lemma_spans, edits = self._tables
        # A NUL goes after each word, so that Python changes the case of all in one call.
        joined = np.maximum(_gathered(words.data, words.starts, words.ends + 1), 1)
        joined[np.cumsum(words.ends + 1 - words.starts) - 1] = 0
        data, spans = _packed(casings(joined[:-1].tobytes().decode(errors="surrogatepass")))
        spelled = spellings(words)
        parts = np.empty((len(tags), 2, 2), np.int64)
        groups = groups_of(spelled, tags)
        choose_edits(data, spans.reshape(N_CASINGS, -1, 2), groups, tags, edits, parts)

        known = values_of(table, _with_tags(spelled.exact, tags))
        parts[known >= 0, 0], parts[known >= 0, 1] = 0, lemma_spans[known[known >= 0]]
        parts[:, 1] += len(data)
        starts, ends = parts.reshape(-1, 2).T
        sizes = (ends - starts).reshape(-1, 2).sum(axis=1)
        return _gathered(np.append(data, edits.texts), starts, ends), sizes

    @functools.cached_property
    def _tables(self) -> tuple[Array, Ints, Edits]:
        """The number of the lemma by word and tag, each lemma's span of the texts, and edits."""
        (words, tags, numbers), endings = self._known, self._endings
        texts, spans = _packed([*self._lemmas, *endings.suffixes])
        lemma_keys = _keys(texts, spans[numbers], tags)
        keys = _keys(*_packed(endings.endings), endings.groups)
        firsts = np.flatnonzero(np.append(True, keys[1:] != keys[:-1])[: len(keys)])
        sizes = np.minimum(np.diff(firsts, append=len(keys)), 255)
        edits = Edits(
            hash_table(keys[firsts], firsts << 8 | sizes),
            endings.casings.astype(np.uint8),
            endings.cuts.astype(np.uint8),
            spans[len(self._lemmas) :],
            texts,
            endings.shares.astype(np.float32),
            hash_table(lemma_keys, numbers),
            _KNOWN_WEIGHT,
        )
        known = hash_table(_with_tags(self._vocabulary.spellings.exact[words], tags), numbers)
        return known, spans, edits


class _LemmaMemory(Memory):
    """Lemmas by spelling and tag, for one thread at a time. An entry is ``end << 32 | start``.

    Bytes that were handed out never change, so they outlive the loan of this memory.
    """

    def __init__(self, lemmatiser: Lemmatiser) -> None:
        self._lemmatiser = lemmatiser
        super().__init__()

    def lemmas_of(self, batch: Batch, tags: Array) -> Batch:
        entries = self._entries(batch, tags)
        starts, ends = (buffers.empty(len(entries), np.uint32) for _ in range(2))
        starts[:], ends[:] = entries.view(np.uint32).reshape(-1, 2).T
        data = frozen(self._data[: self._used + len(PADDING)], np.uint8)
        return Batch(data, starts, ends, batch.bounds)

    def _forget(self, capacity: int) -> None:
        self._data: Array = np.zeros(_FIRST_BYTES, np.uint8)
        self._used = 0

    def _learn(self, words: Batch, marks: Array, entries: Ints) -> None:
        lemmas, sizes = self._lemmatiser.work_out(words, marks.astype(np.int64))
        ends = self._used + np.cumsum(sizes)
        if (needed := int(ends[-1]) + len(PADDING)) > len(self._data):
            self._data = np.pad(self._data, (0, needed))
        self._data[self._used : ends[-1]] = lemmas
        self._used = int(ends[-1])
        entries[:] = ends << 32 | ends - sizes


def _with_tags(keys: Array, tags: Ints) -> Array:
    return keys * BASE + tags.astype(np.uint64)


def _packed(texts: Sequence[str]) -> tuple[Array, Ints]:
    """Return texts as bytes, and the spans (n, 2) of what NULs keep apart in them."""
    data = pack_strings(texts)
    ends = np.flatnonzero(data == 0)
    return data, np.column_stack([np.append(0, ends + 1)[:-1], ends])


def _keys(data: Array, spans: Ints, seeds: Ints) -> Array:
    keys = np.empty(len(spans), np.uint64)
    text_keys(data, spans, np.array(seeds, np.int64), keys)
    return keys


def _gathered(data: Array, starts: Array, ends: Array) -> Array:
    """Return spans of bytes, end to end."""
    sizes = (ends - starts).astype(np.int64)
    shifts = np.repeat(ends - np.cumsum(sizes), sizes)
    return data[shifts + np.arange(len(shifts))]
