"""The tagger, as Python programs use it."""

import functools
import itertools
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from importlib import resources
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from fasthmm.arrays import Array
from fasthmm.errors import ImpossibleSequenceError
from fasthmm.inference.threads import run_in_order, thread_count
from fasthmm.storage.archive import Archive, write_archive
from fasthmm.storage.atomic import StrPath
from fasthmm.storage.loading import opened, reduced
from fasthmm.tagging.arguments import as_name, check_text, check_words
from fasthmm.tagging.formats.errors import located
from fasthmm.tagging.formats.parsing import Block
from fasthmm.tagging.formats.text import Text
from fasthmm.tagging.models.layers import Layer, Layers, with_lexicon
from fasthmm.tagging.models.model import Decoded, first_impossible
from fasthmm.tagging.models.saving import from_archive, to_archive
from fasthmm.tagging.models.training import train_layers
from fasthmm.tagging.models.trellis import Trellis
from fasthmm.tagging.options import Column, Decoder, Reading, Smoothing, check_choice
from fasthmm.tagging.text.batch import Batch, by_sentence
from fasthmm.tagging.text.corpus import TaggedWords
from fasthmm.tagging.text.tokeniser import Habits, Tokeniser

if TYPE_CHECKING:
    from fasthmm.markov import MarkovChain
    from fasthmm.tagging.annotation import Annotations
    from fasthmm.tagging.models.lemmas.lemmatiser import Lemmatiser

ENGLISH_MODEL = Path(__file__).parent / "models" / "english.npz"

_SENTENCES_AT_ONCE = 2048


class Tagger:
    """A hidden Markov part-of-speech tagger. Several threads may use one at once.

    Get one from `train`, `load`, `english` or `from_tables`.

    Attributes
    ----------
    tags : tuple of str
        In the order in which training first met them.
    column : {"upos", "xpos", "upos+feats"}
        Where its tags belong in CoNLL-U.
    columns : tuple of str
        That column, and then those of its other layers of tags; see `layer`.
    has_lemmas : bool
    model : Model
        The HMM. A classic one has `startprob`, `transmat` and `log_emissions`.
    tokeniser : Tokeniser
    """

    __module__ = "fasthmm"

    def __init__(self, layers: Layers, tokeniser: Tokeniser, column: Column) -> None:
        self._layers, self.tokeniser, self.column = layers, tokeniser, column
        self.columns = (column, *(other for other in layers if other != column))
        self.model = layers[column].model()
        self.has_lemmas = layers[column].lemmatiser is not None
        self.tags = self.model.vocabulary.tags
        self._names = np.array(self.tags, object)

    @classmethod
    def train(
        cls,
        tagged_sentences: Iterable[TaggedWords],
        smoothing: Smoothing = "guesser",
        *,
        alpha: float | None = None,
        emission_alpha: float | None = None,
        column: Column = "upos",
        progress: Callable[[float], object] | None = None,
    ) -> "Tagger":
        """Train a tagger. The same sentences give the same model.

        Parameters
        ----------
        tagged_sentences : iterable of lists of (word, tag)
            They are read once. Those of a `TaggedCorpus` may bring lemmas and further layers.
        smoothing : {"guesser", "add-alpha", "one-count", "none"}
            The default is the accurate second-order model; the others are first order.
        alpha : float, optional
            What "add-alpha" adds to every count; 1 by default.
        emission_alpha : float, optional
            What it adds to the emission counts instead.
        column : {"upos", "xpos", "upos+feats"}
            Where the tags belong when CoNLL-U is written.
        progress : callable, optional
            It is given the share of the guesser's training that is done.
        """
        options = smoothing, alpha, emission_alpha, progress
        return cls(*train_layers(tagged_sentences, column, *options), column)._warmed()

    @classmethod
    def from_tables(
        cls,
        start: Mapping[str, float],
        transitions: Mapping[str, Mapping[str, float]],
        emissions: Mapping[str, Mapping[str, float]],
    ) -> "Tagger":
        """Build a first-order tagger from probabilities. What is not listed is impossible.

        Parameters
        ----------
        start : mapping
            ``start[tag]``; it sums to 1.
        transitions : mapping of mappings
            ``transitions[tag][next_tag]``; a row sums to 1, or is left out.
        emissions : mapping of mappings
            ``emissions[tag][word]``; a row sums to 1 at most.
        """
        from fasthmm.tagging.models.classic import ClassicModel

        model = ClassicModel.from_tables(start, transitions, emissions)
        return cls({"upos": Layer.of(model)}, Tokeniser(model.vocabulary, Habits()), "upos")

    @classmethod
    def load(cls, path: StrPath | dict[str, Any]) -> "Tagger":
        """Read what `save` wrote. No code in the file is run; a bad one raises ModelFileError.

        Pickles pass a dictionary with a file's content in the place of `path`.
        """
        return cls._of_archive(*opened(path if isinstance(path, dict) else as_name(path)))

    @classmethod
    def english(cls) -> "Tagger":
        """Load the built-in English model, which has Penn tags, a "upos" layer and lemmas."""
        # The package may be in a zip file.
        with resources.as_file(
            resources.files(__package__) / "models" / ENGLISH_MODEL.name
        ) as path:
            # With no warm-up, which would double the wait for one sentence.
            return cls(*from_archive(*opened(path)))

    def save(self, path: StrPath) -> None:
        """Write the tagger atomically, at exactly `path`."""
        write_archive(as_name(path), *self.archive())

    def archive(self) -> Archive:
        """Return what `save` writes."""
        return to_archive(self._layers, self.tokeniser.habits, self.column)

    def layer(self, column: Column) -> "Tagger":
        """Return the tagger that gives the tags of one of `columns`, from the same tokens."""
        check_choice("this model's column", column, list(self.columns))
        return self if column == self.column else type(self)(self._layers, self.tokeniser, column)

    def with_lexicon(self, lexicon: Mapping[str, Iterable[str]]) -> "Tagger":
        """Return a tagger whose words in `lexicon` take only the tags that it lists for them.

        A word in lower case stands for all its casings. Each layer heeds the tags that it has.
        """
        return type(self)(with_lexicon(self._layers, lexicon), self.tokeniser, self.column)

    def resmoothed(self, **values: float) -> "Tagger":
        """Return the tagger that the same counts give with other smoothing values."""
        known = self.model.smoothing_values()
        for name in values.keys() - known.keys():
            raise ValueError(
                f"a {self.model.smoothing_name} model has no smoothing value {name!r}; "
                f"it has {', '.join(known) or 'none'}"
            )
        layer = self._layers[self.column].with_model(self.model.resmoothed(values))
        return type(self)({**self._layers, self.column: layer}, self.tokeniser, self.column)

    @functools.cached_property
    def chain(self) -> "MarkovChain":
        """The first-order Markov chain of the tags."""
        from fasthmm.markov import MarkovChain

        return MarkovChain(self.model.tag_chain(), states=list(self.tags))

    def predict(
        self,
        sentences: Iterable[Sequence[str]],
        decoder: Decoder = "viterbi",
        n_jobs: int | None = None,
    ) -> list[list[str]]:
        """Return each sentence's tags. This is the fast way from lists.

        Parameters
        ----------
        sentences : iterable of lists of str
        decoder : {"viterbi", "posterior"}
            The likeliest path, or each word's likeliest tag.
        n_jobs : int, optional
            The most threads to use; by default every core.

        Raises
        ------
        ImpossibleSequenceError
            If a classic model gives a sentence no path. The default model always has one.
        """
        return self._decode(sentences, decoder, n_jobs, self._tags_of)

    def predict_with_confidence(
        self,
        sentences: Iterable[Sequence[str]],
        decoder: Decoder = "viterbi",
        n_jobs: int | None = None,
    ) -> list[list[tuple[str, float]]]:
        """Return, as `predict` does, each word's tag, paired with its posterior probability."""
        return self._decode(sentences, decoder, n_jobs, self._tags_of, confidence=True)

    def lemmatise(
        self,
        sentences: Iterable[Sequence[str]],
        decoder: Decoder = "viterbi",
        n_jobs: int | None = None,
    ) -> list[list[str]]:
        """Return each sentence's lemmas; the arguments are those of `predict`."""
        lemmas_of = self._lemmatiser().lemmas_of
        return self._decode(
            sentences, decoder, n_jobs, lambda batch, found: lemmas_of(batch, found.tags).words()
        )

    def lemmas_of(self, batch: Batch, tags: Array) -> Batch:
        """Return the lemmas of a batch, given the tags (n_tokens,) that `model` decoded for it."""
        return self._lemmatiser().lemmas_of(batch, tags)

    def tag(self, words: Iterable[str], decoder: Decoder = "viterbi") -> list[tuple[str, str]]:
        """Return one sentence as (word, tag) pairs."""
        return self.tag_sents([words], decoder, n_jobs=1)[0]

    def tag_sents(
        self,
        sentences: Iterable[Iterable[str]],
        decoder: Decoder = "viterbi",
        n_jobs: int | None = None,
    ) -> list[list[tuple[str, str]]]:
        """Return each sentence as (word, tag) pairs; the arguments are those of `predict`."""
        check_words(sentences)
        listed = [words if type(words) is list else _listed(words) for words in sentences]
        pairs = zip(listed, self.predict(listed, decoder, n_jobs), strict=True)
        return [list(zip(words, tags, strict=True)) for words, tags in pairs]

    def tokenise(self, text: str) -> list[list[str]]:
        """Cut prose into sentences of words, as the training corpus was cut."""
        check_text(text)
        with located("text", lambda: 0):
            batch = Block(text.encode(), Text("", Reading(), self.tokeniser)).scanned.batch
        return by_sentence(batch.words(), batch.bounds)

    def tag_text(self, text: str, decoder: Decoder = "viterbi") -> list[list[tuple[str, str]]]:
        """Cut prose into sentences, and return each as (word, tag) pairs."""
        return self.tag_sents(self.tokenise(text), decoder)

    def annotate(
        self,
        texts: Iterable[str | None],
        *,
        column: str | None = None,
        lemmas: bool = False,
        confidence: bool = False,
        decoder: Decoder = "viterbi",
        n_jobs: int | None = None,
    ) -> "Annotations":
        """Tag prose into columns with a row for each token; see `tagging.annotation.annotate`."""
        from fasthmm.tagging.annotation import annotate

        return annotate(self, texts, column, lemmas, confidence, decoder, n_jobs)

    def log_likelihood(self, sentences: Iterable[Sequence[str]]) -> list[float]:
        """Return log P(words) for each sentence, summed over all paths, under a classic model."""
        check_words(sentences)
        return list(map(float, self.model.log_likelihoods(Batch.of_sentences(list(sentences)))))

    def explain(self, words: Sequence[str]) -> Trellis:
        """Return one sentence's trellis: scores, back-pointers and posteriors."""
        check_words(words)
        path = self.predict([words], n_jobs=1)[0]
        batch = Batch.of_sentences([words])
        known = self.model.vocabulary.find(batch) >= 0
        return Trellis(list(words), known.tolist(), self.model.trellis(batch), path)

    def __reduce__(self) -> tuple[Any, ...]:
        return reduced(self.archive(), self.load)

    def __repr__(self) -> str:
        size = f"{len(self.tags):,} tags, {len(self.model.vocabulary.words):,} words"
        return f"<Tagger: {self.model.smoothing_name}, {size}>"

    @classmethod
    def _of_archive(cls, archive: Archive, source: str) -> "Tagger":
        # Pickles of format 1 call this by name.
        return cls(*from_archive(archive, source))._warmed()

    def _warmed(self) -> "Tagger":
        self.model.warm_up()
        return self

    def _lemmatiser(self) -> "Lemmatiser":
        if (lemmatiser := self._layers[self.column].lemmatiser) is None:
            raise ValueError("this model has no lemmas: its training corpus had none")
        return lemmatiser()

    def _tags_of(self, _: Batch, decoded: Decoded) -> list[Any]:
        tags: list[Any] = self._names[decoded.tags].tolist()
        if decoded.confidence is None:
            return tags
        return list(zip(tags, decoded.confidence.tolist(), strict=True))

    def _decode(
        self,
        sentences: Iterable[Sequence[str]],
        decoder: Decoder,
        n_jobs: int | None,
        items_of: Callable[[Batch, Decoded], list[Any]],
        confidence: bool = False,
    ) -> list[list[Any]]:
        check_choice("decoder", decoder, Decoder)
        check_words(sentences)
        results: list[list[Any]] = []

        def decode(group: list[Sequence[str]]) -> tuple[Batch, Decoded]:
            batch = Batch.of_sentences(group)
            return batch, self.model.decode(batch, decoder, confidence)

        def collect(outcome: tuple[Batch, Decoded]) -> None:
            batch, decoded = outcome
            if decoded.tags.min(initial=0) < 0:
                sentence, step, word = first_impossible(self.model, batch, decoded)
                raise ImpossibleSequenceError(len(results) + sentence, step, f", {word!r:.60}")
            results.extend(by_sentence(items_of(batch, decoded), batch.bounds))

        groups = _groups(sentences)
        opening = list(itertools.islice(groups, 2))
        n_threads = thread_count(n_jobs) if len(opening) > 1 or n_jobs == 0 else 1
        run_in_order(decode, itertools.chain(opening, groups), collect, n_threads)
        return results


def _listed(words: Iterable[str]) -> list[str]:
    if type(words) is not tuple:
        check_words(words)
    return list(words)


def _groups(sentences: Iterable[Sequence[str]]) -> Iterator[list[Sequence[str]]]:
    remaining = iter(sentences)
    while group := list(itertools.islice(remaining, _SENTENCES_AT_ONCE)):
        yield group
