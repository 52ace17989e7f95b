import re
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from benchmarks.cells import CELLS, select
from benchmarks.commands import PAGES
from benchmarks.report import page, plots, tables
from benchmarks.tracker.store import Machine, Measurement, Run

DOCS = Path(__file__).parents[2] / "docs"
COSTS = {"fasthmm": 1, "hmmlearn scaling": 30, "hmmlearn log": 90, "dynamax": 10, "peak": 0.55}


def results_of(cells):
    return {
        cell.name: {
            who.name: Measurement(COSTS.get(who.name, 2), 100, 1) for who in cell.contenders
        }
        for cell in cells
    }


def run_of(cells):
    return Run("a" * 40, "", 0, 0, Machine("Some CPU", 2, "", ""), {}, results_of(cells))


def rows(table):
    return [[cell.strip() for cell in line.split("|")[1:-1]] for line in table.splitlines()[2:]]


def figure(results, pattern, rival):
    (row,) = rows(tables.ratios(results, [(pattern, rival)]))
    return row[1:]


def test_figures_take_the_faster_rival_and_name_the_weakest_cell():
    results = results_of(select(["grid"]))
    assert figure(results, "grid", "hmmlearn's faster mode")[1] == "30.0×"
    assert figure(results, "grid", "the fastest peer")[1] == "10.0×"
    assert figure(results, "grid/decode/short", "peak")[1] == "0.550×"
    assert figure(results, "grid", "hmmlearn log")[1] == f"{(90**2 * 30) ** (1 / 3):.1f}×"

    results["grid/fit/long/K4"]["hmmlearn log"] = Measurement(8, 8, 2)
    assert figure(results, "grid", "hmmlearn's faster mode") == [
        "fasthmm over hmmlearn's faster mode",
        f"{(30**29 * 4) ** (1 / 30):.1f}×",
        "4.00×, grid/fit/long/K4",
    ]


def test_a_variant_is_held_against_its_base():
    results = results_of(select(["accelerate", "threads"]))
    assert figure(results, "accelerate", "accelerated log")[:2] == [
        "accelerated log over hmmlearn log",
        "45.0×",
    ]
    assert figure(results, "threads", "fasthmm, 2 threads")[1] == "0.500×"


def test_costs_follow_the_unit_and_accuracies_have_no_ratio():
    results = {
        "lists/en_ewt": {"fasthmm": Measurement(2, 3, 1000), "CRFsuite": Measurement(8, 8, 10)}
    }
    assert rows(tables.costs(results)) == [["en_ewt", "2.00 ms", "800 ms", "400×"]]
    assert rows(tables.costs(results, "call")) == [["en_ewt", "2.00 s", "8.00 s", "400×"]]
    assert rows(tables.costs(results, "second")) == [["en_ewt", "500", "1.25", "400×"]]
    scores = results_of(select(["accuracy/upos/en_ewt"]))
    assert rows(tables.costs(scores)) == [["upos/en_ewt", "1.00%", "2.00%", "2.00%", "2.00%"]]


def test_a_summary_names_no_team_of_which_a_member_was_skipped():
    results = results_of(select(["grid"]))
    assert "the fastest peer" in tables.summary("grid", results)
    for row in results.values():
        del row["dynamax"]
    assert "the fastest peer" not in tables.summary("grid", results)


@pytest.mark.parametrize("name", PAGES)
def test_publishing_rewrites_every_table_and_plot_and_no_prose(tmp_path, name):
    path = Path(shutil.copy(DOCS / name, tmp_path))
    before = path.read_text(encoding="utf-8")
    assert page.publish(run_of(CELLS.values()), path, print)
    after = path.read_text(encoding="utf-8")

    generated = re.compile(
        r"(?ms)(?<=-->\n)(?:\||The peak is|Not measured).*?(?=<!-- end)|^Measured on [^\n]*"
    )
    old, new = generated.findall(before), generated.findall(after)
    assert len(old) == len(new) == before.count("<!-- end -->") + 1
    assert not set(old) & set(new)
    assert "Some CPU" in after
    assert generated.sub("", before) == generated.sub("", after)
    drawn = {image.name for image in tmp_path.glob("images/*")}
    by_examples = {f"{script.stem}.png" for script in DOCS.with_name("examples").glob("*.py")}
    assert drawn == set(re.findall(r"\(images/(.*?)\)", after)) - by_examples


def test_no_page_is_published_without_all_its_cells_and_peers(tmp_path, capsys):
    path, run = Path(shutil.copy(DOCS / "performance.md", tmp_path)), run_of(CELLS.values())
    del run.results["grid/fit/long/K4"]["dynamax"]
    assert not page.publish(run, path, print)
    assert "grid/fit/long/K4 by dynamax" in capsys.readouterr().out
    assert path.read_bytes() == (DOCS / "performance.md").read_bytes()
    assert not (tmp_path / "images").exists()


def test_only_what_was_measured_is_drawn(tmp_path):
    run = run_of(select(["online", "length/score"]))
    run.results["renamed/since"] = run.results["online/gaussian"]
    later = replace(run, commit="b" * 40, versions={"numba": "2"})
    written = plots.draw_stored([run, later], tmp_path)
    names = ["performance-length.png", "history-length.png", "history-online.png"]
    assert [path.name for path in written] == names
    assert all(path.read_bytes().startswith(b"\x89PNG") for path in written)


@pytest.mark.parametrize(
    ("value", "unit", "text"),
    [
        (4e-9, "s", "4.00 ns"),
        (999.7e-6, "s", "1.00 ms"),
        (1234, "s", "1,230 s"),
        (5e7, "B", "50.0 MB"),
        (95.671, "%", "95.67%"),
    ],
)
def test_quantities(value, unit, text):
    assert tables.quantity(value, unit) == text


def test_cells_stay_text_in_markdown():
    table = tables.table(["a", "empty", "b"], [["x|<y>", "", "1"]])
    assert table == "| a       |   b |\n| ------- | --: |\n| x\\|\\<y> |   1 |"
