import runpy
from pathlib import Path

import numpy as np
import pytest
from matplotlib import image, pyplot

EXAMPLES = Path(__file__).parents[1] / "examples"


@pytest.fixture
def run(tmp_path, monkeypatch):
    def names_after(script):
        monkeypatch.chdir(tmp_path)
        names = runpy.run_path(str(EXAMPLES / f"{script}.py"))
        assert image.imread(f"{script}.png").std() > 0.05
        return names

    yield names_after
    pyplot.close("all")


def test_market_regimes(run):
    names = run("market_regimes")
    assert np.mean((names["path"] != names["calm"]) == names["turbulent"]) > 0.95


def test_event_counts(run):
    assert sorted(run("event_counts")["model"].lambdas_.ravel()) == pytest.approx([2, 9, 25], 0.1)


def test_custom_emissions(run):
    assert sorted(run("custom_emissions")["model"].scales_) == pytest.approx([4, 60], 0.15)


def test_own_family(run):
    assert sorted(run("own_family")["model"].emissions.scales) == pytest.approx([4, 60], 0.15)


def test_earthquakes(run):
    fit = run("earthquakes")["fit"]
    assert fit.log_likelihood == pytest.approx(-329.4603, abs=1e-4)
    assert fit.model.emissions.rates.ravel() == pytest.approx([13.146, 19.721, 29.714], abs=1e-3)


def test_animal_movement(run):
    moves = run("animal_movement")["fit"].model.transitions
    assert moves.coefficients[moves.free][:, 0] == pytest.approx([-0.1, 0.1], abs=0.03)


def test_switching_autoregression(run):
    names = run("switching_autoregression")
    assert np.mean(names["path"] == names["phases"]) > 0.93


def test_choice_task(run):
    answers = run("choice_task")["fit"].model.emissions["answer"]
    assert answers.probabilities[:, 0] == pytest.approx([0.5, 0.9], abs=0.05)
