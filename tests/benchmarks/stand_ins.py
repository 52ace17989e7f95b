"""Jobs whose outcome is known in advance, and commits for them to run on."""

import subprocess

from benchmarks.jobs.job import Call, NoDataError


def attribute(name, who):
    """Measure as much as an attribute of the package says."""
    import fasthmm

    value = getattr(fasthmm, name)
    return Call(lambda: value, lambda _: {"value": value}, figure=float)


def without_data(who):
    raise NoDataError("no treebank")


def git(root, *arguments):
    identity = "-c", "user.name=test", "-c", "user.email=test@example.com"
    subprocess.run(["git", *identity, *arguments], cwd=root, check=True, capture_output=True)


def commit(root, subject, text, name="fasthmm/__init__.py"):
    (root / name).write_text(text)
    git(root, "add", ".")
    git(root, "commit", "--no-gpg-sign", "-m", subject)
