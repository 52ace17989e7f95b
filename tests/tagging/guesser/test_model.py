import itertools
import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fasthmm.tagging import Reading, TaggedCorpus, Tagger, evaluate
from fasthmm.tagging.models import memory
from fasthmm.tagging.models.guesser.loops.step_scores import UNIT
from fasthmm.tagging.models.guesser.memory import WordMemory
from fasthmm.tagging.models.guesser.trellis import step_scores
from fasthmm.tagging.text.batch import Batch
from tests.tagging.samples import TEST, TRAIN, pairs, sample_tagger

WORDS = ["the", "can", "fish", "light", "Watch", "zorbed", "Quux", "7", ".", "waves", "xq"]


def every_path(tagger, words):
    """Score each path through the candidates, by NumPy alone."""
    model = tagger.model
    known = WordMemory(model._guesser)
    entries = known.entries(Batch.of_sentences([words]))
    edge = known.pool[:1]
    columns = [edge, edge, *(known.pool[entry >> 4 :][: entry & 15] for entry in entries), edge]
    steps = [step_scores(model._steps, *columns[i : i + 3]) for i in range(len(words) + 1)]
    scores = {}
    for ranks in itertools.product(*(range(len(column)) for column in columns)):
        tags = [column["tag"][rank] for column, rank in zip(columns, ranks, strict=True)]
        path = tuple(tagger.tags[tag] for tag in tags[2:-1])
        scores[path] = sum(step[ranks[i : i + 3]] for i, step in enumerate(steps))
    return scores


@given(st.lists(st.sampled_from(WORDS), min_size=1, max_size=4))
def test_the_kernels_equal_enumeration(words):
    tagger = sample_tagger()
    scores = every_path(tagger, words)
    (best,) = tagger.predict_with_confidence([words])
    assert scores[tuple(tag for tag, _ in best)] == max(scores.values())

    weights = {path: np.exp(score / UNIT) for path, score in scores.items()}
    (likeliest,) = tagger.predict_with_confidence([words], "posterior")
    for i, cells in enumerate(tagger.explain(words).cells):
        shares = {
            cell.tag: sum(w for path, w in weights.items() if path[i] == cell.tag)
            / sum(weights.values())
            for cell in cells
        }
        assert {cell.tag: cell.posterior for cell in cells} == pytest.approx(shares, abs=1e-12)
        assert best[i][1] == pytest.approx(shares[best[i][0]], abs=1e-12)
        assert likeliest[i][1] == pytest.approx(max(shares.values()), abs=1e-12)


def test_transitions_are_distributions():
    model = sample_tagger().model
    states, steps = model._states, model._steps
    groups = steps.groups.reshape(-1, steps.width, steps.width)[:, : states.n_groups]
    within = steps.states.reshape(states.n_states, 1, -1)
    totals = np.exp((groups[:, :, states.groups] + within) / UNIT).sum(axis=2)
    # Four roundings, of half a unit at most, go into each score.
    np.testing.assert_allclose(np.log(totals), 0, atol=2 / UNIT)


def test_a_sentence_of_any_length():
    words = ["The", "fish", "can", "walk", "."]
    (long,) = sample_tagger().predict_with_confidence([words * 60_000])
    (short,) = sample_tagger().predict_with_confidence([words * 9])
    assert long[-10:] == [(tag, pytest.approx(share)) for tag, share in short[-10:]]


def test_no_run_of_doubtful_words_overflows_the_scores():
    words = ["can", "zorbed", "fish"]
    long, short = sample_tagger().predict([words * 200_000, words * 30])
    assert (long[:30], long[-30:]) == (short[:30], short[-30:])
    assert long[300_000:300_003] == short[45:48]


def test_new_words_are_guessed_from_their_form():
    result = evaluate(sample_tagger(), TaggedCorpus(TEST))
    assert result.unknown.accuracy > 0.8
    assert result.accuracy > result.most_frequent_tag.accuracy


def test_the_tag_two_back_matters():
    tagger = Tagger.train(pairs("a/A m/M x/P\nb/B m/M x/Q") * 9)
    assert tagger.predict([["a", "m", "x"], ["b", "m", "x"]]) == [list("AMP"), list("BMQ")]


def test_hundreds_of_tags_in_a_script_without_case():
    generator = random.Random(0)
    letters = [chr(0x4E00 + i) for i in range(400)]

    def sentence():
        endings = generator.choices(range(200), k=8)
        return [(generator.choice(letters[200:]) + letters[i], f"T{i % 9}|F={i}") for i in endings]

    tagger = Tagger.train(sentence() for _ in range(500))
    result = evaluate(tagger, [sentence() for _ in range(50)])
    assert len(tagger.tags) == 200
    assert result.unknown.tokens > 300
    assert result.unknown.accuracy > 0.98


def test_a_full_memory_starts_afresh_with_the_same_tags(monkeypatch):
    sentences = [[f"{stem}{i}s", *WORDS] for i, stem in enumerate(WORDS * 4)]
    expected = sample_tagger().predict(sentences)
    monkeypatch.setattr(memory, "CAPACITY", 20)
    forgetful = Tagger.train(TaggedCorpus(TRAIN))
    assert [forgetful.predict([words])[0] for words in sentences] == expected
    assert forgetful.predict(sentences) == expected


@pytest.mark.parametrize(
    ("treebank", "column", "at_least"),
    [
        ("fr_sequoia", "upos", 97.6),
        ("en_ewt", "upos", 95.1),
        ("hu_szeged", "upos", 94.0),
        ("vi_vtb", "upos", 88.3),
        ("fr_sequoia", "upos+feats", 95.3),
    ],
)
def test_accuracy_on_treebanks(shared_data, treebank, column, at_least):
    folder = shared_data / "treebanks" / treebank
    train, test = (
        TaggedCorpus(folder / f"{treebank}-ud-{split}.conllu.gz", Reading(column=column))
        for split in ("train", "test")
    )
    assert 100 * evaluate(Tagger.train(train), test).accuracy >= at_least
