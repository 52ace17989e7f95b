"""Taggers and chains pickle with a version, under public names, and come back whole."""

import copy
import pickle
import pickletools

import pytest
from numpy.testing import assert_array_equal

import fasthmm
from fasthmm import MarkovChain, Tagger
from fasthmm.markov.matrix import dense
from fasthmm.storage import migrations
from fasthmm.tagging.models.guesser.model import GuesserModel

SENTENCES = [[("dogs", "N"), ("bark", "V")], [("cats", "N"), ("purr", "V")]]
COPIERS = [copy.deepcopy, lambda value: pickle.loads(pickle.dumps(value))]


class OwnTagger(Tagger):
    pass


class OwnChain(MarkovChain):
    pass


def used_chain():
    chain = MarkovChain([[0.9, 0.1], [0.3, 0.7]], ["sun", "rain"])
    chain.simulate(5, "sun"), chain.stationary_distribution()
    return chain


@pytest.mark.parametrize("make", [used_chain, lambda: Tagger.train(SENTENCES)])
def test_a_pickle_has_public_paths_and_a_version(make, monkeypatch):
    pickled = pickle.dumps(make())
    texts = (str(text) for _, text, _ in pickletools.genops(pickled))
    assert {text for text in texts if text.startswith("fasthmm")} == {"fasthmm"}
    monkeypatch.setattr(migrations, "FORMAT_VERSION", 1)
    with pytest.raises(ValueError, match=r"version \d.*upgrade"):
        pickle.loads(pickled)


@pytest.mark.parametrize("copier", COPIERS)
@pytest.mark.parametrize("smoothing", ["guesser", "add-alpha"])
def test_a_tagger_keeps_its_class(copier, smoothing):
    same = copier(OwnTagger.train(SENTENCES, smoothing, column="xpos"))
    assert (type(same), same.column) == (OwnTagger, "xpos")
    assert same.tag(["dogs", "purr"]) == [("dogs", "N"), ("purr", "V")]


@pytest.mark.parametrize("copier", COPIERS)
@pytest.mark.parametrize("sparse", [False, True])
def test_a_fitted_chain_keeps_its_class_counts_and_empty_rows(copier, sparse):
    chain = OwnChain.fit([["a", "b", "a", "c"]], sparse=sparse)
    chain.note = "mine"
    same = copier(chain)
    assert (type(same), same.note, same.states) == (OwnChain, "mine", ["a", "b", "c"])
    assert type(same.transmat) is type(chain.transmat)
    assert_array_equal(dense(same.transmat), dense(chain.transmat))
    assert_array_equal(dense(same.counts), dense(chain.counts))
    with pytest.raises(ValueError, match="'c' was never left"):
        same.stationary_distribution()


def test_either_loader_warms_a_tagger_up(tmp_path, monkeypatch):
    Tagger.train(SENTENCES).save(tmp_path / "tagger")
    warmed = []
    monkeypatch.setattr(GuesserModel, "warm_up", lambda model: warmed.append(model))
    loaded = [load(tmp_path / "tagger").model for load in (fasthmm.load, Tagger.load)]
    assert warmed == loaded


@pytest.mark.parametrize(
    "path",
    [
        "tagging.evaluation.Evaluation",
        "tagging.trellis.Trellis",
        "tagging.reading.TaggedCorpus",
        "tagging.guesser.model.GuesserModel",
        "kernels.words.features.Lexicon",
    ],
)
def test_a_moved_class_opens_under_its_released_path(path):
    module, _, name = path.rpartition(".")
    assert pickle.loads(f"cfasthmm.{module}\n{name}\n.".encode()).__name__ == name
