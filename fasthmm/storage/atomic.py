"""Write a file so that a kill, an error or a full disk leaves the old one."""

import contextlib
import errno
import os
import stat
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO, TypeAlias

from fasthmm.storage.drafts import held_draft, is_draft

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
    if old is not None:
        refuse_read_only(path)

    target = Path(os.path.realpath(path))
    try:
        with held_draft(target) as draft:
            with open(draft, "r+b") as file:
                if old is not None:
                    os.chmod(draft, stat.S_IMODE(old.st_mode))
                yield file
                if durable:
                    file.flush()
                    os.fsync(file.fileno())
            os.replace(draft, target)
        sync_folder(target.parent)
    except OSError as error:
        if error.errno is not None and (error.filename is None or is_draft(error.filename)):
            raise OSError(error.errno, error.strerror, os.fspath(path)) from error
        raise


def refuse_read_only(path: StrPath) -> None:
    """Raise if a file is protected from writing, which would not stop a rename onto it."""
    if not os.access(path, os.W_OK):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), os.fspath(path))


def sync_folder(folder: Path) -> None:
    """Put the renames in a folder on the disk, unless the folder is itself a draft."""
    if is_draft(folder):
        return
    # Windows and some network file systems cannot sync a folder.
    with contextlib.suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def _open_directly(path: StrPath, status: os.stat_result) -> BinaryIO | None:
    """Open `path` if renaming onto it would be wrong."""
    for descriptor in (1, 2):
        # Opening /dev/stdout anew would truncate a file that the shell appends to.
        with contextlib.suppress(OSError):
            if os.path.samestat(status, os.fstat(descriptor)):
                return os.fdopen(os.dup(descriptor), "wb")
    return None if stat.S_ISREG(status.st_mode) else open(path, "wb")
