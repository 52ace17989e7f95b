"""CoNLL-U Plus, and which columns a model's tags may replace."""

import functools

import pytest

from fasthmm.tagging import FormatError, Reading, TaggedCorpus, Tagger, tag_files
from fasthmm.tagging.formats import streams
from tests.tagging.samples import pairs, tagged

TAGS = {
    "universal": "DET NOUN VERB",
    "penn": "DT NN VBZ",
    "german": "ART NN VVFIN",
    "features": "DET NOUN|Number=Sing VERB|Person=3",
    "blank": "_ _ _",
    "placeholder": "X X X",
}


@functools.cache
def tagger(tags, column):
    return Tagger.train(
        pairs("the/{} cat/{} naps/{}".format(*TAGS[tags].split())), "none", column=column
    )


def sentence(upos="blank", xpos="blank", feats="_"):
    rows = zip("123", ["the", "cat", "naps"], TAGS[upos].split(), TAGS[xpos].split(), strict=True)
    return "".join(f"{i}\t{w}\t_\t{u}\t{x}\t{feats}\t_\t_\t_\t_\n" for i, w, u, x in rows) + "\n"


def plus(names, *rows):
    return f"# global.columns = {names}\n" + "".join(row.replace(" ", "\t") + "\n" for row in rows)


@pytest.mark.parametrize(
    ("model", "column", "gold", "cause"),
    [
        (("penn", "xpos"), "upos", sentence(), "not universal"),
        (("penn", "xpos"), "upos+feats", sentence("universal"), "not universal"),
        (("penn", "upos"), None, sentence("universal"), "line 1: the UPOS column"),
        (("penn", "xpos"), None, sentence(xpos="german"), "XPOS column .*ART"),
        (("german", "xpos"), None, sentence(xpos="penn"), "XPOS column"),
        (("universal", "upos"), "xpos", sentence() * 500 + sentence(xpos="penn"), "line 2001"),
        (("universal", "upos"), "upos+feats", sentence(feats="A=b"), "FEATS column"),
    ],
    ids=range(7),
)
def test_another_tag_set_is_not_overwritten(tmp_path, model, column, gold, cause):
    with pytest.raises(ValueError, match=cause):
        tagged(tmp_path, gold, tagger(*model), "a.conllu", column=column)
    assert not (tmp_path / "output").exists()


@pytest.mark.parametrize(
    ("model", "column", "before", "after"),
    [
        (("penn", "upos"), "xpos", sentence("universal"), sentence("universal", "penn")),
        (("universal", "xpos"), "upos", sentence("placeholder"), sentence("universal")),
        (
            ("universal", "upos"),
            None,
            sentence().replace("\t_\t_\t", "\t_\tADJ\t", 1),
            sentence("universal"),
        ),
        (
            ("features", "upos+feats"),
            "upos",
            sentence(feats="A=b"),
            sentence("universal", feats="A=b"),
        ),
    ],
    ids=range(4),
)
def test_blanks_and_the_same_tag_set_are_replaced(tmp_path, model, column, before, after):
    assert tagged(tmp_path, before, tagger(*model), "a.conllu", column=column) == after


@pytest.mark.parametrize(
    ("names", "before", "after"),
    [
        ("ID FORM UPOS FEATS MISC", "1 the _ _ _", "1 the DET _ Confidence=1.0000"),
        ("MISC FEATS UPOS FORM", "A=b _ _ the", "A=b|Confidence=1.0000 _ DET the"),
        ("FORM ID feats upos misc A:B", "the 1 _ _ _ *", "the 1 _ DET Confidence=1.0000 *"),
    ],
)
def test_declared_columns_hold_in_every_block(tmp_path, monkeypatch, names, before, after):
    monkeypatch.setattr(streams, "CHUNK_BYTES", 50)
    model, text = tagger("features", "upos+feats"), plus(names, *[before, ""] * 99)
    found = tagged(tmp_path, text, model, "a.conllup", 2, {"confidence": True})
    assert found == plus(names, *[after, ""] * 99)
    assert list(TaggedCorpus(tmp_path / "output", Reading("conllu"))) == [[("the", "DET")]] * 99


def test_skipping_the_first_sentence_keeps_the_declaration(tmp_path):
    text = plus("FORM UPOS", "yak _", "", "the _")
    found = tagged(tmp_path, text, tagger("universal", "upos"), "a.conllu", skip_bad=True)
    assert found == plus("FORM UPOS", "the DET")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (plus("ID FORM", "1 the"), "line 1: there is no UPOS column"),
        (plus("ID UPOS", "1 _"), "line 1: there is no FORM column"),
        (plus("FORM UPOS UPOS", "the _ _"), "line 1: .*each column once"),
        (plus("ID FORM UPOS", "1 the"), "line 2: .*3 columns"),
        (sentence("universal") + plus("FORM UPOS", "the DET"), "line 5: .*changes the columns"),
    ],
    ids=range(5),
)
def test_bad_declarations(tmp_path, text, cause):
    with pytest.raises(FormatError, match=cause):
        tagged(tmp_path, text, name="a.conllu")
    with pytest.raises(FormatError, match=cause):
        list(TaggedCorpus(tmp_path / "a.conllu"))


def test_inputs_with_other_columns_are_not_joined(tmp_path):
    sources = [tmp_path / "a.conllu", tmp_path / "b.conllu"]
    sources[0].write_text(plus("FORM UPOS", "the _"))
    sources[1].write_text(sentence())
    with pytest.raises(FormatError, match="an earlier input has other columns"):
        tag_files(tagger("universal", "upos"), sources, tmp_path / "out")


RICH = """# newdoc id = a
1 Il il PRON CL Case=Nom _ _ _ _
2-3 du _ _ _ _ _ _ _ SpaceAfter=No
2 de de ADP P _ _ _ _ _
3 le le DET D _ _ _ _ _
4 ! _ PUNCT S _ _ _ _ _

1 Oui oui INTJ I _ _ _ _ A=b|SpaceAfter=No
2 . . PUNCT S _ _ _ _ _

# newpar
1 Non non INTJ I _ _ _ _ _
"""


def test_gold_sentences_have_their_lemmas_layers_and_spacing(tmp_path):
    lines = [line if "#" in line else line.replace(" ", "\t") for line in RICH.splitlines()]
    (tmp_path / "a.conllu").write_text("\r\n".join(lines))
    found = list(TaggedCorpus(tmp_path / "a.conllu", Reading(column="xpos,upos+feats")))
    assert found[0] == [("Il", "CL"), ("de", "P"), ("le", "D"), ("!", "S")]
    assert found[0].layers == {"upos+feats": ["PRON|Case=Nom", "ADP", "DET", "PUNCT"]}
    assert found[0].lemmas == ["il", "de", "le", "_"]
    assert [s.space_after for s in found] == [[True, False, False, True], [False, True], [True]]
    assert [s.opens_paragraph for s in found] == [True, False, True]
