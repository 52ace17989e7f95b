import pickle
import tomllib
from importlib.metadata import EntryPoint
from pathlib import Path

import pytest

from fasthmm.tagging import TaggedCorpus, evaluate
from tests.tagging.samples import TEST, layered_tagger, sample_tagger


def test_nltk_scores_it_and_backs_off_to_it():
    nltk = pytest.importorskip("nltk")
    from fasthmm.tagging.toolkits.nltk import NltkTagger

    tagger, gold = NltkTagger(sample_tagger()), list(TaggedCorpus(TEST))
    assert tagger.accuracy(gold) == evaluate(sample_tagger(), gold).accuracy
    first = nltk.UnigramTagger([[("We", "MINE")]], backoff=tagger)
    assert first.tag(["We", "can", "fish"]) == [("We", "MINE"), ("can", "AUX"), ("fish", "VERB")]


def test_spacy_runs_and_saves_it(tmp_path):
    spacy = pytest.importorskip("spacy")
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    [(name, value)] = project["entry-points"]["spacy_factories"].items()
    EntryPoint(name, value, "spacy_factories").load()

    layered_tagger().save(tmp_path / "model")
    nlp = spacy.blank("xx")
    nlp.add_pipe(name, config={"model": str(tmp_path / "model")})
    nlp.to_disk(tmp_path / "pipeline")
    (tmp_path / "model").unlink()
    copied = spacy.blank("xx")
    copied.add_pipe(name)
    copied.from_bytes(nlp.to_bytes())
    for pipeline in spacy.load(tmp_path / "pipeline"), copied, pickle.loads(pickle.dumps(nlp)):
        empty, doc = pipeline.pipe(["", "Il  parle"])
        assert not len(empty)
        assert [(token.pos_, token.tag_, token.lemma_) for token in doc] == [
            ("PRON", "CL", "il"),
            ("SPACE", "_SP", " "),
            ("VERB", "V", "parler"),
        ]
