"""The format that docs/internals.md shows takes one file and one line."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from fasthmm.tagging import (
    FormatError,
    Reading,
    TaggedCorpus,
    Tagger,
    Writing,
    formats,
    tag_files,
    tag_into_folder,
)

PAGE = Path(__file__).parents[2] / "docs" / "internals.md"
GOLD = "(D the) (N café) (V opens)\n(N dogs) (V bark)\n"
SLASH = "the/D café/N opens/V\ndogs/N bark/V\n"


def write(name, text):
    Path(name).write_bytes(text.encode())
    return name


def read(name):
    return Path(name).read_bytes().decode()


@pytest.fixture(autouse=True)
def registered(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("extra").mkdir()
    write("extra/brackets.py", re.search(r"(?s)```py\n(.*?)```", PAGE.read_text("utf-8"))[1])
    monkeypatch.setattr(formats, "__path__", [*formats.__path__, str(tmp_path / "extra")])
    monkeypatch.setattr(formats, "TAGGED", [*formats.TAGGED, "brackets"])


@pytest.fixture
def tagger():
    return Tagger.train(TaggedCorpus(write("gold.brackets", GOLD)), "add-alpha", alpha=0.01)


@pytest.mark.parametrize("text", [GOLD, GOLD[:-1], "\ufeff" + GOLD.replace("\n", "\r\n\r\n")])
def test_it_is_read_and_written(tagger, text):
    tag_files(tagger, write("in.brackets", text), "out.slash")
    assert read("out.slash") == SLASH
    tag_into_folder(tagger, "out.slash", "folder", writing=Writing("brackets"))
    assert read("folder/out.brackets") == GOLD


def test_a_bad_line_is_named_or_skipped(tagger):
    write("in.txt", GOLD + "(N dogs) bark\n" + GOLD)
    with pytest.raises(FormatError, match=r"in.txt, line 3: expected \(TAG word\)"):
        tag_files(tagger, "in.txt", "out", Reading("brackets"))
    assert tag_files(tagger, "in.txt", "out", Reading("brackets", skip_bad=True)).skipped == 1
    assert read("out") == 2 * GOLD


def test_the_command_line_takes_it(tagger):
    tagger.save("model")
    code = """if True:
        from fasthmm.tagging import formats
        formats.__path__.append("extra"), formats.TAGGED.append("brackets")
        from fasthmm.cli import main
        main()
    """
    command = [sys.executable, "-c", code, "tag", "-m", "model", "-f", "brackets"]
    done = subprocess.run(command, input=GOLD.encode(), capture_output=True)
    assert done.stdout.decode() == GOLD, done.stderr
