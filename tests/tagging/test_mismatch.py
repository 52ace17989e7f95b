"""Files and arguments that are not what they would be taken for."""

import gzip
import io
from pathlib import Path

import pytest

from fasthmm.tagging import Reading, TaggedCorpus, Tagger, evaluate, tag_files, tag_into_folder
from tests.tagging.samples import TRAIN, conllu, sample_tagger, tagged

JSON = '{"id": 1, "text": "We fish."}\n'


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.JSON", JSON, "JSON"),
        ("a.html", "We fish.", "HTML"),
        ("a.txt.lz4", "We fish.", "compression"),
        ("a.txt", "\ufeff" + JSON, "JSON"),
        ("a.tok", JSON, "JSON"),
        ("a", '[\r\n "We fish.",\r\n "They fish."\r\n]', "JSON"),
        ("a", '<doc id="1">We fish.</doc>', "XML"),
        ("a", "<texts>\n<t>We fish.</t>\n</texts>", "XML"),
        ("a", "id,text\n1,We fish.\n", "CSV"),
        ("a", "id|text\n1|We fish.\n", "CSV"),
        ("a", '1,"We fish."\n2,"They fish."\n', "CSV"),
        ("a.tsv", "d1\tHello\nd2\tThanks\nd3\tGoodbye\n", "column 1 holds ids"),
        ("a", "1\tWe fish.\n2\tThey fish.\n", "records"),
        ("a", conllu("# a note", "1 We _"), "CoNLL-U"),
        ("a", "PK\x03\x04", "zip"),
        ("a.tsv", "7\tWe fish\n", "column 2 .*records"),
        ("a.tsv", "We can fish\tgood\nThey can not\tbad\n", "column 1 .*records"),
        ("a.tsv", "id\tlabel\ttext\na\tgood\tWe can fish\n", "column 3 .*records"),
        ("a.tsv", "a\t我们喜欢北京。\nb\t北京大学很大。\n", "column 2 .*records"),
        ("a.tsv", "1\tWe\n2\tfish\n", "column 1 holds numbers"),
        ("a.tsv", '""""\tPUNCT\n', "spreadsheet"),
        ("a.tsv", '"word"\t"tag"\n"We"\t"PRON"\n', "header"),
        ("a.tsv", "Report\n\nWe\tPRON\ncan\tAUX\nfish\tVERB\n", "title"),
        ("a.vert", "# sent_id = 1\nWe\tPRON\ncan\tAUX\nfish\tVERB\n", "comment"),
        ("a.tsv", "PRON\tWe\nAUX\tcan\nVERB\tfish\n", "words seem to be in column 2"),
        ("a.slash", "PRP/We MD/can VB/fish\n", "come last"),
        ("a.vrt", "Dogs\tdog\nslept\tsleep\n", "lemmas"),
        ("a.vert", "We PRON\nfish VERB\n", "spaces, not tabs"),
        ("a.tsv", "We;PRON\nfish;VERB\n", "semicolons, not tabs"),
    ],
    ids=lambda value: ascii(value)[:20],
)
def test_records_are_refused_unless_a_format_is_stated(tmp_path, name, content, cause):
    with pytest.raises(ValueError, match=cause):
        tagged(tmp_path, content, name=name, skip_bad=cause != "spreadsheet")
    assert tagged(tmp_path, content, name=name, format="tokens")


@pytest.mark.parametrize(("name", "cause"), [("a.json.gz", "extension"), ("a.gz", "looks like")])
def test_compressed_records_are_refused(tmp_path, name, cause):
    with pytest.raises(ValueError, match=f"{cause}.* JSON"):
        tagged(tmp_path, gzip.compress(JSON.encode()), name=name)


@pytest.mark.parametrize(
    "text",
    [
        "1.\tOpen the door.\n2.\tTake the key.\n",
        "\tWe fish.\n\tThey fish.\n",
        "Anna:\tHello.\nBen:\tHello.\n",
        "Well,yes\nWell,no\n",
        '["Hello," she said.]',
        "<unk> is a word, and {so} is this.",
    ],
)
def test_prose_that_resembles_records_is_tagged(tmp_path, text):
    assert tagged(tmp_path, text) == tagged(tmp_path, text, format="text")


@pytest.mark.parametrize("name", ["x.parquet.gz", "x.XLSX", "x.txt.lz4", "x.json.gz", "x.conllup"])
def test_an_output_is_not_misnamed(tmp_path, name):
    with pytest.raises(ValueError, match=name):
        tag_files(sample_tagger(), TRAIN, tmp_path / name)
    assert not list(tmp_path.iterdir())


def test_an_output_in_a_folder_is_not_misnamed(tmp_path):
    (tmp_path / "a.csv").write_text("We fish.")
    report = tag_into_folder(sample_tagger(), tmp_path / "a.csv", tmp_path / "out", Reading("text"))
    assert report.written == [tmp_path / "out" / "a.txt"]


def test_any_other_extension_is_text(tmp_path):
    tag_files(sample_tagger(), TRAIN, tmp_path / "x.tagged", Reading("slash"))
    assert len(list(TaggedCorpus(tmp_path / "x.tagged"))) == len(list(TaggedCorpus(TRAIN)))


def corpus_of(path, row, reading=None):
    path.write_text(
        "\n".join(
            "".join(
                row.format(s=s, n=n, word=word, lemma=word.lower(), tag=tag)
                for n, (word, tag) in enumerate(sentence, 1)
            )
            for s, sentence in enumerate(TaggedCorpus(TRAIN))
        )
    )
    return TaggedCorpus(path, reading)


@pytest.mark.parametrize("stated", [False, True])
@pytest.mark.parametrize(
    ("format", "row", "cause"),
    [
        ("vertical", "{n}\t{word}\t{tag}\n", "column 1 holds numbers"),
        ("vertical", "{s}\t{word}\t{tag}\n", "column 1 holds numbers"),
        ("vertical", "t{n}\t{word}\t{tag}\n", "column 1 holds ids"),
        ("vertical", "w{n}-s{s}\t{word}\t{tag}\n", "column 1 holds ids"),
        ("vertical", "{word}\t{n}\t{tag}\n", "column 2 holds numbers"),
        ("vertical", "{word}\t{lemma}\t{tag}\n", "lemmas"),
        ("vertical", "{tag}\t{word}\n", "words seem to be in column 2"),
        ("vertical", "doc\t{tag}\t{word}\n", "words seem to be in column"),
        ("slash", "{word}/{tag}/{lemma} ", "more fields"),
        ("slash", "{tag}/{word} ", "come last"),
        ("slash", "{word} {tag}\n", "--word-column"),
    ],
)
def test_a_corpus_with_other_columns_is_refused(tmp_path, format, row, cause, stated):
    corpus = corpus_of(tmp_path / f"a.{format}", row, Reading(format if stated else None))
    with pytest.raises(ValueError, match=cause):
        list(corpus)


def test_a_header_is_not_a_tagged_word(tmp_path):
    (tmp_path / "a.tsv").write_text("word\ttag\nWe\tPRON\n")
    with pytest.raises(ValueError, match="header"):
        list(TaggedCorpus(tmp_path / "a.tsv"))


@pytest.mark.parametrize("mark", ["", "\ufeff"])
@pytest.mark.parametrize("blank", ["", '""', '""\t""'])
def test_a_table_with_every_field_in_quotes_is_read(tmp_path, mark, blank):
    text = f'{mark}"We"\t"PRON"\t7\r\n""""\t"PUNCT"\t"a"\r\n{blank}\r\n"""a"""\t"X"'
    plain = 'We\tPRON\t7\n"\tPUNCT\ta\n\n"a"\tX'
    assert tagged(tmp_path, text, name="a.tsv") == tagged(tmp_path, plain, name="a.vert")
    assert list(TaggedCorpus(tmp_path / "a.tsv")) == [
        [("We", "PRON"), ('"', "PUNCT")],
        [('"a"', "X")],
    ]


@pytest.mark.parametrize(("format", "tag"), [("tokens", ""), ("slash", "/X")])
def test_a_line_parted_by_no_break_spaces_is_not_one_word(tmp_path, format, tag):
    glued = f"We{tag}\xa0can{tag}\xa0fish{tag}\u202f.{tag}"
    number = f"1\xa0000\xa0000\xa0000{tag}\n"
    assert len(tagged(tmp_path, number, format=format).split(" ")) == 1
    with pytest.raises(ValueError, match="line 2: only no-break spaces"):
        tagged(tmp_path, number + glued, format=format)


def test_web_addresses_are_not_further_fields(tmp_path):
    (tmp_path / "a.txt").write_text("http://example.org/a/X\n" * 5)
    assert list(TaggedCorpus(tmp_path / "a.txt")) == [[("http://example.org/a", "X")]] * 5


def test_further_columns_and_numbers_as_words_are_read(tmp_path):
    corpus = corpus_of(tmp_path / "a.tsv", "{word}\t{tag}\t{lemma}\t{s}-{n}\n")
    assert list(corpus) == list(TaggedCorpus(TRAIN))
    (tmp_path / "dice.tsv").write_text("".join(f"{face}\tFair\n" for face in "3151246266"))
    assert len(next(iter(TaggedCorpus(tmp_path / "dice.tsv")))) == 10


@pytest.mark.parametrize(
    ("call", "value", "advice"),
    [
        (Tagger.tag_text, b"We fish.", "decode"),
        (Tagger.tag_text, io.StringIO("We fish."), r"file\.read"),
        (Tagger.tokenise, Path("a.txt"), "read_text"),
        (Tagger.tag_text, ["We fish."], "one text at a time"),
        (Tagger.tag, io.StringIO("We\nfish\n"), "not an open file.*tag_text"),
        (Tagger.tag, b"We fish", "not bytes.*tag_text"),
        (Tagger.tag, [b"We"], "decode"),
        (Tagger.predict, io.BytesIO(b"We fish"), "list of words"),
        (Tagger.save, io.BytesIO(), "path.*open file"),
        (lambda _, value: Tagger.load(value), b"PK", "path.*bytes"),
        (lambda _, value: Tagger.train(value), io.StringIO("We/PRON"), "TaggedCorpus"),
        (lambda _, value: TaggedCorpus(value), io.StringIO("We/PRON"), "path.*open file"),
        (evaluate, "gold.txt", "TaggedCorpus"),
        (tag_files, [io.StringIO("We fish.")], "path.*open file"),
        (lambda tagger, value: tag_files(tagger, TRAIN, value), io.StringIO(), "path.*open file"),
    ],
)
def test_a_wrong_argument_is_told_what_to_pass(call, value, advice):
    with pytest.raises(TypeError, match=advice):
        call(sample_tagger(), value)
