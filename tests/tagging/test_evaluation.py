import json

import numpy as np
import pytest
from typer.testing import CliRunner

from fasthmm.cli import app
from fasthmm.tagging import Reading, TaggedCorpus, Tagger, evaluate, evaluate_raw, sweep
from fasthmm.tagging.jobs.span_evaluation import score_spans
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


def treebank(path, *sentences):
    """Write words of FORM/LEMMA/UPOS/XPOS. "du=" opens a range of two; no space follows a "+"."""
    lines = []
    for sentence in sentences:
        number = 1
        for item in sentence.split():
            misc = "SpaceAfter=No" if item.endswith("+") else "_"
            cells = item.rstrip("+=").split("/")
            if item == "¶":
                lines.append("# newpar")
            elif "=" in item:
                lines.append("\t".join([f"{number}-{number + 1}", *cells, *"_______", misc]))
            else:
                lines.append("\t".join([str(number), *cells, *"____", misc]))
                number += 1
        lines.append("")
    path.write_text("\n".join(lines) + "\n", "utf-8")
    return TaggedCorpus(path, Reading(column="upos,xpos"))


IL, STOP = "Il/il/PRON/CL", "././PUNCT/PT"
DU = "du= de/de/ADP/P le/le/DET/D"


@pytest.fixture
def french(tmp_path):
    sentence = f"{IL} parle/parler/VERB/V {DU} chat/chat/NOUN/N+ {STOP}"
    return Tagger.train(treebank(tmp_path / "train.conllu", *[sentence] * 5))


def test_lemmas_and_further_layers(tmp_path, french):
    gold = treebank(tmp_path / "gold.conllu", f"{IL} parle/parle/VERB/V chat/_/NOUN/NC {STOP}")
    result = evaluate(french, gold)
    assert (result.correct, result.layers, result.lemmas) == (
        4,
        {"xpos": (3, 4, 0.75)},
        (2, 3, 2 / 3),
    )
    assert result.spans is None
    bare = evaluate(french, pairs("Il/PRON"))
    assert (bare.layers, bare.lemmas) == (None, None)


def test_running_text_by_hand(tmp_path, french):
    gold = treebank(
        tmp_path / "gold.conllu",
        # All is right but one lemma, and one tag of XPOS.
        f"{IL} parle/parle/VERB/V {DU} chat/_/NOUN/NC+ {STOP}",
        # The tagger misses this sentence's end, and takes its one word for two.
        "Du/du/DET/D",
        # It finds one of these two words, in a token of its own, and one token for the next two.
        "chat= chat/chat/NOUN/N x/x/X/X a/a/X/X+ b/b/X/X",
        f"¶ {IL}",
    )
    result = evaluate_raw(french, gold)
    counts = {name: found[:3] for name, found in vars(result).items() if name != "tags"}
    assert counts == {
        "tokens": (10, 9, 8),
        "sentences": (4, 3, 2),
        "words": (12, 11, 8),
        "lemmas": (12, 11, 7),
    }
    assert {name: found.correct for name, found in result.tags.items()} == {"upos": 8, "xpos": 7}
    assert result.tokens[3:] == (8 / 9, 8 / 10, 16 / 19)


def test_an_impossible_sentence_has_its_words_and_no_tags():
    result = evaluate_raw(Tagger.train(PETS, "none"), pairs("naps/V the/D"))
    assert (result.words.f1, result.tags["upos"].f1, result.lemmas) == (1, 0, None)


@pytest.mark.parametrize(
    ("gold", "found", "counts"),
    [
        ("B-A I-A O B-B", "B-A I-A O B-A", (2, 2, 1)),
        ("B-A I-A B-A", "B-A I-A I-A", (2, 1, 0)),
        ("I-A I-A B-A I-B", "B-A I-A B-A B-B", (3, 3, 3)),
        ("B-A |I-A O", "B-A |B-A O", (2, 2, 2)),
        ("B-A E-A S-A U-B", "B-A E-A I-A O", (3, 2, 2)),
        ("O B-A", "O O", (1, 0, 0)),
    ],
)
def test_spans(gold, found, counts):
    first = np.array([i == 0 or tag[0] == "|" for i, tag in enumerate(gold.split())])
    tags, numbers = np.unique(f"{gold} {found}".replace("|", "").split(), return_inverse=True)
    scores = score_spans(tags.tolist(), *numbers.reshape(2, -1), first)
    assert scores.all[:3] == counts
    assert tuple(np.sum([one[:3] for one in scores.per_type.values()], axis=0)) == counts


def test_the_command(tmp_path, french, monkeypatch):
    def run(line):
        return CliRunner().invoke(app, ["eval", *line.split()], catch_exceptions=False)

    monkeypatch.chdir(tmp_path)
    french.save("french")
    facts = json.loads(run("train.conllu -m french --raw --json").stdout)
    assert [facts[name]["f1"] for name in ("tokens", "sentences", "words", "lemmas")] == [1] * 4
    assert list(facts["tags"]) == ["upos", "xpos"]
    assert "sentences 5 5 5 100.00%" in " ".join(run("train.conllu -m french --raw").stdout.split())
    assert "xpos 30 30 100.00% lemmas 30" in " ".join(run("train.conllu -m french").stdout.split())
    assert "CL" in json.loads(run("train.conllu -m french --column xpos --json").stdout)["per_tag"]
    assert run("train.conllu -m french --raw --sweep guess_weight=1").exit_code == 2

    Tagger.train(pairs("the/B-NP cat/I-NP naps/B-VP ./O")).save("chunks")
    (tmp_path / "gold.txt").write_text("the DT B-NP\ncat NN B-NP\nnaps VBZ B-VP\n. . O\n")
    shown = run("gold.txt -m chunks --word-column 1 --tag-column 3").stdout
    assert "all 3 2 1 50.00% 33.33% 40.00%" in " ".join(shown.split())
