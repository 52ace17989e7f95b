import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

from fasthmm import plot
from tests.models import build, draw


@pytest.fixture
def ax():
    return Figure().add_subplot()


def test_each_run_is_shaded_over_its_own_steps(ax):
    plot.states([1.0, 2, 3, 4, 5], [0, 0, -1, 2, 0], ax)
    spans = [[tuple(p.get_extents().intervalx) for p in c.get_paths()] for c in ax.collections]
    assert spans == [[(-0.5, 1.5), (3.5, 4.5)], [(2.5, 3.5)]]
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["state 0", "state 2"]


def test_names_stay_text_and_dates_stay_dates(ax):
    series = pd.Series([1.0, 2.0, 3.0], pd.date_range("2024-03-01", periods=3, freq="YS"))
    names = ["_low", r"$\broken$"]
    plot.states(series, [0, 1, 1], ax, names=names).figure.draw_without_rendering()
    assert [text.get_text() for text in ax.get_legend().get_texts()] == names
    assert any("2026" in label.get_text() for label in ax.get_xticklabels())


def test_posteriors_stack_up_to_1(ax):
    plot.posteriors([[0.25, 0.75], [0.5, 0.5]], ax)
    assert [c.get_paths()[0].get_extents().ymax for c in ax.collections] == [0.5, 1.0]


def test_convergence_shows_the_history_and_the_reason(ax):
    model = build("poisson", n_iter=3, tol=-np.inf)
    with pytest.raises(ValueError, match="call fit first"):
        plot.convergence(model, ax)
    plot.convergence(model.fit(draw(model, 50)[0]), ax)
    assert list(ax.lines[0].get_ydata()) == list(model.monitor_.history)
    assert ax.get_title() == "Reached n_iter at iteration 3"


def test_lengths_must_agree(ax):
    with pytest.raises(ValueError, match="3 steps, but path has 2"):
        plot.states([1, 2, 3], [0, 1], ax)
