"""Hidden files and folders for unfinished work, which do not outlast a killed writer for long.

A writer locks its draft, and the system drops that lock however the writer ends. So the next
writer in the folder can tell abandoned drafts from those in use, and deletes them.
"""

import contextlib
import errno
import os
import re
import secrets
import shutil
import sys
import time
from collections.abc import Iterator
from pathlib import Path

_NAME = re.compile(r"\..*\.[0-9a-f]{8}-[0-9a-f]{12}\.tmp(\.d)?", re.DOTALL)
_IDLE_SECONDS = 7 * 24 * 3600  # where there are no locks, a draft this old counts as abandoned
_CROWDED = 256  # entries; listing more for every file written would take quadratic time
_swept_crowds: set[Path] = set()


def is_draft(path: str | Path) -> bool:
    """Say whether a path names a draft file or a draft folder."""
    return _NAME.fullmatch(os.path.basename(str(path))) is not None


@contextlib.contextmanager
def held_draft(target: Path) -> Iterator[Path]:
    """Create an empty draft beside `target`, and delete it at the end unless it was moved."""
    if target.parent not in _swept_crowds:
        remove_abandoned(target.parent)
    while True:
        # The target's name may be as long as a name can be.
        name = f".{target.name[:40]}.{secrets.token_hex(4)}-{secrets.token_hex(6)}.tmp"
        draft = target.with_name(name)
        with contextlib.ExitStack() as stack:
            stack.callback(_remove, draft)
            file = stack.enter_context(open(draft, "xb", buffering=0))
            try:
                _lock(file.fileno(), as_writer=True)
            except OSError:
                file.close()  # Windows cannot move an open file
            if draft.exists():  # or else another writer took it for abandoned before the lock
                yield draft
                return


@contextlib.contextmanager
def draft_folder(parent: Path) -> Iterator[Path]:
    """Create a folder in `parent` that lasts as long as the block."""
    with held_draft(parent / "run") as draft:
        _folder_of(draft).mkdir()
        yield _folder_of(draft)


def remove_abandoned(folder: Path) -> None:
    """Delete the drafts in a folder that nobody is writing any more, as far as we may."""
    try:
        names = os.listdir(folder)
    except OSError:
        return
    if len(names) > _CROWDED:
        _swept_crowds.add(folder)
    for name in names:
        if name.endswith(".tmp") and is_draft(name):
            with contextlib.suppress(OSError), open(folder / name, "rb", buffering=0) as file:
                if _is_abandoned(file.fileno()):
                    if sys.platform == "win32":
                        file.close()
                    _remove(folder / name)


def _is_abandoned(descriptor: int) -> bool:
    try:
        _lock(descriptor, as_writer=False)
    except BlockingIOError:
        return False
    except OSError:
        return time.time() - os.fstat(descriptor).st_mtime > _IDLE_SECONDS
    return True


def _lock(descriptor: int, as_writer: bool) -> None:
    if sys.platform == "win32":
        raise OSError(errno.ENOLCK, os.strerror(errno.ENOLCK))
    import fcntl

    fcntl.flock(descriptor, fcntl.LOCK_EX if as_writer else fcntl.LOCK_SH | fcntl.LOCK_NB)


def _folder_of(draft: Path) -> Path:
    """A draft folder is held through a file, since a folder's lock stays on one machine."""
    return draft.with_name(f"{draft.name}.d")


def _remove(draft: Path) -> None:
    """Delete the file last: if its folder resists, a later writer must find it again."""
    with contextlib.suppress(OSError):
        if (folder := _folder_of(draft)).exists():
            shutil.rmtree(folder)
        draft.unlink()
