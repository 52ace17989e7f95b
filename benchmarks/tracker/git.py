"""The few things that the tracker asks of git."""

import hashlib
import io
import shutil
import subprocess
import tempfile
import zipfile
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

PACKAGE = "fasthmm"


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:8]


class Repository(NamedTuple):
    """A checkout of the project."""

    root: Path

    def _git(self, *arguments: str) -> bytes:
        done = subprocess.run(["git", *arguments], cwd=self.root, capture_output=True)
        if done.returncode:
            raise ValueError(f"git {' '.join(arguments)}: {done.stderr.decode().strip()}")
        return done.stdout

    def resolve(self, revision: str) -> str:
        """Return the full name of the commit or folder that `revision` names."""
        return self._git("rev-parse", "--verify", "--end-of-options", revision).decode().strip()

    def state(self) -> tuple[str, str, int]:
        """Return the commit, a digest of the package's uncommitted changes if any, and its time."""
        commit, seconds = self._git("show", "--no-patch", "--format=%H %ct").decode().split()[-2:]
        added = self._git("ls-files", "-z", "--others", "--exclude-standard", PACKAGE)
        changes = self._git("diff", "--binary", "HEAD", "--", PACKAGE) + b"".join(
            name + (self.root / name.decode()).read_bytes() for name in added.split(b"\0")[:-1]
        )
        return commit, digest(changes)[:6] if changes else "", int(seconds)

    def line(self, first: str, last: str) -> list[str]:
        """Return `first`, and the commits up to `last` that change the package; a merge is one."""
        first, last = (self.resolve(f"{revision}^{{commit}}") for revision in (first, last))
        if self._git("rev-list", "--max-count=1", f"{last}..{first}"):
            raise ValueError(f"{first[:7]} is not an ancestor of {last[:7]}")
        later = self._git(
            "rev-list", "--first-parent", "--reverse", f"{first}..{last}", "--", PACKAGE
        )
        if not later:
            raise ValueError(f"no commit from {first[:7]} to {last[:7]} changes {PACKAGE}")
        return [first, *later.decode().split()]

    def subjects(self, commits: Iterable[str]) -> dict[str, str]:
        """Return the first line of the message of each commit that is still there."""
        options = "--no-walk", "--ignore-missing", "--no-commit-header", "--format=%H %s"
        lines = self._git("rev-list", *options, "--end-of-options", *commits, "--").split(b"\n")
        return dict(line.decode(errors="replace").split(" ", 1) for line in lines if line)

    def export(self, commit: str, parent: Path, kernels_of: Path | None = None) -> Path:
        """Unpack a commit's package, once, so that its compiled kernels last between runs.

        It can begin with another tree's kernels: they are keyed on their source, so those that
        differ are compiled again.
        """
        target = parent / self.resolve(f"{commit}:{PACKAGE}")[:12]
        if not target.exists():
            parent.mkdir(parents=True, exist_ok=True)
            draft = Path(tempfile.mkdtemp(dir=parent))
            archive = self._git("archive", "--format=zip", commit, PACKAGE)
            zipfile.ZipFile(io.BytesIO(archive)).extractall(draft)
            for kernel in kernels_of.rglob("*.nbc") if kernels_of else ():
                (copy := draft / kernel.relative_to(kernels_of)).parent.mkdir(
                    parents=True, exist_ok=True
                )
                shutil.copyfile(kernel, copy)
            draft.rename(target)
        return target
