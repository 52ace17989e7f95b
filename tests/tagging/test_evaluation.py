import json

import pytest

from fasthmm.tagging import Tagger, evaluate, sweep
from fasthmm.tagging.jobs.sweeps import parse_range
from tests.tagging.samples import PETS, pairs

GOLD = pairs("the/D yak/N naps/V\na/D cat/X runs/V\nnaps/V the/D")


def test_every_figure_by_hand():
    result = evaluate(Tagger.train(PETS, "one-count"), GOLD)
    assert (result.correct, result.tokens, result.impossible_sentences) == (5, 8, 1)
    assert (result.known, result.unknown) == ((4, 7, 4 / 7), (1, 1, 1.0))
    assert (result.most_frequent_tag.correct, result.best_emission.correct) == (6, 6)
    assert result.overturned == (1, 1, 1.0)
    assert result.per_tag == {
        "D": (3, 2, 2, 1.0, 2 / 3),
        "V": (3, 2, 2, 1.0, 2 / 3),
        "N": (1, 2, 1, 0.5, 1.0),
        "X": (1, 0, 0, None, 0.0),
    }
    facts = json.loads(json.dumps(result.as_dict(), allow_nan=False))
    example = {"before": "a", "word": "cat", "after": "runs"}
    assert facts["confusions"] == [
        {"gold": "X", "predicted": "N", "errors": 1, "examples": [example]}
    ]


def test_a_perfect_score_and_no_gold():
    assert evaluate(Tagger.train(PETS), PETS).confusions == []
    with pytest.raises(ValueError, match="no tagged words"):
        evaluate(Tagger.train(PETS), [[]])


def test_a_sweep_equals_training_again():
    swept = sweep(Tagger.train(PETS, "add-alpha"), iter(GOLD), "alpha", [0.01, 50]).results
    for alpha, result in swept.items():
        assert result == evaluate(Tagger.train(PETS, "add-alpha", alpha=alpha), GOLD)
    assert swept[0.01] != swept[50]


@pytest.mark.parametrize(
    "name", ["guess_weight", "casing_weight", "transition_weight", "context_weight"]
)
def test_each_value_of_the_default_model_takes_effect(name):
    tagger, words = Tagger.train(PETS), [["the", "Cat", "dog"]]
    changed = tagger.resmoothed(**{name: 0.1})
    assert changed.predict_with_confidence(words) != tagger.predict_with_confidence(words)
    with pytest.raises(ValueError, match=name):
        tagger.resmoothed(alpha=1)


def test_ranges():
    assert parse_range("emission-alpha=0.5,2") == ("emission_alpha", [0.5, 2])
    assert parse_range("alpha=0.01:10:4") == ("alpha", [0.01, 0.1, 1, 10])
    for text in "alpha", "alpha=1:2", "alpha=1:2:1e9", "alpha=0,1":
        with pytest.raises(ValueError, match=r"sweep|positive"):
            parse_range(text)
