"""Find the commit that made a cell worse, by holding commits against a good one."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from benchmarks.tracker.compare import Row, compare_rows
from benchmarks.tracker.git import Repository
from benchmarks.tracker.verdict import TRIALS, Evidence

# Whether the evidence so far calls for another pair of processes.
Unsettled = Callable[[Evidence], bool]
# Holds the second commit against the first.
Probe = Callable[[str, str, Unsettled], Evidence]

_LEAD = 2


class Finding(NamedTuple):
    """Where a cell got worse.

    Attributes
    ----------
    suspects : list of str
        The first bad commit, after those just before it that cannot run the cell.
    change : Evidence
        That commit against the last good one, measured afresh.
    whole : Evidence
        The two ends of the search against each other.
    """

    suspects: list[str]
    change: Evidence
    whole: Evidence


def _unconfirmed(evidence: Evidence) -> bool:
    """As for `compare`, but one lucky pair of processes does not clear a commit."""
    return len(evidence.trials) < _LEAD or evidence.needs_trial


def _lead(whole: float, evidence: Evidence) -> int:
    """Count the trials that show over half of the `whole` ratio, less those that do not."""
    return sum(1 if math.log(ratio, whole) > 0.5 else -1 for ratio in evidence.trial_ratios)


def _undecided(whole: float, evidence: Evidence) -> bool:
    return len(evidence.trials) < TRIALS and abs(_lead(whole, evidence)) < _LEAD


def search(commits: Sequence[str], probe: Probe, notify: Callable[[str], None]) -> Finding:
    """Halve a line of commits, whose first is good and whose last is bad."""
    good, *left = commits
    whole = probe(good, left[-1], _unconfirmed)
    if whole.obstacle:
        raise ValueError(f"both ends must be able to run the cell: {whole.verdict}")
    if not whole.alarming:
        verdict = f"the ratio is {whole.ratio:.2f} ({whole.verdict})"
        raise ValueError(f"{left[-1][:7]} is not clearly worse than {good[:7]}: {verdict}")
    notify(f"{left[-1][:7]}: {whole.ratio:.2f} times {good[:7]}")
    last_good = good
    while len(left) > 1:
        middle = (len(left) - 1) // 2
        found = probe(good, commit := left[middle], partial(_undecided, whole.ratio))
        if found.obstacle:
            notify(f"{commit[:7]}: skipped, {found.obstacle}")
            del left[middle]
        elif _lead(whole.ratio, found) > 0:
            notify(f"{commit[:7]}: {found.ratio:.2f}, bad")
            del left[middle + 1 :]
        else:
            notify(f"{commit[:7]}: {found.ratio:.2f}, good")
            last_good, left = commit, left[middle + 1 :]
    suspects = commits[commits.index(last_good) + 1 : commits.index(left[0]) + 1]
    return Finding([*suspects], probe(last_good, left[0], _unconfirmed), whole)


def prober(repository: Repository, folder: Path, row: Row) -> Probe:
    """Return the probe that unpacks commits under `folder`, and measures a row in them."""

    def probe(base: str, commit: str, unsettled: Unsettled) -> Evidence:
        try:
            old = repository.export(base, folder)
            new = repository.export(commit, folder, kernels_of=old)
            return compare_rows(old, new, {"": row}, lambda _: None, unsettled)[""]
        except Exception as error:  # it does not import, or it kills its process
            return Evidence(failure=repr(error))

    return probe
