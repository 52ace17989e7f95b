import bz2
import gzip
import lzma

import pytest

from fasthmm.tagging import FormatError, Reading, TaggedCorpus
from fasthmm.tagging.jobs.files import Totals
from tests.tagging.samples import TEST, conllu

CAT, DOG = [("cat", "NOUN")], [("dog", "NOUN")]


@pytest.fixture
def corpus(tmp_path):
    def write(name, content, **reading):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return TaggedCorpus(tmp_path / name, Reading(**reading))

    return write


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("a.txt", "1/2/CD //SYM run/vb", [[("1/2", "CD"), ("/", "SYM"), ("run", "vb")]]),
        ("a.txt", "\ufeff\r\n cat/NOUN \r\n\r\ndog/NOUN", [CAT, DOG]),
        ("a.txt", "cat/NOUN\rdog/NOUN\r", [CAT, DOG]),
        ("a.txt", "10\xa0000/NUM", [[("10\xa0000", "NUM")]]),
        ("a.conllu", "\ufeff" + conllu("# sent_id = 1", "1 cat NOUN"), [CAT]),
        ("a.conllu", conllu("1 cat NOUN", "", "1 dog NOUN").replace("\n", "\r\n"), [CAT, DOG]),
        ("a.conllu", conllu("", "1 cat NOUN", " \t", "", "1 dog NOUN").strip(), [CAT, DOG]),
        ("a.conllu", conllu("1 10~000 NUM").replace("~", " "), [[("10 000", "NUM")]]),
        ("a.conllu", conllu("1 10~~000 NUM").replace("~", " "), [[("10  000", "NUM")]]),
        (
            "a.conllu",
            conllu("1-2 del _", "1 de ADP", "2 el DET", "2.1 es AUX"),
            [[("de", "ADP"), ("el", "DET")]],
        ),
        ("a.conllu", conllu("1-1 cat _", "1 cat NOUN"), [CAT]),
        ("a.conllu", conllu("1 _ SYM", "2 # SYM"), [[("_", "SYM"), ("#", "SYM")]]),
        ("a.vert", "%% a note\ncat\t\tNOUN\tlemma\n\t\n dog \tNOUN \r\n", [CAT, DOG]),
        ("a.tsv", "New York\tPROPN\n%%\tSYM", [[("New York", "PROPN"), ("%%", "SYM")]]),
        ("a.tsv", '"\t"\n""\tX\n<s>\tX', [[('"', '"'), ('""', "X"), ("<s>", "X")]]),
        ("a.vrt", '<text id="1">\n<s>\ncat\tNOUN\n<g/>\n</s>\n<s>\ndog\tNOUN\n</s>', [CAT, DOG]),
        ("a.txt.gz", gzip.compress(b"cat/NOUN"), [CAT]),
        ("a.VERT.BZ2", bz2.compress(b"cat\tNOUN"), [CAT]),
        ("a.conllu.xz", lzma.compress(conllu("1 cat NOUN").encode()), [CAT]),
    ],
)
def test_good_files(corpus, name, content, expected):
    assert list(corpus(name, content)) == expected


@pytest.mark.parametrize(
    ("name", "content", "line", "cause"),
    [
        ("a.txt", "a/B\n\nword", 3, "expected word/TAG, found 'word'"),
        ("a.txt", "and/", 1, "expected word/TAG"),
        ("a.txt", "a/B\r/X", 2, "expected word/TAG"),
        ("a.txt", b"a/B\r\ncaf\xe9/N", 2, "0xe9 is not valid UTF-8"),
        ("a.txt", "a/B".encode("utf-16-le"), 1, "NUL byte"),
        ("a.txt", "a/" + "B" * 2000, 1, "tag is past the limit"),
        ("a.conllu", "1\tcat\n", 1, "10 columns"),
        ("a.conllu", "1 cat x NOUN _ _ 0 _ _ _\n", 1, "10 columns"),
        ("a.conllu", conllu("1 cat NOUN", "1 dog NOUN"), 2, "blank line missing"),
        ("a.conllu", conllu("1 cat NOUN", "2b dog NOUN"), 2, "an ID such as"),
        ("a.conllu", conllu("1  NOUN"), 1, "FORM"),
        ("a.conllu", conllu("1 cat NOUN", "", "1 dog _"), 3, "UPOS is _"),
        ("a.conllu", conllu("1 cat NOUN", "2 dog _"), 2, "UPOS is _"),
        ("a.txt", "a/B\nWe/PRON/0.9572", 2, "--confidence"),
        ("a.tsv", 'a\tB\n","\t","', 2, "spreadsheet"),
        ("a.tsv", '""""\tPUNCT', 1, "spreadsheet"),
        ("a.tsv", '"1,000"\tNUM', 1, "spreadsheet"),
        ("a.tsv", 'cat\t"NOUN"', 1, "spreadsheet"),
        ("a.txt", gzip.compress(b"a/B", mtime=0), 1, "looks compressed.*gz"),
        ("a.txt", lzma.compress(b"a/B"), 1, "looks compressed.*xz"),
        ("a.vert", "cat\tNOUN\ndog NOUN", 2, "no tag"),
        ("a.vert", "\tNOUN", 1, "no word"),
        ("a.vert", "cat\tA B", 1, "white space"),
        ("a.gz", gzip.compress(b"a/B\n" * 99)[:-9], 1, "cannot read on"),
        ("a.xz", b"a/B and more", 1, "cannot read on"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_bad_files_name_the_line_and_the_cause(corpus, name, content, line, cause):
    with pytest.raises(FormatError, match=f"{name}, line {line}: .*{cause}"):
        list(corpus(name, content))


def test_skipping_counts_sentences(corpus):
    text = conllu("1 cat NOUN", "", "1 a X", "junk", "more junk", "", "1 é X", "", "1 dog NOUN")
    sentences = corpus("a.conllu", text.encode("latin-1"), skip_bad=True)
    assert (list(sentences), sentences.skipped) == ([CAT, DOG], 2)


def test_columns_and_contractions(corpus):
    text = (
        conllu("1-2 du _")
        + "1\tde\t_\tADP\tP\t_\t_\t_\t_\t_\n2\tle\t_\tDET\tD\tA=b|C=d\t_\t_\t_\t_"
    )
    (sentence,) = corpus("a.conllu", text, column="upos+feats")
    assert sentence == [("de", "ADP"), ("le", "DET|A=b|C=d")]
    assert sentence.contractions == [("du", ("de", "le"))]
    assert list(corpus("a.conllu", text, column="xpos")) == [[("de", "P"), ("le", "D")]]
    with pytest.raises(ValueError, match="every tag is _"):
        list(corpus("a.conllu", conllu("1 cat NOUN"), column="xpos"))


@pytest.mark.parametrize("separator", ["_", "§"])
def test_separators_and_encodings(corpus, separator):
    text = f"a/é{separator}b{separator}X".encode("utf-16")
    sentences = corpus("a", text, separator=separator, encoding="utf-16")
    assert list(sentences) == [[(f"a/é{separator}b", "X")]]


@pytest.mark.parametrize(
    "options", [{"format": "xml"}, {"separator": " "}, {"encoding": "hex"}, {"column": "lemma"}]
)
def test_bad_options(options):
    with pytest.raises(ValueError, match=repr(*options.values())):
        Reading(**options)


@pytest.mark.parametrize("shift", range(4))
def test_long_text_is_checked_across_the_middle_of_a_character(tmp_path, shift):
    path = tmp_path / "gold.slash"
    text = ("a" * (1 + shift) + "/X\n" + ("😀" * 500 + "/X\n") * 40).encode()
    path.write_bytes(text)
    assert len(list(TaggedCorpus(path))) == 41
    path.write_bytes(text + "a/😀".encode()[:-1])
    with pytest.raises(FormatError, match="line 42: byte 0xf0"):
        list(TaggedCorpus(path))


def test_what_0_1_0_pickled_still_works():
    def unpickled(kind, **state):
        vars(found := kind.__new__(kind)).update(state)
        return found

    options = {"encoding": "utf-8", "separator": "/", "column": None, "skip_bad": False}
    reading = unpickled(Reading, format=None, **options)
    corpus = unpickled(TaggedCorpus, _sources=[str(TEST)], _reading=reading, skipped=0)
    assert list(corpus) == list(TaggedCorpus(TEST))
    totals = unpickled(Totals, sentences=1, tokens=2, skipped=3, lines=4)
    assert totals + Totals(1) == Totals(2, 2, 3, 4)
