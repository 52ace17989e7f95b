import re
from dataclasses import replace

import pytest
from typer.testing import CliRunner

from benchmarks import commands
from benchmarks.cells import CELLS
from benchmarks.report.overview import render
from benchmarks.tracker.history import worst_first
from benchmarks.tracker.store import Growth, Machine, Measurement, Run, save

MARKUP = '<img src=x onerror="alert(1)"></title>&amp;{{ 7 }}'


def run_at(i):
    later = i >= 5
    costs = {
        "call/score/K4": {"fasthmm": 1, "hmmlearn scaling": 10, "hmmlearn log": 20},
        "accelerate/score/long/K4": {"fasthmm": 1, "hmmlearn log": 5, "accelerated log": 0.1},
        "grid/fit/long/K64": {"fasthmm": 2, "dynamax": 1, "peak": 0.1},
        "call/decode/K4": {"fasthmm": 3 if later else 1},
        "call/score/K16": {"fasthmm": 1 if later else 9},
        "accuracy/upos/en_ewt": {"fasthmm": 90 if later else 91, "CRFsuite": 89},
        "online/gaussian": {"fasthmm": 1, MARKUP: 1},
        MARKUP: {"fasthmm": 1},
    }
    results = {
        cell: {who: Measurement(cost, cost, 1) for who, cost in row.items()}
        for cell, row in costs.items()
    }
    growth = {"online/gaussian": {"s": Growth([1], [1], 2, True)}} if i == 1 else {}
    machine, versions = Machine(MARKUP, 2, "", ""), {"numba": MARKUP if later else "1"}
    return Run(str(i) * 40, "", i, i, machine, versions, results, growth)


RUNS = [*map(run_at, range(10))]


def test_the_worst_come_first():
    assert re.findall(r'"row">(.*)', render(RUNS, {})) == [
        "online/gaussian",
        "call/decode/K4",
        "grid/fit/long/K64",
        "accuracy/upos/en_ewt",
        "accelerate/score/long/K4",
        "call/score/K4",
        "call/score/K16",
    ]


def test_a_run_without_peers_keeps_the_last_gap():
    name = "grid/fit/long/K64"
    alone = replace(run_at(10), results={name: {"fasthmm": Measurement(7, 7, 1)}})
    (record,) = worst_first([CELLS[name]], [*RUNS, alone])
    assert record.gap == (2, "dynamax", RUNS[-1])


def test_names_and_subjects_stay_text_and_nothing_is_fetched():
    page = render(RUNS, {run.commit: MARKUP for run in RUNS})
    assert "<img" not in page
    assert "&lt;img src=x onerror=&#34;alert(1)&#34;&gt;&lt;/title&gt;&amp;amp;{{ 7 }}" in page
    assert not re.search(r"<[^>]*\b(src|href)=|url\(|@import", page)


@pytest.mark.parametrize("runs", [RUNS[:1], [replace(RUNS[1], results={})]])
def test_one_run_or_growth_alone_makes_a_page(runs):
    assert '"row">online/gaussian' in render(runs, {})


def test_the_commands_name_the_commit_of_a_step(repository, tmp_path, monkeypatch):
    monkeypatch.setattr(commands, "ROOT", repository.root)
    monkeypatch.setattr(commands, "HOME", tmp_path)
    monkeypatch.setattr(Machine, "current", lambda: RUNS[0].machine)
    culprit = replace(RUNS[5], commit=repository.resolve("HEAD"))
    for run in *RUNS[:5], culprit, *RUNS[6:]:
        save(run, tmp_path / "runs")

    listed = CliRunner().invoke(commands.app, ["steps", "call/decode"]).output.splitlines()[2:]
    assert [[cell.strip() for cell in line.split("|")[1:7]] for line in listed] == [
        ["call/decode/K4", "+200%", "100%", "4444444", culprit.label, "Start"]
    ]
    path = tmp_path / "new" / "report.html"
    assert CliRunner().invoke(commands.app, ["report", "--to", str(path)]).exit_code == 0
    page = path.read_text(encoding="utf-8")
    assert f"+200%</span>\nat <code>{culprit.label}</code> Start" in page
