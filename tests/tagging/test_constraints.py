"""Tags that mark spans come out in legal sequences, and a user's words take the user's tags."""

import functools
import itertools
import pickle
import random
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fasthmm import ImpossibleSequenceError
from fasthmm.tagging import Tagger
from fasthmm.tagging.models.saving import digest
from fasthmm.tagging.models.spans import Spans
from tests.tagging.samples import pairs, sample_tagger
from tests.tagging.test_layers import layered

DECODERS = ["viterbi", "posterior"]
WORDS = ["a", "b", "c", "d", "inner", "first", "new"]
LEGAL = {
    "BIO": re.compile(r"(O |B-(.) (I-\2 )*)*"),
    "BIOES": re.compile(r"(O |S-. |B-(.) (I-\2 )*E-\2 )*"),
}


def is_legal(scheme, tags):
    return bool(LEGAL[scheme].fullmatch("".join(f"{tag} " for tag in tags)))


@functools.cache
def chunker(scheme, smoothing):
    """Train on noise, but that "first" always opens a span and "inner" is always inside one."""
    generator = random.Random(0)

    def span():
        kind, size = generator.choice("XY"), generator.randrange(5)
        roles = "B" + "I" * (size - 1) if size else "O"
        if scheme == "BIOES" and size:
            roles = roles[:-1] + "E" if size > 1 else "S"
        for role in roles:
            word = generator.choice(WORDS[:4] + {"I": ["inner"], "B": ["first"]}.get(role, []))
            yield word, role if role == "O" else f"{role}-{kind}"

    sentences = [[pair for _ in range(3) for pair in span()] for _ in range(400)]
    slip = [("inner", "I-X")]
    return pickle.loads(pickle.dumps(Tagger.train([*sentences, slip], smoothing)))


@pytest.mark.parametrize("scheme", LEGAL)
@pytest.mark.parametrize("smoothing", ["guesser", "add-alpha", "one-count", "none"])
def test_only_legal_sequences_come_out(scheme, smoothing):
    tagger, n_tagged = chunker(scheme, smoothing), 0
    generator = random.Random(1)
    sentences = [generator.choices(WORDS, k=generator.randrange(7)) for _ in range(60)]
    for words, decoder in itertools.product([*sentences, ["inner"] * 500], DECODERS):
        try:
            (tags,) = tagger.predict([words], decoder)
        except ImpossibleSequenceError:
            assert smoothing in ("none", "one-count")
            continue
        n_tagged += 1
        assert is_legal(scheme, tags), words
        assert [tag for tag, _ in tagger.predict_with_confidence([words], decoder)[0]] == tags
    assert n_tagged > 30


@pytest.mark.parametrize("decoder", DECODERS)
def test_a_lexicon_gives_way_only_where_no_legal_sequence_obeys_it(decoder):
    tagger = chunker("BIOES", "guesser").with_lexicon({"new": ["E-Y"]})
    sentences = [["new"], [], ["first", "new"], ["new"] * 9]
    found = tagger.predict(sentences, decoder)
    assert all(is_legal("BIOES", tags) for tags in found)
    assert found[2] == ["B-Y", "E-Y"]


@given(st.lists(st.integers(0, 3), max_size=3), st.integers(0, 2**32 - 1))
def test_mending_equals_enumeration(lengths, seed):
    tags = ["O", "S-X", "B-X", "I-X", "E-X", "E-Y"]
    bounds = np.cumsum([0, *lengths])
    posteriors = np.random.default_rng(seed).random((bounds[-1], len(tags)))
    ranks = posteriors.argmax(axis=1)
    Spans(tags).mend(ranks, np.tile(np.arange(len(tags)), (len(ranks), 1)), posteriors, bounds)
    for first, last in itertools.pairwise(bounds):
        paths = itertools.product(range(len(tags)), repeat=last - first)
        scores = {
            path: posteriors[np.arange(first, last), list(path)].prod()
            for path in paths
            if is_legal("BIOES", [tags[tag] for tag in path])
        }
        assert tuple(ranks[first:last]) == max(scores, key=scores.get)


def test_a_corpus_that_opens_spans_with_i_keeps_doing_so():
    tagger = Tagger.train(pairs("in/O Paris/I-LOC\nRome/I-LOC Oslo/B-LOC") * 3)
    assert tagger.predict([["in", "Paris"]]) == [["O", "I-LOC"]]


@pytest.mark.parametrize("smoothing", ["guesser", "add-alpha"])
@pytest.mark.parametrize("decoder", DECODERS)
def test_a_lexicon_rules_known_and_new_words(smoothing, decoder):
    plain = sample_tagger(smoothing)
    lexicon = {"the": ["PRON"], "zorb": ["NOUN", "ADV"], "Zorb": "PROPN"}
    tagger = pickle.loads(pickle.dumps(plain.with_lexicon(lexicon)))
    sentences = [["The", "zorb"], ["the", "Zorb"], ["a", "ZORB", "."]]
    first, second, third = tagger.predict(sentences, decoder)
    assert (first[0], second) == ("PRON", ["PRON", "PROPN"])
    assert {first[1], third[1]} <= {"NOUN", "ADV"}
    assert plain.predict(sentences, decoder)[0][0] == "DET"
    assert digest(tagger.archive()) != digest(plain.archive())


def test_each_layer_heeds_its_own_tags_and_lexicons_add_up():
    tagger = layered().with_lexicon({"saw": ["V", "VBP"]}).with_lexicon({"went": ["NN"]})
    words = [["The", "saw", "went"]]
    assert tagger.predict(words) == [["D", "V", "V"]]
    assert tagger.layer("xpos").predict(words) == [["DT", "VBP", "NN"]]
    assert tagger.lemmatise(words) == [["the", "see", "go"]]


@pytest.mark.parametrize(
    ("tags", "message"), [([], "no tag"), (["N", "Q"], "'Q', which the model")]
)
def test_a_bad_lexicon(tags, message):
    with pytest.raises(ValueError, match=message):
        layered().with_lexicon({"saw": tags})
