import shutil
import subprocess

import pytest

from benchmarks.tracker.git import Repository


@pytest.fixture
def repository(tmp_path):
    """A repository with one commit of a stand-in for the package."""
    if not shutil.which("git"):
        pytest.skip("git is not installed")
    root = tmp_path / "project"
    (root / "fasthmm").mkdir(parents=True)
    (root / "fasthmm" / "__init__.py").write_text("version = 1\nright = 90\n")
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.com"]
    for arguments in ["init"], ["add", "."], [*identity, "commit", "--no-gpg-sign", "-m", "Start"]:
        subprocess.run(["git", *arguments], cwd=root, check=True, capture_output=True)
    return Repository(root)
