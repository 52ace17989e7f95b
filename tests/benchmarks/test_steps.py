import numpy as np
import pytest

from benchmarks.tracker import simulation
from benchmarks.tracker.steps import find_steps


def noisy(levels, lengths, noise=0.02):
    return np.repeat(levels, lengths) * np.random.default_rng(0).normal(1, noise, sum(lengths))


@pytest.mark.parametrize("noise", [0, 0.02])
def test_each_step_has_its_run_size_and_confidence(noise):
    steps = find_steps(noisy([1e-9, 1.2e-9, 1.2e-11], [12, 9, 3], noise))
    assert [step.at for step in steps] == [12, 21]
    assert [step.ratio for step in steps] == pytest.approx([1.2, 0.01], rel=0.03)
    assert all(step.confidence > 0.95 for step in steps)


@pytest.mark.parametrize("noise", [0, 0.05])
@pytest.mark.parametrize("factor", [0.1, 1.3, 1000])
def test_one_outlier_is_no_step(noise, factor):
    for at in range(12):
        assert find_steps(noisy([1, factor, 1], [at, 1, 11 - at], noise)) == []


def test_a_change_must_last_and_be_large_enough():
    assert find_steps(noisy([1, 2, 1], [10, 4, 10])) == []
    assert find_steps(noisy([1, 2], [10, 2])) == []
    assert find_steps([]) == []
    assert find_steps(slight := noisy([95, 94.9], [5, 5], 0)) == []
    assert [step.at for step in find_steps(slight, least=0.0005)] == [5]


def test_simulated_steps_are_found_with_few_false_alarms():
    found, _, false_alarms = simulation.score(simulation.ours, 100, range(150))
    assert found >= 0.95
    assert false_alarms <= 2


def test_the_score_tells_misplaced_steps_from_false_ones():
    ((at, ratio),) = simulation.history(100, seed := 1)[1].items()

    def score(reported):
        return simulation.score(lambda _: reported, 100, [seed])

    assert score({at + 3: ratio}) == (1, 0, 0)
    assert score({at + 4: ratio}) == (0, 1, 0)
    assert score({at: 1 / ratio, at - 10: ratio}) == (0, 0, 2)
    assert score({at: ratio, at + 1: ratio}) == (1, 0, 1)
