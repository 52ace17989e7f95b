"""A component for spaCy's pipelines, which finds it as "fasthmm" through an entry point.

spaCy imports this file whenever it builds a pipeline, so the tagger is imported only on use.
"""

import itertools
from collections.abc import Iterable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any, Self

from spacy.language import Language
from spacy.parts_of_speech import IDS
from spacy.tokens import Doc

if TYPE_CHECKING:
    from fasthmm.tagging.tagger import Tagger

_MODEL_FILE = "model.npz"
_STOPS = frozenset(".!?…。！？")


class Component:
    """Tags spaCy's own tokens: `tag_`, and `pos_`, `morph` and `lemma_` where the model has them.

    Parameters
    ----------
    model : str, optional
        A model file; by default the built-in English model. It is read at the first use, so a
        pipeline that was saved, with the model in it, needs no such file.
    """

    def __init__(self, model: str | None = None) -> None:
        self._model = model
        self._tagger: Tagger | None = None

    @property
    def tagger(self) -> "Tagger":
        """The tagger, which may also be set."""
        from fasthmm.tagging.tagger import Tagger

        if self._tagger is None:
            self._tagger = Tagger.english() if self._model is None else Tagger.load(self._model)
        return self._tagger

    @tagger.setter
    def tagger(self, tagger: "Tagger") -> None:
        self._tagger = tagger

    def __call__(self, doc: Doc) -> Doc:
        """Tag one document."""
        self._annotate([doc])
        return doc

    def pipe(self, docs: Iterable[Doc], batch_size: int = 1000) -> Iterator[Doc]:
        """Tag documents in batches."""
        remaining = iter(docs)
        while batch := list(itertools.islice(remaining, batch_size)):
            self._annotate(batch)
            yield from batch

    def to_disk(self, path: str | Path, exclude: Iterable[str] = ()) -> None:
        """Save the model in a folder."""
        Path(path).mkdir(parents=True, exist_ok=True)
        self.tagger.save(Path(path, _MODEL_FILE))

    def from_disk(self, path: str | Path, exclude: Iterable[str] = ()) -> Self:
        """Load what `to_disk` saved."""
        self._tagger = Component(str(Path(path, _MODEL_FILE))).tagger
        return self

    def to_bytes(self, exclude: Iterable[str] = ()) -> bytes:
        """Return the model's file."""
        with TemporaryDirectory() as folder:
            self.to_disk(folder)
            return Path(folder, _MODEL_FILE).read_bytes()

    def from_bytes(self, content: bytes, exclude: Iterable[str] = ()) -> Self:
        """Load what `to_bytes` returned."""
        with TemporaryDirectory() as folder:
            Path(folder, _MODEL_FILE).write_bytes(content)
            return self.from_disk(folder)

    def _annotate(self, docs: list[Doc]) -> None:
        sentences = [sentence for doc in docs for sentence in _sentences(doc)]
        words = [[token.text.replace("\0", "\ufffd") for token in own] for own in sentences]
        tokens, tagger = list(itertools.chain.from_iterable(sentences)), self.tagger

        def paired(found: list[list[str]]) -> Iterator[tuple[Any, str]]:
            return zip(tokens, itertools.chain.from_iterable(found), strict=True)

        # A language's own tags come last, and so are the ones that stay in `tag_`.
        for column in sorted(tagger.columns):
            for token, tag in paired(tagger.layer(column).predict(words)):
                token.tag_ = tag
                universal, _, features = tag.partition("|")
                if column != "xpos" and universal in IDS:
                    token.pos_ = universal
                    if features:
                        token.set_morph(features)
        if tagger.has_lemmas:
            for token, lemma in paired(tagger.lemmatise(words)):
                token.lemma_ = lemma
        for token in (token for doc in docs for token in doc if token.is_space):
            token.tag_, token.pos_, token.lemma_ = "_SP", "SPACE", token.text


def _sentences(doc: Doc) -> Iterator[list[Any]]:
    """Yield each sentence's tokens, less white space; as marked, or else cut after stops."""
    is_marked, sentence = doc.has_annotation("SENT_START"), list[Any]()
    for token in doc:
        if token.is_space:
            continue
        if sentence and (token.is_sent_start if is_marked else _opens(sentence[-1], token)):
            yield sentence
            sentence = []
        sentence.append(token)
    if sentence:
        yield sentence


def _opens(before: Any, token: Any) -> bool:
    return before.text in _STOPS and not token.is_punct


@Language.factory(  # type: ignore[untyped-decorator]
    "fasthmm",
    default_config={"model": None},
    assigns=["token.tag", "token.pos", "token.morph", "token.lemma"],
)
def make_component(nlp: Language, name: str, model: str | None) -> Component:
    """Build the component, as ``nlp.add_pipe("fasthmm", config={"model": path})`` does."""
    return Component(model)
