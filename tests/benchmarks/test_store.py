import json
import shutil
from dataclasses import asdict, replace
from pathlib import Path

import pytest

from benchmarks.cells import CELLS
from benchmarks.report import overview, plots
from benchmarks.tracker.store import Growth, Machine, Measurement, Run, history, save

RELEASED = Path(__file__).with_name("released")
MACHINE = Machine("Some CPU", 2, "Linux x86_64", "host")
ROW = {"fasthmm": Measurement(0.5, 2.0, 100)}
RUN = Run("a" * 40, "", 10, 99.0, MACHINE, {"numba": "1"}, {"grid/a": ROW})


def test_runs_come_back_in_commit_order_and_apart_by_machine(tmp_path):
    older = replace(RUN, commit="b" * 40, committed_at=5, measured_at=100.0)
    foreign = replace(RUN, machine=replace(MACHINE, host="other"), measured_at=101.0)
    for run in RUN, older, foreign:
        save(run, tmp_path)
    assert history(tmp_path) == [older, RUN, foreign]


@pytest.mark.parametrize(
    ("change", "cells"),
    [({}, {"grid/a", "grid/b"}), ({"edits": "123"}, {"grid/b"}), ({"versions": {}}, {"grid/b"})],
)
def test_cells_add_up_only_on_the_same_code_and_libraries(tmp_path, change, cells):
    save(RUN, tmp_path)
    stored, _ = save(replace(RUN, results={"grid/b": ROW}, **change), tmp_path)
    assert stored.results.keys() == cells


def test_runs_of_0_1_0_open_whole(tmp_path):
    runs = history(RELEASED)
    assert [run.label for run in runs] == ["ecd26b4", "ecd26b4+155ac0"]
    for run in runs:
        (path,) = RELEASED.glob(f"*/{run.label}.json")
        assert json.loads(json.dumps(asdict(run))) == json.loads(path.read_text()) | {"growth": {}}
    for name, row in runs[0].results.items():
        assert list(row) == [who.name for who in CELLS[name].contenders]
    drawn = {path.name for path in plots.draw_stored(runs, tmp_path)}
    assert {f"history-{name.split('/')[0]}.png" for name in runs[0].results} < drawn
    page = overview.render(runs, {})
    assert all(f'"row">{name}\n' in page for run in runs for name in run.results)


def test_growth_and_timings_share_a_file(tmp_path):
    growth = {"grid/a": {"s": Growth([1, 3, 10], [1, 9, 100], 2.0, True)}}
    for run in RUN, replace(RUN, results={}, growth=growth), RUN:
        save(run, tmp_path)
    (stored,) = history(tmp_path)
    assert stored == replace(RUN, growth=growth)
    assert stored.growth["grid/a"]["s"].flagged


def test_new_cells_join_a_run_of_0_1_0(tmp_path):
    old = history(shutil.copytree(RELEASED, tmp_path / "runs"))[0]
    stored, _ = save(replace(old, results={"long/time/fit": ROW}), tmp_path / "runs")
    assert stored.results == old.results | {"long/time/fit": ROW}


@pytest.mark.parametrize("text", ["{}", "[]", '{"results": [1]}', '{"results": {"a": '])
def test_a_damaged_file_is_named(tmp_path, text):
    _, path = save(RUN, tmp_path)
    path.write_text(text)
    with pytest.raises(ValueError, match=r"aaaaaaa\.json is not a stored run"):
        history(tmp_path)


def test_each_state_of_the_working_tree_has_its_own_label(repository):
    labels = [repository.state()[1]]
    for name, text in ("__init__.py", "a"), ("new.py", "b"), ("new.py", "c"):
        (repository.root / "fasthmm" / name).write_text(text)
        labels.append(repository.state()[1])
    assert labels[0] == ""
    assert len(set(labels)) == 4


def test_an_unknown_revision_is_named(repository):
    with pytest.raises(ValueError, match="nowhere"):
        repository.resolve("nowhere")
