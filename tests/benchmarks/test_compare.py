from functools import partial

from benchmarks.cells import Cell
from benchmarks.contenders import SCALING, TWO_THREADS
from benchmarks.tracker.compare import compare_rows, comparison_table, rows_of
from tests.benchmarks.stand_ins import attribute, without_data


def test_each_side_runs_its_own_version(repository, tmp_path, monkeypatch):
    monkeypatch.setattr("benchmarks.tracker.verdict.TRIALS", 2)
    base = repository.export(repository.resolve("HEAD"), tmp_path / "trees")
    (repository.root / "fasthmm" / "__init__.py").write_text("version = 2\nadded = 1\nright = 89\n")
    cells = [
        Cell("added", partial(attribute, "added"), [TWO_THREADS, SCALING]),
        Cell("version", partial(attribute, "version"), unit="B"),
        Cell("absent", partial(attribute, "absent")),
        Cell("right", partial(attribute, "right"), unit="%", turns=1),
        Cell("treebank", without_data),
    ]
    evidence = compare_rows(base, repository.root, rows_of(cells), notify=print)

    assert evidence["version"].costs == (1, 2)
    assert len(evidence["version"].trials) == 2
    lines = comparison_table("base", evidence).splitlines()[2:]
    rows = [[cell.strip() for cell in line.split("|")[1:-1]] for line in lines]
    assert [(row[0], row[3], row[-1].split(":")[0]) for row in rows] == [
        ("version", "2.00", "SLOWER; value is off by 1"),
        ("absent", "", "FAILED"),
        ("right", "0.99", "LESS ACCURATE"),
        ("added", "", "not in the base"),
        ("added (fasthmm, 2 threads)", "", "not in the base"),
        ("treebank", "", "skipped"),
    ]
