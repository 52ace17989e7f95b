import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from benchmarks.cells import CELLS, GROUPS, select
from benchmarks.report import page, plots
from benchmarks.report.figures import headline
from benchmarks.report.tables import Table, quantity
from benchmarks.results import Measurement
from benchmarks.tracker.store import Machine, Run

COSTS = {"fasthmm": 1, "hmmlearn scaling": 30, "hmmlearn log": 90, "dynamax": 10, "peak": 0.55}
GRID = "Categorical grid, over hmmlearn's faster mode"
PEERS = "Categorical grid, over the fastest peer"


def results_of(cells):
    return {
        cell.name: {name: Measurement(COSTS.get(name, 2), 100, 1) for name in cell.contenders}
        for cell in cells
    }


def figures(results):
    return {title: rest for title, *rest in headline(results).rows}


def test_figures_take_the_faster_rival_and_name_the_weakest_cell():
    results = results_of(select(["grid"]))
    assert figures(results)[GRID][::2] == ["30.0×", "mean 22×, each 5×: met"]
    assert figures(results)["Share of the peak: decode"][::2] == ["55.0%", "each 50%: met"]
    assert figures(results)["Share of the peak: score and fit"][2] == "each 60%: missed"

    results["grid/fit/long/K4"]["hmmlearn log"] = Measurement(8, 8, 2)
    assert figures(results)[GRID] == [
        f"{(30**29 * 4) ** (1 / 30):.1f}×",
        "4.00×, grid/fit/long/K4",
        "mean 22×, each 5×: missed",
    ]


def test_no_goal_is_met_without_all_its_cells_and_peers():
    results = results_of(select(["grid"]))
    del results["grid/fit/long/K4"]["dynamax"]
    assert figures(results)[PEERS][2].endswith("partly measured")
    del results["grid/fit/long/K4"]
    assert figures(results)[GRID][2].endswith("partly measured")


def test_the_page_has_a_place_for_every_table_and_plot(tmp_path):
    run = Run("a" * 40, "", 0, 0, Machine("Some CPU", 2, "", ""), {}, results_of(CELLS.values()))
    path = Path(shutil.copy(Path(__file__).parents[2] / "docs" / "performance.md", tmp_path))
    page.publish(run, path)
    text = path.read_text(encoding="utf-8")
    assert page.tables(run).keys() == {*GROUPS, "compilation", "figures"}
    assert all(text.count(table.markdown()) == 1 for table in page.tables(run).values())
    assert "Some CPU" in text
    assert [f"images/{image.name}" in text for image in tmp_path.glob("images/*")] == [True] * 3

    later = replace(run, commit="b" * 40, versions={"numba": "2"})
    (history,) = plots.draw_history([run, later], "online", tmp_path)
    assert history.read_bytes().startswith(b"\x89PNG")


@pytest.mark.parametrize(
    ("value", "unit", "text"),
    [
        (4e-9, "s", "4.00 ns"),
        (999.7e-6, "s", "1.00 ms"),
        (1234, "s", "1,230 s"),
        (5e7, "B", "50.0 MB"),
    ],
)
def test_quantities(value, unit, text):
    assert quantity(value, unit) == text


def test_cells_stay_text_in_markdown():
    markdown = Table(["a", "b"], [["x|<y>", "1"]]).markdown()
    assert markdown == "| a | b |\n| --- | ---: |\n| x\\|\\<y> | 1 |"
