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


def test_bytes_need_one_trial():
    assert Evidence([[(100, 120)]], exact=True).slower


def test_a_new_feature_is_no_alarm_but_a_broken_one_is():
    assert not Evidence(absence="AttributeError").alarming
    assert Evidence(failure="AttributeError").alarming
