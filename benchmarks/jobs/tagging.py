"""The tagger, on a made-up language so that it needs no corpus."""

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np

from benchmarks.jobs.job import Call, Job

_N_TAGS = 17
_SENTENCE_LENGTH = 20
_TRAINING_TOKENS = 10_000

Sentence = list[tuple[str, str]]


@functools.cache
def _corpus(n_tokens: int, seed: int) -> list[Sentence]:
    """Draw tags from a chain and stems from Zipf's law; a word's ending hints at its tag."""
    moves = np.random.default_rng(0).dirichlet(np.full(_N_TAGS, 0.2), _N_TAGS).cumsum(axis=1)
    rng = np.random.default_rng(seed)
    tags = np.zeros((n_tokens // _SENTENCE_LENGTH, _SENTENCE_LENGTH), dtype=int)
    for t in range(1, _SENTENCE_LENGTH):
        tags[:, t] = (moves[tags[:, t - 1], :-1] < rng.random((len(tags), 1))).sum(axis=1)
    spell = str.maketrans("0123456789", "aeioubdklm")
    return [
        [
            (f"{stem}{tag // 2}".translate(spell) + "nrstvwxyz"[tag // 2], f"T{tag}")
            for stem, tag in zip(rng.zipf(1.5, len(row)), row, strict=True)
        ]
        for row in tags
    ]


@dataclass(frozen=True)
class Tagging(Job):
    """`train` on tagged sentences, or `predict` on lists of words, per token."""

    operation: str
    smoothing: str
    n_tokens: int

    @property
    def size(self) -> int:
        return self.n_tokens

    def fasthmm(self) -> Call:
        from fasthmm import Tagger

        gold = _corpus(self.n_tokens, seed=1)
        words = [[word for word, _ in sentence] for sentence in gold]
        tags = np.array([[tag for _, tag in sentence] for sentence in gold])

        def check(found: Any) -> None:
            if (accuracy := np.mean(np.array(found) == tags)) < 0.7:
                raise AssertionError(f"the accuracy is {accuracy:.1%}")

        if self.operation == "train":
            return Call(
                lambda: Tagger.train(gold, smoothing=self.smoothing),
                lambda tagger: check(tagger.predict(words)),
            )
        tagger = Tagger.train(_corpus(_TRAINING_TOKENS, seed=2), smoothing=self.smoothing)
        return Call(lambda: tagger.predict(words, n_jobs=1), check)
