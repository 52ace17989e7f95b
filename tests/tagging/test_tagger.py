import pickle
import subprocess
import sys
import unicodedata
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import fasthmm
from fasthmm.tagging import TaggedCorpus, Tagger
from tests.tagging.samples import PETS, TEST, TRAIN, french_tagger, pairs, sample_tagger

SMOOTHINGS = ["guesser", "add-alpha", "one-count"]
SENTENCES = [[word for word, _ in sentence] for sentence in TaggedCorpus(TEST)]


@pytest.fixture(params=SMOOTHINGS)
def pets(request):
    return Tagger.train(iter(PETS), request.param)


def test_an_unknown_word_is_tagged_by_its_context(pets):
    assert pets.tag(["the", "yak", "naps"]) == [("the", "D"), ("yak", "N"), ("naps", "V")]


@pytest.mark.parametrize("decoder", ["viterbi", "posterior"])
def test_empty_sentences(pets, decoder):
    assert pets.tag([], decoder) == []
    assert pets.predict([], decoder) == []
    assert pets.predict_with_confidence([[]], decoder) == [[]]
    assert pets.predict([[], ["a", "cat"], [], []], decoder) == [[], ["D", "N"], [], []]


def test_pickling(pets):
    copy = pickle.loads(pickle.dumps(pets))
    words = [["a", "yak", "Runs"]]
    assert copy.predict_with_confidence(words) == pets.predict_with_confidence(words)


def test_a_string_is_not_a_sentence(pets):
    with pytest.raises(TypeError, match="list of words"):
        pets.tag("the cat")
    with pytest.raises(TypeError, match="list of words"):
        pets.predict(["the", "cat"])


@pytest.mark.parametrize(
    ("word", "error", "message"),
    [
        (None, TypeError, "must be a string"),
        ("", ValueError, "empty"),
        ("a\0b", ValueError, "NUL"),
        ("x" * 65537, ValueError, "65,536 bytes"),
    ],
    ids=["none", "empty", "nul", "long"],
)
def test_what_is_not_a_word(word, error, message):
    with pytest.raises(error, match=message):
        sample_tagger().tag(["the", word])


def test_odd_words_get_tags():
    words = ["x" * 65536, "\u0301", "\udcff", "𠀀𠀁", " ", "\n", "a-" * 500, "漢" * 99, "\xad"]
    assert set(sample_tagger().predict([words])[0]) <= set(sample_tagger().tags)


@pytest.mark.parametrize(
    ("sentences", "options", "error", "message"),
    [
        ([], {}, ValueError, "no tagged words"),
        ([["at", "to"]], {}, TypeError, "pairs"),
        ([[("a", 1)]], {}, TypeError, "pairs"),
        ([[("a", "")]], {}, ValueError, "a tag must"),
        ([[("a", "B C")]], {}, ValueError, "white space"),
        ([[("a", str(i)) for i in range(9000)]], {}, ValueError, "8,192"),
        (PETS, {"smoothing": "magic"}, ValueError, "one of guesser"),
        (PETS, {"alpha": 1}, ValueError, "belongs to"),
        (PETS, {"smoothing": "add-alpha", "alpha": float("nan")}, ValueError, "positive"),
        (PETS, {"smoothing": "add-alpha", "emission_alpha": -1}, ValueError, "positive"),
    ],
)
def test_bad_training_input(sentences, options, error, message):
    with pytest.raises(error, match=message):
        Tagger.train(sentences, **options)


@pytest.mark.parametrize("smoothing", ["guesser", "add-alpha"])
def test_accents_and_apostrophes_may_be_encoded_either_way(smoothing):
    tagger = Tagger.train(pairs("L'/D élève/N mange/V 한국/N\nl'/D été/N brûle/V ệ/N"), smoothing)
    clean = ["L'", "élève", "brûle", "한국", "ệ", "inédit"]
    saved = [unicodedata.normalize("NFD", word).replace("'", "’") for word in clean]
    saved[4] = "e\u0302\u0323"  # its marks out of their canonical order
    assert tagger.predict_with_confidence([saved]) == tagger.predict_with_confidence([clean])
    assert tagger.explain(saved).known == [True] * 5 + [False]
    assert tagger.explain(["eleve", "élève", "ÉLÈVE"]).known == [False, True, False]


def test_threads_and_groups_change_nothing(many_cores):
    tagger, many = sample_tagger(), SENTENCES * 700
    expected = tagger.predict(SENTENCES) * 700
    assert tagger.predict(iter(many), n_jobs=3) == expected
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(tagger.predict, [many] * 3)) == [expected] * 3


def test_training_repeats_byte_for_byte(tmp_path):
    Tagger.train(TaggedCorpus(TRAIN)).save(tmp_path / "again")
    sample_tagger().save(tmp_path / "first")
    assert (tmp_path / "again").read_bytes() == (tmp_path / "first").read_bytes()
    assert fasthmm.load(tmp_path / "first").predict(SENTENCES) == sample_tagger().predict(SENTENCES)


def test_the_chain_of_the_default_model_visits_tags_as_the_corpus_does():
    tags = [tag for sentence in TaggedCorpus(TRAIN) for _, tag in sentence]
    chain = sample_tagger().chain
    shares = [tags.count(tag) / len(tags) for tag in chain.states]
    np.testing.assert_allclose(chain.stationary_distribution(), shares, rtol=1e-12)


def test_a_classic_chain_goes_on_after_a_final_tag():
    chain = Tagger.train(PETS, "none").chain
    assert (list(chain.states), chain.period) == (["D", "N", "V"], 3)


def test_text_in_python():
    assert french_tagger().tag_text("Il parle du café.") == pairs(
        "Il/PRON parle/VERB de/ADP le/DET café/NOUN ./PUNCT"
    )


def test_tagging_needs_no_scikit_learn():
    script = "import sys, fasthmm; fasthmm.Tagger.english(); sys.exit('sklearn' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
