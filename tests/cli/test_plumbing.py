import os
import subprocess
import sys
from pathlib import Path

import pytest

from tests.tagging.samples import sample_tagger

pytestmark = pytest.mark.skipif(os.name != "posix", reason="closes a child's descriptors")

PRINTING = [
    "tag gold.txt -f slash -m model",
    "eval gold.txt -m model",
    "explain Łódź -m model",
    "chain towns.csv",
    "--help",
    "--version",
]
TRAIN = "train gold.txt --smoothing none -o new"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    sample_tagger().save("model")
    Path("gold.txt").write_text("The/DET Łódź/ADV fish/NOUN\n", "utf-8")
    Path("towns.csv").write_text(",Łódź,Brno\nŁódź,0.5,0.5\nBrno,0.2,0.8\n", "utf-8")


@pytest.fixture
def broken_pipe():
    reader, writer = os.pipe()
    os.close(reader)
    yield writer
    os.close(writer)


def run(line, closed=(), **options):
    """Return the exit status, the output and the messages."""
    result = subprocess.run(
        [sys.executable, "-m", "fasthmm", *line.split()],
        preexec_fn=lambda: list(map(os.close, closed)),
        **{"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options,
    )
    lines = (result.stderr or b"").decode("latin-1").splitlines()
    return result.returncode, result.stdout, [line for line in lines if "compiling" not in line]


@pytest.mark.parametrize("line", PRINTING)
def test_a_closed_standard_output_is_an_error(line):
    assert run(line, closed=[1]) == (1, b"", ["fasthmm: error: standard output is closed"])


def test_a_closed_standard_input_is_an_error():
    status, _, [message] = run("tag -m model", closed=[0])
    assert status == 1
    assert message.startswith("fasthmm: error: standard input")


@pytest.mark.parametrize("line", [TRAIN, "tag gold.txt -f slash -m model -o new"])
def test_streams_that_are_not_needed_may_be_closed(line):
    assert run(line, closed=[0, 1, 2])[0] == 0
    assert os.path.getsize("new")


@pytest.mark.parametrize("line", PRINTING[:4])
def test_a_broken_pipe_ends_quietly(line, broken_pipe):
    assert run(line, stdout=broken_pipe) == (0, None, [])


def test_work_goes_on_when_nobody_reads_the_messages(broken_pipe):
    assert run(TRAIN, stderr=broken_pipe)[0] == 0
    assert os.path.getsize("new")
    assert run("tag missing", stderr=broken_pipe)[0] == 1


@pytest.mark.parametrize("line", PRINTING[:4])
def test_a_console_in_cp1252(line):
    status, output, _ = run(line, env=os.environ | {"PYTHONIOENCODING": "cp1252"})
    assert status == 0
    assert ("Łódź".encode() if line.startswith("tag") else b"\\u0141\xf3d\\u017a") in output
    if line.startswith("explain"):
        header, row = output.splitlines()[:2]
        assert len(header) == len(row)


def test_a_warning_is_one_line():
    line = "tag gold.txt -f slash -m model --output-dir out"
    run(line)
    Path("out/gold.txt").write_text("edited")
    assert run(line)[2][0] == (
        "fasthmm: warning: out/gold.txt no longer matched its record, "
        "and is kept as out/gold.txt.~1~"
    )
