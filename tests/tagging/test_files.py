import bz2
import gzip
import lzma
import random
import re
import unicodedata
import zlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fasthmm.tagging import FormatError, Reading, TaggedCorpus, Tagger, tag_files
from fasthmm.tagging.formats import blocks, streams
from tests.tagging.samples import TEST, conllu, french_tagger, pairs, sample_tagger, tagged

WORDS = [[word for word, _ in sentence] for sentence in TaggedCorpus(TEST)]
INPUTS = {
    "tokens": "".join(" ".join(words) + "\n" for words in WORDS),
    "text": " ".join(" ".join(words[:-1]) + "." for words in WORDS),
    "slash": TEST.read_text(),
    "vertical": "".join("\n".join(words) + "\n\n" for words in WORDS),
    "conllu": "".join(
        conllu("# a note", *(f"{i} {word} _" for i, word in enumerate(words, 1)), "")
        for words in WORDS
    ),
}


@pytest.fixture
def small_chunks(monkeypatch):
    monkeypatch.setattr(streams, "CHUNK_BYTES", 311)
    monkeypatch.setattr(blocks, "CHUNK_BYTES", 311)


@pytest.mark.parametrize("written", ["slash", "vertical", "conllu"])
@pytest.mark.parametrize("format", INPUTS)
def test_files_get_the_tags_that_lists_get(tmp_path, format, written):
    tagged(tmp_path, INPUTS[format], format=format, writing={"format": written})
    found = list(TaggedCorpus(tmp_path / "output", Reading(written)))
    assert found == sample_tagger().tag_sents(WORDS)


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("format", INPUTS)
def test_blocks_and_threads_change_nothing(tmp_path, request, format, ending, many_cores):
    text = "\ufeff" + ((INPUTS[format] + "\n") * 30).replace("\n", ending).rstrip()
    whole = tagged(tmp_path, text, format=format)
    request.getfixturevalue("small_chunks")
    assert tagged(tmp_path, text, format=format, n_jobs=3) == whole
    if format != "conllu":
        assert whole == tagged(tmp_path, ((INPUTS[format] + "\n") * 30).rstrip(), format=format)
    line = text.count(ending) + 2
    with pytest.raises(FormatError, match=f"input, line {line}: byte 0xff"):
        tagged(tmp_path, (text + ending).encode() + b"\xff", format=format, n_jobs=3)


@pytest.mark.parametrize("stops", [0, 1])
def test_prose_is_cut_only_where_sentences_end(tmp_path, request, stops):
    chunks = [
        "M.",
        "10",
        "000",
        "du",
        "Il",
        "l'été,",
        "é\n",
        *["café.", "»", "(Oui!)", "…"] * stops,
    ]
    text = " ".join(random.Random(0).choices(chunks, k=9000))
    whole = tagged(tmp_path, text, french_tagger())
    request.getfixturevalue("small_chunks")
    assert tagged(tmp_path, text, french_tagger()) == whole


def test_words_go_out_as_they_came_in(tmp_path):
    text = unicodedata.normalize("NFD", "L’élève parle du café.")
    expected = "L’/DET élève/NOUN parle/VERB du/ADP+DET café/NOUN ./PUNCT\n"
    assert tagged(tmp_path, text, french_tagger()) == unicodedata.normalize("NFD", expected)


def test_a_space_in_a_word_does_not_break_the_slash_format(tmp_path):
    assert "10_000/NUM " in tagged(tmp_path, "Il a 10 000 porte-clés.", french_tagger())
    vertical = tagged(tmp_path, "Il a 10 000.", french_tagger(), writing={"format": "vertical"})
    assert "\n10 000\tNUM\n" in vertical


def test_prose_as_conllu(tmp_path):
    assert tagged(
        tmp_path, "Il parle\ndu café.", french_tagger(), writing={"format": "conllu"}
    ) == (
        "# sent_id = 1\n"
        "# text = Il parle du café.\n"
        "1\tIl\t_\tPRON\t_\t_\t_\t_\t_\t_\n"
        "2\tparle\t_\tVERB\t_\t_\t_\t_\t_\t_\n"
        "3-4\tdu\t_\t_\t_\t_\t_\t_\t_\t_\n"
        "3\tde\t_\tADP\t_\t_\t_\t_\t_\t_\n"
        "4\tle\t_\tDET\t_\t_\t_\t_\t_\t_\n"
        "5\tcafé\t_\tNOUN\t_\t_\t_\t_\t_\tSpaceAfter=No\n"
        "6\t.\t_\tPUNCT\t_\t_\t_\t_\t_\t_\n\n"
    )


@pytest.mark.parametrize(
    ("column", "first", "second"),
    [
        ("upos", "D\tx\tf", "N|A=b|C=d\tx\tf"),
        ("xpos", "u\tD\tf", "u\tN|A=b|C=d\tf"),
        ("upos+feats", "D\tx\t_", "N\tx\tA=b|C=d"),
    ],
)
def test_conllu_keeps_every_other_byte(tmp_path, column, first, second):
    layout = (
        "\ufeff# text = the  cat \r\n1-2\tthecat\t_\t_\t_\t_\t_\t_\t_\t_\r\n"
        "1\tthe\tl\t{}\t2\tdet\t_\tA=b \r\n1.1\tis\tl\tu\tx\tf\t_\t_\t_\t_\r\n"
        "2\tcat\tl\t{}\t0\troot\t_\t_\r\n\r\n\r\n# the end"
    )
    tagger = Tagger.train(pairs("the/D cat/N|A=b|C=d"), column=column)
    found = tagged(tmp_path, layout.format("u\tx\tf", "u\tx\tf"), tagger, "input.conllu")
    assert found == layout.format(first, second)


@pytest.mark.parametrize("decoder", ["viterbi", "posterior"])
def test_confidence_in_each_format(tmp_path, decoder):
    (found,) = sample_tagger().predict_with_confidence([["light", "fish"]], decoder)
    (a, p), (b, q) = ((tag, f"{share:.4f}") for tag, share in found)

    def written(text, format, output):
        writing = {"confidence": True, "decoder": decoder, "format": output}
        return tagged(tmp_path, text, format=format, writing=writing)

    assert written("light fish", "tokens", "slash") == f"light/{a}/{p} fish/{b}/{q}\n"
    assert written("light fish", "tokens", "vertical") == f"light\t{a}\t{p}\nfish\t{b}\t{q}\n\n"
    fresh = written("light fish", "tokens", "conllu")
    assert f"\t_\tConfidence={p}\n" in fresh
    assert written(fresh, "conllu", "conllu") == fresh
    rewritten = written(conllu("1 light _", "2 fish _")[:-2] + "A=b", "conllu", "conllu")
    assert [line.split("\t")[9] for line in rewritten.split("\n")] == [
        f"Confidence={p}",
        f"A=b|Confidence={q}",
    ]


@pytest.mark.parametrize("encoding", ["utf-8", "latin-1", "utf-16"])
@pytest.mark.parametrize(("suffix", "codec"), [("gz", gzip), ("bz2", bz2), ("xz", lzma)])
def test_compression_and_encodings(tmp_path, small_chunks, suffix, codec, encoding):
    text = INPUTS["tokens"].replace("e", "é") * 3
    source, output = tmp_path / f"in.tok.{suffix}", tmp_path / f"out.{suffix}"
    source.write_bytes(codec.compress(text.encode(encoding)))
    totals = tag_files(sample_tagger(), source, output, Reading(encoding=encoding))
    expected = tagged(tmp_path, text, format="tokens")
    assert codec.decompress(output.read_bytes()) == expected.encode(encoding)
    assert (totals.sentences, totals.tokens) == (30, len(text.split()))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize(("text", "expected"), [("We", "We/PRON\n"), ("", "")])
def test_the_first_compressed_stream_holds_text(tmp_path, encoding, text, expected):
    blank, source, output = (tmp_path / name for name in ("blank", "source", "out.gz"))
    blank.write_text("\n\n", encoding)
    source.write_text(text, encoding)
    tag_files(sample_tagger(), [blank, source], output, Reading(encoding=encoding))
    assert zlib.decompress(output.read_bytes(), wbits=31) == expected.encode(encoding)


def test_several_inputs_stay_apart(tmp_path):
    (tmp_path / "a.conllu").write_text(conllu("1 fish _").strip())
    tag_files(sample_tagger(), [tmp_path / "a.conllu"] * 2, tmp_path / "out.conllu")
    assert len(list(TaggedCorpus(tmp_path / "out.conllu"))) == 2
    with pytest.raises(ValueError, match="would mix conllu and slash"):
        tag_files(sample_tagger(), [tmp_path / "a.conllu", TEST], tmp_path / "out")


@pytest.mark.parametrize("format", INPUTS)
def test_bad_sentences_are_skipped_and_counted(tmp_path, format):
    text = INPUTS[format].encode().replace(b"tourists", b"t\xffs").replace(b"lamps", b"x" * 70_000)
    (tmp_path / "in").write_bytes(text)
    reading = Reading(format, skip_bad=True)
    totals = tag_files(sample_tagger(), tmp_path / "in", tmp_path / "out.slash", reading)
    kept = [words for words in WORDS if not {"tourists", "lamps"} & set(words)]
    assert list(TaggedCorpus(tmp_path / "out.slash")) == sample_tagger().tag_sents(kept)
    assert totals.skipped == 2


def test_an_impossible_sentence_is_a_bad_one(tmp_path):
    text, tagger = "The\nfish\n\nThe\nyak\nswim\n", sample_tagger("none")
    with pytest.raises(FormatError, match=r"line 5: .*'yak'"):
        tagged(tmp_path, text, tagger, format="vertical")
    assert (
        tagged(tmp_path, text, tagger, format="vertical", skip_bad=True)
        == "The\tDET\nfish\tNOUN\n\n"
    )


@pytest.mark.parametrize(
    ("format", "unit"), [("tokens", "a "), ("vertical", "a\n"), ("text", "aa")]
)
def test_an_endless_sentence_is_refused_and_the_old_output_stays(tmp_path, format, unit):
    (tmp_path / "output").write_text("old")
    with pytest.raises(FormatError, match=r"line 3: .* past the limit of 16,777,216 bytes"):
        tagged(tmp_path, "Hi\n\n" + unit * 9_000_000, format=format)
    assert (tmp_path / "output").read_text() == "old"
    assert len(list(tmp_path.iterdir())) == 2


def test_an_input_is_never_overwritten(tmp_path):
    source, link = tmp_path / "in", tmp_path / "link"
    source.write_text("fish")
    link.hardlink_to(source)
    for output in source, link:
        with pytest.raises(ValueError, match="would overwrite"):
            tag_files(sample_tagger(), source, output)
    assert source.read_text() == "fish"


_SCRAPS = [
    b"\t",
    b"\n",
    b"\r",
    b" ",
    b"/",
    b"1",
    b"-",
    b"#",
    b"a",
    b"<s>",
    b"\xff",
    b"\0",
    b"\xef\xbb\xbf",
]


@given(st.lists(st.sampled_from([*_SCRAPS, conllu("1 a X").encode(), b"\t_" * 9]), max_size=25))
def test_any_bytes_are_tagged_or_refused_with_a_line(tmp_path_factory, scraps):
    folder, text = tmp_path_factory.getbasetemp(), b"".join(scraps)
    for format in [*INPUTS, "lines"]:
        lenient = tagged(folder, text, format=format, skip_bad=True)
        assert b"\0" not in lenient
        try:
            strict, line = tagged(folder, text, format=format), 1
        except FormatError as error:
            strict, line = lenient, error.line
        assert strict == lenient
        assert line <= len(text.splitlines()) or not text


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("present", [0, 1, 2])
def test_joined_conllu_has_one_mark_and_its_own_line_ends(tmp_path, ending, present):
    source, output = tmp_path / "in.conllu", tmp_path / "out.conllu"
    rows = conllu("# a note", "1 We PRON").strip().replace("\n", ending)
    source.write_bytes(f"\ufeff{rows}{ending * present}".encode())
    tag_files(sample_tagger(), [source, source], output)
    assert output.read_bytes().decode() == f"\ufeff{rows}{ending * 2}{rows}{ending * present}"


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("Confidence=0.1|A=b", "Confidence=1.0000|A=b"),
        ("A=b|Confidence=|C=d|Confidence=0.5", "A=b|Confidence=1.0000|C=d"),
        ("MyConfidence=0.1234", "MyConfidence=0.1234|Confidence=1.0000"),
    ],
)
def test_misc_gets_one_confidence(tmp_path, before, after):
    row, tagger = conllu("1 a X")[:-2], Tagger.train(pairs("a/X"), "none")
    assert (
        tagged(tmp_path, row + before, tagger, "a.conllu", 1, {"confidence": True}) == row + after
    )


def test_a_tag_that_holds_the_separator_is_refused_where_it_is_written(tmp_path):
    tagger = Tagger.train([[("The", "A/B")], [("cat", "N")]], "none")
    assert tagged(tmp_path, "cat", tagger) == "cat/N\n"
    assert tagged(tmp_path, "The", tagger, separator="_") == "The_A/B\n"
    with pytest.raises(FormatError, match=r"line 2: the tag 'A/B' .*--separator"):
        tagged(tmp_path, "cat\nThe", tagger, format="tokens")


@pytest.mark.parametrize("holder", ["s", "p", "Sentence"])
def test_vertical_keeps_its_structure(tmp_path, small_chunks, monkeypatch, holder):
    monkeypatch.setattr(blocks, "MAX_SENTENCE_BYTES", 1000)
    words = "We\n<3\n<a@b.org>\n<unk>\n"
    plain = tagged(tmp_path, words, name="a.vrt")
    assert plain.count("\t") == 4
    text = f' <text id="1">\n%% a note\n<{holder}>\n{{0}}<g/>\n</{holder}>\n</text>\n'
    layout = f'<?xml version="1.0"?>\n<corpus>\n{text * 99}\n\n</corpus>\n'
    assert tagged(tmp_path, layout.format(words), name="a.vrt") == layout.format(plain[:-1])
    slash = tagged(tmp_path, layout.format(words), name="a.vrt", writing={"format": "slash"})
    assert slash == tagged(tmp_path, words.replace("\n", " "), format="tokens") * 99


@pytest.mark.parametrize("ending", ["\n", " \r\n", "\t\r"])
def test_an_unknown_element_is_told_from_a_placeholder(tmp_path, ending):
    text = "<letters> <mail> <s> <unk> <persName> We </persName> <num> </s> <s> <url>"
    rows = tagged(tmp_path, text.replace(" ", ending), format="vertical").splitlines()
    assert [row.split("\t")[0] for row in rows if row] == text.split()
    assert [row.split("\t")[0] for row in rows if "\t" in row] == ["<unk>", "We", "<num>", "<url>"]


def test_vertical_keeps_its_further_columns(tmp_path):
    tagger = Tagger.train(pairs("a/D cat/N naps/V"), "none")
    text = "a\ncat\t\tcat\t\nnaps \tX\tnap\tA B \r\n"
    assert tagged(tmp_path, text, tagger, "a.vrt") == "a\tD\ncat\tN\tcat\t\nnaps\tV\tnap\tA B\n\n"
    assert tagged(tmp_path, text, tagger, "a.vrt", writing={"confidence": True}) == (
        "a\tD\t1.0000\ncat\tN\tcat\t\t1.0000\nnaps\tV\tnap\tA B\t1.0000\n\n"
    )


def test_a_skipped_sentence_leaves_its_structure(tmp_path):
    text = b"<doc>\n<s>\n<unk>\n\xff\n</s>\n<s>\nWe\n</s>\n</doc>"
    found = tagged(tmp_path, text, name="a.vrt", skip_bad=True)
    assert found == b"<doc>\n<s>\n</s>\n<s>\nWe\tPRON\n</s>\n</doc>\n"


@pytest.mark.parametrize("smoothing", ["guesser", "add-alpha"])
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_a_line_comes_out_for_each_line_of_tokens(tmp_path, small_chunks, ending, smoothing):
    lines = random.Random(0).choices(["", " \t", "We fish .", "fish"], k=400)
    text = "".join(line + ending for line in ["", *lines, ""])
    found = tagged(tmp_path, text, sample_tagger(smoothing), format="tokens", n_jobs=2)
    sizes = [len(line.split()) for line in text.splitlines()]
    assert [len(line.split()) for line in found.splitlines()] == sizes


def test_a_skipped_line_takes_no_empty_line_with_it(tmp_path):
    assert tagged(tmp_path, b"\n\xff\n\nWe\n", format="tokens", skip_bad=True) == b"\n\nWe/PRON\n"


def sentence_ids(path):
    return re.findall(r"(?m)^# sent_id = (.*)$", path.read_text())


@pytest.mark.parametrize("format", ["text", "tokens", "vertical", "slash"])
def test_sentences_are_numbered_across_blocks_and_inputs(tmp_path, small_chunks, format):
    source = tmp_path / "in"
    source.write_bytes(((INPUTS[format] + "\n\n").encode() + b"\xff\n\n") * 9)
    for n_jobs in 1, 3:
        output, reading = tmp_path / f"{n_jobs}.conllu", Reading(format, skip_bad=True)
        tag_files(sample_tagger(), [source, source], output, reading, n_jobs=n_jobs)
        assert sentence_ids(output) == [str(n + 1) for n in range(18 * len(WORDS))]
    assert output.read_bytes() == (tmp_path / "1.conllu").read_bytes()


def test_an_error_does_not_leave_later_blocks_waiting_for_their_numbers(tmp_path, small_chunks):
    text = b"We fish\n" * 200
    with pytest.raises(FormatError, match="line 201"):
        tagged(tmp_path, text + b"\xff\n" + text, None, "a.tok", 3, {"format": "conllu"})


def test_new_ids_differ_from_those_that_are_copied(tmp_path):
    sources = [tmp_path / "a.txt", tmp_path / "b.conllu"]
    sources[0].write_text("We fish.")
    sources[1].write_text(conllu("# sent_id = 1", "1 We _"))
    tag_files(sample_tagger(), sources, tmp_path / "out.conllu")
    assert sentence_ids(tmp_path / "out.conllu") == ["fasthmm-1", "1"]


@pytest.mark.parametrize(("format", "separator"), [("slash", "/"), ("vertical", "\t")])
def test_a_contraction_has_one_confidence(tmp_path, format, separator):
    ((_, p), (_, q)) = french_tagger().predict_with_confidence([["de", "le"]])[0]
    writing = {"format": format, "confidence": True}
    found = tagged(tmp_path, "du", french_tagger(), writing=writing)
    assert found.strip().split(separator) == ["du", "ADP+DET", f"{p * q:.4f}"]
