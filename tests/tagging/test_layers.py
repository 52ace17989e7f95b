"""Further layers of tags, and lemmas."""

import functools
import pickle
import unicodedata

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fasthmm.storage.archive import ModelFileError, write_archive
from fasthmm.tagging import Reading, TaggedCorpus, Tagger
from fasthmm.tagging.models import memory
from fasthmm.tagging.text.batch import Batch
from fasthmm.tagging.text.corpus import TaggedSentence
from tests.tagging.samples import sample_tagger
from tests.tagging.test_saving import damaged

ROWS = """
The/D/DT/the ponies/N/NNS/pony went/V/VBD/go
The/D/DT/the saw/N/NN/saw moved/V/VBD/move
Berries/N/NNS/berry dropped/V/VBD/drop
A/D/DT/a hope/N/NN/hope saw/V/VBD/see
Émus/N/NNS/ému walked/V/VBD/walk
Dogs/N/NNS/dog talked/V/VBD/talk
The/D/DT/the cats/N/NNS/cat bake/V/VBP/bake
The/D/DT/the cities/N/NNS/city jumped/V/VBD/jump
The/D/DT/the rats/N/NNS/_ hoped/V/VBD/hope
"""


def corpus():
    for line in ROWS.strip().splitlines():
        words, tags, fine, lemmas = zip(*(token.split("/") for token in line.split()), strict=True)
        sentence = TaggedSentence(zip(words, tags, strict=True))
        sentence.layers["xpos"], sentence.lemmas = list(fine), list(lemmas)
        yield sentence


@functools.cache
def layered(smoothing="guesser"):
    return Tagger.train(corpus(), smoothing)


def reloaded(tagger):
    return pickle.loads(pickle.dumps(tagger))


@pytest.mark.parametrize("smoothing", ["guesser", "one-count"])
@pytest.mark.parametrize("copy", [lambda tagger: tagger, reloaded])
def test_each_layer_has_its_tags_and_lemmas(smoothing, copy):
    tagger, words = copy(layered(smoothing)), ["The", "saw", "saw"]
    fine = copy(tagger.layer("xpos"))
    assert (tagger.columns, fine.columns) == (("upos", "xpos"), ("xpos", "upos"))
    assert tagger.layer("upos") is tagger
    assert tagger.predict([words]) == fine.layer("upos").predict([words]) == [["D", "N", "V"]]
    assert fine.predict([words]) == [["DT", "NN", "VBD"]]
    for layer in tagger, fine:
        assert layer.lemmatise([words, []]) == [["the", "saw", "see"], []]


def test_what_a_model_lacks():
    plain = sample_tagger()
    assert (plain.columns, plain.has_lemmas, layered().has_lemmas) == (("upos",), False, True)
    with pytest.raises(ValueError, match="one of upos; got 'xpos'"):
        plain.layer("xpos")
    with pytest.raises(ValueError, match="no lemmas"):
        plain.lemmatise([["a"]])
    with pytest.raises(ValueError, match="others lack it"):
        Tagger.train([*corpus(), [("a", "D")]])


@functools.cache
def untouched():
    """A copy that remembers nothing of what `layered` has met."""
    return reloaded(layered())


def lemma_of(word, tag):
    tags = np.array([layered().tags.index(tag)], np.int16)
    return layered().lemmas_of(Batch.of_sentences([[word]]), tags).words()[0]


@pytest.mark.parametrize(
    ("word", "tag", "lemma"),
    [
        ("puppies", "N", "puppy"),
        ("rats", "N", "rat"),  # the corpus left its lemma blank
        ("Éclairs", "N", "éclair"),
        (unicodedata.normalize("NFD", "Éclairs"), "N", "éclair"),
        ("stalked", "V", "stalk"),
        ("baked", "V", "bake"),  # the ending says "bak", but the corpus has the lemma "bake"
        ("s", "N", "s"),
    ],
)
def test_the_lemmas_of_new_words(word, tag, lemma):
    assert lemma_of(word, tag) == lemma


@given(st.lists(st.text(st.characters(exclude_characters="\0"), min_size=1), max_size=5))
def test_any_word_has_a_lemma_that_its_neighbours_do_not_change(words):
    nouns = np.full(len(words), layered().tags.index("N"), np.int16)
    lemmas = untouched().lemmas_of(Batch.of_sentences([words]), nouns).words()
    assert lemmas == [lemma_of(word, "N") for word in words]
    assert all(lemmas)


def test_lemmas_outlive_the_memory_that_made_them(monkeypatch):
    monkeypatch.setattr(memory, "CAPACITY", 20)
    tagger, results = reloaded(layered()), []
    for stem in "abc":
        words = [f"{stem * 60_000}{i}ts" for i in range(19)]
        lemmas = tagger.lemmas_of(Batch.of_sentences([words]), np.ones(19, np.int16))
        results.append((words, lemmas))
    for words, lemmas in results:
        assert lemmas.words() == [word[:-1] for word in words]


def test_damaged_lemmas_are_refused_or_harmless(tmp_path):
    kind, meta, arrays = layered().archive()
    names, refused = [name for name in arrays if name.startswith("lemma")], 0
    for name in names:
        for wrong in damaged(arrays[name]):
            write_archive(tmp_path / "model", kind, meta, arrays | {name: wrong})
            try:
                assert all(Tagger.load(tmp_path / "model").lemmatise([["Dogs", "zorbed"]])[0])
            except ModelFileError:
                refused += 1
    assert refused > 4 * len(names)


@pytest.mark.parametrize(
    ("treebank", "split", "at_least"),
    [
        ("en_ewt", "train", 96.8),
        ("fr_sequoia", "train", 98.2),
        ("hu_szeged", "train", 92.5),
        ("vi_vtb", "train", 99.0),
        ("zh_gsdsimp", "dev", 99.0),
    ],
)
def test_lemmas_on_treebanks(shared_data, treebank, split, at_least):
    folder = shared_data / "treebanks" / treebank
    train, test = (
        list(TaggedCorpus(folder / f"{treebank}-ud-{name}.conllu.gz", Reading()))
        for name in (split, "test")
    )
    found = Tagger.train(train).lemmatise([[word for word, _ in sentence] for sentence in test])
    right = np.concatenate([np.equal(a, b.lemmas) for a, b in zip(found, test, strict=True)])
    assert 100 * right.mean() >= at_least
