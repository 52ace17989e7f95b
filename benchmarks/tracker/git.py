"""The few things that the tracker asks of git."""

import hashlib
import io
import subprocess
import tempfile
import zipfile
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

    def export(self, commit: str, parent: Path) -> Path:
        """Unpack a commit's package, once, so that its compiled kernels last between runs."""
        target = parent / self.resolve(f"{commit}:{PACKAGE}")[:12]
        if not target.exists():
            parent.mkdir(parents=True, exist_ok=True)
            draft = Path(tempfile.mkdtemp(dir=parent))
            archive = self._git("archive", "--format=zip", commit, PACKAGE)
            zipfile.ZipFile(io.BytesIO(archive)).extractall(draft)
            draft.rename(target)
        return target
