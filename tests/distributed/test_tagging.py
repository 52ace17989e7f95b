import gzip
import os
import random
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from typer.testing import CliRunner

from fasthmm.cli import app
from fasthmm.tagging import FormatError, Writing, tag_into_folder
from tests.distributed.loopback import local_cluster
from tests.tagging.samples import conllu, french_tagger

distributed = pytest.importorskip("distributed")
from fasthmm.distributed import tagging  # noqa: E402

CHUNKS = ["M.", "10", "000", "du", "Il", "l'été,", "parle", "café.", "»", "Oui!", "Zut\r\n"]


@pytest.fixture
def inputs(tmp_path):
    generator = random.Random(0)
    prose = " ".join(generator.choices(CHUNKS, k=30_000)).encode()
    rows = (conllu("1 Il _", f"2 mot{i} _", "") for i in range(3000))
    files = {"a.txt": prose, "b.tok": prose, "c.conllu": "".join(rows).encode(), "empty.txt": b""}
    for name, content in (files | {"d.txt.gz": gzip.compress(prose)}).items():
        (tmp_path / name).write_bytes(content)
    return sorted(tmp_path.iterdir())


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


def local(inputs, **options):
    folder = inputs[0].with_name("local")
    report = tag_into_folder(french_tagger(), inputs, folder, **options)
    return contents(folder), report.totals


def on_cluster(client, inputs, piece_bytes=20_000, **options):
    folder = inputs[0].with_name("remote")
    report = tagging.tag_on_cluster(
        client, french_tagger(), inputs, folder, piece_bytes=piece_bytes, **options
    )
    assert all(path.is_file() for path in (folder / ".fasthmm").iterdir())
    return contents(folder), report.totals


@pytest.mark.parametrize("writing", [Writing(), Writing("conllu", confidence=True)])
def test_the_cluster_writes_the_local_bytes(client, inputs, writing, caplog):
    expected = local(inputs, writing=writing)
    with distributed.get_task_stream(client) as stream:
        assert on_cluster(client, inputs, writing=writing) == expected
    keys = [str(task["key"]) for task in stream.data]
    assert sum("piece" in key for key in keys) > 10
    assert sum(key.startswith("tagger") for key in keys) == 1
    assert on_cluster(client, inputs, writing=writing)[1].tokens == 0
    assert client.submit(abs, -1).result() == 1
    assert [record for record in caplog.records if record.levelname == "ERROR"] == []


def test_every_piece_knows_the_declared_columns(client, tmp_path):
    source = tmp_path / "a.conllup"
    source.write_text("# global.columns = UPOS FORM\n" + "_\tIl\n_\tparle\n\n" * 9000)
    found, _ = on_cluster(client, [source])
    assert found[source.name].count(b"PRON\tIl\nVERB\tparle\n") == 9000


def test_a_worker_may_die_midway(client, inputs):
    expected = local(inputs)
    parts = inputs[0].with_name("remote") / ".fasthmm"
    victim, pid = client.run(os.getpid).popitem()
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(on_cluster, client, inputs, piece_bytes=1500)
        while len(list(parts.glob("*/.parts-*/*"))) < 10:
            assert not running.done(), running.result()
            time.sleep(0.005)
        os.kill(pid, 9)
        assert not running.done()
        assert running.result() == expected
    assert victim not in client.nthreads()


def test_workers_may_compile_into_one_cold_cache(inputs, tmp_path):
    cache = tmp_path / "cache"
    tokens = [path for path in inputs if path.suffix == ".tok"]
    with (
        local_cluster(n_workers=2, env={"NUMBA_CACHE_DIR": str(cache)}) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        assert on_cluster(client, tokens, piece_bytes=2000) == local(tokens)
    assert list(cache.rglob("*best_paths*"))


def test_an_error_comes_back_with_its_file_and_line(client, tmp_path):
    source = tmp_path / "bad.tok"
    source.write_bytes(b"Il parle .\r\n" * 60_000 + b"caf\xe9\r\n" + b"Il parle .\r\n" * 9)
    with pytest.raises(FormatError, match=r"bad\.tok, line 60001: byte 0xe9"):
        on_cluster(client, [source], piece_bytes=100_000)
    assert contents(tmp_path / "remote") == {}


def test_the_command(cluster, client, inputs, monkeypatch):
    expected, _ = local(inputs)
    monkeypatch.chdir(inputs[0].parent)
    french_tagger().save("model")
    names = [path.name for path in inputs]
    options = ["-m", "model", "--output-dir", "out", "--scheduler", cluster.scheduler_address]
    assert CliRunner().invoke(app, ["tag", *names, *options]).exit_code == 0
    assert contents(inputs[0].with_name("out")) == expected


@pytest.mark.parametrize(
    "writing", [Writing(), Writing("jsonl", per_token=True), Writing("parquet")]
)
def test_a_tree_of_records(client, tmp_path, writing):
    (tree := tmp_path / "tree" / "may").mkdir(parents=True)
    (tree / "a.jsonl").write_text('{"id": 7, "text": "Il parle du café."}\n' * 3000)
    (tree.parent / "a.csv").write_text("id,text\n" + '7,"Il\nparle"\n' * 3000)
    here = tag_into_folder(french_tagger(), tree.parent, tmp_path / "here", writing=writing)
    options = {"writing": writing, "piece_bytes": 20_000}
    there = tagging.tag_on_cluster(
        client, french_tagger(), tree.parent, tmp_path / "there", **options
    )
    assert [path.parent.name for path in there.written] == ["there", "may"]
    assert list(map(Path.read_bytes, there.written)) == list(map(Path.read_bytes, here.written))
