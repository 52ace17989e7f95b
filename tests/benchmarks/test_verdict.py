import numpy as np
import pytest

from benchmarks.tracker.verdict import TRIALS, Evidence


def judge(trial_ratios):
    """Feed trials for as long as the verdict asks for them."""
    evidence, ratios = Evidence(), iter(trial_ratios)
    while evidence.needs_trial:
        evidence.trials.append([(1, ratio) for ratio in np.atleast_1d(next(ratios))])
    return evidence


@pytest.mark.parametrize(
    ("ratios", "verdict", "n_trials"),
    [
        ([1.03], "same", 1),
        ([0.7], "faster", 1),
        ([[1, 1, 9]], "same", 1),
        ([1.3, 1, 1], "same", 3),
        ([1.07] * TRIALS, "same", TRIALS),
        ([1.2] * TRIALS, "SLOWER", TRIALS),
        ([1.2, 1.2, 0.9, 1.2, 1.2, 1.2, 1.2], "SLOWER", TRIALS),
        ([1.2, 1.2, 1, 1.2, 1, 1.2, 1.2], "unclear", TRIALS),
    ],
)
def test_only_a_slowdown_that_new_processes_repeat_is_an_alarm(ratios, verdict, n_trials):
    evidence = judge(ratios)
    assert (evidence.verdict, len(evidence.trials)) == (verdict, n_trials)
    assert evidence.alarming == (verdict == "SLOWER")


def test_ratio_and_spread():
    evidence = Evidence([[(2, 1), (2, 2), (2, 3), (4, 8), (2, 5)]])
    assert (evidence.ratio, evidence.spread, evidence.costs) == (1.5, (1, 2), (2, 3))


@pytest.mark.parametrize(
    ("now", "verdict"), [(95.0, "same"), (94.99, "LESS ACCURATE"), (95.01, "better")]
)
def test_any_fall_in_accuracy_is_an_alarm(now, verdict):
    evidence = Evidence([[(95.0, now)]], unit="%")
    assert (evidence.verdict, evidence.alarming) == (verdict, now < 95)
    assert not evidence.needs_trial


def test_a_new_feature_is_no_alarm_but_a_broken_one_is():
    assert not Evidence(excuse="AttributeError").alarming
    assert Evidence(failure="AttributeError").alarming
