"""The peer taggers. Each trains on tagged sentences, and returns how it tags lists of words."""

import itertools
from collections.abc import Callable, Iterator

from benchmarks import contenders as by
from benchmarks.jobs.corpora import Sentence, words_of
from benchmarks.jobs.job import scratch_folder

Predict = Callable[[list[list[str]]], list[list]]


def _rustling(train: list[Sentence]) -> Predict:
    from rustling.hmm import HiddenMarkovModel

    tags = [[tag for _, tag in sentence] for sentence in train]
    model = HiddenMarkovModel(n_states=len(set(itertools.chain(*tags))), gamma=0.01)
    model.fit(words_of(train), tags)
    return model.predict


def _tnt(train: list[Sentence]) -> Predict:
    from nltk.tag.tnt import TnT

    model = TnT(C=True)
    model.train([list(sentence) for sentence in train])
    return lambda sentences: [[tag for _, tag in model.tag(words)] for words in sentences]


def _crf_features(words: list[str]) -> Iterator[list[str]]:
    lowered = ["<s>", *(word.lower() for word in words), "</s>"]
    for word, before, lower, after in zip(words, lowered, lowered[1:], lowered[2:], strict=False):
        kinds = (
            "X" if c.isupper() else "x" if c.isalpha() else "9" if c.isdigit() else c for c in word
        )
        shape = "".join(kind for kind, _ in itertools.groupby(kinds))
        yield [
            *("bias", f"word={lower}", f"shape={shape}", f"before={before}", f"after={after}"),
            *(f"before3={before[-3:]}", f"after3={after[-3:]}"),
            *(f"suffix{size}={lower[-size:]}" for size in range(1, 6)),
            *(f"prefix{size}={lower[:size]}" for size in range(1, 5)),
            *(f"trigram={lower[i : i + 3]}" for i in range(1, len(lower) - 3)),
        ]


def _crfsuite(train: list[Sentence]) -> Predict:
    import pycrfsuite

    trainer, model = pycrfsuite.Trainer(verbose=False), pycrfsuite.Tagger()
    for words, sentence in zip(words_of(train), train, strict=True):
        trainer.append(_crf_features(words), [tag for _, tag in sentence])
    trainer.set_params({"c1": 0.05, "c2": 0.05, "max_iterations": 100})
    path = str(scratch_folder() / "model")
    trainer.train(path)
    model.open(path)
    return lambda sentences: [model.tag(_crf_features(words)) for words in sentences]


TRAINERS = {by.RUSTLING: _rustling, by.TNT: _tnt, by.CRFSUITE: _crfsuite}
