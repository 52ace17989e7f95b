from benchmarks.cells import Cell
from benchmarks.tracker.compare import compare, comparison_table
from tests.benchmarks.stand_ins import Attribute


def test_each_side_runs_its_own_version(repository, tmp_path):
    base = repository.export(repository.resolve("HEAD"), tmp_path / "trees")
    (repository.root / "fasthmm" / "__init__.py").write_text("version = 2\nadded = 1\n")
    cells = [Cell(name, Attribute(name)) for name in ("added", "version", "absent")]
    evidence = compare(base, repository.root, cells, notify=print)

    assert evidence["version"].costs == (1, 2)
    rows = comparison_table("base", cells, evidence).rows
    assert [(row[0], row[3], row[-1].split(":")[0]) for row in rows] == [
        ("version", "2.00", "SLOWER; value is off by 1"),
        ("absent", "", "FAILED"),
        ("added", "", "not in the base"),
    ]
