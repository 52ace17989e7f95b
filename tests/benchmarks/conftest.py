import shutil

import pytest

from benchmarks.tracker.git import Repository
from tests.benchmarks.stand_ins import commit, git


@pytest.fixture
def repository(tmp_path):
    """A repository with one commit of a stand-in for the package."""
    if not shutil.which("git"):
        pytest.skip("git is not installed")
    root = tmp_path / "project"
    (root / "fasthmm").mkdir(parents=True)
    git(root, "init")
    commit(root, "Start", "version = 1\nright = 90\n")
    return Repository(root)
