import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from benchmarks.cells import CELLS, QUICK, select
from benchmarks.commands import available_rivals
from benchmarks.contenders import CONTENDERS, Contender
from benchmarks.jobs.job import disagreement
from benchmarks.measure import best_of

SESSION = """
import json
from itertools import groupby
from benchmarks.cells import Cell
from benchmarks.jobs.job import Call, Job
from benchmarks.measure import measure

calls = []

class Claim(Job):
    def __init__(self, theirs):
        self.theirs = theirs
    def fasthmm(self):
        return Call(lambda: calls.append("ours"), lambda _: {"x": 1.0})
    def quantecon(self):
        return Call(lambda: calls.append("theirs"), lambda _: {"x": self.theirs})

cells = [Cell(name, Claim(x), ("QuantEcon",)) for name, x in [("right", 1.0), ("wrong", 1.1)]]
results, failures = measure(cells, ["fasthmm", "QuantEcon"])
print(json.dumps([results, failures, [name for name, _ in groupby(calls)]]))
"""


def test_contenders_take_turns_and_a_wrong_answer_voids_its_cell():
    root = Path(__file__).parents[2]
    output = subprocess.check_output([sys.executable, "-c", SESSION], cwd=root)
    results, failures, order = json.loads(output)
    assert {cell: list(row) for cell, row in results.items()} == {"right": ["fasthmm", "QuantEcon"]}
    (failure,) = failures
    assert failure.startswith("wrong: QuantEcon")
    assert failure.endswith("x is off by 0.1")
    assert order == ["ours", "theirs"] * 10


def test_the_best_turn_counts_and_the_first_is_kept_apart():
    info = {"cell": "c", "contender": "fasthmm", "size": 10}
    results = best_of({"extra_info": info, "stats": {"min": seconds}} for seconds in (9, 2, 3))
    assert results["c"]["fasthmm"] == (2, 9, 10)


@pytest.mark.parametrize("answer", [{"x": [1, np.nan]}, {"x": [1]}, {"y": [1, 2]}, {"x": [1, 2.1]}])
def test_no_unlike_answer_passes(answer):
    assert disagreement({"x": [1, 2 + 1e-9]}, {"x": [1, 2]}, 1e-8) is None
    assert disagreement(answer, {"x": [1, 2]}, 1e-8)


def test_selection():
    assert len(select(["grid"])) == len(select(["gaussian/"])) == 30
    assert [cell.name for cell in select(["grid/fit/*/K2"])] == [
        "grid/fit/short/K2",
        "grid/fit/long/K2",
    ]
    assert 30 < len(select(QUICK)) < len(select([])) == len(CELLS)
    with pytest.raises(ValueError, match="no cell matches 'gird'; the groups are grid"):
        select(["gird"])


def test_a_missing_peer_is_reported_and_skipped(monkeypatch, capsys):
    monkeypatch.setitem(CONTENDERS, "dynamax", Contender("no_such_package", print))
    assert available_rivals(select(["grid"]), skip=["log"]) == ["hmmlearn scaling", "peak"]
    assert "skipping dynamax: no_such_package is not installed" in capsys.readouterr().err
