"""Accuracy on the test splits, with the time to train and the speed of a first pass over lists."""

import difflib
import itertools
import time
from pathlib import Path
from typing import NamedTuple

from benchmarks.report.tables import Table, number
from benchmarks.tagger import data, peers
from fasthmm.tagging import Tagger, evaluate

_TURNS = 3
_PATIENCE = 3.0  # seconds; a tagger that trains for longer gets one turn


class Outcome(NamedTuple):
    accuracy: float  # in percent
    training: float  # seconds
    rate: float  # tokens a second


def compare(treebank: str, trainers: dict) -> dict[str, Outcome]:
    """Train afresh in each turn, so that every pass is over text that the tagger has not met."""
    train, test = data.sentences(treebank, "train"), data.sentences(treebank, "test")
    words, gold = data.words_of(test), [tag for sentence in test for _, tag in sentence]
    best: dict[str, Outcome] = {}
    for _, (name, trainer) in itertools.product(range(_TURNS), trainers.items()):
        if name in best and best[name].training > _PATIENCE and name != peers.OURS:
            continue
        start = time.perf_counter()
        predict = trainer(train)
        middle = time.perf_counter()
        predicted = predict(words)
        rate = len(gold) / (time.perf_counter() - middle)
        tags = itertools.chain(*peers.name_states(predicted, train))
        right = sum(tag == truth for tag, truth in zip(tags, gold, strict=True))
        now = Outcome(100 * right / len(gold), middle - start, rate)
        before = best.get(name, now)
        best[name] = Outcome(
            now.accuracy, min(now.training, before.training), max(rate, before.rate)
        )
    return best


def token_f1(tagger: Tagger, treebank: str) -> float:
    """Score the words cut from each test sentence's raw text against its gold words."""
    matched = total = 0
    gold = data.words_of(data.sentences(treebank, "test"))
    for words, paragraph in zip(gold, data.paragraphs(treebank, "test"), strict=True):
        cut = list(itertools.chain(*tagger.tokenise(data.prose_of(paragraph))))
        blocks = difflib.SequenceMatcher(None, words, cut, autojunk=False).get_matching_blocks()
        matched += sum(block.size for block in blocks)
        total += len(words) + len(cut)
    return 200 * matched / total


def measure(image: Path | None) -> dict[str, Table]:
    trainers = peers.installed()
    results = {treebank: compare(treebank, trainers) for treebank in data.TREEBANKS}
    if image:
        from benchmarks.tagger.plot import draw

        draw(results, image)

    def table(write) -> Table:
        rows = [[name, *(write(row[name]) for row in results.values())] for name in trainers]
        return Table(["Tagger", *results], rows)

    features = (
        data.trained("fr_sequoia", "upos+feats"),
        data.sentences("fr_sequoia", "test", "upos+feats"),
    )
    xpos = data.sentences("en_ewt", "test", "xpos")
    others = {
        "fr_sequoia, UPOS+FEATS": evaluate(*features),
        "en_ewt, XPOS": evaluate(data.trained("en_ewt", "xpos"), xpos),
        "en_ewt, XPOS, by the built-in English model": evaluate(Tagger.english(), xpos),
    }
    scores = [f"{token_f1(data.trained(treebank), treebank):.2f}" for treebank in results]
    return {
        "accuracy": table(lambda outcome: f"{outcome.accuracy:.2f}"),
        "lists": table(lambda outcome: number(outcome.rate)),
        "training": table(lambda outcome: number(outcome.training)),
        "tag-sets": Table(
            ["Test set", "Accuracy"],
            [[name, f"{100 * result.accuracy:.2f}"] for name, result in others.items()],
        ),
        "tokens": Table(["", *results], [["Token F1", *scores]]),
    }
