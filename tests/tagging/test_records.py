"""Records and lines, in and out, and `annotate`."""

import csv
import io
import itertools
import json

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fasthmm.tagging import FormatError, Reading, TaggedCorpus, Writing, annotation, tag_files
from fasthmm.tagging.formats import blocks, streams
from tests.tagging.samples import french_tagger, layered_tagger, sample_tagger, tagged

FORMATS = ["jsonl", "csv", "tsv", "parquet"]
LISTS = ["tokens", "tags", "offsets", "sentence_starts"]
POSTS = [
    {"id": "a", "text": 'Il parle du café.\n\n"L\'été",\tM. Noël!', "note": 'x,"y"\r\n'},
    {"id": "b", "text": "", "note": "=1+1"},
    {"id": "c", "text": "Il a 10\n000, -", "note": ""},
]
EXPECTED = [
    {
        "tokens": ["Il", "parle", "du", "café", ".", '"', "L'", "été", '"', ",", "M.", "Noël", "!"],
        "sentence_starts": [0, 5],
    },
    {"tokens": [], "tags": [], "offsets": [], "sentence_starts": []},
    {
        "tokens": ["Il", "a", "10\n000", ",", "-"],
        "offsets": [[0, 2], [3, 4], [5, 11], [11, 12], [13, 14]],
    },
]


@pytest.fixture
def small_chunks(monkeypatch):
    monkeypatch.setattr(streams, "CHUNK_BYTES", 311)
    monkeypatch.setattr(blocks, "CHUNK_BYTES", 311)


def dump(path, records):
    if path.suffix == ".parquet":
        pq.write_table(pa.Table.from_pylist(records), path, row_group_size=50)
    elif path.suffix == ".jsonl":
        path.write_text("".join(json.dumps(record) + "\n" for record in records))
    else:
        with open(path, "w", encoding="utf-8", newline="") as file:
            writer = csv.DictWriter(file, records[0], delimiter=",\t"[path.suffix == ".tsv"])
            writer.writeheader()
            writer.writerows(records)
    return path


def load(path, lists=LISTS):
    if path.suffix == ".parquet":
        return pq.read_table(path).to_pylist()
    if path.suffix == ".jsonl":
        return list(map(json.loads, path.read_bytes().splitlines()))
    with open(path, encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file, delimiter=",\t"[path.suffix == ".tsv"], strict=True))
    return [row | {name: json.loads(row[name]) for name in lists if name in row} for row in rows]


def convert(folder, records, source, target, tagger=None, n_jobs=1, writing=None, **reading):
    path, output = dump(folder / f"in.{source}", records), folder / f"out.{target}"
    options = Reading(**{"field": "text"} | reading), Writing(**writing or {})
    tag_files(tagger or french_tagger(), path, output, *options, n_jobs)
    return output


def check_offsets(text, record):
    assert [text[start:end] for start, end in record["offsets"]] == record["tokens"]
    edges = [0, *itertools.chain(*record["offsets"]), len(text)]
    assert edges == sorted(edges)
    assert not any(
        c.isalnum() for a, b in zip(edges[::2], edges[1::2], strict=True) for c in text[a:b]
    )
    assert len(record["tags"]) == len(record["tokens"])
    assert record["sentence_starts"][:1] == [0][: len(record["tokens"])]


@pytest.mark.parametrize(("source", "target"), [*itertools.product(FORMATS, FORMATS)])
def test_every_format_goes_to_every_other(tmp_path, small_chunks, many_cores, source, target):
    found = load(convert(tmp_path, POSTS * 40, source, target, n_jobs=3))
    assert found == found[:3] * 40
    for post, expected, record in zip(POSTS, EXPECTED, found, strict=False):
        assert list(record) == [*post, *LISTS]
        assert record == record | post | expected
        check_offsets(post["text"], record)
    assert found[0]["tags"][:5] == ["PRON", "VERB", "ADP+DET", "NOUN", "PUNCT"]


def texts(*more):
    scraps = [
        "du",
        "10",
        "000",
        " ",
        "\n",
        "\r",
        '"',
        "\\",
        ".",
        "é",
        "e\u0301",
        "ﬁ",
        "\u200d",
        *more,
    ]
    pieces = st.characters(exclude_categories=["Cs"]) | st.sampled_from(scraps)
    return st.lists(pieces, max_size=20).map("".join)


@pytest.mark.parametrize("format", FORMATS)
@settings(max_examples=40)
@given(st.lists(st.tuples(texts("\0"), texts()), min_size=1, max_size=5))
def test_offsets_cut_out_the_tokens_and_fields_stay(tmp_path_factory, format, pairs):
    posts = [{"before": other, "text": text, "after": other[::-1]} for text, other in pairs]
    found = load(convert(tmp_path_factory.getbasetemp(), posts, format, format))
    for post, record in zip(posts, found, strict=True):
        assert record == record | post
        check_offsets(post["text"], record)


@given(st.lists(texts("\0", "\ud83d") | st.none(), max_size=5))
def test_annotate_gives_each_text_what_it_gets_alone(tmp_path_factory, some):
    rows = list(zip(*french_tagger().annotate(some).values(), strict=True))
    alone = [zip(*french_tagger().annotate([text]).values(), strict=True) for text in some]
    assert rows == [(i, *row[1:]) for i, own in enumerate(alone) for row in own]
    assert all(some[i][start:end] == token for i, _, token, _, start, end in rows)
    posts = [{"text": text} for text in some]
    found = load(convert(tmp_path_factory.getbasetemp(), posts, "jsonl", "jsonl"))
    assert [token for record in found for token in record["tokens"]] == [row[2] for row in rows]


def test_annotate_makes_columns_for_any_library(monkeypatch, many_cores):
    monkeypatch.setattr(annotation, "CHUNK_BYTES", 50)
    some = pd.Series(["Il parle du café.\n\nIl", None, "", "M. Noël"] * 40)
    columns = french_tagger().annotate(some, n_jobs=3)
    frame = pd.DataFrame(columns)
    assert list(frame) == ["text_id", "sentence", "token", "tag", "start", "end"]
    assert frame.iloc[[2, 5, -1]].to_numpy().tolist() == [
        [0, 0, "du", "ADP+DET", 9, 11],
        [0, 1, "Il", "PRON", 19, 21],
        [159, 0, "Noël", "PROPN", 3, 7],
    ]
    assert pl.DataFrame(columns).to_dict(as_series=False) == frame.to_dict("list")
    assert pa.table(columns).to_pydict() == frame.to_dict("list")
    tokens = columns["token"]
    assert (tokens[-1], list(tokens[1:3])) == ("Noël", ["parle", "du"])
    assert set(tokens[columns["tag"] == "PROPN"]) == {"Noël"}
    assert pd.DataFrame(french_tagger().annotate([])).shape == (0, 6)


@pytest.mark.parametrize(
    ("some", "error", "cause"),
    [
        ("We fish.", TypeError, "pass a list"),
        (pd.DataFrame({"text": ["a"]}), TypeError, "pass the column"),
        (["a", b"b"], TypeError, "text 1 .*decode"),
        (["a", "x " * 9_000_000], ValueError, "text 1: .*16,777,216"),
    ],
    ids=range(4),
)
def test_annotate_refuses(some, error, cause):
    with pytest.raises(error, match=cause):
        french_tagger().annotate(some)


@pytest.mark.parametrize("format", FORMATS)
def test_further_columns_lemmas_and_confidence(tmp_path, format):
    posts, writing = [{"text": "Il parle du café"}], {"lemmas": True, "confidence": True}
    output = convert(
        tmp_path, posts, format, format, layered_tagger(), 1, writing, column="xpos,upos"
    )
    [record] = load(output, [*LISTS, "upos", "lemmas", "confidence"])
    columns = layered_tagger().annotate([posts[0]["text"]], column="xpos,upos", **writing)
    assert record["tags"] == list(columns["tag"]) == ["CL", "V", "P+D", "N"]
    assert record["upos"] == list(columns["upos"]) == ["PRON", "VERB", "ADP+DET", "NOUN"]
    assert record["lemmas"] == list(columns["lemma"]) == ["il", "parler", "de+le", "café"]
    words = ["Il", "parle", "de", "le", "café"]
    shares = [p for _, p in layered_tagger().layer("xpos").predict_with_confidence([words])[0]]
    expected = [*shares[:2], shares[2] * shares[3], shares[4]]
    np.testing.assert_allclose(
        [record["confidence"], columns["confidence"]], [expected] * 2, atol=5e-5
    )


@pytest.mark.parametrize(
    ("source", "target"), [*zip(FORMATS, FORMATS, strict=True), ("jsonl", "parquet")]
)
def test_a_row_for_each_token(tmp_path, small_chunks, many_cores, source, target):
    found = load(convert(tmp_path, POSTS * 40, source, target, None, 3, {"per_token": True}))
    frame = pd.DataFrame(french_tagger().annotate(post["text"] for post in POSTS * 40))
    frame.insert(0, "id", [POSTS[i % 3]["id"] for i in frame["text_id"]])
    if target in ("csv", "tsv"):
        frame = frame.astype(str).replace("-", "'-")
    assert found == frame.to_dict("records")


def test_no_cell_that_we_add_is_a_formula(tmp_path):
    posts = [{"text": "=cmd @SUM(1) +1 -2 a;=b"}]
    rows = load(convert(tmp_path, posts, "csv", "csv", writing={"per_token": True}))
    assert {row["token"][0] for row in rows}.isdisjoint("=+-@")
    assert rows[0]["token"].startswith("'=")


def test_records_as_conllu_have_their_ids(tmp_path, small_chunks, many_cores):
    posts = [{"id": "a\nb", "text": "Il parle.\n\nIl"}, *[{"id": None, "text": "Il"}] * 50]
    output = convert(tmp_path, posts, "jsonl", "conllu", n_jobs=3)
    found = [line[2:] for line in output.read_text().splitlines() if "id = " in line]
    numbered = [line for n in range(2, 52) for line in (f"newdoc id = {n}", f"sent_id = {n}-1")]
    assert found == ["newdoc id = a b", "sent_id = a_b-1", "sent_id = a_b-2", *numbered]
    assert len(list(TaggedCorpus(output))) == 52


def test_json_keeps_its_bytes(tmp_path):
    lines = [
        '{ "n": 1.10, "big": 1234567890123456789012, "text" : "W\\u0065" , "x": {"tags": 1} }',
        '{"text": null, "score": NaN}',
    ]
    text = "\ufeff" + " \r\n\r\n".join(lines)
    added = ',"tokens":[{}],"tags":[{}],"offsets":[{}],"sentence_starts":[{}]}}\n'
    first, second = added.format('"We"', '"PRON"', "[0,2]", 0), added.format(*[""] * 4)
    assert tagged(tmp_path, text, name="a.jsonl") == lines[0][:-1] + first + lines[1][:-1] + second


def test_parquet_keeps_its_types(tmp_path):
    table = pa.table(
        {
            "when": pa.array([1, None], pa.timestamp("ns", "UTC")),
            "text": pa.array(["We", None]).dictionary_encode(),
            "deep": [{"a": [1.5]}, None],
        }
    )
    pq.write_table(table.replace_schema_metadata({"by": "us"}), tmp_path / "a.parquet")
    tag_files(sample_tagger(), tmp_path / "a.parquet", tmp_path / "b.parquet")
    found = pq.read_table(tmp_path / "b.parquet")
    assert found.select(table.schema.names).equals(pq.read_table(tmp_path / "a.parquet"))
    assert (found.schema.metadata, found["tokens"].to_pylist()) == ({b"by": b"us"}, [["We"], []])


@pytest.mark.parametrize(("target", "late"), [("parquet", {"b": 0.5}), ("csv", '{"b":0.5}')])
def test_a_table_has_a_column_for_a_field_that_comes_late(tmp_path, small_chunks, target, late):
    posts = [{"text": "Il"}] * 99 + [{"text": "Il", "a": {"b": 1}}, {"text": "", "a": {"b": 0.5}}]
    found = load(convert(tmp_path, posts, "jsonl", target))
    assert (found[0]["a"] or None, found[-1]["a"]) == (None, late)


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("a.csv", "\ufeffid;text\r\n1;We, fish\r\n\r\n", "We, fish"),
        ("a.csv", 'sep=;\n\n"id";"text"\r"1";"We"', "We"),
        ("a.csv", 'id,text\n1,a 5" disk\n', 'a 5" disk'),
        ("a.csv", 'ID, text \n1, "We, fish"', "We, fish"),
        ("a.csv", "text\n" + "We " * 50_000, "We " * 50_000),
        ("a.tsv", 'id\ttext\n1\t"We," I say\n', '"We," I say'),
        ("a.tsv", 'id\ttext\n1\t"Dear Bob,\n\tThanks"\n', "Dear Bob,\n\tThanks"),
        ("a.tsv", 'id\ttext\n1\t"Hello"\n2\t"We," I say\n', '"Hello"'),
        ("a.tsv", 'id\ttext\n1\t"Hello"\n2\tI say "we"\n', '"Hello"'),
        ("a.tsv", 'id\ttext\n1\t"Hello"\n2\t"a\tb"\n', "Hello"),
        ("a.csv", ",,text\n,,We\n", "We"),
    ],
    ids=range(11),
)
def test_tables_as_people_save_them(tmp_path, name, text, expected):
    found = tagged(tmp_path, text, name=name, field="text", writing={"format": "jsonl"})
    assert [*json.loads(found.splitlines()[0]).values()][-5] == expected
    assert csv.field_size_limit() == 131_072


def test_csv_keeps_its_dialect(tmp_path):
    assert tagged(tmp_path, '\ufeff"id";text\r\n007;We', name="a.csv") == (
        '\ufeff"id";text;tokens;tags;offsets;sentence_starts\r\n'
        '007;We;"[""We""]";"[""PRON""]";"[[0,2]]";"[0]"\r\n'
    )


GOOD = {"a.jsonl": b'{"text": "We"}\n', "a.csv": b'1,"We\n"\n', "a.tsv": b"1\tWe\n"}
HEADERS = {"a.jsonl": b"", "a.csv": b"id,text\n", "a.tsv": b"id\ttext\n"}


@pytest.mark.parametrize(
    ("name", "bad", "cause"),
    [
        ("a.jsonl", b'{"text": "We"', "not a whole JSON object"),
        ("a.jsonl", b'{"text": "a"} {"text": "b"}', "Extra data"),
        ("a.jsonl", b'["We"]', "one JSON object"),
        ("a.jsonl", b'{"body": "We", "n": 1}', "no field 'text'.*'body', 'n'"),
        ("a.jsonl", b'{"text": 7}', "a number"),
        ("a.jsonl", b'{"text": "", "a": "\xff"}', "byte 0xff"),
        ("a.jsonl", b'{"text": "", "a": ' + b"[" * 50_000, "too deeply"),
        ("a.csv", b"1,We,fish", "has 2 fields, and this row 3"),
        ("a.csv", b'1,"We', "quote"),
        ("a.csv", b"\xe9,We", "byte 0xe9"),
        ("a.tsv", b"We", "this row 1"),
    ],
    ids=range(11),
)
def test_a_bad_record_is_named_or_counted(tmp_path, small_chunks, many_cores, name, bad, cause):
    before, after = HEADERS[name] + GOOD[name] * 99, GOOD[name] * 9
    expected = tagged(tmp_path, before + after, name=name, field="text")
    line = before.count(b"\n") + 1
    with pytest.raises(FormatError, match=f"{name}, line {line}: .*{cause}"):
        tagged(tmp_path, before + bad + b"\n" + after, name=name, n_jobs=3, field="text")
    reading = Reading(skip_bad=True, field="text")
    totals = tag_files(sample_tagger(), tmp_path / name, tmp_path / "output", reading)
    assert (totals.skipped, (tmp_path / "output").read_bytes()) == (1, expected)


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize(
    ("post", "reading", "cause"),
    [
        ({"id": "1", "body": "a"}, {}, "no field 'text'.*the fields are 'id', 'body'"),
        ({"text": "a"}, {"id_field": "url"}, "no field 'url'.*--id-field"),
        ({"text": "a", "tags": "b"}, {}, "'tags' exists already"),
    ],
)
def test_fields_that_no_option_passes_over(tmp_path, format, post, reading, cause):
    with pytest.raises(FormatError, match=cause):
        convert(tmp_path, [post], format, format, skip_bad=True, **reading)
    assert not (tmp_path / f"out.{format}").exists()


@pytest.mark.parametrize("value", [None, [], {}, {"a": 1}])
def test_a_late_field_is_not_overwritten(tmp_path, value):
    with pytest.raises(FormatError, match=r"line 2: the field 'offsets' exists"):
        convert(
            tmp_path,
            [{"text": "a"}, {"text": "a", "offsets": value}],
            "jsonl",
            "jsonl",
            skip_bad=True,
        )


@pytest.mark.parametrize(
    ("format", "place"), [("jsonl", "line 3"), ("csv", "line 4"), ("parquet", "row 3")]
)
def test_a_record_has_a_limit(tmp_path, small_chunks, monkeypatch, format, place):
    monkeypatch.setattr(blocks, "MAX_SENTENCE_BYTES", 1000)
    posts = [{"text": "Il"}] * 2 + [{"text": "Il\n" * 600}]
    with pytest.raises(FormatError, match=f"{place}: .*past the limit of 1,000 bytes"):
        convert(tmp_path, posts, format, format)


@pytest.mark.parametrize("format", FORMATS)
def test_inputs_are_joined_under_one_header(tmp_path, format):
    shards = [{"text": "Il", "id": None}], POSTS, [{"more": "x", "id": "d", "text": ""}]
    paths = [dump(tmp_path / f"{i}.{format}", shard) for i, shard in enumerate(shards)]
    (empty := tmp_path / "empty.jsonl").touch()
    output, reading = tmp_path / f"out.{format}", Reading(field="text")
    tag_files(french_tagger(), [empty, *paths, empty], output, reading, Writing(format))
    found = [(record["id"] or None, record.get("more") or None) for record in load(output)]
    assert found == [(None, None), ("a", None), ("b", None), ("c", None), ("d", "x")]


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_a_line_comes_out_for_each_line(tmp_path, small_chunks, many_cores, ending):
    text = ending.join(["", "Il parle. Il a 10", "000", " ", "\0", ""])
    found = tagged(tmp_path, text * 30, french_tagger(), format="lines", n_jobs=3, skip_bad=True)
    words = [[token.rpartition("/")[0] for token in line.split()] for line in found.splitlines()]
    assert words == [[], ["Il", "parle", ".", "Il", "a", "10"], ["000"], [], []] * 30


@pytest.mark.parametrize("format", ["text", "tokens", "lines"])
def test_plain_text_becomes_records(tmp_path, format):
    found = tagged(tmp_path, "é We\n\n fish\n", format=format, writing={"format": "jsonl"})
    records = [record for record in map(json.loads, io.StringIO(found)) if record["text"]]
    assert [record["tokens"] for record in records] == [["é", "We"], ["fish"]]
    for record in records:
        check_offsets(record["text"], record)


@pytest.mark.parametrize("encoding", ["utf-8", "ascii"])
@pytest.mark.parametrize("format", ["text", "jsonl"])
def test_bad_bytes_may_be_replaced(tmp_path, format, encoding):
    text = b'{"text": "W\xffe"}' if format == "jsonl" else b"W\xffe"
    options = {"format": format, "encoding": encoding, "writing": {"format": "jsonl"}}
    assert json.loads(tagged(tmp_path, text, errors="replace", **options))["text"] == "W\ufffde"


def test_quotes_that_never_close_take_linear_time(tmp_path):
    text = "id,text\n" + 'x","y\n' * 50_000
    assert tagged(tmp_path, text, name="a.csv", skip_bad=True).count("\n") == 1


@pytest.mark.parametrize("per_token", [False, True])
@pytest.mark.parametrize("ids", ["abcde", "b"])
def test_bad_rows_of_parquet_are_skipped(tmp_path, ids, per_token):
    texts = {"a": b"We", "b": b"\xfe", "c": b"We", "d": b"\xff", "e": b"We"}
    text = pa.array([texts[name] for name in ids]).view(pa.string())
    table = pa.table({"id": pa.array([*ids], pa.string_view()), "text": text})
    pq.write_table(table, source := tmp_path / "a.parquet")
    options = Reading(skip_bad=True), Writing(per_token=per_token)
    tag_files(sample_tagger(), source, tmp_path / "b.parquet", *options)
    assert [row["id"] for row in load(tmp_path / "b.parquet")] == sorted(set(ids) - {*"bd"})


def test_a_run_past_the_limit_of_a_token_is_cut():
    text = "Il a" + "é" * 70_000 + " parle"
    columns = french_tagger().annotate(pa.array([None, text]))
    spans = list(zip(columns["start"], columns["end"], strict=True))
    assert [text[start:end] for start, end in spans] == list(columns["token"])
    assert (len(spans), "".join(columns["token"])) == (5, text.replace(" ", ""))


def test_the_index_of_pandas_is_a_field(tmp_path, small_chunks):
    paths = [tmp_path / "a.parquet", tmp_path / "b.parquet"]
    for path, start in zip(paths, (10, 210), strict=True):
        index = pd.RangeIndex(start, start + 200, 2, name="id")
        pd.DataFrame({"text": ["Il parle"] * 100}, index).to_parquet(path)
    for output in tmp_path / "out.jsonl", tmp_path / "out.parquet":
        tag_files(french_tagger(), paths, output)
        assert [record["id"] for record in load(output)] == [*range(10, 410, 2)]
    assert pd.read_parquet(output).index.tolist() == [*range(10, 410, 2)]


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([2**64 - 1, 1], [2**64 - 1, 1]),
        ([{}, None], [None, None]),
        ([{"b": [{}], "c": 1}, {}], [{"b": [None], "c": 1}, {"b": None, "c": None}]),
        ([False, 1.5e9], "'a' holds both numbers and true or false"),
        ([{"b": [1, 2.5, True]}], "'a.b' holds both"),
        ([2**60 + 1, 0.5], "'a' holds an integer that is too large"),
    ],
    ids=range(6),
)
def test_parquet_holds_a_value_of_json_or_names_its_field(tmp_path, values, expected):
    posts = [{"text": "Il", "a": value} for value in values]
    if isinstance(expected, str):
        with pytest.raises(ValueError, match=expected):
            convert(tmp_path, posts, "jsonl", "parquet")
    else:
        assert [row["a"] for row in load(convert(tmp_path, posts, "jsonl", "parquet"))] == expected


def test_numbers_keep_their_text_in_csv(tmp_path):
    text = '{"id": 1.10, "a": [1e400, 1234567890123456789012], "text": "We"}\n'
    found = tagged(tmp_path, text, name="a.jsonl", writing={"format": "csv"})
    assert '\n1.10,"[1e400,1234567890123456789012]",We,' in found
    found = tagged(tmp_path, text, name="a.jsonl", writing={"per_token": True})
    assert found.startswith('{"id":1.10,')
    with pytest.raises(FormatError, match="line 2: two fields are called 'id'"):
        tagged(
            tmp_path, text + text.replace('"a"', '"id"'), name="a.jsonl", writing={"format": "csv"}
        )


def test_parquet_becomes_strict_json(tmp_path):
    times, days = pa.array([[1]], pa.list_(pa.time64("ns"))), pa.array([3_000_000], pa.date32())
    table = pa.table({"text": ["We"], "x": [[np.nan, np.inf]], "t": times, "d": days})
    pq.write_table(table, tmp_path / "a.parquet")
    tag_files(sample_tagger(), tmp_path / "a.parquet", tmp_path / "a.jsonl")
    expected = '{"text":"We","x":[null,null],"t":["00:00:00.000000001"],"d":"10183-09-21",'
    assert (tmp_path / "a.jsonl").read_text().startswith(expected)


@pytest.mark.parametrize(("source", "target"), [("csv", "psv"), ("psv", "csv")])
def test_the_extension_chooses_commas_or_bars(tmp_path, source, target):
    gaps = {"csv": ",", "psv": "|"}
    (tmp_path / f"a.{source}").write_text(f"id{gaps[source]}text\n1{gaps[source]}We\n")
    tag_files(sample_tagger(), tmp_path / f"a.{source}", tmp_path / f"b.{target}")
    assert (tmp_path / f"b.{target}").read_text().split("\n")[1].split(gaps[target])[:2] == [
        "1",
        "We",
    ]


@pytest.mark.parametrize("format", ["csv", "tsv", "parquet"])
def test_half_of_a_surrogate_pair_is_a_bad_record_for_a_table(tmp_path, format):
    (source := tmp_path / "a.jsonl").write_text('{"text": "We."}\n{"text": "Hi \\ud83d we"}\n')
    with pytest.raises(FormatError, match="surrogate") as caught:
        tag_files(sample_tagger(), source, tmp_path / "o", writing=Writing(format))
    assert caught.value.line == 2
    options = Reading(skip_bad=True), Writing(format)
    assert tag_files(sample_tagger(), source, tmp_path / "o", *options).skipped == 1


def test_an_open_quote_in_tsv_swallows_no_numbered_rows(tmp_path):
    (source := tmp_path / "a.tsv").write_text('id\ttext\n1\t"Hi\n2\tfine\n3\tit is 5"\n4\tok\n')
    tag_files(sample_tagger(), source, output := tmp_path / "o.jsonl", Reading(field="text"))
    texts = [json.loads(line)["text"] for line in output.read_text().splitlines()]
    assert texts == ['"Hi', "fine", 'it is 5"', "ok"]


def test_a_bad_string_beside_the_text_names_its_row(tmp_path):
    notes = pa.array([b"fine", b"\xff"]).view(pa.string())
    pq.write_table(pa.table({"text": ["We.", "We."], "note": notes}), tmp_path / "a.parquet")
    with pytest.raises(FormatError, match=r"a\.parquet.*2.*UTF-8"):
        tag_files(sample_tagger(), tmp_path / "a.parquet", tmp_path / "o.csv")


def test_an_array_of_json_is_named(tmp_path):
    (source := tmp_path / "a.jsonl").write_text('[\n  {"text": "We."}\n]\n')
    with pytest.raises(FormatError, match="JSON array"):
        tag_files(sample_tagger(), source, tmp_path / "o.jsonl")
