"""The model files and pickles that version 0.1.0 wrote still open, and give its answers."""

import json
import pickle
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import fasthmm

FOLDER = Path(__file__).with_name("released")
ANSWERS = json.loads((FOLDER / "answers.json").read_text(encoding="utf-8"))
FILES = sorted(path for path in FOLDER.iterdir() if path.name != "answers.json")

OPENERS = {".npz": fasthmm.load, ".pickle": lambda path: pickle.loads(path.read_bytes())}


def check_estimator(model, X, score, n_iter):
    assert model.score(np.array(X)) == pytest.approx(score, rel=1e-12)
    assert model.n_iter == n_iter
    assert getattr(model, "min_covar", "auto") == "auto"


def check_stream(stream, X, update):
    assert_allclose(stream.update(np.array(X)), update, rtol=1e-10)


def check_tagger(tagger, words, tags):
    assert tagger.predict(words) == tags


def check_chain(chain, hitting_times_of_sun):
    assert_allclose(chain.hitting_times("sun"), hitting_times_of_sun, rtol=1e-14)


# By an answer's fields, so that a file or a field with no check fails.
CHECKS = {
    ("X", "n_iter", "score"): check_estimator,
    ("X", "update"): check_stream,
    ("tags", "words"): check_tagger,
    ("hitting_times_of_sun",): check_chain,
}


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.name)
def test_a_released_file_gives_its_answer(path):
    answer = ANSWERS[path.stem]
    CHECKS[tuple(sorted(answer))](OPENERS[path.suffix](path), **answer)


def test_every_answer_has_a_file():
    assert {path.stem for path in FILES} == ANSWERS.keys()
