import math
from functools import partial

import numpy as np
import pytest

from benchmarks.cells import CELLS, Cell
from benchmarks.contenders import OURS
from benchmarks.jobs.job import Call
from benchmarks.report import tables
from benchmarks.tracker.growth import grow

pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.fixture(autouse=True)
def single_calls(monkeypatch):
    monkeypatch.setattr("benchmarks.tracker.growth._TURN_SECONDS", 0)


def cell_of(law, seconds=1e-3, seed=0, **declared):
    """A cell whose time follows a law of its relative size, with noise of up to 10% at each."""
    rng = np.random.default_rng(seed)

    def job(n_steps, who):
        cost = seconds * law(n_steps / 1000) * rng.uniform(1, 1.1)
        return Call(lambda: cost, figure=float)

    return Cell("some/cell", partial(job, 1000), **declared)


INNOCENT = {
    "constant": lambda n: 1,
    "linear": lambda n: n,
    "sorting": lambda n: n * math.log(1000 * n, 1000),
    "fixed cost": lambda n: 5 + n,
    **{f"cache at {at}": lambda n, at=at: n * (4 if n > at else 1) for at in (0.2, 0.5, 2, 5, 20)},
}
STEEP = {
    "n^1.5": lambda n: n**1.5,
    "n^2": lambda n: n**2,
    "n^2 behind a fixed cost": lambda n: 0.5 + n**2,
    "n^1.5 behind a fixed cost": lambda n: 0.1 + n**1.5,
}


@pytest.mark.parametrize("seconds", [1e-3, 2])
@pytest.mark.parametrize("name", INNOCENT | STEEP)
def test_only_a_higher_power_is_flagged(name, seconds):
    cells = (cell_of((INNOCENT | STEEP)[name], seconds, seed) for seed in range(20))
    assert {grow(cell)["s"].flagged for cell in cells} == {name in STEEP}


def test_a_fixed_cost_does_not_hide_the_power():
    assert grow(cell_of(lambda n: 10 + n**2))["s"].power == pytest.approx(2, abs=0.15)


@pytest.mark.parametrize(("seconds", "ends"), [(1e-3, [1, 10]), (2, [0.1, 1])])
def test_a_slow_job_is_shrunk_and_any_other_enlarged(seconds, ends):
    assert grow(cell_of(lambda n: n, seconds))["s"].sizes[::2] == pytest.approx(ends)


def test_a_cell_is_held_to_the_power_that_it_declares():
    assert not grow(cell_of(lambda n: n**3, powers=(3, 2)))["s"].flagged
    assert grow(cell_of(lambda n: n**3.5, powers=(3, 2)))["s"].flagged


@pytest.mark.parametrize(
    ("power", "needed", "flagged"), [(0, 0, False), (1, 0, True), (1, 1, False), (1.5, 1, True)]
)
def test_allocations_are_traced(power, needed, flagged):
    def job(n_steps, who):
        return Call(lambda: np.empty(int(2e6 + 1000 * n_steps**power), "u1"), figure=lambda _: 1e-3)

    found = grow(Cell("some/cell", partial(job, 1000), powers=(1, needed)))
    assert (found["s"].flagged, found["B"].flagged) == (False, flagged)
    assert ("FLAGGED: memory" in tables.growth({"some/cell": found})) == flagged


def test_a_cell_of_memory_is_judged_by_its_own_figure():
    found = grow(cell_of(lambda n: n**2, 1e6, unit="B"))
    assert list(found) == ["B"]
    assert found["B"].flagged


def test_every_cell_has_a_size_or_says_why_not():
    for cell in CELLS.values():
        if cell.sized:
            usual, larger = cell.resized(1), cell.resized(10)
            assert (usual.args, usual.keywords) != (larger.args, larger.keywords)
    with pytest.raises(ValueError, match=r"needs `grows`.* or `sizeless`"):
        CELLS["startup/warm/viterbi"].resized(10)


def test_resizing_reaches_the_data():
    assert CELLS["call/score/K4"].resized(10)(OURS).size == 200
    ((_, (_, path)),) = CELLS["whole/classroom"].resized(0.1)(OURS).run()
    assert len(path) == 20
