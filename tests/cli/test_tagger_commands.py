import json
import os
import shutil
import signal
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from typer.testing import CliRunner

import fasthmm
from fasthmm.cli import app
from tests.tagging.samples import TEST, TRAIN, sample_tagger

COMMAND = [sys.executable, "-m", "fasthmm", "tag", "-m", "model", "-f", "tokens", "-j", "2"]
PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
posix = pytest.mark.skipif(os.name != "posix", reason="needs signals")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(TRAIN, "train.txt")
    shutil.copy(TEST, "test.txt")
    sample_tagger().save("model")


def run(line, *more, input=None):
    return CliRunner().invoke(app, [*line.split(), *more], input=input, catch_exceptions=False)


def messages(stderr):
    return [line for line in stderr.splitlines() if "compiling" not in line]


def test_english_needs_no_model():
    found = run("tag", input="Time flies like an arrow.").stdout
    assert found.endswith(" flies/VBZ like/IN an/DT arrow/NN ./.\n")


def test_english_loads_from_a_zip(tmp_path):
    with zipfile.ZipFile("library.zip", "w") as archive:
        package = Path(fasthmm.__file__).parent
        for path in [*package.rglob("*.py"), *package.rglob("*.npz")]:
            archive.write(path, path.relative_to(package.parent))
    # Kernels from a zip file would compile anew, so the model is read and not built.
    script = (
        "from fasthmm.cli.options import load_tagger; from fasthmm.tagging import tagger;"
        "tagger.from_archive = lambda found, _: exit(print(tagger.__file__, found.kind));"
        "load_tagger(None)"
    )
    env = os.environ | {"PYTHONPATH": str(tmp_path / "library.zip")}
    found = subprocess.check_output([sys.executable, "-c", script], env=env, text=True)
    assert "library.zip" in found
    assert found.endswith(" tagger\n")


def test_train_tag_and_eval():
    trained = run("train train.txt test.txt -o new --smoothing add-alpha --alpha 0.1")
    assert messages(trained.stderr)[0] == "fasthmm: read 50 sentences"
    assert run("tag -m new", input="We can fish.").stdout == "We/PRON can/AUX fish/VERB ./PUNCT\n"
    facts = json.loads(run("eval test.txt -m new --json").stdout)
    assert facts["accuracy"] == facts["correct"] / facts["tokens"] > 0.9
    assert (facts["tokens"], facts["impossible_sentences"], facts["unknown"]["tokens"]) == (
        70,
        0,
        0,
    )
    swept = json.loads(run("eval test.txt -m new --json --sweep alpha=0.1,90 --plot s.png").stdout)
    assert swept["sweep"][0]["correct"] == facts["correct"] > swept["sweep"][1]["correct"]
    assert os.path.getsize("s.png")


def test_tables_keep_text_as_text(tmp_path):
    (tmp_path / "odd.txt").write_text("[/b]/PRP$ \x1b[31m/[red] :cat:/PRP$\n")
    shown = run("eval odd.txt -m model --plot matrix.svg").stdout
    assert all(text in shown for text in ["[[/b]]", "PRP$", "[red]", ":cat:", r"\x1b[31m"])
    assert "\x1b" not in shown
    assert "[/b] (unknown)" in run("explain --tokens -m model", "[/b] fish").stdout


def test_explain_marks_the_path():
    lines = run("explain -m model --plot trellis.png", "We can fish.").stdout.splitlines()
    assert [line.split("*")[1].split()[0] for line in lines[:-1] if "*" in line] == [
        "PRON",
        "AUX",
        "VERB",
        "PUNCT",
    ]
    assert os.path.getsize("trellis.png")


def test_skipping_and_resuming_are_reported(tmp_path):
    (tmp_path / "bad.tok").write_bytes(b"We fish\ncaf\xe9\n")
    line = "tag bad.tok -m model --skip-bad --output-dir out"
    assert messages(run(line).stderr) == [
        "fasthmm: skipped 1 bad sentence",
        "fasthmm: tagged 1 file; 0 already up to date",
    ]
    assert run(line).stderr == "fasthmm: tagged 0 files; 1 already up to date\n"


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("tag missing -m model -o out", "missing: No such file"),
        ("tag test.txt -m test.txt", "test.txt: not a fasthmm model file"),
        ("tag test.txt -m model -o model", "model: the output would overwrite"),
        ("tag test.txt -m model -f conllu -o out", "test.txt, line 1: a CoNLL-U row"),
        ("tag . -m model -o out", "model, line 1: this looks like a zip"),
        ("train train.txt -o train.txt", "would overwrite"),
        ("train train.txt --separator _ -o out", "train.txt, line 1: expected word_TAG"),
        ("train train.txt --alpha 2 -o out", "belongs to the smoothing add-alpha"),
        ("eval test.txt -m model --plot test.txt", "would overwrite"),
        ("eval test.txt -m model --sweep alpha=1,2", "it has guess_weight"),
        ("explain \u200b -m model", "no words"),
    ],
)
def test_an_error_is_one_line(line, message):
    result = run(line)
    (shown,) = messages(result.stderr)
    assert message in shown
    assert (result.exit_code, result.stdout) == (1, "")
    assert sorted(os.listdir()) == ["model", "test.txt", "train.txt"]


@pytest.mark.parametrize(
    ("line", "option"),
    [
        ("tag test.txt -j 0", "--jobs"),
        ("tag test.txt --output-dir -", "--output-dir"),
        ("train train.txt -o -", "--output"),
        ("eval test.txt --plot -", "--plot"),
    ],
)
def test_a_wrong_option_is_named(line, option):
    result = run(line)
    assert (result.exit_code, option in result.stderr, os.path.exists("-")) == (2, True, False)


def test_explain_names_an_impossible_word():
    sample_tagger("none").save("bare")
    assert "gives 'zzz' no possible tag" in run("explain -m bare", "We zzz").stderr


def test_eval_notices_another_tag_set():
    assert "--column" in run("eval - -m model", input="We/PRP").stderr
    assert "--column" not in run("eval test.txt -m model").stderr


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    monkeypatch.delitem(sys.modules, "fasthmm.distributed.tagging", raising=False)
    result = run("tag test.txt -m model --output-dir out --scheduler 127.0.0.1:1")
    assert "with its dask extra" in result.stderr


def test_a_closed_pipe_ends_quietly(tmp_path):
    (tmp_path / "many").write_text("We fish .\n" * 300_000)
    with subprocess.Popen([*COMMAND, "many"], text=True, **PIPES) as process:
        assert process.stdout.readline() == "We/PRON fish/VERB ./PUNCT\n"
        process.stdout.close()
        assert (messages(process.stderr.read()), process.wait()) == ([], 0)


@posix
def test_lines_are_tagged_as_they_come_and_ctrl_c_is_quiet():
    with subprocess.Popen(COMMAND, text=True, **PIPES) as process:
        print("We fish .", file=process.stdin, flush=True)
        assert process.stdout.readline() == "We/PRON fish/VERB ./PUNCT\n"
        process.send_signal(signal.SIGINT)
        assert (messages(process.stderr.read()), process.wait()) == ([], 130)


@posix
def test_termination_leaves_the_old_output_and_no_draft(tmp_path):
    (tmp_path / "out").write_text("old")
    with subprocess.Popen([*COMMAND, "-o", "out"], **PIPES) as process:
        # More than a pipe holds, so this returns only once the command is at work.
        process.stdin.write(b"We fish .\n" * 300_000)
        process.terminate()
        try:
            assert process.wait(60) == 143
        finally:
            process.kill()
            process.stdin.raw.close()
    assert (tmp_path / "out").read_text() == "old"
    assert sorted(os.listdir()) == ["model", "out", "test.txt", "train.txt"]


def test_records_columns_and_a_lexicon():
    Path("a.jsonl").write_bytes(b'{"body": "We fish \xff"}\nbroken\n')
    Path("mine").write_text("fish\tADJ\n")
    done = run("tag a.jsonl -m model --field body --lexicon mine --errors ignore --skip-bad")
    assert json.loads(done.stdout)["tags"] == ["PRON", "ADJ"]
    assert messages(done.stderr) == ["fasthmm: skipped 1 bad record"]
    assert run("tag a.jsonl -m model --lexicon mine -o mine").exit_code == 1
    Path("rows").write_text("B-NP We x\n")
    run("train rows --word-column 2 --tag-column 1 --smoothing none -o chunks")
    assert run("tag -m chunks", input="We").stdout == "We/B-NP\n"
    assert "no tags in the column xpos" in run("train test.txt --column upos,xpos -o m").stderr
