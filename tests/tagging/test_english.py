"""The built-in model."""

import functools

import numpy as np
import pytest

from fasthmm.tagging import Reading, TaggedCorpus, Tagger
from fasthmm.tagging.tagger import ENGLISH_MODEL
from tests.tagging.samples import pairs

english = functools.cache(Tagger.english)


def tags(text):
    return " ".join(tag for sentence in english().tag_text(text) for _, tag in sentence)


def test_both_layers_and_lemmas():
    (words,) = english().tokenise("She didn’t go to the two old blorfs.")
    assert english().columns == ("xpos", "upos")
    assert english().tag_sents([words]) == pairs(
        "She/PRP did/VBD n’t/RB go/VB to/IN the/DT two/CD old/JJ blorfs/NNS ./."
    )
    (universal,), (lemmas,) = english().layer("upos").predict([words]), english().lemmatise([words])
    assert " ".join(universal) == "PRON AUX PART VERB ADP DET NUM ADJ NOUN PUNCT"
    assert " ".join(lemmas) == "she do not go to the two old blorf ."


@pytest.mark.parametrize(
    "marks", ['""', "“”", "''", "‘’", "«»", "‹›", "„“", "`'", ("``", "''")], ids="".join
)
def test_every_kind_of_quote(marks):
    assert tags("They named it {}the big plan{} and left.".format(*marks)) == (
        "PRP VBD PRP `` DT JJ NN '' CC VBD ."
    )


@pytest.mark.parametrize(
    "marks", ["()", "[]", "{}", *((f"-L{kind}B- ", f" -R{kind}B-") for kind in "RSC")], ids="".join
)
def test_brackets_and_their_escapes(marks):
    assert tags("The cost {}in cash{} fell.".format(*marks)) == "DT NN -LRB- IN NN -RRB- VBD ."


@pytest.mark.parametrize("case", [str, str.upper, str.lower])
def test_any_case(case):
    text = "We wanted to buy a short-term ticket for $5, but the windows were locked."
    assert tags(case(text)) == "PRP VBD TO VB DT JJ HYPH NN NN IN $ CD , CC DT NNS VBD VBN ."


def test_where_sentences_end():
    text = 'I was in the U.K. We met O\'Dea at 6 p.m. on Monday. "Go!" she said.'
    assert [len(words) for words in english().tokenise(text)] == [5, 9, 7]


def test_the_file_is_small():
    assert ENGLISH_MODEL.stat().st_size < 10**7


def test_accuracy_on_the_web_treebank(shared_data):
    path = shared_data / "treebanks" / "en_ewt" / "en_ewt-ud-test.conllu.gz"
    gold = list(TaggedCorpus(path, Reading(column="xpos,upos")))
    words = [[word for word, _ in sentence] for sentence in gold]

    def percent(found, right):
        return 100 * np.mean(np.concatenate(found) == np.concatenate(right))

    assert percent(english().predict(words), [[tag for _, tag in one] for one in gold]) >= 92
    universal = english().layer("upos").predict(words)
    assert percent(universal, [one.layers["upos"] for one in gold]) >= 91.5
    assert percent(english().lemmatise(words), [one.lemmas for one in gold]) >= 94


def test_new_lemmas_get_no_capitals_inside():
    tagger = Tagger.english()
    [lemmas] = tagger.lemmatise([["we", "left", "kirkuk", "with", "zahar", "for", "applebee"]])
    assert [lemma[1:] for lemma in lemmas[2::2]] == ["irkuk", "ahar", "pplebee"]
