from dataclasses import replace

import pytest

from benchmarks.results import Measurement
from benchmarks.tracker.store import Machine, Run, Store

MACHINE = Machine("Some CPU", 2, "Linux x86_64", "host")
ROW = {"fasthmm": Measurement(0.5, 2.0, 100)}
RUN = Run("a" * 40, "", 10, 99.0, MACHINE, {"numba": "1"}, {"grid/a": ROW})


def test_runs_come_back_in_commit_order_and_apart_by_machine(tmp_path):
    store = Store(tmp_path)
    older = replace(RUN, commit="b" * 40, committed_at=5, measured_at=100.0)
    foreign = replace(RUN, machine=replace(MACHINE, host="other"))
    for run in RUN, older, foreign:
        store.save(run)
    assert store.history(MACHINE) == ([older, RUN], [foreign])


@pytest.mark.parametrize(
    ("change", "cells"),
    [({}, {"grid/a", "grid/b"}), ({"edits": "123"}, {"grid/b"}), ({"versions": {}}, {"grid/b"})],
)
def test_cells_add_up_only_on_the_same_code_and_libraries(tmp_path, change, cells):
    Store(tmp_path).save(RUN)
    stored, _ = Store(tmp_path).save(replace(RUN, results={"grid/b": ROW}, **change))
    assert stored.results.keys() == cells


def test_a_damaged_file_is_named(tmp_path):
    _, path = Store(tmp_path).save(RUN)
    path.write_text("{}")
    with pytest.raises(ValueError, match=r"aaaaaaa\.json is not a stored run"):
        Store(tmp_path).history(MACHINE)


def test_each_state_of_the_working_tree_has_its_own_label(repository):
    labels = [repository.edits()]
    for name, text in ("__init__.py", "a"), ("new.py", "b"), ("new.py", "c"):
        (repository.root / "fasthmm" / name).write_text(text)
        labels.append(repository.edits())
    assert labels[0] == ""
    assert len(set(labels)) == 4


def test_an_unknown_revision_is_named(repository):
    with pytest.raises(ValueError, match="nowhere"):
        repository.resolve("nowhere")
