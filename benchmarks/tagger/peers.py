"""The taggers that are compared. Each trains on tagged sentences, and returns how it tags lists."""

import importlib.util
import itertools
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from benchmarks.tagger.data import words_of
from fasthmm.tagging import Tagger
from fasthmm.tagging.corpus import TaggedWords

Predict = Callable[[list[list[str]]], list[list[str]]]

OURS, RUSTLING, TNT, CRFSUITE = "fasthmm", "rustling HMM", "NLTK TnT", "CRFsuite"


def _fasthmm(train: list[TaggedWords]) -> Predict:
    tagger = Tagger.train(train)
    return lambda sentences: tagger.predict(sentences, n_jobs=1)


def _rustling(train: list[TaggedWords]) -> Predict:
    from rustling.hmm import HiddenMarkovModel

    tags = [[tag for _, tag in sentence] for sentence in train]
    model = HiddenMarkovModel(n_states=len(set(itertools.chain(*tags))), gamma=0.01)
    model.fit(words_of(train), tags)
    # It returns state numbers; `name_states` names them, outside the timing.
    return model.predict


def name_states(predicted: list[list], train: list[TaggedWords]) -> list[list[str]]:
    """Turn rustling's state numbers, which follow the sorted tags, into tags."""
    names = dict(enumerate(sorted({tag for sentence in train for _, tag in sentence})))
    return [[names.get(state, state) for state in states] for states in predicted]


def _tnt(train: list[TaggedWords]) -> Predict:
    from nltk.tag.tnt import TnT

    model = TnT(C=True)
    model.train([list(sentence) for sentence in train])
    return lambda sentences: [[tag for _, tag in model.tag(words)] for words in sentences]


def _crf_features(words: list[str]) -> list[list[str]]:
    lowered = ["<s>", *(word.lower() for word in words), "</s>"]
    rows = []
    for word, before, lower, after in zip(words, lowered, lowered[1:], lowered[2:], strict=False):
        kinds = (
            "X" if c.isupper() else "x" if c.isalpha() else "9" if c.isdigit() else c for c in word
        )
        shape = "".join(kind for kind, _ in itertools.groupby(kinds))
        rows.append(
            [
                *("bias", f"word={lower}", f"shape={shape}", f"before={before}", f"after={after}"),
                *(f"before3={before[-3:]}", f"after3={after[-3:]}"),
                *(f"suffix{size}={lower[-size:]}" for size in range(1, 6)),
                *(f"prefix{size}={lower[:size]}" for size in range(1, 5)),
                *(f"trigram={lower[i : i + 3]}" for i in range(1, len(lower) - 3)),
            ]
        )
    return rows


def _crfsuite(train: list[TaggedWords]) -> Predict:
    import pycrfsuite

    trainer = pycrfsuite.Trainer(verbose=False)
    for words, sentence in zip(words_of(train), train, strict=True):
        trainer.append(_crf_features(words), [tag for _, tag in sentence])
    trainer.set_params({"c1": 0.05, "c2": 0.05, "max_iterations": 100})
    model = pycrfsuite.Tagger()
    with tempfile.TemporaryDirectory() as folder:
        trainer.train(str(Path(folder, "model")))
        model.open(str(Path(folder, "model")))
    return lambda sentences: [model.tag(_crf_features(words)) for words in sentences]


_PEERS = {
    OURS: ("fasthmm", _fasthmm),
    RUSTLING: ("rustling", _rustling),
    TNT: ("nltk", _tnt),
    CRFSUITE: ("pycrfsuite", _crfsuite),
}


def installed(*names: str) -> dict[str, Callable[[list[TaggedWords]], Predict]]:
    """Return the trainers of the named taggers, or of all; a missing one is only reported."""
    found = {}
    for name in names or _PEERS:
        module, train = _PEERS[name]
        if importlib.util.find_spec(module):
            found[name] = train
        else:
            print(f"{name} is skipped: {module} is not installed", file=sys.stderr)
    return found
