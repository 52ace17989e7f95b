"""Column files, and the outputs of several columns and lemmas."""

import re

import pytest

from fasthmm.tagging import FormatError, Reading, TaggedCorpus, Tagger, read_lexicon, tag_files
from tests.tagging.samples import conllu, layered_tagger, pairs, sample_tagger, tagged

CHUNKS = "-DOCSTART- -X- O\n\n# id = 1\nthe DT B-NP\ncat NN I-NP\n\n# # O\nnaps VBZ B-VP\n"
GOLD = pairs("the/B-NP cat/I-NP\n#/O naps/B-VP")


@pytest.mark.parametrize("name", ["a.txt", "eng.train", "a.conll", "a.tsv"])
@pytest.mark.parametrize(
    "text",
    [
        CHUNKS,
        "\ufeff" + CHUNKS.replace("\n", " \r\n").strip(),
        CHUNKS.replace(" ", "\t").replace("#\tid\t=\t1", "# id = 1"),
        CHUNKS.replace("the ", " the   ").replace(" =", ":"),
        re.sub(r"\S+", r'"\g<0>"', CHUNKS.partition("1\n")[2]).replace(" ", "\t"),
    ],
    ids=range(5),
)
def test_columns_are_chosen(tmp_path, name, text):
    (path := tmp_path / name).write_bytes(text.encode())
    assert list(TaggedCorpus(path, Reading(word_column=1))) == GOLD
    found = list(TaggedCorpus(path, Reading(word_column=2, tag_column=1)))
    assert found[0] == [("DT", "the"), ("NN", "cat")]


@pytest.mark.parametrize(
    ("text", "reading", "cause"),
    [
        (CHUNKS, {"tag_column": 4}, "line 1: there is no column 4: rows have 3"),
        (CHUNKS, {"word_column": 3}, "no column of tags"),
        (CHUNKS + "New York NNP B-NP\n", {"tag_column": 3}, "line 9: expected 3 columns"),
        ("word pos chunk\n" + CHUNKS, {"tag_column": 3}, "header"),
    ],
)
def test_wrong_columns_are_refused(tmp_path, text, reading, cause):
    (tmp_path / "a").write_text(text)
    with pytest.raises(FormatError, match=cause):
        list(TaggedCorpus(tmp_path / "a", Reading(**reading)))


def test_tags_fill_their_column_or_a_new_last_one(tmp_path):
    tagger, text = Tagger.train(GOLD, "none"), "-DOCSTART- O\r\n\r\nthe  a b\r\ncat c d"
    assert tagged(tmp_path, text, tagger, tag_column=2) == (
        "-DOCSTART- O\r\n\r\nthe  B-NP b\r\ncat I-NP d"
    )
    assert tagged(tmp_path, text, tagger, word_column=1, writing={"confidence": True}) == (
        "-DOCSTART- O\r\n\r\nthe  a b B-NP 1.0000\r\ncat c d I-NP 1.0000"
    )


def test_vertical_keeps_a_second_column_that_holds_something_else(tmp_path):
    found = tagged(tmp_path, "We\tPRP\tx\ncan\tMD\ty\nfish\tVB\tz\n", name="a.vert")
    assert found == "We\tPRON\tPRP\tx\ncan\tAUX\tMD\ty\nfish\tVERB\tVB\tz\n\n"


@pytest.mark.parametrize(
    ("text", "format", "output", "expected"),
    [
        ("parle du", "text", "slash", "parle/VERB/V/parler du/ADP+DET/P+D/de+le\n"),
        ("parle du", "text", "vertical", "parle\tVERB\tV\tparler\ndu\tADP+DET\tP+D\tde+le\n\n"),
        ("parle\t_\tx\n", "vertical", None, "parle\tVERB\tx\tV\tparler\n\n"),
        ("parle x\n", "columns", None, "parle x VERB V parler\n"),
        (conllu("1 parle _"), "conllu", None, "1\tparle\tparler\tVERB\tV\t_\t_\t_\t_\t_\n"),
        ("parle", "tokens", "conllu", "= parle\n1\tparle\tparler\tVERB\tV\t_\t_\t_\t_\t_\n\n"),
    ],
)
def test_several_columns_and_lemmas(tmp_path, text, format, output, expected):
    options = {"format": format, "column": "upos,xpos"}
    writing = {"format": output, "lemmas": True}
    found = tagged(tmp_path, text, layered_tagger(), writing=writing, **options)
    assert found.removeprefix("# sent_id = 1\n# text ") == expected


def test_one_column_is_the_models_own_layer(tmp_path):
    assert tagged(tmp_path, "parle", layered_tagger(), column="xpos") == "parle/V\n"
    with pytest.raises(ValueError, match="xpos"):
        tagged(tmp_path, "We", sample_tagger(), column="xpos")
    with pytest.raises(ValueError, match="no lemmas"):
        tagged(tmp_path, "We", sample_tagger(), writing={"lemmas": True})


def test_a_lexicon_is_read(tmp_path):
    (path := tmp_path / "a").write_bytes(
        '\ufeffNew York\tA B\r\n\r\nfish  A\n"fish"\t"B A"'.encode()
    )
    assert read_lexicon(path) == {"New York": ["A", "B"], "fish": ["A", "B"]}
    with pytest.raises(FormatError, match="line 1: the model has no tag 'B'; it has A"):
        read_lexicon(path, ["A"])
    path.write_text("fish A\n\nfish,B\n")
    with pytest.raises(FormatError, match="line 3: expected a word, a tab and its tags"):
        read_lexicon(path)


def test_a_bad_line_of_structure_is_skipped(tmp_path):
    found = tagged(tmp_path, b"# id = \xff\n\nWe x\n", word_column=1, skip_bad=True)
    assert found == b"We x PRON\n"


@pytest.mark.parametrize("stray", ["The DT O\n\t\nWe PRP O\n", "The DT O\t\n\nWe PRP O\n"])
def test_a_stray_tab_does_not_become_the_delimiter(tmp_path, stray):
    (source := tmp_path / "a.txt").write_text(stray)
    tag_files(sample_tagger(), source, tmp_path / "o.txt", Reading(word_column=1))
    rows = [line.strip() for line in (tmp_path / "o.txt").read_text().splitlines()]
    assert [len(row.split(" ")) for row in rows if row] == [4, 4]
