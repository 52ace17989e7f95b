from functools import partial
from itertools import cycle

import pytest

from benchmarks.cells import Cell
from benchmarks.contenders import OURS
from benchmarks.tracker.bisection import prober, search
from benchmarks.tracker.verdict import Evidence
from tests.benchmarks.stand_ins import attribute, commit, git


def bisect(costs, noise=(1,), unit="s"):
    """Search commits that are named by their places; one with the cost None cannot run."""
    luck = cycle(noise)

    def probe(base, other, unsettled):
        old, new = costs[int(base)], costs[int(other)]
        evidence = Evidence(unit=unit, failure="" if old and new else "broken")
        while not evidence.obstacle and unsettled(evidence):
            evidence.trials.append([(old, new * next(luck))])
        return evidence

    return search([*map(str, range(len(costs)))], probe, print)


@pytest.mark.parametrize("noise", [[1], [0.8, 1, 1, 1, 1, 1, 1], [1, 1, 1.3]])
def test_the_commit_is_found_wherever_it_lies_though_some_processes_mislead(noise):
    for at in range(1, 17):
        suspects, change, _ = bisect([1] * at + [1.2] * (17 - at), noise)
        assert (suspects, change.ratio, change.alarming) == ([str(at)], 1.2, True)


def test_a_fall_in_accuracy_is_found():
    assert bisect([95, 95, 96, 94, 94], unit="%").suspects == ["3"]


def test_a_commit_that_cannot_run_is_a_suspect_only_next_to_the_change():
    assert bisect([1, None, None, 1, 2, None, 2]).suspects == ["4"]
    assert bisect([1, 1, None, None, 2, 2]).suspects == ["2", "3", "4"]


def test_no_commit_is_blamed_for_a_gradual_change():
    assert not bisect([1.02**i for i in range(17)]).change.alarming


@pytest.mark.parametrize(
    ("costs", "message"),
    [([1, 2, 1.02], "not clearly worse"), ([None, 2], "both ends"), ([1, None], "both ends")],
)
def test_the_ends_must_run_and_differ(costs, message):
    with pytest.raises(ValueError, match=message):
        bisect(costs)


def test_real_commits_are_measured_and_a_broken_one_is_skipped(repository, tmp_path, capsys):
    commit(repository.root, "Break it", "right = (")
    commit(repository.root, "Lose a point", "right = 89")
    commits = repository.line("HEAD~2", "HEAD")
    row = Cell("right", partial(attribute, "right"), unit="%", turns=1), OURS
    probe = prober(repository, tmp_path / "trees", row)

    def one_trial(base, other, _):
        return probe(base, other, lambda evidence: not evidence.trials)

    suspects, change, _ = search(commits, one_trial, print)
    assert (suspects, change.costs) == (commits[1:], (90, 89))
    assert "skipped, SyntaxError" in capsys.readouterr().out


def test_the_line_has_the_commits_that_change_the_package(repository):
    root = repository.root
    git(root, "switch", "-c", "side")
    commit(root, "On the side", "", "fasthmm/side.py")
    git(root, "switch", "-")
    commit(root, "<b>Größer</b>  & more", "version = 2")
    commit(root, "Prose alone", "", "README")
    git(root, "merge", "--no-gpg-sign", "-m", "Merge", "side")
    line = repository.line("HEAD~3", "HEAD")
    subjects = repository.subjects([*line, "f" * 40])
    assert [subjects.pop(name) for name in line] == ["Start", "<b>Größer</b>  & more", "Merge"]
    assert not subjects
    with pytest.raises(ValueError, match="not an ancestor"):
        repository.line("HEAD", "HEAD~3")
    with pytest.raises(ValueError, match="no commit from"):
        repository.line("HEAD~2", "HEAD~1")


def test_a_tree_can_begin_with_the_kernels_of_another(repository, tmp_path):
    kernel = "fasthmm/__pycache__/loop.nbc"
    (tmp_path / "other" / kernel).parent.mkdir(parents=True)
    (tmp_path / "other" / kernel).write_text("code")
    tree = repository.export("HEAD", tmp_path / "trees", kernels_of=tmp_path / "other")
    assert (tree / kernel).read_text() == "code"
