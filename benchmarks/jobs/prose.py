"""Running text: how well it is cut, tagged and given lemmas."""

import functools

from benchmarks.contenders import Contender
from benchmarks.jobs.corpora import Sentence, sentences
from benchmarks.jobs.job import Call

CHINESE = "zh_gsdsimp"
BUILT_IN = "built-in"

_HELD_OUT = 100  # sentences


def _train_and_gold(treebank: str, split: str) -> tuple[list[Sentence], list[Sentence]]:
    if treebank != CHINESE:
        return sentences(treebank, "train"), sentences(treebank, split)
    dev = sentences(CHINESE, "dev")  # it stands in for the train split
    return (
        (dev[:-_HELD_OUT], dev[-_HELD_OUT:]) if split == "dev" else (dev, sentences(CHINESE, split))
    )


@functools.cache
def figures(model: str, split: str) -> dict[str, float]:
    """Score a treebank's own model, or the built-in one on en_ewt, in percent.

    Tokens and sentences are an F1 from running text; the others an accuracy on gold words.
    """
    from fasthmm.tagging import Tagger, evaluate, evaluate_raw

    if model == BUILT_IN:
        tagger, gold = Tagger.english(), sentences("en_ewt", split, "xpos,upos")
    else:
        train, gold = _train_and_gold(model, split)
        tagger = Tagger.train(train)
    raw, plain = evaluate_raw(tagger, gold), evaluate(tagger, gold)
    shares = {"tokens": raw.tokens.f1, "sentences": raw.sentences.f1, tagger.column: plain.accuracy}
    scores = {"lemmas": plain.lemmas, **(plain.layers or {})}
    shares |= {name: score.accuracy for name, score in scores.items() if score}
    return {name: 100 * (share or 0) for name, share in shares.items()}


def figure(model: str, split: str, name: str, who: Contender) -> Call:
    """Report one of `figures`."""
    found = figures(model, split)[name]
    return Call(lambda: found, figure=float)
