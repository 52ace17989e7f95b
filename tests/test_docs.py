"""Run the ```python and ```console blocks of the README and the manual, page by page."""

import doctest
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from matplotlib import pyplot

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"^```(python|console)\n(.*?)^```", re.DOTALL | re.MULTILINE)
FLAGS = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE


def run_python(block, names, page):
    # Output may hold blank lines, without doctest's marker for them.
    block = re.sub(r"\n\n(?=[^>\n])", "\n<BLANKLINE>\n", block)
    examples = doctest.DocTestParser().get_doctest(block, names, page.name, str(page), 0)
    assert examples.examples, f"a Python block has no >>> line:\n{block}"
    report = []
    results = doctest.DocTestRunner(optionflags=FLAGS).run(
        examples, out=report.append, clear_globs=False
    )
    assert not results.failed, "".join(report)
    names.update(examples.globs)


def run_console(block):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    for entry in re.split(r"^\$ ", block.replace("\\\n", ""), flags=re.MULTILINE)[1:]:
        command, _, expected = entry.partition("\n")
        environment = os.environ | {"PATH": path, "COLUMNS": "100"}
        done = subprocess.run(
            ["bash", "-c", command], env=environment, capture_output=True, text=True
        )
        assert done.returncode == 0, f"{command}\n{done.stderr}"
        matches = doctest.OutputChecker().check_output(expected, done.stdout, FLAGS)
        assert matches, f"{command}\n{done.stdout}"


@pytest.mark.parametrize(
    "page", [page for page in PAGES if BLOCK.search(page.read_text("utf-8"))], ids=lambda p: p.name
)
def test_examples_run(page, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "__main__"}
    for language, block in BLOCK.findall(page.read_text("utf-8")):
        if language == "python":
            run_python(block, names, page)
        else:
            run_console(block)
    pyplot.close("all")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
