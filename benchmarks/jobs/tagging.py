"""Tagging: accuracy, training, lists and files."""

import hashlib
from functools import partial
from itertools import chain, cycle, islice
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks import contenders as by
from benchmarks.contenders import Contender
from benchmarks.jobs.corpora import Sentence, sentences, words_of, write_text
from benchmarks.jobs.job import Answer, Call, scratch_folder
from benchmarks.jobs.taggers import TRAINERS, Predict

_LEAST_ACCURACY = 70


def trained(corpus: str, column: str = "upos", **options: Any) -> Any:
    from fasthmm import Tagger

    return Tagger.train(sentences(corpus, "train", column), column=column, **options)


def _train(corpus: str, who: Contender, **options: Any) -> Predict:
    if who in TRAINERS:
        return TRAINERS[who](sentences(corpus, "train", "upos"))
    return partial(trained(corpus, **options).predict, n_jobs=1)


def _percent_right(predicted: list[list], corpus: str, gold: list[Sentence]) -> float:
    # rustling returns state numbers, which follow the sorted tags.
    names = dict(enumerate(sorted({tag for _, tag in chain(*sentences(corpus, "train"))})))
    pairs = zip(chain(*predicted), chain(*gold), strict=True)
    return 100 * np.mean([names.get(found, found) == tag for found, (_, tag) in pairs])


def _check(predicted: list[list], corpus: str, gold: list[Sentence]) -> None:
    if (percent := _percent_right(predicted, corpus, gold)) < _LEAST_ACCURACY:
        raise AssertionError(f"the accuracy is {percent:.1f}%")


def accuracy(corpus: str, split: str, who: Contender, column: str = "upos", **options: Any) -> Call:
    """Score the tags of a split's gold words, after training on the train split."""
    gold, predict = sentences(corpus, split, column), _train(corpus, who, column=column, **options)
    return Call(lambda: _percent_right(predict(words_of(gold)), corpus, gold), figure=float)


def _copied(gold: list[Sentence], copies: float) -> list[Sentence]:
    return list(islice(cycle(gold), round(copies * len(gold))))


def training(corpus: str, who: Contender, copies: float = 1.0) -> Call:
    """Train on sentences that are in memory."""
    from fasthmm import Tagger

    gold = _copied(sentences(corpus, "train", "upos"), copies)

    def run() -> Predict:
        return TRAINERS[who](gold) if who in TRAINERS else Tagger.train(gold).predict

    return Call(run, lambda tag: _check(tag(words_of(gold)), corpus, gold), sum(map(len, gold)))


def lists(
    corpus: str,
    split: str,
    who: Contender,
    copies: float = 1.0,
    first_pass: bool = True,
    **options: Any,
) -> Call:
    """Tag lists of words. For a first pass, every call has a tagger that has met none of them."""
    gold, taggers = _copied(sentences(corpus, split), copies), []
    words = words_of(gold)

    def reset() -> None:
        if first_pass or not taggers:
            taggers[:] = [_train(corpus, who, **options)]

    check = partial(_check, corpus=corpus, gold=gold)
    return Call(lambda: taggers[0](words), check, sum(map(len, words)), reset=reset)


def digests(*paths: Path) -> Answer:
    return {path.name: list(hashlib.sha256(path.read_bytes()).digest()) for path in paths}


def in_rustling(corpus: str, n_tokens: int) -> Call:
    """Tag lists in memory, which is all that rustling does, for about as long as a file takes."""
    size = write_text(
        path := scratch_folder() / "input", corpus, "tokens", min(n_tokens // 16, 10**6)
    )
    words = [line.split(" ") for line in path.read_text(encoding="utf-8").splitlines()]
    predict = _train(corpus, by.RUSTLING)
    return Call(lambda: [len(predict(words)) for _ in range(4)], size=4 * size)
