"""Write a file so that a kill, an error or a full disk leaves the old one."""

import contextlib
import errno
import os
import stat
import uuid
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import BinaryIO, TypeAlias

StrPath: TypeAlias = str | os.PathLike[str]


@contextlib.contextmanager
def atomic_write(path: StrPath, durable: bool = True) -> Iterator[BinaryIO]:
    """Open a draft beside `path`, and move it into place if the block ends without an error.

    A file that is replaced keeps its permissions, and a symbolic link keeps pointing at it. What
    cannot be replaced (a pipe, a device, this process's own output) is written to directly.

    A `durable` file is on the disk before it is moved, and so survives a power cut too. Bulk output
    that can be made again does without: the wait would tie its speed to the disk's.
    """
    try:
        old = os.stat(path)
    except FileNotFoundError:
        old = None
    if old is not None and (direct := _open_directly(path, old)) is not None:
        with direct:
            yield direct
        return
    if old is not None and not os.access(path, os.W_OK):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), os.fspath(path))

    target = Path(os.path.realpath(path))
    draft = target.with_name(f"{_draft_prefix(target)}-{uuid.uuid4().hex[:12]}.tmp")
    try:
        with open(draft, "xb") as file:
            if old is not None:
                os.chmod(draft, stat.S_IMODE(old.st_mode))
            yield file
            if durable:
                file.flush()
                os.fsync(file.fileno())
        os.replace(draft, target)
    except OSError as error:
        if error.errno is not None and error.filename in (None, draft, str(draft)):
            raise OSError(error.errno, error.strerror, os.fspath(path)) from error
        raise
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()


def remove_drafts(paths: Iterable[StrPath]) -> None:
    """Delete what killed writers left of files that nobody is writing any more."""
    targets = [Path(os.path.realpath(path)) for path in paths]
    prefixes = set(map(_draft_prefix, targets))
    for folder in {target.parent for target in targets}:
        for draft in folder.glob(".*.tmp"):
            if draft.name.rpartition("-")[0] in prefixes:
                draft.unlink(missing_ok=True)


def _draft_prefix(target: Path) -> str:
    """Shorten the name, as it may be as long as a name can be, but keep it distinct."""
    return f".{target.name[:40]}.{zlib.crc32(os.fsencode(target)):08x}"


def _open_directly(path: StrPath, status: os.stat_result) -> BinaryIO | None:
    """Open `path` if renaming onto it would be wrong."""
    for descriptor in (1, 2):
        # Opening /dev/stdout anew would truncate a file that the shell appends to.
        with contextlib.suppress(OSError):
            if os.path.samestat(status, os.fstat(descriptor)):
                return os.fdopen(os.dup(descriptor), "wb")
    return None if stat.S_ISREG(status.st_mode) else open(path, "wb")
