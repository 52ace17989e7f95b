import math

import numpy as np
import pytest

from fasthmm import ImpossibleSequenceError
from fasthmm.tagging import TaggedCorpus, Tagger, evaluate, sweep
from fasthmm.tagging.models import classic
from tests.tagging.samples import PETS, TEST, sample_tagger

START = {"DET": 1}
MOVES = {
    "DET": {"NOUN": 0.8, "ADJ": 0.2},
    "ADJ": {"NOUN": 1},
    "NOUN": {"CLO": 0.5, "VERB": 0.5},
    "CLO": {"VERB": 1},
    "VERB": {"DET": 1},
}
WORDS = {
    "DET": {"le": 0.6, "la": 0.4},
    "ADJ": {"belle": 1},
    "NOUN": {"belle": 0.1, "porte": 0.8, "voile": 0.1},
    "VERB": {"porte": 0.6, "voile": 0.4},
    "CLO": {"le": 1},
}
SENTENCE = ["la", "belle", "porte", "le", "voile"]


def best_score(tagger, text):
    trellis = tagger.explain(text.split())
    return " ".join(trellis.path), max(cell.score for cell in trellis.cells[-1])


def test_the_trellis_of_a_tagger_from_tables():
    tagger = Tagger.from_tables(START, MOVES, WORDS)
    trellis = tagger.explain(SENTENCE)
    assert trellis.path == ["DET", "ADJ", "NOUN", "CLO", "VERB"]
    expected = [
        {"DET": 0.4},
        {"ADJ": 0.08, "NOUN": 0.032},
        {"NOUN": 0.064, "VERB": 0.0096},
        {"CLO": 0.032, "DET": 0.00576},
        {"NOUN": 0.0004608, "VERB": 0.0128},
    ]
    for cells, scores in zip(trellis.cells, expected, strict=True):
        assert {cell.tag: math.exp(cell.score) for cell in cells} == pytest.approx(scores)
    assert {cell.tag: cell.previous for cell in trellis.cells[-1]} == {"NOUN": "DET", "VERB": "CLO"}
    total = 0.0128 + 0.0004608
    assert tagger.log_likelihood([SENTENCE]) == pytest.approx([math.log(total)])
    assert tagger.predict_with_confidence([SENTENCE])[0][-1] == (
        "VERB",
        pytest.approx(0.0128 / total),
    )


@pytest.mark.parametrize("decoder", ["viterbi", "posterior"])
def test_an_impossible_sentence_is_named_with_its_word(decoder):
    tagger = Tagger.from_tables(START, MOVES, WORDS)
    with pytest.raises(ImpossibleSequenceError, match="'la'") as caught:
        tagger.predict([SENTENCE] * 3000 + [[], ["la", "belle", "la", "porte"]], decoder)
    assert (caught.value.sequence, caught.value.step) == (3001, 2)


@pytest.mark.parametrize(
    ("tables", "message"),
    [
        (({"DET": 0.5}, MOVES, WORDS), "start must sum to exactly 1"),
        ((START, MOVES | {"ADJ": {"X": 1}}, WORDS), "'X' has no emissions"),
        ((START, MOVES | {"ADJ": {"DET": 1.5, "ADJ": -0.5}}, WORDS), "must be a probability"),
        ((START, MOVES, WORDS | {"CLO": {"le": math.nan}}), "must be a probability"),
        ((START, MOVES, WORDS | {"CLO": {"le": 1, "la": 1}}), "at most 1"),
    ],
)
def test_bad_tables(tables, message):
    with pytest.raises(ValueError, match=message):
        Tagger.from_tables(*tables)


@pytest.mark.parametrize(
    ("options", "likelihood"),
    [
        ({"smoothing": "none"}, 0),
        ({"smoothing": "one-count"}, 1 / 2 * 1 / (6 + 3 + 6)),
        # Each tag emits an unknown word with 1/9; "the" is 2/9 from D, else 1/9.
        ({"smoothing": "add-alpha"}, (3 / 5 * 2 / 9 + 2 / 5 * 1 / 9) / 9),
        ({"smoothing": "add-alpha", "emission_alpha": 2}, (3 / 5 * 3 + 2 / 5 * 2) / 16 * 2 / 16),
    ],
)
def test_each_smoothing_by_hand(options, likelihood):
    (score,) = Tagger.train(PETS, **options).log_likelihood([["the", "yak"]])
    assert math.exp(score) == pytest.approx(likelihood, rel=1e-13, abs=0)


def test_posteriors_in_groups_equal_those_at_once(monkeypatch):
    tagger = sample_tagger("add-alpha")
    sentences = [[word for word, _ in sentence] for sentence in TaggedCorpus(TEST)]
    at_once = tagger.predict_with_confidence(sentences, "posterior")
    monkeypatch.setattr(classic, "_CELLS_AT_ONCE", 200)
    for grouped, whole in zip(
        tagger.predict_with_confidence(sentences, "posterior"), at_once, strict=True
    ):
        assert grouped == [(tag, pytest.approx(share, rel=1e-12)) for tag, share in whole]


def test_the_table_has_a_limit(monkeypatch):
    monkeypatch.setattr(classic, "MAX_CELLS", 17)
    with pytest.raises(ValueError, match="6 words by 3 tags"):
        Tagger.train(PETS, "none")


class TestMiniFrench:
    @pytest.fixture
    def train(self, shared_data):
        return TaggedCorpus(shared_data / "corpora" / "mini-french-train.txt")

    @pytest.fixture
    def gold(self, shared_data):
        return list(TaggedCorpus(shared_data / "corpora" / "mini-french-test.txt"))

    def test_probabilities(self, train, gold):
        tagger = Tagger.train(train, "add-alpha")
        number, model = tagger.tags.index, tagger.model
        assert round(model.transmat[number("DET"), number("NOM")], 3) == 0.849
        assert round(model.transmat[number("PRON"), number("VER")], 3) == 0.542
        assert round(math.exp(model.log_emissions[-1, number("ADV")]), 4) == 0.0103
        scores = tagger.log_likelihood([[word for word, _ in sentence] for sentence in gold])
        expected = [18.490, 23.731, 17.670, 21.789, 18.357, 14.061, 14.416, 20.394, 21.228, 26.574]
        np.testing.assert_array_equal(-np.round(scores, 3), expected)
        path, score = best_score(tagger, "le matelot voile la voile .")
        assert (path, round(score, 3)) == ("DET NOM VER DET NOM PUNCT", -21.764)

    def test_scores(self, train, gold):
        tagger = Tagger.train(train, "add-alpha")
        result = evaluate(tagger, gold)
        assert (result.correct, result.tokens) == (47, 53)
        assert evaluate(tagger, gold, "posterior").correct == 47
        assert (result.most_frequent_tag.correct, result.best_emission.correct) == (38, 38)
        assert (result.overturned.tokens, result.overturned.correct) == (17, 12)
        swept = sweep(tagger, gold, "emission_alpha", [0.01, 0.1, 0.5, 5]).results
        assert [result.correct for result in swept.values()] == [50, 49, 47, 44]
        assert evaluate(Tagger.train(train, "none"), gold).impossible_sentences == 8


def test_sequoia(shared_data):
    train, dev = (
        list(TaggedCorpus(shared_data / "corpora" / f"sequoia-2.7-{split}.txt"))
        for split in ("train", "dev")
    )
    plain = Tagger.train(train, "none")
    assert repr(plain) == "<Tagger: none, 17 tags, 8,464 words>"
    path, score = best_score(plain, "Le professeur Gaston parle")
    assert path == "DET NOUN PROPN VERB"
    assert math.exp(score) == pytest.approx(7.6970813420155e-17, rel=1e-12, abs=0)
    assert evaluate(plain, dev).impossible_sentences == 297
    result = evaluate(Tagger.train(train, "one-count"), dev)
    assert (result.impossible_sentences, result.correct, result.tokens) == (2, 9025, 9720)
