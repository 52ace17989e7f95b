"""Ways of typing a word that must not change its tag."""

import functools
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fasthmm.tagging import Tagger
from fasthmm.tagging.text.corpus import TaggedSentence
from tests.tagging.samples import french_tagger, pairs, tagged

english = functools.cache(Tagger.english)

TEXT = "The first office staff don't fly.\nMr. Zorfle's waffles (finally!) cost $4.50.\n\nFine"
MARKS = "\xad\u034f\u061c\u180e\u200b\u200c\u200d\u200e\u202a\u202c\u2060\u2063\u2066\u2069\ufe0f"
MARKS += "\ufeff\U000e0041\U000e0100"
LIGATURES = {"ffi": "ﬃ", "ffl": "ﬄ", "ff": "ﬀ", "fi": "ﬁ", "fl": "ﬂ", "st": "ﬆ"}


def tags(text, tagger=None):
    return [[tag for _, tag in sentence] for sentence in (tagger or english()).tag_text(text)]


def joined(text):
    for letters, ligature in LIGATURES.items():
        text = text.replace(letters, ligature)
    return text


@pytest.mark.parametrize("mark", MARKS, ids=ascii)
def test_an_invisible_mark_changes_no_tag(mark):
    words = english().tokenise(TEXT)
    for place in range(len(TEXT) + 1):
        assert tags(TEXT[:place] + mark + TEXT[place:]) == tags(TEXT)
    for typed in mark.join, lambda word: mark * 2 + word + mark:
        marked = [list(map(typed, sentence)) for sentence in words]
        assert english().predict_with_confidence(marked) == english().predict_with_confidence(words)


def test_ligatures_count_as_their_letters():
    assert tags(joined(TEXT)) == tags(TEXT)
    tagger = Tagger.train(pairs("coeur/N ĳs/V لا/P Œuf/W"), "none")
    assert tagger.predict([["cœur", "ijs", "ﻻ", "Oeuf"]]) == [["N", "V", "P", "W"]]


@pytest.mark.parametrize("sign", "´`′＇")
def test_other_signs_serve_as_apostrophes(sign):
    assert tags(TEXT.replace("'", sign)) == tags(TEXT)
    text = "L'élève parle aujourd'hui."
    assert tags(text.replace("'", sign), french_tagger()) == tags(text, french_tagger())


def test_a_grave_accent_beside_a_space_is_a_quote():
    assert english().tokenise("Use `re` or ``this") == [["Use", "`", "re", "`", "or", "``", "this"]]


def test_the_text_is_written_back_unchanged(tmp_path):
    rng = random.Random(0)
    words = joined(TEXT).replace("'", "´").split()
    text = " ".join(rng.choice(MARKS[:-3]) + word + rng.choice(MARKS) for word in words)
    rows = tagged(tmp_path, text, english(), writing={"format": "vertical"}).split("\n")
    assert "".join(row.split("\t")[0] for row in rows) == text.replace(" ", "")


def test_a_zero_width_space_parts_thai_words():
    assert english().tokenise("แมว\u200bกิน") == [["แมว", "กิน"]]


@given(st.text("ﬆﬃﬁœst'`´-.@ \u200b\u200e\u0301\n", max_size=12))
def test_no_token_is_empty_or_lost(text):
    def visible(text):
        return "".join(text.split()).replace("\u200b", "").replace("\u200e", "")

    words = [word for sentence in clitic_tagger().tokenise(text) for word in sentence]
    assert all(words)
    assert visible("".join(words)) == visible(text)


@functools.cache
def clitic_tagger():
    return Tagger.train(pairs("t's/X t's/X i't/X i't/X e'/X"), "add-alpha")


def test_a_ligature_is_never_cut():
    assert clitic_tagger().tokenise("ﬆ's") == [["ﬆ", "'", "s"]]
    sentence = TaggedSentence(pairs("f/A i/B")[0])
    sentence.contractions.append(("fi", ("f", "i")))
    assert Tagger.train([sentence], "none").tokenise("ﬁ") == [["f", "i"]]
