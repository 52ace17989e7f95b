"""Keep two processes from compiling the same kernel at once."""

import contextlib
import time
from collections.abc import Iterator
from pathlib import Path

# The longest that one waits for another, which may have been suspended.
_PATIENCE_SECONDS = 60


@contextlib.contextmanager
def claimed(path: Path) -> Iterator[None]:
    """Hold a lock on the file `path`, once no other process does. It ends with this process too."""
    import fcntl  # Windows has none; the cache then goes on without a claim

    deadline = time.monotonic() + _PATIENCE_SECONDS
    with path.open("w") as file:
        while time.monotonic() < deadline:
            with contextlib.suppress(BlockingIOError):
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            time.sleep(0.02)
        try:
            yield
        finally:
            with contextlib.suppress(OSError):
                path.unlink()
            fcntl.flock(file, fcntl.LOCK_UN)  # a fork may have the file open too
